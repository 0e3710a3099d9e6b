// Copies out of a target that stands still all that the answers need, so that a live one can go on while they are worked out.
import { limits } from "../../generated/limits";
import { type Area, type Block, HeapKernel, type Totals } from "../../native/heap/heap";
import { threadPointerOf } from "../arch/arch";
import { type Call, toHex } from "../contract";
import { nameThreads } from "../debugger/protocol/disturbances";
import {
  byStart,
  type Extent,
  earlier,
  pageCeiling,
  pageFloor,
  regionAt,
  type Span,
  totalBytes,
  uncovered,
} from "../memory/address-space";
import { pacer } from "../support/pacing";
import type { CoreTarget, Halt, LiveTarget, Target, ThreadState } from "../targets/target";
import { type Damage, describeDamage } from "./damage";
import { allocatorCode, findCaches, type Glibc, isAnonymous } from "./glibc";
import {
  constantSpans,
  findRoots,
  findStacks,
  layOutside,
  type Outside,
  outsideExtent,
  type Root,
  type ThreadStack,
} from "./roots";

export type Process = LiveTarget | CoreTarget;

export interface Capture extends Disposable {
  readonly target: Process;
  readonly kernel: HeapKernel;
  readonly glibc: Glibc;
  /** In order. */
  readonly areas: readonly (Area & { readonly arena?: bigint })[];
  readonly totals: Totals;
  readonly damage: readonly Damage[];
  readonly roots: readonly Root[];
  readonly stacks: readonly ThreadStack[];
  /** Each with a copy of its stack, if it may run on. */
  readonly threads: readonly ThreadState[];
  /** Why the counts may be wrong, as sentences. */
  readonly gaps: readonly string[];
  /** Why nothing can be called a leak in an arena, or with no `arena` in any. */
  readonly unsettled: readonly { readonly why: string; readonly arena?: bigint }[];
  /** Why a pointer may have been missed. */
  readonly blindSpots: readonly string[];
  /** What a core may lack without showing it, as sentences. */
  readonly caveats: readonly string[];
}

export interface CaptureOptions {
  /** Without them, only the chunks and free lists are read. */
  readonly wantsRoots: boolean;
  readonly outside?: readonly Pick<Outside, "bytes" | "thread">[];
}

const STACK_COPY_BYTES = 64n << 20n;
/** A signal stack that was never used is about this large at most. */
const SIGNAL_STACK_BYTES = 1n << 17n;

export const callOf = ({ arch }: Target, { registers }: ThreadState): string | undefined =>
  arch.systemCalls.names.get(Number(registers[arch.systemCalls.number] ?? -1));

const waitsInEpoll = (target: Target, thread: ThreadState): boolean =>
  callOf(target, thread)?.startsWith("epoll_") ?? false;

export const within = (span: Span | undefined, address: bigint | undefined): boolean =>
  span !== undefined && address !== undefined && span.start <= address && address < span.end;

/** With one thread malloc takes no lock, so only the program counter tells that it is at work. */
export const isInAllocator = (target: Target, thread: ThreadState, code: Span | undefined): boolean =>
  !callOf(target, thread) && within(code, thread.registers[target.arch.pc]);

function joined(spans: readonly Span[]): Span[] {
  const runs: Span[] = [];
  for (const { start, end } of spans.toSorted(byStart)) {
    const last = runs.at(-1);
    if (!last || last.end < start) runs.push({ start, end });
    else if (last.end < end) runs[runs.length - 1] = { start: last.start, end };
  }
  return runs;
}

async function extentsOf({ space }: Target, spans: readonly Span[], { signal }: Call): Promise<Extent[]> {
  const pause = pacer(signal);
  const extents: Extent[] = [];
  for (const { start, end } of spans) {
    for (const extent of space.extents(start, end)) {
      extents.push(extent);
      await pause();
    }
  }
  return extents;
}

const spanOf = ({ address, length }: Extent): Span => ({ start: address, end: address + BigInt(length) });

/** The kernel leaves out of a core a mapping that was never touched, just as it does one marked MADV_DONTDUMP. */
function seemsUntouched({ space }: Target, { region, kind }: Root, gap: Span): boolean {
  if (!region || gap.start > region.start || gap.end < region.end) return false;
  const isGuarded = regionAt(space.regions(), region.start - 1n)?.perms === "---p";
  return kind === "global" || !isAnonymous(region) || (isGuarded && region.end - region.start <= SIGNAL_STACK_BYTES);
}

