import { expect, test } from "bun:test";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  ResourceListChangedNotificationSchema,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { eventually } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { cli, startServer } from "../../support/server";
import { command, field, fields, lua, writeSpecs } from "./support";

const BROKEN = "name: broken\nsummary: Broken.\neffect: raed\ntimeout: 1s\nbackend: { kind: lua, script: return 1 }\n";

test("a spec that is added, changed, broken and removed while serving: the client is told each time", async () => {
  await using server = await startServer();
  const { client } = server;
  const told = { tools: 0, resources: 0 };
  client.setNotificationHandler(ToolListChangedNotificationSchema, () => void told.tools++);
  client.setNotificationHandler(ResourceListChangedNotificationSchema, () => void told.resources++);
  expect(client.getServerCapabilities()).toMatchObject({
    tools: { listChanged: true },
    resources: { listChanged: true },
  });
  const folder = join(server.home, "specs");
  const names = async () => (await client.listTools()).tools.map(({ name }) => name);

  writeSpecs({ answer: lua("return 41"), broken: BROKEN }, folder);
  await eventually(() => told.tools === 1 && told.resources === 1);
  expect(await names()).toEqual([...server.tools.map(({ name }) => name), "answer"]);
  expect((await server.call("lua", { script: "return tools.answer{}.result" })).result).toBe(41);
  const page = async (name) => (await client.readResource({ uri: `pagewalk://docs/${name}` })).contents[0].text;
  expect(await page("tools/answer")).toContain("return 41");
  expect(await page("index")).toContain("(pagewalk://docs/tools/answer) The tool answer.");
  expect((await server.call("memory_get_status")).specs).toEqual([
    { file: join(folder, "answer.yaml"), loaded: true, name: "answer" },
    { file: join(folder, "broken.yaml"), loaded: false, error: expect.stringContaining("broken.yaml:3: effect: ") },
  ]);

  writeSpecs({ answer: lua("return 42") }, folder);
  expect((await server.call("answer")).result).toBe(42);
  writeFileSync(join(folder, "answer.yaml"), "name: [");
  expect(await server.call("answer").catch(String)).toContain("answer.yaml:1: ");
  expect(await names()).not.toContain("answer");
  writeSpecs({ answer: lua("return 43") }, folder);
  await eventually(() => told.tools === 4);
  rmSync(folder, { recursive: true });
  await eventually(() => told.tools === 5);
  expect(await names()).toHaveLength(server.tools.length);
});

test("--specs gives commands, help and pages of the site, and the working folder gives nothing", async () => {
  const cwd = scratchFolder();
  const greet = command(["./greet.sh", "--name=$who"], { input: { who: field("text", { doc: "Whom to greet." }) } });
  const folder = writeSpecs({ greet, broken: BROKEN }, join(cwd, "specs"));
  writeSpecs({ greet }, cwd);
  writeFileSync(join(folder, "greet.sh"), '#!/bin/sh\necho "beside the spec $1"', { mode: 0o755 });
  writeFileSync(join(cwd, "greet.sh"), "#!/bin/sh\necho working folder", { mode: 0o755 });
  Bun.spawnSync(["mkfifo", join(folder, "pipe.yaml")]);
  const run = (...words) => cli(words, { cwd });

  expect(await run("greet", "--who", "x")).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("is not a tool"),
  });
  expect((await run("greet", "--who", "-x", "--specs", "specs")).stdout).toContain("beside the spec --name=-x");
  expect((await run("--specs=specs", "greet", "--help")).stdout).toContain("Whom to greet.");
  expect((await run("--specs=specs", "--help")).stdout).toContain("The tool greet.");
  expect((await run("--specs=specs", "broken")).stderr).toContain("broken.yaml:3: effect: ");
  expect((await run("--specs=nowhere", "greet")).stderr).toContain('--specs "nowhere" is not a folder');
  expect((await run("lua", "--script", "--specs=specs\nreturn tools.greet{ who = 'x' }")).stderr).toContain("greet");
  expect(JSON.parse((await run("config", "--specs", "specs")).stdout).mcpServers.pagewalk.args).toEqual([
    "--specs",
    folder,
  ]);

  await run("docs", "--out", "site", "--specs", "specs");
  const read = (path) => readFileSync(join(cwd, "site", path), "utf8");
  expect(read("tools/greet.html")).toContain("Whom to greet.");
  expect(read("tools/maps.html")).toContain('href="greet.html"');
  expect(read("assets/search.js")).toContain("Whom to greet.");

  const { checks } = JSON.parse((await cli(["doctor", "--json"], { env: { PAGEWALK_HOME: cwd } })).stdout);
  expect(checks.find(({ name }) => name === "specs")).toMatchObject({
    status: "warning",
    detail: expect.stringMatching(/broken.yaml:3: effect: .*pipe.yaml:1: is not a plain file/),
  });
});

