// glibc's `struct pthread` on arm64. It ends at the thread pointer, and its size differs between releases.
import type { ThreadDescriptor, WordReader } from "../arch";

const TID_OFFSET = 0xd0n;
/** The first of its tables of thread-specific data points to a block of its own. */
const [FIRST_BLOCK, TABLES] = [0x110n, 0x310n];
const SIZES = Array.from({ length: 96 }, (_, step) => 0x500n + 16n * BigInt(step));
const MOST_LOCAL_BYTES = 1n << 30n;

const isAt = (word: WordReader, address: bigint): boolean => word(address + TABLES) === address + FIRST_BLOCK;

/** It starts with its table of thread-local blocks, the first of which follows closely. */
function isControlBlock(word: WordReader, address: bigint): boolean {
  const table = word(address);
  const first = table && word(address + 8n) === 0n ? word(table + 16n) : undefined;
  return first !== undefined && first > address && first - address < MOST_LOCAL_BYTES;
}

export const threadDescriptor: ThreadDescriptor = {
  tidOffset: TID_OFFSET,
  selfPointer: { at: TABLES, to: FIRST_BLOCK },
  isAt,
  of: (word, pointer) => SIZES.map((size) => pointer - size).find((address) => address > 0n && isAt(word, address)),
  threadPointerOf: (word, address) => SIZES.map((size) => address + size).find((end) => isControlBlock(word, end)),
};
