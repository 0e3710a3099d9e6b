// The Linux tracer's loop, and how it lets its targets go.

import { closeSync } from "node:fs";
import { constants } from "node:os";
import {
  becomeSupervisor,
  type Ended,
  kill,
  nextStatus,
  poll,
  type Stopped,
  setNonblocking,
  toldToEnd,
} from "../../../../native/linux/events";
import { ToolError } from "../../../support/errors";
import { frame } from "../../../support/helper-process";
import { listPids, readStat } from "../../../targets/live/linux/procfs";
import type { ProcessIdentity } from "../../../targets/target";
import { Hooked, isProfiling, listLeftOver, readHooks } from "../../hooks/operations";
import type { FromTracer } from "../../protocol/protocol";
import { Scheduler, type Task } from "../../protocol/tasks";
import { CHILD_OPERATIONS, listChildren, makeScratchFolder, removeScratchFolders } from "../common/child-io";
import { immediate, type OperationTable, serveRequests } from "../common/requests";
import { attach, awaitLetGo, halt, hold, isStopped, registers, vectorState } from "./attach";
import type { InterruptedCall } from "./blocked/interrupted-call";
import {
  addBreakpoint,
  clearDebugRegisters,
  listBreakpoints,
  placeBreakpoints,
  removeBreakpoint,
  rewriteCode,
} from "./breakpoints/operations";
import { Children, Reader, Writer } from "./children";
import { listFollowed } from "./forks";
import {
  addHook,
  endProfile,
  regionsOf,
  removeHooks,
  removeLeftOverHooks,
  startProfile,
  undoHookPatches,
  unhookAll,
  unhookAndDetach,
} from "./hooks/system";
import { callFunction } from "./inferior-calls/call-operation";
import { allocateMemory, freeMemory, protectMemory } from "./inferior-calls/memory-operations";
import { launch } from "./launch";
import { findStepped, resume } from "./resume";
import { Tracees, type TracerState } from "./tracees";

/** Keeps a process that stops without end from starving requests. */
const STATUSES_PER_TURN = 256;
/** In a hot loop the next hit comes sooner than the tracer could sleep and be woken. */
const NEXT_HIT_MICROSECONDS = 100;

/** Passes on what `waitpid` has to report. `busy` means that there is more, `alone` that nothing is left to report. */
function collectStatuses({ children, tracees }: TracerState): "busy" | "quiet" | "alone" {
  function passOn(status: Stopped | Ended): void {
    if (status.kind === "stopped") tracees.onStopped(status);
    else {
      tracees.onEnded(status);
      children.onEnded(status);
    }
  }
  // Asking for any thread costs as much as there are threads, so those that are about to stop are asked for by id.
  for (const { threads } of tracees.all()) {
    for (const { tid } of [...threads.values().filter(({ interrupted }) => interrupted)]) {
      const status = nextStatus(0, tid);
      if (typeof status !== "string") passOn(status);
    }
  }
  let expectsHit = false;
  for (let count = 0; count < STATUSES_PER_TURN; count++) {
    const status = nextStatus(expectsHit ? NEXT_HIT_MICROSECONDS : 0);
    if (typeof status === "string") return status;
    passOn(status);
    if (status.kind === "stopped") expectsHit = tracees.runsAmongTraps(status.tid);
  }
  return "busy";
}

/** Clients allow the server 2 s. A thread that has not stopped by then is detached by the kernel when we exit. */
const CLEAN_UP_MS = 1000;
const UNHOOK_STOP_MS = 500;
const RETRY_MS = 5;

// A child is unreaped, so neither its pid nor a group of that number can belong to a stranger.
function killWithGroup(pid: number): void {
  kill(-pid, constants.signals.SIGKILL);
  kill(pid, constants.signals.SIGKILL);
}

function removeAllHooks(state: TracerState, deadline: number): void {
  const stopBy = performance.now() + UNHOOK_STOP_MS;
  const scheduler = new Scheduler();
  let left = state.hooked.all().length;
  function* unhook(identity: ProcessIdentity): Task<void> {
    try {
      yield* unhookAll(identity, state, stopBy);
    } catch (error) {
      // Another debugger has the process. Its hooks go on working, and fill their rings.
      if (!(error instanceof ToolError)) throw error;
    }
    left--;
  }
  for (const [index, { identity }] of state.hooked.all().entries()) scheduler.start(index, unhook(identity));
  while (left > 0 && performance.now() < deadline) {
    collectStatuses(state);
    const sleepMs = Math.min(state.tracees.runInferiorTasks(), scheduler.step(), RETRY_MS);
    if (left > 0) poll([], sleepMs);
  }
  scheduler.cancelAll();
}

