// Generated from specs/instrument/mem_protect.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { resultPageRange } from "../types";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid(),
  /** 0x hex, decimal, symbol, module!symbol or module, each with an optional +offset. */
  address: argument.address(),
  /** Bytes from address. */
  length: argument.integer({ min: 1 }).prefault(1),
  /** r--, rw-, r-x, rwx or ---. */
  perms: argument.text({ max: 8 }),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The first page changed. */
  address: result.address(),
  /** Bytes changed, in whole pages. */
  length: result.integer(),
  /** The previous permissions, if all pages had the same. */
  perms: result.text().optional(),
  /** The previous permissions, if they differed. */
  ranges: result.list(resultPageRange()).optional(),
}));

export type MemProtectInput = z.output<ReturnType<typeof input>>;
export type MemProtectOutput = z.input<ReturnType<typeof output>>;
export type MemProtectHandler<Host extends AnyHost> = Handler<MemProtectInput, MemProtectOutput, Context<Host, "live">>;

export const tool: Tool = {
  name: "mem_protect",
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
