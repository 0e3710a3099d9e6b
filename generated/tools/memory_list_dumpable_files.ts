// Generated from specs/triage/memory_list_dumpable_files.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Only the files that this process has open. */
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
  /** The file's path. */
  path: result.text().optional(),
  /** The kernel's file object or inode. */
  virtual_address: result.address().optional(),
  /** Given instead, before Windows 10. */
  physical_address: result.u64().optional(),
  /** Linux: its length. */
  size: result.integer().optional(),
  /** Linux: the pages that it has. */
  pages: result.integer().optional(),
  /** Linux: those in memory. */
  cached_pages: result.integer().optional(),
  /** Linux: its owner. */
  uid: result.integer().optional(),
  /** Linux: its group. */
  gid: result.integer().optional(),
  /** Linux: its permissions in octal, such as 4755. */
  mode: result.text().optional(),
  /** Linux: when it was last written. */
  modify_time: result.text().optional(),
  /** Linux: when it or its inode last changed. touch cannot set this. */
  change_time: result.text().optional(),
  /** Linux: when it was last read, as far as its mount records that. */
  access_time: result.text().optional(),
}));
export const tool: Tool = {
  name: "memory_list_dumpable_files",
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
    parameters: [{ name: "pid", type: "pid", doc: "Only the files that this process has open.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.filescan.FileScan", options: {}, columns: { path: { from: ["Name"], type: "text" }, virtual_address: { from: ["Offset"], type: "address", match: "^(0x\\w{12,})$" }, physical_address: { from: ["Offset"], type: "u64", match: "^(0x(\\w{1,7}|[0-7]\\w{7}|\\w{9,11}))$" } } },
          { engine: "vol3", plugin: "windows.handles.Handles", options: { pid: { input: "pid" } }, columns: { path: { from: ["Name"], type: "text" }, virtual_address: { from: ["Offset"], type: "address" } }, when: { Type: "File" }, distinct: ["virtual_address"] },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "cached_files", options: { pid: { input: "pid" } }, columns: { path: { from: ["path"], type: "text" }, virtual_address: { from: ["virtual_address"], type: "address" }, physical_address: { from: ["physical_address"], type: "u64" }, size: { from: ["size"], type: "integer" }, pages: { from: ["pages"], type: "integer" }, cached_pages: { from: ["cached_pages"], type: "integer" }, uid: { from: ["uid"], type: "integer" }, gid: { from: ["gid"], type: "integer" }, mode: { from: ["mode"], type: "text" }, modify_time: { from: ["modify_time"], type: "text" }, change_time: { from: ["change_time"], type: "text" }, access_time: { from: ["access_time"], type: "text" } } },
          { engine: "vol3", plugin: "linux.pagecache.Files", options: { type: { value: "REG" } }, columns: { path: { from: ["FilePath"], type: "text" }, virtual_address: { from: ["InodeAddr"], type: "address" }, size: { from: ["InodeSize"], type: "integer" }, pages: { from: ["InodePages"], type: "integer" }, cached_pages: { from: ["CachedPages"], type: "integer" }, modify_time: { from: ["ModificationTime"], type: "text" } } },
          { engine: "vol3", plugin: "linux.lsof.Lsof", options: { pid: { input: "pid" } }, columns: { path: { from: ["Path"], type: "text", match: "^ ?(.*)" }, size: { from: ["Size"], type: "integer" }, modify_time: { from: ["Modified"], type: "text" } }, when: { Type: "REG" }, distinct: ["path"] },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.list_files.List_Files", options: {}, columns: { path: { from: ["File Path"], type: "text" }, virtual_address: { from: ["Address"], type: "address" } } },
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
