// What x86 instructions tell an unwinder: where calls end, what an epilogue has left to do, and how large a frame is.
import type { AddressSpace, Span } from "../../memory/address-space";
import { littleEndian } from "../../memory/values";
import type { Code, FrameSize, Instruction } from "../arch";
import { decode } from "./instructions";

const LONGEST_CALL = 7;
const [CALL, CALL_BYTES] = [0xe8, 5];
/** A jump through the global offset table, which may lead anywhere. */
const STUB = /^(f30f1ef[ab])?(f2)?ff(25|a3)/;
const LONGEST_STUB = 11;

/** `call rel32`, or an indirect call (ff /2). */
export function followsCall(space: AddressSpace, address: bigint): boolean | undefined {
  if (address < LONGEST_CALL) return false;
  const { bytes, fault } = space.read(address - BigInt(LONGEST_CALL), LONGEST_CALL);
  const isIndirect = (length: number): boolean =>
    bytes.at(-length) === 0xff && ((bytes.at(1 - length) ?? 0) & 0x38) === 0x10;
  return fault ? undefined : bytes.at(-CALL_BYTES) === CALL || [2, 3, 4, 6, 7].some(isIndirect);
}

function calledBefore(space: AddressSpace, address: bigint): bigint | undefined {
  const code = Buffer.from(space.read(address - BigInt(CALL_BYTES), CALL_BYTES).bytes);
  return code.length < CALL_BYTES || code[0] !== CALL ? undefined : address + BigInt(code.readInt32LE(1));
}

export function calleeBefore(space: AddressSpace, address: bigint): bigint | undefined {
  const callee = calledBefore(space, address);
  return callee === undefined || STUB.test(space.read(callee, 8).bytes.toHex()) ? undefined : callee;
}

/** In 64-bit code, where a stub finds its slot by the pc. */
export function importedBefore(space: AddressSpace, address: bigint): bigint | undefined {
  const stub = calledBefore(space, address);
  if (stub === undefined) return undefined;
  const code = Buffer.from(space.read(stub, LONGEST_STUB).bytes);
  const [jump = ""] = STUB.exec(code.toHex()) ?? [];
  const end = jump.length / 2 + 4;
  if (!jump.endsWith("25") || code.length < end) return undefined;
  const { bytes, fault } = space.read(stub + BigInt(end + code.readInt32LE(end - 4)), 8);
  return fault ? undefined : littleEndian(bytes);
}

// /proc does not show the frame pointer of a sleeping thread, and a function that keeps one is unwound by it. Its code
// says how far that lies above the stack pointer.

const LONGEST_FUNCTION = 1n << 17n;
const PROLOGUE_BYTES = 256n;
const INSTRUCTIONS_AT_ONCE = 128;

async function* instructionsOf(code: Code, { start, end }: Span): AsyncGenerator<Instruction> {
  for (let address = start; address < end; ) {
    const { instructions } = await decode(code, address, INSTRUCTIONS_AT_ONCE, "intel");
    if (instructions.length === 0) return;
    for (const instruction of instructions) {
      if (instruction.address >= end) return;
      address += BigInt(instruction.length);
      yield instruction;
    }
  }
}

/** How far below the frame pointer the stack pointer is, and r11, which bounds a loop that probes a large frame. */
class Depths {
  stack: bigint | undefined;
  private probe: bigint | undefined;

  constructor(private readonly wordBytes: number) {}

  /** Returns false if the instruction moves the stack pointer by an amount that is known only at run time. */
  apply({ mnemonic, text }: Instruction): boolean {
    if (/^mov [re]bp, [re]sp$/.test(text)) this.stack ??= 0n;
    const { stack } = this;
    if (stack === undefined) return true;
    const [, to = "", from = ""] = /^\w+ ([^,]+)(?:, (.+))?$/.exec(text) ?? [];
    const [, base, offset] = /^\[([re][sb]p)([+-]\w+)\]$/.exec(from) ?? [];
    const relative =
      offset && /^.\d/.test(offset) ? (offset[0] === "-" ? 1n : -1n) * BigInt(offset.slice(1)) : undefined;
    const amount = /^\d/.test(from) ? BigInt.asIntN(8 * this.wordBytes, BigInt(from)) : undefined;
    const valueFrom = (old: bigint | undefined): bigint | undefined => {
      if (mnemonic === "lea" && relative !== undefined) return relative + (base?.endsWith("sp") ? stack : 0n);
      if (mnemonic === "mov") return /^[re]sp$/.test(from) ? stack : /^[re]bp$/.test(from) ? 0n : undefined;
      if (old === undefined || amount === undefined) return undefined;
      return mnemonic === "sub" ? old + amount : mnemonic === "add" ? old - amount : undefined;
    };
    if (/^push/.test(mnemonic)) this.stack = stack + BigInt(this.wordBytes);
    else if (/^pop(f.?)?$/.test(mnemonic)) this.stack = stack - BigInt(this.wordBytes);
    else if (text === "cmp rsp, r11") this.stack = this.probe ?? stack;
    else if (mnemonic === "cmp" || mnemonic === "test") return true;
    else if (to === "r11") this.probe = valueFrom(this.probe);
    // gcc aligns the stack by clearing the register's low part.
    else if (to === "sp" || to === "spl") return false;
    else if (/^[re]sp$/.test(to)) {
      const moved = valueFrom(stack);
      this.stack = moved ?? stack;
      return moved !== undefined;
    }
    return true;
  }
}

export async function frameSizeAt(code: Code, bounds: Span | undefined, address: bigint): Promise<FrameSize> {
  if (!bounds) return { bytes: 0n, isExact: false };
  const isWhole = bounds.end - bounds.start <= LONGEST_FUNCTION;
  const depths = new Depths(code.arch.pointerSize);
  const atTargets = new Map<bigint, bigint>();
  let [isExact, fallsThrough] = [isWhole, true];
  let afterPrologue: bigint | undefined;
  let atLastBranch: bigint | undefined;
  let found: bigint | undefined;
  const end = isWhole ? bounds.end : bounds.start + PROLOGUE_BYTES;
  for await (const instruction of instructionsOf(code, { start: bounds.start, end })) {
    const { flow, branchTarget, length } = instruction;
    // What no jump is known to reach, such as a case of a switch, is taken to be in the function's body.
    if (!fallsThrough) depths.stack = atTargets.get(instruction.address) ?? atLastBranch;
    if (instruction.address <= address && address < instruction.address + BigInt(length)) found = depths.stack;
    isExact = depths.apply(instruction) && isExact;
    if (flow !== "next" || !isExact) afterPrologue ??= depths.stack;
    const isJump = flow === "jump" || flow === "conditional_jump";
    if (isJump && branchTarget !== undefined && depths.stack !== undefined) atTargets.set(branchTarget, depths.stack);
    if (flow === "conditional_jump") atLastBranch = depths.stack ?? atLastBranch;
    fallsThrough = !["jump", "indirect_jump", "return", "trap"].includes(flow);
  }
  if (isExact && found !== undefined) return { bytes: found, isExact };
  return { bytes: afterPrologue && afterPrologue > 0n ? afterPrologue : 0n, isExact: false };
}
