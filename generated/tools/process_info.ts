// Generated from specs/live/process_info.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A live process; with image_path, one in that Linux image. */
  pid: argument.pid().optional(),
  /** An ELF core or minidump, even compressed. */
  core_path: argument.path().optional(),
  /** The core's program, if it has moved. */
  exe_path: argument.path().optional(),
  /** Folder with its libraries and debug files. */
  sysroot: argument.path().optional(),
  /** A machine's image; without pid, its physical memory. */
  image_path: argument.path().optional(),
  /** Show secrets unredacted. */
  allow_sensitive: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** Process id. */
  pid: result.pid().optional(),
  /** Parent's id, or 0. */
  ppid: result.integer().optional(),
  /** Process name. */
  name: result.text().optional(),
  /** Such as running, sleeping, stopped or traced. */
  state: result.text().optional(),
  /** Real user id. */
  uid: result.integer().optional(),
  /** The command line, program first. */
  args: result.list(result.text()).optional(),
  /** On Linux as the program was started; setenv does not show here. */
  environment: result.list(result.record({
    /** Variable name. */
    name: result.text(),
    /** Variable value. */
    value: result.text(),
  })).optional(),
  /** What the program told Crashpad. */
  annotations: result.list(result.record({
    /** Its key. */
    name: result.text(),
    /** Its text. */
    value: result.text(),
  })).optional(),
  /** The program's file. */
  exe: result.text().optional(),
  /** Working folder. */
  cwd: result.text().optional(),
  /** Every thread. */
  threads: result.list(result.record({
    /** Thread id. */
    tid: result.pid(),
    /** Thread name. */
    name: result.text().optional(),
    /** Thread state. */
    state: result.text().optional(),
  })),
  /** The debugger attached to it, or 0. */
  tracer_pid: result.integer().optional(),
  /** Windows: a debugger is attached, or the PEB says so. */
  being_debugged: result.bool().optional(),
  /** 4 or 8 bytes. */
  pointer_size: result.integer().optional(),
  /** Address space mapped. */
  virtual_bytes: result.integer().optional(),
  /** Memory in RAM. */
  resident_bytes: result.integer().optional(),
  /** Memory in swap. */
  swapped_bytes: result.integer().optional(),
}));

export type ProcessInfoInput = z.output<ReturnType<typeof input>>;
export type ProcessInfoOutput = z.input<ReturnType<typeof output>>;
export type ProcessInfoHandler<Host extends AnyHost> = Handler<ProcessInfoInput, ProcessInfoOutput, Context<Host, "live" | "core" | "image_memory">>;

export const tool: Tool = {
  name: "process_info",
  toolset: "live",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 30000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live", "core", "image_memory"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["core_path"], ["exe_path"], ["sysroot"], ["image_path"]],
  redactions: [{ path: ["args"] }, { path: ["environment", "*", "value"], by: "name", isEnvironment: true }, { path: ["annotations", "*", "value"], by: "name", isEnvironment: true }],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
