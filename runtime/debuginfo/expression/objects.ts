// What the operators do to objects: members, indexes, slices, pointers, casts and text.
import {
  containerLength,
  containerMember,
  dereferenceContainer,
  indexContainer,
  sliceContainer,
} from "../../memory/containers/access";
import { containerOf } from "../../memory/containers/containers";
import { dynamicObject } from "../../memory/containers/dynamic-type";
import { TypedObject } from "../../memory/object";
import { MAX_NESTING, spell, type Type, VOID } from "../../memory/types";
import { didYouMean, firstFew, invalidArgument, type ToolError } from "../../support/errors";
import {
  type Arithmetic,
  baseType,
  convert,
  EvaluationFault,
  INT,
  integerOf,
  pointer,
  type Scalar,
} from "./arithmetic";

export const mismatch = (type: Type, predicate: string): ToolError =>
  invalidArgument(`A value of type ${spell(type)} ${predicate}`, "Name one of its parts, or cast it");

export const arrayOf = (item: Type, length: number): Type => ({
  kind: "array",
  name: "",
  size: item.size * length,
  length,
  language: item.language,
  item: () => item,
});

export const isRecord = ({ kind }: Type): boolean => kind === "struct" || kind === "union";

/** A null pointer gives an object too, so that `&((T *)0)->member` has a value. */
export function pointee(object: TypedObject): TypedObject {
  const { type, program } = object;
  if (type.kind === "array") return object.item(0);
  if (type.kind === "pointer") return object.follow() ?? new TypedObject(program, type.target(), 0n);
  const held = dereferenceContainer(object);
  if (!held) throw mismatch(type, "is no pointer");
  return held;
}

export function addressOf({ contents, bits, address }: TypedObject): bigint {
  if (bits) throw invalidArgument("A bit field has no address", "Use the struct that holds it");
  if (contents) throw new EvaluationFault("the value is not in memory, so it has no address", "Build with -O0");
  return address;
}

export function sizeOf(type: Type): number {
  if (type.kind !== "opaque") return type.size;
  if (type.name === "void" || type.isFunction) return 1;
  throw invalidArgument(
    `${spell(type)} is only declared`,
    "Install the debug information of the library that defines it",
  );
}

function memberNames(type: Type, depth = 0): string[] {
  if (!("members" in type) || depth > 4) return [];
  const own = type.members().flatMap((member) => member.name || memberNames(member.type(), depth + 1));
  return [...own, ...(type.bases?.() ?? []).flatMap((base) => memberNames(base.type(), depth + 1))];
}

export function noMember(type: Type, name: string): ToolError {
  sizeOf(type);
  const names = memberNames(type);
  const next = names.length > 0 ? `It has ${firstFew(names, 20)}` : "Look at the value itself";
  return invalidArgument(`${spell(type)} has no member ${name}${didYouMean(name, names)}`, next);
}

/** A Rust tuple's `0` is `__0` in the debug information. */
export function plainMember(object: TypedObject, name: string): TypedObject | undefined {
  const known = /^\d/.test(name) ? `__${name}` : name;
  return isRecord(object.type) && object.has(known) ? object.member(known) : undefined;
}

/** Through smart pointers, wrappers and the variant that a Rust enum holds. */
export function heldMember(object: TypedObject, name: string): TypedObject | undefined {
  return isRecord(object.type) ? containerMember(object, name) : undefined;
}

export function lengthOf(object: TypedObject): number {
  const length = object.type.kind === "array" ? object.length : containerLength(object);
  if (length === undefined) throw mismatch(object.type, "has no length");
  return length;
}

/** C's arrays often go on past their declared end, but Rust's never do. */
function refuseOutside({ type, contents, length }: TypedObject, from: bigint, to: bigint): void {
  if (type.kind !== "array" || !(contents || type.language === "rust") || (from >= 0n && to <= length)) return;
  throw new EvaluationFault(`the index ${from < 0n ? from : to - 1n} is outside an array of ${length}`);
}

