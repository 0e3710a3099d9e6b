// Generated from specs/triage/memory_yara_scan.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Whole YARA rules, as text. */
  yara_rules: argument.text({ min: 1, max: 1000000 }).optional(),
  /** A file of YARA rules. */
  yara_file: argument.path().optional(),
  /** One pattern: text (with YARA's backslash escapes), { hex } or /regex/. */
  yara_string: argument.text({ min: 1, max: 4096 }).optional(),
  /** Scan this process's regions instead. */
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
  /** The process that was scanned. */
  pid: result.pid().optional(),
  /** Where the match starts. */
  address: result.address().optional(),
  /** The rule that matched. */
  rule: result.text().optional(),
  /** Which of its strings. */
  identifier: result.text().optional(),
  /** The matching bytes, in hex. */
  hex: result.text().optional(),
}));
export const tool: Tool = {
  name: "memory_yara_scan",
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
    parameters: [{ name: "yara_rules", type: "text", doc: "Whole YARA rules, as text.", required: false }, { name: "yara_file", type: "path", doc: "A file of YARA rules.", required: false }, { name: "yara_string", type: "text", doc: "One pattern: text (with YARA's backslash escapes), { hex } or /regex/.", required: false }, { name: "pid", type: "pid", doc: "Scan this process's regions instead.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "yarascan.YaraScan", options: { yara_rules: { input: "yara_rules" }, yara_file: { input: "yara_file" }, yara_string: { input: "yara_string" } }, columns: { address: { from: ["Offset"], type: "address" }, rule: { from: ["Rule"], type: "text" }, identifier: { from: ["Component"], type: "text" }, hex: { from: ["Value"], type: "text" } } },
          { engine: "vol3", plugin: "windows.vadyarascan.VadYaraScan", options: { yara_rules: { input: "yara_rules" }, yara_file: { input: "yara_file" }, yara_string: { input: "yara_string" }, pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, address: { from: ["Offset"], type: "address" }, rule: { from: ["Rule"], type: "text" }, identifier: { from: ["Component"], type: "text" }, hex: { from: ["Value"], type: "text" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "vol3", plugin: "yarascan.YaraScan", options: { yara_rules: { input: "yara_rules" }, yara_file: { input: "yara_file" }, yara_string: { input: "yara_string" } }, columns: { address: { from: ["Offset"], type: "address" }, rule: { from: ["Rule"], type: "text" }, identifier: { from: ["Component"], type: "text" }, hex: { from: ["Value"], type: "text" } } },
          { engine: "vol3", plugin: "linux.vmayarascan.VmaYaraScan", options: { yara_rules: { input: "yara_rules" }, yara_file: { input: "yara_file" }, yara_string: { input: "yara_string" }, pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, address: { from: ["Offset"], type: "address" }, rule: { from: ["Rule"], type: "text" }, identifier: { from: ["Component"], type: "text" }, hex: { from: ["Value"], type: "text" } } },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "yarascan.YaraScan", options: { yara_rules: { input: "yara_rules" }, yara_file: { input: "yara_file" }, yara_string: { input: "yara_string" } }, columns: { address: { from: ["Offset"], type: "address" }, rule: { from: ["Rule"], type: "text" }, identifier: { from: ["Component"], type: "text" }, hex: { from: ["Value"], type: "text" } } },
        ],
      },
    },
  },
  choices: [{ rule: "exactly one", noun: "rule", among: [["yara_rules"], ["yara_file"], ["yara_string"]] }],
  confinedPaths: [["image_path"], ["yara_file"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
