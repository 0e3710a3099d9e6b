// Generated from specs/live/mem_inspect.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";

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
  /** Bytes, rounded up to whole words. */
  length: argument.integer({ min: 1, max: 65536 }).prefault(128),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
}));
const output = once(() => z.object({}));
const row = once(() => z.object({
  /** Where the word lies. */
  address: result.address(),
  /** From the first word. */
  offset: result.offset(),
  /** The variable or function that holds the word. */
  symbol: result.text().optional(),
  /** The word. */
  value: result.u64(),
  /** The word's own bytes, if they look like text. */
  text: result.text().optional(),
  /** If it is a mapped address: module!symbol, module+offset, or the region. */
  points_to: result.text().optional(),
  /** Of the region it points to. */
  perms: result.text().optional(),
  /** The start of the text it points to, if that looks like text. */
  string: result.text().optional(),
}));

export type MemInspectInput = z.output<ReturnType<typeof input>>;
export type MemInspectRow = z.input<ReturnType<typeof row>>;
export type MemInspectOutput = { rows: Rows<MemInspectRow> };
export type MemInspectHandler<Host extends AnyHost> = Handler<MemInspectInput, MemInspectOutput, Context<Host, "live" | "core" | "image_memory">>;

export const tool: Tool = {
  name: "mem_inspect",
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
  get row() { return row(); },
};
