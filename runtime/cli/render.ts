// An answer as text for a person, or as JSON. Rows stream, so any number fit.
import { isRecord } from "../contract";
import type { Answer } from "../server/pipeline";
import type { RowSet, WireRow } from "../server/results";
import { eachRow } from "../support/spill-file";
import { asTree } from "./tree";

// The shared record types that read better as a line of text than as a table. --json keeps them whole.

type Fields = Readonly<Record<string, unknown>>;

const FRAME_KEYS = [
  "address",
  "module",
  "offset",
  "function",
  "file",
  "line",
  "inlined",
  "guessed",
  "unloaded",
  "needs",
  "language",
];
const STACK_KEYS = ["label", "frames"];
const SOURCE_KEYS = ["engine", "engine_version", "plugin", "fallback_reason"];
const ADDRESS_NAME = /^((fault_|virtual_)?address|caller)$/;

/** A script may return anything, so a record with a further member is left as it is and loses nothing. */
const fits = (value: unknown, keys: readonly string[], needed: string): value is Fields =>
  isRecord(value) &&
  value[needed] !== undefined &&
  Object.entries(value).every(([key, member]) => member === undefined || keys.includes(key));

const isFlat = (record: Fields): boolean => Object.values(record).every((member) => typeof member !== "object");
const isFrame = (value: unknown): value is Fields => fits(value, FRAME_KEYS, "address") && isFlat(value);

/** A Lua script gives addresses as numbers. */
export const hex = (value: unknown): string =>
  typeof value === "number" && Number.isSafeInteger(value) && value >= 0 ? `0x${value.toString(16)}` : `${value}`;

const joined = (parts: readonly unknown[], separator: string): string => parts.filter(Boolean).join(separator);

function frameLine({
  address,
  module,
  offset,
  function: name,
  file,
  line,
  inlined,
  guessed,
  unloaded,
  needs,
  language,
}: Fields): string {
  const source = file && `at ${joined([file, line], ":")}`;
  const notes = joined(
    [
      joined([module, offset !== undefined && hex(offset)], "+"),
      language,
      inlined && "inlined",
      guessed && "guessed",
      unloaded && "unloaded",
      needs && `needs ${needs}`,
    ],
    ", ",
  );
  return joined([hex(address), name, source, notes && `(${notes})`], " ");
}

const isListOf = (value: unknown, isItem: (item: unknown) => boolean): value is Fields[] =>
  Array.isArray(value) && value.length > 0 && value.every(isItem);

const isStack = (value: unknown): boolean =>
  fits(value, STACK_KEYS, "label") && typeof value.label === "string" && isListOf(value.frames, isFrame);

/** The value of the field `name` in one line, if it has such a form. */
function asPhrase(name: string, value: unknown): string | undefined {
  if (typeof value === "number" && ADDRESS_NAME.test(name)) return hex(value);
  if (name === "own_frame" && isFrame(value)) return frameLine(value);
  if (name !== "sources" || !isListOf(value, (item) => fits(item, SOURCE_KEYS, "plugin") && isFlat(item)))
    return undefined;
  const engineOf = ({ engine, engine_version, fallback_reason }: Fields): string =>
    joined([engine, engine_version, fallback_reason && `(${fallback_reason})`], " ");
  return [...Map.groupBy(value, engineOf)]
    .map(([engine, runs]) => `${engine}: ${runs.map(({ plugin }) => plugin).join(", ")}`)
    .join("; ");
}

/** The field `name` with its heading, if it holds stacks. */
function asStackLines(name: string, value: unknown): string[] | undefined {
  const stack = (label: unknown, frames: Fields[]): string[] => [
    `${label}:`,
    ...frames.map((frame) => `  ${frameLine(frame)}`),
  ];
  if (name === "frames" && isListOf(value, isFrame)) return stack(name, value);
  if (name === "stacks" && isListOf(value, isStack))
    return value.flatMap(({ label, frames }) => stack(label, frames as Fields[]));
  return undefined;
}

const WIDTH_SAMPLE_ROWS = 1000;
const WIDEST_COLUMN = 60;
const WIDEST_LIST = 80;
const NUMBERS_PER_LINE = 4;
// These name things in a server, which a command takes with it when it ends.
const HANDLES = ["result_id", "search_id", "session_id", "next_cursor"];
const STREAMS = ["stdout", "stderr", "output"];

