// What the names in a breakpoint's script mean at each of its places. It is plain data: the server gathers it once, and
// the tracer evaluates with it at every hit.
import type { UnwindRule } from "../../../native/libdw/libdw-file";
import type { Arch } from "../../arch/arch";
import type { AddressSpace } from "../../memory/address-space";
import { MissingValue, Program, TypedObject } from "../../memory/object";
import type { Type } from "../../memory/types";
import { INT } from "../expression/arithmetic";
import type { Scope } from "../expression/scope";
import { RESERVED, type Script } from "../expression/script";
import { type FunctionRecord, type Language, type NameQuery, OP, type VariableRecord } from "../records";
import { cfaOf, RegisterState } from "../rules";
import { type Lengths, ModuleFacts, type SavedFacts } from "./facts";
import { compute, type Machine, OPTIMISED_OUT, objectAt } from "./location";
import { definitionAmong, typeAmong } from "./type-search";

/** A variable that outlives every call. One with no `address` is a constant, or is `missing`. */
export interface Binding {
  /** Into `Bindings.modules`. `errno` may have neither this nor a record. */
  readonly module?: number;
  readonly record?: VariableRecord;
  readonly address?: bigint;
  /** Then `address` counts from the thread pointer. */
  readonly isPerThread?: boolean;
  readonly missing?: string;
}

/** The function around a place. */
export interface Code {
  readonly module: number;
  readonly query: Required<Omit<NameQuery, "name">>;
  readonly language?: Language;
  readonly frameBase: FunctionRecord["frameBase"];
  readonly rule?: UnwindRule;
  readonly isAtEntry: boolean;
  /** Its prologue has not yet given the variables their slots. */
  readonly isEarly: boolean;
}

export interface BoundPlace {
  readonly script: Script;
  readonly code?: Code;
  readonly locals: Map<string, VariableRecord>;
  /** The function's static variables, and the others. */
  readonly statics: Map<string, Binding>;
  readonly globals: Map<string, Binding>;
  /** Why the script means nothing here. */
  readonly problem?: string;
  /** The place lies after the prologue, and counts only once for each time that this address was passed. */
  readonly entry?: bigint;
}

export interface Bindings {
  readonly modules: readonly (SavedFacts | undefined)[];
  /** A watchpoint's one place is `ANYWHERE`. */
  readonly places: ReadonlyMap<bigint, BoundPlace>;
}

export const ANYWHERE = -1n;

const WORDING = { noun: "program", unknownLayout: "Check the name against the source", unreadable: "See maps" };
/** A hit needs a few values, and what it reads is of no use to the next. */
const BLOCK_BYTES = 64;
const LONGEST_ARRAY = 2 ** 31;

/** A thread at a place. */
export interface ThreadContext {
  readonly arch: Arch;
  readonly space: AddressSpace;
  /** As the architecture names it. */
  register(name: string): bigint;
  vectors(): Readonly<Record<string, bigint>>;
  /** A register, argument or count, as a script names it. */
  reserved(name: string): bigint;
  symbol(name: string): bigint | undefined;
}

export const isInFrame = ({ isFixed, location: [first] }: VariableRecord): boolean =>
  isFixed === true && (first?.code === OP.frameBase || first?.code === OP.baseRegister);

/** In the order of searching. */
export type Modules = readonly (ModuleFacts | undefined)[];

export function restoreFacts({ modules }: Bindings, pointerSize: number): Modules {
  const all: Modules = modules.map(
    (saved, index) =>
      saved &&
      ModuleFacts.restore(saved, {
        pointerSize,
        definition: (name) => definitionAmong(inOrder(all, all[index]), name, pointerSize),
      }),
  );
  return all;
}

const inOrder = (all: Modules, first: ModuleFacts | undefined): Iterable<ModuleFacts> =>
  new Set([first, ...all].filter((facts) => facts !== undefined));

const missing = (reason: string): never => {
  throw new MissingValue(reason);
};

/** The innermost frame, as a location sees it. */
class HitMachine implements Machine {
  private frameAddress: bigint | undefined;

  constructor(
    readonly program: Program,
    readonly bias: bigint,
    private readonly context: ThreadContext,
    private readonly code: Code | undefined,
  ) {}

  register(number: number): bigint {
    const { arch } = this.context;
    const name = arch.dwarf.names[number];
    if (name !== undefined) return this.context.register(name);
    const vectors = this.context.vectors();
    const values = arch.vectors.named(number).map((one) => vectors[one]);
    return values.find((one) => one !== undefined) ?? missing("in a register that was not captured");
  }

