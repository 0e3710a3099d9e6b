// .gnu_debugdata: an xz-compressed ELF file with the function symbols that stripping took, as Fedora and Android ship.
import { limits } from "../../../generated/limits";
import { unpackXz } from "../../../native/lzma";
import type { ByteSource } from "../../memory/stored-files";
import { ElfDamage, readNamedSections, readTable } from "./elf";

/** Undefined if the file has none. */
export function miniDebugInfo(file: ByteSource): ByteSource | undefined {
  const section = readNamedSections(file).find(({ name }) => name === ".gnu_debugdata");
  if (!section) return undefined;
  const packed = readTable(file, section.offset, section.size);
  let bytes: Uint8Array | undefined;
  try {
    bytes = unpackXz(packed, limits.mini_debug_info_bytes);
  } catch {
    throw new ElfDamage("its .gnu_debugdata needs liblzma.so.5, which could not be loaded");
  }
  if (!bytes) throw new ElfDamage("its .gnu_debugdata is damaged, or over the mini_debug_info_bytes limit");
  const unpacked = bytes;
  return (offset, length) => unpacked.subarray(offset, offset + length);
}
