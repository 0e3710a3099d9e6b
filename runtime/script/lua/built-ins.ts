// The functions that the server answers for a script. specs/lua.yaml describes them.

import { setTimeout as delay } from "node:timers/promises";
import type { z } from "zod";
import { limits } from "../../../generated/limits";
import { tool as memRead } from "../../../generated/tools/mem_read";
import { argument } from "../../codecs";
import { fromSigned, isRecord } from "../../contract";
import { describeFault, faultError } from "../../memory/address-space";
import { type Field, type Memory, readTyped, type TypeSpec } from "../../memory/typed-read";
import type { ScalarType, TextType } from "../../memory/values";
import type { Arguments } from "../../server/policy";
import { quoted, ToolError } from "../../support/errors";
import { placeText, withTables } from "../../symbols/symbols";
import type { Target } from "../../targets/target";
import type { ScriptValue } from "../plugins/interface";
import type { RunningScope } from "../running-scope";
import { TARGET_KEYS } from "../scope";
import { exactResult, fromJson, fromTyped } from "../values";

// Checks what a script gives to a built-in function.

export type BuiltIn = (scope: RunningScope, ...args: ScriptValue[]) => ScriptValue | Promise<ScriptValue>;

const wrong = (what: string, next = "Correct the call"): ToolError => new ToolError("invalid_argument", what, next);

function checked<Value>(name: string, codec: z.ZodType<Value, unknown>, value: ScriptValue): Value {
  const parsed = codec.safeParse(value);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const path = issue?.path.map((key) => (typeof key === "number" ? `[${key + 1}]` : `.${String(key)}`)).join("");
  throw wrong(`${name}${path} ${issue?.message}`);
}

function addressIn(target: Target, value: ScriptValue): bigint {
  if (typeof value === "bigint") return fromSigned(value);
  if (typeof value === "string") return target.symbols.resolve(value);
  if (typeof value === "number" && Number.isSafeInteger(value) && value >= 0) return BigInt(value);
  if (typeof value === "number") throw wrong(`The address is the float ${value}`, "Use // and << in place of / and ^");
  throw wrong(`The address must be an integer or a symbol${value === undefined ? ", but is nil" : ""}`);
}

/** The target's memory, once any PDB that may hold the name has been read. */
async function memoryFor(scope: RunningScope, address: ScriptValue): ReturnType<RunningScope["openMemory"]> {
  const memory = await scope.openMemory();
  const symbols = typeof address === "string" ? memory.target.symbols : undefined;
  if (symbols?.watchTables) await withTables(symbols, scope.signal, () => symbols.resolve(String(address)));
  return memory;
}

function tableOf(name: string, value: ScriptValue): Arguments {
  if (value === undefined || (Array.isArray(value) && value.length === 0)) return {};
  if (isRecord(value) && !(value instanceof Uint8Array)) return value;
  throw wrong(`${name} takes one table of named arguments`, `Write ${name}{name = value}`);
}

function bytesOf(name: string, value: ScriptValue): Uint8Array {
  if (value instanceof Uint8Array) return value;
  if (typeof value === "string") return Buffer.from(value);
  throw wrong(`${name} must be a string`);
}

// The read_ functions, which go straight to the target's memory.

const SCALAR_TYPES = "i8 u8 i16 u16 i32 u32 i64 u64 f32 f64 bool pointer".split(" ") as ScalarType[];

const LENGTH = argument.integer({ max: limits.typed_read_bytes });
const COUNT = argument.integer({ max: limits.typed_values }).optional();
const LONGEST = argument.integer({ min: 1, max: limits.typed_read_bytes }).optional();

/** One value or, with a count, a list. Unlike mem_read, it fails unless it gets them all. */
function readValues(memory: Memory, address: bigint, spec: TypeSpec, many: ScriptValue): ScriptValue {
  const count = many === undefined ? undefined : checked("count", COUNT, many);
  if (count === 0) return [];
  const { values, fault } = readTyped(memory, address, spec, count);
  if (fault) throw faultError(fault);
  return fromTyped(count === undefined ? values[0] : values, spec);
}

async function readText(scope: RunningScope, type: TextType, at: ScriptValue, most: ScriptValue): Promise<ScriptValue> {
  const longest = checked("max_bytes", LONGEST, most) ?? limits.string_bytes;
  const { text, fault, shortfall } = (await memoryFor(scope, at)).read(
    (target) => {
      const address = addressIn(target, at);
      const { values, fault, shortfall } = readTyped(target, address, type, 1, longest);
      if (fault && values.length === 0) throw faultError(fault);
      const text = String(values[0] ?? "");
      if (type === "utf16" || !text.includes("\uFFFD")) return { text, fault, shortfall };
      // A Lua string can hold the bytes that decoding replaced.
      const { bytes } = target.space.read(address, Math.min(longest, Buffer.byteLength(text)));
      return { text: bytes.includes(0) ? bytes.slice(0, bytes.indexOf(0)) : bytes, fault, shortfall };
    },
    (read) => read.fault !== undefined,
  );
  if (fault) scope.call.markPartial(`A string is cut short: ${describeFault(fault)}.`);
  if (shortfall) scope.call.markPartial(shortfall);
  return text;
}

