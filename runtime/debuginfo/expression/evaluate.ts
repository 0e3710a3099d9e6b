// Evaluates an expression by reading memory and registers. It never runs or changes the target.
import { limits } from "../../../generated/limits";
import { dereferenceContainer } from "../../memory/containers/access";
import { containerOf } from "../../memory/containers/containers";
import { TypedObject } from "../../memory/object";
import { MAX_NESTING, spell, type Type, VOID } from "../../memory/types";
import { viewOf } from "../../memory/values";
import { invalidArgument } from "../../support/errors";
import {
  type Arithmetic,
  BOOL,
  baseType,
  bytesOf,
  CHAR,
  COMPARISONS,
  calculate,
  commonType,
  compare,
  convert,
  DOUBLE,
  EvaluationFault,
  FLOAT,
  INT,
  integerOf,
  isComparison,
  isScalar,
  isTrue,
  literal,
  pointer,
  promoted,
  refuseWideFloat,
  type Scalar,
  untypedResult,
  word,
} from "./arithmetic";
import {
  addressOf,
  arrayOf,
  heldMember,
  heldScalar,
  isRecord,
  itemOf,
  lengthOf,
  mayHoldMore,
  mismatch,
  noMember,
  plainMember,
  pointee,
  pointerArithmetic,
  related,
  repeated,
  sizeOf,
  sliceOf,
  textOf,
  unitOf,
} from "./objects";
import type { Expression } from "./parse";
import { dottedName, refuseName, resolveType, type Scope } from "./scope";

export type Value = TypedObject | Scalar;
type Node<Kind extends Expression["kind"]> = Extract<Expression, { kind: Kind }>;

/** A check has met a value whose type only the data can tell. */
class Undetermined extends Error {}

export interface Options {
  /** The expression uses no types, so an address is a plain number and adding to it counts bytes. */
  readonly countsBytes?: boolean;
  /** Only names and types are checked, in every branch. It is told of each object whose contents will matter. */
  readonly onContainer?: (object: TypedObject) => void;
}

export class Evaluator {
  private readonly pointerSize: number;
  private readonly isCheck: boolean;
  /** Inside `sizeof`, nothing need be readable. */
  private isUnevaluated: boolean;

  constructor(
    private readonly scope: Scope,
    private readonly options: Options = {},
  ) {
    this.pointerSize = scope.program.addressBits / 8;
    this.isCheck = options.onContainer !== undefined;
    this.isUnevaluated = this.isCheck;
  }

  /** In a check, undefined if only the data can tell. */
  attempt<Result>(find: () => Result): Result | undefined {
    try {
      return find();
    } catch (error) {
      if (error instanceof Undetermined) return undefined;
      throw error;
    }
  }

  holds(expression: Expression): boolean {
    return this.attempt(() => isTrue(this.scalar(this.value(expression)).value)) ?? true;
  }

  object(expression: Expression): TypedObject {
    return this.objectOf(this.value(expression));
  }

  objectOf(value: Value): TypedObject {
    return value instanceof TypedObject ? value : this.scope.program.constant(value.type, bytesOf(value));
  }

  /** A reference gives what it refers to. */
  value(expression: Expression): Value {
    const value = this.compute(expression);
    const isReference = value.type.kind === "pointer" && value.type.isReference && value.type.language !== "rust";
    return isReference ? this.follow(value) : value;
  }

  scalar(value: Value): Scalar {
    if (!(value instanceof TypedObject)) return value;
    const { type } = value;
    if (type.kind === "array") return this.pointerAt(value.item(0));
    if (type.kind === "opaque" && type.isFunction) return this.pointerAt(value);
    if (!isScalar(type)) {
      const held = isRecord(type) ? this.inContainer(value, () => heldScalar(value, this.pointerSize)) : undefined;
      if (held) return this.scalar(held);
      throw mismatch(type, "is no number or pointer");
    }
    refuseWideFloat(type);
    // A bit field counts as an int if one can hold it, even an unsigned one.
    if (type.kind === "integer" && type.size >= INT.size && value.bits && value.bits.size < INT.size * 8)
      return { type: INT, value: this.isUnevaluated ? 1n : value.integer() };
    if (this.isUnevaluated) return { type, value: type.kind === "float" ? 1 : 1n };
    if (type.kind !== "float") return { type, value: value.integer() };
    const view = viewOf(value.read(0, type.size));
    return { type, value: type.size === 4 ? view.getFloat32(0, true) : view.getFloat64(0, true) };
  }

