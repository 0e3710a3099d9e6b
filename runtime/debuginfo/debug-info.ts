// Stacks and source lines of a target.

import { SIGNAL_FRAME } from "../arch/arch";
import type { Call } from "../contract";
import { findLine } from "../formats/go/search";
import { attempt, ToolError } from "../support/errors";
import { ElfModule } from "../symbols/elf-module";
import type { Module } from "../symbols/symbols";
import type { Target, ThreadState } from "../targets/target";
import { placeLines } from "./go/breakpoints";
import { findGoroutines, type GoroutineFacts } from "./go/goroutines";
import { markMisfits } from "./misfits";
import { needsMarker } from "./missing-files";
import { findPlaces, type SourcePlace } from "./places";
import type { Instances, LineMatch } from "./protocol";
import type { PythonRole } from "./python/stacks";
import { findRuntimes } from "./runtimes";
import { DebugInfoSession, newDebugReader } from "./session";
import { type PhysicalFrame, Unwinder, type Unwound } from "./unwinder";
import { DebugProgram, type VariableOptions } from "./variables/program";
import type { VariableRow } from "./variables/rows";

export { sourceLine } from "./places";

export interface Frame {
  readonly address: bigint;
  readonly module?: string;
  readonly offset?: bigint;
  readonly function?: string;
  readonly file?: string;
  readonly line?: number;
  readonly inlined?: boolean;
  readonly guessed?: boolean;
  readonly unloaded?: boolean;
  /** The file that would name it. */
  readonly needs?: string;
  /** Set on a script's frame, which has no module or registers, and the address of a bytecode instruction. */
  readonly language?: "python";
  /** In a caller, its value once the call has returned. */
  readonly stackPointer?: bigint;
  /** Its registers and CFA, which it shares with the calls inlined into it. */
  readonly physical?: PhysicalFrame;
  readonly variables?: readonly VariableRow[];
}

export interface Stack {
  readonly tid: number;
  readonly frames: Frame[];
  /** Why it ends early. */
  readonly cut?: string;
  readonly holdsGil?: boolean;
  readonly python?: PythonRole;
}

interface StackOptions {
  readonly maxFrames: number;
  /** Leaves out the frames of scripts. */
  readonly isNative?: boolean;
}

interface LineAddresses {
  readonly addresses: bigint[];
  readonly file: string;
  readonly line: number;
}

/** By then some function has used the frame pointer, or has saved it for its callers. */
const FRAMES_TO_FRAME_POINTER = 64;

function framesOf(session: DebugInfoSession, physicalFrame: PhysicalFrame, { scopes }: SourcePlace): Frame[] {
  const { address, stackPointer } = physicalFrame;
  const module = session.moduleAt(physicalFrame.instruction);
  const gone = module ? undefined : session.target.symbols.describe(address);
  const frame = {
    address,
    module: module?.name,
    offset: module && address - module.base,
    ...(gone?.isUnloaded && { module: gone.module, offset: gone.offset, unloaded: true }),
    guessed: physicalFrame.isGuessed || undefined,
    stackPointer,
    physical: physicalFrame,
  };
  if (physicalFrame.isSignalFrame) return [{ ...frame, function: SIGNAL_FRAME }];
  return scopes.map((scope, index) => ({ ...frame, ...scope, inlined: index < scopes.length - 1 || undefined }));
}

/** Nothing calls a program's entry point, though one written in C has the unwind rules of any function. */
function endAtEntry(stack: Stack): Stack {
  const index = stack.frames.findIndex(
    ({ function: name, inlined, guessed }) => name === "_start" && !inlined && !guessed,
  );
  const next = stack.frames[index + 1];
  const isCalled = next?.module !== undefined && !next.guessed;
  return index < 0 || !next || isCalled
    ? stack
    : { ...stack, frames: stack.frames.slice(0, index + 1), cut: undefined };
}

