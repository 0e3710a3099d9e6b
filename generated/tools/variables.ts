// Generated from specs/debug/variables.yaml by `bun run generate`. Do not edit.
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
  /** The thread; by default the crashed or current one. */
  tid: argument.pid().optional(),
  /** Index into backtrace's frames; by default the program's own innermost. */
  frame: argument.integer({ max: 4095 }).optional(),
  /** As in C: p->next->id, *p, a[2..5], m["key"], (T *)0x1234, sizeof(T), n * 2 > 5. */
  expression: argument.text({ min: 1, max: 1000 }).optional(),
  /** Levels of members and elements. From 3, each also follows one more pointer. */
  depth: argument.integer({ max: 16 }).prefault(3),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
  /** Confirms that the result may hold secrets. */
  allow_sensitive: argument.bool().optional(),
  /** Allows downloading symbols. */
  allow_network: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The thread. */
  tid: result.integer().optional(),
  /** The frame's index. */
  frame: result.integer().optional(),
  /** Its function and line. */
  at: result.text().optional(),
}));
const row = once(() => z.object({
  /** The variable or expression. */
  name: result.text(),
  /** Its type. */
  type: result.text(),
  /** The value, members and elements included. */
  text: result.text().optional(),
  /** Where it is, if in memory. */
  address: result.address().optional(),
  /** Why there is no value. */
  missing: result.text().optional(),
  /** Why the value may mislead. */
  note: result.text().optional(),
}));

export type VariablesInput = z.output<ReturnType<typeof input>>;
export type VariablesRow = z.input<ReturnType<typeof row>>;
export type VariablesOutput = z.input<ReturnType<typeof output>> & { rows: Rows<VariablesRow> };
export type VariablesHandler<Host extends AnyHost> = Handler<VariablesInput, VariablesOutput, Context<Host, "live" | "core">>;

export const tool: Tool = {
  name: "variables",
  toolset: "debug",
  effect: "control",
  baseEffect: "read",
  timeoutMs: 60000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live", "core"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["core_path"], ["exe_path"], ["sysroot"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
