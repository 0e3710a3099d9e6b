// The ELF headers of a core's modules: from its memory, or else from a file that agrees with what the core does hold.

import { basename, dirname, join, posix } from "node:path";
import {
  AT_ENTRY,
  AT_PHDR,
  type Elf,
  ET_DYN,
  ET_EXEC,
  HEADER_SIZES,
  PF_R,
  PF_W,
  PF_X,
  PT_DYNAMIC,
  PT_GNU_RELRO,
  PT_LOAD,
  parseElf,
  readBuildId,
  readNamedSections,
  type Segment,
} from "../../formats/elf/elf";
import { entriesOf, wordAt } from "../../formats/records";
import { pageCeiling, pageFloor, type Region, regionAt } from "../../memory/address-space";
import type { ByteSource, StoredFile } from "../../memory/stored-files";
import { decodePointer, viewOf } from "../../memory/values";
import { unlessRefused } from "../../support/errors";
import { asLocalPath, isDebugOnly, withoutDeletedMark } from "../../symbols/elf-files";
import type { DumpSource } from "./dump";
import type { CapturedLayout } from "./elf-layout";
import { type Fit, fitOfConstants, mayBeRebuilt } from "./unproven";

const MOST_SEGMENTS = 256;
const DYNAMIC_BYTES = 65_536;
const MOST_POINTERS = 2048;
const RELRO_BYTES = 1 << 17;
/** A program may replace a few entries of a table with functions of its own. */
const MOST_HOOKS = 4;
const [DT_NULL, DT_TEXTREL, DT_FLAGS, DT_RELACOUNT] = [0n, 22n, 30n, 0x6ffffff9n];
const DF_TEXTREL = 4n;
export const DT_DEBUG = 21n;
/** Stands in a path for a folder that the core does not record. */
export const UNKNOWN_FOLDER = "/…/";

export const asPath = (name: string): string => (name.startsWith("/") ? name : UNKNOWN_FOLDER + posix.basename(name));

/** An ELF file, as its first page describes it. */
export interface Header {
  readonly path: string;
  readonly page: Uint8Array;
  readonly pageSize: bigint;
  readonly elf: Elf;
  /** The loadable ones. */
  readonly segments: readonly Segment[];
  readonly bias: bigint;
  readonly buildId?: string;
  /** The file that gave it, if the core lacks that page. */
  readonly origin?: StoredFile;
  /** Where the core differs from its file, if that has no id to go by. */
  readonly differsAt?: bigint;
}

/** What a file is checked against. */
export interface CoreMemory extends Pick<CapturedLayout, "space" | "pageSize" | "mappings" | "named"> {
  readonly auxv: ReadonlyMap<bigint, bigint>;
  readonly machine: number;
  readonly wordSize: 4 | 8;
}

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

export const startOf = ({ bias, segments, pageSize }: Header): bigint =>
  bias + pageFloor(segments[0]?.address ?? 0n, pageSize);

export const entryOf = ({ elf }: Header): bigint => BigInt(elf.entry);

/** As it would be if it were loaded where it was linked. */
function linkedHeader(path: string, source: ByteSource, pageSize: bigint): Header | undefined {
  const page = source(0, Number(pageSize));
  const elf = parseElf((offset, length) => page.subarray(offset, offset + length));
  const segments = elf?.segments.filter(({ type }) => type === PT_LOAD).slice(0, MOST_SEGMENTS) ?? [];
  return elf && segments[0] && { path, page, pageSize, elf, segments, bias: 0n };
}

export function headerInMemory(start: bigint, path: string, { space, pageSize }: CoreMemory): Header | undefined {
  const linked = linkedHeader(path, (_, length) => space.read(start, length).bytes, pageSize);
  if (!linked) return undefined;
  const bias = start - startOf(linked);
  const memory = (address: number, length: number): Uint8Array => space.read(bias + BigInt(address), length).bytes;
  return { ...linked, bias, buildId: readBuildId(linked.elf, memory, ({ address }) => Number(address)) };
}