let lastStruct: { given: ScriptValue; fields: readonly Field[] } | undefined;

/** A loop gives the same fields again and again, and comparing them is far quicker than checking them. */
function fieldsOf(given: ScriptValue): readonly Field[] {
  if (lastStruct && Bun.deepEquals(lastStruct.given, given, true)) return lastStruct.fields;
  const fields = checked<readonly Field[] | undefined>("fields", memRead.input.shape.fields, given);
  if (!fields) throw new ToolError("invalid_argument", "A struct needs fields", 'Give {{name = "id", type = "i32"}}');
  lastStruct = { given, fields };
  return fields;
}

type FixedRead = (memory: Memory, address: bigint, ...args: ScriptValue[]) => ScriptValue;

/** The reads of a known size, which need nothing but memory, and so can run in the Lua process too. */
export const FIXED_READS: Readonly<Record<string, FixedRead>> = {
  ...Object.fromEntries(
    SCALAR_TYPES.map((type): [string, FixedRead] => [
      `read_${type}`,
      (memory, address, count) => readValues(memory, address, type, count),
    ]),
  ),
  read_struct: (memory, address, fields, count) => readValues(memory, address, fieldsOf(fields), count),
  read_bytes({ space }, address, length) {
    const { bytes, fault } = space.read(address, checked("length", LENGTH, length));
    if (fault) throw faultError(fault);
    return bytes;
  },
};

const onTarget =
  (read: FixedRead): BuiltIn =>
  async (scope, at, ...args) =>
    (await memoryFor(scope, at)).read((target) => read(target, addressIn(target, at), ...args));

const READS: Readonly<Record<string, BuiltIn>> = {
  ...Object.fromEntries(Object.entries(FIXED_READS).map(([name, read]) => [name, onTarget(read)])),
  read_cstring: (scope, at, most) => readText(scope, "cstring", at, most),
  read_utf16: (scope, at, most) => readText(scope, "utf16", at, most),
};

const SECONDS = argument.number({ max: 3600 });

export async function callTool(scope: RunningScope, name: string, given: ScriptValue): Promise<ScriptValue> {
  const args = tableOf(`tools.${name}`, given);
  return exactResult(name, args, await scope.callTool(name, args));
}

/** Each write is a call of mem_write, with its checks and its line in the log. */
async function write(scope: RunningScope, address: ScriptValue, what: Arguments): Promise<undefined> {
  await scope.callTool("mem_write", { address, ...what });
}

const writerOf = (type: string): [string, BuiltIn] => [
  `write_${type}`,
  (scope, address, value) =>
    type === "cstring" && value instanceof Uint8Array
      ? write(scope, address, { hex: `${value.toHex()}00` })
      : write(scope, address, { type, value }),
];

export const BUILT_INS: Readonly<Record<string, BuiltIn>> = {
  ...READS,
  ...Object.fromEntries([...SCALAR_TYPES, "cstring", "utf16"].map(writerOf)),
  write_bytes: (scope, address, bytes) => write(scope, address, { hex: bytesOf("bytes", bytes).toHex() }),
  resolve: async (scope, address) => (await memoryFor(scope, address)).read((target) => addressIn(target, address)),
  async symbolize(scope, address) {
    const place = (await memoryFor(scope, address)).read(
      (target) => target.symbols.describe(addressIn(target, address)),
      ({ module }) => module === undefined,
    );
    return placeText(place);
  },
  async search(scope, query) {
    const { rows } = await scope.callTool("mem_search", tableOf("search", query));
    return Array.isArray(rows) ? rows.filter(isRecord).map(({ address }) => BigInt(String(address))) : [];
  },
  get_target: (scope) => fromJson(scope.targetArguments),
  set_target(scope, given) {
    const target = tableOf("set_target", given);
    const unknown = Object.keys(target).find((name) => !TARGET_KEYS.some((key) => key === name));
    if (unknown !== undefined)
      throw new ToolError("invalid_argument", `${quoted(unknown)} names no target`, `Use ${TARGET_KEYS.join(", ")}`);
    scope.setTarget(target);
    return undefined;
  },
  to_hex: (_, bytes) => bytesOf("bytes", bytes).toHex(),
  from_hex: (_, text) => checked("text", argument.bytes(), text),
  sleep: ({ signal }, seconds) => delay(checked("seconds", SECONDS, seconds) * 1000, undefined, { signal }),
  clock: () => performance.now() / 1000,
};
