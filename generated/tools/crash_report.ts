// Generated from specs/debug/crash_report.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Tool } from "../../runtime/contract";
import { resultFrame, resultVariable } from "../types";

const input = once(() => z.strictObject({
  /** A live process. */
  pid: argument.pid().optional(),
  /** An ELF core or minidump, even compressed. */
  core_path: argument.path().optional(),
  /** The core's program, if it has moved. */
  exe_path: argument.path().optional(),
  /** Folder with its libraries and debug files. */
  sysroot: argument.path().optional(),
  /** Confirms that the result may hold secrets. */
  allow_sensitive: argument.bool().optional(),
  /** Allows downloading symbols. */
  allow_network: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** The likely cause. not_crashed may still be a hang. */
  cause: result.enum(["null_dereference", "stack_overflow", "bad_jump", "read_only_write", "non_canonical_address", "invalid_access", "bus_error", "division_by_zero", "arithmetic_error", "illegal_instruction", "trap", "assertion_failure", "heap_corruption", "buffer_overflow", "invalid_parameter", "uncaught_exception", "rust_panic", "go_panic", "go_fatal_error", "abort", "signal_sent", "deadlock", "not_crashed", "unknown"]),
  /** The source expression that held the bad value, if that is certain. */
  culprit: result.text().optional(),
  /** The cause in a sentence. */
  explanation: result.text(),
  /** What the program said of its failure: assert, panic or exception text. */
  message: result.text().optional(),
  /** Equal for the same bug in other runs and builds. */
  signature: result.text().optional(),
  /** The innermost frame outside system libraries and language runtimes. */
  own_frame: resultFrame().optional(),
  /** Text of own_frame's line. */
  source: result.text().optional(),
  /** own_frame's arguments and locals. */
  variables: result.list(resultVariable()).optional(),
  /** Such as SIGSEGV. */
  signal: result.text().optional(),
  /** In a Windows minidump. */
  exception_code: result.u64().optional(),
  /** The thread that crashed. */
  tid: result.pid().optional(),
  /** The goroutine that crashed. */
  goroutine: result.integer().optional(),
  /** The memory that could not be accessed. */
  fault_address: result.address().optional(),
  /** The top of that thread's stack. */
  frames: result.list(resultFrame()).optional(),
  /** The stack goes on; see backtrace. */
  more_frames: result.bool().optional(),
  /** Instructions, the first being the one at which it stopped. */
  code: result.list(result.text()).optional(),
  /** That thread's general registers at a fault. */
  registers: result.map(result.u64()).optional(),
  /** Threads that each wait for the next, and the last for the first. */
  deadlock: result.list(result.pid()).optional(),
  /** Without a fault, the threads grouped by what they wait on. */
  threads: result.list(result.record({
    /** Threads in this state. */
    tids: result.list(result.pid()).optional(),
    /** Or the first goroutines. */
    goroutines: result.list(result.integer()).optional(),
    /** Of more than are listed. */
    count: result.integer().optional(),
    /** Such as a mutex, a descriptor or a sleep. */
    waits_on: result.text(),
    /** The call in progress. */
    system_call: result.text().optional(),
    /** The thread that holds the lock, or is being joined. */
    owner_tid: result.pid().optional(),
    /** Function and line in the program's own code. */
    at: result.text().optional(),
  })).optional(),
}));

export type CrashReportInput = z.output<ReturnType<typeof input>>;
export type CrashReportOutput = z.input<ReturnType<typeof output>>;
export type CrashReportHandler<Host extends AnyHost> = Handler<CrashReportInput, CrashReportOutput, Context<Host, "live" | "core">>;

export const tool: Tool = {
  name: "crash_report",
  toolset: "debug",
  effect: "control",
  baseEffect: "read",
  timeoutMs: 44000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live", "core"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [],
  confinedPaths: [["core_path"], ["exe_path"], ["sysroot"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
};
