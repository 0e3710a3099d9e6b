// The constants that A64 code passes in a call, from the instructions just before it.
import { type AddressSpace, later, regionAt } from "../../memory/address-space";
import { viewOf } from "../../memory/values";
import { wordAt } from "./unwinding";

const MOST_LOADS = 12;
const ARGUMENT_REGISTERS = 8;
const JUMP_REACH = 0x10000n;

const isAdrp = (word: number): boolean => (word & 0x9f000000) >>> 0 === 0x90000000;
/** `add Xd, Xn, #imm12` */
const isAdd = (word: number): boolean => word >>> 22 === 0x244;
/** Of a constant or of another register. */
const isMove = (word: number): boolean => (word & 0x7f800000) === 0x52800000 || (word & 0x7fe0ffe0) === 0x2a0003e0;

/** In instructions, of `b`, `b.cond`, `cbz` and `tbz` with their opposites. */
function jumpDistance(word: number): number | undefined {
  if (word >>> 26 === 5) return (word << 6) >> 6;
  if (word >>> 24 === 0x54 || (word & 0x7e000000) === 0x34000000) return (word << 8) >> 13;
  return (word & 0x7e000000) === 0x36000000 ? (word << 13) >> 18 : undefined;
}

/** Whether some jump nearby lands after `start`, up to `end`. */
function isJumpedInto(space: AddressSpace, start: bigint, end: bigint): boolean {
  const from = later(regionAt(space.regions(), start)?.start ?? start, start - JUMP_REACH);
  const code = viewOf(space.read(from, Number(end + JUMP_REACH - from)).bytes);
  const [low, high] = [Number(start - from), Number(end - from)];
  for (let at = 0; at + 4 <= code.byteLength; at += 4) {
    const distance = jumpDistance(code.getUint32(at, true));
    if (distance !== undefined && at + 4 * distance > low && at + 4 * distance <= high) return true;
  }
  return false;
}

export function addressesPassed(space: AddressSpace, returnAddress: bigint): bigint[] {
  const call = returnAddress - 4n;
  const loads: { at: bigint; word: number }[] = [];
  for (let at = call - 4n; loads.length < MOST_LOADS; at -= 4n) {
    const word = wordAt(space, at) ?? 0;
    if (![isAdrp, isAdd, isMove].some((is) => is(word))) break;
    loads.unshift({ at, word });
  }
  const values: (bigint | undefined)[] = [];
  for (const { at, word } of loads) {
    const source = isAdd(word) ? values[(word >>> 5) & 31] : undefined;
    const blocks = (((word << 8) >> 13) << 2) | ((word >>> 29) & 3);
    values[word & 31] = isAdrp(word)
      ? ((at >> 12n) + BigInt(blocks)) << 12n
      : source && source + BigInt((word >>> 10) & 0xfff);
  }
  const first = loads.find(({ word }) => isAdrp(word));
  if (!first || isJumpedInto(space, first.at, call)) return [];
  return values.slice(0, ARGUMENT_REGISTERS).flatMap((value) => value ?? []);
}
