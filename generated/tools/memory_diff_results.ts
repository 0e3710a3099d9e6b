// Generated from specs/triage/memory_diff_results.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** The earlier rows, findings or whole result. */
  before: argument.list(argument.map(argument.any())).optional(),
  /** The later ones. */
  after: argument.list(argument.map(argument.any())).optional(),
  /** In place of before. */
  before_result_id: argument.text({ max: 200 }).optional(),
  /** In place of after. */
  after_result_id: argument.text({ max: 200 }).optional(),
  /** Fields that identify a row, such as pid, offset or name. By default the whole row does. */
  identity_fields: argument.list(argument.text(), { max: 32 }).optional(),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** Rows only in after. */
  added: result.integer(),
  /** Rows only in before. */
  removed: result.integer(),
  /** Rows with the same identity and other contents. */
  changed: result.integer(),
  /** Rows in both. */
  unchanged: result.integer(),
}));
const row = once(() => z.object({
  /** What became of the row. */
  change: result.enum(["added", "removed", "changed"]),
  /** The earlier row. */
  before: result.map(result.any()).optional(),
  /** The later row. */
  after: result.map(result.any()).optional(),
  /** Fields that differ. */
  changed_fields: result.list(result.text()).optional(),
}));

export type MemoryDiffResultsInput = z.output<ReturnType<typeof input>>;
export type MemoryDiffResultsRow = z.input<ReturnType<typeof row>>;
export type MemoryDiffResultsOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemoryDiffResultsRow> };
export type MemoryDiffResultsHandler<Host extends AnyHost> = Handler<MemoryDiffResultsInput, MemoryDiffResultsOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "memory_diff_results",
  toolset: "triage",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 400000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [{ rule: "exactly one", noun: "earlier rows", among: [["before"], ["before_result_id"]] }, { rule: "exactly one", noun: "later rows", among: [["after"], ["after_result_id"]] }],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
