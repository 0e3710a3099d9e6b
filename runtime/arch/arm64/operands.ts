// The operands of an A64 instruction, from its assembly text, whose syntax the architecture fixes.
import type { Instruction, MemoryOperand } from "../arch";

export interface Assembly {
  readonly mnemonic: string;
  /** An address in brackets, or a list in braces, is one operand. */
  readonly operands: readonly string[];
}

export const splitOperands = (text: string): string[] =>
  (text.match(/(?:\[[^\]]*\]|\{[^}]*\}|[^,])+/g) ?? []).map((operand) => operand.trim());

/** The 64-bit general register that an operand names, or names the low half of. */
export function wholeRegister(operand = ""): string | undefined {
  if (/^w?sp$/.test(operand)) return "sp";
  return /^[wx]\d+$/.test(operand) ? `x${operand.slice(1)}` : undefined;
}

export function immediate(operand = ""): bigint | undefined {
  const [, sign, digits] = /^#?(-?)(0x[\da-f]+|\d+)$/.exec(operand) ?? [];
  return digits === undefined ? undefined : sign ? -BigInt(digits) : BigInt(digits);
}

/** What `lsl #3` or `sxtw #2` multiplies by. Undefined for a shift to the right. */
export function scaleOf(modifier = "lsl"): bigint | undefined {
  const [found, shift = "0"] = /^(?:lsl|[su]xt[bhwx])(?: #(\w+))?$/.exec(modifier) ?? [];
  return found === undefined ? undefined : 1n << BigInt(shift);
}

const FLOWS: readonly (readonly [RegExp, Instruction["flow"]])[] = [
  [/^b(\.(al|nv))?$/, "jump"],
  [/^(bc?\.\w+|[ct]bn?z)$/, "conditional_jump"],
  [/^bl$/, "call"],
  [/^blr(a[ab]z?)?$/, "indirect_call"],
  [/^br(a[ab]z?)?$/, "indirect_jump"],
  [/^e?ret(a[ab])?$/, "return"],
  [/^(svc|hvc|smc)$/, "interrupt"],
  [/^(brk|udf|hlt)$/, "trap"],
  [/^\(bad\)$/, "invalid"],
];

export const flowOf = ({ mnemonic }: Assembly): Instruction["flow"] =>
  FLOWS.find(([pattern]) => pattern.test(mnemonic))?.[1] ?? "next";

export function branchTargetOf(assembly: Assembly): bigint | undefined {
  const isDirect = ["jump", "conditional_jump", "call"].includes(flowOf(assembly));
  return isDirect ? addressIn(assembly.operands.at(-1)) : undefined;
}

export function addressIn(operand: string | undefined): bigint | undefined {
  const value = immediate(operand);
  return value === undefined ? undefined : BigInt.asUintN(64, value);
}

const ATOMIC = /^(cas|swp|(ld|st)(add|clr|eor|set|[su]max|[su]min))/;
/** The first operand of these takes whether the store happened. */
export const EXCLUSIVE_STORE = /^stl?x[rp]/;
const REGISTER_BYTES: Readonly<Record<string, number>> = { b: 1, h: 2, s: 4, w: 4, d: 8, x: 8, q: 16 };

/** A load or a store. */
export interface Transfer {
  readonly memory: MemoryOperand;
  /** Those that are loaded or stored, in the order of memory. */
  readonly registers: readonly string[];
  /** Set if the base register moves on: by this operand, or to the address itself. */
  readonly writeBack?: string;
}

/** Of a list such as `{v0.16b, v1.16b}` or `{v0.s}[1]`. 0 for SVE's, whose length varies. */
function listBytes(list: string, isReplicated: boolean): number {
  const members = [...list.matchAll(/v\d+\.(\d*)([bhsd])/g)];
  return members.reduce(
    (bytes, [, lanes, lane = ""]) => bytes + (REGISTER_BYTES[lane] ?? 0) * (isReplicated ? 1 : Number(lanes || 1)),
    0,
  );
}

function sizeOf(mnemonic: string, registers: readonly string[]): number {
  const [first = ""] = registers;
  if (first.startsWith("{")) return listBytes(first, mnemonic.endsWith("r"));
  const isNarrow = /^[wx]/.test(first) && !mnemonic.startsWith("ldra");
  const each = (isNarrow && REGISTER_BYTES[/[bhw]$/.exec(mnemonic)?.[0] ?? ""]) || REGISTER_BYTES[first[0] ?? ""] || 0;
  return /^(casp|(ld|st)(n|[al]?x)?p(sw)?$)/.test(mnemonic) ? 2 * each : each;
}

export function transferOf({ mnemonic, operands }: Assembly): Transfer | undefined {
  if (mnemonic === "dc" && operands[0] === "zva")
    return { memory: { access: "write", base: operands[1], scale: 1, displacement: 0n, size: 0 }, registers: [] };
  if (!/^(ld|st|cas|swp)/.test(mnemonic)) return undefined;
  const access = ATOMIC.test(mnemonic) ? "read_write" : mnemonic.startsWith("ld") ? "read" : "write";
  const at = operands.findIndex((operand) => operand.startsWith("["));
  const registers = operands.slice(EXCLUSIVE_STORE.test(mnemonic) ? 1 : 0, at);
  const size = sizeOf(mnemonic, registers);
  const literal = at < 0 ? addressIn(operands.at(-1)) : undefined;
  if (literal !== undefined) return { memory: { access, scale: 1, displacement: literal, size }, registers };
  const address = operands[at] ?? "";
  const [base, offset, modifier] = splitOperands(address.replace(/^\[|\]!?$/g, ""));
  // An SVE offset counts in vectors, whose length the instruction does not tell.
  const scale = scaleOf(modifier);
  if (!base || !wholeRegister(base) || scale === undefined || offset?.startsWith("z")) return undefined;
  const index = wholeRegister(offset);
  const memory: MemoryOperand = {
    access,
    base,
    index,
    indexExtension: index && offset?.startsWith("w") ? (modifier?.startsWith("s") ? "signed" : "unsigned") : undefined,
    scale: Number(scale),
    displacement: immediate(offset) ?? 0n,
    size,
  };
  return { memory, registers, writeBack: address.endsWith("!") ? offset : operands[at + 1] };
}
