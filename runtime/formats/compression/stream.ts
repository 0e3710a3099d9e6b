import type { ByteSource } from "../../memory/stored-files";

/** The compressed data ends early. What was decoded before is sound. */
export class CutShort extends Error {}

/** The allocator reuses buffers of this size, where larger ones are mapped afresh and faulted in. */
export const PART_BYTES = 256 << 10;

export function* partsOf(source: ByteSource, start: number, end: number): Generator<Uint8Array> {
  for (let at = start; at < end; at += PART_BYTES) yield source(at, Math.min(PART_BYTES, end - at));
}
