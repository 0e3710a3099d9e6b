import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { gdbCore, hasKernelCores, kernelCore, testWithKernelCores } from "../../../support/cores";
import { fixture } from "../../../support/fixtures";
import { testIf, testWith } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { shared, testWithShared } from "../../../support/shared";
import { saved } from "../../live/cores/support";
import { syntheticMinidump } from "../../live/cores/synthetic-minidump";
import { fixtureFrames, gdbStacks, markedLine } from "./gdb";

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

const FLAGS = { "faults.c": ["-fstack-protector-all", "-w"], "faults.cpp": [], "faults.rs": ["-C", "panic=abort"] };
const programOf = (file) => fixture(`crash/${file}`, FLAGS[file]);
const said = (pattern) => expect.stringMatching(pattern);
const RECURSION = { cause: "stack_overflow", explanation: said(/descend calls \S*descend/) };

/** The cases that are compared with gdb on every route. */
const MAIN_CASES = [
  [
    "faults.c",
    "null_write",
    { cause: "null_dereference", fault_address: "0x10", explanation: said(/write.*offset 16/) },
  ],
  ["faults.c", "overflow", RECURSION],
  ["faults.c", "thread_overflow", RECURSION],
  ["faults.c", "assert", { cause: "assertion_failure", signal: "SIGABRT", message: said(/`zero == 1' failed/) }],
  ["faults.cpp", "null_write", { cause: "null_dereference", fault_address: "0x8" }],
  ["faults.cpp", "throw", { cause: "uncaught_exception", message: "std::runtime_error: no funds" }],
  ["faults.rs", "literal", { cause: "rust_panic", message: "out of luck" }],
  ["faults.rs", "overflow", RECURSION],
  ["faults.rs", "panic", { cause: "rust_panic", message: "index out of bounds: the len is 3 but the index is 7" }],
];

const OTHER_CASES = {
  null_read: { cause: "null_dereference", explanation: said(/read.*offset 8/) },
  null_call: { cause: "bad_jump", fault_address: "0x0" },
  abort: { cause: "abort" },
  double_free: { cause: "heap_corruption", message: said(/double free/) },
  smash: { cause: "buffer_overflow", message: said(/stack smashing/) },
  wild_jump: { cause: "bad_jump", explanation: said(/0x12345678000, which is not mapped/) },
  data_jump: { cause: "bad_jump", explanation: said(/not executable/) },
  read_only: { cause: "read_only_write" },
  unmapped: { cause: "invalid_access", fault_address: "0x12345678000" },
  non_canonical: { cause: "non_canonical_address", fault_address: "0x4141414141414141" },
  divide: { cause: "division_by_zero", signal: "SIGFPE" },
  divide_overflow: { cause: "arithmetic_error", explanation: said(/overflowed, as/) },
  illegal: { cause: "illegal_instruction", code: expect.arrayContaining([said(/: ud2$/)]) },
  bus: { cause: "bus_error", signal: "SIGBUS" },
  raise: { cause: "signal_sent", explanation: said(/itself sent SIGSEGV/) },
  sent: { cause: "signal_sent", explanation: said(/^Process \d+ sent SIGSEGV/) },
};

function expectVerdict(report, file, fault, expected) {
  expect(structuredClone(report)).toMatchObject(expected);
  if (expected === RECURSION) expect(report.own_frame.function).toEndWith("descend");
  else expect(report.own_frame.line).toBe(markedLine(file, fault));
}

async function expectAsGdb(report, program, core) {
  const own = fixtureFrames(report.frames);
  expect(own.length).toBeGreaterThan(0);
  const theirs = (await gdbStacks([program, core])).get(report.tid);
  expect(own).toEqual(report.more_frames ? theirs.slice(0, own.length) : theirs);
}

async function catchLive(program, fault) {
  const { pid } = await server.call("run", { command: program, args: [fault], stop_at_entry: true });
  await server.call("resume", { pid });
  return { pid, report: await server.call("crash_report", { pid }) };
}

describe.each(MAIN_CASES)("%s %s", (file, fault, expected) => {
  const programs = file.endsWith(".rs") ? ["gdb", "rustc"] : ["gdb"];
  const testIfAble = testWith(...programs);

  testIfAble("live, and from our own core", async () => {
    const program = programOf(file);
    const { pid, report } = await catchLive(program, fault);
    expectVerdict(report, file, fault, expected);
    const { path } = await server.call("core_dump", { pid });
    await server.call("child_io", { pid, signal: "SIGKILL", wait_seconds: 0 });
    await expectAsGdb(report, program, path);
    expect(await server.call("crash_report", { core_path: path })).toEqual(report);
  });

  for (const [writer, write, run] of [
    ["the kernel", kernelCore, hasKernelCores ? testIfAble : testIf(false, "kernel cores")],
    ["gdb", gdbCore, testIfAble],
  ]) {
    run(`from a core by ${writer}`, async () => {
      const program = programOf(file);
      const core = write([program, fault]);
      const report = await server.call("crash_report", { core_path: core });
      expectVerdict(report, file, fault, expected);
      await expectAsGdb(report, program, core);
    });
  }
});

describe.each(Object.entries(OTHER_CASES))("%s", (fault, expected) => {
  test("live", async () => {
    const { pid, report } = await catchLive(programOf("faults.c"), fault);
    await server.call("child_io", { pid, signal: "SIGKILL", wait_seconds: 0 });
    expectVerdict(report, "faults.c", fault, expected);
  });

  testWithKernelCores("from a core", async () => {
    const report = await server.call("crash_report", { core_path: kernelCore([programOf("faults.c"), fault]) });
    expectVerdict(report, "faults.c", fault, expected);
  });
});

describe.each(["raise_at_once", "raise_on_return", "abort"])("a handler that ends with %s", (how) => {
  async function reportAtEnd(fault) {
    const command = programOf("faults.c");
    const { pid } = await server.call("run", { command, args: [fault, how], stop_at_entry: true });
    await server.call("resume", { pid, pass_faults: true });
    const report = await server.call("crash_report", { pid });
    await server.call("child_io", { pid, signal: "SIGKILL", wait_seconds: 0 });
    return report;
  }

  const faults = ["null_read", "null_call", "read_only", "non_canonical", "divide", "illegal"];
  test.each(how === "abort" ? faults : [...faults, "bus"])("does not hide %s", async (fault) => {
    const { signal: _ofTheFault, ...expected } = OTHER_CASES[fault];
    expectVerdict(await reportAtEnd(fault), "faults.c", fault, expected);
  });

  test("invents no fault where a signal was only sent", async () => {
    expect((await reportAtEnd("sent")).cause).toBe(how === "abort" ? "abort" : "signal_sent");
  });

  testWithKernelCores("does not hide a stack overflow in a core", async () => {
    const core_path = kernelCore([programOf("faults.c"), "overflow", how]);
    expectVerdict(await server.call("crash_report", { core_path }), "faults.c", "overflow", RECURSION);
  });
});

testWithKernelCores("python3's faulthandler does not hide a null read", async () => {
  const core_path = kernelCore(["/usr/bin/python3", "-X", "faulthandler", "-c", "import ctypes; ctypes.string_at(8)"]);
  expect(await server.call("crash_report", { core_path })).toMatchObject({
    cause: "null_dereference",
    fault_address: "0x8",
    explanation: said(/handler for SIGSEGV/),
  });
});

testWith("gdb")("an abort stays one in a core that does not tell which pages are code", async () => {
  const anonymousOnly = ["sh", "-c", 'echo 3 > /proc/self/coredump_filter && exec "$@"', "sh"];
  const core_path = gdbCore([...anonymousOnly, programOf("faults.c"), "abort"]);
  expect(await server.call("crash_report", { core_path })).toMatchObject({
    cause: "abort",
    own_frame: { function: "main" },
    warnings: [said(/lacks build ids/)],
  });
});

async function reportAfterExit(command, fault) {
  const { pid } = await server.call("run", { command, args: [fault] });
  await server.call("child_io", { pid, wait_seconds: 10 });
  return server.fail("crash_report", { pid });
}

test("a program that died unwatched gets told how to catch it", async () => {
  expect(await reportAfterExit(programOf("faults.c"), "null_read")).toMatch(
    /^target_gone: .*SIGSEGV.*stop_at_entry.*resume/,
  );
});

testWith("rustc")("a Rust panic that unwinds is traced to its line", async () => {
  expect(await reportAfterExit(fixture("crash/faults.rs"), "panic")).toMatch(
    new RegExp(`code 101 (?=.*index is 7).*faults.rs:${markedLine("faults.rs", "panic")}:.*RUST_BACKTRACE`),
  );
});

testWith("gdb")("a watchpoint catches a stray write where gdb's does", async () => {
  const program = programOf("faults.c");
  const { pid } = await server.call("run", { command: program, args: ["stray"], stop_at_entry: true });
  await server.call("breakpoint", { pid, action: "add", address: "guarded", kind: "write", size: 8 });
  const { frames } = await server.call("resume", { pid });
  const [theirs] = (
    await gdbStacks(["--args", program, "stray"], { before: ["break main", "run", "watch guarded", "continue"] })
  ).values();
  expect(theirs[0]).toStartWith("scribble ");
  // The processor stops after the write. gdb names the line of the next instruction, and pagewalk that of the write.
  expect(fixtureFrames(frames)).toEqual([`scribble faults.c:${markedLine("faults.c", "stray")}`, ...theirs.slice(1)]);
});

testWithKernelCores("python3's core names the null read that ctypes made", async () => {
  const core_path = kernelCore(["/usr/bin/python3", "-c", "import ctypes; ctypes.string_at(8)"]);
  const report = await server.call("crash_report", { core_path });
  expect(report).toMatchObject({ cause: "null_dereference", fault_address: "0x8" });
  const { rows } = await server.call("backtrace", { core_path });
  expect(rows[0].frames.map((frame) => frame.function)).toEqual(expect.arrayContaining(["ffi_call", "Py_BytesMain"]));
});

testWithShared("windows/minidumps")("the minidumps give their exceptions", async () => {
  const report = (name) => server.call("crash_report", { core_path: shared(`windows/minidumps/${name}.dmp`) });
  expect(await report("test")).toMatchObject({
    exception_code: "0xc0000005",
    tid: 3060,
    cause: "null_dereference",
    own_frame: { address: "0x40429e", module: "test_app.exe" },
  });
  expect(await report("invalid-parameter")).toMatchObject({
    exception_code: "0xc000000d",
    tid: 5896,
    cause: "invalid_parameter",
  });
});

test("a folder named windows does not make a program the system's", async () => {
  const reportOn = (path) => server.call("crash_report", { core_path: saved(syntheticMinidump(64, 9, path, true)) });
  const plain = await reportOn("C:\\src\\shop\\Release\\shop.exe");
  expect(plain).toMatchObject({ cause: "null_dereference", own_frame: { module: "shop.exe" } });
  expect(await reportOn("C:\\src\\shop\\windows\\Release\\shop.exe")).toEqual(plain);
  expect((await reportOn("C:\\Windows\\System32\\shop.exe")).own_frame).toBeUndefined();
});
