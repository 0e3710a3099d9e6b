// The streams of a minidump, after minidumpapiset.h and Breakpad's minidump_format.h. Nothing in them is trusted.

import { limits } from "../../generated/limits";
import type { ContextLayout, RegisterValues } from "../arch/arch";
import type { StoredRange } from "../memory/address-space";
import type { ByteSource } from "../memory/stored-files";
import { bufferOf, viewOf } from "../memory/values";
import { ToolError } from "../support/errors";
import { cutShort, entriesOf, truncatedError, utf16Of, wordAt } from "./records";

const STREAM = {
  threads: 3,
  modules: 4,
  memory: 5,
  exception: 6,
  system: 7,
  memory64: 9,
  unloadedModules: 14,
  misc: 15,
  memoryInfo: 16,
  threadNames: 24,
  crashpad: 0x43500001,
  linuxStatus: 0x47670004,
  linuxArguments: 0x47670006,
  linuxEnvironment: 0x47670007,
  linuxMaps: 0x47670009,
};
const HEADER_BYTES = 32;
const MOST_STREAMS = 4096;
const STRING_BYTES = 4096;

export type System = "windows" | "linux" | "macos";

export interface Location {
  readonly size: number;
  readonly offset: number;
}

export const locationAt = (view: DataView, at: number): Location => ({
  size: view.getUint32(at, true),
  offset: view.getUint32(at + 4, true),
});

export class Minidump {
  private readonly streams = new Map<number, Location>();
  private readonly flaws = new Set<string>();
  private declaredSize = 0;

  constructor(
    private readonly source: ByteSource,
    private readonly size: number,
  ) {
    if (size < HEADER_BYTES) throw truncatedError(size, HEADER_BYTES);
    const directory = locationAt(viewOf(source(0, HEADER_BYTES)), 8);
    if (directory.size > MOST_STREAMS) throw damagedError(`it declares ${directory.size} streams`);
    const end = directory.offset + directory.size * 12;
    if (end > size) throw truncatedError(size, end);
    for (const entry of entriesOf(source(directory.offset, directory.size * 12), 12)) {
      const type = entry.getUint32(0, true);
      if (type !== 0 && !this.streams.has(type)) this.streams.set(type, this.declare(locationAt(entry, 4)));
    }
  }

  /** Whether a part read so far lies past the end of the file. */
  get isCut(): boolean {
    return this.declaredSize > this.size;
  }

  /** What is wrong with the parts read so far. */
  get damage(): string[] {
    return [...(this.isCut ? [`${cutShort(this.size, this.declaredSize)}.`] : []), ...this.flaws];
  }

  noteFlaw(what: string): void {
    this.flaws.add(`The minidump is damaged: ${what}.`);
  }

  /** The error for a part without which nothing can be read. */
  lacks(what: string): ToolError {
    return this.isCut ? truncatedError(this.size, this.declaredSize) : damagedError(`it has no ${what}`);
  }

  /** The first `length` bytes at a location, if it has that many. */
  record(location: Location, length: number): DataView | undefined {
    const bytes = this.source(this.declare(location).offset, Math.min(length, location.size));
    return bytes.length === length ? viewOf(bytes) : undefined;
  }

  /** What is at a location, up to `most` bytes. */
  bytes(location: Location, most: number): Uint8Array {
    return this.source(this.declare(location).offset, Math.min(most, location.size));
  }

  /** A stream that is a copy of a file. */
  text(stream: keyof typeof STREAM, most: number): string | undefined {
    const location = this.streams.get(STREAM[stream]);
    return location?.size ? bufferOf(this.bytes(location, most)).toString() : undefined;
  }

  /** The first `length` bytes of a stream. */
  head(stream: keyof typeof STREAM, length: number): DataView | undefined {
    const location = this.streams.get(STREAM[stream]);
    const view = location && this.record(location, length);
    if (location && !view) this.noteFlaw(`its ${stream} stream is too short`);
    return view;
  }

