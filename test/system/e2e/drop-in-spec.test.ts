import { beforeAll, expect, test } from "bun:test";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../../support/fixtures";
import { root, scratchFolder } from "../../support/folders";
import { bunRun, projectCopy, SOURCES } from "../../support/project-copy";
import { cli, startServer } from "../../support/server";

const shellSpec = (name, timeout) => `name: ${name}
toolset: triage
summary: Run a script.
effect: exec
timeout: ${timeout}
input:
  script: { type: text, doc: Script. }
  words: { type: list, of: text, optional: true, doc: Its arguments. }
backend: { kind: command, argv: [sh, -c, $script, sh, $words] }
`;

const copy = projectCopy(SOURCES, {
  "specs/live/file_sha256.yaml": readFileSync(join(root, "test/fixtures/specs/file_sha256.yaml")),
  "specs/triage/brief_script.yaml": shellSpec("brief_script", "1s"),
  "specs/triage/long_script.yaml": shellSpec("long_script", "5m"),
});
const program = join(copy, "dist/pagewalk");
const path = join(scratchFolder(), "a file; $(true)");
writeFileSync(path, "abc");
const digest = Bun.SHA256.hash("abc", "hex");

beforeAll(() => {
  for (const script of ["generate", "build"]) expect(bunRun(copy, script)).toMatchObject({ exitCode: 0 });
});

test("a dropped-in spec is a gated MCP tool", async () => {
  await using server = await startServer([], { program });
  expect(server.tools.find(({ name }) => name === "file_sha256").annotations.readOnlyHint).toBe(false);
  expect(await server.fail("file_sha256", { path })).toMatch(/^denied: .*allow_sensitive/);
  const result = await server.call("file_sha256", { path, allow_sensitive: true });
  expect(result).toEqual({ stdout: `${digest}  ${path}\n`, stderr: "", exit_code: 0, complete: true });
  expect(await server.fail("file_sha256", { path: "/no/such/file", allow_sensitive: true })).toStartWith(
    "command_failed: sha256sum exited with status 1",
  );
  expect(await server.fail("brief_script", { script: "true" })).toMatch(/^denied: .*--toolsets/);
});

test("a dropped-in spec is a CLI command under the operator's flags, and a docs page", async () => {
  const call = ["file_sha256", "--path", path, "--allow-sensitive", "--json"];
  expect(JSON.parse((await cli(call, { program })).stdout).stdout).toStartWith(digest);
  for (const flag of ["--deny sensitive", "--deny exec", "--read-only"]) {
    expect(await cli([...flag.split(" "), ...call], { program })).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining(flag),
    });
  }
  expect(readFileSync(join(copy, "generated/docs/tools/file_sha256.md"), "utf8")).toContain("File to hash.");
  const site = scratchFolder();
  await cli(["docs", "--out", site], { program });
  expect(readFileSync(join(site, "index.html"), "utf8")).toContain('href="tools/file_sha256.html"');
  expect(readFileSync(join(site, "tools/file_sha256.html"), "utf8")).toContain("argv: [sha256sum");
  expect(existsSync(join(root, "specs/live/file_sha256.yaml"))).toBe(false);
});

test("a command gets whole words, bounded output, and a deadline that ends its children", async () => {
  await using server = await startServer(["--toolsets", "all"], { program });
  expect((await server.call("long_script", { script: 'printf "%s|" "$@"', words: ["a b", "c"] })).stdout).toBe(
    "a b|c|",
  );
  expect(await server.fail("long_script", { script: "true", words: ["-x"] })).toContain("would take for an option");
  const flood = await server.call("long_script", { script: "yes | head -c 20000000" });
  expect(flood.warnings.join()).toContain("command_output_bytes");

  const pidFile = join(scratchFolder(), "pid");
  expect(await server.fail("brief_script", { script: `sleep 100 & echo $! >${pidFile}; wait` })).toStartWith(
    "timeout:",
  );
  const stat = Bun.file(`/proc/${readFileSync(pidFile, "utf8").trim()}/stat`);
  await eventually(async () => / Z |^$/.test(await stat.text().catch(() => "")));
});

test("a call still running after 45 s becomes a job", async () => {
  await using server = await startServer(["--toolsets", "all"], { program });
  const go = join(scratchFolder(), "go");
  const { job_id } = await server.call("long_script", { script: `until [ -e ${go} ]; do sleep 0.1; done; echo late` });
  writeFileSync(go, "");
  expect(await server.call("memory_get_job", { job_id, wait_seconds: 20 })).toMatchObject({
    state: "done",
    result: { stdout: "late\n" },
  });
}, 90_000);
