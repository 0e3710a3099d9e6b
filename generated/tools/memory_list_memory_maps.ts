// Generated from specs/triage/memory_list_memory_maps.yaml by `bun run generate`. Do not edit.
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
  /** Owning process. */
  pid: result.pid().optional(),
  /** Its name. */
  name: result.text().optional(),
  /** First byte. */
  start: result.address().optional(),
  /** One past the last byte. */
  end: result.address().optional(),
  /** Such as r-x; builtin adds p (private) or s (shared). On Windows, as first allocated. */
  perms: result.text().optional(),
  /** Windows: the PAGE_ constant, which tells copy-on-write apart. */
  protection: result.text().optional(),
  /** Windows: backed by no file or section. */
  private: result.bool().optional(),
  /** The mapped file, or a label such as [heap]. */
  path: result.text().optional(),
  /** Linux: where in the file it starts. */
  offset: result.u64().optional(),
  /** Linux: the file's inode number, or 0. */
  inode: result.u64().optional(),
}));
export const tool: Tool = {
  name: "memory_list_memory_maps",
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
          { engine: "vol3", plugin: "windows.vadinfo.VadInfo", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, start: { from: ["Start VPN"], type: "address" }, end: { from: ["End VPN"], type: "address", add: 1 }, perms: { from: ["Protection"], type: "text", match: "^(\\w+)", values: { PAGE_NOACCESS: "---", PAGE_READONLY: "r--", PAGE_READWRITE: "rw-", PAGE_WRITECOPY: "rw-", PAGE_EXECUTE: "--x", PAGE_EXECUTE_READ: "r-x", PAGE_EXECUTE_READWRITE: "rwx", PAGE_EXECUTE_WRITECOPY: "rwx" } }, protection: { from: ["Protection"], type: "text" }, private: { from: ["PrivateMemory"], type: "bool" }, path: { from: ["File"], type: "text" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "maps", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, start: { from: ["start"], type: "address" }, end: { from: ["end"], type: "address" }, perms: { from: ["perms"], type: "text" }, protection: { from: ["protection"], type: "text" }, private: { from: ["private"], type: "bool" }, path: { from: ["path"], type: "text" }, offset: { from: ["offset"], type: "u64" }, inode: { from: ["inode"], type: "u64" } } },
          { engine: "vol3", plugin: "linux.proc.Maps", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, start: { from: ["Start"], type: "address" }, end: { from: ["End"], type: "address" }, perms: { from: ["Flags"], type: "text" }, offset: { from: ["PgOff"], type: "u64" }, path: { from: ["File Path"], type: "text", match: "^ ?(.*)", values: { "Anonymous Mapping": "" } } } },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.proc_maps.Maps", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, start: { from: ["Start"], type: "address" }, end: { from: ["End"], type: "address" }, perms: { from: ["Protection"], type: "text" }, path: { from: ["Map Name"], type: "text" } } },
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
