// The memory of a minidump: what it stores, and the code and constants that its modules' own files add.

import { limits } from "../../../../generated/limits";
import { WINDOWS_PAGE_SIZE } from "../../../arch/arch";
import { PF_W, PF_X, PT_LOAD } from "../../../formats/elf/elf";
import type { Minidump } from "../../../formats/minidump";
import { type Pe, parsePe } from "../../../formats/pe/pe";
import { changedByLoader } from "../../../formats/pe/pe-file";
import { wordAt } from "../../../formats/records";
import {
  byStart,
  earlier,
  pageCeiling,
  pageFloor,
  type Region,
  regionAt,
  type Span,
  type StoredRange,
  uncovered,
} from "../../../memory/address-space";
import { type Run, SegmentedSpace, soundSpans, storedRuns, withoutRepeats } from "../../../memory/segmented-space";
import { memorySource, type StoredFile } from "../../../memory/stored-files";
import { parseMappings } from "../../live/linux/mappings";
import type { Captured } from "../unproven";
import type { Image, MinidumpFiles } from "./files";
import type { ListedModule } from "./modules";

const INFO_BYTES = 48;
const MEM_COMMIT = 0x1000;
const MEM_FREE = 0x10000;
const MEM_MAPPED = 0x40000;
const PAGE_GUARD = 0x100;
/** By PAGE_READONLY, PAGE_READWRITE, PAGE_WRITECOPY and their executable kin. */
const PROTECTIONS: Readonly<Record<number, string>> = {
  2: "r--",
  4: "rw-",
  8: "rw-",
  16: "--x",
  32: "r-x",
  64: "rwx",
  128: "rwx",
};

type Area = Span & { readonly perms: string } & Partial<Pick<Region, "path" | "offset">>;

/** Breakpad's copy of /proc/PID/maps. */
function mappedAreas(dump: Minidump): Area[] {
  const lines = dump.text("linuxMaps", limits.core_note_bytes)?.split("\n", limits.core_segments) ?? [];
  const mappings = lines.flatMap((line) =>
    /^\w{1,16}-\w{1,16} [r-][w-][x-][ps] \w{1,16} /.test(line) ? parseMappings(line) : [],
  );
  return soundSpans(mappings.map(({ start, end, perms, path, offset }) => ({ start, end, perms, path, offset })));
}

function recordedAreas(dump: Minidump): Area[] {
  const head = dump.head("memoryInfo", 16);
  if (!head) return [];
  const table = { start: head.getUint32(0, true), entrySize: INFO_BYTES, count: wordAt(head, 8, 8) };
  if (head.getUint32(4, true) !== INFO_BYTES) {
    dump.noteFlaw("its memoryInfo stream has entries of an unknown size");
    return [];
  }
  const used = dump
    .entries("memoryInfo", table, "core_segments")
    .filter((entry) => entry.getUint32(32, true) !== MEM_FREE);
  const areas = soundSpans(
    used.map((entry) => {
      const start = entry.getBigUint64(0, true);
      const protection = entry.getUint32(32, true) === MEM_COMMIT ? entry.getUint32(36, true) : 0;
      const access = (protection & PAGE_GUARD ? undefined : PROTECTIONS[protection & 0xff]) ?? "---";
      return {
        start,
        end: start + entry.getBigUint64(24, true),
        perms: access + (entry.getUint32(40, true) === MEM_MAPPED ? "s" : "p"),
      };
    }),
  );
  if (areas.length < used.length) dump.noteFlaw("regions overlap or cannot exist");
  return areas;
}

/** What a module's header declares. Nothing if the dump lacks it, or its sections share pages. */
function declaredAreas(pe: Pe | undefined, { start: base, end }: Span): Area[] {
  const sections = pe?.sections ?? [];
  if (sections.length === 0 || sections.some(({ start }) => BigInt(start) % WINDOWS_PAGE_SIZE !== 0n)) return [];
  const areas = soundSpans(
    sections.map((section) => {
      const padded = base + pageCeiling(BigInt(section.end), WINDOWS_PAGE_SIZE);
      const perms = `r${section.isWritable ? "w" : "-"}${section.isCode ? "x" : "-"}p`;
      return { start: base + BigInt(section.start), end: earlier(padded, end), perms };
    }),
  );
  return [...areas, ...uncovered({ start: base, end }, areas).map((span) => ({ ...span, perms: "r--p" }))];
}

type ElfImage = Extract<Image, { kind: "elf" }>;

/** The loadable segments, at their addresses in the process. */
function loadedSegments({ elf }: ElfImage, base: bigint, pageSize: bigint): ElfImage["elf"]["segments"] {
  const segments = elf.segments.filter(({ type }) => type === PT_LOAD);
  const bias = base - pageFloor(segments[0]?.address ?? 0n, pageSize);
  return segments.map((segment) => ({ ...segment, address: segment.address + bias }));
}

/** What a module's file has that the process cannot have changed, but for a debugger's or a hook's patches. */
export function constantRuns(image: Image, base: bigint, pageSize: bigint): Run[] {
  if (image.kind === "elf") {
    const segments = image.hasCode ? loadedSegments(image, base, pageSize) : [];
    return segments.flatMap(({ address, fileSize, offset, flags }) =>
      flags & PF_W ? [] : storedRuns({ start: address, end: address + BigInt(fileSize) }, image.file, offset),
    );
  }
  const { stored, pe } = image.layout;
  const loaded = ({ start, end }: { start: number; end: number }): StoredRange => ({
    start: base + BigInt(start),
    end: base + BigInt(end),
    offset: 0,
  });
  const writable = pe.sections.filter(({ isWritable }) => isWritable);
  const changed = withoutRepeats([...changedByLoader(image.layout, base), ...writable].map(loaded));
  return withoutRepeats(stored.map((part) => ({ ...loaded(part), offset: part.offset }))).flatMap((part) =>
    [...uncovered(part, changed)].flatMap((span) =>
      storedRuns(span, image.file, part.offset + Number(span.start - part.start)),
    ),
  );
}

