// Finds the arenas, heaps and free lists of 64-bit glibc by their shape, since its symbols are seldom installed.
import { limits } from "../../generated/limits";
import type { Area, FreeList, HeapKernel } from "../../native/heap/heap";
import { toHex } from "../contract";
import { earlier, later, type Region, regionAt, type Span } from "../memory/address-space";
import { viewOf } from "../memory/values";
import { ElfModule } from "../symbols/elf-module";
import { type Module, readUnsigned } from "../symbols/symbols";
import type { Target } from "../targets/target";

export const HEADER = 16n;
const [MIN_CHUNK, FAST_BINS, BINS, SMALL_BINS] = [32, 10, 127, 62];
const NONCONTIGUOUS = 2n;
/** In bytes from `top`, which `last_remainder`, `bins`, `binmap` and the rest of `malloc_state` follow. */
const AFTER_TOP = { bins: 16, next: 2064, systemBytes: 2088, end: 2104 };
/** Where `top` lies: from 2.27, from 2.43, which has no fast bins, and before 2.27. */
const TOP_OFFSETS = [96, 8, 88];
/** A thread's heap is aligned to its greatest size, which huge pages change. */
const HEAP_ALIGNMENTS = [64n << 20n, 8n << 20n, 4n << 30n];
const DEFAULT_MMAP_MAX = 65536;
const MOST_DATA_BYTES = 16n << 20n;

interface Arena {
  readonly address: bigint;
  readonly isLocked: boolean;
  readonly areas: readonly Area[];
  readonly lists: readonly NamedList[];
  /** What is wrong with its own fields. */
  readonly damage?: string;
}

export interface NamedList extends FreeList {
  readonly name: string;
  readonly arena?: bigint;
  /** What a bin's last chunk links to, and what its head says that chunk is. */
  readonly ring?: { readonly bin: bigint; readonly last: bigint };
  /** As a thread's cache counts them. */
  readonly expected?: number;
}

export interface Glibc {
  /** The main one first. */
  readonly arenas: readonly Arena[];
  /** `malloc_state` of the main arena, whose pointers hold no block. */
  readonly state: Span;
  /** Its count of the chunks that have a mapping each. */
  readonly mapped?: { readonly count: number; readonly bytes: number };
  readonly damage?: string;
  /** dlmopen and LD_AUDIT load libc again, with a heap of its own. */
  readonly hasOtherCopy: boolean;
}

/** As many as can be read. */
export function wordsAt({ space }: Target, address: bigint, count: number): BigUint64Array {
  const { bytes } = space.read(address, 8 * count);
  return new BigUint64Array(bytes.slice(0, bytes.length - (bytes.length % 8)).buffer);
}

const alignUp = (address: bigint): bigint => (address + HEADER - 1n) & -HEADER;
const isLibc = (path: string): boolean => /(^|\/)libc(-[\d.]+)?\.so[^/]*$/.test(path);
export const isAnonymous = ({ path, perms }: Region): boolean => perms[3] === "p" && /^$|^\[(heap\]|anon:)/.test(path);

/** libc, or a static program. */
function libcOf({ symbols }: Target): Module | undefined {
  const modules = symbols.modules();
  return (
    modules.find(({ path }) => isLibc(path)) ??
    modules.find((one) => one instanceof ElfModule && one.role === "program")
  );
}

interface Data {
  readonly start: bigint;
  readonly words: BigUint64Array;
}

function* dataOfLibc(target: Target): Generator<Data> {
  const data = target.space.regions().filter(({ perms, path }) => perms === "rw-p" && path.startsWith("/"));
  const [named, program] = [data.filter(({ path }) => isLibc(path)), libcOf(target)?.path];
  for (const { start, end } of named.length > 0 ? named : data.filter(({ path }) => !program || path === program)) {
    // A static program links libc last.
    const from = end - earlier(end - start, MOST_DATA_BYTES);
    yield { start: from, words: wordsAt(target, from, Number(end - from) / 8) };
  }
}

