// Calls a function on one of the target's threads, or on a new one.
import { limits } from "../../../../../generated/limits";
import type { Argument } from "../../../../arch/x86/calling-conventions";
import { ToolError } from "../../../../support/errors";
import { readStatus } from "../../../../targets/live/linux/procfs";
import type { CallOutcome, Library } from "../../../protocol/calls";
import type { RequestOf } from "../../../protocol/protocol";
import { RECHECK_MS, type Task, until } from "../../../protocol/tasks";
import { isStopped } from "../attach";
import { positionOf, RegisterFile } from "../registers";
import { awaitRelease, openToChange, stopAll } from "../stopping";
import type { Thread } from "../thread";
import type { TracerState } from "../tracees";
import { chooseThread, type InferiorTask, isWaiting, outcomeOf, startInferiorTask, type Work } from "./borrow";
import { callOn } from "./function-call";
import type { InferiorCall } from "./inferior-call";
import { InferiorRun } from "./run";

// A call on a thread that the target's own pthread_create makes, so that it has thread-local storage. Its start routine
// is address 0: the fault there gives the tracer a thread that is ready for a call, with no code written.

const [CLONE, CLONE3] = [56n, 435n];
const NULL: Argument = { kind: "integer", bits: 0n };
const CREATE_ARGS: Argument[] = [{ kind: "buffer", bytes: new Uint8Array(8), comesBack: false }, NULL, NULL, NULL];

function* live<Result>(inferior: InferiorCall, detachThread: bigint, work: Work<Result>): Task<Result> {
  yield* new InferiorRun(inferior, { isDue: () => false }).toEnd();
  const start = inferior.registers();
  try {
    return yield* work(inferior);
  } finally {
    // The start routine becomes pthread_detach(self), after which the thread ends and frees itself.
    start.jump(detachThread);
    start.set("rdi", start.get("fs_base"));
    if (!inferior.isLost && start.write()) yield* expire(inferior);
  }
}

function* expire(inferior: InferiorCall): Task<void> {
  const deadline = performance.now() + limits.stop_wait / 4;
  try {
    yield* new InferiorRun(inferior, { isDue: () => performance.now() > deadline }).toEnd();
  } catch (error) {
    if (inferior.isLost) return;
    throw error;
  }
  inferior.warnings.push(`Thread ${inferior.thread.tid} has yet to end; it may be waiting for a lock.`);
  inferior.end();
}

/** Has the borrowed thread start another, and returns the task that does `work` there. */
function* startThread<Result>(
  inferior: InferiorCall,
  library: Library,
  isDue: () => boolean,
  work: Work<Result>,
): Task<InferiorTask<Result>> {
  const { tracee } = inferior;
  const { createThread, detachThread } = library;
  if (createThread === undefined || detachThread === undefined) {
    const what = `Process ${tracee.identity.pid} has no symbols pthread_create and pthread_detach`;
    throw new ToolError("unsupported", what, "Leave out new_thread");
  }
  // A thread's start and end make system calls that could not be abandoned halfway.
  if (inferior.confinement.bindsProgram) {
    const what = `Process ${tracee.identity.pid} is confined by seccomp, which could kill it for starting a thread`;
    throw new ToolError("denied", what, "Leave out new_thread, or set suspend_seccomp to run the function unconfined");
  }
  let hold: Disposable | undefined;
  let inferiorTask: InferiorTask<Result> | undefined;
  const letOthersGo = (): void => {
    hold?.[Symbol.dispose]();
    hold = undefined;
  };
  const onStop = function* (systemCall: bigint | undefined): Task<void> {
    if (inferiorTask) return;
    // The new thread may stop before its creator reports it, and must not be let go then.
    if (systemCall === CLONE || systemCall === CLONE3) hold ??= tracee.hold();
    const thread = tracee.threads.get(inferior.born ?? 0);
    if (!thread) return;
    yield* until(() => thread.stopped || !tracee.threads.has(thread.tid), Infinity, RECHECK_MS);
    if (thread.stopped)
      inferiorTask = startInferiorTask(tracee, thread, (born) => live(born, detachThread, work), true);
    letOthersGo();
  };
  try {
    const call = { address: createThread, args: CREATE_ARGS, pointeeBytes: 0 };
    const ending = yield* callOn(inferior, call, library, { isDue, onStop });
    if (inferiorTask) return inferiorTask;
    if (ending.kind === "returned") {
      const what = `pthread_create failed with error ${BigInt.asIntN(32, ending.integer)}`;
      throw new ToolError("unavailable", what, "Check the process's limits, or leave out new_thread");
    }
    const cause = ending.kind === "fault" ? `raised ${ending.signal}` : "ran out of time";
    const what = `pthread_create ${cause} and was abandoned, so the function was not called`;
    const next = "It may have left a lock held. If the process is stopped, resume it first";
    throw new ToolError(ending.kind === "fault" ? "invalid_state" : "timeout", what, next);
  } finally {
    letOthersGo();
  }
}

