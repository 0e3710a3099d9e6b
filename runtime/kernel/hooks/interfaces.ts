// Network devices, as `ip address` shows them.
import type { TypedObject } from "../../memory/object";
import { listEntries } from "../containers";
import { type LinuxKernel, type OnGap, required } from "../kernel";
import { ipText } from "../sockets";
import { chained, counted, eachDevice, eachNamespace, followIfBuilt, guarded } from "./walks";

export interface Interface {
  readonly namespace: number;
  readonly index: number;
  readonly name: string;
  readonly kind?: string;
  readonly up: boolean;
  readonly state?: string;
  readonly mac?: string;
  readonly mtu: number;
  readonly addresses?: string;
  readonly master?: string;
  readonly promiscuous: boolean;
}

const IFF_UP = 1;
const MAX_ADDR_LEN = 32;
/** RFC 2863's, by their numbers in include/uapi/linux/if.h. */
const STATES = ["UNKNOWN", "NOTPRESENT", "DOWN", "LOWERLAYERDOWN", "TESTING", "DORMANT", "UP"];

function* addressesOf(device: TypedObject, onGap: OnGap): Generator<string> {
  for (const one of chained(device.follow("ip_ptr")?.follow("ifa_list"), (last) => last.follow("ifa_next"))) {
    yield `${ipText(one.bytes("ifa_local"))}/${one.number("ifa_prefixlen")}`;
  }
  const ipv6 = followIfBuilt(device, "ip6_ptr");
  for (const one of ipv6 ? listEntries(ipv6.member("addr_list"), "inet6_ifaddr", "if_list", onGap) : []) {
    yield `${ipText(one.bytes("addr"))}/${one.number("prefix_len")}`;
  }
}

/** A master is always the first upper device. */
function masterOf(device: TypedObject, onGap: OnGap): string | undefined {
  const [upper] = listEntries(device.member("adj_list.upper"), "netdev_adjacent", "list", onGap);
  return upper?.bytes("master")[0] ? required(upper, "dev").text("name") : undefined;
}

function describe(net: TypedObject, device: TypedObject, onGap: OnGap): Interface {
  const name = device.text("name");
  const mac = device.program.read(device.integer("dev_addr"), counted(device.number("addr_len"), MAX_ADDR_LEN));
  return {
    namespace: net.number("ns.inum"),
    index: device.number("ifindex"),
    name,
    kind: device.follow("rtnl_link_ops")?.text("kind", 32),
    up: (device.number("flags") & IFF_UP) !== 0,
    state: STATES[device.number("operstate")],
    mac: mac.toHex().match(/../g)?.join(":"),
    mtu: device.number("mtu"),
    addresses: [...guarded(`The addresses of ${name}`, onGap, () => addressesOf(device, onGap))].join(" ") || undefined,
    master: masterOf(device, onGap),
    promiscuous: device.number("promiscuity") > 0,
  };
}

export const interfaces = (kernel: LinuxKernel, onGap: OnGap): Generator<Interface> =>
  eachNamespace(kernel, onGap, (net) => eachDevice(net, onGap, (device) => [describe(net, device, onGap)]));
