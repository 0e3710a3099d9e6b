// Functions that the kernel calls at a probed place: kprobes, uprobes, ftrace and tracepoints.
import { toHex } from "../../contract";
import type { TypedObject } from "../../memory/object";
import { viewOf } from "../../memory/values";
import { listEntries, rbtreeEntries } from "../containers";
import { inodePaths, type Mounts, mountsOf } from "../inodes";
import { type LinuxKernel, type OnGap, required } from "../kernel";
import type { CodeOwners } from "./code-owners";
import {
  chained,
  counted,
  damaged,
  eachOf,
  followIfBuilt,
  hashEntries,
  isSymbol,
  items,
  optionalGlobal,
} from "./walks";

export interface Hook {
  readonly kind: "kprobe" | "kretprobe" | "uprobe" | "uretprobe" | "fprobe" | "ftrace" | "tracepoint" | "netfilter";
  readonly target: string;
  readonly handler: bigint;
  /** The part of the kernel that set it up for someone else, if that is not simply the owner of `handler`. */
  readonly via?: "tracefs" | "perf" | "ebpf" | "kprobe" | "fprobe" | "livepatch";
  readonly isDisabled?: boolean;
  /** The `struct trace_event_call` that it feeds. */
  readonly event?: TypedObject;
  readonly namespace?: number;
  readonly priority?: number;
  readonly detail?: string;
}

export interface HookContext {
  readonly kernel: LinuxKernel;
  readonly owners: CodeOwners;
  readonly onGap: OnGap;
}

// Macros, so not in BTF.
const KPROBE_TABLE_SIZE = 64;
const FPROBE_TABLE_SIZE = 64;
const KPROBE_GONE_OR_DISABLED = 3;
const [TP_FLAG_TRACE, TP_FLAG_PROFILE] = [1, 2];
const MOST_FTRACE_HASH_BITS = 16;
const MOST_TRACEPOINT_PROBES = 4096;

/** Of a `struct trace_event_call`. */
export function hasFlag(kernel: LinuxKernel, event: TypedObject, name: string): boolean {
  const bit = kernel.constant(`TRACE_EVENT_FL_${name}_BIT`);
  if (bit === undefined) throw event.program.unknownLayout(`has no flag ${name} for trace events`);
  return ((event.integer("flags") >> bit) & 1n) === 1n;
}

export const eventName = (kernel: LinuxKernel, event: TypedObject): string =>
  (hasFlag(kernel, event, "TRACEPOINT") ? required(event, "tp") : event).text("name", 256);

const hasPrograms = (event: TypedObject): boolean =>
  Boolean(followIfBuilt(event, "prog_array")?.member("items").item(0).integer("prog"));

/** Who uses a `struct trace_probe`, which stands behind the probes of tracefs and of perf alike. */
function userOf({ kernel }: HookContext, probe: TypedObject): Pick<Hook, "via" | "event" | "detail"> {
  const shared = required(probe, "event");
  const event = shared.member("call");
  const isPerfAlone = (shared.number("flags") & (TP_FLAG_TRACE | TP_FLAG_PROFILE)) === TP_FLAG_PROFILE;
  if (isPerfAlone) return { via: hasPrograms(event) ? "ebpf" : "perf", event };
  return {
    via: "tracefs",
    event,
    detail: `event ${required(event, "class").text("system", 64)}/${eventName(kernel, event)}`,
  };
}

/** Of a probe's several handlers, the one that says most of whose it is. */
function foremost({ kernel }: HookContext, probe: TypedObject, ...members: string[]): bigint {
  const handlers = members.map((member) => probe.integer(member)).filter((handler) => handler !== 0n);
  return handlers.find((handler) => !kernel.symbols.at(handler)) ?? handlers[0] ?? 0n;
}

