// A target's memory with the types and variables of all its modules, for the length of one call.
import { threadPointerOf } from "../../arch/arch";
import type { AddressSpace } from "../../memory/address-space";
import { MissingValue, Program, TypedObject } from "../../memory/object";
import type { Type } from "../../memory/types";
import { firstFew, quoted, ToolError } from "../../support/errors";
import { pacer } from "../../support/pacing";
import { addressOf, type Module, ThreadLocalSymbol } from "../../symbols/symbols";
import type { CoreTarget, Target, ThreadState } from "../../targets/target";
import type { Frame } from "../debug-info";
import { type NameQuery, OP, type VariableRecord } from "../records";
import { RegisterState } from "../rules";
import type { DebugInfoSession, OpenModule } from "../session";
import { DamagedDebugInfo, ModuleFacts, NotLoaded } from "./facts";
import type { Machine } from "./location";
import { FrameScope, type Variable, variableAt } from "./scope";
import { threadLocalBlock } from "./thread-locals";
import { definitionAmong, typeAmong } from "./type-search";

const WORDING = {
  noun: "program",
  unknownLayout: "Check the name against the source",
  unreadable: "See what is mapped with maps",
};
const INT: Type = { kind: "integer", name: "int", size: 4, signed: true };
const VTABLE = /^\{vtable\((.*)\)\}$/s;
const MOST_ROUNDS = 1000;

/** Where a name is looked for first, and the frame that its location may need. */
export interface Viewpoint {
  readonly module?: ModuleFacts;
  readonly place?: Omit<NameQuery, "name">;
  readonly thread?: ThreadState;
}

export interface VariableOptions {
  /** What `arch.vectors` reads. A core's own is used without it. */
  vectorState?(tid: number): Promise<Uint8Array | undefined>;
}

/** Runs each, so that one round fetches what all of them need. */
export function eachLoaded<Item, Result>(items: Iterable<Item>, use: (item: Item) => Result): Result[] {
  let stop: NotLoaded | undefined;
  const results: Result[] = [];
  for (const item of items) {
    try {
      results.push(use(item));
    } catch (error) {
      if (!(error instanceof NotLoaded)) throw error;
      stop = error;
    }
  }
  if (stop) throw stop;
  return results;
}

/** Everything but `settle` is synchronous, and must be called inside it. */
export class DebugProgram implements Disposable {
  readonly target: Target;
  /** Its `findType` searches every module. */
  readonly program: Program;
  /** The modules that have been looked at, each at its place in the order of searching. */
  readonly opened: (ModuleFacts | undefined)[] = [];
  private readonly facts = new Map<Module, ModuleFacts | undefined>();
  private readonly sources = new Map<ModuleFacts, { module: Module; open: OpenModule }>();
  private readonly asleep = new Map<ThreadState, Program>();
  private readonly vectors = new Map<number, Readonly<Record<string, bigint>>>();
  private readonly symbolAddresses = new Map<string, bigint | undefined>();
  private readonly wantedVectors = new Set<number>();
  private vectorMisses = 0;

  constructor(
    readonly session: DebugInfoSession,
    private readonly options: VariableOptions = {},
  ) {
    this.target = session.target;
    this.program = this.programOver(this.target.space);
  }

  /** Runs `use` again and again, until it has had all the debug information that it needs. It must have no effects. */
  async settle<Result>(use: () => Result): Promise<Result> {
    const [result] = await this.settleEach([undefined], use);
    return result as Result;
  }

  /** As `settle` for each item, but their needs are fetched together, and one that has had its own is not run again. */
  async settleEach<Item, Result>(items: readonly Item[], use: (item: Item) => Result): Promise<Result[]> {
    const pause = pacer(this.session.call.signal);
    const results: Result[] = [];
    let left = [...items.entries()];
    for (let round = 0; left.length > 0; round++) {
      if (round > MOST_ROUNDS) throw new DamagedDebugInfo("The debug information refers to ever more of itself");
      const again: typeof left = [];
      for (const [index, item] of left) {
        const before = this.misses;
        try {
          results[index] = use(item);
        } catch (error) {
          if (this.misses === before) throw error;
        }
        if (this.misses !== before) again.push([index, item]);
        await pause();
      }
      await this.load();
      left = again;
    }
    return results;
  }

  /** `frames` are all of the thread's, as `DebugInfo.stacks` gives them: entry values come from the callers. */
  scope(thread: ThreadState, frames: readonly Frame[], index: number): FrameScope {
    return new FrameScope(this, thread, frames, index);
  }

