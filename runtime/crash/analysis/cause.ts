// From a signal or a Windows exception to its likely cause.
import type { Crash } from "../../targets/target";
import { explainAbort } from "./abort";
import { type Access, type Evidence, isAborting, isRaising, type Verdict } from "./evidence";
import { explainCode, explainMach } from "./exceptions";
import { busError, pageFault, protectionFault, stackOverflow } from "./memory-fault";

const SI_KERNEL = 0x80;
/** SI_USER, SI_QUEUE and SI_TKILL. */
export const SENT_BY_PROCESS = [0, -1, -6];
const FPE_INTDIV = 1;
const FPE_FLTDIV = 3;
const BUS_ADRERR = 2;
const SEGV_MTEAERR = 8;
const UNDEFINED = /^ud[2f]$/;
/** A processor without the extension takes these for no-ops, so they fault only on a bad signature. */
const AUTHENTICATES = /^auti[ab](sp|z|1716)$/;
const ACCESS_VIOLATION = 0xc0000005;
const STACK_OVERFLOW = 0xc00000fd;

const TRAP: Verdict = { cause: "trap", explanation: "A breakpoint or trap instruction ran." };

function explainException(evidence: Evidence, code: number): Verdict {
  const { faultAddress } = evidence.crash;
  if (code === STACK_OVERFLOW) return stackOverflow(evidence);
  if (code === ACCESS_VIOLATION && faultAddress !== undefined) {
    // Windows reports a general protection fault as a read of the last address.
    return faultAddress === 2n ** 64n - 1n ? protectionFault(evidence) : pageFault(evidence, faultAddress);
  }
  return explainCode(code, evidence.crash.exceptionParameters);
}

function explainArithmetic({ crash, instruction }: Evidence): Verdict {
  if (crash.signalCode === FPE_FLTDIV)
    return { cause: "division_by_zero", explanation: "A floating-point division by zero." };
  if (crash.signalCode !== FPE_INTDIV) return { cause: "arithmetic_error", explanation: "A floating-point exception." };
  // The processor raises the same fault for a quotient that does not fit.
  const divisor = instruction?.divisor;
  if (divisor === 0n) return { cause: "division_by_zero", explanation: "An integer division by zero." };
  const what = divisor === undefined ? "was by zero, or overflowed" : "overflowed, as INT_MIN / -1 does";
  return { cause: "arithmetic_error", explanation: `An integer division ${what}.` };
}

function explainIllegal({ instruction }: Evidence): Verdict {
  const { mnemonic = "", text = "here" } = instruction ?? {};
  if (AUTHENTICATES.test(mnemonic)) {
    const explanation = `Pointer authentication failed at ${text}: a return address or a signed pointer was overwritten.`;
    return { cause: "bad_jump", explanation };
  }
  const explanation = UNDEFINED.test(mnemonic)
    ? `The program ran ${mnemonic}, which compilers put at traps and in code that must never be reached.`
    : `The processor refused the instruction ${text}: it lacks the extension, or this is not code.`;
  return { cause: "illegal_instruction", explanation };
}

export function isSentByItself({ crash, ownIds, frames }: Evidence): boolean {
  const { signal, senderPid } = crash;
  if (senderPid !== undefined && ownIds?.includes(senderPid)) return true;
  return signal === "SIGABRT" && isAborting(frames.slice(0, 8));
}

/** A sender in an outer pid namespace shows as 0. */
const spellSender = (pid: number | undefined, { isInNamespace }: Evidence): string =>
  pid ? `Process ${pid}${isInNamespace ? " of its pid namespace" : ""}` : "A process outside its pid namespace";

/** The kernel sends these in the name of the thread whose write has failed. */
const FAILED_WRITES: Readonly<Record<string, string>> = {
  SIGPIPE: "to a pipe or socket whose other end is closed",
  SIGXFSZ: "past its limit on the size of files",
};

function explainSent(evidence: Evidence): Verdict {
  const { signal = "", signalCode = 0, senderPid } = evidence.crash;
  const sent = (explanation: string, origin?: Verdict["origin"]): Verdict => ({
    cause: "signal_sent",
    explanation,
    origin,
  });
  if (!SENT_BY_PROCESS.includes(signalCode)) return sent(`A timer or an I/O event sent ${signal}.`, "elsewhere");
  if (!isSentByItself(evidence)) {
    return sent(`${spellSender(senderPid, evidence)} sent ${signal}; no instruction faulted.`, "elsewhere");
  }
  const isRaised = isRaising(evidence.frames);
  const write = isRaised ? undefined : FAILED_WRITES[signal];
  if (write) return sent(`The program wrote ${write}, and got ${signal}.`);
  if (!isRaised && evidence.wasBlocked) return sent(`Another of its threads sent ${signal}.`, "elsewhere");
  if (signal === "SIGABRT") return explainAbort(evidence);
  return sent(`The program itself sent ${signal}, and no fault is seen.`, "thread");
}

