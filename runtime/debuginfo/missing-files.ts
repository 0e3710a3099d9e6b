// Which file would name a frame that has no symbol.
import type { Call } from "../contract";
import { missingElfFiles } from "../symbols/debuginfod";
import type { WantedFile } from "../symbols/downloads";
import { hasSymbolTable } from "../symbols/elf-files";
import { ElfModule } from "../symbols/elf-module";
import type { Module } from "../symbols/symbols";
import type { Target } from "../targets/target";

export function missingFilesOf(target: Target, module: Module): readonly WantedFile[] {
  if (target.missingFiles) return target.missingFiles(module);
  if (!(module instanceof ElfModule)) return [];
  using files = target.openModuleFiles(module);
  return missingElfFiles(module, files);
}

/** Where a full symbol table has no name, a debug file has none either. */
function isStripped(target: Target, module: Module): boolean {
  using files = target.openModuleFiles(module);
  return ![files.file, files.debugFile].some((file) => file && hasSymbolTable(file.source));
}

interface Named {
  readonly address: bigint;
  readonly module?: string;
  readonly offset?: bigint;
  readonly function?: string;
}

/** Gives a function that adds `needs` to a stack's first nameless frame in each module. */
export function needsMarker(target: Target, call: Call): <Frame extends Named>(frames: Frame[]) => Frame[] {
  const needs = new Map<bigint, string | undefined>();
  function needsAt(base: bigint): string | undefined {
    const module = target.symbols.modules().find((known) => known.base === base);
    const name = module && isStripped(target, module) ? missingFilesOf(target, module)[0]?.name : undefined;
    if (name && module && module === target.symbols.program()) {
      const place = "halt" in target ? "put it in sysroot" : "install it";
      using files = target.openModuleFiles(module);
      // Of a file that is not at hand, nothing says that it is stripped.
      const lack = files.file ? "The program is stripped" : "The program's symbols are not at hand";
      call.warn(`${lack}. ${name} would name its frames: ${place}, or set allow_network.`);
    }
    return name;
  }
  return (frames) => {
    const marked = new Set<bigint>();
    return frames.map((frame) => {
      const base = frame.address - (frame.offset ?? 0n);
      if (frame.function !== undefined || frame.module === undefined || marked.has(base)) return frame;
      marked.add(base);
      if (!needs.has(base)) needs.set(base, needsAt(base));
      return { ...frame, needs: needs.get(base) };
    });
  };
}
