import { readFileSync } from "node:fs";
import { startServer } from "../support/server";
import { denseSearch, GIB, heapCommand, needles, wholeSearch } from "./heap";
import { childrenOf, peakMib } from "./measure";
import { mib, ms } from "./report";

const available = () => 1024 * Number(readFileSync("/proc/meminfo", "utf8").match(/MemAvailable:\s*(\d+)/)[1]);

/** A new server starts the heap with `run`, so that it has its tracer process, and searches it five ways. */
async function measure(size) {
  if (available() < size + GIB) return {};
  const planted = needles(32);
  await using server = await startServer();
  const [command, ...args] = heapCommand("random", size, planted);
  const { pid } = await server.call("run", { command, args });
  for (let printed = ""; !printed.includes("0x"); ) {
    const { stdout, state } = await server.call("child_io", { pid, wait_for: "0x", wait_seconds: 30 });
    if (state === "exited") throw new Error("The heap's process ended early");
    printed += stdout ?? "";
  }
  const heap = { pid, size };
  const time = await wholeSearch(server, heap, { pattern: planted[0] }, 1)();
  await wholeSearch(server, heap, { patterns: planted }, planted.length)();
  await wholeSearch(server, heap, { patterns: needles(10_000) }, planted.length)();
  await wholeSearch(server, heap, { regex: "[0-9]{1,3}(\\.[0-9]{1,3}){2}" }, 1)();
  await denseSearch(server, heap, 1e7)();
  const tracer = childrenOf(server.pid).reduce((sum, child) => sum + peakMib(child), 0);
  return { time, server: peakMib(server.pid), tracer };
}

export default async function (report) {
  const results = [];
  for (const gib of [1, 10]) results.push({ heap: `${gib} GiB`, ...(await measure(gib * GIB)) });

  report.heading("Memory");
  report.text(
    "Peak resident size after searches for 1 pattern, 32, 10,000, a regex, and a pattern that keeps 10,000,000 matches. " +
      "A heap that does not fit in free memory is not measured.",
  );
  report.table(
    ["Heap", "Server", "Tracer process", "First search, 1 pattern"],
    results.map(({ heap, server, tracer, time }) => [heap, mib(server), mib(tracer), ms(time)]),
  );
  report.targets(
    results.map(({ heap, server }) => ({ name: `Server at ${heap}`, value: server, atMost: 250, format: mib })),
  );
}
