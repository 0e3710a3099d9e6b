// The tables with which Go's runtime walks its own stacks ("pclntab"). Stripping keeps them.
// The layouts are those of 64-bit programs from Go 1.18 on. Every address is as linked, and nothing is trusted.
import { limits } from "../../../generated/limits";
import type { ByteSource } from "../../memory/stored-files";
import { countLeading } from "../../support/collections";

/** The runtime's tables or records are cut short, or contradict themselves. */
export class GoDamage extends Error {}

export function unlessDamaged<Value>(read: () => Value, onDamage?: (why: string) => void): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof GoDamage)) throw error;
    onDamage?.(error.message);
    return undefined;
  }
}

export interface Range {
  readonly start: number;
  readonly end: number;
}

const BLOCK_BITS = 14;
const LONGEST_NAME = 4096;

/** Is read block by block, since one stack needs little of a large program's tables. */
export class Table {
  readonly size: number;
  private readonly bytes: Buffer;
  private readonly isLoaded: Uint8Array;

  constructor(
    private readonly image: ByteSource,
    private readonly range: Range,
  ) {
    this.size = range.end - range.start;
    if (!(this.size >= 0 && this.size <= limits.symbol_table_bytes))
      throw new GoDamage("a table is over the symbol_table_bytes limit");
    this.bytes = Buffer.allocUnsafeSlow(this.size);
    this.isLoaded = new Uint8Array((this.size >> BLOCK_BITS) + 1);
  }

  u8(at: number): number {
    if (!(at >= 0 && at < this.size)) throw new GoDamage("an offset lies outside its table");
    if (!this.isLoaded[at >> BLOCK_BITS]) this.load(at >> BLOCK_BITS);
    return this.bytes[at] ?? 0;
  }

  i32(at: number): number {
    this.u8(at);
    this.u8(at + 3);
    return this.bytes.readInt32LE(at);
  }

  u32(at: number): number {
    return this.i32(at) >>> 0;
  }

  text(at: number): string {
    let end = at;
    while (end < at + LONGEST_NAME && this.u8(end) !== 0) end++;
    return this.bytes.toString("utf8", at, end);
  }

  /** Where the texts start that hold `part`. */
  textsWith(part: string): number[] {
    for (let at = 0; at < this.size; at += 1 << BLOCK_BITS) this.u8(at);
    const starts: number[] = [];
    for (let at = part ? this.bytes.indexOf(part) : -1; at >= 0; ) {
      starts.push(this.bytes.lastIndexOf(0, at) + 1);
      const end = this.bytes.indexOf(0, at);
      at = end < 0 ? end : this.bytes.indexOf(part, end + 1);
    }
    return starts;
  }

  private load(block: number): void {
    const at = block << BLOCK_BITS;
    const length = Math.min(1 << BLOCK_BITS, this.size - at);
    const bytes = this.image(this.range.start + at, length);
    if (bytes.length < length) throw new GoDamage("a table cannot be read");
    this.bytes.set(bytes, at);
    this.isLoaded[block] = 1;
  }
}

/** What the runtime's `moduledata` says of where things are. */
export interface GoLayout {
  /** Go 1.20 added a function's first line to its record, and made those of inlined calls smaller. */
  readonly hasStartLines: boolean;
  /** What the length of every instruction is a multiple of. */
  readonly quantum: number;
  readonly names: Range;
  readonly units: Range;
  readonly files: Range;
  readonly values: Range;
  readonly functions: Range;
  readonly functionCount: number;
  readonly text: Range;
  /** The variables that hold pointers: those with a first value, and those without. */
  readonly data: Range;
  readonly bss: Range;
  readonly types: Range;
  readonly typeLinks: Range;
  readonly functionData: Range;
}

export interface GoFunction extends Range {
  /** Where its record is in the table of functions. */
  readonly record: number;
}

/** Code over which one of a function's tables has one value. */
export interface Run extends Range {
  readonly value: number;
}

export interface GoScope {
  readonly function: string;
  readonly file?: string;
  readonly line?: number;
}

export interface InlinedCall {
  readonly nameAt: number;
  /** An instruction whose line is that of the call. */
  readonly caller: number;
}

/** Offsets in `_func`. */
const FUNC = { name: 4, deferReturn: 12, frameSizes: 16, files: 20, lines: 24, tableCount: 28, unit: 32 };
const [INLINE_INDEXES, INLINE_TREE] = [2, 3];
const FLAGS = { outermost: 1, switchesStack: 2, assembly: 4 };
export const MOST_INLINED = 256;
/** Of instructions that store the frame's size, how far one may start from the one before. */
const PROLOGUE_GAP = 12;

export const runAt = (runs: readonly Run[], address: number): Run | undefined =>
  runs[countLeading(runs.length, (index) => (runs[index]?.end ?? 0) <= address)];

export class GoTables {
  readonly names: Table;
  readonly files: Table;
  private readonly units: Table;
  private readonly values: Table;
  private readonly records: Table;
  private readonly functionData: Table;
  private readonly recordBytes: number;
  private readonly decoded = new Map<string, Run[]>();

  constructor(
    image: ByteSource,
    readonly layout: GoLayout,
  ) {
    this.names = new Table(image, layout.names);
    this.files = new Table(image, layout.files);
    this.units = new Table(image, layout.units);
    this.values = new Table(image, layout.values);
    this.records = new Table(image, layout.functions);
    this.functionData = new Table(image, layout.functionData);
    this.recordBytes = layout.hasStartLines ? 44 : 40;
  }

