// What is known of one module's types and variables. The reader answers later, and types are used at once; so code that
// needs what has not come yet is stopped by `NotLoaded`, and runs again when it has.
import type { Arch } from "../../arch/arch";
import { once } from "../../contract";
import { type Member, pointerTo, type Type, VOID } from "../../memory/types";
import { ToolError } from "../../support/errors";
import type { Dimension, EntryId, Facts, Layout, Lookup, Lookups, MemberRecord, Query, TypeRecord } from "../records";

/** Catch it only to go on and find what else is needed: the run's result is thrown away. */
export class NotLoaded extends Error {}
const NOT_LOADED = new NotLoaded("Debug information was used outside settle");

export class DamagedDebugInfo extends ToolError {
  constructor(why: string) {
    super("malformed", why, "Get a sound copy of the file that holds it");
  }
}

/** Gives the length of a variable-length array in one frame. */
export type Lengths = (bound: EntryId) => number;

interface TypeContext {
  readonly longDouble?: Arch["longDouble"];
  readonly pointerSize: number;
  /** The struct, union or enum of a name, if all its definitions agree. */
  definition(name: string): Type | undefined;
}

/** What has been loaded, as plain data for another process. */
export interface SavedFacts {
  readonly name: string;
  readonly bias: bigint;
  readonly answers: ReadonlyMap<string, unknown>;
  readonly records: ReadonlyMap<EntryId, TypeRecord>;
  readonly layouts: ReadonlyMap<EntryId, Layout>;
}

const MOST_LINKS = 64;

export class ModuleFacts {
  /** What was asked for and is not here. */
  readonly wanted = new Map<string, Query>();
  misses = 0;
  private readonly answers = new Map<string, unknown>();
  private readonly records = new Map<EntryId, TypeRecord>();
  private readonly layouts = new Map<EntryId, Layout>();
  private readonly types = new Map<EntryId, Type>();

  constructor(
    readonly name: string,
    /** What to add to a linked address. */
    readonly bias: bigint,
    private readonly context: TypeContext,
  ) {}

  static restore({ name, bias, answers, records, layouts }: SavedFacts, context: TypeContext): ModuleFacts {
    const facts = new ModuleFacts(name, bias, context);
    for (const [key, answer] of answers) facts.answers.set(key, answer);
    facts.add({ answers: [], types: records, layouts });
    return facts;
  }

  /** Without the functions, which are large, and the failures. */
  save(): SavedFacts {
    const { name, bias, records, layouts } = this;
    const kept = [...this.answers].filter(
      ([key, answer]) => !/^(function|owners) /.test(key) && !(answer instanceof ToolError),
    );
    return { name, bias, answers: new Map(kept), records, layouts };
  }

  get<Kind extends Lookup>(kind: Kind, query: Parameters<Lookups[Kind]>[0]): ReturnType<Lookups[Kind]> {
    const key = `${kind} ${JSON.stringify(query)}`;
    const answer = this.answers.get(key);
    if (answer instanceof ToolError) throw answer;
    if (this.answers.has(key)) return answer as ReturnType<Lookups[Kind]>;
    this.wanted.set(key, [kind, query] as Query);
    this.misses++;
    throw NOT_LOADED;
  }

  /** Takes the answers to `wanted`, or why there are none. */
  add(facts: Facts | ToolError): void {
    for (const [index, key] of [...this.wanted.keys()].entries()) {
      const { value, failure } = facts instanceof ToolError ? { value: facts } : (facts.answers[index] ?? {});
      this.answers.set(key, failure === undefined ? value : this.damaged(failure));
    }
    this.wanted.clear();
    if (facts instanceof ToolError) return;
    for (const [id, record] of facts.types) this.records.set(id, record);
    for (const [id, layout] of facts.layouts) this.layouts.set(id, layout);
  }

  /** Of an id that some answer has named. */
  type(id: EntryId, lengths?: Lengths): Type {
    return this.build(id, 0, true, lengths);
  }

  spelling(id: EntryId): string {
    return this.records.get(id)?.spelling ?? "void";
  }

  private build(id: EntryId, links: number, isWhole: boolean, lengths?: Lengths): Type {
    if (id === 0) return VOID;
    const sizes = lengths && this.hasBound(id) ? lengths : undefined;
    const known = sizes ? undefined : this.types.get(id);
    if (known) return known;
    const record = this.records.get(id);
    if (!record || links > MOST_LINKS) throw this.damaged("a type is defined by itself");
    const type = this.convert(id, record, (target) => this.build(target, links + 1, isWhole, sizes), isWhole, sizes);
    const mayBeCompleted = !isWhole && (type.kind === "opaque" || type.kind === "array");
    if (!sizes && !mayBeCompleted) this.types.set(id, type);
    return type;
  }

