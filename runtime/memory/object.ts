// Typed objects in any address space. Nothing is read until a value is asked for.
import { toHex } from "../contract";
import { ToolError } from "../support/errors";
import { type AddressSpace, describeFault, type Fault } from "./address-space";
import {
  type BitField,
  decodeInteger,
  decodeValue,
  findMember,
  type Member,
  nameOf,
  pointerTo,
  storageSize,
  type Type,
  type TypeSource,
  type Value,
  VOID,
} from "./types";
import { decodeText, littleEndian, viewOf } from "./values";

const DEFAULT_TEXT_BYTES = 4096;
const BLOCK_BYTES = 4096;
const CACHED_BLOCKS = 1024;
/** No object that is read whole comes near this, so only damaged types ask for more. */
const LARGEST_READ = 16 * 1024 * 1024;

interface ProgramOptions {
  readonly space: AddressSpace;
  readonly types: TypeSource;
  readonly pointerSize: number;
  /** How much is read at once: a power of two, and no more than a page. */
  readonly blockBytes?: number;
  /** What errors call the program, and the next steps that they give. */
  readonly wording: { readonly noun: string; readonly unknownLayout: string; readonly unreadable: string };
}

/** A value, or the part of it that was asked for, does not exist. `reason` is a few words, such as `optimised out`. */
export class MissingValue extends ToolError {
  constructor(readonly reason: string) {
    super("unavailable", `The value is missing: ${reason}`, "Look in another frame, or build with -O0");
  }
}

export class UnreadableMemory extends ToolError {
  constructor(
    readonly fault: Fault,
    what: string,
    next: string,
  ) {
    super("unmapped", what, next);
  }
}

/** The bytes of a value that has no address: it is in registers, in pieces, or a constant. */
export interface Contents {
  /** Set if none of them is known. */
  readonly absence?: string;
  /** Throws `MissingValue` unless all of them are known, or with `bits`, all of those. */
  read(offset: number, length: number, bits?: BitField): Uint8Array;
  /** What a pointer at this offset would point to, had the compiler not removed the pointer. */
  pointee?(offset: number, type: () => Type): TypedObject | undefined;
}

export const contentsOf = (bytes: Uint8Array): Contents => ({
  read(offset, length): Uint8Array {
    if (offset < 0 || offset + length > bytes.length) throw new MissingValue("outside the value");
    return bytes.subarray(offset, offset + length);
  },
});

interface ResolvedMember {
  readonly type: Type;
  readonly offset: bigint;
  readonly bits?: BitField;
}

/** Types and the memory that they describe. It caches what it reads, so it holds only while that memory is unchanged. */
export class Program {
  readonly addressBits: number;
  private readonly byName = new Map<string, Type | undefined>([["void", VOID]]);
  private readonly members = new Map<Type, Map<string, ResolvedMember | undefined>>();
  private readonly blocks = new Map<bigint, DataView>();
  private readonly blockMask: bigint;

  constructor(private readonly options: ProgramOptions) {
    this.addressBits = options.pointerSize * 8;
    this.blockMask = BigInt((options.blockBytes ?? BLOCK_BYTES) - 1);
  }

  /** By name, with a `*` for each level of pointer. */
  findType(name: string): Type | undefined {
    if (!this.byName.has(name)) {
      const { types, pointerSize } = this.options;
      const target = name.endsWith("*") ? this.findType(name.slice(0, -1).trim()) : undefined;
      this.byName.set(name, target ? pointerTo(() => target, pointerSize) : types.named(name));
    }
    return this.byName.get(name);
  }

  type(name: string): Type {
    const type = this.findType(name);
    if (!type) throw this.unknownLayout(`has no type ${name}`);
    return type;
  }

  typeOfVtable(address: bigint): Type | undefined {
    return this.options.types.ofVtable?.(address);
  }

  findMember(type: Type, path: string): ResolvedMember | undefined {
    let members = this.members.get(type);
    if (!members) {
      members = new Map();
      this.members.set(type, members);
    }
    const known = members.get(path);
    if (known || members.has(path)) return known;
    const found = findMember(type, path);
    const member = found && { type: found.type(), offset: BigInt(found.offset), bits: found.bits };
    members.set(path, member);
    return member;
  }

  member(type: Type, path: string): ResolvedMember {
    const member = this.findMember(type, path);
    if (member) return member;
    const { noun, unknownLayout } = this.options.wording;
    throw new ToolError("unsupported", `In this ${noun}, ${nameOf(type)} has no member ${path}`, unknownLayout);
  }

  object(type: string, address: bigint): TypedObject {
    return new TypedObject(this, this.type(type), address);
  }

  /** A value that is nowhere in memory. */
  constant(type: Type, bytes: Uint8Array): TypedObject {
    return new TypedObject(this, type, 0n, undefined, contentsOf(bytes));
  }

