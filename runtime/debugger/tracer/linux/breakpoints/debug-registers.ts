import { ptrace } from "../../../../../native/linux/ptrace";
import { ToolError } from "../../../../support/errors";
import type { Thread } from "../thread";

const SLOT_COUNT = 4;
const STATUS = 6;
const CONTROL = 7;
const LENGTH_BITS: Readonly<Record<number, number>> = { 1: 0, 2: 1, 4: 3, 8: 2 };
const KIND_BITS = { exec: 0, write: 1, access: 3 } as const;
/** The id of the slots that end a step. Those of breakpoints count from 1. */
export const STEP_RESUME_ID = 0;

interface Watched {
  readonly address: bigint;
  readonly size: number;
  readonly kind: keyof typeof KIND_BITS;
}

interface Slot extends Watched {
  readonly id: number;
}

/** A slot watches 1, 2, 4 or 8 bytes, aligned to their size. */
function split(id: number, { address, size, kind }: Watched): Slot[] {
  if (size === 0) return [];
  const piece = [8, 4, 2].find((length) => length <= size && address % BigInt(length) === 0n) ?? 1;
  return [
    { id, address, size: piece, kind },
    ...split(id, { address: address + BigInt(piece), size: size - piece, kind }),
  ];
}

/** The hardware watchpoints of a process. Each thread has registers of its own, and a new one starts with none set. */
export class DebugRegisters {
  private slots: readonly Slot[] = [];
  /** All the slots of the one thread that is being stepped without traps, or of every thread for a goroutine. */
  private stepPlan: { readonly thread?: Thread; readonly slots: readonly Slot[] } | undefined;

  constructor(private readonly onUse: () => void) {}

  get isEmpty(): boolean {
    return this.slots.length === 0;
  }

  set(id: number, watched: Watched | undefined): void {
    const others = this.slots.filter((slot) => slot.id !== id);
    const wanted = watched ? split(id, watched) : [];
    if (others.length + wanted.length > SLOT_COUNT) {
      const what = `The processor has ${SLOT_COUNT} watchpoint slots; ${others.length} are in use and this needs ${wanted.length}`;
      throw new ToolError("limit_exceeded", what, "Remove a watchpoint. One slot covers 1, 2, 4 or 8 aligned bytes");
    }
    this.slots = [...others, ...wanted];
    const { stepPlan } = this;
    const stops = stepPlan?.slots.filter((slot) => slot.id === STEP_RESUME_ID) ?? [];
    this.stepPlan = stepPlan && { ...stepPlan, slots: [...this.slots, ...stops].slice(0, SLOT_COUNT) };
    if (!this.isEmpty) this.onUse();
  }

  /** For code that can hold no trap. Returns false if there are too few slots. */
  setCode(id: number, addresses: readonly bigint[]): boolean {
    if (this.slots.length + addresses.length > SLOT_COUNT) return false;
    this.slots = [...this.slots, ...addresses.map((address): Slot => ({ id, address, size: 1, kind: "exec" }))];
    if (!this.isEmpty) this.onUse();
    return true;
  }

  /** Makes a stopped thread stop before any of these instructions. Returns false if the processor cannot. */
  setStepResume(thread: Thread, addresses: readonly bigint[], isForAll: boolean): boolean {
    const stops = [...new Set(addresses)].map(
      (address): Slot => ({ id: STEP_RESUME_ID, address, size: 1, kind: "exec" }),
    );
    if (this.slots.length + stops.length > SLOT_COUNT) return false;
    this.stepPlan = { thread: isForAll ? undefined : thread, slots: [...this.slots, ...stops] };
    this.onUse();
    if (this.apply(thread) === 0) return true;
    this.endStepPlan();
    return false;
  }

  /** The thread's registers are brought up to date as it goes on. */
  endStepPlan(): void {
    this.stepPlan = undefined;
  }

  /** Brings a stopped thread up to date, and returns 0 or the kernel's negative errno. */
  apply(thread: Thread): number {
    const { stepPlan } = this;
    const slots = stepPlan && (stepPlan.thread ?? thread) === thread ? stepPlan.slots : this.slots;
    if (thread.watching === slots || (slots.length === 0 && !thread.watching)) return 0;
    // The kernel checks a new address against the length that its slot has now.
    ptrace.setDebugRegister(thread.tid, CONTROL, 0n);
    thread.watching = slots.length === 0 ? undefined : slots;
    let control = 0n;
    for (const [index, { address, size, kind }] of slots.entries()) {
      const result = ptrace.setDebugRegister(thread.tid, index, address);
      if (result < 0) return result;
      const mode = KIND_BITS[kind] | ((LENGTH_BITS[size] ?? 0) << 2);
      control |= (1n << BigInt(2 * index)) | (BigInt(mode) << BigInt(16 + 4 * index));
    }
    return ptrace.setDebugRegister(thread.tid, CONTROL, control);
  }

  /** Whatever another tracer has left in a stopped thread. */
  static clear({ tid }: Thread): void {
    ptrace.setDebugRegister(tid, CONTROL, 0n);
  }

  /** The watchpoints that the thread's last instruction set off. */
  triggered({ tid, watching }: Thread): number[] {
    if (!watching) return [];
    const status = Number((ptrace.debugRegister(tid, STATUS) ?? 0n) & 0xfn);
    if (status !== 0) ptrace.setDebugRegister(tid, STATUS, 0n);
    return [...new Set(watching.filter((_, index) => status & (1 << index)).map(({ id }) => id))];
  }
}
