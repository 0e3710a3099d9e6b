// An image's processes as a tree, and their connections.
import type { z } from "zod";
import { limits } from "../../../generated/limits";
import type { pluginRows } from "../../../generated/plugin-rows";
import { SEVERITIES } from "../../forensics/triage/checks/finding";
import { processTree } from "../../forensics/triage/checks/process-tree";
import type { Os } from "../../targets/image/image";
import type { Wire } from "../calls";
import { type Content, code, folded, type Html, html, leftOut, note, plural, table } from "../html";
import { type Details, type Flagged, flagOf } from "./findings";

export type RowOf<Name extends keyof typeof pluginRows> = Wire<z.output<(typeof pluginRows)[Name]>>;

type Placed = ReturnType<typeof processTree>[number];

interface Branch {
  readonly process: Placed;
  readonly parent?: Branch;
  readonly children: Branch[];
}

/** A damaged list may be one long chain. Deeper processes are indented no further, and name their parent. */
const DEEPEST = 16;
const CONTAINER_ID_CHARACTERS = 12;
const WHY_DETACHED = { cycle: "forms a cycle", pid_reused: "has ended", parent_missing: "is not listed" };

function branchesOf(rows: readonly Placed[]): Branch[] {
  const path: Branch[] = [];
  return rows.map((process) => {
    const depth = Math.min(process.depth, DEEPEST);
    const branch = { process, parent: path[depth - 1], children: [] };
    path[depth] = branch;
    return branch;
  });
}

/** Those with findings, then the others; each with its ancestors. */
function chosen(all: readonly Branch[], flagged: Flagged): Set<Branch> {
  const kept = new Set<Branch>();
  for (const branch of [...all.filter(({ process }) => flagged.has(process.pid)), ...all]) {
    if (kept.size >= limits.report_processes) break;
    for (let next: Branch | undefined = branch; next; next = next.parent) kept.add(next);
  }
  return kept;
}

export interface Tree {
  readonly body: Content;
  /** Each has an anchor. */
  readonly pids: ReadonlySet<number>;
}

export function drawTree(rows: readonly RowOf<"pslist">[], os: Os, details: Details, flagged: Flagged): Tree {
  const processes = rows.flatMap(({ pid, ...rest }) => (pid === undefined ? [] : { ...rest, pid }));
  const all = branchesOf(processTree(processes, os));
  const kept = chosen(all, flagged);
  const roots: Branch[] = [];
  for (const branch of all) if (kept.has(branch)) (branch.parent?.children ?? roots).push(branch);
  const pids = new Set<number>();

  function line({ pid, ppid, name, uid, exit_time, depth, detached }: Placed): Html {
    const { user, command_line, container_id } = details.get(pid) ?? {};
    const remarks = [
      pid,
      user ?? (uid === undefined ? undefined : `uid ${uid}`),
      container_id && `container ${container_id.slice(0, CONTAINER_ID_CHARACTERS)}`,
      exit_time && "exited",
      depth > DEEPEST && `child of ${ppid}`,
      detached && `parent ${ppid} ${WHY_DETACHED[detached]}`,
    ].flatMap((remark) => (remark ? html`<span class="quiet">${remark}</span> ` : []));
    const id = !pids.has(pid) && html` id="process-${pid}"`;
    pids.add(pid);
    return html`<div${id}><strong>${name}</strong> ${remarks}${flagOf(pid, flagged)} ${command_line !== name && code(command_line)}</div>`;
  }

  const isPlainKernelThread = ({ process, children }: Branch): boolean =>
    process.kernel_thread === true && !flagged.has(process.pid) && children.length === 0;

  function item({ process, children }: Branch): Html {
    const own = line(process);
    const threads = children.filter(isPlainKernelThread);
    const items = [
      ...children.filter((child) => !isPlainKernelThread(child)).map(item),
      ...(threads.length > 0
        ? [html`<li>${folded(plural(threads.length, "kernel thread"), html`<ul>${threads.map(item)}</ul>`)}</li>`]
        : []),
    ];
    return html`<li>${own}${items.length > 0 && html`<ul>${items}</ul>`}</li>\n`;
  }

  const body = [
    note(`${plural(rows.length, "process", "processes")} on the kernel's list: name, pid, user and command line.`),
    leftOut(kept.size, rows.length, "processes", "The plugin pstree gives all."),
    html`<ul class="tree">${roots.map(item)}</ul>`,
  ];
  return { body, pids };
}

const unbroken = (word: string | number | undefined): Content =>
  word !== undefined && html`<span class="word">${word}</span>`;

function endpoint(address: string | undefined, port: number | undefined): Content {
  const host = address?.includes(":") ? `[${address}]` : address;
  return port ? html`<code>${host ?? "*"}${unbroken(`:${port}`)}</code>` : code(host);
}

export function connectionsHtml(rows: readonly RowOf<"netscan">[], flagged: Flagged): Content {
  const isLocal = ({ protocol, pid }: RowOf<"netscan">): boolean =>
    protocol === "unix" || (protocol === "NETLINK" && !flagged.has(pid));
  const network = rows.filter((row) => !isLocal(row));
  const worstOf = ({ pid }: RowOf<"netscan">): number => SEVERITIES.indexOf(flagged.get(pid) ?? "info");
  const rankOf = ({ pid, state, remote_port }: RowOf<"netscan">): number =>
    pid === undefined ? 3 : remote_port ? 0 : state?.startsWith("LISTEN") ? 1 : 2;
  const sockets = [...Map.groupBy(network, ({ fd, ...socket }) => JSON.stringify(socket)).values()]
    .map((same) => ({ ...same[0], descriptors: same.flatMap(({ fd }) => fd ?? []) }))
    .sort((a, b) => worstOf(a) - worstOf(b) || rankOf(a) - rankOf(b));
  const shown = sockets.slice(0, limits.report_rows);
  const hasNamespaces = new Set(shown.flatMap(({ namespace }) => namespace ?? [])).size > 1;
  const local = rows.length - network.length;
  return [
    note([
      sockets.length > 0
        ? "One row for each holder of a socket, those with findings first."
        : "No network socket was found.",
      local > 0 && ` Not shown: ${plural(local, "Unix or netlink socket")}.`,
    ]),
    leftOut(shown.length, sockets.length, "rows", "The plugin netscan gives all."),
    table(shown, {
      Process: ({ pid, name }) =>
        pid !== undefined && html`<strong>${name}</strong> <span class="quiet">${pid}</span>${flagOf(pid, flagged)}`,
      Protocol: ({ protocol }) => protocol,
      Local: (row) => endpoint(row.local_address, row.local_port),
      Remote: (row) => Boolean(row.remote_port) && endpoint(row.remote_address, row.remote_port),
      State: ({ state }) => unbroken(state),
      Descriptors: ({ descriptors }) => descriptors.join(", "),
      Namespace: ({ namespace }) => hasNamespaces && unbroken(namespace),
    }),
  ];
}
