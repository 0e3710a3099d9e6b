// The id of a PDB, after LLVM's "The PDB File Format", and a PE image that does nothing but name one.
import type { ByteSource } from "../../memory/stored-files";
import { recordAt, textOf } from "../records";
import { debugId } from "./pe";

const MAGIC = "Microsoft C/C++ MSF 7.00\r\n\x1aDS";
const [INFO_STREAM, DBI_STREAM] = [1, 3];
const NO_STREAM = 0xffffffff;

/** Its GUID and age, as `debugId` gives them for the program. */
export function pdbId(source: ByteSource): string | undefined {
  const header = textOf(source(0, MAGIC.length)) === MAGIC ? recordAt(source, 32, 24) : undefined;
  const blockBytes = header?.getUint32(0, true);
  if (!header || !blockBytes) return undefined;
  const word = (at: number): number => recordAt(source, at, 4)?.getUint32(0, true) ?? Number.NaN;
  // The directory is a count of streams, their sizes, and then their blocks.
  const directory = (index: number): number => {
    const block = word(header.getUint32(20, true) * blockBytes + 4 * Math.floor((index * 4) / blockBytes));
    return word(block * blockBytes + ((index * 4) % blockBytes));
  };
  const startOf = (stream: number): number => {
    const sizes = Array.from({ length: stream }, (_, index) => directory(1 + index));
    const blocks = sizes.reduce((sum, size) => sum + (size === NO_STREAM ? 0 : Math.ceil(size / blockBytes)), 0);
    return directory(1 + directory(0) + blocks) * blockBytes;
  };
  const guid = source(startOf(INFO_STREAM) + 12, 16);
  // Tools that add to a PDB raise the age beside its GUID. The program has the one in this stream.
  const age = source(startOf(DBI_STREAM) + 8, 4);
  if (guid.length + age.length < 20) return undefined;
  return debugId(new DataView(Uint8Array.from([...Buffer.from("RSDS"), ...guid, ...age]).buffer));
}

/** Whether the file has every block that its header counts. */
export function isWholePdb(source: ByteSource, size: number): boolean {
  const header = recordAt(source, 32, 12);
  return header !== undefined && header.getUint32(0, true) * header.getUint32(8, true) <= size;
}

/** llvm-symbolizer reaches a PDB only through a program, which may not be at hand, or may name any path. */
export function imageNaming(pdbPath: string): Buffer {
  const [header, optional, section, data, entryBytes] = [64, 88, 328, 512, 28];
  const codeView = Buffer.concat([Buffer.from("RSDS"), Buffer.alloc(20), Buffer.from(`${pdbPath}\0`)]);
  const size = entryBytes + codeView.length;
  const image = Buffer.concat([Buffer.alloc(data + entryBytes), codeView]);
  const put = (at: number, ...words: number[]): void => {
    for (const [index, word] of words.entries()) image.writeUInt32LE(word, at + 4 * index);
  };
  image.write("MZ");
  put(60, header);
  // The signature; x64, with one section; the size of the optional header.
  put(header, 0x4550, 0x1_8664, 0, 0, 0, section - optional);
  put(optional, 0x20b);
  // Sixteen directories, of which the seventh lists debug records.
  put(optional + 108, 16);
  put(optional + 112 + 6 * 8, data, entryBytes);
  put(section + 8, size, data, size, data);
  put(data + 12, 2, codeView.length, data + entryBytes, data + entryBytes);
  return image;
}
