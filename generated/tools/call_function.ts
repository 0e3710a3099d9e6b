// Generated from specs/instrument/call_function.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid(),
  /** The function: symbol, module!symbol, module+offset or 0x hex. */
  address: argument.address(),
  /** Each is an integer, a symbol (its address), 1.5 (a double), f32:1.5, cstring:TEXT, utf16:TEXT, or a buffer that comes back: hex:BYTES, out:LENGTH. */
  args: argument.list(argument.text(), { max: 64 }).optional(),
  /** Type of the result; a C int is i32. Default is i64. */
  returns: argument.enum(["void", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64", "bool", "pointer", "cstring", "utf16"]).optional(),
  /** Thread to borrow. On Linux the default is one that waits in a system call, else the first. */
  tid: argument.pid().optional(),
  /** Run it on a new thread. */
  new_thread: argument.bool().prefault(false),
  /** On Linux, run it outside the process's seccomp filter. */
  suspend_seccomp: argument.bool().prefault(false),
  /** After this, the call is abandoned. */
  timeout_seconds: argument.number({ min: 0.01, max: 35 }).prefault(5),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The result; absent for void or a null string. 64-bit integers are decimal text. */
  value: result.value().optional(),
  /** The thread that ran it. */
  tid: result.pid(),
  /** What the function set errno to, if it did. On Windows, its last error. */
  errno: result.integer().optional(),
  /** The hex and out arguments after the call. */
  buffers: result.list(result.record({
    /** Position in args, from 0. */
    index: result.integer(),
    /** All of its bytes. */
    hex: result.bytes(),
    /** Those before the first NUL, if they are text. */
    text: result.text().optional(),
  })).optional(),
}));

export type CallFunctionInput = z.output<ReturnType<typeof input>>;
export type CallFunctionOutput = z.input<ReturnType<typeof output>>;
export type CallFunctionHandler<Host extends AnyHost> = Handler<CallFunctionInput, CallFunctionOutput, Context<Host, "live">>;

export const tool: Tool = {
  name: "call_function",
  toolset: "instrument",
  effect: "exec",
  baseEffect: "write",
  timeoutMs: 45000,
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
