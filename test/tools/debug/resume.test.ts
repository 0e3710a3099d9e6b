import { afterAll, expect, test } from "bun:test";
import { eventually, startProcess } from "../../support/fixtures";
import { startServer } from "../../support/server";
import { hasEnded, statusOf, threadsOf } from "./observe";
import { at, debugging, lineOf, startSubject, subject } from "./subject";

const server = await startServer();
afterAll(() => server.close());

test("an endless loop gives running, other tools answer, and interrupt stops it", async () => {
  const { pid, resume, add } = await startSubject(server, "endless");
  const total = async () => (await server.call("mem_read", { pid, address: "total", length: 8 })).hex;
  expect(await resume({ wait_seconds: 0.1 })).toEqual({ state: "running", complete: true });
  const waiting = resume();
  const before = await total();
  await eventually(async () => (await total()) !== before);
  expect(await resume({ mode: "interrupt" })).toMatchObject({ state: "stopped", reason: "interrupt" });
  expect((await waiting).reason).toBe("interrupt");
  expect(await total()).toBe(await total());
  await resume({ wait_seconds: 0 });
  await add("visit");
  const { reason, tid } = await resume();
  expect(reason).toBe("breakpoint");
  expect((await server.call("registers", { pid })).tid).toBe(tid);
});

test("instruction moves one instruction, also from a breakpoint and onto one", async () => {
  const { pid, add, resume, list } = await startSubject(server, "count", 1);
  const { rows } = await server.call("disassemble", { pid, address: "visit", count: 4 });
  await add("visit");
  await add(rows[2].address);
  await resume();
  const stops = [];
  for (const _ of rows.slice(1)) stops.push(await resume({ mode: "instruction" }));
  expect(stops.map(({ frames }) => frames[0].address)).toEqual(rows.slice(1).map(({ address }) => address));
  expect(stops.map(({ reason }) => reason)).toEqual(["step", "breakpoint", "step"]);
  expect((await list()).rows.map(({ hits }) => hits)).toEqual([1, 1]);
});

test("instruction gets through a system call that waits for another thread", async () => {
  const { add, resume } = await startSubject(server, "block");
  const { rows } = await add("raw_call");
  await add(at("counts"), { log: true });
  await resume();
  const { reason, frames } = await resume({ mode: "instruction" });
  expect([reason, BigInt(frames[0].address)]).toEqual(["step", BigInt(rows[0].addresses[0]) + 2n]);
});

test.each(["crash", "give-up"])("%s stops at the fault once, and the next resume delivers it", async (how) => {
  const { resume } = await startSubject(server, how);
  const stop = await resume();
  expect(stop).toMatchObject({ state: "stopped", reason: "signal", signal: "SIGSEGV", fault_address: "0x10" });
  expect(stop.frames[0].line).toBe(lineOf("faults"));
  expect(await resume()).toMatchObject({ state: "exited", signal: "SIGSEGV" });
});

test("a fault that the program handles stops it, unless pass_faults is set", async () => {
  const first = await startSubject(server, "recover");
  expect(await first.resume()).toMatchObject({ signal: "SIGSEGV", handled: true });
  expect((await first.resume()).exit_code).toBe(3);
  const second = await startSubject(server, "recover");
  expect((await second.resume({ pass_faults: true })).exit_code).toBe(3);
});

test("detach delivers a fatal signal", async () => {
  await using target = startProcess([subject(), "shared"]);
  await target.readLine();
  const { pid, resume } = debugging(server, target.pid);
  await resume({ wait_seconds: 0 });
  process.kill(pid, "SIGTERM");
  expect(await resume()).toMatchObject({ state: "stopped", signal: "SIGTERM" });
  await server.call("detach", { pid });
  await target.child.exited;
  expect(target.child.signalCode).toBe("SIGTERM");
});

test("the exit of another's process is reported, even if no call was waiting", async () => {
  await using target = startProcess([subject(), "shared"]);
  await target.readLine();
  const { pid, resume } = debugging(server, target.pid);
  await resume({ wait_seconds: 0 });
  await target.writeLine();
  await eventually(() => hasEnded(pid));
  expect(await resume()).toMatchObject({ state: "exited", exit_code: 3 });
});

test("SIGSTOP and SIGCONT pass through a logging breakpoint, and SIGKILL is an exit", async () => {
  const { pid, add, resume, list } = await startSubject(server, "endless");
  const hits = async () => (await list()).rows[0].hits;
  await add(at("counts"), { log: true });
  await resume({ wait_seconds: 0.1 });
  process.kill(pid, "SIGSTOP");
  const warnings = await eventually(async () => (await resume({ wait_seconds: 0 })).warnings);
  expect(warnings.join()).toContain("SIGCONT");
  // The warning comes with the first thread to stop. The others may each have one more hit to report.
  const first = await hits();
  await Bun.sleep(50);
  await eventually(() => statusOf(pid, "State") === "t");
  const stopped = await hits();
  expect(stopped - first).toBeLessThan(threadsOf(pid).length);
  process.kill(pid, "SIGCONT");
  await eventually(async () => (await hits()) > stopped + 100);
  process.kill(pid, "SIGKILL");
  expect(await resume()).toMatchObject({ state: "exited", signal: "SIGKILL" });
});
