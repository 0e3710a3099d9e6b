// What a block must be like if a pointer to it is to be believed, since the pointer may dangle.
import { type Claim, STARTS_WITH_POINTER, STARTS_WITH_TEXT, TRAIT_WORDS } from "../../native/heap/heap";
import { MAX_NESTING, spell, type Type } from "../memory/types";
import { type Contents, isNode, isSameType, type Pointer, pointerAt, pointerIn, sizesOf, WORD } from "./pointers";

const UNTYPED = "void *";
/** The words of a block among which a list's links are looked for. */
const LINK_WORDS = 64;

/** Members and bases, less those whose place only the object can tell. */
function partsOf(type: Type): { offset: number; type(): Type }[] {
  return "members" in type ? [...(type.bases?.() ?? []).filter(({ isVirtual }) => !isVirtual), ...type.members()] : [];
}

/** The pointers that every value has in its first `words`. A union or an array may be unused in part. */
function pointersOf(type: Type, words: number, start = 0, depth = 0): { word: number; target: Type }[] {
  if (type.kind === "pointer")
    return start % WORD === 0 ? [{ word: start / WORD, target: type.declaredTarget?.() ?? type.target() }] : [];
  return (type.kind === "struct" && depth < MAX_NESTING ? partsOf(type) : [])
    .filter(({ offset }) => start + offset < WORD * words)
    .flatMap((part) => pointersOf(part.type(), words, start + part.offset, depth + 1));
}

/** A type and all that lies at its start, as a first member, a base or a first item. */
function headsOf(type: Type, depth = 0): Type[] {
  const inner = type.kind === "array" ? [{ offset: 0, type: type.item }] : depth < MAX_NESTING ? partsOf(type) : [];
  return [type, ...inner.filter(({ offset }) => offset === 0).flatMap((part) => headsOf(part.type(), depth + 1))];
}

function keyOf(type: Type): string {
  if (type.kind === "integer" || type.kind === "enum") return `${type.size}-byte integer`;
  if (type.kind === "pointer") {
    const target = type.declaredTarget?.() ?? type.target();
    return `${target.name || spell(target)} *`;
  }
  const value = isNode(type) ? partsOf(type).at(-1)?.type() : undefined;
  return `${type.name || spell(type)} ${type.size} ${value ? keyOf(value) : ""}`;
}

/** Any struct may start with a number, so a pointer to one says nothing for a struct. */
function typesAtStart(type: Type): string[] {
  const inner = headsOf(type).filter((head) => head === type || head.kind === "pointer" || "members" in head);
  // A std::list's last node points back to the list.
  const list = pointerIn(type, 0)?.target;
  const keys = [...inner, ...(list && isNode(list) ? [list] : [])].map(keyOf);
  return inner.some(({ kind }) => kind === "pointer") ? [...keys, UNTYPED] : keys;
}

function forbiddenTraits(type: Type): number {
  // Rust's pointers to nothing are small numbers, and its enums overlay their members.
  if (type.language === "rust") return 0;
  const heads = headsOf(type);
  const scalars = heads.filter((head) => !("members" in head) && head.kind !== "array");
  const isKnown = scalars.length > 0 && !heads.some(({ kind }) => kind === "union");
  // Bytes may hold anything, and a word may hold an address.
  const noText = isKnown && scalars.every(({ size }) => size > 1);
  const noPointer =
    noText &&
    scalars.every((one) => one.kind !== "pointer" && !/intptr|size_t/.test(one.typedefName ?? "")) &&
    scalars.every((one) => one.kind !== "integer" || one.signed || one.size < WORD);
  return pointersOf(type, TRAIT_WORDS)
    .filter(({ target }) => target.name !== "void")
    .reduce(
      (bits, { word }) => bits | (1 << word),
      (noText ? STARTS_WITH_TEXT : 0) | (noPointer ? STARTS_WITH_POINTER : 0),
    );
}

const linksOf = (type: Type): bigint =>
  pointersOf(type, LINK_WORDS)
    .filter(({ target }) => spell(target) === spell(type))
    .reduce((bits, { word }) => bits | (1n << BigInt(word)), 0n);

/** `holder` is the type of the block in which the pointer lies. */
export function claimOf(pointer: Pointer | undefined, holder?: Type): Claim | undefined {
  const sizes = pointer && sizesOf(pointer);
  if (!pointer || !sizes) return undefined;
  const { target } = pointer;
  // A container's own pointers do not dangle, though what it holds may be unset.
  const isOwner = pointer.isOwner || pointer.isToArray || isNode(target.kind === "pointer" ? target.target() : target);
  return {
    ...sizes,
    types: typesAtStart(target),
    forbidden: isOwner ? 0 : forbiddenTraits(target),
    links: !isOwner && holder && isSameType(holder, target) ? linksOf(target) : 0n,
    isOwner,
  };
}

const known = new WeakMap<Pointer, Claim | undefined>();

/** Of the pointer at an offset in a block. */
export function claimIn(contents: Contents, offset: number | undefined): Claim | undefined {
  const pointer = pointerAt(contents, offset);
  return pointer && known.getOrInsertComputed(pointer, () => claimOf(pointer, contents.type));
}
