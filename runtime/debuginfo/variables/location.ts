// Evaluates DWARF locations. It knows a frame only as a `Machine`, so it also runs where there is no reader.
import { type Contents, contentsOf, MissingValue, type Program, TypedObject } from "../../memory/object";
import type { Type } from "../../memory/types";
import { littleEndian, viewOf } from "../../memory/values";
import { type Location, OP, type StackType, type Step } from "../records";

/** A frame, as a location sees it. Whatever is not known throws `MissingValue`. */
export interface Machine {
  readonly program: Program;
  /** What to add to a linked address. */
  readonly bias: bigint;
  /** By DWARF number. */
  register(number: number): bigint;
  cfa(): bigint;
  frameBase(): bigint;
  threadLocal(offset: bigint): bigint;
  /** What the caller passed in a register, or for a parameter that the function no longer takes. */
  entryValue(wanted: { readonly register: number } | { readonly parameter: number }): bigint;
}

export const OPTIMISED_OUT = "optimised out";
const unsupported = (): MissingValue => new MissingValue("its location cannot be decoded");
const MOST_STEPS = 10_000;
/** No register is wider. */
const VALUE_BYTES = 64;
const MOST_PIECE_BYTES = 1 << 14;

function bytesOf(value: bigint, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  for (let [at, rest] = [0, value]; at < length && rest !== 0n; at++, rest >>= 8n) bytes[at] = Number(rest & 0xffn);
  return bytes;
}

/** Without a type it is as wide as an address. A float is kept as its bits. */
interface Operand {
  readonly bits: bigint;
  readonly type?: StackType;
}

const scratch = viewOf(new Uint8Array(8));

function floatOf({ bits, type }: Operand): number {
  if (type?.size !== 4 && type?.size !== 8) throw unsupported();
  scratch.setBigUint64(0, bits, true);
  return type.size === 4 ? scratch.getFloat32(0, true) : scratch.getFloat64(0, true);
}

function fromFloat(value: number, type: StackType): Operand {
  if (type.size === 4) scratch.setFloat32(0, value, true);
  else if (type.size === 8) scratch.setFloat64(0, value, true);
  else throw unsupported();
  return { bits: BigInt.asUintN(8 * type.size, scratch.getBigUint64(0, true)), type };
}

const COMPARISONS: Readonly<Record<number, (a: bigint | number, b: bigint | number) => boolean>> = {
  [OP.equal]: (a, b) => a === b,
  [OP.unequal]: (a, b) => a !== b,
  [OP.atLeast]: (a, b) => a >= b,
  [OP.above]: (a, b) => a > b,
  [OP.atMost]: (a, b) => a <= b,
  [OP.below]: (a, b) => a < b,
};

const FLOAT_OPERATORS: Readonly<Record<number, (a: number, b: number) => number>> = {
  [OP.plus]: (a, b) => a + b,
  [OP.minus]: (a, b) => a - b,
  [OP.times]: (a, b) => a * b,
  [OP.divide]: (a, b) => a / b,
};

type Place =
  | { readonly kind: "memory"; readonly address: bigint }
  | { readonly kind: "bytes"; readonly bytes: Uint8Array }
  | { readonly kind: "implicit"; readonly target: Location; readonly offset: bigint };

class Evaluation {
  private readonly stack: Operand[] = [];
  private readonly wordBits: number;

  constructor(private readonly machine: Machine) {
    this.wordBits = machine.program.addressBits;
  }

  /** Runs the steps of one piece. Branches count from the start of the whole location. */
  place(steps: Location, start = 0, end = steps.length): Place {
    if (start === end) throw new MissingValue(OPTIMISED_OUT);
    for (let [at, count] = [start, 0]; at < end; count++) {
      const step = steps[at++];
      if (!step || count > MOST_STEPS) throw unsupported();
      const { code, first, second, bytes, inner = [] } = step;
      if (code === OP.register || code === OP.implicitValue || code === OP.implicitPointer || code === OP.stackValue) {
        if (at !== end) throw unsupported();
        if (code === OP.implicitPointer) return { kind: "implicit", target: inner, offset: second };
        if (code === OP.register)
          return { kind: "bytes", bytes: bytesOf(this.machine.register(Number(first)), VALUE_BYTES) };
        return { kind: "bytes", bytes: bytes ?? this.topAsBytes() };
      }
      if (code === OP.skip || (code === OP.branch && this.pop().bits !== 0n)) at = Number(first);
      // Some compilers give a thread-local's offset as an address, which is then not to be moved.
      else if (code === OP.address)
        this.stack.push(this.operand(steps[at]?.code === OP.threadLocal ? first : first + this.machine.bias));
      else if (code !== OP.branch) {
        const pushed = this.apply(step);
        if (Array.isArray(pushed)) this.stack.push(...pushed);
        else this.stack.push(pushed);
      }
    }
    return { kind: "memory", address: this.pop().bits };
  }

