// Cuts a search's scope into what YARA rules see as files, and sorts the places of their literals into those.
import { limits } from "../../../generated/limits";
import { earlier, later, type Span } from "../../memory/address-space";
import type { YaraString } from "./yara-rules";

/** How much a part of a split region repeats of the one before. */
export const OVERLAP_BYTES = 64 << 10;
/** How much of two adjacent regions is looked at for a string that spans them. */
export const SEAM_BYTES = 2 * limits.yara_match_bytes;

/** Readable and contiguous. */
export interface Stretch {
  readonly address: bigint;
  /** How many bytes of the scope lie before it. Unlike an address, this fits a number. */
  readonly position: number;
  readonly length: number;
}

export interface Window extends Stretch {
  /** Whether it starts, and whether it ends, a run of readable memory in one region. */
  readonly first: boolean;
  readonly last: boolean;
  /** Its start with what comes before, as where .bss leaves its file's last page. The two meet at offset `at`. */
  readonly seam?: Stretch & { readonly at: number };
}

/** Follows ascending addresses through the scope. */
export class ScopeCursor {
  private index = 0;
  private base = 0;

  constructor(private readonly ranges: readonly Span[]) {}

  /** The first range that ends above the address. */
  rangeFrom(address: bigint): Span | undefined {
    for (let range = this.ranges[this.index]; range; range = this.ranges[++this.index]) {
      if (range.end > address && range.end > range.start) return range;
      this.base += Math.max(0, Number(range.end - range.start));
    }
    return undefined;
  }

  positionOf(address: bigint): number {
    const start = this.rangeFrom(address)?.start ?? address;
    return this.base + Number(address - start);
  }
}

export class WindowCutter {
  private readonly scope: ScopeCursor;
  private holes: Span[] = [];
  private next = 0n;
  private first = true;
  /** The readable memory, across regions, that ends with the last window. */
  private readable = { start: 0n, end: -1n };

  constructor(ranges: readonly Span[]) {
    this.scope = new ScopeCursor(ranges);
  }

  /** Takes more holes, and yields the windows that are certain once all holes below `settled` are known. */
  *cut(holes: readonly Span[], settled: bigint): Generator<Window> {
    const pending = this.holes.concat(holes);
    let passed = 0;
    for (let range = this.scope.rangeFrom(this.next); range; range = this.scope.rangeFrom(this.next)) {
      const address = later(this.next, range.start);
      const hole = pending[passed];
      if (hole && hole.start <= address) {
        this.next = later(address, hole.end);
        passed++;
        continue;
      }
      const runEnd = earlier(range.end, hole?.start ?? range.end);
      const end = earlier(runEnd, address + BigInt(limits.yara_region_bytes));
      const last = end === runEnd;
      if (last ? settled < end : settled <= end) break;
      yield this.window(address, Number(end - address), last);
      this.next = last ? end : end - BigInt(OVERLAP_BYTES);
      this.first = last;
    }
    this.holes = pending.slice(passed);
  }

  private window(address: bigint, length: number, last: boolean): Window {
    const { first } = this;
    const position = this.scope.positionOf(address);
    const start = first && this.readable.end !== address ? address : this.readable.start;
    this.readable = { start, end: address + BigInt(length) };
    const at = first ? Math.min(SEAM_BYTES, Number(address - start)) : 0;
    if (at === 0) return { address, position, length, first, last };
    const seam = {
      address: address - BigInt(at),
      position: position - at,
      length: at + Math.min(length, SEAM_BYTES),
      at,
    };
    return { address, position, length, first, last, seam };
  }
}

/** From the first to the last of some places where a literal starts. */
export type Places = [first: number, last: number];

const JOINED_GAP = 128;
const MANY_PLACES = 1 << 18;

/** Where each string's literals lie, by position. */
export class LiteralPlaces {
  private readonly places = new Map<YaraString, Places[]>();
  private count = 0;

  add(string: YaraString, position: number): void {
    const own = this.places.getOrInsertComputed(string, () => []);
    const latest = own.at(-1);
    // The more there are, the farther apart they are joined, which bounds their number.
    if (latest && position - latest[1] <= JOINED_GAP + own.length / 32 + Math.max(0, this.count - MANY_PLACES)) {
      latest[1] = position;
      return;
    }
    own.push([position, position]);
    this.count++;
  }

  /** For each stretch, the places in it, as offsets. Both the starts and the ends of the stretches must ascend. */
  within(stretches: readonly Stretch[]): Map<YaraString, Places[]>[] {
    const found = stretches.map(() => new Map<YaraString, Places[]>());
    const endOf = (index: number): number => (stretches[index]?.position ?? Infinity) + (stretches[index]?.length ?? 0);
    for (const [string, own] of this.places) {
      let lowest = 0;
      for (const [first, last] of own) {
        while (endOf(lowest) <= first) lowest++;
        for (let at = lowest, stretch = stretches[at]; stretch && stretch.position <= last; stretch = stretches[++at]) {
          const { position, length } = stretch;
          const offsets: Places = [Math.max(0, first - position), Math.min(length - 1, last - position)];
          found[at]?.getOrInsertComputed(string, () => []).push(offsets);
        }
      }
    }
    return found;
  }

  dropBelow(position: number): void {
    this.count = 0;
    for (const [string, own] of this.places) {
      const kept = own.filter(([, last]) => last >= position);
      this.count += kept.length;
      if (kept.length > 0) this.places.set(string, kept);
      else this.places.delete(string);
    }
  }
}
