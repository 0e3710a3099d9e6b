// The compressed forms in which dumps are stored. A decoder throws `CutShort`, or any other error for damage.
import { on } from "node:events";
import type { Transform } from "node:stream";
import type { ByteSource } from "../../memory/stored-files";
import { systemCode } from "../../support/errors";
import { decodeLz4 } from "./lz4";
import { CutShort, PART_BYTES, partsOf } from "./stream";

export type Decoder = (source: ByteSource, size: number) => AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** `zstd --long` goes up to 31, and a decoder needs as much memory. */
const LARGEST_ZSTD_WINDOW_LOG = 30;
const PARTS_AHEAD = 16;

/** zlib works on another thread, while this one writes what it has made. */
async function* through(decoder: Transform, source: ByteSource, size: number): AsyncGenerator<Uint8Array> {
  const input = process.getBuiltinModule("node:stream").Readable.from(partsOf(source, 0, size), { highWaterMark: 2 });
  try {
    input.on("error", (error) => decoder.destroy(error)).pipe(decoder);
    // Unlike the stream's own iterator, this one gives what came before an error.
    for await (const [part] of on(decoder, "data", {
      close: ["end"],
      highWaterMark: PARTS_AHEAD,
      lowWaterMark: PARTS_AHEAD / 2,
    }))
      yield part;
  } catch (error) {
    throw systemCode(error) === "Z_BUF_ERROR" ? new CutShort() : error;
  } finally {
    input.destroy();
    decoder.on("error", () => undefined).destroy();
  }
}

export const DECODERS: Readonly<Record<string, Decoder>> = {
  zstd(source, size) {
    const { createZstdDecompress, constants } = process.getBuiltinModule("node:zlib");
    const params = { [constants.ZSTD_d_windowLogMax]: LARGEST_ZSTD_WINDOW_LOG };
    return through(createZstdDecompress({ chunkSize: PART_BYTES, params }), source, size);
  },
  gzip: (source, size) =>
    through(process.getBuiltinModule("node:zlib").createGunzip({ chunkSize: PART_BYTES }), source, size),
  lz4: decodeLz4,
  async *xz(source, size) {
    yield* (await import("./xz")).decodeXz(source, size);
  },
};