function kprobeHook(context: HookContext, probe: TypedObject): Hook {
  const { kernel, owners } = context;
  const isReturn = isSymbol(kernel, probe.integer("pre_handler"), "pre_handler_kretprobe");
  const handler = isReturn
    ? foremost(context, probe.containerOf("kretprobe", "kp"), "handler", "entry_handler")
    : foremost(context, probe, "pre_handler", "post_handler");
  const isTraced = isSymbol(kernel, handler, "kprobe_dispatcher", "kretprobe_dispatcher");
  return {
    kind: isReturn ? "kretprobe" : "kprobe",
    target: owners.placeName(probe.integer("addr")),
    handler,
    isDisabled: (probe.number("flags") & KPROBE_GONE_OR_DISABLED) !== 0,
    ...(isTraced && userOf(context, probe.containerOf("trace_kprobe", "rp.kp").member("tp"))),
  };
}

export function kprobes(context: HookContext): Iterable<Hook> {
  const { kernel, onGap } = context;
  const table = optionalGlobal(kernel, "kprobe_table", "hlist_head");
  if (!table) return [];
  const all = (): Iterable<TypedObject> =>
    hashEntries(kernel, { address: table.address, length: KPROBE_TABLE_SIZE }, "kprobe", "hlist", onGap);
  return eachOf("kprobe", onGap, all, function* (probe) {
    // Probes that share an address, and any that is optimised, hang from one that stands for them.
    const isAggregate = isSymbol(kernel, probe.integer("pre_handler"), "aggr_pre_handler");
    for (const one of isAggregate ? listEntries(probe.member("list"), "kprobe", "list", onGap) : [probe]) {
      yield kprobeHook(context, one);
    }
  });
}

export function uprobes(context: HookContext): Iterable<Hook> {
  const { kernel, onGap } = context;
  const tree = optionalGlobal(kernel, "uprobes_tree", "rb_root");
  if (!tree) return [];
  let mounts: Mounts | undefined;
  return eachOf(
    "uprobe",
    onGap,
    () => rbtreeEntries(tree, "uprobe", "rb_node", onGap),
    function* (probe): Generator<Hook> {
      mounts ??= mountsOf(kernel, onGap);
      const inode = required(probe, "inode");
      const [path = `inode ${inode.integer("i_ino")}`] = inodePaths(inode, mounts, onGap);
      const head = probe.member("consumers");
      const consumers =
        head.type.kind === "pointer"
          ? chained(head.follow(), (one) => one.follow("next"))
          : listEntries(head, "uprobe_consumer", "cons_node", onGap);
      for (const consumer of consumers) {
        const handler = foremost(context, consumer, "ret_handler", "handler");
        const isTraced = isSymbol(kernel, handler, "uprobe_dispatcher", "uretprobe_dispatcher");
        yield {
          kind: consumer.integer("ret_handler") ? "uretprobe" : "uprobe",
          target: `${path}+${toHex(probe.integer("offset"))}`,
          handler,
          ...(isSymbol(kernel, handler, "uprobe_multi_link_handler", "uprobe_multi_link_ret_handler") && {
            via: "ebpf",
          }),
          ...(isTraced && userOf(context, consumer.containerOf("trace_uprobe", "consumer").member("tp"))),
        };
      }
    },
  );
}

function hashedFunctions({ kernel, onGap }: HookContext, hash: TypedObject | undefined): TypedObject[] {
  if (!hash || hash.integer("count") === 0n) return [];
  const length = 2 ** counted(hash.number("size_bits"), MOST_FTRACE_HASH_BITS);
  return [...hashEntries(kernel, { address: hash.integer("buckets"), length }, "ftrace_func_entry", "hlist", onGap)];
}

function fprobeUser(context: HookContext, probe: TypedObject): Pick<Hook, "handler" | "via"> {
  const { kernel } = context;
  const handler = foremost(context, probe, "entry_handler", "exit_handler");
  if (isSymbol(kernel, handler, "kprobe_multi_link_handler", "kprobe_multi_link_exit_handler"))
    return { handler, via: "ebpf" };
  return { handler, via: kernel.symbols.at(handler) && "tracefs" };
}

