// A name that is the same for the same bug. No address, thread, folder or absolute line of compiled code enters it.
import { limits } from "../../generated/limits";
import type { CrashReportOutput as Report } from "../../generated/tools/crash_report";
import { SIGNAL_FRAME } from "../arch/arch";
import { toHex } from "../contract";
import { ownFrame, recursionIn } from "./analysis/evidence";
import type { Examination } from "./context";

type Frame = NonNullable<Report["own_frame"]>;

const HASH_DIGITS = 12;
const LONGEST_LABEL = 48;
/** Where no frame is the program's own, the first few are only the way to a signal. */
const SYSTEM_FRAMES = 6;

/** What compilers add to a function's name, and may change in the next build. */
const CLONE_SUFFIX =
  / ?\[clone [^\]]*\]|\.(isra|constprop|part|cold|lto_priv|llvm|localalias|__uniq)\b[.\d]*|::h[0-9a-f]{16}$/g;

const plainName = (name: string): string => name.replace(CLONE_SUFFIX, "");

const baseName = (path = ""): string => path.replace(/^.*[\\/]/, "");

/** An address in no module, as of compiled script or a wild jump, differs from run to run. */
function nameOf({ function: name, module, offset }: Frame): string {
  if (name !== undefined) return plainName(name);
  return module === undefined ? "unknown" : `${module.toLowerCase()}+${toHex(offset ?? 0n)}`;
}

/** Counted from the start of the function, so that edits elsewhere in the file leave it the same. */
async function lineOf(
  { target, debugInfo, call }: Examination,
  frame: Frame,
  isTop: boolean,
): Promise<number | undefined> {
  if (frame.line === undefined || frame.language) return frame.line;
  const [place] = await debugInfo.locate(target, [isTop ? frame.address : frame.address - 1n], call);
  const declared = place?.scopes.find((scope) => scope.function === frame.function)?.functionLine;
  if (declared !== undefined) return frame.line - declared;
  const [start] =
    place?.entry === undefined || frame.inlined ? [] : await debugInfo.locate(target, [place.entry], call);
  const first = start?.scopes.at(-1)?.line;
  return first === undefined ? undefined : frame.line - first;
}

/** The stack runs out at any point of a cycle, so its functions are sorted. */
async function recursionOf(
  { target, halt, debugInfo, call }: Examination,
  tid: number | undefined,
): Promise<string[] | undefined> {
  const threads = halt.threads.filter((thread) => thread.tid === tid);
  const [stack] = await debugInfo.stacks(target, threads, { maxFrames: limits.crash_frames }, call);
  const cycle = recursionIn(stack?.frames ?? []);
  return cycle && [...new Set(cycle.map(plainName))].sort();
}

/** The functions in which the deadlocked threads, or else all, wait. */
function waitsOf({ threads = [], deadlock }: Report): string[] {
  const stuck = threads.filter(({ tids }) => !deadlock || tids?.some((tid) => deadlock.includes(tid)));
  return [...new Set(stuck.flatMap(({ at }) => (at ? [plainName(at.replace(/ at .*:\d+$/, ""))] : [])))].sort();
}

/** The first is shown. */
async function partsOf(examination: Examination, report: Report): Promise<unknown[]> {
  const { cause, own_frame: own, frames = [], message } = report;
  if (cause === "deadlock" || frames.length === 0) return waitsOf(report);
  const cycle = cause === "stack_overflow" ? await recursionOf(examination, report.tid) : undefined;
  if (cycle) return cycle;
  if (!own)
    return frames
      .slice(0, SYSTEM_FRAMES)
      .filter((frame, at) => at === 0 || !frame.guessed)
      .map(nameOf);
  // A signal from outside, like the end of the stack, finds a function at any of its lines.
  if (cause === "signal_sent" || cause === "stack_overflow") return [nameOf(own)];
  const index = frames.findIndex((frame) => frame.address === own.address && frame.function === own.function);
  const modules = examination.target.symbols.modules();
  // One caller tells apart the bugs that end in a shared helper. More would split a bug by the paths that reach it.
  const caller = frames.slice(index + 1).find((frame) => ownFrame([frame], modules));
  const isInterrupted = own.address === frames[0]?.address || frames[index - 1]?.function === SIGNAL_FRAME;
  const line = await lineOf(examination, own, isInterrupted);
  const assertion = /Assertion `(.*)' failed/.exec(message ?? "")?.[1];
  return [
    nameOf(own),
    baseName(own.file ?? own.module),
    line ?? assertion,
    caller && !caller.guessed && nameOf(caller),
  ];
}

/** `cause:function:hash`, or undefined if nothing is wrong. */
export async function signatureOf(examination: Examination, report: Report): Promise<string | undefined> {
  if (report.cause === "not_crashed") return undefined;
  // A stray pointer gives either, as the garbage of one run has it.
  const cause = report.cause === "non_canonical_address" ? "invalid_access" : report.cause;
  const parts = await partsOf(examination, report);
  const kind =
    cause === "unknown" || cause === "signal_sent" ? (report.exception_code?.toString() ?? report.signal) : "";
  const hash = Bun.SHA256.hash(JSON.stringify([cause, kind, parts]), "hex").slice(0, HASH_DIGITS);
  // It serves as a word in a shell, a file's name or a cell.
  const label = String(parts[0] ?? "unknown")
    .replace(/[^\w.+-]+/g, "_")
    .slice(0, LONGEST_LABEL);
  return `${cause}:${label}:${hash}`;
}
