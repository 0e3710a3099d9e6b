// Finds the files that a dumped process had mapped. One is used only if the header in the core shows it to be the same.

import { statSync } from "node:fs";
import { basename, join, posix } from "node:path";
import { limits } from "../../../generated/limits";
import { descriptorPath } from "../../../native/descriptor-path";
import { AT_PHDR, type Elf, PT_LOAD, parseElf, readBuildId, type Segment } from "../../formats/elf/elf";
import { pageCeiling, pageFloor, type Region, regionAt } from "../../memory/address-space";
import { type StoredFile, versionOf } from "../../memory/stored-files";
import { attempt, firstFew, quoted, ToolError } from "../../support/errors";
import { SpillFile } from "../../support/spill-file";
import { missingElfFiles } from "../../symbols/debuginfod";
import { cachedPath, type WantedFile } from "../../symbols/downloads";
import {
  asLocalPath,
  buildIdIn,
  debuginfodKey,
  isDebugOnly,
  type ModuleFiles,
  moduleFiles,
  type OpenFile,
  openFirst,
  withoutDeletedMark,
} from "../../symbols/elf-files";
import type { Module } from "../../symbols/symbols";
import type { DumpSource } from "./dump";
import type { CapturedLayout } from "./elf-layout";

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
const ONLY_DEBUG = "holds debug information but no code";

/** An ELF file, as its first page in the core describes it. */
interface Header {
  readonly path: string;
  readonly page: Uint8Array;
  readonly pageSize: bigint;
  readonly elf: Elf;
  /** The loadable ones. */
  readonly segments: readonly Segment[];
  readonly bias: bigint;
  readonly buildId?: string;
}

/** Has either its file, or the reason for having none. */
export type Original = Header & {
  readonly file?: StoredFile;
  readonly embedded?: EmbeddedFile;
  readonly problem?: string;
};

/** The segment that the loader put at a region. */
export function segmentAt({ segments, bias, pageSize }: Header, { start, offset }: Region): Segment | undefined {
  const linked = start - bias;
  return segments.findLast(
    ({ address, fileSize, offset: at }) =>
      linked >= pageFloor(address, pageSize) &&
      linked < pageCeiling(address + BigInt(fileSize), pageSize) &&
      BigInt(at) + linked - address === offset,
  );
}

function readHeader({ start, path }: Region, { space, pageSize }: CapturedLayout): Header | undefined {
  const page = space.read(start, Number(pageSize)).bytes;
  const source = (offset: number, length: number): Uint8Array => page.subarray(offset, offset + length);
  const elf = parseElf(source);
  const segments = elf?.segments.filter(({ type }) => type === PT_LOAD) ?? [];
  if (!elf || !segments[0]) return undefined;
  const bias = start - pageFloor(segments[0].address, pageSize);
  const memory = (address: number, length: number): Uint8Array => space.read(bias + BigInt(address), length).bytes;
  return {
    path,
    page,
    pageSize,
    elf,
    segments,
    bias,
    buildId: readBuildId(elf, memory, ({ address }) => Number(address)),
  };
}

const layoutOf = (segments: readonly Segment[]): string =>
  segments
    .flatMap(({ type, offset, address, fileSize }) => (type === PT_LOAD ? [offset, address, fileSize] : []))
    .join();

/** Why a file cannot stand in for the one that was mapped. Without a build id, only the caller can vouch for it. */
function mismatch(header: Header, { source, size }: StoredFile, isVouchedFor: boolean): string | undefined {
  const elf = parseElf(source);
  if (!elf || buildIdIn(source) !== header.buildId) return "is another build";
  if (header.buildId && isDebugOnly(source)) return ONLY_DEBUG;
  if (layoutOf(elf.segments) !== layoutOf(header.segments)) return "has other segments";
  if (header.segments.some(({ offset, fileSize }) => offset + fileSize > size)) return "is cut short";
  if (header.buildId) return undefined;
  const page = source(0, Number(header.pageSize));
  if (Buffer.compare(page, header.page.subarray(0, page.length)) !== 0) return "is another build";
  return isVouchedFor ? undefined : "has no build id to prove it the same";
}

export class Originals {
  readonly program: Original | undefined;
  readonly notices: string[] = [];
  readonly damage: string[] = [];
  private readonly byStart = new Map<bigint, Original>();

