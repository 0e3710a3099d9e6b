// A64 machine code as plain values.
import type { Span } from "../../memory/address-space";
import { littleEndian } from "../../memory/values";
import type { Branch, Code, Decoded, Effect, Instruction, Listing, MemoryOperand, RegisterValues } from "../arch";
import type * as Capstone from "./capstone";
import { effectOf } from "./data-flow";
import {
  type Assembly,
  addressIn,
  branchTargetOf,
  flowOf,
  immediate,
  splitOperands,
  transferOf,
  wholeRegister,
} from "./operands";

const INSTRUCTION_BYTES = 4;
const MOST_CASES = 4096;

export const loadDecoder = (): Promise<typeof Capstone> => import("./capstone");

/** The processor ignores the top byte of a program's address, so allocators and sanitizers keep tags there. */
export const untagged = (address: bigint): bigint =>
  address >> 56n === 0n || (address >> 55n) & 1n ? address : BigInt.asUintN(56, address);

/**
 * An address takes two instructions: `adrp` gives its 4 KiB block, and an `add`, a load or a store the rest.
 * This follows them through straight code.
 */
class AddressTracker {
  private readonly blocks = new Map<string, bigint>();
  /** Where a register was loaded from. */
  private readonly slots = new Map<string, bigint>();

  /** The address that the next instruction completes, or the slot through which it branches. */
  step(assembly: Assembly, memory: MemoryOperand | undefined): bigint | undefined {
    const { mnemonic, operands } = assembly;
    const [flow, first = ""] = [flowOf(assembly), wholeRegister(operands[0])];
    const address = flow.startsWith("indirect") ? this.slots.get(first) : this.formedBy(assembly, memory);
    for (const known of [this.blocks, this.slots]) {
      for (const name of effectOf(assembly).results.keys()) known.delete(name);
      if (flow !== "next" && flow !== "conditional_jump") known.clear();
    }
    if (mnemonic === "adrp") this.blocks.set(first, addressIn(operands[1]) ?? 0n);
    if (mnemonic === "ldr" && address !== undefined) this.slots.set(first, address);
    return address;
  }

  private formedBy({ mnemonic, operands }: Assembly, memory: MemoryOperand | undefined): bigint | undefined {
    if (mnemonic === "adr") return addressIn(operands[1]);
    if (memory && !memory.base) return memory.displacement;
    const isAdd = mnemonic === "add" && operands.length === 3;
    const block = this.blocks.get((isAdd ? operands[1] : memory?.base) ?? "");
    const offset = isAdd ? immediate(operands[2]) : memory?.index ? undefined : memory?.displacement;
    return block === undefined || offset === undefined ? undefined : BigInt.asUintN(64, block + offset);
  }
}

type Parsed = Instruction & Assembly;

function parse({ spell }: typeof Capstone, code: Uint8Array, start: bigint): Parsed[] {
  const tracker = new AddressTracker();
  return Array.from({ length: Math.floor(code.length / INSTRUCTION_BYTES) }, (_, index) => {
    const bytes = code.subarray(index * INSTRUCTION_BYTES, (index + 1) * INSTRUCTION_BYTES);
    const address = start + BigInt(index * INSTRUCTION_BYTES);
    const [mnemonic, operands] = spell(bytes, address) ?? ["(bad)", ""];
    const assembly = { mnemonic, operands: splitOperands(operands) };
    const memory = transferOf(assembly)?.memory;
    return {
      ...assembly,
      address,
      bytes,
      length: INSTRUCTION_BYTES,
      text: `${mnemonic} ${operands}`.trimEnd(),
      flow: flowOf(assembly),
      branchTarget: branchTargetOf(assembly),
      dataAddress: tracker.step(assembly, memory),
      memory: memory ? [memory] : [],
    };
  });
}

export async function decode({ space }: Code, address: bigint, count: number): Promise<Decoded> {
  const capstone = await loadDecoder();
  const { bytes, fault } = space.read(address, count * INSTRUCTION_BYTES);
  return { instructions: parse(capstone, bytes, address), fault };
}

export function effectiveAddress(
  { base, index, indexExtension, scale, displacement }: MemoryOperand,
  registers: RegisterValues,
): bigint | undefined {
  const [origin, whole] = [base, index].map((name) => (name ? registers[name] : 0n));
  if (origin === undefined || whole === undefined) return undefined;
  const steps = !indexExtension ? whole : BigInt[indexExtension === "signed" ? "asIntN" : "asUintN"](32, whole);
  return untagged(BigInt.asUintN(64, origin + steps * BigInt(scale) + displacement));
}

class Arm64Listing implements Listing {
  readonly branches: Branch[] = [];
  private readonly instructions = new Map<bigint, Parsed>();

  constructor(
    private readonly capstone: typeof Capstone,
    private readonly code: Code,
  ) {}

  add({ start, end }: Span): void {
    for (const one of parse(this.capstone, this.code.space.read(start, Number(end - start)).bytes, start)) {
      const { address, length, flow, branchTarget: target, mnemonic } = one;
      this.instructions.set(address, one);
      this.branches.push({ address, length, flow, target, isPadding: mnemonic === "nop" });
    }
  }

  /** A table's entries count instructions from a label that `adr` forms, and its address may be formed far from it. */
  caseTargets(): bigint[] {
    const all = [...this.instructions.values()];
    const tables = new Set(all.flatMap(({ mnemonic, dataAddress }) => (mnemonic === "add" && dataAddress) || []));
    const found = new Set<bigint>();
    for (const [at, { mnemonic, dataAddress: label }] of all.entries()) {
      if (mnemonic !== "adr" || label === undefined || !this.instructions.has(label)) continue;
      found.add(label);
      const near = all.slice(Math.max(at - 2, 0), at + 4);
      const size = near.flatMap(({ memory }) => memory).find(({ index }) => index)?.size;
      const isSigned = near.some(({ text }) => /^(ldrs|add .*sxt)/.test(text));
      for (const table of size ? tables : [])
        for (const target of this.casesIn(table, label, size ?? 1, isSigned)) found.add(target);
    }
    return [...found];
  }

  effectAt(address: bigint): Effect {
    const instruction = this.instructions.get(address);
    if (!instruction) throw new RangeError("The address is outside the listing");
    return effectOf(instruction);
  }

  [Symbol.dispose](): void {
    this.instructions.clear();
  }

  private *casesIn(table: bigint, label: bigint, size: number, isSigned: boolean): Generator<bigint> {
    const { bytes } = this.code.space.read(table, MOST_CASES * size);
    for (let at = 0; at + size <= bytes.length; at += size) {
      const entry = littleEndian(bytes.subarray(at, at + size));
      const target = label + BigInt(INSTRUCTION_BYTES) * (isSigned ? BigInt.asIntN(8 * size, entry) : entry);
      if (!this.instructions.has(target)) return;
      yield target;
    }
  }
}

export const newListing = async (code: Code): Promise<Listing> => new Arm64Listing(await loadDecoder(), code);
