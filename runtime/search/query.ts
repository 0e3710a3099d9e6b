import { limits } from "../../generated/limits";
import type { Pattern } from "../../native/scan/scan";
import { splitHexBytes } from "../contract";
import { encodeValue, type ScalarType, scalarSize } from "../memory/values";
import { invalidArgument, quoted } from "../support/errors";
import type { RegexQuery } from "./matcher/regex-syntax";
import { intervalsFor, type ValueRequest } from "./ranges";

export type Encoding = "ascii" | "utf-8" | "utf-16le";

export interface QueryRequest extends ValueRequest {
  readonly pattern?: string;
  readonly patterns?: readonly string[];
  readonly text?: string;
  readonly texts?: readonly string[];
  readonly encoding?: Encoding;
  readonly ignore_case?: boolean;
  readonly type?: ScalarType;
  readonly regex?: string;
  readonly yara?: string;
  readonly alignment?: number;
}

/** How a candidate's bytes are shown and compared. With neither field they are plain bytes. */
export interface Meaning {
  readonly type?: ScalarType;
  readonly encoding?: Encoding;
}

export type Query =
  | RegexQuery
  | { readonly kind: "yara"; readonly source: string }
  | (Meaning & { readonly alignment: number } & (
        | { readonly kind: "pattern"; readonly pattern: Pattern }
        | { readonly kind: "patterns"; readonly patterns: readonly Pattern[] }
        | { readonly kind: "value"; readonly value: Uint8Array; readonly patterns: readonly Pattern[] }
        | { readonly kind: "range"; readonly width: number; readonly patterns: readonly Pattern[] }
        | { readonly kind: "snapshot"; readonly width: number }
      ));

const KINDS = ["pattern", "patterns", "text", "texts", "type", "regex", "yara"] as const;
const OPTIONS = {
  value: ["type"],
  min: ["type"],
  max: ["type"],
  exact: ["type"],
  encoding: ["text", "texts"],
  ignore_case: ["text", "texts", "regex"],
  alignment: ["pattern", "patterns", "text", "texts", "type"],
} as const;

const exact = (bytes: Uint8Array): Pattern => ({ bytes, mask: new Uint8Array(bytes.length).fill(0xff) });

function checkLength(name: string, length: number): void {
  if (length === 0) throw invalidArgument(`${name} is empty`, "Give at least one byte");
  if (length <= limits.pattern_bytes) return;
  const what = `${name} is ${length} bytes, over the pattern_bytes limit of ${limits.pattern_bytes}`;
  throw invalidArgument(what, "Search for a part of it");
}

export function hexPattern(name: string, text: string): Pattern {
  // Lists of thousands are spelled this way, and the general way would take longer than their search.
  if (/^(?:[\da-f]{2})+$/i.test(text)) {
    checkLength(name, text.length / 2);
    return exact(Uint8Array.fromHex(text));
  }
  const pairs = splitHexBytes(text.replace(/(?<!\S)\?(?!\S)/g, "??"));
  if (!pairs)
    throw invalidArgument(`${name} ${quoted(text)} is not hex bytes`, 'Give two digits a byte, like "48 8b ?? 4?"');
  checkLength(name, pairs.length);
  const digits = pairs.join("");
  if (!/[^?]/.test(digits)) throw invalidArgument(`${name} has only wildcards`, "Give at least one digit");
  const mask = digits.replace(/[^?]/g, "f").replaceAll("?", "0");
  return { bytes: Uint8Array.fromHex(digits.replaceAll("?", "0")), mask: Uint8Array.fromHex(mask) };
}

