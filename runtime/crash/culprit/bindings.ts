// A variable's DWARF location as a term, so that it can be compared with what instructions compute.
import { type Location, OP } from "../../debuginfo/records";
import { littleEndian } from "../../memory/values";
import { constantTerm, isConstant, plus, type State, type Term } from "./terms";

interface FrameContext {
  readonly registerNames: readonly string[];
  readonly state: State;
  /** At the function's start. */
  readonly entry?: State;
  readonly frameBase: Location;
  readonly cfa?: bigint;
  readonly bias: bigint;
}

/** A variable, or the part of it from `offset` on. `term` is its address if it is in memory, and else its value. */
export interface Piece {
  readonly offset: number;
  readonly size?: number;
  readonly term: Term;
  readonly isInMemory: boolean;
}

const ZERO = constantTerm(0n);

function combine(code: number, left: Term, right: Term): Term | undefined {
  if (code === OP.plus || code === OP.minus) return plus(left, right, code === OP.plus ? 1n : -1n);
  if (!isConstant(right)) return undefined;
  if (code === OP.times) return plus(ZERO, left, right.constant);
  return code === OP.shiftLeft ? plus(ZERO, left, 1n << (right.constant & 63n)) : undefined;
}

/** Nothing unless it is a sum of registers and constants. */
function evaluate(location: Location, context: FrameContext): Omit<Piece, "offset"> | undefined {
  const stack: Term[] = [];
  let isInMemory = true;
  for (const { code, first, second, bytes, inner } of location) {
    const offsetBy = (term: Term | undefined, by: bigint): Term | undefined => term && plus(term, constantTerm(by));
    const register = (): Term | undefined => context.state.get(context.registerNames[Number(first)] ?? "");
    const { cfa, entry, frameBase } = context;
    let next: Term | undefined;
    if (code === OP.register || code === OP.stackValue || code === OP.implicitValue) isInMemory = false;
    if (code === OP.stackValue) continue;
    if (code === OP.register) next = register();
    else if (code === OP.baseRegister) next = offsetBy(register(), second);
    else if (code === OP.constant) next = constantTerm(first);
    else if (code === OP.address) next = constantTerm(first + context.bias);
    else if (code === OP.implicitValue) next = bytes && constantTerm(littleEndian(bytes.subarray(0, 8)));
    else if (code === OP.frameAddress) next = cfa === undefined ? undefined : constantTerm(cfa);
    else if (code === OP.frameBase) next = offsetBy(evaluate(frameBase, { ...context, frameBase: [] })?.term, first);
    else if (code === OP.entryValue) next = entry && inner && evaluate(inner, { ...context, state: entry })?.term;
    else if (code === OP.plusConstant) next = offsetBy(stack.pop(), first);
    else {
      const [right, left] = [stack.pop(), stack.pop()];
      next = left && right && combine(code, left, right);
    }
    if (!next) return undefined;
    stack.push(next);
  }
  const term = stack.pop();
  return term && { term, isInMemory };
}

export function piecesOf(location: Location, context: FrameContext): Piece[] {
  if (location.some(({ code }) => code === OP.bitPiece)) return [];
  const pieces: Piece[] = [];
  let [start, offset] = [0, 0];
  const add = (end: number, size?: number): void => {
    const found = evaluate(location.slice(start, end), context);
    if (found) pieces.push({ ...found, offset, size });
    [start, offset] = [end + 1, offset + (size ?? 0)];
  };
  for (const [at, { code, first }] of location.entries()) if (code === OP.piece) add(at, Number(first));
  add(location.length);
  return pieces;
}
