// The server's side of a search by regex. Under Yama's ptrace_scope=1 only an ancestor may read the target, so the
// server reads and the matchers are fed.
import { limits } from "../../../generated/limits";
import { scanCapabilities } from "../../../native/scan/scan";
import { toHex } from "../../contract";
import { pacer } from "../../support/pacing";
import type { Hit, Hits } from "../hits";
import { MatcherProcess, matcherSlot } from "../matcher/process";
import { checkRegex, inJavaScript, outrunningOf, type RegexQuery } from "../matcher/regex-syntax";
import { GAVE_UP, type Reply, type Request } from "./engine";
import { type Excerpted, filteredWindows, type Source, WINDOW_BYTES, wholeWindows } from "./excerpts";
import { type Prefilter, prefilterFor } from "./factors";

const REACH = limits.regex_match_bytes;
/** A batch is sent once it is this large, or this old. */
const BATCH_BYTES = 256 << 10;
const BATCH_MS = 20;
const MATCHES_PER_REPLY = 16384;
/** After waiting this long for its matchers, a search starts another. */
const WAIT_MS = 60;
const MOST_MATCHERS = 8;

const WARNINGS = {
  gave_up: (where: string) =>
    `The regex backtracked too much and its engine gave up, first after ${where}, so matches may be missing. ` +
    "Avoid nested or unbounded repeats.",
  long_match: (where: string) =>
    `A match at ${where} is longer than the regex_match_bytes limit of ${REACH}, ` +
    "and was cut in parts. Bound its repeats, as in {1,4096}.",
  long_repeat: (where: string) =>
    `Memory was searched in parts, so near ${where} a match longer than the regex_match_bytes limit of ` +
    `${REACH} may be missing. Every shorter one was looked for. Bound the repeats, as in {1,4096}.`,
};

export type Matcher = Pick<MatcherProcess<Request, Reply>, "send" | "receive" | typeof Symbol.dispose>;

export interface RegexSearch extends Omit<Source, "windowBytes"> {
  readonly query: RegexQuery;
  readonly maxMatches: number;
}

/** How a search is done. What it finds does not depend on the prefilter or on the number of matchers. */
export interface Method {
  readonly prefilter: Prefilter | undefined;
  readonly windowBytes: number;
  readonly startMatcher: () => Matcher;
  readonly wantsMatcher: (running: number, waitedMs: number) => boolean;
}

/** An excerpt in a batch. Its last three fields count from its own start. */
interface Part {
  readonly address: bigint;
  readonly start: number;
  readonly length: number;
  readonly from: number;
  /** Where the next window takes over. */
  readonly handover: number;
}

class Batch {
  readonly parts: Part[] = [];
  readonly begun = performance.now();
  size = 0;
  /** It is one window with only untouched memory in and around it. */
  isAmidZeroes = false;

  constructor(readonly buffer: Uint8Array) {}

  add({ address, bytes, blank, first, last, excerpts }: Excerpted): void {
    this.isAmidZeroes = this.size === 0 && blank && !first && !last;
    for (const [start, end] of excerpts) {
      const from = first ? 0 : Math.max(0, REACH - start);
      const handover = last ? Number.POSITIVE_INFINITY : bytes.length - REACH - start;
      const length = end - start;
      if (from >= Math.min(length, handover)) continue;
      this.parts.push({ address: address + BigInt(start), start: this.size, length, from, handover });
      this.buffer.set(bytes.subarray(start, end), this.size);
      this.size += length;
    }
  }

  /** The parts from number `first` on, of which that one is searched from `from`. */
  encode(first = 0, from = 0): Uint32Array {
    const fields = new Uint32Array(4 * (this.parts.length - first));
    for (const [index, part] of this.parts.slice(first).entries()) {
      fields[4 * index] = part.start;
      fields[4 * index + 1] = part.start + part.length;
      fields[4 * index + 2] = index === 0 ? Math.max(from, part.from) : part.from;
      fields[4 * index + 3] = Math.min(part.length, part.handover);
    }
    return fields;
  }
}

interface Job {
  readonly matcher: Matcher;
  readonly batch?: Batch;
  readonly reply: Promise<Reply>;
  isAnswered: boolean;
}

/** Hands batches to as many matchers as it takes, and gathers their matches in order. */
class Dispatcher implements Disposable {
  isCut = false;
  private zeroesNeverMatch = false;
  private readonly matchers: Matcher[] = [];
  private readonly idle: Matcher[] = [];
  private readonly jobs: Job[] = [];
  private readonly buffers: Uint8Array[] = [];
  private readonly doubts = new Set<string>();
  private batch: Batch | undefined;
  private waitedMs = 0;
  /** No match may start below this, since matches do not overlap. */
  private resumeAt = 0n;

  constructor(
    private readonly search: RegexSearch,
    private readonly method: Method,
    private readonly into: Hits,
    /** See `Outrunning`. */
    private readonly step: number,
  ) {
    this.startMatcher();
  }

  doubt(kind: keyof typeof WARNINGS, address: bigint): void {
    if (!this.doubts.has(kind)) this.search.call.markPartial(WARNINGS[kind](toHex(address)));
    this.doubts.add(kind);
  }

  add(window: Excerpted): void {
    if (window.excerpts.length === 0 || (this.zeroesNeverMatch && window.blank && !window.first && !window.last))
      return;
    this.batch ??= new Batch(this.buffers.pop() ?? new Uint8Array(BATCH_BYTES + this.method.windowBytes));
    this.batch.add(window);
  }