export function textPattern(text: string, encoding: Encoding, ignoreCase = false, name = "text"): Pattern {
  if (encoding === "ascii" && /[^\0-\x7f]/.test(text))
    throw invalidArgument(`The ${name} holds a character outside ASCII`, "Set encoding to utf-8 or utf-16le");
  const unit = encoding === "utf-16le" ? 2 : 1;
  const pattern = exact(new Uint8Array(Buffer.from(text, unit === 2 ? "utf16le" : "utf8")));
  checkLength(name, pattern.bytes.length);
  if (!ignoreCase) return pattern;
  if (text.match(/[^\0-\x7f]/gu)?.some((letter) => letter.toLowerCase() !== letter.toUpperCase()))
    throw invalidArgument(
      "ignore_case works only on the letters A to Z",
      "Search for each spelling, or for the ASCII part",
    );
  const { bytes, mask } = pattern;
  for (let at = 0; at < bytes.length; at += unit) {
    const upper = (bytes[at] ?? 0) & 0xdf;
    if (upper < 0x41 || upper > 0x5a || (unit === 2 && bytes[at + 1] !== 0)) continue;
    bytes[at] = upper;
    mask[at] = 0xdf;
  }
  return pattern;
}

/** Every encoding that equals the value, in patterns that never match at the same place. */
function valuePatterns(type: ScalarType, value: Uint8Array): Pattern[] {
  if (type !== "f32" && type !== "f64") return [exact(value)];
  const number = type === "f32" ? Buffer.from(value).readFloatLE() : Buffer.from(value).readDoubleLE();
  const bytesOf = (bits: bigint): Uint8Array => new Uint8Array(BigUint64Array.of(bits).buffer, 0, value.length);
  const allButSign = (1n << BigInt(8 * value.length - 1)) - 1n;
  if (number === 0) return [{ bytes: bytesOf(0n), mask: bytesOf(allButSign) }];
  if (!Number.isNaN(number)) return [exact(value)];
  // A NaN has a full exponent and any fraction but zero: one pattern for each place of the fraction's highest bit.
  const fractionBits = type === "f32" ? 23 : 52;
  const from = (bit: number): bigint => allButSign & -(1n << BigInt(bit));
  return Array.from({ length: fractionBits }, (_, bit) => ({
    bytes: bytesOf(from(fractionBits) | (1n << BigInt(bit))),
    mask: bytesOf(from(bit)),
  }));
}

function checkCombination(request: QueryRequest): void {
  const kind = KINDS.find((one) => request[one] !== undefined) ?? "pattern";
  for (const option of ["value", "min", "max", "exact", "encoding", "ignore_case", "alignment"] as const) {
    const kinds: readonly string[] = OPTIONS[option];
    const isSet = option === "ignore_case" || option === "exact" ? request[option] : request[option] !== undefined;
    if (isSet && !kinds.includes(kind))
      throw invalidArgument(
        `${option} does not apply to ${kind}`,
        `Leave it out, or use it with ${kinds.join(" or ")}`,
      );
  }
  const { alignment = 1 } = request;
  if ((alignment & (alignment - 1)) !== 0)
    throw invalidArgument("alignment is not a power of two", "Give 1, 2, 4, 8, …");
}

export function parseQuery(request: QueryRequest, pointerSize: number): Query {
  checkCombination(request);
  const { type, text, texts, regex, yara, patterns, alignment = 1, encoding = "utf-8", ignore_case = false } = request;
  if (regex !== undefined) return { kind: "regex", source: regex, ignoreCase: ignore_case };
  if (yara !== undefined) return { kind: "yara", source: yara };
  if (text !== undefined)
    return { kind: "pattern", pattern: textPattern(text, encoding, ignore_case), encoding, alignment };
  if (texts !== undefined) {
    const each = texts.map((one, at) => textPattern(one, encoding, ignore_case, `texts[${at}]`));
    return { kind: "patterns", patterns: each, alignment };
  }
  if (patterns !== undefined)
    return { kind: "patterns", patterns: patterns.map((hex, at) => hexPattern(`patterns[${at}]`, hex)), alignment };
  if (type === undefined) return { kind: "pattern", pattern: hexPattern("pattern", request.pattern ?? ""), alignment };
  const width = scalarSize(type, pointerSize);
  const typed = { type, alignment: request.alignment ?? width };
  const intervals = intervalsFor(type, request, pointerSize);
  if (intervals) return { kind: "range", width, patterns: intervals, ...typed };
  if (request.value === undefined) return { kind: "snapshot", width, ...typed };
  const value = encodeValue(type, request.value, pointerSize);
  return { kind: "value", value, patterns: valuePatterns(type, value), ...typed };
}
