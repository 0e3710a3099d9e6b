// Arguments derived from a tool's spec: calls that its schema accepts, and calls with one fault.
import * as fc from "fast-check";
import { isRequired, mapValues } from "../../../runtime/specs/model";
import { ANYWHERE, DATA, FUNCTIONS, INERT_WORDS, KEYS, PATHS, ROW_KEYS, TARGETS, TEXT } from "./pools";

const oneOf = (values) => fc.constantFrom(...values);
const mostly = (likely, rest) => fc.oneof({ weight: 3, arbitrary: likely }, { weight: 1, arbitrary: rest });
const without = (input, names) => Object.fromEntries(Object.entries(input).filter(([name]) => !names.includes(name)));

/** Bytes are never written over code, and data is never called, so the target runs only its own instructions. */
function addresses({ effect, input }) {
  if (effect === "exec") return FUNCTIONS;
  return effect === "write" && (input.hex || input.value) ? DATA : ANYWHERE;
}

function whole(min, max) {
  const numbers = mostly(
    fc.integer({ min, max: Math.min(max, min + 64) }),
    oneOf([min, max, Math.min(max, min + 4096)]),
  );
  return fc.tuple(numbers, oneOf([Number, Number, String, (n) => `0x${n.toString(16)}`])).map(([n, form]) => form(n));
}

function text(name, { min = 0, max = Infinity }) {
  if (name === "command") return fc.constant("$game");
  const fitting = (words) => oneOf(words.filter(({ length }) => length >= min && length <= max));
  const inert = fitting([...INERT_WORDS, "x".repeat(Math.min(max, 5000))]);
  return TEXT[name] ? mostly(fitting(TEXT[name]), inert) : inert;
}

const WIDE = ["0", "8", "0x1000", "0x7fffffffffffffff", "0xffffffffffffffff"];
const SCALARS = [
  0,
  4,
  -1,
  1234567,
  1.5,
  1e300,
  true,
  "0xffffffffffffffff",
  "-9223372036854775809",
  "NaN",
  "high",
  ...INERT_WORDS,
];

function valid(tool, name, field) {
  const size = { min: field.min ?? 0, max: Math.min(field.max ?? 3, (field.min ?? 0) + 3) };
  const item = () => valid(tool, name, field.of);
  return {
    pid: () => fc.constant("$program"),
    path: () => oneOf(PATHS),
    address: () => oneOf(addresses(tool)),
    text: () => text(name, field),
    integer: () => whole(field.min ?? 0, field.max ?? Number.MAX_SAFE_INTEGER),
    // These are times to wait, so they stay short.
    number: () => oneOf([field.min ?? 0, (field.min ?? 0) + 0.05]),
    u64: () => oneOf(WIDE),
    offset: () => oneOf([...WIDE, "-8", "-0x8000000000000000"]),
    bool: () => oneOf([true, false, "true"]),
    enum: () => oneOf(field.values),
    bytes: () => fc.uint8Array({ minLength: size.min, maxLength: size.max }).map((bytes) => bytes.toHex()),
    value: () => oneOf(SCALARS),
    any: () => mostly(oneOf(SCALARS), oneOf([[], [[4]], {}, { pid: {} }])),
    list: () => fc.array(item(), { minLength: size.min, maxLength: size.max }),
    map: () =>
      fc.dictionary(mostly(oneOf(KEYS[name] ?? ROW_KEYS), oneOf(INERT_WORDS)), item(), {
        minKeys: size.min,
        maxKeys: size.max,
      }),
    record: () =>
      fc.record(
        mapValues(field.fields, (member, key) => valid(tool, key, member)),
        { requiredKeys: Object.keys(field.fields).filter((key) => isRequired(field.fields[key])) },
      ),
  }[field.type]();
}

const TARGET_NAMES = ["pid", "core_path", "image_path"];
const namesOf = (tool) => Object.keys(tool.input).filter((name) => name !== "allow_network");

/** Whatever was drawn, the call runs only the test's program, names a target if it can, and waits only briefly. */
function confined(tool, input) {
  const hasTarget = TARGET_NAMES.some((name) => name in input);
  const lacksPid = tool.input.pid && !input.pid && (!hasTarget || isRequired(tool.input.pid));
  return {
    ...without(input, ["allow_network"]),
    ...(lacksPid && { pid: "$program" }),
    ...(tool.input.command && { command: "$game" }),
    ...(tool.input.wait_seconds && { wait_seconds: Math.min(input.wait_seconds ?? 1, 0.2) }),
  };
}

