// Generated from specs/triage/memory_query_registry.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Path inside a hive, such as Microsoft\Windows\CurrentVersion\Run. Default: the root. */
  key: argument.text({ max: 4096 }).optional(),
  /** Only this hive, from memory_list_registry_hives. */
  hive: argument.u64().optional(),
  /** Also list what is below the subkeys. */
  recurse: argument.bool().optional(),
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
  /** Show secrets unredacted. */
  allow_sensitive: argument.bool().optional(),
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
  /** The hive. */
  hive: result.address().optional(),
  /** The key's path. */
  key: result.text().optional(),
  /** A subkey's or value's name. */
  name: result.text().optional(),
  /** Key, or a value's type such as REG_SZ. */
  type: result.text().optional(),
  /** The value. */
  data: result.text().optional(),
  /** When the key was last written. */
  write_time: result.text().optional(),
  /** Kept only in memory. */
  volatile: result.bool().optional(),
}));
export const tool: Tool = {
  name: "memory_query_registry",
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
    parameters: [{ name: "key", type: "text", doc: "Path inside a hive, such as Microsoft\\Windows\\CurrentVersion\\Run. Default: the root.", required: false }, { name: "hive", type: "u64", doc: "Only this hive, from memory_list_registry_hives.", required: false }, { name: "recurse", type: "bool", doc: "Also list what is below the subkeys.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.registry.printkey.PrintKey", options: { key: { input: "key" }, offset: { input: "hive" }, recurse: { input: "recurse" } }, columns: { hive: { from: ["Hive Offset"], type: "address" }, key: { from: ["Key"], type: "text" }, name: { from: ["Name"], type: "text" }, type: { from: ["Type"], type: "text" }, data: { from: ["Data"], type: "text" }, write_time: { from: ["Last Write Time"], type: "text" }, volatile: { from: ["Volatile"], type: "bool" } }, when: { Name: ".+" } },
        ],
        ifEmpty: "The key is empty, or absent, or its part of the hive is not in memory; Volatility does not tell which.",
      },
      linux: {
        routes: [],
        unsupported: "Only Windows has a registry.",
      },
      mac: {
        routes: [],
        unsupported: "Only Windows has a registry.",
      },
    },
  },
  choices: [],
  confinedPaths: [["image_path"]],
  redactions: [{ path: ["rows", "*", "data"], by: "name" }],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
