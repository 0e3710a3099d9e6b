import { expect, test } from "bun:test";
import { DECODERS } from "../../../runtime/formats/compression/decoders";
import { CutShort, PART_BYTES } from "../../../runtime/formats/compression/stream";

const PACKERS = { zstd: Bun.zstdCompressSync, gzip: Bun.gzipSync };

function decode(format, file) {
  const source = (offset, length) => file.subarray(offset, offset + length);
  return Buffer.concat(Array.from(DECODERS[format](source, file.length), (part) => Buffer.from(part)));
}

test.each(Object.keys(PACKERS))("%s data may end anywhere in a part, of the output or the input", (format) => {
  const pack = PACKERS[format];
  const noise = (length) => crypto.getRandomValues(Buffer.alloc(length));
  const overhead = pack(noise(PART_BYTES - 200)).length - (PART_BYTES - 200);
  for (const length of [PART_BYTES, 2 * PART_BYTES, PART_BYTES - overhead].flatMap((at) => [at - 1, at, at + 1])) {
    for (const bytes of [noise(length), Buffer.alloc(length, "text")]) {
      const file = pack(bytes);
      expect(decode(format, file).equals(bytes)).toBe(true);
      expect(decode(format, Buffer.concat([file, file])).equals(Buffer.concat([bytes, bytes]))).toBe(true);
      expect(() => decode(format, file.subarray(0, -1))).toThrow(CutShort);
      expect(() => decode(format, Buffer.concat([file, file.subarray(0, -1)]))).toThrow(CutShort);
    }
  }
});
