// What a 64-bit Linux thread waits on, from the system call in its registers.
import { type Arch, threadPointerOf } from "../../arch/arch";
import type { ThreadState } from "../../targets/target";
import type { StackFrame } from "./evidence";
import { hasFrame, isLibc } from "./evidence";
import {
  FUTEX_LOCK_PI,
  FUTEX_WAIT,
  FUTEX_WAIT_BITSET,
  type FutexCall,
  idOfThread,
  type Lock,
  lockBehind,
  type Memory,
  refusedMutex,
  TID_MASK,
} from "./glibc-locks";

export interface Wait {
  readonly waitsOn: string;
  readonly systemCall?: string;
  /** The thread that must act before this one can go on. */
  readonly ownerTid?: number;
  /** It has a timeout, and so is no part of a deadlock. */
  readonly isTimed?: boolean;
  /** What it waits on, if nothing tells who could end the wait: `a semaphore`. */
  readonly ownerless?: string;
  /** The lock's owner is no thread of the process, and no other process can release it. */
  readonly isAbandoned?: boolean;
}

export interface WaitContext extends Memory {
  /** The tids that we report, by the ids that the process itself uses. They differ in a pid namespace. */
  readonly tidsById: ReadonlyMap<number, number>;
  /** Whether no thread is missing from those. */
  readonly knowsAllIds: boolean;
  readonly isInNamespace: boolean;
  /** Without a libc among its modules, the program holds its own. */
  readonly isStatic: boolean;
  /** Whether no other process can have this memory too. */
  isPrivate(address: bigint): boolean;
  /** In hex; empty if it cannot be read. */
  codeBefore(address: bigint, bytes: number): string;
  /** Such as `0x4040 (first)`. */
  nameAddress(address: bigint): string;
  /** What a descriptor refers to, if that is known. */
  nameDescriptor(fd: number): string | undefined;
}

type Registers = ThreadState["registers"];

export const NOT_BLOCKED: Wait = { waitsOn: "nothing: it is not blocked in a system call" };
export const NOT_KNOWN: Wait = { waitsOn: "unknown: system calls are known only for stopped 64-bit Linux threads" };

/** By meaning, in which `%` is the descriptor in the first argument. */
const CALLS: Readonly<Record<string, readonly string[]>> = {
  "input from %": ["read", "pread64", "readv", "recvfrom", "recvmsg", "recvmmsg"],
  "room to write to %": ["write", "pwrite64", "writev", "sendto", "sendmsg"],
  "a connection on %": ["connect", "accept", "accept4"],
  "a file lock on %": ["fcntl", "flock"],
  "the device of %": ["ioctl"],
  "events on %": ["epoll_wait", "epoll_pwait", "io_uring_enter", "epoll_pwait2"],
  "events on a set of descriptors": ["poll", "select", "pselect6", "ppoll"],
  "the end of a sleep": ["nanosleep", "clock_nanosleep"],
  "a signal": ["pause", "rt_sigtimedwait", "rt_sigsuspend"],
  "a child process": ["wait4", "waitid"],
  "a file to open, such as a FIFO": ["open", "openat"],
};
const MEANINGS = new Map(Object.entries(CALLS).flatMap(([meaning, names]) => names.map((name) => [name, meaning])));
const EINTR = -4n;
/** What a blocked call holds: ENOSYS while its thread sleeps, and EINTR or an ERESTART code once that is stopped. */
const INTERRUPTED = [-38n, EINTR, -512n, -513n, -514n, -516n];
const GLIBC_FUNCTION = /^_+(GI_+)?(lll_|futex_abstimed|futex_lock_pi|pthread_|syscall_cancel)|^pthread_/;
/** The stack that glibc's frames take from a lock function to its system call. */
const LOCK_FRAMES_BYTES = 512n;
/** The futex operation with which glibc parks a thread: private, by bitset, on the real-time clock. */
const PARKED = 0x189n;
/** The first process of every container gets ids below this. */
const COMMON_IDS = 300;

