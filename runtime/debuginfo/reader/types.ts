// Describes types, and spells them as their source would.
import { Attribute } from "../../../native/libdw/libdw-attribute";
import type { Entry } from "../../../native/libdw/libdw-entry";
import type { DwarfFile } from "../../../native/libdw/libdw-file";
import { littleEndian } from "../../memory/values";
import { type Dimension, type EntryId, type Layout, type MemberRecord, OP, type TypeRecord } from "../records";
import { ATTRIBUTE, TAG } from "./entries";
import { ENCODING, LocationReader } from "./locations";
import { type Names, RECORD_TAGS } from "./names";

const QUALIFIERS: Readonly<Record<number, string>> = {
  [TAG.const]: "const",
  [TAG.volatile]: "volatile",
  [TAG.restrict]: "restrict",
  [TAG.atomic]: "_Atomic",
};
const POINTERS: Readonly<Record<number, string>> = {
  [TAG.pointer]: "*",
  [TAG.reference]: "&",
  [TAG.rvalueReference]: "&&",
};
const KEYWORDS: Readonly<Record<number, string>> = {
  [TAG.structure]: "struct",
  [TAG.class]: "class",
  [TAG.union]: "union",
  [TAG.enumeration]: "enum",
};
const SUBRANGES = new Set<number>([TAG.subrange]);
const PARAMETERS = new Set<number>([TAG.parameter, TAG.ellipsis]);
const MEMBERS = new Set<number>([TAG.member]);
const VARIANTS = new Set<number>([TAG.variant]);
const TEMPLATE_ARGUMENTS = new Set<number>([TAG.templateType, TAG.templateValue]);
const CONTENTS = new Set<number>([
  ...TEMPLATE_ARGUMENTS,
  TAG.templatePack,
  TAG.member,
  TAG.inheritance,
  TAG.enumerator,
  TAG.variantPart,
]);
/** How the Itanium ABI's compilers find a virtual base. */
const VIRTUAL_BASE = [OP.dup, OP.deref, OP.constant, OP.minus, OP.deref, OP.plus].join();
/** Entries that one spelling may visit, which only a damaged file exceeds. */
const MOST_SPELLED = 256;

const LOST = "part of it is missing, as when its shared (dwz) file is not installed";

/** Empty only if it truly has none. */
export function nameOf(entry: Entry): string {
  const { name } = entry;
  if (name) return name;
  const isOrphan = entry.has(ATTRIBUTE.abstractOrigin) && !entry.reference(ATTRIBUTE.abstractOrigin);
  const attribute = Attribute.of(entry, ATTRIBUTE.name, true);
  if (isOrphan || (attribute && !attribute.bytes())) throw new Error(LOST);
  return "";
}

/** In a type unit's stead, a unit may hold a stub that names it. */
function typeEntryOf(owner: Entry): Entry | undefined {
  const type = owner.inheritedReference(ATTRIBUTE.type);
  if (!type && owner.has(ATTRIBUTE.type)) throw new Error(LOST);
  return type?.reference(ATTRIBUTE.signature) ?? type;
}

function constantOf(entry: Entry, name: number): bigint | undefined {
  const attribute = Attribute.of(entry, name);
  const bytes = attribute?.form === "bytes" && attribute.bytes();
  return bytes ? littleEndian(bytes.subarray(0, 16)) : attribute?.constant();
}

export class TypeReader {
  private readonly records = new Map<EntryId, TypeRecord>();
  private readonly layouts = new Map<EntryId, Layout>();
  private spelled = 0;

  constructor(
    private readonly file: DwarfFile,
    private readonly names: Names,
  ) {}

  /** The type of a variable, a member or the like. */
  idOfType(owner: Entry): EntryId {
    const type = typeEntryOf(owner);
    return type ? this.file.idOf(type) : 0;
  }

  record(id: EntryId): TypeRecord {
    const record = this.records.get(id) ?? this.describe(this.entry(id));
    this.records.set(id, record);
    return record;
  }

  layout(id: EntryId): Layout {
    const layout = this.layouts.get(id) ?? this.layOut(this.entry(id));
    this.layouts.set(id, layout);
    return layout;
  }

  private entry(id: EntryId): Entry {
    const entry = this.file.entryWithId(id);
    if (!entry) throw new Error("a type's entry is missing");
    return entry;
  }

