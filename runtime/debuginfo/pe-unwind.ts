// Finds the caller of Windows code by its module's unwind tables.

import type { PeCaller } from "../arch/windows-unwind";
import { PeCodeMap, PeModule } from "../symbols/pe-module";
import { type RegisterState, type Registers, returnThrough } from "./rules";
import type { DebugInfoSession } from "./session";

/** How far above a frame record the frame that holds it is taken to end. */
const MOST_ABOVE_RECORD = 4096n;

function callerOfLeaf(session: DebugInfoSession, state: RegisterState, registers: Registers): Registers | undefined {
  const { linkRegister, dwarf } = session.target.arch;
  if (!linkRegister) return returnThrough(registers[state.sp] ?? 0n, session, state, registers);
  return registers.with(state.pc, registers[dwarf.names.indexOf(linkRegister)]);
}

/** `instruction` is the program counter, or in a caller a byte of the call. Nothing if the tables are not at hand. */
export function peCaller(
  session: DebugInfoSession,
  state: RegisterState,
  registers: Registers,
  instruction: bigint,
): PeCaller | undefined {
  const { arch, symbols } = session.target;
  const pc = registers[state.pc];
  const map = session.moduleAt(instruction) instanceof PeModule && symbols.codeMapAt(instruction);
  if (!(map instanceof PeCodeMap) || pc === undefined || registers[state.sp] === undefined) return undefined;
  const { functions, base } = map;
  if (functions.format !== arch.unwinding.windows) return undefined;
  const rva = Number(instruction - base);
  const entry = functions.entryAt(rva);
  if (!entry) {
    // Only a leaf may lack an entry, and a leaf calls nothing.
    const leaf = pc === instruction && functions.lacksEntry(rva) && callerOfLeaf(session, state, registers);
    return leaf ? { registers: leaf, wasInterrupted: false } : undefined;
  }
  return functions.callerOf(entry, {
    space: state.space,
    word: (address) => state.word(address),
    registers,
    offset: Number(pc - base) - entry.start,
    wasInterrupted: pc === instruction,
    isTailCall(target) {
      const callee = map.functionAt(target);
      return !callee || (callee.kind === "function" && callee.start === target);
    },
  });
}

/**
 * The same where the stack pointer is only a lower bound, as after a frame record. Unless the function has a frame
 * pointer, the first one is taken that leads to a direct call of it.
 */
export function peCallerAbove(
  session: DebugInfoSession,
  state: RegisterState,
  registers: Registers,
  instruction: bigint,
): PeCaller | undefined {
  const { arch, space, symbols } = session.target;
  const first = peCaller(session, state, registers, instruction);
  if (!first || first.isByFramePointer) return first;
  const start = symbols.codeMapAt(instruction)?.functionAt(instruction)?.start;
  const least = registers[state.sp] ?? 0n;
  for (let sp = least; sp < least + MOST_ABOVE_RECORD; sp += arch.unwinding.frameAlignment) {
    const caller = peCaller(session, state, registers.with(state.sp, sp), instruction);
    const pc = caller?.registers[state.pc];
    if (pc === undefined) break;
    if (start !== undefined && arch.unwinding.calleeBefore(space, pc) === start) return caller;
  }
  return undefined;
}
