import { type UnwindEntry, unwindEntries } from "../formats/elf/eh-frame";
import { PF_W, PF_X, PT_GNU_EH_FRAME } from "../formats/elf/elf";
import { type ElfSymbol, symbolSize } from "../formats/elf/symbol-table";
import { type ElfSymbols, tablesOf } from "../formats/elf/symbols";
import { unlessDamaged } from "../formats/go/tables";
import type { Span } from "../memory/address-space";
import type { ElfLoad } from "./elf-loads";
import type { GoModule } from "./go-module";
import type { CodeMap, FunctionBounds, Linkage } from "./symbols";

/** Go's linker starts the writable data with this, and stripping keeps it. */
const GO_MARK = Buffer.from("\xff Go buildinf:", "latin1");
const GO_SEARCH_BYTES = 65_536;
/** These have unwind information as C has, so only a symbol tells their code from it. */
const RUNTIME_MARKS = {
  caml_frametable: "OCaml",
  DotNetRuntimeDebugHeader: ".NET",
  mono_aot_file_info: "Mono",
  graal_create_isolate: "GraalVM",
  _kDartIsolateSnapshotInstructions: "Dart",
};
const SYMBOL_VALUE_AT = 8;

function kindOf(symbols: readonly ElfSymbol[], start: number, entry: UnwindEntry | undefined): FunctionBounds["kind"] {
  if (symbols.some(({ kind }) => kind === "ifunc")) return "resolver";
  if (entry?.startsAsCalled === false || symbols.some(({ name }) => /\.cold(\.\d+)?$/.test(name))) return "fragment";
  return entry && entry.start !== start ? "inner" : "function";
}

/** The functions of a loaded ELF file. */
export class ElfCodeMap implements CodeMap {
  readonly spans: readonly Span[];
  private readonly entryAt: (address: number) => UnwindEntry | undefined;
  private hasGo: boolean | undefined;

  constructor(
    private readonly load: ElfLoad,
    private readonly symbols: ElfSymbols,
    private readonly isKernel: boolean,
    private readonly go: () => GoModule | undefined,
  ) {
    this.entryAt = unwindEntries(load.elf, load.image);
    this.spans = load.segments
      .filter(({ flags }) => flags & PF_X)
      .map(({ address, fileSize }) => ({ start: load.bias + address, end: load.bias + address + BigInt(fileSize) }));
  }

  functionAt(address: bigint): FunctionBounds | undefined {
    const { bias } = this.load;
    const linked = Number(address - bias);
    const entry = this.entryAt(linked);
    const around = this.symbolsAround(linked).filter(({ kind }) => kind === "function" || kind === "ifunc");
    const start = around.length > 0 ? Math.max(...around.map(({ value }) => value)) : entry?.start;
    if (start === undefined) return undefined;
    const own = around.filter(({ value }) => value === start);
    const size = Math.max(0, ...own.map(({ size }) => size));
    const end = size > 0 ? start + size : entry?.end;
    if (end === undefined) return undefined;
    const names = [...new Set(own.map(({ name }) => name))];
    const isResolver = this.symbols.dynamic?.ifuncSlots.has(start);
    const kind = isResolver ? "resolver" : kindOf(own, start, this.entryAt(start));
    return { start: bias + BigInt(start), end: bias + BigInt(end), names, kind };
  }

  startsAt(address: bigint): boolean {
    const linked = Number(address - this.load.bias);
    return this.entryAt(linked)?.start === linked || this.symbolsAround(linked).some(({ value }) => value === linked);
  }

  ownerAt(address: bigint): "go" | "kernel" | undefined {
    if (this.isKernel) return "kernel";
    const linked = Number(address - this.load.bias);
    if (unlessDamaged(() => this.go()?.tables?.functionAt(linked))) return "go";
    // Where Go's tables cannot tell: the C in a Go program has unwind entries, and the Go has none.
    if (this.entryAt(linked)) return undefined;
    this.hasGo ??= this.go() !== undefined || this.lookForGo();
    return this.hasGo ? "go" : undefined;
  }

  get unwindIndex(): bigint | undefined {
    const segment = this.load.elf.segments.find(({ type }) => type === PT_GNU_EH_FRAME);
    return segment && this.load.bias + segment.address;
  }

  linkageOf(name: string): Linkage {
    const { bias } = this.load;
    const { table, tableAt = 0, importSlots = [] } = this.symbols.dynamic ?? {};
    const indexes = table?.indexesOf(name) ?? [];
    return {
      bias,
      exports: indexes
        .filter((index) => table?.at(index)?.kind === "function")
        .map((index) => bias + BigInt(tableAt + index * symbolSize(8) + SYMBOL_VALUE_AT)),
      slots: [...importSlots].flatMap(([slot, index]) => (indexes.includes(index) ? bias + BigInt(slot) : [])),
    };
  }

  runtime(): string | undefined {
    const defines = (name: string): boolean => tablesOf(this.symbols).some((table) => table.named(name).length > 0);
    return Object.entries(RUNTIME_MARKS).find(([name]) => defines(name))?.[1];
  }

  private symbolsAround(linked: number): ElfSymbol[] {
    return tablesOf(this.symbols).flatMap((table) => table.enclosing(linked));
  }

  private lookForGo(): boolean {
    const { segments, image } = this.load;
    const hasMark = segments
      .filter(({ flags }) => flags & PF_W)
      .some(({ address }) => Buffer.from(image(Number(address), GO_SEARCH_BYTES)).includes(GO_MARK));
    return hasMark || tablesOf(this.symbols).some((table) => table.named("runtime.goexit").length > 0);
  }
}