/** By the functions that wait on them. None records an owner. */
const OWNERLESS: readonly (readonly [RegExp, string])[] = [
  [/^PyThread_acquire_lock|^_PyMutex_Lock/, "a Python lock"],
  [/^ObjectMonitor::[eE]nter/, "a Java monitor"],
  [/^runtime\.futexsleep/, "the Go scheduler"],
  [/pthread_cond_(timed|clock)?wait|Condvar/, "a condition variable"],
  [/Mutex.*lock_contended/, "a Rust mutex"],
  [/RwLock.*_contended/, "a Rust read-write lock"],
  [/sem_(timed|clock)?wait/, "a semaphore"],
  [/pthread_barrier_wait/, "a barrier"],
  [/pthread_once|__cxa_guard_acquire|once::.*Once/, "a one-time initialization"],
  [/mpmc::|mpsc::/, "a Rust channel"],
  [/thread::park|Parker/, "an unpark"],
];
/** What a wait is called when its lock could not be read. */
const UNREAD: readonly (readonly [RegExp, string])[] = [
  [/lll_lock_wait_private/, "a lock inside libc"],
  [/pthread_mutex_\w*lock/, "a mutex"],
  [/pthread_rwlock_/, "a read-write lock"],
  [/pthread_\w*join/, "the end of a thread"],
];

const argumentsOf = ({ systemCalls }: Arch, registers: Registers): (bigint | undefined)[] =>
  systemCalls.arguments.map((name) => registers[name]);

/** Negative outside a call. 32-bit code has none that is known, since its locks and signal frames are not read. */
function callNumber({ pointerSize, systemCalls }: Arch, registers: Registers): number | undefined {
  const number = registers[systemCalls.number];
  return number === undefined || pointerSize !== 8 ? undefined : Number(BigInt.asIntN(64, number));
}

function futexCall(arch: Arch, registers: Registers): FutexCall {
  const [address = 0n, operation = 0n, value = 0n, timeout = 0n] = argumentsOf(arch, registers);
  const expected = Number(BigInt.asUintN(32, value));
  return {
    address,
    command: Number(operation & 0x7fn),
    isPrivate: (operation & 0x80n) !== 0n,
    expected,
    isTimed: timeout !== 0n,
  };
}

const follows = (code: "anyCall" | "privateFlag", registers: Registers, { arch, codeBefore }: WaitContext): boolean =>
  arch.systemCalls.glibcCode?.[code].test(codeBefore(registers[arch.pc] ?? 0n, 32)) ?? false;

/** Anyone may wait on a word that looks like a lock of glibc's, so the code that waits must be glibc's too. */
function isByGlibc(registers: Registers, frames: readonly StackFrame[], around: WaitContext): boolean {
  const pointer = threadPointerOf(around.arch, registers);
  const top = frames.find(({ inlined }) => !inlined);
  if (!top || (pointer && idOfThread(around, pointer) === undefined)) return false;
  if (top.function === "syscall" || follows("anyCall", registers, around)) return false;
  if (!around.isStatic) return isLibc(top.module);
  return top.function === undefined || GLIBC_FUNCTION.test(top.function);
}

function refusedLock({ registers }: ThreadState, frames: readonly StackFrame[], around: WaitContext): Lock | undefined {
  const { arch } = around;
  const [sp = 0n, futex = 0n, operation] = [registers[arch.sp], ...argumentsOf(arch, registers)];
  if (futex < sp || futex - sp > LOCK_FRAMES_BYTES) return undefined;
  // A semaphore or a condition variable on the stack belongs to a frame of the program's.
  const home = frames.findLast(({ stackPointer }) => stackPointer !== undefined && stackPointer <= futex);
  const isNameless = around.isStatic && home === frames[1] && home?.function === undefined && operation === PARKED;
  if (!isLibc(home?.module) && !/pthread_mutex_/.test(home?.function ?? "") && !isNameless) return undefined;
  const pointers = arch.calleeSaved.map((name) => registers[name]);
  for (let slot = sp; slot < futex; slot += 8n) pointers.push(around.readUnsigned(slot, 8));
  return refusedMutex(
    around,
    pointers.flatMap((pointer) => pointer || []),
    idOfThread(around, threadPointerOf(arch, registers)),
  );
}

