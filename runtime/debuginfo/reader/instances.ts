// Finds every instance of a function in the debug information: its own code, its clones and its inlined copies.
import type { Entry, Range } from "../../../native/libdw/libdw-entry";
import type { DwarfFile } from "../../../native/libdw/libdw-file";
import { type LineRow, LineTable } from "../../../native/libdw/libdw-lines";
import { demangle, lastIdentifier, namesFunction, withoutParameters } from "../../formats/demangle";
import type { Instance, Start } from "../protocol";
import { areMoved, argumentsAt } from "./arguments";
import { ATTRIBUTE, covers, declarationOf, MAY_HOLD_FUNCTIONS, qualifiedName, symbolOf, TAG } from "./entries";

const MAY_HOLD_INSTANCES = new Set<number>([...MAY_HOLD_FUNCTIONS, TAG.inlined]);
const CALL_SITES = new Set<number>([TAG.callSite, TAG.oldCallSite, TAG.block]);
/** LLVM's mark on a function whose parameters it has changed. */
const DW_CC_NOCALL = 3;
const DW_LANG_GO = 0x16;
const LOOP_ALIGNMENT = 16;

/** Offsets of an entry, of the instance that holds it, and of the function whose code it is part of. */
type Listed = readonly [entry: number, parent: number | undefined, host: number];

interface Inlined {
  readonly entry: Entry;
  readonly ranges: readonly Range[];
  readonly start: number;
  readonly isWanted: boolean;
}

const distance = ({ start, ranges }: Inlined, address: number): number =>
  ranges.reduce(
    (least, [from, to]) => Math.min(least, Math.max(0, from - address, address - to + 1)),
    Math.abs(address - start),
  );

/** gcc splits a function in two, and may inline the second half again, as if called from its own declaration. */
function isSecondHalf(entry: Entry, parent: Entry | undefined): boolean {
  if (!parent || declarationOf(parent).key !== declarationOf(entry).key) return false;
  const line = entry.number(ATTRIBUTE.callLine);
  const column = entry.number(ATTRIBUTE.callColumn);
  return !line || (line === entry.inherited(ATTRIBUTE.line) && column === entry.inherited(ATTRIBUTE.column));
}

/** Such as `read` under _FORTIFY_SOURCE, which only passes the call on to the library's. */
const callsNamesake = (entry: Entry, name: string): boolean =>
  entry.children(CALL_SITES).some((site) => {
    if (site.tag === TAG.block) return callsNamesake(site, name);
    const callee = site.reference(ATTRIBUTE.callOrigin) ?? site.reference(ATTRIBUTE.abstractOrigin);
    return callee !== undefined && (symbolOf(callee) ?? callee.text(ATTRIBUTE.name)) === name;
  });

function isNamed(entry: Entry, wanted: string): boolean {
  const symbol = symbolOf(entry);
  const signature = symbol && demangle(symbol);
  if (signature && namesFunction(wanted, withoutParameters(signature), signature)) return true;
  // gcc records no signature for a function that is local to its file.
  return namesFunction(signature ? wanted : withoutParameters(wanted), qualifiedName(entry) ?? "");
}

/** The instances in one module, by the last part of their names. Making it reads every function's entries once. */
export class InstanceIndex {
  private readonly byName = new Map<string, Listed[]>();

  constructor(
    private readonly file: DwarfFile,
    units: readonly Entry[],
  ) {
    const lists = new Map<number, Listed[]>();
    const listOf = (entry: Entry): Listed[] => {
      const origin = entry.referenceKey(ATTRIBUTE.abstractOrigin) ?? entry.key;
      let list = lists.get(origin);
      if (list) return list;
      const name = lastIdentifier(entry.text(ATTRIBUTE.name) ?? "");
      list = this.byName.getOrInsert(name, []);
      lists.set(origin, list);
      return list;
    };
    const visit = (owner: Entry, depth: number, parent?: number, host?: number): void =>
      owner.visitChildren(depth, (entry, tag) => {
        if (!MAY_HOLD_INSTANCES.has(tag)) return;
        const isFunction = tag === TAG.function;
        if (isFunction && entry.has(ATTRIBUTE.declaration)) return;
        const hasCode = isFunction ? entry.has(ATTRIBUTE.lowPc) || entry.has(ATTRIBUTE.ranges) : tag === TAG.inlined;
        if (!hasCode) return visit(entry, depth + 1, parent, host);
        const { offset } = entry;
        const code = isFunction ? offset : host;
        if (code !== undefined) listOf(entry).push([offset, parent, code]);
        visit(entry, depth + 1, offset, code);
      });
    for (const unit of units) visit(unit, 0);
  }