/** The arenas that follow `main`, if their `next` fields lead back to it. */
function ringFrom(target: Target, main: bigint, topAt: number): bigint[] | undefined {
  const ring = new Set([main]);
  for (let at: bigint | undefined = main; ring.size <= limits.heap_arenas; ring.add(at)) {
    at = readUnsigned(target.space, at + BigInt(topAt + AFTER_TOP.next), 8);
    if (at === main) return [...ring];
    if (!at || ring.has(at)) return undefined;
  }
  return undefined;
}

interface Found {
  readonly data: Data;
  readonly topAt: number;
  readonly ring: readonly bigint[];
  readonly isBroken?: boolean;
}

/** An empty bin points to itself, and the last is always empty. `binmap` and `next` follow it. */
function findMain(target: Target, data: Data): Found | undefined {
  const { start, words } = data;
  const addressOf = (index: number): bigint => start + BigInt(8 * index);
  const isEmpty = (index: number): boolean =>
    words[index] === words[index + 1] && words[index] === addressOf(index - 2);
  const [low, high] = [start - 2n * HEADER, addressOf(words.length)];
  let fallback: Found | undefined;
  for (let index = 2 * BINS; index < words.length - 8; index++) {
    const word = words[index] ?? 0n;
    if (word < low || word > high) continue;
    // Until the first malloc, all but `next`, and the count of threads two words on, is zero.
    const unused = TOP_OFFSETS.find((topAt) => word + BigInt(topAt + AFTER_TOP.next) === addressOf(index));
    if (unused && words[index + 2] === 1n && !words.subarray(index - 2 * BINS, index).some(Boolean))
      fallback ??= { data, topAt: unused, ring: [word] };
    if (!isEmpty(index) || isEmpty(index + 2)) continue;
    const top = addressOf(index + 4) - BigInt(AFTER_TOP.next);
    for (const topAt of TOP_OFFSETS) {
      const ring = ringFrom(target, top - BigInt(topAt), topAt);
      if (ring) return { data, topAt, ring };
    }
    const empty = Array.from({ length: BINS }, (_, bin) => isEmpty(index - 2 * bin)).filter(Boolean).length;
    if (empty > BINS / 2) fallback = { data, topAt: 8, ring: [top - 8n], isBroken: true };
  }
  return fallback;
}

/** `malloc_par` ends with four counts, the bytes that are mapped now and at most, and where the main heap starts. */
function findParameters(
  target: Target,
  { words }: Data,
  flags: bigint,
  top: bigint,
  systemBytes: bigint,
): Pick<Glibc, "mapped"> & { base?: bigint } {
  const candidates: { base: bigint; mapped: Glibc["mapped"]; score: number }[] = [];
  const halves = new Uint32Array(words.buffer);
  for (let index = 5; index < words.length; index++) {
    // From 2.35 a flag precedes the counts, and padding follows them.
    for (const at of [2 * index - 8, 2 * index - 9]) {
      const isDefault = halves[at + 1] === DEFAULT_MMAP_MAX;
      const base = words[index] ?? 0n;
      const holdsTop = base !== 0n && base <= top && top < base + systemBytes;
      if (!holdsTop && !(isDefault && (base === 0n || flags & NONCONTIGUOUS))) continue;
      const [count = 0, , mostCount = 0, isFixed = 0] = halves.subarray(at);
      const [bytes = 0n, mostBytes = 0n] = words.subarray(index - 2);
      if ((bytes | mostBytes) % target.pageSize !== 0n || isFixed > 1 || BigInt(count) * target.pageSize > bytes)
        continue;
      const endsOnPage = holdsTop && (base + systemBytes) % target.pageSize === 0n;
      const score = 2 * Number(isDefault) + Number(endsOnPage) + Number(count <= mostCount && count > 0 === bytes > 0n);
      if (isDefault || endsOnPage) candidates.push({ base, mapped: { count, bytes: Number(bytes) }, score });
    }
  }
  return candidates.sort((a, b) => b.score - a.score)[0] ?? {};
}

const WINDOW_BYTES = 1 << 16;

