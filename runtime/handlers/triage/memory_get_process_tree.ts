import type { MemoryGetProcessTreeHandler } from "../../../generated/tools/memory_get_process_tree";
import { processTree } from "../../forensics/triage/checks/process-tree";
import { gatherForListing } from "../../forensics/triage/gather";
import { ToolError } from "../../support/errors";
import type { Host } from "../host";

export const handler: MemoryGetProcessTreeHandler<Host> = async ({ pid, ...choice }, context) => {
  const { tables, sources, isWhole } = await gatherForListing(context, choice, ["pslist"]);
  const rows = processTree(tables.pslist, tables.os, pid);
  if (pid !== undefined && rows.length === 0 && isWhole) {
    throw new ToolError("not_found", `The image's process list has no pid ${pid}`, "Leave out pid to see them all");
  }
  return { rows, sources };
};
