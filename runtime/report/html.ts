// Markup in which every value is text, unless `html` itself made it.
import { limits } from "../../generated/limits";

export class Html {
  constructor(readonly markup: string) {}
}

export type Content = Html | string | number | false | undefined | readonly Content[];

// Control, direction and zero-width characters could disguise a name.
const INVISIBLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

function escapeSequence(character: string): string {
  const digits = (character.codePointAt(0) ?? 0).toString(16);
  return digits.length > 4 ? `\\u{${digits}}` : `\\u${digits.padStart(4, "0")}`;
}

function visible(text: string): string {
  const most = limits.report_text_characters;
  const shown = text.slice(0, most + 1).replace(INVISIBLE, escapeSequence);
  if (shown.length <= most) return shown;
  return `${shown.slice(0, most).toWellFormed()}… (cut from ${plural(text.length, "character")})`;
}

function markupOf(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (content === false || content === undefined) return "";
  return typeof content === "object" ? content.map(markupOf).join("") : Bun.escapeHTML(visible(String(content)));
}

/** A value may stand between tags, or in an attribute's double quotes. */
export const html = (parts: TemplateStringsArray, ...values: Content[]): Html =>
  new Html(String.raw({ raw: parts }, ...values.map(markupOf)));

export const numeral = (count: number): string => count.toLocaleString("en-US");

export const plural = (count: number, one: string, many = `${one}s`): string =>
  `${numeral(count)} ${count === 1 ? one : many}`;

/** `null_dereference` as `Null dereference`. */
export const inWords = (name: string): string =>
  name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());

export const code = (text: string | number | undefined): Content =>
  text !== undefined && text !== "" && html`<code>${text}</code>`;

const MOST_LINES = 40;

export function preformatted(lines: readonly string[]): Html {
  const shown = lines.slice(0, MOST_LINES).map((line) => html`${line.replaceAll("\t", "    ")}\n`);
  return html`<pre>${shown}</pre>${leftOut(shown.length, lines.length, "lines")}`;
}

export const note = (content: Content): Html => html`<p class="note">${content}</p>`;

/** `rest` says which were kept, or where the others are. */
export const leftOut = (shown: number, total: number, things: string, rest = ""): Content =>
  shown < total && html`<p class="gap">Left out: ${numeral(total - shown)} of ${numeral(total)} ${things}. ${rest}</p>`;

export const folded = (summary: Content, body: Content, isOpen = false): Html =>
  html`<details${isOpen && html` open`}><summary>${summary}</summary>${body}</details>`;

export const list = (items: readonly Content[]): Content =>
  items.length > 0 && html`<ul>${items.map((item) => html`<li>${item}</li>`)}</ul>`;

const isPresent = (content: Content): boolean => content !== undefined && content !== false && content !== "";

export type Facts = Readonly<Record<string, Content>>;

export function facts(pairs: Facts, style: "facts" | "inline" = "facts"): Html {
  const present = Object.entries(pairs).filter(([, value]) => isPresent(value));
  return html`<dl class="${style}">${present.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

/** A column with no content is dropped. Each cell names its column, by which a narrow screen shows a row as a block. */
export function table<Row>(rows: readonly Row[], columns: Readonly<Record<string, (row: Row) => Content>>): Content {
  const filled = Object.entries(columns)
    .map(([name, cellOf]) => ({ name, cells: rows.map(cellOf) }))
    .filter(({ cells }) => cells.some(isPresent));
  const head = filled.map(({ name }) => html`<th scope="col">${name}</th>`);
  const body = rows.map(
    (_, at) => html`<tr>${filled.map(({ name, cells }) => html`<td data-name="${name}">${cells[at]}</td>`)}</tr>\n`,
  );
  return rows.length > 0 && html`<table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table>`;
}
