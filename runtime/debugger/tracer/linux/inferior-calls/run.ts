// Runs the program's own code on a borrowed thread. Breakpoints and watchpoints neither stop it nor count.

import { constants } from "node:os";
import { ptrace } from "../../../../../native/linux/ptrace";
import { regionAt, type Span } from "../../../../memory/address-space";
import { ToolError } from "../../../../support/errors";
import type { Abandoned } from "../../../protocol/calls";
import { type Task, until } from "../../../protocol/tasks";
import { leaveCopy } from "../breakpoints/displaced-stepping";
import { emulate } from "../breakpoints/step-over";
import type { RegisterFile } from "../registers";
import { crashOf, SI_KERNEL } from "../signal-stops";
import { EINTR, ERESTART_RESTARTBLOCK, ERESTARTNOHAND, isSystemCall, restartInterruptedCall } from "../system-calls";
import type { InferiorCall } from "./inferior-call";

// The kernel keeps the deadline of an interrupted sleep, poll or futex wait in the thread's one restart block, which
// ptrace cannot save. A called function that sleeps would overwrite it.

const [SCHED_YIELD, NANOSLEEP, RESTART_SYSCALL, CLOCK_NANOSLEEP] = [24n, 35n, 219n, 230n];
const MOV_EAX = 0xb8;
/** CLOCK_REALTIME, CLOCK_MONOTONIC and CLOCK_BOOTTIME. */
const WALL_CLOCKS = [0n, 1n, 7n];

const needsRestartBlock = (registers: RegisterFile): boolean =>
  BigInt.asIntN(64, registers.get("orig_rax")) >= 0n &&
  BigInt.asIntN(64, registers.get("rax")) === -ERESTART_RESTARTBLOCK;

/** In milliseconds, if the sleep that the thread is about to begin is for a valid length of time. */
function lengthOfSleep({ tracee }: InferiorCall, registers: RegisterFile): number | undefined {
  const hasClock = registers.get("orig_rax") === CLOCK_NANOSLEEP;
  const [clock, flags] = ["rdi", "rsi"].map((name) => BigInt.asUintN(32, registers.get(name)));
  if (hasClock && (flags !== 0n || !WALL_CLOCKS.includes(clock ?? -1n))) return undefined;
  const time = Buffer.from(tracee.traps.read(registers.get(hasClock ? "rdx" : "rdi"), 16));
  if (time.length < 16) return undefined;
  const [seconds, nanoseconds] = [Number(time.readBigInt64LE(0)), Number(time.readBigUInt64LE(8))];
  return seconds >= 0 && nanoseconds < 1e9 ? seconds * 1e3 + nanoseconds / 1e6 : undefined;
}

/** Makes the thread's own wait start again or, if it is no longer known which call that was, fail with EINTR. */
function giveUpDeadline({ saved: { registers }, tracee, thread, warnings }: InferiorCall): void {
  const code = Buffer.from(tracee.traps.read(registers.get("rip") - 7n, 5));
  const loaded = code.length === 5 && code[0] === MOV_EAX ? BigInt(code.readUInt32LE(1)) : undefined;
  const number = registers.get("orig_rax") === RESTART_SYSCALL ? loaded : registers.get("orig_rax");
  registers.set("rax", number === undefined ? -EINTR : -ERESTARTNOHAND);
  registers.set("orig_rax", number ?? -1n);
  const effect = number === undefined ? "ends early with EINTR" : "starts again, and may last longer";
  warnings.push(`Thread ${thread.tid} was in a timed wait, and the function waited too. The thread's wait ${effect}.`);
}

/** For each stop of a borrowed thread on its way into or out of a system call. */
function* guardTimedWait(
  inferior: InferiorCall,
  now: RegisterFile,
  isEntry: boolean,
  isDue: () => boolean,
): Task<void> {
  if (!needsRestartBlock(inferior.saved.registers)) return;
  if (!isEntry && needsRestartBlock(now)) giveUpDeadline(inferior);
  if (!isEntry || ![NANOSLEEP, CLOCK_NANOSLEEP].includes(now.get("orig_rax"))) return;
  const length = lengthOfSleep(inferior, now);
  if (length === undefined) return giveUpDeadline(inferior);
  // It sleeps in this stop instead, and then makes a call that only returns 0.
  yield* until(() => isDue() || inferior.isLost, length, 10);
  now.set("orig_rax", SCHED_YIELD);
  now.write();
}

const { SIGTRAP } = constants.signals;
/** Of a single step or a watchpoint. */
const DEBUG_CODES = [1, 2, 4];
const [RT_SIGPROCMASK, EXECVE, EXIT, EXIT_GROUP, EXECVEAT] = [14n, 59n, 60n, 231n, 322n];

export interface Supervision {
  isDue(): boolean;
  /** The function's stack, if it has one of its own. */
  readonly stack?: Span;
  /** For a thread that is due. True if it must first finish something, after which it will go to address 0. */
  divert?(inferior: InferiorCall): boolean;
  /** Runs at each stop, with the number of the system call that the thread is in. */
  onStop?(systemCall: bigint | undefined): Task<void>;
}

/** Runs the thread until it raises a signal or is due, and leaves it in that stop. */
export class InferiorRun {
  private systemCall: bigint | undefined;
  private how: "run" | "step" = "run";
  private hasLifted = false;
  /** The tracer has put a system call of its own in the place of the program's. */
  private isSubstitute = false;

  constructor(
    private readonly inferior: InferiorCall,
    private readonly supervision: Supervision,
  ) {}

