// What a minidump's exception stream means on each system.
import type { System } from "../../../formats/minidump";
import { signalName } from "../../signals";
import type { Crash } from "../../target";

export const EXCEPTION_BYTES = 168;
const MOST_PARAMETERS = 15;

interface Exception {
  readonly tid: number;
  readonly code: number;
  readonly flags: number;
  readonly address: bigint;
  readonly parameters: readonly bigint[];
}

/** What Breakpad and Crashpad record when the program asks for a dump and runs on. */
const ON_REQUEST: Readonly<Record<System, readonly number[]>> = {
  windows: [0, 0x517a7ed],
  linux: [0, 0xffffffff],
  macos: [0x43507378],
};

/** An access violation, and a page that could not be brought in. */
const MEMORY_FAULTS = [0xc0000005, 0xc0000006];
const ACCESSES: Readonly<Record<number, Crash["access"]>> = { 0: "read", 1: "write", 8: "execute" };

function windowsCrash({ tid, code: exceptionCode, parameters }: Exception): Crash {
  const [access, faultAddress] = parameters;
  if (MEMORY_FAULTS.includes(exceptionCode) && faultAddress !== undefined)
    return { tid, exceptionCode, faultAddress, access: ACCESSES[Number(access)] };
  return { tid, exceptionCode, ...(parameters.length > 0 && { exceptionParameters: parameters }) };
}

const [SI_TKILL, SI_KERNEL] = [-6, 0x80];
const FAULTS = ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"];
const LAST_PID = 2 ** 22;

/** `flags` is `si_code`, but early versions of Breakpad leave it 0, which is also SI_USER. */
function linuxCrash({ tid, code, flags, address, parameters }: Exception): Crash {
  const signal = signalName(code);
  const signalCode = flags | 0;
  const isFault = FAULTS.includes(signal);
  if (signalCode > 0)
    return { tid, signal, signalCode, faultAddress: isFault && signalCode !== SI_KERNEL ? address : undefined };
  // Crashpad gives the sender as a parameter. Breakpad copies `si_addr`, which shares its place with the sender.
  const sender = Number(BigInt.asUintN(32, parameters[0] ?? address));
  const senderPid = sender > 0 && sender <= LAST_PID ? sender : undefined;
  if (signalCode === 0 && isFault && parameters.length === 0) return { tid, signal, faultAddress: address };
  if (senderPid) return { tid, signal, signalCode, senderPid };
  // Only a process's own threads have reason to aim a signal at one thread.
  return signalCode === SI_TKILL ? { tid, signal, signalCode, senderPid: tid } : { tid, signal };
}

const MACH =
  "BAD_ACCESS BAD_INSTRUCTION ARITHMETIC EMULATION SOFTWARE BREAKPOINT SYSCALL MACH_SYSCALL RPC_ALERT CRASH RESOURCE GUARD"
    .split(" ")
    .map((name) => `EXC_${name}`);
const [BAD_ACCESS, BAD_INSTRUCTION, ARITHMETIC, SOFTWARE, BREAKPOINT, CRASH] = [1, 2, 3, 5, 6, 10];
const [PROTECTION_FAILURE, MEMORY_ERROR, GENERAL_PROTECTION] = [2, 10, 13];
const ACCESS_CODES: Readonly<Record<number, string>> = {
  1: "KERN_INVALID_ADDRESS",
  [PROTECTION_FAILURE]: "KERN_PROTECTION_FAILURE",
  [MEMORY_ERROR]: "KERN_MEMORY_ERROR",
  [GENERAL_PROTECTION]: "EXC_I386_GPFLT",
  50: "KERN_CODESIGN_ERROR",
  257: "EXC_ARM_DA_ALIGN",
};
const SOFTWARE_SIGNALS: Readonly<Record<number, string>> = { 65536: "SIGSYS", 65537: "SIGPIPE", 65538: "SIGABRT" };
/** Crashpad's own code, and Breakpad's under EXC_SOFTWARE. */
const [UNCAUGHT_NS_EXCEPTION, BREAKPAD_NS_EXCEPTION] = [0x43506e78, 0xdeadc0de];
/** Darwin numbers the others up to SIGTERM as Linux does. */
const DARWIN_SIGNALS: Readonly<Record<number, string>> = { 7: "SIGEMT", 10: "SIGBUS", 12: "SIGSYS" };
const LAST_SHARED_SIGNAL = 15;

/** A fault is given as the signal and `si_code` that Linux has for it, so that one analysis serves both. */
function macCrash({ tid, code, flags, address, parameters }: Exception, isX86: boolean): Crash {
  const machException = MACH[code - 1] ?? `exception 0x${code.toString(16)}`;
  if (code === UNCAUGHT_NS_EXCEPTION || (code === SOFTWARE && flags === BREAKPAD_NS_EXCEPTION))
    return { tid, machException: "NSException" };
  if (code === BAD_ACCESS) {
    const named = { tid, machException: `${machException} / ${ACCESS_CODES[flags] ?? flags}` };
    if (flags === GENERAL_PROTECTION && isX86) return { ...named, signal: "SIGSEGV", signalCode: SI_KERNEL };
    const isPageFault = flags <= PROTECTION_FAILURE;
    const signalCode = flags === MEMORY_ERROR ? 2 : 1;
    return { ...named, signal: isPageFault ? "SIGSEGV" : "SIGBUS", signalCode, faultAddress: address };
  }
  if (code === BAD_INSTRUCTION) return { tid, machException, signal: "SIGILL", signalCode: 1 };
  if (code === BREAKPOINT) return { tid, machException, signal: "SIGTRAP", signalCode: 1 };
  // EXC_I386_DIV is 1, as FPE_INTDIV is.
  if (code === ARITHMETIC)
    return { tid, machException, signal: "SIGFPE", signalCode: isX86 && flags === 1 ? 1 : SI_KERNEL };
  if (code === SOFTWARE) return { tid, machException, signal: SOFTWARE_SIGNALS[flags] };
  // Crashpad gives the exception that led to EXC_CRASH, or 0. The signal is in the top byte of EXC_CRASH's own code.
  const number = Number(parameters[0]) === CRASH ? Number(((parameters[1] ?? 0n) >> 24n) & 0xffn) : 0;
  const shared = number > 0 && number <= LAST_SHARED_SIGNAL ? signalName(number) : undefined;
  return { tid, machException: code === 0 ? "EXC_CRASH" : machException, signal: DARWIN_SIGNALS[number] ?? shared };
}

/** Nothing if the dump was written on request. */
export function crashIn(record: DataView, system: System, wordSize: 4 | 8, isX86: boolean): Crash | undefined {
  const word = (at: number): bigint => BigInt.asUintN(wordSize * 8, record.getBigUint64(at, true));
  const count = Math.min(record.getUint32(32, true), MOST_PARAMETERS);
  const exception = {
    tid: record.getInt32(0, true),
    code: record.getUint32(8, true),
    flags: record.getUint32(12, true),
    address: word(24),
    parameters: Array.from({ length: count }, (_, index) => word(40 + 8 * index)),
  };
  if (exception.tid <= 0 || ON_REQUEST[system].includes(exception.code)) return undefined;
  if (system === "windows") return windowsCrash(exception);
  if (system === "linux") return linuxCrash(exception);
  return exception.code === 0 && count === 0 ? undefined : macCrash(exception, isX86);
}