/** The tags and values of a dynamic section, as far as `read` has them. */
function dynamicEntries({ elf }: Header, read: (segment: Segment, length: number) => Uint8Array): [bigint, bigint][] {
  const { wordSize } = elf;
  const segment = elf.segments.find(({ type }) => type === PT_DYNAMIC);
  const bytes = segment ? read(segment, Math.min(segment.fileSize, DYNAMIC_BYTES)) : new Uint8Array();
  const word = (at: number): bigint => decodePointer(bytes.subarray(at, at + wordSize), wordSize);
  const entries: [bigint, bigint][] = [];
  for (let at = 0; at + 2 * wordSize <= bytes.length && word(at) !== DT_NULL; at += 2 * wordSize)
    entries.push([word(at), word(at + wordSize)]);
  return entries;
}

const storedDynamic = (header: Header, file: ByteSource): [bigint, bigint][] =>
  dynamicEntries(header, ({ offset }, length) => file(offset, length));

export const loadedDynamic = (header: Header, { space }: CoreMemory): [bigint, bigint][] =>
  dynamicEntries(header, ({ address }, length) => space.read(header.bias + address, length).bytes);

/** Most segments lie at their own offsets, so a smaller file would agree with every mapping but for where they end. */
function hasSameEnds({ segments, bias, pageSize }: Header, { named }: CoreMemory): boolean {
  const stored = segments.filter(({ fileSize }) => fileSize > 0);
  return stored.every(({ address, fileSize, flags }, index) => {
    const end = pageCeiling(bias + address + BigInt(fileSize), pageSize);
    const [mapping, next] = [regionAt(named, end - 1n), regionAt(named, end)];
    if (named.length === 0) return true;
    if (mapping?.end !== end) return index < stored.length - 1 && !(flags & PF_X);
    return index < stored.length - 1 || next?.path !== mapping.path || next.offset === 0n;
  });
}

function hasSameMappings(header: Header, { mappings }: CoreMemory): boolean {
  return header.segments.every(({ address, offset, fileSize, flags }) =>
    (fileSize > 0 ? [0, fileSize - 1] : []).every((within) => {
      const at = header.bias + address + BigInt(within);
      const mapping = regionAt(mappings, at);
      // gdb leaves out code and constants, but every core has a place for the data.
      if (!mapping && flags & PF_W) return false;
      if (mapping?.isDeclared && flags & PF_X && mapping.perms[2] !== "x") return false;
      return !mapping?.path || mapping.offset + at - mapping.start === BigInt(offset + within);
    }),
  );
}

/** It holds the size or address of most tables, and of the end of the code. The loader only adds the bias to some. */
function hasSameDynamic(header: Header, file: ByteSource, core: CoreMemory): boolean {
  const stored = storedDynamic(header, file);
  const { address = 0n, flags = 0 } = header.elf.segments.find(({ type }) => type === PT_DYNAMIC) ?? {};
  const loaded = loadedDynamic(header, core);
  const isHeld = !core.space.read(header.bias + address, 2 * core.wordSize * stored.length).fault;
  if (isHeld && loaded.length !== stored.length) return false;
  // The loader writes beside it, so a core that holds the data after it holds it too.
  const mapping = regionAt(core.mappings, header.bias + address);
  const after = mapping?.isDeclared ? regionAt(core.mappings, mapping.end) : undefined;
  if (!isHeld && flags & PF_W && mapping?.perms[1] === "-" && after && after.storedEnd > after.start) return false;
  return loaded.every(([tag, value], index) => {
    const [storedTag, storedValue = 0n] = stored[index] ?? [];
    return tag === storedTag && (tag === DT_DEBUG || value === storedValue || value === storedValue + header.bias);
  });
}

/** The first page of the data also maps what precedes it in the file, which is the end of the code or constants. */
function hasSameTail({ segments, bias, pageSize }: Header, file: ByteSource, { space }: CoreMemory): boolean {
  const data = segments.find(({ flags, fileSize }) => flags & PF_W && fileSize > 0);
  if (!data) return true;
  // Stripping changes the ELF header.
  const length = Math.max(0, Math.min(Number(data.address % pageSize), data.offset - HEADER_SIZES[8].file));
  const { bytes } = space.read(bias + data.address - BigInt(length), length);
  return !bytes.some(Boolean) || Buffer.compare(bytes, file(data.offset - length, bytes.length)) === 0;
}

