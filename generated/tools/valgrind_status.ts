// Generated from specs/debug/valgrind_status.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";
import { resultJobState, resultLeakTotal, resultValgrindStack } from "../types";

const input = once(() => z.strictObject({
  /** From valgrind_run. */
  job_id: argument.text({ max: 200 }),
  /** How long to wait for the run to end. */
  wait_seconds: argument.number({ max: 40 }).prefault(10),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
}));
const output = once(() => z.object({
  /** Where the job stands. */
  state: resultJobState(),
  /** The program. */
  pid: result.pid().optional(),
  /** If it has exited. */
  exit_code: result.integer().optional(),
  /** If a signal ended it. */
  signal: result.text().optional(),
  /** It was ended at timeout_seconds. */
  timed_out: result.bool().optional(),
  /** Totals of the listed leaks, once checked. */
  leak_summary: result.list(resultLeakTotal()).optional(),
  /** massif: the largest heap of any one process. */
  peak_bytes: result.integer().optional(),
  /** The end of the program's output. */
  stdout: result.text().optional(),
  /** The end of its error output. */
  stderr: result.text().optional(),
  /** Remarks from valgrind itself. */
  log: result.text().optional(),
}));
const row = once(() => z.object({
  /** Such as InvalidWrite, Leak_DefinitelyLost, Race, FatalSignal or HeapPeak. */
  kind: result.text(),
  /** The process. */
  pid: result.pid(),
  /** Times seen, which is final once the process ends; for a leak, blocks. */
  count: result.integer(),
  /** With what only these blocks point to. */
  leaked_bytes: result.integer().optional(),
  /** massif: held from this site at the peak. */
  heap_bytes: result.integer().optional(),
  /** The finding. */
  what: result.text(),
  /** Further facts. */
  notes: result.list(result.text()).optional(),
  /** Where it happened, then related places. */
  stacks: result.list(resultValgrindStack()),
}));

export type ValgrindStatusInput = z.output<ReturnType<typeof input>>;
export type ValgrindStatusRow = z.input<ReturnType<typeof row>>;
export type ValgrindStatusOutput = z.input<ReturnType<typeof output>> & { rows: Rows<ValgrindStatusRow> };
export type ValgrindStatusHandler<Host extends AnyHost> = Handler<ValgrindStatusInput, ValgrindStatusOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "valgrind_status",
  toolset: "debug",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 45000,
  gates: [],
  platforms: ["linux"],
  targets: ["none"],
  needsSession: true,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