function withFiles(runs: readonly Run[], { modules, files, pageSize }: Contents): Run[] {
  const constant = modules.flatMap((module) => {
    const image = files.imageOf(module);
    return image ? constantRuns(image, module.base, pageSize) : [];
  });
  const added = soundSpans(constant).flatMap((run) =>
    run.kind === "file"
      ? [...uncovered(run, runs)].map(
          (span): Run => ({ ...run, ...span, offset: run.offset + Number(span.start - run.start) }),
        )
      : [],
  );
  return [...runs, ...added].sort(byStart);
}

function moduleAreas({ modules, files, pageSize }: Contents, runs: readonly Run[]): Area[] {
  const whole = modules.map(({ start, end }) => ({ start, end, perms: "r--p", path: "", offset: 0n }));
  const space = new SegmentedSpace(whole, runs);
  const areasOf = (module: ListedModule): Area[] => {
    const image = files.imageOf(module);
    if (image?.kind === "elf")
      return loadedSegments(image, module.base, pageSize).map(({ address, memorySize, flags }) => ({
        start: pageFloor(address, pageSize),
        end: pageCeiling(address + BigInt(memorySize), pageSize),
        perms: `r${flags & PF_W ? "w" : "-"}${flags & PF_X ? "x" : "-"}p`,
      }));
    const header = memorySource(space, module.base, Math.min(module.size, Number(WINDOWS_PAGE_SIZE)));
    return declaredAreas(image?.layout.pe ?? parsePe(header, module.size), module);
  };
  return soundSpans(modules.flatMap(areasOf));
}

/** Reserved, no-access and guard pages are no loss to a dump. Control Flow Guard alone reserves 2 TiB. */
function withBarred(runs: readonly Run[], areas: readonly Area[]): Run[] {
  const barred = areas.filter(({ perms }) => perms.startsWith("---")).flatMap((area) => [...uncovered(area, runs)]);
  return [...runs, ...barred.map((span): Run => ({ ...span, kind: "missing", reason: "unreadable" }))].sort(byStart);
}

function joinNeighbours(spans: readonly Span[]): Span[] {
  const joined: Span[] = [];
  for (const { start, end } of spans)
    joined.push({ start: (joined.at(-1)?.end === start && joined.pop()?.start) || start, end });
  return joined;
}

interface Stored {
  readonly runs: readonly Run[];
}

interface Contents {
  readonly modules: readonly ListedModule[];
  readonly files: MinidumpFiles;
  readonly threads: readonly DataView[];
  readonly pageSize: bigint;
}

/** What the dump itself stores. */
export function capturedMemory(dump: Minidump, file: StoredFile, threads: readonly DataView[]): Captured & Stored {
  const declared = withoutRepeats(dump.memory(threads));
  const spans = soundSpans(declared);
  if (spans.length < declared.length) dump.noteFlaw("some ranges of memory cannot exist");
  const runs = spans.flatMap((range) => storedRuns(range, file, range.offset));
  const regions = spans.map(({ start, end }) => ({ start, end, perms: "r--p", path: "", offset: 0n }));
  return { spans, runs, space: new SegmentedSpace(regions, runs) };
}

export function minidumpSpace(
  dump: Minidump,
  { spans: ranges, runs: stored }: Captured & Stored,
  contents: Contents,
): { space: SegmentedSpace; notices: string[]; knowsLayout: boolean } {
  const { modules, threads } = contents;
  const mapped = mappedAreas(dump);
  const recorded = mapped.length > 0 ? mapped : recordedAreas(dump);
  const addGuesses = (known: readonly Area[], spans: readonly Span[], perms: string): Area[] =>
    soundSpans([...known, ...spans.flatMap((span) => [...uncovered(span, known)]).map((span) => ({ ...span, perms }))]);
  const runs = withFiles(stored, contents);
  const known = recorded.length > 0 ? recorded : moduleAreas(contents, runs);
  const areas = addGuesses(addGuesses(known, mapped.length > 0 ? [] : modules, "r-xp"), joinNeighbours(ranges), "rw-p");
  const stacks = new Map(
    threads.map((thread) => [regionAt(areas, thread.getBigUint64(24, true)), thread.getUint32(0, true)]),
  );
  const regions = areas.map((area): Region => {
    const module = regionAt(modules, area.start);
    const name = stacks.has(area) ? `[stack:${stacks.get(area)}]` : "";
    if (area.path !== undefined) return { offset: 0n, ...area, path: area.path || name };
    return { ...area, path: module?.path ?? name, offset: module ? area.start - module.start : 0n };
  });
  if (recorded.length > 0)
    return { space: new SegmentedSpace(regions, withBarred(runs, recorded)), notices: [], knowsLayout: true };
  const notice =
    "This minidump has no list of regions: only modules and captured memory are known, and their permissions are guesses.";
  const hasBareModule = modules.some(({ start }) => !regionAt(known, start));
  const bare = hasBareModule ? " A module whose header it lacks counts as r-x throughout, its globals too." : "";
  return { space: new SegmentedSpace(regions, runs, "not_captured"), notices: [notice + bare], knowsLayout: false };
}