  /** C that Go's own linker has placed has a record too, but no tables. */
  functionAt(address: number): GoFunction | undefined {
    const { text, functionCount } = this.layout;
    if (address < text.start || address >= text.end) return undefined;
    const after = countLeading(functionCount, (index) => text.start + this.records.u32(8 * index) <= address);
    const found = after > 0 ? this.function(after - 1) : undefined;
    return found && address < found.end && this.field(found, FUNC.frameSizes) !== 0 ? found : undefined;
  }

  *functions(): Generator<GoFunction> {
    for (let index = 0; index < this.layout.functionCount; index++) yield this.function(index);
  }

  nameOffset(code: GoFunction): number {
    return this.field(code, FUNC.name);
  }

  nameOf(code: GoFunction): string {
    return this.names.text(this.nameOffset(code));
  }

  is(code: GoFunction, flag: keyof typeof FLAGS): boolean {
    return (this.records.u8(code.record + this.recordBytes - 3) & FLAGS[flag]) !== 0;
  }

  /** Where the function goes on once a deferred call of its own has recovered from a panic. */
  recoveryOf(code: GoFunction): number | undefined {
    const offset = this.field(code, FUNC.deferReturn);
    return offset === 0 ? undefined : code.start + offset;
  }

  /** How far the stack pointer is below where it was at the function's start. Undefined in padding. */
  frameSizeAt(code: GoFunction, address: number): number | undefined {
    return runAt(this.cached(code, FUNC.frameSizes), address)?.value;
  }

  /** Past the check of the stack's room, which runs again when the stack has grown or the goroutine was preempted. */
  prologueEnd(code: GoFunction): number {
    const [, push, rest] = this.cached(code, FUNC.frameSizes);
    if (!push) return code.start;
    return rest && rest.value > push.value && rest.start - push.start <= PROLOGUE_GAP ? rest.start : push.start;
  }

  lines(code: GoFunction): Run[] {
    return this.cached(code, FUNC.lines);
  }

  /** The values are offsets in `files`. */
  fileRuns(code: GoFunction): Run[] {
    const unit = this.field(code, FUNC.unit);
    return this.decode(code, FUNC.files).map((run) => ({ ...run, value: this.units.i32(4 * (unit + run.value)) }));
  }

  /** The values are for `inlinedCall`, or -1 in the function's own code. */
  inlineRuns(code: GoFunction): Run[] {
    const hasTable = this.field(code, FUNC.tableCount) > INLINE_INDEXES;
    return hasTable ? this.decode(code, this.recordBytes + 4 * INLINE_INDEXES) : [];
  }

  inlinedCall(code: GoFunction, index: number): InlinedCall {
    const tree = this.field(code, this.recordBytes + 4 * (this.field(code, FUNC.tableCount) + INLINE_TREE));
    const at = tree + (this.layout.hasStartLines ? 16 * index + 4 : 20 * index + 12);
    return { nameAt: this.functionData.i32(at), caller: code.start + this.functionData.i32(at + 4) };
  }

  /** Innermost first: each but the last was inlined into the next. */
  scopesAt(code: GoFunction, address: number): GoScope[] {
    const [files, lines, inlined] = [this.fileRuns(code), this.lines(code), this.inlineRuns(code)];
    const scopes: GoScope[] = [];
    for (let at = address; scopes.length < MOST_INLINED; ) {
      const [file = -1, line = -1, index = -1] = [files, lines, inlined].map((runs) => runAt(runs, at)?.value);
      const call = index < 0 ? undefined : this.inlinedCall(code, index);
      const source = file >= 0 && line > 0 && { file: this.files.text(file), line };
      scopes.push({ function: this.names.text(call?.nameAt ?? this.nameOffset(code)), ...source });
      if (!call) return scopes;
      at = call.caller;
    }
    throw new GoDamage("inlined calls form a loop");
  }

  private function(index: number): GoFunction {
    const { start } = this.layout.text;
    const word = (at: number): number => this.records.u32(8 * index + at);
    return { start: start + word(0), end: start + word(8), record: word(4) };
  }

  private field({ record }: GoFunction, offset: number): number {
    return this.records.u32(record + offset);
  }

  private cached(code: GoFunction, field: number): Run[] {
    return this.decoded.getOrInsertComputed(`${code.start} ${field}`, () => this.decode(code, field));
  }

  /** A table is pairs of varints: a zigzag change of the value, and how much code has that value. */
  private decode(code: GoFunction, field: number): Run[] {
    let at = this.field(code, field);
    const varint = (): number => {
      for (let value = 0, shift = 0; shift < 35; shift += 7) {
        const byte = this.values.u8(at++);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80) return value >>> 0;
      }
      throw new GoDamage("a number has no end");
    };
    const runs: Run[] = [];
    for (let start = code.start, value = -1; at !== 0 && start < code.end; ) {
      const change = varint();
      if (change === 0 && runs.length > 0) break;
      value += change & 1 ? ~(change >>> 1) : change >>> 1;
      const end = start + varint() * this.layout.quantum;
      if (runs.length >= limits.go_table_runs) throw new GoDamage("a function is over the go_table_runs limit");
      runs.push({ start, end, value });
      start = end;
    }
    return runs;
  }
}
