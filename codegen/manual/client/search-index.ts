// search.js: the text of the manual and the library that searches it. A page loads it on the first search.
import MiniSearch from "minisearch";
import type { Passage } from "./passage";

/** The binary puts it around this script. */
declare const PASSAGES: readonly Passage[];

const MOST_HITS = 12;
const EXCERPT_LENGTH = 130;
const EXCERPT_LEAD = 40;

const passages = PASSAGES;
const index = new MiniSearch({
  fields: ["title", "heading", "text"],
  searchOptions: { boost: { title: 4, heading: 3 }, prefix: true, combineWith: "AND" },
});
index.addAll(passages.map((passage, id) => ({ id, ...passage })));

function excerpt(text: string, terms: readonly string[]): string {
  const found = terms.map((term) => text.toLowerCase().indexOf(term)).find((at) => at >= 0) ?? 0;
  const start = found < EXCERPT_LENGTH / 2 ? 0 : text.lastIndexOf(" ", found - EXCERPT_LEAD) + 1;
  const end = text.length - start > EXCERPT_LENGTH ? text.lastIndexOf(" ", start + EXCERPT_LENGTH) : text.length;
  return `${start > 0 ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
}

globalThis.searchManual = (query) => {
  const typed = query.trim().toLowerCase();
  const isNamed = (id: number): boolean => passages[id]?.title.toLowerCase() === typed && !passages[id].heading;
  const exact = index.search(query);
  return (exact.length > 0 ? exact : index.search(query, { fuzzy: 0.25 }))
    .sort((left, right) => Number(isNamed(right.id)) - Number(isNamed(left.id)))
    .slice(0, MOST_HITS)
    .flatMap(({ id, terms }) => {
      const passage = passages[id];
      return passage ? { ...passage, text: excerpt(passage.text, isNamed(id) ? [] : [typed, ...terms]) } : [];
    });
};
