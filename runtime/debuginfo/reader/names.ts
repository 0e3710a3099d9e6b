// Qualified names of entries, and the types, variables and enumerators that have a name.
import type { Entry } from "../../../native/libdw/libdw-entry";
import type { DwarfFile } from "../../../native/libdw/libdw-file";
import { countLeading } from "../../support/collections";
import type { EntryId, Language } from "../records";
import { ATTRIBUTE, declarationOf, isInC, LANGUAGES, MAY_HOLD_FUNCTIONS, TAG } from "./entries";

export const ANONYMOUS = "(anonymous namespace)";
export const RECORD_TAGS = new Set<number>([TAG.structure, TAG.class, TAG.union]);
export const TYPE_TAGS = new Set<number>([...RECORD_TAGS, TAG.enumeration, TAG.typedef, TAG.base]);
export const VALUE_TAGS = new Set<number>([TAG.variable, TAG.constant, TAG.enumerator, TAG.member]);
const MOST_NESTING = 64;

/** `a::b<c::d>::e` gives `a`, `b<c::d>` and `e`. */
export function splitName(name: string): string[] {
  const parts: string[] = [];
  let [start, depth] = [0, 0];
  for (const { 0: token, index } of name.matchAll(/::|->|[<>()[\]{}]/g)) {
    if (token.length === 1) depth += "<([{".includes(token) ? 1 : -1;
    else if (token === "::" && depth === 0) {
      parts.push(name.slice(start, index));
      start = index + 2;
    }
  }
  return [...parts, name.slice(start)];
}

/** Moves each template argument's leading `const` behind its type, where a demangler puts it. */
function withConstBehind(name: string): string {
  const isPending = [false];
  return name.replace(/(?<=[<,(] ?)const |[<>(),*&[]/g, (token) => {
    if (token === "<" || token === "(") isPending.push(false);
    else if (token === "const ") {
      isPending.splice(-1, 1, true);
      return "";
    } else {
      const was = ">)".includes(token) ? isPending.pop() : isPending.splice(-1, 1, false)[0];
      if (was) return ` const${token}`;
    }
    return token;
  });
}

/** Compilers and demanglers differ in the spaces of `a<b<c> >`, and in how they write `a<long int, 3ul, const b>`. */
export function normalName(name: string): string {
  const spelled = name.includes("<")
    ? (name.includes("const ") ? withConstBehind(name) : name).replace(
        /\b(long long|long|short)( unsigned)? int\b|\b(\d+)[uUlL]+\b/g,
        (_, width?: string, unsigned?: string, digits?: string) => digits ?? `${unsigned ? "unsigned " : ""}${width}`,
      )
    : name;
  return spelled.includes(" ") ? spelled.replace(/ (?!\w)|(?<!\w) /g, "") : spelled;
}

/** The named entries of some units, by the last part of their names. */
export class NameIndex {
  private readonly byName = new Map<string, EntryId[]>();
  private readonly seen = new Set<number>();

  constructor(
    private readonly file: DwarfFile,
    roots: Iterable<Entry>,
  ) {
    for (const root of roots) this.addRoot(root, 0);
  }

  *find(name: string): Generator<Entry> {
    for (const id of this.byName.get(normalName(name)) ?? []) {
      const entry = this.file.entryWithId(id);
      if (entry) yield entry;
    }
  }

  private addRoot(root: Entry, depth: number): void {
    if (this.seen.has(root.key)) return;
    this.seen.add(root.key);
    this.addChildren(root, depth, this.file.idsNear(root));
  }

  private addChildren(parent: Entry, depth: number, idOf: (entry: Entry) => EntryId): void {
    if (depth > MOST_NESTING) return;
    parent.visitChildren(depth, (entry, tag) => {
      if (tag === TAG.importedUnit) {
        const unit = entry.reference(ATTRIBUTE.import);
        return unit && this.addRoot(unit, depth + 1);
      }
      if (tag === TAG.namespace || tag === TAG.enumeration || RECORD_TAGS.has(tag))
        this.addChildren(entry, depth + 1, idOf);
      if (!TYPE_TAGS.has(tag) && !VALUE_TAGS.has(tag)) return;
      const isDeclared = tag === TAG.member || entry.has(ATTRIBUTE.declaration);
      if (isDeclared && !entry.has(ATTRIBUTE.constantValue)) return;
      const name = normalName(entry.name);
      const known = this.byName.get(name);
      if (known) known.push(idOf(entry));
      else if (name) this.byName.set(name, [idOf(entry)]);
    });
  }
}

export class Names {
  private readonly owners = new Map<number, Entry[]>();
  private readonly languages = new Map<number, Language | undefined>();

  constructor(private readonly file: DwarfFile) {}

  languageOf(entry: Entry): Language | undefined {
    const { unit } = entry;
    if (!unit) return undefined;
    if (!this.languages.has(unit.key)) {
      const code = unit.number(ATTRIBUTE.language) ?? this.usualLanguage();
      const found = (["c", "c++", "rust"] as const).find((language) => LANGUAGES[language].includes(code));
      this.languages.set(unit.key, found);
    }
    return this.languages.get(unit.key);
  }

  /** Outermost first. Entries do not point to their parents, but each lies between its parent and that one's sibling. */
  parentsOf(entry: Entry): Entry[] {
    const { key } = entry;
    const parents: Entry[] = [];
    for (let parent = entry.unit; parent && parents.length < MOST_NESTING; ) {
      const children: Entry[] = this.owners.get(parent.key) ?? parent.children(MAY_HOLD_FUNCTIONS);
      this.owners.set(parent.key, children);
      parent = children[countLeading(children.length, (index) => (children[index]?.key ?? 0) < key) - 1];
      if (!parent || parent.end <= key) break;
      parents.push(parent);
    }
    return parents;
  }

  /** The namespaces and classes around it. What a function declares has none. */
  pathOf(entry: Entry, depth = 0): string[] {
    if (depth > MOST_NESTING || isInC(entry)) return [];
    let parent = this.parentsOf(declarationOf(entry)).at(-1);
    if (!parent || parent.tag === TAG.function || parent.tag === TAG.block) return [];
    parent = parent.reference(ATTRIBUTE.signature) ?? parent;
    const outer = this.pathOf(parent, depth + 1);
    const isOpen = parent.tag === TAG.enumeration && !parent.has(ATTRIBUTE.enumClass);
    const name = parent.name || (parent.tag === TAG.namespace ? ANONYMOUS : "");
    return name && !isOpen ? [...outer, name] : outer;
  }

  qualified(entry: Entry): string {
    const { name } = entry;
    return name && [...this.pathOf(entry), name].join("::");
  }

  /** For the partial units that dwz makes, which do not say. */
  private usualLanguage(): number {
    for (const unit of this.file.units()) {
      const code = unit.number(ATTRIBUTE.language) ?? 0;
      if (Object.values(LANGUAGES).flat().includes(code)) return code;
    }
    return 0;
  }
}