/** Where the chunks from `start` end, in fenceposts or the top chunk, if they do. */
function segmentFrom({ space, pageSize }: Target, start: bigint, top: bigint): Area | undefined {
  let [from, view] = [0n, viewOf(new Uint8Array())];
  for (let at = start; ; ) {
    if (at + HEADER > from + BigInt(view.byteLength))
      [from, view] = [at, viewOf(space.read(at, at === start ? Number(HEADER) : WINDOW_BYTES).bytes)];
    if (view.byteLength < HEADER) return undefined;
    const field = view.getBigUint64(Number(at - from) + 8, true);
    const size = field & -8n;
    if (at === start && (view.getBigUint64(0, true) !== 0n || (field & 1n) === 0n)) return undefined;
    if (field & 14n || size === 0n) return undefined;
    if (at === top) return { kind: "main", start, end: at + size, top };
    at += size;
    if (size === HEADER && at % pageSize === 0n) return { kind: "main", start, end: at };
  }
}

/** Once brk has failed, the main arena grows by mappings of which it keeps no list. */
function scatteredAreas(target: Target, base: bigint, top: bigint, systemBytes: bigint): Area[] {
  const first = segmentFrom(target, alignUp(base), top);
  const areas = first ? [first] : [];
  let left = systemBytes - (first ? first.end - base : 0n);
  for (const region of target.space.regions().filter((one) => one.perms === "rw-p" && isAnonymous(one))) {
    for (const extent of target.space.extents(region.start, region.end)) {
      if (extent.kind === "zeroes" || extent.kind === "missing") continue;
      for (let at = extent.address; left > 0n && at < extent.address + BigInt(extent.length); at += target.pageSize) {
        const area = areas.some(({ start, end }) => start <= at && at < end) ? undefined : segmentFrom(target, at, top);
        if (!area) continue;
        areas.push(area);
        left -= area.end - area.start;
        at = area.end - target.pageSize;
      }
    }
  }
  return areas;
}

/** Each starts with a `heap_info`: its arena, the heap before it, and its size. The first also holds the arena. */
function threadAreas(target: Target, arena: bigint, stateEnd: bigint, top: bigint): Area[] {
  const alignment = HEAP_ALIGNMENTS.find((one) => readUnsigned(target.space, top & -one, 8) === arena);
  if (!alignment) return [];
  const areas: Area[] = [];
  const seen = new Set<bigint>();
  for (let heap = top & -alignment; heap !== 0n && heap % alignment === 0n && !seen.has(heap); ) {
    const [owner, previous = 0n, size = 0n] = wordsAt(target, heap, 3);
    const start = alignUp(previous === 0n ? stateEnd : heap + (arena % alignment));
    if (owner !== arena || size > alignment || size % target.pageSize !== 0n || start < heap || start >= heap + size)
      break;
    areas.push({ kind: "thread", start, end: heap + size, top: seen.size === 0 ? top : undefined });
    seen.add(heap);
    heap = previous;
  }
  return areas;
}

function listsOf(arena: bigint, words: BigUint64Array, topAt: number): NamedList[] {
  const lists: NamedList[] = [];
  for (let bin = 0; bin < FAST_BINS && topAt > 8 * FAST_BINS; bin++) {
    const [head, size] = [words[topAt / 8 - FAST_BINS + bin], MIN_CHUNK + 16 * bin];
    if (head) lists.push({ state: "fast", name: `the fast bin of ${size - 8}-byte blocks`, arena, head, size });
  }
  for (let number = 0; number < BINS; number++) {
    const at = topAt + AFTER_TOP.bins + 16 * number;
    const [head = 0n, last = 0n] = words.subarray(at / 8);
    const bin = arena + BigInt(at) - HEADER;
    const size = number > 0 && number <= SMALL_BINS ? 16 * (number + 1) : undefined;
    const name = size ? `the bin of ${size - 8}-byte blocks` : number === 0 ? "the unsorted bin" : "a large bin";
    if (head !== bin) lists.push({ state: "binned", name, arena, head, size, ring: { bin, last } });
  }
  return lists;
}

