// What can be known of a YARA string before YARA-X runs: bytes that every match holds, and how far a match reaches.
// Every set of bytes here may be too large, but never too small.
import { limits } from "../../../generated/limits";
import type { ByteSet } from "../../../native/scan/scan-pattern";

/** Adjacent bytes. */
export type Run = readonly ByteSet[];

export interface StringFacts {
  /** Every match holds one of these. Absent if none would be rare. */
  readonly literals?: readonly Run[];
  /** How far before its literal a match can start. */
  readonly before: number;
  /** How many bytes from its start decide a match. Infinite if only a scan of the whole region can tell. */
  readonly reach: number;
  /** The bytes that a match is made of, if it can be longer than YARA-X is sure to follow. */
  readonly longAlphabet?: ByteSet;
  readonly matchesZeroes: boolean;
  /** It can tell the edge of the data from a line feed. */
  readonly seesEdges: boolean;
}

type Node =
  | { readonly kind: "byte"; readonly set: ByteSet }
  | { readonly kind: "sequence" | "choice"; readonly parts: readonly Node[] }
  | { readonly kind: "repeat"; readonly part: Node; readonly least: number; readonly most: number };

/** Syntax that is left to YARA-X. */
export class Unread extends Error {}

export const UNREAD_STRING: StringFacts = { before: 0, reach: Infinity, matchesZeroes: true, seesEdges: true };

const DEEPEST = 32;
const LONGEST_RUN = 32;
const MOST_RUNS = 16;
/** A literal that is expected more often than this saves nothing. */
const COMMON = 1 / 2000;
/** YARA-X matches the two sides of a gap that varies by more than this apart, and joins them afterwards. */
const CHAINING_GAP = 200;
const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

const setOf = (test: (byte: number) => unknown): ByteSet => new Uint8Array(256).map((_, byte) => (test(byte) ? 1 : 0));
const classOf = (regex: RegExp): ByteSet => setOf((byte) => regex.test(String.fromCharCode(byte)));
const isLetter = (byte: number): boolean => (byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x7a;

function memoized<Key, Value>(cache: Map<Key, Value>, make: (key: Key) => Value): (key: Key) => Value {
  return (key) => cache.getOrInsertComputed(key, make);
}

function bySet<Value>(make: (set: ByteSet) => Value): (set: ByteSet) => Value {
  const cache = new WeakMap<ByteSet, Value>();
  return (set) => cache.getOrInsertComputed(set, make);
}

/** By `mask << 8 | value`. */
const masked = memoized(new Map<number, ByteSet>(), (key) => setOf((byte) => (byte & (key >> 8)) === (key & 0xff)));
const only = (byte: number): ByteSet => masked(0xff00 | byte);
const anyByte = (): ByteSet => masked(0);
const inverse = bySet((set) => setOf((byte) => !set[byte]));
const folded = bySet((set) => setOf((byte) => set[byte] || (isLetter(byte) && set[byte ^ 0x20])));
const sizeOf = bySet((set) => set.reduce((sum, flag) => sum + flag, 0));
/** A guess at how often memory holds one of these. */
const chanceOf = bySet((set) => {
  const usual = (byte: number): number => (byte === 0 ? 0.6 : byte === 0xff ? 0.1 : byte < 0x80 ? 0.01 : 0.004);
  return Math.min(
    1,
    set.reduce((sum, flag, byte) => sum + flag * usual(byte), 0),
  );
});

function unionOf(sets: Iterable<ByteSet>): ByteSet {
  const union = new Uint8Array(256);
  for (const set of new Set(sets)) for (let byte = 0; byte < 256; byte++) if (set[byte]) union[byte] = 1;
  return union;
}

const byteNode = (set: ByteSet): Node => ({ kind: "byte", set });

/** Reads alternatives up to the bracket that ends them. `add` takes each token but brackets and bars. */
function readChoice(tokens: Iterator<string>, add: (token: string, parts: Node[]) => void, depth = 0): Node {
  if (depth > DEEPEST) throw new Unread();
  let parts: Node[] = [];
  const choices: Node[] = [{ kind: "sequence", parts }];
  for (let { value: token } = tokens.next(); token !== undefined && token !== ")"; { value: token } = tokens.next()) {
    if (token === "|") {
      parts = [];
      choices.push({ kind: "sequence", parts });
    } else if (token === "(" || token === "(?:") parts.push(readChoice(tokens, add, depth + 1));
    else add(token, parts);
  }
  return choices.length === 1 ? { kind: "sequence", parts } : { kind: "choice", parts: choices };
}

function readHex(hex: string): Node {
  return readChoice((hex.match(/\[[^\]]*\]?|~?[\w?]{2}|./g) ?? []).values(), (token, parts) => {
    const [jump, least, dash, most] = /^\[(\d*)(-?)(\d*)\]$/.exec(token) ?? [];
    const digits = /^~?([\da-f?]{2})$/i.exec(token)?.[1];
    if (jump) {
      const part = byteNode(anyByte());
      parts.push({ kind: "repeat", part, least: Number(least), most: Number(dash ? most || Infinity : least) });
    } else if (digits) {
      const mask = (digits[0] === "?" ? 0 : 0xf000) | (digits[1] === "?" ? 0 : 0xf00);
      const set = masked(mask | Number.parseInt(digits.replaceAll("?", "0"), 16));
      parts.push(byteNode(token.startsWith("~") ? inverse(set) : set));
    } else throw new Unread();
  });
}

