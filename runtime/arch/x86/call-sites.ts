// The constants that x86-64 code passes in a call, from the bytes just before it.
import { type AddressSpace, later, regionAt } from "../../memory/address-space";

const CALL_BYTES = 5n;
const JUMP_REACH = 0x10000n;
/** In hex: a `lea` relative to the pc, `mov r32, imm32`, and a `mov` or `xor` between registers. */
const ARGUMENT_LOAD = "4[8c]8d[0-3][5d].{8}|(?:41)?b[89a-f].{8}|4[89cd]89[c-f].|31[c-f].";
const ARGUMENT_LOADS = new RegExp(`^(?:..)*?((?:${ARGUMENT_LOAD})+)$`);

/** Whether some jump nearby may land after `start`, up to `end`. Bytes that only look like one count too. */
function isJumpedInto(space: AddressSpace, start: bigint, end: bigint): boolean {
  const region = regionAt(space.regions(), start);
  if (!region) return true;
  const from = later(region.start, start - JUMP_REACH);
  const code = Buffer.from(space.read(from, Number(end + JUMP_REACH - from)).bytes);
  const [low, high] = [Number(start - from), Number(end - from)];
  return code.some((opcode, at) => {
    if (at + 5 > code.length || (at >= low && at < high)) return false;
    const isNear = opcode === 0xe9 || (opcode >> 4 === 8 && code[at - 1] === 0x0f);
    const landing = isNear ? at + 5 + code.readInt32LE(at + 1) : opcode === 0xeb ? at + 2 + code.readInt8(at + 1) : 0;
    return landing > low && landing <= high;
  });
}

export function addressesPassed(space: AddressSpace, returnAddress: bigint): bigint[] {
  const call = returnAddress - CALL_BYTES;
  const before = space.read(call - 48n, 48).bytes.toHex();
  const loads = [...(ARGUMENT_LOADS.exec(before)?.[1] ?? "").matchAll(new RegExp(ARGUMENT_LOAD, "g"))];
  const addresses: bigint[] = [];
  let [start, end] = [call, call];
  // Compilers load the first argument last.
  for (const [hex] of loads.reverse()) {
    const isAddress = /^4[8c]8d/.test(hex);
    if (isAddress) addresses.push(end + BigInt(Buffer.from(hex, "hex").readInt32LE(3)));
    end -= BigInt(hex.length / 2);
    if (isAddress) start = end;
  }
  return isJumpedInto(space, start, call) ? [] : addresses;
}
