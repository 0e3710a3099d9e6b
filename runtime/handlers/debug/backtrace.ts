import type { BacktraceHandler } from "../../../generated/tools/backtrace";
import { vectorsFrom, whileHalted } from "../../debugger/client/halt";
import { groupStacks } from "../../debuginfo/debug-info";
import { withVariables } from "../../debuginfo/variables/rows";
import { ToolError } from "../../support/errors";
import type { Host } from "../host";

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
    const cut = groups.filter((group) => group.cut !== undefined);
    if (cut[0]) {
      const others = cut.length > 1 ? `; ${cut.length - 1} more rows are cut too` : "";
      call.markPartial(`The stack of thread ${cut[0].tid} is cut: ${cut[0].cut}${others}.`);
    }
    const names = new Map(chosen.map((thread) => [thread.tid, thread.name]));
    return {
      rows: groups.map((group) => ({
        ...group,
        name: names.get(group.tid),
        count: group.tids.length,
        holds_gil: group.holdsGil,
      })),
    };
  });
