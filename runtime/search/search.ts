// Runs a query over a target's memory.

import { limits } from "../../generated/limits";
import { type Pattern, type ScanRequest, scan } from "../../native/scan/scan";
import type { Call } from "../contract";
import type { AddressSpace } from "../memory/address-space";
import type { Searchable } from "../targets/target";
import { BLOCK_BITS, BLOCK_BYTES, Candidates, snapshot, type Values } from "./candidates";
import { intervalTest, patternTest, type Test } from "./compare";
import { Coverage, resolveScope, type ScopeRequest } from "./coverage";
import { candidateMatches, Hits, type Outcome, placedRows } from "./hits";
import { narrow } from "./narrow";
import { parseQuery, type Query, type QueryRequest } from "./query";
import type { Unrefinable } from "./refine";

export interface KernelSearch {
  readonly patterns: readonly Pattern[];
  readonly alignment: number;
  readonly space: AddressSpace;
  readonly coverage: Coverage;
  readonly maxMatches: number;
  readonly call: Call;
}

async function run(search: KernelSearch, onMatches: ScanRequest["onMatches"]): Promise<boolean> {
  const { patterns, alignment, space, coverage, maxMatches, call } = search;
  const summary = await scan({
    extents: coverage.extents(space),
    patterns,
    alignment,
    maxMatches,
    signal: call.signal,
    onMatches,
    onProgress: (done) => call.progress(done, coverage.total),
  });
  coverage.scanned = summary.bytesScanned;
  for (const { address, length } of summary.skipped) coverage.miss(address, length);
  // The list of places is bounded; the count is not.
  coverage.missed = summary.bytesSkipped;
  return summary.cut;
}

/** Lists each match with the pattern that made it. Returns whether the search stopped at `maxMatches`. */
export function findHits(search: KernelSearch, into: Hits): Promise<boolean> {
  into.labels.push(...search.patterns.map((_, pattern_index) => ({ pattern_index })));
  return run(search, (addresses, indexes) => into.addPlaces(addresses, indexes));
}

/** Makes each match a candidate that holds `value`. Returns whether the search stopped at `maxMatches`. */
export async function findCandidates(search: KernelSearch, value: Uint8Array, into: Candidates): Promise<boolean> {
  const values: Values = { layout: "uniform", bytes: value };
  const most = BLOCK_BYTES / search.alignment;
  let offsets = new Uint32Array();
  let count = 0;
  let high = 0;
  let low = 0;
  const flush = (): void => {
    if (count === 0) return;
    const address = (BigInt(high) << 32n) | (BigInt(low) << BigInt(BLOCK_BITS));
    if (count === most) into.add({ address, count, values });
    else into.add({ address, count, values, offsets: into.store(offsets.subarray(0, count)) });
    count = 0;
  };
  const cut = await run(search, (addresses) => {
    // Room for a whole block takes megabytes, and would bring on a collection in every search.
    if (offsets.length < Math.min(count + addresses.length, most)) {
      const earlier = offsets;
      offsets = new Uint32Array(Math.min(2 * (count + addresses.length), most));
      offsets.set(earlier);
    }
    // Read as halves, since a BigInt for each of millions of matches would cost more than the scan.
    const halves = new Uint32Array(addresses.buffer, addresses.byteOffset, 2 * addresses.length);
    for (let at = 0; at < halves.length; at += 2) {
      const lower = halves[at] ?? 0;
      const upper = halves[at + 1] ?? 0;
      if (lower >>> BLOCK_BITS !== low || upper !== high) {
        flush();
        low = lower >>> BLOCK_BITS;
        high = upper;
      }
      offsets[count++] = lower & (BLOCK_BYTES - 1);
    }
  });
  flush();
  return cut;
}

export interface SearchRequest extends QueryRequest, ScopeRequest {
  readonly max_matches?: number;
}

interface Run {
  readonly target: Searchable;
  readonly coverage: Coverage;
  readonly maxMatches: number;
  readonly call: Call;
}

type Found = Pick<Outcome, "search" | "rows">;
type HitQuery = Extract<Query, { kind: "patterns" | "regex" | "yara" }>;

