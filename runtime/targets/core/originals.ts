// Finds the files that a dumped process had mapped. One is used only if the core shows it to be the same.

import { statSync } from "node:fs";
import { limits } from "../../../generated/limits";
import { AT_PHDR, ET_EXEC, PF_W, PT_LOAD, parseElf, type Segment } from "../../formats/elf/elf";
import { type Region, regionAt } from "../../memory/address-space";
import { type StoredFile, versionOf } from "../../memory/stored-files";
import { attempt, firstFew, quoted, ToolError } from "../../support/errors";
import { SpillFile } from "../../support/spill-file";
import { missingElfFiles } from "../../symbols/debuginfod";
import { cachedPath, type WantedFile } from "../../symbols/downloads";
import {
  buildIdIn,
  debuginfodKey,
  isDebugOnly,
  type ModuleFiles,
  type OpenFile,
  openFirst,
} from "../../symbols/elf-files";
import type { Module } from "../../symbols/symbols";
import type { DumpSource } from "./dump";
import type { Mapping } from "./elf-layout";
import {
  type CoreMemory,
  DT_DEBUG,
  firstFitting,
  fitOf,
  type Header,
  hasSameFirstPage,
  headerFromFile,
  headerInMemory,
  isOutline,
  loadedDynamic,
  outlineHeader,
  placesOf,
  segmentAt,
  startOf,
} from "./headers";
import { dumpModuleFiles } from "./module-files";
import { doubtsOf, IF_REBUILT, mayBeRebuilt, noIdNotice, WRITTEN_LATER } from "./unproven";

const CHUNK_BYTES = 1 << 20;
const IDLE_MS = 10_000;

/** A program or library that core_dump copied into the core, since its path no longer led to it. */
export class EmbeddedFile {
  readonly offset: number;
  /** Its descriptor is the core's, in which it starts at `offset`. */
  readonly stored: StoredFile;
  private copy: SpillFile | undefined;
  private users = 0;
  private timer: Timer | undefined;

  constructor(core: StoredFile, { offset, fileSize }: Segment, path: string) {
    const size = Math.max(0, Math.min(fileSize, core.size - offset));
    const source = (at: number, length: number): Uint8Array =>
      at >= 0 && at < size ? core.source(offset + at, Math.min(length, size - at)) : new Uint8Array();
    this.offset = offset;
    this.stored = { ...core, path, size, source };
  }

  /** Only libdw needs a descriptor, so the file is copied out on first use of one. */
  open(): OpenFile {
    const { source, stats } = this.stored;
    const descriptor = (): number => this.copiedOut().fd;
    this.users++;
    clearTimeout(this.timer);
    return {
      source,
      stats,
      within: this.offset,
      get fd(): number {
        return descriptor();
      },
      [Symbol.dispose]: (): void => {
        if (--this.users === 0 && this.copy) this.timer = setTimeout(() => this.dropCopy(), IDLE_MS).unref();
      },
    };
  }

  private copiedOut(): SpillFile {
    if (this.copy) return this.copy;
    this.copy = new SpillFile();
    try {
      for (let at = 0; at < this.stored.size; at += CHUNK_BYTES) this.copy.append(this.stored.source(at, CHUNK_BYTES));
      return this.copy;
    } catch (error) {
      this.dropCopy();
      throw error;
    }
  }

  private dropCopy(): void {
    this.copy?.close();
    this.copy = undefined;
  }
}

const FILES_NAMED = 5;
const MISFIT = "does not fit the core's memory";
const ONLY_DEBUG = "holds debug information but no code";

/** Has either its file, or the reason for having none. */
export type Original = Header & {
  readonly file?: StoredFile;
  readonly embedded?: EmbeddedFile;
  readonly problem?: string;
};

/** Stripping may cut padding from the stored part of the data. */
const layoutOf = (segments: readonly Segment[]): string =>
  segments
    .flatMap(({ type, offset, address, fileSize, memorySize, flags }) =>
      type === PT_LOAD ? [offset, address, flags & PF_W ? memorySize : fileSize] : [],
    )
    .join();

/** Why a file cannot stand in for the one that was mapped. Without a build id, see `fitOf` too. */
function mismatch(header: Header, { source, size }: StoredFile): string | undefined {
  const elf = parseElf(source);
  if (!elf || buildIdIn(source) !== header.buildId) return "is another build";
  if (header.buildId && isDebugOnly(source)) return ONLY_DEBUG;
  if (layoutOf(elf.segments) !== layoutOf(header.segments)) return "has other segments";
  if (elf.segments.some(({ type, offset, fileSize }) => type === PT_LOAD && offset + fileSize > size))
    return "is cut short";
  return header.buildId || hasSameFirstPage(header, source) ? undefined : "is another build";
}

/** Mappings of one file that follow each other, but for anonymous ones between them. */
function runsOfFiles(mappings: readonly Mapping[]): Mapping[][] {
  const runs: Mapping[][] = [];
  for (const mapping of mappings.filter(({ path }) => path.startsWith("/"))) {
    const run = runs.at(-1);
    if (run?.[0]?.path === mapping.path) run.push(mapping);
    else runs.push([mapping]);
  }
  return runs;
}

