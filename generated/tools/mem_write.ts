// Generated from specs/live/mem_write.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { argumentValueType } from "../types";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid(),
  /** 0x hex, decimal, symbol, module!symbol or module, each with an optional +offset. */
  address: argument.address(),
  /** The bytes to write. */
  hex: argument.bytes({ min: 1, max: 1048576 }).optional(),
  /** cstring and utf16 are written with their NUL. */
  type: argumentValueType().optional(),
  /** Send integers above 2^53 as text. */
  value: argument.value().optional(),
  /** Also write read-only pages, such as code. */
  force: argument.bool().prefault(false),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The resolved address. */
  address: result.address(),
  /** Bytes written. */
  length: result.integer(),
  /** The bytes that were replaced. */
  previous: result.bytes(),
}));

export type MemWriteInput = z.output<ReturnType<typeof input>>;
export type MemWriteOutput = z.input<ReturnType<typeof output>>;
export type MemWriteHandler<Host extends AnyHost> = Handler<MemWriteInput, MemWriteOutput, Context<Host, "live">>;

export const tool: Tool = {
  name: "mem_write",
  toolset: "live",
  effect: "write",
  baseEffect: "write",
  timeoutMs: 30000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [{ rule: "exactly one", noun: "data", among: [["hex"], ["type", "value"]] }],
  confinedPaths: [],
  redactions: [],
  byteFields: ["previous"],
  get input() { return input(); },
  get output() { return output(); },
};
