// Lays rows out in columns. In a terminal, names are cut to fit, and what still has no room goes beneath its row.
import type { WireRow } from "../server/results";
import { type Colour, inert, type Screen } from "./terminal";

export const WIDTH_SAMPLE_ROWS = 1000;
const WIDEST_PADDING = 60;
const NARROWEST_CUT = 20;
const NARROWEST_WRAPPED = 36;
const GAP = "  ";

/** These hold the answer itself, so they are never cut. */
const PROSE = /^(summary|what|held_by|reason|evidence|action|detail|notes?|text|missing|cut|problem|waits_on|message)$/;
/** Part of a number, an address or a time would pass for another. */
const FIGURE = /^(-?\d[\d.:TZ+ -]*|0x[0-9a-f]{1,16}|)$/;
const TREE_BRANCH = /^[│ ]*[├└]─ /;

const COLOURS: Readonly<Record<string, Colour>> = {
  "severity critical": "red",
  "severity high": "red",
  "severity medium": "yellow",
  "status partial": "yellow",
  "status not_run": "yellow",
};

export interface Table {
  readonly names: readonly string[];
  /** The rows that decide the widths. */
  readonly sample: readonly WireRow[];
  readonly rows: Iterable<WireRow>;
  readonly indent: string;
  cell(name: string, row: WireRow): string;
  /** Further lines of a row. */
  beneath(row: WireRow): Iterable<string>;
}

interface Column {
  readonly name: string;
  readonly heading: string;
  readonly natural: number;
  readonly least: number;
  width: number;
}

function measure(name: string, isLast: boolean, { sample, cell }: Table): Column {
  const heading = inert(name).toUpperCase();
  const cells = sample.map((row) => cell(name, row));
  const natural = Math.max(Bun.stringWidth(heading), ...cells.map((text) => Bun.stringWidth(text)));
  const isProse = PROSE.test(name);
  const isWhole = isProse || cells.every((text) => FIGURE.test(text)) || cells.some((text) => TREE_BRANCH.test(text));
  // The last column can go on in further lines.
  const least = Math.min(natural, isProse && isLast ? NARROWEST_WRAPPED : isWhole ? natural : NARROWEST_CUT);
  return { name, heading, natural, least, width: Math.min(natural, WIDEST_PADDING) };
}

/** Returns the columns that stay in the row, each with its width. */
function fit(all: readonly Column[], room: number): Column[] {
  const kept = [...all];
  const spare = (width: "least" | "width"): number =>
    kept.reduce((left, column) => left - column[width] - GAP.length, room + GAP.length);
  while (kept.length > 1 && spare("least") < 0) {
    const longest = Math.max(...kept.slice(1).map(({ natural }) => natural));
    kept.splice(longest > NARROWEST_CUT ? kept.findLastIndex(({ natural }) => natural === longest) : -1, 1);
  }
  for (const column of kept) column.width = column.least;
  // The narrowest grow first, so that as few as possible are cut.
  for (const column of kept.toSorted((one, other) => one.natural - other.natural))
    column.width = Math.min(column.natural, column.width + Math.max(0, spare("width")));
  return kept;
}

/** Puts as many on a line as fit. */
function packed(phrases: readonly string[], indent: string, screen: Screen): string[] {
  const lines: string[] = [];
  for (const phrase of phrases) {
    const longer = `${lines.at(-1)}${GAP}${phrase}`;
    if (lines.length > 0 && Bun.stringWidth(longer) <= screen.columns) lines[lines.length - 1] = longer;
    else lines.push(indent + phrase);
  }
  return lines.flatMap((line) => screen.wrap(line, indent + GAP));
}

export function* tableLines(table: Table, screen: Screen): Generator<string> {
  const { names, sample, rows, indent, cell, beneath } = table;
  const isUsed = (name: string): boolean => sample.some((row) => cell(name, row) !== "");
  const isFitted = Number.isFinite(screen.columns);
  // A column that is empty in the sample may be filled further down. In a terminal it then goes beneath its row.
  const all = names.filter((name) => sample.length === WIDTH_SAMPLE_ROWS || isUsed(name));
  const measured = (isFitted ? all.filter(isUsed) : all).map((name, at, { length }) =>
    measure(name, at === length - 1, table),
  );
  const columns = isFitted ? fit(measured, screen.columns - indent.length) : measured;
  const moved = all.filter((name) => !columns.some((column) => column.name === name));
  const lastStart = columns.slice(0, -1).reduce((sum, { width }) => sum + width + GAP.length, 0);
  const hanging = indent + (isFitted && PROSE.test(columns.at(-1)?.name ?? "") ? " ".repeat(lastStart) : GAP);
  const line = (textOf: (column: Column) => string, colour?: Colour): string[] => {
    const cells = columns.map((column) => {
      const { name, width } = column;
      const whole = textOf(column);
      const text = !isFitted || PROSE.test(name) || FIGURE.test(whole) ? whole : screen.cut(whole, width);
      const padding = " ".repeat(Math.max(0, width - Bun.stringWidth(text)));
      return screen.paint(colour ?? COLOURS[`${name} ${text}`], text) + padding;
    });
    return screen.wrap(indent + cells.join(GAP).trimEnd(), hanging);
  };
  yield* line(({ heading }) => heading, "bold");
  for (const row of rows) {
    yield* line(({ name }) => cell(name, row));
    const phrases = moved.flatMap((name) => {
      const text = cell(name, row);
      return text ? [`${screen.paint("dim", `${inert(name)}:`)} ${text}`] : [];
    });
    yield* packed(phrases, indent + GAP, screen);
    yield* beneath(row);
  }
}

/** A column that the first rows lack goes after the one that precedes it where it first appears. */
export function columnsOf(rows: Iterable<WireRow>): string[] {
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
