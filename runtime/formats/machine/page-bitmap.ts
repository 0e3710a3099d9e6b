// A bit for each page of a machine, lowest first, in a dump that stores only the marked pages.

const WORD_BITS = 32;
/** How many words share a running count. */
const GROUP_WORDS = 32;

function onesIn(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

const below = (bit: number): number => ~(-1 << bit);

export class PageBitmap {
  /** Of marked pages. */
  readonly count: number = 0;
  /** Of pages, marked or not. */
  readonly length: number;
  private readonly words: Int32Array;
  private readonly countsBefore: Uint32Array;

  /** Takes over `bytes`, a whole buffer of whole words, and drops the marks outside a range of pages. */
  constructor(bytes: Uint8Array, [first, end]: readonly [number, number] = [0, Number.POSITIVE_INFINITY]) {
    const words = new Int32Array(bytes.buffer);
    this.words = words;
    this.length = words.length * WORD_BITS;
    this.countsBefore = new Uint32Array(Math.ceil(words.length / GROUP_WORDS));
    for (let index = 0; index < words.length; index++) {
      const page = index * WORD_BITS;
      let word = page + WORD_BITS <= first || page >= end ? 0 : (words[index] ?? 0);
      if (first > page) word &= ~below(first - page);
      if (end < page + WORD_BITS) word &= below(end - page);
      words[index] = word;
      if (index % GROUP_WORDS === 0) this.countsBefore[index / GROUP_WORDS] = this.count;
      this.count += onesIn(word);
    }
  }

  has(page: number): boolean {
    return page < this.length && (((this.words[page >>> 5] ?? 0) >>> page) & 1) === 1;
  }

  /** How many marked pages lie below one that is in the bitmap. */
  rank(page: number): number {
    const last = page >>> 5;
    const group = Math.floor(last / GROUP_WORDS);
    let count = this.countsBefore[group] ?? 0;
    for (let index = group * GROUP_WORDS; index < last; index++) count += onesIn(this.words[index] ?? 0);
    return count + onesIn((this.words[last] ?? 0) & below(page));
  }

  /** Where the pages from `first` on stop being marked as it is, or else `end`. */
  runEnd(first: number, end: number): number {
    const flip = this.has(first) ? -1 : 0;
    for (let page = first; page < Math.min(end, this.length); page += WORD_BITS - (page % WORD_BITS)) {
      const others = ((this.words[page >>> 5] ?? 0) ^ flip) >>> page;
      if (others) return Math.min(end, page + 31 - Math.clz32(others & -others));
    }
    return flip ? Math.min(end, this.length) : end;
  }

  /** Each run of marked pages, as its first page and its end. */
  *runs(): Generator<readonly [number, number]> {
    for (let page = 0; page < this.length; ) {
      const end = this.runEnd(page, this.length);
      if (this.has(page)) yield [page, end];
      page = end;
    }
  }
}