  private describe(entry: Entry): TypeRecord {
    const { tag } = entry;
    this.spelled = 0;
    const name = tag in KEYWORDS || tag === TAG.typedef ? this.names.qualified(entry) : entry.name;
    const language = this.names.languageOf(entry);
    const common = { name, language, spelling: this.spell(entry, ""), size: entry.number(ATTRIBUTE.size) };
    if (tag === TAG.typedef || tag in QUALIFIERS) return { ...common, kind: "alias", target: this.idOfType(entry) };
    if (tag in POINTERS) {
      const isReference = tag !== TAG.pointer || name.startsWith("&");
      return { ...common, kind: "pointer", target: this.idOfType(entry), isReference };
    }
    if (tag in KEYWORDS && common.size === undefined && entry.has(ATTRIBUTE.declaration))
      return { ...common, kind: "declared" };
    if (RECORD_TAGS.has(tag)) return { ...common, kind: tag === TAG.union ? "union" : "struct" };
    switch (tag) {
      case TAG.base:
        return this.baseType(entry, common);
      case TAG.enumeration:
        return { ...common, kind: "enum", ...this.underlying(entry) };
      case TAG.array:
        return { ...common, kind: "array", target: this.idOfType(entry), dimensions: this.dimensions(entry) };
      case TAG.functionType:
        return { ...common, kind: "function" };
      case TAG.unspecified:
        return name.includes("nullptr")
          ? { ...common, kind: "pointer", target: 0, isReference: false }
          : { ...common, kind: "opaque" };
      case TAG.memberPointer: {
        const isMethod = typeEntryOf(entry)?.tag === TAG.functionType;
        return { ...common, kind: "member pointer", target: this.idOfType(entry), isMethod };
      }
      default:
        return { ...common, kind: "opaque" };
    }
  }

  private baseType(entry: Entry, common: Omit<TypeRecord, "kind">): TypeRecord {
    const encoding = entry.number(ATTRIBUTE.encoding) ?? 0;
    if (encoding === ENCODING.boolean) return { ...common, kind: "boolean" };
    if (encoding === ENCODING.float) return { ...common, kind: "float" };
    if (encoding === ENCODING.complex) return { ...common, kind: "complex" };
    // Fixed-point and decimal numbers, and vendors' own.
    if (encoding > ENCODING.unsignedChar && encoding !== ENCODING.utf) return { ...common, kind: "opaque" };
    const signed = encoding === ENCODING.signed || encoding === ENCODING.signedChar;
    const isCharacter =
      encoding === ENCODING.signedChar || encoding >= ENCODING.unsignedChar || common.name === "wchar_t";
    return { ...common, kind: "integer", signed, isCharacter };
  }

  private underlying(enumeration: Entry): { signed: boolean; size?: number } {
    let type: Entry | undefined = enumeration;
    for (let hops = 0; type && !type.has(ATTRIBUTE.encoding) && hops < 16; hops++) type = typeEntryOf(type);
    const encoding = type?.number(ATTRIBUTE.encoding);
    const signed =
      encoding === undefined
        ? this.layOut(enumeration).enumerators.some(({ value }) => value < 0n)
        : encoding === ENCODING.signed || encoding === ENCODING.signedChar;
    return { signed, size: enumeration.number(ATTRIBUTE.size) ?? type?.number(ATTRIBUTE.size) };
  }

  private dimensions(array: Entry): Dimension[] {
    return array.children(SUBRANGES).map((range) => {
      const count = Attribute.of(range, ATTRIBUTE.count);
      const limit = count ?? Attribute.of(range, ATTRIBUTE.upperBound);
      if (!limit) return {};
      if (limit.form !== "signed" && limit.form !== "unsigned") return { bound: this.file.idOf(range) };
      const value = BigInt.asIntN(64, limit.constant() ?? 0n);
      const length = count ? value : value + 1n - (range.constant(ATTRIBUTE.lowerBound) ?? 0n);
      return { length: Math.max(0, Number(length)) };
    });
  }

