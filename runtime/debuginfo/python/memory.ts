// The interpreter's memory. Addresses are numbers here, since a deep stack takes millions of reads.
import { LRUCache } from "lru-cache";
import { toHex } from "../../contract";
import type { Target } from "../../targets/target";

/** A structure is missing, or is not what it should be. The message is a clause. */
export class Unreadable extends Error {}

export const damaged = (what: string, address: number): Unreadable =>
  new Unreadable(`the ${what} at ${toHex(BigInt(address))} is damaged or was being changed`);

/** Undefined where `read` meets memory that it cannot use. */
export function ifReadable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Unreadable) return undefined;
    throw error;
  }
}

const CACHED_PAGES = 2048;
/** The low bits of a reference on an interpreter's stack are flags. */
const TAG_RANGE = 4;

export class PythonMemory {
  private readonly pages = new LRUCache<number, Buffer>({ max: CACHED_PAGES });
  private readonly pageSize: number;

  constructor(private readonly target: Pick<Target, "space" | "pageSize">) {
    this.pageSize = Number(target.pageSize);
  }

  /** For memory that may have changed. */
  forget(): void {
    this.pages.clear();
  }

  bytes(address: number, length: number): Buffer {
    if (length === 0) return Buffer.alloc(0);
    const offset = address % this.pageSize;
    const bytes =
      offset + length > this.pageSize
        ? this.read(address, length)
        : this.page(address - offset).subarray(offset, offset + length);
    if (bytes.length < length) throw new Unreadable(`the memory at ${toHex(BigInt(address))} cannot be read`);
    return bytes;
  }

  byte(address: number): number {
    return this.bytes(address, 1).readUInt8();
  }

  int(address: number): number {
    return this.bytes(address, 4).readInt32LE();
  }

  /** A value too large to be exact is no address or size either. */
  word(address: number): number {
    const bytes = this.bytes(address, 8);
    return bytes.readUInt32LE(0) + bytes.readUInt32LE(4) * 2 ** 32;
  }

  reference(address: number): number {
    const word = this.word(address);
    return word - (word % TAG_RANGE);
  }

  isText(address: number, text: string): boolean {
    return ifReadable(() => this.bytes(address, text.length + 1).toString("latin1")) === `${text}\0`;
  }

  private page(start: number): Buffer {
    const page = this.pages.get(start) ?? this.read(start, this.pageSize);
    this.pages.set(start, page);
    return page;
  }

  private read(address: number, length: number): Buffer {
    if (address <= 0 || !Number.isSafeInteger(address)) return Buffer.alloc(0);
    return Buffer.from(this.target.space.read(BigInt(address), length).bytes);
  }
}
