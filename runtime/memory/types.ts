// A program's types, whether BTF or the user described them. What one type says of another is a function, so that a
// source decodes only the types that are used.
import { ToolError } from "../support/errors";
import { decodeText, littleEndian, type ScalarType, scalarAt, type TextType, type WireScalar } from "./values";

/** The rules by which a target's C compiler lays out data. */
export interface DataModel {
  readonly pointerSize: 4 | 8;
  /** Of i64, u64 and f64 inside a struct: 4 on 32-bit Linux, but 8 on 32-bit Windows. */
  readonly wideAlignment: 4 | 8;
}

export interface BitField {
  /** Where it starts in its first byte. */
  readonly shift: number;
  readonly size: number;
}

export interface Member {
  /** Empty for an anonymous struct or union. */
  readonly name: string;
  readonly offset: number;
  readonly bits?: BitField;
  type(): Type;
}

interface BaseClass {
  /** Of a virtual base, where its offset is kept, from where the object's vtable pointer points. */
  readonly offset: number;
  readonly isVirtual?: boolean;
  type(): Type;
}

/** Those of a pack come one by one. */
interface TemplateArgument {
  readonly name: string;
  /** Set if it is a number, and not a type. */
  readonly value?: bigint;
  type(): Type;
}

/** The alternatives of a Rust enum. The one without a `value` holds when no other does. */
interface Variants {
  readonly discriminant?: Member;
  readonly cases: readonly { readonly value?: bigint; readonly member: Member }[];
}

export type Type = {
  /** Empty if it has none. */
  readonly name: string;
  /** The typedef through which it was reached. */
  readonly typedefName?: string;
  /** As the source would write it, such as `const char *`. */
  readonly spelling?: string;
  readonly language?: "c" | "c++" | "rust";
  readonly size: number;
} & (
  | { readonly kind: "integer"; readonly signed: boolean; readonly isCharacter?: boolean }
  | { readonly kind: "enum"; readonly signed: boolean; enumerators(): readonly { name: string; value: bigint }[] }
  /** `isQuad`: if it takes 16 bytes, it is IEEE's binary128 whatever its name. */
  | { readonly kind: "float" | "boolean"; readonly isQuad?: boolean }
  /** `declaredTarget` does not search other units for the definition of a struct that this one only declares. */
  | { readonly kind: "pointer"; readonly isReference?: boolean; target(): Type; declaredTarget?(): Type }
  /** With an `encoding`, its items are the units of a string. */
  | { readonly kind: "array"; readonly length: number; readonly encoding?: TextType; item(): Type }
  | {
      readonly kind: "struct" | "union";
      members(): readonly Member[];
      bases?(): readonly BaseClass[];
      templateArguments?(): readonly TemplateArgument[];
      variants?(): Variants | undefined;
    }
  /** `void`, a function, or a struct that is only declared. */
  | { readonly kind: "opaque"; readonly isFunction?: boolean }
);

export interface TypeSource {
  /** A struct, union, enum, typedef or base type. */
  named(name: string): Type | undefined;
  /** The type of the objects whose vtable pointer has this value. */
  ofVtable?(address: bigint): Type | undefined;
}

export const VOID: Type = { kind: "opaque", name: "void", size: 0 };

export const pointerTo = (target: () => Type, size: number): Type => ({ kind: "pointer", name: "", size, target });

export const nameOf = ({ kind, name, typedefName }: Type): string =>
  kind === "pointer" ? "a pointer" : name || typedefName || "an unnamed type";

export function spell(type: Type): string {
  if (type.spelling) return type.spelling;
  if (type.kind === "pointer") return `${spell(type.declaredTarget?.() ?? type.target())} *`.replace("* *", "**");
  // The outermost length comes first.
  if (type.kind === "array") return spell(type.item()).replace(/ ?((?:\[\d+\])*)$/, ` [${type.length}]$1`);
  return type.typedefName ?? (type.name || `${type.kind} {...}`);
}

export const MAX_NESTING = 32;

