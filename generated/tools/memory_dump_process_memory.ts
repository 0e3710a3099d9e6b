// Generated from specs/triage/memory_dump_process_memory.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** The process. */
  pid: argument.pid(),
  /** Only the region that holds this address. */
  address: argument.u64().optional(),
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
  /** First byte of a range. */
  start: result.address().optional(),
  /** One past its last byte. */
  end: result.address().optional(),
  /** Its bytes, where the file holds many ranges. */
  size: result.integer().optional(),
  /** Where it then lies in the file. */
  file_offset: result.integer().optional(),
  /** The artifact's name, or why there is none. */
  file: result.text().optional(),
}));
export const tool: Tool = {
  name: "memory_dump_process_memory",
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
    parameters: [{ name: "pid", type: "pid", doc: "The process.", required: true }, { name: "address", type: "u64", doc: "Only the region that holds this address.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.memmap.Memmap", options: { pid: { input: "pid" }, dump: { value: true } }, columns: { start: { from: ["Virtual"], type: "address" }, size: { from: ["Size"], type: "integer" }, file_offset: { from: ["Offset in File"], type: "integer" }, file: { from: ["File output"], type: "text" } }, partial: { when: { "File output": "Error.*" }, why: "Some ranges could not be extracted; see each row's file." } },
          { engine: "vol3", plugin: "windows.vadinfo.VadInfo", options: { pid: { input: "pid" }, address: { input: "address" }, dump: { value: true } }, columns: { start: { from: ["Start VPN"], type: "address" }, end: { from: ["End VPN"], type: "address", add: 1 }, file: { from: ["File output"], type: "text" } }, partial: { when: { "File output": "Error.*" }, why: "Some ranges could not be extracted; see each row's file." } },
        ],
        ifEmpty: "Nothing was extracted. A kernel thread has no memory of its own, and an address may lie in no region.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "memdump", options: { pid: { input: "pid" }, address: { input: "address" } }, columns: { start: { from: ["start"], type: "address" }, end: { from: ["end"], type: "address" }, size: { from: ["size"], type: "integer" }, file_offset: { from: ["file_offset"], type: "integer" }, file: { from: ["file"], type: "text" } } },
          { engine: "vol3", plugin: "linux.proc.Maps", options: { pid: { input: "pid" }, address: { input: "address" }, dump: { value: true } }, columns: { start: { from: ["Start"], type: "address" }, end: { from: ["End"], type: "address" }, file: { from: ["File output"], type: "text" } }, partial: { when: { "File output": "Error.*" }, why: "Some ranges could not be extracted; see each row's file." } },
        ],
        ifEmpty: "Nothing was extracted. A kernel thread has no memory of its own, and an address may lie in no region.",
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.proc_maps.Maps", options: { pid: { input: "pid" }, address: { input: "address" }, dump: { value: true } }, columns: { start: { from: ["Start"], type: "address" }, end: { from: ["End"], type: "address" }, file: { from: ["File output"], type: "text" } }, partial: { when: { "File output": "Error.*" }, why: "Some ranges could not be extracted; see each row's file." } },
        ],
        ifEmpty: "Nothing was extracted. A kernel thread has no memory of its own, and an address may lie in no region.",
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