  private topAsBytes(): Uint8Array {
    const top = this.pop();
    return bytesOf(top.bits, this.widthOf(top.type) / 8);
  }

  /** What an operation pushes, having popped its operands. */
  private apply({ code, first, second, bytes, type, inner = [] }: Step): Operand | Operand[] {
    const { machine, stack } = this;
    const read = (size: number): bigint => littleEndian(machine.program.read(this.pop().bits, size));
    switch (code) {
      case OP.nop:
        return [];
      case OP.constant:
        return this.operand(first);
      case OP.baseRegister:
        return this.operand(machine.register(Number(first)) + second);
      case OP.typedRegister:
        return this.operand(machine.register(Number(first)), type);
      case OP.typedConstant:
        if (!bytes) throw unsupported();
        return this.operand(littleEndian(bytes), type);
      case OP.frameBase:
        return this.operand(machine.frameBase() + first);
      case OP.frameAddress:
        return this.operand(machine.cfa());
      case OP.threadLocal:
        return this.operand(machine.threadLocal(this.pop().bits));
      case OP.deref:
        return this.operand(read(this.wordBits / 8));
      case OP.derefSize:
      case OP.typedDeref:
        return this.operand(read(Number(first)), type);
      case OP.entryValue: {
        const [only, more] = inner;
        if (more || (only?.code !== OP.register && only?.code !== OP.typedRegister))
          throw new MissingValue(OPTIMISED_OUT);
        return this.operand(machine.entryValue({ register: Number(only.first) }), only.type);
      }
      case OP.parameterValue:
        return this.operand(machine.entryValue({ parameter: Number(first) }));
      case OP.variableValue: {
        const size = type?.size ?? this.wordBits / 8;
        return this.operand(
          objectAt(inner, { kind: "integer", name: "", size, signed: type?.kind === "signed" }, machine).integer(),
        );
      }
      case OP.dup:
      case OP.over:
      case OP.pick: {
        const picked = stack.at(-1 - (code === OP.pick ? Number(first) : code === OP.over ? 1 : 0));
        if (!picked) throw unsupported();
        return picked;
      }
      case OP.drop:
        this.pop();
        return [];
      case OP.swap:
        return [this.pop(), this.pop()];
      case OP.rotate: {
        const [top, middle, bottom] = [this.pop(), this.pop(), this.pop()];
        return [top, bottom, middle];
      }
      case OP.reinterpret:
        return this.operand(this.pop().bits, type);
      case OP.convert:
        return this.convert(this.pop(), type);
      case OP.plusConstant:
      case OP.not:
      case OP.negate:
      case OP.abs:
        return this.unary(code, this.pop(), first);
      default: {
        const right = this.pop();
        return this.binary(code, this.pop(), right);
      }
    }
  }

  private convert(operand: Operand, type: StackType | undefined): Operand {
    const isFloat = operand.type?.kind === "float";
    const value = isFloat ? floatOf(operand) : operand.type ? this.numberOf(operand) : operand.bits;
    if (type?.kind === "float") return fromFloat(Number(value), type);
    if (typeof value === "bigint") return this.operand(value, type);
    if (Number.isFinite(value)) return this.operand(BigInt(Math.trunc(value)), type);
    throw unsupported();
  }

  private unary(code: number, operand: Operand, constant: bigint): Operand {
    const { bits, type } = operand;
    if (type?.kind === "float") {
      if (code !== OP.negate && code !== OP.abs) throw unsupported();
      return fromFloat(code === OP.abs ? Math.abs(floatOf(operand)) : -floatOf(operand), type);
    }
    if (code === OP.plusConstant) return this.operand(bits + constant, type);
    if (code === OP.not) return this.operand(~bits, type);
    return this.operand(code === OP.negate || this.numberOf(operand) < 0n ? -bits : bits, type);
  }

  private binary(code: number, left: Operand, right: Operand): Operand {
    const { type } = left;
    const compare = COMPARISONS[code];
    if (type?.kind === "float") {
      const operator = FLOAT_OPERATORS[code];
      if (compare) return this.operand(BigInt(compare(floatOf(left), floatOf(right))));
      if (operator) return fromFloat(operator(floatOf(left), floatOf(right)), type);
      throw unsupported();
    }
    if (compare) return this.operand(BigInt(compare(this.numberOf(left), this.numberOf(right))));
    return this.operand(this.arithmetic(code, left, right), type);
  }

