import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./folders";
import { cached, linuxTruth } from "./images";

// Patterns, since Debian drops a kernel's packages some time after it replaces them.
const RECIPES = {
  newest: () => ({ suite: "trixie-backports", kernel: "*-cloud-amd64" }),
  "6.12-la57": () => ({ kernel: "6.12.*-cloud-amd64", cpu: "max", cpus: 2, kdump: "memory" }),
  large: () => ({ kernel: "6.12.*-cloud-amd64", ram: 4608, cpus: 2 }),
  // With the kernel below 4 GiB, where KASLR may or may not put it, the last page of RAM is a table of the direct map.
  busy: () => ({ kernel: "6.12.*-cloud-amd64", ram: 3584, fill: 700, cpu: "qemu64,+pdpe1gb", append: "nokaslr" }),
  // The shared image's own kernel, so that Volatility has symbols for it.
  filled: () => ({ kernel: linuxTruth("6.1").kernel.release, ram: 2048, fill: 1500 }),
};

/** What `capture` runs, for `testWith`. */
export const CAPTURE_PROGRAMS = ["qemu-system-x86_64", "busybox", "cpio", "gcc", "jq", "socat", "apt-get"];

/** The captures that are too slow to make unless PAGEWALK_TEST_CAPTURES names them. */
export const CHOSEN_CAPTURES = process.env.PAGEWALK_TEST_CAPTURES?.split(",").filter(Boolean) ?? [];

export const isRecipe = (name) => Object.hasOwn(RECIPES, name);

/** One for each compression that QEMU was built with. */
const kdumpsIn = (folder) =>
  readdirSync(folder)
    .filter((name) => name.includes(".kdump-"))
    .map((name) => join(folder, name));

/** What test/support/capture/capture-linux-image wrote in a folder. */
export const captureIn = (folder) => ({
  elf: join(folder, "memory.elf"),
  raw: join(folder, "memory.raw"),
  kdumps: kdumpsIn(folder),
  truth: JSON.parse(readFileSync(join(folder, "truth.json"), "utf8")),
});

/** A capture of an emulated machine, by recipe. Its first use takes a minute or more. */
export function capture(name) {
  const folder = cached(`capture-${name}`, (out) => {
    const options = { ...RECIPES[name](), seed: name.replaceAll(".", "_"), out };
    const flags = Object.entries(options).flatMap(([option, value]) => [`--${option}`, String(value)]);
    const { success, stderr } = Bun.spawnSync([join(root, "test/support/capture/capture-linux-image"), ...flags]);
    if (!success) throw new Error(`The capture ${name} failed:\n${stderr}`);
  });
  return captureIn(folder);
}

export const NEWEST_SERVER = "newest-server";

/** A Debian server on the newest kernel, before and after inert stand-ins. Its first use needs root and takes 15 minutes. */
export function newestServer() {
  const folder = cached(`capture-${NEWEST_SERVER}`, (out) => {
    const { success, stderr } = Bun.spawnSync([join(root, "test/support/capture/server/capture-server"), out]);
    if (!success) throw new Error(`The capture ${NEWEST_SERVER} failed:\n${stderr}`);
  });
  const state = (name) => ({
    elf: join(folder, `${name}.elf`),
    truth: JSON.parse(readFileSync(join(folder, `${name}.truth.json`), "utf8")),
  });
  const acquired = { lime: join(folder, "planted.lime"), avml: join(folder, "planted.avml") };
  return { clean: state("clean"), planted: { ...state("planted"), kdumps: kdumpsIn(folder), ...acquired } };
}
