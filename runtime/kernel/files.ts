// Descriptor tables and the names of files, as /proc shows them.
import { limits } from "../../generated/limits";
import { toHex } from "../contract";
import type { TypedObject } from "../memory/object";
import { ToolError } from "../support/errors";
import { pointerArray } from "./containers";
import { type LinuxKernel, type OnGap, orGap, required } from "./kernel";
import { forEachThread } from "./tasks";

export interface Descriptor {
  readonly fd: number;
  /** A `struct file`. */
  readonly file: TypedObject;
  /** The thread, if the table is its own and not the process's. */
  readonly tid?: number;
}

const S_IFMT = 0o170000;
const FILE_TYPES: ReadonlyMap<number, string> = new Map([
  [0o010000, "FIFO"],
  [0o020000, "CHR"],
  [0o040000, "DIR"],
  [0o060000, "BLK"],
  [0o100000, "REG"],
  [0o120000, "LNK"],
  [0o140000, "SOCK"],
]);

/** Undefined for an anonymous inode, which has no type. */
export const inodeType = (inode: TypedObject): string | undefined => FILE_TYPES.get(inode.number("i_mode") & S_IFMT);

/** Entries that cannot point to a file. With more, a damaged size or pointer has led into other memory. */
const MOST_STRAYS = 64;

function* tableEntries(kernel: LinuxKernel, files: TypedObject, owner: string, onGap: OnGap): Generator<Descriptor> {
  const what = `The descriptor table of ${owner}`;
  const table = orGap(what, onGap, () => {
    const fdt = required(files, "fdt");
    return { address: fdt.integer("fd"), length: fdt.number("max_fds") };
  });
  if (!table) return;
  const length = Math.min(table.length, limits.linux_descriptors);
  if (length < table.length) onGap(`${what} was read only as far as the limit linux_descriptors, ${length}.`);
  let strays = 0;
  for (const { index, pointer } of pointerArray(kernel, { address: table.address, length, stride: 8 }, what, onGap)) {
    const isStray = pointer >> 56n !== 0xffn || (pointer & 7n) !== 0n;
    if (isStray && ++strays > MOST_STRAYS) return onGap(`${what} holds something else from descriptor ${index} on.`);
    yield { fd: index, file: kernel.object("file", pointer) };
  }
}

/** A thread has a table of its own after `unshare(CLONE_FILES)`, and a leader that has exited has none. */
export function* descriptorsOf(kernel: LinuxKernel, task: TypedObject, onGap: OnGap): Generator<Descriptor> {
  const seen = new Set<bigint>();
  for (const thread of [task, ...forEachThread(task, onGap)]) {
    const own = orGap(`The task at ${toHex(thread.address)}`, onGap, () => ({
      files: thread.follow("files"),
      tid: thread.number("pid"),
    }));
    if (!own?.files || seen.has(own.files.address)) continue;
    seen.add(own.files.address);
    for (const descriptor of tableEntries(kernel, own.files, `task ${own.tid}`, onGap)) {
      yield seen.size === 1 ? descriptor : { ...descriptor, tid: own.tid };
    }
  }
}

// Names files as /proc does; see the kernel's fs/d_path.c.

/** /proc gives up on a path that does not fit in a page. */
const PATH_MAX = 4096;
/** FMODE_BACKING has been each of these bits. */
const BACKING_BITS = (1n << 24n) | (1n << 25n);

const nameOf = (dentry: TypedObject): string => dentry.text("d_name.name", PATH_MAX);
const isRoot = (dentry: TypedObject): boolean => dentry.integer("d_parent") === dentry.address;

export const filesystemName = (superBlock: TypedObject): string => required(superBlock, "s_type").text("name", 64);

