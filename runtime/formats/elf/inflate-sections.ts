// Distributions compress their debug files' sections. libdw inflates them all on opening, one after another, with the
// system's zlib. Bun's is faster, and uses every core.
import { promisify } from "node:util";
import type { ByteSource } from "../../memory/stored-files";
import { viewOf } from "../../memory/values";
import { HEADER_SIZES, parseElf, readSections } from "./elf";

const [SHF_COMPRESSED, ELFCOMPRESS_ZLIB] = [0x800, 1];
/** In a 64-bit section's header, and in the compression header that starts its bytes. */
const SECTION = { flags: 8, offset: 24, size: 32 };
const COMPRESSION = { size: 8, bytes: 24 };
const ALIGNMENT = 16;
const LEAST_CHUNK = 64;

const aligned = (size: number): number => Math.ceil(size / ALIGNMENT) * ALIGNMENT;

/** A 64-bit file with its zlib sections inflated at its end. Nothing if it has none, or would take over `most` bytes. */
export async function inflateSections(source: ByteSource, size: number, most: number): Promise<Uint8Array | undefined> {
  const elf = parseElf(source);
  if (elf?.wordSize !== 8) return undefined;
  let end = aligned(size);
  const packed = readSections(elf, source).flatMap((section, index) => {
    const entry = elf.sectionTable.offset + index * HEADER_SIZES[8].section;
    const flags = viewOf(source(entry + SECTION.flags, 4)).getUint32(0, true);
    const header = flags & SHF_COMPRESSED ? viewOf(source(section.offset, COMPRESSION.bytes)) : undefined;
    if (header?.getUint32(0, true) !== ELFCOMPRESS_ZLIB) return [];
    const [to, length] = [end, Number(header.getBigUint64(COMPRESSION.size, true))];
    end += aligned(length);
    return { ...section, entry, flags, to, length };
  });
  if (packed.length === 0 || end > most) return undefined;
  const { inflate } = process.getBuiltinModule("node:zlib");
  const image = new Uint8Array(end);
  const view = viewOf(image);
  image.set(source(0, size));
  const jobs = packed.map(async ({ offset, size: stored, entry, flags, to, length }) => {
    const options = { chunkSize: length + LEAST_CHUNK, maxOutputLength: length };
    const bytes = await promisify(inflate)(image.subarray(offset + COMPRESSION.bytes, offset + stored), options);
    image.set(bytes, to);
    view.setUint32(entry + SECTION.flags, flags & ~SHF_COMPRESSED, true);
    view.setBigUint64(entry + SECTION.offset, BigInt(to), true);
    view.setBigUint64(entry + SECTION.size, BigInt(bytes.length), true);
  });
  await Promise.all(jobs);
  return image;
}
