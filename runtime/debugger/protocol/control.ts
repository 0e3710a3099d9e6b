// The part of the tracer's protocol that runs and stops a process.

import { toHex } from "../../contract";
import type { Arguments } from "../../debuginfo/protocol";
import type { Bindings } from "../../debuginfo/variables/bindings";
import { type Region, regionAt } from "../../memory/address-space";
import { littleEndian } from "../../memory/values";
import { ToolError } from "../../support/errors";
import type { HookPatch, Originals } from "../../targets/live/patches";
import type { ProcessIdentity, ThreadState } from "../../targets/target";
import type { Disturbance } from "./disturbances";

export interface Position {
  readonly pc: bigint;
  readonly sp: bigint;
}

/**
 * A stack that may move, and pass from thread to thread. Its present bounds are the two words at `address`, and a step's
 * stack pointers are given as if it still ended at `top`.
 */
export interface FollowedStack {
  readonly address: bigint;
  readonly top: bigint;
}

/** Undefined if the stack pointer is on another stack. */
export function onFollowedStack({ top }: FollowedStack, bounds: Uint8Array, sp: bigint): bigint | undefined {
  const [start, end] = [littleEndian(bounds.subarray(0, 8)), littleEndian(bounds.subarray(8, 16))];
  return sp >= start && sp < end ? sp - end + top : undefined;
}

/** How far one thread, or one goroutine, is to go. */
export type StepPlan = { readonly goroutine?: FollowedStack } & (
  | { readonly kind: "instruction" }
  /** `escapes` count at any depth of the stack. */
  | {
      readonly kind: "until";
      readonly addresses: readonly bigint[];
      readonly minSp: bigint;
      readonly escapes?: readonly bigint[];
    }
);

export interface Stop {
  /** `step` means that a step plan was completed; `exec` and `thread_exit`, that it no longer can be. */
  readonly reason: "interrupt" | "entry" | "breakpoint" | "watchpoint" | "signal" | "step" | "exec" | "thread_exit";
  readonly tid: number;
  readonly breakpoint?: number;
  /** Why a condition could not be evaluated. */
  readonly problem?: string;
  readonly signal?: string;
  /** The program has a handler for the signal. */
  readonly handled?: boolean;
  readonly faultAddress?: bigint;
  readonly oldValue?: bigint;
  readonly newValue?: bigint;
}

export interface ExitStatus {
  readonly exit_code?: number;
  readonly signal?: string;
}

export type Outcome = {
  readonly warnings?: readonly string[];
  /** What to say of other processes, which leaves the answer whole. */
  readonly remarks?: readonly string[];
  /** Where forks are followed, the process that this is about. */
  readonly pid?: number;
} & (
  | { readonly state: "running"; readonly jobStopped: boolean }
  | ({ readonly state: "exited" } & ExitStatus)
  /** `thread` and `after` are missing if the thread sleeps uninterruptibly. */
  | ({ readonly state: "stopped"; readonly thread?: ThreadState; readonly after?: Position } & Stop)
);

/** A function that sets a signal's action, with the registers of its arguments. */
export interface ActionSetter {
  readonly address: bigint;
  readonly signal: string;
  readonly action: string;
}

export interface BreakpointSpec {
  /** As the caller wrote it. */
  readonly location: string;
  readonly kind: "exec" | "write" | "access";
  readonly size: number;
  readonly condition?: string;
  readonly log?: string;
  /** The log is not to redact secrets. */
  readonly showsSecrets?: boolean;
  /** The address that a watchpoint's expression gave when it was set. */
  readonly pinned?: bigint;
}

/** One place where a function starts to run. A `part` is the second half of a function that gcc has split. */
export interface Site {
  readonly address: bigint;
  readonly kind: "function" | "clone" | "part" | "inlined";
  /** Only a `function` has them in their registers. */
  readonly arguments?: Arguments;
}

/** What the names in a breakpoint mean, given the modules loaded now. */
export interface Placement {
  /** These and `symbols` are left out to keep those that it has. */
  readonly addresses?: readonly bigint[];
  /** Those of `addresses` that were found by a function's name. */
  readonly sites?: readonly Site[];
  /** Those of `addresses` that are in Go code, which has its arguments in other registers. */
  readonly inGo?: ReadonlySet<bigint>;
  readonly symbols?: ReadonlyMap<string, bigint>;
  /** They go with `symbols`. */
  readonly bindings?: Bindings;
  readonly problem?: string;
}

