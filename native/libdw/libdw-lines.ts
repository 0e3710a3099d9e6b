import type { Pointer } from "bun:ffi";
import { countLeading } from "../../runtime/support/collections";
import { libdw, Slot } from "./libdw";
import type { Entry } from "./libdw-entry";

export interface LineRow {
  readonly address: number;
  readonly fileIndex: number;
  /** 0 for code that belongs to no line. */
  readonly line: number;
  readonly column: number;
  /** Tells apart the blocks of one line; 0 for a line that has only one. */
  readonly discriminator: number;
  readonly isStatement: boolean;
  readonly endsPrologue: boolean;
  /** Its address is the first after a run of code. */
  readonly endsSequence: boolean;
}

const [first, second] = [new Slot(), new Slot()];

/** A unit's line table, sorted by address. */
export class LineTable {
  readonly length: number;
  readonly fileCount: number;
  private readonly rows: Pointer | null;
  private readonly files: Pointer | null;

  constructor(unit: Entry) {
    this.length = libdw().dwarf_getsrclines(unit.raw, first.out, second.out) === 0 ? second.number : 0;
    this.rows = first.pointer;
    this.fileCount = libdw().dwarf_getsrcfiles(unit.raw, first.out, second.out) === 0 ? second.number : 0;
    this.files = first.pointer;
  }

  fileName(index: number): string | undefined {
    if (index >= this.fileCount) return undefined;
    return String(libdw().dwarf_filesrc(this.files, index, null, null) ?? "") || undefined;
  }

  at(index: number): LineRow | undefined {
    const dw = libdw();
    const row = index >= 0 && index < this.length ? dw.dwarf_onesrcline(this.rows, index) : null;
    if (!row) return undefined;
    const field = (get: typeof dw.dwarf_lineno): number => (get(row, first.out) === 0 ? first.number : 0);
    return {
      address: field(dw.dwarf_lineaddr),
      fileIndex: dw.dwarf_line_file(row, first.out, second.out) === 0 ? second.number : this.fileCount,
      line: field(dw.dwarf_lineno),
      column: field(dw.dwarf_linecol),
      discriminator: field(dw.dwarf_linediscriminator),
      isStatement: field(dw.dwarf_linebeginstatement) !== 0,
      endsPrologue: field(dw.dwarf_lineprologueend) !== 0,
      endsSequence: field(dw.dwarf_lineendsequence) !== 0,
    };
  }

  /** The index of the first row past `address`. */
  indexAfter(address: number): number {
    const { dwarf_lineaddr, dwarf_onesrcline } = libdw();
    return countLeading(
      this.length,
      (index) => dwarf_lineaddr(dwarf_onesrcline(this.rows, index), first.out) !== 0 || first.number <= address,
    );
  }
}
