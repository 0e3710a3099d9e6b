// Runs a path on symbols, so that each value says where it came from.
import type { Formula, RegisterValues } from "../../arch/arch";
import { regionAt } from "../../memory/address-space";
import { readUnsigned } from "../../symbols/symbols";
import type { Target } from "../../targets/target";
import type { Executed, Path, PathStep } from "./path";

/** A value that is no sum of others. Its `id` is the same in every run of a path. */
export type Atom = { readonly id: string; readonly step?: PathStep } & (
  | { readonly kind: "unknown" }
  | { readonly kind: "load"; readonly address: Term; readonly size: number }
  | { readonly kind: "result"; readonly arguments: readonly Term[] }
);

export interface Term {
  readonly constant: bigint;
  readonly factors: ReadonlyMap<Atom, bigint>;
}

export type State = ReadonlyMap<string, Term>;

export const constantTerm = (constant: bigint): Term => ({ constant, factors: new Map() });
export const termOf = (atom: Atom): Term => ({ constant: 0n, factors: new Map([[atom, 1n]]) });

/** `left + factor * right` */
export function plus(left: Term, right: Term, factor = 1n): Term {
  const factors = new Map(left.factors);
  for (const [atom, own] of right.factors) {
    const total = BigInt.asIntN(64, (factors.get(atom) ?? 0n) + factor * own);
    if (total === 0n) factors.delete(atom);
    else factors.set(atom, total);
  }
  return { constant: BigInt.asIntN(64, left.constant + factor * right.constant), factors };
}

export const isConstant = ({ factors }: Term): boolean => factors.size === 0;

export function isSame(one: Term, other: Term): boolean {
  const difference = plus(one, other, -1n);
  return isConstant(difference) && difference.constant === 0n;
}

/** The atom of a term that is one atom plus a constant. */
export function soleAtom({ factors }: Term): Atom | undefined {
  const [first, second] = factors;
  return first?.[1] === 1n && !second ? first[0] : undefined;
}

/** What a run before this one has shown. */
export interface Hindsight {
  /** The values of atoms that are to be constants, such as the stack pointer, by id. */
  readonly pinned: ReadonlyMap<string, bigint>;
  /** Whether an address is on the stack and in no variable, so that what passes through it keeps its origin. */
  isTemporary(address: bigint): boolean;
}

export interface Store {
  readonly address: Term;
  readonly size: number;
  readonly value?: Term;
}

const MOST_STORES = 256;
const FILLED_BYTES = 32;

export class Machine {
  /** Before each step. */
  readonly states = new Map<PathStep, State>();
  /** Loads whose place was then stepped on from them, as by `p++`. */
  private readonly advanced = new Set<Atom>();
  /** What memory is known to hold. */
  stores: readonly Store[] = [];
  /** Before the first path. */
  entry: State | undefined;
  private registers = new Map<string, Term>();
  private count = 0;
  private readonly observed = new Map<string, bigint>();
  private readonly rereads = new Map<Atom, bigint | undefined>();
  private readonly general: readonly string[];

  constructor(
    private readonly target: Target,
    private readonly hindsight?: Hindsight,
  ) {
    const { dwarf, threadPointer } = target.arch;
    this.general = [...dwarf.names, ...(threadPointer ? [threadPointer] : [])];
    this.forget(this.general);
  }

  /** Runs up to the path's last step. With `arrival`, it goes on from the branch at which the last path ended. */
  run({ steps }: Path, arrival?: "call" | "jump"): State {
    const { sp, pointerSize, threadPointer, linkRegister } = this.target.arch;
    if (arrival === "call" && !linkRegister)
      this.registers.set(sp, plus(this.register(sp), constantTerm(BigInt(-pointerSize))));
    if (!arrival) this.forget(this.general.filter((name) => name !== threadPointer));
    this.entry ??= new Map(this.registers);
    for (const step of steps) {
      for (const one of step.detour) this.forget([...one.effect.results.keys(), ...this.clobberedBy(one)]);
      for (const { address, size, isWrite } of step.detour.flatMap(({ effect }) => effect.accesses))
        if (isWrite) this.store({ address: this.evaluate(address), size });
      this.states.set(step, new Map(this.registers));
      if (step !== steps.at(-1)) this.execute(step);
    }
    return new Map(this.registers);
  }

