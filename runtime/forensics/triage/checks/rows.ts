// The rows that checks read, in wire form, and what several checks need to know about a process.
import { z } from "zod";
import { pluginRows } from "../../../../generated/plugin-rows";
import type { Os } from "../../../targets/image/image";
import type { Finding, Severity } from "./finding";
import { CONTENTS } from "./region-content";

const { pslist, psscan, psxview, cmdline, cmdscan, malfind, netscan, executables, clock, modxview, syscalls } =
  pluginRows;

const process = z.object({ ...pslist.shape, ...psscan.shape, ...psxview.shape }).required({ pid: true });

/** The specs' rows, with the cells required that a check cannot do without. */
export const ROW_SHAPES = {
  pslist: process,
  psscan: process,
  cmdline: cmdline.omit({ args: true }).required({ pid: true }),
  history: cmdscan.required({ pid: true }),
  malfind: malfind.required({ pid: true, start: true, perms: true }).extend({
    content: z.enum(CONTENTS).optional(),
    /** Whether more than `hex` was looked at to tell the `content`. */
    examined: z.boolean().optional(),
  }),
  netscan,
  executables: executables.required({ pid: true }),
  clock: clock.required(),
  modules: modxview,
  host: pluginRows.host,
  accounts: pluginRows.accounts.required({ user: true, uid: true }),
  credentials: pluginRows.credentials
    .pick({ pid: true, uid: true, euid: true, user: true, login_uid: true, terminal: true })
    .required({ pid: true }),
  namespaces: pluginRows.namespaces
    .pick({ pid: true, cgroup: true, container_id: true, inner_pid: true, inner_uid: true })
    .required({ pid: true }),
  scripts: pluginRows.scripts.required({ pid: true }),
  library_origins: pluginRows.library_origins.required({ path: true }),
  cron: pluginRows.cron,
  persistence: pluginRows.persistence.required({ kind: true, path: true }),
  raw_sockets: pluginRows.raw_sockets.omit({ bytecode: true }),
  bpf_programs: pluginRows.bpf_programs,
  kernel_hooks: pluginRows.kernel_hooks.required({ kind: true, target: true, owner: true }),
  lsmod: pluginRows.lsmod,
  syscalls: syscalls.required({ table: true, number: true, handler: true, in_kernel: true }),
};

export type Source = keyof typeof ROW_SHAPES;
type RowOf<Name extends Source> = z.output<(typeof ROW_SHAPES)[Name]>;
export type Process = RowOf<"pslist">;
export type Command = RowOf<"cmdline"> & Omit<RowOf<"history">, "command">;
export type Region = RowOf<"malfind">;
export type Socket = RowOf<"netscan">;

/** A source that was not read is empty. */
export type Tables = { readonly os: Os } & { readonly [Name in Source]: readonly RowOf<Name>[] };

export const emptyTables = (os: Os): Tables => ({
  os,
  pslist: [],
  psscan: [],
  cmdline: [],
  history: [],
  malfind: [],
  netscan: [],
  executables: [],
  clock: [],
  modules: [],
  host: [],
  accounts: [],
  credentials: [],
  namespaces: [],
  scripts: [],
  library_origins: [],
  cron: [],
  persistence: [],
  raw_sockets: [],
  bpf_programs: [],
  kernel_hooks: [],
  lsmod: [],
  syscalls: [],
});

export const hasExited = ({ exit_time, exited, threads }: Process): boolean =>
  exit_time !== undefined || exited === true || threads === 0;

/** Lower case, without `.exe` or what is left of it once Windows has cut the name. */
export const stemOf = (name = ""): string => name.toLowerCase().replace(/\.(e|ex|exe)?$/, "");

export const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

export const SHELLS = words("cmd powershell pwsh sh bash dash zsh ksh ash csh tcsh fish");
export const SCRIPT_HOSTS = words("wscript cscript mshta regsvr32 certutil bitsadmin");

/** The range that login.defs keeps for services, that of systemd's DynamicUser=, and nobody. */
export const isSystemUid = (uid: number): boolean =>
  (uid > 0 && uid < 1000) || (uid >= 61_184 && uid <= 65_519) || uid === 65_534;
export const NO_LOGIN = /\/(nologin|false|true)$/;

export const byPid = <Row extends { readonly pid: number }>(rows: readonly Row[]): Map<number, Row> =>
  new Map(rows.map((row) => [row.pid, row]));

export const factsOf = ({ ppid, create_time, virtual_address, physical_address }: Process): Finding["evidence"] => ({
  ppid,
  create_time,
  virtual_address,
  physical_address,
});

const isLoopback = (address = ""): boolean => /^((::ffff:)?127\.|::1$)/i.test(address);

/** Whether it leads, or led, to another machine. */
export const hasRemotePeer = ({ protocol, local_address, remote_address, remote_port }: Socket): boolean =>
  protocol !== "unix" &&
  Boolean(remote_port) &&
  !/^[0.:*]*$/.test(remote_address ?? "") &&
  !isLoopback(remote_address) &&
  remote_address !== local_address;

export const isOpenListener = ({ protocol, state, local_address }: Socket): boolean =>
  protocol === "tcp" && state === "LISTEN" && !isLoopback(local_address);

/** A closed socket that a scan finds may have belonged to an earlier owner of its pid. */
export const isLiveConnection = (socket: Socket): boolean =>
  hasRemotePeer(socket) && !/^CLOSED?$/.test(socket.state ?? "");

export function socketFacts(socket: Socket): Finding["evidence"] {
  const { protocol, local_address, local_port, remote_address, remote_port, state } = socket;
  return { protocol, local_address, local_port, state, ...(hasRemotePeer(socket) && { remote_address, remote_port }) };
}

/** The defaults of well-known attack tools, and IRC. */
const BACKDOOR_PORTS = new Set([1337, 4444, 4445, 6666, 6667, 12345, 31337, 50050]);
const NEVER_ONLINE = words("notepad calc mspaint wordpad smss csrss");
export const RELAYS = words("nc nc64 ncat netcat nc.openbsd nc.traditional socat");
/** Administrators use these on the network every day. */
const OFTEN_ONLINE = words("powershell pwsh rundll32");

export type Reason = readonly [Severity, string];

function reasonByName(name: string | undefined): Reason | undefined {
  const stem = stemOf(name);
  if (OFTEN_ONLINE.has(stem)) return ["low", "the program can run any code that it fetches"];
  if (SHELLS.has(stem)) return ["high", "the process is a shell"];
  if (NEVER_ONLINE.has(stem)) return ["high", "this program has no use for the network"];
  if (SCRIPT_HOSTS.has(stem) || RELAYS.has(stem)) return ["medium", "the program is a script host or relay"];
  return undefined;
}

/** Gives what speaks against a socket by itself: its owner's name and its port. */
export function socketJudge(all: readonly Socket[]): (socket: Socket, name: string | undefined) => Reason[] {
  const served = new Set(all.filter(({ state }) => state === "LISTEN").map(({ local_port }) => local_port));
  return (socket, name) => {
    const isListener = isOpenListener(socket);
    const byName = isListener || isLiveConnection(socket) ? reasonByName(name) : undefined;
    const reasons = byName ? [byName] : [];
    // A client's own port is whichever was free.
    const port = isListener ? socket.local_port : served.has(socket.local_port) ? undefined : socket.remote_port;
    if (BACKDOOR_PORTS.has(port ?? 0))
      reasons.push([isListener ? "low" : "medium", "attack tools use this port by default"]);
    return reasons;
  };
}
