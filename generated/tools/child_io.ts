// Generated from specs/live/child_io.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { resultChildState } from "../types";

const input = once(() => z.strictObject({
  /** A pid from run. */
  pid: argument.pid(),
  /** Text for its stdin. No newline is added. */
  input: argument.text({ max: 1048576 }).optional(),
  /** End its stdin after the input. */
  close_stdin: argument.bool().prefault(false),
  /** A signal to send, such as SIGTERM or 15. Windows has only TERM, KILL and CONT. */
  signal: argument.text({ max: 32 }).optional(),
  /** Exact text to wait for in new stdout or stderr. */
  wait_for: argument.text({ min: 1, max: 4096 }).optional(),
  /** Longest wait. Default 10 with wait_for, otherwise 0.2. */
  wait_seconds: argument.number({ max: 40 }).optional(),
}));
const output = once(() => z.object({
  /** New output, as UTF-8. */
  stdout: result.text(),
  /** With tty, stdout is the whole screen as it looks now. */
  screen: result.bool().optional(),
  /** New error output. */
  stderr: result.text(),
  /** stopped means attached or stopped by a signal. */
  state: resultChildState(),
  /** If it exited by itself. */
  exit_code: result.integer().optional(),
  /** The signal or Windows exception that ended it. */
  signal: result.text().optional(),
  /** Whether wait_for appeared. It may lie in output still to be read. */
  matched: result.bool().optional(),
  /** More output is waiting. */
  more: result.bool(),
  /** Output lost before this because the buffer was full. */
  dropped_bytes: result.integer().optional(),
  /** Input queued until the program reads. */
  pending_input_bytes: result.integer().optional(),
}));

export type ChildIoInput = z.output<ReturnType<typeof input>>;
export type ChildIoOutput = z.input<ReturnType<typeof output>>;
export type ChildIoHandler<Host extends AnyHost> = Handler<ChildIoInput, ChildIoOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "child_io",
  toolset: "live",
  effect: "control",
  baseEffect: "read",
  timeoutMs: 44000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none"],
  needsSession: true,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
