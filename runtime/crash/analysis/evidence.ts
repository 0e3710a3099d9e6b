// What the analysis of a crash is given, and what it concludes.

import { toHex } from "../../contract";
import type { Frame } from "../../debuginfo/debug-info";
import type { Region } from "../../memory/address-space";
import type { Module } from "../../symbols/symbols";
import type { Crash } from "../../targets/target";

export type Cause =
  | "null_dereference"
  | "stack_overflow"
  | "bad_jump"
  | "read_only_write"
  | "non_canonical_address"
  | "invalid_access"
  | "bus_error"
  | "division_by_zero"
  | "arithmetic_error"
  | "illegal_instruction"
  | "trap"
  | "assertion_failure"
  | "heap_corruption"
  | "buffer_overflow"
  | "invalid_parameter"
  | "uncaught_exception"
  | "rust_panic"
  | "abort"
  | "signal_sent"
  | "unknown";

export interface Verdict {
  readonly cause: Cause;
  readonly explanation: string;
  readonly message?: string;
  /** Worked out from the instruction, when the fault does not record it. */
  readonly faultAddress?: bigint;
  /** Set if no reason for the signal is known, so that a hang may be: whether the thread raised it of its own accord. */
  readonly origin?: "thread" | "elsewhere";
}

export type StackFrame = Omit<Frame, "guessed" | "physical">;

export interface Access {
  readonly address: bigint;
  readonly size: number;
  readonly kind: "read" | "write";
}

export interface FaultingInstruction {
  readonly mnemonic: string;
  readonly text: string;
  readonly accesses: readonly Access[];
  /** Where a return, or an indirect jump or call, would go. */
  readonly destination?: bigint;
  readonly divisor?: bigint;
}

export interface Output {
  readonly stdout: string;
  readonly stderr: string;
}

/** What a program left in memory or wrote to stderr as it failed. */
export interface LastWords {
  /** glibc's `__abort_msg`. */
  readonly libc?: string;
  readonly panic?: string;
  readonly exception?: string;
  /** A sanitizer's report. */
  readonly sanitizer?: string;
  /** The call of a function that reports failed assertions, and the frame that made it. */
  readonly assertion?: { readonly text?: string; readonly caller: StackFrame };
  /** The ends of its streams, if `run` started it. */
  readonly output?: Output;
}

export interface Evidence {
  readonly crash: Crash;
  /** Its pid and the thread's tid as the process itself knows them, which is how a signal names its sender. */
  readonly ownIds?: readonly number[];
  readonly isInNamespace?: boolean;
  /** The signal found the thread blocked in a system call. */
  readonly wasBlocked?: boolean;
  readonly programCounter?: bigint;
  readonly stackPointer?: bigint;
  readonly framePointer?: bigint;
  readonly frames: readonly StackFrame[];
  readonly instruction?: FaultingInstruction;
  readonly lastWords: LastWords;
  /** Whether an address outside every region is known to be unmapped. A minidump lists only some memory. */
  readonly knowsLayout: boolean;
  readonly pageSize: bigint;
  regionAt(address: bigint): Region | undefined;
}

// What a stack says by its names alone.

