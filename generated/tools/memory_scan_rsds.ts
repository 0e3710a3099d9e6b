// Generated from specs/triage/memory_scan_rsds.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** Always `builtin`. */
  engine: result.text(),
  /** The version of pagewalk. */
  engine_version: result.text(),
  /** The scan that ran. */
  plugin: result.text(),
  /** Always false: each call scans. */
  cached: result.bool(),
  /** Physical memory searched. */
  bytes_scanned: result.integer(),
  /** Tags found that belong to no valid structure. */
  rejected: result.integer(),
}));
const row = once(() => z.object({
  /** Where the record starts. */
  physical_address: result.address(),
  /** As linked, so it may hold folders. */
  pdb_name: result.text(),
  /** 32 hex digits, as a symbol server spells them. */
  guid: result.text(),
  /** The PDB's revision. */
  age: result.integer(),
  /** True for a Windows kernel's PDB. */
  is_kernel: result.bool(),
}));

export type MemoryScanRsdsInput = z.output<ReturnType<typeof input>>;
export type MemoryScanRsdsRow = z.input<ReturnType<typeof row>>;
export type MemoryScanRsdsOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemoryScanRsdsRow> };
export type MemoryScanRsdsHandler<Host extends AnyHost> = Handler<MemoryScanRsdsInput, MemoryScanRsdsOutput, Context<Host, "image">>;

export const tool: Tool = {
  name: "memory_scan_rsds",
  toolset: "triage",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 600000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["image"],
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