const callsOf = ({ tracees }: TracerState): InterruptedCall[] =>
  tracees.all().flatMap(({ threads }) => [...threads.values()].map(({ call }) => call));

const hasTransfers = (state: TracerState): boolean => callsOf(state).some(({ isUnfinished }) => isUnfinished);

/** A thread that is finishing a transfer needs us to add up its result. Only a signal makes us give that up. */
function awaitTransfers(state: TracerState): void {
  // Whoever reads the server's output would otherwise wait for us.
  for (const fd of [1, 2]) closeSync(fd);
  while (collectStatuses(state) !== "alone" && !toldToEnd()) poll([], Infinity);
  for (const call of callsOf(state)) call.abandon();
  for (const tracee of state.tracees.all()) tracee.pursueGoal();
  const deadline = performance.now() + CLEAN_UP_MS;
  while (collectStatuses(state) !== "alone" && performance.now() < deadline) poll([], RETRY_MS);
}

/**
 * Ends the programs started by `run` with all their descendants, and lets every other process go. Returns what is
 * still to do once the server has been told not to wait.
 */
function cleanUp(state: TracerState): (() => void) | undefined {
  const deadline = performance.now() + CLEAN_UP_MS;
  for (const pid of state.children.runningPids()) killWithGroup(pid);
  for (const tracee of state.tracees.all()) tracee.detach();
  removeAllHooks(state, deadline);
  while (collectStatuses(state) !== "alone" && performance.now() < deadline) {
    state.tracees.runInferiorTasks();
    // As each generation dies, the next becomes our children, even those that left their session.
    const children = listPids().filter((pid) => readStat(pid)?.ppid === process.pid);
    for (const pid of children) killWithGroup(pid);
    poll([], RETRY_MS);
    const threads = state.tracees.all().flatMap(({ unreleased }) => unreleased);
    if (threads.length === 0 && children.length === 0 && hasTransfers(state)) break;
  }
  return hasTransfers(state) ? (): void => awaitTransfers(state) : undefined;
}

const OPERATIONS: OperationTable<TracerState> = {
  ...CHILD_OPERATIONS,
  listChildren: immediate((request, state) => [...listChildren(request, state), ...listFollowed(state)]),
  findStepped: immediate(findStepped),
  launch,
  makeScratchFolder: immediate(makeScratchFolder),
  attach,
  detach: unhookAndDetach,
  addHook,
  readHooks: immediate(readHooks),
  removeHooks,
  listLeftOverHooks: immediate((request, { hooked }) => listLeftOver(request, hooked)),
  removeLeftOverHooks,
  undoHookPatches,
  startProfile,
  isProfiling: immediate(isProfiling),
  endProfile,
  resume,
  addBreakpoint,
  removeBreakpoint,
  placeBreakpoints,
  listBreakpoints: immediate(listBreakpoints),
  clearDebugRegisters,
  rewriteCode: immediate(rewriteCode),
  isStopped: immediate(isStopped),
  hold,
  halt,
  awaitLetGo,
  vectorState: immediate(vectorState),
  registers,
  allocateMemory,
  freeMemory,
  protectMemory,
  callFunction,
};

const REQUESTS_FD = 0;
const REPLIES_FD = 1;

/** The tracer process: serves the server's requests until their pipe closes, however the server ended. */
export function runTracer(): void {
  becomeSupervisor();
  setNonblocking(REQUESTS_FD);
  setNonblocking(REPLIES_FD);

  const replies = new Writer(REPLIES_FD);
  const send = (message: FromTracer): void => replies.write(frame(message));
  const children = new Children((pids) => send({ kind: "programs", pids }));
  const hooked = new Hooked(send, regionsOf);
  const state: TracerState = { children, hooked, tracees: new Tracees(send, hooked) };
  const scheduler = new Scheduler();

  const requests = new Reader(REQUESTS_FD, serveRequests(OPERATIONS, state, scheduler, send));

  try {
    let mayHaveStatuses = true;
    while (!requests.closed && !toldToEnd()) {
      const isBusy: boolean = mayHaveStatuses && collectStatuses(state) === "busy";
      const sleepMs = Math.min(state.tracees.runInferiorTasks(), scheduler.step());
      state.tracees.sweep();
      const watches = [...children.watches(), ...replies.watches(), ...requests.watches()];
      mayHaveStatuses = poll(watches, isBusy ? 0 : sleepMs) || isBusy;
    }
  } finally {
    scheduler.cancelAll();
    const finish = cleanUp(state);
    removeScratchFolders();
    if (finish) send({ kind: "staying" });
    finish?.();
  }
}
