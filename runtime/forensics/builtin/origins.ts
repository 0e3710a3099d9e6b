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
