// step, next and finish, by line or by instruction.
import { limits } from "../../../../generated/limits";
import { toHex } from "../../../contract";
import { type Frame, sourceLine } from "../../../debuginfo/debug-info";
import { ToolError } from "../../../support/errors";
import type { ThreadState } from "../../../targets/target";
import type { Outcome } from "../../protocol/control";
import { whileHalted } from "../halt";
import { identityOf, type Tracer } from "../tracer";
import { Calls, type Return } from "./calls";
import { type Context, changesBetween, framesWorthShowing, look, type Sight } from "./changes";
import { findExits, judge, type Line, lineAt, lineOnReturn, type Stride } from "./lines";
import { Diverted, type StepContext, Walker } from "./walker";

// Each returns how many inlined calls begin at the stop and have not been entered.

interface Arrival {
  readonly hidden: number;
  readonly returnValue?: bigint;
}

async function stepLine(walker: Walker, stride: "step" | "next", hidden: number): Promise<Arrival> {
  if (stride === "step" && hidden > 0) return { hidden: hidden - 1 };
  const calls = new Calls(walker);
  const place = await walker.locate();
  if (place.range) return { hidden: await walk(walker, calls, lineAt(place, hidden), stride) };
  if (await calls.enterMain()) return { hidden: 0 };
  const caller = await returnOf(walker, "Use mode instruction, or set a breakpoint and continue");
  const name = place.function ?? toHex(walker.pc);
  walker.stepContext.call.warn(`${name} has no line information, so the step runs until it returns.`);
  await calls.leave(caller);
  const arrival = await walker.locate();
  const isMidLine = arrival.range && !arrival.isStatement;
  return { hidden: isMidLine ? await walk(walker, calls, lineOnReturn(walker.pc, arrival), stride) : 0 };
}

async function finish(walker: Walker, hidden: number): Promise<Arrival> {
  const calls = new Calls(walker);
  const line = lineAt(await walker.locate(), hidden);
  if (line.scopes.length > 1) {
    walker.stepContext.call.warn(`${line.scopes.at(-1)?.function} was inlined, so it has no return value.`);
    return { hidden: await walk(walker, calls, line, "out") };
  }
  const hasReturned = await calls.leave(await returnOf(walker, "Use mode continue"));
  if (!hasReturned)
    walker.stepContext.call.warn("The function did not return: an exception, a panic or a longjmp ended it.");
  const returned = walker.thread.registers[walker.stepContext.target.arch.returnValue];
  return { hidden: await unentered(walker), returnValue: hasReturned ? returned : undefined };
}

async function returnOf(walker: Walker, advice: string): Promise<Return> {
  const caller = await walker.caller();
  if (caller?.stackPointer !== undefined) return { address: caller.address, sp: walker.unmoved(caller.stackPointer) };
  const what = `The code at ${toHex(walker.pc)} has no known caller to run to`;
  throw new ToolError("invalid_state", what, advice);
}

/** Just after a call or a prologue, the inlined calls that begin only here. */
async function unentered(walker: Walker): Promise<number> {
  const [before, here] = [await walker.locate(walker.pc - 1n), await walker.locate()];
  return before.entry === here.entry ? Math.max(0, here.inlineDepth - before.inlineDepth) : here.inlineDepth;
}

async function walk(walker: Walker, calls: Calls, start: Line, stride: Stride): Promise<number> {
  for (let line = start; ; ) {
    const passage = await advance(walker, calls, line, stride);
    if (passage === "entered") return unentered(walker);
    const place = await walker.locate();
    let verdict = judge(line, walker.pc, place, stride);
    if (passage === "stayed" && verdict.kind === "other_function") {
      // A jump to another function is a tail call, which returns to our caller.
      const back = await returnOf(walker, "Use mode instruction");
      if (stride === "step" && (await calls.enter(back))) return unentered(walker);
      await calls.leave(back);
    }
    if (passage === "left" || verdict.kind === "other_function") {
      const arrival = await walker.locate();
      if (!arrival.range || arrival.isStatement || stride === "out") return unentered(walker);
      verdict = { kind: "adopt", line: lineOnReturn(walker.pc, arrival) };
    }
    if (verdict.kind === "stop") return verdict.hidden;
    if (verdict.kind === "adopt") line = verdict.line;
  }
}

/** Moves to the next place that needs a decision, and says what became of the frame. */
async function advance(
  walker: Walker,
  calls: Calls,
  line: Line,
  stride: Stride,
): Promise<"stayed" | "entered" | "left"> {
  const exits = await findExits(walker, line, stride);
  if (exits) {
    await walker.runUntil(exits, 0n);
    return "stayed";
  }
  const [instruction] = await walker.decode(walker.pc, 1);
  const back = { address: walker.pc + BigInt(instruction?.length ?? 0), sp: walker.sp };
  await walker.execute();
  if (instruction?.flow === "return") return "left";
  // 32-bit code calls the next instruction to learn its own address.
  if (!instruction?.flow.endsWith("call") || walker.pc === back.address) return "stayed";
  if (stride === "step" && (await calls.enter(back))) return "entered";
  await calls.leave(back);
  return walker.sp > back.sp && (await walker.locate()).entry !== line.entry ? "left" : "stayed";
}

