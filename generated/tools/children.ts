// Generated from specs/live/children.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";
import { resultChildState } from "../types";

const input = once(() => z.strictObject({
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
  /** Of a followed child. */
  parent_pid: result.pid().optional(),
  /** Command and arguments, shell-quoted. */
  command: result.text(),
  /** stopped means attached or stopped by a signal. */
  state: resultChildState(),
  /** If it exited by itself. */
  exit_code: result.integer().optional(),
  /** The signal or Windows exception that ended it. */
  signal: result.text().optional(),
}));

export type ChildrenInput = z.output<ReturnType<typeof input>>;
export type ChildrenRow = z.input<ReturnType<typeof row>>;
export type ChildrenOutput = { rows: Rows<ChildrenRow> };
export type ChildrenHandler<Host extends AnyHost> = Handler<ChildrenInput, ChildrenOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "children",
  toolset: "live",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 10000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none"],
  needsSession: true,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [{ path: ["rows", "*", "command"] }],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
