// Finds files by name in the dentry cache, as fs/namei.c would without going to a disk.
import { limits } from "../../generated/limits";
import type { TypedObject } from "../memory/object";
import { hlistEntries, listEntries } from "./containers";
import { filesystemName, inodeType } from "./files";
import { cachedPages, fileTime, livesInMemory, pageCount } from "./inodes";
import { type LinuxKernel, type OnGap, orGap, required } from "./kernel";
import { forEachProcess, forEachThread } from "./tasks";

/** A `struct path`, with the `struct mount` around its `vfsmount`. */
export interface Location {
  readonly mount: TypedObject;
  readonly dentry: TypedObject;
}

/** A name is `absent` only if the kernel knows that there is no such file. */
export type Lookup = Location | "absent" | "uncached";

const MAXSYMLINKS = 40;

/** The names in a folder that the kernel has cached, those that it knows to be absent included. */
export function cachedNames(folder: TypedObject, onGap: OnGap): Map<string, TypedObject> {
  const children = folder.has("d_children")
    ? hlistEntries(folder.member("d_children"), "dentry", "d_sib", onGap)
    : listEntries(folder.member("d_subdirs"), "dentry", "d_child", onGap);
  const names = new Map<string, TypedObject>();
  for (const child of children) {
    orGap(
      "A name in a folder",
      onGap,
      () => child.integer("d_hash.pprev") && names.set(child.text("d_name.name"), child),
    );
  }
  return names;
}

/** A process's root or working folder. A leader that has exited has neither, but its threads do. */
export function folderOf(task: TypedObject, which: "root" | "pwd", onGap: OnGap): Location | undefined {
  const fs = task.follow("fs") ?? Array.from(forEachThread(task, onGap), (one) => one.follow("fs")).find(Boolean);
  const path = fs?.member(which);
  return path && { mount: required(path, "mnt").containerOf("mount", "mnt"), dentry: required(path, "dentry") };
}

/** The root of the first process. The kernel's own may be the initramfs that it left. */
export function hostRoot(kernel: LinuxKernel, onGap: OnGap): Location | undefined {
  const [init] = forEachProcess(kernel, onGap);
  const root = init && orGap("The root folder", onGap, () => folderOf(init, "root", onGap));
  if (!root) onGap("The first process has no root folder, so no file can be found by name.");
  return root;
}

/** It lists each folder once, so keep one for a run. */
export class PathWalker {
  private readonly folders = new Map<bigint, { names: Map<string, TypedObject>; isWhole: boolean }>();
  private readonly mounts = new Map<bigint, Map<bigint, TypedObject>>();

  constructor(private readonly onGap: OnGap) {}

  /** `path` starts at `root`, whether or not it starts with a slash. Throws if a dentry on the way cannot be read. */
  find(root: Location, path: string): Lookup {
    const trail: Location[] = [];
    const pending = path.split("/").reverse();
    let links = 0;
    for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
      if (name === "..") trail.pop();
      if (name === "" || name === "." || name === "..") continue;
      const next = this.child(trail.at(-1) ?? root, name);
      if (typeof next === "string") return next;
      const inode = required(next.dentry, "d_inode");
      if (inodeType(inode) !== "LNK") {
        trail.push(next);
        continue;
      }
      const target = inode.text("i_link");
      if (!target || ++links > MAXSYMLINKS) return "uncached";
      if (target.startsWith("/")) trail.length = 0;
      pending.push(...target.split("/").reverse());
    }
    return trail.at(-1) ?? root;
  }

  inode(root: Location, path: string): TypedObject | undefined {
    const found = this.find(root, path);
    return typeof found === "string" ? undefined : required(found.dentry, "d_inode");
  }

  /** The cached names in a folder. */
  list(root: Location, path: string): string[] {
    const found = this.find(root, path);
    return typeof found === "string" ? [] : [...this.folder(found.dentry).names.keys()].sort();
  }

  /** Whether a dentry's folder has another file of the same name. */
  isReplaced(dentry: TypedObject): boolean {
    const other = this.folder(required(dentry, "d_parent")).names.get(dentry.text("d_name.name"));
    return other !== undefined && other.integer("d_inode") !== 0n;
  }

  private folder(dentry: TypedObject): { names: Map<string, TypedObject>; isWhole: boolean } {
    return this.folders.getOrInsertComputed(dentry.address, () => {
      let isWhole = true;
      const names = cachedNames(dentry, (gap) => {
        isWhole = false;
        this.onGap(gap);
      });
      return { names, isWhole };
    });
  }

  private child({ mount, dentry: folder }: Location, name: string): Lookup {
    const { names, isWhole } = this.folder(folder);
    const dentry = names.get(name);
    if (!dentry) return isWhole && livesInMemory(required(folder, "d_inode")) ? "absent" : "uncached";
    if (dentry.integer("d_inode") === 0n) return "absent";
    let found = { mount, dentry };
    for (const crossed = new Set<bigint>(); !crossed.has(found.mount.address); ) {
      crossed.add(found.mount.address);
      const above = this.mountedOn(found.mount).get(found.dentry.address);
      if (above) found = { mount: above, dentry: required(above, "mnt.mnt_root") };
    }
    return found;
  }

  private mountedOn(mount: TypedObject): Map<bigint, TypedObject> {
    return this.mounts.getOrInsertComputed(mount.address, () => {
      const children = listEntries(mount.member("mnt_mounts"), "mount", "mnt_child", this.onGap);
      return new Map(children.map((child) => [child.integer("mnt_mountpoint"), child]));
    });
  }
}

