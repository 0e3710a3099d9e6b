// Entering a function, and getting out of one by whichever way it ends.

import { threadPointerOf } from "../../../arch/arch";
import { regionAt } from "../../../memory/address-space";
import { nameTarget, slotOfStub } from "../../../symbols/annotate";
import { addressOf, readUnsigned } from "../../../symbols/symbols";
import type { Target } from "../../../targets/target";
import type { Walker } from "./walker";

const SEARCHED_INSTRUCTIONS = 1000;
/** Where glibc and musl keep the stack pointer and the pc in a `jmp_buf`. */
const [SAVED_SP, SAVED_PC] = [48n, 56n];
/** glibc scrambles both with a guard from the thread's header. */
const [POINTER_GUARD, GUARD_ROTATION] = [0x30n, 17n];

/** Where a call comes back to, and the stack pointer that it then has. */
export interface Return {
  readonly address: bigint;
  readonly sp: bigint;
}

// A bare name is refused when a module has the same one, as `crypt` might.
function definitionOf(target: Target, name: string): bigint | undefined {
  const inModules = target.symbols
    .modules()
    .values()
    .map(({ path }) => addressOf(target.symbols, `${path}!${name}`));
  return addressOf(target.symbols, name) ?? inModules.find((address) => address !== undefined);
}

const pointerAt = ({ space, pointerSize }: Target, address: bigint): bigint | undefined =>
  readUnsigned(space, address, pointerSize);

export class Calls {
  private readonly setjmps = new Map<bigint, bigint[]>();
  private readonly beginCatch: bigint | undefined;
  /** In a Rust program, which has no such function: the one that is told where unwinding goes on. */
  private readonly setLandingPad: bigint | undefined;
  private readonly longjmps: readonly bigint[];

  constructor(private readonly walker: Walker) {
    const { symbols, pointerSize } = walker.stepContext.target;
    const find = (name: string): bigint | undefined => addressOf(symbols, name);
    const isWide = pointerSize === 8;
    this.setLandingPad = isWide && find("rust_eh_personality") ? find("_Unwind_SetIP") : undefined;
    this.beginCatch = find("__cxa_begin_catch");
    this.longjmps = isWide
      ? ["longjmp", "__longjmp_chk"].flatMap((name) => find(`libc!${name}`) ?? find(name) ?? [])
      : [];
  }

  /** Runs until the call has returned, which gives true, or an exception or a longjmp has ended it. */
  async leave(back: Return): Promise<boolean> {
    const { walker, beginCatch } = this;
    if (walker.goroutine) {
      const { recoveries, deferReturn } = walker.goroutine;
      if (deferReturn === undefined) await walker.runUntil([back.address, ...recoveries], back.sp);
      else await walker.runUntil([back.address, deferReturn], back.sp - walker.wordBytes);
      if (walker.pc !== deferReturn) return walker.pc === back.address;
      const { target } = walker.stepContext;
      const address = pointerAt(target, walker.thread.registers[target.arch.sp] ?? 0n);
      // The remaining deferred calls run first, and may panic again.
      if (address !== undefined) await this.leave({ address, sp: walker.sp + walker.wordBytes });
      return false;
    }
    const landings = [back.address, ...(this.longjmps.length > 0 ? [] : await this.longjmpLandings(back.address))];
    // A catch block calls __cxa_begin_catch first, which puts it one word deeper than the frame that catches.
    if (beginCatch === undefined) await this.runUntil(landings, back.sp);
    else await this.runUntil([...landings, beginCatch], back.sp - walker.wordBytes);
    const catcher = walker.pc === beginCatch ? pointerAt(walker.stepContext.target, walker.sp) : undefined;
    if (catcher !== undefined) await walker.runUntil([catcher], walker.sp + walker.wordBytes);
    if (walker.sp < back.sp) await this.runUntil(landings, back.sp);
    return walker.pc === back.address;
  }

  /** From a function's first instruction, runs past its prologue. Gives false if it has no lines to step through. */
  async enter(back: Return): Promise<boolean> {
    const { walker } = this;
    const callee = (await walker.locate()).range ? walker.pc : await this.behindStub();
    const place = callee === undefined ? undefined : await walker.locate(callee);
    if (callee === undefined || !place?.range) return false;
    // The compiler's own calls into Go's runtime are no part of the line, and may leave the goroutine's stack.
    if (walker.goroutine && /^runtime\.[a-z_]/.test(place.scopes.at(-1)?.function ?? "")) return false;
    if (callee !== walker.pc) await walker.runUntil([callee, back.address], walker.sp);
    if (walker.pc === place.entry && place.prologueEnd !== undefined && place.prologueEnd !== walker.pc) {
      // An early return may skip the prologue.
      await walker.runUntil([place.prologueEnd, back.address], 0n);
    }
    return true;
  }

