// Generated from specs/core/memory_read_artifact.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({
  /** memforensics://artifact/… */
  uri: argument.text({ max: 200 }),
  /** First byte to read. */
  offset: argument.integer().prefault(0),
  /** Most bytes to read (default: as many as fit in a reply). */
  length: argument.integer({ min: 1 }).optional(),
}));
const output = once(() => z.object({
  /** The bytes. */
  base64: result.text(),
  /** Where they start. */
  offset: result.integer(),
  /** How many they are. */
  length: result.integer(),
  /** Given when the artifact goes on. */
  next_offset: result.integer().optional(),
  /** Bytes in the whole artifact. */
  size: result.integer(),
  /** Hash of the whole artifact. */
  sha256: result.text(),
  /** A file name for it. */
  name: result.text(),
  /** Its media type. */
  mime_type: result.text(),
}));

export type MemoryReadArtifactInput = z.output<ReturnType<typeof input>>;
export type MemoryReadArtifactOutput = z.input<ReturnType<typeof output>>;
export type MemoryReadArtifactHandler<Host extends AnyHost> = Handler<MemoryReadArtifactInput, MemoryReadArtifactOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "memory_read_artifact",
  toolset: "core",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 30000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none"],
  needsSession: true,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
