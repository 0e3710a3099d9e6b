// Gathers the evidence of a crash, and reports the verdict on it.

import { limits } from "../../generated/limits";
import type { CrashReportOutput } from "../../generated/tools/crash_report";
import { type Code, decodeInstructions, type Instruction } from "../arch/arch";
import { toHex } from "../contract";
import { sourceLine } from "../debuginfo/debug-info";
import { regionAt } from "../memory/address-space";
import { readUnsigned } from "../symbols/symbols";
import type { Crash } from "../targets/target";
import { explainCrash, explainHandledFault, explainRelayed, isSentByItself, mayHideFault } from "./analysis/cause";
import type { Evidence, FaultingInstruction, Verdict } from "./analysis/evidence";
import { blameIn, spellOtherSide } from "./analysis/scripts";
import { isBlocked, waitsOnFutex } from "./analysis/waits";
import { type Examination, handledSignal, interruptions, type ThreadPoint, underHandlers } from "./context";
import { correctLines, examineFrame } from "./guilty-frame";
import { CrashedHeap } from "./heap-evidence";
import { lastWordsOf } from "./last-words";
import { examineWaits, idOf } from "./waiting";

// What the instruction at a fault was about to do, given the thread's registers.

type Registers = Readonly<Record<string, bigint>>;

/** A register of 32 or 64 bits, by its name in assembly. */
function registerValue(name: string, registers: Registers): bigint | undefined {
  const whole = registers[name.replace(/^e/, "r").replace(/^(r\d+)d$/, "$1")];
  return registers[name] ?? (whole === undefined ? undefined : BigInt.asUintN(32, whole));
}

function describeInstruction(
  instruction: Instruction,
  registers: Registers,
  { arch, space }: Code,
): FaultingInstruction {
  const { mnemonic, text, flow, memory } = instruction;
  const accesses = memory.flatMap((operand) => {
    const address = arch.effectiveAddress(operand, registers);
    return address === undefined
      ? []
      : [{ address, size: operand.size, kind: operand.access === "read" ? "read" : "write" } as const];
  });
  // Each of these instructions takes its one value from memory, or else from the register that ends its text.
  const soleValue = (): bigint | undefined => {
    const source = accesses.find(({ kind }) => kind === "read");
    return source
      ? readUnsigned(space, source.address, source.size)
      : registerValue(text.split(" ").at(-1) ?? "", registers);
  };
  return {
    mnemonic,
    text,
    accesses,
    // With a link register, a branch goes anywhere and the fault comes at its destination.
    destination:
      !arch.linkRegister && ["return", "indirect_call", "indirect_jump"].includes(flow) ? soleValue() : undefined,
    divisor: mnemonic === "div" || mnemonic === "idiv" ? soleValue() : undefined,
  };
}

const SHOWN_FRAMES = 12;
const SHOWN_INSTRUCTIONS = 4;

interface CrashContext extends ThreadPoint {
  readonly evidence: Evidence;
  readonly isHandledFault?: boolean;
  readonly code?: readonly string[];
}

function identify(examination: Examination, crash: Crash): Pick<Evidence, "ownIds" | "isInNamespace"> {
  const { target, halt } = examination;
  if (crash.senderPid === undefined && crash.signalCode !== 0) return {};
  const pid = target.kind === "live" ? target.pid : target.facts().pid;
  const tids = [pid ?? crash.tid, crash.tid];
  const ownIds = tids.map((tid) => {
    const thread = halt.threads.find((known) => known.tid === tid) ?? { tid, registers: {} };
    return idOf(examination, thread) ?? tid;
  });
  return { ownIds, isInNamespace: ownIds.some((id, index) => id !== tids[index]) };
}

async function examine(examination: Examination, crash: Crash, point: ThreadPoint): Promise<CrashContext> {
  const { target, output } = examination;
  const { registers, frames } = point;
  const programCounter = registers[target.arch.pc];
  const stackPointer = registers[target.arch.sp];
  const decoded =
    programCounter === undefined ? undefined : await decodeInstructions(target, programCounter, SHOWN_INSTRUCTIONS);
  const [instruction] = decoded?.instructions ?? [];
  const evidence: Evidence = {
    arch: target.arch,
    crash,
    ...identify(examination, crash),
    wasBlocked: isBlocked(target.arch, registers),
    programCounter,
    stackPointer,
    framePointer: registers[target.arch.framePointer],
    frames,
    instruction: instruction && describeInstruction(instruction, registers, target),
    lastWords: crash.exceptionCode === undefined ? lastWordsOf(target, frames, stackPointer, output) : {},
    pageSize: target.pageSize,
    knowsLayout: target.kind === "live" || target.format === "elf" || target.knowsLayout === true,
    regionAt: (address) => regionAt(target.space.regions(), address),
  };
  const code = instruction && decoded?.instructions.map(({ address, text }) => `${toHex(address)}: ${text}`);
  return { ...point, evidence, code };
}