  /** Takes the answers that have come, and sends the batch if it is due. */
  async advance(): Promise<void> {
    while (!this.isCut && this.jobs[0]?.isAnswered) await this.settleOldest();
    const { batch } = this;
    if (!batch) return;
    if (batch.size >= BATCH_BYTES || (this.idle.length > 0 && performance.now() > batch.begun + BATCH_MS))
      await this.send(batch);
  }

  async finish(): Promise<void> {
    if (this.batch) await this.send(this.batch);
    while (!this.isCut && this.jobs.length > 0) await this.settleOldest();
  }

  [Symbol.dispose](): void {
    for (const matcher of this.matchers) matcher[Symbol.dispose]();
  }

  private startMatcher(): void {
    const matcher = this.method.startMatcher();
    this.matchers.push(matcher);
    this.waitedMs = 0;
    matcher.send({ kind: "start", query: this.search.query });
    this.expectReply(matcher);
  }

  private expectReply(matcher: Matcher, batch?: Batch): void {
    const job: Job = { matcher, batch, reply: matcher.receive(), isAnswered: false };
    const mark = (): void => {
      job.isAnswered = true;
    };
    job.reply.then(mark, mark);
    this.jobs.push(job);
  }

  private async send(batch: Batch): Promise<void> {
    this.batch = undefined;
    if (batch.size === 0) return void this.buffers.push(batch.buffer);
    if (this.idle.length === 0 && this.method.wantsMatcher(this.matchers.length, this.waitedMs)) this.startMatcher();
    while (!this.isCut && this.idle.length === 0) await this.settleOldest();
    const matcher = this.isCut ? undefined : this.idle.pop();
    if (!matcher) return;
    const request = { kind: "search", textBytes: batch.size, parts: batch.encode(), most: MATCHES_PER_REPLY } as const;
    matcher.send(request, batch.buffer.subarray(0, batch.size));
    this.expectReply(matcher, batch);
  }

  private async settleOldest(): Promise<void> {
    const job = this.jobs.shift();
    if (!job) return;
    const { matcher, batch } = job;
    const began = performance.now();
    const { matches } = await job.reply;
    if (batch) {
      this.waitedMs += performance.now() - began;
      if (batch.isAmidZeroes && matches.length === 0) this.zeroesNeverMatch = true;
      for (let again = this.take(batch, 0, matches); again && !this.isCut; ) {
        const [first, from] = again;
        matcher.send({ kind: "search", textBytes: 0, parts: batch.encode(first, from), most: MATCHES_PER_REPLY });
        again = this.take(batch, first, (await matcher.receive()).matches);
      }
      this.buffers.push(batch.buffer);
    }
    this.idle.push(matcher);
  }

  /** Takes the answer for the parts from `first` on. Returns the part and the place from which to ask again. */
  private take(batch: Batch, first: number, matches: Uint32Array): [number, number] | undefined {
    const hits: Hit[] = [];
    const room = this.search.maxMatches - this.into.length;
    let again: [number, number] | undefined;
    for (let at = 0; at < matches.length; at += 3) {
      const number = first + (matches[at] ?? 0);
      const [part, index = 0, length = 0] = [batch.parts[number], matches[at + 1], matches[at + 2]];
      if (!part) break;
      const address = part.address + BigInt(index);
      // The matcher could not know that a match of the window before runs on into this one.
      if (address < this.resumeAt) {
        again = [number, Number(this.resumeAt - part.address)];
        break;
      }
      const next = length === GAVE_UP ? part.length : index + Math.max(1, length);
      if (at + 3 === 3 * MATCHES_PER_REPLY) again = [number, next];
      if (length === GAVE_UP) {
        this.doubt("gave_up", address);
        continue;
      }
      this.isCut = hits.length === room;
      if (this.isCut) break;
      if (length >= REACH && index + length > part.handover) this.doubt("long_match", address);
      else if (index + length + this.step > part.handover + REACH) this.doubt("long_repeat", address);
      const start = part.start + index;
      const preview = batch.buffer.subarray(start, start + Math.min(length, limits.match_preview_bytes));
      hits.push({ address, label: 0, length, preview });
      this.resumeAt = part.address + BigInt(next);
    }
    if (hits.length > 0) this.into.add(hits);
    return again;
  }
}

/** Returns whether the search stopped at `maxMatches`. */
export async function searchByMethod(search: RegexSearch, method: Method, into: Hits): Promise<boolean> {
  const { mayOutrun, step } = outrunningOf(search.query.source);
  using dispatcher = new Dispatcher(search, method, into, step);
  const source = { ...search, windowBytes: method.windowBytes };
  const pace = pacer(search.call.signal);
  into.labels.push({});
  for await (const window of method.prefilter ? filteredWindows(source, method.prefilter) : wholeWindows(source)) {
    if (mayOutrun && window?.longAt !== undefined && !(window.first && window.last))
      dispatcher.doubt("long_repeat", window.address + BigInt(window.longAt));
    if (window) dispatcher.add(window);
    await dispatcher.advance();
    if (dispatcher.isCut) return true;
    await pace();
  }
  await dispatcher.finish();
  return dispatcher.isCut;
}

/** Returns whether the search stopped at `maxMatches`. */
export async function searchByRegex(search: RegexSearch, into: Hits): Promise<boolean> {
  const query = inJavaScript(search.query);
  checkRegex(query);
  using _slot = matcherSlot();
  const most = Math.min(scanCapabilities().threads, MOST_MATCHERS);
  const method: Method = {
    prefilter: prefilterFor(query),
    windowBytes: WINDOW_BYTES,
    startMatcher: () => new MatcherProcess<Request, Reply>(search.call.signal, ["regex"]),
    wantsMatcher: (running, waitedMs) => running < most && waitedMs > WAIT_MS,
  };
  return await searchByMethod({ ...search, query }, method, into);
}
