// The Windows tracer's loop, and the operations that it serves.

import { writeSync } from "node:fs";
import { awaitEvent, Pipe } from "../../../../native/windows/pipes";
import { closeReader } from "../../../../native/windows/process-memory";
import { endJob } from "../../../../native/windows/spawn";
import { frame } from "../../../support/helper-process";
import { Hooked } from "../../hooks/operations";
import type { FromTracer } from "../../protocol/protocol";
import { Scheduler } from "../../protocol/tasks";
import { CHILD_OPERATIONS, makeScratchFolder, removeScratchFolders } from "../common/child-io";
import { ChildList } from "../common/child-list";
import { PipeReader } from "../common/pipes";
import { immediate, type OperationTable, serveRequests } from "../common/requests";
import { type HelperState, openJob } from "./child";
import { HOOK_OPERATIONS, removeAllHooks } from "./hook-system";
import { launch } from "./launch";
import { allocateMemory, freeMemory, protectMemory } from "./memory-operations";
import { callFunction } from "./remote-call";
import { settleCalls, settleCallsAtExit } from "./running-call";

/** Any other is answered with `unsupported`. */
const OPERATIONS: Partial<OperationTable<HelperState>> = {
  ...CHILD_OPERATIONS,
  ...HOOK_OPERATIONS,
  launch,
  allocateMemory: immediate(allocateMemory),
  freeMemory: immediate(freeMemory),
  protectMemory: immediate(protectMemory),
  callFunction,
  makeScratchFolder: immediate(makeScratchFolder),
};

const REPLIES_FD = 1;

function send(message: FromTracer): void {
  try {
    for (let bytes = frame(message); bytes.length > 0; ) bytes = bytes.subarray(writeSync(REPLIES_FD, bytes));
  } catch {
    // The server has gone, and the end of its requests ends the loop.
  }
}

/** Serves the server's requests until their pipe closes, however the server ended. */
export function runWindowsHelper(): void {
  openJob();
  const state: HelperState = { children: new ChildList(), hooked: new Hooked(send) };
  const { children } = state;
  const scheduler = new Scheduler();
  const requests = new PipeReader(Pipe.fromStandardInput(), serveRequests(OPERATIONS, state, scheduler, send));
  try {
    for (requests.read(); !requests.closed; requests.read()) {
      for (const child of children.all()) if (child.attend() === "ended") children.retire(child);
      const sleepMs = Math.min(scheduler.step(), settleCalls());
      closeReader();
      const running = children.all().flatMap((child) => (child.ended ? [] : [child.process]));
      awaitEvent(running, sleepMs);
    }
  } finally {
    scheduler.cancelAll();
    removeAllHooks(state);
    endJob();
    settleCallsAtExit();
    removeScratchFolders();
  }
}
