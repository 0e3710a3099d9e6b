import { startServer } from "../support/server";
import { denseSearch, GIB, needles, startHeap, tunedCopy, wholeSearch } from "./heap";
import { medians } from "./measure";
import { ms, times } from "./report";
import { gdbCommand, gdbFind, scanmem, yara } from "./search-peers";

const ROUNDS = 11;
const SLOW_ROUNDS = 3;
const planted = needles(32);
const [needle] = planted;

const table = (report, rows, copy) =>
  report.table(
    ["Search", "Time", "Against the copy"],
    rows.map(([name, time]) => [name, ms(time), times(time / copy)]),
  );

async function randomBytes(report, server) {
  await using heap = await startHeap("random", GIB, planted);
  const copy = await tunedCopy(heap);
  const some = (count) => wholeSearch(server, heap, { patterns: planted.slice(0, count) }, count);
  const one = wholeSearch(server, heap, { pattern: needle }, 1);
  // Whatever a target compares is measured in the same rounds.
  const gdb = () => gdbFind(heap, needle);
  const wholeGdb = () => gdbCommand(heap, needle);
  const close = await medians({ copy: copy.measure, one, 32: some(32) }, ROUNDS);
  const slow = await medians(
    { gdb, wholeGdb, scanmem: () => scanmem(heap, needle), yara: () => yara(heap, needle) },
    SLOW_ROUNDS,
  );

  report.heading("Searching 1 GiB of random bytes");
  report.text("pagewalk is timed from the MCP request to its reply. Patterns are 16 bytes long.");
  const rows = [
    [`Bare copy on all cores, in ${copy.block / 1024} KiB blocks`, close.copy],
    ["pagewalk, 1 pattern", close.one],
    ["pagewalk, 32 patterns", close[32]],
    ["gdb `find`, without starting and attaching", slow.gdb],
    ["gdb `find`, the whole command", slow.wholeGdb],
    ["scanmem", slow.scanmem],
    ["yara", slow.yara],
  ];
  table(report, rows, close.copy);
  report.targets([
    { name: "1 pattern against the copy", value: close.one / close.copy, atMost: 1.5 },
    // It is missed: see docs/performance.md.
    { name: "1 pattern against the copy", value: close.one / close.copy, atMost: 1.25, goal: true },
    { name: "32 patterns against 1", value: close[32] / close.one, atMost: 3 },
  ]);
}

async function zeroes(report, server) {
  const text = Buffer.from("pagewalk", "utf16le").toString("hex");
  await using heap = await startHeap("zeroes", GIB, [needle, "64000000", text]);
  const search = (query) => wholeSearch(server, heap, query, 1);
  const integers = Array.from({ length: 32 }, (_, i) => `${(100 + i).toString(16)}000000`);
  const contenders = {
    "Bare copy on all cores": (await tunedCopy(heap)).measure,
    "pagewalk, 1 pattern": search({ pattern: needle }),
    "pagewalk, the i32 100": search({ type: "i32", value: 100 }),
    "pagewalk, UTF-16 text": search({ text: "pagewalk", encoding: "utf-16le" }),
    "pagewalk, 32 small integers": search({ patterns: integers }),
  };
  const rows = Object.entries(await medians(contenders, ROUNDS));
  const dense = await medians({ few: denseSearch(server, heap, 1e5), many: denseSearch(server, heap, 1e7) }, 3);
  const { gdb } = await medians({ gdb: () => gdbFind(heap, needle) }, SLOW_ROUNDS);

  report.heading("Searching 1 GiB of zeroes");
  report.text("Every page has been written, so every page is read.");
  rows.push(
    ["pagewalk, a pattern that matches everywhere, cut at 100,000", dense.few],
    ["pagewalk, a pattern that matches everywhere, cut at 10,000,000", dense.many],
    ["gdb `find`, without starting and attaching", gdb],
  );
  table(report, rows, rows[0][1]);
}

async function ranges(report, server) {
  await using heap = await startHeap("random", GIB, planted);
  const search = (query) => wholeSearch(server, heap, query, 0);
  const contenders = {
    "The f32 87.09, exactly": search({ type: "f32", value: 87.09, exact: true }),
    "The f32 87.09, to its digits": search({ type: "f32", value: 87.09 }),
    "An i32 from 1000 to 2000": search({ type: "i32", min: 1000, max: 2000 }),
    "An f64 from 87 to 87.001": search({ type: "f64", min: 87, max: 87.001 }),
  };
  const rows = Object.entries(await medians(contenders, ROUNDS));
  const against = (time) => time / rows[0][1];
  report.heading("Searching 1 GiB of random bytes for a range");
  report.table(
    ["Search", "Time", "Against the exact value"],
    rows.map(([name, time]) => [name, ms(time), times(against(time))]),
  );
  report.targets([{ name: "A rounded float against an exact one", value: against(rows[1][1]), atMost: 1.5 }]);
}

export default async function (report) {
  await using server = await startServer();
  await randomBytes(report, server);
  await zeroes(report, server);
  await ranges(report, server);
}