/** Stacks and source lines, for any target. What cannot be read is done without, and marks the call partial. */
export class DebugInfo {
  private readonly reader = newDebugReader();

  /** One for each thread, in order. A live target must be stopped. */
  async stacks(
    target: Target,
    threads: readonly ThreadState[],
    { maxFrames, isNative }: StackOptions,
    call: Call,
  ): Promise<Stack[]> {
    using session = new DebugInfoSession(this.reader, target, call);
    // It starts up while the runtimes are read. A failure shows at the first question.
    if (target.symbols.program() instanceof ElfModule) attempt(() => this.reader.start());
    const runtimes = isNative ? [] : await findRuntimes(session, threads);
    const unwinder = new Unwinder(session);
    const unwound: (Unwound & { thread: ThreadState })[] = [];
    // One frame more tells a stack that was cut from one that just fits.
    for (const thread of threads) unwound.push({ thread, ...(await unwinder.unwind(thread, maxFrames + 1)) });
    await markMisfits(session, unwound, call);
    const shown = unwound.flatMap(({ physicalFrames }) => physicalFrames.slice(0, maxFrames));
    const placeOf = await findPlaces(
      session,
      shown.map(({ instruction }) => instruction),
      { needsRows: false },
    );
    const stacks: Stack[] = [];
    const markNeeds = needsMarker(target, call);
    for (const { thread, physicalFrames, cut } of unwound) {
      const frames = physicalFrames
        .slice(0, maxFrames)
        .flatMap((one) => framesOf(session, one, placeOf(one.instruction)));
      const isTruncated = physicalFrames.length > maxFrames;
      let stack: Stack = endAtEntry({ tid: thread.tid, frames, cut });
      for (const runtime of runtimes) stack = await runtime.weave(thread, stack, isTruncated);
      if (isTruncated || stack.frames.length > maxFrames)
        stack = { ...stack, frames: stack.frames.slice(0, maxFrames), cut: `it has more than ${maxFrames} frames` };
      stacks.push(isNative ? stack : { ...stack, frames: markNeeds(stack.frames) });
    }
    return stacks;
  }

  /** Which goroutines the threads' stacks show, and the stacks of all others, unless `maxFrames` is 0. */
  async goroutines(
    target: Target,
    shown: readonly Stack[],
    { maxFrames }: StackOptions,
    call: Call,
  ): Promise<{ onThreads: Map<number, GoroutineFacts>; groups: (GoroutineFacts & Omit<Stack, "tid">)[] }> {
    using session = new DebugInfoSession(this.reader, target, call);
    const { onThreads, groups } = await findGoroutines(session, shown, maxFrames && maxFrames + 1);
    const instructions = groups.flatMap(({ physicalFrames }) => physicalFrames.map(({ instruction }) => instruction));
    const placeOf = await findPlaces(session, instructions, { needsRows: false });
    const named = groups.map(({ physicalFrames, cut, ...facts }) => {
      const frames = physicalFrames.flatMap((one) => framesOf(session, one, placeOf(one.instruction)));
      const why = frames.length > maxFrames ? `it has more than ${maxFrames} frames` : cut;
      return { ...facts, frames: frames.slice(0, maxFrames), cut: why };
    });
    return { onThreads, groups: named };
  }

  /** The target's types and variables. A live target must stay stopped while it is used. */
  program(target: Target, call: DebugInfoSession["call"], options?: VariableOptions): DebugProgram {
    return new DebugProgram(new DebugInfoSession(this.reader, target, call), options);
  }

  /** As far as the files at hand let the stacks be walked. */
  async modulesOnStacks(
    target: Target,
    threads: readonly ThreadState[],
    maxFrames: number,
    signal: AbortSignal,
  ): Promise<Set<Module>> {
    using session = new DebugInfoSession(this.reader, target, { signal, markPartial: () => undefined });
    const unwinder = new Unwinder(session);
    const found = new Set<Module>();
    for (const thread of threads) {
      const { physicalFrames } = await unwinder.unwind(thread, maxFrames);
      for (const module of physicalFrames.flatMap(({ instruction }) => session.moduleAt(instruction) ?? []))
        found.add(module);
    }
    return found;
  }

