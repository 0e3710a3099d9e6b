// Linux programs and scripts, judged by where their files lie, who runs them and what they are connected to.
import { ageOf } from "./ages";
import type { Finding } from "./finding";
import { baseName, DELETED, isHiddenPath, isScratchPath, isTemporaryPath, isUnpackedPath } from "./paths";
import { startOf } from "./process-tree";
import {
  byPid,
  factsOf,
  hasRemotePeer,
  isSystemUid,
  NO_LOGIN,
  type Process,
  RELAYS,
  type Reason,
  type Socket,
  socketFacts,
  type Tables,
  words,
} from "./rows";

type Script = Tables["scripts"][number];

/** More than any chain of wrappers, and a damaged list may loop. */
const MOST_ANCESTORS = 16;

/** Gives a process's ancestors, its parent first. */
function ancestry(pslist: readonly Process[]): (pid: number) => Process[] {
  const processes = byPid(pslist);
  return (pid) => {
    const ancestors: Process[] = [];
    const parentOf = (child?: Process): Process | undefined => processes.get(child?.ppid ?? 0);
    for (let at = parentOf(processes.get(pid)); at && ancestors.length < MOST_ANCESTORS; at = parentOf(at)) {
      ancestors.push(at);
    }
    return ancestors;
  };
}

/** The processes that read the machine's memory, and the scripts that started them. */
function acquirers({ executables, pslist, scripts }: Tables): Set<number> {
  const tools = executables.filter(({ reads_memory }) => reads_memory).map(({ pid }) => pid);
  const [ancestorsOf, scripted] = [ancestry(pslist), byPid(scripts)];
  const starters = tools.flatMap(ancestorsOf).filter(({ pid }) => scripted.get(pid)?.runs === "script");
  return new Set([...tools, ...starters.map(({ pid }) => pid)]);
}

interface TemporaryFile {
  readonly pid: number;
  readonly name?: string;
  readonly path: string;
  readonly what: "program" | "script";
  readonly isDeleted: boolean;
  readonly isShared?: boolean;
  readonly excuse?: string;
}

const MOUNTED_INIT = /^\/(dev\/init|run\/podman-init)$/;

function temporaryFiles(tables: Tables): TemporaryFile[] {
  const [acquiring, groups] = [acquirers(tables), byPid(tables.namespaces)];
  const files = [
    ...tables.executables.map(
      ({ pid, name, path = "", shared_folder }): TemporaryFile => ({
        isShared: shared_folder,
        pid,
        name,
        path,
        what: "program",
        isDeleted: path.endsWith(DELETED),
      }),
    ),
    ...tables.scripts.map(
      ({ pid, name, script = "", deleted = false, shared_folder }): TemporaryFile => ({
        isShared: shared_folder,
        pid,
        name,
        path: script,
        what: "script",
        isDeleted: deleted,
      }),
    ),
  ];
  const excuseFor = ({ pid, path }: TemporaryFile): string | undefined => {
    if (acquiring.has(pid)) return "It is reading the machine's memory, as an acquisition tool does.";
    const { container_id, inner_pid } = groups.get(pid) ?? {};
    if (container_id && inner_pid === 1 && MOUNTED_INIT.test(path))
      return "A container's runtime mounts its init there.";
    return isUnpackedPath(path) ? "A packaging or build tool names its folders so." : undefined;
  };
  return files
    .filter(({ path, isShared }) => isShared || isTemporaryPath(path))
    .map((file) => ({ ...file, excuse: excuseFor(file) }));
}

const folderOf = (path: string): string =>
  isTemporaryPath(path) ? "a temporary folder" : "a folder that anyone can write to";

/** A file that was deleted has a finding for that. */
export const temporaryPrograms = (tables: Tables): Finding[] =>
  temporaryFiles(tables)
    .filter(({ isDeleted }) => !isDeleted)
    .map(({ pid, name, path, what, excuse }) => ({
      kind: "temporary_program",
      severity: excuse ? "low" : isHiddenPath(path) ? "high" : "medium",
      pid,
      name,
      summary: `Its ${what} lies ${isHiddenPath(path) ? "hidden " : ""}in ${folderOf(path)}. ${excuse ?? ""}`.trim(),
      evidence: { path },
    }));

