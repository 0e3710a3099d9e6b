// Gives owners to the waits on Python's GIL and locks, which the system call does not show.
import type { Arch } from "../arch/arch";
import { toHex } from "../contract";
import type { Stack } from "../debuginfo/debug-info";
import { isBehind, locksInWithBlocks, recursiveLock } from "../debuginfo/python/locks";
import type { PythonRole } from "../debuginfo/python/stacks";
import { GIL_BYTES } from "../debuginfo/python/threads";
import type { ThreadState } from "../targets/target";
import type { Wait } from "./analysis/waits";

export class PythonWaits {
  /** By the address of a thread state. */
  private readonly tids = new Map<number, number>();
  private readonly tidsByThreadId = new Map<number, Set<number>>();
  /** By lock, the threads that are in a `with` block of it. */
  private readonly holders = new Map<number, Set<number>>();

  constructor(
    private readonly arch: Arch,
    stacks: readonly Stack[],
  ) {
    for (const { tid, python } of stacks) {
      if (!python || python.process.moved.has(tid)) continue;
      for (const state of python.states) {
        this.tids.set(state.address, tid);
        this.tidsByThreadId.getOrInsert(state.threadId, new Set()).add(tid);
        for (const lock of locksInWithBlocks(python.process.objects, state))
          this.holders.getOrInsert(lock, new Set()).add(tid);
      }
    }
  }

  /** `wait` as it is, unless it is on something of Python's whose owner can be told. */
  refine(wait: Wait, registers: ThreadState["registers"], role: PythonRole | undefined): Wait {
    if (!role || wait.systemCall !== "futex") return wait;
    const { process } = role;
    const { arch } = this;
    const register = (name = ""): number => Number(registers[name] ?? 0n);
    const futex = register(arch.systemCalls.arguments[0]);
    const gil = process.gils.find(({ address }) => address <= futex && futex < address + GIL_BYTES);
    if (gil) {
      const ownerTid = this.tids.get(gil.holder ?? 0);
      // The timeout of this wait only makes it ask again.
      if (ownerTid) return { systemCall: "futex", waitsOn: `Python's GIL, held by thread ${ownerTid}`, ownerTid };
      return { ...wait, waitsOn: "Python's GIL", ownerless: "Python's GIL" };
    }
    if (!wait.ownerless) return wait;
    const held = (address: number, owners: Set<number> | undefined, kind: string, how: string): Wait => {
      const [ownerTid, another] = owners ?? [];
      if (!ownerTid || another) return wait;
      const waitsOn = `a Python ${kind} at ${toHex(BigInt(address))}, held by thread ${ownerTid}${how}`;
      return { systemCall: "futex", isTimed: wait.isTimed, waitsOn, ownerTid };
    };
    const { objects } = process;
    for (const [lock, owners] of this.holders)
      if (isBehind(objects, lock, futex)) return held(lock, owners, "lock", " in a with block");
    const lock = recursiveLock(objects, futex, register(arch.sp), arch.calleeSaved.map(register));
    return lock ? held(lock.address, this.tidsByThreadId.get(lock.owner), "RLock", "") : wait;
  }
}