/** An old Breakpad records `si_addr` but not `si_code`. Nothing if the instruction shows that it did not fault. */
function explainUncoded(evidence: Evidence, address: bigint): Verdict | undefined {
  const { crash, instruction, programCounter } = evidence;
  const asFault = (signalCode: number): Verdict => explainSignal({ ...evidence, crash: { ...crash, signalCode } });
  if (address === programCounter) return asFault(RAISED_BY_KERNEL);
  if (crash.signal !== "SIGSEGV" && crash.signal !== "SIGBUS") return undefined;
  const isTouched = instruction?.accesses.some(
    (used) => address >= used.address && address - used.address <= used.size,
  );
  if (isTouched || (!instruction && address > 0n))
    return asFault(crash.signal === "SIGBUS" ? BUS_ADRERR : RAISED_BY_KERNEL);
  const verdict = protectionFault(evidence);
  return verdict.cause === "unknown" ? undefined : verdict;
}

export function explainCrash(evidence: Evidence): Verdict {
  const { signal, machException } = evidence.crash;
  if (!machException) return explainSignal(evidence);
  // macOS does not record who sent a signal, and SIGABRT seldom comes from outside.
  const verdict = !signal
    ? explainMach(machException)
    : signal === "SIGABRT"
      ? explainAbort(evidence)
      : explainSignal(evidence);
  return { ...verdict, explanation: `${verdict.explanation.replace(/\.$/, "")} (${machException}).` };
}

function explainSignal(evidence: Evidence): Verdict {
  const { signal, signalCode, exceptionCode, faultAddress } = evidence.crash;
  if (exceptionCode !== undefined) return explainException(evidence, exceptionCode);
  if (signalCode === undefined) {
    const uncoded = faultAddress === undefined ? undefined : explainUncoded(evidence, faultAddress);
    if (uncoded) return uncoded;
    if (signal === "SIGABRT" && isAborting(evidence.frames)) return explainAbort(evidence);
    // An emulator's core records only the signal.
    const verdict = explainByInstruction(evidence);
    if (verdict) return verdict;
    if (signal === "SIGTRAP" && evidence.instruction?.mnemonic === "brk") return TRAP;
    const explanation = `The process got ${signal}, and nothing records where it came from.`;
    return { cause: "unknown", explanation, origin: evidence.wasBlocked ? "elsewhere" : undefined };
  }
  // The kernel's own codes are positive.
  if (signalCode <= 0) return explainSent(evidence);
  if (signal === "SIGSEGV" || signal === "SIGBUS") {
    if (signal === "SIGSEGV" && signalCode === SEGV_MTEAERR) {
      const explanation = "An earlier access had a tag that is not the memory's. Synchronous tag checks tell which.";
      return { cause: "invalid_access", explanation };
    }
    if (signalCode === SI_KERNEL || faultAddress === undefined) {
      const verdict = protectionFault(evidence);
      // The kernel also records no address when it finds no stack to run the handler of a fault on.
      return (verdict.cause === "unknown" && explainByInstruction(evidence)) || verdict;
    }
    // A jump to a misaligned address raises SIGBUS on arm64.
    const isMisalignedJump = faultAddress === evidence.programCounter && signalCode !== BUS_ADRERR;
    if (signal === "SIGSEGV" || isMisalignedJump) return pageFault(evidence, faultAddress);
    if (signalCode === BUS_ADRERR) return busError(evidence, faultAddress);
    return { cause: "bus_error", explanation: "A misaligned access, or a hardware memory error." };
  }
  if (signal === "SIGFPE") return explainArithmetic(evidence);
  if (signal === "SIGILL") return explainIllegal(evidence);
  if (signal === "SIGTRAP") return TRAP;
  if (signal === "SIGSYS") return { cause: "signal_sent", explanation: "A seccomp filter forbade a system call." };
  return { cause: "signal_sent", explanation: `The kernel sent ${signal}.`, origin: "elsewhere" };
}

// A crash handler ends its program by abort, or by raising the signal again, and neither records the fault.

const FAULTS = ["SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL"];
const ENDINGS = ["SIGABRT", ...FAULTS];
/** Any positive `si_code` is the kernel's. */
const RAISED_BY_KERNEL = 1;

