// Runs one read-only statement over tables that are filled only if it reads them.
import { limits } from "../../generated/limits";
import type { Call, LazyRows } from "../contract";
import { ToolError } from "../support/errors";
import { type HelperProcess, startRole } from "../support/helper-process";
import { eachRow, StoredRows } from "../support/spill-file";
import type { Row } from "./cells";
import { OUT_OF_MEMORY, type Reply, type Request, type Statement, type TableShape } from "./protocol";

const BATCH_CHARACTERS = 1024 * 1024;

export interface Table extends TableShape {
  readonly summary: string;
  /** Marks the call with whatever the rows lack. */
  rows(): Promise<LazyRows<Row>>;
}

type SqlProcess = HelperProcess<Request, Reply>;

async function nextReply(sql: SqlProcess, signal: AbortSignal): Promise<Exclude<Reply, { kind: "refused" }>> {
  const reply = await sql.receive();
  signal.throwIfAborted();
  if (reply?.kind === "refused") throw new ToolError(reply.code, reply.what, reply.next);
  if (reply) return reply;
  const death = await sql.death();
  if (!death.includes(OUT_OF_MEMORY))
    throw new ToolError(
      "unavailable",
      `The SQL process ${death}`,
      "Try again, or query a result that was filtered first",
    );
  const what = `The query passed the query_bytes limit of ${limits.query_bytes}`;
  throw new ToolError("limit_exceeded", what, "Give each join a condition, or query a result that was filtered first");
}

async function fill(sql: SqlProcess, table: Table, signal: AbortSignal): Promise<void> {
  const all = await table.rows();
  let rows: Row[] = [];
  let characters = 0;
  const flush = async (): Promise<void> => {
    sql.send({ kind: "rows", table: table.name, rows });
    [rows, characters] = [[], 0];
    await nextReply(sql, signal);
  };
  try {
    for (const row of eachRow(all)) {
      rows.push(row);
      characters += JSON.stringify(row).length;
      if (characters >= BATCH_CHARACTERS) await flush();
    }
    await flush();
  } finally {
    all.release();
  }
}

async function collect(sql: SqlProcess, into: StoredRows, signal: AbortSignal, call: Call): Promise<void> {
  for (;;) {
    const reply = await nextReply(sql, signal);
    if (reply.kind === "done") for (const warning of reply.warnings) call.warn(warning);
    if (reply.kind !== "rows") return;
    for (const row of reply.rows) {
      const limit =
        into.length >= limits.query_rows
          ? "query_rows"
          : into.bytes >= limits.query_answer_bytes && "query_answer_bytes";
      if (limit)
        return call.markPartial(
          `These are only the first ${into.length} rows, at the ${limit} limit. Narrow the query.`,
        );
      into.add(row);
    }
  }
}

/** The tables may still be on their way, so that the process starts meanwhile. */
export async function runQuery(
  statement: Statement,
  offered: Promise<readonly Table[]>,
  call: Call,
): Promise<StoredRows> {
  const deadline = new AbortController();
  const signal = AbortSignal.any([call.signal, deadline.signal]);
  using sql: SqlProcess = startRole("sql", { signal });
  const tables = await offered;
  sql.send({ kind: "start", statement, tables: tables.map(({ name, columns }) => ({ name, columns })) });
  const reads = await nextReply(sql, signal);
  for (const table of tables)
    if (reads.kind === "reads" && reads.tables.includes(table.name)) await fill(sql, table, signal);
  const what = `The statement ran past the query_time limit of ${limits.query_time / 1000} s`;
  const timeout = new ToolError("timeout", what, "Give each join a condition, and each recursion an end");
  const timer = setTimeout(() => deadline.abort(timeout), limits.query_time);
  const rows = new StoredRows();
  try {
    sql.send({ kind: "run" });
    await collect(sql, rows, signal, call);
    return rows;
  } catch (error) {
    rows.release();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