  /** Undefined for a module without debug information. */
  factsOf(module: Module | undefined): ModuleFacts | undefined {
    if (!module || this.facts.has(module)) return module && this.facts.get(module);
    const open = this.session.open(module);
    const facts: ModuleFacts | undefined = open?.hasDebugInfo()
      ? new ModuleFacts(module.name, open.bias, {
          pointerSize: this.target.pointerSize,
          longDouble: this.target.arch.longDouble,
          definition: (name) => this.definition(name, facts),
        })
      : undefined;
    this.facts.set(module, facts);
    if (facts && open) this.sources.set(facts, { module, open });
    const { symbols } = this.target;
    if (facts) this.opened[[symbols.program(), ...symbols.modules()].indexOf(module)] = facts;
    return facts;
  }

  /** A global, a file's static variable, a thread-local or an enumerator. Throws if the name is ambiguous. */
  findVariable(name: string, from: Viewpoint = {}): Variable | undefined {
    for (const facts of this.searchOrder(from.module)) {
      const [record, ...others] = facts.get("variable", { name, ...(facts === from.module && from.place) });
      if (!record) continue;
      if (others.length > 0) throw ambiguous(name, facts, [record, ...others]);
      return variableAt(this.placedBySymbol(record, facts), facts, this.machineFor(facts, from.thread), (object) =>
        this.liveCopy(record, facts, object),
      );
    }
    return name === "errno" && from.thread ? this.errno(from.thread) : undefined;
  }

  /** A struct, class, union, enum, typedef or base type; `struct x` leaves out typedefs. */
  findType(name: string, from: Viewpoint = {}): Type | undefined {
    return typeAmong(this.searchOrder(from.module), name, from);
  }

  /** Whether the nearest module that has a name has it as a type, and not as a variable. */
  namesType(name: string, from: Viewpoint): boolean {
    for (const facts of this.searchOrder(from.module)) {
      const query = { name, ...(facts === from.module && from.place) };
      if (facts.get("variable", query).length > 0) return false;
      if (facts.get("type", query).length > 0) return true;
    }
    return false;
  }

  /** A thread that was left asleep may have woken, so its stack is read from the copy. */
  memoryOf(thread: ThreadState | undefined): Program {
    if (!thread?.snapshot) return this.program;
    const program = this.asleep.get(thread) ?? this.programOver(new RegisterState(this.target, thread).space);
    this.asleep.set(thread, program);
    return program;
  }

  /** For what needs no frame. */
  machineFor(facts: ModuleFacts, thread: ThreadState | undefined): Machine {
    const needsFrame = (): never => {
      throw new MissingValue("it needs a frame");
    };
    const module = this.sources.get(facts)?.module;
    return {
      program: this.memoryOf(thread),
      bias: facts.bias,
      register: needsFrame,
      cfa: needsFrame,
      frameBase: needsFrame,
      entryValue: needsFrame,
      threadLocal: (offset) =>
        module && thread ? this.threadBlock(module, facts.bias, thread) + offset : needsFrame(),
    };
  }

  /** Of a function that a module calls by name. */
  symbolAddress(name: string, from: ModuleFacts): bigint | undefined {
    const { symbols } = this.target;
    const key = `${from.name}!${name}`;
    if (!this.symbolAddresses.has(key))
      this.symbolAddresses.set(key, addressOf(symbols, key) ?? addressOf(symbols, name));
    return this.symbolAddresses.get(key);
  }

  /** For code that no debug information describes. */
  lackOf(where: string, address: bigint): ToolError {
    const module = this.session.moduleAt(address);
    if (module && !this.session.open(module))
      return new ToolError(
        "unsupported",
        `${where} has no DWARF debug information, and no other kind gives variables`,
        "Read its memory with mem_read",
      );
    if (this.factsOf(module))
      return new ToolError(
        "unavailable",
        `${where} is not among the functions that its module's debug information describes`,
        "Choose another frame, or build its file with -g",
      );
    const id = module?.buildId;
    const path = id
      ? `, which puts its debug file at /usr/lib/debug/.build-id/${id.slice(0, 2)}/${id.slice(2)}.debug`
      : "";
    const next = `Choose another frame, build it with -g, or install its -dbg, -dbgsym or -debuginfo package${path}`;
    return new ToolError("unavailable", `${where} has no debug information`, next);
  }

  vectorsOf({ tid, isAsleep }: ThreadState): Readonly<Record<string, bigint>> {
    const known = isAsleep ? {} : this.vectors.get(tid);
    if (known) return known;
    this.wantedVectors.add(tid);
    this.vectorMisses++;
    throw new NotLoaded();
  }

  [Symbol.dispose](): void {
    this.session[Symbol.dispose]();
  }

  /** How often something was asked for that had not come. */
  private get misses(): number {
    return this.sources.keys().reduce((sum, { misses }) => sum + misses, this.vectorMisses);
  }

