import { hostRoot, PathWalker } from "../../../kernel/dentries";
import { fileTime, isoTime } from "../../../kernel/inodes";
import { type LinuxKernel, type OnGap, orGap } from "../../../kernel/kernel";
import { bootTime, timekeeper } from "../../../kernel/tasks";
import { builtinPlugin } from "../plugin";

/** By their bits, in Documentation/admin-guide/tainted-kernels.rst. */
const TAINTS = `PROPRIETARY_MODULE FORCED_MODULE CPU_OUT_OF_SPEC FORCED_RMMOD MACHINE_CHECK BAD_PAGE USER DIE
  OVERRIDDEN_ACPI_TABLE WARN CRAP FIRMWARE_WORKAROUND OOT_MODULE UNSIGNED_MODULE SOFTLOCKUP LIVEPATCH AUX RANDSTRUCT TEST
  FWCTL`.split(/\s+/);

const PACKAGE_DATABASES = `/var/lib/dpkg/status /var/lib/rpm/rpmdb.sqlite /var/lib/rpm/Packages /var/lib/rpm/Packages.db
  /var/lib/pacman/local /lib/apk/db/installed`.split(/\s+/);

function packagesChanged(kernel: LinuxKernel, onGap: OnGap): string | undefined {
  const [root, walker] = [hostRoot(kernel, onGap), new PathWalker(onGap)];
  const inodes = root ? PACKAGE_DATABASES.flatMap((path) => walker.inode(root, path) ?? []) : [];
  return inodes
    .flatMap((inode) => fileTime(inode, "c") ?? [])
    .sort()
    .at(-1);
}

export const plugin = builtinPlugin("host", function* ({ kernel, onGap }) {
  const names = kernel.global("init_uts_ns", "uts_namespace").member("name");
  const taint = kernel.global("tainted_mask", "u32").number();
  const bits = Array.from({ length: 32 }, (_, bit) => bit).filter((bit) => (taint >>> bit) & 1);
  const times = orGap("The clock", onGap, () => {
    const [boot, now] = [Number(bootTime(kernel) / 1_000_000n), timekeeper(kernel).number("xtime_sec") * 1000];
    return { boot_time: isoTime(boot), capture_time: isoTime(now), uptime_seconds: Math.round((now - boot) / 1000) };
  });
  yield {
    hostname: names.text("nodename"),
    release: names.text("release"),
    version: names.text("version"),
    machine: names.text("machine"),
    ...times,
    packages_changed: orGap("The package database", onGap, () => packagesChanged(kernel, onGap)),
    taint,
    taints: bits.map((bit) => TAINTS[bit] ?? `BIT_${bit}`).join(",") || undefined,
  };
});
