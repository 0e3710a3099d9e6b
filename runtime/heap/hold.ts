// Holds a live process at a moment when its heap is consistent, for no longer than reading it takes.
import { limits } from "../../generated/limits";
import { type HaltContext, hasRun, whileHalted } from "../debugger/client/halt";
import { identityOf } from "../debugger/client/tracer";
import { nameThreads } from "../debugger/protocol/disturbances";
import type { Halt, ThreadState } from "../targets/target";
import { type Capture, callOf, captureHeap, isInAllocator, type Process } from "./capture";
import { allocatorCode, findGlibc } from "./glibc";
import type { Outside } from "./roots";

/** Timed waits that keep their deadline when their thread is stopped. */
const KEEPS_DEADLINE = /^((clock_)?nanosleep|restart_syscall|futex|p?poll|p?select6?|epoll_p?wait)$/;
const MOST_REREADS = 2;
/** On a busy machine each answer of the tracer waits for a processor, and the process waits with it. */
const THREADS_AT_ONCE = 256;

async function outsideOf(
  target: Process,
  { threads }: Halt,
  { tracer, call }: HaltContext,
): Promise<Pick<Outside, "bytes" | "thread">[]> {
  const bytesOf = (values: readonly bigint[]): Uint8Array => new Uint8Array(BigUint64Array.from(values).buffer);
  const parts: Pick<Outside, "bytes" | "thread">[] = [
    { bytes: bytesOf(target.kind === "live" ? (target.heldByKernel?.() ?? []) : []) },
  ];
  async function partsOf(thread: ThreadState): Promise<typeof parts> {
    const { tid, isAsleep, registers } = thread;
    const general = { thread, bytes: bytesOf(Object.values(registers)) };
    if (isAsleep || Object.keys(registers).length === 0) return [general];
    const bytes =
      target.kind === "core"
        ? target.vectorState(tid)
        : await tracer.request("vectorState", { ...identityOf(target), tid }, call);
    return bytes ? [general, { thread, bytes }] : [general];
  }
  for (let at = 0; at < threads.length; at += THREADS_AT_ONCE)
    parts.push(...(await Promise.all(threads.slice(at, at + THREADS_AT_ONCE).map(partsOf))).flat());
  return parts;
}

/**
 * Stops a live process until it is caught outside malloc, and reads it. With `needsRegisters`, threads in timed waits
 * are stopped too. `capture` is absent if it has no glibc heap.
 */
export async function holdAndCapture(
  target: Process,
  { wantsRoots, needsRegisters }: { readonly wantsRoots: boolean; readonly needsRegisters: boolean },
  context: HaltContext,
): Promise<{ capture?: Capture; heldMs: number }> {
  const { call } = context;
  const mustStop = new Set<number>();
  // Symbols load now, and not while the process waits.
  const code = allocatorCode(target);
  let [heldMs, rereads, lastPlaces] = [0, 0, ""];
  for (let stop = 1; ; stop++) {
    const mayRetry = target.kind === "live" && stop < limits.heap_stops;
    using owner = new DisposableStack();
    async function attempt(halt: Halt, halted: Process): Promise<Capture | "again" | undefined> {
      const glibc = findGlibc(halted);
      if (!glibc) return undefined;
      const { threads } = halt;
      const stoppable = threads.filter(
        (thread) => thread.isAsleep && !mustStop.has(thread.tid) && KEEPS_DEADLINE.test(callOf(halted, thread) ?? ""),
      );
      if (needsRegisters) for (const { tid } of stoppable) mustStop.add(tid);
      const isAtWork =
        glibc.arenas.some(({ isLocked }) => isLocked) ||
        (threads.length === 1 && threads.some((thread) => isInAllocator(halted, thread, code)));
      // A process that something else has stopped will be no different next time.
      const places = threads.map(({ registers }) => Object.values(registers)).join();
      const hasMoved = places !== lastPlaces;
      lastPlaces = places;
      if (mayRetry && ((isAtWork && hasMoved) || (needsRegisters && stoppable.length > 0))) return "again";
      const outside = wantsRoots ? await outsideOf(halted, halt, context) : [];
      const capture = owner.use(await captureHeap(halted, halt, glibc, { wantsRoots, outside }, call));
      const woken = threads.filter(hasRun).map(({ tid }) => tid);
      const mayBeTransient = hasMoved && capture.damage.length > 0 && capture.gaps.length > 0;
      if (mayRetry && mayBeTransient && rereads++ < MOST_REREADS) return "again";
      if (woken.length === 0) return capture;
      for (const tid of woken) mustStop.add(tid);
      if (mayRetry && rereads++ < MOST_REREADS) return "again";
      const why = `${nameThreads(woken)} ran while the heap was read`;
      return {
        ...capture,
        gaps: [...capture.gaps, `${why}, so the counts may be wrong.`],
        unsettled: [...capture.unsettled, { why }],
      };
    }
    let began = performance.now();
    const outcome = await whileHalted(
      target,
      context,
      (halt, halted) => {
        began = performance.now();
        return attempt(halt, halted);
      },
      mustStop,
    );
    heldMs += performance.now() - began;
    if (outcome !== "again") {
      owner.move();
      return { capture: outcome, heldMs };
    }
    await Bun.sleep(1);
  }
}
