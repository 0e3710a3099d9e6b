// The files that a kernel holds inodes for, and their pages in memory.

import { toHex } from "../contract";
import type { TypedObject } from "../memory/object";
import { ToolError } from "../support/errors";
import { hlistEntries, LAST_MARKER, listEntries } from "./containers";
import { dentryPath, filesystemName, inodeType, isBelow } from "./files";
import { type LinuxKernel, type OnGap, orGap, required } from "./kernel";
import { forEachProcess } from "./tasks";

/** Their files are made up on each read, so nothing of them is cached. */
const GENERATED = new Set(
  "proc sysfs cgroup cgroup2 debugfs tracefs securityfs configfs selinuxfs bpf mqueue nsfs pidfs anon_inodefs".split(
    " ",
  ),
);

/** Each `struct mount` that a process can see, by its superblock's address. The first namespace's come first. */
export type Mounts = ReadonlyMap<bigint, readonly TypedObject[]>;

export function mountsOf(kernel: LinuxKernel, onGap: OnGap): Mounts {
  const found = new Map<bigint, TypedObject>();
  for (const task of forEachProcess(kernel, onGap)) {
    const what = `The mounts of the task at ${toHex(task.address)}`;
    const root = orGap(what, onGap, () => task.follow("nsproxy")?.follow("mnt_ns")?.follow("root"));
    const pending = root ? [root] : [];
    // Breadth first: the loop also visits what it appends.
    for (const mount of pending) {
      if (found.has(mount.address)) continue;
      found.set(mount.address, mount);
      for (const child of listEntries(mount.member("mnt_mounts"), "mount", "mnt_child", onGap)) pending.push(child);
    }
  }
  return Map.groupBy(found.values(), (mount) => orGap("A mount", onGap, () => mount.integer("mnt.mnt_sb")) ?? 0n);
}

/** The dentry of each cached link to an inode. */
export function linksOf(inode: TypedObject, onGap: OnGap): TypedObject[] {
  const link = inode.as("dentry").has("d_u.d_alias") ? "d_u.d_alias" : "d_alias";
  return [...hlistEntries(inode.member("i_dentry"), "dentry", link, onGap)];
}

/** A path for each cached link to an inode. In a filesystem that no process has mounted, it starts at that one's root. */
export function inodePaths(inode: TypedObject, mounts: Mounts, onGap: OnGap): string[] {
  const candidates = mounts.get(inode.integer("i_sb")) ?? [];
  return linksOf(inode, onGap).map((dentry) =>
    dentryPath(
      dentry,
      candidates.find((mount) => isBelow(dentry, required(mount, "mnt.mnt_root"))),
    ),
  );
}

export function* regularInodes(kernel: LinuxKernel, onGap: OnGap): Generator<TypedObject> {
  for (const superBlock of listEntries(kernel.global("super_blocks", "list_head"), "super_block", "s_list", onGap)) {
    if (GENERATED.has(orGap("A filesystem's name", onGap, () => filesystemName(superBlock)) ?? "")) continue;
    for (const inode of listEntries(superBlock.member("s_inodes"), "inode", "i_sb_list", onGap)) {
      if (orGap(`The inode at ${toHex(inode.address)}`, onGap, () => inodeType(inode)) === "REG") yield inode;
    }
  }
}

/** Undefined if it is out of the calendar's range. */
export function isoTime(milliseconds: number): string | undefined {
  const time = new Date(milliseconds);
  return Number.isNaN(time.getTime()) ? undefined : time.toISOString();
}

/** Access, modification, or change of the inode. */
type TimeKind = "a" | "m" | "c";

function timePart(inode: TypedObject, kind: TimeKind, part: "sec" | "nsec"): number {
  const name = `i_${kind}time`;
  return inode.number(
    [`${name}_${part}`, `__${name}.tv_${part}`].find((path) => inode.has(path)) ?? `${name}.tv_${part}`,
  );
}

/** The top bit is I_CTIME_QUERIED. */
export const nanosecondsOf = (inode: TypedObject, kind: TimeKind): number =>
  timePart(inode, kind, "nsec") & 0x7fff_ffff;

export const fileTime = (inode: TypedObject, kind: TimeKind): string | undefined =>
  isoTime(timePart(inode, kind, "sec") * 1000 + Math.floor(nanosecondsOf(inode, kind) / 1e6));

// Finds a file's pages in memory; see the kernel's Documentation/core-api/xarray.rst and mm/filemap.c.

export interface CachedPage {
  readonly index: number;
  /** Undefined if the page has content that is not in memory. */
  readonly physical?: bigint;
}

