import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { fixture, startProcess } from "../support/fixtures";
import { scratchFolder } from "../support/folders";
import { binary, startServer } from "../support/server";
import { needles } from "./heap";
import { medians, output, timed } from "./measure";
import { mib, ms, times } from "./report";

/** The most anonymous memory that a command had, in MiB. */
async function watched(argv) {
  const child = Bun.spawn(argv, { stdout: "pipe" });
  let peak = 0;
  for (; child.exitCode === null; await Bun.sleep(2)) {
    const status = await Bun.file(`/proc/${child.pid}/status`)
      .text()
      .catch(() => "");
    peak = Math.max(peak, Number(/RssAnon:\s*(\d+)/.exec(status)?.[1] ?? 0) / 1024);
  }
  return peak;
}

async function measure(blocks) {
  await using server = await startServer();
  await using program = startProcess([fixture("heap/many.c", ["-O2"]), String(blocks)]);
  await program.readLine();
  const live = await server.call("heap", { pid: program.pid, view: "leaks" });
  // A stale pointer may hide a few.
  assert.ok(live.leaked_blocks <= blocks / 100 && live.leaked_blocks > blocks / 100 - 10);
  const { path } = await server.call("core_dump", { pid: program.pid });
  const command = (...words) => ["env", `PAGEWALK_HOME=${scratchFolder()}`, binary(), ...words, "--core-path", path];
  const leaks = command("heap", "--view", "leaks");
  const search = command("mem_search", "--pattern", needles(1)[0]);
  const proof = new RegExp(`leaked_blocks: ${live.leaked_blocks}\\n`);
  const own = () => timed(async () => assert.match(await output(leaks), proof));
  const result = {
    blocks,
    held: live.held_ms,
    ...(await medians({ own, peer: () => timed(() => output(search)) }, 5)),
    peak: await watched(leaks),
  };
  rmSync(path);
  return result;
}

export default async function (report) {
  const [small, large] = [await measure(1_000_000), await measure(10_000_000)];
  report.heading("Finding leaks in a core, as whole commands");
  report.table(
    ["Blocks", "`heap --view leaks`", "`mem_search`, one pattern", "Ratio", "Private memory", "A live process is held"],
    [small, large].map(({ blocks, own, peer, peak, held }) => [
      blocks.toLocaleString("en"),
      ms(own),
      ms(peer),
      times(own / peer),
      mib(peak),
      ms(held),
    ]),
  );
  report.targets([
    { name: "Leaks in 10 million blocks, against a search", value: large.own / large.peer, atMost: 13 },
    // It is missed: see docs/performance.md.
    { name: "Leaks in 10 million blocks, against a search", value: large.own / large.peer, atMost: 8, goal: true },
    { name: "Private memory for that", value: large.peak, atMost: 400, format: mib },
    { name: "Time for 10 million blocks, against 1 million", value: large.own / small.own, atMost: 10 },
  ]);
}
