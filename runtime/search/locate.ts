// Finds, on every core, the places that a slower engine must look at.
import { type BatchRequest, scanBatches } from "../../native/scan/scan";
import type { Call } from "../contract";
import { type AddressSpace, earlier, type Span } from "../memory/address-space";
import type { Coverage } from "./coverage";

export { COARSE_BYTES } from "../../native/scan/scan";

export interface Locating extends Pick<BatchRequest, "patterns" | "coarse"> {
  readonly space: AddressSpace;
  readonly coverage: Coverage;
  readonly call: Call;
  /** By default, those of `coverage`. */
  readonly extents?: BatchRequest["extents"];
}

/** Ascending, and valid until the next step is asked for. */
export interface Located {
  readonly addresses: BigUint64Array;
  readonly patternIndexes: Uint32Array;
  /** In scope, but not readable. */
  readonly holes: readonly Span[];
  /** Every match and hole that starts below this has been given. */
  readonly settled: bigint;
}

/** Accounts for the scope in `coverage` as it goes, so bytes that are read again must not be counted. */
export async function* locate(search: Locating): AsyncGenerator<Located, void> {
  const { patterns, coarse, space, coverage, call, extents = coverage.extents(space) } = search;
  let settled = 0n;
  let counted = 0;
  for await (const batch of scanBatches({ extents, patterns, coarse, alignment: 1, signal: call.signal })) {
    const { task, addresses, patternIndexes, endsTask } = batch;
    const holes: Span[] = [];
    for (let i = 0; i < batch.holes.length; i += 2) {
      const start = batch.holes[i] ?? task.end;
      const end = earlier(start + (batch.holes[i + 1] ?? 0n), task.end);
      if (start >= end) break;
      holes.push({ start, end });
      coverage.miss(start, Number(end - start));
      counted += Number(end - start);
    }
    if (endsTask) {
      coverage.scanned += task.length - counted;
      counted = 0;
      call.progress(coverage.scanned + coverage.missed, coverage.total);
    }
    settled = endsTask ? task.end : (addresses.at(-1) ?? settled);
    yield { addresses, patternIndexes, holes, settled };
  }
  yield { addresses: new BigUint64Array(), patternIndexes: new Uint32Array(), holes: [], settled: 2n ** 64n };
}
