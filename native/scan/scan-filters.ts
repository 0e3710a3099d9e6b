import type { Pattern } from "./scan-pattern";

/** How many adjacent bytes of each pattern a filter tests. */
export const PROBES = 4;
const BUCKETS = 8;

/** Patterns that share a test. It passes any mixture of their nibbles, so who shares with whom matters. */
export interface Bucket {
  /** Sets of 16 bits: the low nibbles that pass at each probe, then the high nibbles. */
  nibbles: readonly number[];
  readonly members: number[];
}

/** Buckets that are tested together, in one run over a block. */
export type Filter = readonly Bucket[];

/** Roughly the cycles per byte that a further filter costs, for each pattern that it takes in. */
const FURTHER_FILTER_COST = 0.015;

/** Older filters are full enough, and trying them all would take quadratic time. */
const OPEN_FILTERS = 4;

function nibblesOf({ bytes, mask, sets }: Pattern, anchor: number): number[] {
  return Array.from({ length: 2 * PROBES }, (_, i) => {
    const shift = i < PROBES ? 0 : 4;
    const offset = anchor + (i % PROBES);
    const flags = sets?.[offset];
    if (flags) return flags.reduce((set, flag, byte) => set | (flag << ((byte >> shift) & 15)), 0);
    const care = ((mask[offset] ?? 0) >> shift) & 15;
    const value = ((bytes[offset] ?? 0) >> shift) & care;
    let set = 0;
    for (let nibble = 0; nibble < 16; nibble++) if ((nibble & care) === value) set |= 1 << nibble;
    return set;
  });
}

function sizeOf(set: number): number {
  let size = 0;
  for (let rest = set; rest; rest &= rest - 1) size++;
  return size;
}

/** Roughly the cycles per byte spent on what a bucket passes, in random bytes, zeroes and runs of 0xff. */
function costOf(nibbles: readonly number[], members: number): number {
  const random = nibbles.reduce((chance, set) => (chance * sizeOf(set)) / 16, 1);
  const everywhere = nibbles.reduce((common, set) => common & set);
  return (random + (everywhere & 1 ? 0.3 : 0) + (everywhere >> 15 ? 0.01 : 0)) * (30 + 4 * members);
}

const union = (a: readonly number[], b: readonly number[]): number[] => a.map((set, i) => set | (b[i] ?? 0));
const emptyBucket = (): Bucket => ({ nibbles: Array(2 * PROBES).fill(0), members: [] });

/** Puts each pattern that has an anchor in the bucket where it adds least cost, or in a new filter if that is cheaper. */
export function fillFilters(patterns: readonly Pattern[], anchors: ReadonlyMap<number, number>): Filter[] {
  const filters: Filter[] = [];
  for (const [index, pattern] of patterns.entries()) {
    const anchor = anchors.get(index);
    if (anchor === undefined) continue;
    const own = nibblesOf(pattern, anchor);
    let best: Bucket | undefined;
    let bestCost = costOf(own, 1) + FURTHER_FILTER_COST;
    for (const bucket of filters.slice(-OPEN_FILTERS).flat()) {
      const { nibbles, members } = bucket;
      const added = costOf(union(nibbles, own), members.length + 1) - costOf(nibbles, members.length);
      if (added >= bestCost) continue;
      best = bucket;
      bestCost = added;
    }
    if (!best) {
      best = emptyBucket();
      filters.push([best, ...Array.from({ length: BUCKETS - 1 }, emptyBucket)]);
    }
    best.nibbles = union(best.nibbles, own);
    best.members.push(index);
  }
  return filters;
}
