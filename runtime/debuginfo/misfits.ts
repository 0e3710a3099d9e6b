// Tests a module's file against the stacks: in the file that ran, each return address follows a call of the next frame.
import { limits } from "../../generated/limits";
import { type Call, toHex } from "../contract";
import { quoted } from "../support/errors";
import { ElfModule } from "../symbols/elf-module";
import type { Module } from "../symbols/symbols";
import type { CoreTarget, Target, ThreadState } from "../targets/target";
import type { DebugInfoSession } from "./session";
import type { PhysicalFrame, Unwound } from "./unwinder";

const [CHECKED_THREADS, CHECKED_FRAMES] = [16, 64];

const isDump = (target: Target): target is CoreTarget => "unproven" in target;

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
async function misfitOf(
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

/** Marks the call partial if a stack contradicts a file that no id proves. That does not say which of them is wrong. */
export async function markMisfits(
  session: DebugInfoSession,
  stacks: readonly (Unwound & { thread: ThreadState })[],
  call: Call,
): Promise<void> {
  const { target } = session;
  if (!isDump(target) || target.unproven.size === 0) return;
  const hasCrashed = ({ tid }: ThreadState): number => Number(tid === target.halt.crash?.tid);
  const crashedFirst = stacks.toSorted((a, b) => hasCrashed(b.thread) - hasCrashed(a.thread));
  for (const { physicalFrames } of crashedFirst.slice(0, CHECKED_THREADS))
    for (const [at, frame] of physicalFrames.slice(0, CHECKED_FRAMES).entries()) {
      const [module, callee] = [session.moduleAt(frame.instruction), physicalFrames[at - 1]];
      const path = module && target.unproven.get(module.base);
      const misfit = path && callee && (await misfitOf(session, module, frame, callee));
      if (!misfit) continue;
      call.markPartial(
        `${quoted(path)} ${misfit}: the stack is overwritten, or it is another build and its names are wrong.`,
      );
      return;
    }
}
