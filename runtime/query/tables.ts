// The tables that a query may read: an image's short plugins, earlier results, and the calls in a case.
import type { Call, LazyRows } from "../contract";
import type { Forensics } from "../forensics/forensics";
import { shortPlugins } from "../forensics/plugins/specs";
import type { ImageSession } from "../forensics/sessions/session";
import type { InnerCalls } from "../server/pipeline";
import type { ServerState } from "../server/state";
import { asToolError, invalidArgument, quoted, ToolError } from "../support/errors";
import { pacer } from "../support/pacing";
import { redactFor } from "../support/secrets/redaction";
import { eachRow, heldRows } from "../support/spill-file";
import { type Column, ColumnSurvey, kindOfField, type Row } from "./cells";
import type { Table } from "./query";

const TABLE_NAME = /^(?!sqlite_|pragma_)[a-z_]\w{0,63}$/i;
/** SQLite's own limit. */
const MOST_COLUMNS = 2000;

export interface QueryContext extends ServerState {
  readonly call: Call;
  readonly target: ImageSession | undefined;
  readonly forensics: Forensics;
  readonly inner: InnerCalls;
}

/** Through the pipeline, for its gates, its redaction and the case. Marks the call with what the rows lack. */
export async function pluginRows(
  plugin: string,
  session: ImageSession,
  { call, inner }: QueryContext,
): Promise<LazyRows<Row>> {
  const input = { image_path: session.image.path, plugin, allow_sensitive: call.gateState("sensitive") === "open" };
  const {
    rows,
    complete,
    warnings = [],
  } = await inner.call("memory_run_plugin", input, call).catch((thrown) => {
    const { code, what, next } = asToolError(thrown);
    call.signal.throwIfAborted();
    throw new ToolError(code, `${plugin} could not be read: ${what}`, next);
  });
  const own = warnings.filter((one) => ![...session.image.gaps, ...session.image.warnings].includes(one));
  for (const warning of own) call[complete ? "warn" : "markPartial"](`${plugin}: ${warning}`);
  if (!rows) throw new Error("memory_run_plugin gave no rows");
  return rows;
}

async function pluginTables(session: ImageSession, context: QueryContext): Promise<Table[]> {
  const os = await context.forensics.osOf(session, context.call);
  return shortPlugins
    .filter(
      ({ backend, parameters }) => !backend.systems[os].unsupported && !parameters.some(({ required }) => required),
    )
    .map(({ name, summary, columns }) => ({
      name,
      summary,
      columns: columns.map((column) => ({ name: column.name, kind: kindOfField(column.type) })),
      rows: () => pluginRows(name, session, context),
    }));
}

async function resultTable(name: string, id: string, { results, call }: QueryContext): Promise<Table> {
  if (!TABLE_NAME.test(name))
    throw invalidArgument(
      `${quoted(name)} cannot name a table`,
      "Use letters, digits and _, as in results: { before: ID }",
    );
  const { rows, complete, columns: declared } = results.borrow(id);
  const survey = new ColumnSurvey(declared);
  const pause = pacer(call.signal);
  for (const row of eachRow(rows)) {
    survey.add(row);
    await pause();
  }
  const { columns } = survey;
  if (columns.length === 0)
    throw invalidArgument(`The result for ${name} has no rows, and so no columns`, "Leave it out");
  if (columns.length > MOST_COLUMNS)
    throw new ToolError("limit_exceeded", `The result for ${name} has over ${MOST_COLUMNS} columns`, "Leave it out");
  return {
    name,
    summary: `The ${rows.length} rows of ${id}.`,
    columns,
    async rows() {
      if (!complete) call.markPartial(`The result in ${name} is partial, so this answer is too.`);
      return rows;
    },
  };
}

const CALL_COLUMNS: readonly Column[] = [
  { name: "id", kind: "number" },
  ...["time", "front", "tool", "arguments", "image_sha256", "outcome", "result_id"].map(
    (name): Column => ({ name, kind: "text" }),
  ),
  { name: "rows", kind: "number" },
];

function caseTables({ case: kept, call }: QueryContext): Table[] {
  if (!kept) return [];
  const showsSecrets = call.gateState("sensitive") === "open";
  const rows = async (): Promise<LazyRows<Row>> => {
    const calls = kept
      .calls(showsSecrets)
      .map((row) => redactFor(call, row, showsSecrets ? [] : [{ path: ["arguments"] }]));
    return heldRows(calls);
  };
  return [
    { name: "case_calls", summary: "The calls in the case. Each result_id still opens.", columns: CALL_COLUMNS, rows },
  ];
}

/** `results` gives a result's id by the name of its table, which hides any other of that name. */
export async function tablesFor(
  context: QueryContext,
  results: Readonly<Record<string, string>> = {},
): Promise<Table[]> {
  const tables = new Map<string, Table>();
  for (const [name, id] of Object.entries(results)) {
    if (tables.has(name.toLowerCase()))
      throw invalidArgument(`results names ${quoted(name)} twice`, "Rename one; SQL ignores letter case");
    tables.set(name.toLowerCase(), await resultTable(name, id, context));
  }
  const standing = [...(context.target ? await pluginTables(context.target, context) : []), ...caseTables(context)];
  return [...tables.values(), ...standing.filter(({ name }) => !tables.has(name))];
}
