// Generated from specs/triage/memory_list_kernel_modules.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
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
  /** Module or driver name. */
  name: result.text().optional(),
  /** Where it is loaded. Absent on macOS. */
  base: result.address().optional(),
  /** Bytes that it takes. */
  size: result.integer().optional(),
  /** Windows: its service key. */
  service: result.text().optional(),
  /** Linux: such as OOT_MODULE or UNSIGNED_MODULE. */
  taints: result.text().optional(),
}));
export const tool: Tool = {
  name: "memory_list_kernel_modules",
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
    parameters: [],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.driverscan.DriverScan", options: {}, columns: { name: { from: ["Driver Name"], type: "text" }, base: { from: ["Start"], type: "address" }, size: { from: ["Size"], type: "integer" }, service: { from: ["Service Key"], type: "text" } } },
        ],
        ifEmpty: "Every Windows has drivers, so the scan failed. The lsmod plugin walks the module list instead.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "lsmod", options: {}, columns: { name: { from: ["name"], type: "text" }, base: { from: ["base"], type: "address" }, size: { from: ["size"], type: "integer" }, taints: { from: ["taints"], type: "text" } } },
          { engine: "vol3", plugin: "linux.lsmod.Lsmod", options: {}, columns: { name: { from: ["Module Name"], type: "text" }, base: { from: ["Base"], type: "address" }, size: { from: ["Code Size"], type: "integer" }, taints: { from: ["Taints"], type: "text" } } },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.lsmod.Lsmod", options: {}, columns: { name: { from: ["Name"], type: "text" }, size: { from: ["Size"], type: "integer" } } },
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
