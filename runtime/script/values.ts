// JSON values as a script sees them.

import { z } from "zod";
import { pluginDefinitions } from "../../generated/plugins";
import { hexWord, wireValue } from "../codecs";
import { isRecord, parseInteger } from "../contract";
import type { Arguments } from "../server/policy";
import { currentTools } from "../specs/tool-list";
import type { ScriptValue, ToolResult } from "./plugins/interface";

const mapMembers = (record: object, convert: (member: unknown, name: string) => ScriptValue): ScriptValue =>
  Object.fromEntries(Object.entries(record).map(([name, member]) => [name, convert(member, name)]));

/** JSON with no declared type: whole numbers are integers, and text stays text. */
export function fromJson(value: unknown): ScriptValue {
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "bigint" || value instanceof Uint8Array) return value;
  if (Array.isArray(value)) return value.map(fromJson);
  return isRecord(value) ? mapMembers(value, fromJson) : undefined;
}

const wide = (value: unknown): ScriptValue => parseInteger(value) ?? fromJson(value);

/** A value that was read from memory as `shape`: a type's name, or a struct's fields. */
export function fromTyped(value: unknown, shape: unknown): ScriptValue {
  if (Array.isArray(value)) return value.map((item) => fromTyped(item, shape));
  if (isRecord(value) && Array.isArray(shape))
    return mapMembers(value, (member, name) => fromTyped(member, shape.find((field) => field.name === name)?.type));
  if (shape === "f32" || shape === "f64") return Number(value);
  return shape === "i64" || shape === "u64" || shape === "pointer" ? wide(value) : fromJson(value);
}

// Results carry wide integers as text. A script gets them back as integers, wherever a declared type says so.

function fromSchema(value: unknown, schema: unknown, shape: unknown): ScriptValue {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodReadonly)
    return fromSchema(value, schema.unwrap(), shape);
  if (schema === hexWord) return wide(value);
  if (schema === wireValue) return fromTyped(value, shape);
  if (schema instanceof z.ZodArray && Array.isArray(value))
    return value.map((item) => fromSchema(item, schema.element, shape));
  if (!isRecord(value)) return fromJson(value);
  if (schema instanceof z.ZodRecord) return mapMembers(value, (member) => fromSchema(member, schema.valueType, shape));
  if (!(schema instanceof z.ZodObject)) return fromJson(value);
  return mapMembers(value, (member, name) => fromSchema(member, schema.shape[name], shape));
}

/** What the arguments say of a result's free-form values. A search that is refined holds only numbers. */
function shapeAskedFor(name: string, args: Arguments, input: z.ZodObject): unknown {
  if (name === "mem_refine") return "i64";
  const parsed = (key: string): unknown => input.shape[key]?.safeParse(args[key]).data;
  return parsed("fields") ?? parsed("type") ?? parsed("returns");
}

/** memory_run_plugin declares no columns, but a short plugin does. */
function shortPluginRow({ plugin }: Arguments): z.ZodObject | undefined {
  const columns = pluginDefinitions.find(
    ({ name, isShort }) => isShort && name === String(plugin).toLowerCase(),
  )?.columns;
  const wideColumns = columns?.filter(({ type }) => type === "address" || type === "u64");
  return wideColumns && z.object(Object.fromEntries(wideColumns.map(({ name }) => [name, hexWord])));
}

export function exactResult(name: string, args: Arguments, result: ToolResult): ScriptValue {
  const tool = currentTools().find((known) => known.name === name);
  if (!tool) return fromJson(result);
  const shape = shapeAskedFor(name, args, tool.input);
  const row = (name === "memory_run_plugin" && shortPluginRow(args)) || tool.row;
  return mapMembers(result, (member, key) =>
    fromSchema(member, key === "rows" && row ? z.array(row) : tool.output.shape[key], shape),
  );
}
