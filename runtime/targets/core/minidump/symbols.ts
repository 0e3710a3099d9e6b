// A minidump's modules, with what their own files and their symbol files add.
import type { BreakpadSymbols } from "../../../formats/breakpad-symbols";
import { PT_LOAD } from "../../../formats/elf/elf";
import type { System } from "../../../formats/minidump";
import { type AddressSpace, pageCeiling, pageFloor } from "../../../memory/address-space";
import { memorySource } from "../../../memory/stored-files";
import { quoted, ToolError } from "../../../support/errors";
import type { SymbolCache } from "../../../symbols/elf-files";
import { ElfModule } from "../../../symbols/elf-module";
import { ModuleSymbols, pick, splitAtModule } from "../../../symbols/module-symbols";
import { peModules } from "../../../symbols/pe-module";
import type { SymbolFile } from "../../../symbols/symbol-file";
import type { LoadedModule, Module, Place } from "../../../symbols/symbols";
import type { Peb } from "../../peb";
import type { MinidumpFiles } from "./files";
import type { ListedModule } from "./modules";

export interface Process {
  readonly system: System;
  readonly space: AddressSpace;
  readonly pageSize: bigint;
  readonly listed: readonly ListedModule[];
  readonly unloaded: readonly Module[];
  readonly files: MinidumpFiles;
  readonly cache: SymbolCache;
  peb(): Peb;
}

const holds = ({ base, size }: Module, address: bigint): boolean => address >= base && address - base < size;

/** One whose own file is missing, or is Mach-O. */
const bareModule = (module: ListedModule, files: MinidumpFiles): LoadedModule => ({
  ...module,
  contains: (address) => holds(module, address),
  definitions: () => [],
  symbolAt: () => undefined,
  symbolGap: () => (files.symbolFileOf(module) ? undefined : "neither its file nor its symbols are in sysroot"),
});

function loadModules({ system, space, pageSize, listed, files, cache, peb }: Process): LoadedModule[] {
  if (system === "windows") {
    const images = listed.map((module) => {
      const image = files.imageOf(module);
      return { ...module, file: image?.kind === "pe" ? image.layout.pe.image : undefined };
    });
    return peModules(space, images, peb());
  }
  const modules = listed.map((module): LoadedModule => {
    const image = files.imageOf(module);
    if (image?.kind !== "elf") return bareModule(module, files);
    const segments = image.elf.segments.filter(({ type }) => type === PT_LOAD);
    const linkedBase = pageFloor(segments[0]?.address ?? 0n, pageSize);
    const { address = 0n, memorySize = 0 } = segments.at(-1) ?? {};
    const size = Math.max(module.size, Number(pageCeiling(address + BigInt(memorySize), pageSize) - linkedBase));
    const memory = memorySource(space, module.base, size);
    return new ElfModule({
      space,
      role: module.role,
      load: {
        region: { ...module, perms: "r--p", offset: 0n },
        elf: image.elf,
        segments,
        bias: module.base - linkedBase,
        size,
        pageSize,
        buildId: module.buildId,
        image: (linked, length) => memory(linked - Number(linkedBase), length),
      },
      readSymbols() {
        using opened = files.openModuleFiles(module);
        return opened.file ? cache.symbolsOf(opened.file, opened.debugFile) : { gap: "its file has changed" };
      },
      modules: () => modules.filter((other) => other instanceof ElfModule),
    });
  });
  return modules;
}

export class MinidumpSymbols extends ModuleSymbols {
  /** The files whose tables were wanted before they had been read, each with the count of misses at its last. */
  private readonly missed = new Map<SymbolFile, number>();
  private misses = 0;

  constructor(private readonly process: Process) {
    super(() => loadModules(process), { ignoresCase: process.system === "windows" });
  }

  unloadedModules(): readonly Module[] {
    return this.process.unloaded;
  }

  symbolFileOf(module: Module): SymbolFile | undefined {
    return this.process.files.symbolFileOf(module);
  }

  tableOf(module: Module): BreakpadSymbols | undefined {
    const file = this.symbolFileOf(module);
    if (file?.readTable) this.missed.set(file, ++this.misses);
    return file?.table();
  }

  watchTables(): (signal: AbortSignal) => Promise<boolean> {
    const before = this.misses;
    return async (signal) => {
      const wanted = [...this.missed].filter(([, at]) => at > before);
      for (const [file] of wanted) await file.readTable?.(signal);
      return wanted.length > 0;
    };
  }

  /** Nothing if a module, or memory that the dump holds, has been mapped there since. */
  unloadedAt(address: bigint): Place {
    const { unloaded, listed, space } = this.process;
    const gone = unloaded.findLast((known) => holds(known, address));
    if (!gone || listed.some((known) => holds(known, address)) || !space.read(address, 1).fault) return {};
    return { module: gone.name, offset: address - gone.base, isUnloaded: true };
  }

  override describe(address: bigint): Place {
    const module = this.modules().find((known) => known.contains(address));
    if (!module) return this.unloadedAt(address);
    const place = super.describe(address);
    const file = place.symbol ? undefined : this.symbolFileOf(module);
    const offset = Number(address - module.base);
    const found = file?.listsFunctions ? file.table()?.functionAt(offset) : undefined;
    return found ? { ...place, symbol: { name: found.name, offset: BigInt(offset - found.start) } } : place;
  }

  protected override resolveName(text: string): bigint {
    const [moduleName, name] = splitAtModule(text);
    const before = this.misses;
    const among = (modules: readonly LoadedModule[]): bigint | undefined => {
      const tables = modules.map((module) => this.tableOf(module));
      // One that has yet to be read may have the name too.
      if (this.misses > before)
        throw new ToolError(
          "not_found",
          `${quoted(text)} may be in a PDB that has not been read yet`,
          "Give it to a tool such as mem_read, which reads the PDB",
        );
      return pick(
        name,
        modules.flatMap((module, index) =>
          (tables[index]?.functionsNamed(name) ?? []).map(({ start, signature }) => ({
            module,
            address: module.base + BigInt(start),
            isGlobal: true,
            signature: signature === name ? undefined : signature,
          })),
        ),
      );
    };
    try {
      return super.resolveName(text);
    } catch (error) {
      if (!(error instanceof ToolError) || error.code !== "not_found") throw error;
      const modules = moduleName === undefined ? this.modules() : [this.module(moduleName)];
      const address = among(modules.filter(({ role }) => role === "program")) ?? among(modules);
      if (address === undefined) throw error;
      return address;
    }
  }
}
