// The files behind a process's mappings, and the modules among them. Reading a page there leaves the process as it is;
// reading it through the process would map it in, and in shared memory would create it.

import { type BigIntStats, closeSync, readdirSync, readlinkSync, statSync } from "node:fs";
import { type DataRun, type KnownFile, knownFile, nextData, openKnown } from "../../../../native/linux/files";
import { HOST_PAGE_SIZE } from "../../../arch/arch";
import { PT_INTERP, parseElf } from "../../../formats/elf/elf";
import { type ElfSymbols, symbolsOfImage } from "../../../formats/elf/symbols";
import {
  buildIdOf,
  type ModuleFiles,
  moduleFiles,
  NO_FILES,
  type OpenFile,
  openFirst,
  type SymbolCache,
  withoutDeletedMark,
} from "../../../symbols/elf-files";
import { type ElfLoad, findElfLoads } from "../../../symbols/elf-loads";
import { type ElfModule, elfModules } from "../../../symbols/elf-module";
import type { Mapping } from "./mappings";
import { readProcFile, readProcLink } from "./procfs";
import type { LiveSpace } from "./space";
import { type Task, verifyTask } from "./task";

/** As the kernel encodes a device number for stat. */
function deviceNumber({ device }: Mapping): bigint {
  const [major = 0n, minor = 0n] = device.split(":").map((part) => BigInt(`0x${part}`));
  return (minor & 0xffn) | (major << 8n) | ((minor & ~0xffn) << 12n);
}

/** Leads to the mapped inode itself. Anyone who may read the process may read it; following it takes privilege. */
const mappingLink = (tid: number, { start, end }: Mapping): string =>
  `/proc/${tid}/map_files/${start.toString(16)}-${end.toString(16)}`;

/** The bytes of a mapping's path, which need not be UTF-8. */
export function rawPath(tid: number, mapping: Mapping): Buffer {
  try {
    if (mapping.path.includes("\ufffd")) return readlinkSync(mappingLink(tid, mapping), "buffer");
  } catch {
    // The mapping has gone.
  }
  return Buffer.from(mapping.path);
}

/** The links to a process's descriptors, by what they read as. */
function descriptorLinks(tid: number): Map<string, string[]> {
  const links = new Map<string, string[]>();
  let names: string[] = [];
  try {
    names = readdirSync(`/proc/${tid}/fd`);
  } catch {
    // The process has gone, or is closed to us.
  }
  for (const name of names) {
    const target = readProcLink(`${tid}/fd/${name}`) ?? "";
    links.getOrInsert(target, []).push(`/proc/${tid}/fd/${name}`);
  }
  return links;
}

function tryPath(path: Buffer, accept: (stats: BigIntStats) => boolean): KnownFile | undefined {
  try {
    const stats = statSync(path, { bigint: true });
    if (!accept(stats)) return undefined;
    const file = knownFile(path, stats);
    const fd = openKnown(file);
    if (fd < 0) return undefined;
    closeSync(fd);
    return file;
  } catch {
    return undefined;
  }
}

export class MappedFile {
  private last: (DataRun & { readonly asked: bigint }) | undefined;

  constructor(readonly known: KnownFile) {}

  /** Finding where a run ends walks all of it, so the last answer is kept. */
  dataFrom(offset: bigint): DataRun | undefined {
    if (this.last && this.last.asked <= offset && offset < this.last.end) return this.last;
    const run = nextData(this.known, offset);
    this.last = run && { ...run, asked: offset };
    return run;
  }
}

/** The files that are mapped as programs and libraries are: code, and private data. */
function loadedInodes(mappings: readonly Mapping[]): Set<bigint> {
  const inodesWith = (perms: string): Set<bigint> =>
    new Set(mappings.flatMap((mapping) => (mapping.perms === perms ? [mapping.inode] : [])));
  return inodesWith("r-xp").intersection(inodesWith("rw-p"));
}

export class MappedFiles {
  private readonly found = new Map<string, MappedFile | undefined>();
  private descriptors: Map<string, string[]> | undefined;
  private leased: Set<bigint> | undefined;

  private loaded: Set<bigint> | undefined;

  constructor(
    private readonly tid: number,
    private readonly mappings: () => readonly Mapping[],
  ) {}

  /** Undefined if we may not open it. */
  behind(mapping: Mapping): MappedFile | undefined {
    return this.found.getOrInsertComputed(`${mapping.device} ${mapping.inode} ${mapping.path}`, () => {
      const known = this.find(mapping);
      return known && new MappedFile(known);
    });
  }

  linksTo(path: string): string[] {
    this.descriptors ??= descriptorLinks(this.tid);
    return this.descriptors.get(path) ?? [];
  }

