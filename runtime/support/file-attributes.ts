// What a file extracted from a target keeps besides its bytes.
import { fchmodSync, futimesSync } from "node:fs";

export interface FileAttributes {
  readonly mode: number;
  readonly uid: number;
  readonly gid: number;
  /** In milliseconds since 1970. */
  readonly modified: number;
  readonly accessed: number;
}

/** Never setuid, setgid or sticky, since a target's file must not gain the analyst's rights; and its owner can read it. */
export const safeMode = ({ mode }: FileAttributes): number => (mode & 0o777) | 0o400;

/** The owner stays whoever saved it. Returns false if the file system refuses, as FAT may. */
export function applyAttributes(fd: number, attributes: FileAttributes): boolean {
  try {
    futimesSync(fd, new Date(attributes.accessed), new Date(attributes.modified));
    fchmodSync(fd, safeMode(attributes));
    return true;
  } catch {
    return false;
  }
}
