// Generated from specs/live/maps.yaml by `bun run generate`. Do not edit.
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
  /** First address. */
  start: result.address(),
  /** First address past the region. */
  end: result.address(),
  /** In bytes. */
  size: result.integer(),
  /** In RAM, for a live Linux process. */
  resident_bytes: result.integer().optional(),
  /** Read, write, execute, and private or shared: r-xp. */
  perms: result.text(),
  /** Where the region starts in its file, or on Windows in its view. */
  offset: result.u64(),
  /** A file, a name such as [heap], or empty. */
  path: result.text(),
}));

export type MapsInput = z.output<ReturnType<typeof input>>;
export type MapsRow = z.input<ReturnType<typeof row>>;
export type MapsOutput = { rows: Rows<MapsRow> };
export type MapsHandler<Host extends AnyHost> = Handler<MapsInput, MapsOutput, Context<Host, "live" | "core" | "image_memory">>;

export const tool: Tool = {
  name: "maps",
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
