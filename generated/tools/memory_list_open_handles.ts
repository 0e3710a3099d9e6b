// Generated from specs/triage/memory_list_open_handles.yaml by `bun run generate`. Do not edit.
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
  /** Descriptor or handle value. */
  fd: result.integer().optional(),
  /** The file or object's name. */
  path: result.text().optional(),
  /** What it is, such as File, Key, REG or SOCK. */
  type: result.text().optional(),
  /** Linux: the thread, if it has descriptors of its own. */
  tid: result.pid().optional(),
  /** Windows: the granted access mask. */
  access: result.u64().optional(),
  /** Windows: the kernel's object. */
  virtual_address: result.address().optional(),
}));
export const tool: Tool = {
  name: "memory_list_open_handles",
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
          { engine: "vol3", plugin: "windows.handles.Handles", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, fd: { from: ["HandleValue"], type: "integer" }, path: { from: ["Name"], type: "text" }, type: { from: ["Type"], type: "text" }, access: { from: ["GrantedAccess"], type: "u64" }, virtual_address: { from: ["Offset"], type: "address" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "lsof", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, fd: { from: ["fd"], type: "integer" }, path: { from: ["path"], type: "text" }, type: { from: ["type"], type: "text" }, tid: { from: ["tid"], type: "pid" }, access: { from: ["access"], type: "u64" }, virtual_address: { from: ["virtual_address"], type: "address" } } },
          { engine: "vol3", plugin: "linux.lsof.Lsof", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, fd: { from: ["FD"], type: "integer" }, path: { from: ["Path"], type: "text", match: "^ ?(.*)" }, type: { from: ["Type"], type: "text" } }, distinct: ["pid", "fd", "path"] },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.lsof.Lsof", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, fd: { from: ["File Descriptor"], type: "integer" }, path: { from: ["File Path"], type: "text" } } },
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