  evaluate(formula: Formula, step?: PathStep, state: State = this.registers): Term {
    if (formula.kind === "register") return state.get(formula.name) ?? this.atom({ kind: "unknown" });
    if (formula.kind === "sum") {
      const add = (total: Term, [part, factor]: readonly [Formula, bigint]): Term =>
        plus(total, this.evaluate(part, step, state), factor);
      return formula.parts.reduce(add, constantTerm(formula.constant));
    }
    const { space, pointerSize } = this.target;
    const [address, { size }] = [this.evaluate(formula.address, step, state), formula];
    // As the global offset table is.
    const isFixed = isConstant(address) && size === pointerSize && regionAt(space.regions(), address.constant);
    const fixed = isFixed && isFixed.perms[1] !== "w" && readUnsigned(space, address.constant, size);
    const loaded = this.atom({ kind: "load", address, size, step });
    if (fixed && regionAt(space.regions(), fixed)) return constantTerm(fixed);
    const stored = this.stores.find((one) => one.size >= size && isSame(one.address, address))?.value;
    return stored && isConstant(address) && this.hindsight?.isTemporary(address.constant) ? stored : loaded;
  }

  /** Learns atoms from what the registers really held in a state. */
  observe(state: State, registers: RegisterValues): void {
    for (const [name, term] of state) {
      const [atom, value] = [soleAtom(term), registers[name]];
      if (atom && value !== undefined && !this.observed.has(atom.id))
        this.observed.set(atom.id, BigInt.asUintN(64, value - term.constant));
    }
  }

  /** Whether a load's place still holds what it gave, as far as can be told. */
  isCurrent(atom: Atom): boolean {
    const [then, now] = [this.observed.get(atom.id), this.reread(atom)];
    if (atom.kind !== "load" || then === undefined || now === undefined || this.advanced.has(atom)) return true;
    return BigInt.asUintN(8 * atom.size, then - now) === 0n;
  }

  /** What is in memory now where a load read. */
  private reread(atom: Atom): bigint | undefined {
    const address = atom.kind === "load" && atom.size <= 8 ? this.valueOf(atom.address) : undefined;
    if (address === undefined || atom.kind !== "load") return undefined;
    const value = readUnsigned(this.target.space, address, atom.size);
    return value !== undefined && atom.size === 4 ? BigInt.asIntN(32, value) : value;
  }

  valueOf({ constant, factors }: Term): bigint | undefined {
    let total = constant;
    for (const [atom, factor] of factors) {
      const value = this.observed.get(atom.id) ?? this.remembered(atom);
      if (value === undefined) return undefined;
      total += factor * value;
    }
    return BigInt.asUintN(8 * this.target.pointerSize, total);
  }

  private remembered(atom: Atom): bigint | undefined {
    if (!this.rereads.has(atom)) this.rereads.set(atom, this.reread(atom));
    return this.rereads.get(atom);
  }

  private register(name: string): Term {
    return this.evaluate({ kind: "register", name });
  }

  private atom(meaning: WithoutId<Atom>): Term {
    const id = String(this.count++);
    const value = this.hindsight?.pinned.get(id);
    return value === undefined ? termOf({ ...meaning, id }) : constantTerm(value);
  }

  private forget(names: readonly string[]): void {
    for (const name of names) this.registers.set(name, this.atom({ kind: "unknown" }));
  }

  private clobberedBy({ flow }: Executed): string[] {
    const { calleeSaved, sp, threadPointer } = this.target.arch;
    const isKept = (name: string): boolean => name === sp || name === threadPointer || calleeSaved.includes(name);
    return flow.endsWith("call") || flow === "interrupt" ? this.general.filter((name) => !isKept(name)) : [];
  }

  private store(store: Store): void {
    const isApart = ({ address, size }: Store): boolean => {
      const distance = plus(address, store.address, -1n);
      return !isConstant(distance) || distance.constant >= store.size || distance.constant <= -size;
    };
    this.stores = [...this.stores.filter(isApart), ...(store.value ? [store] : [])].slice(-MOST_STORES);
    const old = store.value && soleAtom(store.value);
    if (old?.kind === "load" && isSame(old.address, store.address)) this.advanced.add(old);
  }

  private execute(step: PathStep): void {
    const { convention, returnValue } = this.target.arch;
    const { results, accesses } = step.effect;
    const given = (formula?: Formula): Term =>
      formula ? this.evaluate(formula, step) : this.atom({ kind: "unknown", step });
    const values = [...results].map(([name, formula]) => [name, given(formula)] as const);
    for (const { address, size, isWrite, stored } of accesses)
      if (isWrite) this.store({ address: given(address), size, value: stored && given(stored) });
    for (const [name, value] of values) this.registers.set(name, value);
    const passed = step.flow.endsWith("call") && convention?.integerRegisters.map((name) => this.register(name));
    this.forget(this.clobberedBy(step));
    if (passed) {
      // A callee may fill in an object whose address it is given.
      for (const address of passed) this.store({ address, size: FILLED_BYTES });
      const result = this.atom({ kind: "result", arguments: passed, step });
      this.registers.set(returnValue, result);
    }
  }
}

type WithoutId<Kind> = Kind extends unknown ? Omit<Kind, "id"> : never;