  find(name: string): Instance[] {
    const verdicts = new Map<number, boolean>();
    const isWanted = (entry: Entry): boolean => {
      const { key } = declarationOf(entry);
      if (!verdicts.has(key)) verdicts.set(key, isNamed(entry, name));
      return verdicts.get(key) === true;
    };
    const byHost = Map.groupBy(this.byName.get(lastIdentifier(name)) ?? [], ([, , host]) => host);
    return [...byHost].flatMap(([offset, listed]) => {
      const host = this.file.entryAt(offset);
      const code = host?.ranges() ?? [];
      const address = code[0]?.[0];
      if (!host || address === undefined) return [];
      const inlined = listed.flatMap(([at, parent]): Inlined[] => {
        const entry = at === offset ? undefined : this.file.entryAt(at);
        const ranges = entry?.ranges() ?? [];
        const start = entry?.entryAddress() ?? ranges[0]?.[0];
        if (!entry || start === undefined || !covers(code, start)) return [];
        const isCall = (): boolean =>
          !isSecondHalf(entry, parent === undefined ? undefined : this.file.entryAt(parent)) &&
          !(entry.inherited(ATTRIBUTE.artificial) && callsNamesake(entry, name));
        return [{ entry, ranges, start, isWanted: isWanted(entry) && isCall() }];
      });
      const copies = inlined.some((one) => one.isWanted) ? inlinedInstances(host, code, inlined) : [];
      if (listed[0]?.[0] !== offset || !isWanted(host)) return copies;
      const found = argumentsAt(host, address);
      const isGo = host.unit?.number(ATTRIBUTE.language) === DW_LANG_GO;
      const isChanged = host.inherited(ATTRIBUTE.callingConvention) === DW_CC_NOCALL || (!isGo && areMoved(found));
      return [{ kind: isChanged ? "clone" : "function", address, arguments: found }, ...copies];
    });
  }
}

function inlinedInstances(host: Entry, code: readonly Range[], inlined: readonly Inlined[]): Instance[] {
  const starts = new Map(inlined.filter(({ isWanted }) => isWanted).map((one) => [one.start, one]));
  for (const address of repeatedStarts(host, code, inlined)) {
    const nearest = inlined.reduce((a, b) => (distance(a, address) < distance(b, address) ? a : b));
    if (nearest.isWanted) starts.set(address, nearest);
  }
  return [...starts].map(([address, { entry, ranges }]) => {
    const startAt = (at: number): Start => ({ address: at, arguments: argumentsAt(entry, at) });
    const next = Math.ceil(address / LOOP_ALIGNMENT) * LOOP_ALIGNMENT;
    const aligned = next > address && covers(ranges, next) ? startAt(next) : undefined;
    const instance = { kind: "inlined", ...startAt(address), aligned } as const;
    const later = ranges.filter(([from, to]) => from > address && to > from).map(([from]) => from);
    if (covers(ranges, address) || later.length === 0) return instance;
    return { ...instance, firstInstruction: startAt(Math.min(...later)) };
  });
}

/**
 * When gcc duplicates an inlined call, as in unrolling a loop, one entry describes all the copies. Its line table
 * marks the start of each, with a statement at the function's own name.
 */
function repeatedStarts(host: Entry, code: readonly Range[], inlined: readonly Inlined[]): number[] {
  const marked = inlined.filter(({ entry }) => entry.has(ATTRIBUTE.entryPc));
  const unit = marked.length > 0 && host.unit;
  if (!unit) return [];
  const table = new LineTable(unit);
  const statementsIn = ([from, to]: Range): LineRow[] => {
    const first = table.indexAfter(from - 1);
    const rows = Array.from({ length: table.indexAfter(to - 1) - first }, (_, at) => table.at(first + at) ?? []);
    return rows.flat().filter((row) => row.isStatement && !row.endsSequence && row.column !== 0);
  };
  const markOf = ({ fileIndex, line, column }: LineRow): string => `${fileIndex}:${line}:${column}`;
  const marks = marked.flatMap(({ entry, start }) => {
    const [line, column] = [entry.inherited(ATTRIBUTE.line), entry.inherited(ATTRIBUTE.column)];
    return statementsIn([start, start + 1]).filter((row) => row.line === line && row.column === column);
  });
  const wanted = new Set(marks.map(markOf));
  const known = new Set([code[0]?.[0], ...inlined.map(({ start }) => start)]);
  const rows = wanted.size > 0 ? code.flatMap(statementsIn) : [];
  return rows.filter((row) => wanted.has(markOf(row)) && !known.has(row.address)).map(({ address }) => address);
}
