// A machine's image: its file, its physical memory, and that memory as a target.

import { X86_64, X86_PAGE_SIZE } from "../../arch/x86/x86";
import { type FlattenedIndex, placesOf } from "../../formats/machine/flattened";
import { malformedError, PHYSICAL_END, type PhysicalLayout } from "../../formats/machine/physical-layout";
import { cutShort, truncatedError } from "../../formats/records";
import {
  type AddressSpace,
  byStart,
  type Region,
  type Span,
  type StoredRange,
  uncovered,
} from "../../memory/address-space";
import { type Run, SegmentedSpace, soundSpans, storedRuns, withoutRepeats } from "../../memory/segmented-space";
import type { StoredFile } from "../../memory/stored-files";
import { ToolError } from "../../support/errors";
import { NO_FILES } from "../../symbols/elf-files";
import { ModuleSymbols } from "../../symbols/module-symbols";
import type { Searchable, Target } from "../target";
import { type WatchMisses, watched } from "./omissions";

export type Os = "windows" | "linux" | "mac";

/** A machine's memory image, opened read-only. */
export interface ImageFile extends Disposable {
  /** With links resolved. */
  readonly path: string;
  /** Set if the file is compressed. All else describes this copy. */
  readonly unpacked?: StoredFile;
  /** The container, known by content: `raw`, `elf`, `lime`, `avml`, `crashdump`, `vmware`, … */
  readonly format: string;
  readonly size: number;
  /** Changes when the file, or a companion such as a `.vmsn`, does. */
  readonly fingerprint: string;
  /** Physical memory, if pagewalk reads this container itself. */
  readonly physical?: AddressSpace;
  /** It is AVML's, which leaves out blocks of zeroes. */
  readonly omitsZeroBlocks?: boolean;
  /** Volatility's own reader of this container would fail or differ, so it must be given `physical`. */
  readonly isServed?: boolean;
  /** Pages of RAM that its writer chose to leave out: why, as a clause, and the ranges that remain. */
  readonly omitted?: { readonly why: string; held(): Iterable<Span> };
  readonly watchMisses?: WatchMisses;
  /** The body of the image's VMCOREINFO note. */
  readonly vmcoreinfo?: Uint8Array;
  /** To repeat in every answer. */
  readonly warnings: readonly string[];
  /** What the file lacks; each makes every answer partial. The kernel, once found, may show more. */
  readonly gaps: string[];
}

/** A kernel that an image shows signs of. There may be several, as a page cache can hold other kernels' files. */
export type KernelSign =
  | { readonly os: "linux" | "mac"; readonly banner: string }
  | { readonly os: "windows"; readonly pdbName: string; readonly guid: string; readonly age: number };

/** What a container's reader makes of a file. */
export type Contents = Pick<ImageFile, "physical" | "vmcoreinfo" | "omitsZeroBlocks" | "isServed"> &
  Partial<Pick<ImageFile, "gaps" | "warnings" | "omitted" | "watchMisses">>;

export const physicalRegion = ({ start, end }: Span): Region => ({ start, end, perms: "r--p", offset: 0n, path: "" });

const LEFT_OUT = "makedumpfile's dump level leaves out some kinds of page";

function flattenedRuns(range: StoredRange, file: StoredFile, pieces: FlattenedIndex): Run[] {
  const held = [...placesOf(range, pieces)];
  const lacking = [...uncovered(range, held)].map(
    (span): Run => ({ ...span, kind: "missing", reason: "not_captured", detail: "the file is cut short" }),
  );
  return [...held.flatMap((part) => storedRuns(part, file, part.offset)), ...lacking].sort(byStart);
}

/** The memory of a container that stores its ranges as they are. With `pieces`, offsets are those of the file they make. */
export function storedContents(file: StoredFile, layout: PhysicalLayout, pieces?: FlattenedIndex): Contents {
  const { size } = pieces ?? file;
  const possible = layout.ranges.filter(({ end }) => end <= PHYSICAL_END);
  const ranges = withoutRepeats(possible);
  if (ranges.length === 0) throw malformedError("It lists no physical memory");
  const declared = possible.reduce((most, { start, end, offset }) => Math.max(most, offset + Number(end - start)), 0);
  if (ranges.every(({ offset }) => offset >= size)) throw truncatedError(size, declared);
  const gaps = [...(layout.gaps ?? [])];
  if (pieces?.gap) gaps.push(pieces.gap);
  else if (declared > size) gaps.push(`${cutShort(size, declared)}.`);
  if (possible.length < layout.ranges.length) gaps.push("Ranges at impossible physical addresses are not read.");
  const runs = ranges.flatMap((range) =>
    pieces ? flattenedRuns(range, file, pieces) : storedRuns(range, file, range.offset),
  );
  const lacking = soundSpans(layout.leftOut ?? [])
    .filter(({ end }) => end <= PHYSICAL_END)
    .flatMap((span) => [...uncovered(span, ranges)])
    .map((span): Run => ({ ...span, kind: "missing", reason: "not_captured", detail: LEFT_OUT }));
  if (lacking.length === 0)
    return { physical: new SegmentedSpace(ranges.map(physicalRegion), runs), gaps, isServed: layout.isIrregular };
  const regions = [...ranges, ...lacking].sort(byStart).map(physicalRegion);
  const space = new SegmentedSpace(regions, [...runs, ...lacking].sort(byStart));
  // Volatility's own reader drops every segment that is not whole.
  return { ...watched(space), omitted: { why: LEFT_OUT, held: () => ranges }, gaps, isServed: true };
}

export function flatSpace(file: StoredFile): SegmentedSpace {
  const whole = { start: 0n, end: BigInt(file.size) };
  return new SegmentedSpace([physicalRegion(whole)], storedRuns(whole, file, 0));
}

function refuse(what: string): never {
  const next = "Give a number as an address, or add the pid of a process in the image (see memory_get_process_tree)";
  throw new ToolError("invalid_argument", `image_path without pid means physical memory, which ${what}`, next);
}

/** A machine's RAM, by physical address. */
export function physicalTarget(
  space: AddressSpace,
  { verify, owners, absence }: Pick<Searchable, "verify" | "owners" | "absence">,
): Target & Searchable {
  const target: Target & Searchable = {
    arch: X86_64,
    pageSize: X86_PAGE_SIZE,
    pointerSize: 8,
    wideAlignment: 8,
    space,
    symbols: new ModuleSymbols(() => refuse("has no modules or symbols")),
    absence: absence ?? "the image is cut short or damaged there",
    owners,
    facts: () => refuse("is not a process"),
    openModuleFiles: () => NO_FILES,
    verify,
    reopen() {
      verify();
      return target;
    },
  };
  return target;
}
