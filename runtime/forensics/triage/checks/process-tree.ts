// Which process is the parent of which.
import type { Os } from "../../../targets/image/image";
import type { Process } from "./rows";

/** NaN if unknown, so that every comparison with it is false. */
export const startOf = ({ create_time }: Process): number => Date.parse(create_time ?? "");

/** Windows keeps a dead parent's pid and reuses it, so a process younger than its child is not the parent. */
export function parentFinder(processes: readonly Process[], os: Os): (child: Process) => Process | undefined {
  const owners = Map.groupBy(processes, ({ pid }) => pid);
  for (const sharers of owners.values()) sharers.sort((left, right) => startOf(right) - startOf(left));
  return (child) => {
    if (child.ppid === undefined || child.ppid === child.pid) return undefined;
    // Elsewhere an orphan is given a living parent, which may be younger.
    return owners.get(child.ppid)?.find((owner) => os !== "windows" || !(startOf(owner) > startOf(child)));
  };
}

type TreeRow = Process & {
  readonly depth: number;
  /** Why a process that names a parent is at the top. */
  readonly detached?: "parent_missing" | "pid_reused" | "cycle";
};

/** Every process once, each before its children. With `rootPid`, only that process and its descendants. */
export function processTree(processes: readonly Process[], os: Os, rootPid?: number): TreeRow[] {
  const parentOf = parentFinder(processes, os);
  const sorted = processes.toSorted((left, right) => left.pid - right.pid);
  const children = Map.groupBy(sorted, parentOf);
  const pids = new Set(processes.map(({ pid }) => pid));
  const placed = new Set<Process>();
  const rows: TreeRow[] = [];

  // No recursion: a damaged list may be one long chain.
  function place(root: Process, detached?: TreeRow["detached"]): void {
    const waiting = [{ member: root, depth: 0 }];
    for (let next = waiting.pop(); next; next = waiting.pop()) {
      const { member, depth } = next;
      if (placed.has(member)) continue;
      placed.add(member);
      rows.push({ ...member, depth, ...(depth === 0 && detached && { detached }) });
      for (const child of children.get(member)?.toReversed() ?? []) waiting.push({ member: child, depth: depth + 1 });
    }
  }

  function whyAtTop({ pid, ppid }: Process): TreeRow["detached"] {
    if (!ppid) return undefined;
    if (ppid === pid) return "cycle";
    return pids.has(ppid) ? "pid_reused" : "parent_missing";
  }

  if (rootPid !== undefined) {
    for (const root of sorted) if (root.pid === rootPid) place(root);
    return rows;
  }
  for (const root of children.get(undefined) ?? []) place(root, whyAtTop(root));
  // What is left is in a cycle, or hangs from one.
  for (let member of sorted) {
    if (placed.has(member)) continue;
    for (const climbed = new Set<Process>(); !climbed.has(member); member = parentOf(member) ?? member) {
      climbed.add(member);
    }
    place(member, "cycle");
  }
  return rows;
}