/** gdb does not say which of the mappings that it leaves out are code. */
const isModule = (run: readonly Mapping[]): boolean =>
  run.some(({ perms }) => perms.endsWith("xp")) ||
  (run.some(({ isDeclared }) => !isDeclared) && run.some(({ perms, offset }) => perms === "rw-p" && offset > 0n));

/**
 * conda-forge links CPython with no build ids. It is replaced by another release, whose first page differs, and never
 * rebuilt in place with a constant changed, as one's own program is. So it is spared the slower checks.
 */
const CPYTHON = /\/(lib)?python3\.\d+t?(\.so[\d.]*)?$|\/python3\.\d+t?\/lib-dynload\/|\/libffi\.so[\d.]*$/;

const needsChecks = ({ buildId, path }: Header): boolean => !buildId && !CPYTHON.test(path);

const LOADER = /\/ld(-linux|-musl|-\d|64|\.so)[^/]*$/;

interface Found {
  readonly header: Header;
  readonly mappings: Mapping[];
}

export class Originals {
  readonly program: Original | undefined;
  readonly notices: string[] = [];
  readonly damage: string[] = [];
  readonly unproven = new Map<bigint, string>();
  private readonly doubts: string[] = [];
  private readonly byStart = new Map<bigint, Original>();

  constructor(
    private readonly source: DumpSource,
    private readonly core: CoreMemory,
    embeddedFiles: readonly Segment[],
  ) {
    const { exe, sysroot } = source.paths;
    // A mistyped argument is an error, where a file that the core names is merely missing.
    if (exe) source.files.open(exe);
    if (sysroot && !isFolder(sysroot))
      throw new ToolError("not_found", `The sysroot ${quoted(sysroot)} is not a folder`, "Check the path");
    const executed = regionAt(core.mappings, core.auxv.get(AT_PHDR) ?? 0n);
    // A program that is started through the dynamic linker is not the file that the kernel executed.
    const isKnown = executed !== undefined && !LOADER.test(executed.path);
    const found = this.findHeaders((path) => !isKnown || path === executed.path);
    const isProgram = ({ header }: Found): boolean =>
      header.elf.type === ET_EXEC || loadedDynamic(header, core).some(([tag, value]) => tag === DT_DEBUG && value > 0n);
    const program =
      (isKnown ? undefined : found.find(isProgram)) ??
      found.find(({ mappings }) => executed && mappings.includes(executed));
    const embedded = new Map(embeddedFiles.map((segment) => [segment.address, segment]));
    for (const one of found) {
      const { header, mappings } = one;
      const isGiven = header.path === program?.header.path;
      const original =
        isOutline(header) || header.origin
          ? this.withoutProof(header, isGiven)
          : this.locate(one, isGiven, embedded.get(startOf(header)));
      for (const { start } of mappings) this.byStart.set(start, original);
      if (original.file && !original.embedded && (header.origin || needsChecks(header))) {
        this.unproven.set(startOf(header), original.file.path);
        this.doubts.push(...doubtsOf(original.file, header.path, source, original.differsAt));
      }
      if (one === program) this.program = original;
    }
    this.noteMissingFiles();
  }

  /** Those of which the core has only the mappings. */
  outlines(): Original[] {
    return [...new Set(this.byStart.values())].filter(isOutline);
  }

  private findHeaders(mayBeProgram: (path: string) => boolean): Found[] {
    const { source, core } = this;
    const found: Found[] = [];
    const latest = new Map<string, Found>();
    for (const run of runsOfFiles(core.mappings)) {
      for (const mapping of run) {
        const { path, start, offset, storedEnd } = mapping;
        const known = latest.get(path);
        if (offset === 0n && !(known && segmentAt(known.header, mapping))) {
          latest.delete(path);
          let header = headerInMemory(start, path, core);
          if (!header && mapping === run[0] && storedEnd === start && isModule(run)) {
            const given = source.paths.exe && mayBeProgram(path) ? [source.paths.exe] : [];
            const read = (file: StoredFile): Header | undefined =>
              headerFromFile(file, path, core, (linked) => start - startOf(linked));
            header = firstFitting([...given, ...placesOf(path, source)], source, read) ?? outlineHeader(run, core);
          }
          if (header && found.length >= limits.core_modules) {
            this.damage.push(`Modules past the core_modules limit of ${limits.core_modules} are left out.`);
            return found;
          }
          const one = header && { header, mappings: [] };
          if (one) found.push(one);
          if (one) latest.set(path, one);
        }
        latest.get(path)?.mappings.push(mapping);
      }
    }
    return found;
  }

  /** For a module whose header, and so whose build id, the core lacks. */
  private withoutProof(header: Header, isProgram: boolean): Original {
    const { exe } = this.source.paths;
    const { origin: file, path } = header;
    const given = isProgram && exe ? [exe] : [];
    if (file && given[0] && file.path !== exe) this.noteUnused(this.misfitOf(given[0]));
    if (file) return { ...header, file };
    const problems = [...given, ...placesOf(path, this.source)].map((place) => this.misfitOf(place));
    return { ...header, problem: problems.find(Boolean) ?? `${quoted(path)} was not found` };
  }

