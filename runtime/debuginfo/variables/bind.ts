// Resolves a breakpoint's script for its places, by evaluating it there without data and keeping all that it asked for.
import type { AddressSpace } from "../../memory/address-space";
import { MissingValue, type TypedObject } from "../../memory/object";
import type { Type } from "../../memory/types";
import { didYouMean, ToolError } from "../../support/errors";
import { ThreadLocalSymbol } from "../../symbols/symbols";
import type { ThreadState } from "../../targets/target";
import type { Options } from "../expression/evaluate";
import { isTypeIn } from "../expression/scope";
import { holds, namesIn, parseScript, partsIn, partValue, type Script, shownBy } from "../expression/script";
import { type FunctionRecord, OP, type Owner, type VariableRecord } from "../records";
import { ANYWHERE, type Binding, type BoundPlace, type Code, PlaceScope, type ThreadContext } from "./bindings";
import type { ModuleFacts } from "./facts";
import { whyMissing } from "./format";
import { type DebugProgram, eachLoaded } from "./program";
import { type Variable, variableAt } from "./scope";

/** Of the types that one container or logged value may need. */
const MOST_TYPES = 5000;
/** How many pointers may lead on from what a container holds. */
const MOST_POINTERS = 4;

export interface Spot {
  readonly address: bigint;
  /** How many inlined calls lie within the function that is meant, if that has code here. */
  readonly inlined?: number;
  /** Those of a function that has none. Without either, its variables are lost. */
  readonly variables?: readonly VariableRecord[];
  readonly rule?: Code["rule"];
}

export interface Checked {
  readonly place: BoundPlace;
  readonly failure?: ToolError;
  /** The variables that it uses and that have no value here, with the reasons. */
  readonly lost: ReadonlyMap<string, string>;
  /** The function's variables that a register or a count hides. */
  readonly hidden: readonly string[];
}

const ZEROES: AddressSpace = {
  regions: () => [],
  extents: () => [],
  read: (_address, length) => ({ bytes: new Uint8Array(length) }),
};

/** Has the reader send what a value is made of. Past the program's own pointers it goes only `pointers` times. */
function loadParts(first: Type, pointers: number): void {
  const seen = new Map<unknown, number>();
  const visit = (type: Type, left: number, isLibrary: boolean): void => {
    const key = "members" in type ? type.members : type;
    if ((seen.get(key) ?? -1) >= left || seen.size > MOST_TYPES) return;
    seen.set(key, left);
    if (type.kind === "enum") type.enumerators();
    else if (type.kind === "array") visit(type.item(), left, isLibrary);
    else if (type.kind === "pointer") {
      const isFree = isLibrary || type.isReference;
      if (isFree || left > 0) visit(type.target(), isFree ? left : left - 1, isLibrary);
    } else if ("members" in type) {
      const isOwnedByLibrary = /^(&|\*|(std|__gnu_cxx|alloc|core|hashbrown)::)/.test(type.name);
      const variants = type.variants?.();
      const parts = [
        ...type.members(),
        ...(type.bases?.() ?? []),
        ...(type.templateArguments?.() ?? []),
        ...(variants?.cases.map(({ member }) => member) ?? []),
      ];
      eachLoaded(parts, (part) => visit(part.type(), left, isOwnedByLibrary));
    }
  };
  try {
    visit(first, pointers, false);
  } catch (error) {
    // A part that is damaged matters only if a hit comes to it.
    if (!(error instanceof ToolError)) throw error;
  }
}

/** Everything here must run inside the program's `settle`. */
export class Binder {
  readonly symbols = new Map<string, bigint>();
  private readonly unknownSymbols = new Set<string>();

  constructor(
    readonly debug: DebugProgram,
    private readonly text: { readonly condition?: string; readonly log?: string },
  ) {}

