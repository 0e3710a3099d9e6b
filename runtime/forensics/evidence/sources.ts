// Turns what a caller passed, inline or by id, into one stream of rows.
import { limits } from "../../../generated/limits";
import { type Call, isRecord, type LazyRows, parseInteger } from "../../contract";
import { ToolError } from "../../support/errors";
import { pacer } from "../../support/pacing";
import { isSecretName } from "../../support/secrets/names";
import { eachRow } from "../../support/spill-file";

// Reads rows of any shape, whichever engine or tool made them.

export type Row = Readonly<Record<string, unknown>>;

export interface Cell {
  /** Such as `evidence.remote_address`. */
  readonly path: string;
  /** The last part of the path, as `plainName` gives it. */
  readonly name: string;
  /** A list of text stays whole, since it may be a command's arguments. */
  readonly value: string | number | readonly string[];
}

const NAMES_A_VARIABLE = /^(name|key|var|variable|option|header|(value|variable)_name)$/;
const HOLDS_ITS_VALUE = /(^|_)(values?|val|data|content|hex)$/;
const PASSWORD_HASH = /(^|_)(nt|lm|ntlm|dcc\d?)_?hash|^ntlm$/;
const NAMES_AN_ACCOUNT = /^(user|user_?name|rid)$/;
const REMEMBERED_NAMES = 4096;

const known = new Map<string, { name: string; secret: boolean }>();

// A million rows repeat the same few columns.
function column(key: string): { name: string; secret: boolean } {
  const earlier = known.get(key);
  if (earlier) return earlier;
  const words = key.replace(/([a-z0-9])([A-Z])/g, "$1_$2").toLowerCase();
  const name = words.replace(/[^a-z0-9]+/g, "_").replace(/^_|_$/g, "");
  const entry = { name, secret: isSecretName(key) || PASSWORD_HASH.test(name) };
  if (known.size < REMEMBERED_NAMES && key.length < 100) known.set(key, entry);
  return entry;
}

/** `CreateTime`, `CREATE TIME` and `create_time` are one name. */
export const plainName = (key: string): string => column(key).name;

export function checkDepth(depth: number): void {
  if (depth <= limits.evidence_depth) return;
  const what = `A result is nested more than ${limits.evidence_depth} levels deep (evidence_depth)`;
  throw new ToolError("invalid_argument", what, "Pass its rows as a flat list");
}

/** A copy, since a slice of a string would keep the whole string in memory. */
export const clipped = (text: string, length: number): string => Buffer.from(text.slice(0, length)).toString();

/** The first of these fields that the row has. */
export function fieldOf(row: Row, ...names: string[]): unknown {
  const keys = Object.keys(row).filter((key) => row[key] !== null);
  for (const name of names) {
    const key = keys.find((candidate) => plainName(candidate) === name);
    if (key !== undefined) return row[key];
  }
  return undefined;
}

export function integerUpTo(value: unknown, max: number): number | undefined {
  const integer = parseInteger(value);
  return integer !== undefined && integer >= 0 && integer <= max ? Number(integer) : undefined;
}

export const pidOf = (row: Row): number | undefined => integerUpTo(fieldOf(row, "pid", "process_id"), 0xffffffff);

function* cellsIn(value: unknown, path: string, name: string, depth: number): Generator<Cell> {
  checkDepth(depth);
  if (typeof value === "string" || typeof value === "number") yield { path, name, value };
  else if (isRecord(value)) yield* publicCells(value, `${path}.`, depth + 1);
  else if (!Array.isArray(value)) return;
  else if (value.every((item) => typeof item === "string")) yield { path, name, value };
  else for (const item of value) yield* cellsIn(item, path, name, depth + 1);
}

/** Every cell but secret-named fields, the values of secret-named variables, and accounts' password hashes. */
export function* publicCells(row: Row, prefix = "", depth = 0): Generator<Cell> {
  const entries = Object.entries(row);
  const variables = entries.flatMap(([key, value]) =>
    typeof value === "string" && NAMES_A_VARIABLE.test(plainName(key)) ? [value] : [],
  );
  const isSecretVariable = variables.some(isSecretName);
  const isAccount = entries.some(([key]) => NAMES_AN_ACCOUNT.test(plainName(key)));
  for (const [key, value] of entries) {
    const { name, secret } = column(key);
    if (secret || (isSecretVariable && HOLDS_ITS_VALUE.test(name)) || (isAccount && name === "hash")) continue;
    // A variable's value is known by the variable's name, as a field's is by the field's.
    const variable = name === "value" ? variables[0] : undefined;
    yield* cellsIn(value, prefix + key, variable ? plainName(variable.slice(0, 100)) : name, depth);
  }
}

