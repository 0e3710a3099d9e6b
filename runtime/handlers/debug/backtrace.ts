import type { BacktraceHandler, BacktraceRow as Row } from "../../../generated/tools/backtrace";
import { vectorsFrom, whileHalted } from "../../debugger/client/halt";
import { groupStacks } from "../../debuginfo/debug-info";
import type { GoroutineFacts } from "../../debuginfo/go/goroutines";
import { withVariables } from "../../debuginfo/variables/rows";
import { ToolError } from "../../support/errors";
import type { Host } from "../host";

function goroutineCells(all: readonly GoroutineFacts[]): Pick<Row, "goroutines" | "waits_on" | "created_by"> {
  const shared = (fact: "waitsOn" | "createdBy"): string | undefined =>
    all.every((one) => one[fact] === all[0]?.[fact]) ? all[0]?.[fact] : undefined;
  if (all.length === 0) return {};
  const goroutines = all.flatMap((one) => one.goroutines);
  return { goroutines, waits_on: shared("waitsOn"), created_by: shared("createdBy") };
}

const isGoScheduler = ({ frames }: Row): boolean =>
  frames.some((frame) => frame.function === "runtime.mcall" || frame.function === "runtime.mstart");

export const handler: BacktraceHandler<Host> = ({ tid, max_frames, locals }, { call, target, tracer, debugInfo }) =>
  whileHalted(target, { tracer, call }, async ({ threads, crash }, halted) => {
    const chosen = threads
      .filter((thread) => tid === undefined || thread.tid === tid)
      .sort((a, b) => Number(b.tid === crash?.tid) - Number(a.tid === crash?.tid));
    if (tid !== undefined && chosen.length === 0) {
      throw new ToolError("not_found", `The target has no thread ${tid}`, "Leave out tid to see every thread");
    }
    const stacks = await debugInfo.stacks(halted, chosen, { maxFrames: max_frames }, call);
    using debug = locals ? debugInfo.program(halted, call, vectorsFrom(halted, { tracer, call })) : undefined;
    const groups = groupStacks(debug ? await withVariables(debug, chosen, stacks, call) : stacks);
    const go = await debugInfo.goroutines(halted, stacks, { maxFrames: tid === undefined ? max_frames : 0 }, call);
    if (locals && go.groups.length > 0) call.warn("Goroutines that are on no thread show no variables.");
    const names = new Map(chosen.map((thread) => [thread.tid, thread.name]));
    const rows: Row[] = [
      ...groups.map((group) => ({
        ...group,
        ...goroutineCells(group.tids.flatMap((one) => go.onThreads.get(one) ?? [])),
        name: names.get(group.tid),
        count: group.tids.length,
        holds_gil: group.holdsGil,
      })),
      ...go.groups.map((group) => ({ ...group, ...goroutineCells([group]), count: group.goroutines.length })),
    ];
    // A page holds few rows, so what Go's runtime does for itself comes last.
    const isSystem = (row: Row, index: number): boolean =>
      index > 0 && (row.goroutines ? go.groups[index - groups.length]?.isSystem === true : isGoScheduler(row));
    const [first, ...others] = rows.filter(({ cut }) => cut !== undefined);
    if (first) {
      const whose = first.tid === undefined ? `goroutine ${first.goroutines?.[0]}` : `thread ${first.tid}`;
      const more = others.length > 0 ? `; ${others.length} more rows are cut too` : "";
      call.markPartial(`The stack of ${whose} is cut: ${first.cut}${more}.`);
    }
    return { rows: [...rows.filter((row, index) => !isSystem(row, index)), ...rows.filter(isSystem)] };
  });
