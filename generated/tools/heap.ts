// Generated from specs/debug/heap.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid().optional(),
  /** An ELF core or minidump, even compressed. */
  core_path: argument.path().optional(),
  /** The core's program, if it has moved. */
  exe_path: argument.path().optional(),
  /** Folder with its libraries and debug files. */
  sysroot: argument.path().optional(),
  /** Blocks in use, those that nothing reaches, or broken headers and free lists. */
  view: argument.enum(["usage", "leaks", "damage"]).prefault("usage"),
  /** An earlier snapshot_id of this process. Rows are then differences. */
  since: argument.text().optional(),
  /** Describe the block that holds this address. */
  address: argument.address().optional(),
  /** Also read pages that are swapped out. */
  page_in: argument.bool().prefault(false),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The answer in a sentence or two. */
  summary: result.text(),
  /** glibc, or the one that is used in its place. */
  allocator: result.text(),
  /** Other allocators in the process. */
  not_examined: result.list(result.text()).optional(),
  /** Blocks in use. */
  used_blocks: result.integer().optional(),
  /** Their sizes, as malloc_usable_size gives them. */
  used_bytes: result.integer().optional(),
  /** Free memory that the allocator keeps. */
  free_bytes: result.integer().optional(),
  /** Its headers and tables. */
  overhead_bytes: result.integer().optional(),
  /** Direct and indirect. */
  leaked_blocks: result.integer().optional(),
  /** Their sizes. */
  leaked_bytes: result.integer().optional(),
  /** Bytes in RAM, or in the core: blocks, free, stacks, files and other. */
  resident: result.map(result.integer()).optional(),
  /** Of the block at address. */
  state: result.enum(["used", "free", "allocator", "unknown", "outside"]).optional(),
  /** What points to that block. */
  referrers: result.list(result.text()).optional(),
  /** How long the process was paused. */
  held_ms: result.integer().optional(),
  /** For since. */
  snapshot_id: result.text().optional(),
}));
const row = once(() => z.object({
  /** A class, a type, or size and content; or the damage. */
  label: result.text(),
  /** Blocks. */
  count: result.integer(),
  /** Their sizes. */
  bytes: result.integer(),
  /** One of them, as malloc returned it. */
  address: result.address().optional(),
  /** Only other leaks point to an indirect one. possible means that not every root could be read. */
  leak: result.enum(["direct", "indirect", "possible"]).optional(),
  /** The shortest chain of pointers from a variable or a thread. */
  held_by: result.text().optional(),
  /** The block whose overrun would do this damage. */
  block_before: result.address().optional(),
}));

export type HeapInput = z.output<ReturnType<typeof input>>;
export type HeapRow = z.input<ReturnType<typeof row>>;
export type HeapOutput = z.input<ReturnType<typeof output>> & { rows: Rows<HeapRow> };
export type HeapHandler<Host extends AnyHost> = Handler<HeapInput, HeapOutput, Context<Host, "live" | "core">>;

export const tool: Tool = {
  name: "heap",
  toolset: "debug",
  effect: "control",
  baseEffect: "read",
  timeoutMs: 300000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live", "core"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [{ rule: "at most one", noun: "question", among: [["since"], ["address"]] }],
  confinedPaths: [["core_path"], ["exe_path"], ["sysroot"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
