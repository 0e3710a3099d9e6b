// The server's side of a search in the matcher process.

import { limits } from "../../../generated/limits";
import type { Call } from "../../contract";
import type { AddressSpace } from "../../memory/address-space";
import { pacer } from "../../support/pacing";
import type { Coverage } from "../coverage";
import type { Hit, Hits } from "../hits";
import { PieceReader } from "../pieces";
import { MatcherProcess, matcherSlot } from "./process";
import type { Doubt, MatcherQuery, Reply, Request, WireHit } from "./protocol";

type Finding = Extract<Reply, { kind: "hits" | "doubt" }>;

/** Sends a request, and yields what the matcher finds until it is ready for the next. */
async function* ask(
  matcher: MatcherProcess<Request, Finding | { readonly kind: "ready" }>,
  request: Request,
  bytes?: Uint8Array,
): AsyncGenerator<Finding> {
  matcher.send(request, bytes);
  for (let reply = await matcher.receive(); reply.kind !== "ready"; reply = await matcher.receive()) yield reply;
}

const WARNINGS: Record<Doubt, (where: string) => string> = {
  gave_up: (where) =>
    `The regex backtracked too much and its engine gave up, first after ${where}, so matches may be missing. ` +
    "Avoid nested or unbounded repeats.",
  long_match: (where) =>
    `A match at ${where} is longer than the regex_match_bytes limit of ${limits.regex_match_bytes}, ` +
    "and was cut in parts. Bound its repeats, as in {1,4096}.",
  long_repeat: (where) =>
    `Memory was searched in parts, first split at ${where}, so a match longer than the regex_match_bytes limit of ` +
    `${limits.regex_match_bytes} may be missing. Every shorter one was looked for. Bound the repeats, as in {1,4096}.`,
};

export interface MatcherSearch {
  readonly query: MatcherQuery;
  readonly space: AddressSpace;
  readonly coverage: Coverage;
  readonly maxMatches: number;
  readonly call: Call;
}

// Under Yama's ptrace_scope=1 only an ancestor may read the target, so the server reads and the matcher is fed.
function* requests({ query, space, coverage }: MatcherSearch): Generator<readonly [Request, Uint8Array?] | undefined> {
  yield [{ kind: "start", query }];
  const reader = new PieceReader(space);
  for (const range of coverage.scope.ranges) {
    for (const piece of reader.read(coverage.extents(space, [range]))) {
      if (piece.kind === "missing") {
        coverage.miss(piece.address, piece.length);
        yield undefined;
        continue;
      }
      coverage.scanned += piece.length;
      const bytes = piece.kind === "bytes" ? piece.bytes : undefined;
      yield [{ kind: "memory", address: piece.address, length: piece.length, isZeroes: !bytes }, bytes];
    }
  }
  yield [{ kind: "end_run" }];
}

const fromWire = ([address, label, length, preview]: WireHit): Hit => ({
  address: BigInt(address),
  label,
  length,
  preview: preview === undefined ? undefined : Uint8Array.fromHex(preview),
});

/** Runs a regex in a matcher. Returns whether it stopped at `maxMatches`. */
export async function searchInMatcher(search: MatcherSearch, into: Hits): Promise<boolean> {
  const { coverage, maxMatches, call } = search;
  using _slot = matcherSlot();
  using matcher = new MatcherProcess<Request, Finding | { readonly kind: "ready" }>(call.signal);
  const pace = pacer(call.signal);
  const doubts = new Set<Doubt>();
  for (const step of requests(search)) {
    await pace();
    if (!step) continue;
    for await (const finding of ask(matcher, ...step)) {
      if (finding.kind === "doubt") {
        if (!doubts.has(finding.doubt)) call.markPartial(WARNINGS[finding.doubt](finding.where));
        doubts.add(finding.doubt);
        continue;
      }
      const hits: WireHit[] = JSON.parse(finding.hits);
      const room = maxMatches - into.length;
      into.labels.push(...finding.labels);
      into.add(hits.slice(0, room).map(fromWire));
      if (hits.length > room) return true;
      await pace();
    }
    call.progress(coverage.scanned, coverage.total);
  }
  return false;
}