  constructor(
    private readonly source: DumpSource,
    captured: CapturedLayout,
    auxv: ReadonlyMap<bigint, bigint>,
    embeddedFiles: readonly Segment[],
  ) {
    const { exe, sysroot } = source.paths;
    // A mistyped argument is an error, where a file that the core names is merely missing.
    if (exe) source.files.open(exe);
    if (sysroot && !isFolder(sysroot))
      throw new ToolError("not_found", `The sysroot ${quoted(sysroot)} is not a folder`, "Check the path");
    const programRegion = regionAt(captured.mappings, auxv.get(AT_PHDR) ?? 0n);
    const latest = new Map<string, Original>();
    const headless = new Set<string>();
    const embedded = new Map(embeddedFiles.map((segment) => [segment.address, segment]));
    let count = 0;
    for (const mapping of captured.mappings) {
      const { path, start, offset, perms } = mapping;
      if (!path.startsWith("/")) continue;
      const known = latest.get(path);
      const isFirst = offset === 0n && !(known && segmentAt(known, mapping));
      const header = isFirst ? readHeader(mapping, captured) : undefined;
      if (isFirst) latest.delete(path);
      if (header && ++count <= limits.core_modules)
        latest.set(path, this.locate(header, path === programRegion?.path, embedded.get(start)));
      const original = latest.get(path);
      if (original) this.byStart.set(start, original);
      else if (perms[2] === "x" && mapping.storedEnd === start) headless.add(path);
    }
    if (count > limits.core_modules)
      this.damage.push(`Modules past the core_modules limit of ${limits.core_modules} are left out.`);
    if (headless.size > 0)
      this.damage.push(
        `The core lacks the ELF headers of ${listed([...headless].map(quoted))}, so these modules are unknown.`,
      );
    this.program = programRegion && this.behind(programRegion);
    this.noteMissingFiles();
  }

  behind({ start }: Region): Original | undefined {
    return this.byStart.get(start);
  }

  openModuleFiles({ base, path, buildId }: Pick<Module, "base" | "path" | "buildId">): ModuleFiles {
    const { files, paths, sysroot } = this.source;
    const { file: original, embedded } = this.byStart.get(base) ?? {};
    const file =
      embedded?.open() ??
      (original && openFirst([original.path], ({ stats }) => versionOf(stats) === versionOf(original.stats)));
    const found = moduleFiles(
      file,
      { path: original?.path ?? path, buildId },
      paths.sysroot ? [paths.sysroot, ""] : [""],
      (id) => {
        files.watch(cachedPath(debuginfodKey(id, "debuginfo")));
        return [...(paths.exe ? [paths.exe] : []), ...sysroot.find(id, buildIdIn)];
      },
    );
    const permitted = (opened?: OpenFile): OpenFile | undefined =>
      opened && files.permits(descriptorPath(opened.fd)) ? opened : undefined;
    return { ...found, debugFile: permitted(found.debugFile), sharedDebugFile: permitted(found.sharedDebugFile) };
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

  private locate(header: Header, isProgram: boolean, inCore: Segment | undefined): Original {
    const { exe, sysroot } = this.source.paths;
    const path = posix.normalize(withoutDeletedMark(asLocalPath(header.path)));
    const given = isProgram && exe ? [exe] : [];
    const rooted = sysroot ? [join(sysroot, path), join(sysroot, basename(path))] : [];
    const problems: string[] = [];
    const embedded = inCore && new EmbeddedFile(this.source.file, inCore, path);
    const isEmbedded = embedded !== undefined && mismatch(header, embedded.stored, true) === undefined;
    for (const candidate of isEmbedded
      ? [...given, ...rooted]
      : this.candidates([...given, ...rooted, path], header.buildId)) {
      const file = this.tryOpen(candidate);
      if (file instanceof ToolError) {
        if (candidate === path) problems.push(file.what);
        continue;
      }
      const problem = mismatch(header, file, candidate !== path || given.includes(candidate));
      if (problem) problems.push(`${quoted(candidate)} ${problem}`);
      else {
        if (!header.buildId)
          this.notices.push(
            `${quoted(candidate)} has no build id, so only its first page could be checked against the core.`,
          );
        if (given[0] && candidate !== exe) this.noteUnused(problems[0]);
        return { ...header, file };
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
