// The heap kernel's tables and phases. heap.h says what each record means.
import { type Pointer, toArrayBuffer } from "bun:ffi";
import { ToolError } from "../../runtime/support/errors";
import type { Extent } from "../extent";
import { nativeFunctions } from "../library";
import { encodePieces, scanCapabilities } from "../scan/scan-pool";

const native = nativeFunctions({
  pw_heap_open: { args: ["u64", "u64"], returns: "ptr" },
  pw_heap_set: { args: ["ptr", "i32", "ptr", "u32", "u32"], returns: "void" },
  pw_heap_count: { args: ["ptr", "i32"], returns: "u32" },
  pw_heap_items: { args: ["ptr", "i32"], returns: "ptr" },
  pw_heap_start: { args: ["ptr", "i32", "i32"], returns: "void" },
  pw_heap_status: { args: ["ptr"], returns: "i32" },
  pw_heap_block: { args: ["ptr", "u64", "u32", "ptr"], returns: "bool" },
  pw_heap_referrers: { args: ["ptr", "u32", "u32"], returns: "void" },
  pw_heap_chain: { args: ["ptr", "u32", "u32"], returns: "void" },
  pw_heap_hits_to_starts: { args: ["ptr", "bool"], returns: "void" },
  pw_heap_close: { args: ["ptr"], returns: "bool" },
});

const TABLES = [
  ...["pieces", "areas", "roots", "constants", "probes", "lists", "holders", "unsettled", "owned", "mapped"],
  ...["findings", "shapes", "groups", "hits", "tasks", "answer", "folds", "stale", "claims", "heads", "regions"],
] as const;
const PHASES = [
  "probe",
  "walk",
  "scan",
  "follow",
  "mark",
  "mark leaks",
  "mark again",
  "list slots",
  "check claims",
] as const;
const AREA_KINDS = ["main", "thread", "mapped"] as const;
const STATES = ["used", "free", "binned", "fast", "cached", "top", "overhead", "unknown"] as const;
const FINDINGS = ["bad_size", "bad_prev_size", "bad_top", "unreadable", "unlisted"] as const;
const ENDINGS = ["plain", "mangled", "elsewhere", "wrong_state", "wrong_size", "wrong_back_link"] as const;
const CONTENTS = ["data", "zeroes", "text", "pointers"] as const;
const GROUP_KINDS = ["root", "block", "afar", "unjudged", "direct", "indirect"] as const;
const [NONE, TARGET, INTERIOR, STATE_BITS] = [0xffffffff, 0x3fffffff, 0x40000000, 7];
const [RUNNING, TOO_MANY] = [-1, 2];
export const ANY_SLOT = 255;
/** As a slot, all that lies past the end of a `std::vector`. */
export const SPARE_CAPACITY = 256;
/** As a slot, the pointers of `ANY_SLOT` that are not to a block's start. */
export const ANY_INTERIOR = 257;
/** A block's traits have a bit for each of this many first words that can be no pointer, and then these. */
export const [TRAIT_WORDS, STARTS_WITH_TEXT, STARTS_WITH_POINTER] = [14, 1 << 14, 1 << 15];
export const MAX_FINDINGS = 1000;

type Table = (typeof TABLES)[number];
export type State = (typeof STATES)[number];

interface Span {
  readonly start: bigint;
  readonly end: bigint;
}

/** Chunks that follow one another. */
export interface Area extends Span {
  readonly kind: (typeof AREA_KINDS)[number];
  readonly top?: bigint;
}

export interface RootSpan extends Span {
  /** Lower tiers are marked first, and so are named as holders. */
  readonly tier: 0 | 1 | 2;
  /** Pages that cannot be read are no loss. */
  readonly isOptional?: boolean;
  readonly isUnaligned?: boolean;
  /** A pointer to a chunk's header holds the chunk. */
  readonly holdsHeaders?: boolean;
}

export interface FreeList {
  readonly state: "binned" | "fast" | "cached";
  readonly head: bigint;
  /** Of each chunk, if they must be alike. */
  readonly size?: number;
}

export interface ListEnd {
  readonly count: number;
  /** The last good chunk, or 0, and the one that was refused. */
  readonly last: bigint;
  readonly next: bigint;
  readonly ending: (typeof ENDINGS)[number];
}

export interface ChunkFinding {
  readonly kind: (typeof FINDINGS)[number];
  readonly chunk: bigint;
  readonly value: bigint;
  /** The chunk before, or 0. */
  readonly before: bigint;
}

export interface Totals {
  /** Whole chunks. `absent` bytes are in pages that do not exist or were not read. */
  readonly of: Readonly<Record<State, { readonly count: number; readonly bytes: number; readonly absent: number }>>;
  readonly usableBytes: number;
  readonly missingBytes: number;
  readonly firstMissing: bigint;
}

