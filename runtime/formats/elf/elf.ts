// The constants, headers and notes of little-endian ELF, 32-bit or 64-bit, after the System V ABI and <elf.h>.
// The source may be a file, a core or memory. Nothing in it is trusted.
import { limits } from "../../../generated/limits";
import type { ByteSource } from "../../memory/stored-files";
import { viewOf } from "../../memory/values";
import { entriesOf, textOf, wordAt } from "../records";

/** In hex. */
export const ELF_MAGIC = "7f454c46";
export const [ET_EXEC, ET_DYN, ET_CORE] = [2, 3, 4];
export const [PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_TLS, PT_GNU_EH_FRAME] = [1, 2, 3, 4, 7, 0x6474e550];
export const PT_GNU_RELRO = 0x6474e552;
export const [PF_X, PF_W, PF_R] = [1, 2, 4];
/** In e_phnum: the real count is in the first section header. */
export const PN_XNUM = 0xffff;
export const [SHT_SYMTAB, SHT_NOBITS] = [2, 8];
export const [SHN_LORESERVE, SHN_XINDEX] = [0xff00, 0xffff];
const [SHF_ALLOC, SHF_TLS] = [2, 0x400];
export const [NT_PRSTATUS, NT_PRFPREG, NT_PRPSINFO, NT_AUXV, NT_X86_XSTATE] = [1, 2, 3, 6, 0x202];
export const [NT_FILE, NT_PRXFPREG, NT_SIGINFO] = [0x46494c45, 0x46e62b7f, 0x53494749];
const [NT_GNU_BUILD_ID, NT_GO_BUILD_ID] = [3, 4];
/** Hashes of the inputs and the content. Some build systems put one constant in every file instead. */
const GO_BUILD_ID = /^[\w-]{20}(\/[\w-]{20}){3}$/;
export const [AT_PHDR, AT_PAGESZ, AT_BASE, AT_ENTRY, AT_RANDOM, AT_EXECFN, AT_SYSINFO_EHDR] = [
  3n,
  6n,
  7n,
  9n,
  25n,
  31n,
  33n,
];
/** The size of each kind of header, by word size. */
export const HEADER_SIZES = {
  4: { file: 52, program: 32, section: 40 },
  8: { file: 64, program: 56, section: 64 },
} as const;

const LONGEST_SECTION_NAME = 128;
const AUXV_BYTES = 4096;
const BUILD_NOTE_BYTES = 4096;
const SECTION_NAMES_BYTES = 65536;

/** A table is cut short, too large, or points outside the file. */
export class ElfDamage extends Error {}

export interface Segment {
  readonly type: number;
  readonly flags: number;
  readonly offset: number;
  readonly address: bigint;
  readonly physicalAddress: bigint;
  readonly fileSize: number;
  readonly memorySize: number;
  readonly alignment: number;
}

export interface Section {
  /** Where its name starts in the table of section names. */
  readonly nameAt: number;
  readonly type: number;
  readonly isLoaded: boolean;
  /** .tbss has an address, but takes no room there. */
  readonly isPerThread: boolean;
  readonly address: number;
  readonly offset: number;
  readonly size: number;
  readonly link: number;
}

export interface Elf {
  readonly wordSize: 4 | 8;
  readonly type: number;
  readonly machine: number;
  /** 0 if it has none. */
  readonly entry: number;
  readonly segments: readonly Segment[];
  readonly segmentTable: { readonly offset: number; readonly count: number };
  readonly sectionTable: { readonly offset: number; readonly count: number; readonly namesIndex: number };
}

/** Exactly `length` bytes, or an `ElfDamage`. */
export function readTable(source: ByteSource, offset: number, length: number): Uint8Array {
  if (length > limits.symbol_table_bytes) throw new ElfDamage("a table is over the symbol_table_bytes limit");
  const bytes = source(offset, length);
  if (bytes.length < length) throw new ElfDamage("a table is cut short");
  return bytes;
}

function toSegment(view: DataView, wordSize: 4 | 8): Segment {
  const word = (index: number): number => wordAt(view, index * wordSize, wordSize);
  return {
    type: view.getUint32(0, true),
    flags: view.getUint32(wordSize === 8 ? 4 : 24, true),
    offset: word(1),
    address: wordSize === 8 ? view.getBigUint64(16, true) : BigInt(word(2)),
    physicalAddress: wordSize === 8 ? view.getBigUint64(24, true) : BigInt(word(3)),
    fileSize: word(4),
    memorySize: word(5),
    alignment: word(wordSize === 8 ? 6 : 7),
  };
}

export function readSegments(source: ByteSource, offset: number, count: number, wordSize: 4 | 8): Segment[] {
  const size = HEADER_SIZES[wordSize].program;
  return entriesOf(source(offset, count * size), size).map((view) => toSegment(view, wordSize));
}

/** Undefined unless the source starts with an ELF header. */
export function parseElf(source: ByteSource): Elf | undefined {
  const bytes = source(0, 64);
  const header = viewOf(bytes);
  if (bytes.length < 64 || bytes.subarray(0, 4).toHex() !== ELF_MAGIC || bytes[5] !== 1) return undefined;
  const wordSize = header.getUint8(4) === 2 ? 8 : 4;
  // After e_ident, e_type, e_machine and e_version come three words, e_flags, and six 16-bit sizes and counts.
  const word = (index: number): number => wordAt(header, 24 + index * wordSize, wordSize);
  const half = (index: number): number => header.getUint16(28 + 3 * wordSize + index * 2, true);
  return {
    wordSize,
    type: header.getUint16(16, true),
    segments: readSegments(source, word(1), half(2), wordSize),
    machine: header.getUint16(18, true),
    entry: word(0),
    segmentTable: { offset: word(1), count: half(2) },
    sectionTable: { offset: word(2), count: half(4), namesIndex: half(5) },
  };
}

