// Each transfer returns how many bytes moved, or a negative errno.
import { nativeFunctions } from "../library";

const transfer = { args: ["i32", "u64", "ptr", "u64"], returns: "i64" } as const;
const listRuns = { args: ["i32", "u64", "u64", "u64", "ptr", "u64", "ptr"], returns: "i64" } as const;

const native = nativeFunctions({
  pw_process_read: transfer,
  pw_process_write: transfer,
  pw_mem_file_read: transfer,
  pw_mem_file_write: transfer,
  pw_pagemap_scan: listRuns,
  pw_pagemap_read: listRuns,
  pw_pagemap_glance: { args: ["i32", "u64", "ptr"], returns: "void" },
});

export const readProcess = (pid: number, address: bigint, into: Uint8Array): number =>
  Number(native().pw_process_read(pid, address, into, into.length));

export const writeProcess = (pid: number, address: bigint, bytes: Uint8Array): number =>
  Number(native().pw_process_write(pid, address, bytes, bytes.length));

/** Reads an open /proc/pid/mem, whose offsets may be too large for `node:fs`. */
export const readMemFile = (fd: number, address: bigint, into: Uint8Array): number =>
  Number(native().pw_mem_file_read(fd, address, into, into.length));

export const writeMemFile = (fd: number, address: bigint, bytes: Uint8Array): number =>
  Number(native().pw_mem_file_write(fd, address, bytes, bytes.length));

/** `scan` is the PAGEMAP_SCAN ioctl of Linux 6.7, which skips empty page tables; `read` visits every page. */
export type PagemapMethod = "scan" | "read";

export interface TouchedPages {
  readonly runs: readonly { readonly start: bigint; readonly end: bigint; readonly isSwapped: boolean }[];
  /** The runs are whole up to here. */
  readonly reached: bigint;
}

const RUNS_PER_STEP = 512;
const WORDS_PER_RUN = 3;
const PAGES_PER_STEP = 65_536;
const [words, stop] = [new BigUint64Array(RUNS_PER_STEP * WORDS_PER_RUN), new BigUint64Array(1)];

/** One brief step through an open /proc/pid/pagemap, over whole pages. Undefined if the kernel refuses. */
export function touchedPages(fd: number, start: bigint, end: bigint, method: PagemapMethod): TouchedPages | undefined {
  const list = method === "scan" ? native().pw_pagemap_scan : native().pw_pagemap_read;
  const length = Number(list(fd, start, end, PAGES_PER_STEP, words, RUNS_PER_STEP, stop));
  const [reached = 0n] = stop;
  if (length < 0 || reached <= start) return undefined;
  const runs = Array.from({ length }, (_, run) => ({
    start: words[run * WORDS_PER_RUN] ?? 0n,
    end: words[run * WORDS_PER_RUN + 1] ?? 0n,
    isSwapped: words[run * WORDS_PER_RUN + 2] !== 0n,
  }));
  return { runs, reached };
}

export const PAGES_PER_GLANCE = 64;

/** For each page from page number `first`, 1 if it is known to be present or swapped. */
export function touchedFlags(pid: number, first: number): Uint8Array {
  const flags = new Uint8Array(PAGES_PER_GLANCE);
  native().pw_pagemap_glance(pid, first, flags);
  return flags;
}
