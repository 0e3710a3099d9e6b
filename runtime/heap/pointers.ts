// What the pointer at some offset in a type points to, and whether a block can be that.
import { MAX_NESTING, pointerTo, spell, type Type, VOID } from "../memory/types";

export const WORD = 8;
/** malloc rounds a size up by less than this. */
const SLACK = 32;

export interface Pointer {
  /** Such as `.items[2].name`. */
  readonly path: string;
  readonly target: Type;
  /** It is known to point to the first of many. */
  readonly isToArray?: boolean;
  /** It is a smart pointer's. */
  readonly isOwner?: boolean;
  /** It is a `std::vector`'s, whose length the heap kernel finds. */
  readonly hasLength?: boolean;
  /** Nothing tells which words of its block are in use. */
  readonly isToQueue?: boolean;
}

/** A struct that holds `value` after `links` words, which point to its like. */
export function nodeOf(name: string, links: number, value: Type): Type {
  const offset = WORD * links;
  const node: Type = {
    kind: "struct",
    name,
    size: offset + value.size,
    members: () => [
      ...Array.from({ length: links }, (_, index) => ({ name: "", offset: WORD * index, type: () => link })),
      { name: "", offset, type: () => value },
    ],
  };
  const link = pointerTo(() => node, WORD);
  return node;
}

/** Containers whose pointers are declared to a base class, or to bytes. */
const VECTOR = /^(std::(\w+::)?vector|alloc::vec::Vec)</;
/** What these hold may be left over from an earlier value, and only their other members tell. */
const PARTLY_USED = /^std::(optional|variant)</;
const SMART_POINTER = /^(std::(\w+::)?(unique|shared)_ptr|alloc::(rc::Rc|sync::Arc))</;
const QUEUE = /^(std::deque|alloc::collections::vec_deque::VecDeque)</;
const NODES = [
  { container: /^std::_Rb_tree</, name: "std::map", argument: 1, links: 4 },
  { container: /^std::(__cxx11::)?list</, name: "std::list", argument: 0, links: 2 },
  { container: /^std::forward_list</, name: "std::forward_list", argument: 0, links: 1 },
  { container: /^std::_Hashtable</, name: "std::unordered_map", argument: 1, links: 1 },
];
const NODE_OF = "node of ";
export const isNode = (type: Type): boolean => type.name.startsWith(NODE_OF);
const nodeTypes = new WeakMap<Type, Type>();

function inContainer(type: Type, plain: Pointer): Pointer {
  const argument = (index: number): Type | undefined =>
    "members" in type ? type.templateArguments?.()[index]?.type() : undefined;
  if (PARTLY_USED.test(type.name)) return { path: "", target: VOID };
  if (QUEUE.test(type.name)) return { path: "", target: VOID, isToQueue: true };
  if (SMART_POINTER.test(type.name)) return { ...plain, isOwner: true };
  if (VECTOR.test(type.name))
    return { path: "", target: argument(0) ?? plain.target, isToArray: true, hasLength: type.name.startsWith("std::") };
  const known = NODES.find(({ container }) => container.test(type.name));
  const value = known && argument(known.argument);
  if (!known || !value) return plain;
  const name = value.name.startsWith("std::pair<") ? known.name : known.name.replace(/map$/, "set");
  const node = nodeTypes.getOrInsertComputed(type, () => nodeOf(NODE_OF + name, known.links, value));
  // A hash table also points to its buckets.
  return {
    path: "",
    target: plain.target.kind === "pointer" ? { ...pointerTo(() => node, WORD), spelling: "hash bucket" } : node,
  };
}

const LONGEST_NAME = 100;

/** Without the template arguments that are nearly always left to their defaults. */
function shortened(type: Type): string {
  const name = (type.kind === "pointer" || !type.name ? spell(type) : type.name)
    .replace(/std::(__cxx11::)?basic_string<char, std::char_traits<char>, std::allocator<char> ?>/g, "std::string")
    .replace(/, (std::(allocator|default_delete)<[^<>]*(<[^<>]*>[^<>]*)*>|alloc::alloc::Global)/g, "")
    .replace(/ +>/g, ">")
    .replace(/^alloc::(?:rc::Rc(?:Box|Inner)|sync::ArcInner)<(.*)>$/, "$1");
  return name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name;
}

