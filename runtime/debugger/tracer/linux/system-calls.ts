// The system calls that can block, and what the kernel leaves in a thread's registers when a stop interrupts one.
import { hostArch } from "../../../arch/arch";
import type { RegisterFile } from "./registers";

export const EINTR = 4n;
/** Tells the kernel to restart the call, unless a signal handler runs first: then it becomes EINTR. */
export const ERESTARTNOHAND = 514n;
export const ERESTART_RESTARTBLOCK = 516n;

/** ERESTARTSYS, ERESTARTNOINTR, ERESTARTNOHAND and ERESTART_RESTARTBLOCK. */
export const RESTART_CODES = [512n, 513n, ERESTARTNOHAND, ERESTART_RESTARTBLOCK];

/** The length of `syscall` and of `int 0x80`. */
export const SYSTEM_CALL_BYTES = 2n;

interface CallKind {
  readonly name: string;
  /**
   * What a restart does to it.
   * - `exact`: nothing; the kernel keeps any deadline.
   * - `paused`: the time that the thread stood still is added to its timeout.
   * - `timed`: its timeout begins again.
   * - `input`: as `exact`, unless its descriptor has a timeout or waits for more than one byte.
   * - `partial`: it may instead return what it has done so far.
   */
  readonly restart: "exact" | "paused" | "timed" | "input" | "partial";
  /** Which argument is the timeout, where the call may have none. */
  readonly timeoutAt?: number;
}

const CALLS: Readonly<Record<CallKind["restart"], string>> = {
  exact: `poll pause nanosleep wait4 semop msgsnd msgrcv rt_sigsuspend futex restart_syscall clock_nanosleep
    waitid futex_waitv futex_wait`,
  paused: "select pselect6 ppoll",
  timed: "rt_sigtimedwait semtimedop epoll_wait epoll_pwait epoll_pwait2",
  input: "read readv accept recvfrom recvmsg accept4 preadv2",
  partial: `write close writev sendfile connect sendto sendmsg io_getevents splice recvmmsg sendmmsg getrandom
    copy_file_range pwritev2 io_pgetevents io_uring_enter socketcall ipc`,
};

const TIMEOUT_AT: Readonly<Record<string, number>> = {
  select: 4,
  pselect6: 4,
  ppoll: 2,
  rt_sigtimedwait: 2,
  semtimedop: 3,
  epoll_wait: 3,
  epoll_pwait: 3,
  epoll_pwait2: 3,
  io_getevents: 4,
  io_pgetevents: 4,
};

const KINDS = new Map<string | undefined, CallKind>();
for (const restart of ["exact", "paused", "timed", "input", "partial"] as const) {
  for (const name of CALLS[restart].split(/\s+/)) KINDS.set(name, { name, restart, timeoutAt: TIMEOUT_AT[name] });
}

export interface SystemCall {
  readonly number: number;
  readonly args: readonly bigint[];
  /** Undefined for a call of which nothing is known. */
  readonly kind?: CallKind;
}

export const systemCall = (wordBytes: 4 | 8, number: number, args: readonly bigint[]): SystemCall => ({
  number,
  args,
  kind: KINDS.get(hostArch(wordBytes).systemCalls.names.get(number)),
});

/** epoll counts milliseconds in an int, where the other calls point to a struct. */
export const countsMilliseconds = ({ kind }: SystemCall): boolean =>
  kind?.name === "epoll_wait" || kind?.name === "epoll_pwait";

export function hasTimeoutArgument(call: SystemCall): boolean {
  const timeout = call.args[call.kind?.timeoutAt ?? -1];
  return timeout !== undefined && (countsMilliseconds(call) ? BigInt.asIntN(32, timeout) > 0n : timeout !== 0n);
}

export const isSystemCall = ([first, second]: Uint8Array): boolean =>
  (first === 0x0f && second === 0x05) || (first === 0xcd && second === 0x80);

const signed = (registers: RegisterFile, name: string): bigint =>
  BigInt.asIntN(8 * registers.arch.pointerSize, registers.get(name));

export const resultOf = (registers: RegisterFile): bigint => signed(registers, registers.arch.systemCalls.result);

/** The call from which a stopped thread is returning, if any. */
export function returningCall(registers: RegisterFile): SystemCall | undefined {
  const { pointerSize, systemCalls } = registers.arch;
  const number = signed(registers, systemCalls.number);
  if (number < 0n) return undefined;
  const args = systemCalls.arguments.map((name) => registers.get(name));
  return systemCall(pointerSize, Number(number), args);
}

/** Whether the kernel will move the thread back onto its system call when it goes on. */
export const willRestartCall = (registers: RegisterFile): boolean =>
  signed(registers, registers.arch.systemCalls.number) >= 0n && RESTART_CODES.includes(-resultOf(registers));

/** Makes a call that failed with EINTR start again, as the kernel does for most. Returns whether it will. */
export function restartInterruptedCall(registers: RegisterFile): boolean {
  const kind = resultOf(registers) === -EINTR ? returningCall(registers)?.kind : undefined;
  // close has released its descriptor, and an unknown call may have done as much.
  if (!kind || kind.name === "close") return false;
  registers.set(registers.arch.systemCalls.result, -ERESTARTNOHAND);
  return registers.write();
}