  /** The entries of a stream that starts with their count. */
  list(stream: keyof typeof STREAM, entrySize: number, limit: ListLimit): DataView[] {
    const count = this.head(stream, 4)?.getUint32(0, true) ?? 0;
    // Some writers pad the count to eight bytes.
    const start = this.streams.get(STREAM[stream])?.size === 8 + count * entrySize ? 8 : 4;
    return this.entries(stream, { start, count, entrySize }, limit);
  }

  entries(stream: keyof typeof STREAM, { start, count, entrySize }: Table, limit: ListLimit): DataView[] {
    const { offset = 0, size = 0 } = this.streams.get(STREAM[stream]) ?? {};
    const length = Math.max(0, Math.min(Math.min(count, limits[limit]) * entrySize, size - start));
    const entries = entriesOf(this.source(offset + start, length), entrySize);
    if (entries.length < count) this.noteFlaw(`its ${stream} stream is cut, or over the ${limit} limit`);
    return entries;
  }

  string(offset: number): string {
    const length = this.record({ offset, size: 4 }, 4)?.getUint32(0, true) ?? 0;
    if (length > STRING_BYTES) this.noteFlaw("a name is too long");
    return length > STRING_BYTES
      ? ""
      : utf16Of(this.source(this.declare({ offset: offset + 4, size: length }).offset, length));
  }

  /** The ranges of memory that the file stores. They may overlap. */
  memory(threads: readonly DataView[]): StoredRange[] {
    const toRange = (start: bigint, location: Location): StoredRange => ({
      start,
      end: start + BigInt(location.size),
      offset: this.declare(location).offset,
    });
    const head = this.head("memory64", 16);
    let offset = head ? wordAt(head, 8, 8) : 0;
    const table = { start: 16, count: head ? wordAt(head, 0, 8) : 0, entrySize: 16 };
    const full = this.entries("memory64", table, "core_segments").map((entry) => {
      const size = wordAt(entry, 8, 8);
      offset += size;
      return toRange(entry.getBigUint64(0, true), { offset: offset - size, size });
    });
    const described = (view: DataView, at: number): StoredRange =>
      toRange(view.getBigUint64(at, true), locationAt(view, at + 8));
    // In a full dump a thread's stack has no place of its own.
    const stacks = threads.filter((thread) => thread.getUint32(36, true) !== 0).map((thread) => described(thread, 24));
    return [...full, ...this.list("memory", 16, "core_segments").map((entry) => described(entry, 0)), ...stacks];
  }

  private declare(location: Location): Location {
    if (location.size > 0) this.declaredSize = Math.max(this.declaredSize, location.offset + location.size);
    return location;
  }
}

type ListLimit = "core_segments" | "core_threads" | "core_modules";

interface Table {
  readonly start: number;
  readonly count: number;
  readonly entrySize: number;
}

const damagedError = (what: string): ToolError =>
  new ToolError("malformed", `The minidump is damaged: ${what}`, "Copy it again, or write a new one");

export function registersIn(context: DataView, { flagsAt, groups }: ContextLayout): RegisterValues {
  const recorded = context.getUint32(flagsAt, true);
  // Breakpad on macOS saves every register, but sets only the flag that names the processor.
  const flags = recorded !== 0 && (recorded & 0xffff) === 0 ? 0xffff : recorded;
  const registers: Record<string, bigint> = {};
  for (const [, start, size, names] of groups.filter(([flag]) => flags & flag)) {
    for (const [index, name] of names.split(" ").entries()) {
      const at = start + index * size;
      registers[name] =
        size === 8
          ? context.getBigUint64(at, true)
          : BigInt(size === 4 ? context.getUint32(at, true) : context.getUint16(at, true));
    }
  }
  return registers;
}

export function vectorsIn(
  dump: Minidump,
  location: Location,
  { flagsAt, vectors }: ContextLayout,
): Uint8Array | undefined {
  const context = dump.record(location, vectors.at + vectors.bytes);
  if (!context || !(context.getUint32(flagsAt, true) & vectors.flag)) return undefined;
  return new Uint8Array(context.buffer, context.byteOffset + vectors.at, vectors.bytes);
}
