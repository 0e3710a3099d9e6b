// Walks a thread's stack, from its registers outwards.
import { limits } from "../../generated/limits";
import { THUNK_MARK, THUNK_TO_CALLER } from "../../native/hook-agent";
import type { UnwindRule } from "../../native/libdw/libdw-file";
import type { FrameSize } from "../arch/arch";
import { toHex } from "../contract";
import { pacer } from "../support/pacing";
import { ElfModule } from "../symbols/elf-module";
import type { ThreadState } from "../targets/target";
import { recordedCaller } from "./breakpad-unwind";
import { GoWalk } from "./go/unwind";
import { Guesser } from "./guess";
import { LinkRegister } from "./link-register";
import { peCaller, peCallerAbove } from "./pe-unwind";
import {
  applyRule,
  cfaOf,
  endsChain,
  isCode,
  isInEntry,
  mayBeReturnAddress,
  RegisterState,
  type Registers,
  returnThrough,
} from "./rules";
import type { DebugInfoSession } from "./session";

/** A frame on the machine's stack; inlined calls have none of their own. */
export interface PhysicalFrame {
  readonly address: bigint;
  /** In a caller, a byte of the call: the return address may belong to the next line or function. */
  readonly instruction: bigint;
  /** In a caller, only the pc, the stack pointer and `arch.calleeSaved` are its own: the rest are left from its callee. */
  readonly registers: Registers;
  /** DWARF's canonical frame address: the caller's stack pointer before the call. */
  readonly cfa?: bigint;
  readonly stackPointer?: bigint;
  readonly isSignalFrame: boolean;
  readonly isGuessed: boolean;
}

export interface Unwound {
  readonly physicalFrames: readonly PhysicalFrame[];
  readonly cut?: string;
  /** The thread's own, if it was not known and had to be worked out. */
  readonly framePointer?: bigint;
}

/** The frame that a walk has reached, and how it got there. */
interface Cursor {
  readonly registers: Registers;
  /** It stands at an instruction, and not after a call: it is the innermost, or a signal or a fault came. */
  readonly wasInterrupted?: boolean;
  /** It or a frame below it was guessed. */
  readonly isGuessed?: boolean;
  /** The frame below it is not in code. That casts doubt on this one only. */
  readonly followsWildJump?: boolean;
  /** See `Guess`. */
  readonly isAfterGap?: boolean;
  readonly maySkip?: boolean;
  readonly isOutermost?: boolean;
  /** The walk only tests a guess, and ends where it would need another. */
  readonly isTrial?: boolean;
  /** An instruction of the frame below it. */
  readonly callee?: bigint;
  /** See `LinkedCaller`. */
  readonly hasLeastStackPointer?: boolean;
}

/** There is no caller. `cut` says why, unless the stack is whole. */
type End = Pick<Unwound, "cut">;

/** A hook's thunk starts with a call, and its mark follows. */
const THUNK_TO_MARK = 5n;
/** Bounds on choosing among the places where a frame of unknown size may end. */
const [MOST_CANDIDATES, TRIAL_FRAMES] = [256, 32];
const GUESS_TRIAL_FRAMES = 8;

/** The true return address, where a hook on exit has put its thunk's. */
function pastThunk(address: bigint, state: RegisterState): bigint {
  const mark = Buffer.from(state.space.read(address + THUNK_TO_MARK, THUNK_MARK.length).bytes).toString("latin1");
  return (mark === THUNK_MARK && state.word(address + THUNK_TO_CALLER)) || address;
}

const isThreadStart = (session: DebugInfoSession, address: bigint): boolean =>
  session.moduleAt(address)?.name.toLowerCase() === "ntdll.dll";

/** Only a program's entry point does, and it may have neither a name nor unwind information. */
function callsLibcStart(session: DebugInfoSession, instruction: bigint, { callee }: Cursor): boolean {
  const { symbols } = session.target;
  if (callee === undefined || session.moduleAt(instruction)?.base !== symbols.program()?.base) return false;
  return symbols.describe(callee).symbol?.name === "__libc_start_main";
}

const GO_STARTS = /^runtime\.(goexit|mcall|clone|rt0_go)(\.abi0)?$/;

/** Go's tables mark where its stacks start. Those of an unknown version cannot be read, and its DWARF does not. */
function isGoStart(session: DebugInfoSession, address: bigint): boolean {
  const module = session.moduleAt(address);
  if (!(module instanceof ElfModule && module.go()?.problem)) return false;
  return GO_STARTS.test(session.target.symbols.describe(address).symbol?.name ?? "");
}

/** The rule leaves the return address undefined. */
const isOutermost = (rule: UnwindRule | undefined): boolean =>
  rule?.saved[rule.returnRegister]?.length === 0 && !rule.keepsReturnRegister;

