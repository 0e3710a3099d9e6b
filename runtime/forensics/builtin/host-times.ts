// The moments against which a file's age is judged.
import { hostRoot, type Location, PathWalker } from "../../kernel/dentries";
import { fileTime, isoTime, livesInMemory } from "../../kernel/inodes";
import { type LinuxKernel, type OnGap, orGap, required } from "../../kernel/kernel";
import { bootTime, forEachProcess, isKernelThread, startTime, timekeeper } from "../../kernel/tasks";
import { type HostTimes, timeOf } from "../triage/checks/ages";

const PACKAGE_DATABASES = `/var/lib/dpkg/status /var/lib/rpm/rpmdb.sqlite /var/lib/rpm/Packages /var/lib/rpm/Packages.db
  /usr/lib/sysimage/rpm/rpmdb.sqlite /usr/lib/sysimage/rpm/Packages.db /var/lib/pacman/local /lib/apk/db/installed`.split(
  /\s+/,
);
const CLOUD_INIT_RESULTS = ["/run/cloud-init/result.json", "/var/lib/cloud/instance/boot-finished"];

const lastChange = (walker: PathWalker, root: Location, paths: readonly string[]): string | undefined =>
  paths
    .flatMap((path) => walker.inode(root, path) ?? [])
    .flatMap((inode) => fileTime(inode, "c") ?? [])
    .sort()
    .at(-1);

export const packagesChanged = (walker: PathWalker, root: Location): string | undefined =>
  lastChange(walker, root, PACKAGE_DATABASES);

/** Longer than an emulated machine takes to start. */
const UNPACKING_MS = 5 * 60_000;

/** An initramfs is unpacked after the boot time, but before any process besides the first starts. */
function unpackedBy(kernel: LinuxKernel, root: Location, onGap: OnGap): string | undefined {
  if (!livesInMemory(required(root.dentry, "d_inode"))) return undefined;
  const boot = bootTime(kernel);
  const [second] = forEachProcess(kernel, onGap).filter((task) => !isKernelThread(task) && task.number("tgid") !== 1);
  return second && isoTime(Math.min(timeOf(startTime(second, boot)), Number(boot / 1_000_000n) + UNPACKING_MS));
}

export function readHostTimes(kernel: LinuxKernel, onGap: OnGap): HostTimes {
  const clock = orGap("The clock", onGap, () => {
    const [boot, now] = [Number(bootTime(kernel) / 1_000_000n), timekeeper(kernel).number("xtime_sec") * 1000];
    return { boot_time: isoTime(boot), capture_time: isoTime(now), uptime_seconds: Math.round((now - boot) / 1000) };
  });
  const [root, walker] = [hostRoot(kernel, onGap), new PathWalker(onGap)];
  return {
    ...clock,
    packages_changed: root && orGap("The package database", onGap, () => packagesChanged(walker, root)),
    provisioned: root && orGap("cloud-init's result", onGap, () => lastChange(walker, root, CLOUD_INIT_RESULTS)),
    unpacked: root && orGap("The root folder", onGap, () => unpackedBy(kernel, root, onGap)),
  };
}

const known = new WeakMap<LinuxKernel, HostTimes>();

/** For context alone. The `host` plugin tells what cannot be read. */
export const hostTimes = (kernel: LinuxKernel): HostTimes =>
  known.getOrInsertComputed(kernel, () => readHostTimes(kernel, () => {}));