  /** By tid, those that the threads' stacks need and their registers lack. */
  async framePointers(
    target: Target,
    threads: readonly ThreadState[],
    signal: AbortSignal,
  ): Promise<Map<number, bigint>> {
    using session = new DebugInfoSession(this.reader, target, { signal, markPartial: () => undefined });
    const unwinder = new Unwinder(session);
    const found = new Map<number, bigint>();
    for (const thread of threads) {
      const { framePointer } = await unwinder.unwind(thread, FRAMES_TO_FRAME_POINTER);
      if (framePointer !== undefined) found.set(thread.tid, framePointer);
    }
    return found;
  }

  /** One for each address, in order. */
  async locate(target: Target, addresses: readonly bigint[], call: Call): Promise<SourcePlace[]> {
    using session = new DebugInfoSession(this.reader, target, call);
    return addresses.map(await findPlaces(session, addresses));
  }

  /** Undefined for a module without debug information. */
  async instancesOf(
    target: Target,
    module: Module,
    name: string,
    call: Call,
  ): Promise<(Instances & { readonly bias: bigint }) | undefined> {
    using session = new DebugInfoSession(this.reader, target, call);
    const open = session.open(module);
    if (!open?.hasDebugInfo()) return undefined;
    // A failure has marked the call partial.
    const found = (await session.ask(open, "instances", name)) ?? { instances: [], isWhole: true };
    return { ...found, bias: open.bias };
  }

  /** Where to break for the first line with code from `line` on. Undefined if no loaded module has the file. */
  async addressesOfLine(target: Target, file: string, line: number, call: Call): Promise<LineAddresses | undefined> {
    using session = new DebugInfoSession(this.reader, target, call);
    const matches: (LineMatch & { bias: bigint })[] = [];
    for (const module of target.symbols.modules()) {
      const open = session.open(module);
      if (!open) continue;
      const { tables } = session.go.of(module) ?? {};
      const found =
        tables && !open.hasDebugInfo()
          ? await placeLines(
              target,
              open.bias,
              session.go.attempt("Go's lines cannot be searched", () => findLine(tables, file, line)) ?? [],
            )
          : await session.ask(open, "line", { file, line });
      for (const match of found ?? []) matches.push({ ...match, bias: open.bias });
    }
    const [known] = matches;
    const [failure] = session.failures;
    if (!known && failure) throw new ToolError("unavailable", failure, "Or give a symbol or an address");
    if (!known) return undefined;
    const nearest = Math.min(...matches.map((match) => match.line ?? Number.POSITIVE_INFINITY));
    const places = matches
      .filter((match) => match.line === nearest)
      .flatMap((match) => match.places.map((place) => ({ ...match, ...place })));
    const [first] = places;
    if (!first)
      throw new ToolError("not_found", `${known.file} has no code at or after line ${line}`, "Give an earlier line");
    const addresses = [...new Set(places.map(({ address, bias }) => BigInt(address) + bias))];
    return { addresses, file: first.file, line: first.line };
  }
}

interface StackGroup extends Stack {
  readonly tids: number[];
}

const frameKey = ({ address, language, function: name, file, line, variables }: Frame): string =>
  `${address}${language ? JSON.stringify([name, file, line]) : ""}${variables?.map(({ text }) => text)}`;

/** Joins the threads whose frames are at the same places and show the same variables, keeping the order. */
export function groupStacks(stacks: readonly Stack[]): StackGroup[] {
  const groups = Map.groupBy(stacks, ({ frames, cut, holdsGil }) => `${frames.map(frameKey)} ${cut} ${holdsGil}`);
  return [...groups.values()].flatMap((group) => (group[0] ? { ...group[0], tids: group.map(({ tid }) => tid) } : []));
}
