// Names the source expression that held a crash's bad value. It names none unless instructions show the connection.
import type { Frame } from "../../debuginfo/debug-info";
import type { FrameScope } from "../../debuginfo/variables/scope";
import type { Target } from "../../targets/target";
import type { Cause, Evidence } from "../analysis/evidence";
import { blameAccess, blameArguments, blameDestination, blameInteger, choose } from "./blame";
import { Namer } from "./naming";
import type { PathStep } from "./path";
import { destinationOf, type Ending, type Leg, lastStep, routeThrough } from "./route";
import { type Atom, constantTerm, type Hindsight, Machine, type State, type Store, soleAtom, type Term } from "./terms";
import { bindAll, globalAt, holds, placementsOf, type Variable, variablesAt } from "./variables";

export interface Case {
  readonly target: Target;
  readonly cause: Cause;
  readonly evidence: Evidence;
  readonly faultAddress?: bigint;
  readonly message?: string;
  readonly own: Frame;
  /** The text of its line. */
  readonly line?: string;
}

/** What went wrong, and the frames that lead to it, innermost first. */
type Goal = { readonly frames: readonly Frame[]; readonly ending: Ending } & (
  | { readonly kind: "access"; readonly address: bigint }
  | { readonly kind: "destination" | "divisor" }
  | { readonly kind: "index" | "freed"; readonly argument: number }
);

const BAD_ACCESSES = new Set<Cause>(["null_dereference", "invalid_access", "non_canonical_address", "read_only_write"]);
const FREES = /^((__GI_)?__libc_free|c?free|operator delete(\[\])?)$/;
const [MOST_FRAMES, RECENT_STEPS, MOST_POINTS] = [10, 8, 32];
const STACK_REACH = 1n << 20n;

function goalOf({ cause, evidence, faultAddress, message = "" }: Case, frames: readonly Frame[]): Goal | undefined {
  if (BAD_ACCESSES.has(cause) && faultAddress !== undefined)
    return { kind: "access", address: faultAddress, frames, ending: "fault" };
  if (cause === "division_by_zero") return { kind: "divisor", frames, ending: "fault" };
  if (cause === "bad_jump" && evidence.programCounter === faultAddress)
    return { kind: "destination", frames: frames.slice(1), ending: "wild call" };
  if (cause === "bad_jump") return { kind: "destination", frames, ending: "fault" };
  if (message.includes("double free detected"))
    return { kind: "freed", argument: 0, frames: frames.slice(-1), ending: "call" };
  const isRange = cause === "uncaught_exception" && /::_M_range_check: __n|::at: __n/.test(message);
  // The part of libstdc++'s function that throws has no symbol.
  const reports = ({ function: name, module = "", inlined }: Frame): boolean =>
    isRange
      ? module.startsWith("libstdc++") || name === "std::__throw_out_of_range_fmt"
      : cause === "rust_panic" && !inlined && name === "core::panicking::panic_bounds_check";
  const at = frames.findLastIndex(reports);
  const isDirect = !isRange || /::(_M_range_check|at)$/.test(frames[at + 1]?.function ?? "");
  if (at < 0 || !isDirect) return undefined;
  return { kind: "index", argument: isRange ? 1 : 0, frames: frames.slice(at + 1), ending: "call" };
}

interface Run {
  readonly machine: Machine;
  /** At the end of each leg. */
  readonly states: readonly State[];
  /** At the end of the first. */
  readonly stores: readonly Store[];
}

function run(target: Target, legs: readonly Leg[], hindsight?: Hindsight): Run {
  const machine = new Machine(target, hindsight);
  let stores: readonly Store[] | undefined;
  const states = legs.map((leg) => {
    const state = machine.run(leg, leg.arrival);
    stores ??= machine.stores;
    return state;
  });
  for (const [at, state] of [...states.entries()].reverse()) machine.observe(state, legs[at]?.registers ?? {});
  return { machine, states, stores: stores ?? [] };
}

/** The stack pointers and the frame pointer, so that a stack slot is known by its address. */
function pinStack(target: Target, legs: readonly Leg[], cfa: bigint): Map<string, bigint> {
  const { sp, framePointer, pointerSize } = target.arch;
  const { states } = run(target, legs);
  const pinned = new Map<string, bigint>();
  for (const [at, { registers }] of legs.entries()) {
    for (const name of [sp, framePointer]) {
      const [term, value] = [states[at]?.get(name), registers[name]];
      const atom = term && soleAtom(term);
      if (atom?.kind !== "unknown" || !term || value === undefined || pinned.has(atom.id)) continue;
      if (name === sp || value === cfa - 2n * BigInt(pointerSize)) pinned.set(atom.id, value - term.constant);
    }
  }
  return pinned;
}

function atomsUnder(terms: readonly Term[]): Atom[] {
  const atoms = new Set(terms.flatMap(({ factors }) => [...factors.keys()]));
  for (const atom of atoms) {
    const inner = atom.kind === "load" ? [atom.address] : atom.kind === "result" ? atom.arguments.slice(0, 2) : [];
    for (const { factors } of inner) for (const one of factors.keys()) atoms.add(one);
  }
  return [...atoms];
}

interface Operand {
  readonly term: Term;
  /** Of an access, where it began. */
  readonly actual?: bigint;
  readonly isWrite?: boolean;
}

