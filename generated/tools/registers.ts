// Generated from specs/debug/registers.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid().optional(),
  /** An ELF core or minidump, even compressed. */
  core_path: argument.path().optional(),
  /** The core's program, if it has moved. */
  exe_path: argument.path().optional(),
  /** Folder with its libraries and debug files. */
  sysroot: argument.path().optional(),
  /** Thread id. Default is the one that crashed or last stopped, else the main one. */
  tid: argument.pid().optional(),
  /** vector adds xmm, ymm and mxcsr to the general registers; all also adds x87 and AVX-512. */
  include: argument.enum(["general", "vector", "all"]).prefault("vector"),
  /** New values by register name, as integers or symbols. */
  set: argument.map(argument.address(), { max: 256 }).optional(),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The thread. */
  tid: result.pid(),
  /** Values after any change: rip, rsp, … (eip, esp, … in 32-bit code). A vector is one integer, with lane 0 lowest. */
  registers: result.map(result.u64()),
}));

export type RegistersInput = z.output<ReturnType<typeof input>>;
export type RegistersOutput = z.input<ReturnType<typeof output>>;
export type RegistersHandler<Host extends AnyHost> = Handler<RegistersInput, RegistersOutput, Context<Host, "live" | "core">>;

export const tool: Tool = {
  name: "registers",
  toolset: "debug",
  effect: "write",
  baseEffect: "read",
  timeoutMs: 20000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live", "core"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["core_path"], ["exe_path"], ["sysroot"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
