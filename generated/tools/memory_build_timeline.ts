// Generated from specs/triage/memory_build_timeline.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path().optional(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Rows, findings or whole results. An item {result_id} stands for all of that result. */
  results: argument.list(argument.map(argument.any())).optional(),
  /** An earlier result, read whole on the server. */
  result_id: argument.text({ max: 200 }).optional(),
  /** Of the image, only these, such as pslist and cmdscan. */
  plugins: argument.list(argument.text(), { min: 1, max: 32 }).optional(),
  /** Earliest time wanted, such as 2024-05-01T00:00:00Z. */
  since: argument.text({ max: 64 }).optional(),
  /** Latest time wanted. */
  until: argument.text({ max: 64 }).optional(),
  /** For kernel log lines that have no timestamp. */
  boot_time: argument.text({ max: 64 }).optional(),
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
  /** Rows examined, nested ones included. */
  rows_read: result.integer(),
}));
const row = once(() => z.object({
  /** ISO 8601, in UTC. */
  time: result.text(),
  /** The field that held it. */
  field: result.text(),
  /** The plugin, result_id or argument that gave the row. */
  source: result.text(),
  /** The row's process. */
  pid: result.pid().optional(),
  /** The row's name. */
  name: result.text().optional(),
  /** The start of its summary, command, path or text. */
  detail: result.text().optional(),
  /** The time named no zone, and was read as UTC. */
  zone_assumed: result.bool().optional(),
}));

export type MemoryBuildTimelineInput = z.output<ReturnType<typeof input>>;
export type MemoryBuildTimelineRow = z.input<ReturnType<typeof row>>;
export type MemoryBuildTimelineOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemoryBuildTimelineRow> };
export type MemoryBuildTimelineHandler<Host extends AnyHost> = Handler<MemoryBuildTimelineInput, MemoryBuildTimelineOutput, Context<Host, "image" | "none">>;

export const tool: Tool = {
  name: "memory_build_timeline",
  toolset: "triage",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 400000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["image", "none"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [{ rule: "at least one", noun: "results", among: [["image_path"], ["results"], ["result_id"]] }],
  confinedPaths: [["image_path"]],
  redactions: [{ path: ["rows", "*", "detail"] }],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
