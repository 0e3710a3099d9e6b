// Expressions in a frame of a stopped target.
import { MissingValue, type TypedObject, UnreadableMemory } from "../../memory/object";
import { spell } from "../../memory/types";
import { didYouMean, type ToolError } from "../../support/errors";
import { addressOf } from "../../symbols/symbols";
import { Evaluator, type Value } from "../expression/evaluate";
import { type Expression, parseExpression } from "../expression/parse";
import { isTypeIn, type Scope } from "../expression/scope";
import type { FrameScope } from "./scope";

function scopeOfFrame(frame: FrameScope): Scope {
  const { arch, symbols } = frame.debug.target;
  const own = frame.variables();
  return {
    program: frame.program,
    language: frame.language,
    local: (name) => (own.some((one) => one.name === name) ? frame.find(name)?.object() : undefined),
    global: (name) => frame.find(name)?.object(),
    type: (name) => frame.findType(name),
    namesType: (name) => frame.debug.namesType(name, frame.viewpoint),
    symbol: (name) => addressOf(symbols, name),
    register(written): bigint | undefined {
      const name = { pc: arch.pc, sp: arch.sp }[written] ?? written;
      const number = arch.dwarf.names.indexOf(name);
      if (number < 0) return undefined;
      if (frame.machine) return frame.machine.register(number);
      const { physical } = frame.frame;
      const isKept =
        physical?.instruction === physical?.address || [arch.pc, arch.sp, ...arch.calleeSaved].includes(name);
      const value = isKept && !physical?.isGuessed ? physical?.registers[number] : undefined;
      if (value === undefined) throw new MissingValue(`${name} is not known in this frame`);
      return value;
    },
    blindSpot: (): ToolError | undefined => frame.lack(),
    hint: (name) =>
      didYouMean(
        name,
        own.map((one) => one.name),
      ),
  };
}

/** Call it inside `settle`. */
export function evaluateIn(
  frame: FrameScope,
  text: string,
): { expression: Expression; value: Value; object: TypedObject } {
  const scope = scopeOfFrame(frame);
  const expression = parseExpression(text, isTypeIn(scope));
  const evaluator = new Evaluator(scope);
  const value = evaluator.value(expression);
  return { expression, value, object: evaluator.objectOf(value) };
}

/** The type of an expression that has no value, as far as it can be told without one. */
export function typeIn(frame: FrameScope, text: string): string {
  const scope = scopeOfFrame(frame);
  const evaluator = new Evaluator(scope, { onContainer: () => undefined });
  try {
    return evaluator.attempt(() => spell(evaluator.value(parseExpression(text, isTypeIn(scope))).type)) ?? "unknown";
  } catch (error) {
    if (error instanceof MissingValue || error instanceof UnreadableMemory) return "unknown";
    throw error;
  }
}
