// search.js: the text of the manual and the library that searches it. A page loads it on the first search.
import MiniSearch from "minisearch";
import type { Passage } from "./passage";
import { indexedWords, queriesFor } from "./query";

/** The binary puts it around this script. */
declare const PASSAGES: readonly Passage[];

const MOST_HITS = 12;
/** By path. A guide's opening stands for the guide; the reference and the changelog mention much and explain little. */
const WEIGHTS: readonly (readonly [path: RegExp, weight: number])[] = [
  [/^[^/#]+$/, 2],
  [/^(reference|project)\//, 0.5],
];
const PHRASE_WEIGHT = 4;
const EXCERPT_LENGTH = 130;
const EXCERPT_LEAD = 40;

const passages = PASSAGES;
const index = new MiniSearch({
  fields: ["title", "heading", "text"],
  tokenize: indexedWords,
  searchOptions: {
    boost: { title: 4, heading: 3 },
    // queriesFor has made the words.
    tokenize: (word) => [word],
  },
});
index.addAll(passages.map((passage, id) => ({ id, ...passage })));

const phraseOf = (text: string): string => text.toLowerCase().replace(/[\s_-]+/g, " ");

function weightOf(id: number, typed: string): number {
  const { path = "", title, heading, text } = passages[id] ?? {};
  const phrase = phraseOf(typed).trim();
  const hasPhrase = phrase.includes(" ") && phraseOf(`${title} ${heading} ${text}`).includes(phrase);
  return (WEIGHTS.find(([pattern]) => pattern.test(path))?.[1] ?? 1) * (hasPhrase ? PHRASE_WEIGHT : 1);
}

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
    .map(({ id, terms, score }) => ({ id, terms, score: score * weightOf(id, typed) }))
    .sort((left, right) => Number(isNamed(right.id)) - Number(isNamed(left.id)) || right.score - left.score)
    .slice(0, MOST_HITS)
    .flatMap(({ id, terms }) => {
      const passage = passages[id];
      return passage ? { ...passage, text: excerpt(passage.text, isNamed(id) ? [] : [typed, ...terms]) } : [];
    });
};
