import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadModel } from "../../../codegen/load";
import { parseCommandLine, specOf } from "../../../runtime/cli/command-line";
import { toolInput } from "../../../runtime/cli/tool-input";
import { argument } from "../../../runtime/codecs";
import { parseSettings } from "../../../runtime/server/policy";
import { exampleCommand } from "../../../runtime/specs/example-command";
import { shellSplit } from "../../../runtime/support/shell-words";
import { root, scratchFolder } from "../../support/folders";

const { tools } = loadModel(root);

test("the CLI reads each example's command as that example's call", async () => {
  const folder = scratchFolder();
  const standIns = {
    pid: "4242",
    address: "0x1000",
    core_path: join(folder, "core"),
    image_path: join(folder, "image"),
  };
  writeFileSync(standIns.core_path, "MDMP".padEnd(4096, "\0"));
  writeFileSync(standIns.image_path, "EMiL\x01".padEnd(4096, "\0"));
  const fill = (name, value) => (String(value).startsWith("$") ? (standIns[name] ?? "/stand-in") : value);
  for (const tool of tools) {
    for (const example of tool.examples) {
      const call = JSON.parse(JSON.stringify(example.call), fill);
      const command = exampleCommand(tool, call).replace(/^.*pagewalk> |^\$ pagewalk /s, "");
      const line = parseCommandLine(
        shellSplit(command).map(({ text }) => text),
        [],
      );
      const spec = specOf(line.tool);
      const { input } = await toolInput(line.tool, spec, line, parseSettings(line.values), false);
      const parsed = ({ allow_write, ...given }) => argument.record(spec.input.shape).parse(given);
      expect(parsed(input), command).toEqual(parsed(call));
    }
  }
});

test.each([
  ["valgrind_run", { command: "./a b", args: ["x"] }, "$ pagewalk valgrind_run './a b' x"],
  ["valgrind_run", { command: "ls", args: ["-l"] }, `$ pagewalk valgrind_run ls --args '["-l"]'`],
  ["mem_write", { pid: 7, address: "n", hex: "00" }, "$ pagewalk mem_write 7 n --hex 00 --allow-write"],
  ["hook_read", { pid: "$program" }, "$ pagewalk shell --toolsets all\npagewalk> hook_read $program"],
])("%s %j is typed as %j", (name, call, command) => {
  const tool = tools.find((known) => known.name === name);
  expect(exampleCommand(tool, call)).toBe(command);
});

test("the example that sets registers allows the write, and the one that reads them does not", () => {
  const tool = tools.find(({ name }) => name === "registers");
  expect(tool.examples.map(({ call }) => exampleCommand(tool, call).includes("--allow-write"))).toEqual([false, true]);
});
