// Where no id proves a file to be the one that was loaded, what else the dump holds may show that it is not.

import { realpathSync } from "node:fs";
import { join } from "node:path";
import { type Span, type StoredRange, uncovered } from "../../memory/address-space";
import type { SegmentedSpace } from "../../memory/segmented-space";
import type { StoredFile } from "../../memory/stored-files";
import { attempt, firstFew } from "../../support/errors";
import { withoutDeletedMark } from "../../symbols/elf-files";
import type { DumpSource } from "./dump";

/** A breakpoint, a hook or a relocation changes fewer bytes in one place. */
const LONGEST_PATCH = 32;
/** Other code has a few bytes in common by chance. */
const LONGEST_LIKENESS = 4;
const CHUNK_BYTES = 1 << 16;
const MOST_COMPARED_BYTES = 1 << 26;

export const IF_REBUILT = "A rebuild may fit too, and its names, lines and constants would be wrong";

export const noIdNotice = (quotedPaths: readonly string[]): string =>
  `With no build id, these files are known only to fit the dump's memory and stacks: ${firstFew(quotedPaths, 3, "; ")}. ${IF_REBUILT}.`;

/** The memory that a dump itself stores. */
export interface Captured {
  readonly space: Pick<SegmentedSpace, "read">;
  /** Sorted. */
  readonly spans: readonly Span[];
}

function differsBeyondPatches(held: Uint8Array, stored: Uint8Array): boolean {
  if (Buffer.compare(held, stored) === 0) return false;
  for (let at = 0, first = 0, last = -Infinity; at < Math.min(held.length, stored.length); at++) {
    // Zeroes may stand for pages that the writer could not read.
    if (held[at] === stored[at] || held[at] === 0) continue;
    if (at - last > LONGEST_LIKENESS + 1) first = at;
    last = at;
    if (last - first >= LONGEST_PATCH) return true;
  }
  return false;
}

/** Whether the dump has other code or constants than these parts of a file. */
export function hasOtherConstants({ source }: StoredFile, parts: readonly StoredRange[], dump: Captured): boolean {
  let compared = 0;
  for (const part of parts)
    for (const { start, end } of uncovered(part, [...uncovered(part, dump.spans)]))
      for (let at = start; at < end && compared < MOST_COMPARED_BYTES; at += BigInt(CHUNK_BYTES)) {
        const length = Math.min(CHUNK_BYTES, Number(end - at));
        compared += length;
        const stored = source(part.offset + Number(at - part.start), length);
        if (differsBeyondPatches(dump.space.read(at, length).bytes, stored)) return true;
      }
  return false;
}

/**
 * Why a file is not believed, whatever it holds. A rebuild may change nothing that the dump has, so a newer file is
 * taken only as a copy that the caller gave, and not where the process had it.
 */
export function objectionTo(file: StoredFile, recordedPath: string, dump: DumpSource): string | undefined {
  const { path, stats } = file;
  const { exe, sysroot } = dump.paths;
  const isGiven = path === exe || (sysroot !== undefined && path.startsWith(join(sysroot, "/")));
  const isCopy = isGiven && attempt(() => realpathSync(path)) !== withoutDeletedMark(recordedPath);
  if (isCopy || stats.mtimeNs <= dump.file.stats.mtimeNs) return dump.refuted.get(path);
  return "was written after the dump, and no build id proves it the same (if it is, give a copy of it)";
}