/** Undefined if the target has no such allocator. */
export function findGlibc(target: Target): Glibc | undefined {
  if (target.pointerSize !== 8) return undefined;
  const copies = [...dataOfLibc(target)].flatMap((data) => findMain(target, data) ?? []);
  // Of several, only the program's own may use brk.
  const usesBreak = ({ ring: [arena = 0n], topAt }: Found): boolean =>
    ((readUnsigned(target.space, arena + 4n, 4) ?? 0n) & NONCONTIGUOUS) === 0n &&
    Boolean(readUnsigned(target.space, arena + BigInt(topAt + AFTER_TOP.systemBytes), 8));
  const found = copies.find(usesBreak) ?? copies[0];
  const main = found?.ring[0];
  if (!found || main === undefined) return undefined;
  const { data, topAt, ring, isBroken } = found;
  const stateBytes = topAt + AFTER_TOP.end;
  let mapped: Glibc["mapped"];
  const arenas = ring.map((address): Arena => {
    const words = wordsAt(target, address, stateBytes / 8);
    const [flags = 0n, top = 0n, systemBytes = 0n] = [0, topAt, topAt + AFTER_TOP.systemBytes].map(
      (at) => words[at / 8],
    );
    let areas: Area[] = [];
    if (address === main) {
      const { base, ...parameters } = findParameters(target, data, flags >> 32n, top, systemBytes);
      mapped = parameters.mapped;
      if (base && (flags >> 32n) & NONCONTIGUOUS) areas = scatteredAreas(target, base, top, systemBytes);
      else if (base) areas = [{ kind: "main", start: alignUp(base), end: (base + systemBytes) & -HEADER, top }];
    } else areas = threadAreas(target, address, address + BigInt(stateBytes), top);
    areas = areas.filter((area) => isSound(target, area));
    const covered = areas.reduce((sum, { start, end }) => sum + end - start + target.pageSize, 0n);
    return {
      address,
      areas,
      isLocked: !isBroken && BigInt.asUintN(32, flags) !== 0n,
      lists: top === 0n ? [] : listsOf(address, words, topAt),
      damage:
        covered < systemBytes
          ? `The arena at ${toHex(address)} has ${systemBytes} bytes, but its top chunk and heap headers lead to only ${covered}`
          : undefined,
    };
  });
  const damage = isBroken ? "The list of arenas is broken, so only the main one is read" : undefined;
  return {
    arenas,
    mapped,
    damage,
    hasOtherCopy: copies.length > 1,
    state: { start: main, end: main + BigInt(stateBytes) },
  };
}

/** The kernel counts an area in 32-bit units of a header. */
const MOST_AREA_BYTES = HEADER << 32n;

function isSound({ space }: Target, { start, end, top = start }: Area): boolean {
  const isMapped = (address: bigint): boolean => regionAt(space.regions(), address) !== undefined;
  return (
    start <= top &&
    top + HEADER <= end &&
    top % HEADER === 0n &&
    end - start < MOST_AREA_BYTES &&
    isMapped(start) &&
    isMapped(top)
  );
}

// Each thread's cache of freed blocks: a block of counts and list heads, to which a thread-local variable points.

/** To 2.29, to 2.41, and from 2.42, which counts the room that is left and has bins for large blocks. */
const CACHE_LAYOUTS = [
  { bins: 64, countBytes: 1, countsRoom: false },
  { bins: 64, countBytes: 2, countsRoom: false },
  { bins: 76, countBytes: 2, countsRoom: true },
];
const SMALL_CACHE_BINS = 64;
/** How far from the thread pointer to look. libc's variables lie beyond the program's. */
const TLS_REACHES = [1n << 11n, 1n << 16n, 1n << 24n];

interface Cache {
  readonly address: bigint;
  readonly lists: readonly NamedList[];
  readonly isSound: boolean;
  /** It is not all zeroes, as any block might be. */
  readonly isTelling: boolean;
}

