// LZ4 frames, after the frame and block format descriptions. The libraries for it hold a whole frame in memory.
import type { ByteSource } from "../../memory/stored-files";
import { viewOf } from "../../memory/values";
import { CutShort } from "./stream";

const MAGIC = 0x184d2204;
const SKIPPABLE = 0x184d2a5;
const [HAS_DICTIONARY, HAS_CHECKSUM, HAS_SIZE, HAS_BLOCK_CHECKSUMS] = [1, 4, 8, 16];
const WINDOW_BYTES = 65_536;
const SHORTEST_MATCH = 4;
/** Below this a loop is faster than a call. */
const SHORT_COPY = 32;

const [P1, P2, P3, P4, P5] = [0x9e3779b1, 0x85ebca77, 0xc2b2ae3d, 0x27d4eb2f, 0x165667b1];
const STRIPE_BYTES = 16;
const rotate = (value: number, bits: number): number => (value << bits) | (value >>> (32 - bits));
const round = (lane: number, word: number): number => Math.imul(rotate((lane + Math.imul(word, P2)) | 0, 13), P1);

/** XXH32 of bytes that come in parts; Bun's takes them all at once. */
class RunningChecksum {
  private lanes: [number, number, number, number] = [(P1 + P2) | 0, P2 | 0, 0, -P1 | 0];
  private rest: Uint8Array = new Uint8Array();
  private length = 0;

  update(part: Uint8Array): void {
    const bytes = this.rest.length > 0 ? Buffer.concat([this.rest, part]) : part;
    const view = viewOf(bytes);
    let [a, b, c, d] = this.lanes;
    let at = 0;
    for (; at + STRIPE_BYTES <= bytes.length; at += STRIPE_BYTES) {
      a = round(a, view.getInt32(at, true));
      b = round(b, view.getInt32(at + 4, true));
      c = round(c, view.getInt32(at + 8, true));
      d = round(d, view.getInt32(at + 12, true));
    }
    this.lanes = [a, b, c, d];
    this.rest = Uint8Array.from(bytes.subarray(at));
    this.length += part.length;
  }

  digest(): number {
    const { rest, length } = this;
    const [a, b, c, d] = this.lanes;
    let hash = length + (length < STRIPE_BYTES ? P5 : rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18));
    let at = 0;
    for (; at + 4 <= rest.length; at += 4)
      hash = Math.imul(rotate(hash + Math.imul(viewOf(rest).getInt32(at, true), P3), 17), P4);
    for (const byte of rest.subarray(at)) hash = Math.imul(rotate(hash + Math.imul(byte, P5), 11), P1);
    hash = Math.imul(hash ^ (hash >>> 15), P2);
    hash = Math.imul(hash ^ (hash >>> 13), P3);
    return (hash ^ (hash >>> 16)) >>> 0;
  }
}

/** Appends a block to the `start` bytes that `output` holds, and returns the new end. */
function decodeBlock(block: Uint8Array, output: Uint8Array, start: number): number {
  let [at, end] = [0, start];
  while (at < block.length) {
    const token = block[at++] ?? 0;
    let literals = token >> 4;
    for (let more = literals === 15 ? 255 : 0; more === 255; literals += more) more = block[at++] ?? 0;
    if (at + literals > block.length || end + literals > output.length) throw new Error("a block is too long");
    if (literals > SHORT_COPY) output.set(block.subarray(at, at + literals), end);
    else for (let index = 0; index < literals; index++) output[end + index] = block[at + index] ?? 0;
    at += literals;
    end += literals;
    if (at === block.length) break;
    const from = end - ((block[at++] ?? 0) | ((block[at++] ?? 0) << 8));
    let length = token & 15;
    for (let more = length === 15 ? 255 : 0; more === 255; length += more) more = block[at++] ?? 0;
    const last = end + length + SHORTEST_MATCH;
    if (from < 0 || from === end || last > output.length || at > block.length)
      throw new Error("a match is out of range");
    if (length < SHORT_COPY) for (let index = from; end < last; ) output[end++] = output[index++] ?? 0;
    // A match may overlap what it writes, so each pass can copy twice as much.
    while (end < last) {
      const count = Math.min(end - from, last - end);
      output.copyWithin(end, from, from + count);
      end += count;
    }
  }
  return end;
}

function* decodeFrame(take: (length: number) => Uint8Array, word: () => number): Generator<Uint8Array> {
  const [flags = 0, sizes = 0] = take(2);
  if (flags >> 6 !== 1 || flags & HAS_DICTIONARY)
    throw new Error("a frame has an unknown version, or needs a dictionary");
  const descriptor = Uint8Array.of(flags, sizes, ...take(flags & HAS_SIZE ? 8 : 0));
  if (((Bun.hash.xxHash32(descriptor) >> 8) & 0xff) !== take(1)[0]) throw new Error("a header's checksum is wrong");
  const blockBytes = 1 << (8 + 2 * ((sizes >> 4) & 7));
  const output = new Uint8Array(WINDOW_BYTES + blockBytes);
  const checksum = flags & HAS_CHECKSUM ? new RunningChecksum() : undefined;
  for (let header = word(), start = 0; header !== 0; header = word()) {
    const length = header & 0x7fffffff;
    if (length > blockBytes) throw new Error("a block is too long");
    const block = take(length);
    if (flags & HAS_BLOCK_CHECKSUMS && Bun.hash.xxHash32(block) !== word())
      throw new Error("a block's checksum is wrong");
    const isStored = header !== length;
    if (isStored) output.set(block, start);
    const end = isStored ? start + length : decodeBlock(block, output, start);
    checksum?.update(output.subarray(start, end));
    yield output.subarray(start, end);
    start = Math.min(end, WINDOW_BYTES);
    output.copyWithin(0, end - start, end);
  }
  if (checksum && checksum.digest() !== word()) throw new Error("the checksum is wrong");
}

/** Each part is valid until the next is asked for. */
export function* decodeLz4(source: ByteSource, size: number): Generator<Uint8Array> {
  let at = 0;
  function take(length: number): Uint8Array {
    const bytes = source(at, length);
    if (bytes.length < length) throw new CutShort();
    at += length;
    return bytes;
  }
  const word = (): number => viewOf(take(4)).getUint32(0, true);
  while (at < size) {
    const magic = word();
    if (magic === MAGIC) yield* decodeFrame(take, word);
    else if (magic >>> 4 === SKIPPABLE) at = word() + at;
    else throw new Error("what follows a frame is no frame");
    // Lets the caller pause among frames that hold nothing.
    yield new Uint8Array();
  }
}
