// An answer as text for a person. Rows stream, so any number fit.
import { isRecord, parseInteger } from "../contract";
import type { Answer } from "../server/pipeline";
import type { WireRow } from "../server/results";
import { eachRow } from "../support/spill-file";
import { asPhrase, asStackLines, hex, hexDump } from "./records";
import { columnsOf, tableLines, WIDTH_SAMPLE_ROWS } from "./table";
import { type Colour, inert, inertBlock, Screen } from "./terminal";
import { asTree } from "./tree";

const WIDEST_LIST = 80;
const NUMBERS_PER_LINE = 4;
const STREAMS = ["stdout", "stderr", "output"];
const EMPHASIS: ReadonlyMap<string, Colour> = new Map([
  ["cause", "bold"],
  ["culprit", "red"],
  ["source", "bold"],
]);
const PIPE = new Screen();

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
function numberLines(record: WireRow, show: (value: unknown) => string, room: number): string[] | undefined {
  const members = Object.entries(record);
  if (members.length <= NUMBERS_PER_LINE || !members.every(([, value]) => isNumeric(value))) return undefined;
  const cells = members.map(([name, value]) => `${inert(name)} ${show(value)}`);
  if (cells.join(", ").length <= Math.min(WIDEST_LIST, room)) return [cells.join(", ")];
  const width = cells.reduce((widest, { length }) => Math.max(widest, length), 0);
  const perLine = Math.max(1, Math.min(NUMBERS_PER_LINE, Math.floor((room + 2) / (width + 2))));
  return Array.from({ length: Math.ceil(cells.length / perLine) }, (_, line) =>
    cells
      .slice(line * perLine, (line + 1) * perLine)
      .map((cell) => cell.padEnd(width))
      .join("  ")
      .trimEnd(),
  );
}

function cellText(name: string, value: unknown): string {
  const phrase = asPhrase(name, value, PIPE);
  if (phrase !== undefined) return phrase;
  if (value === undefined || value === null || isRecordList(value)) return "";
  return inert(typeof value === "object" ? JSON.stringify(value) : String(value));
}

function table(
  names: readonly string[],
  rows: () => IteratorObject<WireRow>,
  indent: string,
  screen: Screen,
): Generator<string> {
  function* beneath(row: WireRow): Generator<string> {
    for (const [name, value] of Object.entries(row))
      if (isRecordList(value) && !asPhrase(name, value, PIPE)) yield* field(name, value, `${indent}  `, screen);
  }
  const cell = (name: string, row: WireRow): string => (Object.hasOwn(row, name) ? cellText(name, row[name]) : "");
  return tableLines(
    { names, sample: [...rows().take(WIDTH_SAMPLE_ROWS)], rows: rows(), indent, cell, beneath },
    screen,
  );
}

function* field(name: string, value: unknown, indent: string, screen: Screen): Generator<string> {
  if (value === undefined) return;
  const label = indent + screen.paint("cyan", `${inert(name)}:`);
  const inner = `${indent}  `;
  const phrase = asPhrase(name, value, screen);
  if (phrase !== undefined) return yield* screen.wrap(`${label} ${phrase}`, inner);
  const stack = asStackLines(name, value, indent, screen);
  if (stack) return yield* stack;
  const room = screen.columns - inner.length;
  const numbers = isRecord(value) ? numberLines(value, name === "registers" ? hex : String, room) : undefined;
  const lines = isLongTextList(value) ? value.map(inert) : numbers;
  if (lines) {
    yield label;
    for (const line of lines) yield* screen.wrap(inner + line, `${inner}  `);
  } else if (isRecordList(value)) {
    yield label;
    yield* table(columnsOf(value), () => value.values(), inner, screen);
  } else if (isRecord(value)) {
    yield label;
    for (const [member, content] of Object.entries(value)) yield* field(member, content, inner, screen);
  } else if (typeof value === "string" && value.includes("\n")) {
    yield label;
    for (const line of inertBlock(value.replace(/\n$/, "")).split("\n")) yield inner + line;
  } else {
    yield* screen.wrap(`${label} ${screen.paint(EMPHASIS.get(name), cellText(name, value))}`.trimEnd(), inner);
  }
}

/** The spec's columns, or else all that the rows have. */
export function columnNames({ tool }: Answer, rows: Iterable<WireRow>): string[] {
  const declared = Object.keys(tool.row?.shape ?? {});
  return declared.length > 0 ? declared : columnsOf(rows);
}

function* rowLines(answer: Answer, count: number, screen: Screen): Generator<string> {
  const tree = asTree(answer);
  const all = tree ? { length: tree.length, slice: tree.slice.bind(tree) } : answer.rows;
  if (!all) return;
  if (all.length === 0) return yield "No rows.";
  const rows = (): IteratorObject<WireRow> => eachRow(all).take(count);
  yield* table(columnNames(answer, rows()), rows, "", screen);
}

/** `count` is how many rows to show. */
export function* asText(answer: Answer, count: number, screen: Screen): Generator<string> {
  const { tool, fields } = answer;
  for (const line of rowLines(answer, count, screen)) yield `${line}\n`;
  for (const [name, value] of Object.entries(fields)) {
    if (value === "" && STREAMS.includes(name)) continue;
    if (tool.byteFields.includes(name) && typeof value === "string") {
      yield `${screen.paint("cyan", `${name}:`)}\n`;
      for (const line of hexDump(value, parseInteger(fields.address) ?? 0n, screen)) yield `${line}\n`;
    } else for (const line of field(name, value, "", screen)) yield `${line}\n`;
  }
}
