// The function, line and inlined calls of an instruction, from Go's tables.
import { runAt } from "../../formats/go/tables";
import type { LinkedPlace } from "../protocol";
import type { GoRuntime } from "./runtime";

/** Undefined unless it is Go code. The tables mark no statements, so each change of line counts as one. */
export function goPlaceAt({ tables, bias }: GoRuntime, address: bigint): LinkedPlace | undefined {
  const linked = Number(address) - bias;
  const code = tables.functionAt(linked);
  if (!code) return undefined;
  const row = runAt(tables.lines(code), linked);
  return {
    scopes: tables.scopesAt(code, linked),
    row: row && { start: row.start, end: row.end, isStatement: true },
    entry: code.start,
    prologueEnd: tables.prologueEnd(code),
  };
}
