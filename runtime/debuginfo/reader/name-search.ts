// Finds the entries that a name means at some place in the code.

import { LRUCache } from "lru-cache";
import type { Entry } from "../../../native/libdw/libdw-entry";
import type { DwarfFile } from "../../../native/libdw/libdw-file";
import type { NameQuery } from "../records";
import { scopesAt } from "./blocks";
import { declarationOf, TAG } from "./entries";
import { ANONYMOUS, NameIndex, type Names, normalName, splitName } from "./names";
import type { Unit } from "./unit";

export class NameSearch {
  private readonly unitIndexes = new LRUCache<number, NameIndex>({ max: 16 });
  private moduleIndex: NameIndex | undefined;

  constructor(
    private readonly file: DwarfFile,
    private readonly names: Names,
    private readonly unitAt: (address: number) => Unit | undefined,
  ) {}

  /** From an address: its blocks, then its unit and the module, each from the function's own namespace outwards. */
  find({ name, address, inlined = 0 }: NameQuery, tags: ReadonlySet<number>): Entry[] {
    const parts = splitName(name);
    const last = parts.pop() ?? "";
    const isAbsolute = parts[0] === "";
    const unit = address === undefined ? undefined : this.unitAt(address);
    const code = address === undefined || isAbsolute ? undefined : unit?.functionAt(address);
    const blocks = (code && address !== undefined && scopesAt(code.entry, address)[inlined]) || [];
    const among = (index: NameIndex): Entry[] => [...index.find(last)].filter(({ tag }) => tags.has(tag));
    for (const block of parts.length === 0 ? blocks : []) {
      const found = among(new NameIndex(this.file, [block, declarationOf(block)])).filter(
        ({ tag }) => tag !== TAG.variable,
      );
      if (found.length > 0) return found.slice(0, 1);
    }
    // Inline and anonymous namespaces need not be written.
    const plain = (path: readonly string[]): string =>
      path
        .filter((part) => part !== ANONYMOUS && !/^(__cxx11|__1|_V2|)$/.test(part))
        .map((part) => `${normalName(part)}::`)
        .join("");
    const pathsOf = (entries: Entry[]): Map<string, Entry[]> =>
      Map.groupBy(entries, (entry) => plain(this.names.pathOf(entry)));
    const owner = blocks.at(-1);
    const context = owner ? this.names.pathOf(owner) : [];
    // Rust puts what a function declares in a namespace of the function's name.
    if (owner && this.names.languageOf(owner) === "rust") context.push(owner.name.replace(/<.*/s, ""));
    const near = pathsOf(unit ? among(this.indexOf(unit.entry)) : []);
    let far: Map<string, Entry[]> | undefined;
    for (let length = context.length; length >= 0; length--) {
      const wanted = plain([...context.slice(0, length), ...parts]);
      const local = near.get(wanted);
      if (local) return local;
      this.moduleIndex ??= new NameIndex(this.file, [...this.file.units(), ...this.file.units("shared")]);
      far ??= pathsOf(among(this.moduleIndex));
      const found = far.get(wanted);
      if (found) return found;
    }
    // As after `using namespace`.
    const ending = `::${plain(parts)}`;
    return isAbsolute ? [] : [...(far ?? [])].flatMap(([path, entries]) => (path.endsWith(ending) ? entries : []));
  }

  private indexOf(unit: Entry): NameIndex {
    const index = this.unitIndexes.get(unit.key) ?? new NameIndex(this.file, [unit]);
    this.unitIndexes.set(unit.key, index);
    return index;
  }
}