export class Unwinder {
  private readonly rules = new Map<bigint, UnwindRule | undefined>();
  private readonly frameSizes = new Map<bigint, FrameSize>();
  private readonly guesser: Guesser;
  private count = 0;
  private readonly pause: ReturnType<typeof pacer>;

  constructor(private readonly session: DebugInfoSession) {
    this.pause = pacer(session.call.signal);
    this.guesser = new Guesser(session);
  }

  unwind(thread: ThreadState, most: number): Promise<Unwound> {
    const state = new RegisterState(this.session.target, thread);
    return this.walk(state, { registers: state.registers, wasInterrupted: true }, most);
  }

  private async walk(state: RegisterState, first: Cursor, most: number): Promise<Unwound> {
    const physicalFrames: PhysicalFrame[] = [];
    let framePointer: bigint | undefined;
    let gap: string | undefined;
    const end = (cut?: string): Unwound => ({ physicalFrames, cut: gap ?? cut, framePointer });
    const link = LinkRegister.of(this.session, state);
    const goWalk = new GoWalk(state);
    for (let cursor = first; ; ) {
      await this.pause();
      const isFirst = physicalFrames.length === 0;
      const address = cursor.registers[state.pc];
      if (address === undefined)
        return end(isFirst ? "its registers are not known" : "the next return address cannot be read");
      const instruction = cursor.wasInterrupted ? address : address - 1n;
      const inGo = goWalk.step(this.session.go.of(this.session.moduleAt(instruction)), cursor);
      const signal = inGo ? undefined : link ? link.interrupted(cursor) : await this.interrupted(state, cursor);
      const rule = signal || inGo ? undefined : await this.ruleAt(instruction);
      if (link && rule && cursor.hasLeastStackPointer)
        cursor = { ...cursor, registers: link.withStackPointer(cursor.registers, rule) };
      const frame = {
        address,
        instruction,
        registers: cursor.registers,
        cfa: rule ? cfaOf(rule, state, cursor.registers) : inGo?.cfa,
        stackPointer: signal?.context ?? cursor.registers[state.sp],
        isSignalFrame: (rule ?? inGo)?.isSignalFrame ?? signal !== undefined,
        isGuessed: Boolean(cursor.isGuessed || cursor.followsWildJump),
      };
      physicalFrames.push(frame);
      if (physicalFrames.length >= most || isOutermost(rule) || cursor.isOutermost) return end();
      if (!cursor.wasInterrupted && isGoStart(this.session, instruction)) return end();
      if (!rule && !cursor.wasInterrupted && callsLibcStart(this.session, instruction, cursor)) return end();
      if (++this.count > limits.stack_frames) return end("all stacks together are over the stack_frames limit");

      if (rule && frame.cfa === undefined && frame.registers[state.bp] === undefined) {
        const found = await this.findFramePointer(state, frame.registers, rule, instruction);
        frame.registers = frame.registers.with(state.bp, found?.value);
        frame.cfa = cfaOf(rule, state, frame.registers);
        framePointer ??= found?.value;
        if (found?.isExact === false) cursor = { ...cursor, isGuessed: true };
      }
      const restored = rule ? applyRule(rule, state, frame.registers, frame.cfa) : signal?.saved;
      let caller: Cursor | End;
      if (inGo) caller = inGo.caller;
      else if (restored) caller = { registers: restored, wasInterrupted: frame.isSignalFrame };
      else if (link)
        caller =
          this.byPeTables(state, frame, cursor) ??
          this.bySymbolFile(state, frame, cursor) ??
          this.linkedCaller(link, frame, cursor);
      else {
        let readMissed: ((signal: AbortSignal) => Promise<boolean>) | undefined;
        do {
          readMissed = this.session.target.symbols.watchTables?.();
          caller = await this.callerWithoutRule(state, frame, cursor, isFirst);
        } while (await readMissed?.(this.session.call.signal));
      }
      if (!("registers" in caller)) return end(caller.cut);
      frame.cfa ??= caller.registers[state.sp];
      const registers = link && !inGo && !caller.wasInterrupted ? link.afterCall(caller.registers) : caller.registers;
      const next = this.advance(state, frame, cursor, { ...caller, registers });
      if (!("registers" in next)) return end(next.cut);
      if (next.isAfterGap)
        gap = `${toHex(address)} has no unwind information, so the frames between it and the thread's start are missing`;
      if (next.maySkip) gap ??= `frames may be missing after ${toHex(address)}, since their code is not at hand`;
      cursor = next;
    }
  }

