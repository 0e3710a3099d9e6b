// Injected code, and the connections of processes that are suspect.
import { type Finding, SEVERITIES, type Severity, worstFirst } from "./finding";
import { unlistedProcesses } from "./hidden";
import { type Content, contentOf } from "./region-content";
import {
  byPid,
  hasRemotePeer,
  isLiveConnection,
  isOpenListener,
  type Reason,
  type Region,
  type Socket,
  socketFacts,
  socketJudge,
  stemOf,
  type Tables,
  words,
} from "./rows";

/** Programs that compile code as they run. Windows cuts a name to 14 characters, and Linux to 15. */
const JIT_HOSTS = words(`
  chrome chromium msedge msedgewebview2 firefox firefox-esr iexplore brave opera thunderbird safari
  java javaw node deno bun electron code slack teams dotnet mono powershell powershell_ise pwsh w3wp
  msmpeng searchapp searchui searchhost smartscreen gnome-shell gjs plasmashell luajit pypy pypy3 qemu-system-x86`);
const FIREFOX_CHILD = /^(Web Content|Isolated Web Co|WebExtensions|Privileged Cont)$/;

const ORDINARY: Readonly<Partial<Record<Content, string>>> = {
  empty: "It is empty.",
  trampolines: "It holds only pointers and trampolines, as libffi and COM make.",
  regex_code: "It is laid out as PCRE2's compiled patterns are.",
  heap: "It is an executable heap, as .NET and WMI make.",
  stack: "It is a stack of a program that asks for executable stacks.",
};

function jitReason({ name = "", runtime }: Region): string | undefined {
  if (runtime) return `The process has loaded ${runtime}, which compiles code as it runs.`;
  const isKnown = JIT_HOSTS.has(stemOf(name)) || FIREFOX_CHILD.test(name);
  return isKnown ? "A program of this name compiles code as it runs." : undefined;
}

function headerOf({ hex = "" }: Region): string | undefined {
  if (/^4d5a/i.test(hex)) return "PE";
  if (/^7f454c46/i.test(hex)) return "ELF";
  return /^c[ef]faedfe/i.test(hex) ? "Mach-O" : undefined;
}

/** An engine that did not examine the region gave only its first bytes, and zeroes there say nothing. */
function contentIn({ content, examined, hex = "", start, path }: Region): Content | undefined {
  if (path === "[stack]") return content ?? "stack";
  if (examined || content || !/^([0-9a-f]{2})+$/i.test(hex) || /^0+$/.test(hex)) return content;
  return contentOf(Uint8Array.fromHex(hex), BigInt(start), true);
}

/** Shared memory is backed by a file that was never on a disk. */
const mapsFile = ({ path = "" }: Region): boolean => /^\/(?!dev\/zero |memfd:|SYSV)/.test(path);

function findingOf(region: Region, connection: Socket | undefined, isTelling: boolean): Finding {
  const { pid, name, start, end, perms, path } = region;
  const [header, content, jit] = [headerOf(region), contentIn(region), jitReason(region)];
  const isWritable = perms.includes("w");
  const ordinary = content && ORDINARY[content];
  const holdsProgram = content === "program" && !header && !jit && !mapsFile(region);
  const severityOf = (): Severity => {
    // A mapped program file starts with a header by right.
    if (header && !mapsFile(region)) return connection && !jit ? "critical" : "high";
    if (holdsProgram) return "high";
    if (jit || ordinary) return isWritable ? "low" : "info";
    if (!isWritable) return "low";
    return isTelling ? "high" : "medium";
  };
  const summary = [
    isWritable ? `Memory at ${start} is writable and executable.` : `Code at ${start} is not as in any file.`,
    header && `It starts with a header of type ${header}.`,
    holdsProgram && "A program's header lies inside it, or just below.",
    ordinary || jit,
    connection && `The process has a ${isTelling ? "suspicious " : ""}connection to another machine.`,
  ];
  return {
    kind: "injected_code",
    severity: severityOf(),
    pid,
    name,
    summary: summary.filter(Boolean).join(" "),
    evidence: { start, end, perms, path, header, ...(connection && socketFacts(connection)) },
  };
}

/** Most servers are connected, so a connection counts against writable code only if it is suspicious by itself. */
export function injectedCode({ malfind, netscan }: Tables): Finding[] {
  const connections = Map.groupBy(netscan.filter(isLiveConnection), ({ pid }) => pid);
  const judge = socketJudge(netscan);
  const telling = new Map<number, Socket | undefined>();
  return malfind
    .filter(({ perms }) => perms.includes("x"))
    .map((region) => {
      const { pid, name } = region;
      const own = connections.get(pid) ?? [];
      const isTelling = (socket: Socket): boolean => judge(socket, name).some(([severity]) => severity !== "low");
      if (!telling.has(pid)) telling.set(pid, own.find(isTelling));
      return findingOf(region, telling.get(pid) ?? own.at(-1), telling.get(pid) !== undefined);
    });
}

function describe(socket: Socket): string {
  return hasRemotePeer(socket)
    ? `Connection with ${socket.remote_address} port ${socket.remote_port}`
    : `Listener on port ${socket.local_port}`;
}

/** An address alone is never a reason: there is no list of bad hosts here. */
export function suspiciousConnections(tables: Tables): Finding[] {
  const unlisted = unlistedProcesses(tables);
  const owners = byPid([...tables.pslist, ...unlisted]);
  const hidden = new Set<number | undefined>(unlisted.map(({ pid }) => pid));
  const grave = worstFirst(injectedCode(tables)).filter(({ severity }) => severity !== "low" && severity !== "info");
  const injected = Map.groupBy(grave, ({ pid }) => pid);
  const judge = socketJudge(tables.netscan);
  const findings = new Map<string, Finding>();
  for (const socket of tables.netscan) {
    const isListener = isOpenListener(socket);
    if (!isListener && !hasRemotePeer(socket)) continue;
    const { pid } = socket;
    const name = socket.name ?? (pid === undefined ? undefined : owners.get(pid)?.name);
    const isLive = isListener || isLiveConnection(socket);
    const code = injected.get(pid)?.[0]?.severity;
    const reasons: (Reason | false | undefined)[] = [
      isLive && hidden.has(pid) && ["critical", "the process is hidden"],
      isLive && code && [code === "medium" ? code : "high", "the process may hold injected code"],
      ...judge(socket, name),
    ];
    const found = reasons.flatMap((reason) => (reason ? [reason] : []));
    const severity = SEVERITIES.find((level) => found.some(([given]) => given === level));
    if (!severity) continue;
    const evidence = socketFacts(socket);
    // A socket is listed once for each descriptor, and a scan finds copies.
    findings.set(JSON.stringify([pid, evidence]), {
      kind: isListener ? "suspicious_listener" : "suspicious_connection",
      severity,
      pid,
      name,
      summary: `${describe(socket)}: ${found.map(([, why]) => why).join("; ")}.`,
      evidence,
    });
  }
  return [...findings.values()];
}
