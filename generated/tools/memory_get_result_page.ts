// Generated from specs/core/memory_get_result_page.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A next_cursor, or a result_id for the first page. */
  cursor: argument.text({ max: 200 }),
  /** Most rows on this page (default: about 8 KB of them). */
  limit: argument.integer({ min: 1 }).optional(),
}));
const output = once(() => z.object({
  /** One page of rows. */
  rows: result.list(result.map(result.any())),
  /** Rows on all pages. */
  total: result.integer(),
  /** Names all the rows. */
  result_id: result.text(),
  /** Given when there are more rows. */
  next_cursor: result.text().optional(),
}));

export type MemoryGetResultPageInput = z.output<ReturnType<typeof input>>;
export type MemoryGetResultPageOutput = z.input<ReturnType<typeof output>>;
export type MemoryGetResultPageHandler<Host extends AnyHost> = Handler<MemoryGetResultPageInput, MemoryGetResultPageOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "memory_get_result_page",
  toolset: "core",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 30000,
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
