// The server's side of a YARA search. Under Yama's ptrace_scope=1 only an ancestor may read the target, so the server
// reads and the matcher is fed.
import { limits } from "../../../generated/limits";
import { type Call, toHex } from "../../contract";
import type { AddressSpace } from "../../memory/address-space";
import { firstFew } from "../../support/errors";
import { type Pause, pacer } from "../../support/pacing";
import { plainText } from "../../support/text-file";
import type { Coverage } from "../coverage";
import type { Hit, Hits } from "../hits";
import { locate } from "../locate";
import { PieceReader } from "../pieces";
import { MatcherProcess, matcherSlot } from "./process";
import { Filter, type FilterSource, type Holding, type Verdict } from "./yara-filter";
import type { Found, Reply, Request } from "./yara-protocol";
import { checkNesting, readRuleSet } from "./yara-rules";
import { OVERLAP_BYTES, ScopeCursor, SEAM_BYTES, type Stretch, type Window, WindowCutter } from "./yara-windows";

export interface YaraSearch {
  readonly source: string;
  readonly space: AddressSpace;
  readonly coverage: Coverage;
  readonly maxMatches: number;
  readonly call: Call;
  /** Has YARA-X scan every window and seam, for tests to compare with. */
  readonly plain?: boolean;
}

const WARNINGS = {
  split_region: (where: string) =>
    `A region larger than the yara_region_bytes limit of ${limits.yara_region_bytes} was evaluated in parts, first at ` +
    `${where}. Every string was looked for, but a condition on offsets, counts or several strings saw one part at a time.`,
  capped_string: (where: string) =>
    `A string passed the yara_string_matches limit of ${limits.yara_string_matches} (${where}). ` +
    "Later matches were neither listed nor seen by the condition. Make the string more specific.",
  long_string: (where: string) =>
    `A match longer than the yara_match_bytes limit of ${limits.yara_match_bytes} may be missing or cut (${where}). ` +
    "Bound the repeats, or search by regex.",
  unsure_string: (where: string) =>
    `YARA-X can miss or cut short a match of ${where}, because of the form of a repeat. Search for that string by regex.`,
  spans_regions: (where: string) =>
    `A string spans two regions (${where}), and its rule's condition, which sees one at a time, did not count it.`,
};
type Doubt = keyof typeof WARNINGS;

// Windows are decided together, since each request to YARA-X takes milliseconds. A batch ends at any of these.
const BATCH_WINDOWS = 4096;
const BATCH_BYTES = 1 << 30;
const BATCH_LITERALS = 200_000;
const HITS_AT_ONCE = 1024;

/** Rules without a literal still need the kernel to find what is unreadable. This is as cheap to seek as any pattern. */
const ANY_PATTERN = { bytes: Uint8Array.fromHex("f7e3d9b1c5a9978d"), mask: new Uint8Array(8).fill(0xff) };

function listed(holding: readonly Holding[]): Found[] {
  const found = holding.flatMap(({ rule, strings }): Found[] =>
    strings.length === 0
      ? [[rule]]
      : strings.flatMap(({ name, matches }) =>
          matches.map(({ offset, length, preview }): Found => [rule, name, offset, length, preview]),
        ),
  );
  return found.sort((a, b) => (a[2] ?? -1) - (b[2] ?? -1));
}

type Matcher = Pick<MatcherProcess<Request, Reply>, "send" | "receive">;

/** The matcher, and the target's memory for it. */
class Engine implements FilterSource {
  readonly pause: Pause;
  /** Starting takes the matcher as long as the kernel takes for a gibibyte, so it is awaited only when needed. */
  readonly compiled: Promise<Extract<Reply, { kind: "compiled" }>>;
  isRefused = false;
  private readonly reader: PieceReader;

  constructor(
    private readonly matcher: Matcher,
    source: string,
    readonly space: AddressSpace,
    signal: AbortSignal,
  ) {
    this.pause = pacer(signal);
    this.reader = new PieceReader(space);
    this.matcher.send({ kind: "compile", source });
    this.compiled = this.receive("compiled");
    this.compiled.catch(() => {
      this.isRefused = true;
    });
  }

  read(address: bigint, into: Uint8Array): boolean {
    let done = 0;
    for (const piece of this.reader.read(this.space.extents(address, address + BigInt(into.length)))) {
      if (piece.kind === "missing") return false;
      const offset = Number(piece.address - address);
      if (piece.kind === "bytes") into.set(piece.bytes, offset);
      else into.fill(0, offset, offset + piece.length);
      done += piece.length;
    }
    return done === into.length;
  }