  cfa(): bigint {
    const { context, code } = this;
    const operations = code?.rule?.frameAddress;
    const only = operations?.length === 1 ? operations[0] : undefined;
    // Nearly every rule is a register and an offset, for which fetching all the registers would double a hit's work.
    if (only?.[0] === OP.baseRegister)
      return BigInt.asUintN(this.program.addressBits, this.register(Number(only[1])) + only[2]);
    if (this.frameAddress === undefined && code?.rule) {
      const state = new RegisterState(context, { tid: 0, registers: {} });
      const registers = context.arch.dwarf.names.map((name) => context.register(name));
      this.frameAddress = cfaOf(code.rule, state, registers);
    }
    return this.frameAddress ?? missing("the frame's address is not known");
  }

  frameBase(): bigint {
    const base = this.code?.frameBase ?? [];
    if (base.some(({ code }) => code === OP.frameBase)) missing(OPTIMISED_OUT);
    const value = BigInt.asUintN(this.program.addressBits, compute(base, this));
    // clang names the frame pointer for the whole function, though at either end it is the caller's.
    const isFramePointer =
      base[0]?.code === OP.register && Number(base[0].first) === this.context.arch.dwarf.framePointer;
    return isFramePointer && value >= this.cfa() ? missing("the function is starting or returning") : value;
  }

  threadLocal(): bigint {
    return missing("its thread-local block is not known");
  }

  entryValue(wanted: Parameters<Machine["entryValue"]>[0]): bigint {
    if ("register" in wanted && this.code?.isAtEntry) return this.register(wanted.register);
    return missing("optimised out, though the caller may know it");
  }
}

export class PlaceScope implements Scope {
  readonly reserved = RESERVED;
  readonly program: Program;
  readonly language: Language | undefined;
  private machine: HitMachine | undefined;

  constructor(
    private readonly place: BoundPlace,
    private readonly modules: Modules,
    private readonly context: ThreadContext,
  ) {
    const types = { named: (name: string): Type | undefined => this.type(name) };
    this.program = new Program({
      space: context.space,
      types,
      pointerSize: context.arch.pointerSize,
      wording: WORDING,
      blockBytes: BLOCK_BYTES,
    });
    this.language = place.code?.language;
  }

  local(name: string): TypedObject | undefined {
    const { code, locals, statics } = this.place;
    const [record, facts] = [locals.get(name), code && this.modules[code.module]];
    if (!record || !facts || !code) return this.bound(statics.get(name));
    this.machine ??= new HitMachine(this.program, facts.bias, this.context, code);
    const { machine } = this;
    const lengths: Lengths = (bound) => {
      const location = facts.get("length", { bound, address: code.query.address });
      const length = BigInt.asIntN(this.program.addressBits, compute(location, machine));
      return length < 0n || length > LONGEST_ARRAY ? missing("its length has not been set") : Number(length);
    };
    try {
      const object = objectAt(record.location, facts.type(record.type, lengths), machine);
      const isEarly = code.isEarly && isInFrame(record) && object.address < machine.cfa();
      return isEarly ? missing("not stored yet, as the function is starting") : object;
    } catch (error) {
      if (!(error instanceof MissingValue)) throw error;
      return this.program.missing(facts.type(record.type), error.reason);
    }
  }

  global(name: string): TypedObject | undefined {
    return this.bound(this.place.globals.get(name));
  }

  type(name: string): Type | undefined {
    const { code } = this.place;
    const module = code && this.modules[code.module];
    return typeAmong(inOrder(this.modules, module), name, { module, place: code?.query });
  }

  register(name: string): bigint | undefined {
    return RESERVED.has(name) ? this.context.reserved(name) : undefined;
  }

  symbol(name: string): bigint | undefined {
    return this.context.symbol(name);
  }

  private bound(binding: Binding | undefined): TypedObject | undefined {
    if (!binding) return undefined;
    const { program, context } = this;
    const { record, address, isPerThread, module = -1 } = binding;
    const facts = this.modules[module];
    const type = facts && record ? facts.type(record.type) : INT;
    const { threadPointer } = context.arch;
    if (address !== undefined) {
      return new TypedObject(
        program,
        type,
        isPerThread && threadPointer ? address + context.register(threadPointer) : address,
      );
    }
    if (binding.missing || !facts || !record) return program.missing(type, binding.missing ?? OPTIMISED_OUT);
    return objectAt(record.location, type, new HitMachine(program, facts.bias, context, undefined));
  }
}
