// One interpreter's threads at the moment of a stop, and which native thread each belongs to.
import { threadPointerOf } from "../../arch/arch";
import { pacer } from "../../support/pacing";
import { readActivity, readProcFile } from "../../targets/live/linux/procfs";
import type { ThreadState } from "../../targets/target";
import type { DebugInfoSession } from "../session";
import type { PythonObjects } from "./objects";
import { type Gil, Interpreters, type PythonThread } from "./threads";

export interface PythonProcess {
  readonly objects: PythonObjects;
  readonly threads: readonly PythonThread[];
  readonly gils: readonly Gil[];
  /** Why threads may be missing, as a clause. */
  readonly gap?: string;
  /** The tids of threads that were left asleep, and had gone on elsewhere when their frames were read. */
  readonly moved: ReadonlySet<number>;
  /** The states that record this thread as theirs. */
  namedAfter(thread: ThreadState): readonly PythonThread[];
}

const [TRIES, RETRY_MS] = [25, 2];

export async function readProcess(
  { target, call }: DebugInfoSession,
  objects: PythonObjects,
  runtime: number,
  natives: readonly ThreadState[],
): Promise<PythonProcess> {
  const interpreters = new Interpreters(objects, runtime);
  const { states, gils, gap } = interpreters.list();
  const pause = pacer(call.signal);
  const threads = new Map<number, PythonThread>();
  for (const state of states) {
    await pause();
    threads.set(state, interpreters.thread(state));
  }
  const byPointer = Map.groupBy(threads.values(), ({ threadId }) => threadId);
  const byTid = Map.groupBy(threads.values(), ({ nativeId }) => nativeId);
  // The thread pointer comes first, since a recorded tid is wrong in a pid namespace, and may be after a fork.
  const namedAfter = ({ tid, registers }: ThreadState): PythonThread[] =>
    (byPointer.get(Number(threadPointerOf(target.arch, registers))) ?? byTid.get(tid) ?? []).flatMap(
      ({ address }) => threads.get(address) ?? [],
    );

  // A thread that was left asleep may have woken. Its frames fit its native stack again once it is back in that call.
  const { pc, sp } = target.arch;
  const isBack = ({ tid, registers }: ThreadState): boolean =>
    readProcFile(`${tid}/syscall`)
      ?.trimEnd()
      .endsWith(` 0x${registers[sp]?.toString(16)} 0x${registers[pc]?.toString(16)}`) ?? false;
  const hasRunSince = ({ tid }: ThreadState, before: number): boolean => {
    const { state, switches } = readActivity(tid);
    return state === "R" || switches !== before;
  };
  function reread(thread: ThreadState): boolean {
    const { switches } = readActivity(thread.tid);
    if (!isBack(thread)) return false;
    objects.forget();
    for (const { address } of namedAfter(thread)) threads.set(address, interpreters.thread(address));
    return !hasRunSince(thread, switches);
  }
  const stopped = natives.filter(({ snapshot }) => !snapshot).flatMap(namedAfter);
  // No script can run while a stopped thread holds the GIL.
  const isFrozen = gils.length > 0 && gils.every(({ holder }) => stopped.some(({ address }) => address === holder));
  let woken = natives.filter(
    (thread) =>
      !isFrozen &&
      thread.snapshot &&
      namedAfter(thread).length > 0 &&
      hasRunSince(thread, thread.snapshot.contextSwitches),
  );
  for (let tries = 0; tries < TRIES && woken.length > 0; tries++) {
    if (tries > 0) await Bun.sleep(RETRY_MS);
    woken = woken.filter((thread) => !reread(thread));
  }
  const moved = new Set(woken.map(({ tid }) => tid));
  return { objects, threads: [...threads.values()], gils, gap, moved, namedAfter };
}