test("check-specs runs the examples, and fails on a wrong one, on a bad spec and on an empty folder", async () => {
  const examples = (...all) => ({ input: { n: field("integer") }, examples: all });
  const right = lua(
    "return args.n * 2",
    examples({ call: { n: 2 }, expect: { result: 4 } }, { call: { n: "$n" }, expect: { result: 6 } }),
  );
  const statuses = async (specs, ...flags) => {
    const { stdout, exitCode } = await cli(["check-specs", writeSpecs(specs), "--json", ...flags]);
    return [exitCode, ...JSON.parse(stdout).checks.map(({ status }) => status)];
  };
  expect(await statuses({ right })).toEqual([0, "ok", "ok", "skipped"]);
  expect(await statuses({ right }, "--set", "n=4")).toEqual([1, "ok", "ok", "failed"]);
  const lenient = lua("return 1", examples({ call: { n: 1 }, fails: "denied" }));
  expect(await statuses({ broken: BROKEN, lenient })).toEqual([1, "failed", "ok", "failed"]);
  expect(await cli(["check-specs", scratchFolder()])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("no NAME.yaml"),
  });
});

test("an interpreter finds its script beside the spec, and a path argument is the caller's", async () => {
  const cwd = scratchFolder();
  const folder = writeSpecs({ show: command(["sh", "show.sh", "$path"], { input: fields({ path: "path" }) }) });
  writeFileSync(join(folder, "show.sh"), 'cat "$1"');
  writeFileSync(join(cwd, "show.sh"), "echo working folder");
  writeFileSync(join(cwd, "note"), "the caller's");
  const { stdout } = await cli(["show", "note", "--specs", folder, "--json"], { cwd });
  expect(JSON.parse(stdout).stdout).toBe("the caller's");
});

test("a spec with very many keys or brackets is refused unparsed, and a long script is not", async () => {
  const folder = writeSpecs({
    deep: "[".repeat(200_000),
    long: `name: long\nsummary: Long.\neffect: read\ntimeout: 9s\nbackend:\n  kind: lua\n  script: |\n${"    t = { 1, 2 }\n".repeat(3000)}`,
    nested: "- ".repeat(100_000),
    wide: Array.from({ length: 20_000 }, (_, at) => `k${at}: a\n`).join(""),
  });
  const { checks } = JSON.parse((await cli(["check-specs", folder, "--json"])).stdout);
  expect(checks.map(({ status, detail }) => (detail.includes("spec_entries limit") ? "over" : status)).sort()).toEqual([
    "ok",
    "over",
    "over",
    "over",
  ]);
});

test("--fail-on reads a spec's severities in any letter case, and help describes the CLI's --limit", async () => {
  const folder = writeSpecs({ audit: lua('return { { severity = "LOW" } }', { rows: fields({ severity: "text" }) }) });
  const audit = (...words) => cli(["audit", "--specs", folder, ...words]);
  expect((await audit("--fail-on", "high")).exitCode).toBe(0);
  expect((await audit("--fail-on", "low")).exitCode).toBe(3);
  expect((await audit("--help")).stdout).toMatch(/--limit INTEGER +Print only this many rows/);
});
