// Every goroutine of a process, grouped by stack, with what each waits on.
import { limits } from "../../../generated/limits";
import { toHex } from "../../contract";
import { unlessDamaged } from "../../formats/go/tables";
import { pacer } from "../../support/pacing";
import { symbolText } from "../../symbols/symbols";
import type { DebugInfoSession } from "../session";
import type { PhysicalFrame, Unwound } from "../unwinder";
import { type GoRuntime, type Goroutine, holds } from "./runtime";
import { wordIn } from "./types";
import { callerOf, frameEnd, type GoCursor, instructionOf } from "./unwind";

export interface GoroutineFacts {
  readonly goroutines: number[];
  readonly waitsOn: string;
  /** The `go` statement, if one made them all. */
  readonly createdBy?: string;
  /** The runtime started them for itself. */
  readonly isSystem: boolean;
}

export interface Goroutines {
  /** By tid, the goroutine whose frames a thread's stack shows. */
  readonly onThreads: Map<number, GoroutineFacts>;
  /** The rest: the program's own first, in the order of their ids. */
  readonly groups: (GoroutineFacts & Unwound)[];
}

interface Walked {
  readonly goroutine: Goroutine;
  readonly cursors: readonly GoCursor[];
  readonly cut?: string;
}

const WAITING = 4;
const STATES: Readonly<Record<number, string>> = {
  1: "runnable",
  2: "running",
  3: "syscall",
  8: "copystack",
  9: "preempted",
  10: "leaked",
};
/** Most stacks fit in one read of this. */
const STACK_WINDOW = 4096;
const MOST_SCANNED_BYTES = 512;
/** A `sync.Mutex` is its state, and then the semaphore on which goroutines wait. */
const MUTEX_SEMAPHORE_AT = 4;
const MUTEX_WAIT = /sync\.\(\*Mutex\)\.lockSlow$/;
const SHOWN_CHANNELS = 4;

/** From where a goroutine last left its stack, by Go's frames alone. */
export function walkSaved(runtime: GoRuntime, goroutine: Goroutine, most: number): Walked {
  const { stack, inCall, saved } = goroutine;
  const cursors: GoCursor[] = [];
  const end = (cut?: string): Walked => ({ goroutine, cursors, cut });
  const first = inCall ?? saved;
  if (first.sp === 0) return end("it runs on a thread whose stack does not lead to it");
  let [start, window] = [0, Buffer.alloc(0) as Buffer];
  const word = (address: number): number => {
    if (address < start || address + 8 > start + window.length)
      [start, window] = [address, runtime.memory.some(address, Math.min(STACK_WINDOW, stack.end - address))];
    return window.length < 8 ? 0 : wordIn(window, address - start);
  };
  // One that has not run yet stands at the start of its function.
  let cursor: GoCursor = { ...first, wasInterrupted: first.pc === goroutine.entry };
  while (cursors.length < most) {
    const code = runtime.codeAt(instructionOf(cursor));
    if (code?.frameSize === undefined) return end(`${toHex(BigInt(cursor.pc))} is not Go code`);
    if (!holds(stack, cursor.sp)) return end("it leads out of the goroutine's stack");
    cursors.push(cursor);
    if (runtime.tables.is(code.function, "outermost")) break;
    cursor = callerOf(runtime, code, cursor, word);
  }
  return end();
}

const physicalFramesOf = ({ cursors }: Walked): PhysicalFrame[] =>
  cursors.map((cursor) => ({
    address: BigInt(cursor.pc),
    instruction: BigInt(instructionOf(cursor)),
    registers: [],
    stackPointer: BigInt(cursor.sp),
    isSignalFrame: false,
    isGuessed: false,
  }));

/** The channels or the semaphore that it waits on. Each wait has a `sudog`, which names its goroutine. */
function objectsOf(runtime: GoRuntime, { goroutine, cursors }: Walked): number[] {
  const { memory, g, types } = runtime;
  const sudog = types.pointee(g.member("waiting").type);
  // From Go 1.26 these are structs, which start with a pointer that the search for leaks may hide, and then its value.
  const pointer = (record: number, name: string): number => {
    const { offset, type } = sudog.member(name);
    return memory.word(record + offset + types.sizeOf(type) - 8);
  };
  const codes = cursors.map((cursor) => runtime.codeAt(instructionOf(cursor)));
  const index = codes.findIndex((code) => code?.name === "runtime.semacquire1");
  const [code, cursor] = [codes[index], cursors[index]];
  if (code && cursor) {
    const end = Math.min(frameEnd(runtime, code, cursor.sp), cursor.sp + MOST_SCANNED_BYTES);
    const frame = memory.all(cursor.sp, end - cursor.sp);
    for (let at = 0; at + 8 <= frame.length; at += 8) {
      const record = wordIn(frame, at);
      // The goroutine's own record and stack point at it too.
      if (holds(goroutine.stack, record) || memory.peek(record + sudog.offset("g")) !== goroutine.address) continue;
      const semaphore = pointer(record, "elem");
      // The frame also holds the address that it was given.
      const isGiven = memory
        .some(cursor.sp, frame.length + 16)
        .includes(Buffer.from(BigUint64Array.of(BigInt(semaphore)).buffer));
      const isMutex = codes.slice(index, index + 3).some((one) => MUTEX_WAIT.test(one?.name ?? ""));
      if (semaphore && isGiven) return [semaphore - (isMutex ? MUTEX_SEMAPHORE_AT : 0)];
    }
    return [];
  }
  const channels: number[] = [];
  let record = memory.word(goroutine.address + g.offset("waiting"));
  for (; record && channels.length <= SHOWN_CHANNELS; record = memory.word(record + sudog.offset("waitlink")))
    channels.push(pointer(record, "c"));
  return channels.includes(0) ? [] : channels;
}

