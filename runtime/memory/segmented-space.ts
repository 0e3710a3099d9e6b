import { readSync } from "node:fs";
import type { StoredRange } from "./address-space";
import {
  type AddressSpace,
  byStart,
  type Extent,
  earlier,
  type FaultReason,
  later,
  type ReadResult,
  type Region,
  regionsWithin,
  type Span,
} from "./address-space";
import type { StoredFile } from "./stored-files";

type Backing =
  | { readonly kind: "file"; readonly file: Pick<StoredFile, "descriptor">; readonly offset: number }
  | { readonly kind: "zeroes" }
  | { readonly kind: "missing"; readonly reason: FaultReason; readonly detail?: string };

/** Addresses whose bytes lie together. */
export type Run = Span & Backing;

const NOT_CAPTURED: Backing = { kind: "missing", reason: "not_captured" };
// Sizes and their sums leave as JSON numbers.
const MOST_BYTES = 2n ** 52n;

/** Dumps store some memory twice: a vmcore the kernel's text, a minidump the code that two threads are in. */
export function withoutRepeats(ranges: readonly StoredRange[]): StoredRange[] {
  let reached = 0n;
  return ranges.toSorted(byStart).flatMap(({ start, end, offset }) => {
    const from = later(start, reached);
    if (end <= from) return [];
    reached = end;
    return [{ start: from, end, offset: offset + Number(from - start) }];
  });
}

/** Sorts spans that a file declares, and drops those that overlap an earlier one or cannot exist. */
export function soundSpans<Item extends Span>(spans: readonly Item[]): Item[] {
  let [reached, total] = [0n, 0n];
  return spans.toSorted(byStart).filter(({ start, end }) => {
    if (start < reached || end <= start || end >= 2n ** 64n || total + end - start > MOST_BYTES) return false;
    reached = end;
    total += end - start;
    return true;
  });
}

/** Memory made of ranges of files. Both lists are sorted, without overlaps. What no run covers was not captured. */
export class SegmentedSpace implements AddressSpace {
  constructor(
    private readonly layout: readonly Region[],
    private readonly runs: readonly Run[],
    /** Why a read outside every region fails. A dump that does not list them all cannot say `unmapped`. */
    private readonly gapReason: FaultReason = "unmapped",
  ) {}

  regions(): readonly Region[] {
    return this.layout;
  }

  read(address: bigint, length: number): ReadResult {
    const bytes = new Uint8Array(length);
    let done = 0;
    const stop = (reason: FaultReason, detail?: string): ReadResult => ({
      bytes: bytes.subarray(0, done),
      fault: { address: address + BigInt(done), reason, ...(detail && { detail }) },
    });
    for (const run of this.runsWithin(address, address + BigInt(length))) {
      if (run.start !== address + BigInt(done)) break;
      if (run.kind === "missing") return stop(run.reason, run.detail);
      const wanted = Number(run.end - run.start);
      const count = run.kind === "file" ? readSync(run.file.descriptor(), bytes, done, wanted, run.offset) : wanted;
      done += count;
      if (count < wanted) return stop("not_captured");
    }
    return done === length ? { bytes } : stop(this.gapReason);
  }

  *extents(start: bigint, end: bigint): Generator<Extent> {
    for (const run of this.runsWithin(start, end)) {
      const range = { address: run.start, length: Number(run.end - run.start) };
      if (run.kind === "file") yield { ...range, kind: "file", fd: run.file.descriptor(), offset: run.offset };
      else if (run.kind === "zeroes") yield { ...range, kind: "zeroes" };
      else yield { ...range, kind: "missing", reason: run.reason };
    }
  }

  /** Runs cut to cover exactly the mapped part of a range. */
  private *runsWithin(start: bigint, end: bigint): Generator<Run> {
    for (const mapped of regionsWithin(this.layout, start, end)) {
      let next = mapped.from;
      for (const { region: run, from, to } of regionsWithin(this.runs, mapped.from, mapped.to)) {
        if (from > next) yield { ...NOT_CAPTURED, start: next, end: from };
        if (run.kind === "file") yield { ...run, start: from, end: to, offset: run.offset + Number(from - run.start) };
        else yield { ...run, start: from, end: to };
        next = to;
      }
      if (next < mapped.to) yield { ...NOT_CAPTURED, start: next, end: mapped.to };
    }
  }
}

/** The runs for a span that a file stores from `offset`. A file that is cut short lacks the end. */
export function storedRuns({ start, end }: Span, file: StoredFile, offset: number): Run[] {
  const held = BigInt(Math.max(0, file.size - offset));
  const cut = earlier(start + held, end);
  const runs: Run[] = [
    { start, end: cut, kind: "file", file, offset },
    { start: cut, end, kind: "missing", reason: "not_captured", detail: "the file is cut short" },
  ];
  return runs.filter((run) => run.end > run.start);
}
