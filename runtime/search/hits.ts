// The hits of a search, and the rows that they become.

import { limits } from "../../generated/limits";
import type { Call, LazyRows } from "../contract";
import { regionAt } from "../memory/address-space";
import { decodeScalar, viewOf } from "../memory/values";
import { type Place, symbolText } from "../symbols/symbols";
import type { Ownership, Searchable } from "../targets/target";
import { type Candidate, type Candidates, Storage } from "./candidates";
import type { Meaning } from "./query";
import type { Search } from "./refine";

/** Which pattern, or which string of which YARA rule, matched. */
export interface Label {
  readonly pattern_index?: number;
  readonly rule?: string;
  readonly string?: string;
}

export interface Match extends Label {
  readonly address: bigint;
  readonly length?: number;
  readonly value?: unknown;
  readonly text?: string;
  readonly hex?: Uint8Array;
}

export type MatchRow = Match &
  Omit<Place, "symbol"> &
  Partial<Ownership> & { readonly symbol?: string; readonly region?: string };

/** Adds where each match lies. The rows take over the caller's hold on `matches`. */
export async function placedRows(
  matches: LazyRows<Match>,
  target: Searchable,
  call: Call,
): Promise<LazyRows<MatchRow>> {
  const { space, symbols } = target;
  const ownerOf = matches.length > 0 ? await target.owners?.(call) : undefined;
  const regions = space.regions();
  // This loads the modules. Rows are made later, when a live process may have gone.
  for (const { address } of matches.slice(0, 1)) symbols.describe(address);
  target.verify();
  const placed = (match: Match): MatchRow => {
    const place = symbols.describe(match.address);
    const region = place.module === undefined ? regionAt(regions, match.address)?.path : undefined;
    return {
      ...match,
      ...place,
      symbol: symbolText(place),
      ...(region ? { region } : {}),
      ...ownerOf?.(match.address),
    };
  };
  return {
    length: matches.length,
    slice: (start, end) => matches.slice(start, end).map(placed),
    release: () => matches.release(),
  };
}

export interface Hit {
  readonly address: bigint;
  /** An index into the list's labels. */
  readonly label: number;
  /** The match's length, and its first bytes, if they were kept. */
  readonly length?: number;
  readonly preview?: Uint8Array;
}

// A record is: address (u64), label (u32), length (u32), where the preview lies or NaN (f64).
const RECORD = 24;

const isPrintable = (text: string): boolean => /^[\t\n\r -~]*$/.test(text);

/** Matches that differ in length or in what matched, and so cannot be narrowed. */
export class Hits implements LazyRows<Match> {
  length = 0;
  readonly labels: Label[] = [];
  private readonly records = new Storage();
  private readonly previews = new Storage();

  add(hits: readonly Hit[]): void {
    const records = new DataView(new ArrayBuffer(hits.length * RECORD));
    const previews: Uint8Array[] = [];
    let previewAt = this.previews.size;
    for (const [index, { address, label, length, preview }] of hits.entries()) {
      records.setBigUint64(index * RECORD, address, true);
      records.setUint32(index * RECORD + 8, label, true);
      records.setUint32(index * RECORD + 12, length ?? 0, true);
      records.setFloat64(index * RECORD + 16, preview ? previewAt : Number.NaN, true);
      if (preview) previews.push(preview);
      previewAt += preview?.length ?? 0;
    }
    this.previews.append(Buffer.concat(previews));
    this.records.append(records);
    this.length += hits.length;
  }

  /** Adds matches whose bytes are not kept. */
  addPlaces(addresses: BigUint64Array, labels: Uint32Array): void {
    const halves = new Uint32Array(addresses.buffer, addresses.byteOffset, 2 * addresses.length);
    const records = new DataView(new ArrayBuffer(labels.length * RECORD));
    for (let index = 0; index < labels.length; index++) {
      records.setUint32(index * RECORD, halves[2 * index] ?? 0, true);
      records.setUint32(index * RECORD + 4, halves[2 * index + 1] ?? 0, true);
      records.setUint32(index * RECORD + 8, labels[index] ?? 0, true);
      records.setFloat64(index * RECORD + 16, Number.NaN, true);
    }
    this.records.append(records);
    this.length += labels.length;
  }

  slice(start: number, end: number): Match[] {
    const count = Math.max(0, Math.min(end, this.length) - start);
    const records = viewOf(this.records.read(start * RECORD, count * RECORD));
    return Array.from({ length: count }, (_, index) => this.matchAt(records, index * RECORD));
  }

  release(): void {
    this.records.release();
    this.previews.release();
  }

  private matchAt(records: DataView, at: number): Match {
    const match = { address: records.getBigUint64(at, true), ...this.labels[records.getUint32(at + 8, true)] };
    const previewAt = records.getFloat64(at + 16, true);
    if (Number.isNaN(previewAt)) return match;
    const length = records.getUint32(at + 12, true);
    const hex = this.previews.read(previewAt, Math.min(length, limits.match_preview_bytes));
    const text = Buffer.from(hex).toString("latin1");
    return isPrintable(text) ? { ...match, length, text } : { ...match, length, hex };
  }
}

/** What a search or a refinement gives. The rows hold the stored matches until they are released. */
export interface Outcome {
  readonly search: Search;
  readonly rows: LazyRows<MatchRow>;
  readonly bytesScanned: number;
  readonly bytesSkipped: number;
}

/** Takes over the caller's hold on `candidates`. */
export function candidateMatches(candidates: Candidates, meaning: Meaning, pointerSize: number): LazyRows<Match> {
  const { type, encoding } = meaning;
  const shown = ({ address, bytes }: Candidate): Match => {
    if (type) return { address, value: decodeScalar(type, bytes, pointerSize) };
    const preview = Buffer.from(bytes.subarray(0, limits.match_preview_bytes));
    if (encoding) return { address, text: preview.toString(encoding === "utf-16le" ? "utf16le" : "utf8") };
    return { address, hex: preview };
  };
  return {
    length: candidates.count,
    slice: (start, end) => candidates.slice(start, end).map(shown),
    release: () => candidates.release(),
  };
}