  /** An object of which every read throws `MissingValue`. */
  missing(type: Type, reason: string): TypedObject {
    const read = (): never => {
      throw new MissingValue(reason);
    };
    return new TypedObject(this, type, 0n, undefined, { read, absence: reason });
  }

  /** `predicate` follows "This kernel", or the like. */
  unknownLayout(predicate: string): ToolError {
    const { noun, unknownLayout } = this.options.wording;
    return new ToolError("unsupported", `This ${noun} ${predicate}`, unknownLayout);
  }

  /** A view that must not be changed. */
  read(address: bigint, length: number): Uint8Array {
    if (length > LARGEST_READ) {
      const { noun, unreadable } = this.options.wording;
      throw new ToolError("malformed", `The ${noun} object at ${toHex(address)} claims ${length} bytes`, unreadable);
    }
    if (length === 0) return new Uint8Array();
    const first = this.restOfBlock(address, length);
    if (first.length === length) return first;
    const bytes = new Uint8Array(length);
    for (let done = 0; done < length; ) {
      const part = this.restOfBlock(address + BigInt(done), length - done);
      bytes.set(part, done);
      done += part.length;
    }
    return bytes;
  }

  /** An unsigned integer. Most of a walk is such reads, so the usual sizes make no array. */
  unsigned(address: bigint, size: number): bigint {
    const within = address & this.blockMask;
    const [block, offset] = [this.block(address - within), Number(within)];
    if (size === 8 && offset + 8 <= block.byteLength) return block.getBigUint64(offset, true);
    if (size === 4 && offset + 4 <= block.byteLength) return BigInt(block.getUint32(offset, true));
    return littleEndian(this.read(address, size));
  }

  /** Reads no block past the NUL. */
  text(address: bigint, max: number): string {
    const parts: Uint8Array[] = [];
    for (let done = 0; done < max; ) {
      const part = this.restOfBlock(address + BigInt(done), max - done);
      const end = part.indexOf(0);
      parts.push(end < 0 ? part : part.subarray(0, end));
      if (end >= 0) break;
      done += part.length;
    }
    return Buffer.concat(parts).toString();
  }

  /** Reads whole blocks, since a walk wants many small members of each object. */
  private block(start: bigint): DataView {
    let block = this.blocks.get(start);
    if (!block) {
      if (this.blocks.size >= CACHED_BLOCKS) this.blocks.clear();
      block = viewOf(this.options.space.read(start, this.options.blockBytes ?? BLOCK_BYTES).bytes);
      this.blocks.set(start, block);
    }
    return block;
  }

  private restOfBlock(address: bigint, most: number): Uint8Array {
    const { space, wording, blockBytes = BLOCK_BYTES } = this.options;
    const within = address & this.blockMask;
    const [{ buffer, byteOffset, byteLength }, offset] = [this.block(address - within), Number(within)];
    if (offset < byteLength) return new Uint8Array(buffer, byteOffset + offset, Math.min(most, byteLength - offset));
    // A region may start inside a block, as in a minidump.
    const { bytes, fault } = space.read(address, Math.min(most, blockBytes - offset));
    if (bytes.length > 0) return bytes;
    const what = `The ${wording.noun} address ${describeFault({ reason: "unmapped", ...fault, address })}`;
    throw new UnreadableMemory({ reason: "unmapped", ...fault, address }, what, wording.unreadable);
  }
}

/**
 * A `path` is member names with dots, through anonymous members; without one, the object itself is meant. Unreadable
 * memory throws `unmapped`, and a type or member that the program lacks `unsupported`.
 */
export class TypedObject {
  /** With `contents`, only an offset into them. */
  readonly address: bigint;

  constructor(
    readonly program: Program,
    readonly type: Type,
    address: bigint,
    readonly bits?: BitField,
    readonly contents?: Contents,
  ) {
    // Arithmetic on a damaged pointer wraps, as it would in the program.
    this.address = BigInt.asUintN(program.addressBits, address);
  }

  get size(): number {
    return this.type.size;
  }

  /** The items of an array. */
  get length(): number {
    return this.type.kind === "array" ? this.type.length : 0;
  }

  has(path: string): boolean {
    return this.program.findMember(this.type, path) !== undefined || this.baseWith(path) !== undefined;
  }

  member(path: string): TypedObject {
    const own = this.program.findMember(this.type, path);
    const owner = (own ? this : this.baseWith(path)) ?? this;
    const { type, offset, bits } = own ?? this.program.member(owner.type, path);
    return owner.at(offset, type, bits);
  }

  /** A part of this object, wherever it is kept. */
  at(offset: number | bigint, type: Type, bits?: BitField): TypedObject {
    return new TypedObject(this.program, type, this.address + BigInt(offset), bits, this.contents);
  }

  field({ offset, type, bits }: Member): TypedObject {
    return this.at(offset, type(), bits);
  }

