// A thread gets past a trap by running a copy of the instruction, which jumps back. The trap stays, so no other thread
// has to stop. Every stop takes a thread out of its copy, so no signal handler, backtrace or detach finds it there.

import { HOST_PAGE_SIZE } from "../../../../arch/arch";
import { type Relocated, relocate } from "../../../../arch/x86/relocation";
import { PF_X, PT_LOAD, parseElf } from "../../../../formats/elf/elf";
import { pageCeiling, pageFloor, regionAt, type Span } from "../../../../memory/address-space";
import { parseMappings } from "../../../../targets/live/linux/mappings";
import { readProcFile } from "../../../../targets/live/linux/procfs";
import type { RegisterFile } from "../registers";
import type { Thread } from "../thread";
import { Traps } from "./traps";

function segmentsOf(page: Uint8Array): (Span & { isCode: boolean })[] {
  const elf = parseElf((offset, length) => page.subarray(offset, offset + length));
  if (elf?.wordSize !== 8 || elf.segments.length < elf.segmentTable.count) return [];
  return elf.segments
    .filter(({ type }) => type === PT_LOAD)
    .map(({ address, memorySize, flags }) => ({
      start: address,
      end: address + BigInt(memorySize),
      isCode: (flags & PF_X) > 0,
    }));
}

/** The rest of the last page of the segment that holds the code at `address`: executable bytes that belong to nothing. */
function paddingAfter(tid: number, address: bigint, traps: Traps): Span | undefined {
  const mappings = parseMappings(readProcFile(`${tid}/maps`) ?? "");
  const home = regionAt(mappings, address);
  if (!home?.inode || home.perms !== "r-xp") return undefined;
  const base = mappings.findLast(
    ({ start, offset, device, inode }) =>
      offset === 0n && device === home.device && inode === home.inode && start <= address,
  );
  if (!base) return undefined;
  const segments = segmentsOf(traps.read(base.start, Number(HOST_PAGE_SIZE)));
  const bias = base.start - pageFloor(segments[0]?.start ?? 0n, HOST_PAGE_SIZE);
  const code = segments.find(({ start, end, isCode }) => isCode && start + bias <= address && address < end + bias);
  if (!code) return undefined;
  const end = pageCeiling(code.end, HOST_PAGE_SIZE);
  const isShared = segments.some((other) => other !== code && other.start < end && other.end > code.end);
  return isShared || end + bias > home.end ? undefined : { start: code.end + bias, end: end + bias };
}

const LONGEST_INSTRUCTION = 15;
/** A handler that leaves by `longjmp` never comes back for its entry. */
const NESTED_HANDLERS = 64;
const IDENTIFYING = "rip rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split(" ");

export interface Copy extends Relocated {
  readonly from: bigint;
  readonly to: bigint;
  /** What the padding held before. */
  readonly covered: Uint8Array;
  isUsable: boolean;
}

const areEqual = (a: Uint8Array, b: Uint8Array): boolean => Buffer.compare(a, b) === 0;

/** The copies in one process. None is overwritten, since a running thread may be in it. */
export class DisplacedSteps {
  private readonly byAddress = new Map<bigint, { source: Uint8Array; copy?: Copy }>();
  private written: Copy[] = [];

  constructor(private readonly traps: Traps) {}

  /** Returns whether the thread, which stands at a trap in 64-bit code, will now go on in a copy. */
  enter(thread: Thread, registers: RegisterFile): boolean {
    const copy = thread.signal === 0 ? this.copyOf(thread.tid, registers.get("rip")) : undefined;
    if (!copy?.isUsable) return false;
    registers.jump(copy.to);
    thread.copy = copy;
    return registers.write();
  }

  /** For when no thread runs. */
  erase(): void {
    for (const copy of this.written) if (this.isIntact(copy)) this.traps.write(copy.to, copy.covered);
    this.written = [];
    this.byAddress.clear();
  }

  /** Cleans the padding that a forked child has inherited. */
  eraseFrom(pid: number): void {
    const child = new Traps(
      () => pid,
      () => {},
    );
    for (const { to, code, covered } of this.written) {
      if (areEqual(child.read(to, code.length), code)) child.write(to, covered);
    }
    child.close();
  }

  private isIntact({ to, code }: Copy): boolean {
    return areEqual(this.traps.read(to, code.length), code);
  }

  // The code may have been rewritten since the last hit, or its library loaded afresh.
  private copyOf(tid: number, address: bigint): Copy | undefined {
    const source = this.traps.read(address, LONGEST_INSTRUCTION);
    const known = this.byAddress.get(address);
    if (known && areEqual(known.source, source) && (!known.copy || this.isIntact(known.copy))) return known.copy;
    const copy = this.write(tid, address, source);
    this.byAddress.set(address, { source, copy });
    return copy;
  }

  private write(tid: number, from: bigint, source: Uint8Array): Copy | undefined {
    const padding = paddingAfter(tid, from, this.traps);
    if (!padding) return undefined;
    const last = this.written.findLast(({ to }) => padding.start <= to && to < padding.end);
    // The gap keeps a copy out of the bytes that are compared for the module's last instruction.
    const to = last ? last.to + BigInt(last.code.length) : padding.start + BigInt(LONGEST_INSTRUCTION);
    const relocated = relocate(source, from, to);
    if (!relocated || to + BigInt(relocated.code.length) > padding.end) return undefined;
    const copy = { ...relocated, from, to, covered: this.traps.read(to, relocated.code.length), isUsable: true };
    if (!this.traps.write(to, copy.code)) return undefined;
    this.written.push(copy);
    return copy;
  }
}

/** Moves a stopped thread to the matching place in the program. Returns the copy if its instruction is still to do. */
export function leaveCopy(thread: Thread, registers: RegisterFile | undefined): Copy | undefined {
  const { copy } = thread;
  thread.copy = undefined;
  if (!copy || !registers) return undefined;
  const pc = registers.get(registers.arch.pc);
  const place = pc === copy.to ? copy.from : copy.exits.get(pc);
  if (place === undefined) return undefined;
  registers.jump(place);
  registers.write();
  if (pc !== copy.to) return undefined;
  thread.counted = copy.from;
  return copy;
}

const fingerprint = (registers: RegisterFile): string => IDENTIFYING.map((name) => registers.get(name)).join();

/** The handler will return to the trap with these very registers, and that is not a new hit. */
export function notePreemption({ preempted }: Thread, registers: RegisterFile): void {
  if (preempted.push(fingerprint(registers)) > NESTED_HANDLERS) preempted.shift();
}

export function endsPreemption({ preempted }: Thread, registers: RegisterFile): boolean {
  const at = preempted.length > 0 ? preempted.lastIndexOf(fingerprint(registers)) : -1;
  if (at >= 0) preempted.splice(at, 1);
  return at >= 0;
}