const isListener = ({ protocol, state, local_port }: Socket): boolean =>
  protocol === "tcp" ? state === "LISTEN" : protocol === "udp" && state === "UNCONNECTED" && Boolean(local_port);

/** A listener on loopback counts too, since a tunnel or the web server can lead to it. */
export function temporarySockets(tables: Tables): Finding[] {
  const files = byPid(temporaryFiles(tables).filter(({ excuse }) => !excuse));
  const findings = new Map<string, Finding>();
  for (const socket of tables.netscan) {
    const file = files.get(socket.pid ?? 0);
    const listens = isListener(socket);
    if (!file || !(listens || hasRemotePeer(socket))) continue;
    const { pid, name, path, what } = file;
    const end = listens ? `Listener on port ${socket.local_port}` : `Connection with ${socket.remote_address}`;
    findings.set(`${pid} ${end}`, {
      kind: listens ? "suspicious_listener" : "suspicious_connection",
      severity: "high",
      pid,
      name,
      summary: `${end}: its ${what} runs from ${folderOf(path)}.`,
      evidence: { path, ...socketFacts(socket) },
    });
  }
  return [...findings.values()];
}

export const deletedScripts = ({ scripts }: Tables): Finding[] =>
  scripts.flatMap(({ pid, name, script = "", deleted, upgraded }) => {
    if (!deleted) return [];
    const [severity, summary]: Reason = upgraded
      ? ["low", "Its script was replaced or removed, probably by an upgrade."]
      : [isTemporaryPath(script) ? "high" : "medium", "Its script was deleted after it started."];
    return { kind: "deleted_script", severity, pid, name, summary, evidence: { path: script } };
  });

/** These accept a connection and hand it to a program as its standard streams. */
const SUPER_SERVERS = words(
  "inetd xinetd inetutils-inetd openbsd-inetd rlinetd tcpserver tcpsvd s6-tcpserver systemd-socket-",
);
/** systemd does so in an instance of a template, which it names after a count and the two ends. */
const ACCEPTED_UNIT = /@\d+-[^/]+\.service$/;

/** Where anyone or a web server writes, under a hidden name, or in a descriptor. */
const isDropped = (path: string): boolean =>
  isScratchPath(path) || baseName(path).startsWith(".") || /^\/(dev|proc)\//.test(path);

const runsInstalledScript = ({ runs, script = "", deleted, upgraded, shared_folder }: Script): boolean =>
  runs === "module" || (runs === "script" && !isDropped(script) && !shared_folder && (!deleted || upgraded === true));

const SSH_SERVER = /^(sshd|dropbear)/;

/** A shell that was copied under another name shows only by its one argument. To sshd that means that inetd started it. */
function renamedShells({ cmdline, scripts }: Tables): Script[] {
  const known = byPid(scripts);
  return cmdline
    .filter(
      ({ pid, name = "", command_line = "" }) =>
        /^\S+ -p?ip?$/.test(command_line) && !known.has(pid) && !SSH_SERVER.test(name),
    )
    .map(({ pid, name }) => ({ pid, name, interpreter: "interactive program", runs: "input" }));
}

const isRelay = (name = ""): boolean => RELAYS.has(name) || name === "openssl" || name === "telnet";
/** The parts of a pipeline start within this time. */
const PIPELINE_MS = 2000;

