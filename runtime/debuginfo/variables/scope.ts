// The names that one frame can see.
import { MissingValue, type Program, type TypedObject } from "../../memory/object";
import { findMember, spell, type Type } from "../../memory/types";
import { ToolError } from "../../support/errors";
import type { ThreadState } from "../../targets/target";
import type { Frame } from "../debug-info";
import { type FunctionRecord, type Language, OP, type VariableRecord } from "../records";
import type { PhysicalFrame } from "../unwinder";
import { variablesIn } from "./arguments";
import type { Lengths, ModuleFacts } from "./facts";
import { whyMissing } from "./format";
import { FrameMachine } from "./frame";
import { compute, type Machine, objectAt } from "./location";
import type { DebugProgram, Viewpoint } from "./program";

export interface Variable {
  readonly name: string;
  readonly kind: VariableRecord["kind"] | "member";
  readonly typeName: string;
  /** Where the debug information puts it, and the line that declares it. */
  readonly record?: VariableRecord;
  readonly facts?: ModuleFacts;
  /** If its value is missing, this still has its type, and throws `MissingValue` when it is read. */
  object(): TypedObject;
}

/** No stack holds a longer array, so such a length was read before it was set. */
const LONGEST_ARRAY = 2 ** 31;

export function variableAt(
  record: VariableRecord,
  facts: ModuleFacts,
  machine: Machine,
  check: (object: TypedObject) => TypedObject,
  lengths?: Lengths,
): Variable {
  const object = (): TypedObject => {
    try {
      return check(objectAt(record.location, facts.type(record.type, lengths), machine));
    } catch (error) {
      return machine.program.missing(facts.type(record.type), whyMissing(error));
    }
  };
  return { name: record.name, kind: record.kind, typeName: facts.spelling(record.type), record, facts, object };
}

export class FrameScope {
  readonly frame: Frame;
  readonly program: Program;
  /** Absent where the frame's module has no debug information. */
  readonly machine: FrameMachine | undefined;
  /** How many calls were inlined into it at this instruction. */
  private readonly inlined: number;

  constructor(
    readonly debug: DebugProgram,
    readonly thread: ThreadState,
    frames: readonly Frame[],
    index: number,
  ) {
    this.frame = frames[index] ?? { address: 0n };
    this.program = debug.memoryOf(thread);
    const { physical } = this.frame;
    let first = index;
    while (physical && frames[first - 1]?.physical === physical) first--;
    this.inlined = index - first;
    const facts = physical && debug.factsOf(debug.session.moduleAt(physical.instruction));
    if (!physical || !facts) return;
    const callers = (): PhysicalFrame[] =>
      [...new Set(frames.slice(index).flatMap((one) => one.physical ?? []))].slice(1);
    // A call through a bad pointer casts doubt on its caller alone, which is settled if the stack goes on from there.
    const below = frames[first - 1];
    const isGuessed =
      physical.isGuessed && !(below && !below.guessed && !below.module && callers()[0]?.isGuessed === false);
    const isInnermost = physical === frames.find((one) => one.physical)?.physical;
    this.machine = new FrameMachine(debug, thread, facts, physical, callers, { isInnermost, isGuessed, hops: 0 });
  }

  get language(): Language | undefined {
    return this.machine?.function?.language;
  }

  /** Why the frame's variables are not known, and what would help. */
  lack(): ToolError | undefined {
    const { module, function: name } = this.frame;
    if (this.frame.language)
      return new ToolError(
        "unsupported",
        `${name} is a frame of a Python script, whose variables are not read`,
        "Choose a native frame",
      );
    const where = `${name ?? "This frame"}${module ? ` in ${module}` : ""}`;
    const found = this.machine?.facts.get("function", this.machine.address);
    if (found === "split")
      return new ToolError(
        "unavailable",
        `The debug information of ${where} is in .dwo files, which are not read`,
        "Build it without -gsplit-dwarf",
      );
    // Assembly has no variables to describe.
    if (found && (found.hasTypes || /\.(s|asm)$/i.test(this.frame.file ?? ""))) return undefined;
    if (found)
      return new ToolError(
        "unavailable",
        `The debug information of ${where} has lines, but no variables`,
        "Build it with -g (for Rust, debug = 2)",
      );
    if (!module)
      return new ToolError(
        "unavailable",
        "This frame is in no module, so it has no debug information",
        "Choose another frame",
      );
    return this.debug.lackOf(where, this.frame.physical?.instruction ?? this.frame.address);
  }

  /** Arguments in order, then locals from the innermost block outwards. Empty if there is a `lack`. */
  variables(): Variable[] {
    const { machine } = this;
    const code = machine?.function;
    if (!machine || !code) return [];
    const lengths: Lengths = (bound) => {
      const length = BigInt.asIntN(
        machine.program.addressBits,
        compute(machine.facts.get("length", { bound, address: machine.address }), machine),
      );
      if (length < 0n || length > LONGEST_ARRAY) throw new MissingValue("its length has not been set");
      return Number(length);
    };
    return variablesIn(code, this.inlined, machine.facts, this.debug.target.arch).map((record) =>
      variableAt(record, machine.facts, machine, (object) => this.unlessEarly(record, code, machine, object), lengths),
    );
  }

  /** As the source would find it: a local, a member of `this`, then a static, a global or an enumerator. */
  find(name: string): Variable | undefined {
    const own = this.variables().toSorted((a, b) => Number(a.kind === "argument") - Number(b.kind === "argument"));
    return (
      own.find((variable) => variable.name === name) ??
      memberOf(own, name) ??
      this.debug.findVariable(name, this.viewpoint)
    );
  }

  findType(name: string): Type | undefined {
    return this.debug.findType(name, this.viewpoint);
  }

  get viewpoint(): Viewpoint {
    const { machine, thread, inlined } = this;
    return { thread, module: machine?.facts, place: machine && { address: machine.address, inlined } };
  }

  /** Unoptimised code gives each variable a slot for the whole function, which holds nothing until the prologue ends. */
  private unlessEarly(
    record: VariableRecord,
    code: FunctionRecord,
    machine: FrameMachine,
    object: TypedObject,
  ): TypedObject {
    const { address, isInterrupted } = machine;
    const isInFrame = record.location[0]?.code === OP.frameBase || record.location[0]?.code === OP.baseRegister;
    if (!isInterrupted || !record.isFixed || !isInFrame || address < code.entry || address >= code.prologueEnd)
      return object;
    const isOnCallersStack = record.location.length === 1 && object.address >= machine.cfa();
    if (isOnCallersStack) return object;
    throw new MissingValue("not stored yet, as the function is starting");
  }
}

function memberOf(variables: readonly Variable[], name: string): Variable | undefined {
  const self = variables.find((variable) => variable.name === "this")?.object();
  if (self?.type.kind !== "pointer" || name.includes(":")) return undefined;
  const type = self.type.target();
  const member = findInClass(type, name);
  if (!member) return undefined;
  const object = (): TypedObject => {
    try {
      return self.item(0).member(name);
    } catch (error) {
      return self.program.missing(member, whyMissing(error));
    }
  };
  return { name, kind: "member", typeName: spell(member), object };
}

function findInClass(type: Type, name: string, seen = new Set<Type>()): Type | undefined {
  if (seen.has(type)) return undefined;
  seen.add(type);
  const bases = ("bases" in type && type.bases?.()) || [];
  return (
    findMember(type, name)?.type() ??
    bases
      .values()
      .map((base) => findInClass(base.type(), name, seen))
      .find(Boolean)
  );
}