  /** The function around an address, or why its variables are not known. */
  functionAt(address: bigint): FunctionRecord | ToolError {
    const { debug } = this;
    const module = debug.session.moduleAt(address);
    const facts = debug.factsOf(module);
    try {
      const found = facts?.get("function", Number(address - facts.bias));
      if (typeof found === "object" && found.hasTypes) return found;
      if (!found) return debug.lackOf(`This code${module ? ` in ${module.name}` : ""}`, address);
      const next = found === "split" ? "Build it without -gsplit-dwarf" : "Build it with -g (for Rust, debug = 2)";
      return new ToolError("unavailable", `The debug information of ${module?.name} gives no variables`, next);
    } catch (error) {
      if (error instanceof ToolError) return error;
      throw error;
    }
  }

  ownersAt(address: bigint): readonly Owner[] {
    const facts = this.debug.factsOf(this.debug.session.moduleAt(address));
    return facts?.get("owners", Number(address - facts.bias)) ?? [];
  }

  check({ address, inlined, rule, variables: given }: Spot): Checked {
    const { debug } = this;
    const found = address === ANYWHERE ? undefined : this.functionAt(address);
    const record = found instanceof ToolError ? undefined : found;
    const facts = record && debug.factsOf(debug.session.moduleAt(address));
    const linked = Number(address - (facts?.bias ?? 0n));
    const code: Code | undefined = facts &&
      record && {
        module: debug.opened.indexOf(facts),
        query: { address: linked, inlined: inlined ?? 0 },
        language: record.language,
        frameBase: record.frameBase,
        rule,
        isAtEntry: linked === record.entry,
        isEarly: linked >= record.entry && linked < record.prologueEnd,
      };
    const variables = given ?? ((inlined !== undefined && record?.scopes[inlined]?.variables) || []);
    const place: BoundPlace = { script: {}, code, locals: new Map(), statics: new Map(), globals: new Map() };
    const blindSpot = address === ANYWHERE ? NO_FRAME : found instanceof ToolError ? found : undefined;
    const scope = new CheckScope(this, place, {
      variables,
      facts,
      blindSpot,
      isLost: !!record && inlined === undefined && !given,
    });
    const isReserved = namesIn(parseScript(this.text)).reserved;
    const hidden = variables.map(({ name }) => name).filter((name) => isReserved.has(name));
    try {
      const script = parseScript(this.text, isTypeIn(scope));
      rehearse(script, scope);
      return { place: { ...place, script }, lost: scope.lost, hidden };
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
      return {
        place: { ...place, script: parseScript(this.text), problem: error.what },
        failure: error,
        lost: new Map(),
        hidden,
      };
    }
  }

  symbol(name: string): bigint | undefined {
    if (this.symbols.has(name) || this.unknownSymbols.has(name)) return this.symbols.get(name);
    try {
      this.symbols.set(name, this.debug.target.symbols.resolve(name));
    } catch (error) {
      // A thread-local has no one address, but it may be a variable.
      if (!(error instanceof ToolError) || (error.code !== "not_found" && !(error instanceof ThreadLocalSymbol)))
        throw error;
      this.unknownSymbols.add(name);
    }
    return this.symbols.get(name);
  }

  /** A thread-local lies at a fixed distance from the thread pointer if it does so for two made-up threads. */
  bind(find: (thread: ThreadState) => Variable | undefined): Binding | undefined {
    const { arch, symbols } = this.debug.target;
    const base = symbols.program()?.base ?? 0n;
    const at = (pointer: bigint): Variable | undefined =>
      find({ tid: 0, registers: arch.threadPointer ? { [arch.threadPointer]: pointer } : {} });
    const variable = at(base);
    if (!variable) return undefined;
    const { record, facts } = variable;
    const origin = { record, module: facts && this.debug.opened.indexOf(facts) };
    const isPerThread = !record || record.location.at(-1)?.code === OP.threadLocal;
    const elusive = "it is a thread-local of a module that was loaded late";
    try {
      const { address, contents } = variable.object();
      if (contents) return { ...origin, missing: isPerThread ? elusive : contents.absence };
      if (!isPerThread) return { ...origin, address };
      if (at(base + 64n)?.object().address === address + 64n)
        return { ...origin, address: address - base, isPerThread };
      return { ...origin, missing: elusive };
    } catch (error) {
      return { ...origin, missing: isPerThread && error instanceof MissingValue ? elusive : whyMissing(error) };
    }
  }
}

