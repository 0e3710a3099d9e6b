// The codecs of the spec's field types, of which generated code builds its schemas.
import { z } from "zod";
import { type FieldType, fromSigned, isRecord, parseInteger, type Scalar, splitHexBytes, toHex } from "./contract";

class Refusal {
  constructor(readonly message: string) {}
}

const isRounded = (value: unknown): boolean => Number.isInteger(value) && !Number.isSafeInteger(value);
const ROUNDED = new Refusal('is a JSON number above 2^53, so it may have been rounded; send it as text, like "0x…"');

function coerced<Value>(convert: (value: unknown) => Value | Refusal): z.ZodType<Value, unknown> {
  return z.unknown().transform((value, context) => {
    const result = value === undefined ? new Refusal("is required") : convert(value);
    if (!(result instanceof Refusal)) return result;
    context.issues.push({ code: "custom", message: result.message, input: value });
    return z.NEVER;
  });
}

interface Bounds {
  readonly min?: number;
  readonly max?: number;
}

function outside(size: number | bigint, { min, max }: Bounds, unit = ""): Refusal | undefined {
  if (max !== undefined && size > max) return new Refusal(`is over its limit of ${max}${unit} (got ${size})`);
  if (min !== undefined && size < min) return new Refusal(`is under its minimum of ${min}${unit} (got ${size})`);
  return undefined;
}

function toInteger(value: unknown): bigint | Refusal {
  return parseInteger(value) ?? (isRounded(value) ? ROUNDED : new Refusal("must be an integer, in decimal or 0x hex"));
}

function toText(value: unknown): string | Refusal {
  if (typeof value === "string") return value;
  if (isRounded(value)) return ROUNDED;
  return ["number", "boolean", "bigint"].includes(typeof value) ? String(value) : new Refusal("must be text");
}

/** Many clients send lists and objects as JSON text. */
function fromJsonText(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}

/** Clients send null for an argument that they mean to leave out. */
function toRecord(value: unknown): Record<string, unknown> | Refusal {
  const record = fromJsonText(value);
  // Lua has one empty table for both.
  if (Array.isArray(record) && record.length === 0) return {};
  if (!isRecord(record)) return new Refusal("must be an object");
  return Object.fromEntries(Object.entries(record).filter(([, member]) => member !== null));
}

const safeInteger = (bounds: Bounds = {}): z.ZodType<number, unknown> =>
  coerced((value) => {
    const integer = toInteger(value);
    if (integer instanceof Refusal) return integer;
    return outside(integer, { min: 0, max: Number.MAX_SAFE_INTEGER, ...bounds }) ?? Number(integer);
  });

const wideInteger = (min: bigint, max: bigint): z.ZodType<bigint, unknown> =>
  coerced((value) => {
    const integer = toInteger(value);
    if (integer instanceof Refusal || (integer >= min && integer <= max)) return integer;
    return new Refusal(`must lie between ${toHex(min)} and ${toHex(max)}`);
  });

const text = (bounds: Bounds = {}): z.ZodType<string, unknown> =>
  coerced((value) => {
    const result = toText(value);
    return result instanceof Refusal ? result : (outside(result.length, bounds, " characters") ?? result);
  });

// No error number is lower, and no kernel address is higher.
const LOWEST_SMALL_NEGATIVE = -4095n;

/** A script's integers, where no type says what they are, in the form that results give them. */
function withoutBigints(value: unknown, depth = 0): unknown {
  if (typeof value === "bigint") {
    const isPlain = value >= LOWEST_SMALL_NEGATIVE && value <= Number.MAX_SAFE_INTEGER;
    return isPlain ? Number(value) : toHex(fromSigned(value));
  }
  if (depth > 64 || value instanceof Uint8Array) return value;
  if (Array.isArray(value)) return value.map((item) => withoutBigints(item, depth + 1));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, withoutBigints(member, depth + 1)]));
}

