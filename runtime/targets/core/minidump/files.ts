// Finds a minidump's programs, libraries and symbol files. Each is known by its id, whatever its name.

import { dirname, join, posix, win32 } from "node:path";
import { MIN_PAGE_SIZE } from "../../../arch/arch";
import { breakpadIdOf } from "../../../formats/breakpad-symbols";
import { type Elf, PT_LOAD, parseElf, readNamedSections } from "../../../formats/elf/elf";
import type { System } from "../../../formats/minidump";
import { pdbId } from "../../../formats/pe/pdb";
import { readDebugId } from "../../../formats/pe/pe";
import { type PeFile, parsePeFile } from "../../../formats/pe/pe-file";
import { type ByteSource, type StoredFile, versionOf } from "../../../memory/stored-files";
import { firstFew, quoted, unlessRefused } from "../../../support/errors";
import { byPlatform } from "../../../support/platform";
import { missingElfFiles } from "../../../symbols/debuginfod";
import { cachedPath, type WantedFile } from "../../../symbols/downloads";
import {
  asLocalPath,
  buildIdIn,
  debuginfodKey,
  hasDwarf,
  isDebugOnly,
  type ModuleFiles,
  NO_FILES,
  openFirst,
  withoutDeletedMark,
} from "../../../symbols/elf-files";
import { coffFile, pdbFile } from "../../../symbols/llvm";
import { PeModule } from "../../../symbols/pe-module";
import { breakpadFile, type SymbolFile } from "../../../symbols/symbol-file";
import {
  breakpadIdIn,
  codeIdIn,
  imageKey,
  symbolsKey,
  wantedImage,
  wantedSymbols,
} from "../../../symbols/symbol-servers";
import type { Module } from "../../../symbols/symbols";
import type { DumpSource } from "../dump";
import { dumpModuleFiles } from "../module-files";
import { type Captured, doubtsOf, fitOfConstants, mayBeRebuilt, noIdNotice, WRITTEN_LATER } from "../unproven";
import type { ListedModule } from "./modules";
import { constantRuns } from "./space";

/** A module's own file. An ELF debug file serves too, for all but the code. */
export type Image = { readonly file: StoredFile } & (
  | { readonly kind: "pe"; readonly layout: PeFile }
  | { readonly kind: "elf"; readonly elf: Elf; readonly hasCode: boolean }
);

/** Without a build id, Breakpad folds the first page of .text into 16 bytes. */
function elfIdIn(source: ByteSource): string | undefined {
  if (!parseElf(source)) return undefined;
  const buildId = buildIdIn(source);
  if (buildId) return breakpadIdOf(buildId);
  const text = readNamedSections(source).find(({ name }) => name === ".text");
  if (!text) return undefined;
  const folded = new Uint8Array(16);
  const length = Math.min(Math.ceil(text.size / 16) * 16, Number(MIN_PAGE_SIZE));
  for (const [at, byte] of source(text.offset, length).entries()) folded[at % 16] = (folded[at % 16] ?? 0) ^ byte;
  return breakpadIdOf(folded.toHex());
}

/** A path on another host would make Windows connect to it. */
const onThisMachine = byPlatform<(path: string) => string | undefined>({
  linux: () => undefined,
  windows: (path) => (/^[a-z]:\\/i.test(path) ? path : undefined),
});

function functionStartAt(module: Module, rva: number): number | undefined {
  const functions = module instanceof PeModule ? module.codeMap()?.functions : undefined;
  const entry = functions?.entryAt(rva);
  return entry && functions?.functionStartOf(entry);
}

function matchingPe({ codeId, debugId }: ListedModule, source: ByteSource, size: number): PeFile | undefined {
  const layout = parsePeFile(source);
  if (layout?.codeId !== codeId || (debugId && readDebugId(layout.pe) !== debugId)) return undefined;
  return layout.stored.every(({ start, end, offset }) => offset + end - start <= size) ? layout : undefined;
}