function lockOf(thread: ThreadState, frames: readonly StackFrame[], around: WaitContext): Lock | undefined {
  const call = futexCall(around.arch, thread.registers);
  const { address, command, expected } = call;
  if (FUTEX_LOCK_PI.includes(command)) {
    // The kernel itself takes this word for the owner.
    const ownerId = Number(around.readUnsigned(address, 4) ?? 0n) & TID_MASK;
    return ownerId ? { kind: "mutex", address, ownerId, isShared: !call.isPrivate } : undefined;
  }
  if (!isByGlibc(thread.registers, frames, around)) return undefined;
  const lock = lockBehind(around, call) ?? (expected === 0 ? refusedLock(thread, frames, around) : undefined);
  const isNameless = around.isStatic && frames[0]?.function === undefined;
  const needsProof = isNameless && lock?.kind === "mutex" && command === FUTEX_WAIT && expected === 2;
  return needsProof && !follows("privateFlag", thread.registers, around) ? undefined : lock;
}

function waitForLock({ kind, address, ownerId = 0, readers, isShared }: Lock, around: WaitContext): Wait {
  const ownerTid = around.tidsById.get(ownerId);
  if (kind === "join") {
    if (ownerTid) return { waitsOn: `the end of thread ${ownerTid} (join)`, ownerTid };
    return { waitsOn: "the end of a thread (join)", ownerless: "the end of a thread that was not found" };
  }
  const lock = `the ${kind} at ${around.nameAddress(address)}`;
  if (readers) {
    return { waitsOn: `${lock}, held by readers, who are not recorded`, ownerless: "a lock that readers hold" };
  }
  const mayBeForeign = isShared && !around.isPrivate(address);
  if (ownerTid && mayBeForeign && (around.isInNamespace || ownerId < COMMON_IDS)) {
    const waitsOn = `${lock}, held by thread ${ownerTid} or by one with the same id in another pid namespace`;
    return { waitsOn, ownerless: "a lock that processes share" };
  }
  if (ownerTid) return { waitsOn: `${lock}, held by thread ${ownerTid}`, ownerTid };
  const id = `id ${ownerId}${around.isInNamespace ? " in its pid namespace" : ""}`;
  if (!around.knowsAllIds) {
    return {
      waitsOn: `${lock}, whose owner (${id}) matches no known thread`,
      ownerless: "a lock with an unknown owner",
    };
  }
  if (mayBeForeign) {
    const waitsOn = `${lock}, whose owner (${id}) is in another process or has exited`;
    return { waitsOn, ownerless: "a lock that processes share" };
  }
  return { waitsOn: `${lock}, whose owner (${id}) has exited or was left behind by fork`, isAbandoned: true };
}

function futexWait(thread: ThreadState, frames: readonly StackFrame[], around: WaitContext): Wait {
  const { address, isTimed, command } = futexCall(around.arch, thread.registers);
  const wait = { systemCall: "futex", isTimed };
  const nameIn = (table: typeof OWNERLESS): string | undefined =>
    table.find(([name]) => hasFrame(frames.slice(0, 12), name))?.[1];
  // A lock may be taken inside any of the ownerless waits, as a condition variable takes its mutex again.
  const lock = lockOf(thread, frames, around);
  if (lock) return { ...wait, ...waitForLock(lock, around) };
  const where = around.nameAddress(address);
  const unread = FUTEX_LOCK_PI.includes(command) ? "a mutex" : nameIn(UNREAD);
  const name = unread ?? nameIn(OWNERLESS);
  if (!name) return { ...wait, waitsOn: `the futex at ${where}, whose owner is not known`, ownerless: "a futex" };
  const remark = unread ? "whose owner is not known" : "which records no owner";
  return { ...wait, waitsOn: `${name}, ${remark} (futex at ${where})`, ownerless: name };
}

