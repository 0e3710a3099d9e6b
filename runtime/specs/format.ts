// The spec format. YAML is read with the failsafe schema, so every scalar arrives here as text.
import { z } from "zod";
import { EFFECTS, parseInteger, TARGET_KINDS, type TargetKind } from "../contract";

const UNITS: Record<string, number> = {
  KiB: 2 ** 10,
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};

/** The value of `4096`, `0x1000`, `4KiB` or `10s`, in bytes or milliseconds. */
export function quantityOf(text: string): number {
  const [, digits = text, unit = ""] = /^(\d+) ?([KMG]iB|ms|[smh])$/.exec(text) ?? [];
  return Number(parseInteger(digits) ?? digits) * (UNITS[unit] ?? 1);
}

const QUANTITY = /^(-?\d+(\.\d+)?|0x[0-9a-f]+|\d+ ?([KMG]iB|ms|[smh]))$/;
const quantity = z
  .string()
  .regex(QUANTITY, "must be a number, or a size such as 1MiB")
  .meta({ type: ["number", "string"] });
const duration = z
  .string()
  .regex(/^[1-9]\d* ?(ms|[smh])$/, "must be a duration such as 500ms, 10s or 5m")
  // A timer that is set for much longer fires at once.
  .refine((text) => !(quantityOf(text) > 7 * 24 * 3_600_000), "must be at most 168h");
const flag = z
  .stringbool({ truthy: ["true"], falsy: ["false"], error: "must be true or false" })
  .meta({ type: "boolean" });
const prose = z.string().trim().min(1, "must not be empty");
const word = z.string().meta({ type: ["string", "number", "boolean"] });
const identifier = z
  .string()
  .regex(/^[a-z][a-z0-9_]*$/, "must be lower_snake_case")
  .max(40, "is over 40 characters, which some clients refuse");

const effect = z.enum(EFFECTS);
const gate = z.enum(["sensitive", "network"]);

export const fieldFormat = z.strictObject({
  type: z.string(),
  doc: prose.optional(),
  optional: flag.optional(),
  default: z.unknown().optional(),
  min: quantity.optional(),
  max: quantity.optional(),
  values: z.array(word).min(1).optional(),
  get of(): z.ZodOptional<z.ZodUnion<readonly [z.ZodString, typeof fieldFormat]>> {
    return z.union([z.string(), fieldFormat]).optional();
  },
  get fields(): z.ZodOptional<z.ZodRecord<z.ZodString, typeof fieldFormat>> {
    return z.record(identifier, fieldFormat).optional();
  },
  outside_root: prose.optional(),
  redact_by: z.string().optional(),
  redact: z.enum(["options", "environment"]).optional(),
});

const fields = z.record(identifier, fieldFormat);

const conditions = z.record(z.string(), word);
const cell = z.union([
  z.string(),
  z.strictObject({
    from: z.union([z.string(), z.array(z.string()).min(1)]),
    when: conditions.optional(),
    match: z.string().optional(),
    values: z.record(z.string(), word).optional(),
    add: quantity.transform(quantityOf).optional(),
  }),
]);
const route = z.strictObject({
  plugin: prose,
  options: z.record(z.string(), word).optional(),
  when: conditions.optional(),
  distinct: z.array(identifier).min(1).optional(),
  partial: z.strictObject({ when: conditions, why: prose }).optional(),
  columns: z.record(identifier, cell).optional(),
});
const routes = z.union([z.array(route).min(1), route]).optional();
const system = z.strictObject({
  builtin: routes,
  rust: routes,
  vol3: routes,
  unsupported: prose.optional(),
  if_empty: prose.optional(),
});
const systems = z.strictObject({ windows: system.optional(), linux: system.optional(), mac: system.optional() });

export const pluginFormat = systems.extend({
  name: identifier,
  short: flag.optional(),
  summary: prose,
  input: fields.optional(),
  rows: fields,
});

const exitCode = z
  .string()
  .regex(/^\d{1,10}$/, "must be an exit status, such as 1")
  .meta({ type: "integer" });

const backend = z.discriminatedUnion("kind", [
  z.strictObject({ kind: z.literal("handler") }),
  z.strictObject({
    kind: z.literal("command"),
    argv: z.array(z.union([word, z.strictObject({ when: identifier, add: z.array(word).min(1) })])).min(1),
    exit_codes: z.array(exitCode).min(1).optional(),
    parse: z.enum(["json", "jsonl", "lines"]).optional(),
    select: prose.optional(),
    match: z.string().min(1).optional(),
  }),
  z.strictObject({ kind: z.literal("lua"), script: z.string().regex(/\S/, "must not be empty") }),
  z.strictObject({ kind: z.literal("sql"), query: prose, results: z.record(identifier, z.string()).optional() }),
  systems.extend({
    kind: z.literal("plugin"),
    plugin: identifier.optional(),
    one_of: z.array(identifier).min(2).optional(),
  }),
]);

const example = z.strictObject({
  doc: prose.optional(),
  call: z.record(z.string(), z.unknown()),
  expect: z.record(z.string(), z.unknown()).optional(),
  fails: identifier.optional(),
});

/** By what they give, the alternatives: each an argument, or a list of those that go together. */
const choices = z.record(prose, z.array(z.union([identifier, z.array(identifier).min(2)])).min(2)).optional();

export const toolFormat = z.strictObject({
  name: identifier,
  toolset: identifier.optional(),
  summary: prose,
  description: prose.optional(),
  effect,
  base_effect: effect.optional(),
  timeout: duration,
  gates: z.array(gate).optional(),
  optional_gates: z.array(gate).optional(),
  platforms: z
    .array(z.enum(["linux", "windows"]))
    .min(1)
    .optional(),
  target: z
    .array(z.enum(Object.keys(TARGET_KINDS) as TargetKind[]))
    .min(1)
    .optional(),
  session: flag.optional(),
  input: fields.optional(),
  one_of: choices,
  at_most_one_of: choices,
  at_least_one_of: choices,
  output: fields.optional(),
  rows: fields.optional(),
  backend,
  examples: z.array(example).optional(),
});

export const promptFormat = z.strictObject({
  name: identifier,
  title: prose,
  summary: prose,
  arguments: z.record(
    identifier,
    z.strictObject({ doc: prose, optional: flag.optional(), with: identifier.optional() }),
  ),
  one_of: z.array(identifier).min(2).optional(),
  steps: z.array(z.strictObject({ text: prose, when: identifier.optional() })).min(1),
});

export const toolsetsFormat = z.record(
  identifier,
  z.strictObject({ enabled: z.enum(["always", "default", "optional"]), summary: prose }),
);
export const gatesFormat = z.strictObject({ write: prose, sensitive: prose, network: prose });
export const errorsFormat = z.record(identifier, prose);
export const limitsFormat = z.record(identifier, z.strictObject({ value: quantity, doc: prose }));
export const luaFormat = z.array(
  z.strictObject({ names: z.array(identifier).min(1), takes: z.string().optional(), doc: prose }),
);

export type LuaSpec = z.output<typeof luaFormat>;
export type PromptSpec = z.output<typeof promptFormat>;
export type FieldSpec = z.output<typeof fieldFormat>;
export type ToolSpec = z.output<typeof toolFormat>;
export type PluginSpec = z.output<typeof pluginFormat>;
export type SystemsSpec = z.output<typeof systems>;
export type SystemSpec = z.output<typeof system>;
export type RouteSpec = z.output<typeof route>;
export type CellSpec = z.output<typeof cell>;
export type GateDocs = z.output<typeof gatesFormat>;