/** Leaves out of the roots what cannot hold a pointer or be read, and gives the unread parts that matter. */
function readableRoots(
  target: Target,
  roots: readonly Root[],
  extents: readonly Extent[],
): { readable: Root[]; lost: Span[]; lacksMapping: boolean } {
  const regions = target.space.regions();
  // Of a shared file, which may be a whole database, only the pages that the process has in memory are read.
  const isSkipped = (extent: Extent): boolean =>
    extent.kind === "missing" ||
    extent.kind === "zeroes" ||
    (extent.kind === "process" &&
      extent.backing !== undefined &&
      !/^\/(memfd:|dev\/|SYSV)/.test(regionAt(regions, extent.address)?.path ?? ""));
  const skipped = joined(extents.filter(isSkipped).map(spanOf));
  const gaps = joined(
    extents.filter((extent) => extent.kind === "missing" && extent.reason !== "unreadable").map(spanOf),
  );
  const absent = roots.flatMap((root) =>
    Array.from(uncovered(root, [...uncovered(root, gaps)]), (gap) => ({
      root,
      gap,
      isLost: !root.isOptional && !seemsUntouched(target, root, gap),
    })),
  );
  return {
    readable: roots.flatMap((root) => Array.from(uncovered(root, skipped), (span) => ({ ...root, ...span }))),
    lost: absent.flatMap(({ gap, isLost }) => (isLost ? gap : [])),
    lacksMapping: absent.some(({ root, isLost }) => !isLost && root.kind === "other" && root.region?.perms[1] === "w"),
  };
}

function caveatsOf(target: Process, threads: readonly ThreadState[], lacksMapping: boolean): string[] {
  if (target.kind !== "core") return [];
  const caveats: string[] = [];
  if (target.isByGdb || lacksMapping)
    caveats.push(
      `This core ${target.isByGdb ? "is gdb's, and may lack" : "lacks some"} writable memory, such as any marked MADV_DONTDUMP: a block that only such memory holds seems leaked. The live process settles it.`,
    );
  if (threads.some((thread) => waitsInEpoll(target, thread)))
    caveats.push(
      "The program uses epoll, and a core lacks the pointers given to it: a block that only epoll holds seems leaked.",
    );
  return caveats;
}

function withStackCopy(target: Process, thread: ThreadState, share: bigint): ThreadState {
  const top = thread.registers[target.arch.sp];
  if (target.kind === "core" || thread.snapshot || top === undefined) return thread;
  const length = (regionAt(target.space.regions(), top)?.end ?? top) - top;
  const stack = target.space.read(top, Number(earlier(length, earlier(share, 1n << 20n)))).bytes;
  return { ...thread, snapshot: { stack, isWhole: BigInt(stack.length) === length, contextSwitches: 0 } };
}

/**
 * Other data can look like a header. If glibc counts fewer chunks, it is those that border on no mapping or chunk, or
 * else the only one whose size is the excess.
 */
function withoutLookalikes<Chunk extends Span & { readonly base: bigint }>(
  found: Chunk[],
  { mapped }: Glibc,
  regions: readonly Span[],
): Chunk[] {
  if (!mapped || found.length <= mapped.count) return found;
  const starts = new Set([...regions.map(({ end }) => end), ...found.map(({ base }) => base)]);
  const ends = new Set([...regions.map(({ start }) => start), ...found.map(({ end }) => end)]);
  const likely = found.filter(({ base, end }) => ends.has(base) || starts.has(end));
  const bytesOf = (chunks: Chunk[]): number => chunks.reduce((sum, { base, end }) => sum + Number(end - base), 0);
  const excess = bytesOf(found) - mapped.bytes;
  const others = found.filter((chunk) => bytesOf([chunk]) !== excess);
  return [likely, others].find((some) => some.length === mapped.count && bytesOf(some) === mapped.bytes) ?? found;
}

function unreadBytes(bytes: number, first: bigint, target: Process): string {
  const remedy = target.kind === "live" ? "; page_in reads pages that are swapped out" : "";
  return `${bytes} bytes could not be read, first at ${toHex(first)}${remedy}`;
}

