// Generated from specs/image/memory_run_plugin.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Such as pslist, filescan or linux.proc.Maps, in any letter case. */
  plugin: argument.text({ min: 1, max: 200 }),
  /** Typed parameters, such as {"pid": 4}; see memory_describe_plugin. */
  params: argument.map(argument.any(), { max: 64 }).optional(),
  /** The same as command-line words, such as ["--pid", "4"]. */
  args: argument.list(argument.text({ max: 65536 }), { max: 1024 }).optional(),
  /** rust is memoxide; vol3 is Volatility 3. */
  engine: argument.enum(["auto", "builtin", "rust", "vol3"]).prefault("auto"),
  /** Let another engine answer if the first cannot. */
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
  /** The engine that gave the rows. */
  engine: result.text(),
  /** Its version. */
  engine_version: result.text().optional(),
  /** That engine's canonical name for what ran. */
  plugin: result.text(),
  /** Whether an earlier run gave the rows. */
  cached: result.bool(),
  /** Why an engine before this one was passed over. */
  fallback_reason: result.text().optional(),
  /** Files that the plugin extracted. */
  artifacts: result.list(result.record({
    /** The plugin's name for it. */
    name: result.text(),
    /** For memory_read_artifact. */
    uri: result.text(),
    /** Bytes. */
    size: result.integer(),
    /** Of its content. */
    sha256: result.text(),
  })).optional(),
}));
const row = once(() => z.looseObject({}));

export type MemoryRunPluginInput = z.output<ReturnType<typeof input>>;
export type MemoryRunPluginRow = z.input<ReturnType<typeof row>>;
export type MemoryRunPluginOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemoryRunPluginRow> };
export type MemoryRunPluginHandler<Host extends AnyHost> = Handler<MemoryRunPluginInput, MemoryRunPluginOutput, Context<Host, "image">>;

export const tool: Tool = {
  name: "memory_run_plugin",
  toolset: "image",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 400000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["image"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["image_path"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