export interface Block {
  readonly number: number;
  readonly chunk: bigint;
  readonly size: number;
  readonly state: State;
  /** Of a used block, once marked. */
  readonly group: number;
}

export interface Shape {
  /** 0 stands for any. */
  readonly size: number;
  readonly content: (typeof CONTENTS)[number];
  readonly table: bigint;
}

export interface Group {
  readonly kind: (typeof GROUP_KINDS)[number];
  readonly shape: Shape;
  /** An earlier group. */
  readonly parent?: number;
  readonly slot: number;
  readonly isInterior: boolean;
  readonly count: number;
  readonly bytes: number;
  /** Its first block, and the hit or the leaked block that points to that. */
  readonly sample: number;
  readonly source: number;
}

/** One word of each of a group's blocks. */
export interface Slot {
  readonly group: number;
  readonly slot: number;
}

/** What a typed pointer says of the block at whose start it points. */
export interface Claim {
  /** Of a larger block it says nothing. */
  readonly leastBytes: number;
  readonly mostBytes: number;
  /** Its type, and then those that lie at that type's start. */
  readonly types: readonly string[];
  /** The traits that refute it. */
  readonly forbidden: number;
  /** If it is a link of a list or tree, a bit for each slot that is one. */
  readonly links: bigint;
  /** It is a container's own. */
  readonly isOwner: boolean;
}

/** Pointers: those in a slot, one in a root, or all the roots by which a group was reached. */
export type Claimant = Slot | { readonly hit: number } | { readonly group: number };

/** The pointers in roots, by address. */
export interface Hits {
  readonly length: number;
  address(index: number): bigint;
  block(index: number): number;
  isInterior(index: number): boolean;
}

function wordOf<Word>(words: readonly Word[], index: bigint | number | undefined): Word {
  const word = words[Number(index)];
  if (word === undefined) throw new RangeError(`The heap kernel gave ${index} for one of ${words.length} values`);
  return word;
}

const exhausted = (): ToolError =>
  new ToolError("unavailable", "Reading the heap ran out of memory or threads", "Try again with more memory free");

/** One heap. Call its phases in the order in which they stand here. */
export class HeapKernel implements Disposable {
  private readonly heap: Pointer;
  /** Keeps alive the arrays that threads are reading. */
  private extents: readonly Extent[] = [];

  constructor(
    private readonly most: { readonly blocks: number; readonly pointers: number },
    private readonly signal: AbortSignal,
  ) {
    const heap = native().pw_heap_open(most.blocks, most.pointers);
    if (!heap) throw exhausted();
    this.heap = heap as Pointer;
  }

  /** All that later phases may read, in order. */
  setMemory(extents: readonly Extent[]): void {
    this.extents = extents;
    const pieces = this.extents.map((extent) => ({ extent, kind: extent.kind, offset: 0, length: extent.length }));
    this.setBytes("pieces", encodePieces(pieces), pieces.length);
  }

  /** The chunks that have a mapping each. `base` is where that starts. */
  async findMapped(spans: readonly Span[]): Promise<(Span & { readonly base: bigint })[]> {
    this.setSpans("probes", spans);
    await this.run("probe");
    const records = this.records("mapped", 3, 1);
    return records.map(([base = 0n, start = 0n, end = 0n]) => ({ base, start, end }));
  }

  /** The areas are in order, and apart. */
  async walk(areas: readonly Area[]): Promise<void> {
    this.set(
      "areas",
      areas.map(({ start, end, top, kind }) => [start, end, top ?? 0, AREA_KINDS.indexOf(kind)]),
    );
    await this.run("walk");
  }

  /** The last phase that reads the target. `constants` are where vtables may lie. */
  async scan(roots: readonly RootSpan[], constants: readonly Span[], regions: readonly Span[]): Promise<void> {
    const flags = (root: RootSpan): number =>
      (root.isOptional ? 1 : 0) | (root.isUnaligned ? 2 : 0) | (root.holdsHeaders ? 4 : 0);
    this.set(
      "roots",
      roots.map((root) => [root.start, root.end, root.tier, flags(root)]),
    );
    this.setSpans("constants", constants);
    this.setSpans("regions", regions);
    await this.run("scan");
  }

