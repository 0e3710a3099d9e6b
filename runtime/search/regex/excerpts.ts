// Chooses what a regex must see. Each run of readable memory is cut into the same windows with a prefilter as without,
// and a window's matches lie wholly in its excerpts, so both ways find the same.
import { limits } from "../../../generated/limits";
import type { ByteSet } from "../../../native/scan/scan-pattern";
import type { Call } from "../../contract";
import { type AddressSpace, type Extent, earlier, later, type Span } from "../../memory/address-space";
import type { Coverage } from "../coverage";
import { COARSE_BYTES, locate } from "../locate";
import { PieceReader, SlidingWindows, type Window } from "../pieces";
import type { Prefilter, Stretch } from "./factors";

export const WINDOW_BYTES = 4 << 20;
/** A match may start in the middle of the overlap, look behind through one half and run on through the other. */
const OVERLAP = 2 * limits.regex_match_bytes;

export interface Source {
  readonly space: AddressSpace;
  readonly coverage: Coverage;
  readonly call: Call;
  readonly windowBytes: number;
}

/** Of its bytes, only those of the excerpts have been read. */
export interface Excerpted extends Window {
  readonly excerpts: readonly (readonly [start: number, end: number])[];
  /** The first place near which a match could pass the regex_match_bytes limit. */
  readonly longAt?: number;
}

/** Every window, whole. Yields `undefined` where the caller may pause. */
export function* wholeWindows({ space, coverage, call, windowBytes }: Source): Generator<Excerpted | undefined> {
  const windows = new SlidingWindows(windowBytes, OVERLAP);
  const whole = (window: Window): Excerpted => ({
    ...window,
    excerpts: [[0, window.bytes.length]],
    longAt: window.bytes.length,
  });
  for (const piece of new PieceReader(space).read(coverage.extents(space))) {
    if (piece.kind === "missing") coverage.miss(piece.address, piece.length);
    else {
      coverage.scanned += piece.length;
      yield* windows.add(piece.address, piece.length, piece.kind === "bytes" ? piece.bytes : undefined).map(whole);
    }
    call.progress(coverage.scanned, coverage.total);
    yield undefined;
  }
  yield* windows.endRun().map(whole);
}

const BLOCK = 1024;
const [UNREAD, READ, LOST] = [0, 1, 2];

/** Reads a window's bytes a second time, and only as they are needed. */
class WindowReader {
  readonly bytes: Uint8Array;
  private readonly blocks: Uint8Array;
  private readonly reader: PieceReader;
  /** As the kernel was given them, since asking again would cost more than the read. */
  private readonly extents: Extent[] = [];
  private address = 0n;
  private length = 0;

  constructor({ space, windowBytes }: Source) {
    this.bytes = new Uint8Array(windowBytes);
    this.blocks = new Uint8Array(Math.ceil(windowBytes / BLOCK));
    this.reader = new PieceReader(space);
  }

  *remember(extents: Iterable<Extent>): Generator<Extent> {
    for (const extent of extents) {
      this.extents.push(extent);
      yield extent;
    }
  }

  forgetBelow(address: bigint): void {
    this.extents.splice(0, this.firstEndingAbove(address));
  }

  moveTo(address: bigint, length: number): void {
    [this.address, this.length] = [address, length];
    this.blocks.fill(UNREAD, 0, Math.ceil(length / BLOCK));
  }

  /** Returns whether all of it could be read. */
  load(start: number, end: number): boolean {
    const { blocks } = this;
    let isWhole = true;
    for (let block = Math.floor(start / BLOCK); block * BLOCK < end; block++) {
      if (blocks[block] === UNREAD) {
        let after = block;
        while (after * BLOCK < end && blocks[after] === UNREAD) blocks[after++] = READ;
        this.read(block * BLOCK, Math.min(after * BLOCK, this.length));
      }
      if (blocks[block] === LOST) isWhole = false;
    }
    return isWhole;
  }

