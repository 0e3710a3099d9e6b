// Where eBPF programs are attached. A program does not know, so each place that can hold one is asked.
import { toHex } from "../../contract";
import type { TypedObject } from "../../memory/object";
import { hlistEntries, listEntries, pointerArray } from "../containers";
import { dPath } from "../files";
import { type LinuxKernel, required } from "../kernel";
import { withTypesOf } from "../modules";
import { describeSocket } from "../sockets";
import { netfilterTarget } from "./netfilter";
import { eventName, type HookContext, hasFlag } from "./tracing";
import {
  chained,
  counted,
  damaged,
  eachDevice,
  eachNamespace,
  eachOf,
  enumName,
  followIfBuilt,
  idrEntries,
  items,
  optionalGlobal,
} from "./walks";

export interface Attachment {
  /** A `struct bpf_prog`. */
  readonly program: TypedObject;
  readonly type: string;
  readonly target?: string;
  readonly namespace?: number;
}

/** The places of a `struct perf_event`. */
export function* perfAttachments(
  { kernel, owners, onGap }: HookContext,
  perf: TypedObject,
  program: TypedObject,
): Generator<Attachment> {
  const event = followIfBuilt(perf, "tp_event");
  if (!event)
    return yield {
      program,
      type: "perf_event",
      target: `${required(perf, "pmu").text("name", 64) || "PMU"} config ${perf.integer("attr.config")}`,
    };
  const [isKprobe, isUprobe] = [hasFlag(kernel, event, "KPROBE"), hasFlag(kernel, event, "UPROBE")];
  if (!isKprobe && !isUprobe) return yield { program, type: "tracepoint", target: eventName(kernel, event) };
  const probes = event.containerOf("trace_probe_event", "call").member("probes");
  for (const probe of listEntries(probes, isKprobe ? "trace_kprobe" : "trace_uprobe", "tp.list", onGap)) {
    yield isKprobe
      ? {
          program,
          type: probe.integer("rp.handler") ? "kretprobe" : "kprobe",
          target: owners.placeName(probe.integer("rp.kp.addr")),
        }
      : {
          program,
          type: probe.integer("consumer.ret_handler") ? "uretprobe" : "uprobe",
          target: `${dPath(kernel, probe.member("path"))}+${toHex(probe.integer("offset"))}`,
        };
  }
}

/** Those of a `struct bpf_link`, unless the place itself lists the program. */
export function* linkAttachments(context: HookContext, link: TypedObject, program: TypedObject): Generator<Attachment> {
  const { kernel, owners } = context;
  const type = enumName(link.member("type"), "BPF_LINK_TYPE_");
  const attachType = (): string => enumName(program.member("expected_attach_type"), "BPF_").replace(/^trace_/, "");
  switch (type) {
    case "cgroup":
    case "netns":
    case "xdp":
    case "tcx":
      return;
    case "raw_tracepoint":
      return yield {
        program,
        type,
        target: required(required(link.as("bpf_raw_tp_link"), "btp"), "tp").text("name", 256),
      };
    case "tracing": {
      const target = required(program, "aux").text("attach_func_name", 256);
      const isExtension = program.integer("type") === kernel.constant("BPF_PROG_TYPE_EXT");
      return yield { program, type: isExtension ? "freplace" : attachType(), target };
    }
    case "tracing_multi": {
      const multi = link.as("bpf_tracing_multi_link");
      for (const node of items(multi.member("nodes"), multi.number("nodes_cnt"))) {
        yield {
          program,
          type: attachType(),
          target: owners.placeName(required(node, "trampoline").integer("func.addr")),
        };
      }
      return;
    }
    case "perf_event": {
      const file = required(link.as("bpf_perf_link"), "perf_file");
      return yield* perfAttachments(context, kernel.object("perf_event", file.integer("private_data")), program);
    }
    case "kprobe_multi": {
      const multi = link.as("bpf_kprobe_multi_link");
      for (const address of items(multi.member("addrs"), multi.number("cnt"))) {
        if (owners.at(address.integer()).kind === "unknown") throw damaged("It names a function that does not exist");
        yield { program, type, target: owners.placeName(address.integer()) };
      }
      return;
    }
    case "uprobe_multi": {
      const multi = link.containerOf("bpf_uprobe_multi_link", "link");
      const path = dPath(kernel, multi.member("path"));
      for (const probe of items(multi.member("uprobes"), multi.number("cnt"))) {
        if (probe.integer("link") !== multi.address) throw damaged("It names a probe that is not its own");
        yield { program, type, target: `${path}+${toHex(probe.integer("offset"))}` };
      }
      return;
    }
    case "netfilter": {
      const own = link.as("bpf_nf_link");
      return yield {
        program,
        type,
        target: netfilterTarget(own.member("hook_ops")),
        namespace: own.follow("net")?.number("ns.inum"),
      };
    }
    case "netkit":
      return yield {
        program,
        type,
        target: kernel.hasType("netkit_link") ? link.as("netkit_link").follow("dev")?.text("name") : undefined,
      };
    case "iter":
      return yield {
        program,
        type,
        target: required(required(link.as("bpf_iter_link"), "tinfo"), "reg_info").text("target", 64),
      };
    default:
      yield { program, type };
  }
}