/** Not so if the verdict names a failure of the handler's own, such as an assertion. */
export const mayHideFault = (evidence: Evidence, { cause }: Verdict): boolean =>
  (cause === "abort" || cause === "signal_sent") &&
  ENDINGS.includes(evidence.crash.signal ?? "") &&
  isSentByItself(evidence);

function forbiddenByte({ address, size, kind }: Access, { regionAt }: Evidence): bigint | undefined {
  const needed = kind === "write" ? "w" : "r";
  return [address, address + BigInt(Math.max(size - 1, 0))].find((byte) => !regionAt(byte)?.perms.includes(needed));
}

/** What the instruction at the program counter is bound to raise. */
function faultAhead(evidence: Evidence): Omit<Crash, "tid"> | undefined {
  const { crash, programCounter, instruction, regionAt } = evidence;
  const segmentation = { signal: "SIGSEGV", signalCode: RAISED_BY_KERNEL };
  if (programCounter === undefined) return undefined;
  const region = regionAt(programCounter);
  // A core that lacks a mapping's bytes may lack its permissions too.
  if (region && !instruction) return undefined;
  if (!instruction || region?.perms[2] !== "x") return { ...segmentation, faultAddress: programCounter };
  if (protectionFault(evidence).cause !== "unknown") return { ...segmentation, signalCode: SI_KERNEL };
  const [faultAddress] = instruction.accesses.flatMap((access) => forbiddenByte(access, evidence) ?? []);
  if (faultAddress !== undefined) return { ...segmentation, faultAddress };
  if (instruction.divisor === 0n) return { signal: "SIGFPE", signalCode: FPE_INTDIV };
  if (UNDEFINED.test(instruction.mnemonic)) return { signal: "SIGILL", signalCode: RAISED_BY_KERNEL };
  const inFile = instruction.accesses.find(({ address }) => regionAt(address)?.path.startsWith("/"));
  if (crash.signal !== "SIGBUS" || !inFile) return undefined;
  return { signal: "SIGBUS", signalCode: BUS_ADRERR, faultAddress: inFile.address };
}

/** For a signal whose details are not recorded, if the instruction is bound to raise it. */
function explainByInstruction(evidence: Evidence): Verdict | undefined {
  const { crash, knowsLayout, wasBlocked, programCounter } = evidence;
  const fault = knowsLayout && !wasBlocked ? faultAhead(evidence) : undefined;
  const isBadJump = crash.signal === "SIGBUS" && fault?.faultAddress === programCounter;
  if (!fault || (fault.signal !== crash.signal && !isBadJump)) return undefined;
  return { faultAddress: fault.faultAddress, ...explainCrash({ ...evidence, crash: { ...crash, ...fault } }) };
}

/** `interrupted` describes the thread as a handler found it. Undefined unless it cannot have gone on from there. */
export function explainHandledFault(interrupted: Evidence): Verdict | undefined {
  const fault = faultAhead(interrupted);
  if (!fault) return undefined;
  const { tid, signal } = interrupted.crash;
  const verdict = explainCrash({ ...interrupted, crash: { tid, ...fault } });
  return {
    ...verdict,
    explanation: `${verdict.explanation} The program's handler for ${fault.signal} then raised ${signal}.`,
    faultAddress: verdict.faultAddress ?? fault.faultAddress,
  };
}

/** The signal that a handler was called for. */
export interface Handled {
  /** A thread that was blocked cannot have faulted. */
  readonly wasBlocked: boolean;
  /** Recorded only for a handler that asks for it, with SA_SIGINFO. */
  readonly sent?: { readonly signal: string; readonly senderPid: number };
}

/** For a program that a handler has ended, when the thread neither faulted nor raised the first signal itself. */
export function explainRelayed(evidence: Evidence, { wasBlocked, sent }: Handled): Verdict {
  const { signal = "" } = evidence.crash;
  const aborts = isAborting(evidence.frames);
  const act = aborts ? "called abort" : `raised ${signal}`;
  const verdict = { cause: aborts ? "abort" : "signal_sent", origin: "elsewhere" } as const;
  if (sent) {
    const isOwn = evidence.ownIds?.includes(sent.senderPid);
    const sender = isOwn ? "Another of its threads" : spellSender(sent.senderPid, evidence);
    return { ...verdict, explanation: `${sender} sent ${sent.signal}, and the program's handler then ${act}.` };
  }
  if (!wasBlocked && (aborts || FAULTS.includes(signal))) {
    return {
      ...verdict,
      explanation: `A signal handler ${act}; no fault is seen at the instruction that it interrupted.`,
    };
  }
  const explanation = `Another process sent a signal (unless a timer or another thread did), and the program's handler then ${act}; no instruction faulted.`;
  return { ...verdict, explanation };
}