const stateOf = (runtime: GoRuntime, { status, waitReason }: Goroutine): string =>
  status === WAITING ? runtime.waitReason(waitReason) : (STATES[status] ?? `state ${status}`);

function factsOf(runtime: GoRuntime, first: Walked, members: readonly Walked[]): GoroutineFacts {
  const { goroutine } = first;
  const { tables, bias, target } = runtime;
  const objectsFor = (one: Walked): number[] => unlessDamaged(() => objectsOf(runtime, one)) ?? [];
  const objects = goroutine.status === WAITING ? objectsFor(first) : [];
  const isShared = objects.length > 0 && members.every((one) => `${objectsFor(one)}` === `${objects}`);
  const named = objects.map((object, index) => {
    const symbol = symbolText(target.symbols.describe(BigInt(object)));
    return index < SHOWN_CHANNELS ? `${toHex(BigInt(object))}${symbol ? ` (${symbol})` : ""}` : "more";
  });
  const hasOneCreator = members.every((one) => one.goroutine.creator === goroutine.creator);
  const code = hasOneCreator && goroutine.id !== 1 ? runtime.codeAt(goroutine.creator - 1) : undefined;
  const [creator] = code ? tables.scopesAt(code.function, goroutine.creator - 1 - bias) : [];
  const entry = runtime.codeAt(goroutine.entry)?.name ?? "";
  return {
    goroutines: members.map((one) => one.goroutine.id).sort((a, b) => a - b),
    waitsOn: stateOf(runtime, goroutine) + (isShared ? ` on ${named.join(", ")}` : ""),
    createdBy: creator?.file && `${creator.function} at ${creator.file}:${creator.line}`,
    isSystem: entry.startsWith("runtime.") && entry !== "runtime.main" && entry !== "runtime.corostart",
  };
}

export interface ThreadFrames {
  readonly tid: number;
  readonly frames: readonly { readonly stackPointer?: bigint }[];
}

/** The goroutine on whose stack some of these frames lie. */
export const goroutineUnder = (running: readonly Goroutine[], { frames }: ThreadFrames): Goroutine | undefined =>
  running.find(({ stack }) => frames.some(({ stackPointer }) => holds(stack, Number(stackPointer))));

export const runningIn = (runtime: GoRuntime): Goroutine[] => runtime.goroutines().filter(({ thread }) => thread !== 0);

/** With `most` as 0, only those on `threads` are looked for. */
export async function findGoroutines(
  { go, call }: DebugInfoSession,
  threads: readonly ThreadFrames[],
  most: number,
): Promise<Goroutines> {
  const found: Goroutines = { onThreads: new Map(), groups: [] };
  const pause = pacer(call.signal);
  const loss = "Goroutines are missing";
  for (const runtime of go.all()) {
    const running = go.attempt(loss, () => runningIn(runtime));
    if (!running) continue;
    const shown = new Set<Goroutine>();
    for (const thread of threads) {
      await pause();
      const goroutine = goroutineUnder(running, thread);
      const facts =
        goroutine && go.attempt(loss, () => factsOf(runtime, { goroutine, cursors: [] }, [{ goroutine, cursors: [] }]));
      if (!facts || shown.has(goroutine)) continue;
      shown.add(goroutine);
      found.onThreads.set(thread.tid, facts);
    }
    const groups = new Map<string, Walked[]>();
    let [leftOut, frames] = [runtime.leftOut, 0];
    for (const goroutine of most > 0 ? runtime.goroutines() : []) {
      const rest = pause();
      if (rest) await rest;
      if (shown.has(goroutine)) continue;
      const walked = frames < limits.goroutine_frames && go.attempt(loss, () => walkSaved(runtime, goroutine, most));
      if (!walked) {
        leftOut++;
        continue;
      }
      frames += walked.cursors.length;
      const key = `${stateOf(runtime, goroutine)} ${walked.cursors.map(({ pc }) => pc)} ${walked.cut}`;
      groups.getOrInsertComputed(key, () => []).push(walked);
    }
    if (leftOut > 0)
      call.markPartial(
        `${leftOut} goroutines are left out: unreadable, or past the goroutines or goroutine_frames limit.`,
      );
    for (const members of groups.values()) {
      await pause();
      const [first] = members;
      const facts = first && go.attempt(loss, () => factsOf(runtime, first, members));
      if (facts) found.groups.push({ ...facts, physicalFrames: physicalFramesOf(first), cut: first.cut });
    }
  }
  found.groups.sort((a, b) => +a.isSystem - +b.isSystem || (a.goroutines[0] ?? 0) - (b.goroutines[0] ?? 0));
  return found;
}
