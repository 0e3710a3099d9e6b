// Generated from specs/debug/backtrace.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";
import { resultFrame } from "../types";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid().optional(),
  /** An ELF core or minidump, even compressed. */
  core_path: argument.path().optional(),
  /** The core's program, if it has moved. */
  exe_path: argument.path().optional(),
  /** Folder with its libraries and debug files. */
  sysroot: argument.path().optional(),
  /** Only this thread. */
  tid: argument.pid().optional(),
  /** Frames for each thread. */
  max_frames: argument.integer({ min: 1, max: 4096 }).prefault(64),
  /** Add each frame's variables, briefly. */
  locals: argument.bool().prefault(false),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
  /** Confirms that the result may hold secrets. */
  allow_sensitive: argument.bool().optional(),
  /** Allows downloading symbols. */
  allow_network: argument.bool().optional(),
}));
const output = once(() => z.object({}));
const row = once(() => z.object({
  /** The first thread with this stack. */
  tid: result.integer().optional(),
  /** That thread's name. */
  name: result.text().optional(),
  /** Threads or goroutines with this stack. */
  count: result.integer(),
  /** The threads. */
  tids: result.list(result.integer()).optional(),
  /** The goroutines. */
  goroutines: result.list(result.integer()).optional(),
  /** Their state. */
  waits_on: result.text().optional(),
  /** Their go statement. */
  created_by: result.text().optional(),
  /** It holds Python's global interpreter lock. */
  holds_gil: result.bool().optional(),
  /** Innermost first. */
  frames: result.list(resultFrame()),
  /** Why the stack ends early. */
  cut: result.text().optional(),
}));

export type BacktraceInput = z.output<ReturnType<typeof input>>;
export type BacktraceRow = z.input<ReturnType<typeof row>>;
export type BacktraceOutput = { rows: Rows<BacktraceRow> };
export type BacktraceHandler<Host extends AnyHost> = Handler<BacktraceInput, BacktraceOutput, Context<Host, "live" | "core">>;

export const tool: Tool = {
  name: "backtrace",
  toolset: "debug",
  effect: "control",
  baseEffect: "read",
  timeoutMs: 60000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live", "core"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["core_path"], ["exe_path"], ["sysroot"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