export interface Source {
  readonly name: string;
  readonly rows: Pick<LazyRows<Row>, "length" | "slice">;
}

interface StoredResults {
  borrow(id: string): { readonly rows: LazyRows<Row>; readonly complete: boolean };
}

export interface Given {
  readonly inline?: readonly Row[];
  readonly id?: string;
  /** The argument that holds `inline`. */
  readonly name?: string;
}

const ROW_LISTS = ["rows", "findings", "results", "result", "data"];
const CHILD_LISTS = ["__children", "children"];

const isRowList = (value: unknown): value is Row[] => Array.isArray(value) && value.every(isRecord);

/** The rows or inner result that a whole result holds. A row with a `data` cell is not one. */
function contentsOf(item: Row): Row[] | undefined {
  if ("pid" in item && !("rows" in item || "findings" in item || "results" in item)) return undefined;
  const lists = ROW_LISTS.map((key) => item[key]).filter(isRowList);
  if (lists.length > 0) return lists.flat();
  return isRecord(item.result) ? [item.result] : undefined;
}

export function sourcesOf(given: Given, results: StoredResults, call: Call): Source[] {
  const { inline, id, name: argument = "results" } = given;
  const sources: Source[] = [];
  const addStored = (name: string): void => {
    const { rows, complete } = results.borrow(name);
    if (!complete) call.markPartial(`The result ${name} is partial, so this answer is too.`);
    sources.push({ name, rows });
  };
  const addInline = (items: readonly Row[], name: string, depth: number): void => {
    checkDepth(depth);
    const rows: Row[] = [];
    sources.push({ name, rows });
    for (const item of items) {
      const contents = contentsOf(item);
      if (contents) {
        const inner = typeof item.plugin === "string" ? item.plugin.slice(0, 100) : name;
        if (item.complete === false || item.truncated === true) {
          call.markPartial(`A result from ${inner} is partial, so this answer is too.`);
        }
        if (item.next_cursor || (Array.isArray(item.rows) && Number(item.total) > item.rows.length)) {
          call.markPartial(`A result from ${inner} is only one page; pass its result_id to use every row.`);
        }
        addInline(contents, inner, depth + 1);
      } else if (typeof item.result_id === "string") addStored(item.result_id);
      else if ("job_id" in item) {
        throw new ToolError("invalid_argument", "A job was given, not its result", "Get that from memory_get_job");
      } else rows.push(item);
    }
  };
  addInline(inline ?? [], argument, 0);
  if (id !== undefined) addStored(id);
  return sources;
}

/** The row without its children, then each descendant. */
function* flattened(row: Row, depth = 0): Generator<Row> {
  checkDepth(depth);
  const key = CHILD_LISTS.find((name) => isRowList(row[name]));
  if (!key) return yield row;
  const { [key]: children, ...own } = row;
  yield own;
  if (isRowList(children)) for (const child of children) yield* flattened(child, depth + 1);
}

/** Reads a little at a time, and lets other calls be answered in between. */
export async function* rowsOf(sources: readonly Source[], call: Call): AsyncGenerator<{ row: Row; source: string }> {
  const pause = pacer(call.signal);
  for (const { name, rows } of sources) {
    for (const top of eachRow(rows)) {
      for (const row of flattened(top)) {
        yield { row, source: name };
        await pause();
      }
    }
  }
}

/** Shows a collector every cell that is no secret. Returns the number of rows. */
export async function feedCells(
  sources: readonly Source[],
  collector: { add(cell: Cell, row: Row, source: string): void },
  call: Call,
): Promise<number> {
  const pause = pacer(call.signal);
  let count = 0;
  for await (const { row, source } of rowsOf(sources, call)) {
    count++;
    for (const cell of publicCells(row)) {
      collector.add(cell, row, source);
      const paused = pause();
      if (paused) await paused;
    }
  }
  return count;
}
