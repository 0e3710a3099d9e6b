// What it means when a thread stops with a signal: a trap of ours, a step, a watchpoint, a crash, or nothing.
import { constants } from "node:os";
import { ptrace, type SignalInfo } from "../../../../native/linux/ptrace";
import { readStatus } from "../../../targets/live/linux/procfs";
import { signalName } from "../../../targets/signals";
import type { Crash } from "../../../targets/target";
import type { Position, Stop } from "../../protocol/control";
import type { CrashedChild } from "../../protocol/protocol";
import { STEP_RESUME_ID } from "./breakpoints/debug-registers";
import { endsPreemption, leaveCopy, notePreemption } from "./breakpoints/displaced-stepping";
import { positionOf, RegisterFile } from "./registers";
import { SYSTEM_CALL_BYTES, willRestartCall } from "./system-calls";
import type { Thread } from "./thread";
import type { Tracee } from "./tracee";

const { SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH } = constants.signals;
const { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT } = constants.signals;

const HARMLESS_BY_DEFAULT = [SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH];
const FAULTS = [SIGSEGV, SIGBUS, SIGILL, SIGFPE];
/** SI_USER, SI_QUEUE and SI_TKILL. */
const SENT_BY_PROCESS = [0, -1, -6];

/** The `si_code` of `int3`, and of a fault that has no address. */
export const SI_KERNEL = 0x80;

const isFault = (signal: number, { code }: SignalInfo): boolean => code > 0 && FAULTS.includes(signal);

/** Whether delivering the signal would end the process. */
function wouldKill(pid: number, tid: number, signal: number): boolean {
  if (HARMLESS_BY_DEFAULT.includes(signal)) return false;
  const { SigCgt = "0", SigIgn = "0" } = readStatus(pid, tid) ?? {};
  return (((BigInt(`0x${SigCgt}`) | BigInt(`0x${SigIgn}`)) >> BigInt(signal - 1)) & 1n) === 0n;
}

/** Whether the signal neither ends the process nor runs a handler. */
function isIgnored(pid: number, tid: number, signal: number): boolean {
  const isCaught = (BigInt(`0x${readStatus(pid, tid)?.SigCgt ?? 0}`) >> BigInt(signal - 1)) & 1n;
  return !isCaught && !wouldKill(pid, tid, signal);
}

export function crashOf(tid: number, signal: number, info: SignalInfo): Crash {
  return {
    tid,
    signal: signalName(signal),
    signalCode: info.code,
    senderPid: SENT_BY_PROCESS.includes(info.code) ? info.senderPid : undefined,
    faultAddress: isFault(signal, info) && info.code !== SI_KERNEL ? info.address : undefined,
  };
}

/** CLD_KILLED and CLD_DUMPED. */
const CHILD_WAS_KILLED = [2, 3];

function crashedChildIn(signal: number, { code, senderPid, status }: SignalInfo): CrashedChild | undefined {
  const hasCrashed = signal === SIGCHLD && CHILD_WAS_KILLED.includes(code) && [...FAULTS, SIGABRT].includes(status);
  return hasCrashed ? { pid: senderPid, signal: signalName(status) } : undefined;
}

const { SIGTRAP } = constants.signals;
/** A step that ends with a system call reports TRAP_BRKPT, and any other TRAP_TRACE. */
const STEP_CODES = [1, 2];
const TRAP_HWBKPT = 4;
const REPEATED_STRING_INSTRUCTION = /^(66|67)*f[23](66|67|4.)*a[4-7a-f]/;

/** Leaves the signal in `thread.signal` if it is the program's. */
export function onSignal(tracee: Tracee, thread: Thread, signal: number): void {
  const info = ptrace.signalInfo(thread.tid);
  const registers = RegisterFile.read(thread.tid);
  if (!info || !registers) return;
  const unfinished = leaveCopy(thread, registers);
  const { pid } = tracee.identity;
  const isOurs = signal === SIGTRAP && thread.stepping;
  const cause = (): "handled" | "ignored" => (isIgnored(pid, thread.tid, signal) ? "ignored" : "handled");
  thread.call.repair(pid, registers, tracee.report, isOurs ? undefined : cause);
  if (signal === SIGTRAP && claimTrap(tracee, thread, registers, info)) return;
  if (unfinished && isFault(signal, info) && (signal === SIGILL || signal === SIGFPE)) {
    // These carry the address of the instruction, so the original has to raise them again.
    unfinished.isUsable = false;
    return;
  }
  if (unfinished && !isFault(signal, info)) notePreemption(thread, registers);
  thread.signal = signal;
  thread.counted = thread.repeats = undefined;
  if (tracee.attached) judge(tracee, thread, info, positionOf(registers));
}

