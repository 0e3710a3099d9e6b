// The fixture's threads print their own tids, which are the oracle for who holds what.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gcore, hasKernelCores, startDumpable, testWithKernelCores } from "../../../support/cores";
import { eventually, fixture, GO_TIMEOUT_MS } from "../../../support/fixtures";
import { root, scratchFolder } from "../../../support/folders";
import { testAsRoot, testIf, testWith } from "../../../support/needs";
import { binary, startServer } from "../../../support/server";
import { signalDescendant } from "../../../support/signals";
import { settled } from "../observe";
import { markedLine } from "./gdb";

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

const BUILDS = { plain: ["-O2", "-w"], static: ["-O2", "-w", "-static"], stripped: ["-O2", "-w", "-static", "-s"] };
const locks = (build = "plain") => fixture("crash/locks.c", BUILDS[build]);
const source = (file) => join(root, "test/fixtures/crash", file);
const read = (path) => readFileSync(`/proc/${path}`, "utf8");
const tidsOf = (pid) => readdirSync(`/proc/${pid}/task`).map(Number);
const childOf = (pid) => Number(read(`${pid}/task/${pid}/children`).split(" ")[0]);

/** `pid`, `first` and `second` are as seen from here; `depth` is how many forks down the fixture is. */
async function hang(argv, depth = 0, options = {}) {
  const started = startDumpable(argv, options);
  const ids = Object.fromEntries([await started.readLine(), await started.readLine()].map((line) => line.split(" ")));
  let { pid } = started;
  for (let level = 0; level < depth; level++) pid = childOf(pid);
  await settled(pid);
  const outer = (id) =>
    tidsOf(pid).find((tid) => read(`${pid}/task/${tid}/status`).match(/^NSpid:.*\b(\d+)$/m)[1] === id);
  return { ...started, pid, ids, first: outer(ids.first), second: outer(ids.second) };
}

const report = (target) => server.call("crash_report", target);
let lastCore;
async function ownCore(pid) {
  if (lastCore) rmSync(lastCore);
  lastCore = (await server.call("core_dump", { pid })).path;
  return { core_path: lastCore };
}
const rowOf = ({ threads }, tid) => threads.find(({ tids }) => tids.includes(tid));

function expectCycle(answer, { first, second }) {
  expect(answer.cause).toBe("deadlock");
  expect(answer.deadlock.toSorted()).toEqual([...new Set([first, second])].toSorted());
  expect([rowOf(answer, first).owner_tid, rowOf(answer, second).owner_tid]).toEqual([second, first]);
}

function expectCannotTell(answer, why) {
  expect(answer).toMatchObject({ cause: "not_crashed", complete: false });
  expect(answer.explanation).toContain("cannot tell");
  expect(answer.explanation).toMatch(why);
}

const CYCLES = ["mutex", "recursive", "errorcheck", "robust", "pi", "rw", "rw_writers", "stdio", "self", "pi_self"];

test.each([...CYCLES, "shared"])("%s: the cycle has the true owners, live and in a core", async (mode) => {
  await using program = await hang([locks(), mode]);
  expectCycle(await report({ pid: program.pid }), program);
  expectCycle(await report(await ownCore(program.pid)), program);
});

testAsRoot("priority-protect mutexes form a cycle", async () => {
  await using program = await hang([locks(), "protect"]);
  expectCycle(await report({ pid: program.pid }), program);
});

describe.each(["static", "stripped"])("a %s build", (build) => {
  test.each(["mutex", "robust", "pi", "rw", "stdio"])("%s is a cycle", async (mode) => {
    await using program = await hang([locks(build), mode]);
    expectCycle(await report({ pid: program.pid }), program);
  });
});

describe.each(Object.keys(BUILDS))("in a %s build", (build) => {
  test.each(["lookalike", "inline_lookalike"])("a %s of a mutex gets no owner", async (mode) => {
    await using program = await hang([locks(build), mode]);
    const answer = await report({ pid: program.pid });
    expectCannotTell(answer, /a futex/);
    expect(rowOf(answer, program.second).owner_tid).toBeUndefined();
    expect(rowOf(answer, program.first).owner_tid).toBe(program.second);
  });
});

test.each([
  ["readers", /readers hold/],
  ["cond", /held up by \d+, which waits on a condition variable/],
  ["once", /one-time initialization/],
  ["timed", /with a timeout/],
])("%s: it cannot tell, and says why", async (mode, why) => {
  await using program = await hang([locks(), mode]);
  expectCannotTell(await report({ pid: program.pid }), why);
});

