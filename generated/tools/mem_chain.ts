// Generated from specs/live/mem_chain.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { argumentReadType, argumentStructField } from "../types";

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
  /** Where the first pointer lies: 0x hex, symbol, module!symbol or module+offset. */
  address: argument.address(),
  /** One for each pointer; may be negative. */
  offsets: argument.list(argument.offset(), { max: 256 }),
  /** What to read at the end. Without it only the address is found. */
  type: argumentReadType().optional(),
  /** The members of a struct to read there. */
  fields: argument.list(argumentStructField(), { min: 1, max: 256 }).optional(),
}));
const output = once(() => z.object({
  /** One for each offset. */
  steps: result.list(result.record({
    /** Where the pointer was read. */
    address: result.address(),
    /** Its value. */
    pointer: result.address(),
    /** What was added. */
    offset: result.offset(),
  })),
  /** The end of the chain. */
  address: result.address(),
  /** What lies there. */
  value: result.value().optional(),
}));

export type MemChainInput = z.output<ReturnType<typeof input>>;
export type MemChainOutput = z.input<ReturnType<typeof output>>;
export type MemChainHandler<Host extends AnyHost> = Handler<MemChainInput, MemChainOutput, Context<Host, "live" | "core" | "image_memory">>;

export const tool: Tool = {
  name: "mem_chain",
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
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