export function itemOf(object: TypedObject, key: bigint | number | string): TypedObject {
  const { type } = object;
  if (type.kind !== "array" && type.kind !== "pointer") {
    const item = indexContainer(object, key);
    if (!item) throw mismatch(type, "cannot be indexed");
    return item;
  }
  if (typeof key !== "bigint") throw mismatch(type, "takes only an integer as its index");
  refuseOutside(object, key, key + 1n);
  const first = pointee(object);
  return first.at(key * BigInt(sizeOf(first.type)), first.type);
}

export function sliceOf(object: TypedObject, from: bigint, to?: bigint): TypedObject {
  const { type } = object;
  const end = to ?? (type.kind === "array" ? BigInt(type.length) : undefined);
  if (end !== undefined && end < from) throw new EvaluationFault(`the slice from ${from} to ${end} runs backwards`);
  if (type.kind !== "array" && type.kind !== "pointer") {
    const slice = sliceContainer(object, Number(from), to === undefined ? to : Number(to));
    if (!slice) throw mismatch(type, "cannot be sliced");
    return slice;
  }
  if (end === undefined) throw invalidArgument("A slice of a pointer needs an end", "Write p[0..10]");
  refuseOutside(object, from, end);
  const first = pointee(object);
  return repeated(first.at(from * BigInt(sizeOf(first.type)), first.type), end - from);
}

export function repeated(first: TypedObject, count: bigint): TypedObject {
  if (first.bits || first.type.kind === "opaque") throw mismatch(first.type, "cannot be an array's item");
  if (count < 0n || count * BigInt(first.size || 1) > Number.MAX_SAFE_INTEGER) {
    throw new EvaluationFault(`no array has ${count} items`);
  }
  return first.at(0, arrayOf(first.type, Number(count)));
}

/** The part of an object that is of a base class. */
function baseOf(object: TypedObject, base: Type, depth = 0): TypedObject | undefined {
  if (object.type.name === base.name) return object;
  for (const direct of depth < MAX_NESTING && derivesFrom(object.type, base) ? object.bases() : []) {
    const found = baseOf(direct, base, depth + 1);
    if (found) return found;
  }
  return undefined;
}

/** Where a base class lies in a class: `virtual` if only an object can say. */
function baseOffset(type: Type, base: Type, seen = new Set<Type>()): number | "virtual" | undefined {
  if (!isRecord(type) || !isRecord(base) || !base.name || seen.has(type) || seen.size > 1000) return undefined;
  if (type.name === base.name) return 0;
  seen.add(type);
  for (const direct of ("bases" in type && type.bases?.()) || []) {
    const inner = baseOffset(direct.type(), base, seen);
    if (inner !== undefined) return inner === "virtual" || direct.isVirtual ? "virtual" : direct.offset + inner;
  }
  return undefined;
}

const derivesFrom = (type: Type, base: Type): boolean => baseOffset(type, base) !== undefined;

/** The type of the units of a C string. */
export function unitOf(type: Type): Type | undefined {
  const unit =
    type.kind === "array" ? type.item() : type.kind === "pointer" ? (type.declaredTarget ?? type.target)() : undefined;
  const isWide =
    unit?.kind === "integer" && (unit.isCharacter || /^(wchar|char16|char32)_t$/.test(unit.typedefName ?? unit.name));
  return unit?.kind === "integer" && (unit.size === 1 || isWide) ? unit : undefined;
}

function utf8Of(first: TypedObject, most: number, endsAtNul: boolean): Uint8Array {
  const units: number[] = [];
  while (units.length < most) {
    const unit = Number(BigInt.asUintN(first.size * 8, first.at(units.length * first.size, first.type).integer()));
    if (unit === 0 && endsAtNul) break;
    units.push(unit);
  }
  if (first.size === 1) return Uint8Array.from(units);
  return Buffer.from(units.map((unit) => String.fromCodePoint(unit > 0x10ffff ? 0xfffd : unit)).join(""));
}