  /** The operand of a read. A global stands for its address there, and arithmetic counts bytes. */
  address(expression: Expression): bigint {
    if (expression.kind === "binary") {
      const { operator, left, right } = expression;
      const isArithmetic = !isComparison(operator) && operator !== "&&" && operator !== "||" && operator !== "@";
      if (isArithmetic)
        return integerOf(this.arithmetic(operator, word(this.address(left)), word(this.address(right))));
    }
    const symbol = this.symbolFor(
      expression.kind === "unary" && expression.operator === "&" ? expression.operand : expression,
    );
    if (symbol !== undefined) return symbol;
    const value = this.value(expression);
    const isGlobal =
      expression.kind === "name" && !this.scope.local(expression.name) && !this.ownMember(expression.name);
    const isPlace = value instanceof TypedObject && (isRecord(value.type) || (isGlobal && !value.contents));
    return integerOf(isPlace ? this.pointerAt(value) : this.scalar(value));
  }

  private compute(expression: Expression): Value {
    const { program } = this.scope;
    switch (expression.kind) {
      case "integer": {
        const { value, type, isDecimal } = expression;
        const known = type && baseType(type, this.pointerSize);
        return known ? convert({ type: known, value }, known) : literal(value, isDecimal);
      }
      case "float":
        return convert({ type: DOUBLE, value: expression.value }, expression.isSingle ? FLOAT : DOUBLE);
      case "text":
        return program.constant(arrayOf(CHAR, expression.bytes.length + 1), Uint8Array.of(...expression.bytes, 0));
      case "name": {
        const symbol = this.options.countsBytes ? this.symbolFor(expression) : undefined;
        return symbol === undefined
          ? (this.named(expression) ?? refuseName(expression.name, this.scope))
          : word(symbol);
      }
      case "register": {
        const value = this.scope.register(expression.name);
        const isAddress = !this.scope.reserved && /^(pc|sp|[re](ip|sp|bp))$/.test(expression.name);
        if (value !== undefined) return isAddress ? pointer(VOID, value, this.pointerSize) : word(value);
        throw invalidArgument(`$${expression.name} is no register`, "Write a variable without the $");
      }
      case "read": {
        const type = baseType(expression.type === "ptr" ? "usize" : expression.type, this.pointerSize) ?? VOID;
        const read = this.scalar(new TypedObject(program, type, this.address(expression.operand)));
        return type.kind === "float" ? read : word(integerOf(read));
      }
      case "unary":
        return this.unary(expression);
      case "binary":
        return this.binary(expression);
      case "choice":
        return this.choice(expression);
      case "member":
        return this.member(expression);
      case "length": {
        const object = this.container(expression.operand);
        return literal(BigInt(this.inContainer(object, () => lengthOf(object))));
      }
      case "index": {
        const [object, { index }] = [this.container(expression.operand), expression];
        const key = this.attempt(() => this.key(index)) ?? 0n;
        if (isRecord(object.type)) return this.inContainer(object, () => itemOf(object, key));
        return this.isUnevaluated && object.type.kind !== "integer" && typeof key === "bigint"
          ? this.follow(object)
          : itemOf(object, key);
      }
      case "slice": {
        const object = this.container(expression.operand);
        const [from = 0n, to] = [expression.from, expression.to].map(
          (end) => end && integerOf(this.scalar(this.value(end))),
        );
        if (this.isCheck && !isRecord(object.type)) return repeated(this.follow(object), 1n);
        return this.inContainer(object, () => sliceOf(object, from, to));
      }
      case "cast":
        return this.cast(expression);
      case "sizeof":
        return this.size(this.unevaluated(() => this.value(expression.operand)).type);
      case "sizeof type":
        return this.size(resolveType(expression.type, this.scope));
    }
  }