// A thread in a timed epoll_wait is not stopped, so it lacks most registers.
test.each([
  ["reading", "input"],
  ["polling", "events"],
])("an owner that is %s is found, and is no deadlock", async (mode, wait) => {
  await using program = await hang([locks(), mode]);
  for (const target of [{ pid: program.pid }, await ownCore(program.pid)]) {
    const answer = await report(target);
    expect(answer).toMatchObject({ cause: "not_crashed", complete: true });
    expect(answer.explanation).toContain(`${program.second} is held up by ${program.first}, which waits on ${wait}`);
  }
});

test.each([
  ["exited", 0, /has exited or was left behind by fork/, /is stuck/],
  ["forked", 1, /has exited or was left behind by fork/, /is stuck/],
  ["foreign", 1, /is in another process/, /cannot tell/],
])("%s: an owner that is no thread of the process is not given as one", async (mode, depth, wait, verdict) => {
  await using program = await hang([locks(), mode], depth);
  for (const target of [{ pid: program.pid }, await ownCore(program.pid)]) {
    const answer = await report(target);
    expect(answer.explanation).toMatch(verdict);
    expect(rowOf(answer, program.second).waits_on).toMatch(wait);
    expect(rowOf(answer, program.second).owner_tid).toBeUndefined();
  }
});

testWith("musl-gcc")("musl's mutexes get no owner", async () => {
  const kernelHeaders = ["-idirafter", "/usr/include", "-idirafter", "/usr/include/x86_64-linux-gnu"];
  const command = fixture("crash/locks.c", ["-w", ...kernelHeaders], ["musl-gcc"]);
  for (const mode of ["mutex", "errorcheck"]) {
    await using program = await hang([command, mode]);
    const answer = await report({ pid: program.pid });
    expectCannotTell(answer, /no owner is known/);
    expect(answer.threads.filter(({ owner_tid }) => owner_tid)).toEqual([]);
  }
});

describe("in a pid namespace", () => {
  const UNSHARE = ["unshare", "--pid", "--fork", "--kill-child"];
  const testIfAble = testIf(process.getuid() === 0 && Bun.which("gdb") && hasKernelCores, "root, gdb and kernel cores");

  for (const [mode, depth] of [
    ["mutex", 1],
    ["pi", 1],
    ["rw", 2],
    ["reading", 1],
    ["polling", 1],
  ]) {
    testIfAble(`${mode}, ${depth} deep: owners have the tids seen from outside`, async () => {
      await using program = await hang([...Array(depth).fill(UNSHARE).flat(), locks(), mode], depth);
      const { pid, first, second } = program;
      expect(Number(program.ids.first)).not.toBe(first);
      // gdb's stop would fail the epoll_wait.
      const byGdb = mode === "polling" ? [] : [{ core_path: gcore(pid) }];
      for (const target of [{ pid }, await ownCore(pid), ...byGdb]) {
        const answer = await report(target);
        if (mode === "reading" || mode === "polling") expect(rowOf(answer, second).owner_tid).toBe(first);
        else expectCycle(answer, program);
      }
    });
  }

  // Seen from the outer namespace, the fixture is 3 and its threads are 4 and 5. It calls them 1, 2 and 3.
  testIfAble("an inner tid that is another thread's outer one is not taken for it", async () => {
    const script = `${UNSHARE.join(" ")} "$1" mutex & read _; "$2" crash_report --pid 3 --json | tr -d '\\n'; echo`;
    const env = { PATH: process.env.PATH, PAGEWALK_HOME: scratchFolder("home") };
    const argv = [...UNSHARE, "--mount-proc", "sh", "-c", script, "sh", locks(), binary()];
    await using program = await hang(argv, 3, { env });
    await program.writeLine();
    expectCycle(JSON.parse(await program.readLine()), { first: 4, second: 5 });
  });

  // The first process of a namespace ignores signals from outside, so a shell takes that place.
  testIfAble("the kernel's core has the inner tids", async () => {
    await using program = await hang([...UNSHARE, "sh", "-c", '"$@"; true', "sh", locks(), "mutex"], 2);
    signalDescendant(program.pid, "SIGABRT");
    await program.child.exited;
    const answer = await report({ core_path: await program.dump() });
    expectCycle(answer, { first: Number(program.ids.first), second: Number(program.ids.second) });
    expect(answer.explanation).toContain("A process outside its pid namespace sent SIGABRT");
  });

  testIfAble("a mutex shared with other processes proves nothing, since their ids may be the same", async () => {
    await using program = await hang([...UNSHARE, locks(), "shared"], 1);
    expectCannotTell(await report({ pid: program.pid }), /processes share/);
  });
});