/** A shell behind pipes or a terminal has no socket. Its parent holds the connection, or a neighbour in its pipeline. */
function relayedShells({ scripts, netscan, pslist }: Tables): (script: Script) => Finding | undefined {
  const connections = Map.groupBy(
    netscan.filter(({ remote_port, state }) => remote_port && state === "ESTABLISHED"),
    ({ pid }) => pid,
  );
  const [processes, scripted] = [byPid(pslist), byPid(scripts)];
  const connected = pslist.filter(({ pid }) => connections.has(pid));
  const relays = Map.groupBy(
    connected.filter(({ name }) => isRelay(name)),
    ({ ppid }) => ppid,
  );
  return ({ pid, name, shell, runs, interactive }) => {
    const listed = processes.get(pid);
    if (!shell || runs !== "input" || !listed) return undefined;
    const parent = processes.get(listed.ppid ?? 0);
    const starter = scripted.get(parent?.pid ?? 0);
    const isOneLiner = starter?.shell === false && starter.runs === "command";
    const relay =
      parent && connections.has(parent.pid) && (isRelay(parent.name) || isOneLiner)
        ? parent
        : relays.get(listed.ppid)?.find((one) => interactive && Math.abs(startOf(one) - startOf(listed)) < PIPELINE_MS);
    const [socket] = connections.get(relay?.pid ?? 0) ?? [];
    if (!relay || !socket) return undefined;
    const { remote_address, remote_port } = socket;
    return {
      kind: "socket_shell",
      severity: "medium",
      pid,
      name,
      summary: `This shell reads commands, and pid ${relay.pid}, which started ${relay === parent ? "it" : "with it"}, has a connection with ${remote_address} port ${remote_port}.`,
      evidence: { ...factsOf(listed), ...socketFacts(socket), remote_address, remote_port },
    };
  };
}

/**
 * A Unix socket there is usually the journal, or one of a parent's socketpairs. It counts only where commands are read from
 * it, by a program that was told to be interactive or that answers on the same one, as only an SSH server arranges otherwise.
 * A listening one is how FastCGI and socket activation start a server.
 */
export function socketShells(tables: Tables): Finding[] {
  const { scripts, netscan, pslist, namespaces } = tables;
  const scripted = byPid(scripts);
  const streams = Map.groupBy(
    netscan.filter(({ fd }) => fd !== undefined && fd <= 2),
    ({ pid }) => pid,
  );
  const [ancestorsOf, groups, processes] = [ancestry(pslist), byPid(namespaces), byPid(pslist)];
  const relayed = relayedShells(tables);
  return [...scripts, ...renamedShells(tables)].flatMap((script) => {
    const { pid, name, runs, interactive, interpreter } = script;
    const own = streams.get(pid) ?? [];
    const [input, output] = [0, 1].map((wanted) => own.find(({ fd }) => fd === wanted)?.inode);
    const isDialogue = input !== undefined && input === output && !SSH_SERVER.test(ancestorsOf(pid)[0]?.name ?? "");
    const isPrompt = runs === "input" && ((script.shell && interactive) || isDialogue);
    const socket =
      own.find(({ remote_port }) => remote_port) ??
      own.find(({ fd, protocol }) => fd === 0 && protocol === "udp" && (runs === "input" || runs === "command")) ??
      own.find(({ fd, state, protocol }) => isPrompt && fd === 0 && protocol === "unix" && state !== "LISTEN");
    if (!socket) return relayed(script) ?? [];
    const isServed =
      ancestorsOf(pid).some((one) => SUPER_SERVERS.has(one.name ?? "")) ||
      ACCEPTED_UNIT.test(groups.get(pid)?.cgroup ?? "");
    const parent = scripted.get(processes.get(pid)?.ppid ?? 0);
    const isHelper = runs === "command" && parent !== undefined && runsInstalledScript(parent);
    const judge = (): Reason => {
      if (socket.protocol === "unix") return ["medium", "It reads its commands from there."];
      if (isServed && (runsInstalledScript(script) || isHelper || runs === undefined))
        return ["low", "A super-server started it to answer the connection."];
      if (socket.fd !== 0 && runsInstalledScript(script)) return ["low", "Only its output goes there."];
      return runsInstalledScript(script)
        ? ["medium", "It runs a script."]
        : ["high", "The other end may give it commands."];
    };
    const [severity, why] = judge();
    const { remote_address, remote_port } = socket;
    const peer = remote_port
      ? `a connection with ${remote_address} port ${remote_port}`
      : `a ${socket.protocol === "udp" ? "UDP" : "Unix"} socket`;
    const listed = processes.get(pid);
    return {
      kind: "socket_shell",
      severity,
      pid,
      name,
      summary: `The standard ${socket.fd === 0 ? "input" : "output"} of this ${interpreter} is ${peer}. ${why}`,
      evidence: {
        ppid: listed?.ppid,
        create_time: listed?.create_time,
        path: script.script,
        ...socketFacts(socket),
        remote_address,
        remote_port,
      },
    };
  });
}

