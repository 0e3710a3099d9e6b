// What a step must know of Go: a goroutine changes threads, and its stack moves when it grows or shrinks.
import { functionsNamed } from "../../formats/go/search";
import { unlessDamaged } from "../../formats/go/tables";
import type { Target, ThreadState } from "../../targets/target";
import { walkSaved } from "./goroutines";
import { GoRuntimes, type Goroutine, holds } from "./runtime";

/** Go code on x86-64 keeps its goroutine in the register with this DWARF number. Assembly need not. */
const GOROUTINE_REGISTER = 14;
const MOST_FRAMES = 1024;
/** With the return address they fill the debug registers, which serve where the process may not be written. */
const MOST_RECOVERIES = 3;

export interface SteppedGoroutine {
  /** Of its record, which starts with the bounds of its stack. */
  readonly address: bigint;
  /** Where its stack ended when the step began. */
  readonly top: bigint;
  /** Where the functions with deferred calls go on if they recover from a panic. */
  readonly recoveries: readonly bigint[];
  /** If they are too many to list: the function that each of them calls first. */
  readonly deferReturn?: bigint;
}

/** Undefined unless the thread is on a goroutine's stack. */
export function steppedGoroutine(target: Target, { registers }: ThreadState): SteppedGoroutine | undefined {
  const { arch } = target;
  const [pc, sp] = [Number(registers[arch.pc]), Number(registers[arch.sp])];
  const likely = Number(registers[arch.dwarf.names[GOROUTINE_REGISTER] ?? ""]);
  for (const runtime of new GoRuntimes(target, () => undefined).all()) {
    const found = unlessDamaged(() => {
      if (!runtime.codeAt(pc)) return undefined;
      const isHere = ({ stack, id }: Goroutine): boolean => id > 0 && holds(stack, sp);
      const first = runtime.isGoroutine(likely) ? [runtime.goroutineAt(likely)] : [];
      const goroutine = first.find(isHere) ?? runtime.goroutines().find(isHere);
      if (!goroutine) return undefined;
      const { cursors } = walkSaved(runtime, { ...goroutine, inCall: { pc, sp }, entry: pc }, MOST_FRAMES);
      const recoveries = cursors.flatMap((cursor) => {
        const code = runtime.codeAt(cursor.pc);
        const recovery = code && runtime.tables.recoveryOf(code.function);
        return recovery ? BigInt(recovery + runtime.bias) : [];
      });
      const places = [...new Set(recoveries)];
      const areMany = places.length > MOST_RECOVERIES || cursors.length >= MOST_FRAMES;
      const [deferReturn] = areMany ? functionsNamed(runtime.tables, "runtime.deferreturn") : [];
      return {
        address: BigInt(goroutine.address),
        top: BigInt(goroutine.stack.end),
        recoveries: places.slice(0, MOST_RECOVERIES),
        deferReturn: deferReturn && BigInt(deferReturn.start + runtime.bias),
      };
    });
    if (found) return found;
  }
  return undefined;
}
