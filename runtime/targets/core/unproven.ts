// Where no id proves a file to be the one that was loaded, what else the dump holds may show that it is not.

import { realpathSync } from "node:fs";
import { join } from "node:path";
import { toHex } from "../../contract";
import { type Span, type StoredRange, uncovered } from "../../memory/address-space";
import type { SegmentedSpace } from "../../memory/segmented-space";
import type { StoredFile } from "../../memory/stored-files";
import { attempt, firstFew, quoted } from "../../support/errors";
import { withoutDeletedMark } from "../../symbols/elf-files";
import type { DumpSource } from "./dump";

/** So many may differ by a patch, however little the dump holds. */
const PATCH_BYTES = 64;
const CHUNK_BYTES = 1 << 16;
const MOST_COMPARED_BYTES = 1 << 26;

export const WRITTEN_LATER = "was written after the dump, and no build id proves it the same";
export const IF_REBUILT = "A rebuild may fit too, and its names, lines and constants would be wrong";

export const noIdNotice = (quotedPaths: readonly string[]): string =>
  `With no build id, these files are known only to fit the dump's memory: ${firstFew(quotedPaths, 3, "; ")}. ${IF_REBUILT}.`;

/** The memory that a dump itself stores. */
export interface Captured {
  readonly space: Pick<SegmentedSpace, "read">;
  /** Sorted. */
  readonly spans: readonly Span[];
}

/** How a file compares with a dump's memory. */
export interface Fit {
  /** No breakpoint, hook or other patch explains the difference. */
  readonly isOther: boolean;
  readonly differsAt?: bigint;
}

/** Compares these parts of a file, its code and constants, with what the dump holds of them. */
export function fitOfConstants({ source }: StoredFile, parts: readonly StoredRange[], dump: Captured): Fit {
  let [compared, different] = [0, 0];
  let differsAt: bigint | undefined;
  for (const part of parts)
    for (const { start, end } of uncovered(part, [...uncovered(part, dump.spans)]))
      for (let at = start; at < end && compared < MOST_COMPARED_BYTES; at += BigInt(CHUNK_BYTES)) {
        const stored = source(part.offset + Number(at - part.start), Math.min(CHUNK_BYTES, Number(end - at)));
        const held = dump.space.read(at, stored.length).bytes;
        compared += held.length;
        if (Buffer.compare(held, stored) === 0) continue;
        for (let index = 0; index < held.length; index++) {
          // Zeroes may stand for pages that the writer could not read.
          if (held[index] === stored[index] || held[index] === 0) continue;
          differsAt ??= at + BigInt(index);
          different++;
        }
      }
  return { isOther: different > Math.max(PATCH_BYTES, compared / 2), differsAt };
}

const isNewer = ({ stats }: StoredFile, dump: DumpSource): boolean => stats.mtimeNs > dump.file.stats.mtimeNs;

/** A rebuild may change nothing that the dump holds, so a newer file is used only if the caller gives it. */
export function mayBeRebuilt(file: StoredFile, dump: DumpSource): boolean {
  const { exe, sysroot } = dump.paths;
  const isGiven = file.path === exe || (sysroot !== undefined && file.path.startsWith(join(sysroot, "/")));
  return !isGiven && isNewer(file, dump);
}

/** What speaks against a file that is used, and falls short of proof. */
export function doubtsOf(file: StoredFile, recordedPath: string, dump: DumpSource, differsAt?: bigint): string[] {
  const name = quoted(file.path);
  if (differsAt !== undefined)
    return [`${name} differs from the dump at ${toHex(differsAt)}: it is another build, or the process was patched.`];
  // Any copy is newer.
  const isInPlace = (): boolean => attempt(() => realpathSync(file.path)) === withoutDeletedMark(recordedPath);
  return isNewer(file, dump) && isInPlace() ? [`${name} was written after the dump, so it may be another build.`] : [];
}
