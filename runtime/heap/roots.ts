// Where pointers into the heap may be kept: registers, the live part of each stack, and all other memory that is or
// was writable, since another allocator or a JIT may hold the only pointer to a block.
import type { RootSpan } from "../../native/heap/heap";
import { MIN_PAGE_SIZE, threadPointerOf, type WordReader } from "../arch/arch";
import {
  byStart,
  type Extent,
  later,
  type Region,
  regionAt,
  regionsWithin,
  type Span,
  uncovered,
} from "../memory/address-space";
import { ElfModule } from "../symbols/elf-module";
import { readUnsigned } from "../symbols/symbols";
import type { Target, ThreadState } from "../targets/target";
import { isAnonymous, wordsAt } from "./glibc";

/** `struct pthread` lies within this many bytes of the end of its stack, but for thread-locals that are above it. */
const [DESCRIPTOR_BYTES, THREAD_LOCAL_BYTES] = [0x1400, 0x10000];
/** From its thread id to the end of the fields that may look like a start and a size. */
const EARLY_WORDS = 70;

const wordsIn =
  ({ space }: Target): WordReader =>
  (address) =>
    readUnsigned(space, address, 8);
const localsAbove = ({ arch }: Target): number => (arch.threadLocals === "above" ? THREAD_LOCAL_BYTES : 0);

export interface ThreadStack extends Span {
  /** Absent once it has ended: glibc keeps such stacks for new threads. */
  readonly thread?: ThreadState;
  readonly threadPointer?: bigint;
  /** What lies below this is left over from calls that have returned. */
  readonly liveStart: bigint;
}

/** Values that are in no memory, under addresses that no process has. */
export interface Outside extends Span {
  readonly bytes: Uint8Array;
  /** Absent for what the kernel holds. */
  readonly thread?: ThreadState;
}

export interface Root extends RootSpan {
  readonly kind: "global" | "stack" | "register" | "other";
  readonly region?: Region;
  readonly thread?: ThreadState;
}

/** Its descriptor records a thread's stack as a start and a size. */
function stackOf(target: Target, pointer: bigint): (Span & { hasEnded: boolean }) | undefined {
  const words = wordsAt(target, pointer, DESCRIPTOR_BYTES / 8);
  const region = regionAt(target.space.regions(), pointer);
  const layout = target.arch.threadDescriptor;
  if (!region || !layout?.isAt(wordsIn(target), pointer)) return undefined;
  const tidWord = Number(layout.tidOffset / 8n);
  const reach = DESCRIPTOR_BYTES + localsAbove(target);
  for (let index = tidWord + EARLY_WORDS; index + 1 < words.length; index++) {
    const [start = 0n, size = 0n] = words.subarray(index);
    const end = start + size;
    // What is taken for a stack is not searched, so it must be an address and then a size, and keep to one mapping.
    if (size < start && start < pointer && end > pointer + BigInt(8 * index) && end - pointer <= reach)
      return { start: later(start, region.start), end, hasEnded: BigInt.asIntN(32, words[tidWord] ?? 0n) <= 0n };
  }
  return undefined;
}

function descriptorBelow(target: Target, { start: lowest, end }: Span): bigint | undefined {
  const layout = target.arch.threadDescriptor;
  if (!layout) return undefined;
  const { at, to } = layout.selfPointer;
  const start = later(lowest, end - MIN_PAGE_SIZE - BigInt(localsAbove(target)));
  const words = wordsAt(target, start, Number((end - start) / 8n));
  const descriptorAt = (index: number): bigint => start + BigInt(8 * index) - at;
  const index = words.findLastIndex(
    (word, index) => word > start && word === descriptorAt(index) + to && layout.isAt(wordsIn(target), word - to),
  );
  return index < 0 ? undefined : descriptorAt(index);
}

/** A coroutine's stack may lie in a frame, and then frames below the stack pointer are live. */
function switchesStacks({ symbols }: Target): boolean {
  const program = symbols.modules().find((module) => module instanceof ElfModule && module.role === "program");
  if (!(program instanceof ElfModule)) return false;
  return (
    program.definitions("makecontext").length > 0 || Boolean(program.codeMap().linkageOf?.("makecontext").slots.length)
  );
}

