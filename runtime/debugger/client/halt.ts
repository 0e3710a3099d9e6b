import type { Call } from "../../contract";
import type { VariableOptions } from "../../debuginfo/variables/program";
import { ToolError } from "../../support/errors";
import { byPlatform } from "../../support/platform";
import { readActivity } from "../../targets/live/linux/procfs";
import type { CoreTarget, Halt, LiveTarget, ThreadState } from "../../targets/target";
import { nameThreads } from "../protocol/disturbances";
import { identityOf, type Tracer } from "./tracer";

export interface HaltContext {
  readonly tracer: Tracer;
  readonly call: Call;
}

async function authorizeStop(target: LiveTarget, { tracer, call }: HaltContext): Promise<void> {
  if (!(await tracer.request("isStopped", identityOf(target), call))) call.authorize("control");
}

async function refuseStop({ pid }: LiveTarget): Promise<void> {
  const next = `Call core_dump with pid ${pid} first, then give its path as core_path`;
  throw new ToolError("unsupported", "On Windows the threads of a live process cannot be examined", next);
}

/** Throws unless this system can stop a process for its registers, and this call may. */
export const prepareToStop = byPlatform({ linux: authorizeStop, windows: refuseStop });

/**
 * Runs `use` on a target that stands still. A live process is stopped meanwhile, and then goes back to what it was
 * doing. A thread whose system call a stop would disturb is left asleep, unless it is in `mustStop`.
 * `use` gets the target as it is at the stop, and the threads with the current one first.
 */
export async function whileHalted<Result, Kind extends LiveTarget | CoreTarget = LiveTarget | CoreTarget>(
  target: Kind,
  context: HaltContext,
  use: (halt: Halt, target: Kind) => Promise<Result>,
  mustStop?: ReadonlySet<number>,
): Promise<Result> {
  if (target.kind === "core") return use(target.halt, target);
  const { tracer, call } = context;
  const identity = identityOf(target);
  const { pointerSize } = target;
  await prepareToStop(target, context);
  const hold = startHold(target, context);
  try {
    const { halt, complete } = await tracer.request("halt", { ...identity, pointerSize, mustStop }, call);
    if (!complete) call.markPartial(describeStragglers(halt));
    const halted = target.reopen() as Kind;
    const result = await use(halt, halted);
    hold.verify();
    // A kill reaches even a stopped process, and the tracer learns of it later.
    halted.verify();
    return result;
  } finally {
    await hold.release();
  }
}

/** Lets variables be read from the vector registers of a target that `whileHalted` holds. */
export const vectorsFrom = (target: LiveTarget | CoreTarget, { tracer, call }: HaltContext): VariableOptions =>
  target.kind === "core"
    ? {}
    : { vectorState: (tid) => tracer.request("vectorState", { ...identityOf(target), tid }, call) };

// The hold is a request that is never answered, so whatever ends a request (the server's death too) ends the hold.
function startHold(target: LiveTarget, { tracer, call }: HaltContext): { verify(): void; release(): Promise<void> } {
  const identity = identityOf(target);
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, call.signal]);
  let failure: unknown;
  tracer.request("hold", identity, { signal, warn: (message) => call.warn(message) }).catch((error) => {
    failure = error;
  });
  return {
    verify(): void {
      if (failure) throw failure;
    },
    async release(): Promise<void> {
      done.abort();
      // A tracer that has gone holds nothing.
      if (tracer.pid !== undefined) await tracer.request("awaitLetGo", identity).catch(() => undefined);
    },
  };
}

function describeStragglers({ threads }: Halt): string {
  const tids = threads.flatMap(({ tid, registers }) => (Object.keys(registers).length === 0 ? [tid] : []));
  if (tids.length === 0) return "Some threads were starting or ending, and may be missing.";
  return `${nameThreads(tids)} did not stop in time, and no registers are known.`;
}

/** Whether a thread that was left asleep has woken since. */
export function hasRun({ tid, snapshot }: ThreadState): boolean {
  if (!snapshot) return false;
  const { state, switches } = readActivity(tid);
  return state === "R" || switches !== snapshot.contextSwitches;
}
