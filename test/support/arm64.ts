// arm64 programs, and their cores as a real kernel and as qemu-user write them.
import {
  closeSync,
  cpSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { basename, join } from "node:path";
import { fixture } from "./fixtures";
import { root, scratchFolder } from "./folders";
import { cached } from "./images";
import { testWith } from "./needs";

export const SYSROOT = "/usr/aarch64-linux-gnu";
const LIBRARIES = ["ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"];
/** In the order of loading. A kernel has some of them built in. */
const MODULES = ["virtio_ring", "virtio", "virtio_mmio", "virtio_blk"];

export const testOnArm64 = testWith(
  "aarch64-linux-gnu-g++",
  "qemu-aarch64",
  "qemu-system-aarch64",
  "gdb-multiarch",
  "cpio",
);

export const arm64Program = (file, ...flags) =>
  fixture(file, flags, [`aarch64-linux-gnu-${file.endsWith(".cpp") ? "g++" : "gcc"}`, "-g", "-w", "-pthread"]);

function run(argv, options = {}) {
  const { success, stdout, stderr } = Bun.spawnSync(argv, options);
  if (!success) throw new Error(`${argv.join(" ")} failed:\n${stdout}${stderr}`);
  return stdout;
}

const kernelFolder = (pattern, suite) =>
  cached(`arm64-kernel-${pattern.replace(/\W/g, "")}`, (cwd) => {
    mkdirSync(cwd);
    run([join(root, "test/support/capture/fetch-kernel"), pattern, suite], { cwd });
    const unpack =
      'for deb in *.deb; do dpkg-deb --fsys-tarfile "$deb" | tar x --wildcards "*/vmlinuz*" "*/virtio*.ko*"; rm "$deb"; done';
    run(["sh", "-ec", unpack], { cwd });
  });

/**
 * Runs each job under Debian's kernel, on a processor with pointer authentication, and returns the paths of the cores
 * by the jobs' names. A job is `{ argv, signal }`, and gets that signal once it sleeps. Files keep their paths.
 */
export function kernelCores(jobs, { pattern = "6.1.*-cloud-arm64", suite = "" } = {}) {
  const kernel = kernelFolder(pattern, suite);
  const find = (glob) => [...new Bun.Glob(glob).scanSync({ cwd: kernel, absolute: true })];
  const folder = scratchFolder("arm64");
  const guest = join(folder, "guest");
  const list = Object.values(jobs);
  const files = list.flatMap(({ argv, files = [] }) => [argv[0], ...files]);
  for (const name of ["dev", "proc", "cores", "modules", "tmp"]) mkdirSync(join(guest, name), { recursive: true });
  for (const path of new Set([...files, ...LIBRARIES.map((name) => join(SYSROOT, "lib", name))]))
    cpSync(path, join(guest, path), { dereference: true });
  symlinkSync(join(SYSROOT, "lib"), join(guest, "lib"));
  for (const [at, name] of MODULES.entries())
    for (const path of find(`**/${name}.ko*`)) cpSync(path, join(guest, "modules", at + basename(path)));
  cpSync(arm64Program("arm64-init.c", "-static"), join(guest, "init"));
  writeFileSync(join(guest, "jobs"), list.map(({ argv, signal = 0 }) => `${[signal, ...argv].join("\t")}\n`).join(""));
  run(["sh", "-c", "find . | cpio -o -H newc --quiet >../initramfs"], { cwd: guest });

  const disk = join(folder, "disk");
  writeFileSync(disk, "");
  truncateSync(disk, 256 << 20);
  const log = run(
    [
      ...["qemu-system-aarch64", "-accel", "tcg", "-nic", "none", "-nographic", "-no-reboot", "-m", "1024"],
      ...[
        "-M",
        "virt",
        "-cpu",
        "max,pauth-impdef=on,sve=off",
        "-kernel",
        find("**/vmlinuz*")[0],
        "-initrd",
        "initramfs",
      ],
      ...["-append", "console=ttyAMA0 panic=-1 quiet cryptomgr.notests"],
      ...["-drive", "file=disk,format=raw,if=none,id=disk", "-device", "virtio-blk-device,drive=disk"],
    ],
    { cwd: folder, timeout: 170_000 },
  );

  const pieces = readFileSync(disk);
  const names = Object.keys(jobs);
  const cores = {};
  for (let at = 0; pieces.readBigUInt64LE(at) > 0n; ) {
    const [job, offset, length] = [0, 8, 16].map((field) => Number(pieces.readBigUInt64LE(at + field)));
    const name = names[job - 1];
    const file = openSync(join(folder, `${job}.core`), name in cores ? "r+" : "w");
    cores[name] = join(folder, `${job}.core`);
    if (length > 0) writeSync(file, pieces, at + 24, length, offset);
    else ftruncateSync(file, offset);
    closeSync(file);
    at += 24 + length;
  }
  const missing = names.filter((name) => !(name in cores));
  if (missing.length > 0) throw new Error(`No core of ${missing}:\n${log}`);
  return cores;
}

/** It has no list of files, no `siginfo_t` and no thread pointers. The emulator's own core is kept small. */
export function emulatorCore(argv, flags = []) {
  const cwd = scratchFolder("qemu");
  const script = 'ulimit -c unlimited; echo 0 >/proc/self/coredump_filter; exec "$@"';
  Bun.spawnSync(
    [
      "sh",
      "-c",
      script,
      "sh",
      "qemu-aarch64",
      "-cpu",
      "max,pauth-impdef=on",
      "-s",
      "1M",
      "-L",
      SYSROOT,
      ...flags,
      ...argv,
    ],
    { cwd },
  );
  const name = readdirSync(cwd).find((file) => file.startsWith("qemu_"));
  if (!name) throw new Error(`${argv.join(" ")} left no core`);
  return join(cwd, name);
}