  private named({ name, isQuoted }: Node<"name">): Value | undefined {
    const { scope } = this;
    const register = (): Scalar | undefined => {
      const value = isQuoted ? undefined : scope.register(name);
      return value === undefined ? undefined : word(value);
    };
    if (!isQuoted && scope.reserved?.has(name)) return register();
    const near = scope.local(name) ?? this.ownMember(name);
    if (near) return near;
    if (name === "true" || name === "false") return { type: BOOL, value: BigInt(name === "true") };
    if (name === "NULL" || name === "nullptr") return pointer(VOID, 0n, this.pointerSize);
    return scope.global(name) ?? register();
  }

  private ownMember(name: string): TypedObject | undefined {
    const self = this.scope.language === "c++" ? this.scope.local("this") : undefined;
    if (self?.type.kind !== "pointer") return undefined;
    // `this` may be optimised out, which matters only if the name is its member.
    const type = self.type.target();
    const hasIt = (within: Type, depth: number): boolean =>
      self.program.findMember(within, name) !== undefined ||
      (depth < MAX_NESTING &&
        "bases" in within &&
        (within.bases?.() ?? []).some((base) => hasIt(base.type(), depth + 1)));
    return hasIt(type, 0) ? this.follow(self).member(name) : undefined;
  }

  /** The address of the symbol that an expression spells, unless the function has a variable of that name. */
  private symbolFor(expression: Expression): bigint | undefined {
    const name = dottedName(expression);
    if (name === undefined) return undefined;
    const isQuoted = expression.kind === "name" && expression.isQuoted;
    if ((!isQuoted && this.scope.reserved?.has(name)) || this.scope.local(name) || this.ownMember(name))
      return undefined;
    return this.scope.symbol(name);
  }

  private unary({ operator, operand }: Node<"unary">): Value {
    if (operator === "&") return this.reference(operand);
    if (operator === "*") return this.follow(this.value(operand));
    const scalar = this.scalar(this.value(operand));
    const { value, untyped } = scalar;
    if (operator === "!") return this.truth(!isTrue(value), scalar);
    if (scalar.type.kind === "pointer") throw mismatch(scalar.type, `cannot take ${operator}`);
    const result = operator === "~" ? ~integerOf(scalar) : operator === "-" ? -value : value;
    if (untyped) return untypedResult(BigInt(result), scalar);
    return convert({ type: scalar.type, value: result }, promoted(scalar.type));
  }

  private reference(operand: Expression): Scalar {
    const { countsBytes } = this.options;
    const isBare = operand.kind === "name";
    let symbol = countsBytes || !isBare ? this.symbolFor(operand) : undefined;
    if (symbol !== undefined) return word(symbol);
    const value = isBare ? this.named({ ...operand, isQuoted: true }) : undefined;
    symbol = isBare && !value ? this.scope.symbol(operand.name) : undefined;
    if (symbol !== undefined) return pointer(VOID, symbol, this.pointerSize);
    const address = this.pointerAt(this.object(isBare ? { ...operand, isQuoted: true } : operand));
    return countsBytes ? word(integerOf(address)) : address;
  }

  private pointerAt(object: TypedObject): Scalar {
    return pointer(object.type, this.isUnevaluated && !object.bits ? 1n : addressOf(object), this.pointerSize);
  }

  private follow(value: Value): TypedObject {
    const object = this.objectOf(value);
    const { type } = object;
    if (this.isUnevaluated && type.kind === "pointer") return new TypedObject(object.program, type.target(), 0n);
    return isRecord(type) ? this.inContainer(object, () => pointee(object)) : pointee(object);
  }

  private binary({ operator, left, right }: Node<"binary">): Value {
    if (operator === "&&" || operator === "||") {
      const first = this.holds(left);
      const isSettled = first === (operator === "||") && !this.isCheck;
      const holds = isSettled ? first : this.holds(right);
      return this.options.countsBytes ? literal(BigInt(holds)) : this.truth(holds);
    }
    if (operator === "@") return repeated(this.object(left), integerOf(this.scalar(this.value(right))));
    if (isComparison(operator)) return this.comparison(operator, left, right);
    const [a, b] = [left, right].map((side) => this.attempt(() => this.scalar(this.value(side))));
    if (!a || !b) throw new Undetermined();
    return this.arithmetic(operator, a, b);
  }