  private hasBound(id: EntryId): boolean {
    for (let [record, links] = [this.records.get(id), 0]; record && "target" in record && links < MOST_LINKS; links++) {
      if (record.kind === "array" && record.dimensions.some(({ bound }) => bound !== undefined)) return true;
      record = this.records.get(record.target);
    }
    return false;
  }

  private convert(
    id: EntryId,
    record: TypeRecord,
    part: (id: EntryId) => Type,
    isWhole: boolean,
    lengths?: Lengths,
  ): Type {
    const { name, spelling, language, size = 0 } = record;
    const { pointerSize } = this.context;
    const common = { name, spelling, language, size };
    switch (record.kind) {
      case "alias": {
        const target = part(record.target);
        return { ...target, spelling, typedefName: name || target.typedefName };
      }
      case "integer":
        return { ...common, kind: "integer", signed: record.signed, isCharacter: record.isCharacter };
      case "float":
        return { ...common, kind: "float", isQuad: this.context.longDouble === "quad" };
      case "boolean":
      case "opaque":
        return { ...common, kind: record.kind };
      case "function":
        return { ...common, kind: "opaque", isFunction: true };
      case "declared":
        return { ...((isWhole && this.context.definition(name)) || { ...common, kind: "opaque" }), spelling };
      case "pointer":
        return {
          ...common,
          kind: "pointer",
          size: size || pointerSize,
          isReference: record.isReference,
          target: () => this.build(record.target, 0, true, lengths),
          declaredTarget: () => this.build(record.target, 0, false),
        };
      case "array":
        return { ...arrayOf(part(record.target), record.dimensions, lengths), spelling, language };
      case "enum": {
        const { signed } = record;
        const fit = (value: bigint): bigint => (signed ? BigInt.asIntN : BigInt.asUintN)(8 * Math.min(size, 16), value);
        const enumerators = once(() => this.layout(id).enumerators.map((one) => ({ ...one, value: fit(one.value) })));
        return { ...common, kind: "enum", signed, enumerators };
      }
      case "complex": {
        const half: Type = {
          kind: "float",
          name: name.replace(/^complex /, ""),
          size: Math.floor(size / 2),
          isQuad: this.context.longDouble === "quad",
        };
        return { ...common, ...pairOf(["real", half], ["imag", half]) };
      }
      case "member pointer": {
        const offset: Type = { kind: "integer", name: "ptrdiff_t", size: pointerSize, signed: true };
        const code = pointerTo(() => part(record.target), pointerSize);
        if (!record.isMethod) return { ...offset, spelling };
        return { ...common, size: 2 * pointerSize, ...pairOf(["ptr", code], ["adj", offset]) };
      }
      default:
        return { ...common, kind: record.kind, ...this.partsOf(id) };
    }
  }

  private partsOf(id: EntryId): Required<Omit<Extract<Type, { kind: "struct" | "union" }>, keyof Type>> {
    const typed = <Part extends { readonly type: EntryId }>(part: Part): Omit<Part, "type"> & { type(): Type } => ({
      ...part,
      type: () => this.type(part.type),
    });
    const member = (record: MemberRecord): Member => typed(record);
    return {
      members: once(() => this.layout(id).members.map(member)),
      bases: once(() => this.layout(id).bases.map(typed)),
      templateArguments: once(() => this.layout(id).templateArguments.map(typed)),
      variants: once(() => {
        const { variants } = this.layout(id);
        if (!variants) return undefined;
        const cases = variants.cases.map((one) => ({ value: one.value, member: member(one.member) }));
        return { discriminant: variants.discriminant && member(variants.discriminant), cases };
      }),
    };
  }

  private layout(id: EntryId): Layout {
    if (!this.layouts.has(id)) this.get("layout", id);
    const layout = this.layouts.get(id);
    if (!layout) throw this.damaged("a type's members are missing");
    return layout;
  }

  private damaged(why: string): ToolError {
    return new DamagedDebugInfo(`The debug information of ${this.name} could not be read: ${why}`);
  }
}

function pairOf(
  [first, one]: [string, Type],
  [second, other]: [string, Type],
): { kind: "struct"; members(): Member[] } {
  const members = [
    { name: first, offset: 0, type: () => one },
    { name: second, offset: one.size, type: () => other },
  ];
  return { kind: "struct", members: () => members };
}

function arrayOf(element: Type, dimensions: readonly Dimension[], lengths?: Lengths): Type {
  return (dimensions.length > 0 ? dimensions : [{}]).reduceRight<Type>((item, { length: fixed, bound }: Dimension) => {
    const length = fixed ?? (bound === undefined ? 0 : (lengths?.(bound) ?? 0));
    return {
      kind: "array",
      name: "",
      size: Math.min(length * item.size, Number.MAX_SAFE_INTEGER),
      length,
      item: () => item,
    };
  }, element);
}
