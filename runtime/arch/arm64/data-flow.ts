// What A64 instructions do to registers and memory, as far as addresses and indexes are made that way.
import type { Effect, Formula, MemoryOperand } from "../arch";
import {
  type Assembly,
  EXCLUSIVE_STORE,
  flowOf,
  immediate,
  scaleOf,
  type Transfer,
  transferOf,
  wholeRegister,
} from "./operands";

const constant = (value: bigint): Formula => ({ kind: "sum", constant: BigInt.asIntN(64, value), parts: [] });

function sum(value: bigint, ...parts: (readonly [Formula | undefined, bigint | undefined])[]): Formula | undefined {
  const known = parts.flatMap(([part, factor]) => (part && factor !== undefined ? [[part, factor] as const] : []));
  return known.length === parts.length ? { kind: "sum", constant: value, parts: known } : undefined;
}

/** Widening is taken to keep a value. */
function valueIn(operand = ""): Formula | undefined {
  const [name, number] = [wholeRegister(operand), /^[wx]zr$/.test(operand) ? 0n : immediate(operand)];
  if (name) return { kind: "register", name };
  return number === undefined ? undefined : constant(number);
}

/** What the first operand becomes. */
function resultOf({ mnemonic, operands }: Assembly): Formula | undefined {
  const [, first, second, modifier] = operands;
  const power = 1n << ((immediate(second) ?? 0n) & 63n);
  if (/^(mov|adrp?|[su]xt[bhw])$/.test(mnemonic)) return valueIn(first);
  if (/^adds?$/.test(mnemonic)) return sum(0n, [valueIn(first), 1n], [valueIn(second), scaleOf(modifier)]);
  if (/^subs?$/.test(mnemonic))
    return sum(0n, [valueIn(first), 1n], [sum(0n, [valueIn(second), scaleOf(modifier)]), -1n]);
  if (mnemonic === "neg" && second === undefined) return sum(0n, [valueIn(first), -1n]);
  if (/^(lsl|[su]bfiz)$/.test(mnemonic) && immediate(second) !== undefined) return sum(0n, [valueIn(first), power]);
  return mnemonic === "mrs" && first === "tpidr_el0" ? { kind: "register", name: "tpidr" } : undefined;
}

function addressOf({ base, index, scale, displacement }: MemoryOperand): Formula {
  const part = (name: string | undefined, factor: number): [Formula, bigint][] =>
    name ? [[{ kind: "register", name }, BigInt(factor)]] : [];
  return { kind: "sum", constant: displacement, parts: [...part(base, 1), ...part(index, scale)] };
}

function transferEffect({ mnemonic, operands }: Assembly, { memory, registers, writeBack }: Transfer): Effect {
  const results = new Map<string, Formula | undefined>();
  const set = (operand: string | undefined, value?: Formula): unknown => {
    const name = wholeRegister(operand);
    return name && results.set(name, value);
  };
  if (writeBack) set(memory.base, sum(0n, [valueIn(memory.base), 1n], [valueIn(writeBack), 1n]));
  if (EXCLUSIVE_STORE.test(mnemonic)) set(operands[0]);
  if (memory.access === "read_write" || registers.length === 0) {
    const loaded = mnemonic.startsWith("cas") ? registers.slice(0, registers.length / 2) : registers.slice(1);
    for (const register of loaded) set(register);
    return { results, accesses: [{ address: addressOf(memory), size: memory.size, isWrite: true }] };
  }
  const size = Math.floor(memory.size / registers.length);
  const accesses = registers.map((register, at) => {
    const address = addressOf({ ...memory, displacement: memory.displacement + BigInt(at * size) });
    if (memory.access === "write") return { address, size, isWrite: true, stored: valueIn(register) };
    set(register, { kind: "load", address, size });
    return { address, size, isWrite: false };
  });
  return { results, accesses };
}

/** Their first operand is a general register that they only read. */
const WRITES_NOTHING = /^(c?cm[np]|tst|cmpp|setf(8|16)|rmif|cterm\w+)$/;

export function effectOf(assembly: Assembly): Effect {
  const { mnemonic, operands } = assembly;
  const [flow, transfer] = [flowOf(assembly), transferOf(assembly)];
  if (transfer) return transferEffect(assembly, transfer);
  if (flow !== "next")
    return {
      results: new Map(),
      accesses: [],
      operand: flow.startsWith("indirect") ? valueIn(operands[0]) : undefined,
    };
  const written = WRITES_NOTHING.test(mnemonic) ? undefined : wholeRegister(operands[0]);
  return { results: new Map(written ? [[written, resultOf(assembly)]] : []), accesses: [] };
}
