// Tests a module's file against the stacks: in the file that ran, each return address follows a call of the next frame.
import { limits } from "../../generated/limits";
import { toHex } from "../contract";
import { ElfModule } from "../symbols/elf-module";
import type { Module } from "../symbols/symbols";
import type { Target } from "../targets/target";
import type { DebugInfoSession } from "./session";
import type { PhysicalFrame } from "./unwinder";

/** Whether the function that starts here is known not to hold an instruction, nor to jump or run on towards it. */
async function cannotReach(target: Target, called: bigint, instruction: bigint): Promise<boolean> {
  const bounds = target.symbols.codeMapAt(called)?.functionAt(called);
  if (bounds?.start !== called || bounds.end - called > limits.culprit_function_bytes) return false;
  const isInside = (address = -1n): boolean => called <= address && address < bounds.end;
  if (isInside(instruction)) return false;
  using listing = await target.arch.newListing(target);
  listing.add(bounds);
  const { branches } = listing;
  // A retpoline calls into itself, and returns to somewhere else.
  const mayLeave = branches.some(({ flow, target: to }) =>
    flow === "call" ? to !== called && isInside(to) : flow === "invalid" || (flow.endsWith("jump") && !isInside(to)),
  );
  const last = branches.findLast(({ isPadding }) => !isPadding);
  return !mayLeave && last !== undefined && last.flow !== "next" && last.flow !== "conditional_jump";
}

/** How the return address of `frame` contradicts its module's code. */
export async function misfitOf(
  session: DebugInfoSession,
  module: Module,
  frame: PhysicalFrame,
  callee: PhysicalFrame,
): Promise<string | undefined> {
  const { target } = session;
  const { address, instruction } = frame;
  if (frame.isGuessed || frame.isSignalFrame || instruction === address) return undefined;
  // Go's runtime and `makecontext` push return addresses of their own.
  if ((module instanceof ElfModule && module.go()) || target.symbols.codeMapAt(address)?.startsAt(address))
    return undefined;
  const { unwinding } = target.arch;
  if (unwinding.followsCall(target.space, address) === false)
    return `has no call before the return address ${toHex(address)}`;
  const called = unwinding.calleeBefore(target.space, address);
  if (called === undefined || session.moduleAt(callee.instruction) !== module) return undefined;
  if (!(await cannotReach(target, called, callee.instruction))) return undefined;
  return `calls another function than the stack shows, before the return address ${toHex(address)}`;
}
