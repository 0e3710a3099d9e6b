// Works out the mapped files of a core that has no NT_FILE note, as those of qemu-user and of Linux before 3.7.
// The auxiliary vector places the program, whose DT_DEBUG leads to the dynamic linker's list (see <link.h>).

import { posix } from "node:path";
import { limits } from "../../../generated/limits";
import type { FileMapping } from "../../formats/elf/core-notes";
import {
  AT_BASE,
  AT_ENTRY,
  AT_EXECFN,
  AT_PHDR,
  AT_SYSINFO_EHDR,
  ET_EXEC,
  PF_W,
  PF_X,
  PT_DYNAMIC,
  PT_INTERP,
} from "../../formats/elf/elf";
import { textOf } from "../../formats/records";
import { earlier, pageCeiling, pageFloor, regionAt } from "../../memory/address-space";
import { firstFew, quoted } from "../../support/errors";
import { readUnsigned } from "../../symbols/symbols";
import type { DumpSource } from "./dump";
import {
  asPath,
  type CoreMemory,
  DT_DEBUG,
  entryOf,
  firstFitting,
  type Header,
  headerFromFile,
  headerInMemory,
  loadedDynamic,
  placesOf,
  startOf,
  UNKNOWN_FOLDER,
} from "./headers";

const PATH_MAX = 4096;
const FILES_NAMED = 5;

interface LinkMapEntry {
  readonly bias: bigint;
  readonly name: string;
  readonly dynamic: bigint;
}

const textAt = ({ space }: CoreMemory, address: bigint | undefined): string =>
  address ? textOf(space.read(address, PATH_MAX).bytes) : "";

function dynamicOf({ elf, bias }: Header): bigint | undefined {
  const segment = elf.segments.find(({ type }) => type === PT_DYNAMIC);
  return segment && bias + segment.address;
}

function readLinkMap(program: Header, core: CoreMemory): LinkMapEntry[] {
  const word = (base: bigint | undefined, index: number): bigint =>
    (base && readUnsigned(core.space, base + BigInt(index * core.wordSize), core.wordSize)) || 0n;
  const debug = new Map(loadedDynamic(program, core)).get(DT_DEBUG);
  const entries = new Map<bigint, LinkMapEntry>();
  for (let at = word(debug, 1); at && !entries.has(at) && entries.size < limits.core_modules; at = word(at, 3))
    entries.set(at, { bias: word(at, 0), name: textAt(core, word(at, 1)), dynamic: word(at, 2) });
  return [...entries.values()];
}

/** The dynamic linker's name lies among the program's constants, which a core seldom holds. */
function interpreterOf({ elf, page, origin }: Header): string {
  const { offset = 0, fileSize = 0 } = elf.segments.find(({ type }) => type === PT_INTERP) ?? {};
  return textOf(origin?.source(offset, Math.min(fileSize, PATH_MAX)) ?? page.subarray(offset, offset + fileSize));
}

/** A program may also map an ELF file flat, as data. */
function looksLoaded({ segments, bias }: Header, { mappings }: CoreMemory): boolean {
  return segments.every(({ address, flags, memorySize }) => {
    const perms = regionAt(mappings, bias + address + BigInt(Math.max(memorySize - 1, 0)))?.perms;
    return flags & PF_X ? perms === undefined || perms[2] === "x" : !(flags & PF_W) || perms !== undefined;
  });
}

function mappingsOf({ segments, bias, pageSize, path }: Header): FileMapping[] {
  const stored = segments.filter(({ fileSize }) => fileSize > 0);
  return stored.flatMap(({ address, fileSize, offset }, index) => {
    const next = stored[index + 1]?.address;
    const whole = pageCeiling(address + BigInt(fileSize), pageSize);
    const [start, end] = [pageFloor(address, pageSize), next ? earlier(whole, pageFloor(next, pageSize)) : whole];
    return end > start
      ? { start: bias + start, end: bias + end, offset: pageFloor(BigInt(offset), pageSize), path }
      : [];
  });
}

interface Recovered {
  readonly files: readonly FileMapping[];
  readonly damage: readonly string[];
  readonly notices: readonly string[];
}

/** `command` is the start of the command line. */
export function recoverMappings(source: DumpSource, core: CoreMemory, command = ""): Recovered {
  const { auxv, pageSize } = core;
  const inMemory = core.mappings
    .filter(({ start, storedEnd }) => storedEnd > start && start !== auxv.get(AT_SYSINFO_EHDR))
    .flatMap(({ start }) => headerInMemory(start, `${UNKNOWN_FOLDER}module-${start.toString(16)}`, core) ?? [])
    .filter((header) => looksLoaded(header, core))
    .slice(0, limits.core_modules);
  const byDynamic = new Map(inMemory.map((header) => [dynamicOf(header), header]));

  const { exe } = source.paths;
  const path = asPath(textAt(core, auxv.get(AT_EXECFN)) || command.split(" ")[0] || posix.basename(exe ?? "program"));
  const [headers, entry] = [auxv.get(AT_PHDR), auxv.get(AT_ENTRY)];
  const loaded = inMemory.find((header) =>
    headers === undefined ? header.elf.type === ET_EXEC : startOf(header) === pageFloor(headers, pageSize),
  );
  const biasOf = (linked: Header): bigint | undefined => {
    if (entry !== undefined) return entry - entryOf(linked);
    return linked.elf.type === ET_EXEC ? 0n : undefined;
  };
  // With no auxiliary vector next to nothing can be checked, so only the caller's word counts.
  const places = [...(exe ? [exe] : []), ...(entry === undefined ? [] : placesOf(path, source))];
  const program = loaded
    ? { ...loaded, path }
    : firstFitting(places, source, (file) => headerFromFile(file, path, core, biasOf));

  const found = new Map(inMemory.map((header) => [startOf(header), header]));
  const unknown = program ? [] : [path];
  if (program) found.set(startOf(program), program);
  const listed = program ? readLinkMap(program, core) : [];
  for (const { bias, name, dynamic } of listed.slice(1)) {
    const named = name || (program && bias === auxv.get(AT_BASE) ? interpreterOf(program) : "");
    // The vdso's name is no path.
    if (!named.includes("/")) continue;
    const library = asPath(named);
    const header =
      byDynamic.get(dynamic) ??
      firstFitting(placesOf(library, source), source, (file) =>
        headerFromFile(file, library, core, (linked) => (dynamicOf(linked) === dynamic - bias ? bias : undefined)),
      );
    if (header) found.set(startOf(header), { ...header, path: library });
    else unknown.push(library);
  }
  const files = [...found.values()].flatMap(mappingsOf).slice(0, limits.core_segments);
  const lack = "The core's list of mapped files is missing or damaged";
  const isCut = program && dynamicOf(program) !== undefined && interpreterOf(program) !== "" && listed.length === 0;
  const names = firstFew([...unknown.map(quoted), ...(isCut ? ["the libraries"] : [])], FILES_NAMED);
  if (names === "") return { files, damage: [], notices: [`${lack}, so only programs and libraries are named.`] };
  const next = "Point exe_path or sysroot at the files that the process ran";
  return { files, damage: [`${lack}, and no file was found to fit ${names}. ${next}.`], notices: [] };
}
