// Generated from specs/image/memory_close_session.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** From memory_list_sessions. */
  session_id: argument.text({ min: 1, max: 100 }).optional(),
  /** The image, in place of session_id. */
  image_path: argument.path().optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The session that was closed. */
  session_id: result.text(),
  /** Its image. */
  image_path: result.path(),
  /** Plugin runs that were in its cache. */
  dropped_runs: result.integer(),
}));

export type MemoryCloseSessionInput = z.output<ReturnType<typeof input>>;
export type MemoryCloseSessionOutput = z.input<ReturnType<typeof output>>;
export type MemoryCloseSessionHandler<Host extends AnyHost> = Handler<MemoryCloseSessionInput, MemoryCloseSessionOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "memory_close_session",
  toolset: "image",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 60000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none"],
  needsSession: true,
  backend: { kind: "handler" },
  choices: [{ rule: "exactly one", noun: "session", among: [["session_id"], ["image_path"]] }],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
