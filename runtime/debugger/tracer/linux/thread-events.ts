// What a thread's stop changes in the record of its process.
import { readFileSync } from "node:fs";
import { constants } from "node:os";
import type { Stopped } from "../../../../native/linux/events";
import { PtraceEvent, ptrace, SYSTEM_CALL_STOP } from "../../../../native/linux/ptrace";
import { AT_ENTRY, readAuxv } from "../../../formats/elf/elf";
import { signalName } from "../../../targets/signals";
import type { ExitStatus } from "../../protocol/control";
import { leaveCopy } from "./breakpoints/displaced-stepping";
import { yieldToSharer } from "./breakpoints/sharers";
import { followNewborn } from "./forks";
import { RegisterFile } from "./registers";
import { onInterrupted, onSignal } from "./signal-stops";
import { Thread } from "./thread";
import type { Tracee } from "./tracee";

function auxiliaryVector(pid: number): Buffer | undefined {
  try {
    return readFileSync(`/proc/${pid}/auxv`);
  } catch {
    return undefined;
  }
}

// Exec closes descriptors before it maps the program, and fills in this vector after. A setuid program hides it.
export const isLoaded = (pid: number): boolean => auxiliaryVector(pid)?.some((byte) => byte !== 0) ?? true;

function entryPoint(pid: number, wordBytes: 4 | 8): bigint | undefined {
  return readAuxv(auxiliaryVector(pid) ?? Buffer.alloc(0), wordBytes).get(AT_ENTRY);
}

export const exitStatusOf = ({ exitCode, signal }: { exitCode?: number; signal?: number }): ExitStatus =>
  signal ? { signal: signalName(signal) } : { exit_code: exitCode };

export function onStop(tracee: Tracee, { tid, event, signal }: Stopped): void {
  const thread = event === PtraceEvent.exec ? onExec(tracee, tid) : (tracee.threads.get(tid) ?? new Thread(tid));
  tracee.threads.set(tid, thread);
  if (thread.call.onStop(signal === SYSTEM_CALL_STOP, thread.interrupted)) return;
  thread.onStopped();
  if (thread.inferior && event !== PtraceEvent.exit) {
    thread.inferior.onStop({ kind: "stopped", tid, event, signal });
    if (event !== 0 && event !== PtraceEvent.stop) onSystemCallEvent(tracee, thread, event);
    return;
  }
  // `onSignal` does the same, with the registers that it reads anyway.
  if (event !== 0) leaveCopy(thread, thread.copy && RegisterFile.read(tid));
  // An interrupt reports SIGTRAP. A job-control stop reports the signal that caused it.
  if (event === PtraceEvent.stop) thread.jobStopped = signal !== constants.signals.SIGTRAP;

  if (event === PtraceEvent.stop && ptrace.trapIsQueued(tid)) {
    // Left queued, that SIGTRAP would kill the process after a detach. The thread reports it before it runs any code.
    thread.stopped = false;
    ptrace.resume(tid, 0);
    return;
  }
  if (event === PtraceEvent.exit) {
    onExit(tracee, thread);
    return;
  }

  let isOurTrap = false;
  if (event === PtraceEvent.stop) {
    if (!thread.jobStopped) onInterrupted(tracee, thread);
  } else if (event === 0 && signal !== SYSTEM_CALL_STOP) {
    onSignal(tracee, thread, signal);
    isOurTrap = signal === constants.signals.SIGTRAP && thread.signal === 0;
  } else {
    onSystemCallEvent(tracee, thread, event);
  }
  tracee.stepOver.leave(thread);
  if (isOurTrap) tracee.trapSignal.repair(thread);
  else tracee.trapSignal.noteMask(thread);
  // A held signal would die with the tracer, and an event is halfway through a system call. So neither is a place to stay.
  const isHalfway = signal === SYSTEM_CALL_STOP || (event !== 0 && event !== PtraceEvent.stop);
  const mustMove = isHalfway ? thread.vforkChild === undefined : thread.signal !== 0 && !thread.crash;
  if (mustMove) tracee.nudge(thread);
  tracee.pursueGoal();
}

function onSystemCallEvent(tracee: Tracee, thread: Thread, event: number): void {
  thread.counted = undefined;
  thread.inVfork = false;
  if (event !== PtraceEvent.clone && event !== PtraceEvent.fork && event !== PtraceEvent.vfork) return;
  const child = Number(ptrace.eventMessage(thread.tid) ?? 0);
  if (child === 0) return;
  if (tracee.hasThread(child)) {
    tracee.adopt(child);
    if (thread.inferior) thread.inferior.born = child;
    return;
  }
  // Only a child that we still trace can be interrupted.
  if (!tracee.newborns.delete(child) && ptrace.interrupt(child) === 0) ptrace.awaitBirth(child);
  if (event === PtraceEvent.vfork) {
    followNewborn(tracee, thread, child, true);
    thread.vforkChild = child;
    if (tracee.traps.isEmpty) thread.releaseVforkChild();
  } else if (yieldToSharer(tracee, thread, child)) {
    ptrace.detach(child, 0);
  } else if (!followNewborn(tracee, thread, child, false)) {
    tracee.releaseChild(child);
  }
}

/** Exec ends every other thread, and gives the survivor the leader's tid. */
function onExec(tracee: Tracee, tid: number): Thread {
  const { threads, traps, breakpoints } = tracee;
  for (const thread of threads.values()) tracee.stepOver.leave(thread);
  const wasStopped = tracee.stop !== undefined;
  const thread = new Thread(tid);
  threads.clear();
  threads.set(tid, thread);
  thread.onStopped();
  traps.close();
  tracee.displacedSteps.erase();
  breakpoints.unplaceAll();
  tracee.trapSignal.onExec();
  if (tracee.stepProgress || wasStopped) tracee.haltAfresh({ reason: "exec", tid });
  if (tracee.seeksEntry) {
    // The dynamic loader runs between exec and the entry point. It may even call exec again.
    const entry = entryPoint(tid, RegisterFile.read(tid)?.arch.pointerSize ?? 8);
    traps.set("entry", entry === undefined ? [] : [entry]);
  }
  tracee.announceModules();
  return thread;
}

// An exiting leader is let go now, since a zombie can neither stop nor be detached.
function onExit(tracee: Tracee, thread: Thread): void {
  const status = Number(ptrace.eventMessage(thread.tid) ?? 0);
  tracee.exitStatus = exitStatusOf({ exitCode: (status >> 8) & 0xff, signal: status & 0x7f });
  tracee.stepOver.leave(thread);
  tracee.release(thread);
  tracee.forget(thread);
}
