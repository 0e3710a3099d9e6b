// What real MCP clients refuse in a tool's schema.
import type { JsonSchema } from "./json-schema";

const REFUSED_KEYWORDS = ["$schema", "$ref", "anyOf", "oneOf", "allOf", "const", "prefixItems"];

function* objections(schema: JsonSchema, where: string): Generator<string> {
  for (const keyword of REFUSED_KEYWORDS) if (keyword in schema) yield `${where} uses ${keyword}`;
  if (Array.isArray(schema.type)) yield `${where} has a list of types`;
  if (Array.isArray(schema.items)) yield `${where} is a tuple`;
  if (schema.type === "array" && !schema.items) yield `${where} is an array without items`;
  if (Array.isArray(schema.enum) && schema.enum.some((value) => typeof value !== "string")) {
    yield `${where} has an enum that is not of strings`;
  }
  for (const [name, member] of Object.entries(schema.properties ?? {})) {
    if (name.length > 40) yield `${where}.${name} has a name over 40 characters`;
    yield* objections(member, `${where}.${name}`);
  }
  for (const inner of [schema.items, schema.additionalProperties]) {
    if (typeof inner === "object") yield* objections(inner, `${where}.*`);
  }
}

export function clientObjections(schema: JsonSchema): string[] {
  const found = [...(schema.type === "object" ? [] : ["the root is not an object"]), ...objections(schema, "schema")];
  return found.map((objection) => `${objection}, which some clients refuse`);
}
