// Reads a regex's text: for what must be refused, and for what its engine accepts but the user would not expect.
import { limits } from "../../../generated/limits";
import { invalidArgument, messageOf, ToolError } from "../../support/errors";

const TOKEN =
  /\\[pPux]\{|\\x[\da-fA-F]{2}|\\k<\w+>|\\.|\[\^?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|\(\?(?:<[=!]|P?<\w+>|[a-z-]*:|[=!])|\{(?:\d+(?:,\d*)?|,\d+)\}|./gs;
const FOREIGN_ESCAPE = /\\[pPux]\{|\\[pP][A-Z]|\\[AZzQEhRKae]|\[:\^?[a-z]+:\]/;
const INLINE_SYNTAX = /\\.|\[(?:\[:[a-z]+:\]|\\.|[^\]\\])*\]?|\(\?(?!\))([ims]*)(?:-([ims]+))?\)|\(\?P<|[()|]/gs;
export const REPEAT = /^(?:[*+?]|\{(?:\d*,)?(\d*)\})$/;

export const tokensOf = (source: string): string[] => source.match(TOKEN) ?? [];

/** Syntax of another dialect, which JavaScript would silently take as literal letters. */
export const foreignSyntax = (source: string): string | undefined =>
  FOREIGN_ESCAPE.exec(source.replaceAll(/\\[\\[]/g, "_"))?.[0];

/** A piece of a regex, with its repeat. */
export interface Term {
  /** The most bytes that it can look at. */
  readonly longest: number;
  /** Each stands for one byte, such as `a` or `[0-9]`. */
  readonly atoms: readonly string[];
  /** It is one atom, which every match holds. */
  readonly isPlain: boolean;
}

export const longestOf = (terms: readonly Term[]): number => terms.reduce((sum, { longest }) => sum + longest, 0);

const repeatsOf = (token: string): number => (token === "?" ? 1 : Number(REPEAT.exec(token)?.[1] || Infinity));

/** The terms of each alternative, up to the bracket that ends them. */
function alternatives(tokens: Iterator<string>, groups: number[]): Term[][] {
  let terms: Term[] = [];
  const found = [terms];
  for (let { value: token } = tokens.next(); token !== undefined && token !== ")"; { value: token } = tokens.next()) {
    const repeated = REPEAT.test(token) ? terms.pop() : undefined;
    if (repeated) {
      terms.push({ ...repeated, longest: repeated.longest * repeatsOf(token) || 0, isPlain: false });
    } else if (token === "|") {
      terms = [];
      found.push(terms);
    } else if (token.startsWith("(")) {
      const inner = alternatives(tokens, groups);
      const longest = Math.max(...inner.map(longestOf));
      groups.push(longest);
      terms.push({ longest, atoms: inner.flat().flatMap(({ atoms }) => atoms), isPlain: false });
    } else if (/^\\[1-9k]/.test(token)) terms.push({ longest: Math.max(0, ...groups), atoms: ["."], isPlain: false });
    else if (/^([$^]|\\[bB])$/.test(token)) terms.push({ longest: 0, atoms: [], isPlain: false });
    else terms.push({ longest: 1, atoms: [token], isPlain: true });
  }
  return found;
}

/** The terms of each of its outermost alternatives. */
export const termsOf = (source: string): Term[][] => alternatives(tokensOf(source).values(), []);

export interface Outrunning {
  /** A match may need bytes that lie past the window. */
  readonly mayOutrun: boolean;
  /** Otherwise a final `+` is only cut, less than this many bytes before the window's end. */
  readonly step: number;
}

export function outrunningOf(source: string): Outrunning {
  const tokens = tokensOf(source);
  const [open, least = 1] = /^(?:[*+]|\{(\d+),\})$/.exec(tokens.at(-1) ?? "") ?? [];
  const rows = alternatives(tokens.slice(0, open ? -1 : undefined).values(), []);
  const last = rows.at(-1) ?? [];
  const step = open ? longestOf(last.slice(-1)) : 0;
  const lengths = [...rows.map(longestOf), longestOf(last) + step * (Number(least) - 1)];
  const mayOutrun = lengths.some((length) => length > limits.regex_match_bytes);
  return { mayOutrun, step: mayOutrun ? 0 : step };
}

export interface RegexQuery {
  readonly kind: "regex";
  readonly source: string;
  readonly ignoreCase: boolean;
}

export const flagsOf = ({ ignoreCase }: RegexQuery): string => (ignoreCase ? "si" : "s");

/** Each ends in a range, so that a dash after it stays a dash. */
const POSIX_CLASSES = new Map(
  Object.entries({
    alnum: "0-9A-Za-z",
    alpha: "A-Za-z",
    ascii: "\\x00-\\x7f",
    blank: "\\t -\\x20",
    cntrl: "\\x7f\\x00-\\x1f",
    digit: "0-9",
    graph: "!-~",
    lower: "a-z",
    print: " -~",
    punct: "!-/:-@\\[-`{-~",
    space: " \\t-\\r",
    upper: "A-Z",
    word: "_0-9A-Za-z",
    xdigit: "0-9A-Fa-f",
  }),
);

/** Leaves, to be refused, one that stands outside a class or may end a range. */
const withoutPosixClasses = (token: string): string =>
  token.replace(/^\[\^?-?|\\.|-\[|\[:([a-z]+):\]/gs, (item, name = "") => POSIX_CLASSES.get(name) ?? item);

/** Rewrites what published regexes use: `(?i)`, to the end of its group, `(?P<name>`, `\A`, `\z` and `[[:alpha:]]`. */
export function inJavaScript(query: RegexQuery): RegexQuery {
  const opening = (flags: ReadonlyMap<string, boolean>): string => {
    const [on, off] = [true, false].map((state) => [...flags.keys()].filter((flag) => flags.get(flag) === state));
    return flags.size > 0 ? `(?${on?.join("")}${off?.length ? "-" : ""}${off?.join("")}:` : "";
  };
  const closing = (flags: ReadonlyMap<string, boolean>): string => (flags.size > 0 ? ")" : "");
  const outer: Map<string, boolean>[] = [];
  let flags = new Map<string, boolean>();
  const rewritten = query.source.replace(INLINE_SYNTAX, (token, on?: string, off = "") => {
    const closed = closing(flags);
    if (on !== undefined) {
      for (const flag of on + off) flags.set(flag, !off.includes(flag));
      return closed + opening(flags);
    }
    if (token === "|") return `${closed}|${opening(flags)}`;
    if (token === ")") {
      flags = outer.pop() ?? new Map();
      return `${closed})`;
    }
    if (token === "\\A" || token === "\\z") return token === "\\A" ? "(?-m:^)" : "(?-m:$)";
    if (!token.startsWith("(")) return withoutPosixClasses(token);
    outer.push(flags);
    flags = new Map();
    return token.replace("P", "");
  });
  return { ...query, source: rewritten + closing(flags) };
}

function checkNesting(source: string): void {
  let depth = 0;
  for (const token of source.match(/\\.|\[(?:\\.|[^\]\\])*\]?|[()]/gs) ?? []) {
    depth += token === "(" ? 1 : token === ")" ? -1 : 0;
    if (depth <= limits.regex_nesting) continue;
    const what = `regex nests its groups deeper than the regex_nesting limit of ${limits.regex_nesting}`;
    throw new ToolError("limit_exceeded", what, "Leave out brackets that change nothing, or search in several calls");
  }
}

/** Refuses all that can be refused without running the regex, which only a matcher may do. */
export function checkRegex(query: RegexQuery): void {
  const { source } = query;
  if (/[^\0-\x7f]/.test(source))
    throw invalidArgument(
      "regex is matched against bytes, but holds a character outside ASCII",
      "Write its bytes as \\xNN, or use text",
    );
  checkNesting(source);
  try {
    new RegExp(source, flagsOf(query));
  } catch (error) {
    const what = `regex does not compile (${messageOf(error)})`;
    throw invalidArgument(what, "Use JavaScript syntax, without slashes or flags");
  }
  const foreign = foreignSyntax(source);
  if (foreign)
    throw invalidArgument(
      `regex holds ${foreign}, which would match as plain letters here`,
      "Use a class such as [A-Za-z], \\xNN for a byte, and ^ or $ for an end",
    );
}
