import assert from "node:assert/strict";
import { gdbCore } from "../support/cores";
import { fixture } from "../support/fixtures";
import { binary } from "../support/server";
import { medians, output, timed } from "./measure";
import { ms } from "./report";

const SUBJECTS = {
  "C, null write in a thread": () => [fixture("crash/faults.c"), "null_write"],
  "C++, uncaught exception": () => [fixture("crash/faults.cpp"), "throw"],
  "python3, null read": () => ["/usr/bin/python3", "-c", "import ctypes; ctypes.string_at(8)"],
};

const whole = (argv, proof) => () => timed(async () => assert.match(await output(argv), proof));

export default async function (report) {
  const results = [];
  for (const [name, subject] of Object.entries(SUBJECTS)) {
    const argv = subject();
    const core = gdbCore(argv);
    const gdb = [
      "gdb",
      "-nx",
      "-batch",
      "-iex",
      "set debuginfod enabled off",
      "-ex",
      "thread apply all bt",
      argv[0],
      core,
    ];
    const own = whole([binary(), "crash_report", "--core-path", core], /null_dereference|uncaught_exception/);
    results.push({ name, ...(await medians({ own, peer: whole(gdb, /^#1 /m) }, 15)) });
  }
  report.heading("A core to its crash report, as whole commands");
  report.table(
    ["Core", "`pagewalk crash_report`", "gdb, `thread apply all bt`"],
    results.map(({ name, own, peer }) => [name, ms(own), ms(peer)]),
  );
  report.targets(
    results.map(({ name, own, peer }) => ({ name: `Time against gdb: ${name}`, value: own / peer, atMost: 1 })),
  );
}
