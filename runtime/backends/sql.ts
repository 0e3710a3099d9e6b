// Runs the query of an `sql` spec.
import { toWire } from "../codecs";
import { type LazyRows, parseInteger, type ResultFields, type Scalar, type SqlBackend } from "../contract";
import type { Row } from "../query/cells";
import { runQuery } from "../query/query";
import { type QueryContext, tablesFor } from "../query/tables";
import type { Arguments } from "../server/policy";
import { attempt, didYouMean, invalidArgument, ToolError } from "../support/errors";
import { eachRow, mapRows } from "../support/spill-file";
import { type Producer, typedRecord } from "./typed-result";

const QUERY: Producer = { noun: "The query", code: "script_error" };

function parameter(name: string, type: string, given: unknown): Scalar | undefined {
  if (type === "address" && given !== undefined) {
    const address = parseInteger(given);
    if (address === undefined)
      throw invalidArgument(`${name} is no number`, "Give it in 0x hex; a query knows no symbols");
    return address;
  }
  if (given instanceof Uint8Array) return given.toHex();
  if (typeof given === "object") return JSON.stringify(toWire(given));
  return given as Scalar | undefined;
}

/** SQL's names ignore letter case, and it builds lists and records as JSON text. */
function typedRow(row: Row, fields: ResultFields): Record<string, unknown> {
  const cells = Object.entries(row).map(([column, cell]) => {
    const name = column.toLowerCase();
    const isJson = typeof cell === "string" && (fields[name]?.of ?? fields[name]?.fields);
    return [name, isJson ? (attempt(() => JSON.parse(cell)) ?? cell) : cell];
  });
  return typedRecord(Object.fromEntries(cells), fields, "rows[]", QUERY);
}

/** Now, since rows that are converted on demand could fail only on some later page. */
function check(rows: LazyRows<Row>, fields: ResultFields): void {
  const columns = Object.keys(rows.slice(0, Math.min(1, rows.length))[0] ?? fields).map((name) => name.toLowerCase());
  const missing = Object.keys(fields).find((name) => !columns.includes(name));
  if (missing) {
    const what = `The query has no column ${missing}${didYouMean(missing, columns)}, which the spec's rows declare`;
    throw new ToolError("script_error", what, `Name one with AS ${missing}`);
  }
  for (const row of eachRow(rows)) typedRow(row, fields);
}

export async function runSqlTool(backend: SqlBackend, input: Arguments, context: QueryContext): Promise<object> {
  const { call } = context;
  const { query: sql, row: fields = {} } = backend;
  if (input.allow_sensitive === true) call.passGate("sensitive");
  const parameters = Object.fromEntries(
    Object.entries(backend.parameters).map(([name, type]) => [name, parameter(name, type, input[name])]),
  );
  const results = Object.entries(backend.results).flatMap(([table, name]) =>
    input[name] === undefined ? [] : [[table, String(input[name])]],
  );
  const rows = await runQuery({ sql, parameters }, tablesFor(context, Object.fromEntries(results)), call);
  if (Object.keys(fields).length === 0) return { rows };
  try {
    check(rows, fields);
    return { rows: mapRows(rows, (row: Row) => typedRow(row, fields)) };
  } catch (error) {
    rows.release();
    throw error;
  }
}
