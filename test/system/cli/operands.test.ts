// The short form of a command line, and arguments from files.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { copyFileSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gcore } from "../../support/cores";
import { fixture, startProcess } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { linuxImage } from "../../support/images";
import { cli } from "../../support/server";
import { shared, testWithShared } from "../../support/shared";

const cwd = scratchFolder();
let game;

beforeAll(async () => {
  game = startProcess([fixture("game.c")]);
  await game.readLine();
  copyFileSync(gcore(game.pid), join(cwd, "core"));
  copyFileSync(fixture("game.c"), join(cwd, "prog"));
});
afterAll(() => game[Symbol.asyncDispose]());

async function json([tool, ...args], input) {
  const { stdout, stderr, exitCode } = await cli([tool, "--json", ...args], { cwd, input });
  expect([exitCode, stderr]).toEqual([0, ""]);
  return JSON.parse(stdout);
}
const gold = async (...target) => (await json(["mem_read", "--type", "i32", ...target, "gold"])).values[0];
const refusal = async (args, input) => {
  const { exitCode, stderr } = await cli(args, { cwd, input });
  return `${exitCode} ${stderr}`;
};

test("a pid, a core, a compressed core, and a program before or after its core", async () => {
  writeFileSync(join(cwd, "packed"), Bun.zstdCompressSync(readFileSync(join(cwd, "core"))));
  for (const target of [[game.pid], ["core"], ["packed"], ["core", "./prog"], ["prog", "core"]])
    expect(await gold(...target)).toBe(1234567);
  expect(await refusal(["crash_report", "core", "packed"])).toMatch(/^2 .*both dumps/);
  expect(await refusal(["maps", "absent"])).toMatch(/^1 not_found/);
  expect(await refusal(["maps", "core", "--root", scratchFolder()])).toMatch(/^1 denied/);
  expect(await refusal(["mem_search", game.pid, "cafe"])).toMatch(/^2 .*follows no flag/);
});

test("an action may stand before or after the target", async () => {
  const env = { PAGEWALK_HOME: scratchFolder() };
  const scripts = (...words) => cli(["scripts", "--name", "gold", ...words], { cwd, env });
  expect((await scripts("save", "--shared", "--script", 'return read_i32("gold")')).exitCode).toBe(0);
  for (const words of [
    ["run", game.pid],
    [game.pid, "run"],
    ["run", "core", "prog"],
    ["--", "run", "core"],
  ])
    expect((await scripts(...words)).stdout).toContain("1234567");
});

test("what is left out is answered with the usage", async () => {
  expect(await refusal(["mem_read", "core"])).toMatch(/^2 .*address is required.*PID\|CORE\|IMAGE ADDRESS/);
  expect(await refusal(["heap"])).toMatch(/^2 .*needs a target.*heap \[FLAGS] PID\|CORE/);
});

test("a file's name becomes neither a pid nor a flag", async () => {
  const [running, unused, flag] = [String(game.pid), "2147483000", `--pid=${game.pid}`];
  for (const name of [running, unused, flag, "-v"]) symlinkSync("core", join(cwd, name));
  const isLive = async (...target) => "resident_bytes" in (await json(["maps", ...target])).rows[0];
  expect([await isLive(unused), await isLive("--", running), await isLive("--", flag)]).toEqual([false, false, false]);
  expect(await isLive("--pid", running)).toBe(true);
  expect(await refusal(["maps", running])).toMatch(/^2 .*both a file here and a process/);
  for (const name of [flag, "-v"]) expect(await refusal(["maps", name])).toMatch(/^2 .*both a flag and a file/);
  rmSync(join(cwd, running));
});

testWithShared("linux-images")("an image, its plugin, its process and a question; triage needs no flag", async () => {
  const image = linuxImage();
  const { rows } = await json(["memory_run_plugin", image, "pslist"]);
  const sql = "SELECT count(*) AS n FROM pslist";
  expect((await json(["memory_query", image, sql])).rows).toEqual([{ n: rows.length }]);
  expect((await json(["memory_query", image, "-"], sql)).rows).toEqual([{ n: rows.length }]);
  expect((await json(["memory_query", "SELECT 1 AS n"])).rows).toEqual([{ n: 1 }]);
  expect((await json(["mem_read", image, 98, "0x7ffa10f58000", "--length", 4])).hex).toHaveLength(8);
  expect((await json(["memory_get_process_tree", image])).total).toBe(rows.length);
  expect(await refusal(["memory_get_process_tree", image, "--toolsets", "live"])).toMatch(/^1 denied/);
});

testWithShared("windows")("a minidump is known by its content", async () => {
  expect((await json(["modules", shared("windows/minidumps/test.dmp")])).total).toBe(13);
});

test("a program's words after -- reach it as they are", async () => {
  const { stdout } = await json(["valgrind_run", "--", "/bin/echo", "--json", "--", "[1]", "-"]);
  expect(stdout).toBe("--json -- [1] -\n");
});

test("arguments come from files and from standard input", async () => {
  writeFileSync(join(cwd, "r.yar"), '\uFEFFrule r {\r\n strings: $a = "pagewalk example"\r\n condition: $a }\r\n');
  const found = async (flags, input) => (await json(["mem_search", "core", ...flags], input)).rows[0].address;
  const address = await found(["--text", "pagewalk example"]);
  expect(await found(["--yara-file", "r.yar"])).toBe(address);
  expect(await found(["--text-file", "-"], "pagewalk example\n")).toBe(address);
  expect(await found(["--texts-file", "-"], " \r\n\tpagewalk example \r\n")).toBe(address);
  expect(await found(["--texts-file", "-"], '[" example"]')).toBe(`0x${(BigInt(address) + 8n).toString(16)}`);
  for (const broken of ['[\n"a",\n]', '// Seen today\n["a"]'])
    expect(await refusal(["mem_search", "core", "--texts-file", "-"], broken)).toMatch(/^2 .*not valid JSON/);
  expect(await refusal(["mem_search", "core", "--text", "a", "--text-file", "r.yar"])).toMatch(/^2 .*more than once/);
  expect(await refusal(["mem_search", "core", "--text-file", "/dev/zero"])).toMatch(/^2 .*request_bytes/);
  writeFileSync(join(cwd, "gold.lua"), 'return read_i32("gold")');
  for (const words of [
    ["gold.lua", "core"],
    ["core", "gold.lua"],
    ["gold.lua", "--pid", game.pid],
  ])
    expect((await json(["lua", ...words])).result).toBe(1234567);
});

test("what --json printed stands for its rows, and stays partial if it was", async () => {
  writeFileSync(join(cwd, "a.json"), JSON.stringify(await json(["modules", "core", "--limit", 2])));
  writeFileSync(join(cwd, "b.jsonl"), (await cli(["modules", "core", "--format", "jsonl"], { cwd })).stdout);
  expect(await json(["memory_diff_results", "--before-file", "a.json", "--after-file", "b.jsonl"])).toMatchObject({
    unchanged: 2,
    removed: 0,
    complete: false,
  });
});
