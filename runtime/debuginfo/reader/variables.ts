import { Attribute } from "../../../native/libdw/libdw-attribute";
import type { Entry } from "../../../native/libdw/libdw-entry";
import type { DwarfFile } from "../../../native/libdw/libdw-file";
import { messageOf } from "../../support/errors";
import {
  type CallRecord,
  type EntryId,
  type Facts,
  type FunctionRecord,
  type Layout,
  type Location,
  type Lookups,
  type NameQuery,
  OP,
  type Owner,
  type Query,
  type TypeRecord,
  type VariableRecord,
} from "../records";
import { BLOCKS, hasCode, MOST_NESTING, ownVariables, PLAIN_BLOCKS, scopesAt, VARIABLES, variablesOf } from "./blocks";
import { CallSites } from "./call-sites";
import { ATTRIBUTE, declarationOf, MOST_REFERENCES, TAG } from "./entries";
import { constantLocation, integerTypeOf, LocationReader, step } from "./locations";
import { NameSearch } from "./name-search";
import { Names, TYPE_TAGS, VALUE_TAGS } from "./names";
import { nameOf, TypeReader } from "./types";
import { prologueEnd, type Unit } from "./unit";

const ANY_TYPE = new Set<number>([...TYPE_TAGS, TAG.namespace, TAG.importedUnit, TAG.pointer]);
/** Layouts that are sent before they are asked for, with one answer. */
const MOST_UNASKED = 2000;

const isStatic = (location: Location): boolean =>
  location.at(-1)?.code === OP.threadLocal || (location.length === 1 && location[0]?.code === OP.address);

export class VariableReader implements Lookups {
  private readonly names: Names;
  private readonly types: TypeReader;
  private readonly search: NameSearch;
  private readonly calls: CallSites;
  private vtables: Map<number, EntryId[]> | undefined;
  private sent = { types: new Map<EntryId, TypeRecord>(), layouts: new Map<EntryId, Layout>() };

  constructor(
    private readonly file: DwarfFile,
    private readonly unitAt: (address: number) => Unit | undefined,
  ) {
    this.names = new Names(file);
    this.types = new TypeReader(file, this.names);
    this.search = new NameSearch(file, this.names, unitAt);
    this.calls = new CallSites(file, unitAt);
  }

  answer(queries: readonly Query[]): Facts {
    this.sent = { types: new Map(), layouts: new Map() };
    const answers = queries.map(([kind, query]) => {
      try {
        return { value: this[kind](query as never) };
      } catch (error) {
        return { failure: messageOf(error) };
      }
    });
    return { answers, ...this.sent };
  }

  function(address: number): FunctionRecord | "split" | undefined {
    const unit = this.unitAt(address);
    if (unit?.entry.tag === TAG.skeletonUnit || unit?.entry.has(ATTRIBUTE.oldSplitFile)) return "split";
    const code = unit?.functionAt(address);
    const body = code?.ranges[0];
    if (!unit || !code || !body) return undefined;
    const locations = new LocationReader(this.file, address);
    const parameters = address === body[0] ? ownVariables(code.entry).filter(({ tag }) => tag === TAG.parameter) : [];
    const isSpilled = (one: Entry): boolean =>
      Attribute.of(one, ATTRIBUTE.location)?.form === "bytes" && locations.ofVariable(one)[0]?.code === OP.frameBase;
    const typeOf = (entry: Entry): EntryId => {
      const id = this.types.idOfType(entry);
      this.send(id, false);
      return id;
    };
    const signature =
      parameters.length > 0 && parameters.every(isSpilled)
        ? { result: typeOf(code.entry), parameters: parameters.map(typeOf) }
        : undefined;
    const scopes = scopesAt(code.entry, address).map((blocks) => {
      const entries = blocks.flatMap((block) => [
        block,
        ...block.children(PLAIN_BLOCKS).filter((inner) => !hasCode(inner) && !inner.has(ATTRIBUTE.abstractOrigin)),
      ]);
      const all = entries
        .flatMap((block) => variablesOf(block))
        .flatMap((entry) => this.local(entry, locations, parameters));
      return { variables: all.toSorted((a, b) => Number(b.kind === "argument") - Number(a.kind === "argument")) };
    });
    const result = this.types.idOfType(code.entry);
    this.send(result, false);
    return {
      result,
      hasUnnamedParameter: variablesOf(code.entry).some(({ tag, name }) => tag === TAG.parameter && !name),
      entry: body[0],
      prologueEnd: prologueEnd(unit.table, body),
      language: this.names.languageOf(code.entry),
      frameBase: locations.expression(Attribute.of(code.entry, ATTRIBUTE.frameBase)),
      scopes,
      signature,
      hasTypes: scopes.some(({ variables }) => variables.length > 0) || unit.entry.children(ANY_TYPE).length > 0,
    };
  }