const TRIES_OUTSIDE_LIBRARY = 50;

function isBusyIn({ spans }: Library, thread: Thread): boolean {
  const pc = RegisterFile.read(thread.tid)?.get("rip") ?? 0n;
  return !isWaiting(thread) && spans.some(({ start, end }) => start <= pc && pc < end);
}

/** A running process is stopped again and again, until the thread is not in the middle of something such as malloc. */
function* borrowAtSafePoint<Result>(
  request: RequestOf<"callFunction">,
  state: TracerState,
  tries: number,
  work: Work<Result>,
): Task<InferiorTask<Result>> {
  const { pid, tid, library } = request;
  for (let attempt = 1; ; attempt++) {
    if (attempt > 1) yield* until(() => false, 1);
    const tracee = openToChange(request, state);
    using _hold = tracee.hold();
    const isWhole = yield* stopAll(tracee);
    const thread = chooseThread(tracee, tid);
    if (readStatus(pid, thread.tid)?.x86_Thread_features?.includes("shstk")) {
      const what = `Process ${pid} has a shadow stack, which forbids the return from a call that it did not make`;
      throw new ToolError("unsupported", what, "Start it with shadow stacks off");
    }
    const isBusy = isBusyIn(library, thread);
    if (isBusy && isWhole && attempt < tries) continue;
    const inferiorTask = startInferiorTask(tracee, thread, work, request.suspendsSeccomp);
    if (isBusy)
      inferiorTask.inferior.warnings.push(
        `Thread ${thread.tid} was inside the C library, whose state may be unsettled.`,
      );
    return inferiorTask;
  }
}

export function* callFunction(request: RequestOf<"callFunction">, state: TracerState): Task<CallOutcome> {
  const { library, timeoutMs } = request;
  const othersWereStopped = isStopped(request, state);
  let deadline: number | undefined;
  const isDue = (): boolean => {
    deadline ??= performance.now() + timeoutMs;
    return performance.now() >= deadline;
  };
  const tries = othersWereStopped ? 1 : TRIES_OUTSIDE_LIBRARY;
  const patience = timeoutMs + 2 * limits.stop_wait;
  const divert = (inferior: InferiorCall): boolean => {
    const place = positionOf(inferior.registers());
    return state.hooked.find(request)?.hooks.divert(place, inferior.tracee.traps) ?? false;
  };
  const work: Work<CallOutcome["ending"]> = (inferior) => callOn(inferior, request, library, { isDue, divert });
  const warnings: string[] = [];
  function* finish<Result>(inferiorTask: InferiorTask<Result>): Task<Result> {
    const result = yield* outcomeOf(inferiorTask, patience);
    warnings.push(...inferiorTask.inferior.warnings);
    return result;
  }
  const borrowFor = <Result>(task: Work<Result>): Task<InferiorTask<Result>> =>
    borrowAtSafePoint(request, state, tries, task);
  try {
    const inferiorTask = request.newThread
      ? yield* finish(yield* borrowFor((inferior) => startThread(inferior, library, isDue, work)))
      : yield* borrowFor(work);
    const ending = yield* finish(inferiorTask);
    yield* awaitRelease(inferiorTask.inferior.tracee);
    return {
      tid: inferiorTask.inferior.thread.tid,
      isNewThread: request.newThread,
      ending,
      othersWereStopped,
      warnings,
    };
  } finally {
    deadline = 0;
  }
}