  /** `owned` are the blocks that the allocator uses itself. */
  async follow<List extends FreeList>(
    lists: readonly List[],
    owned: readonly Block[],
  ): Promise<{ lists: (List & ListEnd)[]; totals: Totals; findings: ChunkFinding[] }> {
    this.set(
      "lists",
      lists.map(({ state, head, size }) => [STATES.indexOf(state), head, size ?? 0, 0, 0, 0, 0]),
    );
    this.set(
      "owned",
      owned.map(({ number }) => [number]),
    );
    await this.run("follow");
    const sums = this.records("answer", 3, 1);
    const [usable, missing, firstMissing = 0n] = wordOf(sums, STATES.length);
    const of = STATES.map((state, index) => {
      const [count, bytes, absent] = Array.from(wordOf(sums, index), Number);
      return [state, { count, bytes, absent }];
    });
    return {
      lists: this.records("lists", 7).map(([, , , count, last = 0n, next = 0n, ending], index) => ({
        ...wordOf(lists, index),
        ...{ count: Number(count), last, next, ending: wordOf(ENDINGS, ending) },
      })),
      totals: { of: Object.fromEntries(of), usableBytes: Number(usable), missingBytes: Number(missing), firstMissing },
      findings: this.records("findings", 4).map(([kind, chunk = 0n, value = 0n, before = 0n]) => ({
        ...{ kind: wordOf(FINDINGS, kind), chunk, value, before },
      })),
    };
  }

  /** Valid until this is disposed of. */
  hits(): Hits {
    const words = this.words("hits", 2);
    const halves = new Uint32Array(words.buffer);
    return {
      length: words.length / 2,
      address: (index) => words[2 * index] ?? 0n,
      block: (index) => (halves[4 * index + 2] ?? 0) & TARGET,
      isInterior: (index) => ((halves[4 * index + 2] ?? 0) & INTERIOR) !== 0,
    };
  }

  /**
   * Hits with one number in `holders` share groups. Without it only leaks are grouped, which is faster. Nothing in an
   * `unsettled` area, by index, is called a leak.
   */
  async mark(holders: Uint32Array | undefined, unsettled: readonly number[]): Promise<Group[]> {
    if (holders) this.setBytes("holders", holders, holders.length);
    this.set(
      "unsettled",
      unsettled.map((index) => [index]),
    );
    await this.run(holders ? "mark" : "mark leaks");
    return this.groups();
  }

  /** Takes the pointers in `stale` last. Undefined if no block was reached by one, so that the groups stand. */
  async markAgain(stale: readonly Slot[]): Promise<Group[] | undefined> {
    if (stale.length === 0) return undefined;
    this.set(
      "stale",
      stale.map(({ group, slot }) => [group, slot]),
    );
    await this.run("mark again");
    return this.words("answer", 1)[0] ? this.groups() : undefined;
  }

  /** Those that point to the start of a block. */
  async usedSlots(): Promise<Slot[]> {
    await this.run("list slots");
    return Array.from(this.words("answer", 1), (word) => ({ group: Number(word >> 8n), slot: Number(word & 0xffn) }));
  }

  /** The roots that point to the start of a block, by whether marking came to it that way. */
  hitsToStarts(which: "followed" | "unfollowed"): number[] {
    native().pw_heap_hits_to_starts(this.heap, which === "followed");
    return Array.from(this.words("answer", 1), Number);
  }

  /** Takes the type from each pointer whose claim is refuted or contested. Undefined if the groups stand. */
  async checkClaims(claims: readonly (readonly [Claimant, Claim])[]): Promise<Group[] | undefined> {
    if (claims.length === 0) return undefined;
    const numbers = new Map<string, number>();
    const starts = new Map<readonly string[], number>();
    const heads: number[][] = [];
    this.set(
      "claims",
      claims.map(([by, { leastBytes, mostBytes, types, forbidden, links, isOwner }]) => {
        const place = "hit" in by ? [NONE, by.hit] : [by.group, "slot" in by ? by.slot : NONE];
        const start = starts.getOrInsert(types, heads.length);
        if (start === heads.length)
          heads.push(...types.map((type) => [numbers.getOrInsert(type, numbers.size)]), [NONE]);
        return [...place, leastBytes, mostBytes, start, forbidden, links, Number(isOwner)];
      }),
    );
    this.set("heads", heads);
    await this.run("check claims");
    return this.words("answer", 1)[0] ? this.groups() : undefined;
  }

  /** The further ways into groups, where blocks look like an earlier part of the same list or tree. */
  folds(): (Slot & { readonly into: number })[] {
    return this.records("folds", 3).map(([group, slot, into]) => ({
      group: Number(group),
      slot: Number(slot),
      into: Number(into),
    }));
  }

