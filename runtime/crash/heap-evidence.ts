// What the heap adds to the account of a crash: the damage that made glibc abort, or a freed block that was used.
import { limits } from "../../generated/limits";
import { toHex } from "../contract";
import type { Frame } from "../debuginfo/debug-info";
import { blockAt, type Capture, captureHeap } from "../heap/capture";
import { findGlibc, HEADER, wordsAt } from "../heap/glibc";
import { FREE_STATES } from "../heap/resident";
import { totalBytes } from "../memory/address-space";
import { ToolError } from "../support/errors";
import type { Cause } from "./analysis/evidence";
import type { Examination, ThreadPoint } from "./context";

const FAULTS: readonly string[] = [
  "invalid_access",
  "non_canonical_address",
  "null_dereference",
  "bad_jump",
  "read_only_write",
];
/** The most of the frames of free and abort that is searched for free's argument. */
const FRAME_WORDS = 512;

export interface HeapClues extends ThreadPoint {
  readonly cause: Cause;
  readonly message?: string;
  readonly ownFrame?: Frame;
  readonly faultAddress?: bigint;
}

/** Such as `8 bytes into the freed 40-byte block at 0x…`. */
function freedPlace(capture: Capture, pointer: bigint): string | undefined {
  const address = capture.target.arch.untagged?.(pointer) ?? pointer;
  const block = blockAt(capture, address);
  if (!block || !FREE_STATES.includes(block.state) || address < block.chunk + HEADER) return undefined;
  const start = block.chunk + HEADER;
  if (block.state === "top") return "into the free space at the top of the heap";
  return `${address === start ? "to" : `${address - start} bytes into`} the freed ${block.size}-byte block at ${toHex(start)}`;
}

/** free's argument is gone from its register, but it or its chunk is kept in another, or in libc's frames. */
function freedTwice(capture: Capture, { frames, ownFrame }: HeapClues): string | undefined {
  const inner = frames.slice(0, ownFrame ? frames.indexOf(ownFrame) : 0);
  const { calleeSaved, dwarf } = capture.target.arch;
  const kept = inner.flatMap(({ physical }) =>
    calleeSaved.flatMap((name) => physical?.registers[dwarf.names.indexOf(name)] ?? []),
  );
  const [from, to] = [inner.at(-1)?.stackPointer, ownFrame?.stackPointer];
  const saved =
    from && to && to > from ? wordsAt(capture.target, from, Math.min(Number(to - from) / 8, FRAME_WORDS)) : [];
  const freedAmong = (values: Iterable<bigint>): Set<bigint> =>
    new Set(
      [...values].flatMap((value) => {
        const block = capture.kernel.chunkAt(value);
        const isFreed = block && block.state !== "top" && FREE_STATES.includes(block.state);
        return isFreed && [0n, HEADER].includes(value - block.chunk) ? block.chunk + HEADER : [];
      }),
    );
  const [only, second] = [freedAmong(kept), freedAmong(saved)].find(({ size }) => size > 0) ?? [];
  return only && !second ? `The call has a pointer ${freedPlace(capture, only)}.` : undefined;
}

function explain(capture: Capture, clues: HeapClues): string | undefined {
  const { cause, message = "", faultAddress, registers } = clues;
  // A thread that was at work in malloc may have left only what looks like damage.
  const [first, ...more] =
    cause === "heap_corruption" || capture.gaps.length === 0 || clues.frames[0] !== clues.ownFrame
      ? capture.damage
      : [];
  const damage = first && `${first.what}${more.length > 0 ? `; heap with view damage lists ${more.length} more` : ""}.`;
  if (cause === "heap_corruption")
    return damage ?? (/double free/.test(message) ? freedTwice(capture, clues) : undefined);
  const faulted = faultAddress === undefined ? undefined : freedPlace(capture, faultAddress);
  if (faulted) return `That address points ${faulted}: a use after free.`;
  if (damage) return `The heap is damaged. ${damage}`;
  const { arch } = capture.target;
  for (const [name, value] of Object.entries(registers)) {
    const block = arch.systemRegisters.test(name) ? undefined : blockAt(capture, value);
    const place = block && block.state !== "top" && freedPlace(capture, value);
    // The register may be a leftover, unless the bad value is there too.
    const held = place ? wordsAt(capture.target, value & -8n, 8) : [];
    const isSource = (word: bigint): boolean =>
      word !== 0n && faultAddress !== undefined && BigInt.asUintN(64, faultAddress - word) < 1024n;
    if (held.some(isSource))
      return `Register ${name} points ${place}, which holds the bad value: likely a use after free.`;
  }
  return undefined;
}

/** The heap of a process that has crashed, read at most once. */
export class CrashedHeap implements AsyncDisposable {
  private reading: Promise<Capture | "too large" | undefined> | undefined;

  constructor(private readonly examination: Examination) {}

  /** Begins to read it, so that this overlaps the wait for debug information. */
  prefetch(): void {
    this.read().catch(() => undefined);
  }

  /** A sentence or two, if the heap bears on the crash. */
  async evidence(clues: HeapClues): Promise<string | undefined> {
    if (clues.cause !== "heap_corruption" && !FAULTS.includes(clues.cause)) return undefined;
    const { call } = this.examination;
    try {
      const capture = await this.read();
      if (capture === "too large") return "The heap is too large to be checked here: call heap with view damage.";
      return capture && explain(capture, clues);
    } catch (error) {
      if (!(error instanceof ToolError) || call.signal.aborted) throw error;
      call.warn(`The heap could not be checked: ${error.what}.`);
      return undefined;
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const capture = await this.reading?.catch(() => undefined);
    if (typeof capture === "object") capture[Symbol.dispose]();
  }

  private read(): Promise<Capture | "too large" | undefined> {
    const { target, halt, call } = this.examination;
    this.reading ??= Promise.try(async () => {
      const glibc = target.kind === "core" && target.format !== "elf" ? undefined : findGlibc(target);
      const bytes = totalBytes(glibc?.arenas.flatMap(({ areas }) => areas) ?? []);
      if (!glibc || bytes === 0) return undefined;
      return bytes > limits.crash_heap_bytes
        ? "too large"
        : await captureHeap(target, halt, glibc, { wantsRoots: false }, call);
    });
    return this.reading;
  }
}
