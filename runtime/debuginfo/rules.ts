// From a frame's registers to its caller's: by an unwind rule, or by a return address on the stack.
import type { Operation } from "../../native/libdw/libdw";
import type { UnwindRule } from "../../native/libdw/libdw-file";
import { type AddressSpace, type ReadResult, regionAt } from "../memory/address-space";
import { decodePointer } from "../memory/values";
import { ElfModule } from "../symbols/elf-module";
import type { Target, ThreadState } from "../targets/target";
import type { DebugInfoSession } from "./session";

/** By DWARF number; undefined where the value is lost. */
export type Registers = readonly (bigint | undefined)[];

function withCopy(space: AddressSpace, start: bigint, copy: Uint8Array): AddressSpace {
  return {
    regions: () => space.regions(),
    extents: (from, to) => space.extents(from, to),
    read(address, length): ReadResult {
      const at = Number(address - start);
      return at >= 0 && at + length <= copy.length
        ? { bytes: copy.subarray(at, at + length) }
        : space.read(address, length);
    },
  };
}

/** A thread's memory and register numbering. */
export class RegisterState {
  readonly space: AddressSpace;
  readonly wordBytes: 4 | 8;
  readonly registers: Registers;
  /** Also those that have no DWARF number. */
  readonly named: ThreadState["registers"];
  readonly pc: number;
  readonly sp: number;
  readonly bp: number;
  /** From here up, the stack of a thread that was left asleep is read as it is now. */
  readonly copyEnd: bigint | undefined;

  constructor({ space, arch }: Pick<Target, "space" | "arch">, { registers, snapshot }: ThreadState) {
    this.wordBytes = arch.pointerSize;
    this.named = registers;
    this.registers = arch.dwarf.names.map((name) => registers[name]);
    ({ pc: this.pc, sp: this.sp, framePointer: this.bp } = arch.dwarf);
    const start = this.registers[this.sp] ?? 0n;
    this.space = snapshot ? withCopy(space, start, snapshot.stack) : space;
    this.copyEnd = snapshot?.isWhole === false ? start + BigInt(snapshot.stack.length) : undefined;
  }

  wrap(value: bigint): bigint {
    return BigInt.asUintN(this.wordBytes * 8, value);
  }

  word(address: bigint): bigint | undefined {
    const { bytes } = this.space.read(this.wrap(address), this.wordBytes);
    return bytes.length === this.wordBytes ? decodePointer(bytes, this.wordBytes) : undefined;
  }
}

/** Rules are DWARF expressions, of which compilers and libc use only a small part. */
const OP = {
  deref: 0x06,
  firstConstant: 0x08,
  lastConstant: 0x11,
  dup: 0x12,
  drop: 0x13,
  and: 0x1a,
  minus: 0x1c,
  times: 0x1e,
  or: 0x21,
  plus: 0x22,
  plusConstant: 0x23,
  shiftLeft: 0x24,
  shiftRight: 0x25,
  atLeast: 0x2a,
  below: 0x2d,
  literal0: 0x30,
  register0: 0x50,
  baseRegister0: 0x70,
  register: 0x90,
  baseRegister: 0x92,
  frameAddress: 0x9c,
  stackValue: 0x9f,
} as const;

const BINARY: Readonly<Record<number, (a: bigint, b: bigint) => bigint | boolean>> = {
  [OP.and]: (a, b) => a & b,
  [OP.minus]: (a, b) => a - b,
  [OP.times]: (a, b) => a * b,
  [OP.or]: (a, b) => a | b,
  [OP.plus]: (a, b) => a + b,
  [OP.shiftLeft]: (a, b) => a << (b & 63n),
  [OP.shiftRight]: (a, b) => a >> (b & 63n),
  [OP.atLeast]: (a, b) => a >= b,
  [OP.below]: (a, b) => a < b,
};

const plus = (value: bigint | undefined, offset: bigint): bigint | undefined =>
  value === undefined ? undefined : value + offset;

interface Frame {
  readonly state: RegisterState;
  readonly registers: Registers;
  readonly address?: bigint;
}