const CONTROLS: Readonly<Record<string, number>> = { a: 7, t: 9, n: 10, v: 11, f: 12, r: 13 };
const CLASSES: Readonly<Record<string, RegExp>> = { d: /\d/, w: /\w/, s: /[\t-\r ]/ };
const namedClass = memoized(new Map<string, ByteSet>(), (letter) => {
  const regex = CLASSES[letter.toLowerCase()];
  if (!regex) throw new Unread();
  return letter in CLASSES ? classOf(regex) : inverse(classOf(regex));
});

/** The byte that a character or an escape stands for, if it is just one. */
function byteOf(token: string): number | undefined {
  if (/^\\x[\da-fA-F]{2}$/.test(token)) return Number.parseInt(token.slice(2), 16);
  if (/^([^\\]|\\[^\da-zA-Z<>])$/.test(token)) return token.charCodeAt(token.length - 1);
  return CONTROLS[token.slice(1)];
}

function atomOf(token: string): ByteSet {
  const byte = byteOf(token);
  return byte === undefined ? namedClass(token.slice(1)) : only(byte);
}

function readClass(token: string): ByteSet {
  const isNegated = token[1] === "^";
  const items = token.slice(isNegated ? 2 : 1, -1).match(/\\x..|\\.|./gs) ?? [];
  // Rust's classes nest, and have operators.
  if (items.length === 0 || items.some((item, at) => item === "[" || ("&~-".includes(item) && items[at + 1] === item)))
    throw new Unread();
  const sets: ByteSet[] = [];
  for (let at = 0; at < items.length; at++) {
    const [item = "", dash, last] = items.slice(at, at + 3);
    if (dash === "-" && last !== undefined) {
      const [low, high] = [byteOf(item), byteOf(last)];
      if (low === undefined || high === undefined || item === "-") throw new Unread();
      sets.push(setOf((byte) => byte >= low && byte <= high));
      at += 2;
    } else sets.push(atomOf(item));
  }
  return isNegated ? inverse(unionOf(sets)) : unionOf(sets);
}

