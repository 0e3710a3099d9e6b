import { limits } from "../../../generated/limits";
import type { VariablesHandler } from "../../../generated/tools/variables";
import { ownFrame, spellFrame } from "../../crash/analysis/evidence";
import { vectorsFrom, whileHalted } from "../../debugger/client/halt";
import type { Stack } from "../../debuginfo/debug-info";
import { shownNames } from "../../debuginfo/expression/script";
import { evaluateIn, typeIn } from "../../debuginfo/variables/expressions";
import { whyMissing } from "../../debuginfo/variables/format";
import { LEFT_ASLEEP } from "../../debuginfo/variables/frame";
import { RowMaker, type VariableRow } from "../../debuginfo/variables/rows";
import type { FrameScope } from "../../debuginfo/variables/scope";
import { MissingValue, UnreadableMemory } from "../../memory/object";
import { spell } from "../../memory/types";
import { ToolError } from "../../support/errors";
import { isSecretName } from "../../support/secrets/names";
import type { Target } from "../../targets/target";
import type { Host } from "../host";

/** Frames that are unwound past the one asked for, since entry values come from its callers. */
export const FURTHER_FRAMES = 128;

export const handler: VariablesHandler<Host> = (
  { tid, frame, expression, depth },
  { call, target, tracer, debugInfo },
) =>
  whileHalted(target, { tracer, call }, async ({ threads, crash }, halted) => {
    const wanted = tid ?? crash?.tid;
    const thread = threads.find((one) => one.tid === wanted) ?? (tid === undefined ? threads[0] : undefined);
    if (!thread)
      throw new ToolError("not_found", `The target has no thread ${tid ?? "at all"}`, "See its threads with backtrace");
    const [stack] = await debugInfo.stacks(halted, [thread], { maxFrames: (frame ?? 0) + FURTHER_FRAMES }, call);
    const frames = stack?.frames ?? [];
    const index = chooseFrame(halted, stack, frame, expression !== undefined);
    using debug = debugInfo.program(halted, call, vectorsFrom(halted, { tracer, call }));
    const scope = debug.scope(thread, frames, index);
    const maker = new RowMaker(
      halted.symbols,
      call,
      depth,
      expression === undefined ? undefined : limits.expression_characters,
    );
    const rows = await debug.settle(() => {
      if (expression !== undefined) return [evaluated(expression, scope, maker)];
      const lack = scope.lack();
      if (lack) throw lack;
      return maker.frame(scope);
    });
    maker.warn();
    if (rows.some((row) => `${row.missing} ${row.text}`.includes(LEFT_ASLEEP)))
      call.markPartial(
        `Thread ${thread.tid} was not stopped, since that could disturb its system call. attach gives all its registers.`,
      );
    return { tid: thread.tid, frame: index, at: frames[index] && spellFrame(frames[index]), rows };
  });

export function chooseFrame(
  { symbols }: Target,
  stack: Stack | undefined,
  wanted: number | undefined,
  isOptional: boolean,
): number {
  const { frames = [], cut } = stack ?? {};
  if (wanted === undefined && (frames.length > 0 || isOptional)) {
    const own = ownFrame(frames, symbols.modules()) ?? frames.find(({ file, language }) => file && !language);
    return own ? frames.indexOf(own) : 0;
  }
  if (wanted !== undefined && wanted < frames.length) return wanted;
  const what = `The thread has ${frames.length} frames${cut ? `, and is cut there: ${cut}` : ""}`;
  throw new ToolError(
    "not_found",
    what,
    frames.length > 0 ? `Give a frame from 0 to ${frames.length - 1}` : "Choose another thread",
  );
}

function evaluated(text: string, scope: FrameScope, maker: RowMaker): VariableRow {
  const name = text.trim();
  try {
    const { expression, object } = evaluateIn(scope, name);
    const names = shownNames(expression);
    return maker.row({ name, typeName: spell(object.type), object: () => object }, names.find(isSecretName) ?? "");
  } catch (error) {
    if (!(error instanceof MissingValue || error instanceof UnreadableMemory)) throw error;
    return { name, type: typeIn(scope, name), missing: whyMissing(error) };
  }
}
