// A stopped Linux process, as hooks see it.
import { limits } from "../../../../../generated/limits";
import { FORBIDDEN } from "../../../../../native/hook-agent";
import { UCONTEXT } from "../../../../arch/x86/x86";
import { toHex } from "../../../../contract";
import { type Region, regionAt } from "../../../../memory/address-space";
import { ToolError } from "../../../../support/errors";
import { readMappings } from "../../../../targets/live/linux/mappings";
import { innerId, readStatus } from "../../../../targets/live/linux/procfs";
import { findTask } from "../../../../targets/live/linux/task";
import type { ProcessIdentity } from "../../../../targets/target";
import { encodeWords } from "../../../hooks/layout";
import * as shared from "../../../hooks/operations";
import type { Context, StoppedProcess } from "../../../hooks/system";
import {
  type DrainedRecords,
  type HookChoice,
  type HookRequest,
  PROFILE_INSTEAD,
  readsMemory,
} from "../../../protocol/hooks";
import type { ReplyOf, RequestOf } from "../../../protocol/protocol";
import type { Task } from "../../../protocol/tasks";
import { detach } from "../attach";
import { borrow, isConfined } from "../inferior-calls/borrow";
import { RegisterFile } from "../registers";
import { awaitRelease, refuseOwnProcess, refuseStarting, stopAll, unpatchableError, verify } from "../stopping";
import type { Tracee } from "../tracee";
import type { TracerState } from "../tracees";
import { restoreForks } from "./forks";
import { LinuxRemote } from "./remote";

// Every place at which a stopped thread will go on.

const USER_CODE_SEGMENT = 0x33;
const MOST_STACKS = 8;

function ownContext(file: RegisterFile): Context {
  return {
    pc: file.get("rip"),
    sp: file.get("rsp"),
    registers: file.arch.coreRegisters.map((name) => file.get(name)),
    moveTo(pc): void {
      file.set("rip", pc);
      file.write();
    },
  };
}

// A frame whose handler has returned may be found too. Nothing uses that one again, so moving it does no harm.
function signalContexts({ traps }: Tracee, start: bigint, end: bigint): Context[] {
  const stack = Buffer.from(traps.read(start, Number(end - start)));
  const found: Context[] = [];
  for (let at = 0; at + UCONTEXT.bytes <= stack.length; at += 16) {
    if (stack.readUInt32LE(at + UCONTEXT.segments) !== USER_CODE_SEGMENT) continue;
    const word = (offset: number): bigint => stack.readBigUInt64LE(at + offset);
    const address = start + BigInt(at);
    const toVectors = word(UCONTEXT.vectors) - address;
    if (word(UCONTEXT.flags) > 7n || word(UCONTEXT.link) !== 0n || toVectors <= 0n || toVectors > 4096n) continue;
    found.push({
      pc: word(UCONTEXT.rip),
      sp: word(UCONTEXT.rsp),
      registers: Array.from({ length: 16 }, (_, index) => word(UCONTEXT.registers + 8 * index)),
      moveTo: (pc) => void traps.write(address + BigInt(UCONTEXT.rip), encodeWords([pc])),
    });
  }
  return found;
}

function contextsOf(tracee: Tracee): Context[] {
  const regions = readMappings({ ...tracee.identity, tid: tracee.currentTid });
  return [...tracee.threads.values()].flatMap(({ tid, stopped }) => {
    const file = stopped ? RegisterFile.read(tid) : undefined;
    const contexts = file ? [ownContext(file)] : [];
    const searched: { start: bigint; end: bigint }[] = [];
    // The list grows meanwhile: a handler on an alternate stack leads to the stack that it interrupted.
    for (const { sp } of contexts) {
      const top = regionAt(regions, sp)?.end;
      if (!top || searched.length === MOST_STACKS || searched.some(({ start, end }) => sp >= start && sp < end))
        continue;
      const start = sp & -16n;
      const farthest = start + BigInt(limits.hook_stack_bytes);
      const end = top < farthest ? top : farthest;
      searched.push({ start, end });
      contexts.push(...signalContexts(tracee, start, end));
    }
    return contexts;
  });
}

/** Where glibc and musl keep a thread's id, from the thread pointer. */
const TID_OFFSETS = [0x2d0, 0x30];

function findTidOffset({ identity, threads, traps }: Tracee): number {
  const facts = [...threads.keys()].map((tid) => ({
    id: innerId(identity.pid, tid),
    pointer: RegisterFile.read(tid)?.get("fs_base") ?? 0n,
  }));
  const holdsIds = (offset: number): boolean =>
    facts.every(({ id, pointer }) => {
      const bytes = Buffer.from(traps.read(pointer + BigInt(offset), 4));
      return bytes.length === 4 && bytes.readUInt32LE() === id;
    });
  return TID_OFFSETS.find(holdsIds) ?? 0;
}

// The strict mode also turns the time-stamp counter off.
const forbiddenTo = (pid: number, tid: number): number =>
  (isConfined(pid, tid) ? FORBIDDEN.systemCalls : 0) | (readStatus(pid, tid)?.Seccomp === "1" ? FORBIDDEN.clock : 0);

/** None for a process that has exited, or that may not be read. */
export function regionsOf(identity: ProcessIdentity): Region[] {
  try {
    return readMappings(findTask(identity));
  } catch (error) {
    if (error instanceof ToolError) return [];
    throw error;
  }
}

