// Generated from specs/script/lua.yaml by `bun run generate`. Do not edit.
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
  /** Lua source. */
  script: argument.text({ min: 1, max: 1048576 }),
  /** The script's table args. */
  args: argument.map(argument.any(), { max: 256 }).optional(),
  /** For the whole script, its tool calls included. */
  timeout_seconds: argument.number({ max: 3600 }).prefault(30),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
  /** Confirms that the result may hold secrets. */
  allow_sensitive: argument.bool().optional(),
  /** Allows downloading symbols. */
  allow_network: argument.bool().optional(),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** What it returns; several values as a list. Integers beyond 2^53 are 0x text. */
  result: result.value().optional(),
  /** What it printed. */
  output: result.text(),
}));

export type LuaInput = z.output<ReturnType<typeof input>>;
export type LuaOutput = z.input<ReturnType<typeof output>>;
export type LuaHandler<Host extends AnyHost> = Handler<LuaInput, LuaOutput, Context<Host, "none" | "live" | "core" | "image_memory">>;

export const tool: Tool = {
  name: "lua",
  toolset: "script",
  effect: "exec",
  baseEffect: "read",
  timeoutMs: 3660000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none", "live", "core", "image_memory"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["core_path"], ["exe_path"], ["sysroot"], ["image_path"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