  /** Opening a file breaks a write lease on it, and the SIGIO that says so kills a holder that does not expect it. */
  private isLeased({ inode }: Mapping): boolean {
    // A write lease needs a file's only open, and the loader's stays. Reading /proc/locks stalls all locking for 8 ms.
    this.loaded ??= loadedInodes(this.mappings());
    if (this.loaded.has(inode)) return false;
    // A lease outlives its descriptor while the file is mapped. Devices are not compared: btrfs and overlayfs have two.
    this.leased ??= new Set(
      (readProcFile("locks") ?? "")
        .matchAll(/ LEASE +(?:ACTIVE +WRITE|BREAKING +\w+) +\S+ +\w+:\w+:(\d+) /g)
        .map(([, number = "0"]) => BigInt(number)),
    );
    return this.leased.has(inode);
  }

  private find(mapping: Mapping): KnownFile | undefined {
    const { tid } = this;
    const { path, inode } = mapping;
    // Sockets and anonymous inodes are a driver's. Shared memory may be named "[anon_shmem:NAME]".
    if (!/^(\/|\[anon_shmem:)/.test(path) || this.isLeased(mapping)) return undefined;
    const hasInode = ({ ino }: BigIntStats): boolean => ino === inode;
    const isExact = (stats: BigIntStats): boolean => hasInode(stats) && stats.dev === deviceNumber(mapping);
    const isLinked = withoutDeletedMark(path) === path;
    const raw = rawPath(tid, mapping);
    const byName =
      // On btrfs and overlayfs, stat and maps name different devices.
      (isLinked && tryPath(Buffer.concat([Buffer.from(`/proc/${tid}/root`), raw]), hasInode)) ||
      tryPath(Buffer.from(mappingLink(tid, mapping)), () => true) ||
      tryPath(raw, isExact);
    if (byName) return byName;
    if (readProcLink(`${tid}/exe`) === path) {
      const program = tryPath(Buffer.from(`/proc/${tid}/exe`), hasInode);
      if (program) return program;
    }
    return this.linksTo(path)
      .values()
      .map((link) => tryPath(Buffer.from(link), hasInode))
      .find(Boolean);
  }
}

/** The file behind a mapping. Its path may by now be gone, lead elsewhere, or belong to another mount namespace. */
function openMappedFile({ tid }: Task, mapping: Mapping, buildId?: string): OpenFile | undefined {
  const links = [mappingLink(tid, mapping)];
  if (readProcLink(`${tid}/exe`) === mapping.path) links.push(`/proc/${tid}/exe`);
  const path = withoutDeletedMark(mapping.path);
  return openFirst([...links, `/proc/${tid}/root${path}`, path], (file, tried) => {
    // On btrfs and overlayfs, stat and maps name different devices; there a link or the build id must vouch.
    const isVouched = links.includes(tried) || file.stats.dev === deviceNumber(mapping);
    return (isVouched && file.stats.ino === mapping.inode) || (buildId !== undefined && buildIdOf(file) === buildId);
  });
}

export function openLiveFiles(task: Task, mapping: Mapping, buildId: string | undefined): ModuleFiles {
  if (mapping.path === "[vdso]") return NO_FILES;
  const roots = [`/proc/${task.tid}/root`, ""];
  return moduleFiles(openMappedFile(task, mapping, buildId), { path: mapping.path, buildId }, roots);
}

function symbolsInMemory(task: Task, read: () => ElfSymbols): ElfSymbols {
  const symbols = read();
  verifyTask(task);
  return symbols;
}

function readSymbols(task: Task, { region, elf, image, buildId }: ElfLoad<Mapping>, cache: SymbolCache): ElfSymbols {
  if (region.path === "[vdso]") return symbolsInMemory(task, () => ({ ...symbolsOfImage(elf, image), gap: undefined }));
  using files = openLiveFiles(task, region, buildId);
  const { file, debugFile } = files;
  if (file) return cache.symbolsOf(file, debugFile);
  return symbolsInMemory(task, () => symbolsOfImage(elf, image, debugFile?.source));
}

/** After `ld.so program` the exe link names the linker; the program is then the one that asks for a linker. */
function findProgram(loads: readonly ElfLoad<Mapping>[], exe: string | undefined): ElfLoad<Mapping> | undefined {
  const isLibrary = ({ region }: ElfLoad): boolean => /\.so[^/]*$/.test(region.path);
  const named = loads.find(({ region }) => region.path === exe);
  if (named && !isLibrary(named)) return named;
  return loads.find((load) => !isLibrary(load) && load.elf.segments.some(({ type }) => type === PT_INTERP)) ?? named;
}

export function liveModules(task: Task, space: LiveSpace, cache: SymbolCache): ElfModule[] {
  const loads = findElfLoads<Mapping>(space, HOST_PAGE_SIZE, (mapping) => {
    using file = openMappedFile(task, mapping);
    return file && parseElf(file.source);
  });
  const program = findProgram(loads, readProcLink(`${task.tid}/exe`));
  verifyTask(task);
  return elfModules(space, loads, program, (load) => readSymbols(task, load, cache));
}

export function pointerSizeOf({ tid }: Task, space: LiveSpace): 4 | 8 {
  using program = openFirst([`/proc/${tid}/exe`], () => true);
  const declared = program && parseElf(program.source)?.wordSize;
  return declared ?? (space.regions().every(({ end }) => end <= 2n ** 32n) ? 4 : 8);
}