export function findStacks(target: Target, threads: readonly ThreadState[]): ThreadStack[] {
  const { arch, space } = target;
  const stacks: ThreadStack[] = [];
  const redZone = BigInt(arch.convention?.redZoneBytes ?? 0);
  const mayTrim = !switchesStacks(target);
  const running = new Set<bigint | undefined>();
  for (const thread of threads) {
    const [top, threadPointer] = [thread.registers[arch.sp], threadPointerOf(arch, thread.registers)];
    const region = top === undefined ? undefined : regionAt(space.regions(), top);
    const descriptor = threadPointer && arch.threadDescriptor?.of(wordsIn(target), threadPointer);
    const span = region?.path === "[stack]" ? region : descriptor ? stackOf(target, descriptor) : undefined;
    running.add(descriptor);
    if (!span) continue;
    const { start, end } = span;
    const isOnIt = mayTrim && top !== undefined && start <= top && top < end;
    stacks.push({ start, end, thread, threadPointer, liveStart: isOnIt ? later(start, (top - redZone) & -8n) : start });
  }
  // Where guards are not mappings of their own, several stacks share one.
  for (const region of space.regions().filter((one) => one.perms.startsWith("rw") && isAnonymous(one))) {
    for (let { end } = region; end > region.start; ) {
      const descriptor = descriptorBelow(target, { start: region.start, end });
      const stack = descriptor ? stackOf(target, descriptor) : undefined;
      if (!descriptor || !stack) break;
      const { start, hasEnded } = stack;
      const threadPointer = arch.threadDescriptor?.threadPointerOf(wordsIn(target), descriptor);
      if (!running.has(descriptor))
        stacks.push({ start, end, threadPointer, liveStart: hasEnded ? descriptor : start });
      end = start;
    }
  }
  return stacks.sort(byStart).filter(({ start }, index, all) => start >= (all[index - 1]?.end ?? 0n));
}

const OUTSIDE_START = 1n << 60n;

export function layOutside(parts: readonly Pick<Outside, "bytes" | "thread">[]): Outside[] {
  let end = OUTSIDE_START;
  return parts
    .filter(({ bytes }) => bytes.length > 0)
    .map((part) => {
      const start = (end + 7n) & -8n;
      end = start + BigInt(part.bytes.length);
      return { ...part, start, end };
    });
}

export const outsideExtent = ({ start, bytes }: Outside): Extent => ({
  kind: "bytes",
  address: start,
  length: bytes.length,
  bytes,
});

const isModuleAt = ({ symbols }: Target, address: bigint): boolean =>
  symbols.modules().some(({ base, size }) => base <= address && address - base < size);

/** Read-only data of modules, which is where vtables lie. */
export const constantSpans = (target: Target): Region[] =>
  target.space
    .regions()
    .filter(({ start, perms, path }) => /^r-/.test(perms) && path.startsWith("/") && isModuleAt(target, start));

function mayHoldPointers(region: Region, next: Region | undefined): boolean {
  const { perms, path } = region;
  if (perms[0] !== "r" || /^\[v/.test(path)) return false;
  // The dynamic linker protects its data once it has filled it in. A JIT may map its code from a memfd.
  const isRelro = perms === "r--p" && next?.path === path && next.perms === "rw-p";
  return perms[1] === "w" || isAnonymous(region) || isRelro || path.startsWith("/memfd:");
}

/** `excluded` is in order, and apart. `isBusy` threads may be inside malloc. */
export function findRoots(
  target: Target,
  excluded: readonly Span[],
  stacks: readonly ThreadStack[],
  outside: readonly Outside[],
  isBusy: (thread: ThreadState) => boolean,
): Root[] {
  const roots: Root[] = [];
  const regions = target.space.regions();
  for (const [index, region] of regions.entries()) {
    if (!mayHoldPointers(region, regions[index + 1])) continue;
    const isUnaligned = region.perms[2] === "x" && !region.path.startsWith("[stack");
    for (const span of uncovered(region, excluded)) {
      for (const rest of uncovered(span, stacks)) {
        const isGlobal = isModuleAt(target, rest.start);
        const isOptional = region.perms[3] === "s";
        roots.push({
          ...rest,
          region,
          isOptional,
          isUnaligned,
          kind: isGlobal ? "global" : "other",
          tier: isGlobal ? 0 : 2,
        });
      }
      for (const { region: stack, from, to } of regionsWithin(stacks, span.start, span.end)) {
        const { thread, liveStart } = stack;
        const start = later(from, liveStart);
        const holdsHeaders = thread && isBusy(thread);
        // Only a guard makes part of a whole stack unreadable.
        const isOptional = liveStart === stack.start;
        if (start < to)
          roots.push({ start, end: to, region, thread, holdsHeaders, isOptional, kind: "stack", tier: thread ? 1 : 2 });
      }
    }
  }
  const held = outside.map(
    ({ start, end, thread }): Root => ({
      start,
      end,
      thread,
      holdsHeaders: thread && isBusy(thread),
      kind: "register",
      tier: 2,
    }),
  );
  return [...roots.sort(byStart), ...held];
}