function operandOf({ arch }: Target, goal: Goal, { machine, states }: Run, leg: Leg | undefined): Operand | undefined {
  const [step, state] = [leg && lastStep(leg), states.at(-1)];
  if (!leg || !step || !state) return undefined;
  if ("argument" in goal) {
    const term = state.get(arch.convention?.integerRegisters[goal.argument] ?? "");
    return term && { term };
  }
  const { operand, accesses } = step.effect;
  if (goal.kind !== "access") return operand && { term: machine.evaluate(operand, step, state) };
  const real: State = new Map(Object.entries(leg.registers).map(([name, value]) => [name, constantTerm(value)]));
  for (const { address, size, isWrite } of accesses) {
    const actual = machine.valueOf(machine.evaluate(address, step, real));
    if (actual !== undefined && actual <= goal.address && goal.address < actual + BigInt(size || 1))
      return { term: machine.evaluate(address, step, state), actual, isWrite };
  }
  return undefined;
}

async function calleesOf(target: Target, steps: readonly PathStep[]): Promise<Map<PathStep | undefined, string>> {
  const callees = new Map<PathStep | undefined, string>();
  for (const step of steps.filter(({ flow }) => flow.endsWith("call")).slice(0, MOST_POINTS)) {
    const destination = await destinationOf(target, step.address);
    const symbol = destination === undefined ? undefined : target.symbols.describe(destination).symbol;
    if (symbol?.offset === 0n) callees.set(step, symbol.name);
  }
  return callees;
}

/** `stack` runs from the fault outwards, and `scope` is that of the guilty frame. */
export async function findCulprit(
  crash: Case,
  stack: readonly Frame[],
  scope: FrameScope,
): Promise<string | undefined> {
  const { target, own, evidence, line } = crash;
  const { arch, pointerSize } = target;
  const { debug, machine: frame } = scope;
  const goal = goalOf(crash, stack.slice(0, stack.indexOf(own) + 1));
  const frames = [...new Set(goal?.frames.flatMap(({ physical }) => physical ?? []))].reverse();
  const cfa = frame?.physical.cfa;
  if (!goal || !frame || frames[0] !== frame.physical || cfa === undefined) return undefined;
  // The caller of a wild address counts as guessed, and its call is checked against that address below.
  if (frames.slice(0, goal.ending === "wild call" ? -1 : undefined).some(({ isGuessed }) => isGuessed))
    return undefined;
  const isDeep = frames.length > MOST_FRAMES;
  const { legs, isWhole } = await routeThrough(
    target,
    isDeep ? [frame.physical] : frames,
    isDeep ? "call" : goal.ending,
  );
  const [first] = legs;
  const last = first && lastStep(first);
  if (!first || !last) return undefined;

  const depth = stack.slice(stack.indexOf(own) + 1).filter(({ physical }) => physical === own.physical).length;
  const view = { frame, depth, registerNames: arch.dwarf.names, hasLine: line !== undefined };
  const variablesIn = ({ machine }: Run, steps: readonly PathStep[]): Variable[] =>
    variablesAt(steps, machine, { ...view, entry: first.entry === undefined ? undefined : machine.entry });
  const pinned = pinStack(target, legs, cfa);
  const rehearsal = run(target, legs, { pinned, isTemporary: () => false });
  const places = await debug.settle(() => placementsOf(variablesIn(rehearsal, [last])));
  const isTemporary = (address: bigint): boolean =>
    address < cfa && address > cfa - STACK_REACH && !places.some((place) => holds(place, address));
  const done = run(target, legs, { pinned, isTemporary });
  const { machine } = done;
  const operand = isWhole && !isDeep ? operandOf(target, goal, done, legs.at(-1)) : undefined;
  const isInCallee = frames.length > 1 || legs.length > 1;
  const passing = (isInCallee && arch.convention?.integerRegisters) || [];
  const passed = passing.flatMap((name) => done.states[0]?.get(name) ?? []);

  const origins = atomsUnder([...(operand ? [operand.term] : []), ...passed]).flatMap(({ step }) => step ?? []);
  const wanted = new Set([...first.steps.slice(-RECENT_STEPS), ...origins]);
  const steps = first.steps.filter((step) => wanted.has(step)).reverse();
  const callees = await calleesOf(target, [last, ...origins]);
  const permits = (address: bigint): boolean =>
    evidence.regionAt(address)?.perms.includes(operand?.isWrite ? "w" : "r") ?? false;

  return debug.settle(() => {
    const namer = new Namer({
      machine,
      pointerSize,
      line,
      isRust: scope.language === "rust",
      globalAt: (address) => globalAt(scope, address),
      calleeOf: ({ step }) => callees.get(step),
    });
    bindAll(namer, variablesIn(done, steps.slice(0, MOST_POINTS)), done.stores);
    const inquiry = { namer, machine, pointerSize, line, isInCallee };
    const term = operand && namer.expand(operand.term);
    if (goal.kind === "access") {
      if (permits(goal.address)) return undefined;
      const traced = term && operand.actual !== undefined ? blameAccess(term, operand.actual, permits, inquiry) : [];
      return choose(traced, line) ?? choose(blameArguments(passed, goal.address, permits, inquiry), line);
    }
    if (!term) return undefined;
    const value = machine.valueOf(term);
    const fits = {
      index: true,
      divisor: BigInt.asUintN(8, value ?? 0n) === 0n,
      freed: FREES.test(callees.get(last) ?? ""),
      destination:
        value === undefined
          ? !frame.physical.isGuessed
          : [value, arch.untagged?.(value)].includes(crash.faultAddress ?? -1n),
    }[goal.kind];
    const blame = goal.kind === "index" || goal.kind === "divisor" ? blameInteger : blameDestination;
    return fits ? choose(blame(term, inquiry), line) : undefined;
  });
}