type StepMode = "step" | "next" | "finish";

export const isStepMode = (mode: string): mode is StepMode => mode === "step" || mode === "next" || mode === "finish";

export interface Stepped extends Partial<Arrival> {
  readonly outcome: Outcome;
  /** The frame as the step found it. */
  readonly before?: Sight;
}

interface StepReply {
  readonly frames: Frame[];
  readonly source?: string;
  readonly changed?: Record<string, string>;
}

async function framesOf({ target, debugInfo, call }: Context, thread: ThreadState, hidden: number): Promise<Frame[]> {
  const [stack] = await debugInfo.stacks(target, [thread], { maxFrames: limits.stop_frames + hidden }, call);
  return stack?.frames ?? [];
}

/** Where a completed step has arrived, and what it changed. */
export async function describeStep(
  thread: ThreadState,
  { before, hidden = 0 }: Stepped,
  context: Context,
): Promise<StepReply> {
  const frames = await framesOf(context, thread, hidden);
  const after = before && (await look(context, thread, frames, hidden));
  const { file, line } = frames[hidden] ?? {};
  return {
    frames: frames.slice(hidden, hidden + framesWorthShowing(before, after)),
    source: file && line ? sourceLine(file, line) : undefined,
    changed: after && changesBetween(before, after, context.call),
  };
}

/** What the last step of a process left for the next. */
type Remainder = { readonly startTime: string } & (
  | { readonly kind: "under_way"; carryOn(stepContext: StepContext): Promise<Stepped> }
  | { readonly kind: "stopped"; readonly tid: number; readonly pc: bigint; readonly hidden: number }
);

/** Steps through source lines. A step that outlasts its wait is carried on by the next call. */
export class Stepper {
  private readonly remainders = new Map<number, Remainder>();

  /** Call it when the process is moved by anything else. */
  forget(pid: number): void {
    this.remainders.delete(pid);
  }

  async step(mode: StepMode, tid: number | undefined, stepContext: StepContext, tracer: Tracer): Promise<Stepped> {
    const { target, control, call } = stepContext;
    const remainder = this.remainders.get(target.pid);
    const last = remainder?.startTime === target.startTime ? remainder : undefined;
    this.forget(target.pid);
    if (last?.kind === "under_way") return last.carryOn(stepContext);
    if (!(await tracer.request("isStopped", identityOf(target), call))) {
      const outcome = await control.interrupt();
      if (outcome.state !== "stopped" || outcome.reason !== "interrupt") return { outcome };
    }
    const threads = await whileHalted(target, { tracer, call }, async (halt) => halt.threads);
    const thread = chooseThread(threads, tid);
    const isAsLeft = last?.tid === thread.tid && last.pc === thread.registers[target.arch.pc];
    const hidden = isAsLeft ? last.hidden : 0;
    const context = { ...stepContext, tracer };
    const before =
      mode === "finish" ? undefined : await look(context, thread, await framesOf(context, thread, hidden), hidden);
    return this.start(mode, thread, stepContext, hidden, before);
  }

  private start(
    mode: StepMode,
    thread: ThreadState,
    stepContext: StepContext,
    hidden: number,
    before?: Sight,
  ): Promise<Stepped> {
    const { pid, startTime } = stepContext.target;
    let answer = Promise.withResolvers<Stepped>();
    const walker = new Walker(stepContext, thread, (outcome) => {
      const nextTurn = Promise.withResolvers<StepContext>();
      const carryOn = (next: StepContext): Promise<Stepped> => {
        answer = Promise.withResolvers();
        nextTurn.resolve(next);
        return answer.promise;
      };
      this.remainders.set(pid, { kind: "under_way", startTime, carryOn });
      walker.stepContext.call.warn(
        `The ${mode} is still under way. Repeat the call to wait for it, or use mode interrupt.`,
      );
      answer.resolve({ outcome });
      return nextTurn.promise;
    });
    (mode === "finish" ? finish(walker, hidden) : stepLine(walker, mode, hidden)).then(
      (arrival) => {
        const { pc, thread } = walker;
        const { tid, registers } = thread;
        const sp = registers[stepContext.target.arch.sp] ?? 0n;
        if (arrival.hidden > 0)
          this.remainders.set(pid, { kind: "stopped", startTime, tid, pc, hidden: arrival.hidden });
        answer.resolve({
          ...arrival,
          before,
          outcome: { state: "stopped", reason: "step", tid, thread, after: { pc, sp } },
        });
      },
      (error) => (error instanceof Diverted ? answer.resolve({ outcome: error.outcome }) : answer.reject(error)),
    );
    return answer.promise;
  }
}

function chooseThread(threads: readonly ThreadState[], tid: number | undefined): ThreadState {
  const thread = tid === undefined ? threads[0] : threads.find((candidate) => candidate.tid === tid);
  if (!thread)
    throw new ToolError("not_found", "The process has no such living thread", "Call process_info for its threads");
  if (!thread.isAsleep && Object.keys(thread.registers).length > 0) return thread;
  throw new ToolError(
    "invalid_state",
    `Thread ${thread.tid} is in uninterruptible sleep or vfork`,
    "Use mode continue",
  );
}