const NO_FRAME = new ToolError(
  "unavailable",
  "A watchpoint's condition and log see only globals",
  "Read other memory by its address, as in *(int *)0x1234",
);

function rehearse(script: Script, scope: CheckScope): void {
  const steps = partsIn(script).filter(({ kind }) => kind === "member" || kind === "unary" || kind === "index");
  const options: Options = { onContainer: ({ type }) => loadParts(type, Math.min(steps.length, MOST_POINTERS)) };
  if (script.condition) holds(script.condition, scope, options);
  for (const part of shownBy(script)) {
    const value = partValue(part, scope, options);
    if (typeof value === "object") loadParts(value.type, 0);
  }
}

interface VisibleNames {
  readonly variables: readonly VariableRecord[];
  readonly facts?: ModuleFacts;
  readonly blindSpot?: ToolError;
  /** The function that is meant has left no code here, so a name might be one of its variables. */
  readonly isLost: boolean;
}

/** Binds each name as it is asked for. */
class CheckScope extends PlaceScope {
  readonly lost = new Map<string, string>();

  constructor(
    private readonly binder: Binder,
    private readonly bindings: BoundPlace,
    private readonly visible: VisibleNames,
  ) {
    const context: ThreadContext = {
      arch: binder.debug.target.arch,
      space: ZEROES,
      register: (name) => (name === binder.debug.target.arch.sp ? 2n ** 30n : 2n ** 20n),
      vectors: () => new Proxy({}, { get: () => 0n }),
      reserved: () => 1n,
      symbol: (name) => binder.symbol(name),
    };
    super(bindings, binder.debug.opened, context);
  }

  override local(name: string): TypedObject | undefined {
    const { binder, bindings } = this;
    const { variables, facts } = this.visible;
    const named = variables.filter((one) => one.name === name);
    const record = named.find(({ kind }) => kind !== "argument") ?? named[0];
    if (!record || !facts) return undefined;
    const find = (thread: ThreadState): Variable =>
      variableAt(record, facts, binder.debug.machineFor(facts, thread), (object) => object);
    const binding = record.kind === "static" && binder.bind(find);
    if (binding) bindings.statics.set(name, binding);
    else bindings.locals.set(name, record);
    return this.noted(name, super.local(name));
  }

  override global(name: string): TypedObject | undefined {
    const { binder, bindings } = this;
    if (this.visible.isLost) {
      throw new ToolError(
        "unavailable",
        "The compiler has left no variables of the function here",
        "Build it with -O0",
      );
    }
    const from = { module: this.visible.facts, place: bindings.code?.query };
    const binding = binder.bind((thread) => binder.debug.findVariable(name, { ...from, thread }));
    if (binding) bindings.globals.set(name, binding);
    return this.noted(name, super.global(name));
  }

  override type(name: string): Type | undefined {
    return this.binder.debug.findType(name, { module: this.visible.facts, place: this.bindings.code?.query });
  }

  namesType(name: string): boolean {
    return this.binder.debug.namesType(name, { module: this.visible.facts, place: this.bindings.code?.query });
  }

  blindSpot(): ToolError | undefined {
    return this.visible.blindSpot;
  }

  hint(name: string): string {
    return didYouMean(
      name,
      this.visible.variables.map((one) => one.name),
    );
  }

  /** Its data are made up, so only a reason that does not depend on them counts. */
  private noted(name: string, object: TypedObject | undefined): TypedObject | undefined {
    const reason = object?.contents?.absence;
    const isComputed = this.bindings.locals
      .get(name)
      ?.location.some(({ code }) => code === OP.divide || code === OP.modulo || code === OP.branch);
    if (reason && !isComputed && /optimised out|not stored|thread-local/.test(reason) && name !== "this")
      this.lost.set(name, reason);
    return object;
  }
}