/** Since Linux 6.14 they share their `ftrace_ops`, and have a table of their own. */
export function fprobes(context: HookContext): Iterable<Hook> {
  const { kernel, owners, onGap } = context;
  const table = optionalGlobal(kernel, "fprobe_table", "hlist_head");
  if (!table) return [];
  const all = (): Iterable<TypedObject> =>
    hashEntries(kernel, { address: table.address, length: FPROBE_TABLE_SIZE }, "fprobe_hlist", "hlist", onGap);
  return eachOf("fprobe", onGap, all, function* (places): Generator<Hook> {
    const user = fprobeUser(context, required(places, "fp"));
    for (const place of items(places.member("array"), places.number("size"))) {
      // A place in a module that was unloaded has no probe.
      if (place.integer("fp") === 0n) continue;
      if (place.integer("fp") !== places.integer("fp")) throw damaged("It names a function that is not its own");
      yield { kind: "fprobe", target: owners.placeName(place.integer("addr")), ...user };
    }
  });
}

/** Looks through the kernel's own callbacks to the code that they call. */
function ftraceUser(context: HookContext, ops: TypedObject, handler: bigint): Pick<Hook, "handler" | "via"> {
  const { kernel, onGap } = context;
  const is = (...names: string[]): boolean => isSymbol(kernel, handler, ...names);
  if (is("kprobe_ftrace_handler")) return { handler, via: "kprobe" };
  if (is("fprobe_ftrace_entry", "fprobe_fgraph_entry", "fprobe_entry")) return { handler, via: "fprobe" };
  if (is("fprobe_handler", "fprobe_kprobe_handler")) return fprobeUser(context, ops.containerOf("fprobe", "ops"));
  if (is("perf_ftrace_function_call")) return { handler, via: "perf" };
  if (is("klp_ftrace_handler")) {
    const [newest] = listEntries(
      ops.containerOf("klp_ops", "fops").member("func_stack"),
      "klp_func",
      "stack_node",
      onGap,
    );
    return { handler: newest?.integer("new_func") ?? handler, via: "livepatch" };
  }
  return { handler, via: kernel.symbols.at(handler) && "tracefs" };
}

/** A direct call that is made by a jump has its lowest bit set, or since Linux 7.3 its highest cleared. */
const withoutJumpMark = (address: bigint): bigint => address && (address & ~1n) | (1n << 63n);

/** What is hooked when a filter is empty. */
const EVERY_FUNCTION = "*";

export function ftraceHooks(context: HookContext): Iterable<Hook> {
  const { kernel, owners, onGap } = context;
  const head = optionalGlobal(kernel, "ftrace_ops_list", "ftrace_ops*");
  if (!head) return [];
  let directs: Map<bigint, bigint> | undefined;
  const directCall = (ip: bigint): bigint | undefined => {
    const entries = (): TypedObject[] =>
      hashedFunctions(context, kernel.global("direct_functions", "ftrace_hash*").follow());
    directs ??= new Map(entries().map((entry) => [entry.integer("ip"), withoutJumpMark(entry.integer("direct"))]));
    return directs.get(ip);
  };
  function* hooksOf(ops: TypedObject, handler: bigint): Generator<Hook> {
    const user = ftraceUser(context, ops, handler);
    const isDirect = isSymbol(kernel, handler, "call_direct_funcs");
    const entries = hashedFunctions(context, followIfBuilt(ops, "func_hash")?.follow("filter_hash"));
    if (entries.length === 0 && !isDirect) yield { kind: "ftrace", target: EVERY_FUNCTION, ...user };
    for (const ip of entries.map((entry) => entry.integer("ip"))) {
      const direct = isDirect ? directCall(ip) : undefined;
      yield { kind: "ftrace", target: owners.placeName(ip), ...(direct ? { handler: direct } : user) };
    }
  }
  const all = (): Iterable<TypedObject> => chained(head.follow(), (ops) => ops.follow("next"));
  return eachOf("ftrace_ops", onGap, all, function* (ops) {
    if (isSymbol(kernel, ops.address, "ftrace_list_end")) return;
    if (isSymbol(kernel, ops.address, "graph_ops") && ops.has("subop_list")) {
      for (const one of listEntries(ops.member("subop_list"), "ftrace_ops", "list", onGap)) {
        yield* hooksOf(one, foremost(context, one.containerOf("fgraph_ops", "ops"), "entryfunc", "retfunc"));
      }
    } else {
      yield* hooksOf(
        ops,
        ops.integer(isSymbol(kernel, ops.integer("func"), "ftrace_pid_func") ? "saved_func" : "func"),
      );
    }
  });
}