/** Argument codecs: what arrives on the wire, to what a handler gets. */
export const argument = {
  text,
  integer: safeInteger,
  pid: (): z.ZodType<number, unknown> => safeInteger({ min: 1, max: 0x7fffffff }),
  u64: (): z.ZodType<bigint, unknown> => coerced(fromSigned).pipe(wideInteger(0n, 2n ** 64n - 1n)),
  offset: (): z.ZodType<bigint, unknown> => wideInteger(-(2n ** 63n), 2n ** 64n - 1n),
  /** Stays text, since only a target can resolve a symbol. */
  address: (): z.ZodType<string, unknown> => coerced(fromSigned).pipe(text({ min: 1, max: 4096 })),
  number: (bounds: Bounds = {}): z.ZodType<number, unknown> =>
    coerced((value) => {
      const isNumeric = typeof value === "bigint" || (typeof value === "string" && value.trim() !== "");
      const number = isNumeric ? Number(value) : value;
      if (typeof number !== "number" || !Number.isFinite(number)) return new Refusal("must be a number");
      return outside(number, { min: 0, ...bounds }) ?? number;
    }),
  bool: (): z.ZodType<boolean, unknown> =>
    coerced((value) => {
      const word = typeof value === "string" ? value.trim().toLowerCase() : value;
      if (word === true || word === "true") return true;
      return word === false || word === "false" ? false : new Refusal("must be true or false");
    }),
  path: (): z.ZodType<string, unknown> =>
    coerced((value) => {
      if (typeof value !== "string" || value.includes("\0")) return new Refusal("must be a path");
      if (/^[a-z][a-z0-9+.-]+:\/\//i.test(value)) return new Refusal("must be a local path, not a URL");
      if (!/^([\\/]|[a-z]:[\\/])/i.test(value)) return new Refusal("must be an absolute path");
      return outside(value.length, { max: 4096 }, " characters") ?? value;
    }),
  bytes: (bounds: Bounds = {}): z.ZodType<Uint8Array, unknown> =>
    coerced((value) => {
      const bytes = typeof value === "string" && !value.includes("?") ? splitHexBytes(value) : undefined;
      if (!bytes) return new Refusal('must be text of hex bytes, two digits each, like "de ad be ef"');
      return outside(bytes.length, bounds, " bytes") ?? Uint8Array.fromHex(bytes.join(""));
    }),
  value: (): z.ZodType<Scalar, unknown> =>
    coerced((value) =>
      typeof value === "string" || typeof value === "number" || typeof value === "boolean" || typeof value === "bigint"
        ? value
        : new Refusal("must be text, a number or a boolean"),
    ),
  any: (): z.ZodType<unknown, unknown> => coerced(withoutBigints),
  enum: <const Values extends readonly string[]>(values: Values): z.ZodType<Values[number], unknown> =>
    coerced((value) => {
      const word = typeof value === "string" || typeof value === "number" ? String(value).trim().toLowerCase() : "";
      return values.find((known) => known.toLowerCase() === word) ?? new Refusal(`must be one of ${values.join(", ")}`);
    }),
  list: <Item>(item: z.ZodType<Item, unknown>, bounds: Bounds = {}): z.ZodType<Item[], unknown> =>
    coerced((value): unknown[] | Refusal => {
      const list = fromJsonText(value);
      // A lone object stands for a list of one, where the items are objects.
      if (isRecord(list) && item.safeParse(list).success) return [list];
      return Array.isArray(list) ? (outside(list.length, bounds, " items") ?? list) : new Refusal("must be a list");
    }).pipe(z.array(item)),
  map: <Item>(item: z.ZodType<Item, unknown>, bounds: Bounds = {}): z.ZodType<Record<string, Item>, unknown> =>
    coerced((value) => {
      const map = toRecord(value);
      return map instanceof Refusal ? map : (outside(Object.keys(map).length, bounds, " entries") ?? map);
    }).pipe(z.record(z.string(), item)),
  record: <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>, unknown> =>
    z.pipe(coerced<unknown>(toRecord), z.strictObject(shape)),
} satisfies Record<FieldType, unknown>;

/** Makes a free-form value safe for JSON: no integer is rounded and no float is lost. */
export function toWire(value: unknown): unknown {
  if (typeof value === "bigint") return value.toString();
  if (typeof value === "number") return Number.isFinite(value) && !isRounded(value) ? value : String(value);
  if (value instanceof Uint8Array) return value.toHex();
  if (Array.isArray(value)) return value.map(toWire);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, toWire(member)]));
}

export const hexWord = z.bigint().transform(toHex);
export const wireValue = z.unknown().transform(toWire);
const hexBytes = z.custom<Uint8Array>((value) => value instanceof Uint8Array).transform((bytes) => bytes.toHex());

/** Result codecs: what a handler returns, to what leaves on the wire. */
export const result = {
  text: (): z.ZodString => z.string(),
  path: (): z.ZodString => z.string(),
  integer: (): z.ZodInt => z.int(),
  pid: (): z.ZodInt => z.int(),
  number: (): z.ZodNumber => z.number(),
  bool: (): z.ZodBoolean => z.boolean(),
  address: (): typeof hexWord => hexWord,
  u64: (): typeof hexWord => hexWord,
  offset: (): typeof hexWord => hexWord,
  bytes: (): typeof hexBytes => hexBytes,
  value: (): typeof wireValue => wireValue,
  any: (): typeof wireValue => wireValue,
  enum: <const Values extends readonly string[]>(values: Values): z.ZodEnum<z.core.util.ToEnum<Values[number]>> =>
    z.enum(values),
  list: <Item extends z.ZodType>(item: Item): z.ZodReadonly<z.ZodArray<Item>> => z.array(item).readonly(),
  map: <Item extends z.ZodType>(item: Item): z.ZodRecord<z.ZodString, Item> => z.record(z.string(), item),
  record: <Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> => z.object(shape),
} satisfies Record<FieldType, unknown>;
