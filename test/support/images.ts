import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./folders";
import { exclusively } from "./lock";
import { shared } from "./shared";

/** A path in the folder for what is slow to make, which lasts between runs. `make` writes it at the path it is given. */
export function cached(name, make) {
  const path = join(root, "test/.cache", name);
  if (existsSync(path)) return path;
  exclusively(path, () => {
    if (existsSync(path)) return;
    const draft = `${path}.${process.pid}`;
    make(draft);
    renameSync(draft, path);
  });
  return path;
}

function unpacked(name, packed) {
  return cached(name, (path) => {
    const unpack = Bun.spawnSync(["xz", "-dc", shared(packed)], { stdout: Bun.file(path) });
    if (!unpack.success) throw new Error(`xz failed: ${unpack.stderr}`);
  });
}

/** The unpacked shared capture of this kernel, `6.1` or `5.10`. */
export const linuxImage = (kernel = "6.1") => unpacked(`linux-${kernel}.elf`, `linux-images/${kernel}/memory.elf.xz`);

/** The unpacked shared capture of a Debian server, `clean` or `planted` with stand-ins for an intrusion. */
export const serverImage = (state) => unpacked(`server-${state}.elf`, `linux-images/server/${state}.elf.xz`);

/** What that server said about itself when it was captured. */
export const serverTruth = (state) =>
  JSON.parse(
    readFileSync(unpacked(`server-${state}.truth.json`, `linux-images/server/${state}.truth.json.xz`), "utf8"),
  );

/** The 5.10 capture with every BTF header wiped, so that no symbols can be built from it. */
export const imageWithoutBtf = () =>
  cached("linux-5.10-without-btf.elf", (path) => {
    const bytes = readFileSync(linuxImage("5.10"));
    const header = Buffer.from("9feb010018000000", "hex");
    for (let at = bytes.indexOf(header); at >= 0; at = bytes.indexOf(header, at)) bytes.fill(0, at, at + header.length);
    writeFileSync(path, bytes);
  });

export const linuxTruth = (kernel = "6.1") =>
  JSON.parse(readFileSync(shared(`linux-images/${kernel}/truth.json`), "utf8"));

export const LINUX_SYMBOLS = shared("linux-images/6.1/reference-isf.json.xz");
export const WINDOWS_SYMBOLS = shared("windows/symbols/windows");