function stoppedProcess(tracee: Tracee, isWhollyStopped: boolean): StoppedProcess {
  const { traps } = tracee;
  return {
    isWhollyStopped,
    read: (address, length) => traps.read(address, length),
    write(address, bytes): void {
      // A step may have put a trap on a hook's jump.
      const skip = traps.ownersAt(address) ? 1 : 0;
      if (skip) traps.rewrite(new Map([[address, bytes[0] ?? 0]]));
      if (traps.write(address + BigInt(skip), bytes.subarray(skip))) return;
      throw unpatchableError(address);
    },
    isBusy: () => tracee.threads.values().some(({ inferior }) => inferior),
    isConfined: () => tracee.threads.keys().some((tid) => isConfined(tracee.identity.pid, tid)),
    refuseUnsafe: (request) => refuseUnsafeHook(tracee, request),
    forbidden: () => [...tracee.threads.keys()].reduce((bits, tid) => bits | forbiddenTo(tracee.identity.pid, tid), 0),
    contexts: () => contextsOf(tracee),
    ids: () => ({ tidOffset: findTidOffset(tracee), ownPid: innerId(tracee.identity.pid) }),
    remotely: (work) => borrow(tracee, (inferior) => work(new LinuxRemote(inferior))),
  };
}

/** Throws if this hook would harm the process, or a breakpoint. */
function refuseUnsafeHook(tracee: Tracee, { plan, capture }: Pick<HookRequest, "plan" | "capture">): void {
  const { pid } = tracee.identity;
  const tids = [...tracee.threads.keys()];
  if (plan.original.some((_, at) => tracee.traps.ownersAt(plan.address + BigInt(at)) !== undefined)) {
    const what = `A breakpoint lies in the ${plan.original.length} bytes at ${toHex(plan.address)} that the hook would replace`;
    throw new ToolError("invalid_state", what, "Remove the breakpoint first");
  }
  if (capture.on === "exit" && tids.some((tid) => readStatus(pid, tid)?.x86_Thread_features?.includes("shstk"))) {
    const what = `Process ${pid} has a shadow stack, which forbids changing a return address`;
    throw new ToolError("unsupported", what, capture.isProfile ? PROFILE_INSTEAD : "Set on to entry");
  }
  if (!tids.some((tid) => isConfined(pid, tid))) return;
  if (readsMemory(capture) || capture.skipsVfork || findTidOffset(tracee) === 0) {
    const what = `Process ${pid} is confined by seccomp, which could kill it for the system calls that this hook makes`;
    const next = "Capture only registers, without skip_vfork, or use a breakpoint with log";
    throw new ToolError("denied", what, capture.isProfile ? PROFILE_INSTEAD : next);
  }
}

const hostOf = ({ tracees, hooked }: TracerState): shared.HookHost => ({
  hooked,
  *whileStopped(identity, change, enough) {
    verify(identity);
    const tracee = tracees.open(identity);
    const result = yield* (function* () {
      using _hold = tracee.hold();
      return yield* change(stoppedProcess(tracee, yield* stopAll(tracee, enough)));
    })();
    yield* awaitRelease(tracee);
    return result;
  },
});

export function* addHook(request: RequestOf<"addHook">, state: TracerState): Task<{ id: number }> {
  refuseOwnProcess(request.pid);
  refuseStarting(request.pid, state);
  return yield* shared.addHook(request, hostOf(state));
}

export const removeHooks = (request: HookChoice, state: TracerState): Task<DrainedRecords> =>
  shared.removeHooks(request, hostOf(state));

export function* removeLeftOverHooks(identity: ProcessIdentity, state: TracerState): Task<bigint[]> {
  refuseOwnProcess(identity.pid);
  return yield* shared.removeLeftOver(identity, hostOf(state));
}

export const undoHookPatches = (request: RequestOf<"undoHookPatches">, state: TracerState): Task<undefined> =>
  shared.undoHookPatches(request, hostOf(state));

export function* unhookAll(identity: ProcessIdentity, state: TracerState, deadline?: number): Task<boolean> {
  const profile = state.hooked.find(identity)?.hooks.profile;
  const wasHooked = yield* shared.unhookAll(identity, hostOf(state), deadline);
  if (profile) yield* restoreForks(profile, identity, hostOf(state), deadline);
  return wasHooked;
}

export function* startProfile(request: RequestOf<"startProfile">, state: TracerState): Task<undefined> {
  refuseOwnProcess(request.pid);
  refuseStarting(request.pid, state);
  yield* shared.startProfile(request, hostOf(state));
}

export function* endProfile(identity: ProcessIdentity, state: TracerState): Task<ReplyOf<"endProfile">> {
  const record = state.hooked.find(identity);
  const profile = record?.hooks.profile;
  if (!profile) throw new ToolError("not_found", `The profile of process ${identity.pid} was lost`, "Repeat the call");
  const lost = shared.isProfiling(identity, state) ? undefined : profile.hooks[0]?.state;
  yield* shared.unhook(record, [...profile.hooks], hostOf(state));
  const children = yield* restoreForks(profile, identity, hostOf(state));
  return { ...record.hooks.takeProfile(profile), children, endedEarly: lost === "active" ? undefined : lost };
}

export function* unhookAndDetach(identity: ProcessIdentity, state: TracerState): Task<ReplyOf<"detach">> {
  const wasHooked = yield* unhookAll(identity, state);
  if (wasHooked && !state.tracees.find(identity)?.attached) return { threads: [], lingering: [] };
  return yield* detach(identity, state);
}
