// What fills the heap, as a treemap and a table, and what has leaked.
import { type HierarchyRectangularNode, hierarchy, treemap } from "d3-hierarchy";
import { limits } from "../../../generated/limits";
import type { HeapOutput, HeapRow } from "../../../generated/tools/heap";
import { sizeText } from "../../heap/resident";
import type { Reply, Wire } from "../calls";
import { type Content, code, facts, folded, type Html, html, leftOut, note, numeral, plural, table } from "../html";

export type HeapFields = Omit<HeapOutput, "rows">;
export type Heap = Reply<Wire<HeapFields>, Wire<HeapRow>>;
type Row = Wire<HeapRow>;

interface Tile {
  readonly label?: string;
  readonly row?: Row;
  readonly children?: readonly Tile[];
}

/** The shape that tiles are squared for. They are placed in percent, so that their text keeps its size on any screen. */
const [WIDTH, HEIGHT] = [900, 400];
const [LABEL_WIDTH, LABEL_HEIGHT] = [48, 24];
const MOST_TILES = 150;
/** As many as style.css has. Smaller roots share one more. */
const COLOURS = 6;
const ROWS_UNFOLDED = 15;

const rootOf = ({ held_by = "no known root" }: Row): string => held_by.split(" → ", 1)[0] ?? held_by;
const sum = (rows: readonly Row[], field: "bytes" | "count"): number => rows.reduce((all, row) => all + row[field], 0);
const colourOf = (rank: number): string => (rank < COLOURS ? `colour-${rank}` : "closed");
const percent = (part: number, whole: number): string => `${((100 * part) / whole).toFixed(2)}%`;

function tileHtml({ x0, x1, y0, y1, data: { row } }: HierarchyRectangularNode<Tile>, colour: string): Content {
  if (!row) return undefined;
  const amount = `${sizeText(row.bytes)}, ${plural(row.count, "block")}`;
  const text = x1 - x0 >= LABEL_WIDTH && [
    y1 - y0 >= LABEL_HEIGHT && html`<text x="6" y="17" class="label">${row.label}</text>`,
    y1 - y0 >= 2 * LABEL_HEIGHT && html`<text x="6" y="34">${amount}</text>`,
  ];
  // An inner svg cuts off what does not fit.
  return html`<svg x="${percent(x0, WIDTH)}" y="${percent(y0, HEIGHT)}" width="${percent(x1 - x0, WIDTH)}" height="${percent(y1 - y0, HEIGHT)}"><title>${row.label}: ${amount}${row.held_by && [", held by ", row.held_by]}</title><rect class="${colour}" width="100%" height="100%"/>${text}</svg>\n`;
}

function treemapHtml(rows: readonly Row[]): Html {
  const rest = rows.slice(MOST_TILES);
  const others = { label: plural(rest.length, "smaller kind"), bytes: sum(rest, "bytes"), count: sum(rest, "count") };
  const children: Tile[] = [...Map.groupBy(rows.slice(0, MOST_TILES), rootOf)].map(([label, held]) => ({
    label,
    children: held.map((row) => ({ row })),
  }));
  if (rest.length > 0) children.push({ label: others.label, row: others });
  const sized = hierarchy<Tile>({ children })
    .sum(({ row }) => row?.bytes ?? 0)
    .sort((a, b) => (b.value ?? 0) - (a.value ?? 0));
  const roots = treemap<Tile>().size([WIDTH, HEIGHT])(sized).children ?? [];
  const tiles = roots.map((root, rank) => root.leaves().map((leaf) => tileHtml(leaf, colourOf(rank))));
  const key = (rank: number, label: Content, bytes: number): Html =>
    html`<li><svg><rect class="${colourOf(rank)}" width="100%" height="100%"/></svg>${label} <span class="quiet">${sizeText(bytes)}</span></li>`;
  const minor = roots.slice(COLOURS).reduce((all, { value = 0 }) => all + value, 0);
  const legend = [
    roots.slice(0, COLOURS).map(({ data, value = 0 }, rank) => key(rank, code(data.label), value)),
    minor > 0 && key(COLOURS, "Others", minor),
  ];
  return html`<figure><svg class="treemap" role="img" aria-label="A treemap of the table below">${tiles}</svg><figcaption>${note("Area is bytes in use. Colour is the root in each kind's “Held by”; others may hold some of its blocks.")}<ul class="legend">${legend}</ul></figcaption></figure>`;
}

function rowsHtml(rows: readonly Row[]): Content {
  const columns = {
    Blocks: ({ label }: Row): Content => code(label),
    Count: ({ count }: Row): Content => numeral(count),
    Size: ({ bytes }: Row): Content => sizeText(bytes),
    Leak: ({ leak }: Row): Content => leak,
    "Held by": ({ held_by }: Row): Content => code(held_by),
  };
  const more = rows.slice(ROWS_UNFOLDED, limits.report_rows);
  return [
    table(rows.slice(0, ROWS_UNFOLDED), columns),
    more.length > 0 && folded(plural(more.length, "smaller kind"), table(more, columns)),
    leftOut(limits.report_rows, rows.length, "kinds of block", "The largest are kept; heap gives all."),
  ];
}

export function heapHtml({ fields, rows }: Heap, leaks: Heap | undefined): Content {
  const size = (bytes: number | undefined): Content => bytes !== undefined && sizeText(bytes);
  const totals = {
    Allocator: fields.allocator,
    "In use": size(fields.used_bytes),
    Blocks: fields.used_blocks !== undefined && numeral(fields.used_blocks),
    Free: size(fields.free_bytes),
    "Not examined": fields.not_examined?.join(", "),
  };
  return [
    html`<p>${fields.summary}</p>`,
    facts(totals, "inline"),
    sum(rows, "bytes") > 0 && treemapHtml(rows),
    rowsHtml(rows),
    leaks && html`<h3>Leaks</h3><p>${leaks.fields.summary}</p>${rowsHtml(leaks.rows)}`,
  ];
}
