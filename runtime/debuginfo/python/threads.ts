// The interpreters' threads, their frames, and the GIL.
import { limits } from "../../../generated/limits";
import { THREAD } from "./layout";
import { damaged, ifReadable, Unreadable } from "./memory";
import type { PythonObjects, ScriptPlace } from "./objects";

export interface ScriptFrame extends ScriptPlace {
  readonly address: number;
  /** An address on the C stack, within the native frame that runs it. */
  anchor?: number;
}

/** A `PyThreadState`. A thread has one for each interpreter that it has entered. */
export interface PythonThread {
  readonly address: number;
  /** Its `pthread_t`. Both ids may be those of the thread that made the state, and not of the one that runs it. */
  readonly threadId: number;
  readonly nativeId?: number;
  readonly frames: readonly ScriptFrame[];
  /** Why its frames end early. */
  readonly cut?: string;
}

export interface Gil {
  readonly address: number;
  /** The address of a thread state. */
  readonly holder?: number;
}

/** With its mutexes and condition variables, on the architecture where those are largest. */
export const GIL_BYTES = 232;
/** From 3.12, a frame with this owner or a later one lies on the C stack, and marks a call of the evaluation loop. */
const OWNED_BY_C_STACK = 3;

export class Interpreters {
  private framesLeft: number = limits.python_frames;

  constructor(
    readonly objects: PythonObjects,
    private readonly runtime: number,
  ) {}

  /** `gap` says why some may be missing. */
  list(): { states: number[]; gils: Gil[]; gap?: string } {
    const { memory, layout } = this.objects;
    const [states, gils] = [[] as number[], new Set<number>()];
    const gap = whyUnreadable(() => {
      const first = memory.word(this.runtime + layout.runtime.interpreters);
      for (const interpreter of this.chain("interpreter", first, layout.interpreter.next)) {
        const { threads, gil } = layout.interpreter;
        gils.add(gil === undefined ? this.runtime + (layout.runtime.gil ?? 0) : memory.word(interpreter + gil));
        for (const state of this.chain("thread state", memory.word(interpreter + threads), THREAD.next)) {
          if (memory.word(state + THREAD.interpreter) !== interpreter) throw damaged("thread state", state);
          if (states.push(state) > limits.python_threads)
            throw new Unreadable("they are over the python_threads limit");
        }
      }
    });
    return { states, gils: [...gils].filter(Boolean).map((address) => this.gilAt(address)), gap };
  }

  thread(address: number): PythonThread {
    const { memory, layout } = this.objects;
    const { threadId, nativeId } = layout.thread;
    const frames: ScriptFrame[] = [];
    const cut = whyUnreadable(() => this.readFrames(address, frames));
    return {
      address,
      threadId: ifReadable(() => memory.word(address + threadId)) ?? 0,
      nativeId: nativeId === undefined ? undefined : ifReadable(() => memory.word(address + nativeId)),
      frames,
      cut,
    };
  }

  private gilAt(address: number): Gil {
    const { memory, layout } = this.objects;
    // A free-threaded build has a switch for the GIL in front, and leaves it unlocked while that is off.
    const lastHolder = address + (layout.isFreeThreaded ? 16 : 8);
    const holder = ifReadable(() => (memory.int(lastHolder + 8) === 1 ? memory.word(lastHolder) : undefined));
    return { address, holder };
  }

  private *chain(what: string, first: number, next: number, last = 0): Generator<number> {
    const seen = new Set<number>();
    for (let address = first; address !== 0 && address !== last; address = this.objects.memory.word(address + next)) {
      if (seen.has(address) || address % 8 !== 0) throw damaged(what, address);
      if (--this.framesLeft < 0) throw new Unreadable("all threads together are over the python_frames limit");
      seen.add(address);
      yield address;
    }
  }

  private readFrames(state: number, frames: ScriptFrame[]): void {
    const { memory, layout } = this.objects;
    const { thread, cframe, frame: fields } = layout;
    const current = thread.cframe === undefined ? 0 : memory.word(state + thread.cframe);
    const first = memory.word(thread.frame === undefined ? current + (cframe?.frame ?? 0) : state + thread.frame);
    const hasEntryFrames = layout.minor >= 12;
    const cframes =
      cframe && !hasEntryFrames ? [...this.chain("C frame", current, cframe.previous, state + cframe.root)] : [];
    let [unanchored, calls, isFull] = [0, 0, false];
    for (const address of this.chain("frame", first, fields.previous)) {
      if (hasEntryFrames && memory.byte(address + (fields.owner ?? 0)) >= OWNED_BY_C_STACK) {
        for (const frame of frames.slice(unanchored)) frame.anchor = address;
        unanchored = frames.length;
        if (isFull) break;
        continue;
      }
      // In 3.10 each frame has a call of its own. In 3.11 a call records the innermost of its frames.
      const next = cframes[calls];
      if (next && (cframe?.frame === undefined || memory.word(next + cframe.frame) === address)) calls++;
      isFull = frames.length >= limits.python_named_frames;
      if (isFull && !hasEntryFrames) break;
      const place = isFull ? undefined : this.objects.placeOf(address);
      if (place) frames.push({ ...place, address, anchor: cframes[calls - 1] });
    }
  }
}

function whyUnreadable(read: () => void): string | undefined {
  try {
    read();
    return undefined;
  } catch (error) {
    if (error instanceof Unreadable) return error.message;
    throw error;
  }
}
