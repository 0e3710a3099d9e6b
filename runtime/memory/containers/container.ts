// What a standard container holds, whatever its language, and the checks that all of their readers share.
import { MissingValue, type Program, TypedObject, UnreadableMemory } from "../object";
import type { Type } from "../types";

export type Entry = readonly [key: TypedObject, value: TypedObject];

/** Iterators are lazy, always end, and throw where they meet damage. */
export type Container =
  /** `items` is an array of code units, of 1, 2 or 4 bytes. */
  | { readonly kind: "text"; readonly length: number; readonly items: TypedObject }
  | {
      readonly kind: "list" | "set";
      /** Undefined if only a walk would tell. */
      readonly length: number | undefined;
      /** Set if the items lie side by side. */
      readonly array?: TypedObject;
      /** Set if an item is reached without a walk. */
      item?(index: number): TypedObject;
      items(): Iterable<TypedObject>;
    }
  | {
      readonly kind: "map";
      readonly length: number;
      entries(): Iterable<Entry>;
      /** The first entry for which `order` gives 0, if the keys ascend by it. The program may order them otherwise. */
      descend?(order: (key: TypedObject) => number): Entry | undefined;
    }
  | {
      readonly kind: "pointer";
      readonly address: bigint;
      readonly target: TypedObject | undefined;
      /** Set if the pointer's type does not say what its target is. */
      readonly isDynamic?: boolean;
      /** How many share the target. */
      readonly owners?: number;
      /** Why there is no target, unless the pointer is null, or why it is in doubt. */
      readonly note?: string;
    }
  /** It stands for its `value`. `label` says why there is none. */
  | { readonly kind: "wrapper"; readonly value: TypedObject | undefined; readonly label?: string }
  | { readonly kind: "tuple"; readonly items: readonly TypedObject[] };

/** Gives undefined if the type only shares the container's name. */
export type Reader = (object: TypedObject) => Container | undefined;

class DamagedContainer extends MissingValue {
  constructor(sign: string) {
    super(`damaged or uninitialised: ${sign}`);
  }
}

export function check(isSound: boolean, sign: string): asserts isSound {
  if (!isSound) throw new DamagedContainer(sign);
}

export const undescribed = (what: string): MissingValue =>
  new MissingValue(`the debug information does not describe ${what}`);

/** The name of a template or generic type, without its arguments. Empty for a type that is nested in one. */
export function templateName({ name }: Type): string {
  const open = name.indexOf("<");
  if (open < 0) return name;
  let depth = 0;
  for (const { 0: token, index } of name.matchAll(/->|[<>]/g)) {
    if (token !== "->") depth += token === "<" ? 1 : -1;
    if (depth === 0 && index >= open) return index === name.length - 1 ? name.slice(0, open) : "";
  }
  return "";
}

/** The arguments as a type's name spells them. */
function argumentNames({ name }: Type): string[] {
  const names: string[] = [];
  let [depth, start] = [0, name.indexOf("<") + 1];
  for (const { 0: token, index } of name.matchAll(/[<>(),]/g)) {
    if (token !== ",") depth += "<(".includes(token) ? 1 : -1;
    if (depth !== (token === "," ? 1 : 0)) continue;
    names.push(name.slice(start, index).trim());
    start = index + 1;
  }
  return names;
}

export function typeArgument({ program, type }: TypedObject, index: number): Type {
  const argument = "members" in type ? type.templateArguments?.()[index] : undefined;
  if (argument) return argument.type();
  // gcc leaves out the arguments of a template that was first declared without their names.
  const name = argumentNames(type)[index]?.replace(/^const | const(?=\**$)/g, "");
  const named = name ? program.findType(name) : undefined;
  if (!named) throw undescribed("its items");
  return named;
}

export function targetOf({ type }: TypedObject): Type {
  if (type.kind !== "pointer") throw undescribed("its pointers");
  return type.target();
}

export const objectAt = ({ program }: TypedObject, type: Type, address: bigint): TypedObject =>
  new TypedObject(program, type, address);

export function countOf(value: bigint): number {
  check(value >= 0n && value < 1n << 48n, `a length of ${value}`);
  return Number(value);
}

/** Memory that a dump left out is no sign of damage. */
export function checkMapped(program: Program, address: bigint): void {
  try {
    program.read(BigInt.asUintN(program.addressBits, address), 1);
  } catch (error) {
    if (!(error instanceof UnreadableMemory)) throw error;
    check(error.fault.reason !== "unmapped", "it points to unmapped memory");
  }
}

export function arrayAt(owner: TypedObject, item: Type, address: bigint, length: number): TypedObject {
  if (item.kind === "opaque" && length > 0) throw undescribed(item.name);
  const size = length * item.size;
  if (size > 0) {
    checkMapped(owner.program, address);
    checkMapped(owner.program, address + BigInt(size) - 1n);
  }
  const { language } = owner.type;
  return objectAt(owner, { kind: "array", name: "", language, size, length, item: () => item }, address);
}

export function indexed(length: number, item: (index: number) => TypedObject): Container & { kind: "list" } {
  function* items(): Generator<TypedObject> {
    for (let index = 0; index < length; index++) yield item(index);
  }
  return { kind: "list", length, item, items };
}

export const listOf = (array: TypedObject): Container => ({
  ...indexed(array.length, (index) => array.item(index)),
  array,
});

export const textOf = (items: TypedObject): Container => ({ kind: "text", length: items.length, items });

export const wrapping = (value: TypedObject): Container => ({ kind: "wrapper", value });

/** Holds a walk to the length that its container claims. */
export function* exactly<Item>(length: number | undefined, items: Iterable<Item>): Generator<Item> {
  let count = 0;
  for (const item of items) {
    check(length === undefined || count++ < length, `more items than its length of ${length}`);
    yield item;
  }
  check(length === undefined || count === length, `only ${count} of its ${length} items are there`);
}

export function* mapped<From, To>(items: Iterable<From>, change: (item: From) => To): Generator<To> {
  for (const item of items) yield change(item);
}

export const BOOLEAN: Type = { kind: "boolean", name: "bool", size: 1 };

const views = new WeakMap<Type, Container>();

/** An object for what the program has no type for, such as a part of a list, or the `str` in an `Rc<str>`. */
export function viewObject(owner: TypedObject, name: string, container: Container): TypedObject {
  const array = container.kind === "text" ? container.items : "array" in container ? container.array : undefined;
  const type: Type = { kind: "struct", name, language: owner.type.language, size: array?.size ?? 0, members: () => [] };
  views.set(type, container);
  return (array ?? owner.program.constant(type, new Uint8Array())).at(0, type);
}

export const viewedBy = (type: Type): Container | undefined => views.get(type);
