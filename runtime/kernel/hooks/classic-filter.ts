// Classic socket filters, whose instructions Documentation/networking/filter.rst describes.
import type { TypedObject } from "../../memory/object";
import { viewOf } from "../../memory/values";
import { counted } from "./walks";

export interface Instruction {
  readonly code: number;
  readonly jt: number;
  readonly jf: number;
  readonly k: number;
}

const BPF_MAXINSNS = 4096;

/** From a `struct sock_fprog_kern`, the copy that the kernel keeps of what it was given. */
export function instructionsOf(original: TypedObject): Instruction[] {
  const length = counted(original.number("len"), BPF_MAXINSNS);
  const view = viewOf(original.program.read(original.integer("filter"), 8 * length));
  return Array.from({ length }, (_, index) => ({
    code: view.getUint16(8 * index, true),
    jt: view.getUint8(8 * index + 2),
    jf: view.getUint8(8 * index + 3),
    k: view.getUint32(8 * index + 4, true),
  }));
}

/** The form that `bpf_dbg`, `tc` and `iptables -m bpf` take. */
export const bytecodeText = (code: readonly Instruction[]): string =>
  [code.length, ...code.map(({ code, jt, jf, k }) => `${code} ${jt} ${jf} ${k}`)].join(",");

const [LD, ALU, JMP, RET] = [0, 4, 5, 6];
const [LD_WORD, LD_HALF, LD_HALF_INDEXED, JA, JEQ, RET_K, TXA] = [0x20, 0x28, 0x48, 0x05, 0x15, 0x06, 0x87];
/** SKF_AD_OFF + SKF_AD_PROTOCOL. */
const PROTOCOL_EXTENSION = 0xfffff000;

/** Protocols that go no further than the link, by their Ethernet types. */
export const LINK_PROTOCOLS: ReadonlyMap<number, string> = new Map([
  [0x0806, "arp"],
  [0x8035, "rarp"],
  [0x8809, "lacp"],
  [0x888e, "eapol"],
  [0x88cc, "lldp"],
  [0x88f7, "ptp"],
  [0x890d, "tdls"],
]);
const DHCP_PORTS = [67, 68, 546, 547];
/** Where a UDP port lies after an IPv4 or IPv6 header, with or without an Ethernet one. */
const PORT_OFFSETS = [20, 22, 34, 36, 40, 42, 54, 56];

type Field = "port" | "type" | "destination" | undefined;

function fieldOf({ code, k }: Instruction, hasLinkHeader: boolean): Field {
  if (code === LD_HALF_INDEXED || (code === LD_HALF && PORT_OFFSETS.includes(k))) return "port";
  if (k === PROTOCOL_EXTENSION || (hasLinkHeader && code === LD_HALF && k === 12)) return "type";
  return hasLinkHeader && code === LD_WORD && k === 2 ? "destination" : undefined;
}

/** The ends of the multicast addresses of IEEE 802.1 and of the CDP, EDP, FDP and SONMP discovery protocols. */
const isDiscoveryAddress = (k: number): boolean =>
  k >>> 4 === 0xc200000 || [0x0ccccccc, 0x2b000000, 0x52cccccc, 0x81000100].includes(k);

function trafficOf(field: Field, k: number): string | undefined {
  if (field === "port") return DHCP_PORTS.includes(k) ? "dhcp" : undefined;
  if (field === "type") return LINK_PROTOCOLS.get(k);
  return field === "destination" && isDiscoveryAddress(k) ? "discovery" : undefined;
}

/**
 * The kinds of traffic that a packet socket's filter can pass; `other` if some path accepts a packet without having
 * found it to be of a known kind. Jumps go only forward, so one pass finds what the accumulator may hold at each place.
 */
export function acceptedTraffic(code: readonly Instruction[], hasLinkHeader: boolean): string[] {
  const accepted = new Set<string>();
  const reached = new Map<number, Set<Field>>([[0, new Set([undefined])]]);
  const reach = (index: number, field: Field): void => void reached.getOrInsert(index, new Set()).add(field);
  for (const [index, instruction] of code.entries()) {
    const { code: op, jt, jf, k } = instruction;
    for (const field of reached.get(index) ?? []) {
      const kind = op & 7;
      if (kind === RET) {
        if (op !== RET_K || k !== 0) accepted.add("other");
      } else if (op === JA) {
        reach(index + 1 + k, field);
      } else if (kind === JMP) {
        const traffic = op === JEQ ? trafficOf(field, k) : undefined;
        const taken = code[index + 1 + jt];
        if (!traffic) reach(index + 1 + jt, field);
        else if (taken?.code !== RET_K || taken.k !== 0) accepted.add(traffic);
        reach(index + 1 + jf, field);
      } else {
        reach(
          index + 1,
          kind === LD ? fieldOf(instruction, hasLinkHeader) : kind === ALU || op === TXA ? undefined : field,
        );
      }
    }
  }
  return [...accepted].sort();
}
