// The words under which text is indexed, and those that a query looks for.
import MiniSearch, { type Query } from "minisearch";

const FLAG = /(?<![\w-])--[a-z][a-z-]*/gi;
const FILLERS = new Set(
  "a an and are can do does for how i in is it me my of on or the to what when where which why with".split(" "),
);
/** What people call a thing, and what the guides call it. */
const SYNONYMS = new Map([
  ["segfault", "crash"],
  ["coredump", "core"],
  ["freeze", "hang"],
  ["stuck", "hang"],
  ["oom", "leak"],
  ["malware", "triage"],
  ["rootkit", "triage"],
]);

const splitWords: (text: string) => string[] = MiniSearch.getDefault("tokenize");
const singular = (word: string): string => word.replace(/(?<=[sc]h|ss|x)es$|(?<=\w\w[^s])s$/, "");

/** A flag is also a word of its own, since `read` and `only` are on every page. */
export const indexedWords = (text: string): string[] =>
  [...(text.match(FLAG) ?? []), ...splitWords(text)].map((word) => singular(word.toLowerCase()));

/** MiniSearch counts two swapped letters as two edits, and so would prefer another word. */
const swapsOf = (word: string): string[] =>
  Array.from({ length: word.length - 1 }, (_, at) => word.slice(0, at) + word[at + 1] + word[at] + word.slice(at + 2));

function alternatives(word: string, index: MiniSearch): Query {
  const isKnown = (term: string, prefix: boolean): boolean => index.search(term, { prefix }).length > 0;
  const term = singular(word);
  const synonym = SYNONYMS.get(term);
  if (synonym) return { combineWith: "OR", queries: [term, synonym] };
  if (isKnown(word, true) || isKnown(term, false)) return { queries: [term], prefix: true };
  const swapped = swapsOf(word)
    .map(singular)
    .filter((swap) => isKnown(swap, false));
  return swapped.length > 0 ? { combineWith: "OR", queries: swapped } : { queries: [term], fuzzy: 0.25 };
}

/** One query for each word that matters, with its synonyms or, if no page has it, its likely spellings. */
export function queriesFor(typed: string, index: MiniSearch): Query[] {
  const words = [...(typed.match(FLAG) ?? []), ...splitWords(typed.replace(FLAG, ""))].filter(Boolean);
  const telling = words.filter((word) => !FILLERS.has(word));
  return (telling.length > 0 ? telling : words).map((word) => alternatives(word, index));
}
