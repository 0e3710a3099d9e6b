// Generated from specs/debug/breakpoint.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** Process id. */
  pid: argument.pid(),
  /** Default is add with address, otherwise list. */
  action: argument.enum(["add", "remove", "list"]).optional(),
  /** Address, symbol or file.c:42. To watch, also an expression. */
  address: argument.address().optional(),
  /** write and access are hardware watchpoints. */
  kind: argument.enum(["exec", "write", "access"]).prefault("exec"),
  /** Bytes to watch. Default is the type's size, or 4. */
  size: argument.integer({ min: 1, max: 8 }).optional(),
  /** The thread of a watched expression. */
  tid: argument.pid().optional(),
  /** Its frame, as in variables. */
  frame: argument.integer({ max: 4095 }).optional(),
  /** Act only when this expression is not 0. */
  condition: argument.text({ max: 500 }).optional(),
  /** Record and carry on: true for the arguments, or a message with {expr}, {expr:x} and {str(expr)}. */
  log: argument.text({ max: 500 }).optional(),
  /** The one to remove. Or give its address. */
  id: argument.integer().optional(),
  /** First log record to list. Default is to list the newest. */
  from_record: argument.integer({ min: 1 }).optional(),
  /** Log records to list. */
  record_count: argument.integer({ max: 1000 }).prefault(20),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Confirms that the result may hold secrets. */
  allow_sensitive: argument.bool().optional(),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** Of the one added. */
  id: result.integer().optional(),
  /** The one added has no address yet. */
  pending: result.bool().optional(),
  /** From the log, oldest first. */
  records: result.list(result.record({
    /** Counts from 1. */
    number: result.integer(),
    /** The breakpoint. */
    id: result.integer(),
    /** With follow_forks. */
    pid: result.pid().optional(),
    /** The thread. */
    tid: result.pid(),
    /** UTC, to the microsecond. */
    time: result.text(),
    /** The log message. */
    message: result.text().optional(),
    /** The six integer arguments, or those known. */
    args: result.list(result.u64()).optional(),
  })).optional(),
  /** Records made. */
  logged: result.integer().optional(),
  /** Oldest records that the full log has discarded. */
  dropped: result.integer().optional(),
}));
const row = once(() => z.object({
  /** For remove. */
  id: result.integer(),
  /** As it was given. */
  location: result.text(),
  /** What sets it off. */
  kind: result.enum(["exec", "write", "access"]),
  /** Empty while pending. */
  addresses: result.list(result.address()),
  /** Bytes watched. */
  size: result.integer().optional(),
  /** Times reached, whether or not the condition held. */
  hits: result.integer(),
  /** As it was given. */
  condition: result.text().optional(),
  /** As it was given. */
  log: result.text().optional(),
  /** It has no address now. */
  pending: result.bool().optional(),
  /** What could not be resolved. */
  problem: result.text().optional(),
}));

export type BreakpointInput = z.output<ReturnType<typeof input>>;
export type BreakpointRow = z.input<ReturnType<typeof row>>;
export type BreakpointOutput = z.input<ReturnType<typeof output>> & { rows: Rows<BreakpointRow> };
export type BreakpointHandler<Host extends AnyHost> = Handler<BreakpointInput, BreakpointOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "breakpoint",
  toolset: "debug",
  effect: "write",
  baseEffect: "read",
  timeoutMs: 40000,
  gates: [],
  platforms: ["linux"],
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
