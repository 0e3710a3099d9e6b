// Sockets, as /proc/net shows them.

import { limits } from "../../generated/limits";
import { toHex } from "../contract";
import type { TypedObject } from "../memory/object";
import { viewOf } from "../memory/values";
import { ToolError } from "../support/errors";
import { listEntries, type PointerArray, pointerArray } from "./containers";
import { type LinuxKernel, type OnGap, orGap, required } from "./kernel";

/** RFC 5952: lower case, the first longest run of zero groups as `::`, and a mapped IPv4 address with dots. */
export function ipText(bytes: Uint8Array): string {
  if (bytes.length === 4) return bytes.join(".");
  const view = viewOf(bytes);
  const groups = Array.from({ length: 8 }, (_, index) => view.getUint16(index * 2).toString(16));
  if (groups.join(":").startsWith("0:0:0:0:0:ffff:")) return `::ffff:${ipText(bytes.subarray(12))}`;
  // The URL standard serialises an IPv6 host by the same rules.
  return new URL(`http://[${groups.join(":")}]`).hostname.slice(1, -1);
}

// What /proc/net says of one socket.

export interface Endpoint {
  readonly address: string;
  readonly port: number;
}

export interface SocketFacts {
  /** `tcp`, `udp`, `unix`, or the kernel's name, such as `NETLINK`. */
  readonly protocol: string;
  readonly state: string;
  readonly local?: Endpoint;
  readonly remote?: Endpoint;
  readonly path?: string;
  /** The number in /proc/pid/ns/net. */
  readonly namespace?: number;
  readonly inode?: number;
}

const [AF_UNIX, AF_INET, AF_INET6] = [1, 2, 10];
const [TCP_TIME_WAIT, TCP_CLOSE, TCP_NEW_SYN_RECV] = [6, 7, 12];
/** By their numbers from 1, which /proc/net/tcp prints and so cannot change. */
const STATES = [
  "ESTABLISHED",
  "SYN_SENT",
  "SYN_RECV",
  "FIN_WAIT1",
  "FIN_WAIT2",
  "TIME_WAIT",
  "CLOSE",
  "CLOSE_WAIT",
  "LAST_ACK",
  "LISTEN",
  "CLOSING",
  "SYN_RECV",
];
const SUN_PATH_BYTES = 108;

/** The `struct sock` behind a `struct file`, if it is a socket. */
export function sockOfFile(kernel: LinuxKernel, file: TypedObject): TypedObject | undefined {
  if (file.integer("f_op") !== kernel.global("socket_file_ops", "file_operations").address) return undefined;
  return kernel.object("socket", file.integer("private_data")).follow("sk");
}

function protocolOf(common: TypedObject): string {
  if (common.number("skc_family") === AF_UNIX) return "unix";
  const name = required(common, "skc_prot").text("name");
  return /^(TCP|UDP)(v6)?$/.exec(name)?.[1]?.toLowerCase() ?? name;
}

function stateOf(sock: TypedObject, protocol: string): string {
  const own = sock.number("__sk_common.skc_state");
  // A time-wait socket also stands in for an orphan in FIN_WAIT2.
  const state = own === TCP_TIME_WAIT ? sock.as("inet_timewait_sock").number("tw_substate") : own;
  return state === TCP_CLOSE && protocol !== "tcp" ? "UNCONNECTED" : (STATES[state - 1] ?? String(state));
}

function endpoints(common: TypedObject, isV6: boolean): Pick<SocketFacts, "local" | "remote"> {
  const [high = 0, low = 0] = common.bytes("skc_dport");
  return {
    local: {
      address: ipText(common.bytes(isV6 ? "skc_v6_rcv_saddr" : "skc_rcv_saddr")),
      port: common.number("skc_num"),
    },
    remote: { address: ipText(common.bytes(isV6 ? "skc_v6_daddr" : "skc_daddr")), port: (high << 8) | low },
  };
}

/** An abstract name starts with a NUL and may hold more; /proc shows each as `@`. */
function unixPath(kernel: LinuxKernel, sock: TypedObject): string | undefined {
  const bound = sock.as("unix_sock").follow("addr");
  if (!bound) return undefined;
  // `len` counts the two bytes of the family, and the allocation ends there.
  const length = Math.min(bound.number("len") - 2, SUN_PATH_BYTES);
  const start = bound.member("name").address + 2n;
  const { bytes, fault } = kernel.space.read(start, Math.max(length, 0));
  if (fault) throw new ToolError("malformed", "Its path is not in the image", "The image is damaged there");
  const name = new TextDecoder().decode(bytes);
  return name.startsWith("\0") ? name.replaceAll("\0", "@") : name.split("\0")[0];
}

