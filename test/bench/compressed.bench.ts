import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { gcore } from "../support/cores";
import { startProcess } from "../support/fixtures";
import { binary } from "../support/server";
import { medians, output, timed } from "./measure";
import { ms } from "./report";

/** 1 GiB in thirds: a real program's bytes, noise and zeroes. */
const FILL = `import os, sys
third = 2**30 // 3
code = open(sys.executable, "rb").read()
kept = [code * (third // len(code) + 1), os.urandom(third), b"\\0" * third]
print("ready", flush=True)
input()`;

/** A virtual machine may give free pages back to its host. The second of two runs gets those that the first freed. */
const warmed = (measure) => () => measure().then(measure);

export default async function (report) {
  await using python = startProcess(["/usr/bin/python3", "-c", FILL]);
  await python.readLine();
  const core = gcore(python.pid);
  await python.writeLine();
  await output(["zstd", "-q", "-T0", core]);
  const open = (path) => () =>
    timed(async () => assert.match(await output([binary(), "modules", "--core-path", path]), /libc/));
  async function peer() {
    const time = await timed(() => output(["zstd", "-qd", `${core}.zst`, "-o", `${core}.out`]));
    rmSync(`${core}.out`);
    return time;
  }
  const { plain, packed, zstd } = await medians(
    { plain: open(core), packed: warmed(open(`${core}.zst`)), zstd: warmed(peer) },
    7,
  );
  for (const path of [core, `${core}.zst`]) rmSync(path);
  report.heading("Opening a 1 GiB zstd core, as whole commands");
  report.table(["`pagewalk modules`, plain", "The same, compressed", "`zstd -d`"], [[ms(plain), ms(packed), ms(zstd)]]);
  report.targets([{ name: "Time added, against `zstd -d`", value: (packed - plain) / zstd, atMost: 1.3 }]);
}