/**
 * The layer's inode, which has the pages of a file of overlayfs. That is a module, whose types the kernel's BTF lacks. In
 * `struct ovl_inode` the upper dentry follows the inode, and then the lower file in one of three forms, so each must prove itself.
 */
function layerInode(inode: TypedObject): TypedObject | undefined {
  const word = (address: bigint, index: number): bigint =>
    inode.program.object("u64", address + BigInt(8 * index)).integer();
  const inodeOf = (dentry: bigint): TypedObject => required(inode.program.object("dentry", dentry), "d_inode");
  const end = inode.address + BigInt(inode.size);
  const forms = [
    () => inodeOf(word(end, 0)),
    () => inodeOf(word(word(end, 1), 2)),
    () => inodeOf(word(end, 2)),
    () => inode.program.object("inode", word(end, 1)),
  ];
  const isSame = (other: TypedObject): boolean =>
    other.address !== inode.address &&
    other.integer("i_size") === inode.integer("i_size") &&
    other.integer("i_mode") === inode.integer("i_mode") &&
    fileTime(other, "m") === fileTime(inode, "m");
  const ignore: OnGap = () => {};
  return forms
    .values()
    .map((form) => orGap("", ignore, () => (isSame(form()) ? form() : undefined)))
    .find(Boolean);
}

/** The contents of a small file, with zeroes for the pages that are not in memory. What is missing is a gap. */
export function cachedBytes(
  kernel: LinuxKernel,
  file: TypedObject,
  path: string,
  onGap: OnGap,
): { bytes: Buffer; isWhole: boolean } {
  const size = file.number("i_size");
  if (size === 0 || inodeType(file) !== "REG") return { bytes: Buffer.alloc(0), isWhole: true };
  const inode = filesystemName(required(file, "i_sb")) === "overlay" ? layerInode(file) : file;
  if (size < 0 || size > limits.linux_text_file_bytes) {
    onGap(`${path} was not read: its ${size} bytes pass the limit linux_text_file_bytes.`);
    return { bytes: Buffer.alloc(0), isWhole: false };
  }
  const bytes = Buffer.alloc(size);
  const pageSize = Number(kernel.pageSize);
  let absent = pageCount(kernel, file);
  for (const { index, physical } of inode ? cachedPages(kernel, inode, onGap) : []) {
    const read = physical === undefined ? undefined : kernel.physical.read(physical, pageSize);
    if (!read || read.fault) continue;
    bytes.set(read.bytes.subarray(0, size - index * pageSize), index * pageSize);
    absent--;
  }
  if (absent > 0) onGap(`${absent} of the ${pageCount(kernel, file)} pages of ${path} are not in memory.`);
  return { bytes, isWhole: absent === 0 };
}

/** The whole lines of a small text file that are in memory. */
export function cachedLines(kernel: LinuxKernel, file: TypedObject, path: string, onGap: OnGap): string[] {
  const { bytes, isWhole } = cachedBytes(kernel, file, path, onGap);
  const lines = bytes.length > 0 ? bytes.toString().split("\n") : [];
  return lines.map((line) => (!isWhole && line.includes("\0") ? "" : line));
}