// Control and direction characters from a target could rewrite the terminal or disguise a name.
const UNSAFE = /[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

export const inert = (text: string): string => text.replace(UNSAFE, escaped);

const inertLines = (text: string): string[] => text.split("\n").map((line) => line.split("\t").map(inert).join("\t"));

const isRecordList = (value: unknown): value is WireRow[] =>
  Array.isArray(value) && value.length > 0 && value.every(isRecord);

const isLongTextList = (value: unknown): value is string[] =>
  Array.isArray(value) &&
  value.some((item) => typeof item === "string" && item.includes(" ")) &&
  value.every((item) => typeof item === "string" && item !== "") &&
  value.join().length > WIDEST_LIST;

const isNumeric = (value: unknown): boolean =>
  typeof value === "number" || (typeof value === "string" && /^0x[0-9a-f]{1,16}$/.test(value));

/** Many numbers, such as registers, side by side. */
function numberLines(record: WireRow, show: (value: unknown) => string): string[] | undefined {
  const members = Object.entries(record);
  if (members.length <= NUMBERS_PER_LINE || !members.every(([, value]) => isNumeric(value))) return undefined;
  const cells = members.map(([name, value]) => `${inert(name)} ${show(value)}`);
  if (cells.join(", ").length <= WIDEST_LIST) return [cells.join(", ")];
  const width = cells.reduce((widest, { length }) => Math.max(widest, length), 0);
  return Array.from({ length: Math.ceil(cells.length / NUMBERS_PER_LINE) }, (_, line) =>
    cells
      .slice(line * NUMBERS_PER_LINE, (line + 1) * NUMBERS_PER_LINE)
      .map((cell) => cell.padEnd(width))
      .join("  ")
      .trimEnd(),
  );
}

function cellText(name: string, given: unknown): string {
  const value = asPhrase(name, given) ?? given;
  if (value === undefined || value === null || isRecordList(value)) return "";
  return inert(typeof value === "object" ? JSON.stringify(value) : String(value));
}

function* table(
  sample: readonly WireRow[],
  rows: Iterable<WireRow>,
  order: readonly string[],
  indent: string,
): Generator<string> {
  const present = (name: string): boolean => sample.some((row) => cellText(name, row[name]) !== "");
  // A column that is empty in the sample may be filled further down.
  const columns = order.filter((name) => present(name) || sample.length === WIDTH_SAMPLE_ROWS);
  const widths = columns.map((name) =>
    Math.min(WIDEST_COLUMN, Math.max(name.length, ...sample.map((row) => Bun.stringWidth(cellText(name, row[name]))))),
  );
  const line = (cells: readonly string[]): string =>
    indent +
    cells
      .map((cell, at) => cell + " ".repeat(Math.max(0, (widths[at] ?? 0) - Bun.stringWidth(cell))))
      .join("  ")
      .trimEnd();
  yield line(columns.map((name) => inert(name).toUpperCase()));
  for (const row of rows) {
    yield line(columns.map((name) => cellText(name, row[name])));
    for (const [name, value] of Object.entries(row))
      if (isRecordList(value) && !asPhrase(name, value)) yield* field(name, value, `${indent}  `);
  }
}

/** A column that the first rows lack goes after the one that precedes it where it first appears. */
function columnsOf(rows: readonly WireRow[]): string[] {
  const following = new Map<string | undefined, string | undefined>([[undefined, undefined]]);
  for (const row of rows) {
    let before: string | undefined;
    for (const name of Object.keys(row)) {
      if (!following.has(name)) following.set(name, following.get(before)).set(before, name);
      before = name;
    }
  }
  const columns: string[] = [];
  for (let name = following.get(undefined); name !== undefined; name = following.get(name)) columns.push(name);
  return columns;
}

function* field(name: string, given: unknown, indent: string): Generator<string> {
  const value = asPhrase(name, given) ?? given;
  if (value === undefined) return;
  const label = `${indent}${inert(name)}:`;
  const inner = `${indent}  `;
  const stack = asStackLines(name, value);
  const numbers = isRecord(value) ? numberLines(value, name === "registers" ? hex : String) : undefined;
  const lines = isLongTextList(value) ? value.map(inert) : numbers;
  if (stack) {
    for (const line of stack) yield indent + inert(line);
  } else if (lines) {
    yield label;
    for (const line of lines) yield inner + line;
  } else if (isRecordList(value)) {
    yield label;
    yield* table(value.slice(0, WIDTH_SAMPLE_ROWS), value, columnsOf(value), inner);
  } else if (isRecord(value)) {
    yield label;
    for (const [member, content] of Object.entries(value)) yield* field(member, content, inner);
  } else if (typeof value === "string" && value.includes("\n")) {
    yield label;
    for (const line of inertLines(value.replace(/\n$/, ""))) yield inner + line;
  } else {
    yield `${label} ${cellText(name, value)}`.trimEnd();
  }
}

/** How many rows are printed: all, unless --limit says fewer. */
export const shownRows = ({ rows, input }: Answer): number =>
  Math.min(rows?.length ?? 0, Number(input.limit ?? Infinity));

function* rowLines(rows: Omit<RowSet, "release">, count: number, declared: readonly string[]): Generator<string> {
  if (rows.length === 0) return yield "No rows.";
  const sample = [...eachRow(rows).take(Math.min(count, WIDTH_SAMPLE_ROWS))];
  yield* table(sample, eachRow(rows).take(count), [...new Set([...declared, ...columnsOf(sample)])], "");
}

export function* asText(answer: Answer): Generator<string> {
  const { tool, fields } = answer;
  const tree = asTree(answer);
  const rows = tree ? { length: tree.length, slice: tree.slice.bind(tree) } : answer.rows;
  for (const line of rows ? rowLines(rows, shownRows(answer), Object.keys(tool.row?.shape ?? {})) : [])
    yield `${line}\n`;
  for (const [name, value] of Object.entries(fields)) {
    if (HANDLES.includes(name) || (value === "" && STREAMS.includes(name))) continue;
    for (const line of field(name, value, "")) yield `${line}\n`;
  }
}

export function* asJson(answer: Answer): Generator<string> {
  const { fields, rows, complete, warnings } = answer;
  const head = inert(JSON.stringify({ ...fields, total: rows?.length ?? fields.total, complete, warnings }));
  if (!rows) return yield `${head}\n`;
  yield `${head.slice(0, -1)},"rows":[`;
  let separator = "\n";
  for (const row of eachRow(rows).take(shownRows(answer))) {
    yield separator + inert(JSON.stringify(row));
    separator = ",\n";
  }
  yield "\n]}\n";
}
