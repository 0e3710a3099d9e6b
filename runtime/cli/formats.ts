// An answer in the forms that programs read.
import { isRecord } from "../contract";
import type { Answer } from "../server/pipeline";
import type { WireRow } from "../server/results";
import { eachRow } from "../support/spill-file";
import { columnNames } from "./render";
import { columnsOf } from "./table";
import { inert, inertBlock } from "./terminal";

export function* asJson({ fields, rows, complete, warnings }: Answer, count: number): Generator<string> {
  const head = inert(JSON.stringify({ ...fields, total: rows?.length ?? fields.total, complete, warnings }));
  if (!rows) return yield `${head}\n`;
  yield `${head.slice(0, -1)},"rows":[`;
  let separator = "\n";
  for (const row of eachRow(rows).take(count)) {
    yield separator + inert(JSON.stringify(row));
    separator = ",\n";
  }
  yield "\n]}\n";
}

/** Its rows or findings. An answer with neither is one record. */
export function recordsOf({ rows, fields }: Answer, count = Infinity): IteratorObject<WireRow> {
  if (rows) return eachRow(rows).take(count);
  const list = fields.findings ?? fields.rows;
  return (Array.isArray(list) && list.every(isRecord) ? list : [fields]).values();
}

export const asJsonLines = (answer: Answer, count: number): Iterable<string> =>
  recordsOf(answer, count).map((row) => `${inert(JSON.stringify(row))}\n`);

function csvCell(value: unknown): string | number | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === "number") return value;
  // A spreadsheet may skip a line end and take what follows for a formula.
  return inertBlock(typeof value === "string" ? value : JSON.stringify(value)).replace(/^\n/, inert);
}

export async function asCsv(answer: Answer, count: number): Promise<Iterable<string>> {
  const { stringify } = await import("csv-stringify/sync");
  // All text is quoted, since some spreadsheets also split at a semicolon or a tab.
  const line = (cells: readonly unknown[]): string =>
    stringify([cells.map(csvCell)], { escape_formulas: true, quoted_string: true });
  const names = answer.rows ? columnNames(answer, recordsOf(answer, count)) : columnsOf(recordsOf(answer));
  function* lines(): Generator<string> {
    if (names.length > 0) yield line(names);
    for (const row of recordsOf(answer, count))
      yield line(names.map((name) => (Object.hasOwn(row, name) ? row[name] : undefined)));
  }
  return lines();
}
