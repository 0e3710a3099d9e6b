// Has YARA-X match strings in excerpts of memory, those of many regions at once.
import { limits } from "../../../generated/limits";
import { bufferOf } from "../../memory/values";
import type { Pause } from "../../support/pacing";
import type { StringMatch } from "./yara-conditions";
import { EXCERPT_BYTES } from "./yara-protocol";
import type { YaraString } from "./yara-rules";
import { holdsRun } from "./yara-source";
import type { Places, Stretch } from "./yara-windows";

export interface Previewed extends StringMatch {
  /** Its first bytes in Latin-1, which takes less room than an array for each. */
  readonly preview: string;
}

/** What is known of the strings in a stretch. */
export interface Findings {
  readonly stretch: Stretch;
  /** All of a string's matches, as a scan of the whole stretch would give them. Absent if excerpts cannot tell. */
  readonly matches: Map<YaraString, Previewed[]>;
  /** A match may be longer than YARA-X follows one. */
  mayOutrun: boolean;
}

export interface Wanted {
  readonly findings: Findings;
  /** Every match holds a byte from these places, at most `before` bytes after its start. */
  readonly strings: readonly { string: YaraString; places: readonly Places[]; before: number }[];
}

export interface ExcerptSource {
  /** Fills `into`, or says that it could not. */
  read(address: bigint, into: Uint8Array): boolean;
  /** For each string, its offsets and lengths in turn. Nothing for one with too many. */
  match(strings: readonly YaraString[], bytes: Uint8Array): Promise<readonly (Uint32Array | undefined)[]>;
  readonly pause: Pause;
}

/** Matches that start from `from` to `last` lie before `to`. The first literal lies at `first`. */
interface Need {
  readonly string: YaraString;
  readonly from: number;
  readonly first: number;
  readonly last: number;
  readonly to: number;
}

/** A need, as it lies among the excerpts. Adding `shift` gives offsets in its stretch. */
interface Zone extends Pick<Need, "from" | "last" | "to"> {
  readonly findings: Findings;
  readonly shift: number;
}

/** What `fullword` and `\b` look at, on each side. It is also the length of the line feeds between two excerpts. */
const CONTEXT = 4;
const LINE_FEED = 10;
const NEED_BYTES = 512 << 10;
const READ_BYTES = 1 << 20;
/** Reading this much costs about what another read does. */
const READ_GAP = 64 << 10;
const KEPT_MATCHES = 250_000;

function needsOf({ findings: { stretch }, strings }: Wanted): Need[] {
  const needs: Need[] = [];
  for (const { string, places, before } of strings) {
    for (const [start, end] of places) {
      for (let first = start; first <= end; first += NEED_BYTES) {
        const last = Math.min(end, first + NEED_BYTES - 1);
        needs.push({
          string,
          first,
          last,
          from: Math.max(0, first - before),
          to: Math.min(stretch.length, last + string.reach),
        });
      }
    }
  }
  return needs.sort((a, b) => a.from - b.from);
}

/** Needs that are read together. */
function* clustersOf(needs: readonly Need[]): Generator<{ from: number; to: number; needs: Need[] }> {
  let cluster: { from: number; to: number; needs: Need[] } | undefined;
  for (const need of needs) {
    if (cluster && (need.from > cluster.to + READ_GAP || need.to > cluster.from + READ_BYTES)) {
      yield cluster;
      cluster = undefined;
    }
    cluster ??= { from: need.from, to: need.to, needs: [] };
    cluster.to = Math.max(cluster.to, need.to);
    cluster.needs.push(need);
  }
  if (cluster) yield cluster;
}

/** No match passes a byte that it cannot hold. `bytes` begins at offset `base`. */
function trimmed(need: Need, bytes: Uint8Array, base: number): Need {
  const alphabet = need.string.longAlphabet;
  if (!alphabet) return need;
  let [from, to] = [need.first, need.last];
  while (from > need.from && alphabet[bytes[from - 1 - base] ?? 0]) from--;
  while (to < need.to && alphabet[bytes[to - base] ?? 0]) to++;
  return { ...need, from, to };
}

