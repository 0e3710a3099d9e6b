// Puts a script's frames among the native ones. Each call of the evaluation loop leaves a structure on the C stack,
// whose address tells the thread and the native frame, with no need of symbols.
import { countLeading } from "../../support/collections";
import type { Module } from "../../symbols/symbols";
import type { ThreadState } from "../../targets/target";
import type { Frame, Stack } from "../debug-info";
import type { LanguageRuntime } from "../runtimes";
import type { DebugInfoSession } from "../session";
import { findPython, isNamedAsPython } from "./find";
import { PythonMemory } from "./memory";
import { PythonObjects } from "./objects";
import { type PythonProcess, readProcess } from "./process";
import type { PythonThread, ScriptFrame } from "./threads";

/** What a native thread is to an interpreter. */
export interface PythonRole {
  readonly process: PythonProcess;
  readonly states: readonly PythonThread[];
}

interface Anchored {
  readonly anchor: number;
  readonly state: PythonThread;
}

interface Interpreter {
  readonly process: PythonProcess;
  /** Each state's innermost anchor, sorted. */
  readonly anchors: readonly Anchored[];
}

const EVALUATION_LOOP = "_PyEval_EvalFrameDefault";
const PYTHON_FUNCTION = /^_?Py[A-Z_]/;

/** The part of the stack that a native frame takes. A signal's frame may lead to another stack, and so has none. */
function spanOf({ physical, inlined }: Frame): { start: number; end: number } | undefined {
  if (!physical?.stackPointer || !physical.cfa || physical.isSignalFrame || inlined) return undefined;
  return { start: Number(physical.stackPointer), end: Number(physical.cfa) };
}

/** By anchor, the frame that holds it. */
function hostsOf(frames: readonly Frame[]): (anchor: number | undefined) => Frame | undefined {
  const spans = frames
    .flatMap((frame) => {
      const span = spanOf(frame);
      return span ? { ...span, frame } : [];
    })
    .sort((a, b) => a.start - b.start);
  return (anchor = 0) => {
    const span = spans[countLeading(spans.length, (at) => (spans[at]?.start ?? 0) <= anchor) - 1];
    return span && anchor < span.end ? span.frame : undefined;
  };
}

/** Innermost first. */
function statesOn({ anchors }: Interpreter, frames: readonly Frame[]): PythonThread[] {
  const before = (address: number): number =>
    countLeading(anchors.length, (at) => (anchors[at]?.anchor ?? 0) < address);
  const found = frames.flatMap((frame) => {
    const span = spanOf(frame);
    return span ? anchors.slice(before(span.start), before(span.end)) : [];
  });
  return [...new Set(found.map(({ state }) => state))];
}

class PythonStacks implements LanguageRuntime {
  private readonly interpreters: Interpreter[] = [];
  private readonly examined = new Set<string>();
  /** By module, why its scripts cannot be read. */
  private readonly refusals = new Map<string, string>();
  private readonly said = new Set<string>();

  constructor(
    private readonly session: DebugInfoSession,
    private readonly threads: readonly ThreadState[],
  ) {}

  async examine(module: Module | undefined): Promise<void> {
    if (!module || this.examined.has(module.path)) return;
    this.examined.add(module.path);
    const { session } = this;
    const memory = new PythonMemory(session.target);
    const found = findPython(session.target, memory, module);
    if (!found) return;
    if ("refusal" in found) return void this.refusals.set(module.name, found.refusal);
    const process = await readProcess(session, new PythonObjects(memory, found.layout), found.runtime, this.threads);
    if (process.gap) this.sayOnce("gap", `Python's frames may be missing from some threads: ${process.gap}.`);
    const anchors = process.threads.flatMap((state) => {
      const anchor = state.frames[0]?.anchor;
      return anchor === undefined ? [] : { anchor, state };
    });
    this.interpreters.push({ process, anchors: anchors.sort((a, b) => a.anchor - b.anchor) });
  }

