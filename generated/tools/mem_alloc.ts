// Generated from specs/instrument/mem_alloc.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid(),
  /** Bytes; rounded up to whole pages. */
  length: argument.integer({ min: 1, max: 1073741824 }),
  /** r--, rw-, r-x, rwx or ---. */
  perms: argument.text({ max: 8 }).prefault("rw-"),
  /** Exactly here, which must be free and start a page (on Windows, 64 KiB). Default is anywhere. */
  address: argument.address().optional(),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The first byte. */
  address: result.address(),
  /** Bytes allocated. */
  length: result.integer(),
}));

export type MemAllocInput = z.output<ReturnType<typeof input>>;
export type MemAllocOutput = z.input<ReturnType<typeof output>>;
export type MemAllocHandler<Host extends AnyHost> = Handler<MemAllocInput, MemAllocOutput, Context<Host, "live">>;

export const tool: Tool = {
  name: "mem_alloc",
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
