// Decides most windows without a scan of them by YARA-X. The kernel finds the strings' literals; that alone shows most
// rules to be false. The strings of the others are matched in excerpts around their literals.

import { type Pattern, patternOfSets } from "../../../native/scan/scan-pattern";
import { MAX_PATTERNS } from "../../../native/scan/scan-plan";
import type { AddressSpace } from "../../memory/address-space";
import { type Truth, UNKNOWN } from "./yara-conditions";
import { type ExcerptSource, Excerpts, type Findings, type Previewed, type Wanted } from "./yara-excerpts";
import { type Evidence, Judge, type Rule, type RuleSet, type YaraString } from "./yara-rules";
import { LiteralPlaces, type Places, type Stretch, type Window } from "./yara-windows";

/** A rule that holds, with the matches of its public strings. */
export interface Holding {
  readonly rule: string;
  readonly strings: readonly { readonly name: string; readonly matches: readonly Previewed[] }[];
}

export interface Verdict {
  /** Absent if YARA-X must scan the window. */
  readonly holding?: readonly Holding[];
  readonly mayOutrun: boolean;
  /** The rules with a string that may span the window's seam. */
  readonly spanning: readonly string[];
  readonly seamMayOutrun: boolean;
}

export interface FilterSource extends ExcerptSource {
  readonly space: AddressSpace;
  /** The value of each term where there is no executable. */
  probe(imports: readonly string[], terms: readonly string[]): Promise<readonly Truth[]>;
}

/** The first bytes of a window, which conditions read again and again. */
const HEAD_BYTES = 1024;
/** In a smaller window, looking for untouched memory costs more than it saves. */
const SMALL_WINDOW = 64 << 10;

class Inspection implements Findings, Evidence {
  readonly matches = new Map<YaraString, Previewed[]>();
  mayOutrun = false;
  private head: Buffer | undefined;

  constructor(
    readonly stretch: Stretch,
    readonly places: ReadonlyMap<YaraString, readonly Places[]>,
    private readonly filter: Filter,
  ) {}

  get size(): number {
    return this.stretch.length;
  }

  get suspects(): Iterable<YaraString> {
    return this.places.keys();
  }

  matchesOf(string: YaraString): readonly Previewed[] | typeof UNKNOWN {
    return this.matches.get(string) ?? (this.places.has(string) || this.filter.unfiltered.has(string) ? UNKNOWN : []);
  }

  bytes(offset: number, length: number): Buffer | undefined | typeof UNKNOWN {
    if (offset < 0 || offset + length > this.size) return undefined;
    if (offset + length > HEAD_BYTES) return this.read(offset, length) ?? UNKNOWN;
    this.head ??= this.read(0, Math.min(HEAD_BYTES, this.size));
    return this.head?.subarray(offset, offset + length) ?? UNKNOWN;
  }

  formatTerm(index: number): Truth {
    const head = this.bytes(0, 2);
    if (head === undefined || head === UNKNOWN) return UNKNOWN;
    const term = this.filter.set.formatTerms[index] ?? "";
    const modules = { MZ: /\b(pe|dotnet)\b/, "\x7fE": /\belf\b/ }[head.toString("latin1")];
    return modules?.test(term) ? UNKNOWN : this.filter.formatValues?.[index];
  }

  private read(offset: number, length: number): Buffer | undefined {
    const bytes = Buffer.alloc(length);
    return this.filter.source.read(this.stretch.address + BigInt(offset), bytes) ? bytes : undefined;
  }
}

export class Filter {
  readonly patterns: Pattern[] = [];
  /** The strings that have no pattern. */
  readonly unfiltered = new Set<YaraString>();
  formatValues: readonly Truth[] | undefined;
  /** By pattern. */
  private readonly owners: YaraString[][] = [];
  private readonly places = new LiteralPlaces();
  private readonly excerpts: Excerpts;
  private readonly judge: Judge;

  private constructor(
    readonly set: RuleSet,
    readonly source: FilterSource,
  ) {
    this.excerpts = new Excerpts(source);
    this.judge = new Judge(set.rules, (string) => !this.unfiltered.has(string));
  }

  static async of(set: RuleSet, source: FilterSource): Promise<Filter> {
    const filter = new Filter(set, source);
    const indexes = new Map<string, number>();
    const strings = set.rules.flatMap((rule) => rule.strings);
    // Where there is no room for all, one xor string takes that of 256 others.
    for (const string of strings.sort((a, b) => (a.literals?.length ?? 0) - (b.literals?.length ?? 0))) {
      await source.pause();
      const { patterns, owners } = filter;
      if (!string.literals || patterns.length + string.literals.length > MAX_PATTERNS) {
        filter.unfiltered.add(string);
        continue;
      }
      for (const pattern of string.literals.map(patternOfSets)) {
        const key = pattern.sets ? String(patterns.length) : `${pattern.bytes.toHex()}/${pattern.mask.toHex()}`;
        const index = indexes.getOrInsertComputed(key, () => patterns.push(pattern) - 1);
        owners[index] ??= [];
        owners[index].push(string);
      }
    }
    return filter;
  }

  /** Takes the matches of `patterns`, ascending. */
  note(pattern: number, position: number): void {
    for (const string of this.owners[pattern] ?? []) this.places.add(string, position);
  }