/** One of the spec's examples, perhaps on another kind of target, with some arguments drawn anew or left out. */
export function validCalls(tool) {
  const names = namesOf(tool);
  const optional = names.filter((name) => !isRequired(tool.input[name]) && !TARGET_NAMES.includes(name));
  const gates = tool.gates.includes("sensitive") && { allow_sensitive: true };
  const targets = tool.targets.flatMap((kind) => TARGETS[kind] ?? []);
  // A second target, or a file that is no image, ends a call early, so most calls leave those arguments alone.
  const inner = names.filter((name) => tool.input[name].type !== "path" && name !== "pid");
  const drawn = (among, count) =>
    fc
      .shuffledSubarray(among, { maxLength: Math.min(count, among.length) })
      .chain((chosen) =>
        fc.record(Object.fromEntries(chosen.map((name) => [name, valid(tool, name, tool.input[name])]))),
      );
  return fc
    .record({
      example: oneOf(tool.examples.map(({ call }) => call ?? {})),
      target: fc.oneof(fc.constant(undefined), oneOf([undefined, ...targets])),
      dropped: mostly(fc.constant([]), fc.subarray(optional)),
      changes: mostly(drawn(inner, 3), drawn(names, 6)),
    })
    .map(({ example, target, dropped, changes }) => {
      const kept = without(example, target ? [...dropped, ...TARGET_NAMES] : dropped);
      return confined(tool, { ...kept, ...target, ...gates, ...changes });
    });
}

export const exampleCalls = (tool) => tool.examples.map(({ call }) => confined(tool, call ?? {}));

/** None would name a process or a file, even if it were let through. */
function faults(field) {
  const { type, min, max } = field;
  const sized = (make) => [...(max < 2 ** 20 ? [make(max + 1)] : []), ...(min > 0 ? [make(min - 1)] : [])];
  const numeric = ["many", "", true, [], {}];
  const ranged = [...numeric, (min ?? 0) - 1, ...(max === undefined ? [] : [max + 1])];
  return {
    pid: () => [...numeric, 2 ** 31, 2 ** 31 + 0.5],
    path: () => [7, [], {}, "", "relative", "a\0b"],
    address: () => [[], {}, "", 2 ** 60],
    text: () => [[], {}, 2 ** 60, ...sized((length) => "x".repeat(length))],
    integer: () => [...ranged, 1.5, 2 ** 60],
    number: () => [...ranged, "NaN", "Infinity"],
    u64: () => [...numeric, "-1", "0x10000000000000000", 2 ** 60],
    offset: () => [...numeric, "0x10000000000000000", 1.5],
    bool: () => ["maybe", 2, [], {}],
    enum: () => ["none of them", "", true, [], {}],
    bytes: () => ["xyz", "a", "??", 12, [], ...sized((length) => "00".repeat(length))],
    value: () => [[], {}],
    any: () => [],
    list: () => [7, "[", ...faults(field.of).map((item) => [item]), ...sized((length) => Array(length).fill("1"))],
    map: () => [7, "{", [1], ...faults(field.of).map((item) => ({ key: item }))],
    record: () => [
      7,
      "{",
      { no_such_member: 1 },
      ...Object.entries(field.fields).flatMap(([key, member]) => faults(member).map((value) => ({ [key]: value }))),
    ],
  }[type]();
}

/** For each argument, and for one that the tool lacks: the name, and calls in which it is at fault. */
export function invalidCalls(tool) {
  const spoil = (name, values) => [
    name,
    fc.tuple(oneOf(exampleCalls(tool)), oneOf(values)).map(([input, value]) => ({
      ...input,
      // Without its image, a pid from an image would be one of this machine's.
      ...("pid" in input && { pid: "$program" }),
      [name]: value,
    })),
  ];
  const wrong = (field) => [...faults(field), ...(isRequired(field) ? [undefined, null] : [])];
  const spoilable = namesOf(tool).filter((name) => wrong(tool.input[name]).length > 0);
  return [spoil("no_such_argument", [1, "x", {}]), ...spoilable.map((name) => spoil(name, wrong(tool.input[name])))];
}
