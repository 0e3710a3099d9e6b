// The shared record types that read better as lines of text than as a table. JSON keeps them whole.
import { isRecord } from "../contract";
import { inert, type Screen } from "./terminal";

type Fields = Readonly<Record<string, unknown>>;

const FRAME_KEYS = [
  "address",
  "module",
  "offset",
  "function",
  "file",
  "line",
  "inlined",
  "guessed",
  "unloaded",
  "needs",
  "language",
];
const VARIABLE_KEYS = ["name", "type", "text", "address", "missing", "note"];
const STACK_KEYS = ["label", "frames"];
const SOURCE_KEYS = ["engine", "engine_version", "plugin", "fallback_reason"];
const ADDRESS_NAME = /^((fault_|virtual_)?address|caller)$/;

/** A script may return anything, so a record with a further member is left as it is and loses nothing. */
const fits = (value: unknown, keys: readonly string[], needed: string): value is Fields =>
  isRecord(value) &&
  value[needed] !== undefined &&
  Object.entries(value).every(([key, member]) => member === undefined || keys.includes(key));

const isListOf = (value: unknown, isItem: (item: unknown) => boolean): value is Fields[] =>
  Array.isArray(value) && value.length > 0 && value.every(isItem);

const isFlat = (record: Fields): boolean => Object.values(record).every((member) => typeof member !== "object");
const isVariable = (value: unknown): boolean => fits(value, VARIABLE_KEYS, "name") && isFlat(value);

function isFrame(value: unknown): value is Fields {
  if (!isRecord(value)) return false;
  const { variables = [], ...place } = value;
  return fits(place, FRAME_KEYS, "address") && isFlat(place) && Array.isArray(variables) && variables.every(isVariable);
}

const isStack = (value: unknown): boolean =>
  fits(value, STACK_KEYS, "label") && typeof value.label === "string" && isListOf(value.frames, isFrame);

/** A Lua script gives addresses as numbers. */
export const hex = (value: unknown): string =>
  typeof value === "number" && Number.isSafeInteger(value) && value >= 0 ? `0x${value.toString(16)}` : `${value}`;

const joined = (parts: readonly unknown[], separator: string): string => parts.filter(Boolean).join(separator);
const plain = (parts: readonly unknown[], separator: string): string => inert(joined(parts, separator));

function frameLine(frame: Fields, screen: Screen): string {
  const { address, module, offset, file, line, inlined, guessed, unloaded, needs, language } = frame;
  const notes = plain(
    [
      joined([module, offset !== undefined && hex(offset)], "+"),
      language,
      inlined && "inlined",
      guessed && "guessed",
      unloaded && "unloaded",
      needs && `needs ${needs}`,
    ],
    ", ",
  );
  return joined(
    [
      screen.paint("dim", inert(hex(address))),
      screen.paint("yellow", plain([frame.function], "")),
      file && `at ${screen.paint("green", plain([file, line], ":"))}`,
      notes && `(${notes})`,
    ],
    " ",
  );
}

const variableLine = ({ name, type, text, missing, note }: Fields): string =>
  plain(
    [
      type ? `${name}: ${type}` : name,
      text !== undefined && `= ${text}`,
      missing && `(${missing})`,
      note && `(${note})`,
    ],
    " ",
  );

/** The value of the field `name` in one line that is safe to print, if it has such a form. */
export function asPhrase(name: string, value: unknown, screen: Screen): string | undefined {
  if (typeof value === "number" && ADDRESS_NAME.test(name)) return hex(value);
  if (name === "own_frame" && isFrame(value) && !value.variables) return frameLine(value, screen);
  if (name !== "sources" || !isListOf(value, (item) => fits(item, SOURCE_KEYS, "plugin") && isFlat(item)))
    return undefined;
  const engineOf = ({ engine, engine_version, fallback_reason }: Fields): string =>
    joined([engine, engine_version, fallback_reason && `(${fallback_reason})`], " ");
  const groups = [...Map.groupBy(value, engineOf)];
  return plain(
    groups.map(([engine, runs]) => `${engine}: ${runs.map(({ plugin }) => plugin).join(", ")}`),
    "; ",
  );
}

/** In a terminal, where a frame may take several lines, each has the number that `--frame` takes. */
function stackLines(label: string, frames: readonly Fields[], indent: string, screen: Screen): string[] {
  const digits = String(frames.length - 1).length;
  const lines = frames.flatMap((frame, index) => {
    const number = Number.isFinite(screen.columns) ? `#${String(index).padEnd(digits)} ` : "";
    const inner = `${indent}    ${" ".repeat(number.length)}`;
    const variables = isListOf(frame.variables, isVariable) ? frame.variables : [];
    return [
      ...screen.wrap(`${indent}  ${number}${frameLine(frame, screen)}`, inner),
      ...variables.flatMap((variable) => screen.wrap(inner + variableLine(variable), `${inner}  `)),
    ];
  });
  return [...screen.wrap(indent + screen.paint("cyan", `${inert(label)}:`), indent), ...lines];
}

/** The field `name` with its heading, if it holds stacks. */
export function asStackLines(name: string, value: unknown, indent: string, screen: Screen): string[] | undefined {
  if (name === "frames" && isListOf(value, isFrame)) return stackLines(name, value, indent, screen);
  if (name === "stacks" && isListOf(value, isStack))
    return value.flatMap(({ label, frames }) => stackLines(String(label), frames as Fields[], indent, screen));
  return undefined;
}

/** Each line has an address, its bytes and their ASCII text. */
export function* hexDump(digits: string, start: bigint, screen: Screen): Generator<string> {
  const bytes = Buffer.from(digits, "hex");
  const addressWidth = Math.max(8, (start + BigInt(bytes.length - 1)).toString(16).length);
  const perLine = [16, 8].find((count) => addressWidth + 4 * count + 3 <= screen.columns) ?? 4;
  for (let at = 0; at < bytes.length; at += perLine) {
    const address = (start + BigInt(at)).toString(16).padStart(addressWidth, "0");
    const pairs = digits.slice(2 * at, 2 * (at + perLine)).replace(/../g, "$& ");
    const text = bytes.toString("latin1", at, at + perLine).replace(/[^ -~]/g, ".");
    yield `${screen.paint("dim", address)}  ${pairs.padEnd(3 * perLine)} ${text}`;
  }
}
