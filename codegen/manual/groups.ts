// Reads an index, such as README.md's table of pages, as groups of links.
import { marked, type Tokens } from "marked";
import type { Entry, Group } from "../../runtime/server/manual/pages";
import { MANUAL_PREFIX } from "../../runtime/server/manual/uri";

function entryOf(row: readonly Tokens.TableCell[]): Entry | undefined {
  const link = row[0]?.tokens[0];
  if (link?.type !== "link" || !link.href.startsWith(MANUAL_PREFIX)) return undefined;
  return { name: link.href.slice(MANUAL_PREFIX.length), label: link.text, summary: row.at(-1)?.text ?? "" };
}

/** A heading starts a group, and so does a table row with nothing but bold text. Each row that begins with a link joins it. */
export function groupsIn(markdown: string): Group[] {
  const groups: Group[] = [];
  const start = (title: string, intro = ""): number => groups.push({ title, intro, entries: [] });
  const tokens = marked.lexer(markdown).filter(({ type }) => type !== "space");
  for (const [index, token] of tokens.entries()) {
    const next = tokens[index + 1];
    if (token.type === "heading") start(token.text, next?.type === "paragraph" ? next.text : "");
    if (token.type !== "table") continue;
    for (const row of (token as Tokens.Table).rows) {
      const entry = entryOf(row);
      const first = row[0]?.tokens[0];
      if (entry) groups.at(-1)?.entries.push(entry);
      else if (first?.type === "strong" && row.slice(1).every(({ text }) => text === "")) start(first.text);
    }
  }
  return groups.filter(({ entries }) => entries.length > 0);
}