  /** Goes up from `at` over bytes of the set, at most to `limit`. */
  passUp(set: ByteSet, at: number, limit: number): number {
    const { bytes } = this;
    while (at < limit) {
      const stop = Math.min(limit, at - (at % BLOCK) + BLOCK);
      this.load(at, stop);
      for (; at < stop; at++) if (!set[bytes[at] ?? 0]) return at;
    }
    return at;
  }

  /** Goes down likewise, over the bytes below `at`. */
  passDown(set: ByteSet, at: number, limit: number): number {
    const { bytes } = this;
    while (at > limit) {
      const stop = Math.max(limit, at - 1 - ((at - 1) % BLOCK));
      this.load(stop, at);
      for (; at > stop; at--) if (!set[bytes[at - 1] ?? 0]) return at;
    }
    return at;
  }

  private firstEndingAbove(address: bigint): number {
    let [low, high] = [0, this.extents.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const extent = this.extents[middle];
      if (extent && extent.address + BigInt(extent.length) <= address) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private *within(start: bigint, end: bigint): Generator<Extent> {
    for (let index = this.firstEndingAbove(start); ; index++) {
      const extent = this.extents[index];
      if (!extent || extent.address >= end) return;
      const address = later(start, extent.address);
      const skipped = Number(address - extent.address);
      const part = { ...extent, address, length: Math.min(extent.length - skipped, Number(end - address)) };
      if (part.kind === "process" && part.backing)
        yield { ...part, backing: { ...part.backing, offset: part.backing.offset + skipped } };
      else if (part.kind === "file") yield { ...part, offset: part.offset + skipped };
      else yield part.kind === "bytes" ? { ...part, bytes: part.bytes.subarray(skipped) } : part;
    }
  }

  private read(start: number, end: number): void {
    for (const piece of this.reader.read(this.within(this.address + BigInt(start), this.address + BigInt(end)))) {
      const at = Number(piece.address - this.address);
      if (piece.kind === "bytes") this.bytes.set(piece.bytes, at);
      else if (piece.kind === "zeroes") this.bytes.fill(0, at, at + piece.length);
      else this.blocks.fill(LOST, Math.floor(at / BLOCK), Math.ceil((at + piece.length) / BLOCK));
    }
  }
}

/** One read of a window costs about as much as a small read for each this many of its bytes. */
const BYTES_PER_READ = 16 << 10;

/** The matcher goes over this many bytes sooner than it takes another excerpt. */
const JOINED_GAP = 64;
/**
 * A match lies within three passes: up from an earlier place, and down and up from the first place in it. If none is
 * longer than this, it is within the regex_match_bytes limit.
 */
const LONG_PASS = limits.regex_match_bytes / 4;

/** What decides the matches around each of the `places`, where factors start. */
function excerptsAround(
  places: readonly number[],
  length: number,
  reader: WindowReader,
  stretches: readonly Stretch[],
) {
  const upwards = stretches.map(({ set, most }) => ({ set, most, isOpen: !set.includes(0), end: 0 }));
  const downwards = upwards.toReversed();
  if (places.length * BYTES_PER_READ > length) reader.load(0, length);
  const excerpts: [start: number, end: number][] = [];
  let longAt: number | undefined;
  for (const place of places) {
    const last = excerpts.at(-1);
    // Wherever in a match the factor lies, all the stretches from here on reach at least as far as the match does.
    const lowest = last?.[1] ?? 0;
    let start = place;
    for (const { set, most, isOpen } of start > lowest ? downwards : []) {
      const limit = Math.max(lowest, start - most);
      start = isOpen ? limit : reader.passDown(set, start, limit);
    }
    let end = place + COARSE_BYTES;
    for (const stretch of upwards) {
      const limit = Math.min(length, end + stretch.most);
      // It goes on from where it stopped for the last place, so no byte is gone over twice.
      end = stretch.end = stretch.isOpen ? limit : reader.passUp(stretch.set, Math.max(end, stretch.end), limit);
    }
    if (Math.max(place - start, end - place) > LONG_PASS) longAt ??= Math.max(0, place);
    // One more byte decides \b, ^ and $.
    end = Math.min(length, end + 1);
    if (last && start <= last[1] + JOINED_GAP) last[1] = end;
    else excerpts.push([Math.max(0, start - 1), end]);
  }
  return { excerpts, longAt };
}

/** The runs of readable memory in a scope, which shrink as holes become known. */
class Runs {
  private readonly spans: { start: bigint; end: bigint }[] = [];
  private readonly holes: Span[] = [];
  private passedHoles = 0;

  constructor(ranges: readonly Span[]) {
    for (const { start, end } of ranges.toReversed()) {
      const above = this.spans.at(-1);
      if (above?.start === end) above.start = start;
      else this.spans.push({ start, end });
    }
  }

  /** The lowest run. Its end may yet fall. */
  get current(): Span | undefined {
    for (let span = this.spans.at(-1); span; span = this.spans.at(-1)) {
      const hole = this.holes[this.passedHoles];
      if (span.start >= span.end) this.spans.pop();
      else if (!hole || hole.start > span.start) return { ...span, end: earlier(span.end, hole?.start ?? span.end) };
      else {
        span.start = later(span.start, hole.end);
        if (hole.end <= span.end) this.passedHoles++;
      }
    }
    return undefined;
  }

  addHoles(holes: readonly Span[]): void {
    this.holes.splice(0, this.passedHoles);
    this.passedHoles = 0;
    this.holes.push(...holes);
  }

  pass({ end }: Span): void {
    const span = this.spans.at(-1);
    if (span) span.start = end;
  }
}

/** The windows that hold a factor. Yields `undefined` between. */
export async function* filteredWindows(source: Source, filter: Prefilter): AsyncGenerator<Excerpted | undefined> {
  const { space, coverage, call, windowBytes } = source;
  const size = BigInt(windowBytes);
  const stride = BigInt(windowBytes - OVERLAP);
  const reader = new WindowReader(source);
  const runs = new Runs(coverage.scope.ranges);
  const extents = reader.remember(coverage.extents(space));
  const places: bigint[] = [];
  /** From the current run's start to the next window's. */
  let offset = 0n;

  function excerpted(address: bigint, end: bigint, near: readonly bigint[], first: boolean, last: boolean): Excerpted {
    const length = Number(end - address);
    reader.moveTo(address, length);
    const offsets = near.map((place) => Number(place - address));
    const around = excerptsAround(offsets, length, reader, filter.stretches);
    const excerpts = around.excerpts.filter(([from, to]) => {
      if (reader.load(from, to)) return true;
      const lost = Math.min(to - from, coverage.scanned);
      coverage.scanned -= lost;
      coverage.miss(address + BigInt(from), Math.max(1, lost));
      return false;
    });
    return { address, bytes: reader.bytes.subarray(0, length), blank: false, first, last, ...around, excerpts };
  }

  for await (const step of locate({ patterns: filter.patterns, coarse: true, space, coverage, call, extents })) {
    for (const address of step.addresses) places.push(address);
    runs.addHoles(step.holes);
    let passed = 0;
    for (let run = runs.current; run; run = runs.current) {
      const address = run.start + offset;
      const end = earlier(address + size, run.end);
      // A hole that starts just at the end would make this window the last.
      if (step.settled <= end && step.settled < 2n ** 64n) break;
      const lowest = later(run.start, address - BigInt(COARSE_BYTES - 1));
      while ((places[passed] ?? end) < lowest) passed++;
      let after = passed;
      while ((places[after] ?? end) < end) after++;
      const [first, last] = [offset === 0n, end === run.end];
      if (after > passed) yield excerpted(address, end, places.slice(passed, after), first, last);
      if (last) runs.pass(run);
      // Leaps over the windows that end before anything is to be found.
      const quietUntil = earlier(earlier(places[passed] ?? run.end, step.settled), run.end);
      offset = last ? 0n : offset + stride * later(1n, (quietUntil - end) / stride);
    }
    places.splice(0, passed);
    reader.forgetBelow((runs.current?.start ?? 0n) + offset);
    yield undefined;
  }
}
