// Keeps the threads of a process going, past the traps in their way.
import { ptrace } from "../../../../native/linux/ptrace";
import { onFollowedStack, type Position, type StepPlan } from "../../protocol/control";
import { leaveCopy } from "./breakpoints/displaced-stepping";
import { emulate } from "./breakpoints/step-over";
import { positionOf, RegisterFile } from "./registers";
import { unpatchableError } from "./stopping";
import { isSystemCall } from "./system-calls";
import type { Thread } from "./thread";
import type { Tracee } from "./tracee";

/** Lets a stopped thread go on, with any signal that it holds. */
export function letRun({ stepProgress, breakpoints }: Tracee, thread: Thread): void {
  breakpoints.debugRegisters.apply(thread);
  thread.counted = undefined;
  const registers = thread.signal !== 0 && stepProgress?.steps(thread) ? RegisterFile.read(thread.tid) : undefined;
  if (registers) stepProgress?.resumeAfterHandler(positionOf(registers));
  if (stepProgress?.steps(thread)) thread.step();
  else thread.resume();
}

function awaitSigcont(thread: Thread): void {
  thread.stopped = false;
  if (ptrace.listen(thread.tid) === 0) return;
  // The kernel lets a thread listen only from the stop of an interrupt.
  thread.interrupt();
  thread.resume();
}

function needsStepOver(
  { stepOver, displacedSteps, stepProgress, breakpoints, traps }: Tracee,
  thread: Thread,
): boolean {
  if (thread.jobStopped || !stepOver.isNeededBy(thread)) return false;
  const { tid, counted } = thread;
  if (counted === undefined || thread.vforkChild !== undefined || stepProgress?.steps(thread)) return true;
  const registers = RegisterFile.read(tid);
  if (registers?.arch.pointerSize !== 8 || registers.get("rip") !== counted) return true;
  const isEmulated = breakpoints.debugRegisters.isEmpty && emulate(tid, registers, traps);
  if (!isEmulated && (stepProgress?.thread === thread || !displacedSteps.enter(thread, registers))) return true;
  thread.counted = undefined;
  return false;
}

export function keepRunning(tracee: Tracee): void {
  const { threads, stepOver, stepProgress, breakpoints } = tracee;
  if (stepOver.isActive) return;
  const ready: Thread[] = [];
  const blocked: Thread[] = [];
  for (const thread of threads.values()) {
    if (!thread.stopped || stepProgress?.lets(thread) === false) continue;
    (needsStepOver(tracee, thread) ? blocked : ready).push(thread);
  }
  if (blocked.length === 0) {
    for (const thread of ready) {
      if (thread.jobStopped) awaitSigcont(thread);
      else letRun(tracee, thread);
    }
    return;
  }
  for (const thread of ready) leaveCopy(thread, thread.copy && RegisterFile.read(thread.tid));
  const moving = [...threads.values()].filter(({ stopped, inVfork, inferior }) => !stopped && !inVfork && !inferior);
  for (const thread of moving) thread.interrupt();
  if (moving.length > 0) return;
  for (const thread of blocked) {
    breakpoints.debugRegisters.apply(thread);
    stepOver.begin(thread, stepProgress?.steps(thread) === true);
  }
}

/** Lets one instruction run past a debug register that names it. */
const RESUME_FLAG = 1n << 16n;

/**
 * One thread's progress along a step plan. Where the process may not be written, debug registers take the place of traps,
 * and single steps where those do not suffice.
 */
export class StepProgress {
  /** Where single steps go on, once a signal handler has returned. */
  private stepResume: Position | undefined;
  private isAlone: boolean;
  private readonly isStepped: boolean;

  constructor(
    /** For a goroutine, the one on which it was last seen. */
    public thread: Thread,
    private readonly stepPlan: StepPlan,
    private readonly start: Position,
    private readonly tracee: Tracee,
    private readonly usesTraps: boolean,
  ) {
    this.isAlone = stepPlan.kind === "instruction" && !isSystemCall(tracee.traps.read(start.pc, 2));
    this.isStepped =
      stepPlan.kind === "instruction" || !this.mark([...stepPlan.addresses, ...(stepPlan.escapes ?? [])]);
    const registers = !usesTraps && thread.counted === start.pc ? RegisterFile.read(thread.tid) : undefined;
    if (!registers || this.isStepped) return;
    registers.set("eflags", registers.get("eflags") | RESUME_FLAG);
    registers.write();
  }

  get followsGoroutine(): boolean {
    return this.stepPlan.goroutine !== undefined;
  }

  lets(thread: Thread): boolean {
    return !this.isAlone || thread === this.thread;
  }

  steps(thread: Thread): boolean {
    return thread === this.thread && this.isStepped && !this.stepResume;
  }

  /** Lets a signal's handler run at full speed. It may wait for other threads, so they run too. */
  resumeAfterHandler(from: Position): void {
    this.stepResume = this.unmoved(from) ?? from;
    this.isAlone = false;
    if (this.usesTraps) this.tracee.traps.set("step-resume", [from.pc]);
    else this.mark([from.pc]);
    if (this.usesTraps || !this.followsGoroutine) return;
    // Go's handler may hand the goroutine to another thread, which gets its debug registers only at a stop.
    for (const thread of this.tracee.threads.values()) if (!thread.stopped) thread.interrupt();
  }

  /** Takes note that a thread has come here, by a step or to a trap. Returns whether that completes the step plan. */
  arrive(thread: Thread, position: Position, how: "step" | "trap"): boolean {
    const { stepPlan, stepResume } = this;
    const followed = this.unmoved(position);
    // A single step may itself leave the goroutine's stack.
    const isOwnMove =
      thread === this.thread && (!stepPlan.goroutine || (how === "step" && stepPlan.kind === "instruction"));
    if (!followed && !isOwnMove) return false;
    this.thread = thread;
    const at = followed ?? position;
    if (stepResume) {
      if (at.pc !== stepResume.pc || at.sp !== stepResume.sp) return false;
      this.stepResume = undefined;
      this.tracee.traps.set("step-resume", []);
      this.tracee.breakpoints.debugRegisters.endStepPlan();
    }
    if (stepPlan.kind === "instruction") return how === "step" || at.pc !== this.start.pc;
    return (
      (at.sp >= stepPlan.minSp && stepPlan.addresses.includes(at.pc)) || stepPlan.escapes?.includes(at.pc) === true
    );
  }

  /** Undefined unless a goroutine is being stepped, and this is on its stack. */
  private unmoved({ pc, sp }: Position): Position | undefined {
    const { goroutine } = this.stepPlan;
    const followed = goroutine && onFollowedStack(goroutine, this.tracee.traps.read(goroutine.address, 16), sp);
    return followed === undefined ? undefined : { pc, sp: followed };
  }

  /** Returns whether the thread will stop at these by itself. */
  private mark(addresses: readonly bigint[]): boolean {
    const { traps, breakpoints } = this.tracee;
    if (!this.usesTraps) return breakpoints.debugRegisters.setStepResume(this.thread, addresses, this.followsGoroutine);
    const [failed] = traps.set("step-resume", addresses);
    if (failed === undefined) return true;
    traps.set("step-resume", []);
    throw unpatchableError(failed, "Use mode instruction");
  }
}