  probe: FilterSource["probe"] = async (imports, terms) => {
    await this.send({ kind: "probe", imports, terms });
    return (await this.receive("probed")).values;
  };

  match: FilterSource["match"] = async (strings, bytes) => {
    await this.send(
      { kind: "strings", definitions: strings.map(({ definition }) => definition), length: bytes.length },
      bytes,
    );
    return (await this.receive("matched")).matches;
  };

  /** Sends a stretch for `scan`, or says that it could not all be read. */
  async feed({ address, length }: Stretch): Promise<boolean> {
    let done = 0;
    for (const piece of this.reader.read(this.space.extents(address, address + BigInt(length)))) {
      await this.pause();
      if (piece.kind === "missing") break;
      done += piece.length;
      if (piece.kind !== "bytes") continue;
      await this.send({ kind: "memory", offset: Number(piece.address - address), length: piece.length }, piece.bytes);
      await this.receive("done");
    }
    if (done < length) await this.send({ kind: "forget" }).then(() => this.receive("done"));
    return done === length;
  }

  async *scan(length: number, checksLengths: boolean, seam?: number): AsyncGenerator<Reply> {
    await this.send({ kind: "scan", length, seam, checksLengths });
    for (let reply = await this.matcher.receive(); reply.kind !== "done"; reply = await this.matcher.receive())
      yield reply;
  }

  private async send(request: Request, bytes?: Uint8Array): Promise<void> {
    await this.compiled;
    this.matcher.send(request, bytes);
  }

  private async receive<Kind extends Reply["kind"]>(kind: Kind): Promise<Extract<Reply, { kind: Kind }>> {
    const reply = await this.matcher.receive();
    if (reply.kind !== kind) throw new Error(`The matcher sent ${reply.kind}, not ${kind}`);
    return reply as Extract<Reply, { kind: Kind }>;
  }
}

/** Turns windows, in their order, into hits and warnings. */
class Reporter {
  isCut = false;
  private readonly doubts = new Set<Doubt>();
  private readonly labels = new Map<string, number>();
  /** What the next window or seam could report a second time. */
  private reported = new Set<string>();
  private regionStart = 0n;

  constructor(
    private readonly search: YaraSearch,
    private readonly engine: Engine,
    private readonly into: Hits,
  ) {}

  /** Without a verdict, YARA-X scans all of it. */
  async report(window: Window, verdict?: Verdict): Promise<void> {
    const { address, length, first, last, seam } = window;
    if (seam && (!verdict || (await this.needsSeam(verdict)))) await this.scan(seam, true, seam.at);
    if (this.isCut) return;
    // A string may go on through a short region into the next.
    if (first && (!seam || length >= SEAM_BYTES)) this.reported = new Set();
    if (first) this.regionStart = address;
    if (first && !last) this.doubt("split_region", toHex(address));
    const isWhole = first && last;
    const mayBeLong = isWhole && verdict?.mayOutrun && !this.doubts.has("long_string");
    if (verdict?.holding && !mayBeLong) await this.add(window, listed(verdict.holding), false);
    else await this.scan(window, isWhole);
  }

  async finish(): Promise<void> {
    const { unsureStrings } = await this.engine.compiled;
    if (unsureStrings.length > 0) this.doubt("unsure_string", firstFew(unsureStrings, 5));
  }

  private async needsSeam({ spanning, seamMayOutrun }: Verdict): Promise<boolean> {
    if (seamMayOutrun && !this.doubts.has("long_string")) return true;
    if (spanning.length === 0) return false;
    const { satisfiedByAny } = await this.engine.compiled;
    return !this.doubts.has("spans_regions") || spanning.some((rule) => satisfiedByAny.has(rule));
  }

  private async scan(stretch: Stretch, checksLengths: boolean, seam?: number): Promise<void> {
    const { address, length } = stretch;
    if (!(await this.engine.feed(stretch))) {
      // It changed since the kernel read it.
      const { coverage } = this.search;
      const lost = Math.min(length, coverage.scanned);
      coverage.scanned -= lost;
      coverage.miss(address, lost);
      return;
    }
    for await (const reply of this.engine.scan(length, checksLengths && !this.doubts.has("long_string"), seam)) {
      if (reply.kind === "doubt") this.doubt(reply.doubt, `${reply.string}, from ${toHex(address)}`);
      if (reply.kind === "found") await this.add(stretch, JSON.parse(reply.found), seam !== undefined);
      if (this.isCut) return;
    }
  }

