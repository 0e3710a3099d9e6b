// Where a program, library or script came from, as far as its inode and folder tell.
import type { PathWalker } from "../../kernel/dentries";
import { nanosecondsOf } from "../../kernel/inodes";
import { required } from "../../kernel/kernel";
import type { TypedObject } from "../../memory/object";
import { isPackagePath, isScratchPath } from "../triage/checks/paths";

/** A package's files belong to root, and keep the time of its build, in whole seconds. */
export const isFromPackage = (inode: TypedObject): boolean =>
  inode.integer("i_uid") === 0n && nanosecondsOf(inode, "m") === 0;

/** pip, npm and gem remove a version's whole folder, and date their files as they write them. */
const LANGUAGE_PACKAGE = /\/((site|dist)-packages|node_modules|gems)\//;

/** Of a deleted `struct file`. Where anyone can write, a new file of the same name says nothing. */
export function wasUpgraded(file: TypedObject, path: string, walker: PathWalker): boolean {
  if (isScratchPath(path) || path.startsWith("/memfd:")) return false;
  if (LANGUAGE_PACKAGE.test(path) || (isPackagePath(path) && isFromPackage(required(file, "f_inode")))) return true;
  return walker.isReplaced(required(file, "f_path.dentry"));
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