export class Excerpts {
  private readonly buffer = bufferOf(new Uint8Array(EXCERPT_BYTES));
  private readonly cluster = new Uint8Array(READ_BYTES + 2 * CONTEXT);
  private used = 0;
  private zones = new Map<YaraString, Zone[]>();
  private strings: readonly YaraString[] = [];
  /** How many more matches may be kept. */
  private room = KEPT_MATCHES;

  constructor(private readonly source: ExcerptSource) {}

  /** Call it once all earlier findings have been dropped. */
  reset(): void {
    this.room = KEPT_MATCHES;
  }

  async find(all: readonly Wanted[]): Promise<void> {
    this.strings = [...new Set(all.flatMap(({ strings }) => strings.map(({ string }) => string)))];
    for (const wanted of all) {
      const { findings } = wanted;
      const { address, length } = findings.stretch;
      for (const { string } of wanted.strings) findings.matches.set(string, []);
      for (const { from, to, needs } of clustersOf(needsOf(wanted))) {
        await this.source.pause();
        const open = needs.filter(({ string }) => findings.matches.has(string));
        if (open.length === 0) continue;
        const base = Math.max(0, from - CONTEXT);
        const bytes = this.cluster.subarray(0, Math.min(length, to + CONTEXT) - base);
        if (this.used + bytes.length + CONTEXT * (open.length + 1) > EXCERPT_BYTES) await this.flush();
        if (this.source.read(address + BigInt(base), bytes)) this.add(findings, open, bytes, base);
        else for (const { string } of open) findings.matches.delete(string);
      }
    }
    await this.flush();
  }

  private add(findings: Findings, needs: readonly Need[], bytes: Uint8Array, base: number): void {
    let copied = -1;
    for (const need of needs.map((need) => trimmed(need, bytes, base)).sort((a, b) => a.from - b.from)) {
      const { string, from, last, to } = need;
      const { longAlphabet, seesEdges } = string;
      if (longAlphabet && !findings.mayOutrun)
        findings.mayOutrun = holdsRun(bytes.subarray(from - base, to - base), longAlphabet, limits.yara_match_bytes);
      if (seesEdges && (from < CONTEXT || to + CONTEXT > findings.stretch.length)) findings.matches.delete(string);
      const start = Math.max(base, from - CONTEXT);
      if (start > copied) {
        this.separate();
        copied = start;
      }
      const end = Math.max(copied, Math.min(base + bytes.length, to + CONTEXT));
      this.buffer.set(bytes.subarray(copied - base, end - base), this.used);
      this.used += end - copied;
      copied = end;
      const shift = copied - this.used;
      const zone = { findings, shift, from: from - shift, last: last - shift, to: to - shift };
      this.zones.getOrInsertComputed(string, () => []).push(zone);
    }
  }

  private separate(): void {
    this.buffer.fill(LINE_FEED, this.used, this.used + CONTEXT);
    this.used += CONTEXT;
  }

  private async flush(): Promise<void> {
    if (this.used === 0) return;
    this.separate();
    const results = await this.source.match(this.strings, this.buffer.subarray(0, this.used));
    for (const [index, string] of this.strings.entries()) {
      const [zones = [], pairs] = [this.zones.get(string), results[index]];
      if (pairs) this.keep(string, zones, pairs);
      else for (const { findings } of zones) findings.matches.delete(string);
    }
    this.used = 0;
    this.zones = new Map();
  }

  /** A match outside its string's zones may come of where an excerpt was cut. */
  private keep(string: YaraString, zones: readonly Zone[], pairs: Uint32Array): void {
    let at = 0;
    for (const { findings, shift, from, last, to } of zones) {
      for (let start = pairs[at]; start !== undefined && start <= last; at += 2, start = pairs[at]) {
        const matches = findings.matches.get(string);
        const [offset, length] = [start + shift, pairs[at + 1] ?? 0];
        // Zones overlap.
        if (!matches || start < from || offset <= (matches.at(-1)?.offset ?? -1)) continue;
        if (start + length > to || matches.length >= limits.yara_string_matches || this.room === 0) {
          this.room += matches.length;
          findings.matches.delete(string);
          continue;
        }
        this.room--;
        const preview = this.buffer.toString("latin1", start, start + Math.min(length, limits.match_preview_bytes));
        matches.push({ offset, length, preview });
      }
    }
  }
}
