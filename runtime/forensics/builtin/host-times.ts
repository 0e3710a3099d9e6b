// The moments against which a file's age is judged.
import { hostRoot, type Location, PathWalker } from "../../kernel/dentries";
import { fileTime, isoTime } from "../../kernel/inodes";
import { type LinuxKernel, type OnGap, orGap } from "../../kernel/kernel";
import { bootTime, timekeeper } from "../../kernel/tasks";
import type { HostTimes } from "../triage/checks/ages";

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
  };
}

const known = new WeakMap<LinuxKernel, HostTimes>();

/** For context alone. The `host` plugin tells what cannot be read. */
export const hostTimes = (kernel: LinuxKernel): HostTimes =>
  known.getOrInsertComputed(kernel, () => readHostTimes(kernel, () => {}));
