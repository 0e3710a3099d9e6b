// Generated from specs/core/memory_release_result.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A next_cursor or result_id. */
  cursor: argument.text({ max: 200 }).optional(),
  /** An artifact. */
  uri: argument.text({ max: 200 }).optional(),
  /** A search. */
  search_id: argument.text({ max: 200 }).optional(),
}));
const output = once(() => z.object({
  /** False if nothing of that name was held. */
  released: result.bool(),
}));

export type MemoryReleaseResultInput = z.output<ReturnType<typeof input>>;
export type MemoryReleaseResultOutput = z.input<ReturnType<typeof output>>;
export type MemoryReleaseResultHandler<Host extends AnyHost> = Handler<MemoryReleaseResultInput, MemoryReleaseResultOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "memory_release_result",
  toolset: "core",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 10000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none"],
  needsSession: true,
  backend: { kind: "handler" },
  choices: [{ rule: "at least one", noun: "result", among: [["cursor"], ["uri"], ["search_id"]] }],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
