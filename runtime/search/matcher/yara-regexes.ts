// Rewrites the forms of regex and hex string that YARA-X matches wrongly as others that mean the same.
import { REPEAT, tokensOf } from "./regex-syntax";

/** YARA-X spells out a repeat up to this count, and keeps a counter for a longer one. */
const UNCOUNTED = 10;
/** It looks for the parts on each side of a jump that varies by more than this apart, if each has two bytes. */
export const LONGEST_JUMP = 200;
const MOST_SPELLED_TOKENS = 8192;
/** Rust's syntax that the tokens would split wrongly. */
const UNREAD_TOKEN = /^(\]|\\[pPuU]|\\x\{|\(\?P?<)/;
const LITERAL = /^([^\\.[()|^$*+?{]|\\x..|\\[nrt]|\\[^\w<>])$/;
/** Two of these make a worse atom than one other byte. */
const COMMON_BYTE = /^( |\\x(00|20|90|cc|ff))$/i;
const DOT = /^(\.|\(\.\))$/;
const NIBBLE = /^\[(\\x.0-\\x.f|(\\x..){16})\]$/;

export interface Rewritten {
  readonly source: string;
  /** It still has such a form. */
  readonly isUnsure: boolean;
}

function boundsOf(token = ""): readonly [least: number, most: number] {
  const [counts, least, most = least] = /^\{(\d*)(?:,(\d*))?\}$/.exec(token) ?? [];
  if (counts) return [Number(least), Number(most || Infinity)];
  return token === "*" || token === "+" ? [Number(token === "+"), Infinity] : [Number(token !== "?"), 1];
}

const isCounted = (token: string): boolean => boundsOf(token).some((count) => count > UNCOUNTED && count < Infinity);
const spreadOf = (token?: string): number => boundsOf(token)[1] - boundsOf(token)[0];
const copiesOf = (token: string): number => Math.max(1, ...boundsOf(token).filter(Number.isFinite));
const isLazyMark = (tokens: readonly string[], at: number): boolean =>
  tokens[at] === "?" && REPEAT.test(tokens[at - 1] ?? "");

/** How many bars and repeats let the length of a match vary. */
const choicesIn = (tokens: readonly string[]): number =>
  tokens.filter((token, at) => token === "|" || (spreadOf(token) > 0 && !isLazyMark(tokens, at))).length;

/** Literals and jumps with a good atom go to a simpler matcher, which has no counter. */
function hasOnlyJumps(tokens: readonly string[]): boolean {
  let [depth, hasAtom] = [0, false];
  const isSimple = tokens.every((token, at) => {
    const [next = "", after = ""] = tokens.slice(at + 1, at + 3);
    depth += token === "(" ? 1 : token === ")" ? -1 : 0;
    const pair = depth === 0 && !REPEAT.test(after) ? [token, next] : [];
    hasAtom ||= pair.every((one) => LITERAL.test(one)) && pair.some((one) => !COMMON_BYTE.test(one));
    if (REPEAT.test(token)) return depth === 0 && (tokens[at - 1] === "." || isLazyMark(tokens, at));
    if (token === "|") return depth === 1;
    return depth < 2 && (/^[.()]$/.test(token) || LITERAL.test(token) || NIBBLE.test(token));
  });
  return isSimple && hasAtom;
}

/** `part{0,count}` without a counter, for a part of one length. It tries the lengths in the same order. */
function upTo(part: string, count: number, lazy: string): string {
  if (count <= UNCOUNTED) return `${part}{0,${count}}${lazy}`;
  const tens = Math.floor(count / UNCOUNTED) - 1;
  const head = tens > 0 ? upTo(`(${part}{${UNCOUNTED}}${lazy})`, tens, lazy) : "";
  return head + upTo(part, UNCOUNTED - 1, lazy) + upTo(part, (count % UNCOUNTED) + 1, lazy);
}

/**
 * Writes `x{12,20}` as `x{10}x{2}x{0,8}`. Of the ways through a regex that meet in a counted repeat, YARA-X follows only
 * one, so `/key=\w?\w{32}/` misses a key of 32 letters. And it counts a short range anew on each side of an atom in it, so
 * `/a{1,6}b/` takes eleven.
 */
function withShortRepeats(tokens: readonly string[]): Rewritten {
  if (hasOnlyJumps(tokens)) return { source: tokens.join(""), isUnsure: false };
  const choices = choicesIn(tokens);
  const repeats = tokens.filter((token, at) => REPEAT.test(token) && !isLazyMark(tokens, at));
  const openings: number[] = [];
  const written: string[] = [];
  let [start, isUnsure] = [0, false];
  for (const [at, token] of tokens.entries()) {
    const [part, from] = [tokens.slice(start, at), start];
    if (token.startsWith("(") && token !== "(.)") openings.push(at);
    start = token === ")" ? (openings.pop() ?? 0) : at;
    written.push(token);
    const isAlone = choices === Number(spreadOf(token) > 0) && (openings.length === 0 || repeats.length === 1);
    const [count, optional] = [boundsOf(token)[0], spreadOf(token)];
    const isShortRange = !isCounted(token) && count > 0 && optional > 0 && optional < Infinity;
    if (isShortRange ? DOT.test(part.join("")) : !isCounted(token) || isAlone) continue;
    const lazy = tokens[at + 1] === "?" ? "?" : "";
    const isStacked = [part[0], tokens[at + 1 + lazy.length]].some((other = "") => REPEAT.test(other));
    const size = part.reduce((product, inner) => product * copiesOf(inner), part.length);
    const needsTens = optional > UNCOUNTED && optional < Infinity;
    const fits = !needsTens || (choicesIn(part) === 0 && optional * size <= MOST_SPELLED_TOKENS);
    isUnsure ||= !fits;
    if (isStacked || count * size > MOST_SPELLED_TOKENS) {
      isUnsure = true;
      continue;
    }
    // As a group, a dot is no jump, and those go wrong in a row.
    const text = part[0] === "." ? "(.)" : written.slice(from, at).join("");
    const pieces = Array.from(
      { length: Math.ceil(count / UNCOUNTED) },
      (_, piece) => `${text}{${Math.min(UNCOUNTED, count - piece * UNCOUNTED)}}${lazy}`,
    );
    if (optional === Infinity) pieces.push(`${text}*${lazy}`);
    else if (optional > 0) pieces.push(fits ? upTo(text, optional, lazy) : `${text}{0,${optional}}${lazy}`);
    written.fill("", from)[at] = pieces.join("").slice(0, lazy ? -1 : undefined);
  }
  return { source: written.join(""), isUnsure };
}

/** The parts that YARA-X matches apart, and the jumps between them. */
function chainOf(tokens: readonly string[]): (readonly string[])[] {
  const chain: (readonly string[])[] = [];
  let [start, depth] = [0, 0];
  for (const [at, token] of tokens.entries()) {
    depth += token === ")" ? -1 : Number(token.startsWith("(") && token !== "(.)");
    if (depth === 0 && token === "|") return [tokens];
    if (depth > 0 || token !== "." || spreadOf(tokens[at + 1]) <= LONGEST_JUMP) continue;
    const end = at + (tokens[at + 2] === "?" ? 3 : 2);
    const sides = [at - 2, at - 1, end, end + 1].map((index) => tokens[index] ?? "");
    if (!sides.every((one) => LITERAL.test(one)) || REPEAT.test(tokens[end + 2] ?? "")) continue;
    chain.push(tokens.slice(start, at), [tokens.slice(at, end).join("")]);
    start = end;
  }
  return [...chain, tokens.slice(start)];
}

/**
 * A bare `.+` or `.{3}` becomes a jump, which errs by a byte at a line feed, so that `/key=.+/` misses `key=1\n`. One
 * that may pass line feeds still errs at either end of the regex, and before another jump.
 */
function withoutJumps(tokens: readonly string[], dotIsAll: boolean): string[] {
  const isLiteral = (at: number): boolean => LITERAL.test(tokens[at] ?? "") || /^[[()]/.test(tokens[at] ?? "");
  return tokens.map((token, at) => {
    if (token !== "." || !REPEAT.test(tokens[at + 1] ?? "")) return token;
    const isEnclosed = isLiteral(at - 1) && isLiteral(at + (tokens[at + 2] === "?" ? 3 : 2));
    return dotIsAll && (isEnclosed || spreadOf(tokens[at + 1]) === 0) ? token : "(.)";
  });
}

function joined(parts: readonly Rewritten[]): Rewritten {
  return { source: parts.map(({ source }) => source).join(""), isUnsure: parts.some(({ isUnsure }) => isUnsure) };
}

/** Takes a regex without its slashes. */
export function safeRegex(source: string, dotIsAll: boolean): Rewritten {
  const tokens = tokensOf(source);
  if (tokens.some((token) => UNREAD_TOKEN.test(token)) || /\(\?[a-z-]*[sx]/.test(source)) {
    const isUnsure = tokens.some(
      (token, at) => REPEAT.test(token) && (token.startsWith("{") || tokens[at - 1] === "."),
    );
    return { source, isUnsure };
  }
  return joined(chainOf(withoutJumps(tokens, dotIsAll)).map(withShortRepeats));
}

function hexTokenAsRegex(token: string): string {
  if (token.startsWith("[")) {
    const [least, most = least] = token.slice(1, -1).split("-");
    return `.{${Number(least)},${most && Number(most)}}?`;
  }
  const [byte, not, high, low] = /^(~?)(.)(.)$/.exec(token) ?? [];
  if (!byte) return token;
  if (high === "?" && low === "?") return ".";
  if (!not && !byte.includes("?")) return `\\x${byte}`;
  const highs = high === "?" ? [..."0123456789abcdef"] : [high];
  const items = highs.map((digit) => (low === "?" ? `\\x${digit}0-\\x${digit}f` : `\\x${digit}${low}`));
  return `[${not && "^"}${items.join("")}]`;
}

/** Takes a hex string without braces, spaces or comments. Gives a regex if it needs one, since jumps cannot be spelled out. */
export function safeHex(hex: string): Rewritten | undefined {
  if (!hex.includes("[")) return undefined;
  const regex = (hex.match(/\[[^\]]*\]|~?[\w?]{2}|./g) ?? []).map(hexTokenAsRegex).join("");
  const safe = joined(chainOf(tokensOf(regex)).map(withShortRepeats));
  return safe.source === regex && !safe.isUnsure ? undefined : safe;
}