export async function captureHeap(
  target: Process,
  { threads }: Halt,
  glibc: Glibc,
  options: CaptureOptions,
  call: Call,
): Promise<Capture> {
  using owner = new DisposableStack();
  const kernel = owner.use(new HeapKernel({ blocks: limits.heap_blocks, pointers: limits.heap_pointers }, call.signal));
  const { arch, space, pageSize } = target;
  const heaps = glibc.arenas
    .flatMap(({ address, areas }) => areas.map((area) => ({ ...area, arena: address })))
    .sort(byStart)
    .filter(({ start }, index, all) => start >= (all[index - 1]?.end ?? 0n));
  // A thread's heap starts with its header.
  const heapSpans = heaps.map(({ kind, start, end }) => ({
    start: kind === "thread" ? pageFloor(start, pageSize) : start,
    end,
  }));
  const stacks = findStacks(target, threads);
  const outside = layOutside(options.outside ?? []);
  const locked = new Set(glibc.arenas.flatMap(({ address, isLocked }) => (isLocked ? address : [])));
  // One that waits for an arena's lock is in a system call.
  const isBusy = (thread: ThreadState): boolean =>
    !callOf(target, thread) || (locked.size > 0 && callOf(target, thread) === "futex");
  const anonymous = joined(space.regions().filter((region) => region.perms[0] === "r" && isAnonymous(region)));
  const taken = joined(heapSpans);
  const probes = (glibc.mapped?.count === 0 ? [] : anonymous)
    .flatMap((span) => [...uncovered(span, taken)])
    .map(({ start, end }) => ({ start: pageCeiling(start, pageSize), end }));
  const everyRoot = options.wantsRoots ? findRoots(target, [], stacks, [], isBusy) : [];
  const extents = await extentsOf(target, joined([...heaps, ...probes, ...everyRoot]), call);
  kernel.setMemory([...extents, ...outside.map(outsideExtent)]);

  const mapped = withoutLookalikes(await kernel.findMapped(probes), glibc, space.regions());
  const areas = [...heaps, ...mapped.map(({ start, end }) => ({ kind: "mapped" as const, start, end }))].sort(byStart);
  await kernel.walk(areas);
  const pointers = [
    ...threads.map(({ registers }) => threadPointerOf(arch, registers)),
    ...stacks.map(({ threadPointer }) => threadPointer),
  ];
  const caches = findCaches(
    target,
    kernel,
    glibc,
    [...new Set(pointers)].flatMap((pointer) => pointer || []),
  );
  const excluded = joined([...heapSpans, ...mapped.map(({ base, end }) => ({ start: base, end })), glibc.state]);
  const roots = options.wantsRoots ? findRoots(target, excluded, stacks, outside, isBusy) : [];
  const { readable, lost, lacksMapping } = readableRoots(target, roots, extents);
  await kernel.scan(readable, constantSpans(target), space.regions());
  const owned = caches.flatMap(({ address }) => kernel.chunkAt(address) ?? []);
  const { lists, totals, findings } = await kernel.follow(
    [...caches, ...glibc.arenas].flatMap((one) => one.lists),
    owned,
  );

  const gaps: string[] = [];
  const unsettled: { why: string; arena?: bigint }[] = [];
  const doubt = (why: string, arena?: bigint): void => {
    gaps.push(`${why}, so the counts may be wrong.`);
    unsettled.push({ why, arena });
  };
  const code = allocatorCode(target);
  const isAlone = threads.length === 1 && threads.some((thread) => isInAllocator(target, thread, code));
  if (isAlone) doubt("The program was caught inside malloc or free");
  for (const arena of locked)
    doubt(`A thread was caught inside malloc or free, with the arena at ${toHex(arena)} locked`, arena);
  const arenaAt = (address: bigint): bigint | undefined => regionAt<Span & { arena?: bigint }>(areas, address)?.arena;
  const unread = findings.find(({ kind }) => kind === "unreadable");
  if (unread)
    doubt(
      `Part of the heap, from ${toHex(unread.chunk)}, could not be read${target.kind === "live" ? " (page_in reads pages that are swapped out)" : ""}`,
    );
  const damage = describeDamage({ target, kernel, glibc, arenaAt }, findings, lists);
  if (!unread && !isAlone && damage.some(({ arena = 0n }) => !locked.has(arena))) {
    // A thread's cache and the fast bins change with no lock.
    if (threads.some((thread) => isInAllocator(target, thread, code)))
      doubt("A thread was caught inside malloc or free");
    else unsettled.push({ why: "The heap is damaged (see view damage)" });
  }
  const mappedBytes = mapped.reduce((sum, { base, end }) => sum + Number(end - base), 0);
  if (glibc.mapped && (glibc.mapped.count !== mapped.length || glibc.mapped.bytes !== mappedBytes)) {
    const { count, bytes } = glibc.mapped;
    const why = `glibc counts ${count} blocks with a mapping of their own, in ${bytes} bytes, but ${mapped.length} were found, in ${mappedBytes}`;
    doubt(why, 0n);
  }
  if (!glibc.mapped && mapped.length > 0)
    doubt(
      "glibc's count of the blocks with a mapping of their own was not found, and other data can look like one",
      0n,
    );
  const unknown = threads.filter(({ registers }) => !threadPointerOf(arch, registers)).map(({ tid }) => tid);
  if (unknown.length > 0 && threads.length > 1)
    doubt(`${nameThreads(unknown)}: the cache of freed blocks could not be found`);

  const blindSpots: string[] = [];
  const lostBytes = totalBytes(lost) + totals.missingBytes;
  if (lostBytes > 0) blindSpots.push(unreadBytes(lostBytes, lost[0]?.start ?? totals.firstMissing, target));
  const share = STACK_COPY_BYTES / BigInt(threads.length || 1);
  const copies = threads.map((thread) => (options.wantsRoots ? withStackCopy(target, thread, share) : thread));
  target.verify();
  const kept = owner.move();
  return {
    target,
    kernel,
    glibc,
    areas,
    totals,
    damage,
    roots,
    stacks,
    threads: copies,
    gaps,
    unsettled,
    blindSpots,
    caveats: caveatsOf(target, threads, lacksMapping),
    [Symbol.dispose]: () => kept.dispose(),
  };
}

/** The block that a pointer means. Its last word is the first of the next chunk. */
export function blockAt({ kernel }: Capture, address: bigint): Block | undefined {
  const [own, before] = [kernel.chunkAt(address), kernel.chunkAt(address - 8n)];
  return own && before?.state === "used" ? before : own;
}
