// Generated from specs/live/run.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { resultChildState } from "../types";

const input = once(() => z.strictObject({
  /** A path, or a name to find on PATH. */
  command: argument.text({ min: 1, max: 4096 }),
  /** Its arguments. */
  args: argument.list(argument.text(), { max: 4096 }).optional(),
  /** Working folder. Default is the server's. */
  cwd: argument.path().optional(),
  /** Variables added to the server's environment. */
  env: argument.map(argument.text(), { max: 1024 }).optional(),
  /** Leave it attached and stopped at its entry point, with libraries loaded. detach lets it run; on Windows, SIGCONT. */
  stop_at_entry: argument.bool().prefault(false),
  /** Attach, and trace its children too, with its breakpoints. */
  follow_forks: argument.bool().prefault(false),
  /** Make stdout a raw terminal, so that each line arrives when printed. false makes it a pipe. */
  terminal: argument.bool().prefault(true),
  /** A controlling terminal on all three streams, for top, a shell or a REPL. Input \u0003 is Ctrl-C. */
  tty: argument.bool().prefault(false),
}));
const output = once(() => z.object({
  /** The new process. */
  pid: result.pid(),
  /** What it is doing now. */
  state: resultChildState(),
  /** If it has already exited. */
  exit_code: result.integer().optional(),
  /** If a signal has already ended it. */
  signal: result.text().optional(),
}));

export type RunInput = z.output<ReturnType<typeof input>>;
export type RunOutput = z.input<ReturnType<typeof output>>;
export type RunHandler<Host extends AnyHost> = Handler<RunInput, RunOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "run",
  toolset: "live",
  effect: "exec",
  baseEffect: "exec",
  timeoutMs: 20000,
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
