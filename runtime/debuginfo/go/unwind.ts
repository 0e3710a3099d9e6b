// From a frame of Go code to its caller, also where the runtime has switched stacks.
import { unlessDamaged } from "../../formats/go/tables";
import type { RegisterState, Registers } from "../rules";
import { type GoCode, type GoContext, type GoRuntime, holds } from "./runtime";

/** A frame, and whether it stands at an instruction rather than after a call. */
export interface GoCursor extends GoContext {
  readonly wasInterrupted?: boolean;
}

type ReadWord = (address: number) => number;

/** By DWARF number. */
const LINK_REGISTER = 30;
/** The signal handler makes it look as if the interrupted instruction had called one of these. */
const INJECTED = /^runtime\.(sigpanic|asyncPreempt|debugCallV2)$/;
/** With a link register, it also keeps that in a small frame of its own. */
const INJECTED_FRAME_BYTES = 16;
/** Where `asmcgocall` keeps the goroutine and the depth of its stack. x86-64 has had two layouts. */
const C_CALL_SLOTS = {
  linked: [[0, 8]],
  pushed: [
    [8, 0],
    [48, 40],
  ],
} as const;
/** Where `cgocallback` keeps the system stack's pointer of the callback before it. */
const OUTER_CALLBACK_AT = { linked: 16, pushed: 0 };
const ALIGNMENT_SLACK = 128;

const styleOf = ({ target }: GoRuntime): "linked" | "pushed" => (target.arch.linkRegister ? "linked" : "pushed");

export const instructionOf = ({ pc, wasInterrupted }: GoCursor): number => (wasInterrupted ? pc : pc - 1);

/** The stack pointer before the call. */
export const frameEnd = (runtime: GoRuntime, { frameSize = 0 }: GoCode, sp: number): number =>
  sp + frameSize + (styleOf(runtime) === "pushed" ? 8 : 0);

/** The caller on the same stack. */
export function callerOf(runtime: GoRuntime, code: GoCode, { sp, link }: GoContext, word: ReadWord): GoCursor {
  const end = frameEnd(runtime, code, sp);
  const wasInterrupted = INJECTED.test(code.name);
  if (styleOf(runtime) === "pushed") return { pc: word(end - 8), sp: end, wasInterrupted };
  const pc = code.frameSize ? word(sp) : (link ?? 0);
  return wasInterrupted ? { pc, sp: end + INJECTED_FRAME_BYTES, link: word(end), wasInterrupted } : { pc, sp: end };
}

interface Frame {
  readonly registers: Registers;
  readonly wasInterrupted?: boolean;
}

export interface GoStep {
  readonly cfa?: bigint;
  readonly isSignalFrame?: boolean;
  readonly caller: Frame | { readonly cut?: string };
}

/** The Go frames of one thread, which must be taken in order. */
export class GoWalk {
  /** Where the next callback from C left the system stack, once one has been passed. */
  private outerCallback: number | undefined;
  private readonly word: ReadWord = (address) =>
    Number.isSafeInteger(address) ? Number(this.state.word(BigInt(address)) ?? 0) : 0;

  constructor(private readonly state: RegisterState) {}

  /** Undefined unless the frame is of Go code. */
  step(runtime: GoRuntime | undefined, { registers, wasInterrupted = false }: Frame): GoStep | undefined {
    let cut: string | undefined;
    const step = unlessDamaged(
      () => runtime && this.stepFrom(runtime, registers, wasInterrupted),
      (why) => {
        cut = `Go's records cannot be read (${why})`;
      },
    );
    return cut ? { caller: { cut } } : step;
  }

