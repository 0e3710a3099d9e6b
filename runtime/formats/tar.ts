// The headers of a POSIX tar archive, for a writer that puts each file's bytes in place itself.
import { type FileAttributes, safeMode } from "../support/file-attributes";

const BLOCK_BYTES = 512;

export const TAR_END_BYTES = 2 * BLOCK_BYTES;
export const tarPadded = (size: number): number => Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;

function block(name: string, type: string, size: number, mode: number): Buffer {
  const header = Buffer.alloc(BLOCK_BYTES);
  header.write(name, 0, 100);
  header.write(`${mode.toString(8).padStart(7, "0")}\u00000000000\u00000000000`, 100);
  header.write(size.toString(8).padStart(11, "0"), 124);
  header.write("0".repeat(11), 136);
  // The checksum is taken with spaces in its own place.
  header.write(`${" ".repeat(8)}${type}`, 148);
  header.write("ustar\u000000", 257);
  const sum = header.reduce((total, byte) => total + byte, 0);
  header.write(`${sum.toString(8).padStart(6, "0")}\0`, 148);
  return header;
}

/** It counts the digits of its own length, which a fixed width keeps simple. */
function paxRecord([key, value]: [string, string | number]): string {
  const rest = ` ${key}=${value}\n`;
  return String(Buffer.byteLength(rest) + 6).padStart(6, "0") + rest;
}

/** What precedes a regular file of under 8 GiB. Its name is made relative, and cannot lead out of the folder. */
export function tarHeader(path: string, size: number, attributes: FileAttributes): Uint8Array {
  const parts = path.split("/").filter((part) => part !== "");
  const name = parts.map((part) => (part === ".." ? "__" : part)).join("/");
  const { uid, gid, modified, accessed } = attributes;
  const fields = { path: name, uid, gid, mtime: (modified / 1000).toFixed(3), atime: (accessed / 1000).toFixed(3) };
  const record = Buffer.from(Object.entries(fields).map(paxRecord).join(""));
  const extension = Buffer.concat([record], tarPadded(record.length));
  return Buffer.concat([
    block("pax", "x", record.length, 0o600),
    extension,
    block(name, "0", size, safeMode(attributes)),
  ]);
}
