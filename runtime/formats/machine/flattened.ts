// makedumpfile's flattened form, for a writer that cannot seek: each piece of the file follows its offset and size.

import { limits } from "../../../generated/limits";
import type { StoredRange } from "../../memory/address-space";
import type { ByteSource } from "../../memory/stored-files";
import { countLeading } from "../../support/collections";
import { ToolError } from "../../support/errors";
import { cutShort, recordAt, truncatedError } from "../records";
import { malformedError } from "./physical-layout";

const HEADER_BYTES = 4096;
const PIECE_HEADER_BYTES = 16;
const END = -1n;

export interface FlattenedIndex {
  /** Each offset at which a piece starts or ends, ascending. */
  readonly edges: Float64Array;
  /** Where the bytes from each edge on lie in the flattened file, or 0. */
  readonly places: Float64Array;
  /** Of the file that the pieces make. */
  readonly size: number;
  /** Why the pieces end early, as a sentence. */
  readonly gap?: string;
}

interface Pieces {
  readonly starts: number[];
  readonly ends: number[];
  /** Where each lies in the flattened file. */
  readonly places: number[];
  gap?: string;
}

function piecesOf(source: ByteSource, size: number): Pieces {
  const pieces: Pieces = { starts: [], ends: [], places: [] };
  for (let at = HEADER_BYTES; ; ) {
    const header = recordAt(source, at, PIECE_HEADER_BYTES);
    if (!header) return { ...pieces, gap: `${cutShort(size, at + PIECE_HEADER_BYTES)}.` };
    const [start, length] = [header.getBigInt64(0), header.getBigInt64(8)];
    if (start === END && length === END) return pieces;
    if (start < 0n || length <= 0n || start + length > Number.MAX_SAFE_INTEGER)
      return { ...pieces, gap: `The header at byte ${at} is damaged, so the last ${size - at} bytes are not read.` };
    if (pieces.starts.length >= limits.flattened_pieces) {
      const what = `It has more pieces than the flattened_pieces limit of ${limits.flattened_pieces}`;
      throw new ToolError("limit_exceeded", what, "Rearrange it: makedumpfile -R image < FILE");
    }
    at += PIECE_HEADER_BYTES;
    pieces.starts.push(Number(start));
    pieces.ends.push(Number(start) + Math.min(Number(length), size - at));
    pieces.places.push(at);
    at += Number(length);
  }
}

const indexIn = (edges: Float64Array, offset: number): number =>
  countLeading(edges.length, (index) => (edges[index] ?? 0) <= offset) - 1;

/** Of pieces that overlap, the last counts. */
function placesBetween(edges: Float64Array, { starts, ends, places }: Pieces): Float64Array {
  const found = new Float64Array(edges.length);
  // Leads past the stretches that are taken, so that each is visited once however the pieces overlap.
  const onward = Uint32Array.from(edges, (_, index) => index);
  const firstFree = (from: number): number => {
    let index = from;
    while (onward[index] !== index) index = onward[index] = onward[onward[index] ?? 0] ?? 0;
    return index;
  };
  for (let piece = starts.length - 1; piece >= 0; piece--) {
    const [start = 0, end = 0, place = 0] = [starts[piece], ends[piece], places[piece]];
    for (let index = firstFree(indexIn(edges, start)); (edges[index] ?? end) < end; index = firstFree(index)) {
      found[index] = place + (edges[index] ?? 0) - start;
      onward[index] = index + 1;
    }
  }
  return found;
}

export function indexFlattened(flattened: ByteSource, size: number): FlattenedIndex {
  const pieces = piecesOf(flattened, size);
  if (pieces.starts.length === 0)
    throw size < HEADER_BYTES + PIECE_HEADER_BYTES
      ? truncatedError(size, HEADER_BYTES + PIECE_HEADER_BYTES)
      : malformedError("Its first header is damaged");
  const edges = Float64Array.from(pieces.starts.concat(pieces.ends))
    .sort()
    .filter((edge, index, all) => edge !== all[index - 1]);
  return { edges, places: placesBetween(edges, pieces), size: edges.at(-1) ?? 0, gap: pieces.gap };
}

/** The file that `makedumpfile -R` would write, read in place. A read also ends at any byte that no piece gives. */
export function unflattened(flattened: ByteSource, { edges, places }: FlattenedIndex): ByteSource {
  return (offset, length) => {
    const parts: Uint8Array[] = [];
    for (let at = offset, index = indexIn(edges, offset); at < offset + length; index++) {
      const [place, start = 0, end = 0] = [places[index], edges[index], edges[index + 1]];
      if (!place) break;
      const wanted = Math.min(end, offset + length) - at;
      const part = flattened(place + at - start, wanted);
      if (part.length === length) return part;
      parts.push(part);
      if (part.length < wanted) break;
      at = end;
    }
    return Buffer.concat(parts);
  };
}

/** Where each part of a range lies in the flattened file. A part that no piece gives is left out. */
export function* placesOf(
  { start, end, offset }: StoredRange,
  { edges, places }: FlattenedIndex,
): Generator<StoredRange> {
  const last = offset + Number(end - start);
  for (let index = Math.max(0, indexIn(edges, offset)); (edges[index] ?? last) < last; index++) {
    const [place, edge = 0, next = 0] = [places[index], edges[index], edges[index + 1]];
    const [from, to] = [Math.max(edge, offset), Math.min(next, last)];
    if (place)
      yield { start: start + BigInt(from - offset), end: start + BigInt(to - offset), offset: place + from - edge };
  }
}