  private stepFrom(runtime: GoRuntime, registers: Registers, wasInterrupted: boolean): GoStep | undefined {
    const { state } = this;
    const isLinked = styleOf(runtime) === "linked";
    const [pc, sp, bp] = [Number(registers[state.pc]), Number(registers[state.sp] ?? 0), registers[state.bp]];
    const here = { pc, sp, wasInterrupted, link: isLinked ? Number(registers[LINK_REGISTER] ?? 0) : undefined };
    // A handler returns to the very start of this function.
    if (runtime.codeAt(pc)?.name.startsWith("runtime.sigreturn")) return this.pastSignal(runtime, BigInt(sp));
    const code = runtime.codeAt(instructionOf(here));
    if (!code) return undefined;
    const { name, frameSize } = code;
    if (frameSize === undefined) return { caller: { cut: `it leads into the padding after ${name}` } };
    if (name !== "runtime.sigtramp" && runtime.tables.is(code.function, "outermost")) return { caller: {} };

    let own: number | undefined = sp;
    let caller: GoCursor | undefined;
    if (name === "runtime.mcall" || name === "runtime.morestack") {
      // The scheduler never returns from these, and may have let the goroutine go.
      const served = name === "runtime.morestack" ? runtime.servedAt(sp) : undefined;
      if (served?.saved.sp) caller = served.saved;
      else if (!wasInterrupted) return { caller: {} };
    }
    if (!caller && runtime.tables.is(code.function, "switchesStack")) own = this.ownFrame(runtime, code, here, bp);
    if (own === undefined) return { caller: { cut: `${name} has switched stacks, and its caller's was not found` } };
    caller ??= callerOf(runtime, code, { ...here, sp: own }, this.word);

    // Go keeps no register for its caller but the frame pointer, which C further out may need.
    const savedAt = isLinked ? own - 8 : caller.sp - 16;
    const next = registers.map((): bigint | undefined => undefined);
    next[state.bp] = frameSize > 0 ? BigInt(this.word(savedAt)) : bp;
    next[state.pc] = BigInt(caller.pc);
    next[state.sp] = BigInt(caller.sp);
    if (isLinked && caller.link) next[LINK_REGISTER] = BigInt(caller.link);
    const cfa = BigInt(frameEnd(runtime, code, own));
    return { cfa, caller: { registers: next, wasInterrupted: caller.wasInterrupted } };
  }

  private pastSignal({ target: { arch } }: GoRuntime, context: bigint): GoStep {
    const saved = arch.signalFrame?.registersAt(this.state.space, context);
    if (!saved) return { isSignalFrame: true, caller: { cut: "the registers that the signal saved cannot be read" } };
    const registers = arch.dwarf.names.map((name) => saved[name]);
    return { isSignalFrame: true, caller: { registers, wasInterrupted: true } };
  }

  /** For a function that sets the stack pointer: the one at which its frame lies. */
  private ownFrame(runtime: GoRuntime, code: GoCode, here: GoCursor, bp: bigint | undefined): number | undefined {
    const { sp } = here;
    const style = styleOf(runtime);
    const returnsToGo = (own: number | undefined): boolean =>
      own !== undefined &&
      runtime.codeAt(callerOf(runtime, code, { ...here, sp: own }, this.word).pc - 1) !== undefined;
    const unswitched = here.wasInterrupted ? [sp] : [];
    switch (code.name) {
      case "runtime.systemstack":
        return [runtime.servedAt(sp)?.saved.sp || undefined, ...unswitched].find(returnsToGo);
      case "runtime.asmcgocall": {
        const candidates = C_CALL_SLOTS[style].map(([goroutineAt, depthAt]) => {
          const [goroutine, depth] = [this.word(sp + goroutineAt), this.word(sp + depthAt)];
          if (runtime.isGoroutine(goroutine)) return runtime.goroutineAt(goroutine).stack.end - depth;
          // Called on the system stack, it only aligns that, and keeps the old pointer.
          return goroutine === 0 && depth > sp && depth <= sp + ALIGNMENT_SLACK ? depth : undefined;
        });
        return [...candidates, ...unswitched].find(returnsToGo);
      }
      case "runtime.cgocallback": {
        const goroutine = runtime.goroutines().find(({ stack, thread }) => thread !== 0 && holds(stack, sp));
        const own = goroutine && (this.outerCallback ?? runtime.systemOf(goroutine).saved.sp);
        // Its twin on the goroutine's stack leads on to the Go that called C, though past the C.
        if (own === undefined || !returnsToGo(own)) return sp;
        this.outerCallback = this.word(own + OUTER_CALLBACK_AT[style]);
        return own;
      }
      default: {
        const { frameSize = 0 } = code;
        const byPointer = bp && frameSize > 0 ? Number(bp) + 8 - (style === "pushed" ? frameSize : 0) : undefined;
        return [byPointer, ...unswitched].find(returnsToGo);
      }
    }
  }
}
