// Resumes a process, and says where it stopped.

import { limits } from "../../../generated/limits";
import { decodeInstructions, type Instruction } from "../../arch/arch";
import type { Call } from "../../contract";
import { type Frame, sourceLine } from "../../debuginfo/debug-info";
import { ToolError } from "../../support/errors";
import type { FollowedStack, Outcome, StepPlan, Subject } from "../protocol/control";
import type { Lookup } from "./breakpoints/placement";
import type { Tracer } from "./tracer";

export function mayWrite(call: Call): boolean {
  try {
    call.authorize("write");
    return true;
  } catch (error) {
    if (error instanceof ToolError) return false;
    throw error;
  }
}

/**
 * Moves a process, with one deadline for all moves. A move that is completed gives a stop whose reason is `step`.
 * Any other outcome ends it early; after `running` it is still under way, and a later call gets its stop.
 * Without `tid`, a move is of the thread of the last stop.
 */
export class RunControl {
  private readonly deadline: number;

  constructor(
    private readonly process: Subject,
    private readonly context: { readonly tracer: Tracer; readonly call: Call },
    private readonly options: { readonly waitMs: number; readonly passFaults?: boolean; readonly mayWrite: boolean },
  ) {
    this.deadline = performance.now() + options.waitMs;
  }

  continue(): Promise<Outcome> {
    return this.request("continue");
  }

  /** Stops the process. If it is stopped already, gives that stop again. */
  interrupt(): Promise<Outcome> {
    return this.request("interrupt");
  }

  /** Other threads stay stopped, unless the instruction is a system call or a signal handler has to run. */
  stepInstruction(tid?: number, goroutine?: FollowedStack): Promise<Outcome> {
    return this.request({ kind: "instruction", goroutine }, tid);
  }

  /** Runs until this thread reaches one of the addresses with its stack pointer at `minSp` or above, or an escape. */
  runUntil(
    tid: number | undefined,
    addresses: readonly bigint[],
    minSp: bigint,
    escapes?: readonly bigint[],
    goroutine?: FollowedStack,
  ): Promise<Outcome> {
    return this.request({ kind: "until", addresses, minSp, escapes, goroutine }, tid);
  }

  private async request(how: "continue" | "interrupt" | StepPlan, tid?: number): Promise<Outcome> {
    const { tracer, call } = this.context;
    const waitMs = Math.max(0, this.deadline - performance.now());
    const { passFaults, mayWrite } = this.options;
    const outcome = await tracer.request(
      "resume",
      { pid: this.process.pid, startTime: this.process.startTime, how, tid, waitMs, passFaults, mayWrite },
      call,
    );
    for (const warning of outcome.warnings ?? []) call.markPartial(warning);
    for (const remark of outcome.remarks ?? []) call.warn(remark);
    return outcome;
  }
}

const LONGEST_DECODED_FUNCTION = 16_384n;

type Stopped = Extract<Outcome, { state: "stopped" }>;

interface StopPlace {
  readonly frames: Frame[];
  readonly source?: string;
}

/** Where a stopped thread is: its top frames, and the text of the first line that can be read. */
export async function placeOfStop({ thread, tid, reason, after }: Stopped, lookup: Lookup): Promise<StopPlace> {
  const { target, debugInfo, call } = lookup;
  if (!thread || !after) {
    call.markPartial(`Thread ${tid} is in uninterruptible sleep or vfork, so it has no frames yet.`);
    return { frames: [] };
  }
  const [stack] = await debugInfo.stacks(target, [thread], { maxFrames: limits.stop_frames }, call);
  let frames = stack?.frames ?? [];
  if (reason === "watchpoint") frames = await blameAccess(frames, after.pc, lookup);
  const [top] = frames;
  return { frames, source: top?.file && top.line ? sourceLine(top.file, top.line) : undefined };
}

/** The instruction that ends at `pc`. Code can be decoded only forwards, so this starts from the function's symbol. */
async function instructionBefore(pc: bigint, { target }: Lookup): Promise<Instruction | undefined> {
  const offset = target.symbols.describe(pc - 1n).symbol?.offset;
  if (offset === undefined || offset > LONGEST_DECODED_FUNCTION) return undefined;
  const { instructions } = await decodeInstructions(target, pc - 1n - offset, Number(offset) + 1);
  return instructions.find(({ address, length }) => address + BigInt(length) === pc);
}

/** The processor reports an access once its instruction is done, when the pc may already be on the next line. */
async function blameAccess(frames: Frame[], pc: bigint, lookup: Lookup): Promise<Frame[]> {
  const { target, debugInfo, call } = lookup;
  const culprit = await instructionBefore(pc, lookup);
  // Otherwise the thread came here by a branch, or is partway through a `rep` instruction.
  const isCredible = culprit?.flow === "next" && culprit.memory.length > 0;
  const [top] = frames;
  const [place] = isCredible ? await debugInfo.locate(target, [culprit.address], call) : [];
  if (!top || !place || !culprit) {
    call.warn("The first frame is where the thread is now. The instruction that made the access ran just before.");
    return frames;
  }
  const { address } = culprit;
  const frame = { ...top, address, offset: top.offset && top.offset - (pc - address) };
  const last = place.scopes.length - 1;
  const blamed = place.scopes.map((scope, at) => ({ ...frame, ...scope, inlined: at < last || undefined }));
  return [...blamed, ...frames.slice(frames.findIndex(({ inlined }) => !inlined) + 1)];
}
