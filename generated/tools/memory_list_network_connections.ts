// Generated from specs/triage/memory_list_network_connections.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Only this process. */
  pid: argument.pid().optional(),
  /** The arguments above as command-line words, such as ["--pid", "4"]. */
  args: argument.list(argument.text({ max: 4096 }), { max: 64 }).optional(),
  /** rust is memoxide. */
  engine: argument.enum(["auto", "builtin", "rust", "vol3"]).prefault("auto"),
  /** Let another engine answer if that one cannot. */
  allow_fallback: argument.bool().prefault(true),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The engine that answered. */
  engine: result.text(),
  /** Its version. */
  engine_version: result.text().optional(),
  /** The plugin that it ran. */
  plugin: result.text(),
  /** True if an earlier run gave the rows. */
  cached: result.bool(),
  /** Why a faster engine did not answer. */
  fallback_reason: result.text().optional(),
  /** Extracted files, for memory_read_artifact. */
  artifacts: result.list(result.record({
    name: result.text(),
    uri: result.text(),
    size: result.integer(),
    sha256: result.text(),
  })).optional(),
}));
const row = once(() => z.object({
  /** tcp, udp or unix; any other keeps the kernel's name. */
  protocol: result.text().optional(),
  /** Local IP address. */
  local_address: result.text().optional(),
  /** Local port. */
  local_port: result.integer().optional(),
  /** The peer's IP address. */
  remote_address: result.text().optional(),
  /** The peer's port. */
  remote_port: result.integer().optional(),
  /** Where a unix socket is bound. An abstract name starts with @. */
  path: result.text().optional(),
  /** LISTEN, ESTABLISHED and so on. */
  state: result.text().optional(),
  /** Owning process. Absent if no descriptor leads to the socket. */
  pid: result.pid().optional(),
  /** Its name. */
  name: result.text().optional(),
  /** Linux: its descriptor. */
  fd: result.integer().optional(),
  /** Linux: its network namespace, as /proc/pid/ns/net numbers it. */
  namespace: result.integer().optional(),
  /** Linux: the n of socket:[n]. */
  inode: result.integer().optional(),
  /** Windows: when the socket was made. */
  create_time: result.text().optional(),
}));
export const tool: Tool = {
  name: "memory_list_network_connections",
  toolset: "triage",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 400000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["image"],
  needsSession: false,
  backend: {
    kind: "plugin",
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "rust", plugin: "netscan", options: {}, columns: { protocol: { from: ["protocol"], type: "text", match: "^(TCP|UDP)", values: { TCP: "tcp", UDP: "udp" } }, local_address: { from: ["local_addr"], type: "text" }, local_port: { from: ["local_port"], type: "integer" }, remote_address: { from: ["remote_addr"], type: "text", values: { "*": "" } }, remote_port: { from: ["remote_port"], type: "integer" }, state: { from: ["state"], type: "text", values: { LISTENING: "LISTEN" } }, pid: { from: ["pid"], type: "pid" }, name: { from: ["process_name"], type: "text" }, create_time: { from: ["create_time"], type: "text" } } },
          { engine: "vol3", plugin: "windows.netscan.NetScan", options: {}, columns: { protocol: { from: ["Proto"], type: "text", match: "^(TCP|UDP)", values: { TCP: "tcp", UDP: "udp" } }, local_address: { from: ["LocalAddr"], type: "text" }, local_port: { from: ["LocalPort"], type: "integer" }, remote_address: { from: ["ForeignAddr"], type: "text", values: { "*": "" } }, remote_port: { from: ["ForeignPort"], type: "integer" }, state: { from: ["State"], type: "text", values: { LISTENING: "LISTEN", "": "" } }, pid: { from: ["PID"], type: "pid" }, name: { from: ["Owner"], type: "text" }, create_time: { from: ["Created"], type: "text" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "netscan", options: { pid: { input: "pid" } }, columns: { protocol: { from: ["protocol"], type: "text" }, local_address: { from: ["local_address"], type: "text" }, local_port: { from: ["local_port"], type: "integer" }, remote_address: { from: ["remote_address"], type: "text" }, remote_port: { from: ["remote_port"], type: "integer" }, path: { from: ["path"], type: "text" }, state: { from: ["state"], type: "text" }, pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, fd: { from: ["fd"], type: "integer" }, namespace: { from: ["namespace"], type: "integer" }, inode: { from: ["inode"], type: "integer" }, create_time: { from: ["create_time"], type: "text" } } },
          { engine: "vol3", plugin: "linux.sockstat.Sockstat", options: { pids: { input: "pid" } }, columns: { protocol: { from: ["Proto", "Family"], type: "text", values: { TCP: "tcp", UDP: "udp", AF_UNIX: "unix" } }, local_address: { from: ["Source Addr"], type: "text", when: { Family: "AF_INET6?" } }, local_port: { from: ["Source Port"], type: "integer", when: { Family: "AF_INET6?" } }, remote_address: { from: ["Destination Addr"], type: "text", when: { Family: "AF_INET6?" } }, remote_port: { from: ["Destination Port"], type: "integer", when: { Family: "AF_INET6?" } }, path: { from: ["Source Addr"], type: "text", when: { Family: "AF_UNIX" } }, state: { from: ["State"], type: "text" }, pid: { from: ["PID"], type: "pid" }, name: { from: ["Process Name"], type: "text" }, fd: { from: ["FD"], type: "integer" } }, distinct: ["pid", "fd", "local_port", "remote_port"] },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.netstat.Netstat", options: { pid: { input: "pid" } }, columns: { protocol: { from: ["Proto"], type: "text", values: { TCP: "tcp", UDP: "udp", UNIX: "unix" } }, local_address: { from: ["Local IP"], type: "text", when: { Proto: "(?!UNIX).*" } }, local_port: { from: ["Local Port"], type: "integer", when: { Proto: "(?!UNIX).*" } }, remote_address: { from: ["Remote IP"], type: "text", when: { Proto: "(?!UNIX).*" } }, remote_port: { from: ["Remote Port"], type: "integer", when: { Proto: "(?!UNIX).*" } }, path: { from: ["Local IP"], type: "text", when: { Proto: "UNIX" } }, state: { from: ["State"], type: "text", values: { "": "" } }, pid: { from: ["Process"], type: "pid", match: "/(\\d+)$" }, name: { from: ["Process"], type: "text", match: "^(.*)/" } } },
        ],
      },
    },
  },
  choices: [],
  confinedPaths: [["image_path"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
