import { type FunctionSymbol, findDemangled, findFunctions, readableName } from "../formats/demangle";
import type { ElfSymbol } from "../formats/elf/symbol-table";
import { type ElfSymbols, findSymbols, symbolHolding } from "../formats/elf/symbols";
import { functionsNamed } from "../formats/go/search";
import { unlessDamaged } from "../formats/go/tables";
import { entriesOf, wordAt } from "../formats/records";
import { type AddressSpace, pageCeiling, pageFloor, regionAt } from "../memory/address-space";
import { decodePointer } from "../memory/values";
import { attempt, ToolError } from "../support/errors";
import { ElfCodeMap } from "./elf-code-map";
import { withoutDeletedMark } from "./elf-files";
import type { ElfLoad } from "./elf-loads";
import { findGo, type GoModule } from "./go-module";
import {
  type CodeMap,
  type Definition,
  type LoadedModule,
  type NamedSpan,
  type SymbolOffset,
  ThreadLocalSymbol,
  UnboundFunction,
} from "./symbols";

const RELA_BYTES = 24;
const IPLT_BYTES = 65_536;

export interface ElfModuleOptions {
  readonly space: AddressSpace;
  readonly load: ElfLoad;
  readonly role: LoadedModule["role"];
  /** Called once, when a symbol is first needed. */
  readonly readSymbols: () => ElfSymbols;
  /** All of the process's, this one included. */
  readonly modules: () => readonly ElfModule[];
}

export const moduleName = (path: string): string => withoutDeletedMark(path.slice(path.lastIndexOf("/") + 1));

/** An ELF file's symbols, at the addresses that they have in one process. */
export class ElfModule implements LoadedModule {
  readonly name: string;
  readonly base: bigint;
  readonly size: number;
  readonly path: string;
  readonly buildId: string | undefined;
  readonly role: LoadedModule["role"];
  private code: CodeMap | undefined;
  private loaded: ElfSymbols | undefined;
  private goSearch: { readonly found?: GoModule } | undefined;

  constructor(private readonly options: ElfModuleOptions) {
    const { region, size, buildId } = options.load;
    this.name = moduleName(region.path);
    this.base = region.start;
    this.size = size;
    this.path = region.path;
    this.buildId = buildId;
    this.role = options.role;
  }

  /** Where it starts, if it is run as a program. */
  get entry(): bigint | undefined {
    const { elf, bias } = this.options.load;
    return elf.entry ? bias + BigInt(elf.entry) : undefined;
  }

  // Other things may be mapped in the holes between segments.
  contains(address: bigint): boolean {
    if (address < this.base || address - this.base >= this.size) return false;
    const { bias, segments, pageSize } = this.options.load;
    const linked = address - bias;
    return segments.some(
      ({ address: start, memorySize }) =>
        linked >= pageFloor(start, pageSize) && linked < pageCeiling(start + BigInt(memorySize), pageSize),
    );
  }

  definitions(name: string): Definition[] {
    const found = findSymbols(this.symbols, name).flatMap((symbol) => this.define(symbol) ?? []);
    const tables = found.length === 0 && name.includes(".") ? this.go()?.tables : undefined;
    const inGo = tables && unlessDamaged(() => functionsNamed(tables, name));
    return inGo?.map(({ start }) => ({ address: this.addressOf(start), isGlobal: true })) ?? found;
  }

  go(): GoModule | undefined {
    // What was recorded of a process that has exited is still named, from its files.
    this.goSearch ??= attempt(
      () => ({ found: findGo(this.options.load, this.role === "program", () => this.symbols.sections ?? []) }),
      (error) => error instanceof ToolError && error.code === "target_gone",
    );
    return this.goSearch?.found;
  }

  demangledDefinitions(name: string): Definition[] {
    return findDemangled(this.symbols, name).flatMap(({ symbol, signature }) => {
      const definition = this.define(symbol);
      return definition ? { ...definition, signature } : [];
    });
  }

  /** Where the functions of this name, and their clones, start. */
  functionsNamed(name: string): { address: bigint; isGlobal: boolean; kind: FunctionSymbol["kind"] }[] {
    return findFunctions(this.symbols, name).flatMap(({ symbol, kind }) => {
      const { address, refusal } = this.define(symbol) ?? {};
      return address === undefined || refusal ? [] : { address, isGlobal: symbol.isGlobal, kind };
    });
  }

  symbolAt(address: bigint): SymbolOffset | undefined {
    const symbol = symbolHolding(this.symbols, Number(address - this.options.load.bias));
    if (!symbol) return this.goFunctionAt(address);
    const name = symbol.kind === "ifunc" ? `${readableName(symbol.name)}.resolver` : readableName(symbol.name);
    return { name, offset: address - this.addressOf(symbol.value) };
  }

  importAt(address: bigint): string | undefined {
    const { dynamic } = this.symbols;
    const index = dynamic?.importSlots.get(Number(address - this.options.load.bias));
    return index === undefined ? undefined : dynamic?.table.nameAt(index);
  }

  copyOf(address: bigint): bigint | undefined {
    const value = Number(address - this.options.load.bias);
    const symbol = this.symbols.dynamic?.table.enclosing(value).find((one) => one.value === value);
    return symbol && this.copyInProgram(symbol);
  }

  codeMap(): CodeMap {
    this.code ??= new ElfCodeMap(this.options.load, this.symbols, this.role === "kernel", () => this.go());
    return this.code;
  }

  sections(): NamedSpan[] {
    const sections = this.symbols.sections ?? [];
    return sections.map(({ name, address, size }) => ({
      name,
      start: this.addressOf(address),
      end: this.addressOf(address + size),
    }));
  }

