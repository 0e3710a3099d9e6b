import { afterAll, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startProcess } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { startServer } from "../../support/server";
import { command, field, fields, lua, sql, writeSpecs } from "./support";

const optional = (type, more) => field(type, { optional: true, ...more });
const printing = (keys, backend) =>
  command(["printf", "%s", "$text"], { input: fields({ text: "text" }), ...keys }, backend);
const WRITE = 'return tools.mem_write{ address = tools.modules{}.rows[1].base + 15, hex = "00", force = true }';

const folder = writeSpecs({
  words: command(
    ["printf", "[%s]", "--tag=$tags", "--size=$size", "/n/$count/x", { when: "all", add: ["-a", "b"] }, "$1"],
    {
      input: {
        tags: optional("list", { of: "text" }),
        size: optional("u64"),
        count: optional("integer"),
        all: optional("bool"),
      },
    },
  ),
  exits: command(
    ["sh", "-c", "echo oh dear >&2; exit $status"],
    { input: fields({ status: "integer" }) },
    { exit_codes: [0, 1] },
  ),
  lines: printing({}, { parse: "lines" }),
  columns: printing(
    { rows: { ...fields({ at: "address", size: "integer" }), name: optional("text") } },
    { parse: "lines" },
  ),
  backtracks: printing({}, { parse: "lines", match: String.raw`^(?:(\w+\s?)+;|.*!)$` }),
  costly: printing({}, { parse: "lines", match: "(.*a){500}" }),
  objects: printing({ rows: fields({ at: "address", on: "bool" }) }, { parse: "jsonl" }),
  anything: printing({}, { parse: "json" }),
  nested: printing(
    { output: fields({ version: "text" }), rows: fields({ name: "text" }) },
    { parse: "json", select: "a.b" },
  ),
  size_of: command(["wc", "-c", "$path"], { toolset: "triage", input: fields({ path: "path" }) }),
  secretive: command(["true"], { gates: ["sensitive", "network"] }),
  name_of: command(["cat", "/proc/$process/comm"], { input: fields({ process: "pid" }) }),
  name_beside_image: command(["cat", "/proc/$pid/comm"], { target: ["live", "image"] }),
  first_module: lua(
    "local m = tools.modules{}.rows[1] return { magic = read_u32(m.base), next = args.at + 1, rows = { m } }",
    {
      target: ["live", "core"],
      input: fields({ at: "u64" }),
      output: fields({ magic: "u64", next: "address" }),
      rows: fields({ name: "text" }),
    },
  ),
  no_rows: lua("return {}", { rows: fields({ name: "text" }) }),
  faulty:
    "name: faulty\nsummary: Fails.\neffect: read\ntimeout: 5s\nbackend:\n  kind: lua\n  script: |\n    local a\n    return a.b\n",
  spins: lua("while true do end", { timeout: "300ms" }),
  sly_write: lua(WRITE, { target: ["live"] }),
  sly_nested: lua(`return tools.lua{ script = 'return tools.run{ command = "true" }' }`),
  sly_secret: lua("return tools.process_info{ allow_sensitive = true }", { target: ["live"] }),
  sly_path: lua("return tools.maps{ core_path = args.where }", { input: fields({ where: "text" }) }),
  sly_toolset: lua('return tools.size_of{ path = "/bin/sh" }', { effect: "exec" }),
  writes: lua(WRITE, { effect: "write", base_effect: "read", target: ["live"] }),
  biggest: sql(
    "SELECT start, size > 0 AS Used, :note AS note FROM m WHERE size >= :least ORDER BY size DESC LIMIT 1",
    {
      input: fields({ maps: "text", least: "integer", note: "text" }),
      rows: fields({ start: "address", used: "bool", note: "text" }),
    },
    { results: { m: "$maps" } },
  ),
  misnamed: sql("SELECT 1 AS totals", { rows: fields({ total: "integer" }) }),
});
const serve = (...flags) => startServer(["--specs", folder, ...flags]);
const server = await serve();
const stranger = startProcess(["sleep", "600"]);
const { pid } = stranger;
afterAll(() => Promise.all([stranger[Symbol.asyncDispose](), server.close()]));

test("arguments become whole words, and one that is left out takes its flag along", async () => {
  expect((await server.call("words")).stdout).toBe("[$1]");
  expect((await server.call("words", { tags: ["-a b", "$(id)"], size: "16", count: 0, all: true })).stdout).toBe(
    "[--tag=-a b][--tag=$(id)][--size=0x10][/n/0/x][-a][b][$1]",
  );
});

test("a program that fails is a failure, unless the spec lists its status", async () => {
  expect(await server.call("exits", { status: 1 })).toMatchObject({ exit_code: 1, stderr: "oh dear\n" });
  expect(await server.fail("exits", { status: 2 })).toStartWith("command_failed: sh exited with status 2: oh dear.");
});

