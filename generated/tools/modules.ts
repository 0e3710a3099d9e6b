// Generated from specs/live/modules.yaml by `bun run generate`. Do not edit.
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
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
}));
const output = once(() => z.object({}));
const row = once(() => z.object({
  /** The file's base name. */
  name: result.text(),
  /** Where it is loaded. */
  base: result.address(),
  /** Bytes from base to its end, .bss included. */
  size: result.integer(),
  /** The file as the process sees it. */
  path: result.text(),
  /** Identifies the build. */
  build_id: result.text().optional(),
  /** Windows: mapped as an image, but not in the loader's list. */
  unlisted: result.bool().optional(),
  /** In a minidump; it lay here earlier. */
  unloaded: result.bool().optional(),
}));

export type ModulesInput = z.output<ReturnType<typeof input>>;
export type ModulesRow = z.input<ReturnType<typeof row>>;
export type ModulesOutput = { rows: Rows<ModulesRow> };
export type ModulesHandler<Host extends AnyHost> = Handler<ModulesInput, ModulesOutput, Context<Host, "live" | "core" | "image_memory">>;

export const tool: Tool = {
  name: "modules",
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
