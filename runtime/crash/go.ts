// Go's runtime catches every failure, prints it, and only then ends the process. This finds the failure behind that end.
import { limits } from "../../generated/limits";
import type { CrashReportOutput } from "../../generated/tools/crash_report";
import { SIGNAL_FRAME } from "../arch/arch";
import { toHex } from "../contract";
import { type Frame, type Stack, sourceLine } from "../debuginfo/debug-info";
import { fatalErrorIn, faultOf, panicsOf } from "../debuginfo/go/failure";
import { goroutineUnder, runningIn } from "../debuginfo/go/goroutines";
import { type GoRuntime, GoRuntimes, holds } from "../debuginfo/go/runtime";
import { signalName } from "../targets/signals";
import type { Crash } from "../targets/target";
import { SENT_BY_PROCESS } from "./analysis/cause";
import { ownFrame, spellFrame } from "./analysis/evidence";
import type { Examination } from "./context";

type Verdict = Pick<CrashReportOutput, "cause" | "explanation">;
type Waiting = NonNullable<CrashReportOutput["threads"]>[number];

const SHOWN_FRAMES = 12;
const SHOWN_IDS = 8;
const ENDS_PROCESS = /^runtime\.fatal(panic|throw)$/;
const FAILS = /^runtime\.(gopanic|throw|fatal)$/;
/** Offsets in a 64-bit `siginfo_t`. A fault's address and a sender's pid share a place. */
const SIGINFO = { code: 8, detail: 16, bytes: 24 };
const SI_KERNEL = 0x80;

const DIVISION: Verdict = { cause: "division_by_zero", explanation: "An integer was divided by zero." };
const MESSAGES: readonly (readonly [RegExp, Verdict])[] = [
  [/^panic: runtime error: integer divide by zero$/, DIVISION],
  [/^fatal error: stack overflow/, { cause: "stack_overflow", explanation: "A goroutine's stack outgrew Go's limit." }],
  [
    /^fatal error: all goroutines are asleep/,
    { cause: "deadlock", explanation: "Go's runtime found every goroutine blocked." },
  ],
  [
    /^fatal error: concurrent map/,
    {
      cause: "go_fatal_error",
      explanation: "Two goroutines used a map at once; backtrace shows the other, unless it has moved on.",
    },
  ],
];

/** The program's own goroutines, by where they are and what they wait on. */
async function waitingGoroutines({ target, debugInfo, call }: Examination): Promise<Waiting[]> {
  const { groups } = await debugInfo.goroutines(target, [], { maxFrames: limits.waiting_frames }, call);
  const described = groups
    .filter(({ isSystem, waitsOn }) => !isSystem && waitsOn !== "running")
    .map(({ frames, waitsOn, goroutines }) => {
      const own = ownFrame(frames, target.symbols.modules());
      return { goroutines, waits_on: waitsOn, at: own && spellFrame(own) };
    });
  const all = [...Map.groupBy(described, ({ waits_on, at }) => `${waits_on} ${at}`).values()];
  if (all.length > limits.waiting_groups)
    call.markPartial(
      `Only ${limits.waiting_groups} of ${all.length} groups of goroutines are shown; backtrace gives all.`,
    );
  // A wait for a lock is the likeliest sign of a hang.
  const isLocked = ([first]: typeof described): number => Number(/Mutex|semacquire/.test(first?.waits_on ?? ""));
  return all
    .sort((a, b) => isLocked(b) - isLocked(a))
    .slice(0, limits.waiting_groups)
    .map((alike) => {
      const ids = alike.flatMap(({ goroutines }) => goroutines);
      const count = ids.length > SHOWN_IDS ? ids.length : undefined;
      return { waits_on: "", ...alike[0], goroutines: ids.slice(0, SHOWN_IDS), count };
    });
}

function explainFault({ pageSize }: Examination["target"], signal: string, address: bigint): Verdict {
  if (signal === "SIGFPE") return DIVISION;
  if (signal === "SIGBUS") return { cause: "bus_error", explanation: `Nothing backs the memory at ${toHex(address)}.` };
  return address < pageSize
    ? { cause: "null_dereference", explanation: `A nil pointer was followed, to ${toHex(address)}.` }
    : { cause: "invalid_access", explanation: `The memory at ${toHex(address)} could not be accessed.` };
}

/** `frames` start at the call that failed. */
function readFailure(go: GoRuntimes, runtime: GoRuntime, tid: number, frames: readonly Frame[]) {
  const [{ function: name = "", stackPointer, physical } = {}] = frames;
  const isPanic = name === "runtime.gopanic";
  const goroutine = go.attempt("The goroutine is not known", () => goroutineUnder(runningIn(runtime), { tid, frames }));
  const text = go.attempt("The message is missing", () =>
    isPanic
      ? goroutine && panicsOf(runtime, goroutine)
      : fatalErrorIn(runtime, name, Number(stackPointer), Number(physical?.cfa ?? 0)),
  );
  // A fault further out than the runtime's own frames belongs to an earlier panic.
  const end = frames.findIndex((frame) => !frame.function?.startsWith("runtime."));
  const handler = frames.slice(0, end < 0 ? undefined : end).find((frame) => frame.function === "runtime.sigpanic");
  const fault =
    handler &&
    goroutine &&
    go.attempt("The fault is not known", () => {
      const isOwnStack = holds(goroutine.stack, Number(handler.stackPointer));
      return faultOf(runtime, isOwnStack ? goroutine : runtime.systemOf(goroutine));
    });
  return { isPanic, goroutine, text, fault };
}

