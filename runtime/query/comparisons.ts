// SQLite compares and converts anything without complaint. Here a literal takes the form of what it is compared with,
// and a use that could only give a wrong answer is refused.
import { firstFew, invalidArgument, quoted, type ToolError } from "../support/errors";
import { addressToSql, isNonCanonical } from "./addresses";
import type { Origin, Use } from "./data-flow";
import { parsedTime } from "./times";

export const HEX = /^0x0*[0-9a-f]{1,16}$/i;
const YEAR_OR_MONTH = /^(\d{4}(-\d\d)?)?$/;

/** Whether its form may depend on what it meets. */
export const isAdaptable = (text: string): boolean => /^(0x|\d{4}-\d\d-\d\d|true$|false$)/i.test(text);

export const hexLiteral = (text: string): string => `0x${BigInt.asUintN(64, addressToSql(BigInt(text))).toString(16)}`;

/** The SQL to put in place of a string that meets `origin`, if it needs another form. */
export function adapted(text: string, { as, origin: { kind } }: Use, digits: number): string | undefined {
  const isCompared = as === "equal" || as === "order" || as === "merge";
  if (/^(address|number|decimal|computed)$/.test(kind) && HEX.test(text)) return hexLiteral(text);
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

function addressFault(use: Use): ToolError | undefined {
  const { as, origin, other } = use;
  const name = quoted(origin.text ?? "");
  const isCompared = as === "equal" || as === "order";
  if (as === "text" || as === "pattern")
    return invalidArgument(`${name} is an integer, and is used as text`, "Write address(x) for its 0x… text");
  if (as === "order" && origin.hasNonCanonical)
    return invalidArgument(
      `${name} has 64-bit values that are no addresses, and that SQLite cannot order`,
      "Order or compare printf('%016x', x)",
    );
  const literal = other.kind === "string" && HEX.test(other.text ?? "") ? addressToSql(BigInt(other.text ?? 0)) : 0n;
  const isOdd = isNonCanonical(literal) || other.hasNonCanonical;
  if (isOdd && (as === "order" || (as !== "equal" && origin.hasKernelAddress)))
    return invalidArgument(
      `${name} meets a value between the user's and the kernel's addresses`,
      "Kernel addresses are those >= 0xff00000000000000; for other values, compare printf('%016x', x)",
    );
  if (as === "quotient" && (origin.hasKernelAddress || origin.hasNonCanonical))
    return invalidArgument(
      `${name} has values past 63 bits, which SQLite cannot divide or shift`,
      "Subtract a base first, or mask: x & ~0xfff is the page, and x >= 0xff00000000000000 tests for the kernel",
    );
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
