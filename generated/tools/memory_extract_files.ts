// Generated from specs/triage/memory_extract_files.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** From memory_list_dumpable_files. */
  virtual_address: argument.u64().optional(),
  /** Windows: from memory_list_dumpable_files. */
  physical_address: argument.u64().optional(),
  /** Linux: a file's whole path. */
  path: argument.text({ min: 1, max: 4096 }).optional(),
  /** Windows: the files that this process has open or mapped. */
  pid: argument.pid().optional(),
  /** Windows: paths that match, in any letter case. */
  regex: argument.text({ min: 1, max: 1024 }).optional(),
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
  /** Confirms that the result may hold secrets. */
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
  /** The artifact's name, or why there is none. */
  file: result.text().optional(),
  /** The file's name in the image. */
  name: result.text().optional(),
  /** Windows: the cache that held it. */
  cache: result.text().optional(),
  /** Linux: the pages that the file has. */
  pages: result.integer().optional(),
  /** Those that were in memory. */
  cached_pages: result.integer().optional(),
}));
export const tool: Tool = {
  name: "memory_extract_files",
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
    parameters: [{ name: "virtual_address", type: "u64", doc: "From memory_list_dumpable_files.", required: false }, { name: "physical_address", type: "u64", doc: "Windows: from memory_list_dumpable_files.", required: false }, { name: "path", type: "text", doc: "Linux: a file's whole path.", required: false }, { name: "pid", type: "pid", doc: "Windows: the files that this process has open or mapped.", required: false }, { name: "regex", type: "text", doc: "Windows: paths that match, in any letter case.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.dumpfiles.DumpFiles", options: { pid: { input: "pid" }, filter: { input: "regex" }, "ignore-case": { value: true } }, columns: { file: { from: ["Result"], type: "text" }, name: { from: ["FileName"], type: "text" }, cache: { from: ["Cache"], type: "text" } }, partial: { when: { Result: "Error.*" }, why: "Some files could not be extracted; see each row's file." } },
          { engine: "vol3", plugin: "windows.dumpfiles.DumpFiles", options: { virtaddr: { input: "virtual_address" }, physaddr: { input: "physical_address" } }, columns: { file: { from: ["Result"], type: "text" }, name: { from: ["FileName"], type: "text" }, cache: { from: ["Cache"], type: "text" } }, partial: { when: { Result: "Error.*" }, why: "Some files could not be extracted; see each row's file." } },
        ],
        ifEmpty: "Nothing was extracted. No such file is known, or none of its pages is in memory.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "extract_files", options: { path: { input: "path" }, virtual_address: { input: "virtual_address" } }, columns: { file: { from: ["file"], type: "text" }, name: { from: ["name"], type: "text" }, cache: { from: ["cache"], type: "text" }, pages: { from: ["pages"], type: "integer" }, cached_pages: { from: ["cached_pages"], type: "integer" } } },
          { engine: "vol3", plugin: "linux.pagecache.RecoverFs", options: {}, columns: { name: { from: ["FilePath"], type: "text" }, pages: { from: ["InodePages"], type: "integer" }, cached_pages: { from: ["CachedPages"], type: "integer" } }, when: { FileType: "REG" } },
          { engine: "vol3", plugin: "linux.pagecache.InodePages", options: { find: { input: "path" }, inode: { input: "virtual_address" }, dump: { value: true } }, columns: { file: { from: ["Output File"], type: "text" } }, distinct: ["file"] },
        ],
        ifEmpty: "Nothing was extracted. No such file is known, or none of its pages is in memory.",
      },
      mac: {
        routes: [],
        unsupported: "Volatility cannot extract files on macOS.",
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
