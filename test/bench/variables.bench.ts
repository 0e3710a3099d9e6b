import assert from "node:assert/strict";
import { join } from "node:path";
import { gdbCore } from "../support/cores";
import { root } from "../support/folders";
import { binary, startServer } from "../support/server";
import { childrenOf, medians, output, peakMib, timed } from "./measure";
import { ms } from "./report";

const SCRIPT = join(root, "test/fixtures/variables/deep.py");
const PYTHONS = { "python3-dbg, -Og": "/usr/bin/python3-dbg", "python3, -O3 with LTO": "/usr/bin/python3" };
const FRAMES = 1024;

const whole = (argv, proof) => () => timed(async () => assert.match(await output(argv), proof));

/** The peaks after every frame's variables, and after a search of every module for a name that none has. */
async function memoryOn(core) {
  await using server = await startServer();
  await server.call("backtrace", { core_path: core, locals: true, max_frames: FRAMES });
  assert.match(await server.fail("variables", { core_path: core, expression: "nonesuch" }), /nonesuch/);
  return { server: peakMib(server.pid), reader: Math.max(...childrenOf(server.pid).map(peakMib)) };
}

export default async function (report) {
  const results = [];
  for (const [name, python] of Object.entries(PYTHONS)) {
    const core = gdbCore([python, SCRIPT]);
    const gdb = (...settings) => {
      const early = ["set debuginfod enabled off", ...settings].flatMap((setting) => ["-iex", setting]);
      return whole(["gdb", "-nx", "-batch", ...early, "-ex", "thread apply all bt full", python, core], /tstate = /);
    };
    const own = whole(
      [binary(), "backtrace", "--core-path", core, "--locals", "--max-frames", FRAMES, "--json"],
      /"tstate"/,
    );
    const times = await medians({ own, peer: gdb(), bare: gdb("set auto-load off") }, 3);
    results.push({ name, ...times, ...(await memoryOn(core)) });
  }
  report.heading("Every variable of every frame of a core, as whole commands");
  report.table(
    [
      "Core",
      "`backtrace --locals`",
      "gdb, `thread apply all bt full`",
      "The same without CPython's script",
      "Server, MiB",
      "Reader, MiB",
    ],
    results.map(({ name, own, peer, bare, server, reader }) => [
      name,
      ms(own),
      ms(peer),
      ms(bare),
      server.toFixed(0),
      reader.toFixed(0),
    ]),
  );
  report.targets(
    results.flatMap(({ name, own, peer, server }) => [
      { name: `Locals against gdb: ${name}`, value: own / peer, atMost: 1 },
      {
        name: `Server's MiB with variables: ${name}`,
        value: server,
        atMost: 300,
        format: (value) => `${Math.round(value)} MiB`,
      },
    ]),
  );
}