/** The value that an operation pushes, having popped its operands. */
function result([code, first, second]: Operation, stack: bigint[], frame: Frame): bigint | undefined {
  if (code >= OP.firstConstant && code <= OP.lastConstant) return first;
  if (code >= OP.literal0 && code < OP.register0) return BigInt(code - OP.literal0);
  if (code >= OP.baseRegister0 && code < OP.register) return plus(frame.registers[code - OP.baseRegister0], first);
  if (code === OP.baseRegister) return plus(frame.registers[Number(first)], second);
  if (code === OP.register) return frame.registers[Number(first)];
  if (code === OP.frameAddress) return frame.address;
  if (code === OP.dup) return stack.at(-1);
  const top = stack.pop();
  if (top === undefined || code === OP.stackValue) return top;
  if (code === OP.plusConstant) return top + first;
  if (code === OP.deref) return frame.state.word(top);
  const below = stack.pop();
  if (below === undefined || code === OP.drop) return below;
  const value = BINARY[code]?.(below, top);
  return value === undefined ? undefined : BigInt(value);
}

function evaluate(operations: readonly Operation[], frame: Frame): bigint | undefined {
  const stack: bigint[] = [];
  for (const operation of operations) {
    const value = result(operation, stack, frame);
    if (value === undefined) return undefined;
    stack.push(frame.state.wrap(value));
  }
  return stack.at(-1);
}

export const cfaOf = (rule: UnwindRule, state: RegisterState, registers: Registers): bigint | undefined =>
  evaluate(rule.frameAddress, { state, registers });

/** The caller's registers. One that the rule does not mention is taken to be unchanged. */
export function applyRule(
  rule: UnwindRule,
  state: RegisterState,
  registers: Registers,
  cfa = cfaOf(rule, state, registers),
): Registers {
  const frame = { state, registers, address: cfa };
  const caller = registers.map((unchanged, number) => {
    const operations = rule.saved[number] ?? [];
    const last = operations.at(-1)?.[0];
    if (last === undefined) return number === state.sp ? frame.address : unchanged;
    const value = evaluate(operations, frame);
    return value === undefined || last === OP.stackValue || last === OP.register ? value : state.word(value);
  });
  return caller.with(state.pc, caller[rule.returnRegister]);
}

/** A minidump may list a module and none of its memory. */
export function isCode(session: DebugInfoSession, address: bigint): boolean {
  const region = regionAt(session.target.space.regions(), address);
  return region ? region.perms[2] === "x" : session.moduleAt(address) !== undefined;
}

/** The C libraries' `_start` has made its call within this many bytes. */
const ENTRY_BYTES = 64n;

function entryPoint({ target }: DebugInfoSession): bigint | undefined {
  const program = target.symbols.program();
  return program instanceof ElfModule ? program.entry : undefined;
}

/** Whether this is in the code at which the program starts, and which nothing calls. */
export function isInEntry(session: DebugInfoSession, instruction: bigint): boolean {
  const entry = entryPoint(session);
  if (entry === undefined || instruction < entry || instruction - entry >= ENTRY_BYTES) return false;
  const { symbol } = session.target.symbols.describe(instruction);
  return !symbol || instruction - symbol.offset === entry;
}

export function mayBeReturnAddress(session: DebugInfoSession, address: bigint | undefined): boolean {
  // The kernel puts the entry point on the stack, in the auxiliary vector.
  if (address === undefined || !isCode(session, address) || address === entryPoint(session)) return false;
  const { arch, space, pageSize } = session.target;
  // A pointer to a module's base, or into its header, is common on a Windows stack.
  return (
    arch.unwinding.followsCall(space, address) ?? address - (session.moduleAt(address)?.base ?? address) >= pageSize
  );
}

/** The caller's registers, if its return address is at `slot`. */
export function returnThrough(
  slot: bigint,
  session: DebugInfoSession,
  state: RegisterState,
  registers: Registers,
): Registers | undefined {
  const address = state.word(slot);
  if (!mayBeReturnAddress(session, address)) return undefined;
  return registers.with(state.pc, address).with(state.sp, slot + BigInt(state.wordBytes));
}

/** 32-bit code mostly keeps frame pointers, and its outermost frame saves zeroes for a caller. */
export function endsChain(state: RegisterState, registers: Registers): boolean {
  const bp = registers[state.bp];
  return state.wordBytes === 4 && bp !== undefined && state.word(bp) === 0n && state.word(bp + 4n) === 0n;
}
