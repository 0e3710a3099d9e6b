// Generated from specs/triage/memory_response_playbook.yaml by `bun run generate`. Do not edit.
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
  /** Findings behind the steps. */
  findings_read: result.integer(),
  /** The worst among them. */
  severity: result.text().optional(),
}));
const row = once(() => z.object({
  /** Order, from 1. */
  step: result.integer(),
  /** Stage of the response. */
  phase: result.enum(["preservation", "validation", "containment", "reporting"]),
  /** What to do. */
  action: result.text(),
  /** Tools that help. */
  tools: result.list(result.text()),
  /** Kinds of finding that call for it. */
  kinds: result.list(result.text()),
  /** Their processes in the image, the first 50. */
  pids: result.list(result.pid()),
  /** Doing it would change a host or a network. */
  needs_approval: result.bool(),
}));

export type MemoryResponsePlaybookInput = z.output<ReturnType<typeof input>>;
export type MemoryResponsePlaybookRow = z.input<ReturnType<typeof row>>;
export type MemoryResponsePlaybookOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemoryResponsePlaybookRow> };
export type MemoryResponsePlaybookHandler<Host extends AnyHost> = Handler<MemoryResponsePlaybookInput, MemoryResponsePlaybookOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "memory_response_playbook",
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
