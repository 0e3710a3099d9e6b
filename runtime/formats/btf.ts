// A kernel's own description of its types. One pass finds the records; each is decoded when first asked for.
import { bufferOf, viewOf } from "../memory/values";
import { ToolError } from "../support/errors";

// The records of the BPF Type Format, as the kernel's Documentation/bpf/btf.rst lays them out.

export interface BtfMember {
  /** Empty for an anonymous struct or union, and for padding. */
  readonly name: string;
  readonly type: number;
  readonly bitOffset: number;
  /** 0 unless it is a bitfield. */
  readonly bitSize: number;
}

export interface BtfEnumerator {
  readonly name: string;
  readonly value: bigint;
}

/** `name` is empty if the type has none. `type` is another type's id; 0 is `void`. */
export type BtfType = { readonly id: number; readonly name: string } & (
  | { readonly kind: "void" }
  | { readonly kind: "int"; readonly size: number; readonly signed: boolean; readonly isBool: boolean }
  | { readonly kind: "float" | "datasec"; readonly size: number }
  | { readonly kind: "pointer" | "typedef" | "qualifier" | "tag" | "variable"; readonly type: number }
  | { readonly kind: "array"; readonly type: number; readonly length: number }
  | { readonly kind: "struct" | "union"; readonly size: number; readonly members: readonly BtfMember[] }
  | {
      readonly kind: "enum";
      readonly size: number;
      readonly signed: boolean;
      readonly values: readonly BtfEnumerator[];
    }
  | { readonly kind: "forward"; readonly isUnion: boolean }
  /** A named function, whose `type` is its prototype, or a prototype, whose `type` is what it returns. */
  | { readonly kind: "function"; readonly type: number }
);

const RECORD_HEAD = 12;

/** By `BTF_KIND_*`: our name for it, the bytes that always follow the head, and the bytes for each of `vlen` items. */
export const KINDS: readonly (readonly [kind: BtfType["kind"], fixed: number, each: number] | undefined)[] = [
  undefined,
  ["int", 4, 0],
  ["pointer", 0, 0],
  ["array", 12, 0],
  ["struct", 0, 12],
  ["union", 0, 12],
  ["enum", 0, 8],
  ["forward", 0, 0],
  ["typedef", 0, 0],
  ["qualifier", 0, 0],
  ["qualifier", 0, 0],
  ["qualifier", 0, 0],
  ["function", 0, 0],
  ["function", 0, 8],
  ["variable", 4, 0],
  ["datasec", 0, 12],
  ["float", 0, 0],
  ["tag", 4, 0],
  ["tag", 0, 0],
  ["enum", 0, 12],
];

export const kindOf = (info: number): (typeof KINDS)[number] => KINDS[(info >>> 24) & 0x7f];
const itemCountOf = (info: number): number => info & 0xffffff;

/** Decodes the record at `at`, whose kind and extent have been checked. */
function decodeType(view: DataView, at: number, id: number, text: (offset: number) => string): BtfType {
  const word = (offset: number): number => view.getUint32(offset, true);
  const [name, info, size, rest] = [text(word(at)), word(at + 4), word(at + 8), at + RECORD_HEAD];
  const [kind, , each] = kindOf(info) ?? ["void", 0, 0];
  const flag = info >>> 31 === 1;
  const items = <T>(decode: (item: number) => T): T[] =>
    Array.from({ length: itemCountOf(info) }, (_, index) => decode(rest + index * each));
  switch (kind) {
    case "void":
      return { id, name, kind };
    case "int":
      return { id, name, kind, size, signed: (word(rest) & (1 << 24)) !== 0, isBool: (word(rest) & (4 << 24)) !== 0 };
    case "float":
    case "datasec":
      return { id, name, kind, size };
    case "array":
      return { id, name, kind, type: word(rest), length: word(rest + 8) };
    case "forward":
      return { id, name, kind, isUnion: flag };
    case "struct":
    case "union": {
      const members = items((item) => ({
        name: text(word(item)),
        type: word(item + 4),
        bitOffset: flag ? word(item + 8) & 0xffffff : word(item + 8),
        bitSize: flag ? word(item + 8) >>> 24 : 0,
      }));
      return { id, name, kind, size, members };
    }
    case "enum": {
      const values = items((item) => {
        const [bits, raw] = each === 12 ? [64, view.getBigUint64(item + 4, true)] : [32, BigInt(word(item + 4))];
        return { name: text(word(item)), value: flag ? BigInt.asIntN(bits, raw) : raw };
      });
      return { id, name, kind, size, signed: flag, values };
    }
    default:
      return { id, name, kind, type: size };
  }
}

export const BTF_MAGIC = 0xeb9f;
const HEADER_SIZE = 24;
// The kernel's own MAX_RESOLVE_DEPTH, KSYM_NAME_LEN and BTF_MAX_TYPE, which it checks its BTF against.
const MAX_DEPTH = 32;
const MAX_NAME = 512;
const MAX_TYPES = 0xfffff;

export const malformedBtf = (what: string): ToolError =>
  new ToolError(
    "malformed",
    `The kernel's type information (BTF) is damaged: ${what}`,
    "Capture the image again, or use engine vol3 with a symbol file",
  );

export class Btf {
  /** Ids run from 0, which is `void`, to one less than this. */
  readonly count: number;
  private readonly firstId: number;
  private readonly view: DataView;
  private readonly strings: Buffer;
  private readonly offsets: Uint32Array;
  private readonly decoded = new Map<number, BtfType>([[0, { id: 0, name: "", kind: "void" }]]);
  private names?: Map<string, number[]>;
  private enums?: number[];
  private readonly constants = new Map<string, bigint | undefined>();