  /** `inner` is what C's declarator has so far, around the place of the name. */
  private spell(entry: Entry | undefined, inner: string): string {
    const around = (name: string): string => (inner ? `${name} ${inner}` : name);
    if (!entry) return around("void");
    if (++this.spelled > MOST_SPELLED) return around("?");
    const { tag, name } = entry;
    const language = this.names.languageOf(entry);
    const keyword = KEYWORDS[tag];
    if (keyword && !name) return around(`${keyword} {...}`);
    if (keyword && language === "c") return around(`${keyword} ${name}`);
    if (keyword || tag === TAG.typedef) return around(this.names.qualified(entry));
    if (name) return around(name);
    const target = typeEntryOf(entry);
    const qualifier = QUALIFIERS[tag];
    if (qualifier) {
      if (target && target.tag in POINTERS) return this.spell(target, ` ${around(qualifier)}`);
      const rest = this.spell(target, inner);
      return rest.startsWith(`${qualifier} `) ? rest : `${qualifier} ${rest}`;
    }
    if (tag === TAG.array) {
      const lengths = this.dimensions(entry).map(({ length }) => length ?? "");
      if (language === "rust") return around(`[${this.spell(target, "")}; ${lengths[0]}]`);
      return this.spell(target, inner + lengths.map((length) => `[${length}]`).join(""));
    }
    if (tag === TAG.functionType) {
      const parameters = entry
        .children(PARAMETERS)
        .map((one) => (one.tag === TAG.ellipsis ? "..." : this.spell(typeEntryOf(one), "")));
      return this.spell(target, `${inner}(${parameters.join(", ")})`);
    }
    const owner = tag === TAG.memberPointer && entry.reference(ATTRIBUTE.containingType);
    const mark = owner ? `${this.spell(owner, "")}::*` : POINTERS[tag];
    if (!mark) return around("?");
    const bindsTighter = target?.tag === TAG.array || target?.tag === TAG.functionType;
    return this.spell(target, bindsTighter ? `(${mark}${inner})` : mark + inner);
  }

  private layOut(type: Entry): Layout {
    const layout: Layout = { members: [], bases: [], templateArguments: [], enumerators: [] };
    for (const entry of type.children(CONTENTS)) {
      const { tag } = entry;
      if (tag === TAG.member) {
        if (!entry.has(ATTRIBUTE.declaration)) layout.members.push(this.member(entry));
      } else if (tag === TAG.inheritance) layout.bases.push({ type: this.idOfType(entry), ...this.placeOf(entry) });
      else if (tag === TAG.enumerator)
        layout.enumerators.push({ name: entry.name, value: constantOf(entry, ATTRIBUTE.constantValue) ?? 0n });
      else if (tag === TAG.variantPart) layout.variants = this.variants(entry);
      else {
        for (const one of tag === TAG.templatePack ? entry.children(TEMPLATE_ARGUMENTS) : [entry]) {
          const value = constantOf(one, ATTRIBUTE.constantValue);
          layout.templateArguments.push({ name: entry.name, type: this.idOfType(one), value });
        }
      }
    }
    return layout;
  }

  private variants(part: Entry): Layout["variants"] {
    const discriminant = part.reference(ATTRIBUTE.discriminant);
    const cases = part.children(VARIANTS).flatMap((variant) => {
      const value = constantOf(variant, ATTRIBUTE.discriminantValue);
      return variant.children(MEMBERS).map((member) => ({ value, member: this.member(member) }));
    });
    return { discriminant: discriminant && this.member(discriminant), cases };
  }

  private placeOf(member: Entry): { offset: number; isVirtual: boolean } {
    const attribute = Attribute.of(member, ATTRIBUTE.memberLocation);
    if (attribute?.form !== "bytes") return { offset: Number(attribute?.constant() ?? 0n), isVirtual: false };
    const steps = new LocationReader(this.file, 0).expression(attribute);
    if (steps.length === 1 && steps[0]?.code === OP.plusConstant)
      return { offset: Number(steps[0].first), isVirtual: false };
    if (steps.map(({ code }) => code).join() === VIRTUAL_BASE)
      return { offset: -Number(steps[2]?.first), isVirtual: true };
    throw new Error("a member's place is given in a way that is not known");
  }

  private member(entry: Entry): MemberRecord {
    const member = { name: nameOf(entry), type: this.idOfType(entry), offset: this.placeOf(entry).offset };
    const size = entry.number(ATTRIBUTE.bitSize);
    if (!size) return member;
    // Before DWARF 4, and in gcc's DWARF 4, bits count from the top of the storage unit.
    const fromTop = entry.constant(ATTRIBUTE.oldBitOffset);
    const start =
      fromTop === undefined
        ? 8 * member.offset + (entry.number(ATTRIBUTE.bitOffset) ?? 0)
        : 8 * (member.offset + (entry.number(ATTRIBUTE.size) ?? 0)) - Number(fromTop) - size;
    return { ...member, offset: Math.floor(start / 8), bits: { shift: start & 7, size: Math.min(size, 128) } };
  }
}
