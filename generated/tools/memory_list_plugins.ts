// Generated from specs/image/memory_list_plugins.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path().optional(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Only those for this system. */
  os: argument.enum(["windows", "linux", "mac"]).optional(),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The system to which the list was narrowed. */
  os: result.text().optional(),
}));
const row = once(() => z.object({
  /** For memory_run_plugin. */
  name: result.text(),
  /** The engines that have it. */
  engines: result.list(result.text()),
  /** The system that it reads, if only one. */
  os: result.text().optional(),
  /** What it does. */
  summary: result.text(),
  /** It returns credentials, so it needs allow_sensitive. */
  sensitive: result.bool().optional(),
  /** Why it cannot run, such as a missing Python package. */
  unavailable: result.text().optional(),
}));

export type MemoryListPluginsInput = z.output<ReturnType<typeof input>>;
export type MemoryListPluginsRow = z.input<ReturnType<typeof row>>;
export type MemoryListPluginsOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemoryListPluginsRow> };
export type MemoryListPluginsHandler<Host extends AnyHost> = Handler<MemoryListPluginsInput, MemoryListPluginsOutput, Context<Host, "image" | "none">>;

export const tool: Tool = {
  name: "memory_list_plugins",
  toolset: "image",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 60000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["image", "none"],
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
