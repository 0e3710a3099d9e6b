// Code that watches or changes what a Linux kernel does: sniffers, eBPF programs, hooks and unsigned modules.
// Nothing is excused by a name that its loader chose.
import { ageOf, timeOf } from "./ages";
import type { Finding } from "./finding";
import { type Reason, type Tables, words } from "./rows";

type RawSocket = Tables["raw_sockets"][number];
type Program = Tables["bpf_programs"][number];
type Hook = Tables["kernel_hooks"][number];
type Module = Tables["lsmod"][number];

const MOST_NAMED = 20;

function someOf(values: readonly (string | number | undefined)[]): string | undefined {
  const all = [...new Set(values)].filter((value) => value !== undefined);
  const more = all.length > MOST_NAMED ? ` and ${all.length - MOST_NAMED} more` : "";
  return all.slice(0, MOST_NAMED).join(", ") + more || undefined;
}

/** One tool may set thousands of hooks, so rows that share a `key` and a reason make one finding. */
function judged<Row>(
  rows: readonly Row[],
  judge: (row: Row) => Reason | undefined,
  key: (row: Row) => readonly unknown[],
  finding: (first: Row, group: Row[], reason: Reason) => Finding,
): Finding[] {
  const groups = new Map<string, { first: Row; group: Row[]; reason: Reason }>();
  for (const row of rows) {
    const reason = judge(row);
    if (reason)
      groups.getOrInsert(JSON.stringify([reason, key(row)]), { first: row, group: [], reason }).group.push(row);
  }
  return Array.from(groups.values(), ({ first, group, reason }) => finding(first, group, reason));
}

const FROM_TEMPORARY = "Its program is deleted or lies in a temporary folder.";
const byService = (service: string): Reason => ["low", `A package's program holds it, as the service ${service}.`];

// Packet and raw sockets see traffic before the firewall does, and have no port that a scan would show.

/** Those that can carry a command from beyond the link, or that have no name. */
const carriesPayload = ({ protocol = "" }: RawSocket): boolean =>
  /^(all|ip|ipv6|icmp|icmpv6|tcp|udp|sctp|\d+)$/.test(protocol);

function socketReason(socket: RawSocket): Reason | undefined {
  const { family, filter, accepts = "other", protocol, origin, pid, service } = socket;
  // The kernel keeps raw sockets of its own, for ICMP and the like.
  if (family === "netlink" || (pid === undefined && !filter && family !== "packet")) return undefined;
  if (origin === "temporary") return [filter ? "high" : "medium", FROM_TEMPORARY];
  // A socket that is not yet bound to a protocol may be at any time.
  const isLinkOnly = !carriesPayload(socket) && !(protocol === "none" && filter);
  const isHousekeeping = family === "packet" && filter === "classic" && !/other|nothing/.test(accepts);
  const isPing = family !== "packet" && protocol?.startsWith("icmp");
  if (isLinkOnly || isHousekeeping || (isPing && origin === "package")) {
    return origin === "package"
      ? undefined
      : ["low", "It takes only the network's own traffic, but what it runs is from no package."];
  }
  if (service) return byService(service);
  if (filter) return ["medium", "A sniffer, or a backdoor that waits for a certain packet, has such a socket."];
  if (origin === "package" || family !== "packet") return ["low", "It can read the traffic of other programs."];
  return ["medium", "It can read the traffic of other programs, and what it runs is from no package."];
}

export const sniffers = ({ raw_sockets }: Tables): Finding[] =>
  judged(
    raw_sockets,
    socketReason,
    ({ pid, family, filter, protocol }) => [pid, family, filter, protocol],
    ({ pid, name, path, family, filter, protocol }, group, [severity, why]) => ({
      kind: "packet_socket",
      severity,
      pid,
      name,
      summary: `${pid ? "It" : "No process"} holds a ${family} socket${filter ? " with a filter" : ""} (protocol ${protocol}). ${why}`,
      evidence: {
        path,
        protocol,
        target: someOf(group.map((one) => one.interface)),
        program_ids: someOf(group.map((one) => one.program_id)),
      },
    }),
  );

// eBPF.

const WRITING = /\bbpf_probe_write_user\b/;
/** Security agents also use these, to stop what they forbid. */
const ENFORCING = /\bbpf_(override_return|send_signal(_thread)?)\b/;
const ON_OWN_SOCKET = words("socket_filter sk_reuseport");
const TRACING = words("kprobe tracepoint raw_tracepoint raw_tracepoint_writable tracing lsm ext");

