// Process trees, drawn with lines for a person.
import { limits } from "../../generated/limits";
import { processTree } from "../forensics/triage/checks/process-tree";
import type { Answer } from "../server/pipeline";
import type { WireRow } from "../server/results";
import { eachRow } from "../support/spill-file";

/** A damaged list may be one long chain. Deeper rows keep their `depth` and are indented no further. */
const DEEPEST = 24;

/** `rows` have a `depth`, and each comes before its children. */
function drawn(rows: readonly WireRow[]): WireRow[] {
  // From the bottom up, so that each row knows which of its ancestors have a later sibling.
  const goesOn: boolean[] = [];
  return rows
    .toReversed()
    .map((row) => {
      const depth = Math.min(Number(row.depth), DEEPEST);
      const stems = Array.from({ length: Math.max(0, depth - 1) }, (_, level) => (goesOn[level + 1] ? "│  " : "   "));
      const branch = depth === 0 ? "" : goesOn[depth] ? "├─ " : "└─ ";
      goesOn.length = depth;
      goesOn[depth] = true;
      const name = `${stems.join("")}${branch}${row.name ?? ""}`;
      return { ...row, name, depth: row.depth === depth ? undefined : row.depth };
    })
    .reverse();
}

const isProcess = (row: WireRow): row is WireRow & { pid: number } => typeof row.pid === "number";

/** The rows with their names drawn as a tree, if the answer is one. */
export function asTree({ tool, input, rows }: Answer): WireRow[] | undefined {
  const isOrdered = tool.name === "memory_get_process_tree";
  const isPlugin = tool.name === "memory_run_plugin" && String(input.plugin).toLowerCase() === "pstree";
  if (!rows || !(isOrdered || isPlugin) || rows.length > limits.triage_rows) return undefined;
  const all = [...eachRow(rows)];
  if (isOrdered) return drawn(all);
  // Only Windows has sessions, and only there can a parent's pid have been reused.
  const os = all.some((row) => row.session !== undefined) ? "windows" : "linux";
  return all.every(isProcess) ? drawn(processTree(all, os)) : undefined;
}