  owners(address: number): Owner[] {
    const code = this.unitAt(address)?.functionAt(address);
    if (!code) return [];
    const ownerOf = (entry: Entry): Owner => ({
      name: entry.name,
      file: entry.inherited(ATTRIBUTE.file),
      line: entry.inherited(ATTRIBUTE.line),
    });
    const present = scopesAt(code.entry, address).flatMap((blocks) => blocks.at(-1) ?? []);
    const within = (parent: Entry, depth: number): Entry[] =>
      depth < MOST_NESTING ? parent.children(BLOCKS).flatMap((block) => [block, ...within(block, depth + 1)]) : [];
    const locations = new LocationReader(this.file, address);
    const others = new Map<number, Owner>();
    for (const entry of within(code.entry, 0)) {
      if (entry.tag !== TAG.inlined || present.some(({ key }) => key === entry.key)) continue;
      const { key } = declarationOf(entry);
      if (entry.entryAddress() === address) {
        others.set(key, {
          ...ownerOf(entry),
          variables: variablesOf(entry).flatMap((one) => this.local(one, locations, [])),
        });
      } else if (!others.has(key)) others.set(key, ownerOf(entry));
    }
    return [...present.map(ownerOf), ...others.values()];
  }

  variable(query: NameQuery): VariableRecord[] {
    const locations = new LocationReader(this.file, query.address ?? 0);
    const found = this.search.find(query, VALUE_TAGS).map((entry): VariableRecord => {
      const name = this.names.qualified(entry);
      const owner = entry.tag === TAG.enumerator && this.names.parentsOf(entry).at(-1);
      if (owner) {
        const location = constantLocation(Attribute.of(entry, ATTRIBUTE.constantValue)?.constant() ?? 0n);
        return { name, kind: "enumerator", type: this.file.idOf(owner), location };
      }
      const kind = entry.inherited(ATTRIBUTE.external) ? "global" : "static";
      return { name, kind, type: this.types.idOfType(entry), location: locations.ofVariable(entry) };
    });
    // Every unit that includes a header repeats its constants, and the linker leaves discarded copies at 0.
    const placed = found.filter(
      ({ location }) => location.length > 0 && !(location[0]?.code === OP.address && location[0].first === 0n),
    );
    const globals = placed.filter(({ kind }) => kind === "global");
    const best =
      [globals, placed].find((some) => some.length > 0) ?? found.slice(0, 1).map((one) => ({ ...one, location: [] }));
    const distinct = Map.groupBy(best, ({ location }) =>
      location.map(({ code, first, bytes }) => `${code} ${first} ${bytes}`).join(),
    );
    const chosen = [...distinct.values()].flatMap((same) => same.slice(0, 1));
    for (const { type } of chosen) this.send(type, true);
    return chosen;
  }

  type(query: NameQuery): EntryId[] {
    const [, keyword, name = ""] = /^(?:(struct|class|union|enum) +)?(.*)$/s.exec(query.name.trim()) ?? [];
    const tags = keyword ? new Set([...TYPE_TAGS].filter((tag) => tag !== TAG.typedef && tag !== TAG.base)) : TYPE_TAGS;
    const found = this.search.find({ ...query, name }, tags);
    const typedefs = found.filter(({ tag }) => tag === TAG.typedef);
    const distinct = Map.groupBy(typedefs.length > 0 ? typedefs : found, (entry) =>
      this.outline(this.file.idOf(entry)),
    );
    const ids = [...distinct.values()].flatMap(([first]) => (first ? this.file.idOf(first) : []));
    for (const id of ids) this.send(id, true);
    return ids;
  }

  vtable(address: number): EntryId | undefined {
    this.vtables ??= this.findVtables();
    const types = this.vtables.get(address) ?? [];
    // The compiler merges equal vtables, also of different types.
    const [first] = new Set(types.map((id) => this.types.record(id).spelling)).size === 1 ? types : [];
    if (first !== undefined) this.send(first, true);
    return first;
  }

  layout(type: EntryId): undefined {
    this.sendLayout(type, 0);
  }