/** Descriptors can be left in systemd's store, so it answers only for the kinds of program that it loads. */
function isSystemds({ pid, path = "", origin, type = "", target = "" }: Program): boolean {
  const part = origin === "package" ? /^(?:\/usr)?\/lib\/systemd\/(systemd[\w-]*)/.exec(path)?.[1] : undefined;
  if (part === "systemd-nsresourced") return type === "lsm" || /user_?ns/.test(target);
  if (pid !== 1 && part === undefined) return false;
  return type.startsWith("cgroup_") || (type === "lsm" && target === "bpf_lsm_file_open");
}

function programReason(program: Program): Reason | undefined {
  const { type = "", attach_type, target, helpers = "", origin, pid, service } = program;
  const tampering = (WRITING.exec(helpers) ?? ENFORCING.exec(helpers))?.[0];
  if (tampering) {
    const severity = service && !WRITING.test(helpers) ? "medium" : "high";
    return [severity, `It calls ${tampering}, which changes what processes see or do.`];
  }
  // It can only allow or deny access to a device. Every container runtime leaves one.
  if (type === "cgroup_device" || isSystemds(program)) return undefined;
  // From 6.3 to 6.10 the kernel's HID driver loads this itself.
  if (target === "__hid_bpf_tail_call" && pid === undefined) return undefined;
  if (origin === "temporary") return ["high", FROM_TEMPORARY];
  if (service) return byService(service);
  if (attach_type === "iter") return ["low", "It runs only when its listing is read."];
  if (type === "struct_ops") return ["low", "It is part of a scheduler, a congestion control or a driver."];
  if (TRACING.has(type)) return ["medium", "Monitoring tools and rootkits both load this kind."];
  if (origin === "package" && ON_OWN_SOCKET.has(type))
    return ["low", "A package's program holds it for its own socket."];
  return [
    "medium",
    `It can watch or change traffic or other programs${pid === undefined ? ", and no process holds it" : ""}.`,
  ];
}

export const bpfPrograms = ({ bpf_programs }: Tables): Finding[] =>
  judged(
    bpf_programs,
    programReason,
    ({ pid, type, attach_type }) => [pid, type, attach_type],
    ({ pid, name, path, type, attach_type }, group, [severity, why]) => {
      const target = someOf(group.map((one) => one.target));
      const place = attach_type
        ? `is attached as ${attach_type}${target ? ` to ${target}` : ""}`
        : `of type ${type} is loaded`;
      return {
        kind: "ebpf_program",
        severity,
        pid,
        name,
        summary: `An eBPF program ${place}. ${why}`,
        evidence: {
          path,
          target,
          program_ids: someOf(group.map(({ id }) => id)),
          programs: someOf(group.map(({ program }) => program)),
          pinned: someOf(group.map(({ pinned }) => pinned)),
        },
      };
    },
  );

// Modules, and the hooks that they and tracefs set.

const isOutOfTree = ({ taints = "" }: Module): boolean => taints.includes("OOT_MODULE");
/** Fewer could all be an intruder's, in a kernel that has its drivers built in. */
const FEWEST_STOCK_MODULES = 5;

/** `stock` came with the kernel. `signed` is from elsewhere, with a key that the machine trusts. */
function standingAmong(modules: readonly Module[]): (module: Module) => "stock" | "signed" | "unsigned" {
  const isUnsignedBuild =
    !modules.some(({ signed }) => signed) && modules.filter((one) => !isOutOfTree(one)).length >= FEWEST_STOCK_MODULES;
  return (module) => {
    if (!isOutOfTree(module) && (module.signed !== false || isUnsignedBuild)) return "stock";
    return module.signed ? "signed" : "unsigned";
  };
}

/** rasdaemon records these on many servers. */
const HARDWARE_ERROR =
  /^((mc|aer|arm|non_standard|extlog_mem|memory_failure)_event|mce_record|block_rq_(error|complete)|devlink_health_report|net_dev_xmit_timeout|cxl_\w+)$/;
/** eBPF has its own check, and a probe that ftrace serves has its own row. */
const TOLD_ELSEWHERE = words("ebpf kprobe fprobe");

