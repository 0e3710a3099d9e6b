// Generated from specs/image/memory_full_triage.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { resultSeverity, resultFinding, resultCheckReport } from "../types";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Engine to try first. */
  engine: argument.enum(["auto", "builtin", "rust", "vol3"]).prefault("auto"),
  /** Let another engine do what that one cannot. */
  allow_fallback: argument.bool().prefault(true),
  /** Most findings in this reply. */
  limit: argument.integer({ min: 1, max: 10000 }).prefault(50),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
  /** Show secrets unredacted. */
  allow_sensitive: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** windows, linux or mac. */
  os: result.text(),
  /** With --case: an earlier run gave this answer. */
  cached: result.bool().optional(),
  /** Those of medium severity or above, told together. Other suspects are only in findings. */
  processes_with_several_findings: result.list(result.record({
    /** The process. */
    pid: result.integer(),
    /** Its name. */
    name: result.text().optional(),
    /** Of its worst finding. */
    severity: resultSeverity(),
    /** Of its findings. */
    kinds: result.list(result.text()),
    /** All that speaks against it. */
    summary: result.text(),
  })).optional(),
  /** Worst first. */
  findings: result.list(resultFinding()),
  /** Findings in all. */
  total: result.integer(),
  /** How many there are of each severity. */
  severities: result.map(result.integer()),
  /** Names all the findings, for the evidence tools. */
  result_id: result.text(),
  /** For memory_get_result_page, when there are more findings. */
  next_cursor: result.text().optional(),
  /** Every check that applies to this system. */
  checks: result.list(resultCheckReport()),
  /** What these checks cannot find. */
  not_seen: result.list(result.text()),
}));

export type MemoryFullTriageInput = z.output<ReturnType<typeof input>>;
export type MemoryFullTriageOutput = z.input<ReturnType<typeof output>>;
export type MemoryFullTriageHandler<Host extends AnyHost> = Handler<MemoryFullTriageInput, MemoryFullTriageOutput, Context<Host, "image">>;

export const tool: Tool = {
  name: "memory_full_triage",
  toolset: "image",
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
  redactions: [{ path: ["findings", "*", "evidence", "command_line"] }],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
