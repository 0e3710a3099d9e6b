// Generated from specs/live/mem_refine.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** From mem_search or an earlier mem_refine. */
  search_id: argument.text({ max: 64 }),
  /** Which candidates to keep. */
  test: argument.enum(["equals", "changed", "unchanged", "increased", "decreased", "between"]),
  /** For equals: a number, hex or text, as in the search. */
  value: argument.value().optional(),
  /** A float must equal value, not just round to it. */
  exact: argument.bool().optional(),
  /** For between. */
  min: argument.value().optional(),
  /** For between. */
  max: argument.value().optional(),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** For the next mem_refine. */
  search_id: result.text(),
  /** Bytes looked at. */
  bytes_scanned: result.integer(),
  /** Bytes that could not be read. */
  bytes_skipped: result.integer(),
  /** Candidates that could not be read in this step. */
  dropped: result.integer(),
}));
const row = once(() => z.object({
  /** Where the match starts. */
  address: result.address(),
  /** Module that holds it. */
  module: result.text().optional(),
  /** From the base of the module. */
  offset: result.offset().optional(),
  /** Symbol that holds it. */
  symbol: result.text().optional(),
  /** Name of the region, outside modules. */
  region: result.text().optional(),
  /** The value, for a search by type. */
  value: result.value().optional(),
  /** The start of the match as text. */
  text: result.text().optional(),
  /** The start of the match as bytes. */
  hex: result.bytes().optional(),
  /** In a Linux image's physical memory. kernel: no process maps it, so also page cache and free pages. */
  owner: result.enum(["process", "kernel", "unknown"]).optional(),
  /** A process that maps it. */
  pid: result.pid().optional(),
  /** Its address there, or in the kernel's own image. */
  virtual_address: result.address().optional(),
  /** How often the page is mapped, if more than once. */
  mappings: result.integer().optional(),
  /** The first of those mappings. */
  shared_by: result.list(result.record({
    /** Process. */
    pid: result.pid(),
    /** Address in it. */
    virtual_address: result.address(),
  })).optional(),
}));

export type MemRefineInput = z.output<ReturnType<typeof input>>;
export type MemRefineRow = z.input<ReturnType<typeof row>>;
export type MemRefineOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemRefineRow> };
export type MemRefineHandler<Host extends AnyHost> = Handler<MemRefineInput, MemRefineOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "mem_refine",
  toolset: "live",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 600000,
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
