// Looks at a test's own processes without going through pagewalk.
import { closeSync, openSync, readdirSync, readFileSync, readSync } from "node:fs";
import { eventually, fixture, startProcess } from "../../support/fixtures";

function read(path) {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** A line of a process's or thread's status file; undefined once it has gone. */
export const statusOf = (id, name) => new RegExp(`^${name}:\\s*(\\S+)`, "m").exec(read(`/proc/${id}/status`))?.[1];

export const threadsOf = (pid) => readdirSync(`/proc/${pid}/task`).map(Number);

export const tracedThreads = (pid) => threadsOf(pid).filter((tid) => Number(statusOf(tid, "TracerPid")) > 0);

export const hasEnded = (pid) => [undefined, "Z"].includes(statusOf(pid, "State"));

/** Waits until every thread sleeps, and has not run since the last look. */
export function settled(pid) {
  let last;
  return eventually(() => {
    const states = threadsOf(pid).map((tid) => read(`/proc/${tid}/status`).match(/^(State|\w+_switches):.*/gm));
    const [before, now] = [last, String(states)];
    last = now;
    return before === now && states.every((lines) => lines?.[0].includes("sleeping"));
  }, 60_000);
}

/** Starts test/fixtures/blocked.c, and waits until it sleeps in its system call. */
export async function startBlocked(how) {
  const target = startProcess([fixture("blocked.c"), how]);
  await target.readLine();
  await eventually(() => statusOf(target.pid, "State") === (how === "vfork" ? "D" : "S"));
  return target;
}

/** Starts test/fixtures/counters.c. */
export async function startCounters(...args) {
  const target = startProcess([fixture("counters.c"), ...args]);
  const address = Number(await target.readLine());
  // Opened through a counting thread, since the main one may exit.
  const tid = threadsOf(target.pid)[1];

  function counters() {
    const values = new BigUint64Array(9);
    const fd = openSync(`/proc/${tid}/mem`, "r");
    readSync(fd, values, 0, values.byteLength, address);
    closeSync(fd);
    return [...values];
  }

  function allAdvance(timeoutMs = 10_000) {
    const before = counters();
    return eventually(() => counters().every((value, at) => value !== before[at]), timeoutMs);
  }

  return { ...target, counters, allAdvance };
}