async function findCause(examination: Examination, crash: Crash, now: ThreadPoint): Promise<[Verdict, CrashContext]> {
  const last = await examine(examination, crash, now);
  const verdict = explainCrash(last.evidence);
  for (const point of mayHideFault(last.evidence, verdict) ? interruptions(examination.target, now) : []) {
    const context = point === now ? last : await examine(examination, crash, point);
    const handled = explainHandledFault(context.evidence);
    if (handled) return [handled, { ...context, isHandledFault: true }];
  }
  const isOwnDoing = verdict.origin !== undefined && isSentByItself(last.evidence);
  const first = isOwnDoing ? handledSignal(examination.target, now, last.evidence.ownIds) : undefined;
  return [first ? explainRelayed(last.evidence, first) : verdict, last];
}

export async function reportCrash(
  examination: Examination,
  crash: Crash,
  showsSource: boolean,
): Promise<CrashReportOutput> {
  const { target, halt, debugInfo, call } = examination;
  const { tid, signal, exceptionCode } = crash;
  const thread = halt.threads.find((known) => known.tid === tid) ?? { tid, registers: {} };
  await using heap = new CrashedHeap(examination);
  // The decoder loads, and the heap is read, while the debug reader works.
  const [[stack]] = await Promise.all([
    debugInfo.stacks(target, [thread], { maxFrames: limits.crash_frames }, call),
    target.arch.loadDecoder().then(() => crash.faultAddress !== undefined && heap.prefetch()),
  ]);
  const frames = await correctLines(examination, stack?.frames ?? []);
  const now = { ...thread, frames };
  const [{ faultAddress, origin, ...verdict }, context] = await findCause(examination, crash, now);
  // A watchdog ends a program that hangs, and the thread that happens to get its signal is not to blame.
  const isSent = origin === "elsewhere";
  const waits =
    isSent || (origin && halt.threads.some(({ registers }) => waitsOnFutex(target.arch, registers)))
      ? await examineWaits(examination)
      : undefined;
  const { deadlock } = waits ?? {};
  const report: CrashReportOutput = { ...verdict, signal };
  const ofWaits = waits &&
    (deadlock || isSent) && {
      cause: deadlock ? ("deadlock" as const) : verdict.cause,
      explanation: (deadlock ? [waits, verdict] : [verdict, waits]).map((part) => part.explanation).join(" "),
      deadlock,
      threads: waits.show(),
    };
  const isBystander = halt.threads.length > 1 && isBlocked(target.arch, underHandlers(target, now).registers);
  if (isSent && (deadlock || isBystander)) return { ...report, ...ofWaits };

  const { caller } = context.evidence.lastWords.assertion ?? {};
  const callerIndex = caller ? context.frames.indexOf(caller) : 0;
  const suspects = isSent ? underHandlers(target, now).frames : context.frames.slice(Math.max(callerIndex, 0));
  const blame = blameIn(suspects, target.symbols.modules());
  const { own, native, script } = blame;
  const reach = [own, script].map((frame) => (frame ? frames.indexOf(frame) + 3 : 0));
  const shown = Math.max(SHOWN_FRAMES, frames.length - context.frames.length + 3, ...reach);
  if (stack?.cut && frames.length <= shown) call.markPartial(`The stack ends early: ${stack.cut}.`);
  // For SIGFPE and SIGILL, si_addr is the instruction itself.
  const isOfMemory = signal !== "SIGFPE" && signal !== "SIGILL";
  // Where a signal was only sent, the instruction and the registers are those of a system call, and say nothing.
  const hasFaulted = context.isHandledFault || (crash.signalCode ?? (signal === "SIGABRT" ? 0 : 1)) > 0;
  const registers = Object.entries(context.registers).filter(([name]) => !target.arch.systemRegisters.test(name));
  const clues = { ...context, ...verdict, ownFrame: native, faultAddress: faultAddress ?? crash.faultAddress };
  const fault = faultAddress ?? (isOfMemory ? crash.faultAddress : undefined);
  const textOf = (frame: typeof own): string | undefined =>
    showsSource && frame?.file && frame.line ? sourceLine(frame.file, frame.line) : undefined;
  const stacks = { frames, suspects: context.frames };
  const isExamined = native && (native === own || hasFaulted);
  const facts = isExamined
    ? { ...verdict, evidence: context.evidence, faultAddress: fault, own: native, line: textOf(native) }
    : undefined;
  const [ofFrame, ofHeap] = await Promise.all([
    facts && examineFrame(examination, thread, stacks, facts),
    heap.evidence(clues),
  ]);
  return {
    ...report,
    explanation: [verdict.explanation, ofHeap, spellOtherSide(blame, ofFrame?.culprit)].filter(Boolean).join(" "),
    ...ofWaits,
    ...ofFrame,
    variables: native === own ? ofFrame?.variables : undefined,
    exception_code: exceptionCode === undefined ? undefined : BigInt(exceptionCode),
    tid,
    fault_address: fault,
    own_frame: own,
    source: textOf(own),
    frames: frames.slice(0, shown),
    more_frames: frames.length > shown || undefined,
    ...(hasFaulted && !isSent && { code: context.code, registers: Object.fromEntries(registers) }),
  };
}
