// Generated from specs/debug/valgrind_run.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";
import { resultLeakTotal, resultValgrindStack } from "../types";

const input = once(() => z.strictObject({
  /** A path, or a name to find on PATH. */
  command: argument.text({ min: 1, max: 4096 }),
  /** Its arguments. */
  args: argument.list(argument.text(), { max: 4096 }).optional(),
  /** memcheck finds bad accesses and leaks; helgrind and drd, races; massif, the heap peak. */
  tool: argument.enum(["memcheck", "helgrind", "drd", "massif"]).prefault("memcheck"),
  /** For valgrind, such as --track-origins=yes or --trace-children=yes. */
  flags: argument.list(argument.text(), { max: 256 }).optional(),
  /** Then it is ended, and its findings kept. */
  timeout_seconds: argument.number({ min: 1, max: 86400 }).prefault(300),
  /** Working folder. Default is the server's. */
  cwd: argument.path().optional(),
  /** Variables added to the server's environment. */
  env: argument.map(argument.text(), { max: 1024 }).optional(),
  /** All of its stdin. */
  input: argument.text({ max: 262144 }).optional(),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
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

export type ValgrindRunInput = z.output<ReturnType<typeof input>>;
export type ValgrindRunRow = z.input<ReturnType<typeof row>>;
export type ValgrindRunOutput = z.input<ReturnType<typeof output>> & { rows: Rows<ValgrindRunRow> };
export type ValgrindRunHandler<Host extends AnyHost> = Handler<ValgrindRunInput, ValgrindRunOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "valgrind_run",
  toolset: "debug",
  effect: "exec",
  baseEffect: "exec",
  timeoutMs: 86460000,
  gates: [],
  platforms: ["linux"],
  targets: ["none"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
