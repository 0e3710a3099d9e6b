import { z } from "zod";
import { argument, result } from "../../../runtime/codecs";
import { callTool } from "../../../runtime/server/mcp/call-tool";
import { Pipeline } from "../../../runtime/server/pipeline";
import { parseSettings } from "../../../runtime/server/policy";
import { newServerState } from "../../../runtime/server/state";

/** The real pipeline around one made-up tool, for results and timings that no shipped tool gives on demand. */
export function oneTool(run, overrides = {}, flags = {}) {
  const tool = {
    name: "probe",
    toolset: "live",
    effect: "read",
    baseEffect: "read",
    timeoutMs: 30_000,
    gates: [],
    platforms: ["linux"],
    targets: ["none"],
    needsSession: false,
    choices: [],
    confinedPaths: [["core_path"]],
    redactions: [],
    byteFields: [],
    backend: { kind: "handler" },
    input: z.strictObject({
      filter: argument.text().optional(),
      limit: argument.integer().optional(),
      background: argument.bool().optional(),
      core_path: argument.path().optional(),
    }),
    output: z.object({ value: result.any().optional() }),
    ...overrides,
  };
  const state = newServerState(parseSettings(new Map(Object.entries(flags))));
  const pipeline = new Pipeline(
    () => [tool],
    state,
    () => ({ run: async (call) => run(call) }),
  );
  const call = (input = {}, { signal = new AbortController().signal, onProgress, jobAfterMs } = {}) =>
    callTool(pipeline, { name: "probe", input, signal, onProgress }, jobAfterMs);
  return { ...state, pipeline, call };
}

export const ROW = { row: z.object({ id: result.integer(), cell: result.any().optional() }) };

export const untilAborted = (call) =>
  new Promise((_, reject) => call.signal.addEventListener("abort", () => reject(call.signal.reason)));