  private async add({ address, length: size }: Stretch, found: readonly Found[], isSeam: boolean): Promise<void> {
    const { into, search } = this;
    for (let at = 0; at < found.length && !this.isCut; at += HITS_AT_ONCE) {
      await this.engine.pause();
      const room = search.maxMatches - into.length;
      const hits: Hit[] = [];
      for (const [rule, string, offset = 0, length = 0, preview] of found.slice(at, at + HITS_AT_ONCE)) {
        const start = address + BigInt(offset);
        const mayRepeat = isSeam || offset < OVERLAP_BYTES || offset >= size - OVERLAP_BYTES;
        if (
          mayRepeat &&
          !this.isNew(string === undefined ? `${rule} ${this.regionStart}` : `${rule} ${string} ${start}`)
        )
          continue;
        if (string !== undefined && preview === undefined) {
          this.doubt("spans_regions", `${string} of rule ${rule}, at ${toHex(start)}`);
          continue;
        }
        const bytes = preview === undefined ? undefined : Buffer.from(preview, "latin1");
        hits.push({ address: start, label: this.label(rule, string), length, preview: bytes });
      }
      into.add(hits.slice(0, room));
      this.isCut = hits.length > room;
    }
  }

  private label(rule: string, string: string | undefined): number {
    const label = string === undefined ? { rule } : { rule, string };
    return this.labels.getOrInsertComputed(`${rule} ${string}`, () => this.into.labels.push(label) - 1);
  }

  private isNew(key: string): boolean {
    return this.reported.size < this.reported.add(key).size;
  }

  private doubt(doubt: Doubt, where: string): void {
    if (!this.doubts.has(doubt)) this.search.call.markPartial(WARNINGS[doubt](where));
    this.doubts.add(doubt);
  }
}

/** Runs the kernel over the scope, and yields windows once the filter has been told of all their literals. */
async function* batches(
  { space, coverage, call }: YaraSearch,
  engine: Engine,
  filter?: Filter,
): AsyncGenerator<Window[]> {
  const patterns = filter?.patterns.length ? filter.patterns : [ANY_PATTERN];
  const cutter = new WindowCutter(coverage.scope.ranges);
  const scope = new ScopeCursor(coverage.scope.ranges);
  let [batch, bytes, literals]: [Window[], number, number] = [[], 0, 0];
  for await (const { addresses, patternIndexes, holes, settled } of locate({ patterns, space, coverage, call })) {
    if (engine.isRefused) return;
    for (const [at, address] of addresses.entries()) filter?.note(patternIndexes[at] ?? 0, scope.positionOf(address));
    literals += addresses.length;
    for (const window of cutter.cut(holes, settled)) {
      batch.push(window);
      bytes += window.length;
      if (batch.length < BATCH_WINDOWS && bytes < BATCH_BYTES && literals < BATCH_LITERALS) continue;
      yield batch;
      filter?.forgetBelow(window.position + window.length - OVERLAP_BYTES);
      [batch, bytes, literals] = [[], 0, 0];
    }
  }
  yield batch;
}

export async function searchWith(matcher: Matcher, search: YaraSearch, into: Hits): Promise<boolean> {
  const { space, coverage, call } = search;
  const source = plainText(search.source);
  const engine = new Engine(matcher, source, space, call.signal);
  const rules = search.plain ? undefined : await readRuleSet(source, engine.pause);
  const filter = rules && (await Filter.of(rules, engine));
  const reporter = new Reporter(search, engine, into);
  for await (const windows of batches(search, engine, filter)) {
    const verdicts = await filter?.decide(windows);
    for (const [at, window] of windows.entries()) {
      await engine.pause();
      await reporter.report(window, verdicts?.[at]);
      if (!reporter.isCut) continue;
      // The kernel has run ahead.
      coverage.scanned = Math.min(coverage.scanned, window.position + window.length);
      await reporter.finish();
      return true;
    }
  }
  await reporter.finish();
  return false;
}

/** Evaluates rules on each region as if it were a file. Returns whether the search stopped at `maxMatches`. */
export async function searchByYara(search: YaraSearch, into: Hits): Promise<boolean> {
  await checkNesting(plainText(search.source), pacer(search.call.signal));
  using _slot = matcherSlot();
  using matcher = new MatcherProcess<Request, Reply>(search.call.signal, ["yara"]);
  return await searchWith(matcher, search, into);
}
