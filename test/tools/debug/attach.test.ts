import { afterAll, beforeAll, expect, test } from "bun:test";
import { chownSync } from "node:fs";
import { Tracer } from "../../../runtime/debugger/client/tracer";
import { eventually, fixture, startProcess } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { testAsRoot } from "../../support/needs";
import { startServer } from "../../support/server";
import { hasEnded, startBlocked, startCounters, statusOf, threadsOf, tracedThreads } from "./observe";

let server: Awaited<ReturnType<typeof startServer>>;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

test.each([[[]], [["zombie"]]])("attach freezes threads while others start and end (%p)", async (args) => {
  await using target = await startCounters(...args);
  const { pid } = target;
  if (args.length > 0) await eventually(() => hasEnded(pid));
  for (let round = 0; round < 25; round++) {
    const { threads, complete } = await server.call("attach", { pid });
    const frozen = target.counters();
    const living = threadsOf(pid).filter((tid) => !hasEnded(tid));
    expect(complete).toBe(true);
    expect(threads.map(({ tid }) => tid).sort()).toEqual(living.sort());
    await Bun.sleep(10);
    expect(target.counters()).toEqual(frozen);
    expect((await server.call("detach", { pid })).threads).toEqual(threads);
    expect((await server.call("registers", { pid })).tid === pid).toBe(args.length === 0);
    expect(tracedThreads(pid)).toEqual([]);
    await target.allAdvance();
  }
});

test("every signal is delivered, in order and with its details", async () => {
  await using target = startProcess([fixture("signal-storm.c")]);
  await target.readLine();
  for (let round = 0; round < 100; round++) {
    for (const tool of ["attach", "detach", "registers"]) await server.call(tool, { pid: target.pid });
  }
  await target.writeLine();
  const [sent, received, wrong] = (await target.readLine()).split(" ").map(Number);
  expect(sent).toBeGreaterThan(500);
  expect({ received, wrong }).toEqual({ received: sent, wrong: 0 });
});

test("a process that calls exec from a thread can be attached at any moment", async () => {
  await using target = startProcess([fixture("exec-loop.c")]);
  const { pid } = target;
  for (let round = 0; round < 100; round++) {
    expect((await server.call("attach", { pid })).complete).toBe(true);
    expect(threadsOf(pid).filter((tid) => statusOf(tid, "State") !== "t")).toEqual([]);
    expect((await server.call("detach", { pid })).warnings).toBeUndefined();
  }
  expect(target.child.exitCode).toBeNull();
});

test.each(["read", "epoll"])("an interrupted %s carries on", async (how) => {
  await using target = await startBlocked(how);
  for (const tool of ["attach", "attach", "detach", "registers"]) await server.call(tool, { pid: target.pid });
  await target.writeLine();
  expect(await target.readLine()).toBe("returned 1");
});

test("a process that a signal had stopped stays stopped, and can be continued", async () => {
  await using target = await startCounters();
  const { pid } = target;
  const isStopped = () => threadsOf(pid).every((tid) => statusOf(tid, "State") === "T");
  target.child.kill("SIGSTOP");
  await eventually(isStopped);
  const frozen = target.counters();
  for (const tool of ["attach", "detach", "registers"]) await server.call(tool, { pid });
  await eventually(isStopped);
  expect(target.counters()).toEqual(frozen);
  target.child.kill("SIGCONT");
  await target.allAdvance();
});

test("a thread that cannot stop gives a partial answer, holds up no other call and is let go later", async () => {
  await using target = await startBlocked("vfork");
  const { pid } = target;
  const attaching = server.call("attach", { pid });
  const failing = server.fail("registers", { pid });
  expect(await Promise.race([attaching, server.call("children")])).toHaveProperty("rows");
  expect(await attaching).toMatchObject({ complete: false, warnings: [expect.stringContaining("vfork")] });
  expect(await failing).toMatch(/^timeout: .*vfork/);
  expect((await server.call("detach", { pid })).warnings.join()).toContain("when it wakes");
  await target.writeLine();
  expect(await target.readLine()).toBe("returned 1");
  expect(tracedThreads(pid)).toEqual([]);
});

test("a process killed while attached is handed to its parent", async () => {
  await using target = await startCounters();
  await server.call("attach", { pid: target.pid });
  target.child.kill("SIGKILL");
  await target.child.exited;
  expect(await server.fail("detach", { pid: target.pid })).toMatch(/^target_gone/);
});

test("an existing tracer is named", async () => {
  await using target = await startBlocked("read");
  await using other = await startServer();
  await other.call("attach", { pid: target.pid });
  const error = new RegExp(`^denied: .*already has a tracer, pid ${statusOf(target.pid, "TracerPid")}`);
  for (const tool of ["attach", "registers"]) expect(await server.fail(tool, { pid: target.pid })).toMatch(error);
  expect(await server.fail("detach", { pid: target.pid })).toMatch(/^invalid_state: .*not attached/);
});

testAsRoot("an ordinary user can attach to its own programs, and is told why not to another's", async () => {
  await using target = await startBlocked("read");
  const prefix = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
  const home = scratchFolder("home");
  chownSync(home, 65534, 65534);
  await using unprivileged = await startServer([], { prefix, env: { PAGEWALK_HOME: home } });
  expect(await unprivileged.fail("attach", { pid: target.pid })).toMatch(/^denied: .*another user/);
  expect((await unprivileged.call("run", { command: "cat", stop_at_entry: true })).state).toBe("stopped");
});

test("the server refuses to stop itself or its tracer", async () => {
  const { pid } = await server.call("run", { command: "cat" });
  for (const own of [server.pid, Number(statusOf(pid, "PPid"))]) {
    for (const tool of ["attach", "registers"]) expect(await server.fail(tool, { pid: own })).toMatch(/part of this/);
  }
});

test("the server refuses to stop its client", async () => {
  await using wrapped = await startServer([], { prefix: ["sh", "-c", '"$@"; exit', "sh"] });
  expect(await wrapped.fail("attach", { pid: wrapped.pid })).toMatch(/^invalid_argument: .*started this server/);
});

test("the tracer leaves alone a process whose start time is not the one checked", async () => {
  await using target = await startBlocked("read");
  const tracer = new Tracer();
  const outcome = await tracer.request("attach", { pid: target.pid, startTime: "1" }).catch((error) => error.code);
  expect([outcome, tracedThreads(target.pid)]).toEqual(["target_gone", []]);
  await tracer.shutdown();
});

test("a detach sent before attach has answered still lets the target go", async () => {
  await using target = await startBlocked("read");
  const { pid } = target;
  for (let round = 0; round < 5; round++) {
    await Promise.all([server.call("attach", { pid }), server.call("detach", { pid })]);
    expect(tracedThreads(pid)).toEqual([]);
  }
});