/** Keeps a system call that our stop has broken from failing, and from counting as a second hit. */
export function onInterrupted(tracee: Tracee, thread: Thread): void {
  const registers = RegisterFile.read(thread.tid);
  if (!registers) return;
  thread.call.repair(tracee.identity.pid, registers, tracee.report);
  if (willRestartCall(registers)) thread.repeats = positionOf(registers).pc - SYSTEM_CALL_BYTES;
}

function claimTrap(tracee: Tracee, thread: Thread, registers: RegisterFile, { code }: SignalInfo): boolean {
  if (code === SI_KERNEL) return claimInt3(tracee, thread, registers);
  const stepped = thread.stepping && STEP_CODES.includes(code);
  if (!stepped && !(code === TRAP_HWBKPT && thread.watching)) return false;
  const { breakpoints, traps } = tracee;
  const { pc } = positionOf(registers);
  // A step executes one round of a `rep` instruction, which is not yet past its trap.
  const isUnfinished = pc === thread.counted && REPEATED_STRING_INSTRUCTION.test(traps.read(pc, 5).toHex());
  if (!isUnfinished) thread.counted = undefined;
  const triggered = breakpoints.debugRegisters.triggered(thread);
  for (const id of triggered) {
    const stop = breakpoints.onHit(id, { tid: thread.tid, registers });
    if (stop) tracee.halt(stop);
  }
  if (willRestartCall(registers)) {
    thread.repeats = pc - SYSTEM_CALL_BYTES;
  } else if (stepped && tracee.stepProgress?.steps(thread)) {
    thread.repeats = undefined;
    arrive(tracee, thread, registers, "step");
  } else if (triggered.includes(STEP_RESUME_ID)) {
    const { stepProgress } = tracee;
    if (stepProgress?.thread === thread || stepProgress?.followsGoroutine) arrive(tracee, thread, registers, "trap");
  }
  return true;
}

function claimInt3(tracee: Tracee, thread: Thread, registers: RegisterFile): boolean {
  const address = positionOf(registers).pc - 1n;
  if (!tracee.traps.explains(address)) return false;
  registers.jump(address);
  registers.write();
  const isRepeat = thread.repeats === address || endsPreemption(thread, registers);
  thread.repeats = undefined;
  if (isRepeat) thread.counted = address;
  // Goroutines reuse each other's stacks, so what looks like a repeat may be the one that is being stepped.
  const isNews = !isRepeat || tracee.stepProgress?.followsGoroutine;
  // If the process is stopping anyway, the thread hits the trap again when it goes on, and is counted then.
  if (isNews && tracee.attached && !tracee.stop) arrive(tracee, thread, registers, "trap");
  return true;
}

/** The thread is about to execute the instruction at its pc. */
function arrive(tracee: Tracee, thread: Thread, registers: RegisterFile, how: "step" | "trap"): void {
  const { tid } = thread;
  const { stepProgress, breakpoints, traps } = tracee;
  const at = positionOf(registers);
  const owners = thread.counted === at.pc ? undefined : traps.ownersAt(at.pc);
  let stop: Stop | undefined;
  if (owners) thread.counted = at.pc;
  for (const owner of owners ?? []) {
    if (owner === "loader") tracee.announceModules();
    if (owner === "entry") stop = { reason: "entry", tid };
    const wanted = typeof owner === "number" ? breakpoints.onHit(owner, { tid, registers }) : undefined;
    stop ??= wanted;
  }
  if (stepProgress?.arrive(thread, at, how)) stop ??= { reason: "step", tid };
  if (!stop) return;
  thread.counted = at.pc;
  tracee.halt(stop);
}

function judge(tracee: Tracee, thread: Thread, info: SignalInfo, at: Position): void {
  const { tid, signal, faultedAt } = thread;
  tracee.crashedChild = crashedChildIn(signal, info) ?? tracee.crashedChild;
  const isFatal = wouldKill(tracee.identity.pid, tid, signal);
  const faults = isFault(signal, info);
  if (!isFatal && (!faults || tracee.passFaults)) return;
  // Rust's handler, for one, removes itself and lets the instruction fault again. That is still the same crash.
  if (faults && isFatal && faultedAt === at.pc) return;
  if (faults) thread.faultedAt = at.pc;
  const crash = crashOf(tid, signal, info);
  const { faultAddress } = crash;
  thread.crash = crash;
  tracee.halt({ reason: "signal", tid, signal: crash.signal, faultAddress, handled: isFatal ? undefined : true });
}