const SYSTEM_LIBRARIES = [
  /^(\/usr)?\/lib(x?32|64)?\/.*\.so(\.|$| )|^\[/,
  /(^|\/)(libc|libpthread|libstdc\+\+|libgcc_s|lib(a|t|l|ub)san|libstd-\w+|ld-(linux|musl)[\w-]*)(-[\d.]+)?\.so/,
  /^(.{0,4}[a-z]:\\win(dows|nt)|\\systemroot|\\device\\\w+\\windows)\\(system32|syswow64|winsxs|microsoft\.net|assembly)\\/i,
  /(^|[\\/])(ntdll|kernel32|kernelbase|ucrtbased?|msvc[pr]\w+|vcruntime\w+)\.dll$/i,
];
const SYSTEM_SOURCES = [
  /^\/usr\/(include|lib\/(gcc|go|llvm|rustlib)[\d.-]*)\/|\/include\/c\+\+\/|\/(libsanitizer|compiler-rt\/lib)\//,
  /^\/rustc\/\w{40}\/|^\/rust\/deps\/|\/rustc-[\d.]+|\/\.cargo\/(registry|git)\//,
  /^\/usr\/local\/go\/src\//,
  /(^|\/)library\/(std|core|alloc|panic_\w+)\/src\/.*\.rs$/,
];
const RUNTIME_FUNCTION =
  /^<?(std|panic_abort|panic_unwind|__gnu_cxx|__cxxabiv1)::|^(__|(runtime|syscall|sync)\.|internal\/|rust_(panic|begin_unwind)|_start$)/;
/** A program may use these names too. They are libc's or Rust's only where no source file says otherwise. */
const COMMON_NAME = /^<?(core|alloc)::|^(raise|gsignal|abort|pthread_\w+|malloc_printerr|_int_(free|malloc))$/;

export const isSystemSource = (file = ""): boolean => SYSTEM_SOURCES.some((pattern) => pattern.test(file));

/** A function that is not named as a runtime's, though its line is in a system header. */
export const mayHaveStaleLine = ({ function: name, file }: StackFrame): boolean =>
  name !== undefined && !RUNTIME_FUNCTION.test(name) && !COMMON_NAME.test(name) && isSystemSource(file);

export const isLibc = (module = ""): boolean => /^lib(c|pthread)(-[\d.]+)?\.so/.test(module);

/** The innermost frame of the program's own code, preferring one with a source line. */
export function ownFrame<Frame extends StackFrame>(
  frames: readonly Frame[],
  modules: readonly Module[],
): Frame | undefined {
  const isSystem = ({ path }: Module): boolean => SYSTEM_LIBRARIES.some((pattern) => pattern.test(path));
  const system = new Set(modules.filter(isSystem).map(({ name }) => name));
  const own = frames.filter(
    ({ module, file, function: name = "" }) =>
      module !== undefined &&
      !system.has(module) &&
      !RUNTIME_FUNCTION.test(name) &&
      !(file === undefined ? COMMON_NAME.test(name) : isSystemSource(file)),
  );
  return own.find(({ file }) => file !== undefined) ?? own[0];
}

export const hasFrame = (frames: readonly StackFrame[], name: RegExp): boolean =>
  frames.some((frame) => !frame.language && frame.function !== undefined && name.test(frame.function));

export const isPanicking = (frames: readonly StackFrame[]): boolean =>
  hasFrame(frames, /(^|::)(rust_panic|rust_begin_unwind)(_with_hook)?$|^core::panicking::panic|panicking::begin_panic/);

export const isTerminating = (frames: readonly StackFrame[]): boolean => hasFrame(frames, /^std::terminate$/);

export const isAborting = (frames: readonly StackFrame[]): boolean => hasFrame(frames, /^(__GI_)?abort$/);

/** Whether the thread is in the act of sending a signal. */
export const isRaising = (frames: readonly StackFrame[]): boolean =>
  hasFrame(frames.slice(0, 4), /^(_+(GI_+)?|runtime\.)?(raise|gsignal|abort|kill|tgkill|pthread_kill\w*)(\.abi0)?$/);

export const isInSanitizer = (frames: readonly StackFrame[]): boolean =>
  hasFrame(frames, /^__sanitizer::(Abort|Die)/) ||
  frames.slice(0, 6).some(({ module = "" }) => /^lib((a|t|l|ub)san|clang_rt\.\w+san)/.test(module));

const nameOf = ({ function: name, module, offset, address }: StackFrame): string =>
  name ?? (module && offset !== undefined ? `${module}+${toHex(offset)}` : toHex(address));

export const spellFrame = (frame: StackFrame): string =>
  frame.file && frame.line ? `${nameOf(frame)} at ${frame.file}:${frame.line}` : nameOf(frame);

const REPEATS = 4;

/** The functions of the shortest cycle that the outer end of these frames repeats, callers first. */
export function recursionIn(frames: readonly StackFrame[]): string[] | undefined {
  const names = frames.map(nameOf).reverse();
  for (let period = 1; period * REPEATS <= names.length; period++) {
    const span = Math.max(period * REPEATS, names.length >> 1);
    if (names.slice(period, span).every((name, index) => name === names[index])) return names.slice(0, period);
  }
  return undefined;
}