function cacheAt(target: Target, kernel: HeapKernel, address: bigint): Cache | undefined {
  const block = kernel.chunkAt(address);
  if (block?.state !== "used" || block.chunk + HEADER !== address) return undefined;
  const layout = CACHE_LAYOUTS.find(({ bins, countBytes }) => {
    const spare = block.size - bins * (countBytes + 8);
    return spare >= 0 && spare < MIN_CHUNK;
  });
  if (!layout) return undefined;
  const { bins, countBytes, countsRoom } = layout;
  const { bytes, fault } = target.space.read(address, bins * (countBytes + 8));
  if (fault) return undefined;
  const view = viewOf(bytes);
  const lists: NamedList[] = [];
  let isSound = true;
  for (let bin = 0; bin < bins; bin++) {
    const count = countBytes === 1 ? view.getUint8(bin) : view.getUint16(2 * bin, true);
    const head = view.getBigUint64(bins * countBytes + 8 * bin, true);
    const size = bin < SMALL_CACHE_BINS ? MIN_CHUNK + 16 * bin : undefined;
    const first = kernel.chunkAt(head);
    isSound &&= head ? first?.chunk === head - HEADER && (!size || first.size === size - 8) : countsRoom || count === 0;
    const name = `the tcache list of ${size ? `${size - 8}-byte` : "large"} blocks`;
    if (head) lists.push({ state: "cached", name, head, size, expected: countsRoom ? undefined : count });
  }
  return { address, lists, isSound, isTelling: bytes.some(Boolean) };
}

/** The variable lies at one offset from every thread pointer. A cache is nearly always its arena's first block. */
export function findCaches(
  target: Target,
  kernel: HeapKernel,
  glibc: Glibc,
  threadPointers: readonly bigint[],
): Cache[] {
  const firsts = new Set(glibc.arenas.flatMap(({ areas }) => (areas.at(-1)?.start ?? 0n) + HEADER));
  const scoreOf = (cache: Cache | undefined): number =>
    cache ? 2 * Number(firsts.has(cache.address)) + (cache.isSound ? 1 + 2 * Number(cache.isTelling) : 0) : 0;
  const isAbove = target.arch.threadLocals === "above";
  const scores = new Map<bigint, number>();
  const bestScore = (): number => Math.max(0, ...scores.values());
  for (const reach of TLS_REACHES) {
    if (bestScore() > 1) break;
    scores.clear();
    for (const pointer of reach === TLS_REACHES[0] ? threadPointers : threadPointers.slice(0, 2)) {
      const { start = pointer, end = pointer } = regionAt(target.space.regions(), pointer - 1n) ?? {};
      const length = earlier(reach, isAbove ? end - pointer : pointer - start);
      const below = isAbove ? 0n : length;
      const words = wordsAt(target, pointer - below, Number(length / 8n));
      for (let index = 0; index < words.length; index++) {
        const word = words[index];
        const score = word && word % HEADER === 0n ? scoreOf(cacheAt(target, kernel, word)) : 0;
        const offset = below - BigInt(8 * index);
        if (score > 0) scores.set(offset, (scores.get(offset) ?? 0) + score);
      }
    }
  }
  const best = bestScore();
  const [offset] = scores.entries().find(([, score]) => score === best) ?? [];
  const known = threadPointers.flatMap(
    (pointer) => (offset && cacheAt(target, kernel, readUnsigned(target.space, pointer - offset, 8) ?? 0n)) || [],
  );
  // After fork, the caches of the other threads stay behind.
  const orphans = [...firsts].flatMap((address) => cacheAt(target, kernel, address) ?? []);
  const all = [...known, ...orphans.filter(({ isSound, lists }) => isSound && lists.length > 0)];
  return [...new Map(all.map((cache) => [cache.address, cache])).values()];
}

/** The functions that malloc.c keeps to itself come before those that it exports, and take less than this. */
const INNER_CODE_BYTES = 0x6000n;
const EXPORTED = ["malloc", "free", "realloc", "calloc", "memalign", "malloc_trim", "posix_memalign", "mallopt"];

/** Somewhat more than the allocator's code. Unknown in a static program that was stripped. */
export function allocatorCode(target: Target): Span | undefined {
  const libc = libcOf(target);
  if (!(libc instanceof ElfModule)) return undefined;
  const starts = EXPORTED.flatMap((name) => libc.definitions(name).flatMap(({ address }) => address ?? []));
  const [first] = starts;
  if (first === undefined) return undefined;
  const last = starts.reduce(later);
  return { start: starts.reduce(earlier) - INNER_CODE_BYTES, end: libc.codeMap().functionAt(last)?.end ?? last };
}
