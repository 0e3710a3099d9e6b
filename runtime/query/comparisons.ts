// SQLite compares and converts anything without complaint. Here a literal takes the form of what it is compared with,
// and a use that could only give a wrong answer is refused.
import { firstFew, invalidArgument, quoted, type ToolError } from "../support/errors";
import { addressToSql, isNonCanonical } from "./addresses";
import type { Origin, Use } from "./data-flow";
import { HEX, integerLiteral } from "./literals";
import { parsedTime } from "./times";

const YEAR_OR_MONTH = /^(\d{4}(-\d\d)?)?$/;

/** The SQL to put in place of a literal that meets `origin`, if it needs another form. */
export function adapted({ as, origin: { kind }, other }: Use, digits: number): string | undefined {
  const isCompared = as === "equal" || as === "order" || as === "merge";
  const { text = "" } = other;
  const bits = other.bits ?? (other.kind === "string" && HEX.test(text) ? BigInt(text) : undefined);
  if (bits !== undefined && /^(address|number|decimal|computed)$/.test(kind)) {
    // Other integers are held as they are. A kernel address still lies above them, and may be added to them.
    const isPlain = kind !== "address" && (bits < 1n << 63n || (as === "equal" && kind !== "computed"));
    return integerLiteral(isPlain ? bits : addressToSql(bits));
  }
  if (other.kind !== "string") return undefined;
  if (kind === "hex" && as === "equal" && HEX.test(text)) return `'0x${BigInt(text).toString(16)}'`;
  if (kind === "bool" && isCompared && /^(true|false)$/i.test(text)) return /^t/i.test(text) ? "1" : "0";
  if ((kind === "time" && as === "pattern") || (kind === "clipped" && as !== "text"))
    return `'${text.replace(/^(.{10}) /, "$1T").replaceAll("'", "''")}'`;
  const time =
    (kind === "time" && isCompared) || (kind === "extracted" && as === "order") ? parsedTime(text, digits) : undefined;
  return time && `'${time}'`;
}

const isAmong = ({ kind }: Origin, ...kinds: Origin["kind"][]): boolean => kinds.includes(kind);

/** Equality with a word is no attempt at a value, but a test for a default, as in `coalesce(x, 'none') = 'none'`. */
const meetsWrittenValue = ({ as, other: { kind, text = "" } }: Use): boolean =>
  kind === "string" && (as === "order" || (as === "equal" && /\d/.test(text)));

export const negationFault = (name: string): ToolError =>
  invalidArgument(
    `${name} has kernel addresses, which SQLite cannot negate, invert, or mix with user addresses in a difference`,
    "Subtract addresses of one kind (x >= 0xff00000000000000 tests for the kernel), or mask first: x & 0xffffffffffff",
  );

function addressFault(use: Use): ToolError | undefined {
  const { as, origin, other } = use;
  const name = quoted(origin.text ?? "");
  const isCompared = as === "equal" || as === "order";
  if (as === "text" || as === "pattern")
    return invalidArgument(`${name} is an integer, and is used as text`, "Write address(x) for its 0x… text");
  if ((as === "sum" || as === "magnitude") && origin.hasNonCanonical)
    return invalidArgument(
      `${name} has 64-bit values that are no addresses, and that SQLite cannot compute with`,
      "Mask them, as in x & 0xffffffffffff, or query a result that leaves them out",
    );
  if (as === "order" && origin.hasNonCanonical)
    return invalidArgument(
      `${name} has 64-bit values that are no addresses, and that SQLite cannot order`,
      "Order or compare printf('%016x', x)",
    );
  const literal = other.kind === "string" && HEX.test(other.text ?? "") ? addressToSql(BigInt(other.text ?? 0)) : 0n;
  const decimal = other.kind === "constant" && other.bits === undefined ? Number(other.text) : 0;
  const isHigh = origin.hasKernelAddress || origin.hasNonCanonical;
  if (
    isHigh &&
    ((as === "equal" && (decimal < 0 || decimal >= 0x7f * 2 ** 56)) || (as === "bits" && decimal < -(2 ** 56)))
  )
    return invalidArgument(
      `${name} is unsigned, and meets ${other.text}`,
      "Write the value in hex, as 0xffffffffffffffff for -1; x >= 0xff00000000000000 tests for the kernel",
    );
  const isOdd = isNonCanonical(literal) || (other.kind === "constant" && other.hasNonCanonical);
  if (isOdd && (as === "order" || (as !== "equal" && origin.hasKernelAddress)))
    return invalidArgument(
      `${name} meets a value between the user's and the kernel's addresses`,
      "Kernel addresses are those >= 0xff00000000000000; for other values, compare printf('%016x', x)",
    );
  if (as === "magnitude" && origin.hasKernelAddress)
    return invalidArgument(
      `${name} has values past 63 bits, which SQLite cannot multiply, divide, shift, total or print in decimal`,
      "Subtract a base first, or mask: x & ~0xfff is the page, and x >= 0xff00000000000000 tests for the kernel",
    );
  if (as === "negation" && origin.hasKernelAddress) return negationFault(name);
  if (meetsWrittenValue(use) && !HEX.test(other.text ?? "") && !/^\d{0,18}$/.test(other.text ?? ""))
    return invalidArgument(
      `${name} is compared with ${quoted(other.text ?? "")}`,
      "Write an address in hex, as 0x7f00",
    );
  if (isCompared && isAmong(other, "text", "hex", "extracted", "mixed"))
    return invalidArgument(`${name} is an integer, and is compared with text`, "Put parse_address(…) around the text");
  return undefined;
}

