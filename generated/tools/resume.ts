// Generated from specs/debug/resume.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { resultFrame } from "../types";

const input = once(() => z.strictObject({
  /** Process id. */
  pid: argument.pid(),
  /** step runs to the next source line, entering calls; next passes over them; finish runs until the function returns; interrupt stops it now. */
  mode: argument.enum(["continue", "step", "next", "finish", "instruction", "interrupt"]).prefault("continue"),
  /** Thread to step. Default is that of the last stop. */
  tid: argument.pid().optional(),
  /** Longest wait for a stop. */
  wait_seconds: argument.number({ max: 40 }).prefault(10),
  /** From now on, do not stop at faults that the program handles, as a JVM does. */
  pass_faults: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** What the process is doing. */
  state: result.enum(["stopped", "running", "exited"]),
  /** Why it stopped or ended. */
  reason: result.enum(["breakpoint", "watchpoint", "signal", "step", "interrupt", "entry", "exec", "thread_exit", "exit"]).optional(),
  /** With follow_forks, the process that stopped. Inspect that one. */
  pid: result.pid().optional(),
  /** The thread that stopped. */
  tid: result.pid().optional(),
  /** The signal that stopped or ended it. */
  signal: result.text().optional(),
  /** The program has a handler for this fault, and may survive it. */
  handled: result.bool().optional(),
  /** The memory that could not be accessed. */
  fault_address: result.address().optional(),
  /** If it exited by itself. */
  exit_code: result.integer().optional(),
  /** The breakpoint or watchpoint hit. */
  breakpoint_id: result.integer().optional(),
  /** The watched bytes as last seen. */
  old_value: result.u64().optional(),
  /** The watched bytes now. */
  new_value: result.u64().optional(),
  /** After finish, rax. A floating-point result is in xmm0. */
  return_value: result.u64().optional(),
  /** Innermost first; after a step, mostly one or two. At a watchpoint, from the instruction that set it off. */
  frames: result.list(resultFrame()).optional(),
  /** Text of the first frame's line. */
  source: result.text().optional(),
  /** After a step, variables with new values, or the arguments of a function entered. */
  changed: result.map(result.text()).optional(),
}));

export type ResumeInput = z.output<ReturnType<typeof input>>;
export type ResumeOutput = z.input<ReturnType<typeof output>>;
export type ResumeHandler<Host extends AnyHost> = Handler<ResumeInput, ResumeOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "resume",
  toolset: "debug",
  effect: "control",
  baseEffect: "control",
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
};