/** What each filesystem's `d_dname` prints. */
function dynamicName(dentry: TypedObject): string {
  const inode = (): TypedObject => required(dentry, "d_inode");
  switch (filesystemName(required(dentry, "d_sb"))) {
    case "sockfs":
      return `socket:[${inode().integer("i_ino")}]`;
    case "pipefs":
      return `pipe:[${inode().integer("i_ino")}]`;
    case "anon_inodefs":
      return `anon_inode:${nameOf(dentry)}`;
    case "pidfs":
      return "anon_inode:[pidfd]";
    case "nsfs": {
      const operations = inode().member("i_private").as("ns_common*").follow()?.follow("ops");
      return `${operations?.text("name", 64) ?? "namespace"}:[${inode().integer("i_ino")}]`;
    }
    case "dmabuf":
      return `/${nameOf(dentry)}:${dmaBufferName(dentry)}`;
    default:
      return `/${nameOf(dentry)} (deleted)`;
  }
}

function dmaBufferName(dentry: TypedObject): string {
  const buffer = dentry.member("d_fsdata").as("dma_buf*").follow();
  return buffer?.integer("name") ? buffer.text("name", 32) : "";
}

/** Whether a dentry is `ancestor`, or lies under it. */
export function isBelow(start: TypedObject, ancestor: TypedObject): boolean {
  let dentry = start;
  for (let steps = 0; steps < PATH_MAX && dentry.address !== ancestor.address && !isRoot(dentry); steps++) {
    dentry = required(dentry, "d_parent");
  }
  return dentry.address === ancestor.address;
}

/** From the root of the mount's namespace, or with no mount, from the root of the filesystem. */
function mountedPath(start: TypedObject, startMount: TypedObject | undefined): string {
  let [dentry, mount, path] = [start, startMount, ""];
  for (let steps = 0; steps < PATH_MAX && path.length < PATH_MAX; steps++) {
    if (mount && dentry.address === mount.integer("mnt.mnt_root")) {
      if (mount.integer("mnt_parent") === mount.address) return path || "/";
      [dentry, mount] = [required(mount, "mnt_mountpoint"), required(mount, "mnt_parent")];
    } else if (isRoot(dentry)) {
      // If it was moved out from under its bind mount, the kernel hides where to.
      return mount ? "/" : path || "/";
    } else {
      path = `/${nameOf(dentry)}${path}`;
      dentry = required(dentry, "d_parent");
    }
  }
  const what = `The path of the dentry at ${toHex(start.address)} loops, or is longer than /proc can show`;
  throw new ToolError("malformed", what, "Inspect the dentry itself");
}

/** What `d_path` prints for a dentry and a `struct mount`. Throws if part of the path cannot be read. */
export function dentryPath(dentry: TypedObject, mount: TypedObject | undefined): string {
  const isMounted = isRoot(dentry) && dentry.address === mount?.integer("mnt.mnt_root");
  if (!isMounted && dentry.follow("d_op")?.integer("d_dname")) return dynamicName(dentry);
  const isUnlinked = dentry.integer("d_hash.pprev") === 0n && !isRoot(dentry);
  return mountedPath(dentry, mount) + (isUnlinked ? " (deleted)" : "");
}

/** The text of a `struct path`. Throws if part of it cannot be read. */
export function dPath(kernel: LinuxKernel, path: TypedObject): string {
  const mount = kernel.object("vfsmount", path.integer("mnt")).containerOf("mount", "mnt");
  return dentryPath(required(path, "dentry"), mount);
}

/** A file mapped through overlayfs is the lower layer's; the path that the user opened is kept beside it. */
function userPath(kernel: LinuxKernel, file: TypedObject): TypedObject | undefined {
  if (!(file.integer("f_mode") & BACKING_BITS) || !kernel.hasType("backing_file")) return undefined;
  const backing = file.containerOf("backing_file", "file");
  if (!backing.has("user_path")) return undefined;
  try {
    // The other bit has another meaning, so the path must prove itself.
    const path = backing.member("user_path");
    return required(path, "dentry").integer("d_sb") === required(path, "mnt").integer("mnt_sb") ? path : undefined;
  } catch (error) {
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}

/** The name of a `struct file` in /proc/pid/fd and /proc/pid/maps. Throws if part of it cannot be read. */
export const filePath = (kernel: LinuxKernel, file: TypedObject): string =>
  dPath(kernel, userPath(kernel, file) ?? file.member("f_path"));