  symbolGap(): string | undefined {
    return this.symbols.gap;
  }

  private get symbols(): ElfSymbols {
    try {
      this.loaded ??= this.options.readSymbols();
    } catch (error) {
      // The rows of a search are named as they are paged, when the target may have gone.
      if (!(error instanceof ToolError)) throw error;
      this.loaded = { gap: error.what };
    }
    return this.loaded;
  }

  private goFunctionAt(address: bigint): SymbolOffset | undefined {
    const tables = this.go()?.tables;
    return unlessDamaged(() => {
      const code = tables?.functionAt(Number(address - this.options.load.bias));
      return tables && code && { name: tables.nameOf(code), offset: address - this.addressOf(code.start) };
    });
  }

  private addressOf(value: number): bigint {
    return this.options.load.bias + BigInt(value);
  }

  private define(symbol: ElfSymbol): Definition | undefined {
    const address = this.addressOf(symbol.value);
    const { isGlobal } = symbol;
    if (symbol.kind === "tls") {
      return {
        address,
        isGlobal,
        refusal: new ThreadLocalSymbol(symbol.name, this, this.options.load.bias, BigInt(symbol.value)),
      };
    }
    // `_end` lies just past the last byte. Symbols of sections that are never loaded lie nowhere.
    if (!this.contains(address) && !this.contains(address - 1n)) return undefined;
    if (symbol.kind !== "ifunc") return { address: this.copyInProgram(symbol) ?? address, isGlobal };
    const chosen = this.chosenImplementation(symbol);
    if (chosen !== undefined) return { address: chosen, isGlobal };
    return { address, isGlobal, refusal: new UnboundFunction(symbol.name, address) };
  }

  /** After a copy relocation even the library uses the program's copy, under every alias; its own is dead. */
  private copyInProgram(symbol: ElfSymbol): bigint | undefined {
    const program = this.options.modules().find(({ role }) => role === "program");
    if (!program || program === this || symbol.kind !== "object") return undefined;
    const exports = this.symbols.dynamic?.table.enclosing(symbol.value) ?? [];
    const aliases = exports.filter(({ value }) => value === symbol.value).map(({ name }) => name);
    const copy = program.symbols.dynamic?.copies.find(({ name }) => aliases.includes(name));
    return copy && program.addressOf(copy.value);
  }

  private chosenImplementation(symbol: ElfSymbol): bigint | undefined {
    const slot = this.symbols.dynamic?.ifuncSlots.get(symbol.value) ?? this.staticSlot(symbol);
    const chosen = slot === undefined ? undefined : this.codeInSlot(slot);
    // Until it is relocated a slot points into the PLT. With a bias that address is not code; without, no function's.
    const isRelocated = chosen !== undefined && (this.options.load.bias !== 0n || this.symbolAt(chosen)?.offset === 0n);
    return isRelocated ? chosen : this.boundElsewhere(symbol);
  }

  /** A static program has no dynamic section, and applies these relocations itself. */
  private staticSlot({ value }: ElfSymbol): number | undefined {
    const [start, end] = ["start", "end"].map((edge) => findSymbols(this.symbols, `__rela_iplt_${edge}`)[0]?.value);
    if (start === undefined || end === undefined || end < start || this.options.load.elf.wordSize !== 8)
      return undefined;
    const relocations = entriesOf(this.options.load.image(start, Math.min(end - start, IPLT_BYTES)), RELA_BYTES);
    const found = relocations.find((relocation) => wordAt(relocation, 16, 8) === value);
    return found && wordAt(found, 0, 8);
  }

  /** A library that never calls its own function keeps no slot for it, but a module that has imported it does. */
  private boundElsewhere({ name }: ElfSymbol): bigint | undefined {
    const modules = this.options.modules();
    // A slot does not tell which version it is bound to.
    const versions = new Set(this.symbols.dynamic?.table.named(name).map(({ value }) => value));
    if (versions.size !== 1 || this.options.load.elf.wordSize !== 8) return undefined;
    // Another owner means a slot that is not yet bound, or a library that interposes. `time` chooses the vdso's.
    const owners = modules.filter((module) => module === this || module.role === "kernel");
    for (const module of modules.filter((other) => other !== this)) {
      const { dynamic } = module.symbols;
      for (const [slot, index] of dynamic?.importSlots ?? []) {
        const chosen = dynamic?.table.nameAt(index) === name ? module.codeInSlot(slot) : undefined;
        if (chosen !== undefined && owners.some((owner) => owner.contains(chosen))) return chosen;
      }
    }
    return undefined;
  }

  private codeInSlot(slot: number): bigint | undefined {
    const { space } = this.options;
    const { bytes, fault } = space.read(this.addressOf(slot), 8);
    const pointer = fault ? undefined : decodePointer(bytes, 8);
    return pointer !== undefined && regionAt(space.regions(), pointer)?.perms[2] === "x" ? pointer : undefined;
  }
}

/** The modules of one process. */
export function elfModules<Load extends ElfLoad>(
  space: AddressSpace,
  loads: readonly Load[],
  program: Load | undefined,
  readSymbols: (load: Load) => ElfSymbols,
): ElfModule[] {
  const modules: ElfModule[] = loads.map(
    (load) =>
      new ElfModule({
        space,
        load,
        role: load === program ? "program" : load.region.path === "[vdso]" ? "kernel" : "library",
        readSymbols: () => readSymbols(load),
        modules: () => modules,
      }),
  );
  return modules;
}
