// Generated from specs/debug/attach.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { resultTracedThread } from "../types";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid(),
  /** Trace its children too, present and future, with its breakpoints. */
  follow_forks: argument.bool().prefault(false),
}));
const output = once(() => z.object({
  /** The attached threads. */
  threads: result.list(resultTracedThread()),
  /** Descendants now traced. They keep running. */
  children: result.list(result.pid()).optional(),
}));

export type AttachInput = z.output<ReturnType<typeof input>>;
export type AttachOutput = z.input<ReturnType<typeof output>>;
export type AttachHandler<Host extends AnyHost> = Handler<AttachInput, AttachOutput, Context<Host, "live">>;

export const tool: Tool = {
  name: "attach",
  toolset: "debug",
  effect: "control",
  baseEffect: "control",
  timeoutMs: 20000,
  gates: [],
  platforms: ["linux"],
  targets: ["live"],
  needsSession: true,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
