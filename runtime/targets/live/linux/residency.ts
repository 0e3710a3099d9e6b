// Says where the bytes of a mapping can be had without adding a page to the process: reading through it a page that
// does not exist would map it in.

import { closeSync, openSync } from "node:fs";
import {
  PAGES_PER_GLANCE,
  type PagemapMethod,
  readProcess,
  type TouchedPages,
  touchedFlags,
  touchedPages,
} from "../../../../native/linux/process-memory";
import { HOST_PAGE_SIZE } from "../../../arch/arch";
import {
  type Extent,
  earlier,
  missingExtent,
  pageCeiling,
  pageFloor,
  regionAt,
  type Span,
} from "../../../memory/address-space";
import { type MappedFile, MappedFiles } from "./mapped-files";
import { isPrivateAnonymous, type Mapping, parseMappings, smapsEntries } from "./mappings";
import { readProcFile, readStatus, type Status } from "./procfs";
import type { Task } from "./task";

// Bounds one step of the ioctl, which still visits every entry of the page tables that exist.
const STEP_SPAN = (1n << 24n) * HOST_PAGE_SIZE;
const KEPT_GLANCES = 4096;

/** `unknown` is for a kernel without a pagemap. */
export interface PageRun extends Span {
  readonly state: "present" | "swapped" | "absent" | "unknown";
}

// Opened for each step, so that an iterator which is dropped half way holds no descriptor.
function step(tid: number, start: bigint, end: bigint, methods: readonly PagemapMethod[]): TouchedPages | undefined {
  let fd: number;
  try {
    fd = openSync(`/proc/${tid}/pagemap`, "r");
  } catch {
    return undefined;
  }
  try {
    for (const method of methods) {
      const pages = touchedPages(fd, start, earlier(start + STEP_SPAN, end), method);
      if (pages) return pages;
    }
    return undefined;
  } finally {
    closeSync(fd);
  }
}

/** Covers a range, in order. */
export function* pageRuns(
  tid: number,
  start: bigint,
  end: bigint,
  methods: readonly PagemapMethod[] = ["scan", "read"],
): Generator<PageRun> {
  let at = start;
  function* advance(to: bigint, state: PageRun["state"]): Generator<PageRun> {
    const run = { start: at, end: earlier(to, end), state };
    if (run.end <= at) return;
    at = run.end;
    yield run;
  }
  while (at < end) {
    const pages = step(tid, pageFloor(at, HOST_PAGE_SIZE), pageCeiling(end, HOST_PAGE_SIZE), methods);
    if (!pages) return yield* advance(end, "unknown");
    for (const run of pages.runs) {
      yield* advance(run.start, "absent");
      yield* advance(run.end, run.isSwapped ? "swapped" : "present");
    }
    yield* advance(pages.reached, "absent");
  }
}

/** A quick test for many small reads. What it has seen may be out of date, so it should not be kept for long. */
export class ExistingPages {
  private readonly glances = new Map<number, Uint8Array>();

  constructor(private readonly tid: number) {}

  /** Whether every page of a range is in RAM or in swap. */
  cover(address: bigint, length: number): boolean {
    const last = Number((address + BigInt(length - 1)) / HOST_PAGE_SIZE);
    for (let page = Number(address / HOST_PAGE_SIZE); page <= last; page++) {
      const within = page % PAGES_PER_GLANCE;
      if (!this.glanceAt(page - within)[within]) return false;
    }
    return true;
  }

  private glanceAt(page: number): Uint8Array {
    let flags = this.glances.get(page);
    if (flags) return flags;
    if (this.glances.size >= KEPT_GLANCES) this.glances.clear();
    flags = touchedFlags(this.tid, page);
    this.glances.set(page, flags);
    return flags;
  }
}

/** Below this, reading a file's holes costs less than finding them. */
const WORTH_SEEKING = 64n << 10n;

const rangeOf = ({ start, end }: Span): Pick<Extent, "address" | "length"> => ({
  address: start,
  length: Number(end - start),
});

const leftAlone = ({ start, end }: Span): Extent => missingExtent(start, end, "not_resident");

/** Only anonymous and shared memory can be registered with userfaultfd, and their devices have major number 0. */
const mayBeServed = ({ device }: Mapping): boolean => device.startsWith("00:");

/** smaps takes 30 ms for each GiB that is resident. */
const WORTH_REMEMBERING_KIB = 64 << 10;
/** The mappings of the last large process in which smaps showed no userfaultfd at all. */
let unserved: { readonly task: Task; readonly ends: ReadonlyMap<bigint, bigint> } | undefined;

let ownVdso: Uint8Array | undefined;

/** Every 64-bit process maps the same pages there. */
function vdsoLike({ start, end }: Mapping): Uint8Array | undefined {
  if (!ownVdso) {
    const [own] = parseMappings(/^.*\[vdso\]$/m.exec(readProcFile("self/maps") ?? "")?.[0] ?? "");
    const bytes = new Uint8Array(own ? Number(own.end - own.start) : 0);
    ownVdso = bytes.subarray(0, own ? Math.max(0, readProcess(process.pid, own.start, bytes)) : 0);
  }
  return start >= 2n ** 32n && ownVdso.length === Number(end - start) ? ownVdso : undefined;
}

