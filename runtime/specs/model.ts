// The one description of the tools that every emitter reads.

import type {
  Backend,
  Choice,
  Effect,
  FieldType,
  Gate,
  Platform,
  PluginBackend,
  TargetKind,
  Workflow,
} from "../contract";
import type { FieldSpec, GateDocs, LuaSpec } from "./format";

export interface Field {
  readonly type: FieldType;
  readonly doc?: string;
  readonly optional?: boolean;
  readonly default?: unknown;
  readonly min?: number;
  readonly max?: number;
  readonly values?: readonly string[];
  readonly of?: Field;
  readonly fields?: Fields;
  /** The shared type that this is, with its bounds unchanged. */
  readonly shared?: string;
  /** Why the paths in this argument need not lie under --root. */
  readonly outsideRoot?: string;
  readonly redactBy?: string;
  readonly redact?: "options" | "environment";
}

export type Fields = Readonly<Record<string, Field>>;

interface Example {
  readonly doc?: string;
  readonly call: Record<string, unknown>;
  readonly expect?: Record<string, unknown>;
  /** The code of the error that the call gives. */
  readonly fails?: string;
}

export interface ToolModel {
  readonly file: string;
  readonly name: string;
  readonly toolset: string;
  readonly summary: string;
  readonly description?: string;
  readonly effect: Effect;
  readonly baseEffect: Effect;
  readonly timeout: string;
  readonly timeoutMs: number;
  readonly gates: readonly Gate[];
  readonly platforms: readonly Platform[];
  readonly targets: readonly TargetKind[];
  readonly needsSession: boolean;
  /** Declared and implied arguments. */
  readonly input: Fields;
  readonly choices: readonly Choice[];
  /** What the backend returns, besides rows. */
  readonly output: Fields;
  readonly row?: Fields;
  /** What the caller gets: `output`, with the rows and whatever else the pipeline adds. */
  readonly reply: Fields;
  readonly backend: Backend;
  readonly examples: readonly Example[];
}

export interface PluginModel {
  readonly name: string;
  /** Whether memory_run_plugin takes its name. */
  readonly isShort: boolean;
  /** The parameters of the builtin plugin of this name, if there is one. */
  readonly builtinInput?: Fields;
  readonly summary: string;
  readonly input: Fields;
  readonly row: Fields;
  readonly backend: PluginBackend;
}

export interface CatalogueEntry {
  readonly plugin: string;
  readonly options: readonly string[];
  readonly columns: readonly string[];
}

/** The plugins that a route may name. */
export type Catalogue = Readonly<Record<"builtin" | "vol3", ReadonlyMap<string, CatalogueEntry>>>;

export interface Toolset {
  readonly enabled: "always" | "default" | "optional";
  readonly summary: string;
}

export interface Limit {
  /** As written in the spec, with its unit. */
  readonly text: string;
  readonly value: number;
  readonly doc: string;
}

export interface Model {
  /** What else a spec may name, which the binary needs for those of its user. */
  readonly shared: {
    readonly types: readonly (readonly [string, FieldSpec])[];
    readonly gateDocs: GateDocs;
    readonly catalogue: Catalogue;
  };
  readonly tools: readonly ToolModel[];
  readonly plugins: readonly PluginModel[];
  readonly shortPlugins: readonly PluginModel[];
  readonly toolsets: Readonly<Record<string, Toolset>>;
  readonly errors: Readonly<Record<string, string>>;
  readonly limits: Readonly<Record<string, Limit>>;
  readonly lua: LuaSpec;
  readonly prompts: readonly Workflow[];
}

interface NestedField {
  /** `*` stands for each item of a list or map. */
  readonly path: readonly string[];
  readonly field: Field;
}

export const membersOf = (field: Field): Fields => (field.of ? { "*": field.of } : (field.fields ?? {}));

export function* walkFields(fields: Fields, parent: readonly string[] = []): Generator<NestedField> {
  for (const [name, field] of Object.entries(fields)) {
    const path = [...parent, name];
    yield { path, field };
    yield* walkFields(membersOf(field), path);
  }
}

/** Every path among the arguments, at any depth, that neither it nor a field around it excepts from --root. */
export const confinedPaths = (fields: Fields): string[][] =>
  Object.entries(fields).flatMap(([name, field]) => {
    if (field.outsideRoot) return [];
    const inner = field.type === "path" ? [[]] : confinedPaths(membersOf(field));
    return inner.map((path) => [name, ...path]);
  });

export const isRequired = (field: Field): boolean => !field.optional && field.default === undefined;

export function mapValues<From, To>(
  record: Readonly<Record<string, From>>,
  convert: (value: From, name: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value, name)]));
}
