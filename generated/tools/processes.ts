// Generated from specs/live/processes.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** Only the direct children of this process. */
  parent: argument.pid().optional(),
  /** Only this process. If the pid was reused, other tools then accept its new owner. */
  pid: argument.pid().optional(),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Show secrets unredacted. */
  allow_sensitive: argument.bool().optional(),
}));
const output = once(() => z.object({}));
const row = once(() => z.object({
  /** Process id. */
  pid: result.pid(),
  /** Parent's id, or 0. */
  ppid: result.integer(),
  /** Name, which Linux cuts to 15 bytes. */
  name: result.text(),
  /** Such as running, sleeping, stopped, traced or zombie. */
  state: result.text(),
  /** Quoted as the system does. Empty if there is none to read. */
  command_line: result.text(),
}));

export type ProcessesInput = z.output<ReturnType<typeof input>>;
export type ProcessesRow = z.input<ReturnType<typeof row>>;
export type ProcessesOutput = { rows: Rows<ProcessesRow> };
export type ProcessesHandler<Host extends AnyHost> = Handler<ProcessesInput, ProcessesOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "processes",
  toolset: "live",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 30000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [{ path: ["rows", "*", "command_line"] }],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
