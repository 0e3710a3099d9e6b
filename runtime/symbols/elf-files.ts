// Finds and opens the files behind ELF modules, and keeps the symbols that were read from them.
import { type BigIntStats, closeSync, constants, fstatSync, openSync, readlinkSync, statSync } from "node:fs";
import { delimiter, dirname, isAbsolute, resolve } from "node:path";
import { LRUCache } from "lru-cache";
import { limits } from "../../generated/limits";
import {
  findBuildId,
  parseElf,
  readBuildId,
  readNamedSections,
  readSmallSection,
  SHT_NOBITS,
  SHT_SYMTAB,
} from "../formats/elf/elf";
import { type ElfSymbols, symbolsOfFile, tablesOf } from "../formats/elf/symbols";
import { type ByteSource, fileSource, versionOf } from "../memory/stored-files";
import { viewOf } from "../memory/values";
import { byPlatform } from "../support/platform";
import { cachedPath } from "./downloads";

export interface OpenFile extends Disposable {
  readonly fd: number;
  readonly source: ByteSource;
  readonly stats: BigIntStats;
  /** Where it starts, if it is only a part of the file that `stats` describes. */
  readonly within?: number;
}

/** A Linux path that a target names. To Windows a backslash or a colon in it could mean another host or a stream. */
export const asLocalPath = byPlatform({
  linux: (path: string) => path,
  windows: (path: string) => path.replace(/[\\:]/g, "_"),
});

/** The first path that is a regular file and passes `accept`. A target chooses these paths, so one may be a FIFO. */
export function openFirst(
  paths: readonly string[],
  accept: (file: OpenFile, path: string) => boolean,
): OpenFile | undefined {
  for (const path of paths) {
    let fd: number | undefined;
    try {
      if (!statSync(path).isFile()) continue;
      const opened = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
      fd = opened;
      const stats = fstatSync(opened, { bigint: true });
      const file = {
        fd,
        stats,
        source: fileSource(opened, Number(stats.size)),
        [Symbol.dispose]: () => closeSync(opened),
      };
      if (accept(file, path)) return file;
    } catch {
      // Missing or closed to us: the next path may lead to the same file.
    }
    if (fd !== undefined) closeSync(fd);
  }
  return undefined;
}

export function buildIdIn(source: ByteSource): string | undefined {
  const elf = parseElf(source);
  if (!elf) return undefined;
  // A file made by dwz has no segments, and those of a debug file may lead nowhere.
  return readBuildId(elf, source) ?? findBuildId(readSmallSection(source, ".note.gnu.build-id"), 4);
}

export const buildIdOf = ({ source }: OpenFile): string | undefined => buildIdIn(source);

export const hasDwarf = (source: ByteSource): boolean =>
  readNamedSections(source).some(({ name }) => /^\.z?debug_info$/.test(name));

export const hasSymbolTable = (source: ByteSource): boolean =>
  readNamedSections(source).some(({ type }) => type === SHT_SYMTAB);

/** A separate debug file has the program's build id, and from eu-strip its segments too, but not its code. */
export const isDebugOnly = (source: ByteSource): boolean =>
  readNamedSections(source).some(({ name, type }) => name === ".text" && type === SHT_NOBITS);

export const debuginfodKey = (buildId: string, kind: "debuginfo" | "executable"): string => `${buildId}.${kind}`;

/** Further paths at which a file with this build id may lie. */
export type MorePaths = (buildId: string) => readonly string[];

/** Where debug files are installed: the user's own folders, then the distribution's under each of `roots`. */
export const debugFolders = (roots: readonly string[]): string[] => [
  ...(process.env.PAGEWALK_DEBUG_PATH ?? "").split(delimiter).filter(isAbsolute),
  ...roots.map((root) => `${root}/usr/lib/debug`),
];

function openDebugFile(buildId: string | undefined, roots: readonly string[], more: MorePaths): OpenFile | undefined {
  if (!buildId) return undefined;
  const paths = debugFolders(roots).map(
    (folder) => `${folder}/.build-id/${buildId.slice(0, 2)}/${buildId.slice(2)}.debug`,
  );
  const isRight = (file: OpenFile): boolean => buildIdOf(file) === buildId;
  const installed = openFirst([...paths, cachedPath(debuginfodKey(buildId, "debuginfo"))], isRight);
  const others = installed ? [] : more(buildId);
  return (
    installed ??
    openFirst(
      others,
      (file) => isRight(file) && (hasDwarf(file.source) || parseElf(file.source)?.segments.length === 0),
    ) ??
    openFirst(others, (file) => isRight(file) && hasSymbolTable(file.source))
  );
}

export const fingerprint = ({ stats, within = 0 }: OpenFile): string => `${versionOf(stats)}:${within}`;

export const withoutDeletedMark = (path: string): string => path.replace(/ \(deleted\)$/, "");

