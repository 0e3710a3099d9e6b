// What a dump does not record on some architectures, and its memory tells.
import { type Arch, type RegisterValues, threadPointerOf, type WordReader } from "../../arch/arch";
import { type AddressSpace, earlier, later, type Span } from "../../memory/address-space";
import { viewOf } from "../../memory/values";
import { readUnsigned } from "../../symbols/symbols";
import type { ThreadState } from "../target";
import type { Dump } from "./dump";

/** A descriptor lies near the end of its thread's stack. The first thread's is in a small mapping, or starts the heap. */
const EDGE_BYTES = 1n << 17n;
const MOST_SEARCHED_BYTES = 1 << 28;

function ignoringTags(space: AddressSpace, { untagged }: Arch): AddressSpace {
  if (!untagged) return space;
  return {
    regions: () => space.regions(),
    extents: (start, end) => space.extents(start, end),
    read: (address, length) => space.read(untagged(address), length),
  };
}

/** Of the C library's thread descriptors, by tid. An emulator's core has no thread pointers. */
function findThreadPointers({ space, arch }: Dump): Map<number, bigint | undefined> {
  const found = new Map<number, bigint | undefined>();
  const { tidOffset, selfPointer, threadPointerOf: pointerOf } = arch.threadDescriptor ?? {};
  if (tidOffset === undefined || !selfPointer || !pointerOf) return found;
  const word: WordReader = (address) => readUnsigned(space, address, 8);
  const edgesOf = ({ start, end }: Span): Span[] => [
    { start, end: earlier(end, start + EDGE_BYTES) },
    { start: later(start + EDGE_BYTES, end - EDGE_BYTES), end },
  ];
  let searched = 0;
  for (const { start, end } of space.regions().flatMap((region) => (region.perms[1] === "w" ? edgesOf(region) : []))) {
    if (start >= end || searched > MOST_SEARCHED_BYTES) continue;
    const view = viewOf(space.read(start, Number(end - start)).bytes);
    searched += view.byteLength;
    const lowHalf = Number(BigInt.asUintN(32, start - selfPointer.at + selfPointer.to));
    for (let at = 0; at + 8 <= view.byteLength; at += 8) {
      if (view.getUint32(at, true) !== (lowHalf + at) >>> 0) continue;
      const descriptor = start + BigInt(at) - selfPointer.at;
      if (view.getBigUint64(at, true) !== descriptor + selfPointer.to) continue;
      const tid = Number(readUnsigned(space, descriptor + tidOffset, 4));
      // Of two that claim one tid, neither is believed.
      found.set(tid, found.has(tid) ? undefined : pointerOf(word, descriptor));
    }
  }
  return found;
}

/** Tagged addresses read as the processor would read them, and threads have their system calls and thread pointers. */
export function withInferences(dump: Dump): Dump {
  const { arch, halt } = dump;
  const space = ignoringTags(dump.space, arch);
  const { recover } = arch.systemCalls;
  // A minidump may be of another system, and seldom has the code that a thread waits in.
  if (!recover || dump.format !== "elf") return { ...dump, space };
  const lacksPointers = halt.threads.every(({ registers }) => threadPointerOf(arch, registers) === undefined);
  const pointers = lacksPointers ? findThreadPointers(dump) : undefined;
  const complete = ({ tid, registers }: ThreadState): RegisterValues => {
    const pointer = pointers?.get(tid);
    const known = recover(space, registers, lacksPointers && !dump.isByGdb);
    return pointer && arch.threadPointer ? { ...known, [arch.threadPointer]: pointer } : known;
  };
  const threads = halt.threads.map((thread) => ({ ...thread, registers: complete(thread) }));
  return { ...dump, space, halt: { ...halt, threads } };
}