/** The pointers that the loader only moves by the bias: where each lies, and what it holds, as linked. */
function* linkedPointers(header: Header, file: ByteSource): Generator<[place: number, value: number]> {
  const { wordSize } = header.elf;
  const sections = readNamedSections(file);
  const entries = (name: string, size: number, most = MOST_POINTERS): [DataView[], number] => {
    const { offset = 0, size: bytes = 0, address = 0 } = sections.find((section) => section.name === name) ?? {};
    return [entriesOf(file(offset, Math.min(bytes, size * most)), size), address];
  };
  const counted = new Map(storedDynamic(header, file)).get(DT_RELACOUNT);
  const [relocations] = entries(".rela.dyn", 3 * wordSize, Math.min(Number(counted ?? 0), MOST_POINTERS));
  for (const entry of relocations) yield [wordAt(entry, 0, wordSize), wordAt(entry, 2 * wordSize, wordSize)];
  for (const name of [".init_array", ".fini_array", ".data.rel.ro"]) {
    const [words, address] = entries(name, wordSize);
    for (const [index, word] of words.entries()) yield [address + index * wordSize, wordAt(word, 0, wordSize)];
  }
}

/** Tables of functions and of texts are read-only once relocated. Most hooks in one lead out of the module. */
function fitOfPointers(header: Header, file: ByteSource, { space, wordSize }: CoreMemory): Fit {
  const { elf, segments, bias, pageSize } = header;
  const relro = elf.segments.find(({ type }) => type === PT_GNU_RELRO);
  const held = relro && viewOf(space.read(bias + relro.address, Math.min(relro.fileSize, RELRO_BYTES)).bytes);
  if (!held) return { isOther: false };
  const different = new Set<bigint>();
  // A small number is the addend of a symbol's relocation.
  const isConstant = (linked: bigint): boolean =>
    linked >= pageSize &&
    segments.some(
      ({ flags, address, fileSize }) => !(flags & PF_W) && linked >= address && linked - address < fileSize,
    );
  for (const [place, value] of linkedPointers(header, file)) {
    const at = place - Number(relro.address);
    if (!(at >= 0 && at + wordSize <= held.byteLength) || !isConstant(BigInt(value))) continue;
    const loaded = BigInt(wordAt(held, at, wordSize)) - bias;
    if (loaded !== BigInt(value) && isConstant(loaded)) different.add(bias + BigInt(place));
  }
  return { isOther: different.size > MOST_HOOKS, differsAt: [...different][0] };
}

/** Whether the loader writes to the code and constants. */
const hasTextRelocations = (header: Header, file: ByteSource): boolean =>
  storedDynamic(header, file).some(([tag, value]) => tag === DT_TEXTREL || (tag === DT_FLAGS && value & DF_TEXTREL));

/** Where the first loaded section lies in a file. Stripping changes the headers before it. */
function contentOffset(file: ByteSource): number {
  const first = readNamedSections(file).find(({ address, size }) => address > 0 && size > 0);
  return first?.offset ?? HEADER_SIZES[8].file;
}

/** Whether a file's first page is the core's, but for what stripping, patches and the loader change. */
export function hasSameFirstPage(header: Header, file: ByteSource): boolean {
  const { page, segments, elf } = header;
  const loaded = Math.max(...segments.map(({ offset, fileSize }) => offset + fileSize));
  const stored = file(0, Math.min(page.length, loaded));
  const isSame = (start: number, end = stored.length): boolean =>
    Buffer.compare(stored.subarray(start, end), page.subarray(start, Math.min(end, stored.length))) === 0;
  if (isSame(0)) return true;
  const isStripped = parseElf(file)?.sectionTable.count !== elf.sectionTable.count;
  const from = isStripped ? contentOffset(file) : 0;
  const throughEntry = 24 + elf.wordSize;
  const { offset = stored.length, size = 0 } = readNamedSections(file).find(({ name }) => name === ".text") ?? {};
  return isSame(0, throughEntry) && isSame(from, offset) && (isSame(offset + size) || hasTextRelocations(header, file));
}

