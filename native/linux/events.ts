// What a synchronous event loop needs: poll, waitpid and signals.
import { nativeFunctions } from "../library";

const native = nativeFunctions({
  pw_become_supervisor: { returns: "i32" },
  pw_told_to_end: { returns: "i32" },
  pw_poll: { args: ["ptr", "i32", "i32"], returns: "i32" },
  pw_next_status: { args: ["i32", "ptr", "i32"], returns: "i32" },
  pw_set_nonblocking: { args: ["i32"] },
  pw_kill: { args: ["i32", "i32"], returns: "i32" },
});

const POLLIN = 1;
const POLLOUT = 4;

/** Makes this process adopt orphaned descendants, and makes SIGCHLD and every signal that would kill it end a `poll`. */
export function becomeSupervisor(): void {
  const result = native().pw_become_supervisor();
  if (result < 0) throw new Error(`Could not supervise children (errno ${-result})`);
}

/** Whether a signal has arrived that would have killed it. */
export const toldToEnd = (): boolean => native().pw_told_to_end() !== 0;

export const setNonblocking = (fd: number): void => native().pw_set_nonblocking(fd);

/** A negative pid is a process group. Returns 0 or a negative errno. */
export const kill = (pid: number, signal: number): number => native().pw_kill(pid, signal);

export interface Watch {
  readonly fd: number;
  readonly direction: "read" | "write";
  /** Also called when the other end has closed. */
  onReady(): void;
}

/**
 * Sleeps until a descriptor is ready, a signal arrives or the time is up, then calls the watches that are ready.
 * Returns whether a child or tracee may have changed since the last call.
 */
export function poll(watches: readonly Watch[], timeoutMs: number): boolean {
  // A pollfd is two words: the descriptor, then `events` with `revents` above it.
  const entries = new Int32Array(2 * (watches.length + 1));
  watches.forEach(({ fd, direction }, at) => {
    entries[2 * at] = fd;
    entries[2 * at + 1] = direction === "read" ? POLLIN : POLLOUT;
  });
  const mayHaveChanged = native().pw_poll(
    entries,
    watches.length + 1,
    Number.isFinite(timeoutMs) ? Math.max(0, Math.ceil(timeoutMs)) : -1,
  );
  watches.forEach((watch, at) => {
    if ((entries[2 * at + 1] ?? 0) >>> 16) watch.onReady();
  });
  return mayHaveChanged !== 0;
}

export interface Stopped {
  readonly kind: "stopped";
  readonly tid: number;
  readonly signal: number;
  /** A `PtraceEvent`, or 0 when a signal is about to be delivered. */
  readonly event: number;
}

export interface Ended {
  readonly kind: "ended";
  readonly tid: number;
  readonly exitCode?: number;
  readonly signal?: number;
}

const statusWord = new Int32Array(1);

/**
 * The next change of a child or tracee, without sleeping. `alone` means that there is no such child or tracee.
 * Unless it is told `which`, the kernel goes through them all.
 */
export function nextStatus(patienceMicroseconds: number, which = -1): Stopped | Ended | "quiet" | "alone" {
  const tid = native().pw_next_status(which, statusWord, patienceMicroseconds);
  if (tid <= 0) return tid === 0 ? "quiet" : "alone";
  const status = statusWord[0] ?? 0;
  const [low, high] = [status & 0x7f, (status >> 8) & 0xff];
  if (low === 0x7f) return { kind: "stopped", tid, signal: high, event: status >>> 16 };
  return low === 0 ? { kind: "ended", tid, exitCode: high } : { kind: "ended", tid, signal: low };
}