describe("ended by a watchdog", () => {
  function expectWatchdog(answer, program, signal, sender = `Process ${process.pid} sent ${signal}`) {
    expectCycle(answer, program);
    expect(answer.signal).toBe(signal);
    expect(answer.explanation).toContain(sender);
    expect(rowOf(answer, program.first).at).toEndWith(`locks.c:${markedLine("locks.c", "first waits")}`);
    for (const noise of ["own_frame", "registers", "code"]) expect(answer).not.toHaveProperty(noise);
  }

  for (const signal of ["SIGABRT", "SIGQUIT", "SIGSEGV"]) {
    testWithKernelCores(`${signal}, live at the signal and from the core`, async () => {
      await using program = await hang([locks(), "mutex"]);
      const { pid } = program;
      await server.call("attach", { pid });
      await server.call("resume", { pid, wait_seconds: 0 });
      await settled(pid);
      program.child.kill(signal);
      expect(await server.call("resume", { pid })).toMatchObject({ signal });
      expectWatchdog(await report({ pid }), program, signal);
      await server.call("resume", { pid });
      expectWatchdog(await report({ core_path: await program.dump() }), program, signal);
    });
  }

  for (const [how, sender] of [
    ["raise_at_once", "Another process sent a signal"],
    ["raise_on_return", "Another process sent a signal"],
    ["abort", `Process ${process.pid} sent SIGABRT, and the program's handler then called abort`],
  ]) {
    testWithKernelCores(`a handler that ends with ${how} does not hide the wait that it interrupted`, async () => {
      await using program = await hang([locks(), "self", how]);
      const answer = await report({ core_path: await program.dump() });
      expectCycle(answer, program);
      expect(answer.explanation).toContain(sender);
    });
  }

  testWithKernelCores("a thread of its own that calls abort", async () => {
    await using program = await hang([locks(), "watchdog"]);
    await program.writeLine();
    await program.child.exited;
    const answer = await report({ core_path: await program.dump() });
    expectCycle(answer, program);
    expect(answer.explanation).toContain("called abort");
  });

  testWithKernelCores("python3's faulthandler raises the signal again", async () => {
    await using program = await hang(["/usr/bin/python3", "-X", "faulthandler", source("locks.py")], 0, {
      stderr: "ignore",
    });
    const answer = await report({ core_path: await program.dump() });
    expect(answer).toMatchObject({ cause: "deadlock", signal: "SIGABRT" });
    expect(answer.explanation).toContain("Another process sent");
    for (const tid of [program.first, program.second]) expect(rowOf(answer, tid).waits_on).toStartWith("a Python lock");
  });
});

test("std::shared_mutex and std::mutex form a cycle", async () => {
  await using program = await hang([fixture("crash/locks.cpp", ["-O2"])]);
  expectCycle(await report({ pid: program.pid }), program);
});

for (const [name, flags] of [
  ["Go", []],
  ["stripped Go", ["-ldflags=-s"]],
]) {
  testWith("go")(
    `${name}: it cannot tell, and SIGQUIT shows the goroutines as it says`,
    async () => {
      await using program = startDumpable([fixture("crash/faults.go", flags), "deadlock"], { stderr: "pipe" });
      await program.readLine();
      expectCannotTell(await report({ pid: program.pid }), /goroutines.*SIGQUIT/);
      program.child.kill("SIGQUIT");
      expect(await program.child.stderr.text()).toContain("main.lockBoth");
    },
    GO_TIMEOUT_MS,
  );
}

testWith("java", "jstack")("Java: it cannot tell, and jstack can as it says", async () => {
  await using program = startDumpable(["java", "-Xint", source("Locks.java")]);
  await program.readLine();
  expectCannotTell(await report({ pid: program.pid }), /JVM.*jstack/);
  await eventually(() => Bun.spawnSync(["jstack", String(program.pid)]).stdout.includes("Found 1 deadlock"), 60_000);
});
