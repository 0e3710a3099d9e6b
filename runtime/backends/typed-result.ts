// Converts what a program, script or query gave into the types that its spec declares.
import type { ErrorCode } from "../../generated/errors";
import { argument, toWire } from "../codecs";
import { fromSigned, isRecord, parseInteger, type ResultField, type ResultFields } from "../contract";
import { didYouMean, ToolError } from "../support/errors";

export interface Producer {
  /** Such as `The script`. */
  readonly noun: string;
  readonly code: ErrorCode;
  /** In columns of text, an address is hex with or without `0x`. */
  readonly hasBareHex?: boolean;
}

const INTEGER = argument.integer({ min: Number.MIN_SAFE_INTEGER });
const NUMBER = argument.number({ min: -Infinity });
const BYTES = argument.bytes();
const TRUTHS = new Map<unknown, boolean>([
  ...[true, 1, "1", "true"].map((word) => [word, true] as const),
  ...[false, 0, "0", "false"].map((word) => [word, false] as const),
]);

function wideOf(value: unknown, { type }: ResultField, { hasBareHex }: Producer): bigint | undefined {
  const bare = type === "address" && typeof value === "string" && /^[0-9a-f]+$/i.test(value) ? value : undefined;
  // Padded digits are hex more often than not.
  if (bare && !hasBareHex && /^0./.test(bare)) return undefined;
  const integer = parseInteger(bare && hasBareHex ? `0x${bare}` : value);
  if (integer === undefined || integer >= 2n ** 64n || integer < -(2n ** 63n)) return undefined;
  return type === "offset" ? BigInt.asIntN(64, integer) : fromSigned(integer);
}

/** Undefined if the value is not of that type. */
function scalarOf(value: unknown, field: ResultField, producer: Producer): unknown {
  switch (field.type) {
    case "text":
    case "path":
      if (value instanceof Uint8Array) return value.toHex();
      return typeof value === "object" ? undefined : String(value);
    case "integer":
    case "pid":
      return INTEGER.safeParse(value).data;
    case "number":
      return NUMBER.safeParse(value).data;
    case "bool":
      return TRUTHS.get(typeof value === "string" ? value.toLowerCase() : value);
    case "enum":
      return field.values?.find((word) => word.toLowerCase() === String(value).toLowerCase());
    case "bytes":
      return BYTES.safeParse(value).data;
    default:
      return wideOf(value, field, producer);
  }
}

/** It names no value, since secrets are not yet hidden. */
const misfit = ({ noun, code }: Producer, what: string, next = "Mend the field's type in the spec"): ToolError =>
  new ToolError(code, `${noun} gave ${what}`, next);

function typed(value: unknown, field: ResultField, where: string, producer: Producer): unknown {
  const { type, of: item = { type: "any" }, fields = {} } = field;
  if (type === "value" || type === "any") return value;
  if (type === "record") return typedRecord(value, fields, where, producer);
  let converted: unknown;
  if (type === "list") converted = listOf(value)?.map((one, at) => typed(one, item, `${where}[${at}]`, producer));
  else if (type === "map") {
    const map = recordOf(value);
    converted =
      map &&
      Object.fromEntries(Object.entries(map).map(([name, one]) => [name, typed(one, item, `${where}[]`, producer)]));
  } else converted = scalarOf(value, field, producer);
  if (converted !== undefined) return converted;
  throw misfit(producer, `a value for ${where} that is no ${field.values?.join(" or ") ?? type}`);
}

// Lua has one empty table for both.
export const listOf = (value: unknown): readonly unknown[] | undefined =>
  Array.isArray(value) ? value : isRecord(value) && Object.keys(value).length === 0 ? [] : undefined;

const recordOf = (value: unknown): Record<string, unknown> | undefined =>
  isRecord(value) ? value : Array.isArray(value) && value.length === 0 ? {} : undefined;

/** With no fields declared, the record stays as it is. `where` is empty for the result itself. */
export function typedRecord(
  value: unknown,
  fields: ResultFields,
  where: string,
  producer: Producer,
): Record<string, unknown> {
  const record = recordOf(value);
  if (!record) throw misfit(producer, `no named fields for ${where || "its result"}`, "Make it and the spec agree");
  if (Object.keys(fields).length === 0) return toWire(record) as Record<string, unknown>;
  const converted: Record<string, unknown> = {};
  for (const [name, field] of Object.entries(fields)) {
    const member = Object.hasOwn(record, name) ? record[name] : undefined;
    const path = where ? `${where}.${name}` : name;
    if (member !== undefined && member !== null) converted[name] = typed(member, field, path, producer);
    else if (!field.optional) {
      const hint = member === null ? "" : didYouMean(name, Object.keys(record));
      throw misfit(producer, `no ${path}${hint}`, "Mend its name in the spec, or mark it optional");
    }
  }
  return converted;
}

export const typedRows = (rows: readonly unknown[], row: ResultFields, producer: Producer): Record<string, unknown>[] =>
  rows.map((one, at) => typedRecord(one, row, `rows[${at}]`, producer));