  private arithmetic(code: number, left: Operand, right: Operand): bigint {
    const [a, b] = [left.bits, right.bits];
    const width = this.widthOf(left.type);
    const shift = b < width ? b : BigInt(width);
    if ((code === OP.divide || code === OP.modulo) && b === 0n) throw new MissingValue(OPTIMISED_OUT);
    switch (code) {
      case OP.and:
        return a & b;
      case OP.or:
        return a | b;
      case OP.xor:
        return a ^ b;
      case OP.plus:
        return a + b;
      case OP.minus:
        return a - b;
      case OP.times:
        return a * b;
      case OP.divide:
        return this.numberOf(left) / this.numberOf(right);
      case OP.modulo:
        return left.type ? this.numberOf(left) % this.numberOf(right) : a % b;
      case OP.shiftLeft:
        return a << shift;
      case OP.shiftRight:
        return a >> shift;
      case OP.shiftRightSigned:
        return BigInt.asIntN(width, a) >> shift;
      default:
        throw unsupported();
    }
  }

  private widthOf(type: StackType | undefined): number {
    return type ? 8 * type.size : this.wordBits;
  }

  private numberOf({ bits, type }: Operand): bigint {
    return type?.kind === "unsigned" ? bits : BigInt.asIntN(this.widthOf(type), bits);
  }

  private operand(value: bigint, type?: StackType): Operand {
    return { bits: BigInt.asUintN(this.widthOf(type), value), type };
  }

  private pop(): Operand {
    const top = this.stack.pop();
    if (!top) throw unsupported();
    return top;
  }
}

/** What an expression computes; or for a register, as a frame base may be, what that holds. */
export function compute(expression: Location, machine: Machine): bigint {
  const place = new Evaluation(machine).place(expression);
  if (place.kind === "implicit") throw unsupported();
  return place.kind === "memory" ? place.address : littleEndian(place.bytes);
}

/** Positions count bits. */
interface Piece {
  readonly start: number;
  readonly size: number;
  /** Into its place. */
  readonly offset: number;
  place(): Place;
}

function piecesOf(location: Location, machine: Machine): Piece[] {
  const pieces: Piece[] = [];
  let [from, start] = [0, 0];
  for (const [index, { code, first, second }] of location.entries()) {
    if (code !== OP.piece && code !== OP.bitPiece) continue;
    const [firstStep, size] = [from, Number(code === OP.piece ? 8n * first : first)];
    const place = (): Place => new Evaluation(machine).place(location, firstStep, index);
    pieces.push({ start, size, offset: code === OP.piece ? 0 : Number(second), place });
    [from, start] = [index + 1, start + size];
  }
  return pieces;
}

function assembled(pieces: readonly Piece[], machine: Machine): Contents {
  const bitsOf = (piece: Piece, from: number, to: number): bigint => {
    const place = piece.place();
    if (place.kind === "implicit") throw new MissingValue("the pointer was optimised out");
    const first = from - piece.start + piece.offset;
    const [at, length] = [Math.floor(first / 8), Math.ceil(((first % 8) + to - from) / 8)];
    const bytes =
      place.kind === "memory"
        ? machine.program.read(place.address + BigInt(at), length)
        : contentsOf(place.bytes).read(at, length);
    return BigInt.asUintN(to - from, littleEndian(bytes) >> BigInt(first % 8));
  };
  return {
    read(offset, length, bits): Uint8Array {
      if (offset < 0 || length > MOST_PIECE_BYTES) throw new MissingValue("outside the value");
      let from = 8 * offset + (bits?.shift ?? 0);
      const end = bits ? from + bits.size : 8 * (offset + length);
      let value = 0n;
      for (const piece of pieces) {
        const to = Math.min(end, piece.start + piece.size);
        if (to <= from) continue;
        value |= bitsOf(piece, from, to) << BigInt(from - 8 * offset);
        from = to;
      }
      if (from < end) throw new MissingValue(OPTIMISED_OUT);
      return bytesOf(value, length);
    },
    pointee(offset, type): TypedObject | undefined {
      const place = pieces.find(({ start }) => start === 8 * offset)?.place();
      return place?.kind === "implicit" ? objectAt(place.target, type(), machine).at(place.offset, type()) : undefined;
    },
  };
}

/** Throws `MissingValue` or `UnreadableMemory` if no part of it can be found. A piece that is lost throws when read. */
export function objectAt(location: Location, type: Type, machine: Machine): TypedObject {
  const { program } = machine;
  if (location.length === 0) return program.missing(type, OPTIMISED_OUT);
  const pieces = piecesOf(location, machine);
  if (pieces.length === 0) {
    const place = new Evaluation(machine).place(location);
    if (place.kind === "memory") return new TypedObject(program, type, place.address);
    if (place.kind === "bytes" && place.bytes.length >= type.size) return program.constant(type, place.bytes);
    pieces.push({
      start: 0,
      size: 8 * (place.kind === "bytes" ? place.bytes.length : type.size),
      offset: 0,
      place: () => place,
    });
  }
  return new TypedObject(program, type, 0n, undefined, assembled(pieces, machine));
}