  private arithmetic(operator: Arithmetic, left: Scalar, right: Scalar): Scalar {
    const [a, b] = [left.type, right.type];
    if (a.kind !== "pointer" && b.kind !== "pointer") {
      // A made-up operand must cause no fault.
      const isRisky = this.isUnevaluated && /[/%<>]/.test(operator);
      return calculate(operator, left, isRisky ? { ...right, value: b.kind === "float" ? 1 : 1n } : right);
    }
    return pointerArithmetic(operator, left, right, this.pointerSize);
  }

  private comparison(operator: keyof typeof COMPARISONS, left: Expression, right: Expression): Scalar {
    const ofOrder = (order: number): Scalar => this.truth(COMPARISONS[operator](order, 0));
    if (left.kind === "text" || right.kind === "text") {
      const most = Math.max(...[left, right].map((side) => (side.kind === "text" ? side.bytes.length + 1 : 0)));
      const [a, b] = [left, right].map((side) =>
        side.kind === "text" ? side.bytes : this.text(this.object(side), most),
      );
      return ofOrder(a && b ? Buffer.compare(a, b) : Number.NaN);
    }
    const a = this.attempt(() => this.value(left));
    const alternative = right.kind === "name" && (a ? this.alternative(a, right.name) : this.isCheck || undefined);
    if (alternative !== undefined && alternative !== false) return ofOrder(alternative === true ? 0 : alternative);
    const b = this.attempt(() => this.value(right));
    if (!a || !b) return ofOrder(0);
    if (a instanceof TypedObject && b instanceof TypedObject && [a, b].some((side) => this.isString(side))) {
      const [one, other] = [a, b].map((side) => this.text(side, limits.string_bytes));
      const order = one && other ? Buffer.compare(one, other) : Number.NaN;
      if (order === 0 && (one?.length ?? 0) >= limits.string_bytes) {
        throw new EvaluationFault(
          `the texts agree in their first ${limits.string_bytes} bytes, which is the limit string_bytes`,
        );
      }
      return ofOrder(order);
    }
    let [x, y] = [this.scalar(a), this.scalar(b)];
    // Rust's literal takes the type of the other side.
    if (this.scope.language === "rust" && right.kind === "float" && x.type.kind === "float") y = convert(y, x.type);
    if (this.scope.language === "rust" && left.kind === "float" && y.type.kind === "float") x = convert(x, y.type);
    return this.truth(compare(operator, x, y), x, y);
  }

  /** How an enum compares with one of its own alternatives, which then needs no path. NaN is "differs". */
  private alternative(value: Value, written: string): number | undefined {
    const { type } = value;
    const path = written.split("::");
    const name = path.pop();
    const owner = type.name.replace(/<.*/s, "").split("::").at(-1);
    if (path.length > 0 ? path.at(-1) !== owner : this.scope.local(written)) return undefined;
    if (type.kind === "enum") {
      const known = type.enumerators().find((one) => one.name === name);
      return known && Number(integerOf(this.scalar(value)) - integerOf(convert({ type, value: known.value }, type)));
    }
    const isCase = "variants" in type && type.variants?.()?.cases.some(({ member }) => member.name === name);
    if (!isCase || !(value instanceof TypedObject)) return undefined;
    return this.isUnevaluated || value.variant()?.name === name ? 0 : Number.NaN;
  }

  private isString(object: TypedObject): boolean {
    return isRecord(object.type) && this.inContainer(object, () => containerOf(object)?.kind === "text");
  }

  private text(object: TypedObject, most: number): Uint8Array | undefined {
    if (this.isUnevaluated && unitOf(object.type)) return undefined;
    const isIndirect = object.type.kind === "pointer" && object.type.language === "rust";
    return isRecord(object.type) || isIndirect
      ? this.inContainer(object, () => textOf(object, most))
      : textOf(object, most);
  }

  private key(index: Expression): bigint | number | string {
    if (index.kind === "text") return Buffer.from(index.bytes).toString();
    const value = this.value(index);
    if (!(value instanceof TypedObject && (unitOf(value.type) || this.isString(value))))
      return this.scalar(value).value;
    return Buffer.from(this.text(value, limits.string_bytes) ?? []).toString();
  }

