import type { ByteSource } from "../../memory/stored-files";

/** The compressed data ends early. What was decoded before is sound. */
export class CutShort extends Error {}

/** Small enough to stay in a processor's cache between decoding and writing. */
export const PART_BYTES = 256 << 10;

export function* partsOf(source: ByteSource, start: number, end: number): Generator<Uint8Array> {
  for (let at = start; at < end; at += PART_BYTES) yield source(at, Math.min(PART_BYTES, end - at));
}
