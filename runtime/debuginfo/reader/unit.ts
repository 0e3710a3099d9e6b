// One compilation unit: its lines and functions.

import { isAbsolute, join, normalize } from "node:path";
import type { Entry, Range } from "../../../native/libdw/libdw-entry";
import { type LineRow, LineTable } from "../../../native/libdw/libdw-lines";
import type { LineMatch, LinkedPlace, SourceScope } from "../protocol";
import {
  ATTRIBUTE,
  covers,
  type FunctionCode,
  functionName,
  functionsIn,
  inlinedAt,
  outerFunctionsIn,
} from "./entries";

// Reads a line table by gdb's rules, so that both name the same line.

const LOOK_BACK_ROWS = 64;
/** No prologue has more, and an interpreter's loop has tens of thousands. */
const PROLOGUE_ROWS = 256;

/** The row that holds an address, and where the next begins. Code of no line counts with the line before it. */
function rowAt(table: LineTable, address: number): (LineRow & { readonly end: number }) | undefined {
  const after = table.indexAfter(address);
  let index = after - 1;
  while (table.at(index)?.line === 0 && !table.at(index)?.endsSequence) index--;
  const last = table.at(index);
  if (!last || last.endsSequence) return undefined;
  const end = table.at(after)?.address ?? address + 1;
  // Of several rows at one address, the last statement counts.
  for (
    let row: LineRow | undefined = last;
    row?.address === last.address && !row.endsSequence;
    row = table.at(--index)
  ) {
    if (row.isStatement && row.line !== 0) return { ...row, address: blockStart(table, index, row), end };
  }
  return { ...last, end };
}

/** On a line that has discriminators, a row that repeats the line continues the one before, so no step stops at it. */
function blockStart(table: LineTable, index: number, row: LineRow): number {
  let start = row.address;
  let hasDiscriminator = row.discriminator !== 0;
  for (let at = index - 1, before = table.at(at); before; before = table.at(--at)) {
    if (before.endsSequence || before.line !== row.line || before.fileIndex !== row.fileIndex) break;
    hasDiscriminator ||= before.discriminator !== 0;
    if (hasDiscriminator) start = before.address;
    if (start !== row.address || index - at >= LOOK_BACK_ROWS) break;
  }
  return start;
}

/** LLVM marks the place. For gcc it is the function's second statement, which optimised code has at its entry. */
export function prologueEnd(table: LineTable, [start, end]: Range): number {
  const statements: number[] = [];
  const first = table.indexAfter(start - 1);
  for (let index = first; ; index++) {
    const row = index - first < PROLOGUE_ROWS || statements.length < 2 ? table.at(index) : undefined;
    if (!row || row.address >= end) return statements[1] ?? start;
    if (row.endsSequence) continue;
    if (row.endsPrologue) return row.address;
    if (row.isStatement && row.line !== 0 && statements.length < 2) statements.push(row.address);
  }
}

/** One compilation unit. */
export class Unit {
  readonly table: LineTable;
  private readonly names = new Map<number, string | undefined>();
  private knownPaths: (string | undefined)[] | undefined;
  private outerFunctions: FunctionCode[] | undefined;
  private functions: FunctionCode[] | undefined;

  constructor(readonly entry: Entry) {
    this.table = new LineTable(entry);
  }

  place(address: number): LinkedPlace {
    const found = rowAt(this.table, address);
    const code = this.functionAt(address);
    let position: SourceScope = found ? { file: this.paths[found.fileIndex], line: found.line } : {};
    const row = found && { start: found.address, end: found.end, isStatement: found.isStatement };
    if (!code) return { scopes: [position], row };
    const scopes = [...inlinedAt(code.entry, address), code.entry].map((entry) => {
      const scope = { function: this.nameOf(entry), functionLine: entry.inherited(ATTRIBUTE.line), ...position };
      position = {
        file: this.paths[entry.number(ATTRIBUTE.callFile) ?? -1],
        line: entry.number(ATTRIBUTE.callLine) || undefined,
      };
      return scope;
    });
    const [body] = code.ranges;
    const last = this.table.at(this.table.indexAfter(address) - 1);
    const isElsewhere = last?.line && found && last.fileIndex !== found.fileIndex;
    const lastRow = isElsewhere ? { file: this.paths[last.fileIndex], line: last.line } : undefined;
    return { scopes, row, lastRow, entry: body?.[0], prologueEnd: body && prologueEnd(this.table, body) };
  }

  findLine(isWanted: (path: string) => boolean, line: number): LineMatch[] {
    const files = new Set(this.paths.filter((path) => path !== undefined).filter(isWanted));
    return [...files].map((file) => {
      const rows = this.firstRowsFrom(file, line);
      return { file, line: rows[0]?.line, places: this.onePerFunction(rows) };
    });
  }

  private firstRowsFrom(file: string, line: number): LineRow[] {
    const ranges = this.entry.ranges();
    let best: LineRow[] = [];
    for (let index = 0; index < this.table.length; index++) {
      const row = this.table.at(index);
      if (!row?.isStatement || row.endsSequence || row.line < line || this.paths[row.fileIndex] !== file) continue;
      const bestLine = best[0]?.line ?? Number.POSITIVE_INFINITY;
      if (row.line > bestLine || !covers(ranges, row.address)) continue;
      if (row.line < bestLine) best = [];
      best.push(row);
    }
    return best;
  }

  private onePerFunction(rows: readonly LineRow[]): LineMatch["places"] {
    const chosen = new Map<number | undefined, LineMatch["places"][number]>();
    const candidates = rows.map((row) => {
      const code = this.functionAt(row.address);
      const body = code?.ranges[0];
      return { row, code, body: body && covers([body], row.address) ? body : undefined };
    });
    // A function's cold part may lie before its body, and is the worse place to wait.
    for (const { row, code, body } of candidates.sort((a, b) => Number(!a.body) - Number(!b.body))) {
      const owner = code && (inlinedAt(code.entry, row.address)[0] ?? code.entry).offset;
      if (chosen.has(owner)) continue;
      const address = Math.max(row.address, body ? prologueEnd(this.table, body) : 0);
      const line = address === row.address ? row.line : (rowAt(this.table, address)?.line ?? row.line);
      chosen.set(owner, { address, line });
    }
    return [...chosen.values()];
  }

  functionAt(address: number): FunctionCode | undefined {
    const holds = ({ ranges }: FunctionCode): boolean => covers(ranges, address);
    this.outerFunctions ??= outerFunctionsIn(this.entry);
    // An assembler describes every alias of a function, and gdb takes the last.
    const outer = this.outerFunctions.findLast(holds);
    if (outer) return outer;
    this.functions ??= functionsIn(this.entry);
    return this.functions.findLast(holds);
  }

  private nameOf(entry: Entry): string | undefined {
    if (!this.names.has(entry.offset)) this.names.set(entry.offset, functionName(entry));
    return this.names.get(entry.offset);
  }

  private get paths(): (string | undefined)[] {
    if (this.knownPaths) return this.knownPaths;
    const folder = this.entry.text(ATTRIBUTE.folder) ?? "";
    this.knownPaths = Array.from({ length: this.table.fileCount }, (_, index) => {
      const name = this.table.fileName(index);
      return name && (isAbsolute(name) || !isAbsolute(folder) ? normalize(name) : join(folder, name));
    });
    return this.knownPaths;
  }
}