  *toEnd(): Task<Abandoned> {
    try {
      for (;;) {
        const ending = yield* this.toNextStop();
        if (ending) return ending;
      }
    } catch (error) {
      throw this.inferior.isLost ? this.explainLoss() : error;
    } finally {
      this.inferior.confinement.runFor("tracer");
      this.lowerTraps();
    }
  }

  private *toNextStop(): Task<Abandoned | undefined> {
    const { inferior, supervision } = this;
    const { thread, tracee } = inferior;
    inferior.confinement.runFor(this.isSubstitute ? "tracer" : "program");
    const stop = yield* inferior.advance(supervision.isDue, this.how);
    this.how = "run";
    this.lowerTraps();
    const registers = inferior.registers();
    const ending = stop.kind === "system_call" ? yield* this.onSystemCall(registers) : undefined;
    if (ending) return ending;
    if (supervision.onStop) yield* supervision.onStop(this.systemCall);
    if (thread.vforkChild !== undefined) {
      this.liftTraps();
      thread.releaseVforkChild();
      return undefined;
    }
    const info = stop.kind === "signal" ? ptrace.signalInfo(thread.tid) : undefined;
    if (stop.kind === "signal" && info && !(stop.signal === SIGTRAP && this.passTrap(registers, info.code))) {
      leaveCopy(thread, registers);
      const { signal = "", faultAddress } = crashOf(thread.tid, stop.signal, info);
      return { kind: "fault", pc: registers.get("rip"), signal, faultAddress };
    }
    if (stop.kind === "signal") tracee.breakpoints.debugRegisters.triggered(thread);
    if (!supervision.isDue()) return undefined;
    leaveCopy(thread, registers);
    return { kind: this.hasLeft(registers) ? "left" : "timeout", pc: registers.get("rip") };
  }

  private *onSystemCall(registers: RegisterFile): Task<Abandoned | undefined> {
    const { inferior, systemCall: finished } = this;
    this.systemCall = finished === undefined ? registers.get("orig_rax") : undefined;
    this.isSubstitute = false;
    const { systemCall: number } = this;
    if (number !== undefined) {
      const pc = registers.get("rip") - 2n;
      if (this.hasLeft(registers)) {
        registers.jump(pc);
        registers.set("rax", number);
        registers.write();
        return { kind: "left", pc };
      }
      const verdict = inferior.confinement.judge(registers, inferior.tracee.traps.read(pc, 2));
      if (verdict === "fatal") return { kind: "forbidden", pc, systemCall: Number(number) };
      if (verdict === "handled") return undefined;
    }
    if (finished === RT_SIGPROCMASK) inferior.block();
    const result = registers.get("rax");
    if (finished !== undefined) restartInterruptedCall(registers);
    // The restart happens only on the way through a further stop.
    if (registers.get("rax") !== result) inferior.thread.interrupt();
    yield* guardTimedWait(inferior, registers, finished === undefined, this.supervision.isDue);
    this.isSubstitute = number !== undefined && registers.get("orig_rax") !== number;
    return undefined;
  }

  /** Whether the function has jumped, as by longjmp, into a frame that the thread had before. */
  private hasLeft(registers: RegisterFile): boolean {
    const { inferior, supervision } = this;
    const [sp, before] = [registers.get("rsp"), inferior.saved.registers.get("rsp")];
    if (!supervision.stack || regionAt([supervision.stack], sp) || sp < before) return false;
    const own = regionAt(inferior.mappings(), before);
    // A thread's own stack has its control block at the top. Any other is a coroutine's, and its neighbours may return.
    return !!own && sp < own.end && (own.path === "[stack]" || !!regionAt([own], registers.get("fs_base")));
  }

  /** Returns whether the SIGTRAP was the tracer's own. */
  private passTrap(registers: RegisterFile, code: number): boolean {
    const { thread, tracee } = this.inferior;
    const { traps, displacedSteps } = tracee;
    if (code !== SI_KERNEL) return DEBUG_CODES.includes(code);
    const address = registers.get("rip") - 1n;
    if (!traps.explains(address)) return false;
    registers.jump(address);
    registers.write();
    const owners = traps.ownersAt(address);
    if (owners?.has("loader")) this.inferior.hasLoadedModules = true;
    if (!owners || emulate(thread.tid, registers, traps) || displacedSteps.enter(thread, registers)) return true;
    this.liftTraps([address]);
    if (!isSystemCall(traps.read(address, 2))) this.how = "step";
    return true;
  }

  private liftTraps(addresses?: bigint[]): void {
    this.inferior.tracee.traps.lift(addresses);
    this.hasLifted = true;
  }

  private lowerTraps(): void {
    const { traps, stepOver } = this.inferior.tracee;
    if (this.hasLifted && !stepOver.isActive) traps.lower();
    this.hasLifted = false;
  }

  private explainLoss(): ToolError {
    const { tracee, thread } = this.inferior;
    const { pid } = tracee.identity;
    if (this.systemCall === EXECVE || this.systemCall === EXECVEAT) {
      return new ToolError("target_gone", `The function made process ${pid} run another program`, "See process_info");
    }
    const { signal, exit_code } = tracee.exitStatus ?? {};
    const status = signal ?? `exit code ${exit_code}`;
    const what =
      this.systemCall === EXIT
        ? `The function ended thread ${thread.tid}`
        : this.systemCall === EXIT_GROUP && !signal
          ? `The function ended process ${pid} with ${status}`
          : `Thread ${thread.tid} was ended during the call (${status})`;
    return new ToolError("target_gone", what, "List what is running with processes");
  }
}
