// Chooses the keys by which a large set of patterns is looked up in hash tables, at a cost that its size hardly changes.
import type { Pattern } from "./scan-pattern";

/** Of a `struct table_key` in scan.h. */
export const KEY_SIZE = 16;

/** The low and the high half of 8 bytes. */
type Halves = readonly [number, number];

/** One pass over the data, which looks up every `stride`th word. */
export interface Table {
  readonly mask: Halves;
  readonly stride: number;
  readonly bits: number;
  /** The 32-bit words of its `struct table_key`s. */
  readonly keys: number[];
  readonly greatestAnchor: number;
}

/** Patterns by their index in the search. */
type Members = Map<number, Pattern>;

/** Up to this many patterns, a nibble filter is faster than a table. It gains more on the tables for short ones. */
const FILTERED = { long: 12, short: 32, withoutAvx2: 0 };
/** Patterns with wildcards fill a nibble filter sooner than this many do. */
const SAME_MASK = 24;
const SMALL_TABLE_KEYS = 3000;
/** Text holds narrower keys too often. */
const NARROWEST_KEY = 5;
const CASE_MASK = 0xdf;

function tableOf(mask: Halves, stride: number, keys: number[]): Table {
  let greatestAnchor = 0;
  for (let at = 2; at < keys.length; at += 4) greatestAnchor = Math.max(greatestAnchor, (keys[at] ?? 0) >>> 16);
  return { mask, stride, keys, greatestAnchor, bits: keys.length / 4 <= SMALL_TABLE_KEYS ? 15 : 18 };
}

/** The four bytes at `at`, with zeroes past the end. */
const wordAt = (bytes: Uint8Array, at: number): number =>
  (bytes[at] ?? 0) | ((bytes[at + 1] ?? 0) << 8) | ((bytes[at + 2] ?? 0) << 16) | ((bytes[at + 3] ?? 0) << 24);

/** The most adjacent bytes that have no wildcard, but for the bit of case. */
function longestRun({ mask }: Pattern): number {
  let longest = 0;
  for (let i = 0, run = 0; i < mask.length; i++) {
    run = ((mask[i] ?? 0) & CASE_MASK) === CASE_MASK ? run + 1 : 0;
    if (run > longest) longest = run;
  }
  return longest;
}

interface Shape {
  readonly width: number;
  readonly stride: number;
  /** What a key must score. A pattern that lacks such keys is left for the next table. */
  readonly leastScore: number;
}

/** Chooses keys of one shape, avoiding what memory is full of and what many patterns share, such as a prefix. */
class KeyChooser {
  readonly mask: Halves;
  private readonly byteMask: number;
  /** How many places in the patterns have a key, by its hash. */
  private readonly uses: Uint16Array;
  private readonly shift: number;
  private readonly scores: Float64Array;
  private readonly anchors: Int32Array;

  constructor(
    members: Members,
    private readonly shape: Shape,
  ) {
    const patterns = [...members.values()];
    this.byteMask = patterns.some(({ mask }) => mask.includes(CASE_MASK)) ? CASE_MASK : 0xff;
    const mask = new Uint8Array(shape.width).fill(this.byteMask);
    this.mask = [wordAt(mask, 0), wordAt(mask, 4)];
    this.shift = Math.max(10, Math.clz32(patterns.reduce((sum, { bytes }) => sum + bytes.length, 0)) - 1);
    this.uses = new Uint16Array(2 ** (32 - this.shift));
    this.scores = new Float64Array(shape.stride);
    this.anchors = new Int32Array(shape.stride);
    for (const pattern of patterns) this.visit(pattern, true);
  }

  /** Adds the pattern's keys, or returns false if it has none that are good enough. */
  choose(index: number, pattern: Pattern, keys: number[]): boolean {
    this.scores.fill(Number.NEGATIVE_INFINITY);
    this.visit(pattern, false);
    if (this.scores.some((score) => score < this.shape.leastScore)) return false;
    const [low, high] = this.mask;
    for (const anchor of this.anchors)
      keys.push(
        wordAt(pattern.bytes, anchor) & low,
        wordAt(pattern.bytes, anchor + 4) & high,
        index | (anchor << 16),
        0,
      );
    return true;
  }