function timeFault(use: Use): ToolError | undefined {
  const { as, origin, other } = use;
  const name = quoted(origin.text ?? "");
  const isCompared = as === "equal" || as === "order";
  if (as === "sum" || (isCompared && isAmong(other, "number", "computed", "constant")))
    return invalidArgument(
      `${name} is a time as text, and is used as a number`,
      "Write unixepoch(x, 'subsec') for its seconds, or datetime(x, '+5 minutes') for another time",
    );
  if (isCompared && isAmong(other, "formatted", "joined"))
    return invalidArgument(`${name} is compared with text of another form`, "Put datetime(…) around that text");
  const { text = "" } = other;
  if (meetsWrittenValue(use) && !parsedTime(text, 0) && !YEAR_OR_MONTH.test(text))
    return invalidArgument(`${name} is compared with ${quoted(text)}`, "Write a time as '2024-05-01 12:00:00', in UTC");
  return undefined;
}

export function faultOf(use: Use): ToolError | undefined {
  const { as, origin, other } = use;
  const isCompared = as === "equal" || as === "order";
  if (as === "merge") return undefined;
  switch (origin.kind) {
    case "address":
      return addressFault(use);
    case "time":
      return timeFault(use);
    case "hex":
      if (as !== "order" && as !== "sum" && as !== "bits" && !(isCompared && other.kind === "constant")) return;
      return invalidArgument(
        "The text of an address is ordered, or used as a number",
        "Use the address itself, without address(…) or printf(…); the answer shows it in hex",
      );
    case "formatted":
      if (!isCompared || !isAmong(other, "constant", "computed")) return;
      return invalidArgument(
        "strftime(…) is text, and is compared with a number",
        "Write CAST(strftime(…) AS INTEGER)",
      );
    case "octal":
      if (as !== "bits" && !(isCompared && other.kind === "constant" && !/^[1-7][0-7]{3}$/.test(other.text ?? "")))
        return;
      return invalidArgument(
        `${quoted(origin.text ?? "")} is text: four octal digits`,
        "Write mode = '0644', mode GLOB '[4-7]*' for setuid, or mode GLOB '*[2367]' for world-writable",
      );
    case "number":
    case "decimal":
    case "computed":
      if (as !== "order" || !other.hasNonCanonical || (other.bits ?? 0n) < 1n << 63n) return;
      return invalidArgument("A signed number is compared with one past 63 bits", "Write at most 0x7fffffffffffffff");
    case "text":
    case "mixed":
    case "extracted":
      if (!isCompared || other.bits === undefined) return;
      return invalidArgument("A hex number is compared with what may be text", "Put parse_address(…) around the text");
    default:
      return undefined;
  }
}

/** The list of tables does not tell how a state or a protocol is spelled, and a wrong guess would pass for "none". */
export function missedValue({ as, origin: { text = "", values }, other }: Use): string | undefined {
  if (as !== "equal" || other.kind !== "string" || !other.text || !values || values.has(other.text)) return undefined;
  const known = [...values].sort().map((value) => quoted(value));
  return `No row has ${quoted(other.text)} in ${quoted(text)}, whose values are ${firstFew(known, known.length)}.`;
}
