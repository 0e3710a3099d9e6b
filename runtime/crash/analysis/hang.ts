// What the waits of all threads together prove, and what they leave open.
import { firstFew } from "../../support/errors";
import { deadlockIn, NOT_BLOCKED, NOT_KNOWN, type Wait } from "./waits";

/** A runtime whose own locks no thread's system call shows. */
export type Runtime = "go" | "jvm";

export interface Hang {
  readonly deadlock?: readonly number[];
  readonly explanation: string;
  /** A deadlock is neither proved nor ruled out. */
  readonly isOpen?: boolean;
}

const RUNTIMES: Readonly<Record<Runtime, string>> = {
  go: "goroutines wait inside Go's runtime, and its locks record no owner (backtrace shows every goroutine; SIGQUIT would print them, and end the program)",
  jvm: "the JVM keeps the owners of its locks to itself (jstack on the live process finds such deadlocks)",
};

function spellCycle([first, ...rest]: readonly number[]): string {
  if (rest.length === 0) return `Thread ${first} waits for a lock that it holds itself`;
  if (rest.length > 8) return `${rest.length + 1} threads each wait for the next, and the last for the first`;
  return `Thread ${first} waits for ${[...rest, first].join(", which waits for ")}`;
}

/** Of the first thread that waits for a lock, the thread at the end of the chain of owners. */
function spellBlocker(waits: ReadonlyMap<number, Wait>): string[] {
  const [tid, wait] = [...waits].find(([, one]) => one.ownerTid && !one.waitsOn.endsWith("(join)")) ?? [];
  let owner = wait?.ownerTid;
  if (owner === undefined) return [];
  for (let next = waits.get(owner)?.ownerTid; next !== undefined; next = waits.get(owner)?.ownerTid) owner = next;
  const last = waits.get(owner) ?? NOT_KNOWN;
  if (last === NOT_KNOWN) return [`Thread ${tid} is held up by ${owner}.`];
  const state = last === NOT_BLOCKED ? "is running" : `waits on ${last.ownerless ?? last.waitsOn}`;
  return [`Thread ${tid} is held up by ${owner}, which ${state}.`];
}

function doubtAbout(waits: readonly Wait[], runtime: Runtime | undefined): string | undefined {
  if (waits.length === 0 || waits.includes(NOT_KNOWN)) return "the waits of some or all threads are not known";
  if (runtime) return RUNTIMES[runtime];
  const kinds = new Set(waits.flatMap(({ ownerless, isTimed }) => (isTimed ? [] : (ownerless ?? []))));
  return kinds.size > 0 ? `no owner is known for ${firstFew([...kinds], 4)}` : undefined;
}

export function explainWaits(waits: ReadonlyMap<number, Wait>, runtime?: Runtime): Hang {
  const deadlock = deadlockIn(waits);
  if (deadlock) return { deadlock, explanation: `${spellCycle(deadlock)}.` };
  const [stuck] = [...waits].find(([, wait]) => wait.isAbandoned && !wait.isTimed) ?? [];
  if (stuck) {
    const why = "its lock's owner exited without unlocking, or held it when this process was forked";
    return { explanation: `Thread ${stuck} is stuck: ${why}.` };
  }
  const timed = deadlockIn(new Map([...waits].map(([tid, wait]) => [tid, { ...wait, isTimed: false }])));
  if (timed) {
    const explanation = `${spellCycle(timed)}, but with a timeout: pagewalk cannot tell whether that ends the wait for good.`;
    return { explanation, isOpen: true };
  }
  const all = [...waits.values()];
  const doubt = doubtAbout(all, runtime);
  const blocker = spellBlocker(waits);
  if (doubt) {
    const allWait = all.length > 0 && all.every(({ systemCall, isTimed }) => systemCall === "futex" && !isTimed);
    const state = allWait ? "Although every thread waits with no timeout, pagewalk" : "pagewalk";
    const explanation = [`${state} cannot tell whether it is deadlocked: ${doubt}.`, ...blocker].join(" ");
    return { explanation, isOpen: true };
  }
  const rest = all.some((wait) => wait === NOT_BLOCKED || wait.ownerless)
    ? "; one that spins, or retries after a timeout, would not show"
    : "";
  return { explanation: [`No thread is blocked in a cycle of locks${rest}.`, ...blocker].join(" ") };
}
