import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadModel } from "../../../codegen/load";
import manifest from "../../../generated/manifest.json";
import { clientObjections } from "../../../runtime/specs/client-subset";
import { root } from "../../support/folders";
import { projectCopy } from "../../support/project-copy";

const FILE = "specs/live/file_sha256.yaml";
const good = readFileSync(join(root, "test/fixtures/specs/file_sha256.yaml"), "utf8");
const TABLES = [
  "specs/toolsets.yaml",
  "specs/gates.yaml",
  "specs/errors.yaml",
  "specs/limits",
  "specs/volatility.jsonl",
];
const load = (content, others = {}) => loadModel(projectCopy(TABLES, { [FILE]: content, ...others }));
const withArgument = (line) => good.replace("backend:", `  ${line}\nbackend:`);

describe("a bad spec fails with its file, line and reason", () => {
  test.each([
    ["unknown key", `${good}colour: red\n`, ":13: colour: unknown key"],
    ["no effect", good.replace("effect: exec\n", ""), ":2: effect: is required"],
    ["no timeout", good.replace("timeout: 10s\n", ""), ":2: timeout: is required"],
    ["timeout without a unit", good.replace("10s", "10"), ":6: timeout: must be a duration"],
    ["unknown gate", good.replace("[sensitive]", "[secret]"), ":7: gates.0: Invalid option"],
    [
      "misspelt type",
      good.replace("type: path", "type: pth"),
      ':9: input.path.type: unknown type "pth" (did you mean path?)',
    ],
    [
      "comma in a doc",
      good.replace("File to hash.", "File, to hash."),
      ":9: input.path.to hash.: unknown key; inside { }",
    ],
    ["no doc", good.replace(", doc: File to hash.", ""), ':9: input.path: needs a "doc"'],
    ["name unlike the file", good.replace("name: file_sha256", "name: other"), ":2: name: must match the file's name"],
    ["long name", good.replace("name: file_sha256", `name: ${"x".repeat(41)}`), ":2: name: is over 40 characters"],
    ["unknown toolset", good.replace("toolset: live", "toolset: lives"), ":3: toolset: must be one of"],
    ["command that claims to read", good.replace("effect: exec", "effect: read"), ":5: effect: must be exec"],
    ["unknown argv input", good.replace("$path", "$file"), ":12: backend.argv.2: no argument is named file"],
    ["template in argv", good.replace("$path", "in/$path"), ":12: backend.argv.2: $path must be a word of its own"],
    ["caller's program", good.replace("sha256sum,", "$path,"), ":12: backend.argv.0: the program must be literal"],
    ["unknown backend", good.replace("kind: command", "kind: shell"), ":11: backend.kind:"],
    ["inherited name", withArgument("constructor: { type: text, doc: x }"), ":10: input.constructor: is a name that"],
    ["list without items", withArgument("more: { type: list, doc: x }"), ':10: input.more.type: list needs "of"'],
    [
      "bad nested key",
      withArgument("more: { type: list, of: { type: text, x: 1 }, doc: x }"),
      ":10: input.more.of.x: unknown key",
    ],
    [
      "default past max",
      withArgument("n: { type: integer, max: 4, default: 5, doc: x }"),
      ":10: input.n.default: is over its limit",
    ],
    ["CLI flag as argument", withArgument("json: { type: bool, doc: x }"), ":10: input.json: is a name that pagewalk"],
    ["open argument", withArgument("x: { type: any, doc: x }"), ":10: input.x.type: clients refuse"],
    ["example with no expectation", `${good}examples:\n  - call: { path: /a }\n`, ':14: examples.0: needs "fails"'],
    [
      "example that any result fits",
      `${good}examples:\n  - call: { path: /a }\n    expect: { warnings: [] }\n`,
      ':14: examples.0: needs "fails"',
    ],
    ["wrong example", `${good}examples:\n  - call: { paht: /a }\n`, ":14: examples.0.call.paht: no such argument"],
    ["duplicate key", `${good}name: again\n`, ":13: Map keys must be unique"],
    ["tab indent", good.replace("  path:", "\tpath:"), ":9: Tabs are not allowed"],
    ["alias", `${good.replace("summary:", "summary: &s")}description: *s\n`, ":13: specs take no aliases"],
    [
      "no-break space",
      good.replace("name: ", "name:\u00a0"),
      ":2: Implicit keys need to be on a single line (the line has a no-break space",
    ],
    [
      "no-break space in an indent",
      withArgument("more: text").replace("  path:", "\u00a0\u00a0path:"),
      ":9: All mapping items must start at the same column (the line has a no-break space",
    ],
    ["empty file", "", ":1: name: is required"],
    ["Latin-1", Buffer.from(good.replace("Hash", "Hachée"), "latin1"), ":4: is not UTF-8 or UTF-16: line 4"],
  ])("%s", (_, content, problem) => {
    expect(() => load(content)).toThrow(FILE + problem);
  });

  test("a shared type that holds itself", () => {
    const loop = { "specs/types/node.yaml": "type: list\nof: node\n" };
    expect(() => load(withArgument("n: { type: node, doc: x }"), loop)).toThrow(
      "specs/types/node.yaml:2: of.type: type node holds itself",
    );
  });
});

test.each([
  ["BOM and CRLF", Buffer.from(`\ufeff${good.replaceAll("\n", "\r\n")}`)],
  ["UTF-16LE", Buffer.from(`\ufeff${good}`, "utf16le")],
  ["UTF-16BE", Buffer.from(`\ufeff${good}`, "utf16le").swap16()],
])("a spec saved with %s means the same", (_, content) => {
  expect(load(content).tools).toEqual(load(good).tools);
});

test("text that YAML would take for a number stays text", () => {
  const [tool] = load(withArgument("bytes: { type: bytes, default: 2e000000, doc: x }")).tools;
  expect(tool.input.bytes.default).toBe("2e000000");
});

test("lint knows what clients refuse, and no advertised schema has any of it", () => {
  const refused = [
    { $ref: "#" },
    { anyOf: [] },
    { const: 1 },
    { type: ["string"] },
    { type: "array" },
    { enum: [1] },
    { items: [] },
  ];
  for (const member of refused) expect(clientObjections({ type: "object", properties: { member } })).toHaveLength(1);
  expect(clientObjections({ type: "string" })).toHaveLength(1);
  expect(manifest.tools.flatMap((tool) => [tool.inputSchema, tool.outputSchema]).flatMap(clientObjections)).toEqual([]);
});