function matchingElf({ buildId, debugId }: ListedModule, file: StoredFile): Image | undefined {
  const { source, size } = file;
  const elf = parseElf(source);
  // A record has room for 16 bytes at least, so a shorter build id is padded.
  const isSame = elfIdIn(source) === debugId && (!buildId || buildId.length <= 32 || buildIdIn(source) === buildId);
  const loads = elf?.segments.filter(({ type }) => type === PT_LOAD) ?? [];
  if (!elf || !isSame || loads.length === 0) return undefined;
  const hasCode = !isDebugOnly(source);
  if (hasCode && loads.some(({ offset, fileSize }) => offset + fileSize > size)) return undefined;
  return { kind: "elf", file, elf, hasCode };
}

/** Breakpad's stand-in for a build id covers only the start of the code, and a linker may leave out the time stamp. */
const isProven = (image: Image): boolean =>
  image.kind === "elf"
    ? buildIdIn(image.file.source) !== undefined
    : readDebugId(image.layout.pe) !== undefined || !image.layout.codeId.startsWith("00000000");

export class MinidumpFiles {
  readonly notices: string[] = [];
  readonly unproven = new Map<bigint, string>();
  private readonly refusals = new Set<string>();
  private readonly listed: ReadonlyMap<bigint, ListedModule>;
  private readonly images = new Map<bigint, Image | undefined>();
  private readonly symbolFiles = new Map<bigint, SymbolFile | undefined>();

  constructor(
    private readonly source: DumpSource,
    private readonly system: System,
    private readonly wordSize: 4 | 8,
    modules: readonly ListedModule[],
    private readonly captured: Captured,
  ) {
    const { exe } = source.paths;
    // A mistyped argument is an error, where a file that the dump names is merely missing.
    const given = exe ? source.files.open(exe) : undefined;
    this.listed = new Map(modules.map((module) => [module.base, module]));
    for (const module of modules) {
      const image = this.findImage(module);
      this.images.set(module.base, image);
      if (image && !isProven(image)) this.unproven.set(module.base, image.file.path);
    }
    if (this.unproven.size > 0) this.notices.push(noIdNotice([...this.unproven.values()].map(quoted)));
    if (this.refusals.size > 0)
      this.notices.push(
        `Files were not used: ${firstFew([...this.refusals], 3, "; ")}. Point exe_path or sysroot at those that the process ran.`,
      );
    const id = given && (breakpadIdIn(given.source) ?? pdbId(given.source));
    // A dump from Wine has the id of a PDB only in the program's file.
    const isUsed = (module: ListedModule): boolean =>
      id ? (module.debugId ?? id) === id : given !== undefined && this.asImage(module, given) !== undefined;
    if (given && !modules.some(isUsed))
      this.notices.push(
        `exe_path was not used: ${quoted(given.path)} is another build than any module, or is cut short.`,
      );
  }

  imageOf({ base }: Pick<Module, "base">): Image | undefined {
    return this.images.get(base);
  }

  symbolFileOf(module: Module): SymbolFile | undefined {
    if (!this.symbolFiles.has(module.base)) this.symbolFiles.set(module.base, this.findSymbolFile(module));
    return this.symbolFiles.get(module.base);
  }

  openModuleFiles(module: Pick<Module, "base" | "path">): ModuleFiles {
    const image = this.imageOf(module);
    if (image?.kind !== "elf") return NO_FILES;
    const { path, stats, source } = image.file;
    const file = openFirst([path], (opened) => versionOf(opened.stats) === versionOf(stats));
    return dumpModuleFiles(this.source, file, { path, buildId: buildIdIn(source) });
  }

  missingFiles(module: Module): WantedFile[] {
    const listed = this.listed.get(module.base);
    const symbols = this.symbolFileOf(module);
    // Breakpad's symbols also say how to unwind, and the vdso has no file.
    if (!listed || symbols?.listsFunctions || /^linux-(gate|vdso)\.so/.test(module.name)) return [];
    const { debugId, debugName } = this.identityOf(module);
    const forNames = debugId && debugName && !symbols ? [wantedSymbols(debugName, debugId)] : [];
    const image = this.imageOf(module);
    if (module instanceof PeModule) {
      const isRight: WantedFile["isRight"] = (source, size) => matchingPe(listed, source, size) !== undefined;
      return module.codeMap() ? forNames : [...forNames, wantedImage(module.name, listed.codeId, isRight)];
    }
    if (this.system === "macos") return forNames;
    using files = this.openModuleFiles(module);
    const isNamed = [files.file, files.debugFile].some((file) => file && hasDwarf(file.source));
    return [...(isNamed ? [] : forNames), ...missingElfFiles(module, files, image?.kind !== "elf" || !image.hasCode)];
  }

