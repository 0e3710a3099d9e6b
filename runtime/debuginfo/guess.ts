// Finds a caller where no unwind information applies. A stack is full of old return addresses and pointers to
// functions, so a word that merely points into a module is not taken for one.
import { limits } from "../../generated/limits";
import { regionAt } from "../memory/address-space";
import { decodePointer } from "../memory/values";
import { PeModule } from "../symbols/pe-module";
import { isInRecordedCode, recordedCaller } from "./breakpad-unwind";
import { mayBeReturnAddress, type RegisterState, type Registers, returnThrough } from "./rules";
import type { DebugInfoSession } from "./session";

const LONGEST_DECODED = 1n << 16n;
/** BaseThreadInitThunk's frame, with its return address, in every x64 Windows. */
const THUNK_FRAME_BYTES = 0x30;
const USUAL_STACK_BYTES = 1 << 20;
/** What calls `main`. */
const STARTERS = /^(libdyld\.dylib|dyld|libc(-[\d.]+)?\.so.*)$/;

export interface Guess {
  readonly registers: Registers;
  /** Frames lie between it and its callee, and cannot be found. */
  readonly isAfterGap?: boolean;
  /** Words were passed over that point into code which is not at hand. */
  readonly maySkip?: boolean;
  /** It is where the thread began. */
  readonly isOutermost?: boolean;
}

/** Whether unwind information, as far as there is any, leads on from these registers to sound callers. */
type Trial = (caller: Registers) => Promise<boolean>;

export class Guesser {
  private readonly jumps = new Map<bigint, (bigint | undefined)[]>();

  constructor(private readonly session: DebugInfoSession) {}

  async callerOf(
    state: RegisterState,
    registers: Registers,
    instruction: bigint,
    trial: Trial,
  ): Promise<Guess | undefined> {
    const caller = this.byFramePointer(state, registers, instruction);
    if (caller) return { registers: caller };
    return (await this.byScan(state, registers, instruction, trial)) ?? this.threadStart(state, registers);
  }

  private byFramePointer(state: RegisterState, registers: Registers, instruction: bigint): Registers | undefined {
    const { session } = this;
    const [sp, bp] = [registers[state.sp], registers[state.bp]];
    if (sp === undefined || bp === undefined || bp < sp) return undefined;
    // After an overflow the stack pointer itself lies outside the stack.
    const stack = regionAt(state.space.regions(), sp);
    if (stack?.perms[0] === "r" && bp >= stack.end) return undefined;
    const caller = returnThrough(bp + BigInt(state.wordBytes), session, state, registers)?.with(
      state.bp,
      state.word(bp),
    );
    const pc = caller?.[state.pc];
    if (pc === undefined || session.target.arch.unwinding.followsCall(state.space, pc)) return caller;
    // x64 Windows keeps no chain of frame pointers. On x86 the link itself must be sound, since no alignment helps.
    const saved = caller?.[state.bp] ?? 0n;
    const isLinked = saved > bp && saved - bp < USUAL_STACK_BYTES;
    const isChained =
      state.wordBytes === 4 ? saved === 0n || isLinked : !(session.moduleAt(instruction) instanceof PeModule);
    // gcc does not align the stack for a callee that it knows to need none.
    const alignment = isLinked ? BigInt(state.wordBytes) : session.target.arch.unwinding.frameAlignment;
    return isChained && bp % alignment === 0n ? caller : undefined;
  }

  /** The captured words from the stack pointer up. */
  private *words(state: RegisterState, registers: Registers, most: number): Generator<[slot: bigint, value: bigint]> {
    const { space, wordBytes } = state;
    const sp = registers[state.sp];
    const stack = sp === undefined ? undefined : regionAt(space.regions(), sp);
    if (sp === undefined || !stack) return;
    const { bytes } = space.read(sp, Math.min(Number(stack.end - sp), most));
    for (let at = 0; at + wordBytes <= bytes.length; at += wordBytes)
      yield [sp + BigInt(at), decodePointer(bytes.subarray(at), wordBytes)];
  }