export async function searchMemory(target: Searchable, request: SearchRequest, call: Call): Promise<Outcome> {
  const query = parseQuery(request, target.pointerSize);
  const perms = request.perms ?? (query.kind === "snapshot" ? "w" : undefined);
  const coverage = new Coverage(resolveScope(target, { ...request, perms }));
  const usual =
    query.kind === "value" || query.kind === "range" ? limits.default_value_matches : limits.default_matches;
  const run = { target, coverage, maxMatches: request.max_matches ?? usual, call };
  if (query.kind === "snapshot" && request.max_matches !== undefined)
    call.warn("max_matches was ignored: without a value, every place in scope is a candidate.");
  const found =
    query.kind === "patterns" || query.kind === "regex" || query.kind === "yara"
      ? await searchForHits(query, run)
      : await searchForCandidates(query, run);
  return { ...found, bytesScanned: coverage.scanned, bytesSkipped: coverage.skipped };
}

function conclude({ target, coverage, maxMatches, call }: Run, cut: boolean): void {
  coverage.conclude(target, call);
  if (!cut) return;
  call.markPartial(
    `The search stopped at max_matches (${maxMatches}): there are more matches, and it cannot be refined. ` +
      "Raise max_matches, or narrow the query or its scope.",
  );
}

async function searchForHits(query: HitQuery, run: Run): Promise<Found> {
  const hits = new Hits();
  const common = { ...run, space: run.target.space };
  try {
    if (query.kind === "patterns") conclude(run, await findHits({ ...common, ...query }, hits));
    else if (query.kind === "yara")
      conclude(run, await (await import("./matcher/yara-search")).searchByYara({ ...common, ...query }, hits));
    else conclude(run, await (await import("./regex/search")).searchByRegex({ ...common, query }, hits));
    const search: Unrefinable = {
      what: `A search by ${query.kind} cannot be refined, since its matches have no one size`,
      next: "Search by type, pattern or text instead",
    };
    return { search, rows: await placedRows(hits, run.target, run.call) };
  } catch (error) {
    hits.release();
    throw error;
  }
}

async function searchForCandidates(query: Exclude<Query, HitQuery>, run: Run): Promise<Found> {
  const { target, coverage, maxMatches, call } = run;
  const { space } = target;
  const { alignment, type, encoding } = query;
  const kernel = { ...run, space, alignment };
  let candidates = new Candidates(widthOf(query), alignment);
  try {
    let cut = false;
    if (query.kind === "snapshot") await snapshot(space, coverage, candidates, call);
    else if (query.kind === "value")
      cut = await findCandidates({ ...kernel, patterns: query.patterns }, query.value, candidates);
    else if (query.kind === "range")
      cut = await findCandidates({ ...kernel, patterns: query.patterns }, new Uint8Array(query.width), candidates);
    else cut = await findCandidates({ ...kernel, patterns: [query.pattern] }, query.pattern.bytes, candidates);

    // The scan gives only addresses, so what stood under wildcards or within a range takes a second look.
    const test = secondTest(query);
    if (test) {
      const quiet = { signal: call.signal, progress: (): void => undefined };
      const second = await narrow(space, candidates, test, quiet);
      const lost = candidates.count - second.candidates.count;
      if (lost > 0) call.warn(`${lost} matches changed or vanished while the search ran, and are left out.`);
      candidates.release();
      candidates = second.candidates;
    }
    conclude(run, cut);
    const meaning = { type, encoding };
    const search = cut
      ? cutShort(maxMatches)
      : { candidates, meaning, reopen: () => target.reopen(), partial: coverage.missed > 0 };
    return { search, rows: await placedRows(candidateMatches(candidates, meaning, target.pointerSize), target, call) };
  } catch (error) {
    candidates.release();
    throw error;
  }
}

function secondTest(query: Query): Test | undefined {
  if (query.kind === "range") return intervalTest(query.patterns);
  const hasWildcards = query.kind === "pattern" && query.pattern.mask.some((bits) => bits !== 0xff);
  return hasWildcards ? patternTest(query.pattern) : undefined;
}

function widthOf(query: Exclude<Query, HitQuery>): number {
  if (query.kind === "snapshot" || query.kind === "range") return query.width;
  return query.kind === "value" ? query.value.length : query.pattern.bytes.length;
}

const cutShort = (maxMatches: number): Unrefinable => ({
  what: `The search stopped at max_matches (${maxMatches}), so the address you want may not be among its candidates`,
  next: 'Search again with a higher max_matches or a narrower scope (perms: "rw"), or give type without value',
});