export interface BreakpointState extends BreakpointSpec {
  readonly id: number;
  readonly addresses: readonly bigint[];
  readonly hits: number;
  readonly problem?: string;
}

export interface LogRecord {
  readonly number: number;
  readonly id: number;
  /** Set where forks are followed. */
  readonly pid?: number;
  readonly tid: number;
  /** Milliseconds since 1970. */
  readonly time: number;
  readonly message?: string;
  readonly args?: readonly bigint[];
}

/** A process that has exited has no start time to give. */
export interface Subject {
  readonly pid: number;
  readonly startTime?: string;
}

export interface ControlOperations {
  /** Attaches if need be. A process that runs is only waited for, and a stop not yet reported is reported instead. */
  resume(
    request: Subject & {
      how: "continue" | "interrupt" | StepPlan;
      tid?: number;
      waitMs: number;
      passFaults?: boolean;
      mayWrite?: boolean;
    },
  ): Outcome;
  /** Where forks are followed, the process that a step is meant for: that of `tid`, or of the last stop. */
  findStepped(request: { pid: number; tid?: number }): number | undefined;
  /** `loader` is the function that the dynamic linker calls when the list of modules changes. */
  addBreakpoint(
    request: ProcessIdentity & {
      spec: BreakpointSpec;
      placement: Placement;
      loader?: bigint;
      setters: readonly ActionSetter[];
    },
  ): {
    added: BreakpointState;
    wasAttached: boolean;
    warnings: string[];
    /** Says that there are children in which it will not fire. */
    forked?: string;
  };
  removeBreakpoint(request: ProcessIdentity & { id: number }): undefined;
  /** `answersNotice` lets the process go on after a `loaded` notice. */
  placeBreakpoints(
    request: ProcessIdentity & {
      placements: ReadonlyMap<number, Placement>;
      loader?: bigint;
      setters?: readonly ActionSetter[];
      answersNotice: boolean;
    },
  ): undefined;
  /** Gives `count` records from number `from`, or else the newest. */
  listBreakpoints(request: Subject & { from?: number; count: number }): {
    forked?: string;
    breakpoints: BreakpointState[];
    records: LogRecord[];
    logged: number;
    dropped: number;
  };
  /** Clears the debug registers that a tracer which has died left set. */
  clearDebugRegisters(request: ProcessIdentity): undefined;
  rewriteCode(request: ProcessIdentity & { originals: Originals }): undefined;
}

export type ControlNotice = { readonly identity: ProcessIdentity } & (
  | { readonly kind: "hooks"; readonly patches: readonly HookPatch[] }
  | { readonly kind: "disturbed"; readonly disturbance: Disturbance }
  | { readonly kind: "patches"; readonly originals: Originals }
  /** Sent when they are first used, and when the process has been let go. */
  | { readonly kind: "debug_registers"; readonly areUsed: boolean }
  /** The modules have changed, and the process is held until `placeBreakpoints` answers. */
  | { readonly kind: "loaded"; readonly breakpoints: readonly BreakpointState[] }
);

/** UTC, to the microsecond. */
export function formatTime(milliseconds: number): string {
  const microseconds = String(Math.floor((milliseconds % 1) * 1000)).padStart(3, "0");
  return new Date(Math.floor(milliseconds)).toISOString().replace("Z", `${microseconds}Z`);
}

/** Throws unless a trap at each address would lie in code, and change only this process. */
export function refuseUnpatchable(regions: readonly Region[], addresses: readonly bigint[]): void {
  for (const address of addresses) {
    const perms = regionAt(regions, address)?.perms;
    const where = toHex(address);
    if (!perms) throw new ToolError("unmapped", `Nothing is mapped at ${where}`, "Check the address with maps");
    if (perms[2] !== "x") {
      const next = "To stop when data is used, set kind to write or access";
      throw new ToolError("invalid_argument", `${where} is not in executable memory (${perms})`, next);
    }
    if (perms[3] === "s") {
      const what = `${where} is in a shared mapping, where a breakpoint would change other processes or a file`;
      throw new ToolError("denied", what, "Break in a caller, and use resume with mode instruction");
    }
  }
}