  private groups(): Group[] {
    const shapes = this.records("shapes", 3).map(
      ([size, content, table = 0n]): Shape => ({ size: Number(size), content: wordOf(CONTENTS, content), table }),
    );
    return this.records("groups", 9).map((record) => {
      const field = (index: number): number => Number(record[index]);
      return {
        kind: wordOf(GROUP_KINDS, field(0)),
        shape: wordOf(shapes, field(1)),
        parent: field(2) === NONE ? undefined : field(2),
        ...{ slot: field(3), isInterior: field(4) === 1, count: field(5), bytes: field(6) },
        ...{ sample: field(7), source: field(8) },
      };
    });
  }

  /** The chunk that holds an address, its header included. */
  chunkAt(address: bigint): Block | undefined {
    return address > 0n ? this.find(address, 0) : undefined;
  }

  block(number: number): Block {
    const block = this.find(0n, number);
    if (!block) throw new RangeError(`The heap has no block ${number}`);
    return block;
  }

  referrers({ number }: Block, most: number): { total: number; first: { block: Block; slot: number }[] } {
    native().pw_heap_referrers(this.heap, number, most);
    const [total = 0, ...rest] = Array.from(this.words("answer", 1), Number);
    const first = Array.from({ length: rest.length / 2 }, (_, index) => ({
      block: this.block(wordOf(rest, 2 * index)),
      slot: wordOf(rest, 2 * index + 1),
    }));
    return { total, first };
  }

  /** From a root to a reached block: its length in blocks, and its last runs of like steps, each into a `group`. */
  chain({ number }: Block, most: number): { hit?: number; length: number; runs: { group: number; count: number }[] } {
    native().pw_heap_chain(this.heap, number, most);
    const [hit, length = 0, ...rest] = Array.from(this.words("answer", 1), Number);
    const runs = Array.from({ length: rest.length / 3 }, (_, index) => ({
      group: wordOf(rest, 3 * index + 1),
      count: wordOf(rest, 3 * index + 2),
    }));
    return { hit: hit === NONE ? undefined : hit, length, runs: runs.reverse() };
  }

  /** Returns at once, since a thread may be stuck in a read. The rest happens in the background. */
  [Symbol.dispose](): void {
    const close = (delayMs: number): void => {
      if (native().pw_heap_close(this.heap)) this.extents = [];
      else setTimeout(close, delayMs, Math.min(2 * delayMs, 1000)).unref();
    };
    close(1);
  }

  private find(address: bigint, number: number): Block | undefined {
    const found = new BigUint64Array(5);
    if (!native().pw_heap_block(this.heap, address, number, found)) return undefined;
    const [index, chunk = 0n, size, state, group] = found;
    const known = wordOf(STATES, Number(state) & STATE_BITS);
    return { number: Number(index), chunk, size: Number(size), state: known, group: Number(group) };
  }

  private async run(phase: (typeof PHASES)[number]): Promise<void> {
    this.signal.throwIfAborted();
    native().pw_heap_start(this.heap, PHASES.indexOf(phase), scanCapabilities().threads);
    let status = native().pw_heap_status(this.heap);
    for (; status === RUNNING; status = native().pw_heap_status(this.heap)) {
      await Bun.sleep(1);
      this.signal.throwIfAborted();
    }
    if (status === TOO_MANY) {
      const limit =
        phase === "walk" ? `heap_blocks limit of ${this.most.blocks}` : `heap_pointers limit of ${this.most.pointers}`;
      throw new ToolError("limit_exceeded", `The heap is past the ${limit}`, "See its size with maps");
    }
    if (status !== 0) throw exhausted();
  }

  private setSpans(table: Table, spans: readonly Span[]): void {
    this.set(
      table,
      spans.map(({ start, end }) => [start, end - start]),
    );
  }

  private set(table: Table, records: readonly (readonly (number | bigint)[])[]): void {
    this.setBytes(table, BigUint64Array.from(records.flat(), BigInt), records.length);
  }

  private setBytes(table: Table, items: Uint8Array | Uint32Array | BigUint64Array, count: number): void {
    if (count > 0) native().pw_heap_set(this.heap, TABLES.indexOf(table), items, count, items.byteLength / count);
  }

  /** The kernel's own memory, for a table whose items have `width` words. */
  private words(table: Table, width: number): BigUint64Array {
    const which = TABLES.indexOf(table);
    const [count, items] = [native().pw_heap_count(this.heap, which), native().pw_heap_items(this.heap, which)];
    return new BigUint64Array(
      count && items ? toArrayBuffer(items as Pointer, 0, 8 * width * count) : new ArrayBuffer(0),
    );
  }

  private records(table: Table, fields: number, width: number = fields): BigUint64Array[] {
    const words = this.words(table, width).slice();
    return Array.from({ length: words.length / fields }, (_, at) => words.subarray(at * fields, (at + 1) * fields));
  }
}
