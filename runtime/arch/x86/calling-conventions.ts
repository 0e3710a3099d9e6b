// Where a call's arguments go.

import { byPlatform } from "../../support/platform";
import type { CallingConvention } from "../arch";

export const SYSTEM_V: CallingConvention = {
  name: "system_v",
  integerRegisters: ["rdi", "rsi", "rdx", "rcx", "r8", "r9"],
  floatRegisters: 8,
  isPositional: false,
  shadowBytes: 0,
  redZoneBytes: 128,
};

export const MICROSOFT: CallingConvention = {
  name: "microsoft",
  integerRegisters: ["rcx", "rdx", "r8", "r9"],
  floatRegisters: 4,
  isPositional: true,
  shadowBytes: 32,
  redZoneBytes: 0,
};

export const NATIVE_CONVENTION: CallingConvention = byPlatform({ linux: SYSTEM_V, windows: MICROSOFT });

/** A `buffer` is copied into the target and passed by address. */
export type Argument =
  | { readonly kind: "integer" | "float"; readonly bits: bigint }
  | { readonly kind: "buffer"; readonly bytes: Uint8Array; readonly comesBack: boolean };

/** The state in which a function begins. */
export interface CallFrame {
  /** Includes rsp. */
  readonly registers: Readonly<Record<string, bigint>>;
  /** By name, such as xmm0. */
  readonly floats: Readonly<Record<string, bigint>>;
  readonly sp: bigint;
  /** From `sp` up: a return address of 0, shadow space, stack arguments and buffers. */
  readonly stack: Uint8Array;
  /** What each argument is passed as. */
  readonly words: readonly bigint[];
}

const WORD = 8;
const alignDown = (address: bigint): bigint => address & -16n;

/** Lays out a call on a stack that ends at `top`. */
export function layOutCall(convention: CallingConvention, args: readonly Argument[], top: bigint): CallFrame {
  const { integerRegisters, floatRegisters, isPositional, shadowBytes } = convention;
  let free = top;
  const words = args.map((argument) => {
    if (argument.kind !== "buffer") return BigInt.asUintN(64, argument.bits);
    free = alignDown(free - BigInt(argument.bytes.length));
    return free;
  });

  const registers: Record<string, bigint> = {};
  const floats: Record<string, bigint> = {};
  const spilled: bigint[] = [];
  const used = { integers: 0, floats: 0 };
  for (const [index, word] of words.entries()) {
    const isFloat = args[index]?.kind === "float";
    const slot = isPositional ? index : used[isFloat ? "floats" : "integers"]++;
    const register = integerRegisters[slot];
    if (isFloat ? slot >= floatRegisters : !register) spilled.push(word);
    else if (isFloat) floats[`xmm${slot}`] = word;
    // Where positions count, a variadic function looks for a float in the integer register.
    if (register && (!isFloat || isPositional)) registers[register] = word;
  }
  // Elsewhere, al tells it how many float registers to save.
  if (!isPositional) registers.rax = BigInt(Object.keys(floats).length);

  const sp = alignDown(free - BigInt(shadowBytes + WORD * spilled.length)) - BigInt(WORD);
  const stack = Buffer.alloc(Number(top - sp));
  for (const [index, word] of spilled.entries()) stack.writeBigUInt64LE(word, WORD + shadowBytes + WORD * index);
  for (const [index, argument] of args.entries()) {
    if (argument.kind === "buffer") stack.set(argument.bytes, Number((words[index] ?? sp) - sp));
  }
  return { registers: { ...registers, rsp: sp }, floats, sp, stack, words };
}

/** Where Go passes words of arguments: a string takes two, and a slice three. */
export const GO_INTEGER_REGISTERS: readonly string[] = ["rax", "rbx", "rcx", "rdi", "rsi", "r8", "r9", "r10", "r11"];