test("output becomes rows of the declared types, and what does not fit is an error", async () => {
  const rows = async (tool, text) => (await server.call(tool, { text })).rows;
  expect(await rows("lines", " a b\r\n\nc")).toEqual([{ line: " a b" }, { line: "c" }]);
  expect(await rows("lines", "")).toEqual([]);
  expect(await rows("columns", "00401000  -8 a  b\n0x10 1\n")).toEqual([
    { at: "0x401000", size: -8, name: "a  b" },
    { at: "0x10", size: 1 },
  ]);
  expect(await server.fail("columns", { text: "10 SIZE" })).toContain("rows[0].size that is no integer");
  expect(await rows("objects", '{"at":18446744073709551601,"on":0,"more":1}\n')).toEqual([
    { at: "0xfffffffffffffff1", on: false },
  ]);
  expect(await server.fail("objects", { text: '{"At":1,"on":true}' })).toContain("no rows[0].at (did you mean At?)");
  expect(await server.fail("objects", { text: '{"at":1,"on":true}\n{' })).toContain("no JSON in line 2");
  expect(await rows("anything", '[{"n":9007199254740993},2]')).toEqual([{ n: "9007199254740993" }, { value: 2 }]);
  expect(await server.call("nested", { text: '{"version":2,"a":{"b":["x"]}}' })).toMatchObject({
    version: "2",
    rows: [{ name: "x" }],
  });
  expect(await server.fail("nested", { text: '{"a":{"c":[]}}' })).toContain("has no a.b; at b it has c");
});

test("a pattern that would backtrack finds every line, and one that costs too much for a line is an error", async () => {
  const text = `${"a".repeat(100)}!\n${"a".repeat(100)}?\n`.repeat(200);
  expect(await server.call("backtracks", { text })).toMatchObject({ total: 200, complete: true });
  expect(await server.fail("costly", { text: "a".repeat(10_000) })).toMatch(/^limit_exceeded: .*\(\.\*a\).* has 10000/);
});

test("a script gets exact arguments and the target, and its errors name the spec's line", async () => {
  expect(await server.call("first_module", { pid, at: "0xfffffffffffffff0" })).toMatchObject({
    magic: "0x464c457f",
    next: "0xfffffffffffffff1",
    rows: [{ name: "sleep" }],
  });
  expect((await server.call("no_rows")).total).toBe(0);
  expect(await server.fail("faulty")).toStartWith("script_error: faulty.yaml:9: ");
  expect(await server.fail("spins")).toStartWith("timeout: ");
});

test("a query binds its arguments, and reads an earlier result", async () => {
  const maps = await server.callAll("maps", { pid });
  const [{ start }] = maps.rows.toSorted((left, right) => right.size - left.size);
  const note = "'; DROP TABLE m; --";
  expect((await server.call("biggest", { maps: maps.result_id, least: 1, note })).rows).toEqual([
    { start, used: true, note },
  ]);
  expect(await server.fail("misnamed")).toContain("no column total (did you mean totals?)");
});

test("a script can do no more than its spec declares and its call allows", async () => {
  const { pid: child } = await server.call("run", { command: "sleep", args: ["600"] });
  expect(await server.fail("sly_write", { pid: child })).toMatch(
    /^denied: .*effect write, and sly_write declares only read/,
  );
  expect(await server.fail("sly_nested")).toMatch(/^denied: .*effect exec, and sly_nested declares only read/);
  expect(await server.fail("sly_secret", { pid })).toMatch(/^denied: .*cannot grant itself allow_sensitive/);
  expect(await server.fail("sly_toolset")).toContain("toolset, which is off");
  expect(await server.fail("writes", { pid })).toMatch(/^denied: .*allow_write/);
  expect((await server.call("writes", { pid, allow_write: true })).complete).toBe(true);
});

test("each start-up flag refuses a user's tool", async () => {
  const inside = scratchFolder();
  writeFileSync(join(inside, "file"), "abc");
  const image_path = join(inside, "image");
  writeFileSync(image_path, Buffer.alloc(1 << 20, 1));
  const open = { allow_sensitive: true, allow_network: true };
  const cases = [
    [["--read-only"], ["words"], ["writes", { pid, allow_write: true }]],
    [["--deny", "exec"], ["words"]],
    [
      ["--deny", "write"],
      ["writes", { pid, allow_write: true }],
    ],
    [
      ["--deny", "sensitive"],
      ["secretive", open],
      ["misnamed", { allow_sensitive: true }],
    ],
    [
      ["--deny", "network"],
      ["secretive", open],
    ],
    [
      ["--only-children"],
      ["name_of", { process: pid }],
      ["name_beside_image", { pid, image_path }],
      ["first_module", { pid, at: 0 }],
    ],
    [
      ["--root", inside, "--toolsets", "all"],
      ["size_of", { path: "/bin/sh" }],
      ["sly_path", { where: "/bin/sh" }],
    ],
    [["--toolsets", "live"], ["words"], ["size_of", { path: "/bin/sh" }]],
  ];
  expect((await server.call("name_of", { process: pid })).stdout).toBe("sleep\n");
  for (const [flags, ...calls] of cases) {
    await using strict = await serve(...flags);
    for (const [tool, input] of calls)
      expect(await strict.call(tool, input).catch(String), `${flags} ${tool}`).toMatch(
        new RegExp(`denied: .*${flags[0]}`),
      );
    if (flags[0] === "--root")
      expect((await strict.call("size_of", { path: join(inside, "file") })).stdout).toStartWith("3 ");
  }
});
