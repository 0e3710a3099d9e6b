import type { Passage } from "../../../runtime/server/manual/passage";

export type { Passage };

/** The best passages first, each with its text cut down to what surrounds the match. */
export type Search = (query: string) => Passage[];

declare global {
  /** Set by search.js, once that has loaded. */
  var searchManual: Search | undefined;
}
