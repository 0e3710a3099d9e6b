// Finds a thread's copy of a module's thread-local block, without running the dynamic linker's code.
import { PT_TLS, parseElf, type Segment } from "../../formats/elf/elf";
import { MissingValue } from "../../memory/object";
import { addressOf, type Module, readUnsigned } from "../../symbols/symbols";
import type { Target } from "../../targets/target";

const HEADER_BYTES = 65536;
const MOST_MODULES = 65536;

function blockOf({ space }: Target, { base }: Module): Segment | undefined {
  const source = (offset: number, length: number): Uint8Array =>
    space.read(base + BigInt(offset), Math.min(length, HEADER_BYTES)).bytes;
  return parseElf(source)?.segments.find(({ type }) => type === PT_TLS);
}

/**
 * On x86 the program's block ends at the thread pointer, and a thread's table of blocks is the word after that.
 * On arm64 the block follows two words there: glibc keeps the table in the first, and musl just below them.
 */
export function threadLocalBlock(
  target: Target,
  module: Module,
  bias: bigint,
  threadPointer: bigint | undefined,
): bigint {
  const { space, symbols, pointerSize } = target;
  const size = BigInt(pointerSize);
  const isAbove = target.arch.threadLocals === "above";
  if (!threadPointer) throw new MissingValue("the thread's pointer to its thread-locals is not known");
  const unknown = (): never => {
    throw new MissingValue("the thread-locals of its module cannot be found");
  };
  const word = (address: bigint): bigint => readUnsigned(space, address, pointerSize) ?? unknown();
  if (module.base === symbols.program()?.base) {
    const { address, memorySize, alignment } = blockOf(target, module) ?? unknown();
    const lowBits = BigInt(Math.max(alignment, 1) - 1);
    if (isAbove) return threadPointer + 2n * size + ((address - 2n * size) & lowBits);
    return threadPointer - BigInt(memorySize) - (-(address + BigInt(memorySize)) & lowBits);
  }

  // r_debug's list of link maps starts at its second word. Each map starts with its bias, and links on at its fourth.
  const viaMusl = addressOf(symbols, "_dl_debug_addr");
  const debug = addressOf(symbols, "_r_debug") ?? word(viaMusl ?? unknown());
  const maps: bigint[] = [];
  for (let map = word(debug + size); map !== 0n && maps.length < MOST_MODULES; map = word(map + 3n * size))
    maps.push(map);
  const map = maps.find((one) => word(one) === bias) ?? unknown();
  const table = word(threadPointer + (!isAbove ? size : viaMusl === undefined ? 0n : -size));
  const unused = new MissingValue("this thread has not used its module's thread-locals yet");

  if (viaMusl !== undefined) {
    // musl numbers the modules that have a block in the order of loading, and never unloads one.
    const holders = symbols.modules().filter((one) => blockOf(target, one));
    const hasBlock = (one: bigint): boolean =>
      holders.some((holder) => BigInt.asUintN(64, word(one + 2n * size) - holder.base) < holder.size);
    const id = BigInt(maps.slice(0, maps.indexOf(map) + 1).filter(hasBlock).length);
    return id <= word(table) ? word(table + id * size) : unknown();
  }

  // glibc tells libthread_db where its fields are: each descriptor is a size in bits, a count and an offset.
  const field = (name: string): bigint =>
    readUnsigned(space, (addressOf(symbols, `_thread_db_${name}`) ?? unknown()) + 8n, 4) ?? unknown();
  const offset = BigInt.asIntN(8 * pointerSize, word(map + field("link_map_l_tls_offset")));
  if (offset > 0n) return isAbove ? threadPointer + offset : threadPointer - offset;
  const id = word(map + field("link_map_l_tls_modid")) || unknown();
  if (id > word(table - 2n * size)) throw unused;
  // A table that is older than the module may still point to the block of one that was unloaded.
  const state = addressOf(symbols, "_rtld_global") ?? unknown();
  let [slots, index] = [word(state + field("rtld_global__dl_tls_dtv_slotinfo_list")), id];
  for (let length = word(slots); index >= length; length = word(slots)) {
    if (length === 0n) unknown();
    [slots, index] = [word(slots + size), index - length];
  }
  const generation = word(slots + field("dtv_slotinfo_list_slotinfo") + 2n * size * index);
  const block = word(table + 2n * size * id);
  if (word(table) < generation || block === 0n || BigInt.asIntN(8 * pointerSize, block) === -1n) throw unused;
  return block;
}
