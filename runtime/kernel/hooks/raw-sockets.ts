// Packet, raw and netlink sockets, as /proc/net shows them, with their filters.
import type { TypedObject } from "../../memory/object";
import { type LinuxKernel, type OnGap, required } from "../kernel";
import { withTypesOf } from "../modules";
import { describeSocket } from "../sockets";
import { acceptedTraffic, bytecodeText, instructionsOf, LINK_PROTOCOLS } from "./classic-filter";
import {
  chained,
  counted,
  eachDevice,
  eachNamespace,
  eachOf,
  guarded,
  hashEntries,
  items,
  optionalGlobal,
} from "./walks";

export interface RawSocket {
  readonly family: "packet" | "raw" | "raw6" | "netlink";
  readonly protocol: string;
  readonly protocol_number: number;
  readonly type: string;
  readonly interface?: string;
  readonly address?: string;
  readonly port_id?: number;
  readonly groups?: number;
  readonly namespace?: number;
  readonly inode?: number;
  readonly uid: number;
  readonly filter?: "classic" | "ebpf";
  readonly accepts?: string;
  readonly program_id?: number;
  readonly bytecode?: string;
}

const [AF_INET, AF_INET6, AF_NETLINK, AF_PACKET] = [2, 10, 16, 17];
const [SOCK_DGRAM, SOCK_RAW, SOCK_PACKET] = [2, 3, 10];
const MAX_LINKS = 32;

const ETHERNET_TYPES = new Map([[0, "none"], [3, "all"], [0x0800, "ip"], [0x86dd, "ipv6"], ...LINK_PROTOCOLS]);
const IP_PROTOCOLS = new Map([
  [1, "icmp"],
  [2, "igmp"],
  [6, "tcp"],
  [17, "udp"],
  [58, "icmpv6"],
  [89, "ospf"],
  [112, "vrrp"],
  [132, "sctp"],
  [255, "raw"],
]);
const NETLINK_PROTOCOLS = new Map([
  [0, "route"],
  [2, "usersock"],
  [4, "sock_diag"],
  [6, "xfrm"],
  [7, "selinux"],
  [9, "audit"],
  [10, "fib_lookup"],
  [11, "connector"],
  [12, "netfilter"],
  [15, "uevent"],
  [16, "generic"],
]);

export function rawFamily(sock: TypedObject): RawSocket["family"] | undefined {
  const family = sock.number("__sk_common.skc_family");
  if (family === AF_PACKET) return "packet";
  if (family === AF_NETLINK) return "netlink";
  if (sock.number("sk_type") !== SOCK_RAW) return undefined;
  return family === AF_INET ? "raw" : family === AF_INET6 ? "raw6" : undefined;
}

function filterOf(
  sock: TypedObject,
  isPacket: boolean,
): Pick<RawSocket, "filter" | "accepts" | "program_id" | "bytecode"> {
  const program = sock.follow("sk_filter")?.follow("prog");
  if (!program) return {};
  const original = program.follow("orig_prog");
  if (!original) return { filter: "ebpf", program_id: required(program, "aux").number("id") };
  const code = instructionsOf(original);
  const traffic = isPacket ? acceptedTraffic(code, sock.number("sk_type") !== SOCK_DGRAM) : undefined;
  return { filter: "classic", accepts: traffic && (traffic.join(",") || "nothing"), bytecode: bytecodeText(code) };
}

/** Gives a function that describes one `struct sock`. */
export function rawSocketReader(kernel: LinuxKernel, onGap: OnGap): (sock: TypedObject) => RawSocket | undefined {
  const devices = new Map<bigint, Map<number, string>>();
  const deviceName = (sock: TypedObject, index: number): string | undefined => {
    if (index === 0) return undefined;
    const net = required(sock, "__sk_common.skc_net.net");
    const list = (): Map<number, string> =>
      new Map(
        eachDevice(net, onGap, (device): [number, string][] => [[device.number("ifindex"), device.text("name")]]),
      );
    return devices.getOrInsertComputed(net.address, list).get(index) ?? `if${index}`;
  };
  const protocolOf = (
    names: ReadonlyMap<number, string>,
    number: number,
  ): Pick<RawSocket, "protocol" | "protocol_number"> => ({
    protocol: names.get(number) ?? String(number),
    protocol_number: number,
  });
  return (sock) => {
    const family = rawFamily(sock);
    if (!family) return undefined;
    const { namespace, inode, local } = describeSocket(kernel, sock);
    const type = sock.number("sk_type");
    const common = {
      type: type === SOCK_DGRAM ? "dgram" : type === SOCK_PACKET ? "packet" : "raw",
      namespace,
      inode,
      uid: sock.number("sk_uid"),
      ...filterOf(sock, family === "packet"),
    };
    if (family === "packet") {
      const types = kernel.hasType("packet_sock") ? kernel : withTypesOf(kernel, "af_packet", onGap);
      const packet = types.object("packet_sock", sock.address);
      const [high = 0, low = 0] = packet.bytes("num");
      const device = deviceName(sock, packet.number("ifindex"));
      return { family, ...protocolOf(ETHERNET_TYPES, (high << 8) | low), interface: device, ...common };
    }
    const protocol = sock.number("sk_protocol");
    if (family === "netlink") {
      const netlink = sock.as("netlink_sock");
      const groups = netlink.follow("groups")?.as("u32").number() ?? 0;
      return {
        family,
        ...protocolOf(NETLINK_PROTOCOLS, protocol),
        port_id: netlink.number("portid"),
        groups,
        ...common,
      };
    }
    const device = deviceName(sock, sock.number("__sk_common.skc_bound_dev_if"));
    return { family, ...protocolOf(IP_PROTOCOLS, protocol), interface: device, address: local?.address, ...common };
  };
}

/** Those in the kernel's tables, which also hold the sockets that no descriptor leads to. */
export function* tabledRawSockets(kernel: LinuxKernel, onGap: OnGap): Generator<TypedObject> {
  const hashed = (heads: TypedObject, length: number): Iterable<TypedObject> =>
    hashEntries(kernel, { address: heads.address, length }, "sock", "__sk_common.skc_node", onGap);
  yield* eachNamespace(kernel, onGap, (net) => hashed(net.member("packet.sklist"), 1));
  for (const name of ["raw_v4_hashinfo", "raw_v6_hashinfo"]) {
    yield* guarded(name, onGap, () => {
      const heads = optionalGlobal(kernel, name, "raw_hashinfo")?.member("ht");
      return heads ? hashed(heads, heads.length) : [];
    });
  }
  const tables = (): Iterable<TypedObject> => items(kernel.global("nl_table", "netlink_table*"), MAX_LINKS);
  yield* eachOf("table of netlink sockets", onGap, tables, function* (protocol) {
    // While it is resized, its entries are spread over two tables.
    for (const table of chained(protocol.follow("hash.tbl"), (one) => one.follow("future_tbl"))) {
      if (table.number("nest") !== 0) throw table.program.unknownLayout("has a nested rhashtable");
      const buckets = { address: table.member("buckets").address, length: counted(table.number("size")) };
      for (const one of hashEntries(kernel, buckets, "netlink_sock", "node", onGap)) yield one.member("sk");
    }
  });
}
