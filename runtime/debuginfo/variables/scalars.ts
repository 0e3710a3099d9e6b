// The text of numbers, enumerators and strings.
import { isUtf8 } from "node:buffer";
import { toHex } from "../../contract";
import { MissingValue } from "../../memory/object";
import type { Type } from "../../memory/types";
import { bufferOf, decodeScalar, littleEndian } from "../../memory/values";

/** A value that no enumerator has is shown as flags, if every enumerator is one. */
export function enumText(value: bigint, enumerators: readonly { name: string; value: bigint }[]): string {
  const exact = enumerators.find((one) => one.value === value);
  if (exact) return exact.name;
  const areFlags = enumerators.every((one) => one.value >= 0n && (one.value & (one.value - 1n)) === 0n);
  const names: string[] = [];
  let rest = value;
  for (const flag of areFlags && value > 0n ? enumerators : []) {
    if ((rest & flag.value) !== 0n) names.push(flag.name);
    rest &= ~flag.value;
  }
  return names.length > 0 ? `(${[...names, ...(rest === 0n ? [] : [toHex(rest)])].join(" | ")})` : String(value);
}

/** Bits of the exponent and of the fraction, and how many digits tell any two values apart. */
const FORMATS = {
  half: { exponent: 5, fraction: 10, digits: 5 },
  brain: { exponent: 8, fraction: 7, digits: 4 },
  extended: { exponent: 15, fraction: 64, digits: 21 },
  quad: { exponent: 15, fraction: 112, digits: 36 },
} as const;

const spelled = (text: string): string => text.replace("Infinity", "inf").replace("NaN", "nan");

export function floatText(type: Type, bytes: Uint8Array): string {
  const { name, size } = type;
  const isQuad = /128/.test(name) || (type.kind === "float" && type.isQuad);
  if (size === 4 || size === 8) return spelled(String(decodeScalar(size === 4 ? "f32" : "f64", bytes, 0)));
  if (![2, 10, 12, 16].includes(size)) throw new MissingValue(`a float of ${size} bytes cannot be decoded`);
  const format = size === 2 ? (/bf16/.test(name) ? "brain" : "half") : isQuad ? "quad" : "extended";
  const { exponent: exponentBits, fraction: fractionBits, digits } = FORMATS[format];
  const raw = littleEndian(bytes);
  const exponent = Number(BigInt.asUintN(exponentBits, raw >> BigInt(fractionBits)));
  const sign = (raw >> BigInt(fractionBits + exponentBits)) & 1n ? "-" : "";
  // The extended format alone stores the bit before the point.
  const point = format === "extended" ? fractionBits - 1 : fractionBits;
  if (exponent === 2 ** exponentBits - 1) return BigInt.asUintN(point, raw) === 0n ? `${sign}inf` : "nan";
  const leading = format !== "extended" && exponent > 0 ? 1n << BigInt(point) : 0n;
  const power = Math.max(exponent, 1) - (2 ** (exponentBits - 1) - 1) - point;
  return sign + shortestDecimal(BigInt.asUintN(fractionBits, raw) | leading, power, digits);
}

/** Of `mantissa` times 2 to the `power`: the fewest digits that lie within a quarter of a step of it. */
function shortestDecimal(mantissa: bigint, power: number, most: number): string {
  if (mantissa === 0n) return "0";
  const step = power >= 0 ? 1n << BigInt(power) : 5n ** BigInt(-power);
  const exact = mantissa * step;
  const { length } = String(exact);
  let rounded = exact;
  for (let count = 1; count <= Math.min(most, length); count++) {
    const unit = 10n ** BigInt(length - count);
    rounded = ((exact + unit / 2n) / unit) * unit;
    const error = rounded > exact ? rounded - exact : exact - rounded;
    if (error * ((mantissa & (mantissa - 1n)) === 0n ? 4n : 2n) < step) break;
  }
  const exponent = String(rounded).length - 1 + Math.min(power, 0);
  const digits = String(rounded).replace(/0+$/, "");
  const withPoint = (at: number): string =>
    digits.length > at ? `${digits.slice(0, at)}.${digits.slice(at)}` : digits.padEnd(at, "0");
  if (exponent < -6 || exponent > 20) return `${withPoint(1)}e${exponent < 0 ? "" : "+"}${exponent}`;
  return exponent < 0 ? `0.${"0".repeat(-exponent - 1)}${digits}` : withPoint(exponent + 1);
}

const ESCAPES: Readonly<Record<string, string>> = { "\0": "\\0", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\\": "\\\\" };
const byteEscape = (byte: number): string => `\\x${byte.toString(16).padStart(2, "0")}`;

function escaped(text: string, quote: string): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}\\"']/gu, (character) => {
    if (character === '"' || character === "'") return character === quote ? `\\${quote}` : character;
    const code = character.codePointAt(0) ?? 0;
    return ESCAPES[character] ?? (code < 0x80 ? byteEscape(code) : `\\u{${code.toString(16)}}`);
  });
}

/** UTF-8, UTF-16 or UTF-32 by the size of a unit. What is not text is escaped, so nothing is lost. */
export function quoteUnits(bytes: Uint8Array, unit: number, quote: string): string {
  const buffer = bufferOf(bytes);
  if (unit === 2 || (unit === 1 && isUtf8(bytes)))
    return quote + escaped(buffer.toString(unit === 2 ? "utf16le" : "utf8"), quote) + quote;
  let text = "";
  for (let at = 0; at < bytes.length; ) {
    if (unit === 4) {
      const code = buffer.readUInt32LE(at);
      text += code > 0x10ffff ? `\\u{${code.toString(16)}}` : escaped(String.fromCodePoint(code), quote);
      at += unit;
      continue;
    }
    const lead = bytes[at] ?? 0;
    const sequence = buffer.subarray(at, at + (lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4));
    const isValid = isUtf8(sequence);
    text += isValid ? escaped(sequence.toString(), quote) : byteEscape(lead);
    at += isValid ? sequence.length : 1;
  }
  return quote + text + quote;
}
