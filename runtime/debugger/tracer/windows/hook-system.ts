// A Windows process, as hooks see it.

import { limits } from "../../../../generated/limits";
import type { SharedMemory } from "../../../../native/shared-memory";
import { allocatePages, GRANULARITY } from "../../../../native/windows/allocation";
import { hasMitigation } from "../../../../native/windows/mitigations";
import { type ProcessHandle, RIGHTS, STATUS } from "../../../../native/windows/process-handle";
import { closeReader, PAGE, protectPages, queryPages } from "../../../../native/windows/process-memory";
import { shareWith, unmapView } from "../../../../native/windows/sections";
import { ThreadHandle } from "../../../../native/windows/threads";
import { HOST_PAGE_SIZE } from "../../../arch/arch";
import { toHex } from "../../../contract";
import { ToolError } from "../../../support/errors";
import { readerOf } from "../../../targets/live/patches";
import { liveSystem } from "../../../targets/live/system";
import { explainStatus, openProcess } from "../../../targets/live/windows/open";
import type { ProcessIdentity } from "../../../targets/target";
import {
  addHook,
  type HookHost,
  listLeftOver,
  readHooks,
  removeHooks,
  removeLeftOver,
  undoHookPatches,
  unhookAll,
} from "../../hooks/operations";
import { displacedBy, isCall } from "../../hooks/prologue/relocation";
import type { Context, Remote, StoppedProcess } from "../../hooks/system";
import type { HookOperations, HookRequest } from "../../protocol/hooks";
import { RECHECK_MS, type Task, until } from "../../protocol/tasks";
import { immediate, type OperationTable } from "../common/requests";
import type { HelperState } from "./child";
import { borrowed } from "./running-call";
import { type SuspendedThread, suspendAll } from "./threads";

// What hooks have done to a Windows process. All but one thing is done from outside.

const REACH = 2n ** 30n;

// biome-ignore lint/correctness/useYield: a task that never waits
function* done<Result>(result: Result): Task<Result> {
  return result;
}

class WindowsRemote implements Remote {
  constructor(
    private readonly identity: ProcessIdentity,
    private readonly process: ProcessHandle,
  ) {}

  allocate(codeBytes: bigint, dataBytes: bigint): Task<bigint> {
    const start = this.check(allocatePages(this.process, 0n, codeBytes + dataBytes, PAGE.readWrite));
    const { status } = protectPages(this.process, start, start + codeBytes, PAGE.executeRead);
    return done(this.check(status === STATUS.success ? start : status));
  }

  // The process runs on, and may take a gap first.
  allocateNear(address: bigint): Task<bigint> {
    const distance = (page: bigint): bigint => (page > address ? page - address : address - page);
    const gaps = [...this.gapsAround(address)].filter((start) => distance(start) < REACH);
    for (const start of gaps.sort((a, b) => Number(distance(a) - distance(b)))) {
      const page = allocatePages(this.process, start, HOST_PAGE_SIZE, PAGE.executeRead);
      if (typeof page === "bigint") return done(page);
    }
    throw new ToolError("unsupported", `No page is free within 1 GiB of ${toHex(address)}`, "Hook another function");
  }

  keepFromChildren(): Task<void> {
    return done(undefined);
  }

  share(bytes: number): Task<{ address: bigint; memory: SharedMemory }> {
    return done(this.check(shareWith(this.process, bytes)));
  }

  free(address: bigint): Task<void> {
    return done(unmapView(this.process, address));
  }

  // Here `frames` is code for a thread, which gives the table to `registrar` and ends with its BOOLEAN.
  *addFrames(registrar: bigint, { frames }: { frames: bigint }): Task<void> {
    const rights = RIGHTS.createThread | RIGHTS.query | RIGHTS.changeMemory | RIGHTS.read | RIGHTS.write;
    using process = openProcess(this.identity, rights);
    using thread = this.check(ThreadHandle.start(process, frames, registrar));
    const hasEnded = yield* until(() => thread.hasExited, limits.stop_wait, RECHECK_MS);
    if (hasEnded && (thread.exitCode & 0xff) === 1) return;
    const what = `Process ${this.identity.pid} did not take the frames of hooks`;
    throw new ToolError("invalid_state", what, "A thread may hold the loader lock, so try again, or set on to entry");
  }

  /** The first and the last granule of each free range. */
  private *gapsAround(address: bigint): Generator<bigint> {
    for (let at = address > REACH + GRANULARITY ? address - REACH : GRANULARITY; at < address + REACH; ) {
      const pages = queryPages(this.process, at);
      if (typeof pages === "number") return;
      const [first, last] = [(pages.start + GRANULARITY - 1n) & -GRANULARITY, (pages.end - GRANULARITY) & -GRANULARITY];
      if (pages.kind === "free" && first <= last) yield* [first, last];
      at = pages.end;
    }
  }

