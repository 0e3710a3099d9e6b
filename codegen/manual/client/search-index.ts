// search.js: the text of the manual and the library that searches it. A page loads it on the first search.
import MiniSearch from "minisearch";
import type { Passage } from "./passage";
import { indexedWords, queriesFor } from "./query";

/** The binary puts it around this script. */
declare const PASSAGES: readonly Passage[];

const MOST_HITS = 12;
/** The changelog and the README mention everything, and explain little. */
const PROJECT_WEIGHT = 0.4;
const EXCERPT_LENGTH = 130;
const EXCERPT_LEAD = 40;

const passages = PASSAGES;
const index = new MiniSearch({
  fields: ["title", "heading", "text"],
  tokenize: indexedWords,
  searchOptions: {
    boost: { title: 4, heading: 3 },
    boostDocument: (id: number) => (passages[id]?.path.startsWith("project/") ? PROJECT_WEIGHT : 1),
    // queriesFor has made the words.
    tokenize: (word) => [word],
  },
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
  const queries = queriesFor(typed, index);
  const withAll = index.search({ combineWith: "AND", queries });
  return (withAll.length > 0 ? withAll : index.search({ combineWith: "OR", queries }))
    .sort((left, right) => Number(isNamed(right.id)) - Number(isNamed(left.id)))
    .slice(0, MOST_HITS)
    .flatMap(({ id, terms }) => {
      const passage = passages[id];
      return passage ? { ...passage, text: excerpt(passage.text, isNamed(id) ? [] : [typed, ...terms]) } : [];
    });
};