const LONGEST_PATH = 4095;

export function cgroupAttachments({ kernel, onGap }: HookContext): Iterable<Attachment> {
  const root = optionalGlobal(kernel, "cgrp_dfl_root", "cgroup_root")?.member("cgrp");
  if (!root?.has("bpf.progs")) return [];
  const paths = new Map([[root.address, ""]]);
  // Until Linux 5.15 the lists are in the order of the attach types that users give.
  const slots = kernel.object(
    kernel.hasType("cgroup_bpf_attach_type") ? "cgroup_bpf_attach_type" : "bpf_attach_type",
    0n,
  );
  const lsmStart = kernel.constant("CGROUP_LSM_START");
  // A map's iterator also visits what is added on the way.
  return eachOf(
    "cgroup",
    onGap,
    () => paths.keys().map((address) => kernel.object("cgroup", address)),
    function* (cgroup) {
      const path = paths.get(cgroup.address);
      for (const child of listEntries(cgroup.member("self.children"), "cgroup", "self.sibling", onGap)) {
        counted(paths.size);
        paths.getOrInsert(child.address, `${path}/${required(child, "kn").text("name", 256)}`.slice(0, LONGEST_PATH));
      }
      const lists = cgroup.member("bpf.progs");
      const [words, stride] = [new BigUint64Array(lists.bytes().buffer), lists.item(0).size];
      for (let slot = 0; slot < lists.length; slot++) {
        const first = words[(slot * stride) / 8];
        if (!first || first === lists.address + BigInt(slot * stride)) continue;
        const head = lists.item(slot);
        const isLsm = lsmStart !== undefined && slot >= lsmStart;
        const type = isLsm ? "lsm_cgroup" : enumName(slots, "BPF_", BigInt(slot));
        for (const entry of (head.has("first") ? hlistEntries : listEntries)(head, "bpf_prog_list", "node", onGap)) {
          const program = entry.follow("prog") ?? entry.follow("link")?.follow("link.prog");
          if (program) yield { program, type, target: path || "/" };
        }
      }
    },
  );
}

/** The programs of a `struct tcf_proto`. */
function* classifierPrograms({ kernel, onGap }: HookContext, classifier: TypedObject): Generator<TypedObject> {
  if (required(classifier, "ops").text("kind") !== "bpf") return;
  const types = withTypesOf(kernel, "cls_bpf", onGap);
  const head = kernel.object("list_head", classifier.integer("root"));
  if (types.hasType("cls_bpf_head")) {
    const list = types.object("cls_bpf_head", head.address).member("plist");
    for (const one of listEntries(list, "cls_bpf_prog", "link", onGap)) yield required(one, "filter");
    return;
  }
  // Linux 5.10 has no BTF for modules. There the list comes first in its head, and each link follows its program.
  for (const link of listEntries(head, "list_head", "next", onGap))
    yield required(kernel.object("bpf_prog*", link.address - 8n));
}

function* trafficControl(
  context: HookContext,
  device: TypedObject,
  side: string,
): Generator<Pick<Attachment, "program" | "type">> {
  const entry = followIfBuilt(device, `tcx_${side}`);
  for (const item of entry ? items(entry.member("fp_items")) : []) {
    const program = item.follow("prog");
    if (!program) break;
    yield { program, type: `tcx_${side}` };
  }
  const queue = entry
    ? required(entry, "parent").containerOf("tcx_entry", "bundle").follow("miniq")
    : followIfBuilt(device, `miniq_${side}`);
  for (const classifier of chained(queue?.follow("filter_list"), (one) => one.follow("next"))) {
    for (const program of classifierPrograms(context, classifier)) yield { program, type: `tc_${side}` };
  }
}

