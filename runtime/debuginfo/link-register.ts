// Unwinding where a call leaves its return address in a register, as on arm64. A function that calls others saves it
// beside the frame pointer, in a frame record, and may sign it first. A leaf has no record.
import type { UnwindRule } from "../../native/libdw/libdw-file";
import { cfaOf, isCode, type RegisterState, type Registers } from "./rules";
import type { DebugInfoSession } from "./session";

/** How far back from the pc its own function is taken to reach, where nothing gives its bounds. */
const LIKELY_FUNCTION_BYTES = 1024n;
/** The most that a handler is taken to keep above its frame record. */
const HANDLER_FRAME_BYTES = 1n << 14n;
const STACK_ALIGNMENT = 16n;

export interface LinkedCaller {
  readonly registers: Registers;
  readonly isGuessed?: boolean;
  /** A frame record tells only the least that the caller's stack pointer can be. */
  readonly hasLeastStackPointer?: boolean;
}

export class LinkRegister {
  private constructor(
    private readonly session: DebugInfoSession,
    private readonly state: RegisterState,
    private readonly number: number,
    private readonly signatureMask: bigint | undefined,
  ) {}

  static of(session: DebugInfoSession, state: RegisterState): LinkRegister | undefined {
    const { linkRegister, dwarf, signatures } = session.target.arch;
    if (!linkRegister) return undefined;
    const mask = signatures && state.named[signatures.maskRegister];
    return new LinkRegister(session, state, dwarf.names.indexOf(linkRegister), mask);
  }

  /** A return address without its signature. One that leads to no code either way is left as it is. */
  unsigned(address: bigint): bigint {
    const { session, signatureMask } = this;
    if (isCode(session, address)) return address;
    const candidates = session.target.arch.signatures?.candidates(address, signatureMask) ?? [];
    return candidates.find((candidate) => isCode(session, candidate)) ?? address;
  }

  /** A caller's registers, made true: its call has overwritten its own link register. */
  afterCall(registers: Registers): Registers {
    const pc = registers[this.state.pc];
    return registers.with(this.state.pc, pc && this.unsigned(pc)).with(this.number, undefined);
  }

  /** The registers of the code that a signal interrupted, if the frame is a handler's way back to it. */
  interrupted({ registers, hasLeastStackPointer }: LinkedCaller): { context: bigint; saved: Registers } | undefined {
    const { state } = this;
    const { signalFrame, dwarf } = this.session.target.arch;
    const [pc, sp, bp] = [registers[state.pc], registers[state.sp], registers[state.bp] ?? 0n];
    if (pc === undefined || sp === undefined || !signalFrame?.isTrampoline?.(state.space, pc, sp)) return undefined;
    const end = sp + (hasLeastStackPointer ? HANDLER_FRAME_BYTES : 0n);
    for (let context = sp; context <= end; context += STACK_ALIGNMENT) {
      const named = signalFrame.registersAt(state.space, context);
      if (!named) break;
      const saved = dwarf.names.map((name) => named[name]);
      // The kernel also makes a frame record of these two.
      const fits = saved[state.bp] === state.word(bp) && saved[this.number] === state.word(bp + 8n);
      if (fits || !hasLeastStackPointer) return { context, saved };
    }
    return undefined;
  }

  /** The stack pointer that puts a frame's record where its frame pointer says. */
  withStackPointer(registers: Registers, rule: UnwindRule): Registers {
    const { state } = this;
    const [sp, bp, cfa] = [registers[state.sp], registers[state.bp], cfaOf(rule, state, registers)];
    const [base, offset, more] = rule.saved[state.bp] ?? [];
    if (sp === undefined || bp === undefined || cfa === undefined || !base || !offset || more) return registers;
    return registers.with(state.sp, state.wrap(sp + bp - offset[1] - cfa));
  }

  /** A call through a bad pointer has set the link register and nothing more. A bad return has gone where that points. */
  afterWildJump(registers: Registers): LinkedCaller | undefined {
    const link = this.returnAddress(registers[this.number]);
    const pc = registers[this.state.pc];
    const isCall = link !== undefined && link !== (pc && this.unsigned(pc));
    return isCall ? { registers: registers.with(this.state.pc, link) } : undefined;
  }

  /**
   * A thread starts with a frame pointer of 0, or in a system library that makes a record of zeroes. A program that
   * keeps no records sees that one from any depth.
   */
  endsChain(registers: Registers): boolean {
    const { state, session } = this;
    const [pc = 0n, bp] = [registers[state.pc], registers[state.bp]];
    if (!bp) return bp === 0n;
    const isInProgram = session.moduleAt(pc)?.base === session.target.symbols.program()?.base;
    return !isInProgram && state.word(bp) === 0n && state.word(bp + 8n) === 0n;
  }

  /** For a frame without unwind information. The stack is never scanned, since the ABI keeps a chain of records. */
  guessCaller(registers: Registers): LinkedCaller | undefined {
    const { state } = this;
    const [pc = 0n, sp = 0n, bp] = [registers[state.pc], registers[state.sp], registers[state.bp]];
    const recorded = bp !== undefined && bp >= sp ? this.returnAddress(state.word(bp + 8n)) : undefined;
    const link = this.returnAddress(registers[this.number]);
    const guess = { isGuessed: true, hasLeastStackPointer: true };
    if (link !== undefined && link !== recorded && !this.isOwnReturn(link, pc))
      return { ...guess, registers: registers.with(state.pc, link) };
    if (bp === undefined || recorded === undefined) return undefined;
    const caller = registers.with(state.pc, recorded).with(state.bp, state.word(bp));
    return { ...guess, registers: caller.with(state.sp, bp + 16n) };
  }

  private returnAddress(value: bigint | undefined): bigint | undefined {
    if (!value) return undefined;
    const { arch, space } = this.session.target;
    const address = this.unsigned(value);
    if (!isCode(this.session, address)) return undefined;
    const fits =
      arch.unwinding.followsCall(space, address) !== false || arch.signalFrame?.isTrampoline?.(space, address, 0n);
    return fits ? address : undefined;
  }

  /** Once a function has made a call, the link register points into that function itself. */
  private isOwnReturn(link: bigint, pc: bigint): boolean {
    const { arch, space, symbols } = this.session.target;
    const bounds = symbols.codeMapAt(pc)?.functionAt(pc);
    if (bounds) return bounds.start < link && link <= bounds.end;
    const callee = arch.unwinding.calleeBefore(space, link);
    const liesBetween = callee !== undefined && link <= callee && callee <= pc;
    return link <= pc && pc - link < LIKELY_FUNCTION_BYTES && !liesBetween;
  }
}
