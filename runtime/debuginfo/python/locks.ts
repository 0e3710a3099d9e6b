// Which of Python's locks a thread waits for, and who holds it.
import { ifReadable } from "./memory";
import type { PythonObjects } from "./objects";
import type { PythonThread } from "./threads";

const [LOCK, RLOCK] = ["_thread.lock", "_thread.RLock"];
/** How far above the stack pointer the functions that take a lock keep their arguments. */
const ARGUMENT_WORDS = 256;

/**
 * A lock starts with a pointer to a semaphore, or else is a `PyMutex` or points to one. A thread waits for a `PyMutex`
 * on a semaphore of its own, which follows the mutex's address.
 */
export function isBehind({ memory, layout }: PythonObjects, lock: number, futex: number): boolean {
  const body = lock + layout.header;
  const first = ifReadable(() => memory.word(body));
  if (!first) return false;
  return (
    first === futex || (layout.minor >= 13 && [body, first].includes(ifReadable(() => memory.word(futex - 8)) ?? 0))
  );
}

/** The `RLock` behind a futex, and its owner's `pthread_t`. The waiting thread has it in a register or on its stack. */
export function recursiveLock(
  objects: PythonObjects,
  futex: number,
  stackPointer: number,
  registers: readonly number[],
): { address: number; owner: number } | undefined {
  const { memory, layout } = objects;
  const words = Array.from({ length: ARGUMENT_WORDS }, (_, at) => ifReadable(() => memory.word(stackPointer + 8 * at)));
  const address = [...registers, ...words]
    .flatMap((word) => (word && word % 8 === 0 ? [word, word - layout.header] : []))
    .find((one) => isBehind(objects, one, futex) && objects.isInstance(one, RLOCK));
  const owner = address && ifReadable(() => memory.word(address + layout.header + 8));
  return address && owner ? { address, owner } : undefined;
}

/** The `Lock`s whose `with` blocks a thread is in. Such a block keeps the lock's `__exit__` on its frame's stack. */
export function locksInWithBlocks(objects: PythonObjects, { frames }: PythonThread): number[] {
  // A condition variable lets go of its lock while it waits.
  if (frames.some((frame) => frame.function === "wait" && frame.file.endsWith("/threading.py"))) return [];
  const { memory, layout } = objects;
  const isExit = (definition: number): boolean => memory.isText(memory.word(memory.word(definition)), "__exit__");
  const lockOf = (method: number, next: number | undefined): number | undefined => {
    if (objects.isInstance(method, "builtin_function_or_method"))
      return isExit(method + layout.header) ? memory.word(method + layout.header + 8) : undefined;
    // From 3.14 the method is not bound, and its object follows it.
    return objects.isInstance(method, "method_descriptor") && isExit(method + layout.header + 24) ? next : undefined;
  };
  return frames.flatMap(({ address }) =>
    (ifReadable(() => objects.keptValues(address)) ?? []).flatMap((value, at, values) => {
      const lock = ifReadable(() => lockOf(value, values[at + 1]));
      return lock && objects.isInstance(lock, LOCK) ? [lock] : [];
    }),
  );
}
