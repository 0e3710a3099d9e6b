import assert from "node:assert/strict";
import { join } from "node:path";
import { condaPackage } from "../support/conda";
import { startDumpable } from "../support/cores";
import { scratchFolder } from "../support/folders";
import { goProgram, NEWEST_GO } from "../support/go";
import { binary } from "../support/server";
import { medians, output, timed } from "./measure";
import { ms } from "./report";

const GOROUTINES = 10_000;

export default async function (report) {
  const program = goProgram(NEWEST_GO, "service");
  const script = join(scratchFolder("delve"), "commands");
  await Bun.write(script, "goroutines -t 64\nexit\n");
  const delve = [join(condaPackage("delve"), "bin/dlv"), "--allow-non-terminal-interactive", "--init", script];
  await using started = startDumpable([program, "wait", String(GOROUTINES)], {
    env: { GOTRACEBACK: "crash" },
    stderr: "ignore",
  });
  await started.readLine();
  const core = await started.dump();

  const whole = (argv, check) => () => timed(async () => check(await output(argv)));
  const { own, peer } = await medians(
    {
      own: whole([binary(), "backtrace", "--core-path", core, "--json"], (text) =>
        assert(JSON.parse(text).rows.some(({ count }) => count === GOROUTINES)),
      ),
      peer: whole([...delve, "core", program, core], (text) => assert(text.split("main.take").length > GOROUTINES)),
    },
    3,
  );
  report.heading("The stacks of 10,000 goroutines in a core, as whole commands");
  report.table(["`pagewalk backtrace`", "Delve, `goroutines -t`"], [[ms(own), ms(peer)]]);
  report.targets([{ name: "Time against Delve", value: own / peer, atMost: 1 }]);
}
