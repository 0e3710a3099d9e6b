// The physical memory in a kdump-compressed file, whose pages are unpacked as they are read.

import { LRUCache } from "lru-cache";
import { limits } from "../../../generated/limits";
import { unflatten } from "../../formats/machine/flattened";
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

const DAMAGED = "the kdump data is cut short or damaged";
/** The most pages in one extent of zeroes, so that each step is brief. */
const ZERO_RUN_PAGES = 4096;

class KdumpSpace implements AddressSpace {
  /** Who is told of each page that a read lacks. Runs overlap in time, and each must hear only of its own. */
  readonly onMiss = new (process.getBuiltinModule("node:async_hooks").AsyncLocalStorage)<(why: string) => void>();
  private readonly layout: Region[] = [];
  private readonly descriptors: ByteSource;
  /** By offset in the file. Writers give all pages of zeroes the same one. */
  private readonly unpacked: LRUCache<number, Uint8Array>;
  private readonly zeroes: Uint8Array;

  constructor(
    private readonly source: ByteSource,
    private readonly kdump: Kdump,
  ) {
    this.descriptors = keepingPages(source);
    this.unpacked = new LRUCache({ max: limits.kdump_cache_bytes / kdump.pageSize });
    this.zeroes = new Uint8Array(kdump.pageSize);
    for (const span of this.spansOf(kdump.ram)) checkRangeCount(this.layout.push(physicalRegion(span)));
  }

  regions(): readonly Region[] {
    return this.layout;
  }

  held(): Iterable<Span> {
    return this.spansOf(this.kdump.saved);
  }

  read(address: bigint, length: number): ReadResult {
    const { pageSize, saved } = this.kdump;
    const bytes = new Uint8Array(length);
    const mapped = Number((regionAt(this.layout, address)?.end ?? address) - address);
    for (let done = 0; done < length; ) {
      const at = Number(address) + done;
      const page = Math.floor(at / pageSize);
      const contents = done < mapped && saved.has(page) ? this.page(page) : undefined;
      if (!contents) {
        const cause = done < mapped ? this.lackOf(page) : ({ reason: "unmapped" } as const);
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
    for (const { from, to } of regionsWithin(this.layout, start, end)) {
      const endPage = Math.ceil(Number(to) / pageSize);
      for (let at = Number(from); at < to; ) {
        const page = Math.floor(at / pageSize);
        const contents = saved.has(page) ? this.page(page) : undefined;
        let next = saved.has(page) ? page + 1 : saved.runEnd(page, endPage);
        const last = contents === this.zeroes ? Math.min(endPage, page + ZERO_RUN_PAGES) : next;
        while (next < last && saved.has(next) && this.page(next) === this.zeroes) next++;
        const range = { address: BigInt(at), length: Math.min(next * pageSize, Number(to)) - at };
        if (!contents) yield { ...range, kind: "missing", reason: this.lackOf(page).reason };
        else if (contents === this.zeroes) yield { ...range, kind: "zeroes" };
        else yield { ...range, kind: "bytes", bytes: contents.subarray(at % pageSize).subarray(0, range.length) };
        at += range.length;
      }
    }
  }

  private lackOf(page: number): { reason: "not_captured"; detail: string } {
    const detail = this.kdump.saved.has(page) ? DAMAGED : this.kdump.omission;
    this.onMiss.getStore()?.(detail);
    return { reason: "not_captured", detail };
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

  private *spansOf(bitmap: PageBitmap): Generator<Span> {
    const { pageSize } = this.kdump;
    for (const [first, end] of bitmap.runs()) yield { start: BigInt(first * pageSize), end: BigInt(end * pageSize) };
  }
}

export function kdumpContents(file: StoredFile, isFlattened: boolean): Contents {
  const { source, size, gap } = isFlattened ? unflatten(file.source, file.size) : { ...file, gap: undefined };
  const kdump = parseKdump(source, size);
  const { vmcoreinfo, warnings, ram, saved } = kdump;
  const physical = new KdumpSpace(source, kdump);
  // Sizes in what was unflattened are not those of the user's file.
  const gaps = gap ? [gap] : kdump.gaps;
  const omitted = saved.count < ram.count ? { why: kdump.omission, held: () => physical.held() } : undefined;
  const watchMisses: Contents["watchMisses"] = (onMiss, work) => physical.onMiss.run(onMiss, work);
  return { physical, omitted, watchMisses, vmcoreinfo, gaps, warnings, isServed: true };
}
