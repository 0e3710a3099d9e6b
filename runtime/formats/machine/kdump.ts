// The kdump-compressed format of makedumpfile and QEMU. In blocks of one page: a header, a sub-header, a bitmap of the
// pages that are RAM and one of those that were saved. Then come a descriptor for each saved page, and the pages.

import { uncompress } from "snappyjs";
import { limits } from "../../../generated/limits";
import { MIN_PAGE_SIZE } from "../../arch/arch";
import type { ByteSource } from "../../memory/stored-files";
import { quoted, ToolError } from "../../support/errors";
import { cutShort, recordAt, textOf, truncatedError, wordAt } from "../records";
import { unpackLzo } from "./lzo";
import { PageBitmap } from "./page-bitmap";
import { malformedError } from "./physical-layout";

/** Offsets in `disk_dump_header` and `kdump_sub_header`, for a 64-bit machine. */
const HEADER = { version: 8, machine: 272, status: 424, blockSize: 428, subBlocks: 432, bitmapBlocks: 436, end: 464 };
const SUB_HEADER = { level: 8, split: 12, first: 16, vmcoreinfo: 32, erasedSize: 72, first64: 80, end: 104 };
/** The first versions of the header that have these fields. */
const SINCE = { split: 2, vmcoreinfo: 3, erased: 5, first64: 6 };
const [INCOMPLETE, WITHOUT_UNUSED_VMEMMAP] = [0x8, 0x10];
const LARGEST_PAGE = 65536;
const VMCOREINFO_BYTES = 65536;
const OTHER_LAYOUTS = /^(i\d86|arm(?!64)|ppc|s390|mips|sparc)/;

export const DESCRIPTOR_BYTES = 24;
const DESCRIPTOR_BATCH = 1024 * DESCRIPTOR_BYTES;

/** What each bit of the dump level leaves out. The lowest only stores pages of zeroes once. */
const LEFT_OUT: readonly (readonly [mask: number, pages: string])[] = [
  [2 | 4, "cached files"],
  [8, "process memory"],
  [16, "free pages"],
];

export interface Kdump {
  readonly pageSize: number;
  readonly ram: PageBitmap;
  readonly saved: PageBitmap;
  readonly descriptorsAt: number;
  /** Why a page of RAM may not have been saved, as a clause. */
  readonly omission: string;
  readonly vmcoreinfo?: Uint8Array;
  readonly gaps: string[];
  readonly warnings: string[];
}

export interface PageDescriptor {
  readonly offset: number;
  readonly size: number;
  readonly compression: number;
}

export const descriptorIn = (view: DataView, at: number): PageDescriptor => ({
  offset: wordAt(view, at, 8),
  size: view.getUint32(at + 8, true),
  compression: view.getUint32(at + 12, true),
});

const zlib = (): typeof import("node:zlib") => process.getBuiltinModule("node:zlib");

/** By a descriptor's flags. */
const UNPACKERS: Readonly<Record<number, (packed: Uint8Array, size: number) => Uint8Array>> = {
  0: (packed) => packed,
  1: (packed, size) => zlib().inflateSync(packed, { maxOutputLength: size, chunkSize: size + 1 }),
  2: unpackLzo,
  4: uncompress,
  32: (packed, size) => zlib().zstdDecompressSync(packed, { maxOutputLength: size, chunkSize: size + 1 }),
};

/** Undefined if the page is cut off or damaged. A descriptor that was never written is all zeroes. */
export function unpackPage(source: ByteSource, kdump: Kdump, page: PageDescriptor): Uint8Array | undefined {
  const { offset, size, compression } = page;
  if (offset < kdump.descriptorsAt || size > kdump.pageSize) return undefined;
  const packed = source(offset, size);
  if (packed.length < size) return undefined;
  try {
    const bytes = UNPACKERS[compression]?.(packed, kdump.pageSize);
    return bytes?.length === kdump.pageSize ? bytes : undefined;
  } catch {
    return undefined;
  }
}

function pageSizeIn(header: DataView): number {
  const machine = textOf(new Uint8Array(header.buffer, header.byteOffset + HEADER.machine, 64));
  const size = header.getUint32(HEADER.blockSize, true);
  if (size >= MIN_PAGE_SIZE && size <= LARGEST_PAGE && (size & (size - 1)) === 0) return size;
  if (!OTHER_LAYOUTS.test(machine)) throw malformedError("Its header is damaged");
  const what = `It is of a 32-bit or big-endian machine (${quoted(machine)})`;
  throw new ToolError("unsupported", what, "Read it with crash and the kernel's debug package");
}

