// Generated from specs/core/memory_get_status.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";

const input = once(() => z.strictObject({}));
const output = once(() => z.object({
  /** Version of pagewalk. */
  version: result.text(),
  /** The system it runs on: linux or windows. */
  platform: result.text(),
  /** The server's own process. */
  pid: result.pid(),
  /** Where all state lives. */
  home: result.path(),
  /** The toolsets that are on. */
  toolsets: result.list(result.text()),
  /** The operator's start-up flags. */
  policy: result.record({
    /** Refused gates and effects. */
    deny: result.list(result.text()),
    /** Only reading is allowed. */
    read_only: result.bool(),
    /** Only processes that this server started may be touched. */
    only_children: result.bool(),
    /** Images and cores must lie inside one of these. Empty means anywhere. */
    roots: result.list(result.path()),
    /** Characters in one reply's text. */
    max_reply: result.integer(),
  }),
  /** Forensics engines. */
  engines: result.list(result.record({
    /** The engine. */
    name: result.text(),
    /** Whether it can be used now. */
    available: result.bool(),
    /** Its version. */
    version: result.text().optional(),
    /** Where it comes from, or why it cannot be used. */
    detail: result.text().optional(),
  })),
  /** The plugins that add Lua functions, in file-name order. */
  plugins: result.list(result.record({
    /** Its file in the home folder's plugins. */
    file: result.text(),
    /** Whether scripts can call it. */
    loaded: result.bool(),
    /** Its table in Lua. */
    name: result.text().optional(),
    /** The functions in that table. */
    functions: result.list(result.text()).optional(),
    /** Why it is not loaded, or what last went wrong with it. */
    error: result.text().optional(),
  })),
  /** The user's spec files. */
  specs: result.list(result.record({
    /** Where it is. */
    file: result.path(),
    /** Whether it gave a tool. */
    loaded: result.bool(),
    /** That tool. */
    name: result.text().optional(),
    /** Why not, as file:line: reason, one a line. */
    error: result.text().optional(),
  })),
  /** What the server holds for later calls. */
  held: result.record({
    /** Results kept for paging. */
    results: result.integer(),
    /** Artifacts. */
    artifacts: result.integer(),
    /** Ids of the jobs that are running. */
    running_jobs: result.list(result.text()),
    /** Disk space in use. */
    spill_bytes: result.integer(),
  }),
}));

export type MemoryGetStatusInput = z.output<ReturnType<typeof input>>;
export type MemoryGetStatusOutput = z.input<ReturnType<typeof output>>;
export type MemoryGetStatusHandler<Host extends AnyHost> = Handler<MemoryGetStatusInput, MemoryGetStatusOutput, Context<Host, "none">>;

export const tool: Tool = {
  name: "memory_get_status",
  toolset: "core",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 30000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["none"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