/** Compares a file with all that the core holds of its module, and that the process does not write. */
export function fitOf(header: Header, file: StoredFile, core: CoreMemory): Fit {
  const { source } = file;
  if (!hasSameDynamic(header, source, core) || !hasSameTail(header, source, core)) return { isOther: true };
  const unchanged = hasTextRelocations(header, source) ? [] : header.segments.filter(({ flags }) => !(flags & PF_W));
  const parts = unchanged.map(({ address, fileSize, offset }) => {
    const start = header.bias + address;
    const skipped = offset === 0 ? Math.min(fileSize, contentOffset(source)) : 0;
    return { start: start + BigInt(skipped), end: start + BigInt(fileSize), offset: offset + skipped };
  });
  const spans = core.mappings.flatMap(({ stored }) => stored);
  const constants = fitOfConstants(file, parts, { space: core.space, spans });
  const pointers = fitOfPointers(header, source, core);
  return { isOther: constants.isOther || pointers.isOther, differsAt: constants.differsAt ?? pointers.differsAt };
}

/** A file's header, placed by `biasOf`, unless the core shows that this is not the file that was loaded there. */
export function headerFromFile(
  origin: StoredFile,
  path: string,
  core: CoreMemory,
  biasOf: (linked: Header) => bigint | undefined,
): Header | undefined {
  const { source, size } = origin;
  const linked = linkedHeader(path, source, core.pageSize);
  const bias = linked && biasOf(linked);
  if (!linked || bias === undefined || bias % core.pageSize !== 0n) return undefined;
  const header = { ...linked, bias, origin, buildId: readBuildId(linked.elf, source) };
  const { elf, segments } = header;
  const isProgram = pageFloor(core.auxv.get(AT_PHDR) ?? -1n, core.pageSize) === startOf(header);
  const entry = isProgram ? core.auxv.get(AT_ENTRY) : undefined;
  const fits =
    elf.machine === core.machine &&
    elf.wordSize === core.wordSize &&
    (elf.type === ET_DYN || (elf.type === ET_EXEC && bias === 0n)) &&
    (entry === undefined || entry === bias + entryOf(header)) &&
    segments.every(({ offset, fileSize }) => offset + fileSize <= size) &&
    !isDebugOnly(source) &&
    hasSameEnds(header, core) &&
    hasSameMappings(header, core);
  const fit = fits ? fitOf(header, origin, core) : undefined;
  return !fit || fit.isOther ? undefined : { ...header, differsAt: fit.differsAt };
}

/** What the mappings alone say of a module that has neither header nor file: enough for `module+offset`. */
export function outlineHeader(mapped: readonly Region[], { machine, wordSize, pageSize }: CoreMemory): Header {
  const { start: bias = 0n, path = "" } = mapped[0] ?? {};
  const segments = mapped.slice(0, MOST_SEGMENTS).map(({ start, end, offset }): Segment => {
    const size = Number(end - start);
    const address = start - bias;
    return {
      type: PT_LOAD,
      flags: PF_R,
      offset: Number(offset),
      address,
      physicalAddress: address,
      fileSize: size,
      memorySize: size,
      alignment: 0,
    };
  });
  const none = { offset: 0, count: 0, namesIndex: 0 };
  const elf = { wordSize, type: ET_DYN, machine, entry: 0, segments, segmentTable: none, sectionTable: none };
  return { path, page: new Uint8Array(), pageSize, elf, segments, bias };
}

export const isOutline = ({ page }: Header): boolean => page.length === 0;

/** Where a file that the core names may lie: under the sysroot, and last where it was. */
export function placesOf(named: string, { paths: { core, sysroot } }: DumpSource): string[] {
  const path = posix.normalize(withoutDeletedMark(asLocalPath(named)));
  const rooted = sysroot ? [join(sysroot, path), join(sysroot, basename(path))] : [];
  return [...rooted, path.startsWith(UNKNOWN_FOLDER) ? join(dirname(core), basename(path)) : path];
}

/** The header of the first of these files that fits. */
export function firstFitting(
  places: readonly string[],
  source: DumpSource,
  read: (file: StoredFile) => Header | undefined,
): Header | undefined {
  for (const place of places) {
    const file = unlessRefused(() => source.files.open(place));
    const header = file && !mayBeRebuilt(file, source) ? read(file) : undefined;
    if (header) return header;
  }
  return undefined;
}
