// Each folder of test/fixtures/stored is a home folder as that release wrote it. Its files are never edited.
import { describe, expect, test } from "bun:test";
import { cpSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fixture, startProcess } from "../../support/fixtures";
import { root, scratchFolder } from "../../support/folders";
import { testWith } from "../../support/needs";
import { cli, startServer } from "../../support/server";
import { testWithShared } from "../../support/shared";
import { windowsImage } from "../../support/windows-image";
import { output } from "../../tools/live/programs";

const STORED = join(root, "test/fixtures/stored");
const VIEWS = `return {status = netcap.load("talk"), connections = netcap.connections(), packets = netcap.packets(),
  stream = netcap.stream{connection = 2, direction = "send"}, search = netcap.search("café")}`;

const entriesOf = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const shapeOf = (entry) =>
  Object.fromEntries(
    Object.entries(entry).map(([key, value]) => [
      key,
      ["version", "event", "front", "outcome"].includes(key) ? value : expect.any(value.constructor),
    ]),
  );

describe.each(readdirSync(STORED).filter((name) => /^\d/.test(name)))("the home folder of %s", (release) => {
  function oldHome() {
    const home = scratchFolder("home");
    cpSync(join(STORED, release), home, { recursive: true });
    return { home, env: { PAGEWALK_HOME: home } };
  }
  const lua = async (server, script, input) => (await server.call("lua", { script, ...input })).result;

  test("its scripts and plugins run", async () => {
    await using server = await startServer([], oldHome());
    await using program = startProcess([fixture("live/idle.c")]);
    const pid = Number(await program.readLine());
    const greeting = await server.call("scripts", { action: "run", name: "greet", args: { name: "you" } });
    expect(greeting).toMatchObject({ result: "héllo you 0xff", rows: [{ summary: "Grüße" }] });
    const { result } = await server.call("scripts", { action: "run", name: "marker", pid });
    expect(result).toEqual({ value: 5, at: expect.stringContaining("marker") });
    expect(await server.call("lua", { script: 'return notes.keep("é")', pid })).toMatchObject({
      result: { platform: "linux", values: [5], size: 2 },
      output: expect.stringContaining("kept note.txt"),
      complete: false,
    });
  });

  test("its recording opens whole, with its own netcap and with today's", async () => {
    const options = oldHome();
    const expected = JSON.parse(readFileSync(join(STORED, "talk.json"), "utf8"));
    await using server = await startServer([], options);
    expect(await lua(server, VIEWS)).toMatchObject(expected);
    expect((await cli(["install-plugin", "netcap", "--force"], options)).exitCode).toBe(0);
    expect(await lua(server, VIEWS)).toMatchObject(expected);
  });

  testWith("python3")("its netcap still records", async () => {
    await using server = await startServer(["--toolsets", "all"], oldHome());
    // The one on PATH may be a script that calls exec.
    const python = output("python3", "-c", "import sys; print(sys.executable)").trim();
    const talk = "import socket; a, b = socket.socketpair(); a.send(b'ping'); b.recv(9)";
    const script = `local pid = tools.run{command = args.python, args = {"-IS", "-c", args.talk}, stop_at_entry = true}.pid
      netcap.start{pid = pid} tools.resume{pid = pid, wait_seconds = 20} netcap.stop() return netcap.packets()`;
    expect(await lua(server, script, { args: { python, talk } })).toMatchObject([
      { direction: "send", data: "ping" },
      { direction: "recv", data: "ping" },
    ]);
  });

  testWithShared("windows/symbols")("its log is added to, in lines that have every field of the old ones", async () => {
    const { home, env } = oldHome();
    const logs = join(home, "logs");
    const today = join(logs, `${new Date().toISOString().slice(0, 10)}.jsonl`);
    renameSync(join(logs, readdirSync(logs)[0]), today);
    const old = readFileSync(today, "utf8");
    writeFileSync(join(home, "plugins/bad.js"), "export default 1");
    await cli(["lua", "--script", "tools.children()"], { env });
    await cli(["lua", "--script", "error()"], { env });
    await cli(["memory_analyze_image", "--image-path", windowsImage("clean").path, "--hash"], { env });
    const all = readdirSync(logs)
      .sort()
      .map((name) => readFileSync(join(logs, name), "utf8"))
      .join("");
    expect(all).toStartWith(old);
    const added = entriesOf(all.slice(old.length));
    for (const entry of entriesOf(old)) expect(added).toContainEqual(expect.objectContaining(shapeOf(entry)));
  });

  test("a recording or a plugin of a later version says to upgrade", async () => {
    const options = oldHome();
    const [recording, plugin] = ["plugin-data/netcap/talk.netcap", "plugins/notes.ts"].map((name) =>
      join(options.home, name),
    );
    writeFileSync(recording, readFileSync(recording).fill(99, 8, 9));
    writeFileSync(plugin, readFileSync(plugin, "utf8").replace("api: 1", "api: 99"));
    await using server = await startServer([], options);
    expect(await server.fail("lua", { script: VIEWS })).toMatch(/^unsupported: .*format 99.*Upgrade pagewalk/);
    expect(await server.fail("lua", { script: "notes.keep()" })).toMatch(/notes.ts .*api is 99.*upgrade pagewalk/);
  });
});

test("a case of format 1 lists its calls, and gives their rows", async () => {
  const folder = scratchFolder("case");
  cpSync(join(STORED, "case-1.sqlite"), join(folder, "case.sqlite"));
  await using server = await startServer(["--case", folder]);
  const [call] = (await server.call("memory_query", { sql: "SELECT * FROM case_calls" })).rows;
  expect(call).toMatchObject({ tool: "memory_run_plugin", outcome: "ok", rows: 3 });
  const input = { sql: "SELECT name, base FROM modules LIMIT 1", results: { modules: call.result_id } };
  expect((await server.call("memory_query", input)).rows).toEqual([{ name: "tun", base: "0xffffffffc02fa000" }]);
});
