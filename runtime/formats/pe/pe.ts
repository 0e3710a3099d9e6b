// The headers of a PE image, and the record that names its PDB.
import type { ByteSource } from "../../memory/stored-files";
import { viewOf } from "../../memory/values";
import { entriesOf, recordAt } from "../records";

const DIRECTORIES = {
  exports: 0,
  imports: 1,
  functions: 3,
  relocations: 5,
  debug: 6,
  loadConfig: 10,
  importAddresses: 12,
  delayedImports: 13,
};
const WORD_SIZES: Readonly<Record<number, 4 | 8>> = { 267: 4, 523: 8 };
const [MZ, PE] = [0x5a4d, 0x4550];
const FILE_HEADER_BYTES = 24;
const SECTION_BYTES = 40;
const SECTION_EXECUTES = 0x20000000;
const SECTION_WRITES = 0x80000000;
const DEBUG_ENTRY_BYTES = 28;
const DEBUG_CODE_VIEW = 2;
const MOST_DEBUG_ENTRIES = 64;
const RSDS = 0x53445352;
const NAME_BYTES = 4096;

/** In relative virtual addresses (RVAs), which count from the image's base. */
export interface RvaRange {
  readonly start: number;
  readonly end: number;
}

export interface PeSection extends RvaRange {
  /** At most eight characters. A longer one is `/` and its place in a table that is not loaded. */
  readonly name: string;
  readonly isCode: boolean;
  readonly isWritable: boolean;
}

export interface Pe {
  /** Reads by RVA. */
  readonly image: ByteSource;
  readonly wordSize: 4 | 8;
  readonly machine: number;
  readonly sections: readonly PeSection[];
  directory(name: keyof typeof DIRECTORIES): RvaRange | undefined;
}

/** The bytes before a NUL. */
export function nameBytesAt(source: ByteSource, offset: number): Buffer | undefined {
  for (const length of [64, NAME_BYTES]) {
    const bytes = source(offset, length);
    const end = bytes.indexOf(0);
    if (end >= 0) return Buffer.from(bytes.subarray(0, end));
  }
  return undefined;
}

function toSection(view: DataView): PeSection {
  const [name = ""] = Buffer.from(view.buffer, view.byteOffset, 8).toString().split("\0");
  const start = view.getUint32(12, true);
  const size = view.getUint32(8, true) || view.getUint32(16, true);
  const has = (flag: number): boolean => (view.getUint32(36, true) & flag) !== 0;
  return { name, start, end: start + size, isCode: has(SECTION_EXECUTES), isWritable: has(SECTION_WRITES) };
}

export function parsePe(image: ByteSource, size: number): Pe | undefined {
  const stub = recordAt(image, 0, 64);
  if (stub?.getUint16(0, true) !== MZ) return undefined;
  const at = stub.getUint32(60, true);
  const header = recordAt(image, at, FILE_HEADER_BYTES + 2);
  const wordSize = header && WORD_SIZES[header.getUint16(FILE_HEADER_BYTES, true)];
  if (!wordSize || header.getUint32(0, true) !== PE) return undefined;
  const optionalAt = at + FILE_HEADER_BYTES;
  const tableAt = optionalAt + (wordSize === 8 ? 112 : 96);
  const count = recordAt(image, tableAt - 4, 4)?.getUint32(0, true) ?? 0;
  const directories = entriesOf(image(tableAt, Math.min(count, 16) * 8), 8);
  const sectionTable = image(optionalAt + header.getUint16(20, true), header.getUint16(6, true) * SECTION_BYTES);
  return {
    image,
    wordSize,
    machine: header.getUint16(4, true),
    sections: entriesOf(sectionTable, SECTION_BYTES)
      .map(toSection)
      .map((section) => ({ ...section, end: Math.min(section.end, size) }))
      .filter(({ start, end }) => start < end),
    directory(name) {
      const entry = directories[DIRECTORIES[name]];
      const start = entry?.getUint32(0, true);
      return entry && start ? { start, end: Math.min(start + entry.getUint32(4, true), size) } : undefined;
    },
  };
}

/** The GUID and age of a PDB, as a symbol server spells them, from the first 24 bytes of a CodeView record. */
export function debugId(codeView: DataView | undefined): string | undefined {
  if (codeView?.getUint32(0, true) !== RSDS) return undefined;
  const guid = Uint8Array.from([3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15], (at) =>
    codeView.getUint8(4 + at),
  );
  return guid.toHex() + codeView.getUint32(20, true).toString(16);
}

/** Its CodeView record, or nothing. */
export function readCodeView({ image, directory }: Pe): Buffer {
  const { start = 0, end = 0 } = directory("debug") ?? {};
  const length = Math.max(0, Math.min(end - start, MOST_DEBUG_ENTRIES * DEBUG_ENTRY_BYTES));
  const entry = entriesOf(image(start, length), DEBUG_ENTRY_BYTES).find(
    (found) => found.getUint32(12, true) === DEBUG_CODE_VIEW,
  );
  return Buffer.from(entry ? image(entry.getUint32(20, true), CODE_VIEW_BYTES) : []);
}

export function readDebugId(pe: Pe): string | undefined {
  const record = readCodeView(pe);
  return record.length < NAME_AT ? undefined : debugId(viewOf(record));
}

/** The PDB that a Windows binary was linked with. */
export interface PdbIdentity {
  /** As the linker wrote it, so it may hold folders. */
  readonly pdbName: string;
  /** 32 upper-case digits, as a symbol server spells them. */
  readonly guid: string;
  readonly age: number;
}

const NAME_AT = 24;
const MAX_PATH = 260;
export const CODE_VIEW_BYTES = NAME_AT + MAX_PATH;

const PDB_NAME = /^[^\p{Cc}\ufffd"*<>?|]+\.pdb(?=\0)/iu;

/** Reads a CodeView record: `RSDS`, a GUID whose first three fields are little-endian, the age and the PDB's name. */
export function parseCodeView(bytes: Buffer): PdbIdentity | undefined {
  const pdbName = PDB_NAME.exec(bytes.toString("utf8", NAME_AT, CODE_VIEW_BYTES))?.[0];
  if (!pdbName || bytes.toString("latin1", 0, 4) !== "RSDS") return undefined;
  const swapped = (start: number, end: number): string => Uint8Array.from(bytes.subarray(start, end)).reverse().toHex();
  const guid = (swapped(4, 8) + swapped(8, 10) + swapped(10, 12) + bytes.toString("hex", 12, 20)).toUpperCase();
  return { pdbName, guid, age: bytes.readUInt32LE(20) };
}

export const isKernelPdb = (pdbName: string): boolean => /^(ntkrnlmp|ntoskrnl|ntkrnlpa|ntkrpamp)\.pdb$/.test(pdbName);
