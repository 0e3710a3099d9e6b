// What each thread of a process is waiting for.

import { limits } from "../../generated/limits";
import type { CrashReportOutput } from "../../generated/tools/crash_report";
import { threadPointerOf } from "../arch/arch";
import { toHex } from "../contract";
import type { Stack } from "../debuginfo/debug-info";
import { regionAt } from "../memory/address-space";
import { unlessRefused } from "../support/errors";
import { pacer } from "../support/pacing";
import { readUnsigned, symbolText } from "../symbols/symbols";
import { innerId, readProcLink } from "../targets/live/linux/procfs";
import type { ThreadState } from "../targets/target";
import { hasFrame, isLibc, spellFrame } from "./analysis/evidence";
import { idOfThread, type Memory } from "./analysis/glibc-locks";
import { explainWaits, type Hang, type Runtime } from "./analysis/hang";
import { blameIn } from "./analysis/scripts";
import { type Wait, type WaitContext, waitOf } from "./analysis/waits";
import type { Examination } from "./context";
import { codeBefore, underHandlers } from "./context";
import { PythonWaits } from "./python-waits";

type Group = NonNullable<CrashReportOutput["threads"]>[number] & { readonly tids: number[] };

/** Linux gives a thread another tid in each pid namespace. Locks and signals hold the innermost. */
export function idOf({ target }: Examination, { tid, registers }: ThreadState): number | undefined {
  const described = idOfThread(memoryOf(target), threadPointerOf(target.arch, registers)) || undefined;
  return described ?? (target.kind === "live" ? innerId(target.pid, tid) : undefined);
}

const memoryOf = ({ arch, space }: Examination["target"]): Memory => ({
  arch,
  readUnsigned: (address, size) => readUnsigned(space, address, size),
});

function threadIds(examination: Examination): Pick<WaitContext, "tidsById" | "knowsAllIds" | "isInNamespace"> {
  const { threads } = examination.halt;
  const ids = threads.map((thread) => [idOf(examination, thread), thread.tid] as const);
  const isInNamespace = ids.some(([id, tid]) => id !== undefined && id !== tid);
  // All threads of a process are in one namespace, so one whose ids agree speaks for the rest.
  const agree = !isInNamespace && ids.some(([id]) => id !== undefined);
  const known = ids.flatMap(([id, tid]) => (agree ? [[tid, tid] as const] : id ? [[id, tid] as const] : []));
  // A bare clone shares its creator's descriptor.
  const claims = Map.groupBy(known, ([id]) => id);
  const tidsById = new Map(known.filter(([id]) => claims.get(id)?.length === 1));
  const { target } = examination;
  const isWhole = target.kind === "live" ? target.facts().threads.length <= threads.length : target.damage.length === 0;
  return { tidsById, isInNamespace, knowsAllIds: isWhole && tidsById.size === threads.length };
}

function waitContextOf(examination: Examination): WaitContext {
  const { target } = examination;
  return {
    ...memoryOf(target),
    ...threadIds(examination),
    isStatic: !target.symbols.modules().some(({ name }) => isLibc(name) || name.startsWith("ld-")),
    isPrivate(address) {
      const { perms = "", path = "" } = regionAt(target.space.regions(), address) ?? {};
      // A core does not record which mappings were shared, but each has the name of a file.
      if (target.kind === "live") return perms.endsWith("p");
      return !path.startsWith("/") || target.symbols.describe(address).module !== undefined;
    },
    codeBefore: (address, bytes) => codeBefore(target.space, address, bytes),
    nameAddress(address) {
      const symbol = symbolText(target.symbols.describe(address));
      return symbol ? `${toHex(address)} (${symbol})` : toHex(address);
    },
    nameDescriptor: (fd) => (target.kind === "live" ? readProcLink(`${target.pid}/fd/${fd}`) : undefined),
  };
}

function runtimeOf({ target: { symbols } }: Examination, stacks: readonly Stack[]): Runtime | undefined {
  if (symbols.modules().some(({ name }) => name === "libjvm.so")) return "jvm";
  if (stacks.some(({ frames }) => hasFrame(frames, /^runtime\.(futex|usleep|mstart|goexit)/))) return "go";
  return unlessRefused(() => (symbols.section(".go.buildinfo").length > 0 ? "go" : undefined));
}

export interface Waits extends Hang {
  /** The threads, by what they wait on. It marks the answer partial if it leaves something open or out. */
  show(): readonly Group[];
}

export async function examineWaits(examination: Examination): Promise<Waits> {
  const { target, halt, debugInfo, call } = examination;
  const stacks = await debugInfo.stacks(target, halt.threads, { maxFrames: limits.waiting_frames }, call);
  const around = waitContextOf(examination);
  const python = new PythonWaits(target.arch, stacks);
  const pause = pacer(call.signal);
  const waits = new Map<number, Wait>();
  const groups = new Map<string, Group>();
  for (const [index, thread] of halt.threads.entries()) {
    await pause();
    const { tid } = thread;
    const now = { ...thread, frames: stacks[index]?.frames ?? [] };
    // The handler of the last signal will not return, so what counts is the wait that it interrupted.
    const { registers, frames } = tid === halt.crash?.tid ? underHandlers(target, now) : now;
    const wait = python.refine(waitOf({ tid, registers }, frames, around), registers, stacks[index]?.python);
    const { own } = blameIn(frames, target.symbols.modules());
    const state = {
      waits_on: wait.waitsOn,
      system_call: wait.systemCall,
      owner_tid: wait.ownerTid,
      at: own && spellFrame(own),
    };
    const key = JSON.stringify(state);
    groups.getOrInsert(key, { tids: [], ...state }).tids.push(tid);
    waits.set(tid, wait);
  }
  const hang = explainWaits(waits, runtimeOf(examination, stacks));
  const deadlocked = new Set(hang.deadlock);
  const isStuck = ({ tids }: Group): number =>
    Number(tids.some((tid) => deadlocked.has(tid) || waits.get(tid)?.isAbandoned));
  function show(): Group[] {
    if (hang.isOpen) call.markPartial("A deadlock is not ruled out.");
    if (groups.size > limits.waiting_groups) {
      call.markPartial(
        `Only ${limits.waiting_groups} of ${groups.size} groups of threads are shown; backtrace gives all.`,
      );
    }
    return [...groups.values()].sort((a, b) => isStuck(b) - isStuck(a)).slice(0, limits.waiting_groups);
  }
  return { ...hang, show };
}

export async function reportWaits(examination: Examination): Promise<CrashReportOutput> {
  const { deadlock, explanation, show } = await examineWaits(examination);
  const { requestedBy } = examination.halt;
  const ending = requestedBy
    ? `This is a dump without a crash, which thread ${requestedBy} asked for.`
    : "No crash is recorded.";
  return deadlock
    ? { cause: "deadlock", explanation, deadlock, threads: show() }
    : { cause: "not_crashed", explanation: `${explanation} ${ending}`, threads: show() };
}
