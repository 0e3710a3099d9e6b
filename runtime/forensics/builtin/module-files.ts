// The files of the modules that were added to a kernel's own, as by DKMS, akmods or a vendor's package.
import { cachedBytes, hostRoot, PathWalker } from "../../kernel/dentries";
import { inodeType } from "../../kernel/files";
import { fileTime } from "../../kernel/inodes";
import { type LinuxKernel, type OnGap, orGap } from "../../kernel/kernel";
import { baseName } from "../triage/checks/paths";

export interface ModuleFile {
  readonly path: string;
  readonly change_time?: string;
}

const ADDED_FOLDERS = ["updates", "extra", "weak-updates", "misc"];
const ENDING = String.raw`\.ko(?:\.(?:gz|xz|zst))?`;
const MODULE_FILE = new RegExp(`${ENDING}$`);
/** A value in depmod's index is a big-endian priority in four bytes, the module's path and a colon. */
const INDEXED = new RegExp(
  String.raw`(?<=\0\0[^]{2})(?:${ADDED_FOLDERS.join("|")})/[\w/.+-]{1,255}${ENDING}(?=:)`,
  "g",
);
const DEEPEST = 6;
/** More than any machine has, and damaged folders may hold each other. */
const MOST_NAMES = 4096;

/** Debian puts a driver's branch into its file's name, as in nvidia-current-drm.ko. */
const moduleNameOf = (path: string): string =>
  baseName(path)
    .replace(MODULE_FILE, "")
    .replace(/-(current|tesla|legacy)(-open|-\d+(xx)?){0,2}(?=-|$)/, "")
    .replaceAll("-", "_");

/** A file can only excuse its module, so what cannot be read is no gap. */
const ignore: OnGap = () => {};

/** By the module's name. One that the initramfs loaded is known only from depmod's index, which udev keeps mapped. */
export function addedModuleFiles(kernel: LinuxKernel): Map<string, ModuleFile> {
  const files = new Map<string, ModuleFile>();
  orGap("", ignore, () => {
    const [root, walker] = [hostRoot(kernel, ignore), new PathWalker(ignore)];
    if (!root) return;
    const top = `/lib/modules/${kernel.global("init_uts_ns", "uts_namespace").text("name.release")}`;
    const index = walker.inode(root, `${top}/modules.dep.bin`);
    if (index) {
      const change_time = fileTime(index, "c");
      for (const [path] of cachedBytes(kernel, index, "", ignore).bytes.toString("latin1").matchAll(INDEXED))
        files.set(moduleNameOf(path), { path: `${top}/${path}`, change_time });
    }
    const pending = ADDED_FOLDERS.map((name) => ({ path: `${top}/${name}`, depth: 0 }));
    for (const { path, depth } of pending) {
      const inode = walker.inode(root, path);
      const type = inode && inodeType(inode);
      if (inode && type === "REG" && MODULE_FILE.test(path))
        files.set(moduleNameOf(path), { path, change_time: fileTime(inode, "c") });
      if (type !== "DIR" || depth === DEEPEST) continue;
      for (const name of walker.list(root, path).slice(0, MOST_NAMES - pending.length))
        pending.push({ path: `${path}/${name}`, depth: depth + 1 });
    }
  });
  return files;
}