/** An array of `tracepoint_ptr_t`, each an offset from its own place. */
function* tracepointsAt(kernel: LinuxKernel, start: TypedObject, count: number): Generator<TypedObject> {
  const view = viewOf(start.read(0, 4 * counted(count)));
  for (let at = 0; at < view.byteLength; at += 4) {
    yield kernel.object("tracepoint", start.address + BigInt(at + view.getInt32(at, true)));
  }
}

function tracepointUser({ kernel, owners }: HookContext, probe: TypedObject): Pick<Hook, "via" | "event"> {
  const { symbol = "", kind } = owners.at(probe.integer("func"));
  if (symbol.startsWith("__bpf_trace_")) return { via: "ebpf" };
  if (/^(trace_event_raw_event_|ftrace_syscall_)/.test(symbol)) return { via: "tracefs" };
  if (kind === "kernel" && symbol.startsWith("perf_syscall_")) return { via: "perf" };
  if (!symbol.startsWith("perf_trace_")) return {};
  const event = kernel.object("trace_event_call", probe.integer("data"));
  return { via: hasPrograms(event) ? "ebpf" : "perf", event };
}

/** All system calls share two tracepoints. Each event that is on is told by its own name. */
function* systemCallHooks({ kernel }: HookContext, hook: Hook, probe: TypedObject): Generator<Hook> {
  const side = hook.target === "sys_enter" ? "enter" : "exit";
  const tracer = kernel.object("trace_array", probe.integer("data"));
  const files = tracer.member(`${side}_syscall_files`);
  const byPerf =
    hook.via === "perf"
      ? kernel.global(`enabled_perf_${side}_syscalls`, "u8").read(0, Math.ceil(files.length / 8))
      : undefined;
  for (let number = 0; number < counted(files.length); number++) {
    if (byPerf ? !((byPerf[number >> 3] ?? 0) & (1 << (number & 7))) : !files.item(number).integer()) continue;
    const event = required(
      required(kernel.global("syscalls_metadata", "syscall_metadata**").item(number)),
      `${side}_event`,
    );
    yield { ...hook, target: eventName(kernel, event), event, via: byPerf && hasPrograms(event) ? "ebpf" : hook.via };
  }
}

export function* tracepointHooks(context: HookContext): Generator<Hook> {
  const { kernel, owners, onGap } = context;
  const start = optionalGlobal(kernel, "__start___tracepoints_ptrs", "int");
  if (!start || !kernel.hasType("tracepoint_func")) return;
  function* hooksOf(tracepoint: TypedObject): Generator<Hook> {
    if (tracepoint.integer("funcs") === 0n) return;
    for (const probe of items(tracepoint.member("funcs"), MOST_TRACEPOINT_PROBES)) {
      const handler = probe.integer("func");
      if (handler === 0n) return;
      const hook: Hook = {
        kind: "tracepoint",
        target: tracepoint.text("name", 256),
        handler,
        ...tracepointUser(context, probe),
      };
      if (/^(ftrace|perf)_syscall_e/.test(kernel.symbols.at(handler)?.name ?? ""))
        yield* systemCallHooks(context, hook, probe);
      else yield hook;
    }
  }
  const count = (): number => Number(kernel.global("__stop___tracepoints_ptrs", "int").address - start.address) >> 2;
  yield* eachOf("tracepoint", onGap, () => tracepointsAt(kernel, start, count()), hooksOf);
  yield* eachOf(
    "module",
    onGap,
    () => owners.modules,
    (module) => {
      const first = module.follow("tracepoints_ptrs");
      return first
        ? eachOf("tracepoint", onGap, () => tracepointsAt(kernel, first, module.number("num_tracepoints")), hooksOf)
        : [];
    },
  );
}
