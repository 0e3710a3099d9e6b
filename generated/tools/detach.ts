// Generated from specs/debug/detach.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { resultTracedThread } from "../types";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid(),
}));
const output = once(() => z.object({
  /** The threads let go. */
  threads: result.list(resultTracedThread()),
  /** Followed descendants let go with it. */
  children: result.list(result.pid()).optional(),
}));

export type DetachInput = z.output<ReturnType<typeof input>>;
export type DetachOutput = z.input<ReturnType<typeof output>>;
export type DetachHandler<Host extends AnyHost> = Handler<DetachInput, DetachOutput, Context<Host, "live">>;

export const tool: Tool = {
  name: "detach",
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