/** A call whose number is lost still has its arguments in place. */
function forgottenCall(registers: Registers, frames: readonly StackFrame[], around: WaitContext): string | undefined {
  const top = frames.slice(0, 6);
  if (hasFrame(top, /nanosleep/)) return "clock_nanosleep";
  if (hasFrame(top, /(^|_)poll$/)) return "poll";
  const { address, command, expected } = futexCall(around.arch, registers);
  const waits =
    (argumentsOf(around.arch, registers)[1] ?? 0n) < 0x200n && [FUTEX_WAIT, FUTEX_WAIT_BITSET].includes(command);
  if (waits && around.readUnsigned(address, 4) === BigInt(expected)) return "futex";
  const name = top.find(({ inlined }) => !inlined)?.function?.replace(/^_+(GI_+)?(libc_)?/, "");
  return name && MEANINGS.has(name) ? name : undefined;
}

export const isBlocked = (arch: Arch, registers: Registers): boolean =>
  (callNumber(arch, registers) ?? -1) >= 0 &&
  (arch.systemCalls.recover !== undefined ||
    INTERRUPTED.includes(BigInt.asIntN(64, registers[arch.systemCalls.result] ?? 0n)));

export const waitsOnFutex = (arch: Arch, registers: Registers): boolean =>
  isBlocked(arch, registers) && arch.systemCalls.names.get(callNumber(arch, registers) ?? -1) === "futex";

export function waitOf(thread: ThreadState, frames: readonly StackFrame[], around: WaitContext): Wait {
  const { arch } = around;
  const number = callNumber(arch, thread.registers);
  if (number === undefined) return NOT_KNOWN;
  if (!isBlocked(arch, thread.registers)) return NOT_BLOCKED;
  const recorded = arch.systemCalls.names.get(number) ?? "";
  // A timed call that a stop has interrupted goes on as restart_syscall.
  const name = recorded === "restart_syscall" ? forgottenCall(thread.registers, frames, around) : recorded;
  if (name === undefined) return { waitsOn: "a system call that was interrupted" };
  // A call that has failed may have lost its first argument to its result.
  if (name === "futex" && argumentsOf(arch, thread.registers)[0] === undefined)
    return { systemCall: name, waitsOn: "a futex, whose address is not recorded", ownerless: "a futex" };
  if (name === "futex") return futexWait(thread, frames, around);
  const meaning = MEANINGS.get(name);
  if (!meaning) return { waitsOn: `system call ${number}` };
  const descriptor = (): string => {
    const [argument] = argumentsOf(arch, thread.registers);
    if (argument === undefined) return "a descriptor";
    const fd = Number(BigInt.asIntN(32, argument));
    const what = around.nameDescriptor(fd);
    return what ? `descriptor ${fd} (${what})` : `descriptor ${fd}`;
  };
  const ownerless = meaning.startsWith("a file lock") ? "a file lock" : undefined;
  return { systemCall: name, waitsOn: meaning.replace("%", descriptor), ownerless };
}

/** Threads that each wait without a timeout for the next, and the last for the first. */
export function deadlockIn(waits: ReadonlyMap<number, Wait>): number[] | undefined {
  const visited = new Set<number>();
  for (const start of waits.keys()) {
    const path: number[] = [];
    let tid: number | undefined = start;
    while (tid !== undefined && !visited.has(tid)) {
      visited.add(tid);
      path.push(tid);
      const wait: Wait | undefined = waits.get(tid);
      tid = wait?.isTimed ? undefined : wait?.ownerTid;
    }
    if (tid !== undefined && path.includes(tid)) return path.slice(path.indexOf(tid));
  }
  return undefined;
}