  private check<Result>(result: Result | number): Result {
    if (typeof result === "number") throw explainStatus(this.identity.pid, result);
    return result;
  }
}

/** A stub of ntdll has no frame. Wine's leads on to a dispatcher, which pushes a few words more. */
const RETURN_WORDS = 4;

/** Its threads are suspended on first use, and run while it works remotely, since that may need their locks. */
class SuspendedProcess implements StoppedProcess, Disposable {
  private readonly handle: ProcessHandle;
  private suspension: ReturnType<typeof suspendAll> | undefined;
  private mayRun = false;

  constructor(private readonly identity: ProcessIdentity) {
    this.handle = openProcess(identity, RIGHTS.query | RIGHTS.changeMemory);
  }

  /** A thread that call_function has borrowed will go back to a place that it does not show. */
  get isWhollyStopped(): boolean {
    return !this.threads().some(({ tid }) => borrowed.has(tid));
  }

  readonly read = (address: bigint, length: number): Uint8Array => {
    this.threads();
    return readerOf(this.identity)(address, length);
  };

  write(address: bigint, bytes: Uint8Array): void {
    this.threads();
    liveSystem.patch(this.identity, address, bytes);
  }

  isBusy(): boolean {
    return false;
  }

  refuseUnsafe({ plan, capture }: HookRequest): void {
    const { pid } = this.identity;
    if (hasMitigation(this.handle, "noDynamicCode")) {
      const what = `Process ${pid} forbids new code (Arbitrary Code Guard)`;
      throw new ToolError("denied", what, "Read its memory instead");
    }
    const movesCall = displacedBy(plan.original, plan.address).some(isCall);
    if ((capture.on === "exit" || movesCall) && hasMitigation(this.handle, "shadowStack")) {
      const what = `Process ${pid} has a shadow stack, which this hook's returns would not match`;
      throw new ToolError("unsupported", what, movesCall ? "Hook another function" : "Set on to entry");
    }
  }

  contexts(): Context[] {
    // One may have been borrowed while the threads ran.
    if (!this.isWhollyStopped) throw new ToolError("invalid_state", "A thread is busy with call_function", "Try again");
    return this.threads().map((thread) => this.contextOf(thread));
  }

  ids(): ReturnType<StoppedProcess["ids"]> {
    return { tidOffset: 0, ownPid: this.identity.pid };
  }

  *remotely<Result>(work: (remote: Remote) => Task<Result>): Task<Result> {
    this.resume();
    this.mayRun = true;
    try {
      return yield* work(new WindowsRemote(this.identity, this.handle));
    } finally {
      this.mayRun = false;
    }
  }

  [Symbol.dispose](): void {
    this.resume();
    this.handle[Symbol.dispose]();
  }

  private threads(): SuspendedThread[] {
    if (this.mayRun) return [];
    this.suspension ??= suspendAll(this.identity.pid, this.handle);
    return this.suspension.threads;
  }

  private resume(): void {
    this.suspension?.[Symbol.dispose]();
    this.suspension = undefined;
    closeReader();
  }

  private contextOf({ pc, sp, tid, handle, isInException }: SuspendedThread): Context {
    const top = Buffer.from(this.read(sp, 8 * RETURN_WORDS));
    return {
      pc,
      sp,
      registers: handle.registers(),
      returns: Array.from({ length: top.length >> 3 }, (_, at) => top.readBigUInt64LE(8 * at)),
      moveTo(to): void {
        if (!isInException && handle.moveTo(to)) return;
        throw new ToolError("invalid_state", `Thread ${tid} stands at ${toHex(pc)}, in the hook's way`, "Try again");
      },
    };
  }
}

const hostOf = ({ hooked }: HelperState): HookHost => ({
  hooked,
  *whileStopped(identity, change) {
    if (identity.pid === process.pid || identity.pid === process.ppid)
      throw new ToolError("invalid_argument", `Process ${identity.pid} is pagewalk itself`, "Choose another process");
    using suspended = new SuspendedProcess(identity);
    return yield* change(suspended);
  },
});

export const HOOK_OPERATIONS: Pick<OperationTable<HelperState>, keyof HookOperations> = {
  addHook: (request, state) => addHook(request, hostOf(state)),
  readHooks: immediate(readHooks),
  removeHooks: (request, state) => removeHooks(request, hostOf(state)),
  listLeftOverHooks: immediate((request, { hooked }) => listLeftOver(request, hooked)),
  removeLeftOverHooks: (request, state) => removeLeftOver(request, hostOf(state)),
  undoHookPatches: (request, state) => undoHookPatches(request, hostOf(state)),
};

/** Call it once no request is under way. A removal then never waits. */
export function removeAllHooks(state: HelperState): void {
  for (const { identity } of state.hooked.all()) {
    try {
      unhookAll(identity, hostOf(state)).next();
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
    }
  }
}
