// The function table (.pdata) of an image. Its entries and their records differ by architecture.
import { ARCHES } from "../../arch/arch";
import type { FunctionEntry, PeCaller, PeFrame, WindowsUnwinding } from "../../arch/windows-unwind";
import { countLeading } from "../../support/collections";
import type { Pe } from "./pe";

export class PeFunctions {
  readonly format: WindowsUnwinding | undefined;
  private readonly table: number;
  private readonly count: number;

  constructor(private readonly pe: Pe) {
    this.format = ARCHES.find(({ unwinding }) => unwinding.windows?.machine === pe.machine)?.unwinding.windows;
    const { start = 0, end = 0 } = pe.directory("functions") ?? {};
    this.table = start;
    this.count = this.format ? Math.max(0, Math.floor((end - start) / this.format.entryBytes)) : 0;
  }

  entryAt(rva: number): FunctionEntry | undefined {
    const entry = this.entry(this.countUpTo(rva) - 1);
    return entry && entry.start <= rva && rva < entry.end ? entry : undefined;
  }

  /** Whether the table is at hand around `rva`, and has no entry for it. */
  lacksEntry(rva: number): boolean {
    const next = this.countUpTo(rva);
    const around = [next - 1, next].filter((index) => index >= 0 && index < this.count);
    return around.length > 0 && around.every((index) => this.entry(index)) && !this.entryAt(rva);
  }

  startAfter(rva: number): number | undefined {
    return this.entry(this.countUpTo(rva))?.start;
  }

  functionStartOf(entry: FunctionEntry): number | undefined {
    return this.format?.functionStartOf(this.pe.image, entry);
  }

  startsAsCalled(entry: FunctionEntry): boolean {
    return this.format?.startsAsCalled(this.pe.image, entry) ?? false;
  }

  callerOf(entry: FunctionEntry, frame: PeFrame): PeCaller | undefined {
    return this.format?.callerOf(this.pe.image, entry, frame);
  }

  private countUpTo(rva: number): number {
    return countLeading(this.count, (index) => (this.entry(index)?.start ?? Infinity) <= rva);
  }

  private entry(index: number): FunctionEntry | undefined {
    const { format, pe, table, count } = this;
    return index >= 0 && index < count ? format?.entryStoredAt(pe.image, table + index * format.entryBytes) : undefined;
  }
}
