// The bounds of functions, from the sorted index of .eh_frame. Stripping keeps both, and both are loaded.

import { ARCHES, type Arch } from "../../arch/arch";
import type { ByteSource } from "../../memory/stored-files";
import { viewOf } from "../../memory/values";
import { countLeading } from "../../support/collections";
import { attempt } from "../../support/errors";
import { type Elf, ElfDamage, PT_GNU_EH_FRAME, readTable } from "./elf";

/** Version 1, and the encodings that linkers write: a relative pointer, a count, and pairs of offsets, all 32-bit. */
const INDEX_HEADER = "011b033b";
const INDEX_HEADER_BYTES = 12;
/** Enough of a record to hold its first rules. */
const RECORD_BYTES = 128;
const POINTER_BYTES: Readonly<Record<number, number>> = { 0: 8, 3: 4, 4: 8, 11: 4, 12: 8 };
const CFA = { ADVANCE_4: 4, UNDEFINED: 7, REMEMBER: 10, DEF: 12, DEF_OFFSET: 14, ADVANCE: 0x40, OFFSET: 0x80 };

export interface UnwindEntry {
  readonly start: number;
  readonly end: number;
  /** At `start`, the return address is where a call leaves it and no register has been saved. */
  readonly startsAsCalled: boolean;
}

class Cursor {
  private at = 8;

  constructor(private readonly bytes: Uint8Array) {}

  get isDone(): boolean {
    return this.at >= this.bytes.length;
  }

  take(length: number): Uint8Array {
    this.at += length;
    if (this.at > this.bytes.length) throw new ElfDamage("an unwind record is cut short");
    return this.bytes.subarray(this.at - length, this.at);
  }

  byte(): number {
    return this.take(1)[0] ?? 0;
  }

  /** Unsigned LEB128. */
  number(): number {
    const byte = this.byte();
    return byte < 0x80 ? byte : byte - 0x80 + 0x80 * this.number();
  }

  text(): string {
    const byte = this.byte();
    return byte === 0 ? "" : String.fromCharCode(byte) + this.text();
  }
}

function recordAt(image: ByteSource, address: number): Cursor {
  const length = viewOf(readTable(image, address, 4)).getUint32(0, true);
  return new Cursor(readTable(image, address, Math.min(4 + length, RECORD_BYTES)));
}

/** Whether the rules for the first instruction say only what holds after any `call`. */
function describesCall(rules: Cursor, { dwarf, linkRegister, pointerSize }: Arch): boolean {
  const pushed = linkRegister ? 0 : pointerSize;
  const returnColumn = linkRegister ? dwarf.names.indexOf(linkRegister) : dwarf.pc;
  while (!rules.isDone) {
    const rule = rules.byte();
    if ((rule > 0 && rule <= CFA.ADVANCE_4) || (rule > CFA.ADVANCE && rule < CFA.OFFSET)) return true;
    const isUsual =
      [0, CFA.ADVANCE, CFA.REMEMBER].includes(rule) ||
      (rule === CFA.DEF && rules.number() === dwarf.sp && rules.number() === pushed) ||
      (rule === CFA.DEF_OFFSET && rules.number() === pushed) ||
      (rule === CFA.UNDEFINED && rules.number() !== returnColumn) ||
      (pushed > 0 && rule === CFA.OFFSET + returnColumn && rules.number() === 1);
    if (!isUsual) return false;
  }
  return true;
}

function pointerBytes(encoding: number): number {
  const size = POINTER_BYTES[encoding & 0xf];
  if (size === undefined) throw new ElfDamage("an unwind record has an unusual encoding");
  return size;
}

function readEntry(image: ByteSource, address: number, start: number, arch: Arch): UnwindEntry {
  const common = recordAt(image, address + 4 - viewOf(readTable(image, address + 4, 4)).getUint32(0, true));
  common.byte();
  const augmentation = common.text();
  if (!/^zP?L?RS?B?G?$/.test(augmentation)) throw new ElfDamage("an unwind record has an unusual form");
  // The two alignment factors, the return address's column, and the length of what the letters describe.
  for (let field = 0; field < 4; field++) common.number();
  if (augmentation.includes("P")) common.take(pointerBytes(common.byte()));
  if (augmentation.includes("L")) common.byte();
  const size = pointerBytes(common.byte());

  const own = recordAt(image, address);
  own.take(size);
  const end = start + viewOf(own.take(size)).getUint32(0, true);
  own.take(own.number());
  return {
    start,
    end,
    startsAsCalled: !augmentation.includes("S") && describesCall(common, arch) && describesCall(own, arch),
  };
}

const unlessDamaged = <Value>(read: () => Value): Value | undefined =>
  attempt(read, (error) => error instanceof ElfDamage);

/** Gives a lookup by linked address, which finds nothing where the tables are missing or damaged. */
export function unwindEntries(
  { segments, machine }: Elf,
  image: ByteSource,
): (address: number) => UnwindEntry | undefined {
  const arch = ARCHES.find(({ elfMachine }) => elfMachine === machine);
  const segment = segments.find(({ type }) => type === PT_GNU_EH_FRAME);
  const base = Number(segment?.address);
  const bytes = segment && unlessDamaged(() => readTable(image, base, segment.fileSize));
  if (!arch || !bytes || bytes.length < INDEX_HEADER_BYTES || bytes.subarray(0, 4).toHex() !== INDEX_HEADER)
    return () => undefined;
  const index = viewOf(bytes);
  const count = Math.min(index.getUint32(8, true), (bytes.length - INDEX_HEADER_BYTES) >>> 3);
  const cell = (row: number, column: number): number =>
    base + index.getInt32(INDEX_HEADER_BYTES + row * 8 + column * 4, true);
  return (address) => {
    const row = countLeading(count, (row) => cell(row, 0) <= address) - 1;
    const entry = row < 0 ? undefined : unlessDamaged(() => readEntry(image, cell(row, 1), cell(row, 0), arch));
    return entry && address < entry.end ? entry : undefined;
  };
}