const XDP_MODES = ["xdp_generic", "xdp_driver", "xdp_offload"];
/** BPF_MAX_LINKS of kernel/bpf/net_namespace.c, and the null that ends them. */
const MOST_NAMESPACE_PROGRAMS = 65;

function* deviceAttachments(
  context: HookContext,
  device: TypedObject,
): Generator<Pick<Attachment, "program" | "type">> {
  for (const [mode, type] of XDP_MODES.entries()) {
    const state = device.member("xdp_state").item(mode);
    const program = state.follow("link")?.follow("link.prog") ?? state.follow("prog");
    if (program) yield { program, type };
  }
  for (const side of ["ingress", "egress"]) yield* trafficControl(context, device, side);
}

/** An action belongs to its namespace, and filters of any kind refer to it by its index. */
function* actionAttachments({ kernel, onGap }: HookContext, net: TypedObject): Generator<Attachment> {
  const kinds = optionalGlobal(kernel, "act_base", "list_head");
  const ops = kinds && listEntries(kinds, "tc_action_ops", "head", onGap).find((one) => one.text("kind") === "bpf");
  if (!ops?.has("net_id")) return;
  const types = withTypesOf(kernel, "act_bpf", onGap);
  const own = types.object("tc_action_net", required(net, "gen").member("ptr").item(ops.number("net_id")).integer());
  for (const action of idrEntries(types, required(own, "idrinfo").member("action_idr"), "tcf_bpf", onGap)) {
    yield {
      program: required(action, "filter"),
      type: "tc_action",
      target: `index ${action.number("common.tcfa_index")}`,
    };
  }
}

export function networkAttachments(context: HookContext): Iterable<Attachment> {
  const { kernel, onGap } = context;
  function* inNamespace(net: TypedObject): Generator<Attachment> {
    yield* eachDevice(net, onGap, (device) =>
      deviceAttachments(context, device).map((one) => ({ ...one, target: device.text("name") })),
    );
    for (const [slot, array] of [...items(net.member("bpf.run_array"))].entries()) {
      const type = enumName(kernel.object("netns_bpf_attach_type", 0n), "NETNS_BPF_", BigInt(slot));
      const list = array.follow()?.member("items");
      for (const item of list ? items(list, MOST_NAMESPACE_PROGRAMS) : []) {
        const program = item.follow("prog");
        if (!program) break;
        yield { program, type };
      }
    }
    yield* actionAttachments(context, net);
  }
  return eachNamespace(kernel, onGap, (net) =>
    inNamespace(net).map((one) => ({ ...one, namespace: net.number("ns.inum") })),
  );
}

/** Programs that others jump to, through a map. */
export function tailCallAttachments({ kernel, onGap }: HookContext): Iterable<Attachment> {
  const maps = (): Iterable<TypedObject> =>
    idrEntries(kernel, optionalGlobal(kernel, "map_idr", "idr"), "bpf_map", onGap);
  return eachOf("eBPF map", onGap, maps, function* (map) {
    if (map.integer("map_type") !== kernel.constant("BPF_MAP_TYPE_PROG_ARRAY")) return;
    const slots = {
      address: map.as("bpf_array").member("ptrs").address,
      length: counted(map.number("max_entries")),
      stride: 8,
    };
    const target = `map ${map.number("id")}`;
    for (const { index, pointer } of pointerArray(kernel, slots, `The eBPF ${target}`, onGap)) {
      yield { program: kernel.object("bpf_prog", pointer), type: "tail_call", target: `${target} slot ${index}` };
    }
  });
}

/** Those of a `struct socket`. A classic filter is a program too, but has no id. */
export function* socketAttachments(kernel: LinuxKernel, socket: TypedObject): Generator<Attachment> {
  const sock = socket.follow("sk");
  if (!sock) return;
  for (const [type, member] of Object.entries({ socket: "sk_filter", reuseport: "sk_reuseport_cb" })) {
    const program = sock.follow(member)?.follow("prog");
    if (!program || required(program, "aux").number("id") === 0) continue;
    const { protocol, inode, namespace } = describeSocket(kernel, sock);
    yield { program, type, target: `${protocol.toLowerCase()} socket:[${inode}]`, namespace };
  }
}
