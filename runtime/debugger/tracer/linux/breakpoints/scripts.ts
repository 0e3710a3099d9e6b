// Evaluates a breakpoint's condition and log at a hit, from what the server has resolved.
import { limits } from "../../../../../generated/limits";
import { ptrace } from "../../../../../native/linux/ptrace";
import { GO_INTEGER_REGISTERS } from "../../../../arch/x86/calling-conventions";
import { REGISTER_PARTS } from "../../../../arch/x86/x86";
import { toHex } from "../../../../contract";
import { EvaluationFault, integerOf } from "../../../../debuginfo/expression/arithmetic";
import { Evaluator } from "../../../../debuginfo/expression/evaluate";
import { ARGUMENTS, formatMessage, holds, parseScript, UnknownArgument } from "../../../../debuginfo/expression/script";
import {
  ANYWHERE,
  type Bindings,
  type BoundPlace,
  PlaceScope,
  restoreFacts,
  type ThreadContext,
} from "../../../../debuginfo/variables/bindings";
import { type ModuleFacts, NotLoaded } from "../../../../debuginfo/variables/facts";
import { DEFAULT_DEPTH, Formatter } from "../../../../debuginfo/variables/format";
import type { AddressSpace } from "../../../../memory/address-space";
import { MissingValue, type TypedObject, UnreadableMemory } from "../../../../memory/object";
import { littleEndian } from "../../../../memory/values";
import { ToolError } from "../../../../support/errors";
import type { BreakpointSpec, LogRecord, Site, Stop } from "../../../protocol/control";
import type { RegisterFile } from "../registers";
import type { Traps } from "./traps";

export interface Hit {
  readonly tid: number;
  readonly registers: RegisterFile;
}

type Content = { -readonly [Field in "message" | "args"]?: LogRecord[Field] };
export type Change = Pick<Stop, "oldValue" | "newValue">;

export interface Occasion extends Hit {
  readonly traps: Traps;
  readonly hits: number;
  readonly change: Change;
  /** Set where the arguments are not in their registers. */
  readonly site?: Site;
  readonly isGo?: boolean;
  /** The registers at the function's first instruction, if the place lies after its prologue. */
  readonly atEntry?: Readonly<Record<string, bigint>>;
}

/** To carry on, to log and carry on, or to stop. */
export type Verdict = undefined | { readonly content: Content } | { readonly problem?: string };

const NOT_SENT = "it needs a type that was not known when the breakpoint was set";

function spaceOf(traps: Traps): AddressSpace {
  return {
    regions: () => [],
    extents: () => [],
    read(address, length) {
      const bytes = traps.read(address, length);
      return bytes.length === length
        ? { bytes }
        : { bytes, fault: { address: address + BigInt(bytes.length), reason: "unmapped" } };
    },
  };
}

function readRegister({ registers, atEntry, isGo }: Occasion, name: string): bigint {
  const part = REGISTER_PARTS.get((isGo && GO_INTEGER_REGISTERS[ARGUMENTS.indexOf(name)]) || name);
  const get = (whole: string): bigint => atEntry?.[whole] ?? registers.get(whole);
  if (part && registers.arch.pointerSize === 8) return BigInt.asIntN(part.bits, get(part.whole));
  // Unsigned, since 32-bit code keeps its pointers in these.
  if (registers.arch.coreRegisters.includes(name)) return get(name);
  throw new EvaluationFault(`32-bit code has no ${name}`);
}

function whyFaulted(error: unknown): string {
  if (error instanceof UnreadableMemory) return `memory at ${toHex(error.fault.address)} cannot be read`;
  if (error instanceof MissingValue) return error.reason;
  if (error instanceof NotLoaded) return NOT_SENT;
  if (error instanceof ToolError) return error.what;
  throw error;
}

function unlessMissing<Value>(find: () => Value): Value | undefined {
  try {
    return find();
  } catch (error) {
    if (error instanceof MissingValue) return undefined;
    throw error;
  }
}

/** One breakpoint's script, as it is resolved for the modules that are loaded. */
export class BoundScript {
  /** By a function's first instruction, the place after its prologue. */
  readonly bodies = new Map<bigint, bigint>();
  private readonly plain: BoundPlace;
  private readonly worksSomewhere: boolean;
  private modules: readonly (ModuleFacts | undefined)[] | undefined;

  constructor(
    private readonly spec: BreakpointSpec,
    private readonly symbols: ReadonlyMap<string, bigint> = new Map(),
    private readonly bindings: Bindings = { modules: [], places: new Map() },
  ) {
    this.plain = { script: parseScript(spec), locals: new Map(), statics: new Map(), globals: new Map() };
    for (const [address, { entry }] of bindings.places) if (entry !== undefined) this.bodies.set(entry, address);
    this.worksSomewhere = bindings.places.values().some(({ problem }) => problem === undefined);
  }

