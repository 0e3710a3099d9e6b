// What generated code may rely on: the kinds of target, the shape of a tool, and the codecs of the spec's field types.
import { z } from "zod";

/** From the least to the worst. */
export const EFFECTS = ["read", "control", "write", "exec"] as const;
export type Effect = (typeof EFFECTS)[number];
export type Gate = "sensitive" | "network";
/** `closed` by the call's own flags, or `denied` by the operator. */
export type GateState = "open" | "closed" | "denied";
export type Platform = "linux" | "windows";
export type TargetKind = "none" | "live" | "core" | "image" | "image_memory";

interface TargetDescription {
  /** The argument that chooses this kind. */
  readonly key?: string;
  readonly noun: string;
  /** It holds many processes, so a pid beside its key is one of those. */
  readonly isMachine?: boolean;
  /** Each path must lie under --root, unless `outsideRoot` says why not. */
  readonly arguments: Readonly<Record<string, { type: "pid" | "path"; doc: string; outsideRoot?: string }>>;
}

/** A later kind's wording of an argument wins. The generator reads this, so the code that opens each is in binding.ts. */
export const TARGET_KINDS: Readonly<Record<TargetKind, TargetDescription>> = {
  none: { noun: "nothing", arguments: {} },
  live: { key: "pid", noun: "a live process", arguments: { pid: { type: "pid", doc: "A live process." } } },
  core: {
    key: "core_path",
    noun: "a core",
    arguments: {
      core_path: { type: "path", doc: "An ELF core or minidump, even compressed." },
      exe_path: { type: "path", doc: "The core's program, if it has moved." },
      sysroot: { type: "path", doc: "Folder with its libraries and debug files." },
    },
  },
  image: {
    key: "image_path",
    noun: "an image",
    isMachine: true,
    arguments: {
      image_path: { type: "path", doc: "A machine's memory image." },
      symbols_path: {
        type: "path",
        doc: "Its ISF symbol file or folder; kept for later calls.",
        outsideRoot: "only in a folder that is searched for symbols anyway",
      },
    },
  },
  image_memory: {
    key: "image_path",
    noun: "an image",
    isMachine: true,
    arguments: {
      pid: { type: "pid", doc: "A live process; with image_path, one in that Linux image." },
      image_path: { type: "path", doc: "A machine's image; without pid, its physical memory." },
    },
  },
};

/** Alternatives among a tool's arguments. The arguments of one alternative go together. */
export interface Choice {
  readonly rule: "exactly one" | "at most one" | "at least one";
  /** What they give, such as `query`. */
  readonly noun: string;
  readonly among: readonly (readonly string[])[];
}

/** Steps into arguments or a result; `*` stands for every item of a list or map. */
export type FieldPath = readonly string[];

export interface Redaction {
  readonly path: FieldPath;
  /** The sibling field whose text decides. Without it, the field is a command line. */
  readonly by?: string;
  /** The field is an environment variable's value. */
  readonly isEnvironment?: boolean;
  /** The command's arguments were joined without quotes. */
  readonly isJoined?: boolean;
}

export interface Tool {
  readonly name: string;
  readonly toolset: string;
  readonly effect: Effect;
  readonly baseEffect: Effect;
  readonly timeoutMs: number;
  readonly gates: readonly Gate[];
  readonly platforms: readonly Platform[];
  readonly targets: readonly TargetKind[];
  readonly needsSession: boolean;
  readonly choices: readonly Choice[];
  /** The arguments that must lie under --root. */
  readonly confinedPaths: readonly FieldPath[];
  readonly redactions: readonly Redaction[];
  /** Result fields that hold hex, and so become binary artifacts when too large. */
  readonly byteFields: readonly string[];
  readonly input: z.ZodObject;
  readonly output: z.ZodObject;
  readonly row?: z.ZodObject;
  readonly backend: Backend;
  /** Present for a tool of the user's: the hash of its spec. */
  readonly userDigest?: string;
}

/** The tool whose declared effect none of the calls made on its behalf may exceed. */
export type EffectLimit = Pick<Tool, "name" | "effect">;

