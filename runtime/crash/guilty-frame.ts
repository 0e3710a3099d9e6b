// What the guilty frame's variables say of a crash.
import { limits } from "../../generated/limits";
import { vectorsFrom } from "../debugger/client/halt";
import type { Frame } from "../debuginfo/debug-info";
import { whyMissing } from "../debuginfo/variables/format";
import { RowMaker, type VariableRow } from "../debuginfo/variables/rows";
import type { ThreadState } from "../targets/target";
import { isSystemSource, mayHaveStaleLine } from "./analysis/evidence";
import type { Examination } from "./context";
import { type Case, findCulprit } from "./culprit/culprit";

export interface GuiltyFrame {
  readonly culprit?: string;
  readonly variables?: readonly VariableRow[];
}

/**
 * After an inlined call that left no code, such as `operator->`, the last statement is still the callee's. A line in a
 * system header would pass the blame to the caller, so such a frame gets the line of the instruction itself.
 */
export async function correctLines(
  { target, debugInfo, call }: Examination,
  frames: readonly Frame[],
): Promise<Frame[]> {
  const stale = frames.filter((frame, at) => !frames[at - 1]?.inlined && mayHaveStaleLine(frame));
  const addresses = stale.map(({ physical, address }) => physical?.instruction ?? address);
  const places = stale.length > 0 ? await debugInfo.locate(target, addresses, call) : [];
  return frames.map((frame) => {
    const exact = places[stale.indexOf(frame)]?.lastRow;
    return exact?.file && !isSystemSource(exact.file) ? { ...frame, ...exact } : frame;
  });
}

/** What a compiler declares for a range-based `for`. */
const RANGE_LOOP = /^__(for_)?(range|begin|end)\d*$/;

/** `frames` are all of the thread's, and `suspects` those from the fault outwards. */
export async function examineFrame(
  { target, debugInfo, call, tracer }: Examination,
  thread: ThreadState,
  { frames, suspects }: { readonly frames: readonly Frame[]; readonly suspects: readonly Frame[] },
  crash: Omit<Case, "target">,
): Promise<GuiltyFrame> {
  if (!crash.own.file) return {};
  using debug = debugInfo.program(target, call, vectorsFrom(target, { tracer, call }));
  const scope = debug.scope(thread, frames, frames.indexOf(crash.own));
  const maker = new RowMaker(target.symbols, call);
  let variables: VariableRow[] | undefined;
  try {
    const found = await debug.settle(() => scope.lack() ?? maker.frame(scope));
    if (!Array.isArray(found)) {
      call.warn(`${found.what}.`);
      return {};
    }
    maker.warn();
    const written = found.filter(({ name }) => !RANGE_LOOP.test(name));
    variables = written.slice(0, limits.crash_variables);
    if (written.length > variables.length)
      call.warn(`The frame has ${found.length} variables; call variables for all.`);
    return { variables, culprit: await findCulprit({ ...crash, target }, suspects, scope) };
  } catch (error) {
    call.markPartial(
      `${variables ? "No culprit could be looked for" : "The variables are missing"}: ${whyMissing(error)}.`,
    );
    return { variables };
  }
}
