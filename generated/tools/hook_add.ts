// Generated from specs/instrument/hook_add.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid(),
  /** The function's first instruction, such as libc!send or ws2_32!send. */
  address: argument.address(),
  /** When to record. exit adds the return value. */
  on: argument.enum(["entry", "exit"]).prefault("entry"),
  /** Integer and pointer arguments to record, stack ones too. */
  arg_count: argument.integer({ max: 16 }).prefault(6),
  /** Floating-point arguments to record. */
  float_count: argument.integer({ max: 8 }).prefault(0),
  /** Of those and of return_float. Default f64. */
  float_type: argument.enum(["f32", "f64"]).optional(),
  /** Where the bytes for data are, such as arg2. */
  buffer: argument.text({ max: 64 }).optional(),
  /** How many, such as arg3 or return; or cstring. */
  length: argument.text({ max: 64 }).optional(),
  /** data is cut to this. */
  max_bytes: argument.integer({ min: 1, max: 16777216 }).prefault(4096),
  /** buffer is an array of pointers with lengths, to be joined; length, if given, caps the total. The defaults fit iovec. */
  items: argument.record({
    /** How many items, such as (i32)arg3. */
    count: argument.text({ max: 64 }),
    /** Bytes from one item to the next. */
    size: argument.integer({ min: 8, max: 4096 }).prefault(16),
    /** Of the pointer in an item. */
    pointer_offset: argument.integer({ max: 4096 }).prefault(0),
    /** Of the length in an item. */
    length_offset: argument.integer({ max: 4096 }).prefault(8),
    /** Of that length. */
    length_type: argument.enum(["u32", "u64"]).prefault("u64"),
  }).optional(),
  /** A second buffer, for data2, which is cut to 256 bytes. */
  buffer2: argument.text({ max: 64 }).optional(),
  /** As length. */
  length2: argument.text({ max: 64 }).optional(),
  /** Values to read on entry, such as u32(arg5), which the call may overwrite. */
  entry_values: argument.list(argument.text(), { max: 2 }).optional(),
  /** Room for unread rows. Calls that find it full are dropped. */
  ring_bytes: argument.integer({ min: 4096, max: 268435456 }).prefault(4194304),
  /** On Linux, leave out calls by a child of vfork or posix_spawn, at a system call each. */
  skip_vfork: argument.bool().prefault(false),
  /** Name callers and arguments, and capture string arguments. */
  names: argument.bool().prefault(true),
  /** Default is the system's own. */
  convention: argument.enum(["system_v", "microsoft"]).optional(),
  /** Confirms a change to a process that this server did not start. */
  allow_write: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** For hook_read and hook_remove. */
  hook_id: result.integer(),
  /** The resolved address. */
  address: result.address(),
  /** Its parameters and result, with debug information. */
  signature: result.text().optional(),
}));

export type HookAddInput = z.output<ReturnType<typeof input>>;
export type HookAddOutput = z.input<ReturnType<typeof output>>;
export type HookAddHandler<Host extends AnyHost> = Handler<HookAddInput, HookAddOutput, Context<Host, "live">>;

export const tool: Tool = {
  name: "hook_add",
  toolset: "instrument",
  effect: "write",
  baseEffect: "write",
  timeoutMs: 40000,
  gates: [],
  platforms: ["linux", "windows"],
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