/** One call in progress, as its handler sees it. */
export interface Call {
  /** Aborted on cancellation, on the deadline and when the server ends. Its reason is the error to throw. */
  readonly signal: AbortSignal;
  readonly effectLimit?: EffectLimit;
  progress(done: number, total?: number, message?: string): void;
  /** Throws `denied` unless the operator's policy and the call's flags permit this action on the call's target. */
  authorize(effect: Effect): void;
  /** Throws `denied` unless the call opened this gate and the operator permits it. `subject` is what needs it. */
  passGate(gate: Gate, subject?: string): void;
  gateState(gate: Gate): GateState;
  warn(message: string): void;
  /** Sets `complete: false` and says what is missing. */
  markPartial(message: string): void;
  /** Gives an MCP caller a `job_id` now. Other tools find `subject` on the job. The CLI goes on waiting. */
  continueAsJob(subject: object): void;
  /** Allows this long, after an abort, to clean up or to return what there is. */
  extendGrace(milliseconds: number): void;
  /** Stops the deadline's clock, for preparation that has limits of its own. */
  pauseDeadline(): Disposable;
}

/** Rows made on demand, for results too many to hold. */
export interface LazyRows<Row> {
  readonly length: number;
  slice(start: number, end: number): readonly Row[];
  /** Called once, when the result is released or expires. */
  release(): void;
}

export type Rows<Row> = readonly Row[] | AsyncIterable<Row> | LazyRows<Row>;

/** What the runtime gives handlers: its services, and its type for each kind of target. */
export type AnyHost = { services: object } & Record<TargetKind, unknown>;

export type Context<Host extends AnyHost, Kind extends TargetKind> = Host["services"] & {
  readonly call: Call;
  readonly target: Host[Kind];
};

export type Handler<Input, Output, HandlerContext> = (
  input: Input,
  context: HandlerContext,
) => Output | Promise<Output>;

/** A declared result field, into whose type a program's, script's or query's value is converted. */
export interface ResultField {
  readonly type: keyof typeof argument;
  readonly optional?: boolean;
  readonly values?: readonly string[];
  readonly of?: ResultField;
  readonly fields?: ResultFields;
}

export type ResultFields = Readonly<Record<string, ResultField>>;

/** What the spec declares under `output` and `rows`. */
export interface Returns {
  readonly output?: ResultFields;
  readonly row?: ResultFields;
}

export interface CommandWord {
  /** The whole word, or what stands before `input`'s value. */
  readonly text: string;
  readonly input?: string;
  readonly after?: string;
  /** The argument without which the word is left out. */
  readonly when?: string;
}

export interface CommandBackend extends Returns {
  readonly argv: readonly CommandWord[];
  /** Where it runs. */
  readonly folder?: string;
  /** Those that are no failure. */
  readonly exitCodes: readonly number[];
  /** The arguments that name live processes, for the policy. */
  readonly pids: readonly string[];
  readonly parse?: "json" | "jsonl" | "lines";
  readonly select?: string;
  readonly match?: string;
}

export interface LuaBackend extends Returns {
  readonly script: string;
  /** The spec's file name, and the line there on which the script starts. */
  readonly file: string;
  readonly line: number;
}

export interface SqlBackend extends Returns {
  readonly query: string;
  /** The arguments that it binds, with their types. */
  readonly parameters: Readonly<Record<string, keyof typeof argument>>;
  /** By a table's name, the argument that holds its result_id. */
  readonly results: Readonly<Record<string, string>>;
}

/** By an engine's column: a pattern that the whole cell must match, or `$Column` for a cell that it must equal. */
export type Conditions = Readonly<Record<string, string>>;

/** How one cell is made from an engine's row. docs/specs.md explains the keys. */
export interface CellSource {
  readonly from: readonly string[];
  readonly type: keyof typeof argument;
  readonly when?: Conditions;
  readonly match?: string;
  readonly values?: Readonly<Record<string, string>>;
  readonly add?: number;
}

/** A plugin's option is fixed, or filled by an input. */
export interface RouteOption {
  readonly value?: string | boolean;
  readonly input?: string;
}

