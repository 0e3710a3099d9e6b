import { expect, test } from "bun:test";
import { closeSync, openSync, readSync } from "node:fs";
import { eventually, fixture, startProcess } from "../../support/fixtures";
import { startServer } from "../../support/server";
import { signalDescendant } from "../../support/signals";
import { hasEnded, statusOf, threadsOf, tracedThreads } from "./observe";
import { at, debugging, subject } from "./subject";

function peek(pid, address, length) {
  const bytes = Buffer.alloc(length);
  const fd = openSync(`/proc/${pid}/mem`, "r");
  readSync(fd, bytes, 0, length, Number(address));
  closeSync(fd);
  return bytes.toHex();
}

/** Starts four threads that call `visit` for ever. */
async function startBusy(server) {
  const target = startProcess([subject(), "endless"]);
  const total = await target.readLine();
  const { pid } = target;
  const { address, hex } = await server.call("mem_read", { pid, address: "visit", length: 32 });

  async function expectUnharmed() {
    await eventually(() => tracedThreads(pid).length === 0 && peek(pid, address, 32) === hex);
    await Bun.sleep(50);
    const before = peek(pid, total, 8);
    await eventually(() => peek(pid, total, 8) !== before);
    expect([hasEnded(pid), threadsOf(pid).length]).toEqual([false, 4]);
  }
  return { ...target, ...debugging(server, pid), expectUnharmed };
}

/** Keeps threads hitting traps, stepping over them and setting off a watchpoint. */
async function keepBusy({ add, resume }) {
  await add(at("counts"), { log: true });
  await add("total", { kind: "write", log: true });
  await resume({ wait_seconds: 0.02 });
}

async function stopAtBreakpoint({ add, resume }) {
  await add("total", { kind: "write" });
  await add("visit");
  await resume();
}

const ENDINGS = {
  "closes stdin": (server) => void server.close(),
  "sends SIGTERM": (server) => process.kill(server.pid, "SIGTERM"),
  "sends SIGKILL": (server) => process.kill(server.pid, "SIGKILL"),
};

for (const prepare of [keepBusy, stopAtBreakpoint]) {
  test.each(Object.keys(ENDINGS))(
    `after ${prepare.name}, when the client %s, the target runs unpatched`,
    async (how) => {
      await using server = await startServer();
      await using target = await startBusy(server);
      await prepare(target);
      ENDINGS[how](server);
      await target.expectUnharmed();
    },
  );
}

const [SIGPWR, REAL_TIME] = [30, 40];

test.each([
  ["SIGQUIT", "SIGQUIT"],
  ["SIGUSR1", "SIGUSR1"],
  [REAL_TIME, REAL_TIME],
  ["SIGALRM", "SIGKILL"],
  ["SIGABRT", "SIGKILL"],
  ["SIGSEGV", "SIGKILL"],
  [SIGPWR, "SIGKILL"],
])("after signal %s to the tracer and %s to the server, the target runs unpatched", async (toTracer, toServer) => {
  await using server = await startServer();
  await using target = await startBusy(server);
  await keepBusy(target);
  signalDescendant(Number(statusOf(target.pid, "TracerPid")), toTracer);
  signalDescendant(server.pid, toServer);
  await target.expectUnharmed();
});

test("when the tracer alone is killed, the server clears the watchpoints", async () => {
  await using server = await startServer();
  await using target = startProcess([fixture("control/stepped.c")]);
  await target.readLine();
  const { pid, add, resume } = debugging(server, target.pid);
  await add("total", { kind: "write" });
  await resume({ wait_seconds: 0 });
  // Each stop of the process is a switch, and the next is that of the tracer which clears them.
  const switches = () => Number(statusOf(pid, "voluntary_ctxt_switches"));
  await eventually(() => statusOf(pid, "State") === "S");
  const before = switches();
  signalDescendant(Number(statusOf(pid, "TracerPid")), "SIGKILL");
  await eventually(() => switches() > before && tracedThreads(pid).length === 0);
  await target.writeLine();
  expect(await target.child.exited).toBe(0);
});

test("detach in the thick of hits leaves no trap behind", async () => {
  await using server = await startServer();
  await using target = await startBusy(server);
  for (let round = 0; round < 15; round++) {
    await keepBusy(target);
    await server.call("detach", { pid: target.pid });
  }
  await target.expectUnharmed();
});

test("when the tracer alone is killed, the server restores the code", async () => {
  await using server = await startServer();
  await using target = startProcess([subject(), "shared"]);
  await target.readLine();
  const { pid, add } = debugging(server, target.pid);
  const { address, hex } = await server.call("mem_read", { pid, address: "libc!exit", length: 1 });
  await add("libc!exit");
  expect(peek(pid, address, 1)).toBe("cc");
  signalDescendant(Number(statusOf(pid, "TracerPid")), "SIGKILL");
  await eventually(() => peek(pid, address, 1) === hex);
  await target.writeLine();
  expect(await target.child.exited).toBe(3);
});

test("after SIGKILL to both, a target dies at its breakpoint, and one that has none is unharmed", async () => {
  await using server = await startServer();
  await using trapped = startProcess([fixture("control/stepped.c")]);
  await using plain = startProcess([fixture("control/stepped.c")]);
  for (const target of [trapped, plain]) await target.readLine();
  await debugging(server, trapped.pid).add("count");
  await server.call("attach", { pid: plain.pid });
  const tracer = Number(statusOf(trapped.pid, "TracerPid"));
  // Stopped first, so that it cannot act on the tracer's end.
  signalDescendant(server.pid, "SIGSTOP");
  await eventually(() => statusOf(server.pid, "State") === "T");
  for (const pid of [tracer, server.pid]) signalDescendant(pid, "SIGKILL");
  for (const target of [trapped, plain]) await target.writeLine();
  expect(await plain.child.exited).toBe(0);
  await trapped.child.exited;
  expect(trapped.child.signalCode).toBe("SIGTRAP");
});
