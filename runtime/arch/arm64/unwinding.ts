// What A64 instructions tell an unwinder. They are all one word long, so this needs no decoder.
import type { AddressSpace } from "../../memory/address-space";
import { littleEndian } from "../../memory/values";
import type { Unwinding } from "../arch";
import { windowsUnwinding } from "./windows-unwind";

export function wordAt(space: AddressSpace, address: bigint): number | undefined {
  if (address < 0n) return undefined;
  const { bytes, fault } = space.read(address, 4);
  return fault ? undefined : Number(littleEndian(bytes));
}

const isBl = (word: number): boolean => word >>> 26 === 0x25;
/** `blr`, and its forms that authenticate the pointer. */
const isBlr = (word: number): boolean => (word & 0xfefff000) >>> 0 === 0xd63f0000;
/** `adrp x16`, with which a linker's stub or veneer starts. */
const isStub = (word: number): boolean => (word & 0x9f00001f) >>> 0 === 0x90000010;
const BTI_C = 0xd503245f;

export const unwinding: Unwinding = {
  followsCall(space, address) {
    if (address % 4n !== 0n) return false;
    const word = wordAt(space, address - 4n);
    return word === undefined ? undefined : isBl(word) || isBlr(word);
  },
  calleeBefore(space, address) {
    const word = wordAt(space, address - 4n) ?? 0;
    if (!isBl(word)) return undefined;
    const callee = address - 4n + BigInt((word << 6) >> 4);
    const first = wordAt(space, callee) ?? 0;
    return isStub(first === BTI_C ? (wordAt(space, callee + 4n) ?? 0) : first) ? undefined : callee;
  },
  // Only a live thread that is left asleep lacks its frame pointer.
  frameSizeAt: async () => ({ bytes: 0n, isExact: false }),
  frameAlignment: 8n,
  windows: windowsUnwinding,
};
