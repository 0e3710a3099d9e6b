import { CodeOwners } from "../../../kernel/hooks/code-owners";
import { netfilterHooks } from "../../../kernel/hooks/netfilter";
import { fprobes, ftraceHooks, type Hook, kprobes, tracepointHooks, uprobes } from "../../../kernel/hooks/tracing";
import { followIfBuilt, guarded } from "../../../kernel/hooks/walks";
import { orGap } from "../../../kernel/kernel";
import { pacer } from "../../../support/pacing";
import { foremostHolder, type Holder, heldFiles } from "../holders";
import { builtinPlugin, type PluginContext, type RowOf } from "../plugin";
import { serviceFinder } from "../services";

const WALKS = {
  kprobes,
  uprobes,
  fprobes,
  ftrace: ftraceHooks,
  tracepoints: tracepointHooks,
  netfilter: netfilterHooks,
};

/** By the address of the `struct trace_event_call` that their perf events count. */
function* perfHolders(context: PluginContext<object>): Generator<undefined, Map<bigint, Holder[]>> {
  const holders = new Map<bigint, Holder[]>();
  for (const held of heldFiles(context, ["perf_event", "bpf_link"])) {
    yield undefined;
    const event =
      held &&
      orGap(`Descriptor ${held.fd} of pid ${held.holder.pid}`, context.onGap, () => {
        const { kernel } = context;
        const { kind, object } = held;
        if (kind === "perf_event") return followIfBuilt(object, "tp_event");
        if (object.integer("type") !== kernel.constant("BPF_LINK_TYPE_PERF_EVENT")) return undefined;
        const file = object.as("bpf_perf_link").follow("perf_file");
        return file && followIfBuilt(kernel.object("perf_event", file.integer("private_data")), "tp_event");
      });
    if (event) holders.getOrInsert(event.address, []).push(held.holder);
  }
  return holders;
}

function hookRow(owners: CodeOwners, hook: Hook): RowOf<"kernel_hooks"> {
  const { kind, target, via, isDisabled, handler, namespace, priority, detail } = hook;
  const { kind: code, module, symbol } = owners.at(handler);
  const whose = { owner: via ?? code, module: module?.text("name"), symbol, handler, module_address: module?.address };
  return { kind, target, enabled: !isDisabled, ...whose, namespace, priority, detail };
}

export const plugin = builtinPlugin("kernel_hooks", async function* (context) {
  const { kernel, onGap, call } = context;
  const owners = await CodeOwners.of(kernel, onGap, pacer(call.signal));
  const serviceOf = serviceFinder(kernel);
  let holders: Map<bigint, Holder[]> | undefined;
  for (const [what, walk] of Object.entries(WALKS)) {
    for (const hook of guarded(`The kernel's ${what}`, onGap, () => walk({ kernel, owners, onGap }))) {
      const event = hook.via === "tracefs" ? undefined : hook.event;
      if (event) holders ??= yield* perfHolders(context);
      const all = (event && holders?.get(event.address)) ?? [];
      const holder = foremostHolder(all);
      const service = all.every(({ pid }) => serviceOf(pid)) ? serviceOf(holder?.pid) : undefined;
      yield orGap(`The hook on ${hook.target}`, onGap, () => ({ ...hookRow(owners, hook), ...holder, service }));
    }
  }
});
