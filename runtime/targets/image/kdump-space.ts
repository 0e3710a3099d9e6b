// The physical memory in a kdump-compressed file, whose pages are unpacked as they are read.

import { LRUCache } from "lru-cache";
import { limits } from "../../../generated/limits";
import { type FlattenedIndex, indexFlattened, unflattened } from "../../formats/machine/flattened";
import { DESCRIPTOR_BYTES, descriptorIn, type Kdump, parseKdump, unpackPage } from "../../formats/machine/kdump";
import type { PageBitmap } from "../../formats/machine/page-bitmap";
import { checkRangeCount } from "../../formats/machine/physical-layout";
import {
  type AddressSpace,
  type Extent,
  type ReadResult,
  type Region,
  regionAt,
  regionsWithin,
  type Span,
} from "../../memory/address-space";
import { type ByteSource, keepingPages, type StoredFile } from "../../memory/stored-files";
import { viewOf } from "../../memory/values";
import { type Contents, physicalRegion } from "./image";
import { watched } from "./omissions";

const DAMAGED = "the kdump data is cut short or damaged";
/** The most pages in one extent of zeroes, so that each step is brief. */
const ZERO_RUN_PAGES = 2000;

/** All that is learnt from the headers. */
interface Index {
  readonly pieces?: FlattenedIndex;
  readonly kdump: Kdump;
  readonly regions: readonly Region[];
}

function* spansOf(bitmap: PageBitmap, pageSize: number): Generator<Span> {
  for (const [first, end] of bitmap.runs()) yield { start: BigInt(first * pageSize), end: BigInt(end * pageSize) };
}

class KdumpSpace implements AddressSpace {
  private readonly kdump: Kdump;
  private readonly descriptors: ByteSource;
  /** By offset in the file. Writers give all pages of zeroes the same one. */
  private readonly unpacked: LRUCache<number, Uint8Array>;
  private readonly zeroes: Uint8Array;

  constructor(
    private readonly source: ByteSource,
    private readonly index: Index,
  ) {
    const { kdump } = index;
    this.kdump = kdump;
    this.descriptors = keepingPages(source);
    this.unpacked = new LRUCache({ max: limits.kdump_cache_bytes / kdump.pageSize });
    this.zeroes = new Uint8Array(kdump.pageSize);
  }

  regions(): readonly Region[] {
    return this.index.regions;
  }

  read(address: bigint, length: number): ReadResult {
    const { pageSize, saved, omission } = this.kdump;
    const bytes = new Uint8Array(length);
    const mapped = Number((regionAt(this.index.regions, address)?.end ?? address) - address);
    for (let done = 0; done < length; ) {
      const at = Number(address) + done;
      const page = Math.floor(at / pageSize);
      const contents = done < mapped && saved.has(page) ? this.page(page) : undefined;
      if (!contents) {
        const detail = saved.has(page) ? DAMAGED : omission;
        const cause = done < mapped ? ({ reason: "not_captured", detail } as const) : ({ reason: "unmapped" } as const);
        return { bytes: bytes.subarray(0, done), fault: { address: address + BigInt(done), ...cause } };
      }
      const part = contents.subarray(at % pageSize, (at % pageSize) + length - done);
      bytes.set(part, done);
      done += part.length;
    }
    return { bytes };
  }

  *extents(start: bigint, end: bigint): Generator<Extent> {
    const { pageSize, saved } = this.kdump;
    for (const { from, to } of regionsWithin(this.index.regions, start, end)) {
      const endPage = Math.ceil(Number(to) / pageSize);
      for (let at = Number(from); at < to; ) {
        const page = Math.floor(at / pageSize);
        const contents = saved.has(page) ? this.page(page) : undefined;
        let next = saved.has(page) ? page + 1 : saved.runEnd(page, endPage);
        const last = contents === this.zeroes ? Math.min(endPage, page + ZERO_RUN_PAGES) : next;
        while (next < last && saved.has(next) && this.page(next) === this.zeroes) next++;
        const range = { address: BigInt(at), length: Math.min(next * pageSize, Number(to)) - at };
        if (!contents) yield { ...range, kind: "missing", reason: "not_captured" };
        else if (contents === this.zeroes) yield { ...range, kind: "zeroes" };
        else yield { ...range, kind: "bytes", bytes: contents.subarray(at % pageSize).subarray(0, range.length) };
        at += range.length;
      }
    }
  }

  /** The bytes of a saved page, unless they are cut off or damaged. */
  private page(page: number): Uint8Array | undefined {
    const { kdump } = this;
    const record = this.descriptors(kdump.descriptorsAt + kdump.saved.rank(page) * DESCRIPTOR_BYTES, DESCRIPTOR_BYTES);
    if (record.length < DESCRIPTOR_BYTES) return undefined;
    const descriptor = descriptorIn(viewOf(record), 0);
    const known = this.unpacked.get(descriptor.offset);
    if (known) return known;
    const bytes = unpackPage(this.source, kdump, descriptor);
    const kept = bytes && Buffer.compare(bytes, this.zeroes) === 0 ? this.zeroes : bytes;
    if (kept) this.unpacked.set(descriptor.offset, kept);
    return kept;
  }
}

function indexOf(file: StoredFile, pieces: FlattenedIndex | undefined): Index {
  const kdump = parseKdump(pieces ? unflattened(file.source, pieces) : file.source, (pieces ?? file).size);
  const regions: Region[] = [];
  for (const span of spansOf(kdump.ram, kdump.pageSize)) checkRangeCount(regions.push(physicalRegion(span)));
  return { pieces, kdump, regions };
}

/** By fingerprint, while an image holds them. Every call opens its image again, and indexing takes long. */
const indexes = new LRUCache<string, WeakRef<Index>>({ max: limits.image_sessions });

export const flattenedIndexOf = (file: StoredFile, fingerprint: string): FlattenedIndex =>
  indexes.get(fingerprint)?.deref()?.pieces ?? indexFlattened(file.source, file.size);

export function kdumpContents(file: StoredFile, fingerprint: string, pieces?: FlattenedIndex): Contents {
  const index = indexes.get(fingerprint)?.deref() ?? indexOf(file, pieces);
  indexes.set(fingerprint, new WeakRef(index));
  const { kdump } = index;
  const { vmcoreinfo, warnings, ram, saved, omission, pageSize } = kdump;
  const space = new KdumpSpace(pieces ? unflattened(file.source, pieces) : file.source, index);
  // Sizes in what was unflattened are not those of the user's file.
  const gaps = pieces?.gap ? [pieces.gap] : [...kdump.gaps];
  const omitted = saved.count < ram.count ? { why: omission, held: () => spansOf(saved, pageSize) } : undefined;
  return { ...watched(space), omitted, vmcoreinfo, gaps, warnings, isServed: true };
}
