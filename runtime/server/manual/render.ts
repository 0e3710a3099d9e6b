// One page's Markdown as HTML, and as the plain text that is searched.
import { posix } from "node:path";
import { Marked, type Token, type Tokens } from "marked";
import type { ManualPage } from "./pages";
import { MANUAL_PREFIX } from "./uri";

export interface Section {
  readonly depth: number;
  readonly anchor: string;
  readonly heading: string;
  text: string;
}

export interface Rendered {
  readonly html: string;
  readonly sections: readonly Section[];
}

const escaped = Bun.escapeHTML;

/** Relative, so that the site works from any folder and from file://. */
export const hrefFrom = (page: string, path: string): string =>
  encodeURI(posix.relative(posix.dirname(`/${page}`), `/${path}`));

function plainText(token: Token): string {
  if (token.type === "table") {
    const { rows } = token as Tokens.Table;
    return rows.map((row) => row.map(({ tokens }) => tokens.map(plainText).join("")).join(" ")).join(" · ");
  }
  if (token.type === "list") return token.items.map(plainText).join(" ");
  if ("tokens" in token && token.tokens) return token.tokens.map(plainText).join("");
  return "text" in token ? token.text.replaceAll("&lt;", "<") : " ";
}

/** As GitHub makes them, so that one link serves both. */
function anchorFor(heading: string, taken: readonly Section[]): string {
  const base = heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_ -]/gu, "")
    .replaceAll(" ", "-");
  let anchor = base;
  for (let count = 1; taken.some((section) => section.anchor === anchor); count++) anchor = `${base}-${count}`;
  return anchor;
}

function sectionsOf(tokens: readonly Token[]): Section[] {
  const sections: Section[] = [];
  for (const token of tokens) {
    const text = plainText(token).replace(/\s+/g, " ");
    const last = sections.at(-1);
    if (token.type === "heading")
      sections.push({ depth: token.depth, anchor: anchorFor(text, sections), heading: text, text: "" });
    else if (last) last.text = `${last.text} ${text}`.trim();
  }
  return sections;
}

const LONG_CODE = /<code>[^<]{17,}<\/code>/g;
/** A table is as wide as its longest words, so a long name may break between its parts. */
const withBreaks = (code: string): string => code.replace(/(?<=[._])(?=\w)/g, "<wbr>");

/** Each cell carries its column's name, by which a narrow screen shows a row as a block. */
function tableHtml({ header, rows }: Tokens.Table, inline: (tokens: Token[]) => string): string {
  const names = header.map(({ tokens }) => escaped(tokens.map(plainText).join("")));
  // A single wide row, such as a tool's facts, reads better as a list.
  if (rows.length === 1 && header.length > 5) {
    const facts = rows.flat().map(({ tokens }, at) => `<div><dt>${names[at]}</dt><dd>${inline(tokens)}</dd></div>`);
    return `<dl class="facts">${facts.join("")}</dl>\n`;
  }
  const head = header.map(({ tokens }) => `<th scope="col">${inline(tokens)}</th>`).join("");
  const cell = ({ tokens }: Tokens.TableCell, at: number): string =>
    `<td data-name="${names[at]}">${inline(tokens).replace(LONG_CODE, withBreaks)}</td>`;
  const body = rows.map((row) => `<tr>${row.map(cell).join("")}</tr>`).join("\n");
  return `<div class="table"><table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>\n`;
}

// A command follows a prompt, and goes on over a line's end inside quotes or after a backslash.
const COMMAND = /(?<=^(?:\$|pagewalk>) )((?:'[^']*'|"(?:\\[\s\S]|[^"\\])*"|\\[\s\S]|.)+)/m;
/** Blocks in these languages are a program's output, whose columns would not survive wrapping. */
const OUTPUT_LANGUAGES = ["", "console", "text"];

/** The commands of a session are marked, so that they can be copied alone. */
function codeHtml({ text, lang = "" }: Tokens.Code): string {
  const parts = lang === "console" ? text.split(COMMAND) : [text];
  const html = parts.map((part, at) => (at % 2 === 1 ? `<kbd>${escaped(part)}</kbd>` : escaped(part))).join("");
  return `<div class="code${OUTPUT_LANGUAGES.includes(lang) ? " output" : ""}"><pre><code>${html}</code></pre></div>\n`;
}

export function render({ name, markdown }: ManualPage): Rendered {
  const parser = new Marked();
  const tokens = parser.lexer(markdown);
  const sections = sectionsOf(tokens);
  const headings = tokens.filter(({ type }) => type === "heading");
  parser.use({
    renderer: {
      heading(token): string {
        const anchor = sections[headings.indexOf(token)]?.anchor;
        const id = anchor ? ` id="${anchor}"` : "";
        return `<h${token.depth}${id}>${this.parser.parseInline(token.tokens)}</h${token.depth}>\n`;
      },
      link({ href, tokens: label }): string | false {
        if (!href.startsWith(MANUAL_PREFIX)) return false;
        const [page, anchor] = href.slice(MANUAL_PREFIX.length).split("#");
        const target = `${hrefFrom(name, `${page}.html`)}${anchor ? `#${anchor}` : ""}`;
        return `<a href="${escaped(target)}">${this.parser.parseInline(label)}</a>`;
      },
      table(token): string {
        return tableHtml(token, (cell) => this.parser.parseInline(cell));
      },
      code: codeHtml,
      // The pages hold no markup, so <name> is meant as text.
      html: ({ text }) => (text.startsWith("<!--") ? "" : escaped(text)),
    },
  });
  return { html: parser.parser(tokens), sections };
}