  length({ bound, address }: { readonly bound: EntryId; readonly address: number }): Location {
    const range = this.file.entryWithId(bound);
    const count = range && Attribute.of(range, ATTRIBUTE.count);
    const limit = count ?? (range && Attribute.of(range, ATTRIBUTE.upperBound));
    const locations = new LocationReader(this.file, address);
    const variable = limit?.form === "reference" && limit.reference();
    const steps = variable
      ? [{ ...step(OP.variableValue), inner: locations.ofVariable(variable), type: integerTypeOf(variable) }]
      : locations.expression(limit);
    return count || steps.length === 0 ? steps : [...steps, step(OP.plusConstant, 1n)];
  }

  call(returnAddress: number): CallRecord | undefined {
    return this.calls.call(returnAddress);
  }

  tailCalls(entry: number): CallRecord[] | undefined {
    return this.calls.tailCalls(entry);
  }

  private findVtables(): Map<number, EntryId[]> {
    const found = new Map<number, EntryId[]>();
    const locations = new LocationReader(this.file, 0);
    for (const unit of this.file.units()) {
      for (const entry of this.names.languageOf(unit) === "rust" ? unit.children(VARIABLES) : []) {
        const type =
          entry.name.endsWith("{vtable}") && entry.reference(ATTRIBUTE.type)?.reference(ATTRIBUTE.containingType);
        const [place] = type ? locations.ofVariable(entry) : [];
        if (!type || place?.code !== OP.address) continue;
        found.getOrInsert(Number(place.first), []).push(this.file.idOf(type));
      }
    }
    return found;
  }

  private local(entry: Entry, locations: LocationReader, parameters: readonly Entry[]): VariableRecord[] {
    const name = nameOf(entry);
    // A declaration is an `extern` inside a function.
    if (
      !name ||
      entry.has(ATTRIBUTE.declaration) ||
      entry.reference(ATTRIBUTE.abstractOrigin)?.has(ATTRIBUTE.declaration)
    )
      return [];
    const [type, location] = [this.types.idOfType(entry), locations.ofVariable(entry)];
    if (type === 0) return [];
    this.send(type, location.length > 0);
    const kind = entry.tag === TAG.parameter ? "argument" : isStatic(location) ? "static" : "local";
    const isFixed = Attribute.of(entry, ATTRIBUTE.location)?.form === "bytes";
    const position = parameters.findIndex(({ key }) => key === entry.key);
    return [
      {
        name,
        kind,
        type,
        location,
        isFixed,
        line: entry.inherited(ATTRIBUTE.line),
        position: position < 0 ? undefined : position,
      },
    ];
  }

  /** Equal for the copies of one type that each unit has. */
  private outline(start: EntryId): string {
    let [id, record] = [start, this.types.record(start)];
    for (let hops = 0; record.kind === "alias" && record.target !== 0 && hops < MOST_REFERENCES; hops++) {
      id = record.target;
      record = this.types.record(id);
    }
    const isNamed = id !== start && record.name !== "";
    if (isNamed) return record.name;
    const members =
      record.kind === "struct" ? this.types.layout(id).members.map(({ name, offset }) => `${name} ${offset}`) : [];
    return `${record.name} ${record.size} ${members}`;
  }

  /** `isHeld` says that a value of the type is at hand, so that its members will be wanted too. */
  private send(first: EntryId, isHeld: boolean, depth = 0): void {
    for (let [id, hops, wanted] = [first, 0, isHeld]; id !== 0 && hops < MOST_NESTING; hops++) {
      const record = this.types.record(id);
      this.sent.types.set(id, record);
      const hasLayout = record.kind === "struct" || record.kind === "union" || record.kind === "enum";
      if (hasLayout && wanted && this.sent.layouts.size < MOST_UNASKED) this.sendLayout(id, depth);
      wanted &&= record.kind !== "pointer" || record.isReference;
      id = "target" in record ? record.target : 0;
    }
  }

  private sendLayout(id: EntryId, depth: number): void {
    if (this.sent.layouts.has(id) || depth > MOST_REFERENCES) return;
    const layout = this.types.layout(id);
    this.sent.layouts.set(id, layout);
    const { members, bases, variants, templateArguments } = layout;
    const alternatives = variants?.cases.map(({ member }) => member) ?? [];
    for (const { type } of [...members, ...bases, ...alternatives]) this.send(type, true, depth + 1);
    for (const { type } of templateArguments) this.send(type, false);
    this.send(variants?.discriminant?.type ?? 0, false);
  }
}
