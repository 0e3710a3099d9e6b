import { pacer } from "../../runtime/support/pacing";
import type { Extent } from "../extent";
import { longestOf, matchesZeroes, type Pattern } from "./scan-pattern";
import { compilePlan } from "./scan-plan";
import { type Batch, ScanPool, scanCapabilities } from "./scan-pool";
import { lengthBelow, TaskCutter } from "./scan-tasks";

export { type Pattern, scanCapabilities };

/** How many starts one address of a coarse search stands for. */
export const COARSE_BYTES = 64;

export interface BatchRequest {
  /** Ascending. They are taken only as fast as they are searched. */
  readonly extents: Iterable<Extent>;
  readonly patterns: readonly Pattern[];
  /** A power of two; matches start only at its multiples. */
  readonly alignment: number;
  readonly signal: AbortSignal;
  /** Gives only addresses within `COARSE_BYTES` of which some match starts, however many do. */
  readonly coarse?: boolean;
  /** Forces the fallback for processors without AVX2. */
  readonly portable?: boolean;
}

export interface ScanRequest extends BatchRequest {
  readonly maxMatches: number;
  /** In ascending (address, pattern) order, in bounded batches; the arrays are valid only during the call. */
  onMatches(addresses: BigUint64Array, patternIndexes: Uint32Array): void;
  /** Counts scanned and skipped bytes alike. */
  onProgress?(bytesDone: number): void;
}

export interface ScanSummary {
  matches: number;
  /** A further match exists beyond `maxMatches`. The byte counts then cover what lies below it. */
  cut: boolean;
  bytesScanned: number;
  bytesSkipped: number;
  /** The first few, merged. */
  skipped: { address: bigint; length: number }[];
}

const LISTED_HOLES = 16;
const POLL_MS = 1;
// Each visit takes a core from a thread, so visits are rarer while the queue is full.
const BUSY_POLL_MS = 6;

function countHoles(summary: ScanSummary, holes: BigUint64Array, end: bigint): void {
  for (let i = 0; i < holes.length; i += 2) {
    const address = holes[i] ?? end;
    if (address >= end) return;
    const length = Math.min(Number(holes[i + 1]), Number(end - address));
    summary.bytesSkipped += length;
    summary.bytesScanned -= length;
    const last = summary.skipped.at(-1);
    if (last && last.address + BigInt(last.length) === address) last.length += length;
    else if (summary.skipped.length < LISTED_HOLES) summary.skipped.push({ address, length });
  }
}

function deliver(batch: Batch, request: ScanRequest, summary: ScanSummary): void {
  const { task, addresses, patternIndexes } = batch;
  const count = Math.min(addresses.length, request.maxMatches - summary.matches);
  if (count > 0) request.onMatches(addresses.subarray(0, count), patternIndexes.subarray(0, count));
  summary.matches += count;
  const excess = addresses[count];
  summary.cut = excess !== undefined;
  countHoles(summary, batch.holes, excess ?? task.end);
  if (!summary.cut && !batch.endsTask) return;
  summary.bytesScanned += excess === undefined ? task.length : lengthBelow(task, excess);
  request.onProgress?.(summary.bytesScanned + summary.bytesSkipped);
}

/** The output of the native threads, in order. They work ahead by a bounded amount while the caller is busy. */
export async function* scanBatches(request: BatchRequest): AsyncGenerator<Batch, void> {
  const { patterns, alignment, signal, coarse = false } = request;
  signal.throwIfAborted();
  const avx2 = !request.portable && scanCapabilities().avx2;
  using pool = new ScanPool(compilePlan(patterns, { alignment, avx2, coarse }));
  const cutter = new TaskCutter(longestOf(patterns) - 1, patterns.some(matchesZeroes));
  using tasks = cutter.cut(request.extents);
  const pause = pacer(signal);
  let allSubmitted = false;
  let eagerUntil = 0;

  while (!(allSubmitted && pool.isEmpty)) {
    await pause();
    for (let steps = 0; steps < 16 && !allSubmitted && pool.hasRoom; steps++) {
      const { done, value } = tasks.next();
      if (value) pool.submit(value);
      allSubmitted = done === true;
    }
    const batch = pool.collect();
    if (batch) {
      const [address = 0n, length = 0n] = batch.holes.subarray(-2);
      if (address + length > batch.task.end) cutter.leapTo(address + length);
      yield batch;
      // A thread with more matches than fit a batch refills it far sooner than a timer fires.
      if (!batch.endsTask) eagerUntil = performance.now() + POLL_MS;
    } else if (allSubmitted ? !pool.isEmpty : !pool.hasRoom) {
      if (performance.now() < eagerUntil) await new Promise(setImmediate);
      else await Bun.sleep(allSubmitted || eagerUntil > 0 ? POLL_MS : BUSY_POLL_MS);
    }
  }
}

/** Searches on native threads. A cut search gives exactly the lowest matches. Rejects with the signal's reason. */
export async function scan(request: ScanRequest): Promise<ScanSummary> {
  const summary: ScanSummary = { matches: 0, cut: false, bytesScanned: 0, bytesSkipped: 0, skipped: [] };
  for await (const batch of scanBatches(request)) {
    deliver(batch, request, summary);
    if (summary.cut) break;
  }
  return summary;
}