  placeAt(pc: bigint): BoundPlace {
    return this.bindings.places.get(this.spec.kind === "exec" ? pc : ANYWHERE) ?? this.plain;
  }

  judge(place: BoundPlace, occasion: Occasion): Verdict {
    const { problem, script } = place;
    const { condition, log } = script;
    if (problem) return log && this.worksSomewhere ? { content: { message: `<${problem}>` } } : { problem };
    if (!condition && !log) return {};
    const { scope, context } = this.scopeOf(place, occasion);
    try {
      const test = (): boolean => !condition || holds(condition, scope);
      const verdict = log ? unlessMissing(test) : test();
      if (verdict === false) return undefined;
      if (!log) return {};
      const { showsSecrets } = this.spec;
      const describe = (object: TypedObject, name: string): string => this.describe(object, name);
      const content =
        log === "arguments"
          ? argumentRecord(context, occasion)
          : { message: formatMessage(log, scope, { showsSecrets, describe }) };
      if (verdict === undefined) content.message = `${content.message ?? ""} (condition not known)`.trim();
      return { content };
    } catch (error) {
      return { problem: whyFaulted(error) };
    }
  }

  private describe(object: TypedObject, name: string): string {
    for (const facts of this.modules ?? []) facts?.wanted.clear();
    const text = new Formatter({
      // What a pointer leads to is asked for by `*`.
      depth: DEFAULT_DEPTH,
      followsPointers: false,
      characters: limits.log_string_bytes,
      showsSecrets: this.spec.showsSecrets === true,
    }).strict(object, name);
    return this.modules?.some((facts) => facts?.wanted.size) ? `<${NOT_SENT}>` : text;
  }

  private scopeOf(place: BoundPlace, occasion: Occasion): { scope: PlaceScope; context: ThreadContext } {
    const { tid, registers, site, hits, traps } = occasion;
    const { arch } = registers;
    let vectors: Readonly<Record<string, bigint>> | undefined;
    const context: ThreadContext = {
      arch,
      space: spaceOf(traps),
      register: (name) => registers.get(name),
      vectors() {
        const area = vectors ? undefined : ptrace.getVectorState(tid);
        vectors ??= area ? arch.vectors.read(area) : {};
        return vectors;
      },
      symbol: (name) => this.symbols.get(name),
      reserved(name): bigint {
        if (name === "hits" || name === "tid") return BigInt(name === "hits" ? hits : tid);
        if (!site || !ARGUMENTS.includes(name)) return readRegister(occasion, name);
        const value = arch.pointerSize === 8 ? site.arguments?.[ARGUMENTS.indexOf(name)] : undefined;
        const evaluator = new Evaluator(scope);
        if (value) return BigInt.asIntN(64, integerOf(evaluator.scalar(evaluator.value(value))));
        throw new UnknownArgument(`${name} is not known in this ${site.kind === "inlined" ? "inlined copy" : "clone"}`);
      },
    };
    this.modules ??= restoreFacts(this.bindings, arch.pointerSize);
    const scope: PlaceScope = new PlaceScope(place, this.modules, context);
    return { scope, context };
  }
}

function argumentRecord(context: ThreadContext, { site, change: { oldValue, newValue } }: Occasion): Content {
  if (site) return copyRecord(context, site);
  const word = (name: string): bigint => BigInt.asUintN(64, context.reserved(name));
  const isWide = context.arch.pointerSize === 8;
  if (oldValue !== undefined && newValue !== undefined) {
    return { message: `${toHex(oldValue)} -> ${toHex(newValue)} before ${toHex(word(isWide ? "rip" : "eip"))}` };
  }
  if (isWide) return { args: ARGUMENTS.map(word) };
  // 32-bit code has its arguments on the stack, above the return address.
  return {
    args: ARGUMENTS.map((_, at) => littleEndian(context.space.read(word("esp") + BigInt(4 * at + 4), 4).bytes)),
  };
}

/** `args` ends before the first that is not known. */
function copyRecord(context: ThreadContext, site: Site): Content {
  const values = ARGUMENTS.slice(0, site.arguments?.length ?? 0).map((name) =>
    unlessMissing(() => context.reserved(name)),
  );
  const known = values.flatMap((value, at) => (value === undefined ? [] : ` ${ARGUMENTS[at]}=${value}`));
  const unknown = values.indexOf(undefined);
  const args = values.slice(0, unknown < 0 ? undefined : unknown).map((value = 0n) => BigInt.asUintN(64, value));
  const where = site.kind === "inlined" ? "inlined" : "clone";
  if (unknown < 0 && args.length > 0) return { message: where, args };
  const message = known.length > 0 ? `${where}, known:${known.join("")}` : `${where}, arguments not known`;
  return { message, args: args.length > 0 ? args : undefined };
}
