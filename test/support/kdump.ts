// Makes kdump-compressed files: with makedumpfile from a real capture, and by hand for what Debian's cannot write.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { compress } from "snappyjs";
import { scratchFolder } from "./folders";
import { elf, open, PAGE, RANGES } from "./image-containers";
import { linuxImage } from "./images";

/** The shared 6.1 capture's RAM as /proc/vmcore would give it, since makedumpfile does not read QEMU's ELF. */
export function vmcore() {
  using image = open(linuxImage());
  const bytes = Buffer.from(image.physical.read(0n, Number(image.physical.regions()[0].end)).bytes);
  const infoAt = bytes.indexOf("OSRELEASE=6");
  const info = bytes.toString("latin1", infoAt, bytes.indexOf(0, infoAt));
  const path = join(scratchFolder("vmcore"), "vmcore");
  writeFileSync(path, elf([{ start: 0, bytes }], "VMCOREINFO", 0, info));
  return path;
}

/** Runs makedumpfile, and gives the paths of what it wrote. */
export function makedumpfile(source, ...options) {
  const folder = scratchFolder("kdump");
  const paths = (options.includes("--split") ? ["first", "second"] : ["dump"]).map((name) => join(folder, name));
  const isFlattened = options.includes("-F");
  const { success, stderr } = Bun.spawnSync(["makedumpfile", ...options, source, ...(isFlattened ? [] : paths)], {
    stdout: isFlattened ? Bun.file(paths[0]) : "ignore",
  });
  if (!success) throw new Error(`makedumpfile failed: ${stderr}`);
  return paths;
}

export const COMPRESSIONS = {
  zlib: { flag: 1, pack: deflateSync },
  snappy: { flag: 4, pack: compress },
  zstd: { flag: 32, pack: Bun.zstdCompressSync },
};

/** `isSaved` says which pages, by number, the dump level keeps. */
export function kdump({ flag, pack } = COMPRESSIONS.zlib, ranges = RANGES, isSaved = (_page) => true) {
  const ram = ranges.flatMap(({ start, bytes }) =>
    Array.from({ length: bytes.length / PAGE }, (_, index) => ({
      number: start / PAGE + index,
      bytes: bytes.subarray(index * PAGE, (index + 1) * PAGE),
    })),
  );
  const pages = ram.filter(({ number }) => isSaved(number));
  const blocks = Math.ceil((ram.at(-1).number + 1) / 8 / PAGE);
  const head = Buffer.alloc((2 + 2 * blocks) * PAGE + 24 * pages.length);
  head.write("KDUMP   \x06");
  head.set(Buffer.from(Uint32Array.of(flag, PAGE, 1, 2 * blocks).buffer), 424);
  head.writeUInt32LE(pages.length < ram.length ? 9 : 1, PAGE + 8);
  for (const [index, marked] of [ram, pages].entries())
    for (const { number } of marked) head[(2 + index * blocks) * PAGE + (number >> 3)] |= 1 << (number & 7);
  let offset = head.length;
  const stored = pages.map(({ bytes }, index) => {
    const packed = pack(bytes);
    const [data, flags] = packed.length < PAGE ? [packed, flag] : [bytes, 0];
    head.set(Buffer.from(Uint32Array.of(offset, 0, data.length, flags).buffer), (2 + 2 * blocks) * PAGE + 24 * index);
    offset += data.length;
    return data;
  });
  return Buffer.concat([head, ...stored]);
}

const pieceHeader = (offset, size) => Buffer.from(BigInt64Array.of(BigInt(offset), BigInt(size)).buffer).swap64();

/** The flattened form of pieces, each an offset and its bytes. */
export const flattened = (pieces) =>
  Buffer.concat([
    Buffer.from("makedumpfile".padEnd(16, "\0")),
    pieceHeader(1, 1),
    Buffer.alloc(PAGE - 32),
    ...pieces.flatMap(([offset, bytes]) => [pieceHeader(offset, bytes.length), bytes]),
    pieceHeader(-1, -1),
  ]);

/** Some of the pages that makedumpfile packed with LZO, each as it is stored. */
export function lzoPages(path, count) {
  const file = readFileSync(path);
  const pages = [];
  for (let at = (1 + file.readUInt32LE(432) + file.readUInt32LE(436)) * PAGE; pages.length < count; at += 24) {
    const offset = file.readUInt32LE(at);
    if (file.readUInt32LE(at + 12) === 2) pages.push(file.subarray(offset, offset + file.readUInt32LE(at + 8)));
  }
  return pages;
}
