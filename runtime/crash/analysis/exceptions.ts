// What Windows's exception codes mean, after ntstatus.h and the FAST_FAIL_ codes of winnt.h.
import { toHex } from "../../contract";
import type { Crash } from "../../targets/target";
import type { Cause, Verdict } from "./evidence";

type Meaning = readonly [Cause, string];

const FAIL_FAST = 0xc0000409;
const DOT_NET = 0xe0434352;

const EXCEPTIONS = new Map<number, Meaning>([
  [0x40000015, ["abort", "The program called abort"]],
  [0x4000001f, ["trap", "A breakpoint instruction ran in 32-bit code"]],
  [0x80000001, ["invalid_access", "A guard page was touched"]],
  [0x80000002, ["bus_error", "A misaligned access"]],
  [0x80000003, ["trap", "A breakpoint instruction ran"]],
  [0x80000004, ["trap", "A single step or a hardware breakpoint"]],
  [0x80131623, ["abort", ".NET code called Environment.FailFast"]],
  [0xc0000005, ["invalid_access", "An access violation, whose address is not recorded"]],
  [0xc0000006, ["bus_error", "A page of a mapped file could not be read"]],
  [0xc0000008, ["invalid_parameter", "An invalid handle was used"]],
  [0xc000000d, ["invalid_parameter", "A function was given an invalid parameter"]],
  [0xc0000017, ["abort", "The program ran out of memory"]],
  [0xc000001d, ["illegal_instruction", "The processor met an illegal instruction"]],
  [0xc0000025, ["uncaught_exception", "A handler tried to continue after an exception that does not allow it"]],
  [0xc000008c, ["invalid_access", "An array's bounds were exceeded"]],
  [0xc000008e, ["division_by_zero", "A floating-point division by zero"]],
  [0xc0000090, ["arithmetic_error", "An invalid floating-point operation"]],
  [0xc0000091, ["arithmetic_error", "A floating-point operation overflowed"]],
  [0xc0000093, ["arithmetic_error", "A floating-point operation underflowed"]],
  [0xc0000094, ["division_by_zero", "An integer division by zero"]],
  [0xc0000095, ["arithmetic_error", "An integer operation overflowed"]],
  [0xc0000096, ["illegal_instruction", "The processor met a privileged instruction"]],
  [0xc0000135, ["abort", "A DLL that the program needs was not found"]],
  [0xc0000139, ["abort", "A DLL lacks a function that the program imports"]],
  [0xc0000142, ["abort", "A DLL failed to initialise"]],
  [0xc0000194, ["abort", "A wait for a critical section timed out, which may be a deadlock"]],
  [0xc000027b, ["uncaught_exception", "A Windows Runtime error was not handled"]],
  [0xc0000374, ["heap_corruption", "The heap was found damaged"]],
  [FAIL_FAST, ["abort", "The program failed fast: abort, or a failed security check such as a stack cookie"]],
  [0xc0000417, ["invalid_parameter", "A C runtime function was given an invalid parameter"]],
  [0xc000041d, ["uncaught_exception", "An exception left a callback from the kernel, such as a window procedure"]],
  [0xc0000420, ["assertion_failure", "An assertion failed"]],
  [0xc0000602, ["abort", "The program called RaiseFailFastException"]],
  [0xc06d007e, ["uncaught_exception", "A delay-loaded DLL was not found"]],
  [0xc06d007f, ["uncaught_exception", "A delay-loaded DLL lacks a function"]],
  [0xe0000008, ["abort", "Chromium's allocator ran out of memory"]],
  [DOT_NET, ["uncaught_exception", "A .NET exception was not caught"]],
  [0xe0434f4d, ["uncaught_exception", "A .NET exception was not caught"]],
  [0xe06d7363, ["uncaught_exception", "A C++ exception was not caught"]],
  [0x20474343, ["uncaught_exception", "A C++ exception was not caught"]],
  [0x0eedfade, ["uncaught_exception", "A Delphi exception was not caught"]],
]);

const STACK_COOKIE = [
  "buffer_overflow",
  "A stack cookie was overwritten: a function overran a buffer on its stack",
] as const;

const FAST_FAILS = new Map<number, Meaning>([
  [0, STACK_COOKIE],
  [1, ["bad_jump", "An object's virtual table is not that of its class"]],
  [2, STACK_COOKIE],
  [3, ["heap_corruption", "A linked list is corrupt: an entry was overwritten, freed or removed twice"]],
  [4, ["abort", "The stack pointer is outside the thread's stack"]],
  [5, ["invalid_parameter", "A function was given an invalid parameter"]],
  [6, ["abort", "The stack cookie was not initialised"]],
  [7, ["abort", "The program called abort"]],
  [8, ["buffer_overflow", "A range check found an index past the end of a buffer"]],
  [9, ["abort", "The registry was accessed unsafely"]],
  [10, ["bad_jump", "Control Flow Guard refused an indirect call"]],
  [11, ["invalid_access", "Control Flow Guard refused a write"]],
  [13, ["abort", "A thread's context was set to an invalid one"]],
  [14, ["abort", "A reference count overflowed, or was raised from zero"]],
  [18, ["bad_jump", "longjmp was given an invalid buffer"]],
  [21, ["abort", "The chain of exception handlers is corrupt"]],
  [25, ["abort", "The protection of delay-loaded imports failed"]],
  [29, ["heap_corruption", "A balanced tree is corrupt"]],
  [35, ["abort", "A function was called where that is not expected"]],
  [36, ["abort", "A lock is in an invalid state"]],
  [37, ["bad_jump", "Control Flow Guard refused a jump through a table"]],
  [38, ["bad_jump", "longjmp was aimed at an invalid target"]],
  [50, ["heap_corruption", "The heap's own records are corrupt"]],
  [57, ["bad_jump", "A return address differs from its copy on the shadow stack"]],
]);

export function explainCode(code: number, [first]: Crash["exceptionParameters"] = []): Verdict {
  const isFastFail = code === FAIL_FAST && first !== undefined;
  const [cause, what] = (isFastFail ? FAST_FAILS.get(Number(first)) : undefined) ??
    EXCEPTIONS.get(code) ?? ["unknown", "An exception whose meaning is not known"];
  const result = code === DOT_NET && first !== undefined ? BigInt.asUintN(32, first) : 0n;
  // An HRESULT that tells of a failure has its top bit set.
  const detail = isFastFail ? `, fast-fail code ${first}` : result >> 31n ? `, HRESULT ${toHex(result)}` : "";
  return { cause, explanation: `${what} (exception ${toHex(BigInt(code))}${detail}).` };
}

const MACH = new Map<string, Meaning>([
  ["NSException", ["uncaught_exception", "An Objective-C exception was not caught"]],
  ["EXC_RESOURCE", ["signal_sent", "The process passed a limit on memory, processor time or wake-ups"]],
  ["EXC_GUARD", ["invalid_parameter", "A guarded descriptor or port was misused"]],
]);

/** For one that stands for no signal. */
export function explainMach(name: string): Verdict {
  const [cause, what] = MACH.get(name) ?? ["unknown", "A Mach exception whose meaning is not known"];
  return { cause, explanation: `${what}.` };
}
