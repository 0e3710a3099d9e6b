// Formats, exit statuses, and what a terminal shows.
import { expect, test } from "bun:test";
import { copyFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { gcore, kernelCore, testWithKernelCores } from "../../support/cores";
import { fixture, startProcess } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { linuxImage } from "../../support/images";
import { binary, cli } from "../../support/server";
import { testWithShared } from "../../support/shared";
import { inTerminal } from "../../support/terminal";

const status = async (...args) => (await cli(args)).exitCode;

async function shown(args, options) {
  await using terminal = inTerminal([binary(), ...args], options);
  expect(await terminal.ended()).toBe(0);
  expect(terminal.overflowed(), terminal.text()).toBe(false);
  return terminal;
}

test("Python reads the CSV back, and no cell or heading is a formula", async () => {
  const sql = `SELECT '=1+1' AS "@h", '-2;+3' AS "__proto", -4 AS n, 'a,"b"' || char(10) || '日' AS q,
    char(9) || '=x' AS t, char(10) || '=x' AS l, char(27) AS e, NULL AS z`;
  const { stdout } = await cli(["memory_query", sql, "--format", "csv"]);
  const script = "import csv, json, sys; print(json.dumps(list(csv.DictReader(sys.stdin))))";
  const [row] = JSON.parse(Bun.spawnSync(["python3", "-Xutf8", "-c", script], { stdin: Buffer.from(stdout) }).stdout);
  expect(row).toMatchObject({ "'@h": "'=1+1", __proto: "'-2;+3", n: "-4", q: 'a,"b"\n日', t: "'\t=x" });
  expect([row.l, row.e]).toEqual(["\\u000a=x", "\\u001b"]);
  expect(await status("memory_query", sql, "--format", "csv", "--json")).toBe(2);
});

test("a column that first appears after a thousand rows is in every format", async () => {
  const sql = `WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 1500)
    SELECT n, iif(n = 1500, 'last', NULL) AS late FROM c`;
  for (const format of ["table", "csv", "jsonl"])
    expect((await cli(["memory_query", sql, "--format", format])).stdout).toMatch(/1500.*last"?}?\n$/);
});

test("a partial answer is said on stderr, and never passes as clean", async () => {
  await using game = startProcess([fixture("game.c")]);
  await game.readLine();
  const core = gcore(game.pid);
  const search = (...more) => ["mem_search", ...more, "--fail-on", "any"];
  expect(await status(...search(core, "--text", "pagewalk example"))).toBe(3);
  expect(await status(...search(game.pid, "--module", "game", "--text", "no such text"))).toBe(0);
  expect(await status("crash_report", game.pid, "--fail-on", "any")).toBe(0);
  expect(await status("heap", game.pid, "--view", "leaks", "--fail-on", "any")).toBe(0);
  expect(await status("heap", game.pid, "--fail-on", "any")).toBe(2);
  expect(await status("crash_report", game.pid, "--fail-on", "high")).toBe(2);
  truncateSync(core, statSync(core).size - 2000);
  for (const format of ["csv", "jsonl"]) {
    const { exitCode, stderr } = await cli(search(core, "--text", "no such text", "--format", format));
    expect([exitCode, stderr]).toEqual([4, expect.stringContaining("The answer is partial.")]);
  }
  const script = `"$0" mem_search ${game.pid} --pattern 00 --fail-on any | head -n 1; exit "\${PIPESTATUS[0]}"`;
  expect((await cli(["-c", script, binary()], { program: Bun.which("bash") })).exitCode).toBe(3);
});

test("valgrind's errors fail, and a heap peak does not", async () => {
  const faults = fixture("valgrind/faults.c", ["-w"]);
  expect(await status("valgrind_run", "--fail-on", "any", "--", faults, "leak")).toBe(3);
  expect(await status("valgrind_run", "--fail-on", "any", "--tool", "massif", "--", faults, "peak")).toBe(0);
});

testWithShared("linux-images")("a triage fails from a severity up, and fits the terminal", async () => {
  const triage = ["memory_full_triage", linuxImage()];
  expect((await cli([...triage, "--fail-on", "medium", "--limit", 1])).stderr).toContain("3 found");
  expect([await status(...triage, "--fail-on", "high"), await status(...triage, "--fail-on", "critical")]).toEqual([
    3, 0,
  ]);
  expect((await shown(triage)).text()).toContain("It runs from a memfd, a file that exists only in memory.");
});

test("a table fits 80 columns with wide characters, shows its cuts, and is whole in a pipe", async () => {
  const long = "日本語のファイル".repeat(8);
  const args = ["memory_query", `SELECT '${long}' AS name, 12345678 AS n UNION ALL SELECT 'x', 9`];
  const [, first, second, note] = (await shown(args)).text().split("\n");
  expect(first).toMatch(/^日本語.*… +12345678$/);
  expect(Bun.stringWidth(first.slice(0, -8))).toBe(second.length - 1);
  expect(note).toContain("cut to fit");
  expect((await cli(args)).stdout).toContain(`${long}  12345678`);
});

testWithKernelCores("a crash report fits, in colour unless NO_COLOR is set", async () => {
  const program = join(scratchFolder(), "a\x1b[2Jb");
  copyFileSync(fixture("crash/faults.c", ["-fstack-protector-all", "-w"]), program);
  const core = kernelCore([program, "null_write"]);
  const [coloured, plain] = [
    await shown(["crash_report", core]),
    await shown(["crash_report", core], { env: { NO_COLOR: "1" } }),
  ];
  expect(coloured.raw()).toContain("\x1b[31mnobody");
  expect(plain.raw().replaceAll("\x1b[K", "")).not.toContain("\x1b");
  expect(plain.text()).toBe(coloured.text());
  expect(plain.text()).toMatch(/#0 +0x\w+ null_write at\s+\S+:\d+\s+\(a\\u001b\[2Jb\+/);
  expect((await cli(["backtrace", core, "--locals"])).stdout).toMatch(/null_write at .*\n +unused: void \* = 0x0\n/);
  expect(await status("crash_report", core, "--fail-on", "any")).toBe(3);
});

test("bytes are dumped with their addresses and text", async () => {
  await using game = startProcess([fixture("game.c")]);
  await game.readLine();
  const args = ["mem_read", game.pid, "title", "--length", 17];
  const text = (await shown(args)).text();
  const start = BigInt(/address: (\w+)/.exec(text)[1]);
  expect(text.split("\n").slice(2)).toEqual([
    `${start.toString(16)}  70 61 67 65 77 61 6c 6b 20 65 78 61 6d 70 6c 65  pagewalk example`,
    `${(start + 16n).toString(16)}  00${" ".repeat(47)}.`,
  ]);
  expect((await shown(args, { columns: 50 })).text()).toContain("70 61 67 65 77 61 6c 6b  pagewalk\n");
});
