// Generated from specs/triage/memory_find_c2_connections.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";
import { resultCheckReport, resultFindingKind, resultSeverity, resultFindingEvidence } from "../types";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Only findings about this process. */
  pid: argument.pid().optional(),
  /** Engine to try first. */
  engine: argument.enum(["auto", "builtin", "rust", "vol3"]).prefault("auto"),
  /** Let another engine do what that one cannot. */
  allow_fallback: argument.bool().prefault(true),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
  /** Show secrets unredacted. */
  allow_sensitive: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** Each check, and whether it could run. */
  checks: result.list(resultCheckReport()),
}));
const row = once(() => z.object({
  /** What was found. */
  kind: resultFindingKind(),
  /** How strongly it suggests an intrusion. */
  severity: resultSeverity(),
  /** The process. */
  pid: result.integer().optional(),
  /** Its name. */
  name: result.text().optional(),
  /** Why it is reported. */
  summary: result.text(),
  /** The facts behind it. */
  evidence: resultFindingEvidence(),
}));

export type MemoryFindC2ConnectionsInput = z.output<ReturnType<typeof input>>;
export type MemoryFindC2ConnectionsRow = z.input<ReturnType<typeof row>>;
export type MemoryFindC2ConnectionsOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemoryFindC2ConnectionsRow> };
export type MemoryFindC2ConnectionsHandler<Host extends AnyHost> = Handler<MemoryFindC2ConnectionsInput, MemoryFindC2ConnectionsOutput, Context<Host, "image">>;

export const tool: Tool = {
  name: "memory_find_c2_connections",
  toolset: "triage",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 1800000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["image"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["image_path"]],
  redactions: [{ path: ["rows", "*", "evidence", "command_line"] }],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
