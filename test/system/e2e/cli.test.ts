import { expect, test } from "bun:test";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { version } from "../../../package.json";
import { saveArtifact } from "../../../runtime/cli/artifacts";
import { Artifacts } from "../../../runtime/server/results";
import { fixture, startProcess } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { binary, cli } from "../../support/server";

async function startVault(program = fixture("vault.c", ["-O2"]), mebibytes = "64") {
  const target = startProcess([program, mebibytes]);
  await target.readLine();
  return target;
}

test("help, version and paths", async () => {
  expect((await cli(["--version"])).stdout).toBe(`pagewalk ${version}\n`);
  expect((await cli(["--help"])).stdout).toMatch(/--only-children.*mem_search/s);
  expect((await cli(["mem_read", "--help"])).stdout).toMatch(/--address ADDRESS +Required/);
  expect((await cli(["paths"], { env: { PAGEWALK_HOME: "/some/where" } })).stdout).toContain("/some/where/logs");
});

test("a table by default; --json has every row", async () => {
  await using target = await startVault();
  expect((await cli(["maps", "--pid", target.pid, "--filter", "[stack]"])).stdout).toMatch(
    /^START +END .*\n0x\w+ +0x\w+ .*\[stack\].*\n$/,
  );
  const { stdout, exitCode } = await cli([
    "mem-search",
    `--pid=${target.pid}`,
    "--pattern",
    "2a",
    "--max-matches",
    1_000_000,
    "--json",
  ]);
  const result = JSON.parse(stdout);
  expect(result.rows.length).toBeGreaterThan(200_000);
  expect([result.total, result.complete, exitCode]).toEqual([result.rows.length, true, 0]);
});

test("lists come as JSON or as repeated flags, and a value may start with a dash", async () => {
  await using target = await startVault();
  const search = async (...flags) =>
    JSON.parse((await cli(["mem_search", "--pid", target.pid, "--json", "--module", "vault", ...flags])).stdout);
  const repeated = await search("--patterns", "7f454c46", "--patterns", "7265616479");
  expect(repeated.total).toBeGreaterThan(1);
  expect((await search("--patterns", '["7f454c46","7265616479"]')).rows).toEqual(repeated.rows);
  expect((await search("--type", "i64", "--value", "-77777")).total).toBe(0);
});

test("errors go to stderr with a non-zero exit", async () => {
  await using target = await startVault();
  const failure = (exitCode, pattern) => ({ exitCode, stdout: "", stderr: expect.stringMatching(pattern) });
  expect(await cli(["mem_read", "--pid", target.pid, "--address", "0", "--length", 1])).toEqual(
    failure(1, /^unmapped:/),
  );
  expect(await cli(["attach", "--pid", target.pid])).toEqual(failure(1, /needs a lasting session/));
  expect(await cli(["maps", "--pdi", target.pid])).toEqual(failure(2, /"--pdi" is not a flag/));
  expect(await cli(["maps", target.pid, "more"])).toEqual(failure(2, /follows no flag/));
  expect(await cli(["mem_serch"])).toEqual(failure(2, /did you mean mem_search/));
});

test("terminal escapes in a process name stay text", async () => {
  const program = join(scratchFolder(), "\x1b[2J\u009b\u202e\rx");
  copyFileSync(fixture("vault.c", ["-O2"]), program);
  await using target = await startVault(program, "1");
  for (const tool of ["processes", "process_info", "maps"]) {
    for (const flags of [[], ["--json"]]) {
      const { stdout } = await cli([tool, "--pid", target.pid, ...flags]);
      expect(stdout).toContain("\\u001b[2J\\u009b\\u202e");
      expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
    }
  }
});

test("a reader that stops early is no error", async () => {
  await using target = await startVault();
  const script = `set -o pipefail; "$0" mem_search --pid ${target.pid} --pattern 2a | head -n 1`;
  expect(await cli(["-c", script, binary()], { program: Bun.which("bash") })).toMatchObject({
    exitCode: 0,
    stderr: "",
  });
});

test("a saved artifact neither leaves its folder nor replaces a file", () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "_notes.txt"), "mine");
  saveArtifact(new Artifacts().addBytes("../notes.txt", "text/plain", Buffer.from("theirs")), folder);
  expect(
    readdirSync(folder)
      .sort()
      .map((name) => readFileSync(join(folder, name), "utf8")),
  ).toEqual(["theirs", "mine"]);
});

test("--limit prints the first rows, and says how many there are", async () => {
  await using sleeper = Bun.spawn(["sleep", "30"]);
  const args = ["maps", "--pid", sleeper.pid, "--limit", 2];
  const text = await cli(args);
  expect(text.stdout.trimEnd().split("\n")).toHaveLength(3);
  expect(text.stderr).toMatch(/first 2 of \d+ rows/);
  const { rows, total } = JSON.parse((await cli([...args, "--json"])).stdout);
  expect(rows).toHaveLength(2);
  expect(total).toBeGreaterThan(2);
});

test.each([
  [["--root", `${import.meta.path}/below`], "is not a folder (ENOTDIR)"],
  [["--filter", "x", "maps"], "--filter must come after the tool's name"],
])("%j is a usage error that names its cause", async (args, cause) => {
  const { stderr, exitCode } = await cli(args);
  expect(stderr).toContain(cause);
  expect(exitCode).toBe(2);
});
