// Generated from specs/debug/core_dump.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid(),
  /** Also read skipped pages. This grows the process. */
  page_in: argument.bool().optional(),
  /** Paths or names of earlier cores to delete first, for room. */
  delete_cores: argument.list(argument.text({ max: 4096 }), { max: 1000 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The file, in pagewalk's home folder. Pass it as core_path. */
  path: result.path(),
  /** The same file as an artifact. */
  uri: result.text(),
  /** In bytes, holes included. */
  size: result.integer(),
  /** Hash of the file. */
  sha256: result.text(),
  /** Threads saved. */
  thread_count: result.integer(),
}));

export type CoreDumpInput = z.output<ReturnType<typeof input>>;
export type CoreDumpOutput = z.input<ReturnType<typeof output>>;
export type CoreDumpHandler<Host extends AnyHost> = Handler<CoreDumpInput, CoreDumpOutput, Context<Host, "live">>;

export const tool: Tool = {
  name: "core_dump",
  toolset: "debug",
  effect: "control",
  baseEffect: "read",
  timeoutMs: 900000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
