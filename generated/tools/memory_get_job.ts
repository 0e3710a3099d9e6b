// Generated from specs/core/memory_get_job.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { resultJobState, resultJobProgress } from "../types";

const input = once(() => z.strictObject({
  /** From the call that became a job. */
  job_id: argument.text({ max: 200 }),
  /** How long to wait for the job to end. */
  wait_seconds: argument.number({ max: 40 }).prefault(10),
}));
const output = once(() => z.object({
  /** The job. */
  job_id: result.text(),
  /** The tool that it runs. */
  tool: result.text(),
  /** Where it stands. */
  state: resultJobState(),
  /** How far a running job has come. */
  progress: resultJobProgress().optional(),
  /** What the tool returned. */
  result: result.map(result.any()).optional(),
  /** Why it failed. */
  error: result.text().optional(),
}));

export type MemoryGetJobInput = z.output<ReturnType<typeof input>>;
export type MemoryGetJobOutput = z.input<ReturnType<typeof output>>;
export type MemoryGetJobHandler<Host extends AnyHost> = Handler<MemoryGetJobInput, MemoryGetJobOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "memory_get_job",
  toolset: "core",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 45000,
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
