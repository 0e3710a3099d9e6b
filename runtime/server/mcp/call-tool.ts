// One tools/call request: its progress, its cancellation, and its turning into a job.

import { type CallToolResult, ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";
import { limits } from "../../../generated/limits";
import { asToolError } from "../../support/errors";
import { Job, type Progress, type Reply } from "../jobs";
import type { Delivery, Pipeline } from "../pipeline";
import type { Artifact, Artifacts } from "../results";
import type { ServerState } from "../state";

// Fits a reply within --max-reply by moving its largest fields to artifacts.

type Json = Record<string, unknown>;

const PREVIEW_CHARACTERS = 2000;
const MOST_CUTS = 8;
const NOTICE = "Too large for one reply: each field in overflow is cut here, and whole in its artifact.";
const ENVELOPE = ["overflow", "complete", "result_id", "next_cursor"];

const sizeOf = (value: unknown): number => JSON.stringify(value)?.length ?? 0;
const isContainer = (value: unknown): value is Json => typeof value === "object" && value !== null;

interface Slot {
  readonly holder: Json;
  readonly path: readonly string[];
  readonly key: string;
}

function largestKey(holder: Json): string | undefined {
  let best: { key: string; size: number } | undefined;
  for (const [key, value] of Object.entries(holder)) {
    const size = "overflow" in holder && ENVELOPE.includes(key) ? 0 : sizeOf(value);
    if (size > (best?.size ?? 0)) best = { key, size };
  }
  return best?.key;
}

/** Descends while one member is most of its parent. Rows are never dropped, since a cursor counts them. */
function largestSlot(holder: Json, path: readonly string[] = []): Slot | undefined {
  const key = largestKey(holder);
  if (key === undefined) return undefined;
  const slot = { holder, key, path: [...path, key] };
  const value = holder[key];
  const inner = isContainer(value) ? largestKey(value) : undefined;
  if (!isContainer(value) || inner === undefined) return slot;
  const mustKeep = key === "rows" || path.at(-1) === "rows" || "rows" in value;
  return mustKeep || sizeOf(value[inner]) * 2 > sizeOf(value) ? largestSlot(value, slot.path) : slot;
}

function previewOf(value: unknown, room: number): unknown {
  // An escaped character takes up to six, and an even cut keeps hex whole.
  if (typeof value === "string") {
    const head = value.slice(0, room);
    return head.slice(0, Math.floor((head.length * room) / Math.max(room, sizeOf(head)) / 2) * 2).toWellFormed();
  }
  if (!isContainer(value)) return value;
  let left = room;
  const kept = Object.entries(value).filter((entry) => {
    if (left >= 0) left -= sizeOf(entry);
    return left >= 0;
  });
  return Array.isArray(value) ? kept.map(([, item]) => item) : Object.fromEntries(kept);
}

function store(artifacts: Artifacts, name: string, value: unknown, isHex: boolean): Artifact {
  if (typeof value !== "string")
    return artifacts.addBytes(`${name}.json`, "application/json", Buffer.from(JSON.stringify(value)));
  if (isHex) return artifacts.addBytes(`${name}.bin`, "application/octet-stream", Uint8Array.fromHex(value));
  return artifacts.addBytes(`${name}.txt`, "text/plain", Buffer.from(value));
}

function fitReply(whole: Json, maxReply: number, artifacts: Artifacts, byteFields: readonly string[]): Json {
  if (sizeOf(whole) <= maxReply) return whole;
  const overflow: { field: string; uri: string; size: number }[] = [];
  const move = (field: string, value: unknown): void => {
    const { uri, file } = store(artifacts, field || "result", value, byteFields.includes(field));
    overflow.push({ field, uri, size: file.size });
  };
  const warnings = [...(Array.isArray(whole.warnings) ? whole.warnings : []), NOTICE];
  const reply: Json = { ...structuredClone(whole), complete: false, warnings, overflow };
  const room = Math.min(PREVIEW_CHARACTERS, Math.floor(maxReply / 8));
  while (overflow.length < MOST_CUTS) {
    const slot = largestSlot(reply);
    if (!slot || sizeOf(slot.holder[slot.key]) <= 2 * room) break;
    move(slot.path.join("."), slot.holder[slot.key]);
    slot.holder[slot.key] = previewOf(slot.holder[slot.key], room);
    if (sizeOf(reply) <= maxReply) return reply;
  }
  // No few fields are to blame, so the whole result moves.
  for (const { uri } of overflow.splice(0)) artifacts.release(uri);
  move("", whole);
  const { result_id, next_cursor } = whole;
  return {
    result_id,
    next_cursor,
    complete: false,
    warnings: ["The whole result is in the artifact under overflow."],
    overflow,
  };
}

const PROGRESS_INTERVAL_MS = 100;

interface ToolRequest {
  readonly name: string;
  readonly input: unknown;
  readonly signal: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
}

const firstPage =
  ({ results, artifacts, settings }: ServerState): Delivery<Reply> =>
  async ({ tool, input, fields, rows, resultId, complete, warnings }) => {
    const limit = typeof input.limit === "number" ? input.limit : undefined;
    const taken = rows ? JSON.stringify([fields, warnings]).length : 0;
    const columns = Object.keys(tool.row?.shape ?? {});
    const page = rows && results.page(results.add({ rows, complete, columns }, resultId), limit, taken);
    const reply = fitReply({ ...fields, ...page, complete, warnings }, settings.maxReply, artifacts, tool.byteFields);
    return { value: reply, sha256: Bun.SHA256.hash(JSON.stringify(reply), "hex") };
  };

/** MCP wants progress to rise with each notification. */
function throttled(send: (progress: Progress) => void): (progress: Progress) => void {
  let last = { done: -1, time: -Infinity };
  return (progress) => {
    const time = performance.now();
    if (progress.done <= last.done || time - last.time < PROGRESS_INTERVAL_MS) return;
    last = { done: progress.done, time };
    send(progress);
  };
}

async function reply(pipeline: Pipeline, request: ToolRequest, jobAfterMs: number): Promise<Reply> {
  const admitted = pipeline.admit(request.name, request.input, "mcp");
  const job = new Job(request.name, (supervision) => admitted.run(supervision, firstPage(pipeline.state)));
  if (admitted.input.background !== true) {
    job.listener = request.onProgress && throttled(request.onProgress);
    await job.wait(jobAfterMs, AbortSignal.any([request.signal, job.detached]));
    job.listener = undefined;
    if (request.signal.aborted) {
      job.cancel();
      await job.ended;
    }
    if (job.error) throw job.error;
    if (job.result && !job.detached.aborted) return job.result;
  }
  pipeline.state.jobs.keep(job);
  const warnings = ["The call goes on as a job; memory_get_job gives its result."];
  return { job_id: job.id, state: "running", complete: false, warnings };
}

export async function callTool(
  pipeline: Pipeline,
  request: ToolRequest,
  jobAfterMs = limits.job_after,
): Promise<CallToolResult> {
  try {
    const structuredContent = await reply(pipeline, request, jobAfterMs);
    return { content: [{ type: "text", text: JSON.stringify(structuredContent) }], structuredContent };
  } catch (error) {
    const { message } = asToolError(error);
    // The protocol keeps `isError` for the failures of a tool that exists.
    if (!pipeline.knows(request.name)) throw new McpError(ErrorCode.InvalidParams, message);
    const { maxReply } = pipeline.state.settings;
    // The end of a message holds the next step, so the middle goes.
    const half = Math.floor(maxReply / 2) - 1;
    const text =
      message.length > maxReply ? `${message.slice(0, half)}…${message.slice(-half)}`.toWellFormed() : message;
    return { isError: true, content: [{ type: "text", text }] };
  }
}