/** Numbers of `statfs`. These filesystems keep files nowhere else, so a page that they lack is a hole. */
const [TMPFS_MAGIC, RAMFS_MAGIC, HUGETLBFS_MAGIC] = [0x01021994n, 0x858458f6n, 0x958458f6n];
/** Where Documentation/arch/x86/x86_64/mm.rst puts it in a kernel that never moves it. */
const FIXED_VMEMMAP = 0xffffea0000000000n;
const [TAG_MASK, INTERNAL_TAG] = [3n, 2n];

const magicOf = (inode: TypedObject): bigint => required(inode, "i_sb").integer("s_magic");
export const livesInMemory = (inode: TypedObject): boolean => [TMPFS_MAGIC, RAMFS_MAGIC].includes(magicOf(inode));
export const pageCount = (kernel: LinuxKernel, inode: TypedObject): number =>
  Math.ceil(inode.number("i_size") / Number(kernel.pageSize));

interface Slot {
  readonly entry: bigint;
  readonly first: number;
  readonly count: number;
}

/** Unlike `xarrayEntries`, this keeps value entries, and gives an entry that spans slots once for each. */
function* leaves(kernel: LinuxKernel, slot: Slot, end: number, onGap: OnGap): Generator<Slot> {
  if (slot.entry === 0n || slot.first >= end) return;
  if ((slot.entry & TAG_MASK) !== INTERNAL_TAG) return yield slot;
  if (slot.entry <= LAST_MARKER) return;
  const node = kernel.object("xa_node", slot.entry - INTERNAL_TAG);
  const read = orGap(`The page cache's node at ${toHex(node.address)}`, onGap, () => {
    const [count, entries] = [
      2 ** node.number("shift"),
      new BigUint64Array(new Uint8Array(node.bytes("slots")).buffer),
    ];
    // Each level is finer than the last, so the walk cannot loop.
    if (slot.count === Infinity || count * entries.length === slot.count) return { count, entries };
    throw new ToolError("malformed", "It is at the wrong depth", "The image is damaged there");
  });
  if (!read) return;
  for (const [at, own] of read.entries.entries()) {
    const sibling =
      (own & TAG_MASK) === INTERNAL_TAG && own <= LAST_MARKER ? read.entries[Number(own >> 2n)] : undefined;
    yield* leaves(
      kernel,
      { entry: sibling ?? own, first: slot.first + at * read.count, count: read.count },
      end,
      onGap,
    );
  }
}

/** Where a folio's first page lies in memory and in its file. Undefined if nothing was read or written into it yet. */
function placeOf(kernel: LinuxKernel, page: TypedObject, mapping: bigint): Required<CachedPage> | undefined {
  if (page.integer("mapping") !== mapping) {
    throw new ToolError("malformed", "It belongs to another file", "The image changed as it was captured");
  }
  const flags = page.integer(page.has("flags.f") ? "flags.f" : "flags");
  const uptodate = kernel.constant("PG_uptodate");
  if (uptodate !== undefined && !((flags >> uptodate) & 1n)) return undefined;
  const isMoved = kernel.symbols.named("vmemmap_base").length > 0;
  const vmemmap = isMoved ? kernel.global("vmemmap_base", "u64").integer() : FIXED_VMEMMAP;
  return {
    index: page.number(page.has("index") ? "index" : "__folio_index"),
    physical: ((page.address - vmemmap) / BigInt(page.size)) * kernel.pageSize,
  };
}

/** In order. A page that is not yielded is a hole if the file `livesInMemory`, and otherwise only on its disk. */
export function* cachedPages(kernel: LinuxKernel, inode: TypedObject, onGap: OnGap): Generator<CachedPage> {
  if (magicOf(inode) === HUGETLBFS_MAGIC) return onGap("Files of hugetlbfs are not read.");
  const mapping = required(inode, "i_mapping");
  const end = pageCount(kernel, inode);
  const head = mapping.integer("i_pages.xa_head");
  const root = { entry: head, first: 0, count: (head & TAG_MASK) === INTERNAL_TAG ? Infinity : 1 };
  const isInMemory = livesInMemory(inode);
  for (const { entry, first, count } of leaves(kernel, root, end, onGap)) {
    // An odd entry is a place in swap for tmpfs, and otherwise the shadow of an evicted page.
    const isValue = (entry & 1n) === 1n;
    const place = isValue
      ? undefined
      : orGap(`The page at ${toHex(entry)}`, onGap, () =>
          placeOf(kernel, kernel.object("page", entry), mapping.address),
        );
    if (!place && !(isValue && isInMemory)) continue;
    for (let index = first; index < Math.min(first + count, end); index++) {
      yield { index, physical: place && place.physical + BigInt(index - place.index) * kernel.pageSize };
    }
  }
}
