// What a dropped-in spec says of its arguments, from the YAML through the generated module to the pipeline.
import { expect, test } from "bun:test";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toolModule, typesModule } from "../../../codegen/emit/tool-module";
import { loadModel } from "../../../codegen/load";
import { toolPage } from "../../../runtime/specs/reference";
import { scratchFolder } from "../../support/folders";
import { projectCopy } from "../../support/project-copy";
import { oneTool } from "../../unit/server/one-tool";

const PARTS = ["toolsets.yaml", "gates.yaml", "errors.yaml", "limits", "volatility.jsonl"].map((one) => `specs/${one}`);
const SPEC = `name: probe
toolset: live
summary: Takes paths.
effect: read
timeout: 10s
backend: { kind: handler }
input:
  file: { type: path, optional: true, doc: x }
  files: { type: list, of: path, optional: true, doc: x }
  by_name: { type: map, of: path, optional: true, doc: x }
  mounts: { type: list, of: mount, optional: true, doc: x }
  free: { type: list, of: path, optional: true, outside_root: they are never opened, doc: x }
  a: { type: text, optional: true, doc: x }
  b: { type: text, optional: true, doc: x }
  c: { type: bool, optional: true, doc: x }
`;
const MOUNT = `type: record
fields:
  from: { type: path, doc: x }
  to: { type: path, optional: true, outside_root: it lies in the guest, doc: x }
`;

async function dropIn(more, flags) {
  const files = { "specs/live/probe.yaml": SPEC + more, "specs/types/mount.yaml": MOUNT };
  const copy = projectCopy([...PARTS, "runtime/contract.ts", "runtime/codecs.ts"], files);
  const model = loadModel(copy);
  const module = join(copy, "generated/tools/probe.ts");
  mkdirSync(join(copy, "generated/tools"), { recursive: true });
  writeFileSync(join(copy, "generated/types.ts"), typesModule(model));
  writeFileSync(module, toolModule(model.tools[0]));
  const server = oneTool(() => ({}), (await import(module)).tool, flags);
  const outcome = async (input) => {
    const { isError, content } = await server.call(input);
    return isError ? content[0].text : "ok";
  };
  return { outcome, page: toolPage(model.tools[0]) };
}

test("every path is under --root, at any depth, unless its spec says why not", async () => {
  const root = scratchFolder();
  const [inside, outside, link] = [join(root, "in"), join(scratchFolder(), "out"), join(root, "link")];
  for (const file of [inside, outside]) writeFileSync(file, "");
  symlinkSync(outside, link);
  const { outcome, page } = await dropIn("", { "--root": [root] });
  const calls = (path) => [
    { file: path },
    { files: [inside, path] },
    { files: JSON.stringify([path]) },
    { by_name: { one: inside, "*": path } },
    { mounts: [{ from: inside }, { from: path }] },
    { mounts: { from: path } },
  ];
  for (const input of calls(inside)) expect(await outcome(input)).toBe("ok");
  for (const input of [outside, link].flatMap(calls)) expect(await outcome(input)).toMatch(/^denied: .*--root/);
  expect(await outcome({ free: [outside], mounts: [{ from: inside, to: outside }], a: outside })).toBe("ok");
  expect(page).toContain("may lie outside `--root` (they are never opened)");
});

const CALLS = [{}, { a: "" }, { a: "x", b: "x" }, { a: "x", c: false }];
const [NONE, BOTH] = ["No key given", "a and b were given together"];

test.each([
  ["one_of: { key: [a, b, c] }", [NONE, "ok", BOTH, "ok"], "Give exactly one of `a`, `b` or `c`."],
  ["at_most_one_of: { key: [a, b, c] }", ["ok", "ok", BOTH, "ok"], "Give at most one of `a`, `b` or `c`."],
  ["at_least_one_of: { key: [a, b] }", [NONE, "ok", "ok", "ok"], "Give `a` or `b`."],
  ["one_of: { key: [b, [a, c]] }", [NONE, "a needs c", "b and a were given", "ok"], "`b` or `a` with `c`."],
])("%s is enforced and documented", async (line, outcomes, sentence) => {
  const { outcome, page } = await dropIn(`${line}\n`);
  for (const [at, input] of CALLS.entries())
    expect(await outcome(input)).toStartWith(outcomes[at] === "ok" ? "ok" : `invalid_argument: ${outcomes[at]}`);
  expect(page).toContain(sentence);
});

test.each([
  ["one_of: { key: [a, z] }", "one_of.key: no argument is named z"],
  ["one_of: { key: [a, [a, b]] }", "names a twice"],
  ["  d: { type: text, default: x, doc: x }\none_of: { key: [a, d] }", "d must be optional, with no default"],
  ["  d: { type: text, outside_root: why, doc: x }", "input.d.outside_root: needs a path"],
])("a spec with %j is refused", async (lines, problem) => {
  await expect(dropIn(`${lines}\n`)).rejects.toThrow(problem);
});
