// Generated from specs/triage/memory_get_command_history.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";
import { resultPluginSource, resultSeverity } from "../types";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Only the commands of this process. */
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
  /** Where the rows came from. */
  sources: result.list(resultPluginSource()),
}));
const row = once(() => z.object({
  /** The process, or the shell or console that holds the history. */
  pid: result.integer(),
  /** Its name. */
  name: result.text().optional(),
  /** Where the command was found. */
  source: result.enum(["history", "command_line"]),
  /** The command. */
  command_line: result.text(),
  /** When it was entered. */
  time: result.text().optional(),
  /** Its place in the shell's history. */
  number: result.integer().optional(),
  /** Read from the history file, not typed in this shell. */
  from_file: result.bool().optional(),
  /** Only if it is suspicious. */
  severity: resultSeverity().optional(),
  /** What it seems to do. */
  reason: result.text().optional(),
}));

export type MemoryGetCommandHistoryInput = z.output<ReturnType<typeof input>>;
export type MemoryGetCommandHistoryRow = z.input<ReturnType<typeof row>>;
export type MemoryGetCommandHistoryOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemoryGetCommandHistoryRow> };
export type MemoryGetCommandHistoryHandler<Host extends AnyHost> = Handler<MemoryGetCommandHistoryInput, MemoryGetCommandHistoryOutput, Context<Host, "image">>;

export const tool: Tool = {
  name: "memory_get_command_history",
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
  redactions: [{ path: ["rows", "*", "command_line"] }],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
