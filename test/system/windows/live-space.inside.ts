// Run by live-memory.test.ts, with Bun for Windows.
import { afterEach, expect, mock, spyOn, test } from "bun:test";
import { tools } from "../../../generated/registry";
import { ProcessHandle, RIGHTS } from "../../../native/windows/process-handle";
import * as memory from "../../../native/windows/process-memory";
import { ThreadHandle } from "../../../native/windows/threads";
import { bind } from "../../../runtime/binding";
import { LiveProcesses } from "../../../runtime/targets/live/processes";
import { describeAddressSpace } from "../../support/conformance";
import { startProcess } from "../../support/fixtures";

const CLOCK_PAGE = { start: 0x7ffe0000n, end: 0x7ffe1000n };
// Wine answers a query of a region inside the target, on a stack of its own that lies up here.
const WINE_STACKS = { start: 0x7ffffe000000n, end: 2n ** 47n };

async function startLayout() {
  const program = startProcess([process.env.LAYOUT]);
  await program.readLine();
  return { ...program, at: JSON.parse(await program.readLine()) };
}

describeAddressSpace("a live Windows process", async () => {
  const program = await startLayout();
  // Its memory must stand still. A thread has stopped once its place is known.
  using handle = ProcessHandle.open(program.pid, RIGHTS.query);
  using thread = ThreadHandle.allOf(handle)[0];
  thread.suspend();
  thread.place();
  const known = { address: BigInt(program.at.pages), bytes: new Uint8Array(2 * 4096).fill(0x61) };
  return {
    space: new LiveProcesses().open(program.pid).space,
    known,
    changing: [CLOCK_PAGE, WINE_STACKS],
    close: program[Symbol.asyncDispose],
  };
});

test("a watch sees an exit, and another start time is another process", async () => {
  await using program = await startLayout();
  const processes = new LiveProcesses();
  const target = processes.open(program.pid);
  expect(() => processes.openExactly({ pid: program.pid, startTime: "1" })).toThrow("now belongs to another");
  using watch = target.watch();
  expect(watch.isIntact()).toBe(true);
  await program[Symbol.asyncDispose]();
  expect(watch.isIntact()).toBe(false);
  expect(() => target.space.read(BigInt(program.at.pages), 1)).toThrow("has exited");
});

// Wine has no privileges, security software or 32-bit processes, so mocks play their parts.
afterEach(() => mock.restore());

test("a read that is refused until a privilege is on does not call the process gone", async () => {
  await using program = await startLayout();
  const { space } = new LiveProcesses().open(program.pid);
  const read = spyOn(memory, "readProcess").mockReturnValueOnce(-1);
  expect(space.read(BigInt(program.at.pages), 2).bytes.toHex()).toBe("6161");
  expect(read).toHaveBeenCalledTimes(2);
});

test("a handle that was given fewer rights than asked for is a refusal", async () => {
  await using program = await startLayout();
  const { space } = new LiveProcesses().open(program.pid);
  using weak = ProcessHandle.open(program.pid, RIGHTS.queryLimited);
  const { lacksAnyOf } = weak;
  spyOn(ProcessHandle.prototype, "lacksAnyOf").mockImplementation((rights) => lacksAnyOf.call(weak, rights));
  expect(() => space.regions()).toThrow(/is denied: .*security product/);
});

test("an answer about a 32-bit process warns that those are untested", async () => {
  await using program = await startLayout();
  async function warnings() {
    const call = { warn: mock(), markPartial() {} };
    const services = { processes: new LiveProcesses(), tracer: { started: () => false } };
    const tool = tools.find(({ name }) => name === "process_info");
    await bind(tool, { pid: program.pid }, services).run(call);
    return call.warn.mock.calls.flat();
  }
  expect(await warnings()).toEqual([]);
  const { basics } = ProcessHandle.prototype;
  spyOn(ProcessHandle.prototype, "basics").mockImplementation(function () {
    return { ...basics.call(this), is32Bit: true, peb32: BigInt(program.at.reserved) };
  });
  expect(await warnings()).toEqual([expect.stringMatching(/32-bit process.*untested/)]);
});