async function reportFailure(
  examination: Examination,
  go: GoRuntimes,
  { tid, frames: all, cut }: Stack,
  showsSource: boolean,
): Promise<CrashReportOutput | undefined> {
  const { target, halt, call } = examination;
  const start = all.findIndex((frame) => FAILS.test(frame.function ?? ""));
  const frames = all.slice(start);
  const runtime = go.all().find((one) => one.codeAt(Number(frames[0]?.address)));
  if (start < 0 || !runtime) return undefined;
  const { isPanic, goroutine, text, fault } = readFailure(go, runtime, tid, frames);
  const signal = fault && signalName(fault.signal);
  const known = MESSAGES.find(([pattern]) => pattern.test(text ?? ""))?.[1];
  const verdict: Verdict = (fault && signal && explainFault(target, signal, fault.address)) ||
    known || {
      cause: isPanic ? "go_panic" : "go_fatal_error",
      explanation: isPanic ? "Go code panicked, and nothing recovered." : "Go's runtime met a fatal error.",
    };
  const own = ownFrame(frames, target.symbols.modules());
  const shown = Math.max(SHOWN_FRAMES, own ? frames.indexOf(own) + 3 : 0);
  if (cut && frames.length <= shown) call.markPartial(`The stack ends early: ${cut}.`);
  const waiting = verdict.cause === "deadlock" ? await waitingGoroutines(examination) : undefined;
  return {
    ...verdict,
    message: text && (own ? `${text}\nin ${spellFrame(own)}` : text),
    own_frame: own,
    source: showsSource && own?.file && own.line ? sourceLine(own.file, own.line) : undefined,
    signal: signal ?? halt.crash?.signal,
    tid,
    goroutine: goroutine?.id,
    fault_address: signal === "SIGFPE" ? undefined : fault?.address,
    frames: frames.slice(0, shown),
    more_frames: frames.length > shown || undefined,
    threads: waiting,
  };
}

/** Each thread that Go's handler has interrupted, as it was then, with the signal. */
function handledSignals({ target: { arch, space } }: Examination, stacks: readonly Stack[]) {
  return stacks.flatMap(({ tid, frames }) => {
    const handler = frames.findLastIndex((frame) => frame.function === "runtime.sighandler");
    const context = frames.find((frame, at) => at > handler && frame.function === SIGNAL_FRAME)?.stackPointer;
    if (handler < 0 || context === undefined || !arch.signalFrame) return [];
    const registers = arch.signalFrame.registersAt(space, context);
    const info = Buffer.from(space.read(context + arch.signalFrame.siginfoOffset, SIGINFO.bytes).bytes);
    if (!registers || info.length < SIGINFO.bytes) return [];
    const signalCode = info.readInt32LE(SIGINFO.code);
    const crash: Crash = {
      tid,
      signal: signalName(info.readInt32LE()),
      signalCode,
      senderPid: SENT_BY_PROCESS.includes(signalCode) ? info.readInt32LE(SIGINFO.detail) : undefined,
      faultAddress: signalCode > 0 && signalCode !== SI_KERNEL ? info.readBigUInt64LE(SIGINFO.detail) : undefined,
    };
    return { crash, registers: arch.signalFrame.asBlocked(space, registers) ?? registers };
  });
}

/**
 * The report of a panic or a fatal error. After a fatal signal, the process as that signal found it, to be examined as
 * any other. Undefined unless Go's runtime is ending the process.
 */
async function examineEnd(
  examination: Examination,
  go: GoRuntimes,
  showsSource: boolean,
): Promise<{ report?: CrashReportOutput; earlier?: Examination } | undefined> {
  const { target, halt, debugInfo, call } = examination;
  const threads = halt.threads.toSorted(
    (a, b) => Number(b.tid === halt.crash?.tid) - Number(a.tid === halt.crash?.tid),
  );
  const stacks = await debugInfo.stacks(target, threads, { maxFrames: limits.crash_frames }, call);
  const has = ({ frames }: Stack, name: RegExp): boolean => frames.some((frame) => name.test(frame.function ?? ""));
  const isDying = stacks.some((stack) => has(stack, /^runtime\.(crash|dieFromSignal)$/));
  // A crash that the runtime had no part in comes first, whatever another thread was about to do.
  const failed = halt.crash && !isDying ? undefined : stacks.find((stack) => has(stack, ENDS_PROCESS));
  if (failed) return { report: await reportFailure(examination, go, failed, showsSource) };
  if (!isDying) return undefined;

  // The first thread passes SIGQUIT round, so that each prints its stack. SIGURG and SIGPROF are routine.
  const handled = handledSignals(examination, stacks).filter(
    ({ crash }) => !/^SIG(URG|PROF)$/.test(crash.signal ?? ""),
  );
  const pid = target.kind === "live" ? target.pid : target.facts().pid;
  const first =
    handled.find(({ crash }) => crash.signal !== "SIGQUIT") ?? handled.find(({ crash }) => crash.senderPid !== pid);
  if (!first) return undefined;
  const before = new Map(handled.map(({ crash, registers }) => [crash.tid, registers]));
  const restored = halt.threads.map((one) => ({ ...one, registers: { ...one.registers, ...before.get(one.tid) } }));
  return { earlier: { ...examination, halt: { threads: restored, crash: first.crash } } };
}

/** `reportAsUsual` knows only threads and signals. */
export async function reportWithGo(
  examination: Examination,
  showsSource: boolean,
  reportAsUsual: (seen: Examination) => Promise<CrashReportOutput>,
): Promise<CrashReportOutput> {
  const go = new GoRuntimes(examination.target, (warning) => examination.call.markPartial(warning));
  if (go.all().length === 0) return reportAsUsual(examination);
  const end = await examineEnd(examination, go, showsSource);
  if (end?.report) return end.report;
  const report = await reportAsUsual(end?.earlier ?? examination);
  return report.threads
    ? { ...report, threads: [...(await waitingGoroutines(examination)), ...report.threads] }
    : report;
}