  forgetBelow(position: number): void {
    this.places.dropBelow(position);
  }

  /** Every match of a pattern that starts in these windows must have been noted. */
  async decide(windows: readonly Window[]): Promise<Verdict[]> {
    const { imports, formatTerms } = this.set;
    if (formatTerms.length > 0) this.formatValues ??= await this.source.probe(imports, formatTerms);
    const seams = windows.flatMap(({ seam }) => seam ?? []);
    const inspect = (stretches: readonly Stretch[]): Map<Stretch, Inspection> => {
      const places = this.places.within(stretches);
      return new Map(stretches.map((one, at) => [one, new Inspection(one, places[at] ?? new Map(), this)]));
    };
    const [ofWindows, ofSeams] = [inspect(windows), inspect(seams)];
    this.excerpts.reset();
    // A string without a literal costs a scan of everything, so it waits for what the others rule out.
    for (const isFiltered of this.unfiltered.size > 0 ? [true, false] : [true]) {
      const wanted: Wanted[] = [];
      for (const inspection of ofWindows.values()) {
        await this.source.pause();
        const strings = this.mattering(inspection).filter((string) => this.unfiltered.has(string) !== isFiltered);
        wanted.push(this.wantedIn(inspection, strings));
      }
      for (const seam of seams) {
        await this.source.pause();
        const inspection = ofSeams.get(seam);
        if (inspection)
          wanted.push(this.wantedIn(inspection, [...(isFiltered ? inspection.suspects : this.unfiltered)], seam.at));
      }
      await this.excerpts.find(wanted);
    }
    const verdicts: Verdict[] = [];
    for (const window of windows) {
      await this.source.pause();
      const [own, seam] = [ofWindows.get(window), window.seam && ofSeams.get(window.seam)];
      const suspects = seam ? [...seam.suspects, ...this.unfiltered] : [];
      const at = window.seam?.at ?? 0;
      const spanning = suspects.filter(
        (string) =>
          seam?.matches.get(string)?.some(({ offset, length }) => offset < at && offset + length > at) ?? true,
      );
      verdicts.push({
        holding: own && this.holding(own),
        mayOutrun: own?.mayOutrun ?? false,
        spanning: spanning.map(({ rule }) => this.set.rules[rule]?.name ?? ""),
        seamMayOutrun: Boolean(seam?.mayOutrun) || spanning.some(({ reach }) => reach === Infinity),
      });
    }
    return verdicts;
  }

  private mattering(inspection: Inspection): YaraString[] {
    const open = [...this.judge.open(inspection).keys()];
    if (open.every(({ isPrivate }) => isPrivate)) return [];
    return open.flatMap(({ strings }) => strings.filter((string) => inspection.matchesOf(string) === UNKNOWN));
  }

  /** With `seam`, only matches that span that offset are wanted. */
  private wantedIn(findings: Inspection, strings: readonly YaraString[], seam?: number): Wanted {
    let touched: Places[] | undefined;
    const wanted = strings.flatMap((string) => {
      if (string.reach === Infinity) return [];
      const found = findings.places.get(string);
      const before = found ? string.before : string.reach;
      let places: readonly Places[] = found ?? [[0, findings.size - 1]];
      if (seam !== undefined) {
        const [low, high] = found ? [seam - string.reach, seam + before] : [seam - 1, seam - 1];
        places = places.map(([first, last]): Places => [Math.max(first, low), Math.min(last, high)]);
      } else if (!found && findings.size > SMALL_WINDOW) {
        touched ??= this.touched(findings.stretch);
        const untouched = touched.reduce((rest, [first, last]) => rest - (last - first + 1), findings.size);
        // It would pass the limit on matches.
        if (string.matchesZeroes && untouched > findings.size / 2) return [];
        if (!string.matchesZeroes) places = touched;
      }
      return [{ string, places, before }];
    });
    return { findings, strings: wanted };
  }

  /** All but what is known to be zeroes. */
  private touched({ address, length }: Stretch): Places[] {
    const places: Places[] = [];
    let next = 0;
    for (const extent of this.source.space.extents(address, address + BigInt(length))) {
      if (extent.kind !== "zeroes") continue;
      const offset = Number(extent.address - address);
      if (offset > next) places.push([next, offset - 1]);
      next = offset + extent.length;
    }
    return next < length ? [...places, [next, length - 1]] : places;
  }

  private holding(inspection: Inspection): Holding[] | undefined {
    const holding: Holding[] = [];
    for (const [rule, truth] of this.judge.open(inspection)) {
      if (rule.isPrivate) continue;
      const strings = truth === true ? listed(rule, inspection) : undefined;
      if (!strings) return undefined;
      holding.push({ rule: rule.name, strings });
    }
    return holding;
  }
}

function listed({ strings, anchors }: Rule, inspection: Inspection): Holding["strings"] | undefined {
  const shown = [];
  for (const [index, string] of strings.entries()) {
    const matches = inspection.matchesOf(string);
    const anchor = anchors.get(index);
    if (matches === UNKNOWN || (anchor !== undefined && matches.some(({ offset }) => offset !== anchor)))
      return undefined;
    if (!string.isPrivate && matches.length > 0) shown.push({ name: string.name, matches });
  }
  return shown;
}