  private async byScan(
    state: RegisterState,
    registers: Registers,
    instruction: bigint,
    trial: Trial,
  ): Promise<Guess | undefined> {
    const { session } = this;
    const { arch, symbols } = session.target;
    const isInMain = symbols.describe(instruction).symbol?.name === "main";
    let maySkip = false;
    for (const [slot, address] of this.words(state, registers, limits.stack_scan_words * state.wordBytes)) {
      if (!mayBeReturnAddress(session, address)) continue;
      // A small minidump has only the code around each thread's pc, of which its stacks hold many copies.
      const hasCode = !session.moduleAt(address) || symbols.codeMapAt(address) !== undefined;
      const found = returnThrough(slot, session, state, registers);
      const caller =
        hasCode && arch.unwinding.followsCall(state.space, address)
          ? (await this.mayCall(this.calleeBefore(state, address, instruction), instruction)) && found
          : found && this.withoutCode(state, found, isInMain);
      if (caller && (await trial(caller))) return { registers: caller, maySkip };
      maySkip ||= !isInMain && arch.unwinding.followsCall(state.space, address) === undefined;
    }
    return undefined;
  }

  /** With no call to look at, the caller must be what starts `main`, or be one that a symbol file can unwind. */
  private withoutCode(state: RegisterState, found: Registers, isInMain: boolean): Registers | undefined {
    const { session } = this;
    const [address = 0n, sp = 0n] = [found[state.pc], found[state.sp]];
    if (sp % session.target.arch.unwinding.frameAlignment !== 0n) return undefined;
    // Frames may have been skipped, and the frame pointer be theirs.
    const registers = found.with(state.bp, undefined);
    if (isInMain) return STARTERS.test(session.moduleAt(address)?.name ?? "") ? registers : undefined;
    const next = isInRecordedCode(session, address) && recordedCaller({ session, state, registers }, address - 1n);
    return next && (!next.registers || next.registers[state.pc] !== undefined) ? registers : undefined;
  }

  /** An import of the instruction's own module counts as unknown, since it may go on by any number of tail calls. */
  private calleeBefore({ space }: RegisterState, address: bigint, instruction: bigint): bigint | undefined {
    const { session } = this;
    const { calleeBefore, importedBefore } = session.target.arch.unwinding;
    const imported = importedBefore?.(space, address);
    const module = imported === undefined ? undefined : session.moduleAt(imported);
    return module && module !== session.moduleAt(instruction) ? imported : calleeBefore(space, address);
  }

  /** Whether a call to `callee` can have led to the instruction, by itself or by a tail call. */
  private async mayCall(callee: bigint | undefined, instruction: bigint): Promise<boolean> {
    const { session } = this;
    const { target } = session;
    if (callee === undefined) return true;
    const bounds = target.symbols.codeMapAt(callee)?.functionAt(callee);
    if (!bounds) return session.moduleAt(callee) === session.moduleAt(instruction) && callee <= instruction;
    if (bounds.start <= instruction && instruction < bounds.end) return true;
    if (bounds.end - bounds.start > LONGEST_DECODED) return false;
    let targets = this.jumps.get(callee);
    if (!targets) {
      using listing = await target.arch.newListing(target);
      listing.add(bounds);
      targets = listing.branches.filter(({ flow }) => flow.endsWith("jump")).map((branch) => branch.target);
      this.jumps.set(callee, targets);
    }
    const own = target.symbols.codeMapAt(instruction)?.functionAt(instruction);
    return targets.some((to) => to === undefined || (own && own.start <= to && to < own.end));
  }

  /** Windows starts every thread through the same two functions, which are known by their distance on the stack. */
  private threadStart(state: RegisterState, registers: Registers): Guess | undefined {
    const { session } = this;
    const isIn = (address: bigint | undefined, name: string): boolean =>
      mayBeReturnAddress(session, address) && session.moduleAt(address ?? 0n)?.name.toLowerCase() === name;
    if (state.wordBytes !== 8 || !(session.target.symbols.program() instanceof PeModule)) return undefined;
    const through = (slot: bigint): Registers | undefined => returnThrough(slot, session, state, registers);
    const sp = registers[state.sp] ?? 0n;
    let start: bigint | undefined;
    // The thunk's own return address lies just below the stack pointer once its frame has been reached.
    const from = registers.with(state.sp, isIn(registers[state.pc], "kernel32.dll") ? sp - 8n : sp);
    for (const [slot, address] of this.words(state, from, USUAL_STACK_BYTES)) {
      const above = slot + BigInt(THUNK_FRAME_BYTES);
      if (slot % 16n === 8n && isIn(address, "kernel32.dll") && isIn(state.word(above), "ntdll.dll")) start = slot;
    }
    if (start === undefined) return undefined;
    const caller = through(start < sp ? start + BigInt(THUNK_FRAME_BYTES) : start);
    return caller && { registers: caller, isAfterGap: start >= sp, isOutermost: start < sp };
  }
}
