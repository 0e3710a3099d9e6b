// The system's liblzma, for xz data that is needed at once: the bundled decoder is asynchronous.
import { dlopen, type Library } from "bun:ffi";

const [LZMA_OK, LZMA_BUF_ERROR] = [0, 10];
const FUNCTIONS = {
  lzma_stream_buffer_decode: { args: ["ptr", "u32", "ptr", "ptr", "ptr", "u64", "ptr", "ptr", "u64"], returns: "i32" },
} as const;

let library: Library<typeof FUNCTIONS> | undefined;

/** Undefined if the data is damaged or unpacks to more than `most` bytes. Throws if the system lacks liblzma. */
export function unpackXz(packed: Uint8Array, most: number): Uint8Array | undefined {
  library ??= dlopen("liblzma.so.5", FUNCTIONS);
  for (let room = 8 * packed.length; room > 0; room *= 4) {
    const output = new Uint8Array(Math.min(room, most));
    const [memory, read, written] = [BigUint64Array.of(BigInt(most)), new BigUint64Array(1), new BigUint64Array(1)];
    const result = library.symbols.lzma_stream_buffer_decode(
      memory,
      0,
      null,
      packed,
      read,
      packed.length,
      output,
      written,
      output.length,
    );
    if (result === LZMA_OK) return output.subarray(0, Number(written[0]));
    if (result !== LZMA_BUF_ERROR || room >= most) break;
  }
  return undefined;
}
