import { decodeInstructions, type Instruction } from "../../../arch/arch";
import type { Call } from "../../../contract";
import type { DebugInfo, Frame } from "../../../debuginfo/debug-info";
import { type SteppedGoroutine, steppedGoroutine } from "../../../debuginfo/go/stepping";
import type { SourcePlace } from "../../../debuginfo/places";
import type { LiveTarget, ThreadState } from "../../../targets/target";
import { type Outcome, onFollowedStack } from "../../protocol/control";
import type { RunControl } from "../run-control";

/** What one call gives to a step, which may outlast it. */
export interface StepContext {
  readonly target: LiveTarget;
  readonly control: RunControl;
  readonly debugInfo: DebugInfo;
  readonly call: Call;
}

/** Ends a step early: a breakpoint, a signal or an exit came first. */
export class Diverted {
  constructor(readonly outcome: Outcome) {}
}

/** One thread or goroutine that is being stepped, and the code around it. */
export class Walker {
  readonly goroutine: SteppedGoroutine | undefined;
  private readonly places = new Map<bigint, SourcePlace>();

  /** `pause` answers the call whose wait has run out, and gives the next that asks for this step. */
  constructor(
    public stepContext: StepContext,
    public thread: ThreadState,
    private readonly pause: (outcome: Outcome) => Promise<StepContext>,
  ) {
    this.goroutine = steppedGoroutine(stepContext.target, thread);
  }

  get pc(): bigint {
    return this.thread.registers[this.stepContext.target.arch.pc] ?? 0n;
  }

  /** As if a goroutine's stack had not moved since the step began. */
  get sp(): bigint {
    return this.unmoved(this.thread.registers[this.stepContext.target.arch.sp] ?? 0n);
  }

  unmoved(sp: bigint): bigint {
    const { goroutine, stepContext } = this;
    if (!goroutine) return sp;
    return onFollowedStack(goroutine, stepContext.target.space.read(goroutine.address, 16).bytes, sp) ?? sp;
  }

  /** At a function's first instruction. */
  argument(index: number): bigint | undefined {
    return this.thread.registers[this.stepContext.target.arch.convention?.integerRegisters[index] ?? ""];
  }

  get wordBytes(): bigint {
    return BigInt(this.stepContext.target.pointerSize);
  }

  async locate(address = this.pc): Promise<SourcePlace> {
    const { debugInfo, target, call } = this.stepContext;
    const known = this.places.get(address) ?? (await debugInfo.locate(target, [address], call))[0];
    const place = known ?? { scopes: [{}], inlineDepth: 0, isStatement: false };
    this.places.set(address, place);
    return place;
  }

  async decode(address: bigint, count: number): Promise<Instruction[]> {
    return (await decodeInstructions(this.stepContext.target, address, count)).instructions;
  }

  /** The frame that the current function returns to. */
  async caller(): Promise<Frame | undefined> {
    const { debugInfo, target, call } = this.stepContext;
    const { scopes } = await this.locate();
    const [stack] = await debugInfo.stacks(
      target,
      [this.thread],
      { maxFrames: scopes.length + 1, isNative: true },
      call,
    );
    return stack?.frames[scopes.length];
  }

  execute(): Promise<void> {
    return this.arrive(this.stepContext.control.stepInstruction(this.thread.tid, this.goroutine));
  }

  runUntil(addresses: readonly bigint[], minSp: bigint, escapes?: readonly bigint[]): Promise<void> {
    return this.arrive(this.stepContext.control.runUntil(this.thread.tid, addresses, minSp, escapes, this.goroutine));
  }

  private async arrive(move: Promise<Outcome>): Promise<void> {
    let outcome = await move;
    while (outcome.state === "running") {
      this.stepContext = await this.pause(outcome);
      // While a move is under way, asking for another only waits for it.
      outcome = await this.stepContext.control.stepInstruction(this.thread.tid);
    }
    if (outcome.state !== "stopped" || outcome.reason !== "step" || !outcome.thread) throw new Diverted(outcome);
    this.thread = outcome.thread;
  }
}