  /** The same as `LinkRegister.interrupted`. glibc's way back from a handler has unwind information; musl's has none. */
  private async interrupted(
    state: RegisterState,
    { registers, wasInterrupted }: Cursor,
  ): Promise<{ context: bigint; saved: Registers } | undefined> {
    const { signalFrame, dwarf } = this.session.target.arch;
    const [pc, context] = [registers[state.pc], registers[state.sp]];
    if (pc === undefined || context === undefined) return undefined;
    if ((await this.ruleAt(wasInterrupted ? pc : pc - 1n))?.isSignalFrame) return undefined;
    const named =
      signalFrame?.isTrampoline?.(state.space, pc, context) && signalFrame.registersAt(state.space, context);
    return named ? { context, saved: dwarf.names.map((name) => named[name]) } : undefined;
  }

  /** By a PE module's unwind records, by a symbol file's, by what a wild jump leaves, or else by a guess. */
  private async callerWithoutRule(
    state: RegisterState,
    frame: PhysicalFrame,
    cursor: Cursor,
    isFirst: boolean,
  ): Promise<Cursor | End> {
    const { session } = this;
    const { address, instruction, registers, stackPointer = 0n } = frame;
    const followsWildJump = !isCode(session, instruction);
    if (followsWildJump && !cursor.wasInterrupted)
      return { cut: `${toHex(address)} is not in the code of a loaded module` };
    if (cursor.isGuessed && endsChain(state, registers)) return {};
    const undone = peCaller(session, state, registers, instruction);
    // Windows starts a thread with a return address of 0.
    if (undone?.registers[state.pc] === 0n && !isFirst && isThreadStart(session, instruction)) return {};
    // A call through a bad pointer has pushed its return address and nothing more.
    const known = followsWildJump ? returnThrough(stackPointer, session, state, registers) : undone?.registers;
    if (known) return { registers: known, wasInterrupted: undone?.wasInterrupted, followsWildJump };
    const recorded = this.bySymbolFile(state, frame, cursor);
    if (recorded || cursor.isTrial) return recorded ?? {};
    const trial = async (caller: Registers): Promise<boolean> => {
      const { physicalFrames, cut } = await this.walk(state, { registers: caller, isTrial: true }, GUESS_TRIAL_FRAMES);
      return !cut && !physicalFrames.some(({ isGuessed }) => isGuessed);
    };
    const guess = await this.guesser.callerOf(state, registers, instruction, trial);
    if (guess) return { ...guess, isGuessed: true, followsWildJump };
    if (isInEntry(session, instruction)) return {};
    return { cut: `${toHex(address)} has no unwind information, and the stack shows no certain caller` };
  }

  /** Where calls use a link register. */
  private byPeTables(state: RegisterState, frame: PhysicalFrame, cursor: Cursor): Cursor | End | undefined {
    const { session } = this;
    const { instruction, registers, stackPointer = 0n } = frame;
    if (!isCode(session, instruction)) return undefined;
    const caller = (cursor.hasLeastStackPointer ? peCallerAbove : peCaller)(session, state, registers, instruction);
    const [pc, sp] = [caller?.registers[state.pc], caller?.registers[state.sp]];
    if (!caller || pc === undefined || sp === undefined) return undefined;
    if (pc === 0n && isThreadStart(session, instruction)) return {};
    if (sp < stackPointer && !caller.wasInterrupted)
      return { cut: "the next frame lies below its callee, so the stack may be overwritten" };
    return { registers: caller.registers, wasInterrupted: caller.wasInterrupted };
  }

  /** Such files leave out the rules that their format cannot hold, so what they give is checked. */
  private bySymbolFile(state: RegisterState, frame: PhysicalFrame, cursor: Cursor): Cursor | End | undefined {
    const { session } = this;
    const found = recordedCaller({ session, state, registers: frame.registers }, frame.instruction, cursor.callee);
    if (!found?.registers) return found && {};
    const registers = LinkRegister.of(session, state)?.afterCall(found.registers) ?? found.registers;
    const [pc, sp = 0n] = [registers[state.pc], registers[state.sp]];
    return pc === undefined || sp < (frame.stackPointer ?? 0n) ? undefined : { registers, isGuessed: found.isGuessed };
  }

  /** The same where calls use a link register. */
  private linkedCaller(link: LinkRegister, frame: PhysicalFrame, cursor: Cursor): Cursor | End {
    const { address, instruction, registers } = frame;
    if (!isCode(this.session, instruction)) {
      const caller = cursor.wasInterrupted ? link.afterWildJump(registers) : undefined;
      if (caller) return { ...caller, followsWildJump: true };
      return { cut: `${toHex(address)} is not in the code of a loaded module` };
    }
    const caller = link.guessCaller(registers);
    if (caller || (!cursor.wasInterrupted && link.endsChain(registers))) return caller ?? {};
    if (isInEntry(this.session, instruction)) return {};
    return { cut: `${toHex(address)} has no unwind information, and no frame record leads to its caller` };
  }