/** `path` is member names with dots, through anonymous members and bases that are not virtual. The offset is from the start of `type`. */
export function findMember(type: Type, path: string): Member | undefined {
  const [name, ...rest] = path.split(".");
  const seen = new Set<Type>();
  const search = (within: Type, depth: number): Member | undefined => {
    if (!("members" in within) || seen.has(within)) return undefined;
    if (depth > MAX_NESTING) {
      const what = `The type information is damaged: ${nameOf(type)} is nested without end`;
      throw new ToolError("malformed", what, "Get a sound copy of the file that holds it");
    }
    seen.add(within);
    for (const member of within.members()) {
      if (member.name !== name && member.name !== "") continue;
      if (member.name === name && rest.length === 0) return member;
      const inner = member.name ? findMember(member.type(), rest.join(".")) : search(member.type(), depth + 1);
      if (inner) return { ...inner, offset: member.offset + inner.offset };
    }
    for (const base of within.bases?.() ?? []) {
      const inner = base.isVirtual ? undefined : search(base.type(), depth + 1);
      if (inner) return { ...inner, offset: base.offset + inner.offset };
    }
    return undefined;
  };
  return search(type, 0);
}

/** How many bytes hold a value. */
export const storageSize = (type: Type, bits?: BitField): number =>
  bits ? Math.ceil((bits.shift + bits.size) / 8) : type.size;

/** `bytes` are exactly the value's storage. */
export function decodeInteger(type: Type, bytes: Uint8Array, bits?: BitField): bigint {
  const raw = littleEndian(bytes);
  const signed = (type.kind === "integer" || type.kind === "enum") && type.signed;
  if (!bits) return signed ? BigInt.asIntN(type.size * 8, raw) : raw;
  return (signed ? BigInt.asIntN : BigInt.asUintN)(bits.size, raw >> BigInt(bits.shift));
}

/** A value as it leaves on the wire. */
export type Value = WireScalar | Value[] | { [member: string]: Value };

// By size.
const SIGNED: Readonly<Record<number, ScalarType>> = { 1: "i8", 2: "i16", 4: "i32", 8: "i64" };
const UNSIGNED: typeof SIGNED = { 1: "u8", 2: "u16", 4: "u32", 8: "u64" };

const bytesAt = (view: DataView, at: number, size: number): Uint8Array =>
  new Uint8Array(view.buffer, view.byteOffset + at, Math.min(size, view.byteLength - at));

export function decodeValue(type: Type, view: DataView, at: number, bits?: BitField): Value {
  switch (type.kind) {
    case "integer":
    case "enum": {
      const scalar = bits ? undefined : (type.signed ? SIGNED : UNSIGNED)[type.size];
      if (scalar) return scalarAt(scalar, view, at, 0);
      const integer = decodeInteger(type, bytesAt(view, at, storageSize(type, bits)), bits);
      return type.size > 4 ? integer.toString() : Number(integer);
    }
    case "boolean":
      if (!bits && type.size === 1) return scalarAt("bool", view, at, 0);
      return decodeInteger(type, bytesAt(view, at, storageSize(type, bits)), bits) !== 0n;
    case "pointer":
      return scalarAt("pointer", view, at, type.size);
    case "array": {
      if (type.encoding) return decodeText(type.encoding, bytesAt(view, at, type.size));
      const item = type.item();
      const items: Value[] = [];
      while (items.length < type.length) items.push(decodeValue(item, view, at + items.length * item.size));
      return items;
    }
    case "struct":
    case "union": {
      const entries: [string, Value][] = [];
      for (const member of type.members()) {
        const value = decodeValue(member.type(), view, at + member.offset, member.bits);
        if (member.name) entries.push([member.name, value]);
        // The members of an anonymous member count as this type's own.
        else if (typeof value === "object") entries.push(...Object.entries(value));
      }
      return Object.fromEntries(entries);
    }
    default:
      if (type.kind === "float" && (type.size === 4 || type.size === 8))
        return scalarAt(type.size === 4 ? "f32" : "f64", view, at, 0);
      throw new ToolError("unsupported", `A value of ${nameOf(type)} cannot be decoded`, "Read its bytes");
  }
}