const ENTRY_OVERHEAD_BYTES = 4096;

const weightOf = (symbols: ElfSymbols): number =>
  tablesOf(symbols).reduce((sum, table) => sum + table.byteLength, ENTRY_OVERHEAD_BYTES);

/** The symbols of files, which hold no load address and so serve every process that maps them. */
export class SymbolCache {
  private readonly entries = new LRUCache<string, ElfSymbols>({
    maxSize: limits.symbol_cache_bytes,
    // A file that is over the limit by itself is kept alone, or every call would read it again.
    sizeCalculation: (symbols) => Math.min(weightOf(symbols), limits.symbol_cache_bytes),
  });

  symbolsOf(file: OpenFile, debugFile: OpenFile | undefined): ElfSymbols {
    const key = `${fingerprint(file)} ${debugFile && fingerprint(debugFile)}`;
    const symbols = this.entries.get(key) ?? symbolsOfFile(file.source, debugFile?.source);
    this.entries.set(key, symbols);
    return symbols;
  }
}

// Finds the files that hold a module's debug information, in the places where gdb looks.

/** Checking a link's checksum reads the whole file at once. */
const LARGEST_CHECKSUMMED = 64 * 2 ** 20;

export interface ModuleFiles extends Disposable {
  /** The ELF file that was mapped, and never another at its path. */
  readonly file?: OpenFile;
  /** What was stripped from it. */
  readonly debugFile?: OpenFile;
  /** What dwz moved out of the debug information of several files. */
  readonly sharedDebugFile?: OpenFile;
}

export const NO_FILES: ModuleFiles = { [Symbol.dispose]: () => undefined };

/** Both kinds of link are a file name, a NUL, and something to know the file by. */
function readLink({ source }: OpenFile, section: string): { name: string; proof: Uint8Array } | undefined {
  const bytes = Buffer.from(readSmallSection(source, section));
  const end = bytes.indexOf(0);
  return end > 0 ? { name: bytes.toString("utf8", 0, end), proof: bytes.subarray(end + 1) } : undefined;
}

function openLinkedFile(file: OpenFile, path: string, roots: readonly string[]): OpenFile | undefined {
  const link = readLink(file, ".gnu_debuglink");
  if (!link || link.name.includes("/") || link.proof.length < 4) return undefined;
  const checksum = viewOf(link.proof).getUint32(link.proof.length - 4, true);
  const buildId = buildIdOf(file);
  const home = dirname(path);
  const folders = [
    ...roots.flatMap((root) => [`${root}${home}`, `${root}${home}/.debug`]),
    ...roots.filter(Boolean),
    ...debugFolders(roots).map((folder) => `${folder}${home}`),
  ];
  return openFirst(
    folders.map((folder) => `${folder}/${asLocalPath(link.name)}`),
    (found) => {
      if (found.stats.ino === file.stats.ino && found.stats.dev === file.stats.dev) return false;
      if (buildId) return buildIdOf(found) === buildId;
      return (
        found.stats.size <= LARGEST_CHECKSUMMED && Bun.hash.crc32(found.source(0, LARGEST_CHECKSUMMED)) === checksum
      );
    },
  );
}

export const sharedFileId = (owner: OpenFile): string | undefined =>
  readLink(owner, ".gnu_debugaltlink")?.proof.toHex();

function openSharedFile(owner: OpenFile, roots: readonly string[], more: MorePaths): OpenFile | undefined {
  const link = readLink(owner, ".gnu_debugaltlink");
  if (!link) return undefined;
  const buildId = link.proof.toHex();
  const path = resolve(dirname(readlinkSync(`/proc/self/fd/${owner.fd}`)), link.name);
  const paths = roots.map((root) => `${root}${path}`);
  return openDebugFile(buildId, roots, more) ?? openFirst(paths, (found) => buildIdOf(found) === buildId);
}

/** Only libdw reads such a file, and Windows has no libdw. */
const openSharedIfUsed = byPlatform({ linux: openSharedFile, windows: () => undefined });

/** Takes over `file`, and looks for its debug files under each of `roots`; "" is this machine's own. */
export function moduleFiles(
  file: OpenFile | undefined,
  { path, buildId }: { readonly path: string; readonly buildId?: string },
  roots: readonly string[],
  more: MorePaths = () => [],
): ModuleFiles {
  const debugFile =
    openDebugFile(buildId, roots, () => []) ??
    (file && openLinkedFile(file, path, roots)) ??
    (file && hasDwarf(file.source) ? undefined : openDebugFile(buildId, [], more));
  const owner = debugFile ?? file;
  const sharedDebugFile = owner && openSharedIfUsed(owner, roots, more);
  return {
    file,
    debugFile,
    sharedDebugFile,
    [Symbol.dispose]() {
      for (const opened of [file, debugFile, sharedDebugFile]) opened?.[Symbol.dispose]();
    },
  };
}
