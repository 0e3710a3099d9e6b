// A PE file as it lies on disk, where its sections are not at their addresses.
import type { ByteSource } from "../../memory/stored-files";
import { entriesOf, recordAt } from "../records";
import { type Pe, parsePe, type RvaRange } from "./pe";

const SECTION_BYTES = 40;
const MOST_RELOCATED_PAGES = 2 ** 18;

/** Addresses whose bytes start at `offset` in the file. */
type Stored = RvaRange & { readonly offset: number };

export interface PeFile {
  /** Its `image` reads the file by RVA. */
  readonly pe: Pe;
  readonly codeId: string;
  readonly linkedBase: bigint;
  /** A COFF symbol table, which MinGW leaves beside its DWARF. */
  readonly hasSymbols: boolean;
  readonly stored: readonly Stored[];
}

/** How a symbol server tells the builds of a program apart. */
export const codeIdOf = (timestamp: number, imageSize: number): string =>
  timestamp.toString(16).toUpperCase().padStart(8, "0") + imageSize.toString(16);

export function parsePeFile(file: ByteSource): PeFile | undefined {
  const at = recordAt(file, 0, 2)?.getUint16(0, true) === 0x5a4d && recordAt(file, 60, 4)?.getUint32(0, true);
  const header = at && recordAt(file, at, 88);
  if (!header) return undefined;
  const size = header.getUint32(80, true);
  const table = file(at + 24 + header.getUint16(20, true), header.getUint16(6, true) * SECTION_BYTES);
  const sections = entriesOf(table, SECTION_BYTES).map((section) => {
    const start = section.getUint32(12, true);
    const length = Math.min(section.getUint32(8, true) || Infinity, section.getUint32(16, true));
    return { start, end: Math.min(start + length, size), offset: section.getUint32(20, true) };
  });
  const stored = [{ start: 0, end: Math.min(header.getUint32(84, true), size), offset: 0 }, ...sections];
  const image: ByteSource = (rva, length) => {
    const part = stored.findLast(({ start, end }) => start <= rva && rva < end);
    return part ? file(part.offset + rva - part.start, Math.min(length, part.end - rva)) : new Uint8Array();
  };
  const pe = parsePe(image, size);
  return (
    pe && {
      pe,
      codeId: codeIdOf(header.getUint32(8, true), size),
      linkedBase: pe.wordSize === 8 ? header.getBigUint64(48, true) : BigInt(header.getUint32(52, true)),
      hasSymbols: header.getUint32(16, true) > 0,
      stored,
    }
  );
}

/** What the loader writes: the addresses of imports, the pointers of Control Flow Guard, and after a move every pointer. */
export function changedByLoader({ pe, linkedBase }: PeFile, base: bigint): RvaRange[] {
  const imports = pe.directory("importAddresses");
  const changed = imports ? [imports] : [];
  const { start = 0, end = 0 } = pe.directory("relocations") ?? {};
  const word = (rva: number): RvaRange => ({ start: rva, end: rva + pe.wordSize });
  const config = pe.directory("loadConfig");
  const guardAt = pe.wordSize === 8 ? 112 : 72;
  if (config && (recordAt(pe.image, config.start, 4)?.getUint32(0, true) ?? 0) > guardAt) {
    for (const pointer of entriesOf(pe.image(config.start + guardAt, 2 * pe.wordSize), pe.wordSize))
      changed.push(word((pointer.getUint32(0, true) - Number(BigInt.asUintN(32, linkedBase))) >>> 0));
  }
  if (base === linkedBase) return changed;
  // The header records the new base.
  changed.push(word((recordAt(pe.image, 60, 4)?.getUint32(0, true) ?? 0) + 56 - pe.wordSize));
  for (let at = start, pages = 0; at + 8 <= end; pages++) {
    const block = recordAt(pe.image, at, 8);
    const [page = 0, length = 0] = block ? [block.getUint32(0, true), block.getUint32(4, true)] : [];
    if (length < 8 || length > 2 ** 16 || pages > MOST_RELOCATED_PAGES) return [{ start: 0, end: 2 ** 32 }];
    // One range for each page keeps the list short.
    const offsets = entriesOf(pe.image(at + 8, length - 8), 2)
      .map((entry) => entry.getUint16(0, true))
      .flatMap((entry) => (entry >> 12 ? [entry & 0xfff] : []));
    if (offsets.length > 0)
      changed.push({ start: page + Math.min(...offsets), end: page + Math.max(...offsets) + pe.wordSize });
    at += length;
  }
  return changed;
}
