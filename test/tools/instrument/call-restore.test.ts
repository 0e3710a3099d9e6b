import { afterAll, beforeAll, expect, test } from "bun:test";
import { eventually } from "../../support/fixtures";
import { testAsRoot } from "../../support/needs";
import { statusOf, threadsOf, tracedThreads } from "../debug/observe";
import { callee, calling, INTACT, mapsOf, startCallee, startInstrumenting } from "./callee";

let server;
beforeAll(async () => {
  server = await startInstrumenting();
}, 120_000);
afterAll(() => server.close());

const maySuspend =
  statusOf(process.pid, "Seccomp") === "0" && ((BigInt(`0x${statusOf(process.pid, "CapEff")}`) >> 21n) & 1n) === 1n;
const SIGNAL_LINES = ["SigPnd", "ShdPnd", "SigBlk", "SigIgn", "SigCgt"];
const outwardState = (pid) => [mapsOf(pid), ...SIGNAL_LINES.map((name) => statusOf(pid, name))];
const registersOf = async (pid) => (await server.call("registers", { pid, include: "all" })).registers;

async function vandalize(target) {
  await target.invoke("vandal", ["0"]);
  expect(await target.fail("vandal", ["1"])).toMatch(/SIGSEGV at .*\(load\+.*for address 0x0\b.*stays held/);
  expect(await target.fail("vandal", ["2"])).toContain("SIGABRT");
  expect(await target.fail("vandal", ["3"])).toContain("SIGTRAP");
  expect(await target.fail("recurse", ["0"])).toContain("SIGSEGV");
  for (const how of ["4", "5"])
    expect(await target.fail("vandal", [how], { timeout_seconds: 0.1 })).toStartWith("timeout");
}

test.each(["read", "epoll", "spin"])("a thread in %s is restored however the function ends", async (how) => {
  await using target = await startCallee(server, how);
  const before = outwardState(target.pid);
  await vandalize(target);
  expect(outwardState(target.pid)).toEqual(before);
  expect(tracedThreads(target.pid)).toEqual([]);
  await server.call("attach", { pid: target.pid });
  const registers = await registersOf(target.pid);
  await vandalize(target);
  expect(await registersOf(target.pid)).toEqual(registers);
  await server.call("detach", { pid: target.pid });
  expect(await target.finish()).toBe(INTACT);
});

test("a sleep keeps its deadline, though the function sleeps too", async () => {
  await using target = await startCallee(server, "sleep");
  for (let round = 0; round < 2; round++) {
    const { value, warnings } = await target.invoke("usleep", ["1000"], { returns: "i32" });
    expect([value, warnings]).toEqual([0, undefined]);
  }
  expect(await target.readLine()).toBe(INTACT);
});

test("a sleep whose deadline is lost starts again, with a warning", async () => {
  await using target = await startCallee(server, "long_sleep");
  // Only a sleep that starts again reads its length anew.
  await target.tool("mem_write", { address: "nap", type: "i64", value: 0 });
  expect(await target.fail("poll", ["0", "0", "3600000"], { timeout_seconds: 0.2 })).toContain("starts again");
  expect(await target.readLine()).toBe(INTACT);
});

test("signals sent during a call are handled after it", async () => {
  await using target = await startCallee(server, "spin");
  const call = target.invoke("take_signals");
  await eventually(() => target.read("entered"));
  for (const signal of ["SIGUSR1", "SIGBUS"]) process.kill(target.pid, signal);
  await target.tool("mem_write", { address: "entered", type: "i32", value: 0 });
  expect((await call).value).toBe("0");
  await eventually(async () => (await target.read("handled")) === 17);
  expect(await target.finish()).toBe("result 1 errno 42 handled 17");
});

test("a job-control stop outlasts the calls", async () => {
  await using target = await startCallee(server);
  process.kill(target.pid, "SIGSTOP");
  await eventually(() => statusOf(target.pid, "State") === "T");
  for (const new_thread of [false, true])
    expect((await target.invoke("add", ["1", "2"], { new_thread })).value).toBe("3");
  await target.tool("mem_alloc", { length: 1 });
  await eventually(() => statusOf(target.pid, "State") === "T");
  process.kill(target.pid, "SIGCONT");
  expect(await target.finish()).toBe(INTACT);
});

test("a call passes over breakpoints and watchpoints, which still work afterwards", async () => {
  await using target = await startCallee(server);
  const { pid } = target;
  for (const address of ["add", "libc!execve", "libc!getpid", "libc!getpid+5", "printf"]) {
    await target.tool("breakpoint", { action: "add", address });
  }
  await target.tool("breakpoint", { action: "add", address: "counter", kind: "write", size: 4 });
  expect((await target.invoke("add", ["1", "2"])).value).toBe("3");
  expect((await target.invoke("getpid", [], { returns: "i32", new_thread: true })).value).toBe(pid);
  expect((await target.invoke("system", ["cstring:exit 1"], { returns: "i32" })).value).toBe(256);
  await target.writeLine();
  expect((await server.call("resume", { pid })).reason).toBe("breakpoint");
  expect((await target.invoke("printf", ["cstring:%d\n", "5"], { returns: "i32" })).value).toBe(2);
  await server.call("resume", { pid, wait_seconds: 0 });
  expect([await target.readLine(), await target.readLine()]).toEqual(["5", INTACT]);
});

test("a thread stopped at a crash keeps its signal", async () => {
  const { pid } = await server.call("run", { command: callee(), args: ["crash"], stop_at_entry: true });
  expect((await server.call("resume", { pid })).signal).toBe("SIGSEGV");
  const target = calling(server, pid);
  expect((await target.invoke("add", ["1", "2"])).value).toBe("3");
  await target.tool("mem_alloc", { length: 1, address: "0x10000000" });
  expect(await server.call("resume", { pid })).toMatchObject({ state: "exited", signal: "SIGSEGV" });
});

test.each([
  ["is cancelled", false],
  ["is cancelled", true],
  ["loses its server", false],
  ["loses its server", true],
])("a call that %s is undone (new_thread: %p)", async (how, new_thread) => {
  await using target = await startCallee(server, "spin");
  await using doomed = await startInstrumenting();
  const mask = statusOf(target.pid, "SigBlk");
  const cancel = new AbortController();
  const input = target.input("vandal", ["4"], { timeout_seconds: 30, new_thread });
  const call = doomed.raw("call_function", input, { signal: cancel.signal }).catch(() => {});
  await eventually(() => target.read("entered"));
  if (how === "is cancelled") cancel.abort();
  else process.kill(doomed.pid, "SIGKILL");
  await call;
  await eventually(() => threadsOf(target.pid).length === 1 && tracedThreads(target.pid).length === 0);
  expect(statusOf(target.pid, "SigBlk")).toBe(mask);
  expect(await target.finish()).toBe(INTACT);
});

testAsRoot("a seccomp filter is suspended where that is allowed, and otherwise refused", async () => {
  await using target = await startCallee(server, "seccomp");
  await using weak = await startInstrumenting([], { prefix: ["setpriv", "--bounding-set=-sys_admin"] });
  expect(await calling(weak, target.pid).refuse("mem_alloc", { length: 1 })).toMatch(/^denied: .*seccomp/);
  expect(await weak.fail("call_function", target.input("add"))).toMatch(/^denied: .*seccomp/);
  const reply = await server.raw("call_function", target.input("add", ["1", "2"]));
  expect(reply.content[0].text).toMatch(maySuspend ? /value\W+3/ : /^denied/);
  expect(await target.finish()).toBe(INTACT);
});

test("a function runs under the process's seccomp filter, unless suspend_seccomp is set", async () => {
  await using target = await startCallee(server, "picky");
  if (!maySuspend) return expect(await target.fail("getppid")).toMatch(/^denied: .*CAP_SYS_ADMIN/s);
  const parent = (more) => target.invoke("syscall", ["110"], { returns: "i32", ...more });
  expect(await parent()).toMatchObject({ value: -1, errno: 1 });
  for (const new_thread of [false, true])
    expect((await parent({ suspend_seccomp: true, new_thread })).value).toBe(process.pid);
  expect((await parent()).value).toBe(-1);
  expect((await target.invoke("getpgid", ["0"], { returns: "i32" })).value).toBeGreaterThan(0);
  expect(await target.fail("getpgid", [`${target.pid}`])).toMatch(/^denied: .*system call 121.*suspend_seccomp/s);
  expect(await target.fail("malloc", ["0x10000000"])).toMatch(/^denied: .*system call 9 /);
  expect(await target.fail("add", [], { new_thread: true })).toMatch(/^denied: .*new_thread/s);
  expect(await target.fail("pause", [], { timeout_seconds: 0.1 })).toStartWith("timeout");
  expect(await target.finish()).toBe(INTACT);
});

test("a function cannot get a process in the strict mode killed", async () => {
  await using target = await startCallee(server, "strict");
  expect(await target.fail("getppid")).toMatch(/^denied: .*seccomp/);
  if (maySuspend) expect((await target.invoke("write", ["1", "cstring:", "0"])).value).toBe("0");
  expect(await target.finish()).toBe(INTACT);
});

test("a thread whose function leaves by longjmp goes on from there", async () => {
  await using target = await startCallee(server);
  const maps = mapsOf(target.pid);
  expect(await target.fail("give_up")).toMatch(/^invalid_state: .*longjmp/);
  expect([await target.readLine(), mapsOf(target.pid)]).toEqual(["recovered", maps]);
  expect(await target.finish()).toBe(INTACT);
});

test("a filter that the server has too, as in a container, is no obstacle", async () => {
  await using confined = await startInstrumenting([], { prefix: [callee(), "confine"] });
  async function start(how) {
    const { pid } = await confined.call("run", { command: callee(), args: [how] });
    await confined.call("child_io", { pid, wait_for: "ready" });
    return calling(confined, pid);
  }
  expect((await (await start("read")).invoke("add", ["1", "2"])).value).toBe("3");
  expect(await (await start("seccomp")).fail("add")).toMatch(/^denied: .*seccomp/);
});
