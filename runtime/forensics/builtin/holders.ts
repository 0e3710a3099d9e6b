// The processes that hold a socket, an eBPF program or a perf event open.
import { PathWalker } from "../../kernel/dentries";
import { descriptorsOf, filePath } from "../../kernel/files";
import { type LinuxKernel, type OnGap, orGap, required } from "../../kernel/kernel";
import { memoryOf } from "../../kernel/tasks";
import type { TypedObject } from "../../memory/object";
import { DELETED, isPackagePath, isScratchPath } from "../triage/checks/paths";
import { invocationOf } from "./interpreters";
import { isFromPackage, isOpenInSharedFolder, wasUpgraded } from "./origins";
import { type PluginContext, perProcess } from "./plugin";

const ORIGINS = ["temporary", "local", "interpreter", "package"] as const;

export interface Holder {
  readonly pid: number;
  readonly name: string;
  readonly path?: string;
  readonly origin?: (typeof ORIGINS)[number];
}

export interface HeldFile<Kind> {
  readonly kind: Kind;
  /** The file's `private_data`. */
  readonly object: TypedObject;
  readonly fd: number;
  readonly holder: Holder;
}

/** The type of each kind's `private_data`, by the `file_operations` of its files. */
const KINDS = {
  socket: ["socket_file_ops"],
  bpf_prog: ["bpf_prog_fops"],
  bpf_link: ["bpf_link_fops", "bpf_link_fops_poll"],
  perf_event: ["perf_fops"],
};

type FileKind = keyof typeof KINDS;

function programOf(
  { kernel, onGap }: PluginContext<object>,
  task: TypedObject,
  walker: PathWalker,
): Pick<Holder, "path" | "origin"> {
  const file = memoryOf(task, onGap)?.follow("exe_file");
  if (!file) return {};
  const path = filePath(kernel, file);
  if (path.endsWith(DELETED) && !wasUpgraded(kernel, file, path, walker)) return { path, origin: "temporary" };
  // An interpreter's package says nothing of its script.
  if (isPackagePath(path) && isFromPackage(required(file, "f_inode"))) {
    return { path, origin: invocationOf(path, () => [path]) ? "interpreter" : "package" };
  }
  return { path, origin: isScratchPath(path) || isOpenInSharedFolder(file, path) ? "temporary" : "local" };
}

function scan(context: PluginContext<object>): Iterable<HeldFile<FileKind> | undefined> {
  const { kernel, onGap } = context;
  const walker = new PathWalker(onGap);
  const kinds = new Map(
    (Object.keys(KINDS) as FileKind[]).flatMap((kind) =>
      KINDS[kind].flatMap((name) => kernel.symbols.named(name)).map(({ address }) => [address, kind] as const),
    ),
  );
  return perProcess({ ...context, params: {} }, function* (task, owner) {
    let holder: Holder | undefined;
    const seen = new Set<bigint>();
    for (const { fd, file } of descriptorsOf(kernel, task, onGap)) {
      if (seen.has(file.address)) continue;
      seen.add(file.address);
      const held = orGap(`Descriptor ${fd} of pid ${owner.pid}`, onGap, () => {
        const kind = kinds.get(file.integer("f_op"));
        return kind && { kind, object: kernel.object(kind, file.integer("private_data")) };
      });
      if (!held) continue;
      holder ??= {
        ...owner,
        ...orGap(`The program of pid ${owner.pid}`, onGap, () => programOf(context, task, walker)),
      };
      yield { ...held, fd, holder };
    }
  });
}

/** Triage asks three times. A scan that left something out is not kept, so that each answer says so. */
const scanned = new WeakMap<LinuxKernel, readonly HeldFile<FileKind>[]>();

/** Every descriptor of these kinds, and `undefined` now and then. */
export function* heldFiles<Kind extends FileKind>(
  context: PluginContext<object>,
  kinds: readonly Kind[],
): Generator<HeldFile<Kind> | undefined> {
  const isWanted = (held: HeldFile<FileKind>): held is HeldFile<Kind> => kinds.some((kind) => kind === held.kind);
  const known = scanned.get(context.kernel);
  if (known) return yield* known.filter(isWanted);
  const all: HeldFile<FileKind>[] = [];
  let isWhole = true;
  const onGap: OnGap = (gap) => {
    isWhole = false;
    context.onGap(gap);
  };
  for (const held of scan({ ...context, onGap })) {
    if (held) all.push(held);
    yield held && isWanted(held) ? held : undefined;
  }
  if (isWhole) scanned.set(context.kernel, all);
}

/** Of several holders, the one that is least to be trusted, and then the newest. */
export const foremostHolder = (holders: Iterable<Holder>): Holder | undefined =>
  [...holders].sort(
    (a, b) => ORIGINS.indexOf(a.origin ?? "local") - ORIGINS.indexOf(b.origin ?? "local") || b.pid - a.pid,
  )[0];