export class Residency {
  readonly files: MappedFiles;
  private knownStatus: Status | undefined;
  private served: readonly Mapping[] | undefined;

  private readonly tid: number;

  constructor(
    private readonly task: Task,
    mappings: () => readonly Mapping[],
  ) {
    this.tid = task.tid;
    this.files = new MappedFiles(task.tid, mappings);
  }

  /** With `swapsIn`, pages in swap are read too: they exist, but reading brings them back into RAM. */
  *extents(mapping: Mapping, from: bigint, to: bigint, swapsIn: boolean): Generator<Extent> {
    for (const run of pageRuns(this.tid, from, to)) {
      // Without a pagemap, any private page may be the process's own copy.
      if (run.state === "absent" || (run.state === "unknown" && mapping.perms[3] === "s"))
        yield* this.absent(mapping, run);
      else if (run.state === "swapped" && !swapsIn && this.usesSwap()) yield leftAlone(run);
      else yield { ...rangeOf(run), kind: "process", pid: this.tid };
    }
  }

  private *absent(mapping: Mapping, run: PageRun): Generator<Extent> {
    if (isPrivateAnonymous(mapping)) return yield this.hole(mapping, run);
    if (mapping.path === "[vdso]") {
      const bytes = vdsoLike(mapping)?.subarray(Number(run.start - mapping.start), Number(run.end - mapping.start));
      return yield bytes
        ? { ...rangeOf(run), kind: "bytes", bytes }
        : { ...rangeOf(run), kind: "process", pid: this.tid };
    }
    const file = this.files.behind(mapping);
    if (file) yield* this.inFile(mapping, run, file);
    else yield leftAlone(run);
  }

  private *inFile(mapping: Mapping, { start, end }: Span, file: MappedFile): Generator<Extent> {
    const shift = mapping.start - mapping.offset;
    const stored = (span: Span): Extent => ({
      ...rangeOf(span),
      kind: "process",
      pid: this.tid,
      backing: { file: file.known, offset: Number(span.start - shift) },
    });
    if (end - start < WORTH_SEEKING && !mayBeServed(mapping)) return yield stored({ start, end });
    for (let at = start; at < end; ) {
      const data = file.dataFrom(at - shift);
      const fileEnd = data ? pageCeiling(data.fileSize, HOST_PAGE_SIZE) + shift : at;
      if (!data || at >= fileEnd) return yield missingExtent(at, end, "unreadable");
      const isHole = data.start + shift > at || data.end + shift <= at;
      const holeEnd = data.end > data.start ? data.start + shift : fileEnd;
      const span = { start: at, end: earlier(end, isHole ? holeEnd : data.end + shift) };
      yield isHole ? this.hole(mapping, span) : stored(span);
      at = span.end;
    }
  }

  private hole(mapping: Mapping, span: Span): Extent {
    return this.isServed(mapping) ? leftAlone(span) : { ...rangeOf(span), kind: "zeroes" };
  }

  private get status(): Status {
    this.knownStatus ??= readStatus(this.tid) ?? {};
    return this.knownStatus;
  }

  // A page that is being moved, or is a guard, looks swapped too.
  usesSwap(): boolean {
    return Number.parseInt(this.status.VmSwap ?? "0", 10) > 0;
  }

  /** Whether a userfaultfd handler fills the mapping's holes, so that they need not be zeroes. */
  private isServed(mapping: Mapping): boolean {
    if (!mayBeServed(mapping) || (!this.served && this.wasUnserved(mapping))) return false;
    this.served ??= this.findServed();
    return regionAt(this.served, mapping.start) !== undefined;
  }

  private wasUnserved({ start, end }: Mapping): boolean {
    if (!unserved || !Bun.deepEquals(unserved.task, this.task)) return false;
    return unserved.ends.get(start) === end && this.files.linksTo("anon_inode:[userfaultfd]").length === 0;
  }

  // smaps walks every page, but nothing else tells: any process may hold the userfaultfd.
  private findServed(): Mapping[] {
    const smaps = readProcFile(`${this.tid}/smaps`) ?? "";
    unserved = undefined;
    if (smaps.includes(" um "))
      return smapsEntries(smaps).flatMap((entry) => (/^VmFlags:.* um /m.test(entry) ? parseMappings(entry) : []));
    if (Number.parseInt(this.status.VmRSS ?? "0", 10) <= WORTH_REMEMBERING_KIB) return [];
    // Only the first of each mapping's two dozen lines is parsed.
    const spans = smaps.matchAll(/^([\da-f]+)-([\da-f]+) /gm);
    unserved = {
      task: this.task,
      ends: new Map(spans.map(([, start, end]) => [BigInt(`0x${start}`), BigInt(`0x${end}`)])),
    };
    return [];
  }
}
