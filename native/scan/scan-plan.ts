import { type Bucket, type Filter, fillFilters, PROBES } from "./scan-filters";
import { fillTables, KEY_SIZE, type Table, tablesByMask } from "./scan-keys";
import { longestOf, matchesZeroes, type Pattern, valueAt } from "./scan-pattern";

// The sizes in scan.h.
export const MAX_PATTERNS = 10_000;
const MAX_PATTERN_BYTES = 4096;
const PATTERN_SIZE = 24;
const FILTER_SIZE = 168;
const TABLE_SIZE = 40;
const SET_SIZE = 32;
const PATTERNS_AT = 40;

/** Up to this many patterns, a pass for each beats one filter for all. */
const FEW_PATTERNS = 3;

/** More than any product of chances. */
const FITS_ZEROES = 100;

type Chance = (pattern: Pattern, offset: number) => number;

/** Guesses how often memory fits a pattern's byte. What the patterns repeat, such as a prefix, memory may repeat too. */
function chanceModel(patterns: readonly Pattern[], bySets: boolean): Chance {
  const counts = new Uint32Array(256);
  let total = 16;
  for (const { bytes, mask } of patterns) {
    for (let i = 0; i < bytes.length; i++) {
      const byte = bytes[i] ?? 0;
      if (mask[i] === 0xff) counts[byte] = (counts[byte] ?? 0) + 1;
    }
    total += bytes.length;
  }
  const frequencies = Array.from(counts, (count, byte) => {
    const usual = byte === 0 ? 0.3 : byte === 0xff ? 0.03 : byte < 0x80 ? 0.002 : 0.001;
    return usual + (0.3 * Math.max(0, count - 1)) / total;
  });
  const known = new Map<number, number>();
  const ofSets = new Map<Uint8Array, number>();
  // A filter passes any mixture of a set's nibbles: for \s, that includes zero.
  const ofSet = (set: Uint8Array): number => {
    const low = set.reduce((all, flag, byte) => all | (flag << (byte & 15)), 0);
    const high = set.reduce((all, flag, byte) => all | (flag << (byte >> 4)), 0);
    return frequencies.reduce((sum, own, byte) => sum + own * ((low >> (byte & 15)) & (high >> (byte >> 4)) & 1), 0);
  };
  return (pattern, offset) => {
    const set = bySets ? pattern.sets?.[offset] : undefined;
    if (set) return ofSets.getOrInsertComputed(set, ofSet);
    const mask = pattern.mask[offset] ?? 0;
    const value = valueAt(pattern, offset);
    if (mask === 0xff) return frequencies[value] ?? 1;
    return known.getOrInsertComputed((mask << 8) | value, () =>
      frequencies.reduce((sum, frequency, byte) => ((byte & mask) === value ? sum + frequency : sum), 0),
    );
  };
}

/** The offset of the rarest `width` bytes. Much of memory is zero, so bytes that fit zeroes come last: filters rely on it. */
function rarest(pattern: Pattern, width: number, chance: Chance, except = -1): number {
  let best = 0;
  let bestScore = Number.POSITIVE_INFINITY;
  for (let offset = 0; offset + width <= pattern.bytes.length; offset++) {
    let product = 1;
    let bits = 0;
    for (let i = offset; i < offset + width; i++) {
      product *= chance(pattern, i);
      bits |= valueAt(pattern, i) | Number(pattern.sets?.[i]?.[0] === 0);
    }
    const score = bits === 0 && except < 0 ? product + FITS_ZEROES : product;
    if (score >= bestScore || offset === except) continue;
    best = offset;
    bestScore = score;
  }
  return best;
}

function writeFilter(plan: Buffer, at: number, filter: Filter, anchors: ReadonlyMap<number, number>): void {
  const writeBucket = ({ nibbles, members }: Bucket, bucket: number): void => {
    for (let entry = 0; entry < nibbles.length * 16; entry++) {
      const fits = ((nibbles[entry >> 4] ?? 0) >> (entry & 15)) & 1;
      plan[at + entry] = plan.readUInt8(at + entry) | (fits << bucket);
    }
    plan.writeInt32LE(members[0] ?? -1, at + 128 + 4 * bucket);
    for (const [place, index] of members.entries())
      plan.writeInt32LE(members[place + 1] ?? -1, PATTERNS_AT + index * PATTERN_SIZE + 16);
  };
  filter.forEach(writeBucket);
  const own = filter.flatMap(({ members }) => members.map((index) => anchors.get(index) ?? 0));
  plan.writeUInt32LE(Math.min(...own), at + 160);
  plan.writeUInt32LE(Math.max(...own), at + 164);
}

function check(patterns: readonly Pattern[], alignment: number): void {
  if (patterns.length < 1 || patterns.length > MAX_PATTERNS)
    throw new RangeError(`A search takes 1 to ${MAX_PATTERNS} patterns`);
  if (
    patterns.some(
      ({ bytes, mask }) => !bytes.length || bytes.length > MAX_PATTERN_BYTES || mask.length !== bytes.length,
    )
  )
    throw new RangeError(`A pattern has 1 to ${MAX_PATTERN_BYTES} bytes, and a mask of the same length`);
  if (!Number.isSafeInteger(alignment) || alignment < 1 || 2 ** Math.round(Math.log2(alignment)) !== alignment)
    throw new RangeError("The alignment must be a power of two");
}

/** Memory that is laid out in the order it is asked for. */
class Layout {
  private readonly writers: ((plan: Buffer) => void)[] = [];
  private size = 0;