  private async load(): Promise<void> {
    const { session, target } = this;
    for (const [facts, { open }] of this.sources) {
      if (facts.wanted.size === 0) continue;
      // Searches by name wait for a round of their own: in a huge file they may run out of time, which must not cost the rest.
      const searches = [...facts.wanted].filter(([, [kind]]) => kind === "type" || kind === "variable");
      const topic = searches.length === facts.wanted.size ? "search" : "facts";
      if (topic === "facts") for (const [key] of searches) facts.wanted.delete(key);
      facts.add((await session.ask(open, topic, [...facts.wanted.values()])) ?? session.failureOf(open));
    }
    for (const tid of this.wantedVectors) {
      const area = isCore(target) ? target.vectorState(tid) : await this.options.vectorState?.(tid);
      this.vectors.set(tid, area ? target.arch.vectors.read(area) : {});
    }
    this.wantedVectors.clear();
  }

  private programOver(space: AddressSpace): Program {
    const types = {
      named: (name: string): Type | undefined => this.findType(name),
      ofVtable: (address: bigint): Type | undefined => this.typeOfVtable(address),
    };
    return new Program({ space, types, pointerSize: this.target.pointerSize, wording: WORDING });
  }

  private *searchOrder(first: ModuleFacts | undefined): Generator<ModuleFacts> {
    if (first) yield first;
    const { symbols } = this.target;
    for (const module of new Set([symbols.program(), ...symbols.modules()])) {
      const facts = this.factsOf(module);
      if (facts && facts !== first) yield facts;
    }
  }

  private definition(name: string, first: ModuleFacts | undefined): Type | undefined {
    return definitionAmong(this.searchOrder(first), name, this.target.pointerSize);
  }

  /** C++ names a vtable by a symbol, and Rust by a variable. */
  private typeOfVtable(address: bigint): Type | undefined {
    const facts = this.factsOf(this.session.moduleAt(address));
    const name = VTABLE.exec(this.target.symbols.describe(address).symbol?.name ?? "")?.[1];
    if (name) return this.definition(name, facts);
    const id = facts?.get("vtable", Number(address - facts.bias));
    return id === undefined ? undefined : facts?.type(id);
  }

  /** After a copy relocation a library's own copy of its global is dead. */
  private liveCopy({ kind }: VariableRecord, facts: ModuleFacts, object: TypedObject): TypedObject {
    const { symbols } = this.target;
    const module = this.sources.get(facts)?.module;
    if (kind !== "global" || object.contents || !module || module.base === symbols.program()?.base) return object;
    const copy = symbols.copyOf(object.address);
    return copy === undefined ? object : new TypedObject(object.program, object.type, copy);
  }

  private threadBlock(module: Module, bias: bigint, { registers }: ThreadState): bigint {
    return threadLocalBlock(this.target, module, bias, threadPointerOf(this.target.arch, registers));
  }

  private threadLocalSymbol(name: string): ThreadLocalSymbol | undefined {
    try {
      this.target.symbols.resolve(name);
      return undefined;
    } catch (error) {
      return error instanceof ThreadLocalSymbol ? error : undefined;
    }
  }

  /** On arm64, compilers give a thread-local no location. */
  private placedBySymbol(record: VariableRecord, facts: ModuleFacts): VariableRecord {
    const path = this.sources.get(facts)?.module.path;
    const symbol = record.location.length === 0 ? this.threadLocalSymbol(`${path}!${record.name}`) : undefined;
    if (!symbol) return record;
    const steps = [OP.address, OP.threadLocal].map((code) => ({ code, first: symbol.offset, second: 0n }));
    return { ...record, location: steps };
  }

  /** glibc exports it, so it needs no debug information. */
  private errno(thread: ThreadState): Variable | undefined {
    const symbol = this.threadLocalSymbol("errno");
    if (!symbol) return undefined;
    const address = (): bigint => this.threadBlock(symbol.module, symbol.bias, thread) + symbol.offset;
    return {
      name: "errno",
      kind: "global",
      typeName: "int",
      object: () => new TypedObject(this.memoryOf(thread), INT, address()),
    };
  }
}

const isCore = (target: Target): target is CoreTarget => "vectorState" in target;

function ambiguous(name: string, facts: ModuleFacts, records: readonly VariableRecord[]): ToolError {
  const names = [...new Set(records.map((record) => record.name))];
  const what = `${facts.name} has ${records.length} variables named ${quoted(name)}`;
  const next =
    names.length > 1 ? `Use one of ${firstFew(names, 5)}` : "Choose a frame in the file whose variable you mean";
  return new ToolError("invalid_argument", what, next);
}