export interface RoutePlan {
  readonly engine: "builtin" | "rust" | "vol3";
  readonly plugin: string;
  readonly options: Readonly<Record<string, RouteOption>>;
  readonly columns: Readonly<Record<string, CellSource>>;
  readonly when?: Conditions;
  readonly distinct?: readonly string[];
  /** A row like this makes the answer partial. */
  readonly partial?: { readonly when: Conditions; readonly why: string };
}

export interface SystemPlan {
  readonly routes: readonly RoutePlan[];
  /** Why there are none. */
  readonly unsupported?: string;
  /** Why finding nothing on this system proves nothing. */
  readonly ifEmpty?: string;
}

interface NamedField {
  readonly name: string;
  readonly type: keyof typeof argument;
  readonly doc: string;
}

export interface PluginBackend {
  readonly parameters: readonly (NamedField & { readonly required: boolean })[];
  readonly systems: Readonly<Record<"windows" | "linux" | "mac", SystemPlan>>;
}

export interface PluginDefinition {
  readonly name: string;
  /** Whether memory_run_plugin takes its name. */
  readonly isShort: boolean;
  /** Those that the builtin plugin of this name takes, if there is one. */
  readonly builtinParameters?: readonly string[];
  readonly summary: string;
  readonly columns: readonly NamedField[];
  /** Paths start at a row. */
  readonly redactions: readonly Redaction[];
  readonly backend: PluginBackend;
}

export type Backend =
  | { readonly kind: "handler" }
  | ({ readonly kind: "command" } & CommandBackend)
  | ({ readonly kind: "lua" } & LuaBackend)
  | ({ readonly kind: "sql" } & SqlBackend)
  | ({ readonly kind: "plugin" } & PluginBackend);

/** An MCP prompt: the steps of one investigation. */
export interface Workflow {
  readonly name: string;
  readonly title: string;
  readonly summary: string;
  /** `with` names the argument that this one qualifies. */
  readonly arguments: readonly { name: string; doc: string; required: boolean; with?: string }[];
  /** Exactly one of these arguments must be given, if any are listed. */
  readonly oneOf: readonly string[];
  /** A step with `when` applies only if that argument is given. */
  readonly steps: readonly { text: string; tools: readonly string[]; when?: string }[];
}

const INTEGER_TEXT = /^([+-]?)(0x[0-9a-f]+|[0-9]+)$/i;

/** Reads decimal or `0x` text, or a JSON number that has not been rounded. */
export function parseInteger(value: unknown): bigint | undefined {
  if (typeof value === "bigint") return value;
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : undefined;
  const match = typeof value === "string" && value.length <= 80 ? INTEGER_TEXT.exec(value.trim()) : null;
  if (!match?.[2]) return undefined;
  return match[1] === "-" ? -BigInt(match[2]) : BigInt(match[2]);
}

/** Splits `DE AD`, `dead`, `0xde,0xad` or `\xde\xad` into two-character bytes. `?` is left for the caller to judge. */
export function splitHexBytes(text: string): string[] | undefined {
  const bytes: string[] = [];
  for (const word of text.replace(/\\x/gi, " ").split(/[\s,:]+/)) {
    const digits = /^0x[0-9a-f]$/i.test(word) ? `0${word[2]}` : word.replace(/^0x(?=.)/i, "");
    if (digits.length % 2 !== 0 || /[^0-9a-f?]/i.test(digits)) return undefined;
    for (let at = 0; at < digits.length; at += 2) bytes.push(digits.slice(at, at + 2));
  }
  return bytes;
}

export const toHex = (value: bigint): string =>
  value < 0n ? `-0x${(-value).toString(16)}` : `0x${value.toString(16)}`;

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

export interface Bounds {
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

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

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

/** Only scripts give a `bigint`, and Lua holds an integer from 2^63 up as a negative one. */
export const fromSigned = <Value>(value: Value): Value | bigint =>
  typeof value === "bigint" && value < 0n && value >= -(2n ** 63n) ? BigInt.asUintN(64, value) : value;

/** A value whose type is named by another argument, so it is converted later. */
export type Scalar = string | number | boolean | bigint;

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
};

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
};