export function readSections({ wordSize, sectionTable }: Elf, file: ByteSource): Section[] {
  const size = HEADER_SIZES[wordSize].section;
  return entriesOf(readTable(file, sectionTable.offset, sectionTable.count * size), size).map((view) => ({
    nameAt: view.getUint32(0, true),
    type: view.getUint32(4, true),
    isLoaded: (view.getUint32(8, true) & SHF_ALLOC) !== 0,
    isPerThread: (view.getUint32(8, true) & SHF_TLS) !== 0,
    address: wordAt(view, 8 + wordSize, wordSize),
    offset: wordAt(view, 8 + 2 * wordSize, wordSize),
    size: wordAt(view, 8 + 3 * wordSize, wordSize),
    link: view.getUint32(8 + 4 * wordSize, true),
  }));
}

export interface NamedSection extends Section {
  readonly name: string;
}

/** None if the file is damaged. */
export function readNamedSections(file: ByteSource): NamedSection[] {
  const elf = parseElf(file);
  try {
    const sections = elf ? readSections(elf, file) : [];
    const table = elf && sections[elf.sectionTable.namesIndex];
    const names = Buffer.from(table ? file(table.offset, Math.min(table.size, SECTION_NAMES_BYTES)) : []);
    return sections.map((section) => {
      const [name = ""] = names
        .toString("latin1", section.nameAt, section.nameAt + LONGEST_SECTION_NAME)
        .split("\0", 1);
      return { ...section, name };
    });
  } catch (error) {
    if (!(error instanceof ElfDamage)) throw error;
    return [];
  }
}

/** The start of a named section; empty if the file lacks it or is damaged. */
export function readSmallSection(file: ByteSource, name: string): Uint8Array {
  const found = readNamedSections(file).find((section) => section.name === name);
  return found ? file(found.offset, Math.min(found.size, BUILD_NOTE_BYTES)) : new Uint8Array();
}

export interface Note {
  readonly owner: string;
  readonly type: number;
  readonly bytes: Uint8Array;
}

/** At most `most` notes, up to the first that is damaged. `isWhole` if they fill `bytes`. */
export function readNotes(bytes: Uint8Array, alignment: number, most = Infinity): { notes: Note[]; isWhole: boolean } {
  const view = viewOf(bytes);
  const aligned = (at: number): number => Math.ceil(at / alignment) * alignment;
  const notes: Note[] = [];
  let at = 0;
  while (at + 12 <= bytes.length && notes.length < most) {
    const nameSize = view.getUint32(at, true);
    const start = aligned(at + 12 + nameSize);
    const end = start + view.getUint32(at + 4, true);
    if (end > bytes.length) break;
    const owner = textOf(bytes.subarray(at + 12, start));
    notes.push({ owner, type: view.getUint32(at + 8, true), bytes: bytes.subarray(start, end) });
    at = aligned(end);
  }
  return { notes, isWhole: at >= bytes.length };
}

export function findBuildId(bytes: Uint8Array, alignment: number): string | undefined {
  const { notes } = readNotes(bytes, alignment);
  return notes.find(({ owner, type }) => owner === "GNU" && type === NT_GNU_BUILD_ID)?.bytes.toHex();
}

/** The auxiliary vector, by AT_ type, in the order written. */
export function readAuxv(bytes: Uint8Array, wordSize: 4 | 8): Map<bigint, bigint> {
  const word = (view: DataView, at: number): bigint =>
    wordSize === 8 ? view.getBigUint64(at, true) : BigInt(view.getUint32(at, true));
  const pairs = entriesOf(bytes.subarray(0, AUXV_BYTES), 2 * wordSize);
  return new Map(pairs.map((pair) => [word(pair, 0), word(pair, wordSize)]));
}

/** `locate` says where a segment lies in `source`, which in memory is not its file offset. */
export function readBuildId(
  elf: Elf,
  source: ByteSource,
  locate = (segment: Segment): number => segment.offset,
): string | undefined {
  for (const segment of elf.segments.filter(({ type }) => type === PT_NOTE).slice(0, 16)) {
    const notes = source(locate(segment), Math.min(segment.fileSize, BUILD_NOTE_BYTES));
    const id = findBuildId(notes, segment.alignment === 8 ? 8 : 4);
    if (id) return id;
  }
  return goNoteOf(elf, source, locate)?.match(GO_BUILD_ID)?.[0];
}

/** The text that Go's linker writes as a file's id. */
export function goNoteOf(elf: Elf, source: ByteSource, locate: (segment: Segment) => number): string | undefined {
  for (const segment of elf.segments.filter(({ type }) => type === PT_NOTE).slice(0, 16)) {
    const { notes } = readNotes(source(locate(segment), Math.min(segment.fileSize, BUILD_NOTE_BYTES)), 4);
    const note = notes.find(({ owner, type }) => owner === "Go" && type === NT_GO_BUILD_ID);
    if (note) return textOf(note.bytes);
  }
  return undefined;
}
