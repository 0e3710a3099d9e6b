// Generated from specs/triage/memory_list_security_ids.yaml by `bun run generate`. Do not edit.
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
  /** A user or group in its token. */
  sid: result.text().optional(),
  /** What that SID is called, if known. */
  account: result.text().optional(),
}));
export const tool: Tool = {
  name: "memory_list_security_ids",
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
          { engine: "vol3", plugin: "windows.getsids.GetSIDs", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, sid: { from: ["SID"], type: "text" }, account: { from: ["Name"], type: "text" } } },
        ],
        ifEmpty: "Every process has a token, so tokens could not be read.",
      },
      linux: {
        routes: [],
        unsupported: "Linux has no SIDs; the pslist plugin gives uid.",
      },
      mac: {
        routes: [],
        unsupported: "macOS has no SIDs; the pslist plugin gives uid.",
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