  private choice({ test, left, right }: Node<"choice">): Value {
    const [taken, other] = this.holds(test) ? [left, right] : [right, left];
    const value = this.value(taken);
    const isNumber = ({ type }: Value): boolean => isScalar(type) && type.kind !== "pointer";
    if (!this.isCheck && !isNumber(value)) return value;
    const unused = this.unevaluated(() => this.value(other));
    const areUntyped = [value, unused].every((side) => "untyped" in side && side.untyped);
    if (!isNumber(value) || !isNumber(unused) || areUntyped || spell(value.type) === spell(unused.type)) return value;
    return convert(this.scalar(value), commonType(value.type, unused.type));
  }

  /** As in gdb, `.` also goes through a pointer, and `->` also takes a struct. */
  private member({ operand, name, isArrow }: Node<"member">): TypedObject {
    let object = this.object(operand);
    for (let hops = 0; hops < MAX_NESTING; hops++) {
      const here = object;
      if (here.type.kind === "pointer" || here.type.kind === "array") {
        object = this.follow(here);
        continue;
      }
      const own = plainMember(here, name);
      // A smart pointer's own members, such as Rc's `ptr`, are not what `->` asks for.
      if (own && !(isArrow && hops === 0)) return own;
      if (!isRecord(here.type) || (this.isCheck && !mayHoldMore(here.type) && !own)) break;
      const found = this.inContainer(here, () => {
        const held = isArrow && hops === 0 ? dereferenceContainer(here) : undefined;
        if (held) return held;
        const member = own ?? heldMember(here, name);
        return member && { member };
      });
      if (!found) break;
      if (!(found instanceof TypedObject)) return found.member;
      object = found;
    }
    throw noMember(object.type, name);
  }

  /** What is to be indexed or measured. Rust does that through references. */
  private container(operand: Expression): TypedObject {
    let object = this.object(operand);
    for (let hops = 0; hops < MAX_NESTING && object.type.kind === "pointer"; hops++) {
      if (object.type.language !== "rust" || spell(object.type).startsWith("*")) break;
      object = this.follow(object);
    }
    return object;
  }

  private cast({ type: name, operand }: Node<"cast">): Value {
    const type = resolveType(name, this.scope);
    const value = this.attempt(() => this.value(operand)) ?? new TypedObject(this.scope.program, type, 0n);
    if (name.isReference || !isScalar(type)) {
      const object = this.objectOf(value);
      if (type.kind === "opaque" || object.bits || (object.contents && object.size !== type.size)) {
        throw invalidArgument(
          `${spell(object.type)} cannot be cast to ${spell(type)}`,
          "For what is at an address, write *(T *)address",
        );
      }
      return related(object, type);
    }
    const scalar = this.scalar(value);
    if (type.kind !== "pointer" || scalar.type.kind !== "pointer" || scalar.value === 0n) return convert(scalar, type);
    const isClass = type.target().language === "c++";
    const address = isClass ? related(this.follow(scalar), type.target()).address : scalar.value;
    return { type, value: address };
  }

  private size(type: Type): Scalar {
    return { type: baseType("unsigned long", this.pointerSize) ?? INT, value: BigInt(sizeOf(type)) };
  }

  private truth(holds: boolean, ...operands: readonly Scalar[]): Scalar {
    const isUntyped = operands.length > 0 && operands.every(({ untyped }) => untyped);
    const { language = "c" } = this.scope;
    if (isUntyped && this.scope.reserved) return literal(BigInt(holds));
    return { type: language === "c" ? INT : BOOL, value: BigInt(holds) };
  }

  private unevaluated(find: () => Value): Value {
    const was = this.isUnevaluated;
    this.isUnevaluated = true;
    try {
      return find();
    } finally {
      this.isUnevaluated = was;
    }
  }

  /** What a container holds cannot be checked without its data. */
  private inContainer<Result>(object: TypedObject, find: () => Result): Result {
    if (!this.options.onContainer || !mayHoldMore(object.type)) return find();
    this.options.onContainer(object);
    throw new Undetermined();
  }
}
