// The way from a function's start to a fault, through the calls that are on the stack.
import { decodeInstructions, type RegisterValues } from "../../arch/arch";
import type { PhysicalFrame } from "../../debuginfo/unwinder";
import { slotOfStub } from "../../symbols/annotate";
import { readUnsigned } from "../../symbols/symbols";
import type { Target } from "../../targets/target";
import { type Path, type PathStep, pathTo } from "./path";

/** One function's part of the way. */
export interface Leg extends Path {
  /** How the leg before leads here. Absent if that is not known. */
  readonly arrival?: "call" | "jump";
  /** Those that are known at its last step. */
  readonly registers: RegisterValues;
}

const LONGEST_WRAPPER = 512n;

function slotValue({ space, pointerSize }: Target, slot: bigint | undefined): bigint | undefined {
  return slot === undefined ? undefined : readUnsigned(space, slot, pointerSize);
}

/** Where a call or jump leads, past a stub that jumps through the global offset table. */
export async function destinationOf(target: Target, address: bigint): Promise<bigint | undefined> {
  const [branch] = (await decodeInstructions(target, address, 1)).instructions;
  if (branch?.branchTarget === undefined) return branch && slotValue(target, branch.dataAddress);
  return slotValue(target, await slotOfStub(target, branch.branchTarget)) || branch.branchTarget;
}

/** A short function's one jump to `wanted`, or without that, through a pointer. It has left no frame. */
async function tailCallOf(target: Target, entry: bigint, wanted?: bigint): Promise<Path | undefined> {
  const bounds = target.symbols.codeMapAt(entry)?.functionAt(entry);
  if (bounds?.start !== entry || bounds.end - entry > LONGEST_WRAPPER) return undefined;
  const { instructions } = await decodeInstructions(target, entry, Number(bounds.end - entry));
  const exits = instructions.filter(({ address, flow, branchTarget = 0n }) => {
    const leaves = branchTarget < entry || branchTarget >= bounds.end;
    return address < bounds.end && flow.endsWith("jump") && leaves;
  });
  const [exit, another] = exits;
  if (!exit || another) return undefined;
  const fits =
    wanted === undefined ? exit.flow === "indirect_jump" : wanted === (await destinationOf(target, exit.address));
  const path = fits ? await pathTo(target, exit.address) : undefined;
  return path?.entry === entry ? path : undefined;
}

export const lastStep = ({ steps }: Path): PathStep | undefined => steps.at(-1);

function registersOf({ arch }: Target, frame: PhysicalFrame, areAllKnown: boolean): RegisterValues {
  const isOwn = (name: string): boolean => areAllKnown || name === arch.sp || arch.calleeSaved.includes(name);
  const known = arch.dwarf.names.flatMap((name, number) => {
    const value = frame.registers[number];
    return value !== undefined && isOwn(name) ? [[name, value] as const] : [];
  });
  return Object.fromEntries(known);
}

/** Where the innermost frame stands. A `wild call` has left every register as it was. */
export type Ending = "fault" | "call" | "wild call";

/** `frames` are outermost first. It ends early at a function that cannot be followed. */
export async function routeThrough(
  target: Target,
  frames: readonly PhysicalFrame[],
  ending: Ending,
): Promise<{ readonly legs: Leg[]; readonly isWhole: boolean }> {
  const legs: Leg[] = [];
  const callee = async (): Promise<bigint | undefined> => {
    const call = legs.at(-1)?.steps.at(-1);
    return call && destinationOf(target, call.address);
  };
  for (const frame of frames) {
    const path = await pathTo(target, frame.instruction);
    if (!path) return { legs, isWhole: false };
    const [called, { entry }] = [await callee(), path];
    const isKnown = called !== undefined && entry !== undefined;
    const wrapper = isKnown && called !== entry ? await tailCallOf(target, called, entry) : undefined;
    if (wrapper) legs.push({ ...wrapper, arrival: "call", registers: {} });
    const arrival = wrapper ? "jump" : isKnown && called === entry ? "call" : undefined;
    legs.push({
      ...path,
      arrival,
      registers: registersOf(target, frame, frame === frames.at(-1) && ending !== "call"),
    });
  }
  const last = legs.at(-1);
  if (ending !== "wild call" || !last || lastStep(last)?.flow !== "call") return { legs, isWhole: true };
  const called = await callee();
  const wrapper = called === undefined ? undefined : await tailCallOf(target, called);
  const frame = frames.at(-1);
  if (!wrapper || !frame) return { legs, isWhole: false };
  const { [target.arch.sp]: _, ...registers } = last.registers;
  const caller = { ...last, registers: registersOf(target, frame, false) };
  return { legs: [...legs.slice(0, -1), caller, { ...wrapper, arrival: "call", registers }], isWhole: true };
}
