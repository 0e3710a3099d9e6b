// Generated from specs/live/mem_read.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { argumentStructField } from "../types";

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
  /** 0x hex, decimal, symbol, module!symbol or module, each with an optional +offset. */
  address: argument.address(),
  /** Bytes to read (default 64). With cstring or utf16, the most for each string. */
  length: argument.integer({ min: 1, max: 16777216 }).optional(),
  /** i8 to i64, u8 to u64, f32, f64, bool, pointer, struct (with fields); cstring (UTF-8) or utf16, text up to a NUL; or a type of the program, such as struct node. */
  type: argument.text({ min: 1, max: 1000 }).optional(),
  /** Consecutive values to read (default 1). */
  count: argument.integer({ min: 1, max: 65536 }).optional(),
  /** The members of a struct. */
  fields: argument.list(argumentStructField(), { min: 1, max: 256 }).optional(),
  /** Also read skipped pages. This grows the process. */
  page_in: argument.bool().optional(),
  /** Confirms that the result may hold secrets. */
  allow_sensitive: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The resolved address. */
  address: result.address(),
  /** The bytes, if no type was given. */
  hex: result.bytes().optional(),
  /** 64-bit integers are decimal text, pointers 0x text, structs objects. */
  values: result.list(result.value()).optional(),
  /** The first byte that could not be read. */
  stopped_at: result.address().optional(),
  /** Why not. */
  stop_reason: result.enum(["unmapped", "unreadable", "not_captured", "not_resident"]).optional(),
}));

export type MemReadInput = z.output<ReturnType<typeof input>>;
export type MemReadOutput = z.input<ReturnType<typeof output>>;
export type MemReadHandler<Host extends AnyHost> = Handler<MemReadInput, MemReadOutput, Context<Host, "live" | "core" | "image_memory">>;

export const tool: Tool = {
  name: "mem_read",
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
  redactions: [],
  byteFields: ["hex"],
  get input() { return input(); },
  get output() { return output(); },
};