  /** Moves on to a frame's caller, unless that cannot be one. */
  private advance(state: RegisterState, frame: PhysicalFrame, cursor: Cursor, caller: Cursor): Cursor | End {
    const { registers } = caller;
    const [pc, sp] = [registers[state.pc], registers[state.sp]];
    if (pc === 0n && !frame.isSignalFrame) return { cut: "the next return address is 0" };
    if (pc === frame.address && sp === frame.stackPointer) return { cut: "a frame is its own caller" };
    if (pc && !caller.wasInterrupted && !isCode(this.session, pc) && !isCode(this.session, pc - 1n)) {
      const { symbols } = this.session.target;
      // An entry point that was written in C has the unwind rules of any other function.
      if (symbols.describe(frame.instruction).symbol?.name === "_start") return {};
      if (cursor.isGuessed) return { cut: "the guessed frames lead to no further caller" };
      if (!symbols.describe(pc).isUnloaded)
        return { cut: `the next return address, ${toHex(pc)}, is not code, so the stack may be overwritten` };
    }
    const isPastCopy = state.copyEnd !== undefined && (sp ?? 0n) > state.copyEnd;
    return {
      ...caller,
      isTrial: cursor.isTrial,
      callee: frame.instruction,
      registers: pc && !this.session.moduleAt(pc) ? registers.with(state.pc, pastThunk(pc, state)) : registers,
      isGuessed: cursor.isGuessed || caller.isGuessed || isPastCopy,
    };
  }

  /** For a frame that is unwound by its frame pointer, where that is not known. */
  private async findFramePointer(
    state: RegisterState,
    registers: Registers,
    rule: UnwindRule,
    instruction: bigint,
  ): Promise<{ value: bigint; isExact: boolean } | undefined> {
    const { target } = this.session;
    const { unwinding } = target.arch;
    const bounds = target.symbols.codeMapAt(instruction)?.functionAt(instruction);
    const size = this.frameSizes.get(instruction) ?? (await unwinding.frameSizeAt(target, bounds, instruction));
    this.frameSizes.set(instruction, size);
    const sp = registers[state.sp] ?? 0n;
    const word = BigInt(state.wordBytes);
    const callerAt = (value: bigint): Registers | undefined =>
      mayBeReturnAddress(this.session, pastThunk(state.word(value + word) ?? 0n, state))
        ? applyRule(rule, state, registers.with(state.bp, value))
        : undefined;
    if (size.isExact && callerAt(sp + size.bytes)) return { value: sp + size.bytes, isExact: true };

    // Unused parts of the frame hold the frames of earlier calls, which seldom fit the callers above them.
    let best: { value: bigint; flaws: number } | undefined;
    const start = size.isExact ? sp : sp + size.bytes;
    const end = start + BigInt(limits.sleeping_stack_bytes);
    for (let value = start, tried = 0; value < end && tried < MOST_CANDIDATES && best?.flaws !== 0; value += word) {
      await this.pause();
      if (state.word(value) === undefined) break;
      const caller = value % unwinding.frameAlignment === 0n ? callerAt(value) : undefined;
      if (!caller) continue;
      tried++;
      const { physicalFrames, cut } = await this.walk(state, { registers: caller }, TRIAL_FRAMES);
      const flaws = this.countMismatches(instruction, physicalFrames) + (cut ? TRIAL_FRAMES : 0);
      if (!best || flaws < best.flaws) best = { value, flaws };
    }
    return best && { value: best.value, isExact: false };
  }

  /** How many callers are guessed, or directly call another function than the one below them. */
  private countMismatches(instruction: bigint, callers: readonly PhysicalFrame[]): number {
    const { arch, space, symbols } = this.session.target;
    return callers.filter(({ address, isGuessed }, at) => {
      const callee = callers[at - 1]?.instruction ?? instruction;
      if (isGuessed) return true;
      const called = arch.unwinding.calleeBefore(space, address);
      return called !== undefined && symbols.codeMapAt(callee)?.functionAt(callee)?.start !== called;
    }).length;
  }

  private async ruleAt(address: bigint): Promise<UnwindRule | undefined> {
    if (!this.rules.has(address)) {
      const module = this.session.moduleAt(address);
      const open = module && this.session.open(module);
      this.rules.set(address, open && (await this.session.ask(open, "rule", Number(address - open.bias))));
    }
    return this.rules.get(address);
  }
}
