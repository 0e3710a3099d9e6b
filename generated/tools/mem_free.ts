// Generated from specs/instrument/mem_free.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { resultPageRange } from "../types";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid(),
  /** As mem_alloc returned it. */
  address: argument.address(),
  /** If given, it must be that of the whole allocation. */
  length: argument.integer({ min: 1 }).optional(),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The first byte freed. */
  address: result.address(),
  /** Bytes freed. */
  length: result.integer(),
  /** The previous permissions, if all pages had the same. */
  perms: result.text().optional(),
  /** The previous permissions, if they differed. */
  ranges: result.list(resultPageRange()).optional(),
}));

export type MemFreeInput = z.output<ReturnType<typeof input>>;
export type MemFreeOutput = z.input<ReturnType<typeof output>>;
export type MemFreeHandler<Host extends AnyHost> = Handler<MemFreeInput, MemFreeOutput, Context<Host, "live">>;

export const tool: Tool = {
  name: "mem_free",
  toolset: "instrument",
  effect: "write",
  baseEffect: "write",
  timeoutMs: 20000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
