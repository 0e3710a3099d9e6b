// Generated from specs/image/memory_describe_plugin.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path().optional(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Any name that memory_run_plugin takes. */
  plugin: argument.text({ min: 1, max: 200 }),
  /** Settles a partial name, as an image does. */
  os: argument.enum(["windows", "linux", "mac"]).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The canonical name. */
  plugin: result.text(),
  /** What it does. */
  summary: result.text(),
  /** The system that it reads, if only one. */
  os: result.text().optional(),
  /** The engines that have it. */
  engines: result.list(result.text()),
  /** What params and args may hold. */
  parameters: result.list(result.record({
    /** The key in params. */
    name: result.text(),
    /** bool, integer, text, bytes (hex), path or choice. */
    type: result.text(),
    /** Whether it takes several. */
    list: result.bool(),
    /** Whether it must be given. */
    required: result.bool(),
    /** What it means. */
    doc: result.text(),
    /** Its value when left out. */
    default: result.value().optional(),
    /** The words of a choice. */
    choices: result.list(result.text()).optional(),
  })),
  /** A short name's columns. */
  columns: result.list(result.record({
    /** The key in a row. */
    name: result.text(),
    /** Its type. */
    type: result.text(),
    /** What it means. */
    doc: result.text(),
  })).optional(),
  /** The engines' plugins behind a short name. */
  runs: result.list(result.text()).optional(),
  /** Names that it had before. */
  old_names: result.list(result.text()).optional(),
  /** Whether it returns credentials and so needs allow_sensitive. */
  sensitive: result.bool(),
  /** Why it cannot run. */
  unavailable: result.text().optional(),
}));

export type MemoryDescribePluginInput = z.output<ReturnType<typeof input>>;
export type MemoryDescribePluginOutput = z.input<ReturnType<typeof output>>;
export type MemoryDescribePluginHandler<Host extends AnyHost> = Handler<MemoryDescribePluginInput, MemoryDescribePluginOutput, Context<Host, "image" | "none">>;

export const tool: Tool = {
  name: "memory_describe_plugin",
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
};
