import assert from "node:assert/strict";
import { join } from "node:path";
import { startDumpable } from "../support/cores";
import { root } from "../support/folders";
import { condaPython, pystack } from "../support/pythons";
import { binary } from "../support/server";
import { medians, output, timed } from "./measure";
import { ms } from "./report";

const PYTHONS = { "Debian's 3.11": () => "/usr/bin/python3", "conda-forge's 3.14": () => condaPython("3.14") };

const whole = (argv) => () => timed(async () => assert.match(await output(argv), /through_c/));

export default async function (report) {
  const results = [];
  for (const [name, python] of Object.entries(PYTHONS)) {
    await using program = startDumpable([python(), join(root, "test/fixtures/stacks/scripts.py")]);
    await program.readLine();
    const core = await program.dump();
    const peer = [...pystack(), "core", core, python()];
    const contenders = {
      own: whole([binary(), "backtrace", "--core-path", core, "--max-frames", 4096]),
      native: whole([...peer, "--native-all"]),
      plain: whole(peer),
    };
    results.push({ name, ...(await medians(contenders, 15)) });
  }
  report.heading("A Python core of 10 threads to its stacks, as whole commands");
  report.table(
    ["Python", "`pagewalk backtrace`", "`pystack core --native-all`", "`pystack core`, with no native frames"],
    results.map(({ name, own, native, plain }) => [name, ms(own), ms(native), ms(plain)]),
  );
  report.targets(
    results.flatMap(({ name, own, native, plain }) => [
      // The lead on conda-forge's build is smaller than the noise between runs.
      { name: `Time against pystack --native-all: ${name}`, value: own / native, atMost: 1.15 },
      { name: `Time against pystack --native-all: ${name}`, value: own / native, atMost: 1, goal: true },
      // Starting the binary and opening the core takes about as long as the whole of plain pystack.
      { name: `Time against plain pystack: ${name}`, value: own / plain, atMost: 1, goal: true },
    ]),
  );
}