  /** Counts the pattern's possible keys, or else finds the best for each remainder of the stride. */
  private visit({ bytes, mask }: Pattern, counting: boolean): void {
    const { byteMask, uses, shift, scores, anchors } = this;
    const { width, stride } = this.shape;
    const unused = 8 * (8 - width);
    // The last 8 bytes, and a bit for each that is neither zero nor the byte before it again.
    let low = 0;
    let high = 0;
    let telling = 0;
    for (let i = 0, run = 0; i < bytes.length; i++) {
      const byte = (bytes[i] ?? 0) & byteMask;
      telling = ((telling << 1) | (byte !== 0 && byte !== high >>> 24 ? 1 : 0)) & ((1 << width) - 1);
      low = (low >>> 8) | (high << 24);
      high = (high >>> 8) | (byte << 24);
      run = ((mask[i] ?? 0) & byteMask) === byteMask ? run + 1 : 0;
      if (run < width || telling === 0) continue;
      const slot = Math.imul(Math.imul(unused < 32 ? low >>> unused : 0, 0x85ebca6b) ^ high, 0x9e3779b1) >>> shift;
      const count = uses[slot] ?? 0;
      if (counting) {
        if (count < 0xffff) uses[slot] = count + 1;
        continue;
      }
      const anchor = i + 1 - width;
      const score = (BIT_COUNTS[telling] ?? 0) - (31 - Math.clz32(count)) / 2;
      if (score <= (scores[anchor % stride] ?? 0)) continue;
      scores[anchor % stride] = score;
      anchors[anchor % stride] = anchor;
    }
  }
}

const BIT_COUNTS = new Uint8Array(256).map((_, bits) => bits.toString(2).replaceAll("0", "").length);

/** Moves patterns from `rest` to a new table, if enough of them fit it. */
function takeTable(rest: Members, shape: Shape, filtered: number): Table[] {
  if (rest.size <= filtered) return [];
  const chooser = new KeyChooser(rest, shape);
  const keys: number[] = [];
  const taken: number[] = [];
  for (const [index, pattern] of rest) if (chooser.choose(index, pattern, keys)) taken.push(index);
  if (taken.length <= filtered / 2) return [];
  for (const index of taken) rest.delete(index);
  return [tableOf(chooser.mask, shape.stride, keys)];
}

/** One table of narrower keys at every fourth place, where that spares a second pass for the shorter patterns. */
function tableForAll(patterns: readonly Pattern[], filtered: number): Table[] {
  if (4 * patterns.length > SMALL_TABLE_KEYS) return [];
  const width = Math.min(...patterns.map(longestRun)) - 3;
  if (width < NARROWEST_KEY || width >= 8) return [];
  const rest: Members = new Map(patterns.entries());
  const tables = takeTable(rest, { width, stride: 4, leastScore: 1 }, filtered);
  return rest.size === 0 ? tables : [];
}

/** Long patterns allow a table that looks at every fourth place. The shortest of the others decides their table. */
export function fillTables(patterns: readonly Pattern[], avx2: boolean): { tables: Table[]; rest: Members } {
  const fewLong = avx2 ? FILTERED.long : FILTERED.withoutAvx2;
  const single = tableForAll(patterns, fewLong);
  if (single.length > 0) return { tables: single, rest: new Map() };
  const rest: Members = new Map(patterns.entries());
  const long = takeTable(rest, { width: 8, stride: 4, leastScore: 1 }, fewLong);
  const few = avx2 ? FILTERED.short : FILTERED.withoutAvx2;
  const shortest = Math.min(9, ...[...rest.values()].map(longestRun).filter((run) => run >= 4));
  const left = new Map(rest);
  const medium = shortest >= 6 ? takeTable(left, { width: shortest - 1, stride: 2, leastScore: 0 }, few) : [];
  // Every other place is worth a table only if that saves the one for every place.
  if (medium.length > 0 && left.size <= few) return { tables: [...long, ...medium], rest: left };
  const short = takeTable(rest, { width: Math.min(8, shortest), stride: 1, leastScore: -Number.MAX_VALUE }, few);
  return { tables: [...long, ...short], rest };
}

/** Tables for short patterns and those full of wildcards, where many have the same four masks at their anchors. */
export function tablesByMask(
  rest: Members,
  anchors: ReadonlyMap<number, number>,
): { table: Table; members: number[] }[] {
  const anchorOf = (index: number): number => anchors.get(index) ?? 0;
  const groups = Map.groupBy(rest, ([index, { mask, sets }]) => (sets ? 0 : wordAt(mask, anchorOf(index))));
  return [...groups]
    .filter(([mask, group]) => mask !== 0 && group.length >= SAME_MASK)
    .map(([mask, group]) => {
      const keys = group.flatMap(([index, { bytes }]) => {
        const anchor = anchorOf(index);
        return [wordAt(bytes, anchor) & mask, 0, index | (anchor << 16), 0];
      });
      return { table: tableOf([mask, 0], 1, keys), members: group.map(([index]) => index) };
    });
}
