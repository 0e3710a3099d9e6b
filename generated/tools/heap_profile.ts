// Generated from specs/instrument/heap_profile.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";
import { resultFrame } from "../types";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid(),
  /** How long to watch. */
  seconds: argument.number({ min: 0.01, max: 600 }).prefault(10),
  /** Frames in a row. Stacks that agree in these share it. */
  max_frames: argument.integer({ min: 1, max: 256 }).prefault(16),
  /** Past about this many live blocks, live figures are sampled. Each costs the process 40 bytes meanwhile. */
  exact_blocks: argument.integer({ min: 50000, max: 20000000 }).prefault(500000),
  /** Also write the two exports as files in pagewalk's home folder. */
  save: argument.bool().optional(),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** Allocated meanwhile, and not freed. */
  live_bytes: result.integer(),
  /** The same in blocks. */
  live_count: result.integer(),
  /** All that was asked for, freed or not. */
  bytes: result.integer(),
  /** Allocations. A realloc frees one block and allocates another. */
  count: result.integer(),
  /** Whether some live figures are estimates. count and bytes never are. */
  sampled: result.bool(),
  /** How long it watched. */
  seconds: result.number(),
  /** Modules whose functions were hooked. */
  allocators: result.list(result.text()),
  /** An artifact with the whole stacks, for go tool pprof. */
  pprof_uri: result.text(),
  /** An artifact of folded stacks by live bytes, for flame graphs. */
  folded_uri: result.text(),
  /** With save. */
  pprof_path: result.path().optional(),
  /** With save. */
  folded_path: result.path().optional(),
}));
const row = once(() => z.object({
  /** Not freed by the end. */
  live_bytes: result.integer(),
  /** The same in blocks. */
  live_count: result.integer(),
  /** Allocated in all. */
  bytes: result.integer(),
  /** Allocations. */
  count: result.integer(),
  /** The innermost frame that is no allocation wrapper or standard library. */
  caller: result.text().optional(),
  /** Its live figures are estimates. */
  sampled: result.bool().optional(),
  /** Why the outer frames could not be found. */
  cut: result.text().optional(),
  /** The stack goes on past max_frames. */
  more_frames: result.bool().optional(),
  /** Innermost first, from the caller of malloc, operator new or Rust's allocator. */
  frames: result.list(resultFrame()),
}));

export type HeapProfileInput = z.output<ReturnType<typeof input>>;
export type HeapProfileRow = z.input<ReturnType<typeof row>>;
export type HeapProfileOutput = z.input<ReturnType<typeof output>> & { rows: Rows<HeapProfileRow> };
export type HeapProfileHandler<Host extends AnyHost> = Handler<HeapProfileInput, HeapProfileOutput, Context<Host, "live">>;

export const tool: Tool = {
  name: "heap_profile",
  toolset: "instrument",
  effect: "write",
  baseEffect: "write",
  timeoutMs: 900000,
  gates: [],
  platforms: ["linux"],
  targets: ["live"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
