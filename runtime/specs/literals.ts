// Gives defaults and examples, which YAML left as text, the JSON type that their field declares.
import { argument } from "../codecs";
import { isRecord } from "../contract";
import { didYouMean } from "../support/errors";
import { type Field, type Fields, isRequired, mapValues } from "./model";
import type { Site } from "./source";

const isPlaceholder = (value: unknown): boolean => typeof value === "string" && /^\$[a-z_0-9]+$/.test(value);

export function typedLiteral(field: Field, literal: unknown, site: Site): unknown {
  const { type, of: item = { type: "any" } } = field;
  if (isPlaceholder(literal)) return literal;
  if (type === "list" && Array.isArray(literal)) {
    return literal.map((member, index) => typedLiteral(item, member, site.at(index)));
  }
  if (type === "map" && isRecord(literal)) {
    return mapValues(literal, (member, name) => typedLiteral(item, member, site.at(name)));
  }
  if (type === "record" && isRecord(literal)) return typedArguments(field.fields ?? {}, literal, site);
  if (type === "list" || type === "map" || type === "record") {
    site.report(`must be a ${type}`);
    return literal;
  }
  const codec = type === "enum" ? argument.enum(field.values ?? []) : argument[type](field);
  const parsed = codec.safeParse(literal);
  if (!parsed.success) site.report(parsed.error.issues[0]?.message ?? `is no ${type}`);
  return typeof parsed.data === "number" || typeof parsed.data === "boolean" ? parsed.data : literal;
}

export function typedArguments(fields: Fields, literal: Record<string, unknown>, site: Site): Record<string, unknown> {
  for (const [name, field] of Object.entries(fields)) {
    if (isRequired(field) && !(name in literal)) site.report(`lacks the required "${name}"`);
  }
  return mapValues(literal, (value, name) => {
    const field = fields[name];
    if (!field) site.at(name).report(`no such argument${didYouMean(name, Object.keys(fields))}`);
    return field ? typedLiteral(field, value, site.at(name)) : value;
  });
}