/** The pointer that lies `offset` bytes into a value. Of a union's members or an enum's variants, only one may fit. */
export function pointerIn(type: Type, offset: number, depth = 0): Pointer | undefined {
  if (type.kind === "pointer") return offset === 0 ? { path: "", target: type.target() } : undefined;
  if (depth > MAX_NESTING) return undefined;
  if (type.kind === "array") {
    const item = type.item();
    const inner = item.size > 0 ? pointerIn(item, offset % item.size, depth + 1) : undefined;
    return inner && { ...inner, path: `[${Math.floor(offset / item.size)}]${inner.path}` };
  }
  if (!("members" in type)) return undefined;
  const bases = (type.bases?.() ?? []).filter(({ isVirtual }) => !isVirtual);
  const variants = type.variants?.()?.cases.map(({ member }) => member) ?? [];
  const parts = [...type.members(), ...[...bases, ...variants].map((part) => ({ ...part, name: "" }))];
  const found = parts.flatMap((part) => {
    if (part.offset > offset) return [];
    const own = part.type();
    const isWithin = offset < part.offset + own.size || (own.kind === "array" && own.length === 0);
    const inner = isWithin ? pointerIn(own, offset - part.offset, depth + 1) : undefined;
    return inner ? { ...inner, path: (part.name && `.${part.name}`) + inner.path } : [];
  });
  const [only, second] = found;
  if (!only || second) return undefined;
  // The members of a library's types mean nothing to their user.
  const isLibrary = /^(std|core|alloc|__gnu_cxx)::/.test(type.name) && !type.name.startsWith("std::pair<");
  return inContainer(type, isLibrary ? { ...only, path: "" } : only);
}

/** Whether the word at `offset` is declared as a pointer, if only by one member of a union. */
function mayPointAt(type: Type, offset: number, depth = 0): boolean {
  if (depth > MAX_NESTING) return true;
  if (type.kind === "array") {
    const item = type.item();
    const isWithin = type.length === 0 || offset + WORD <= type.size;
    return isWithin && item.size > 0 && mayPointAt(item, offset % item.size, depth + 1);
  }
  if (!("members" in type)) return type.kind === "opaque" || (type.kind === "pointer" && offset === 0);
  const [bases, members] = [type.bases?.() ?? [], type.members()];
  const isLayoutUnknown =
    type.variants?.() || bases.some(({ isVirtual }) => isVirtual) || bases.length + members.length === 0;
  if (isLayoutUnknown) return offset + WORD <= type.size;
  return [...members, ...bases].some(
    (part) => part.offset <= offset && mayPointAt(part.type(), offset - part.offset, depth + 1),
  );
}

/** What a block holds. */
export interface Contents {
  readonly type: Type;
  readonly isArray: boolean;
}

/** Whether a word of a block of `size` bytes is padding, a number or what malloc added, and so may keep an old pointer. */
export function holdsNoPointer({ type, isArray }: Contents, offset: number, size: number): boolean {
  if (type.size === 0 || (!isArray && offset >= type.size && size - type.size >= SLACK)) return false;
  return !mayPointAt(type, isArray ? offset % type.size : offset);
}

/** Nodes of one name differ in what they hold. */
export function isSameType(one: Type, other: Type): boolean {
  const nameOf = (type: Type): string =>
    spell(("members" in type && isNode(type) && type.members().at(-1)?.type()) || type);
  return one.size === other.size && one.name === other.name && nameOf(one) === nameOf(other);
}

/** Thousands of groups share a few types. */
const pointers = new WeakMap<Type, Map<number | undefined, Pointer | undefined>>();

/** With no `offset`, every pointer in the type must be alike. */
export function pointerAt({ type, isArray }: Contents, offset: number | undefined): Pointer | undefined {
  if (type.size === 0) return undefined;
  const within = isArray && offset ? offset % type.size : offset;
  return pointers
    .getOrInsertComputed(type, () => new Map())
    .getOrInsertComputed(within, () => (within === undefined ? anyPointerIn(type) : pointerIn(type, within)));
}

function anyPointerIn(type: Type): Pointer | undefined {
  const count = Math.min(Math.floor(type.size / WORD), 1024);
  const all = Array.from({ length: count }, (_, index) => pointerIn(type, WORD * index) ?? []).flat();
  const [first] = all;
  if (!first || all.some(({ target }) => target.name !== first.target.name || target.size !== first.target.size))
    return undefined;
  return all.length === 1 ? first : { ...first, path: first.path.replace(/\[\d+\].*/, "[]") };
}

const isToMany = ({ target, isToArray }: Pointer): boolean => isToArray === true || !("members" in target);

/**
 * The sizes of block that bear a pointer's type out. A struct in a larger block may be a header or a base class, and so
 * is taken for an array only where a container says so.
 */
export function sizesOf(pointer: Pointer): { leastBytes: number; mostBytes: number } | undefined {
  const { kind, size } = pointer.target;
  // Bytes are whatever the program makes of them.
  if (kind === "opaque" || size <= 1) return undefined;
  return { leastBytes: size, mostBytes: isToMany(pointer) ? Number.MAX_SAFE_INTEGER : size + SLACK - 1 };
}

/** The label of a block of `size` bytes at whose start a pointer points. */
export function labelOfPointee(pointer: Pointer, size: number): string | undefined {
  const [{ target }, sizes] = [pointer, sizesOf(pointer)];
  if (!sizes || size < sizes.leastBytes || size > sizes.mostBytes) return undefined;
  if (isToMany(pointer)) return `${shortened(target)}[]`;
  // A node may end in a hash that its type does not show, so its size is the block's.
  return isNode(target) ? `${size}-byte ${target.name.slice(NODE_OF.length)} node` : shortened(target);
}
