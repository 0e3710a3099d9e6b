// The JSON Schema that tools/list advertises.
import type { FieldType } from "../contract";
import { type Field, type Fields, isRequired, mapValues, type ToolModel } from "./model";

export interface JsonSchema {
  readonly properties?: Readonly<Record<string, JsonSchema>>;
  readonly items?: JsonSchema;
  readonly additionalProperties?: JsonSchema | boolean;
  readonly [keyword: string]: unknown;
}

const JSON_TYPES: Record<FieldType, string | undefined> = {
  text: "string",
  path: "string",
  address: "string",
  u64: "string",
  offset: "string",
  bytes: "string",
  enum: "string",
  value: "string",
  any: undefined,
  bool: "boolean",
  integer: "integer",
  pid: "integer",
  number: "number",
  list: "array",
  map: "object",
  record: "object",
};

const BOUND_KEYWORDS: Partial<Record<FieldType, readonly [string, string]>> = {
  integer: ["minimum", "maximum"],
  number: ["minimum", "maximum"],
  list: ["minItems", "maxItems"],
};

/** Some clients drop `default`, so the description gives it too, unless it is what leaving a thing out means anyway. */
function argumentDoc({ doc, default: fallback }: Field): string | undefined {
  if (fallback === undefined || fallback === false) return doc;
  return `${doc} Default: ${JSON.stringify(fallback)}.`;
}

function argumentSchema(field: Field): JsonSchema {
  const bounds = BOUND_KEYWORDS[field.type];
  const item = field.of && argumentSchema(field.of);
  return {
    type: JSON_TYPES[field.type],
    description: argumentDoc(field),
    enum: field.values,
    default: field.default,
    ...(bounds && { [bounds[0]]: field.min, [bounds[1]]: field.max }),
    ...(field.type === "list" ? { items: item } : { additionalProperties: field.of?.type === "any" || item }),
    ...(field.fields && argumentsSchema(field.fields)),
  };
}

function argumentsSchema(fields: Fields): JsonSchema {
  const required = Object.entries(fields).flatMap(([name, field]) => (isRequired(field) ? [name] : []));
  return {
    type: "object",
    properties: mapValues(fields, argumentSchema),
    required: required.length > 0 ? required : undefined,
    additionalProperties: false,
  };
}

// Clients validate replies, and a reply may be only a job id or hold previews. So no field is
// required, and neither enums nor variable cells are closed.
function resultSchema(field: Field): JsonSchema {
  const item = field.of && resultSchema(field.of);
  return {
    type: field.type === "value" ? undefined : JSON_TYPES[field.type],
    ...(field.type === "list" ? { items: item } : { additionalProperties: field.of?.type === "any" || item }),
  };
}

export const inputSchema = (tool: ToolModel): JsonSchema => argumentsSchema(tool.input);

const recordSchema = (fields: Fields): JsonSchema => ({ type: "object", properties: mapValues(fields, resultSchema) });

/**
 * Names and types of the reply's fields and of a row's columns. Every client pays for the list, so meanings and
 * deeper members are left to the manual, and `overflow` to the warning that comes with it.
 */
export function outputSchema({ reply: { overflow: _, ...fields }, row }: ToolModel): JsonSchema {
  const rows = row && { rows: { type: "array", items: recordSchema(row) } };
  return { type: "object", properties: { ...mapValues(fields, resultSchema), ...rows } };
}
