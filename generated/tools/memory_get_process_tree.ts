// Generated from specs/triage/memory_get_process_tree.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";
import { resultPluginSource } from "../types";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Only this process and its descendants. */
  pid: argument.pid().optional(),
  /** Engine to try first. */
  engine: argument.enum(["auto", "builtin", "rust", "vol3"]).prefault("auto"),
  /** Let another engine do what that one cannot. */
  allow_fallback: argument.bool().prefault(true),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** Where the rows came from. */
  sources: result.list(resultPluginSource()),
}));
const row = once(() => z.object({
  /** Process id. */
  pid: result.integer(),
  /** Parent's id. */
  ppid: result.integer().optional(),
  /** Name, which the kernel may cut. */
  name: result.text().optional(),
  /** 0 at the top of a tree. */
  depth: result.integer(),
  /** When it started. */
  create_time: result.text().optional(),
  /** When it exited. */
  exit_time: result.text().optional(),
  /** Why it is at the top though it names a parent. The first two are normal on Windows. */
  detached: result.enum(["parent_missing", "pid_reused", "cycle"]).optional(),
}));

export type MemoryGetProcessTreeInput = z.output<ReturnType<typeof input>>;
export type MemoryGetProcessTreeRow = z.input<ReturnType<typeof row>>;
export type MemoryGetProcessTreeOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemoryGetProcessTreeRow> };
export type MemoryGetProcessTreeHandler<Host extends AnyHost> = Handler<MemoryGetProcessTreeInput, MemoryGetProcessTreeOutput, Context<Host, "image">>;

export const tool: Tool = {
  name: "memory_get_process_tree",
  toolset: "triage",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 1800000,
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
