// Generated from specs/image/memory_query.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path().optional(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** One SELECT. */
  sql: argument.text({ max: 65536 }).optional(),
  /** Table name to result_id. */
  results: argument.map(argument.text({ max: 200 }), { max: 64 }).optional(),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
  /** Confirms that the result may hold secrets. */
  allow_sensitive: argument.bool().optional(),
}));
const output = once(() => z.object({}));
const row = once(() => z.looseObject({}));

export type MemoryQueryInput = z.output<ReturnType<typeof input>>;
export type MemoryQueryRow = z.input<ReturnType<typeof row>>;
export type MemoryQueryOutput = { rows: Rows<MemoryQueryRow> };
export type MemoryQueryHandler<Host extends AnyHost> = Handler<MemoryQueryInput, MemoryQueryOutput, Context<Host, "image" | "none">>;

export const tool: Tool = {
  name: "memory_query",
  toolset: "image",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 400000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["image", "none"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["image_path"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