/** Its first `most` units, in UTF-8. Undefined for a null pointer. */
export function textOf(object: TypedObject, most: number, depth = 0): Uint8Array | undefined {
  const { type } = object;
  if (unitOf(type)) {
    const first = type.kind === "array" ? object.item(0) : object.follow();
    return first && utf8Of(first, Math.min(most, object.length || most), true);
  }
  const container = isRecord(type) ? containerOf(object) : undefined;
  if (container?.kind === "text") return utf8Of(container.items.item(0), Math.min(most, container.length), false);
  if (depth < MAX_NESTING && (container?.kind === "wrapper" || container?.kind === "pointer")) {
    const held = container.kind === "wrapper" ? container.value : container.target;
    return held && textOf(held, most, depth + 1);
  }
  const variant = depth < MAX_NESTING ? object.variant() : undefined;
  if (variant?.name === "None") return undefined;
  if (variant && /^(Some|Borrowed|Owned)$/.test(variant.name))
    return textOf(variant.object.member("__0"), most, depth + 1);
  // Rust compares through references, as in `&String`.
  const target = type.kind === "pointer" && type.language === "rust" && depth < MAX_NESTING && object.follow();
  if (target) return textOf(target, most, depth + 1);
  throw mismatch(type, "is no text");
}

/** The same object as another type. Between a class and its base, the address may change. */
export function related(object: TypedObject, type: Type): TypedObject {
  const up = baseOffset(object.type, type);
  if (up !== undefined)
    return (up === "virtual" ? (baseOf(object, type) ?? object) : object).at(up === "virtual" ? 0 : up, type);
  const down = baseOffset(type, object.type) ?? 0;
  if (down !== "virtual") return object.at(-down, type);
  const whole = baseOf(dynamicObject(object), type);
  if (whole) return whole;
  throw mismatch(object.type, `is a virtual base, and the ${spell(type)} around it was not found`);
}

/** At least one operand is a pointer. */
export function pointerArithmetic(operator: Arithmetic, left: Scalar, right: Scalar, pointerSize: number): Scalar {
  const [a, b] = [left.type, right.type];
  if (a.kind === "pointer" && b.kind === "pointer" && operator === "-") {
    const size = sizeOf(a.target());
    if (size !== sizeOf(b.target()) || size === 0) throw mismatch(b, `cannot be taken from one of ${spell(a)}`);
    const bytes = BigInt.asIntN(a.size * 8, integerOf(left) - integerOf(right));
    return { type: baseType("long", pointerSize) ?? INT, value: bytes / BigInt(size) };
  }
  if (a.kind !== "pointer" && operator === "+") return pointerArithmetic(operator, right, left, pointerSize);
  if (a.kind !== "pointer" || b.kind === "pointer" || (operator !== "+" && operator !== "-")) {
    throw invalidArgument(`A pointer cannot take ${operator}`, "Cast it, as in (long)p");
  }
  const bytes = integerOf(right) * BigInt(sizeOf(a.target()));
  return convert({ type: a, value: integerOf(left) + (operator === "+" ? bytes : -bytes) }, a);
}

/** Whether it may be a container, a smart pointer or a Rust enum. */
export const mayHoldMore = (type: Type): boolean =>
  type.language === "rust"
    ? /[<&(]|^(alloc|std|core)::/.test(spell(type) + type.name) || ("variants" in type && !!type.variants?.())
    : /^(std|__gnu_cxx)::/.test(type.name);

/** A smart pointer counts as its address, and an atomic or a cell as its value. */
export function heldScalar(object: TypedObject, pointerSize: number): TypedObject | Scalar | undefined {
  const container = containerOf(object);
  if (container?.kind === "pointer") return pointer(container.target?.type ?? VOID, container.address, pointerSize);
  // An optional is true if it holds anything, even 0, so it must say which is meant.
  if (container?.kind !== "wrapper" || /^std::(optional|variant)</.test(object.type.name)) return undefined;
  return container.value;
}
