// Generated from specs/triage/memory_scan_callbacks.yaml by `bun run generate`. Do not edit.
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
  /** What calls it. */
  type: result.text().optional(),
  /** The routine. */
  address: result.address().optional(),
  /** The module that holds it; none is suspicious. */
  module: result.text().optional(),
  /** Its name. */
  symbol: result.text().optional(),
  /** What else the kernel recorded. */
  detail: result.text().optional(),
}));
export const tool: Tool = {
  name: "memory_scan_callbacks",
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
          { engine: "vol3", plugin: "windows.callbacks.Callbacks", options: {}, columns: { type: { from: ["Type"], type: "text" }, address: { from: ["Callback"], type: "address" }, module: { from: ["Module"], type: "text" }, symbol: { from: ["Symbol"], type: "text" }, detail: { from: ["Detail"], type: "text" } } },
        ],
      },
      linux: {
        routes: [],
        unsupported: "These callbacks exist only on Windows.",
      },
      mac: {
        routes: [],
        unsupported: "These callbacks exist only on Windows.",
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