  async weave(thread: ThreadState, native: Stack, isTruncated: boolean): Promise<Stack> {
    // An interpreter that was linked into a library of another name shows only in the stack.
    if (this.interpreters.length === 0)
      for (const { function: name = "", physical } of native.frames)
        if (physical && PYTHON_FUNCTION.test(name)) await this.examine(this.session.moduleAt(physical.instruction));
    const refused = native.frames.find(({ module = "" }) => this.refusals.has(module))?.module;
    if (refused) this.sayOnce(refused, `Python's frames are missing for ${refused}: ${this.refusals.get(refused)}.`);
    const woven = this.interpreters.reduce((stack, one) => this.weaveOne(one, thread, stack, isTruncated), native);
    const isRunning = native.frames.some((frame) => frame.function === EVALUATION_LOOP);
    if (isRunning && !woven.python && !refused)
      this.sayOnce("gap", `Thread ${thread.tid} runs Python, but its frames were not found in the interpreter.`);
    return woven;
  }

  private weaveOne(interpreter: Interpreter, thread: ThreadState, stack: Stack, isTruncated: boolean): Stack {
    const { process } = interpreter;
    const { tid } = thread;
    const running = statesOn(interpreter, stack.frames);
    const isWhole = !isTruncated && !stack.cut && !stack.frames.some(({ guessed }) => guessed);
    const hasMoved = process.moved.has(tid);
    // A state whose anchor is not on a whole stack is run by another thread, whatever its ids say.
    const named = process
      .namedAfter(thread)
      .filter((state) => !isWhole || hasMoved || state.cut || state.frames[0]?.anchor === undefined);
    const states = [...new Set([...running, ...named])];
    if (states.length === 0) return stack;

    const hostOf = hostsOf(stack.frames);
    const hosted = new Map<Frame | undefined, Frame[]>();
    const reach = Number(stack.frames.at(-1)?.physical?.stackPointer ?? 0n);
    const show = ({ instruction, function: name, file, line }: ScriptFrame, isSure: boolean): Frame => ({
      address: BigInt(instruction),
      function: name,
      file,
      line,
      language: "python",
      guessed: !isSure || hasMoved || undefined,
    });
    for (const { frames } of states) {
      // Frames that lie within the native stack but have no host stay in order, in front of the next that has one.
      let strays: ScriptFrame[] = [];
      for (const frame of frames) {
        const host = hostOf(frame.anchor);
        if (!host) strays.push(frame);
        else {
          const list = hosted.getOrInsert(host, []);
          for (const stray of strays) list.push(show(stray, false));
          list.push(show(frame, true));
          strays = [];
        }
      }
      for (const stray of strays) {
        const isBeyond = stray.anchor !== undefined && stray.anchor >= reach;
        if (!isTruncated || !isBeyond) hosted.getOrInsert(undefined, []).push(show(stray, isBeyond));
      }
    }
    const frames = [
      ...stack.frames.flatMap((frame) => [frame, ...(hosted.get(frame) ?? [])]),
      ...(hosted.get(undefined) ?? []),
    ];

    const cut = states.find((state) => state.cut)?.cut;
    if (hasMoved)
      this.sayOnce("moved", `Thread ${tid} woke while it was read, so its Python frames may be wrong. Call again.`);
    else if (cut) this.sayOnce("cut", `The Python frames of thread ${tid} end early: ${cut}.`);
    // One that was asleep at the stop can only have taken the GIL since, unless it still sleeps.
    const holdsGil = !hasMoved && states.some((state) => process.gils.some(({ holder }) => holder === state.address));
    return { ...stack, frames, holdsGil: holdsGil || stack.holdsGil, python: { process, states } };
  }

  private sayOnce(topic: string, message: string): void {
    if (!this.said.has(topic)) this.session.call.markPartial(message);
    this.said.add(topic);
  }
}

/** Reads the scripts' frames at once, since a thread that was left asleep may wake. */
export async function findPythonStacks(
  session: DebugInfoSession,
  threads: readonly ThreadState[],
): Promise<LanguageRuntime> {
  const { symbols } = session.target;
  const stacks = new PythonStacks(session, threads);
  for (const module of [...symbols.modules().filter(isNamedAsPython), symbols.program()]) await stacks.examine(module);
  return stacks;
}
