// The memory of a running Linux process.

import { closeSync, openSync } from "node:fs";
import { constants } from "node:os";
import { readKnown } from "../../../../native/linux/files";
import { readMemFile, readProcess } from "../../../../native/linux/process-memory";
import {
  type AddressSpace,
  type Extent,
  type Fault,
  type ReadResult,
  regionsWithin,
} from "../../../memory/address-space";
import type { Watch } from "../../target";
import type { Patches } from "../patches";
import { isOffLimits, type Mapping, readMappings } from "./mappings";
import { ExistingPages, Residency } from "./residency";
import { failAccess, type Task } from "./task";

const SMALL_RANGE = 64 << 10;
const LEFT_ALONE = "reading it would grow the process; mem_read with page_in does so";

/** The memory of a running process, laid out as it was at first use. Unless `pagesIn`, reading adds no page to it. */
export class LiveSpace implements AddressSpace {
  private mappings: readonly Mapping[] | undefined;
  private mayRead = false;
  private readonly existing: ExistingPages;
  private readonly residency: Residency;

  constructor(
    private readonly task: Task,
    private readonly patches: Patches,
    private readonly pagesIn = false,
  ) {
    this.existing = new ExistingPages(task.tid);
    this.residency = new Residency(task, () => this.regions());
  }

  regions(): readonly Mapping[] {
    this.mappings ??= readMappings(this.task);
    return this.mappings;
  }

  // Only known mappings are touched: before Linux 6.4, a read just below a stack would grow it.
  read(address: bigint, length: number): ReadResult {
    const bytes = new Uint8Array(length);
    let done = 0;
    for (const { region, from, to } of regionsWithin(this.regions(), address, address + BigInt(length))) {
      if (from !== address + BigInt(done)) break;
      const fault = this.readPart(region, from, bytes.subarray(done, Number(to - address)));
      done = Number((fault?.address ?? to) - address);
      if (fault) return { bytes: bytes.subarray(0, done), fault };
    }
    if (done === length) return { bytes };
    return { bytes: bytes.subarray(0, done), fault: { address: address + BigInt(done), reason: "unmapped" } };
  }

  *extents(start: bigint, end: bigint): Generator<Extent> {
    let from = start;
    for (const address of this.patches.within(this.task, start, end)) {
      const { bytes, fault } = this.read(address, 1);
      if (fault) continue;
      yield* this.plainExtents(from, address);
      yield { kind: "bytes", address, length: 1, bytes };
      from = address + 1n;
    }
    yield* this.plainExtents(from, end);
  }

  private *plainExtents(start: bigint, end: bigint): Generator<Extent> {
    for (const { region, from, to } of regionsWithin(this.regions(), start, end)) {
      this.checkAccess();
      const range = { address: from, length: Number(to - from) };
      if (!this.isReadable(region)) yield { ...range, kind: "missing", reason: "unreadable" };
      else if (this.isSmallAndPresent(from, range.length)) yield { ...range, kind: "process", pid: this.task.tid };
      else if (this.pagesIn) yield* this.pagingIn(this.residency.extents(region, from, to, true));
      else yield* this.residency.extents(region, from, to, false);
    }
  }

  /** One glance at the pagemap serves many small regions, where asking for each would cost more than searching it. */
  private isSmallAndPresent(address: bigint, length: number): boolean {
    return length <= SMALL_RANGE && !this.residency.usesSwap() && this.existing.cover(address, length);
  }

  private *pagingIn(extents: Iterable<Extent>): Generator<Extent> {
    for (const extent of extents) {
      const { address, length } = extent;
      const isLeftAlone = extent.kind === "missing" && extent.reason === "not_resident";
      yield isLeftAlone ? { kind: "process", pid: this.task.tid, address, length } : extent;
    }
  }

  /** Fills `into`, which is zeroes, from one mapping. */
  private readPart(mapping: Mapping, start: bigint, into: Uint8Array): Fault | undefined {
    const faultAfter = (address: bigint, count: number, wanted: number): Fault | undefined =>
      count < wanted ? { address: address + BigInt(count), reason: "unreadable" } : undefined;
    if (!this.isReadable(mapping)) return { address: start, reason: "unreadable" };
    if (this.existing.cover(start, into.length)) return faultAfter(start, this.copy(start, into), into.length);
    this.checkAccess();
    for (const extent of this.residency.extents(mapping, start, start + BigInt(into.length), true)) {
      const { address, length } = extent;
      if (extent.kind === "missing") {
        if (extent.reason !== "not_resident") return { address, reason: extent.reason };
        if (!this.pagesIn && !this.isLibrary(mapping)) return { address, reason: extent.reason, detail: LEFT_ALONE };
      }
      const at = Number(address - start);
      const fault = faultAfter(address, this.fill(extent, into.subarray(at, at + length)), length);
      if (fault) return fault;
    }
    return undefined;
  }

  private fill(extent: Extent, into: Uint8Array): number {
    if (extent.kind === "bytes") into.set(extent.bytes);
    if (extent.kind === "bytes" || extent.kind === "zeroes") return into.length;
    const backing = extent.kind === "process" ? extent.backing : undefined;
    if (!backing) return this.copy(extent.address, into);
    let done = 0;
    for (let count = 1; count > 0 && done < into.length; done += Math.max(0, count))
      count = readKnown(backing.file, backing.offset + done, into.subarray(done));
    return done;
  }

  /** The symbols and unwind tables of a deleted library are nowhere else, and its pages do exist. */
  private isLibrary({ perms, path, inode }: Mapping): boolean {
    if (perms[3] !== "p" || inode === 0n) return false;
    const parts = this.regions().filter((other) => other.inode === inode && other.path === path);
    return parts.some((part) => part.perms === "r-xp") && parts.some((part) => part.perms === "rw-p");
  }

  // Yama lets the layout be read but not the memory. That must be an error, not bytes from a file or a run of zeroes.
  private checkAccess(): void {
    if (!this.mayRead) this.copy(0n, new Uint8Array(1));
    this.mayRead = true;
  }

  private isReadable(mapping: Mapping): boolean {
    return mapping.perms[0] === "r" && !isOffLimits(mapping, this.task.tid);
  }

  private copy(address: bigint, into: Uint8Array): number {
    const count = readProcess(this.task.tid, address, into);
    if (count > 0) this.patches.hide(this.task, address, into.subarray(0, count));
    if (count >= 0) return count;
    return count === -constants.errno.EFAULT || count === -constants.errno.ENOMEM ? 0 : failAccess(this.task);
  }
}

/**
 * An open /proc/pid/mem is tied to the memory, not the pid: it reads as empty after an exit or an exec. Until then,
 * address 0 gives a byte or an error. Verify the target after this, since the pid may already be another's.
 */
export function watchMemory({ pid, tid }: Task): Watch | undefined {
  // Another thread's id can be reused while the memory lives on.
  if (tid !== pid) return undefined;
  try {
    const fd = openSync(`/proc/${pid}/mem`, "r");
    const byte = new Uint8Array(1);
    return {
      isIntact: () => readMemFile(fd, 0n, byte) !== 0,
      existingPages: () => new ExistingPages(pid),
      [Symbol.dispose]: () => closeSync(fd),
    };
  } catch {
    return undefined;
  }
}
