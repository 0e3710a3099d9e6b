// Generated from specs/image/memory_analyze_image.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A machine's memory image. */
  image_path: argument.path(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Look only for this system's kernel. */
  os_hint: argument.enum(["windows", "linux", "mac"]).optional(),
  /** Physical address of the kernel's page tables, if the one found is wrong. */
  dtb: argument.u64().optional(),
  /** Virtual address of the kernel, if the one found is wrong. */
  kernel_base: argument.u64().optional(),
  /** Compute the file's SHA-256 and record it in the case log. */
  hash: argument.bool().prefault(false),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
  /** Allows downloading symbols. */
  allow_network: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** Names this version of this file. */
  session_id: result.text(),
  /** windows, linux or mac. */
  os: result.text().optional(),
  /** The container, known by content: raw, elf, lime, crashdump, … */
  format: result.text(),
  /** Bytes in the file. */
  size: result.integer(),
  /** The kernel's banner, or its PDB name, GUID and age. */
  kernel: result.text().optional(),
  /** Other kernels of which the image shows signs. */
  other_kernels: result.list(result.text()).optional(),
  /** The symbol file in use. Without one the answer is partial, unless builtin is usable. */
  symbols_path: result.path().optional(),
  /** No file was found, so that one was built from the image itself. */
  symbols_built: result.bool().optional(),
  /** Fastest first. */
  engines: result.list(result.record({
    /** The engine. */
    name: result.text(),
    /** Its version. */
    version: result.text().optional(),
    /** Whether it would be asked to list this image's processes. */
    usable: result.bool(),
    /** Why not. */
    reason: result.text().optional(),
  })),
  /** Of the whole file, with hash. */
  sha256: result.text().optional(),
}));

export type MemoryAnalyzeImageInput = z.output<ReturnType<typeof input>>;
export type MemoryAnalyzeImageOutput = z.input<ReturnType<typeof output>>;
export type MemoryAnalyzeImageHandler<Host extends AnyHost> = Handler<MemoryAnalyzeImageInput, MemoryAnalyzeImageOutput, Context<Host, "image">>;

export const tool: Tool = {
  name: "memory_analyze_image",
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