  /** From the program's entry point, runs into main. Gives false if the pc is elsewhere, or no main is known. */
  async enterMain(): Promise<boolean> {
    const { walker } = this;
    const main = addressOf(walker.stepContext.target.symbols, "main");
    if (main === undefined || (await walker.locate()).function !== "_start") return false;
    walker.stepContext.call.warn("_start has no line information, so the step runs to main.");
    await walker.runUntil([main], 0n);
    await this.enter({ address: main, sp: walker.sp });
    return true;
  }

  /** Also ends where a longjmp or a panic lands, if that is at `minSp` or above. */
  private async runUntil(addresses: readonly bigint[], minSp: bigint): Promise<void> {
    const { walker, setLandingPad, longjmps } = this;
    const escapes = setLandingPad === undefined ? longjmps : [...longjmps, setLandingPad];
    for (;;) {
      await walker.runUntil(addresses, minSp, escapes);
      if (!escapes.includes(walker.pc)) return;
      const landing = walker.pc === setLandingPad ? walker.argument(1) : this.longjmpTarget(minSp);
      if (landing === undefined) continue;
      await walker.runUntil([landing], 0n);
      if (walker.sp >= minSp) return;
    }
  }

  /** At the start of longjmp: where it goes, if that is at `minSp` or above. */
  private longjmpTarget(minSp: bigint): bigint | undefined {
    const { target } = this.walker.stepContext;
    const buffer = this.walker.argument(0) ?? 0n;
    const header = threadPointerOf(target.arch, this.walker.thread.registers) ?? 0n;
    const [sp = 0n, pc = 0n, guard = 0n] = [buffer + SAVED_SP, buffer + SAVED_PC, header + POINTER_GUARD].map(
      (address) => pointerAt(target, address),
    );
    const unscramble = (word: bigint): bigint =>
      BigInt.asUintN(64, (word >> GUARD_ROTATION) | (word << (64n - GUARD_ROTATION))) ^ guard;
    const isCode = (address: bigint): boolean => regionAt(target.space.regions(), address)?.perms[2] === "x";
    const [top, landing] = isCode(pc) ? [sp, pc] : [unscramble(sp), unscramble(pc)];
    return top >= minSp && isCode(landing) ? landing : undefined;
  }

  /** The function that the PLT entry at the pc leads to. */
  private async behindStub(): Promise<bigint | undefined> {
    const { target } = this.walker.stepContext;
    const slot = await slotOfStub(target, this.walker.pc);
    const held = slot === undefined ? undefined : pointerAt(target, slot);
    if (slot === undefined || held === undefined) return undefined;
    // Until its first call, a lazily bound slot points back into the PLT.
    const isBound = (await this.walker.locate(held)).range !== undefined;
    const name = target.symbols.importAt(slot);
    return isBound || !name ? held : definitionOf(target, name);
  }

  /** For where longjmp cannot be followed: the instructions after each setjmp in the function that holds an address. */
  private async longjmpLandings(address: bigint): Promise<bigint[]> {
    const { entry } = await this.walker.locate(address);
    if (entry === undefined) return [];
    const landings = this.setjmps.get(entry) ?? (await this.findSetjmps(entry));
    this.setjmps.set(entry, landings);
    return landings;
  }

  private async findSetjmps(entry: bigint): Promise<bigint[]> {
    const { target } = this.walker.stepContext;
    const functionAt = (address: bigint): string | undefined => target.symbols.describe(address).symbol?.name;
    const name = functionAt(entry);
    const landings: bigint[] = [];
    for (const instruction of name ? await this.walker.decode(entry, SEARCHED_INSTRUCTIONS) : []) {
      if (!instruction.flow.endsWith("call")) continue;
      if (functionAt(instruction.address) !== name) break;
      if (!/^_*(sig)?setjmp\b/.test((await nameTarget(target, instruction)) ?? "")) continue;
      landings.push(instruction.address + BigInt(instruction.length));
    }
    return landings;
  }
}
