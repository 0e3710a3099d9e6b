// Generated from specs/image/memory_export_symbols.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The banner of the kernel that it describes. */
  kernel: result.text(),
  /** The file, in pagewalk's home folder. */
  path: result.path(),
  /** The same file as an artifact. */
  uri: result.text(),
  /** In bytes. */
  size: result.integer(),
  /** Hash of the file. */
  sha256: result.text(),
}));

export type MemoryExportSymbolsInput = z.output<ReturnType<typeof input>>;
export type MemoryExportSymbolsOutput = z.input<ReturnType<typeof output>>;
export type MemoryExportSymbolsHandler<Host extends AnyHost> = Handler<MemoryExportSymbolsInput, MemoryExportSymbolsOutput, Context<Host, "image">>;

export const tool: Tool = {
  name: "memory_export_symbols",
  toolset: "image",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 400000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["image"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["image_path"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