/** A flattened file may skip blocks that mark no page. */
function bitmapBytes(source: ByteSource, offset: number, length: number, blockSize: number): Uint8Array {
  const bytes = new Uint8Array(length);
  for (let at = 0; at < length; at += blockSize) bytes.set(source(offset + at, Math.min(blockSize, length - at)), at);
  return bytes;
}

function omissionAt(level: number): string {
  const kinds = LEFT_OUT.filter(([mask]) => level & mask).map(([, pages]) => pages);
  if (kinds.length === 0) return "the dump does not hold every page of RAM";
  return `dump level ${level} leaves out ${new Intl.ListFormat("en-GB").format(kinds)}`;
}

/** Pages are stored in order, so the last one tells how long the file is. Undefined if it was never written. */
function declaredSize(source: ByteSource, { descriptorsAt, saved }: Kdump): number | undefined {
  const end = descriptorsAt + saved.count * DESCRIPTOR_BYTES;
  for (let to = end; to > descriptorsAt; to -= DESCRIPTOR_BATCH) {
    const from = Math.max(descriptorsAt, to - DESCRIPTOR_BATCH);
    const view = recordAt(source, from, to - from);
    if (!view) return end;
    for (let at = view.byteLength - DESCRIPTOR_BYTES; at >= 0; at -= DESCRIPTOR_BYTES) {
      const { offset, size } = descriptorIn(view, at);
      // Pages of zeroes share the first place.
      if (offset !== end) return offset === 0 ? undefined : offset + size;
    }
  }
  return end;
}

export function parseKdump(source: ByteSource, size: number): Kdump {
  const required = (offset: number, length: number): DataView => {
    const record = recordAt(source, offset, length);
    if (record) return record;
    throw offset + length > size ? truncatedError(size, offset + length) : malformedError("Its header is missing");
  };
  const header = required(0, HEADER.end);
  const field = (at: number): number => header.getUint32(at, true);
  const [pageSize, version, status] = [pageSizeIn(header), field(HEADER.version), field(HEADER.status)];
  const sub = required(pageSize, SUB_HEADER.end);
  const pairAt = (at: number): [number, number] => [wordAt(sub, at, 8), wordAt(sub, at + 8, 8)];

  const bitmapsAt = (1 + field(HEADER.subBlocks)) * pageSize;
  const length = (field(HEADER.bitmapBlocks) * pageSize) / 2;
  const descriptorsAt = bitmapsAt + 2 * length;
  if (descriptorsAt > size) throw truncatedError(size, descriptorsAt);
  if (length > limits.kdump_bitmap_bytes) {
    const what = `Its bitmap of pages is over the kdump_bitmap_bytes limit of ${limits.kdump_bitmap_bytes}`;
    throw new ToolError("limit_exceeded", what, "Read it with crash or drgn and the kernel's debug package");
  }
  const bitmapAt = (offset: number): Uint8Array => bitmapBytes(source, offset, length, pageSize);
  const isPart = version >= SINCE.split && sub.getUint32(SUB_HEADER.split, true) !== 0;
  const part = isPart ? pairAt(version >= SINCE.first64 ? SUB_HEADER.first64 : SUB_HEADER.first) : undefined;
  const [ram, saved] = [new PageBitmap(bitmapAt(bitmapsAt)), new PageBitmap(bitmapAt(bitmapsAt + length), part)];
  if (ram.count === 0) throw malformedError("It lists no physical memory");

  const [infoAt, infoSize] = version >= SINCE.vmcoreinfo ? pairAt(SUB_HEADER.vmcoreinfo) : [0, 0];
  const vmcoreinfo = infoSize > 0 ? source(infoAt, Math.min(infoSize, VMCOREINFO_BYTES)) : undefined;
  const omission = isPart ? "this is one part of a split dump" : omissionAt(sub.getUint32(SUB_HEADER.level, true));
  const kdump: Kdump = { pageSize, ram, saved, descriptorsAt, omission, vmcoreinfo, gaps: [], warnings: [] };

  const declared = declaredSize(source, kdump);
  if (status & INCOMPLETE || declared === undefined)
    kdump.gaps.push("The dump was never finished, as happens when the disk fills.");
  else if (declared > size) kdump.gaps.push(`${cutShort(size, declared)}.`);
  if (isPart) kdump.gaps.push("This is one part of a split dump. Join them: makedumpfile --reassemble PART… image.");
  if (version >= SINCE.erased && wordAt(sub, SUB_HEADER.erasedSize, 8) > 0)
    kdump.warnings.push("makedumpfile overwrote some of the kernel's data, as its --config or --eppic told it to.");
  if (status & WITHOUT_UNUSED_VMEMMAP)
    kdump.warnings.push("makedumpfile -e left out the kernel's records of the pages that it did not save.");
  return kdump;
}
