// The descriptions of types that Go keeps for reflection. They give the runtime's own structs too, stripped or not.
import { GoDamage, type GoLayout } from "../../formats/go/tables";
import type { AddressSpace } from "../../memory/address-space";
import { bufferOf } from "../../memory/values";
import { countLeading } from "../../support/collections";

export const wordIn = (bytes: Buffer, at: number): number => {
  if (!(at >= 0 && at + 8 <= bytes.length)) throw new GoDamage("a member lies outside its struct");
  return bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;
};

/** Addresses are numbers here, since all of a Go process lies below 2^53. */
export class GoMemory {
  constructor(private readonly space: AddressSpace) {}

  /** As much as can be read. */
  some(address: number, length: number): Buffer {
    const isSound = Number.isSafeInteger(address) && address > 0 && length > 0;
    return isSound ? bufferOf(this.space.read(BigInt(address), length).bytes) : Buffer.alloc(0);
  }

  all(address: number, length: number): Buffer {
    const bytes = this.some(address, length);
    if (bytes.length < length) throw new GoDamage(`the memory at 0x${address.toString(16)} cannot be read`);
    return bytes;
  }

  word(address: number): number {
    return wordIn(this.all(address, 8), 0);
  }

  /** Zero, which points nowhere, if it cannot be read. */
  peek(address: number): number {
    const bytes = this.some(address, 8);
    return bytes.length === 8 ? wordIn(bytes, 0) : 0;
  }

  /** The string whose pointer and length are at the address. */
  string(address: number, most: number): string {
    const length = this.word(address + 8);
    return this.all(this.word(address), Math.min(length, most)).toString() + (length > most ? "…" : "");
  }
}

/** As in package reflect. */
export const KIND = { bool: 1, int: 2, int64: 6, uintptr: 12, float32: 13, float64: 14, string: 24, struct: 25 };
/** Offsets in a type's description. A pointer's goes on with its `element`, and a struct's with its `members`. */
const TYPE = { flags: 20, kind: 23, name: 40, element: 48, members: 56 };
const HAS_EXTRA_STAR = 2;
const MEMBER_BYTES = 24;
const MOST_MEMBERS = 512;

export class GoStruct {
  constructor(
    private readonly name: string,
    private readonly members: ReadonlyMap<string, { readonly offset: number; readonly type: number }>,
  ) {}

  has(name: string): boolean {
    return this.members.has(name);
  }

  member(name: string): { readonly offset: number; readonly type: number } {
    const member = this.members.get(name);
    if (!member) throw new GoDamage(`this version's ${this.name} has no member ${name}`);
    return member;
  }

  offset(name: string): number {
    return this.member(name).offset;
  }
}

export class GoTypes {
  private readonly structs = new Map<number, GoStruct>();

  constructor(
    private readonly memory: GoMemory,
    private readonly layout: GoLayout,
    private readonly bias: number,
  ) {}

  /** The linker lists the pointer types in the order of their names. */
  find(name: string): GoStruct {
    const { typeLinks, types } = this.layout;
    const typeAt = (index: number): number =>
      this.bias + types.start + this.memory.all(this.bias + typeLinks.start + 4 * index, 4).readInt32LE();
    const count = Math.min((typeLinks.end - typeLinks.start) / 4, 2 ** 30);
    const pointer = typeAt(countLeading(count, (index) => this.nameOf(typeAt(index)) < `*${name}`));
    if (this.nameOf(pointer) !== `*${name}`) throw new GoDamage(`the type ${name} is not described`);
    return this.pointee(pointer);
  }

  pointee(pointer: number): GoStruct {
    return this.struct(this.memory.word(pointer + TYPE.element));
  }

  kindOf(type: number): number {
    return this.memory.all(type + TYPE.kind, 1).readUInt8() & 0x1f;
  }

  sizeOf(type: number): number {
    return this.memory.word(type);
  }

  nameOf(type: number): string {
    const bytes = this.memory.all(type, TYPE.element);
    const name = this.nameAt(this.bias + this.layout.types.start + bytes.readInt32LE(TYPE.name));
    return bytes.readUInt8(TYPE.flags) & HAS_EXTRA_STAR ? name.slice(1) : name;
  }

  struct(type: number): GoStruct {
    return this.structs.getOrInsertComputed(type, () => {
      const count = this.memory.word(type + TYPE.members + 8);
      if (this.kindOf(type) !== KIND.struct || count > MOST_MEMBERS) throw new GoDamage("a struct is not described");
      const bytes = this.memory.all(this.memory.word(type + TYPE.members), count * MEMBER_BYTES);
      const members = Array.from({ length: count }, (_, index) => {
        const word = (at: number): number => wordIn(bytes, index * MEMBER_BYTES + at);
        return { name: this.nameAt(word(0)), type: word(8), offset: word(16) };
      });
      // Go 1.18 doubles each offset, and keeps a flag in the lowest bit.
      const isDoubled = members.some(({ offset }) => offset > this.sizeOf(type));
      const entries = members.map(({ name, type, offset }) => [name, { type, offset: offset >> +isDoubled }] as const);
      return new GoStruct(this.nameOf(type), new Map(entries));
    });
  }

  /** A byte of flags, a varint, and that many bytes. */
  private nameAt(address: number): string {
    const [, low = 0, high = 0] = this.memory.all(address, 3);
    const [start, length] = low < 0x80 ? [2, low] : [3, (low & 0x7f) | ((high & 0x7f) << 7)];
    return this.memory.all(address + start, length).toString();
  }
}