  /** A module's BTF is split: its ids and the offsets of its names go on from those of its `base`, the kernel's. */
  constructor(
    bytes: Uint8Array,
    private readonly base?: Btf,
  ) {
    this.firstId = base?.count ?? 1;
    const whole = bufferOf(bytes);
    if (whole.length < HEADER_SIZE || whole.readUInt16LE(0) !== BTF_MAGIC) throw malformedBtf("it has no header");
    const section = (at: number): Buffer => {
      const start = whole.readUInt32LE(4) + whole.readUInt32LE(at);
      const end = start + whole.readUInt32LE(at + 4);
      if (end > whole.length) throw malformedBtf("a section runs past its end");
      return whole.subarray(start, end);
    };
    const types = section(8);
    this.strings = section(16);
    this.view = viewOf(types);
    this.offsets = new Uint32Array(Math.min(Math.floor(types.length / RECORD_HEAD), MAX_TYPES) + 1);
    let id = this.firstId;
    for (let at = 0; at < types.length; id++) {
      if (at + RECORD_HEAD > types.length || id > MAX_TYPES) throw malformedBtf(`type ${id} is out of bounds`);
      const info = this.view.getUint32(at + 4, true);
      const layout = kindOf(info);
      if (!layout) throw malformedBtf(`type ${id} is of no known kind`);
      this.offsets[id - this.firstId] = at;
      at += RECORD_HEAD + layout[1] + layout[2] * itemCountOf(info);
      if (at > types.length) throw malformedBtf(`type ${id} is cut short`);
    }
    this.count = id;
  }

  type(id: number): BtfType {
    if (this.base && id < this.firstId) return this.base.type(id);
    return this.decoded.getOrInsertComputed(id, () =>
      decodeType(this.view, this.offsetOf(id), id, (offset) => this.text(offset)),
    );
  }

  /** A type's kind, without the cost of decoding it. */
  kind(id: number): BtfType["kind"] {
    if (this.base && id < this.firstId) return this.base.kind(id);
    return (id === 0 ? undefined : kindOf(this.view.getUint32(this.offsetOf(id) + 4, true))?.[0]) ?? "void";
  }

  /** The type behind typedefs, qualifiers and tags. */
  resolve(id: number): BtfType {
    let type = this.type(id);
    for (let depth = 0; type.kind === "typedef" || type.kind === "qualifier" || type.kind === "tag"; depth++) {
      if (depth > MAX_DEPTH) throw malformedBtf(`type ${id} is defined by itself`);
      type = this.type(type.type);
    }
    return type;
  }

  /** In bytes; 0 for what has no size, such as `void` or a struct that is only declared. */
  sizeOf(id: number, pointerSize = 8): number {
    let items = 1;
    let type = this.resolve(id);
    for (let depth = 0; type.kind === "array"; depth++) {
      items *= type.length;
      if (depth > MAX_DEPTH || items > 2 ** 32) throw malformedBtf(`array ${id} has no end`);
      type = this.resolve(type.type);
    }
    return items * (type.kind === "pointer" ? pointerSize : "size" in type ? type.size : 0);
  }

  /** The types and per-CPU variables of this name, in order of id. Functions, which are most names, are left out. */
  named(name: string): readonly number[] {
    if (!this.names) {
      const names = new Map<string, number[]>();
      for (let id = this.firstId; id < this.count; id++) {
        const offset = this.view.getUint32(this.offsetOf(id), true);
        if (offset === 0 || this.kind(id) === "function" || this.kind(id) === "tag") continue;
        const text = this.text(offset);
        if (!names.get(text)?.push(id)) names.set(text, [id]);
      }
      this.names = names;
    }
    return this.names.get(name) ?? this.base?.named(name) ?? [];
  }

  /** The value of the first enumerator of this name. */
  constant(name: string): bigint | undefined {
    return this.constants.getOrInsertComputed(name, () => this.findConstant(name)) ?? this.base?.constant(name);
  }

  /** A kernel has tens of thousands, so only the enum that refers to the name is decoded. */
  private findConstant(name: string): bigint | undefined {
    const places = new Set(this.placesOf(name));
    if (places.size === 0) return undefined;
    if (!this.enums) {
      const enums: number[] = [];
      for (let id = this.firstId; id < this.count; id++) if (this.kind(id) === "enum") enums.push(id);
      this.enums = enums;
    }
    for (const id of this.enums) {
      const at = this.offsetOf(id);
      const info = this.view.getUint32(at + 4, true);
      const each = kindOf(info)?.[2] ?? 0;
      for (let item = 0; item < itemCountOf(info); item++) {
        if (!places.has(this.view.getUint32(at + RECORD_HEAD + item * each, true))) continue;
        const type = this.type(id);
        return type.kind === "enum" ? type.values[item]?.value : undefined;
      }
    }
    return undefined;
  }

  /** The offsets at which `text` gives this name. */
  private placesOf(name: string): number[] {
    const places = this.base?.placesOf(name) ?? [];
    const next = (from: number): number => this.strings.indexOf(`${name}\0`, from, "latin1");
    for (let at = next(0); at >= 0; at = next(at + 1)) places.push(at + (this.base?.strings.length ?? 0));
    return places;
  }

  private offsetOf(id: number): number {
    const offset = id < this.count ? this.offsets[id - this.firstId] : undefined;
    if (offset === undefined) throw malformedBtf(`there is no type ${id}`);
    return offset;
  }

  private text(place: number): string {
    const offset = place - (this.base?.strings.length ?? 0);
    if (this.base && offset < 0) return this.base.text(place);
    const limit = Math.min(offset + MAX_NAME, this.strings.length);
    let end = offset;
    while (end < limit && this.strings[end] !== 0) end++;
    if (end >= limit) throw malformedBtf(`the name at ${offset} has no end`);
    return this.strings.toString("latin1", offset, end);
  }
}
