// Where to break for a line or an inlined call, given tables that mark no statements.
import { decodeInstructions, type Instruction } from "../../arch/arch";
import type { Copy, GoLine } from "../../formats/go/search";
import type { Target } from "../../targets/target";
import type { LineMatch } from "../protocol";

const MOST_INSTRUCTIONS = 32;
const MOST_PARTS = 16;

const onlyFillsRegister = ({ mnemonic, memory }: Instruction, sp: string): boolean =>
  mnemonic === "nop" ||
  (/^(mov|lea$|xor)/.test(mnemonic) && memory.every(({ access, base }) => access === "read" && base === sp));

/**
 * The compiler reloads registers at the end of a branch, and counts that as part of the line after the branches join.
 * So the first instruction of a line may not run at all, and the first that does some work is taken. All are as linked.
 */
export async function startOf(target: Target, bias: bigint, { parts, prologueEnd }: Copy): Promise<number> {
  if ((parts[0]?.start ?? 0) <= prologueEnd) return prologueEnd;
  let fallback: Instruction | undefined;
  for (const { start, end } of parts.slice(0, MOST_PARTS)) {
    const decoded = await decodeInstructions(target, BigInt(start) + bias, Math.min(MOST_INSTRUCTIONS, end - start));
    const instructions = decoded.instructions.filter(({ address }) => address - bias < end);
    const working = instructions.find((one) => !onlyFillsRegister(one, target.arch.sp));
    // The call that reports a failed check of bounds is part of the line too, and seldom runs.
    const isFailure =
      working?.branchTarget !== undefined &&
      /^runtime\.(panic|goPanic)/.test(target.symbols.describe(working.branchTarget).symbol?.name ?? "");
    if (working && !isFailure) return Number(working.address - bias);
    fallback ??= instructions.at(-1);
  }
  return fallback ? Number(fallback.address - bias) : (parts[0]?.start ?? prologueEnd);
}

export async function placeLines(target: Target, bias: bigint, lines: readonly GoLine[]): Promise<LineMatch[]> {
  const matches: LineMatch[] = [];
  for (const { file, line, copies } of lines) {
    const places: LineMatch["places"][number][] = [];
    for (const copy of copies) places.push({ address: await startOf(target, bias, copy), line: line ?? 0 });
    matches.push({ file, line, places });
  }
  return matches;
}