/** These run what they were configured to through `sh -c`. */
const LAUNCHER = /^(cron|crond|CRON|atd|anacron|runsv|supervisord|s6-supervise|npm( .*)?|yarn|pnpm)$/;
/** A service has started its helpers by then. */
const START_UP_MS = 10_000;

/** The oldest process of each service's or container's cgroup. A unit that systemd-run made was configured by nobody. */
function founders({ pslist, namespaces }: Tables): Map<string | undefined, Process> {
  const groups = byPid(namespaces);
  const oldest = new Map<string | undefined, Process>();
  for (const listed of pslist) {
    const { cgroup = "", container_id } = groups.get(listed.pid) ?? {};
    if (!container_id && !/\/(?!run-)[^/]+\.service$/.test(cgroup)) continue;
    if (!(startOf(oldest.get(cgroup) ?? { pid: 0 }) <= startOf(listed))) oldest.set(cgroup, listed);
  }
  return oldest;
}

export function serviceShells(tables: Tables): Finding[] {
  const { scripts, credentials, accounts, pslist, namespaces, cmdline, host } = tables;
  const [owners, groups, processes, commands] = [byPid(credentials), byPid(namespaces), byPid(pslist), byPid(cmdline)];
  const loginShells = new Map(accounts.map(({ uid, shell }) => [uid, shell]));
  const [ancestorsOf, firsts] = [ancestry(pslist), founders(tables)];
  return scripts.flatMap((script) => {
    const { pid, name, shell, runs, unit_changed } = script;
    const { uid = 0, euid, user, login_uid, terminal } = owners.get(pid) ?? {};
    const { cgroup, container_id, inner_uid = uid } = groups.get(pid) ?? {};
    // The host's accounts say nothing of a container's.
    const isBarred = !container_id && NO_LOGIN.test(loginShells.get(uid) ?? "");
    const isRaised = euid === 0;
    if (!shell || uid === 0 || !(isRaised || isBarred || isSystemUid(uid) || isSystemUid(inner_uid))) return [];
    const listed = processes.get(pid) ?? { pid };
    const [ancestors, first] = [ancestorsOf(pid), firsts.get(cgroup)];
    const [parent] = ancestors;
    const isNewUnit = ageOf({ change_time: unit_changed }, host[0]) === "new";
    const excuse = (): string | undefined => {
      const isInstalled = runsInstalledScript(script);
      if (isInstalled && (script.upgraded || ageOf(script, host[0]) !== "new")) return "It runs an installed script.";
      if (!isBarred && terminal && login_uid !== undefined && !isSystemUid(login_uid))
        return "A user who logged in switched to it.";
      if (runs !== "command" && !isInstalled) return undefined;
      if (!isBarred && SSH_SERVER.test(parent?.name ?? "")) return "Its account may log in, and sent it through SSH.";
      if (ancestors.slice(0, 3).some((one) => LAUNCHER.test(one.name ?? "")))
        return "A scheduler or supervisor started it.";
      if (/^'?postgres: [^ ]*:? ?(archiver|startup)\b/.test(commands.get(parent?.pid ?? 0)?.command_line ?? ""))
        return "PostgreSQL archives and restores its log so.";
      if (container_id && groups.get(parent?.pid ?? 0)?.container_id !== container_id)
        return "The container's runtime started it.";
      return first?.uid === uid && startOf(listed) - startOf(first) < START_UP_MS && !isNewUnit
        ? "It started with its service."
        : undefined;
    };
    const why = excuse();
    const remark = why ?? (isNewUnit ? "Its systemd unit was defined since the machine started." : "");
    const [severity, summary]: Reason = isRaised
      ? [
          runsInstalledScript(script) ? "medium" : "high",
          "A shell of another account has root's rights, as a setuid copy of one has.",
        ]
      : [why ? "low" : "medium", `A shell runs under a service's account. ${remark}`.trim()];
    return {
      kind: "service_shell",
      severity,
      pid,
      name,
      summary,
      evidence: {
        ...factsOf(listed),
        parent_name: parent?.name,
        uid,
        user: container_id ? undefined : user,
        command_line: commands.get(pid)?.command_line,
      },
    };
  });
}