  /** Its direct base classes. */
  bases(): TypedObject[] {
    const { program, type } = this;
    const word = program.addressBits / 8;
    return (("bases" in type && type.bases?.()) || []).map((base) => {
      if (!base.isVirtual) return this.at(base.offset, base.type());
      const slot = BigInt.asUintN(program.addressBits, littleEndian(this.read(0, word)) + BigInt(base.offset));
      return this.at(BigInt.asIntN(program.addressBits, littleEndian(program.read(slot, word))), base.type());
    });
  }

  /** The alternative that a Rust enum holds. Undefined for any other type, and for a discriminant that fits none. */
  variant(): { readonly name: string; readonly object: TypedObject } | undefined {
    const variants = "variants" in this.type ? this.type.variants?.() : undefined;
    if (!variants) return undefined;
    const tag = variants.discriminant && this.field(variants.discriminant);
    const held = tag?.integer();
    const fits = (value: bigint | undefined): boolean =>
      value !== undefined && held !== undefined && BigInt.asUintN((tag?.size ?? 0) * 8, value - held) === 0n;
    const { cases } = variants;
    const chosen = cases.find(({ value }) => fits(value)) ?? cases.find(({ value }) => value === undefined);
    return chosen && { name: chosen.member.name, object: this.field(chosen.member) };
  }

  /** An integer, enum, bit field or pointer. A struct of one word, such as atomic_t or kuid_t, reads as that word. */
  integer(path?: string): bigint {
    if (path) return this.member(path).integer();
    const { bits, type } = this;
    const width = bits?.size ?? type.size * 8;
    if (width === 0 || width > (type.kind === "integer" ? 128 : 64)) throw this.mismatch("a number");
    if (bits || this.contents) return decodeInteger(type, this.storage(), bits);
    const raw = this.program.unsigned(this.address, type.size);
    return (type.kind === "integer" || type.kind === "enum") && type.signed ? BigInt.asIntN(width, raw) : raw;
  }

  number(path?: string): number {
    return Number(this.integer(path));
  }

  /** The whole object, with its members and items. Pointers are not followed. */
  value(): Value {
    return decodeValue(this.type, viewOf(this.storage()), 0, this.bits);
  }

  /** What a pointer points to, or undefined if it is null. */
  follow(path?: string): TypedObject | undefined {
    if (path) return this.member(path).follow();
    if (this.type.kind !== "pointer") throw this.mismatch("a pointer");
    const implicit = this.contents?.pointee?.(Number(this.address), this.type.target);
    if (implicit) return implicit;
    const address = this.integer();
    return address === 0n ? undefined : new TypedObject(this.program, this.type.target(), address);
  }

  /** An array's item, or the one that many places after where a pointer points. */
  item(index: number): TypedObject {
    const { type } = this;
    if (type.kind !== "array" && type.kind !== "pointer") throw this.mismatch("an array or a pointer");
    const item = type.kind === "array" ? type.item() : type.target();
    const first = type.kind === "array" ? this : (this.follow() ?? new TypedObject(this.program, item, 0n));
    return first.at(BigInt(index) * BigInt(item.size), item);
  }

  /** A `char` array or pointer, up to its NUL or `max` bytes. */
  text(path?: string, max: number = DEFAULT_TEXT_BYTES): string {
    if (path) return this.member(path).text(undefined, max);
    if (this.contents && this.type.kind !== "pointer")
      return decodeText("cstring", this.read(0, Math.min(this.size, max)));
    // A flexible array has no length, and a lone char is the first of a string.
    if (this.type.kind !== "pointer") return this.program.text(this.address, Math.min(this.length || max, max));
    const address = this.integer();
    return address === 0n ? "" : this.program.text(address, max);
  }

  bytes(path?: string): Uint8Array {
    return path ? this.member(path).bytes() : new Uint8Array(this.read(0, this.size));
  }

  /** A view that must not be changed. */
  read(offset: number, length: number): Uint8Array {
    const { contents, address } = this;
    return contents
      ? contents.read(Number(address) + offset, length, this.bits)
      : this.program.read(address + BigInt(offset), length);
  }

  as(type: string): TypedObject {
    return this.at(0, this.program.type(type));
  }

  containerOf(name: string, path: string): TypedObject {
    const type = this.program.type(name);
    return new TypedObject(this.program, type, this.address - this.program.member(type, path).offset);
  }

  private storage(): Uint8Array {
    return this.read(0, storageSize(this.type, this.bits));
  }

  /** The virtual base, at any remove, that has a member. */
  private baseWith(path: string, seen = new Set<Type>()): TypedObject | undefined {
    if (seen.has(this.type) || !("bases" in this.type)) return undefined;
    seen.add(this.type);
    for (const base of this.bases()) {
      const owner = this.program.findMember(base.type, path) ? base : base.baseWith(path, seen);
      if (owner) return owner;
    }
    return undefined;
  }

  private mismatch(wanted: string): ToolError {
    return this.program.unknownLayout(`has ${nameOf(this.type)} where ${wanted} was expected`);
  }
}
