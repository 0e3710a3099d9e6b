import { toHex } from "../../../contract";
import {
  type Attachment,
  cgroupAttachments,
  linkAttachments,
  networkAttachments,
  perfAttachments,
  socketAttachments,
  tailCallAttachments,
} from "../../../kernel/hooks/bpf-attachments";
import { describeProgram, pinnedPrograms } from "../../../kernel/hooks/bpf-programs";
import { CodeOwners } from "../../../kernel/hooks/code-owners";
import type { HookContext } from "../../../kernel/hooks/tracing";
import { eachOf, followIfBuilt, guarded, idrEntries, optionalGlobal } from "../../../kernel/hooks/walks";
import type { TypedObject } from "../../../memory/object";
import { pacer } from "../../../support/pacing";
import { foremostHolder, type HeldFile, type Holder, heldFiles } from "../holders";
import { builtinPlugin } from "../plugin";
import { serviceFinder } from "../services";

/** One thing that is known of a program. */
type Fact = Partial<Attachment> &
  Pick<Attachment, "program"> & { readonly holder?: Holder; readonly link?: number; readonly path?: string };

const HELD = ["bpf_prog", "bpf_link", "perf_event", "socket"] as const;

function heldPrograms(context: HookContext, { kind, object }: HeldFile<(typeof HELD)[number]>): Iterable<Fact> {
  if (kind === "socket") return socketAttachments(context.kernel, object);
  const program = kind === "bpf_prog" ? object : followIfBuilt(object, "prog");
  if (!program) return [];
  return kind === "perf_event" ? perfAttachments(context, object, program) : [{ program }];
}

function* tabledFacts(context: HookContext): Generator<Fact> {
  const { kernel, onGap } = context;
  const all = (name: string, type: string): Iterable<TypedObject> =>
    idrEntries(kernel, optionalGlobal(kernel, name, "idr"), type, onGap);
  for (const program of all("prog_idr", "bpf_prog")) yield { program };
  yield* eachOf(
    "eBPF link",
    onGap,
    () => all("link_idr", "bpf_link"),
    function* (link): Generator<Fact> {
      const program = link.follow("prog");
      if (!program) return;
      yield { program, link: link.number("id") };
      yield* linkAttachments(context, link, program);
    },
  );
  for (const walk of [cgroupAttachments, networkAttachments, tailCallAttachments]) {
    yield* guarded("The places of eBPF programs", onGap, () => walk(context));
  }
  yield* pinnedPrograms(kernel, onGap);
}

const listOf = (values: readonly (string | number | undefined)[]): string | undefined =>
  [...new Set(values)].filter((value) => value !== undefined).join(",") || undefined;

export const plugin = builtinPlugin("bpf_programs", async function* (context) {
  const { kernel, onGap, call } = context;
  if (!optionalGlobal(kernel, "prog_idr", "idr")) return;
  const hooks = { kernel, onGap, owners: await CodeOwners.of(kernel, onGap, pacer(call.signal)) };
  const programs = new Map<bigint, Fact[]>();
  const note = (fact: Fact): undefined => void programs.getOrInsert(fact.program.address, []).push(fact);
  for (const fact of tabledFacts(hooks)) yield note(fact);
  for (const held of heldFiles(context, HELD)) {
    yield undefined;
    if (!held) continue;
    const { fd, holder } = held;
    for (const fact of guarded(`Descriptor ${fd} of pid ${holder.pid}`, onGap, () => heldPrograms(hooks, held)))
      note({ ...fact, holder });
  }
  const serviceOf = serviceFinder(kernel);
  for (const [address, facts] of programs) {
    const [own] = guarded(`The eBPF program at ${toHex(address)}`, onGap, () => [
      describeProgram(kernel, kernel.object("bpf_prog", address)),
    ]);
    // One without an id is being freed, or is the kernel's stand-in for one that was detached.
    if (!own?.id) continue;
    const holders = facts.flatMap(({ holder }) => holder ?? []);
    const holder = foremostHolder(holders);
    const keepers = {
      ...holder,
      service: holders.every(({ pid }) => serviceOf(pid)) ? serviceOf(holder?.pid) : undefined,
      pids: listOf(holders.map(({ pid }) => pid)),
      links: listOf(facts.map(({ link }) => link)),
      pinned: listOf(facts.map(({ path }) => path)),
    };
    const places = new Map(
      facts.filter(({ type }) => type).map((fact) => [`${fact.type} ${fact.namespace} ${fact.target}`, fact]),
    );
    if (places.size === 0) yield { ...own, ...keepers };
    for (const { type, target, namespace } of places.values())
      yield { ...own, attach_type: type, target, namespace, ...keepers };
  }
});
