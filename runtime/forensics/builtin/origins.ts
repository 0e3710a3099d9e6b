// Where a program, library or script came from, as far as its inode and folder tell.
import type { Location, PathWalker } from "../../kernel/dentries";
import { fileTime, nanosecondsOf } from "../../kernel/inodes";
import { type LinuxKernel, required } from "../../kernel/kernel";
import type { TypedObject } from "../../memory/object";
import { type DatedFile, timeOf } from "../triage/checks/ages";
import { isPackagePath, isScratchPath } from "../triage/checks/paths";
import { hostTimes, packagesChanged } from "./host-times";

/** A package's files belong to root, and keep the time of its build, in whole seconds. */
export const isFromPackage = (inode: TypedObject): boolean =>
  inode.integer("i_uid") === 0n && nanosecondsOf(inode, "m") === 0;

export const datesOf = (inode: TypedObject): DatedFile => ({
  change_time: fileTime(inode, "c"),
  from_package: isFromPackage(inode),
});

/** A database that was written stays cached for about this long. */
const CACHED_MS = 24 * 3600 * 1000;

/** Whether a package manager may have run since then, on the host or in the container whose `root` is given. */
export function mayHaveInstalledSince(
  kernel: LinuxKernel,
  time: string | undefined,
  root: Location,
  walker: PathWalker,
): boolean {
  const [host, then] = [hostTimes(kernel), timeOf(time)];
  if (!(then > timeOf(host.boot_time))) return true;
  if ([host.packages_changed, packagesChanged(walker, root)].some((changed) => timeOf(changed) >= then)) return true;
  return host.packages_changed === undefined && timeOf(host.capture_time) - then > CACHED_MS;
}

/** pip, npm and gem remove a version's whole folder, and date their files as they write them. */
const LANGUAGE_PACKAGE = /\/((site|dist)-packages|node_modules|gems)\//;

/** Of a deleted `struct file`. Where anyone can write, a new file of the same name says nothing. */
export function wasUpgraded(kernel: LinuxKernel, file: TypedObject, path: string, walker: PathWalker): boolean {
  if (isScratchPath(path) || path.startsWith("/memfd:")) return false;
  if (LANGUAGE_PACKAGE.test(path) || walker.isReplaced(required(file, "f_path.dentry"))) return true;
  const [inode, mount] = [required(file, "f_inode"), required(file, "f_path.mnt")];
  const root = { mount: mount.containerOf("mount", "mnt"), dentry: required(mount, "mnt_root") };
  // cp -p dates a copy as a package does. The last change of a deleted file is its deletion.
  return (
    isPackagePath(path) && isFromPackage(inode) && mayHaveInstalledSince(kernel, fileTime(inode, "c"), root, walker)
  );
}

const [S_IWOTH, S_ISVTX] = [0o2, 0o1000];

/**
 * Whether every account can write to a folder above a file, within its mount. The root says nothing, since a tmpfs starts
 * so; nor does a tree in which the files are open to all too, as after `chmod -R 777` or on FAT.
 */
export function inSharedFolder(file: TypedObject, mountRoot: TypedObject, path: string): true | undefined {
  if (isPackagePath(path)) return undefined;
  const modeOf = (dentry: TypedObject): number => dentry.follow("d_inode")?.number("i_mode") ?? 0;
  const wanted = modeOf(file) & S_IWOTH ? S_IWOTH | S_ISVTX : S_IWOTH;
  let dentry = file;
  for (let above = path.split("/").length - 2; above > 0 && dentry.address !== mountRoot.address; above--) {
    dentry = required(dentry, "d_parent");
    if ((modeOf(dentry) & wanted) === wanted) return true;
  }
  return undefined;
}

export const isOpenInSharedFolder = (file: TypedObject, path: string): true | undefined =>
  inSharedFolder(required(file, "f_path.dentry"), required(required(file, "f_path.mnt"), "mnt_root"), path);