  /** Returns where the part will lie. */
  add(size: number, write?: (plan: Buffer, at: number) => void): number {
    const at = this.size;
    this.size += 8 * Math.ceil(size / 8);
    if (write) this.writers.push((plan) => write(plan, at));
    return at;
  }

  build(): Buffer {
    const plan = Buffer.alloc(this.size);
    for (const write of this.writers) write(plan);
    return plan;
  }
}

function writeFields(plan: Buffer, at: number, fields: readonly number[]): void {
  new Uint32Array(plan.buffer, plan.byteOffset + at, fields.length).set(fields);
}

function addWords(layout: Layout, { bytes, mask, span }: Pattern, areIntervals: boolean): number {
  return layout.add(16 * Math.ceil(bytes.length / 8), (plan, start) => {
    for (let i = 0; i < bytes.length; i++) {
      const at = start + 16 * (i >> 3) + (i & 7);
      plan[at] = (bytes[i] ?? 0) & (mask[i] ?? 0);
      plan[at + 8] = mask[i] ?? 0;
    }
    if (areIntervals) plan.writeBigUInt64LE(span ?? 0n, start + 8);
  });
}

const packed = new WeakMap<Uint8Array, Uint8Array>();

function addSets(layout: Layout, sets: readonly Uint8Array[]): number {
  const pack = (set: Uint8Array): Uint8Array =>
    new Uint8Array(SET_SIZE).map((_, i) => set.subarray(8 * i, 8 * i + 8).reduce((all, flag, k) => all | (flag << k)));
  return layout.add(SET_SIZE * sets.length, (plan, at) => {
    for (const [i, set] of sets.entries()) plan.set(packed.getOrInsertComputed(set, pack), at + SET_SIZE * i);
  });
}

function addTables(layout: Layout, tables: readonly Table[]): number {
  const start = layout.add(TABLE_SIZE * tables.length);
  for (const [index, { mask, stride, bits, keys, greatestAnchor }] of tables.entries()) {
    const count = keys.length / (KEY_SIZE / 4);
    const keysAt = layout.add(KEY_SIZE * count, (plan, at) => writeFields(plan, at, keys));
    const indexes = [0, 1, 2].map(() => layout.add(1 << bits));
    const fields = [...mask, stride, bits, count, greatestAnchor, keysAt, ...indexes];
    layout.add(0, (plan) => writeFields(plan, start + index * TABLE_SIZE, fields));
  }
  return start;
}

interface Strategy {
  readonly tables: readonly Table[];
  readonly filters: readonly Filter[];
  /** Of the patterns that are in no table. */
  readonly anchors: ReadonlyMap<number, number>;
  readonly seconds?: readonly number[];
}

/** A pass for each of a few patterns; else hash tables for what has good keys, and nibble filters for the rest. */
function chooseStrategy(patterns: readonly Pattern[], areIntervals: boolean, avx2: boolean): Strategy {
  // The masks of a class let through too much for a test of two bytes, and so do the zeroes of UTF-16.
  const hasPair = ({ sets, mask, bytes }: Pattern): boolean =>
    !sets || mask.filter((bits, at) => (bits & 0xdf) === 0xdf && bytes[at] !== 0).length >= 2;
  if (areIntervals || (patterns.length <= FEW_PATTERNS && patterns.every(hasPair))) {
    const chance = chanceModel(patterns, false);
    const anchors = new Map(patterns.map((pattern, index) => [index, rarest(pattern, 1, chance)]));
    const seconds = patterns.map((pattern, index) => rarest(pattern, 1, chance, anchors.get(index)));
    return { tables: [], filters: [], anchors, seconds };
  }
  const { tables, rest } = fillTables(patterns, avx2);
  const chance = chanceModel([...rest.values()], true);
  const anchors = new Map([...rest].map(([index, pattern]) => [index, rarest(pattern, PROBES, chance)]));
  for (const { table, members } of tablesByMask(rest, anchors)) {
    tables.push(table);
    for (const index of members) anchors.delete(index);
  }
  return { tables, filters: fillFilters(patterns, anchors), anchors };
}

export interface PlanOptions {
  readonly alignment: number;
  readonly avx2: boolean;
  readonly coarse: boolean;
}

/** Compiles patterns into a `struct plan` of scan.h. */
export function compilePlan(patterns: readonly Pattern[], { alignment, avx2, coarse }: PlanOptions): Uint8Array {
  check(patterns, alignment);
  const areIntervals = patterns.some(({ span }) => span !== undefined);
  const { tables, filters, anchors, seconds } = chooseStrategy(patterns, areIntervals, avx2);

  const layout = new Layout();
  layout.add(PATTERNS_AT + PATTERN_SIZE * patterns.length);
  const fields: number[] = [];
  for (const [index, pattern] of patterns.entries()) {
    const wordsAt = addWords(layout, pattern, areIntervals);
    const setsAt = pattern.sets ? addSets(layout, pattern.sets) : 0;
    fields.push(pattern.bytes.length, wordsAt, anchors.get(index) ?? 0, seconds?.[index] ?? 0, 0, setsAt);
  }
  const filtersAt = layout.add(FILTER_SIZE * filters.length);
  const tablesAt = addTables(layout, tables);

  const plan = layout.build();
  writeFields(plan, 0, [patterns.length, longestOf(patterns), filters.length, filtersAt, tables.length, tablesAt]);
  plan.set([avx2, areIntervals, coarse, patterns.some(matchesZeroes)].map(Number), 24);
  plan.writeBigUInt64LE(BigInt(alignment), 32);
  writeFields(plan, PATTERNS_AT, fields);
  for (const [index, filter] of filters.entries()) writeFilter(plan, filtersAt + index * FILTER_SIZE, filter, anchors);
  return plan;
}
