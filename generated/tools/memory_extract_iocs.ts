// Generated from specs/triage/memory_extract_iocs.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** Rows, findings or whole results. An item {result_id} stands for all of that result. */
  results: argument.list(argument.map(argument.any())).optional(),
  /** An earlier result, read whole on the server. */
  result_id: argument.text({ max: 200 }).optional(),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** Rows examined, nested ones included. */
  rows_read: result.integer(),
}));
const row = once(() => z.object({
  /** Kind of indicator. */
  type: result.enum(["ip", "url", "domain", "hash", "port", "pid"]),
  /** The indicator. */
  value: result.text(),
  /** Rows that hold it. */
  count: result.integer(),
  /** The field in which it was first seen. */
  field: result.text(),
  /** The plugin, result_id or argument in which it was first seen. */
  source: result.text(),
  /** The first ten processes whose rows hold it. */
  pids: result.list(result.pid()),
}));

export type MemoryExtractIocsInput = z.output<ReturnType<typeof input>>;
export type MemoryExtractIocsRow = z.input<ReturnType<typeof row>>;
export type MemoryExtractIocsOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemoryExtractIocsRow> };
export type MemoryExtractIocsHandler<Host extends AnyHost> = Handler<MemoryExtractIocsInput, MemoryExtractIocsOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "memory_extract_iocs",
  toolset: "triage",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 400000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [{ rule: "at least one", noun: "results", among: [["results"], ["result_id"]] }],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