const REGEX_TOKEN = /\\x[\da-fA-F]{2}|\\.|\[(?:\\.|[^\]\\])*\]?|\(\?:|(?:[*+?]|\{(?:\d+(?:,\d*)?|,\d+)\})\??|./gs;
const REPEATS: Readonly<Record<string, string>> = { "*": "{0,}", "+": "{1,}", "?": "{0,1}" };

function readRegex(tokens: readonly string[], ignoresCase: boolean, dotIsAll: boolean): Node {
  return readChoice(tokens.values(), (token, parts) => {
    const [repeat, least, comma, most] = /^\{(\d*)(,?)(\d*)\}/.exec(REPEATS[token.charAt(0)] ?? token) ?? [];
    if (repeat) {
      // With nothing before it, it opens a group with flags or a name.
      const part = parts.pop();
      if (!part) throw new Unread();
      parts.push({ kind: "repeat", part, least: Number(least), most: Number(comma ? most || Infinity : least) });
    } else if (/^([$^]|\\[bB])$/.test(token)) parts.push({ kind: "sequence", parts: [] });
    else if (token === "{" || (token.startsWith("[") && !token.endsWith("]"))) throw new Unread();
    else if (token === ".") parts.push(byteNode(dotIsAll ? anyByte() : inverse(only(10))));
    else {
      const set = token.startsWith("[") ? readClass(token) : atomOf(token);
      parts.push(byteNode(ignoresCase ? folded(set) : set));
    }
  });
}

function readText(quoted: string): number[] {
  const tokens =
    Buffer.from(quoted.slice(1, -1))
      .toString("latin1")
      .match(/\\x..|\\.|./gs) ?? [];
  return tokens.map((token) => {
    const byte = token === "\\0" ? 0 : byteOf(token);
    if (byte === undefined) throw new Unread();
    return byte;
  });
}

function longestOf(node: Node): number {
  if (node.kind === "byte") return 1;
  if (node.kind === "repeat") return longestOf(node.part) * node.most || 0;
  const lengths = node.parts.map(longestOf);
  return lengths.reduce((all, length) => (node.kind === "choice" ? Math.max(all, length) : all + length), 0);
}

function setsIn(node: Node): ByteSet[] {
  if (node.kind === "byte") return [node.set];
  return node.kind === "repeat" ? setsIn(node.part) : node.parts.flatMap(setsIn);
}

function fitsZeroes(node: Node): boolean {
  if (node.kind === "byte") return node.set[0] === 1;
  if (node.kind === "repeat") return node.least === 0 || fitsZeroes(node.part);
  return node.kind === "choice" ? node.parts.some(fitsZeroes) : node.parts.every(fitsZeroes);
}

function mayChain(node: Node): boolean {
  if (node.kind !== "repeat") return node.kind !== "byte" && node.parts.some(mayChain);
  return (node.most - node.least > CHAINING_GAP && sizeOf(unionOf(setsIn(node.part))) === 256) || mayChain(node.part);
}

function joined(heads: readonly Run[] | undefined, tails: readonly Run[] | undefined): Run[] | undefined {
  if (!heads || !tails || heads.length * tails.length > MOST_RUNS) return undefined;
  const runs = heads.flatMap((head) => tails.map((tail) => head.concat(tail)));
  return runs.every((run) => run.length <= LONGEST_RUN) ? runs : undefined;
}

/** All that it can match, if that is a few short runs. */
function spelledOut(node: Node): Run[] | undefined {
  if (node.kind === "byte") return [[node.set]];
  if (node.kind === "repeat") {
    if (node.least !== 0 || node.most !== 1) return undefined;
    const runs = spelledOut(node.part);
    return runs && [[], ...runs];
  }
  if (node.kind === "sequence")
    return node.parts.reduce<Run[] | undefined>((runs, part) => runs && joined(runs, spelledOut(part)), [[]]);
  const choices = node.parts.map(spelledOut);
  return choices.every((runs) => runs !== undefined) ? joined([[]], choices.flat()) : undefined;
}

/** As a flat sequence, in which what a repeat must match comes first, and again last, next to what follows. */
function flattened(node: Node): Node[] {
  if (node.kind === "sequence") return node.parts.flatMap(flattened);
  if (node.kind !== "repeat" || node.least === 0) return [node];
  const once = flattened(node.part);
  // Each copy of a choice is searched for literals, which nesting would multiply.
  const room = once.some(({ kind }) => kind === "choice") ? 0 : Math.floor(LONGEST_RUN / Math.max(1, once.length));
  const copies = Math.max(1, Math.min(node.least, room));
  const head = Array.from({ length: copies }, () => once).flat();
  if (node.most === copies) return head;
  // Zero as `least` keeps the rest from being spelled out, unless it is just one optional part.
  const rest = { ...node, least: 0, most: node.most - copies };
  return rest.most === 1 || room === 0 ? [...head, rest] : [...head, rest, ...head];
}

interface Literals {
  readonly runs: readonly Run[];
  readonly before: number;
  readonly cost: number;
}

function literalsOf(runs: readonly Run[], before: number): Literals {
  // Each run costs something however rare it is, and one that fits zeroes is found everywhere.
  const costOf = (run: Run): number =>
    run.every((set) => set[0]) ? 1 : 1e-9 + run.reduce((chance, set) => chance * chanceOf(set), 1);
  return { runs, before, cost: runs.reduce((sum, run) => sum + costOf(run), 0) };
}

/** The rarest runs of which every match holds one. */
function rarest(node: Node): Literals {
  let best = literalsOf([[]], 0);
  const consider = (runs: readonly Run[], before: number): void => {
    const literals = literalsOf(runs, before);
    if (literals.cost < best.cost) best = literals;
  };
  let [runs, start, offset]: [readonly Run[], number, number] = [[[]], 0, 0];
  for (const part of flattened(node)) {
    if (part.kind === "choice") {
      const each = part.parts.map(rarest);
      consider(
        each.flatMap(({ runs }) => runs),
        offset + each.reduce((most, { before }) => Math.max(most, before), 0),
      );
    }
    const own = spelledOut(part);
    const longer = joined(runs, own);
    if (!longer || longer.length > runs.length) consider(runs, start);
    const end = offset + longestOf(part);
    if (longer) runs = longer;
    else [runs, start] = own ? [own, offset] : [[[]], end];
    offset = end;
    if (runs.length === 1 && runs[0]?.every((set) => set === anyByte())) [runs, start] = [[[]], end];
  }
  consider(runs, start);
  return best;
}

const withoutWildTail = (run: Run): Run => run.slice(0, run.findLastIndex((set) => sizeOf(set) < 255) + 1);
const worthwhile = (runs: readonly Run[]): readonly Run[] | undefined =>
  literalsOf(runs, 0).cost <= COMMON ? runs : undefined;

/** A string's modifiers, with their arguments. */
export type Modifiers = ReadonlyMap<string, readonly string[]>;

function inEachWidth<Form>(modifiers: Modifiers, ascii: Form, wide: Form): Form[] {
  if (!modifiers.has("wide")) return [ascii];
  return modifiers.has("ascii") ? [ascii, wide] : [wide];
}

function factsOfTree(node: Node, modifiers: Modifiers, assertions: readonly string[]): StringFacts {
  const isWide = modifiers.has("wide");
  const width = isWide ? 2 : 1;
  const found = rarest(node);
  const runs = found.runs.map(withoutWildTail);
  // YARA-X steps over a dot in a wide regex without a look at its second byte.
  const isDot = (set: ByteSet): boolean => sizeOf(set) >= 255;
  const wideRuns = runs.map((run) => run.flatMap((set) => [set, isDot(set) ? anyByte() : only(0)]).slice(0, -1));
  const sets = setsIn(node);
  const alphabet = unionOf(isWide ? [...sets, sets.some(isDot) ? anyByte() : only(0)] : sets);
  const longest = longestOf(node) * width;
  const isLong = longest > limits.yara_match_bytes;
  // It follows a match to its limit on each side of an atom, unless the string is all literal or a chain.
  const isFollowed = !mayChain(node) && sets.length <= limits.yara_match_bytes / 2 && !hasLongMinimum(node);
  const longReach = isFollowed ? 2 * width * (limits.yara_match_bytes + 16) : Infinity;
  const reach = isLong ? longReach : longest * (mayChain(node) ? 2 : 1);
  return {
    literals: worthwhile(inEachWidth(modifiers, runs, wideRuns).flat()),
    before: Math.min(found.before * width, reach),
    reach,
    longAlphabet: isLong ? alphabet : undefined,
    matchesZeroes: fitsZeroes(node),
    seesEdges:
      assertions.some((token) => isWide || !token.startsWith("\\")) ||
      ((modifiers.has("fullword") || assertions.length > 0) && alphabet[10] === 1),
  };
}

function hasLongMinimum(node: Node): boolean {
  const shortest = (part: Node): number => {
    if (part.kind === "byte") return 1;
    if (part.kind === "repeat") return shortest(part.part) * part.least;
    // The longest of the alternatives, since any may be matched as a literal.
    return part.parts.map(shortest).reduce((all, own) => (part.kind === "choice" ? Math.max(all, own) : all + own), 0);
  };
  return shortest(node) > limits.yara_match_bytes / 2;
}

const widened = (bytes: readonly number[]): number[] => bytes.flatMap((byte) => [byte, 0]);

/** The characters that do not depend on what surrounds the text, at each of its three alignments. */
function encodings(text: readonly number[], [quoted]: readonly string[]): number[][] {
  const alphabet = quoted ? readText(quoted) : [...Buffer.from(BASE64)];
  return [0, 1, 2].map((shift) => {
    const encoded = Buffer.from([...Array(shift).fill(0), ...text]).toString("base64");
    const stable = encoded.slice(Math.ceil((8 * shift) / 6), Math.floor((8 * (shift + text.length)) / 6));
    return [...stable].map((character) => alphabet[BASE64.indexOf(character)] ?? 0);
  });
}

function xorKeys(range: readonly string[]): number[] {
  const [least = 0, most = range.length > 0 ? least : 255] = range.filter((token) => token !== "-").map(Number);
  if (!(least <= most && most <= 255)) throw new Unread();
  return Array.from({ length: most - least + 1 }, (_, index) => least + index);
}

function factsOfText(text: readonly number[], modifiers: Modifiers): StringFacts {
  const [xor, base64, base64wide] = ["xor", "base64", "base64wide"].map((name) => modifiers.get(name));
  let forms = inEachWidth(modifiers, text, widened(text));
  const longest = Math.max(...forms.map(({ length }) => length));
  const isEncoded = Boolean(base64 ?? base64wide);
  if (isEncoded)
    forms = forms.flatMap((form) => [
      ...(base64 ? encodings(form, base64) : []),
      ...(base64wide ? encodings(form, base64wide).map(widened) : []),
    ]);
  if (xor)
    forms = forms.flatMap((form) => xorKeys(xor).map((key) => form.slice(0, LONGEST_RUN).map((byte) => byte ^ key)));
  const setFor = (byte: number): ByteSet => (modifiers.has("nocase") ? folded(only(byte)) : only(byte));
  return {
    literals: worthwhile(forms.map((form) => form.slice(0, 2 * LONGEST_RUN).map(setFor))),
    before: isEncoded ? 8 : 0,
    reach: isEncoded ? 3 * longest + 32 : longest,
    matchesZeroes: forms.some((form) => form.every((byte) => byte === 0)),
    seesEdges: isEncoded || (xor !== undefined && modifiers.has("fullword")),
  };
}

/** Reads `"text"`, `/regex/flags` or `{hex}`, the last without spaces or comments. */
export function factsOf(value: string, modifiers: Modifiers): StringFacts {
  try {
    if (value.length > 8 * limits.yara_match_bytes) throw new Unread();
    if (value.startsWith('"')) return factsOfText(readText(value), modifiers);
    if (value.startsWith("{")) return factsOfTree(readHex(value.slice(1, -1)), modifiers, []);
    if (/[^\0-\x7f]/.test(value)) throw new Unread();
    const end = value.lastIndexOf("/");
    const tokens = value.slice(1, end).match(REGEX_TOKEN) ?? [];
    const node = readRegex(tokens, value.includes("i", end) || modifiers.has("nocase"), value.includes("s", end));
    return factsOfTree(
      node,
      modifiers,
      tokens.filter((token) => /^([$^]|\\[bB])$/.test(token)),
    );
  } catch (error) {
    if (error instanceof Unread) return UNREAD_STRING;
    throw error;
  }
}
