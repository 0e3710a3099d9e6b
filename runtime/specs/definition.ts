// From a tool's model to what the pipeline runs. The generator writes the same codecs as source, for their types;
// test/unit/specs/definition.test.ts holds the two together.
import { z } from "zod";
import { argument, result } from "../codecs";
import type { Redaction, Tool } from "../contract";
import { confinedPaths, type Field, type Fields, mapValues, type ToolModel, walkFields } from "./model";

export const redactionsOf = (fields: Fields): Redaction[] =>
  [...walkFields(fields)]
    .filter(({ field }) => field.redact ?? field.redactBy)
    .map(({ path, field }) => ({
      path,
      by: field.redactBy,
      isEnvironment: field.redact === "environment" || undefined,
    }));

export function factsOf(tool: ToolModel): Omit<Tool, "input" | "output" | "row"> {
  const { name, toolset, effect, baseEffect, timeoutMs, gates, platforms, targets, needsSession, backend } = tool;
  return {
    ...{ name, toolset, effect, baseEffect, timeoutMs, gates, platforms, targets, needsSession, backend },
    choices: tool.choices,
    confinedPaths: confinedPaths(tool.input),
    redactions: redactionsOf(tool.reply),
    byteFields: Object.keys(tool.output).filter((name) => tool.output[name]?.type === "bytes"),
  };
}

function argumentCodec({ type, min, max, values = [], of = { type: "any" }, fields = {} }: Field): z.ZodType {
  // A bound that is undefined would replace the codec's own.
  const bounds = { ...(min !== undefined && { min }), ...(max !== undefined && { max }) };
  if (type === "enum") return argument.enum(values);
  if (type === "list" || type === "map") return argument[type](argumentCodec(of), bounds);
  return type === "record" ? argument.record(shapeOf(fields, argumentCodec)) : argument[type](bounds);
}

function resultCodec({ type, values = [], of = { type: "any" }, fields = {} }: Field): z.ZodType {
  if (type === "enum") return result.enum(values);
  if (type === "list" || type === "map") return result[type](resultCodec(of));
  return type === "record" ? result.record(shapeOf(fields, resultCodec)) : result[type]();
}

const shapeOf = (fields: Fields, codecOf: (field: Field) => z.ZodType): Record<string, z.ZodType> =>
  mapValues(fields, (field) => {
    if (field.default !== undefined) return codecOf(field).prefault(field.default);
    return field.optional ? codecOf(field).optional() : codecOf(field);
  });

const rowSchema = (row: Fields): z.ZodObject =>
  Object.keys(row).length === 0 ? z.looseObject({}) : z.object(shapeOf(row, resultCodec));

export const toolOf = (model: ToolModel): Tool => ({
  ...factsOf(model),
  input: z.strictObject(shapeOf(model.input, argumentCodec)),
  output: z.object(shapeOf(model.output, resultCodec)),
  ...(model.row && { row: rowSchema(model.row) }),
});
