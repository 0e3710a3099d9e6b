// Rebuilds /proc/pid/maps from a core. The kernel writes a segment for every mapping; gdb only for those it saves.

import { PF_CONTINUES, PF_ENDS_IN_ZEROES } from "../../formats/elf/core";
import type { FileMapping } from "../../formats/elf/core-notes";
import { AT_BASE, AT_EXECFN, AT_SYSINFO_EHDR, ET_DYN, PF_R, PF_W, PF_X, type Segment } from "../../formats/elf/elf";
import { earlier, later, pageCeiling, type Region, regionAt, uncovered } from "../../memory/address-space";
import { type Run, SegmentedSpace, soundSpans, storedRuns } from "../../memory/segmented-space";
import type { StoredFile } from "../../memory/stored-files";
import { asPath, isOutline, segmentAt } from "./headers";
import type { Original, Originals } from "./originals";

const VSYSCALL = 0xffffffffff600000n;
/** How far the kernel may place the heap beyond the program, at random. */
const HEAP_RANGE = 1n << 30n;
const VVAR_PAGES = 8n;
/** The kernel also has names that are no paths, such as `anon_inode:[io_uring]`. */
const RELATIVE_PATH = /^[^/:[]+\//;
const SHARED_PATH = /^\/(dev\/zero|dev\/shm\/|SYSV)/;

export interface Mapping extends Region {
  /** Whether the core has a segment for it, and so its permissions. */
  readonly isDeclared: boolean;
  /** Where the bytes that the core stores end. */
  readonly storedEnd: bigint;
  readonly stored: readonly Run[];
}

export interface CapturedLayout {
  readonly pageSize: bigint;
  readonly mappings: readonly Mapping[];
  /** The mappings of files, as they were given. */
  readonly named: readonly FileMapping[];
  /** Only what the core itself holds. */
  readonly space: SegmentedSpace;
  readonly damage: readonly string[];
}

const permsOf = (flags: number, path = ""): string =>
  (flags & PF_R ? "r" : "-") +
  (flags & PF_W ? "w" : "-") +
  (flags & PF_X ? "x" : "-") +
  (SHARED_PATH.test(path) ? "s" : "p");

export function capturedLayout(
  loads: readonly Segment[],
  named: readonly FileMapping[],
  core: StoredFile,
  pageSize: bigint,
): CapturedLayout {
  const files = soundSpans(named).map((file) =>
    RELATIVE_PATH.test(file.path) ? { ...file, path: asPath(file.path) } : file,
  );
  const originOf = (start: bigint): Pick<Region, "path" | "offset"> => {
    const file = regionAt(files, start);
    return file
      ? { path: file.path, offset: BigInt.asUintN(64, file.offset + start - file.start) }
      : { path: "", offset: 0n };
  };
  const spans = loads.map((load) => ({ load, start: load.address, end: load.address + BigInt(load.memorySize) }));
  const declared: (Mapping & { stored: Run[] })[] = [];
  const sound = soundSpans(spans.filter(({ load }) => load.fileSize <= load.memorySize));
  for (const { load, start, end } of sound) {
    const dataEnd = start + BigInt(load.fileSize);
    const storedEnd = load.flags & PF_ENDS_IN_ZEROES ? end : dataEnd;
    const before = load.flags & PF_CONTINUES && declared.at(-1)?.end === start ? declared.pop() : undefined;
    const stored = before?.stored ?? [];
    stored.push(...storedRuns({ start, end: dataEnd }, core, load.offset));
    if (storedEnd > dataEnd) stored.push({ start: dataEnd, end, kind: "zeroes" });
    const origin = originOf(start);
    const first = before ?? { start, ...origin, perms: permsOf(load.flags, origin.path), isDeclared: true };
    declared.push({ ...first, end, storedEnd, stored });
  }
  const implied = files
    .flatMap((file) => [...uncovered(file, declared)])
    .map(
      (span): Mapping => ({
        ...span,
        ...originOf(span.start),
        perms: "r--p",
        isDeclared: false,
        storedEnd: span.start,
        stored: [],
      }),
    );
  const mappings = soundSpans([...declared, ...implied]);
  const dropped =
    loads.length - sound.length + declared.length + named.length + implied.length - files.length - mappings.length;
  return {
    mappings,
    named: files,
    pageSize,
    space: new SegmentedSpace(
      mappings,
      mappings.flatMap(({ stored }) => stored),
    ),
    damage: dropped > 0 ? [`The core is damaged: ${dropped} mappings overlap or cannot exist, and are left out.`] : [],
  };
}

/** A core does not say which mapping is the heap: it is the first anonymous one a little above the program. */
function findHeap(
  mappings: readonly Mapping[],
  program: Original | undefined,
  auxv: ReadonlyMap<bigint, bigint>,
): Mapping | undefined {
  // A static PIE lies among the other mappings, far from its heap.
  if (!program || isOutline(program) || (program.elf.type === ET_DYN && !auxv.get(AT_BASE))) return undefined;
  const last = program.segments.at(-1);
  const end = last ? pageCeiling(program.bias + last.address + BigInt(last.memorySize), program.pageSize) : 0n;
  const next = mappings.find((mapping) => mapping.end > end);
  return next?.perms === "rw-p" && next.start - end <= HEAP_RANGE + program.pageSize ? next : undefined;
}

function kernelNames(
  { mappings, pageSize }: CapturedLayout,
  program: Original | undefined,
  auxv: ReadonlyMap<bigint, bigint>,
): Map<Mapping | undefined, string> {
  const at = (address: bigint | undefined): Mapping | undefined => (address ? regionAt(mappings, address) : undefined);
  const dataBelow = (above: Mapping | undefined): Mapping | undefined => {
    const below = above && at(above.start - 1n);
    return below?.perms === "r--p" && below.path === "" && below.end - below.start <= VVAR_PAGES * pageSize
      ? below
      : undefined;
  };
  const vdso = at(auxv.get(AT_SYSINFO_EHDR));
  // Since Linux 6.13 the vdso's data is two mappings.
  const upper = dataBelow(vdso);
  const lower = dataBelow(upper);
  return new Map([
    [findHeap(mappings, program, auxv), "[heap]"],
    [at(auxv.get(AT_EXECFN)), "[stack]"],
    [vdso, "[vdso]"],
    [upper, lower ? "[vvar_vclock]" : "[vvar]"],
    [lower, "[vvar]"],
    [at(VSYSCALL), "[vsyscall]"],
  ]);
}

/** The runs for the part of a file's mapping that the core left out. */
function leftOut(mapping: Mapping, perms: string, original: Original | undefined): Run[] {
  const { storedEnd: start, end, path } = mapping;
  const missing = (detail: string): Run[] => [{ start, end, kind: "missing", reason: "not_captured", detail }];
  if (start === end || path === "") return [];
  if (!original) return missing(`it maps ${path}, and nothing in the core can prove a file to be the same`);
  if (!original.file) return missing(`it maps ${path}: ${original.problem}`);
  if (perms[1] === "w" || (segmentAt(original, mapping)?.flags ?? 0) & PF_W)
    return missing("the process may have changed it");
  const offset = mapping.offset + start - mapping.start;
  const clamped = (fileOffset: bigint): bigint => later(start, earlier(end, start + fileOffset - offset));
  const size = BigInt(original.file.size);
  // mmap fills a file's last page with zeroes, and faults beyond it.
  const [fileEnd, pageEnd] = [clamped(size), clamped(pageCeiling(size, original.pageSize))];
  const runs: Run[] = [
    {
      start,
      end: fileEnd,
      kind: "file",
      file: original.file,
      offset: Number(offset) + (original.embedded?.offset ?? 0),
    },
    { start: fileEnd, end: pageEnd, kind: "zeroes" },
    { start: pageEnd, end, kind: "missing", reason: "unreadable" },
  ];
  return runs.filter((run) => run.end > run.start);
}

/** Adds names, the permissions that gdb leaves out, and the pages that come from the original files. */
export function completeLayout(
  captured: CapturedLayout,
  originals: Originals,
  auxv: ReadonlyMap<bigint, bigint>,
): { regions: Region[]; runs: Run[] } {
  const names = kernelNames(captured, originals.program, auxv);
  const regions: Region[] = [];
  const runs: Run[] = [];
  for (const mapping of captured.mappings) {
    const { start, end, offset } = mapping;
    const original = originals.behind(mapping);
    const path = mapping.path || (names.get(mapping) ?? "");
    const perms = mapping.isDeclared || !original ? mapping.perms : permsOf(segmentAt(original, mapping)?.flags ?? 0);
    regions.push({ start, end, perms, offset, path });
    // What a core holds for the kernel's own pages is filler.
    if (perms[0] !== "r" || /^\[(vvar|vsyscall)/.test(path))
      runs.push({ start, end, kind: "missing", reason: "unreadable" });
    else for (const run of mapping.stored.concat(leftOut(mapping, perms, original))) runs.push(run);
  }
  return { regions, runs };
}