  private identityOf(module: Module): { debugId?: string; debugName?: string } {
    const { debugId, pdbName } = this.listed.get(module.base) ?? {};
    if (!(module instanceof PeModule)) return { debugId, debugName: module.name };
    const name = pdbName ?? module.pdbName;
    return { debugId: module.buildId, debugName: name && win32.basename(name) };
  }

  private *opened(paths: Iterable<string | undefined>): Generator<StoredFile> {
    for (const path of paths) {
      const file = path && unlessRefused(() => this.source.files.open(path));
      if (file) yield file;
    }
  }

  private asImage(module: ListedModule, file: StoredFile): Image | undefined {
    if (this.system !== "windows") return module.debugId ? matchingElf(module, file) : undefined;
    const layout = matchingPe(module, file.source, file.size);
    return layout && { kind: "pe", file, layout };
  }

  private isBelieved({ base, path }: ListedModule, image: Image): boolean {
    if (isProven(image)) return true;
    const { file } = image;
    const constants = constantRuns(image, base, MIN_PAGE_SIZE).filter((run) => run.kind === "file");
    const { isOther, differsAt } = fitOfConstants(file, constants, this.captured);
    const refusal = isOther ? "does not fit the dump's memory" : mayBeRebuilt(file, this.source) && WRITTEN_LATER;
    if (refusal) this.refusals.add(`${quoted(file.path)} ${refusal}`);
    else this.notices.push(...doubtsOf(file, path, this.source, differsAt));
    return !refusal;
  }

  private findImage(module: ListedModule): Image | undefined {
    const images = this.opened(this.imagePaths(module)).flatMap((file) => [this.asImage(module, file)]);
    let debugOnly: Image | undefined;
    for (const image of images) {
      if (!image || !this.isBelieved(module, image)) continue;
      if (image.kind === "pe" || image.hasCode) return image;
      debugOnly ??= image;
    }
    return debugOnly;
  }

  private *imagePaths({ name, path, codeId, debugId, buildId }: ListedModule): Generator<string | undefined> {
    const { paths, sysroot } = this.source;
    yield paths.exe;
    if (this.system === "windows") {
      yield* sysroot.find(codeId, codeIdIn);
      yield cachedPath(imageKey(name, codeId));
      yield onThisMachine(path);
    } else if (this.system === "linux" && debugId) {
      const local = posix.normalize(withoutDeletedMark(asLocalPath(path)));
      if (local.startsWith("/")) yield* [paths.sysroot && join(paths.sysroot, local), local];
      yield* sysroot.find(debugId, elfIdIn);
      for (const kind of ["executable", "debuginfo"] as const)
        yield buildId && cachedPath(debuginfodKey(buildId, kind));
    }
  }

  private findSymbolFile(module: Module): SymbolFile | undefined {
    const { paths, sysroot } = this.source;
    const { debugId, debugName } = this.identityOf(module);
    const image = this.imageOf(module);
    if (debugId) {
      const beside = image && debugName ? join(dirname(image.file.path), asLocalPath(debugName)) : undefined;
      const named = [paths.exe, beside, cachedPath(symbolsKey(debugId))];
      for (const file of this.opened([...named, ...sysroot.find(debugId, breakpadIdIn)]))
        if (breakpadIdIn(file.source) === debugId) return breakpadFile(file);
      for (const file of this.system === "windows" ? this.opened([...named, ...sysroot.find(debugId, pdbId)]) : [])
        if (pdbId(file.source) === debugId) return pdbFile(file, this.wordSize, (rva) => functionStartAt(module, rva));
    }
    // LLVM would open any PDB that the file names, and without a check of its id.
    return image?.kind === "pe" && image.layout.hasSymbols && !debugName ? coffFile(image.file) : undefined;
  }
}
