// Generated from specs/core/report.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid().optional(),
  /** An ELF core or minidump, even compressed. */
  core_path: argument.path().optional(),
  /** The core's program, if it has moved. */
  exe_path: argument.path().optional(),
  /** Folder with its libraries and debug files. */
  sysroot: argument.path().optional(),
  /** A machine's memory image. */
  image_path: argument.path().optional(),
  /** Its ISF symbol file or folder; kept for later calls. */
  symbols_path: argument.path().optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
  /** Confirms that the result may hold secrets. */
  allow_sensitive: argument.bool().optional(),
  /** Allows downloading symbols. */
  allow_network: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** What the page concludes. */
  summary: result.text(),
  /** The page, as an artifact. */
  uri: result.text(),
  /** In bytes. */
  size: result.integer(),
  /** Hash of the page. */
  sha256: result.text(),
}));

export type ReportInput = z.output<ReturnType<typeof input>>;
export type ReportOutput = z.input<ReturnType<typeof output>>;
export type ReportHandler<Host extends AnyHost> = Handler<ReportInput, ReportOutput, Context<Host, "live" | "core" | "image">>;

export const tool: Tool = {
  name: "report",
  toolset: "core",
  effect: "control",
  baseEffect: "read",
  timeoutMs: 3600000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live", "core", "image"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["core_path"], ["exe_path"], ["sysroot"], ["image_path"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
