// What every layer shares: the kinds of target, the shape of a tool and a call, and how the wire spells values.
import type { z } from "zod";

/** From the least to the worst. */
export const EFFECTS = ["read", "control", "write", "exec"] as const;
export type Effect = (typeof EFFECTS)[number];
export type Gate = "sensitive" | "network";
/** `closed` by the call's own flags, or `denied` by the operator. */
export type GateState = "open" | "closed" | "denied";
export type Platform = "linux" | "windows";
export type TargetKind = "none" | "live" | "core" | "image" | "image_memory";

export type FieldType =
  | ("text" | "path" | "bytes" | "bool" | "enum" | "value" | "any")
  | ("integer" | "number" | "pid" | "u64" | "offset" | "address")
  | ("list" | "map" | "record");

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
  readonly type: FieldType;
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
  readonly parameters: Readonly<Record<string, FieldType>>;
  /** By a table's name, the argument that holds its result_id. */
  readonly results: Readonly<Record<string, string>>;
}

/** By an engine's column: a pattern that the whole cell must match, or `$Column` for a cell that it must equal. */
export type Conditions = Readonly<Record<string, string>>;

/** How one cell is made from an engine's row. docs/specs.md explains the keys. */
export interface CellSource {
  readonly from: readonly string[];
  readonly type: FieldType;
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
  /** It is from a user's spec, whose patterns are RE2's. */
  readonly isUsers?: boolean;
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
  readonly type: FieldType;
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

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Only scripts give a `bigint`, and Lua holds an integer from 2^63 up as a negative one. */
export const fromSigned = <Value>(value: Value): Value | bigint =>
  typeof value === "bigint" && value < 0n && value >= -(2n ** 63n) ? BigInt.asUintN(64, value) : value;

/** A value whose type is named by another argument, so it is converted later. */
export type Scalar = string | number | boolean | bigint;

/** Makes a value at its first use. Making every schema at start-up would take most of a short command's time. */
export function once<Value>(make: () => Value): () => Value {
  let made: { readonly value: Value } | undefined;
  return () => {
    made ??= { value: make() };
    return made.value;
  };
}
