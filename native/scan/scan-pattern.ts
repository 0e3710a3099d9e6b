/** Matches where `(data & mask) == (bytes & mask)`. */
export interface Pattern {
  readonly bytes: Uint8Array;
  readonly mask: Uint8Array;
  /**
   * Makes it match any unsigned integer of 1, 2, 4 or 8 bytes from `bytes` to this much above. A search cannot mix such
   * intervals with other patterns.
   */
  readonly span?: bigint;
  /** Each byte must also be in its set. `patternOfSets` makes such a pattern. */
  readonly sets?: readonly ByteSet[];
}

/** 256 flags, each 0 or 1. What is worked out about a set is kept by its identity, so share equal ones. */
export type ByteSet = Uint8Array;

export const valueAt = ({ bytes, mask }: Pattern, offset: number): number => (bytes[offset] ?? 0) & (mask[offset] ?? 0);

export const matchesZeroes = (pattern: Pattern): boolean =>
  pattern.sets?.every((set) => set[0]) ?? pattern.bytes.every((_, i) => valueAt(pattern, i) === 0);

export const longestOf = (patterns: readonly Pattern[]): number =>
  patterns.reduce((longest, { bytes }) => Math.max(longest, bytes.length), 0);

interface Masked {
  readonly value: number;
  readonly mask: number;
  readonly isExact: boolean;
}

const maskedSets = new WeakMap<ByteSet, Masked>();

/** The bits that all the bytes of a set share. */
function masked(set: ByteSet): Masked {
  const value = Math.max(0, set.indexOf(1));
  const mask = set.reduce((shared, flag, byte) => (flag ? shared & ~(byte ^ value) : shared), 0xff);
  return { value, mask, isExact: set.every((flag, byte) => flag || (byte ^ value) & mask) };
}

/** Matches a byte of each set in turn. */
export function patternOfSets(sets: readonly ByteSet[]): Pattern {
  const parts = sets.map((set) => maskedSets.getOrInsertComputed(set, masked));
  const bytes = Uint8Array.from(parts, ({ value }) => value);
  const mask = Uint8Array.from(parts, (part) => part.mask);
  return parts.every(({ isExact }) => isExact) ? { bytes, mask } : { bytes, mask, sets };
}