export function describeSocket(kernel: LinuxKernel, sock: TypedObject): SocketFacts {
  const common = sock.member("__sk_common");
  const [family, state] = [common.number("skc_family"), common.number("skc_state")];
  const protocol = protocolOf(common);
  const isFull = state !== TCP_TIME_WAIT && state !== TCP_NEW_SYN_RECV;
  const socket = isFull ? sock.follow("sk_socket") : undefined;
  return {
    protocol,
    state: stateOf(sock, protocol),
    ...((family === AF_INET || family === AF_INET6) && endpoints(common, family === AF_INET6)),
    path: family === AF_UNIX ? unixPath(kernel, sock) : undefined,
    namespace: common.has("skc_net.net") ? required(common, "skc_net.net").number("ns.inum") : undefined,
    inode: socket?.containerOf("socket_alloc", "socket").number("vfs_inode.i_ino"),
  };
}

// The hash tables behind /proc/net/{tcp,udp,unix}, which also hold the sockets that no descriptor leads to.

/** A macro, so not in BTF: 256 buckets of bound sockets and 256 of unbound ones. */
const UNIX_HASH_SIZE = 512;

function buckets(first: TypedObject, head: string, length: number): PointerArray {
  if (length <= limits.linux_socket_buckets) return { address: first.member(head).address, length, stride: first.size };
  const what = `It claims ${length} buckets, more than the limit linux_socket_buckets`;
  throw new ToolError("malformed", what, "Sockets with a descriptor are still listed");
}

/** Newer kernels let a namespace have tables of its own. */
function tcpTables(kernel: LinuxKernel, net: TypedObject): PointerArray[] {
  const isOwn = net.has("ipv4.sysctl_tcp_child_ehash_entries");
  const info = isOwn ? required(net, "ipv4.tcp_death_row.hashinfo") : kernel.global("tcp_hashinfo", "inet_hashinfo");
  const byPort = info.has("listening_hash") ? info.member("listening_hash") : undefined;
  const listening = byPort
    ? buckets(byPort.item(0), byPort.item(0).has("nulls_head") ? "nulls_head" : "head", byPort.length)
    : buckets(required(info, "lhash2"), "nulls_head", info.number("lhash2_mask") + 1);
  return [listening, buckets(required(info, "ehash"), "chain", info.number("ehash_mask") + 1)];
}

function udpTables(kernel: LinuxKernel, net: TypedObject): PointerArray[] {
  const table = net.has("ipv4.udp_table") ? required(net, "ipv4.udp_table") : kernel.global("udp_table", "udp_table");
  return [buckets(required(table, "hash"), "head", table.number("mask") + 1)];
}

function unixTables(kernel: LinuxKernel, net: TypedObject): PointerArray[] {
  const isOwn = net.has("unx.table");
  const first = isOwn ? required(net, "unx.table.buckets") : kernel.global("unix_socket_table", "hlist_head");
  return [buckets(first, "first", UNIX_HASH_SIZE)];
}

/** Every table chains through `skc_node`, and ends in null or an odd value. */
function* chain(kernel: LinuxKernel, first: bigint, what: string, onGap: OnGap): Generator<TypedObject> {
  const seen = new Set<bigint>();
  for (let link: bigint | undefined = first; link && !(link & 1n); ) {
    if (seen.has(link)) return onGap(`${what} has a chain that loops at ${toHex(link)}.`);
    seen.add(link);
    const node: TypedObject = kernel.object("hlist_node", link);
    link = orGap(`${what} has a socket that`, onGap, () => node.integer("next"));
    if (link !== undefined) yield node.containerOf("sock_common", "skc_node").as("sock");
  }
}

/** Each hashed `struct sock` of every network namespace. Of some, only `__sk_common` exists. */
export function* hashedSockets(kernel: LinuxKernel, onGap: OnGap): Generator<TypedObject> {
  const walked = new Set<bigint>();
  for (const net of listEntries(kernel.global("net_namespace_list", "list_head"), "net", "list", onGap)) {
    for (const [protocol, tablesOf] of Object.entries({ TCP: tcpTables, UDP: udpTables, unix: unixTables })) {
      const what = `The table of ${protocol} sockets`;
      for (const table of orGap(what, onGap, () => tablesOf(kernel, net)) ?? []) {
        if (walked.has(table.address)) continue;
        walked.add(table.address);
        for (const { pointer } of pointerArray(kernel, table, what, onGap)) yield* chain(kernel, pointer, what, onGap);
      }
    }
  }
}
