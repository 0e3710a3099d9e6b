// systemd's services: when one was defined, and whether a process is the installed work of one.
import { hostRoot, PathWalker } from "../../kernel/dentries";
import { filePath } from "../../kernel/files";
import { fileTime } from "../../kernel/inodes";
import { type LinuxKernel, type OnGap, orGap, required } from "../../kernel/kernel";
import { cgroupOf, containerIdIn } from "../../kernel/namespaces";
import { findTask, forEachProcess, memoryOf } from "../../kernel/tasks";
import type { TypedObject } from "../../memory/object";
import { ageOf } from "../triage/checks/ages";
import { DELETED, isPackagePath } from "../triage/checks/paths";
import { hostTimes } from "./host-times";
import { invocationOf } from "./interpreters";
import { datesOf, isFromPackage, wasUpgraded } from "./origins";

/** In the order in which systemd searches them. */
export const UNIT_FOLDERS = [
  "/run/systemd/transient",
  "/etc/systemd/system",
  "/run/systemd/system",
  "/usr/local/lib/systemd/system",
  "/lib/systemd/system",
  "/usr/lib/systemd/system",
];

export const unitIn = (cgroup = ""): string | undefined => /\/([^/]+\.service)$/.exec(cgroup)?.[1];

/** Undefined if it is not cached, and so was not written lately. */
function unitFile(
  kernel: LinuxKernel,
  unit: string,
  walker: PathWalker,
  onGap: OnGap,
): { folder: string; inode: TypedObject } | undefined {
  const root = hostRoot(kernel, onGap);
  for (const name of new Set([unit, unit.replace(/@.*/s, "@.service")])) {
    for (const folder of UNIT_FOLDERS) {
      const inode = root && walker.inode(root, `${folder}/${name}`);
      if (inode) return { folder, inode };
    }
  }
  return undefined;
}

/** When a process's service was defined, unless a package did that. */
export function unitChanged(
  kernel: LinuxKernel,
  task: TypedObject,
  walker: PathWalker,
  onGap: OnGap,
): string | undefined {
  const unit = unitIn(cgroupOf(task, onGap));
  const file = unit ? unitFile(kernel, unit, walker, onGap) : undefined;
  return !file || (isPackagePath(file.folder) && isFromPackage(file.inode)) ? undefined : fileTime(file.inode, "c");
}

/** This can only excuse a process, so what cannot be read is no gap. */
const ignore: OnGap = () => {};
/** A supervisor, its agent, and that one's plugin. */
const MOST_GENERATIONS = 4;

const isInstalled = (kernel: LinuxKernel, inode: TypedObject): boolean =>
  isFromPackage(inode) && ageOf(datesOf(inode), hostTimes(kernel)) !== "new";

/** Vendors' packages install into /opt. */
function runsPackagedProgram(kernel: LinuxKernel, task: TypedObject, walker: PathWalker): boolean {
  const file = memoryOf(task, ignore)?.follow("exe_file");
  if (!file) return false;
  const [path, inode] = [filePath(kernel, file), required(file, "f_inode")];
  if (!(isPackagePath(path) || path.startsWith("/opt/")) || invocationOf(path, () => [path])) return false;
  return path.endsWith(DELETED)
    ? isFromPackage(inode) && wasUpgraded(kernel, file, path, walker)
    : isInstalled(kernel, inode);
}

function installedService(kernel: LinuxKernel, task: TypedObject, walker: PathWalker): string | undefined {
  const cgroup = cgroupOf(task, ignore) ?? "";
  const unit = unitIn(cgroup);
  if (!unit || cgroup.startsWith("/user.slice/") || containerIdIn(cgroup)) return undefined;
  const file = unitFile(kernel, unit, walker, ignore);
  if (file && !(isPackagePath(file.folder) && isInstalled(kernel, file.inode))) return undefined;
  // An orphan stays in its cgroup, so the line must lead to the service's first process, and not only to pid 1.
  const first = forEachProcess(kernel, ignore).find((one) => one.integer("cgroups") === task.integer("cgroups"));
  let at = task;
  for (let step = 0; step < MOST_GENERATIONS && runsPackagedProgram(kernel, at, walker); step++) {
    const parent = required(required(at, "real_parent"), "group_leader");
    if (at.address === first?.address) return parent.number("tgid") === 1 ? unit : undefined;
    at = parent;
  }
  return undefined;
}

/**
 * Gives the package's service that started a process through packages' programs alone, with no shell or interpreter among them,
 * unless one of them or the unit is new.
 */
export function serviceFinder(kernel: LinuxKernel): (pid: number | undefined) => string | undefined {
  const [walker, known] = [new PathWalker(ignore), new Map<number, string | undefined>()];
  const find = (pid: number): string | undefined =>
    orGap("", ignore, () => {
      const task = findTask(kernel, pid);
      return task && installedService(kernel, task, walker);
    });
  return (pid) => (pid === undefined ? undefined : known.getOrInsertComputed(pid, find));
}
