// Generated from specs/script/scripts.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A live process; with image_path, one in that Linux image. */
  pid: argument.pid().optional(),
  /** An ELF core or minidump, even compressed. */
  core_path: argument.path().optional(),
  /** The core's program, if it has moved. */
  exe_path: argument.path().optional(),
  /** Folder with its libraries and debug files. */
  sysroot: argument.path().optional(),
  /** A machine's image; without pid, its physical memory. */
  image_path: argument.path().optional(),
  /** What to do. */
  action: argument.enum(["list", "save", "run", "show", "remove"]),
  /** The script, without .lua. */
  name: argument.text({ max: 1024 }).optional(),
  /** For save: Lua source. A first comment is its summary. */
  script: argument.text({ min: 1, max: 1048576 }).optional(),
  /** For save: replace a script of that name. */
  overwrite: argument.bool().optional(),
  /** Whose scripts, if not the target's. */
  program: argument.text({ max: 1024 }).optional(),
  /** Only the scripts for every program. */
  shared: argument.bool().optional(),
  /** For run: the script's table args. */
  args: argument.map(argument.any(), { max: 256 }).optional(),
  /** For run. */
  timeout_seconds: argument.number({ max: 3600 }).prefault(30),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
  /** Confirms that the result may hold secrets. */
  allow_sensitive: argument.bool().optional(),
  /** Allows downloading symbols. */
  allow_network: argument.bool().optional(),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** From show: the source. */
  script: result.text().optional(),
  /** From run: what it returns. */
  result: result.value().optional(),
  /** From run: what it printed. */
  output: result.text().optional(),
}));
const row = once(() => z.object({
  /** The script. */
  name: result.text(),
  /** Whose it is. A shared script has none. */
  program: result.text().optional(),
  /** Its first line, if that is a comment. */
  summary: result.text().optional(),
  /** Its file, which may be edited. */
  path: result.path(),
}));

export type ScriptsInput = z.output<ReturnType<typeof input>>;
export type ScriptsRow = z.input<ReturnType<typeof row>>;
export type ScriptsOutput = z.input<ReturnType<typeof output>> & { rows: Rows<ScriptsRow> };
export type ScriptsHandler<Host extends AnyHost> = Handler<ScriptsInput, ScriptsOutput, Context<Host, "none" | "live" | "core" | "image_memory">>;

export const tool: Tool = {
  name: "scripts",
  toolset: "script",
  effect: "exec",
  baseEffect: "read",
  timeoutMs: 3660000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none", "live", "core", "image_memory"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [{ rule: "at most one", noun: "owner", among: [["shared"], ["program"]] }],
  confinedPaths: [["core_path"], ["exe_path"], ["sysroot"], ["image_path"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
