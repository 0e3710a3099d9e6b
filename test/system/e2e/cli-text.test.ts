// What a person reads on the command line.
import { expect, test } from "bun:test";
import { kernelCore, testWithKernelCores } from "../../support/cores";
import { fixture } from "../../support/fixtures";
import { linuxImage } from "../../support/images";
import { cli } from "../../support/server";
import { testWithShared } from "../../support/shared";
import { markedLine } from "../../tools/debug/crash/gdb";

const faults = () => fixture("crash/faults.c", ["-fstack-protector-all", "-w"]);
const lua = async (script) => (await cli(["lua", "--script", script])).stdout;
const guiltyFrame = () => `0x\\w+ \\w+ at \\S+faults.c:${markedLine("faults.c", "null_write")} \\(faults\\+0x\\w+\\)`;

testWithKernelCores("a crash report has a line for each frame and instruction, and the guilty source", async () => {
  const command = ["crash_report", "--core-path", kernelCore([faults(), "null_write"])];
  const { stdout } = await cli(command);
  expect(stdout).toMatch(new RegExp(`^own_frame: ${guiltyFrame()}\nsource: .*null_write.*\nvariables:\n`, "m"));
  expect(stdout).toMatch(new RegExp(`^frames:\n  ${guiltyFrame()}\n  0x`, "m"));
  expect(stdout).toMatch(/^code:\n {2}0x\w+: mov .*\n {2}0x/m);
  expect(stdout).toMatch(/^registers:\n( +\w+ 0x\w+){4}\n/m);

  const confined = (await cli([...command, "--root", "/"])).stdout;
  expect(confined).toMatch(new RegExp(guiltyFrame()));
  expect(confined).not.toContain("source:");
});

test("a report that a script returns has its addresses in hex", async () => {
  const printed = await lua(`
    local pid = tools.run{command = "${faults()}", args = {"null_write"}, stop_at_entry = true}.pid
    tools.resume{pid = pid}
    return tools.crash_report{pid = pid}`);
  expect(printed).toMatch(new RegExp(`own_frame: ${guiltyFrame()}`));
  expect(printed).toMatch(/fault_address: 0x10\n.* rip 0x/s);
});

test("a script's keys are in order, and output that is empty is left out", async () => {
  expect(await lua("return {d = 'x', a = 'y', c = '', b = 'z'}")).toBe("result:\n  a: y\n  b: z\n  c:\n  d: x\n");
});

test("a short form loses no member, marks a guess and escapes control characters", async () => {
  expect(await lua("return {frames = {{address = 16, note = 'mine'}}}")).toContain("mine");
  expect(await lua("return {frames = {{address = 16, ['function'] = 'a\\27', guessed = true}}}")).toContain(
    "0x10 a\\u001b (guessed)",
  );
});

testWithShared("linux-images")("a triage prints every finding, a line for each check, and no dead handle", async () => {
  const command = ["memory_full_triage", "--image-path", linuxImage(), "--max-reply", 500];
  const { stdout } = await cli(command);
  expect(stdout).toMatch(/memfd_executable.*\n +injected_code.*\n +deleted_executable/);
  expect(stdout).toMatch(/hidden_processes +run +builtin \S+: pslist, psxview\n/);
  expect(stdout).not.toMatch(/result_id|next_cursor/);
  const { findings, total } = JSON.parse((await cli([...command, "--limit", 2, "--json"])).stdout);
  expect([findings.length, total]).toEqual([2, 3]);
});

test("help and usage errors say what else a command needs", async () => {
  expect((await cli(["hook_add", "--help"])).stdout).toMatch(/--toolsets instrument.*pagewalk lua/s);
  expect((await cli(["lua", "--help"])).stdout).toContain("pagewalk lua FILE");
  expect((await cli(["maps", "--help"])).stdout).not.toMatch(/--toolsets|lasting/);
  expect((await cli(["crash_report", "--core-path", "core", "more"])).stderr).toContain(
    "crash_report takes --pid, --core-path",
  );
});

test("a command has its own help, and refuses a word that it does not take", async () => {
  expect((await cli(["docs", "--help"])).stdout).toMatch(/^pagewalk docs: .*--port N.*--out DIR.*--force.*--json/s);
  expect((await cli(["help", "config"])).stdout).toMatch(/^pagewalk config \[CLIENT\]: .*--read-only/s);
  expect(await cli(["paths", "logs"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('"logs" follows'),
  });
});
