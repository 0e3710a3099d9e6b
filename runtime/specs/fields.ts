// Turns fields as written into fields of the model, reporting what makes no sense.

import { argument } from "../codecs";
import type { FieldType } from "../contract";
import { didYouMean } from "../support/errors";
import { type FieldSpec, quantityOf } from "./format";
import { typedLiteral } from "./literals";
import { type Field, type Fields, mapValues, walkFields } from "./model";
import type { Site, Source } from "./source";

export type SharedTypes = ReadonlyMap<string, Source<FieldSpec>>;

interface FieldScope {
  readonly side: "input" | "output";
  readonly types: SharedTypes;
  /** The shared types being expanded, to catch one that holds itself. */
  readonly within?: readonly string[];
}

export const isBuiltinType = (name: string): name is FieldType => Object.hasOwn(argument, name);

const BOUNDED: readonly FieldType[] = ["text", "integer", "number", "bytes", "list", "map"];
const SHAPE_KEYS = { values: ["enum"], of: ["list", "map"], fields: ["record"] } as const;

function baseField(spec: FieldSpec, site: Site, scope: FieldScope): Field {
  for (const [key, owners] of Object.entries(SHAPE_KEYS)) {
    const belongs = owners.some((owner) => owner === spec.type);
    if (belongs && !(key in spec)) site.at("type").report(`${spec.type} needs "${key}"`);
    if (!belongs && key in spec) site.at(key).report(`belongs only to type ${owners.join(" or ")}`);
  }
  if (isBuiltinType(spec.type)) {
    const item = typeof spec.of === "string" ? { type: spec.of } : spec.of;
    return {
      type: spec.type,
      values: spec.values,
      of: item && resolveField(item, site.at("of"), scope),
      fields: spec.fields && resolveFields(spec.fields, site.at("fields"), scope),
    };
  }
  const shared = scope.types.get(spec.type);
  const within = scope.within ?? [];
  if (shared && !within.includes(spec.type)) {
    const field = resolveField(shared.spec, shared.site, { ...scope, within: [...within, spec.type] });
    return { ...field, shared: (spec.min ?? spec.max) === undefined ? spec.type : undefined };
  }
  const hint = didYouMean(spec.type, [...Object.keys(argument), ...scope.types.keys()]);
  site.at("type").report(shared ? `type ${spec.type} holds itself` : `unknown type "${spec.type}"${hint}`);
  return { type: "text" };
}

function resolveField(spec: FieldSpec, site: Site, scope: FieldScope): Field {
  const base = baseField(spec, site, scope);
  const field: Field = {
    ...base,
    doc: spec.doc,
    optional: spec.optional,
    min: spec.min === undefined ? base.min : quantityOf(spec.min),
    max: spec.max === undefined ? base.max : quantityOf(spec.max),
    outsideRoot: spec.outside_root ?? base.outsideRoot,
    redactBy: spec.redact_by,
    redact: spec.redact,
  };
  if ((spec.min ?? spec.max) !== undefined && !BOUNDED.includes(field.type)) {
    site.at(spec.min === undefined ? "max" : "min").report(`bounds belong only to ${BOUNDED.join(", ")}`);
  }
  if ((field.min ?? -Infinity) > (field.max ?? Infinity)) site.at("min").report("is above max");
  if (field.redact && (field.of ?? field).type !== "text") site.at("redact").report("needs text or a list of text");
  if (field.redact === "environment" && !field.redactBy) site.at("redact").report("needs redact_by, for the name");
  if (field.redactBy && field.type !== "text") site.at("redact_by").report("needs a field of type text");
  if (spec.outside_root && !walkFields({ field }).some((inner) => inner.field.type === "path"))
    site.at("outside_root").report("needs a path, or a field that holds one");
  if (scope.side === "input") {
    if (field.redact ?? field.redactBy) site.report("only results can be redacted");
    if (field.type === "list" && field.of?.type === "any") site.at("of").report("clients refuse a list of any");
  }
  if (spec.default === undefined) return field;
  if (field.type !== "text" && /^\$/.test(String(spec.default))) site.at("default").report("takes no placeholder");
  if (scope.side === "output") site.at("default").report("only arguments have defaults");
  return { ...field, default: typedLiteral(field, spec.default, site.at("default")) };
}

export function resolveFields(specs: Record<string, FieldSpec>, site: Site, scope: FieldScope): Fields {
  return mapValues(specs, (spec, name) => {
    const field = resolveField(spec, site.at(name), scope);
    if (!spec.doc) site.at(name).report('needs a "doc"');
    if (scope.side === "input" && field.type === "any") {
      site.at(name, "type").report("clients refuse an argument of type any; use value, or a map of any");
    }
    if (spec.redact_by && !(spec.redact_by in specs)) site.at(name, "redact_by").report("names no sibling field");
    return field;
  });
}
