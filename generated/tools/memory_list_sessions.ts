// Generated from specs/image/memory_list_sessions.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({}));
const row = once(() => z.object({
  /** For memory_close_session. */
  session_id: result.text(),
  /** With links resolved. */
  image_path: result.path(),
  /** The container. */
  format: result.text(),
  /** Bytes in the file. */
  size: result.integer(),
  /** Its system, once known. */
  os: result.text().optional(),
  /** The symbol file in use, or else the path that was given. */
  symbols_path: result.path().optional(),
  /** As given to memory_analyze_image. */
  dtb: result.u64().optional(),
  /** As given to memory_analyze_image. */
  kernel_base: result.u64().optional(),
  /** Plugin runs in the cache. */
  cached_runs: result.integer(),
  /** Their size. */
  cached_bytes: result.integer(),
  /** When, in ISO 8601. */
  last_used: result.text(),
  /** The file has changed or gone, so the next call starts anew. */
  changed: result.bool().optional(),
}));

export type MemoryListSessionsInput = z.output<ReturnType<typeof input>>;
export type MemoryListSessionsRow = z.input<ReturnType<typeof row>>;
export type MemoryListSessionsOutput = { rows: Rows<MemoryListSessionsRow> };
export type MemoryListSessionsHandler<Host extends AnyHost> = Handler<MemoryListSessionsInput, MemoryListSessionsOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "memory_list_sessions",
  toolset: "image",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 60000,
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
  get row() { return row(); },
};
