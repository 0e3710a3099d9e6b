// The compressed forms in which dumps are stored. A decoder throws `CutShort`, or any other error for damage.
import type { Transform } from "node:stream";
import type { ByteSource } from "../../memory/stored-files";
import { systemCode } from "../../support/errors";
import { decodeLz4 } from "./lz4";
import { CutShort, PART_BYTES } from "./stream";

/** Each part is valid until the next is asked for. */
type Decoder = (source: ByteSource, size: number) => AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** `zstd --long` goes up to 31, and a decoder needs as much memory. */
const LARGEST_ZSTD_WINDOW_LOG = 30;
const [NO_FLUSH, Z_FINISH, ZSTD_E_END] = [0, 4, 2];

/** What node:zlib's own synchronous calls use. Its streams allocate each part, which takes longer than decoding it. */
interface ZlibInternals {
  readonly _handle: {
    writeSync(
      flush: number,
      input: Uint8Array,
      at: number,
      length: number,
      output: Uint8Array,
      to: number,
      room: number,
    ): void;
  };
  /** The room left in the output, and the bytes left of the input. */
  readonly _writeState: Uint32Array;
}

function* through(decoder: Transform, finish: number, source: ByteSource, size: number): Generator<Uint8Array> {
  const { _handle: handle, _writeState: state } = decoder as Transform & ZlibInternals;
  const output = new Uint8Array(PART_BYTES);
  decoder.on("error", () => undefined);
  try {
    for (let offset = 0, isLast = false; !isLast; offset += PART_BYTES) {
      isLast = offset >= size;
      const input = source(offset, PART_BYTES);
      for (let left = input.length, room = 0; left > 0 || room === 0; ) {
        handle.writeSync(isLast ? finish : NO_FLUSH, input, input.length - left, left, output, 0, output.length);
        if (decoder.errored) throw systemCode(decoder.errored) === "Z_BUF_ERROR" ? new CutShort() : decoder.errored;
        const before = left;
        [room = 0, left = 0] = state;
        if (left > 0 && left === before && room === output.length) {
          if (input.subarray(-left).some(Boolean)) throw new Error("other data follows its end");
          return;
        }
        yield output.subarray(0, output.length - room);
      }
    }
  } finally {
    decoder.destroy();
  }
}

export const DECODERS: Readonly<Record<string, Decoder>> = {
  zstd(source, size) {
    const { createZstdDecompress, constants } = process.getBuiltinModule("node:zlib");
    const params = { [constants.ZSTD_d_windowLogMax]: LARGEST_ZSTD_WINDOW_LOG };
    return through(createZstdDecompress({ params }), ZSTD_E_END, source, size);
  },
  gzip: (source, size) => through(process.getBuiltinModule("node:zlib").createGunzip(), Z_FINISH, source, size),
  lz4: decodeLz4,
  async *xz(source, size) {
    yield* (await import("./xz")).decodeXz(source, size);
  },
};
