// Generated from specs/debug/disassemble.yaml by `bun run generate`. Do not edit.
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
  /** Instructions. */
  count: argument.integer({ min: 1, max: 10000 }).prefault(20),
  /** For x86. */
  syntax: argument.enum(["intel", "att"]).prefault("intel"),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
}));
const output = once(() => z.object({
  /** Just after the last instruction. */
  next_address: result.address(),
}));
const row = once(() => z.object({
  /** Where the instruction starts. */
  address: result.address(),
  /** The function that holds it. */
  symbol: result.text().optional(),
  /** Its bytes. */
  hex: result.bytes(),
  /** The instruction, then <what it refers to>. A byte that starts none is (bad). */
  text: result.text(),
}));

export type DisassembleInput = z.output<ReturnType<typeof input>>;
export type DisassembleRow = z.input<ReturnType<typeof row>>;
export type DisassembleOutput = z.input<ReturnType<typeof output>> & { rows: Rows<DisassembleRow> };
export type DisassembleHandler<Host extends AnyHost> = Handler<DisassembleInput, DisassembleOutput, Context<Host, "live" | "core" | "image_memory">>;

export const tool: Tool = {
  name: "disassemble",
  toolset: "debug",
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
