// Generated from specs/instrument/hook_read.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";
import { resultHookState } from "../types";

const input = once(() => z.strictObject({
  /** Process id. */
  pid: argument.pid(),
  /** Default is every hook of the process. */
  hook_id: argument.integer().optional(),
  /** Rows to take. 0 only lists the hooks. */
  max_rows: argument.integer({ max: 100000 }).prefault(10000),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Confirms that the result may hold secrets. */
  allow_sensitive: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** Rows made since hook_add. */
  captured: result.integer(),
  /** Calls since hook_add for which there was no room. */
  dropped: result.integer(),
  /** Rows left for the next hook_read. */
  unread: result.integer(),
  /** The hooks that these figures add up. */
  hooks: result.list(resultHookState()),
}));
const row = once(() => z.object({
  /** Orders the rows of all hooks in the process. */
  sequence: result.integer(),
  /** On exit, the newest sequence when the call began. */
  entry_sequence: result.integer().optional(),
  /** The hook. */
  hook_id: result.integer(),
  /** The thread. */
  tid: result.pid(),
  /** UTC, to the microsecond. */
  time: result.text(),
  /** The return address. */
  caller: result.address(),
  /** Its function. */
  caller_name: result.text().optional(),
  /** By name, with debug information. */
  arguments: result.map(result.text()).optional(),
  /** On exit, the result by its type. */
  returned: result.text().optional(),
  /** Whole registers or stack words; a C int is the low 32 bits. */
  args: result.list(result.u64()),
  /** With float_count. */
  floats: result.list(result.value()).optional(),
  /** As they were on entry. */
  entry_values: result.list(result.u64()).optional(),
  /** On exit, the whole of rax. */
  return_value: result.u64().optional(),
  /** On exit, with float_count or float_type. */
  return_float: result.value().optional(),
  /** On exit on Windows, unless 0. An earlier call may have set it. */
  last_error: result.integer().optional(),
  /** From buffer. */
  data: result.bytes().optional(),
  /** The true length, which is more than data holds if it was cut. */
  data_length: result.integer().optional(),
  /** From buffer2. */
  data2: result.bytes().optional(),
  /** Its true length. */
  data2_length: result.integer().optional(),
  /** Which of args, entry_values, data and data2 met a bad pointer. */
  unreadable: result.list(result.text()).optional(),
  /** The exit could not be caught safely, so it has no result or data. */
  entry_only: result.bool().optional(),
}));

export type HookReadInput = z.output<ReturnType<typeof input>>;
export type HookReadRow = z.input<ReturnType<typeof row>>;
export type HookReadOutput = z.input<ReturnType<typeof output>> & { rows: Rows<HookReadRow> };
export type HookReadHandler<Host extends AnyHost> = Handler<HookReadInput, HookReadOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "hook_read",
  toolset: "instrument",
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
  get row() { return row(); },
};