function hookJudge(modules: readonly Module[]): (hook: Hook) => Reason | undefined {
  const standingOf = standingAmong(modules);
  const byAddress = new Map(modules.map((module) => [module.virtual_address, module]));
  return ({ kind, target, enabled, owner, module: name, module_address, origin, service }) => {
    if (owner === "unknown") return ["high", "Its handler lies in neither the kernel nor any module."];
    if (module_address !== undefined) {
      const module = byAddress.get(module_address);
      if (!module) return ["high", `Its handler is in ${name}, which is not on the module list.`];
      const standing = standingOf(module);
      const isUsual = kind === "netfilter" || kind === "tracepoint" || owner === "livepatch";
      if (standing === "unsigned")
        return [isUsual ? "medium" : "high", `Its handler is in ${name}, an unsigned module.`];
      if (owner === "module" || owner === "livepatch") {
        if (standing === "signed")
          return [isUsual ? "low" : "medium", `Its handler is in ${name}, which did not come with the kernel.`];
        return isUsual ? undefined : ["low", `Its handler is in ${name}, which came with the kernel.`];
      }
    }
    if (TOLD_ELSEWHERE.has(owner)) return undefined;
    if (owner === "kernel")
      return kind === "netfilter" || kind === "tracepoint" ? undefined : ["medium", "Its handler is the kernel's own."];
    if (origin === "temporary") return ["high", `It was set through perf. ${FROM_TEMPORARY}`];
    if (service) return byService(service);
    if (!enabled) return ["low", `It was defined through ${owner}, and is off.`];
    if (kind === "tracepoint" && HARDWARE_ERROR.test(target)) return ["info", "It records hardware errors."];
    return ["medium", `It was set through ${owner}, to watch what the machine does.`];
  };
}

export const kernelHooks = ({ kernel_hooks, lsmod }: Tables): Finding[] =>
  judged(
    kernel_hooks,
    hookJudge(lsmod),
    ({ pid, kind }) => [pid, kind],
    ({ pid, name, path, kind, module }, group, [severity, why]) => {
      const target = someOf(group.map((one) => (one.target === "*" ? "every function" : one.target)));
      return {
        kind: "kernel_hook",
        severity,
        pid,
        name: name ?? module,
        summary: `${kind === "ftrace" || kind === "fprobe" ? "An" : "A"} ${kind} hook is on ${target}. ${why}`,
        evidence: { path, target, module, handler: someOf(group.map(({ handler }) => handler)) },
      };
    },
  );

/** LiME is built on the spot, under any name. It is told by what it takes, and by doing all its work while it loads. */
function acquisitionReason({ parameters = "", state }: Module): Reason | undefined {
  const taken = parameters.split(",");
  if (!["path", "format", "dio"].every((one) => taken.includes(one))) return undefined;
  return state === "Loading"
    ? ["info", "It was still loading, takes LiME's parameters and hooks nothing, so it probably took this capture."]
    : ["low", "It takes LiME's parameters and hooks nothing, so an earlier capture may have left it."];
}

/** DKMS builds a driver while the package manager runs, and that ends by writing its database. */
const BUILD_MS = 15 * 60_000;

function driverReason({ path, change_time }: Module, [host]: Tables["host"]): Reason {
  if (!path) return ["medium", "No installed file of it was found."];
  const from_package = timeOf(host?.packages_changed) - timeOf(change_time) < BUILD_MS;
  return ageOf({ change_time, from_package }, host) === "new"
    ? ["medium", "It was installed in the last days, and no package seems to have done that."]
    : ["low", "It is installed as DKMS and vendors install a driver, and no hook of it was found."];
}

export function unsignedModules({ lsmod, kernel_hooks, syscalls, host }: Tables): Finding[] {
  const standingOf = standingAmong(lsmod);
  return lsmod.flatMap((module): Finding[] => {
    const { name, signed, taints, virtual_address, path, change_time } = module;
    if (standingOf(module) !== "unsigned") return [];
    const what =
      signed === false
        ? "This module has no valid signature."
        : "This module did not come with the kernel, which checks no signatures.";
    const hasHooks =
      kernel_hooks.some(({ module_address }) => module_address === virtual_address) ||
      syscalls.some((entry) => !entry.in_kernel && entry.module === name);
    const [severity, why]: Reason = hasHooks
      ? ["medium", "It hooks the kernel."]
      : (acquisitionReason(module) ?? driverReason(module, host));
    return [
      {
        kind: "unsigned_module",
        severity,
        name,
        summary: `${what} ${why}`,
        evidence: { module: name, taints, virtual_address, path, time: change_time },
      },
    ];
  });
}
