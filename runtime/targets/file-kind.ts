// Tells a process's dump from a machine's image, for a caller who has only a path.
import { DECODERS } from "../formats/compression/decoders";
import { parseElfCore } from "../formats/elf/core";
import { ET_CORE, parseElf } from "../formats/elf/elf";
import { identify } from "../formats/identify";
import { type ByteSource, StoredFiles } from "../memory/stored-files";
import { attempt } from "../support/errors";
import { isOfProcess } from "./image/open";

/** A `raw` file has no known format. What is `other` is damaged or no dump, and a reader can say which. */
export type FileKind = "core" | "image" | "raw" | "program" | "other";

/** Holds the most segment headers that a core may have without the extended count, and the first notes. */
const HEAD_BYTES = 4 << 20;

function elfKind(source: ByteSource, size: number): FileKind {
  const elf = parseElf(source);
  if (!elf) return "other";
  if (elf.type !== ET_CORE) return "program";
  // Xen keeps a machine's pages in sections.
  if (elf.segmentTable.count === 0 && elf.sectionTable.count > 0) return "image";
  return isOfProcess(parseElfCore(elf, source, size)) ? "core" : "image";
}

function kindOf(source: ByteSource, size: number): FileKind {
  const { kind } = identify(source);
  if (kind === "elf") return attempt(() => elfKind(source, size)) ?? "other";
  if (kind === "minidump") return "core";
  if (kind === "image") return "image";
  return kind === "unknown" ? "raw" : "other";
}

async function headOf(parts: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<Uint8Array> {
  const head = new Uint8Array(HEAD_BYTES);
  let size = 0;
  try {
    for await (const part of parts) {
      const taken = part.subarray(0, HEAD_BYTES - size);
      head.set(taken, size);
      size += taken.length;
      if (size === HEAD_BYTES) break;
    }
  } catch {
    // The reader that unpacks it all reports the damage.
  }
  return head.subarray(0, size);
}

/** Throws as a reader would for a file that is missing, irregular or not permitted. */
export async function fileKind(path: string, permits: (path: string) => boolean): Promise<FileKind> {
  const files = new StoredFiles(permits);
  using _open = files.hold();
  const { source, size } = files.open(path);
  const container = identify(source);
  const decode = container.kind === "compressed" ? DECODERS[container.name] : undefined;
  if (!decode) return kindOf(source, size);
  const head = await headOf(decode(source, size));
  return kindOf((offset, length) => head.subarray(offset, offset + length), head.length);
}
