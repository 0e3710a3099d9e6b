import { expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadUserSpecs } from "../../../runtime/specs/user-loader";
import { root, scratchFolder } from "../../support/folders";

const folder = scratchFolder();

function load(text, name = /^name: (\w+)/m.exec(text)?.[1] ?? "mine") {
  const file = join(folder, `${name}.yaml`);
  writeFileSync(file, text);
  const [{ tool, problems }] = loadUserSpecs([{ file }]);
  return { tool, problems: problems.map((problem) => problem.slice(file.length)) };
}

const spec = (rest, effect = "exec", name = "mine") =>
  `name: ${name}\nsummary: Mine.\neffect: ${effect}\ntimeout: 1s\n${rest}\n`;
const PATH = "input: { path: { type: path, doc: A file. } }\n";
const command = (keys, before = "") => spec(`${before}backend: { kind: command, ${keys} }`);
const plugin = (route) =>
  spec(
    `target: [image]\nrows: { pid: { type: pid, doc: Id. } }\nbackend: { kind: plugin, linux: { vol3: { ${route} } } }`,
    "read",
  );

test.each([
  [
    "a built-in tool's name",
    spec("backend: { kind: lua, script: return 1 }", "read", "maps"),
    ":1: name: is a built-in tool",
  ],
  ["a command's name", spec("backend: { kind: lua, script: return 1 }", "read", "doctor"), ":1: name: is a command"],
  ["a smaller effect", spec("backend: { kind: command, argv: [id] }", "read"), ":3: effect: must be exec"],
  ["a smaller base effect", command("argv: [id]", "base_effect: read\n"), ":5: base_effect: does not apply"],
  ["the toolset that is always on", command("argv: [id]", "toolset: core\n"), ":5: toolset: core cannot be turned off"],
  ["an inherited name as toolset", command("argv: [id]", "toolset: constructor\n"), ":5: toolset: must be one of"],
  ["a handler", spec("toolset: live\nbackend: { kind: handler }"), ":6: backend.kind: a handler is compiled"],
  [
    "outside_root",
    command("argv: [ls, $all]", "input:\n  all: { type: list, doc: x, of: { type: path, outside_root: why } }\n"),
    ":6: input.all.outside_root: would get round --root",
  ],
  [
    "symbols_path in a command",
    command("argv: [cat, $symbols_path]", "target: [image, none]\n"),
    "may lie outside --root",
  ],
  [
    "a gate's flag as an argument",
    command("argv: [echo, $allow_write]", "input: { allow_write: { type: bool, default: true, doc: x } }\n"),
    "input.allow_write: is a name",
  ],
  [
    "a start-up flag as an argument",
    command("argv: [echo, $specs]", "input: { specs: { type: text, doc: x } }\n"),
    "input.specs: is a name",
  ],
  [
    "text inside a script",
    command('argv: [sh, -c, "cat $path"]', PATH),
    ":6: backend.argv.2: $path must be a word of its own",
  ],
  [
    "a misspelt flag's argument",
    command("argv: [cat, --in=$pth, $path]", PATH),
    "no argument is named pth (did you mean path?)",
  ],
  ["rows without parse", command("argv: [id]", "rows: {}\n"), ":5: rows: does not apply"],
  [
    "a column without a group",
    command("argv: [id], parse: lines, match: x", "rows: { a: { type: text, doc: x } }\n"),
    "has no group (?<a>",
  ],
  ["a lookahead", command('argv: [id], parse: lines, match: "^(?!a)"'), "which has no lookaround"],
  ["a broken pattern", command('argv: [id], parse: lines, match: "("'), "backend.match: is no regular expression"],
  [
    "an unknown parameter",
    spec("backend: { kind: sql, query: 'SELECT :pid, '':not''' }"),
    ":5: backend.query: no argument is named pid",
  ],
  [
    "a query on a process",
    spec("target: [live]\nbackend: { kind: sql, query: SELECT 1 }"),
    ":5: target: must be [image]",
  ],
  [
    "an unknown plugin",
    plugin("plugin: linux.capabilitys.Capabilities, columns: { pid: Pid }"),
    "(did you mean linux.capabilities.Capabilities?)",
  ],
  ["an unknown column", plugin("plugin: linux.capabilities, columns: { pid: PID }"), 'named "PID" (did you mean Pid?)'],
  ["a timeout that would fire at once", command("argv: [id]").replace("1s", "9999h"), ":4: timeout: must be at most"],
  [
    "Lua's # read as a comment",
    spec("backend:\n  kind: lua\n  script: return #args"),
    ":7: backend.script: YAML takes #",
  ],
  [
    "a comment in folded SQL",
    spec("backend:\n  kind: sql\n  query: >\n    SELECT 1 -- one\n    WHERE 0"),
    ":7: backend.query: YAML joins these lines",
  ],
  ["a second document", `${command("argv: [id]")}---\n${command("argv: [ls]")}`, ":6: "],
  ["endless nesting", spec(`backend: ${"[".repeat(100_000)}`), ":"],
])("refused: %s", (_, text, problem) => {
  const { tool, problems } = load(text);
  expect(tool).toBeUndefined();
  expect(problems.join("\n")).toContain(problem);
});

test("a renamed plugin can be named, and with a checkout so can one that the pinned Volatility lacks", () => {
  expect(load(plugin("plugin: linux.malfind.Malfind, columns: { pid: PID }")).problems).toEqual([]);
  process.env.VOLATILITY3_LOCAL_REPOS = folder;
  try {
    expect(load(plugin("plugin: linux.mine.Mine, options: { a: b }, columns: { pid: Owner }")).problems).toEqual([]);
  } finally {
    delete process.env.VOLATILITY3_LOCAL_REPOS;
  }
});

test.each(["listeners", "memory_by_file", "needed_libraries", "process_capabilities"])(
  "%s, damaged at random, gives a tool or a problem with its line",
  (name) => {
    const text = readFileSync(join(root, `runtime/specs/examples/${name}.yaml`), "utf8");
    let seed = 1;
    const next = (below) => {
      seed = (seed * 48271) % 0x7fffffff;
      return seed % below;
    };
    for (let round = 0; round < 100; round++) {
      const at = next(text.length);
      const { tool, problems } = load(text.slice(0, at) + "{[:$'\n #&*-"[next(11)] + text.slice(at + next(12)), name);
      expect(tool === undefined).toBe(problems.length > 0);
      for (const problem of problems) expect(problem).toMatch(/^:\d+: (?!cannot be loaded)/);
    }
  },
);
