// Regular expressions from a user's spec or SQL. JavaScript's own engine could backtrack for
// minutes, and reports "no match" when it gives up. RE2's method does neither.
import type * as Re2 from "re2js";
import { quoted, ToolError } from "./errors";

/** Bounds the time of one match, which is in proportion to the pattern's instructions times the text's length. */
const MOST_STEPS = 10_000_000;

export interface Pattern {
  exec(text: string): RegExpExecArray | null;
}

/** A dot matches a newline too. */
export class LinearRegex implements Pattern {
  private readonly compiled: Re2.RE2JS;

  /** Throws if the source is not in RE2's syntax. */
  constructor(private readonly source: string) {
    const { RE2JS }: typeof Re2 = require("re2js");
    this.compiled = RE2JS.compile(source, RE2JS.DOTALL);
  }

  get groupNames(): string[] {
    return Object.keys(this.compiled.namedGroups());
  }

  exec(text: string): RegExpExecArray | null {
    const longest = Math.floor(MOST_STEPS / this.compiled.programSize());
    if (text.length <= longest) return this.compiled.exec(text) as RegExpExecArray | null;
    const what = `The pattern ${quoted(this.source)} can take ${longest} characters, and a line or cell has ${text.length}`;
    throw new ToolError("limit_exceeded", what, "Simplify the pattern, or ask for shorter lines");
  }
}