  private misfitOf(path: string): string | undefined {
    const file = this.tryOpen(path);
    if (file instanceof ToolError) return undefined;
    if (mayBeRebuilt(file, this.source)) return `${quoted(path)} ${WRITTEN_LATER}`;
    return `${quoted(path)} ${isDebugOnly(file.source) ? ONLY_DEBUG : MISFIT}`;
  }

  behind({ start }: Region): Original | undefined {
    return this.byStart.get(start);
  }

  openModuleFiles({ base, path, buildId }: Pick<Module, "base" | "path" | "buildId">): ModuleFiles {
    const { file: original, embedded } = this.byStart.get(base) ?? {};
    const file =
      embedded?.open() ??
      (original && openFirst([original.path], ({ stats }) => versionOf(stats) === versionOf(original.stats)));
    return dumpModuleFiles(this.source, file, { path: original?.path ?? path, buildId });
  }

  missingFiles(module: Module): WantedFile[] {
    using files = this.openModuleFiles(module);
    return missingElfFiles(module, files, !files.file);
  }

  /** Where a file may lie, by name and then by id. The sysroot is searched only once the names have failed. */
  private *candidates(named: readonly string[], buildId: string | undefined): Generator<string> {
    yield* named;
    if (!buildId) return;
    yield* this.source.sysroot.find(buildId, buildIdIn).filter((path) => !named.includes(path));
    for (const kind of ["executable", "debuginfo"] as const) yield cachedPath(debuginfodKey(buildId, kind));
  }

  private tryOpen(path: string): StoredFile | ToolError {
    try {
      return this.source.files.open(path);
    } catch (error) {
      if (error instanceof ToolError) return error;
      throw error;
    }
  }

  private locate({ header, mappings }: Found, isProgram: boolean, inCore: Segment | undefined): Original {
    const { exe } = this.source.paths;
    const given = isProgram && exe ? [exe] : [];
    const rooted = placesOf(header.path, this.source);
    const path = rooted.pop() ?? header.path;
    const problems: string[] = [];
    const embedded = inCore && new EmbeddedFile(this.source.file, inCore, path);
    const isEmbedded = embedded !== undefined && mismatch(header, embedded.stored) === undefined;
    for (const candidate of isEmbedded
      ? [...given, ...rooted]
      : this.candidates([...given, ...rooted, path], header.buildId)) {
      const file = this.tryOpen(candidate);
      if (file instanceof ToolError) {
        if (candidate === path) problems.push(file.what);
        continue;
      }
      let problem = mismatch(header, file);
      const isInDoubt = !problem && needsChecks(header);
      if (isInDoubt && ![...given, ...rooted].includes(candidate)) problem = "has no build id to prove it the same";
      // A file that is mapped as data is not laid out by its segments.
      const fit = isInDoubt && !problem && isModule(mappings) ? fitOf(header, file, this.core) : undefined;
      if (fit?.isOther) problem = MISFIT;
      if (problem) problems.push(`${quoted(candidate)} ${problem}`);
      else {
        if (given[0] && candidate !== exe) this.noteUnused(problems[0]);
        return { ...header, file, differsAt: fit?.differsAt };
      }
    }
    if (!isEmbedded) return { ...header, problem: problems[0] };
    if (given[0]) this.noteUnused(problems[0]);
    return { ...header, file: embedded.stored, embedded };
  }

  private noteUnused(problem = ""): void {
    if (!problem.endsWith(ONLY_DEBUG)) this.notices.push(`exe_path was not used: ${problem}.`);
  }

  private noteMissingFiles(): void {
    const originals = [...new Set(this.byStart.values())];
    const withoutIds = originals.flatMap(({ file, origin, embedded, buildId }) =>
      file && !origin && !embedded && !buildId ? quoted(file.path) : [],
    );
    if (withoutIds.length > 0) this.notices.push(noIdNotice(withoutIds));
    const headless = originals.flatMap(({ origin }) => (origin ? [quoted(origin.path)] : []));
    if (headless.length > 0)
      this.notices.push(
        `The core lacks build ids, so these files are known only to fit its memory: ${listed(headless)}. ${IF_REBUILT}.`,
      );
    this.notices.push(...this.doubts.slice(0, FILES_NAMED));
    if (originals.some(isOutline))
      this.damage.push(
        "The core lacks the ELF headers of modules whose files are missing, so only their places are known.",
      );
    const problems = new Set(this.byStart.values().flatMap(({ problem }) => (problem ? [problem] : [])));
    if (problems.size === 0) return;
    this.notices.push(
      `Code, constants and symbols are missing: ${listed([...problems])}. Point exe_path or sysroot at the files that the process ran.`,
    );
  }
}

const listed = (items: readonly string[]): string => firstFew(items, FILES_NAMED, "; ");

function isFolder(path: string): boolean {
  return attempt(() => statSync(path).isDirectory()) ?? false;
}
