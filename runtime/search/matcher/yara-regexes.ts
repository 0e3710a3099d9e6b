// Rewrites the forms of regex that YARA-X matches wrongly as others that mean the same.
import { REPEAT, tokensOf } from "./regex-syntax";

/** YARA-X spells out a repeat up to this count, and keeps a counter for a longer one. */
const UNCOUNTED = 10;
const MOST_SPELLED_TOKENS = 1024;
/** Rust's syntax that the tokens would split wrongly. */
const UNREAD_TOKEN = /^(\]|\\[pPuU]|\\x\{|\(\?P?<)/;

/** A bare `.+` or `.{3}` becomes a jump, which errs by a byte at a line feed: `/key=.+/` misses `key=1\n`. */
const withoutJumps = (tokens: readonly string[]): string[] =>
  tokens.map((token, at) => (token === "." && REPEAT.test(tokens[at + 1] ?? "") ? "(.)" : token));

/**
 * Writes `x{12,20}` as `x{10}x{2}x{0,8}`. Of the ways through a regex that meet in a counted repeat, YARA-X follows only
 * one, so `/key=\w?\w{32}/` misses a key of 32 letters.
 */
function withShortRepeats(tokens: readonly string[]): readonly string[] {
  if (tokens.filter((token) => token === "|" || REPEAT.test(token)).length < 2) return tokens;
  // Where nothing but dots is repeated they are jumps, which have no counter and go wrong in a row.
  const hasOnlyJumps = tokens.every(
    (token, at) => token === "." || REPEAT.test(token) || !REPEAT.test(tokens[at + 1] ?? ""),
  );
  const openings: number[] = [];
  let start = 0;
  return tokens.map((token, at) => {
    const part = tokens.slice(start, at);
    if (token.startsWith("(") && token !== "(.)") openings.push(at);
    start = token === ")" ? (openings.pop() ?? 0) : at;
    const [, least = 0, most = least] = /^\{(\d+)(?:,(\d*))?\}$/.exec(token) ?? [];
    const [count, optional] = [Number(least), Number(most || Infinity) - Number(least)];
    const isCounted = count > 1 && Number(most || least) > UNCOUNTED && !(hasOnlyJumps && part[0] === ".");
    const lazy = tokens[at + 1] === "?" ? "?" : "";
    const isStacked = [part[0], tokens[at + 1 + lazy.length]].some((other = "") => REPEAT.test(other));
    const isNested = part.some((inner) => inner.startsWith("{"));
    if (!isCounted || isStacked || isNested || count * part.length > MOST_SPELLED_TOKENS) return token;
    const pieces = Array.from(
      { length: Math.ceil(count / UNCOUNTED) },
      (_, piece) => `{${Math.min(UNCOUNTED, count - piece * UNCOUNTED)}}`,
    );
    if (optional > 0) pieces.push(optional === Infinity ? "*" : `{0,${optional}}`);
    return pieces.join(lazy + part.join(""));
  });
}

export function safeRegex(source: string, dotIsAll: boolean): string {
  const tokens = tokensOf(source);
  if (tokens.some((token) => UNREAD_TOKEN.test(token)) || /\(\?[a-z-]*[sx]/.test(source)) return source;
  return withShortRepeats(dotIsAll ? tokens : withoutJumps(tokens)).join("");
}
