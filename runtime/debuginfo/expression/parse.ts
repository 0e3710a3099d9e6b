// The grammar of expressions: C's, with slices, Rust's `as`, and reads such as `i32(x)`. docs/expressions.md describes it.

import { quoted, ToolError } from "../../support/errors";

const READ_TYPES = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64", "ptr"] as const;
type ReadType = (typeof READ_TYPES)[number];

/** From the loosest to the tightest, as in C. `@` is where gdb has it. */
const LEVELS = [
  ["||"],
  ["&&"],
  ["|"],
  ["^"],
  ["&"],
  ["==", "!="],
  ["<", "<=", ">", ">="],
  ["<<", ">>"],
  ["@"],
  ["+", "-"],
  ["*", "/", "%"],
] as const;
export type Operator = (typeof LEVELS)[number][number];

const UNARY = ["-", "+", "!", "~", "*", "&"] as const;
type UnaryOperator = (typeof UNARY)[number];

/** `int *[3]` has one pointer and a length, and `int (*)[3]` also has an outer pointer. */
export interface TypeName {
  readonly name: string;
  readonly pointers: number;
  readonly lengths?: readonly number[];
  readonly outerPointers?: number;
  readonly isReference?: boolean;
}

export type Expression =
  /** `type` is set by a suffix. */
  | { readonly kind: "integer"; readonly value: bigint; readonly type?: string; readonly isDecimal?: boolean }
  | { readonly kind: "float"; readonly value: number; readonly isSingle: boolean }
  | { readonly kind: "text"; readonly bytes: Uint8Array }
  | { readonly kind: "name"; readonly name: string; readonly isQuoted?: boolean }
  | { readonly kind: "register"; readonly name: string }
  | { readonly kind: "read"; readonly type: ReadType; readonly operand: Expression }
  | { readonly kind: "unary"; readonly operator: UnaryOperator; readonly operand: Expression }
  | { readonly kind: "binary"; readonly operator: Operator; readonly left: Expression; readonly right: Expression }
  | { readonly kind: "choice"; readonly test: Expression; readonly left: Expression; readonly right: Expression }
  | { readonly kind: "member"; readonly operand: Expression; readonly name: string; readonly isArrow: boolean }
  | { readonly kind: "length"; readonly operand: Expression }
  | { readonly kind: "index"; readonly operand: Expression; readonly index: Expression }
  | { readonly kind: "slice"; readonly operand: Expression; readonly from?: Expression; readonly to?: Expression }
  | { readonly kind: "cast"; readonly type: TypeName; readonly operand: Expression }
  | { readonly kind: "sizeof"; readonly operand: Expression }
  | { readonly kind: "sizeof type"; readonly type: TypeName };

/** Settles whether `(a) - b` is a cast. */
export type IsType = (name: string) => boolean;

const MOST_NESTING = 100;
const SPACE = /\s*/y;
const PUNCTUATION = /\|\||&&|[=!<>]=|<<|>>|->|\.\.=?|\+\+|--|[^\s\w]/uy;
const IDENTIFIER = /[\p{L}_][\p{L}\p{N}_$]*/uy;
const NAME_PART = /\(anonymous namespace\)(?=::)|\{[a-z_]+#\d+\}|[\p{L}_][\p{L}\p{N}_$]*/uy;
const FLOAT = /(?:(?:\d+\.(?![.\p{L}_])\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+)(?:f32|f64|f)?(?!\w)/iuy;
const INTEGER = /^(0x[\da-f_']+|0b[01_']+|0o[0-7_]+|\d[\d_']*)(u?l{0,2}|l{1,2}u|[iu](?:8|16|32|64|128|size))$/i;
const QUALIFIER = /(?:const|volatile|restrict|mut)\b/y;
const TAG = /(?:struct|class|union|enum)\b/y;
const BASE_WORD = /(?:unsigned|signed|char|short|int|long|float|double|void|bool|_Bool|__int128)\b/y;
const ESCAPES: Readonly<Record<string, number>> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13, e: 27 };
const LENGTH_METHODS = ["size", "len", "length"];
const SYNTAX =
  "Write it as in C, with members, ->, *, &, a[i], a[i..j], casts, sizeof and operators. Put an unusual name in backquotes";

const integer = (value: bigint): Expression => ({ kind: "integer", value, isDecimal: true });

function unescaped(text: string): Uint8Array {
  const pieces = text.split(/\\(x[\da-fA-F]{1,2}|[0-7]{1,3}|u\{[\da-fA-F]{1,5}\}|u[\da-fA-F]{4}|.)/su);
  return Buffer.concat(
    pieces.map((piece, at) => {
      if (at % 2 === 0) return Buffer.from(piece);
      if (/^u./.test(piece)) return Buffer.from(String.fromCodePoint(Number.parseInt(piece.replace(/[u{}]/g, ""), 16)));
      if (/^x./.test(piece)) return Buffer.of(Number.parseInt(piece.slice(1), 16));
      const code = /^[0-7]/.test(piece) ? Number.parseInt(piece, 8) : ESCAPES[piece];
      return code === undefined ? Buffer.from(piece) : Buffer.of(code);
    }),
  );
}

class Parser {
  private at = 0;
  private depth = 0;

  constructor(
    private readonly text: string,
    private readonly isType: IsType,
  ) {}

  whole(): Expression {
    const expression = this.choice();
    if (this.peek() !== "") throw this.unexpected();
    return expression;
  }

  wholeType(): TypeName | undefined {
    const type = this.typeName()?.type;
    return this.peek() === "" ? type : undefined;
  }

  private choice(): Expression {
    const test = this.binary(0);
    if (!this.take("?")) return test;
    const left = this.nested(() => this.choice());
    this.expect(":");
    return { kind: "choice", test, left, right: this.nested(() => this.choice()) };
  }

  private binary(level: number): Expression {
    const operators: readonly Operator[] | undefined = LEVELS[level];
    if (!operators) return this.converted();
    for (let left = this.binary(level + 1); ; ) {
      const next = this.peek();
      // Nothing is ever changed, so `a--1` is a subtraction.
      const operator = operators.find((known) => known === (next === "--" ? "-" : next));
      if (!operator) return left;
      this.at += operator.length;
      left = { kind: "binary", operator, left, right: this.binary(level + 1) };
    }
  }

  private converted(): Expression {
    let operand = this.unary();
    while (this.match(/as\b/y)) {
      let pointers = 0;
      while (this.match(/\*\s*(?:const|mut)\b/y)) pointers++;
      const name = this.name(pointers > 0);
      if (!name) throw this.unexpected();
      operand = { kind: "cast", type: { name, pointers }, operand };
    }
    return operand;
  }

  private unary(): Expression {
    return this.nested((): Expression => {
      const next = this.peek();
      const operator = UNARY.find((known) => known === (next === "--" ? "-" : next));
      if (operator) {
        this.at++;
        return { kind: "unary", operator, operand: this.unary() };
      }
      if (this.match(/sizeof\b/y)) {
        const type = this.enclosedType((name) => this.isType(name));
        return type ? { kind: "sizeof type", type } : { kind: "sizeof", operand: this.unary() };
      }
      const type = this.enclosedType((name) => {
        const after = this.peek();
        if (/^[-+*&]$|^--$/.test(after)) return this.isType(name);
        return after !== "as" && /^[\p{L}\w$`"'(~!]/u.test(after) && after !== "!=";
      });
      return type ? { kind: "cast", type, operand: this.unary() } : this.postfix(this.primary());
    });
  }

  private postfix(first: Expression): Expression {
    for (let operand = first; ; ) {
      const next = this.peek();
      if (next === "(") throw this.call();
      if (this.take("[")) operand = this.subscript(operand);
      else if (this.take(".") || this.take("->")) {
        const name = this.match(/\d+/y) ?? this.quotedName() ?? this.name(false);
        if (!name) throw this.unexpected();
        if (!this.match(/\(\s*\)/y)) operand = { kind: "member", operand, name, isArrow: next === "->" };
        else if (LENGTH_METHODS.includes(name)) operand = { kind: "length", operand };
        else if (name !== "empty" && name !== "is_empty") throw this.call();
        else operand = { kind: "unary", operator: "!", operand: { kind: "length", operand } };
      } else return operand;
    }
  }

  private subscript(operand: Expression): Expression {
    const range = (): string | undefined => this.match(/\.\.=?|:(?!:)/y);
    const from = /^(\.\.=?|:)$/.test(this.peek()) && !this.text.startsWith("::", this.at) ? undefined : this.choice();
    const dots = range();
    const last = dots && this.peek() !== "]" ? this.choice() : undefined;
    this.expect("]");
    if (from && !dots) return { kind: "index", operand, index: from };
    const to: Expression | undefined =
      last && dots === "..=" ? { kind: "binary", operator: "+", left: last, right: integer(1n) } : last;
    return { kind: "slice", operand, from, to };
  }

  private primary(): Expression {
    const literal = this.number() ?? this.quotation();
    if (literal) return literal;
    const register = this.match(/\$\w+/y);
    if (register) return { kind: "register", name: register.slice(1) };
    const unusual = this.quotedName();
    if (unusual) return { kind: "name", name: unusual, isQuoted: true };
    if (this.match(/static_cast\s*</y)) {
      const type = this.typeName()?.type;
      if (!type || !this.match(/>/y)) throw this.unexpected();
      return { kind: "cast", type, operand: this.enclosed() };
    }
    const name = this.name(false);
    if (!name) return this.enclosed();
    const type = READ_TYPES.find((known) => known === name);
    return type && this.peek() === "(" ? { kind: "read", type, operand: this.enclosed() } : { kind: "name", name };
  }

  private enclosed(): Expression {
    if (!this.take("(")) throw this.unexpected();
    const inner = this.choice();
    this.expect(")");
    return inner;
  }

  private number(): Expression | undefined {
    const float = this.match(FLOAT);
    if (float) return { kind: "float", value: Number.parseFloat(float), isSingle: /f(32)?$/i.test(float) };
    const token = this.match(/\d(?:\w|'(?=\w))*/y);
    if (!token) return undefined;
    const [, written = "", suffix = ""] = INTEGER.exec(token) ?? [];
    const digits = written.replace(/[_']/g, "").replace(/^0(?=\d)/, "0o");
    if (!/^(0x[\da-f]+|0b[01]+|0o[0-7]+|\d+)$/i.test(digits)) throw this.refuse(`${quoted(token)} is no number`);
    const value = BigInt(digits);
    if (value >= 2n ** 64n && !suffix.endsWith("128")) throw this.refuse(`${token} does not fit in 64 bits`);
    const length = /ll/i.test(suffix)
      ? "long long"
      : /l/i.test(suffix)
        ? "long"
        : value < 2n ** 32n
          ? "int"
          : "long long";
    const type = /\d|size/.test(suffix)
      ? suffix.toLowerCase()
      : suffix && `${/u/i.test(suffix) ? "unsigned " : ""}${length}`;
    return { kind: "integer", value, type: type || undefined, isDecimal: /^\d+$/.test(digits) };
  }

  private quotation(): Expression | undefined {
    const token = this.match(/"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)+'/sy);
    if (!token) return undefined;
    const bytes = unescaped(token.slice(1, -1));
    if (token[0] === '"') return { kind: "text", bytes };
    if (bytes.length === 1) return { kind: "integer", value: BigInt(bytes[0] ?? 0), type: "char" };
    const [character, more] = Buffer.from(bytes).toString();
    // Text in single quotes is easier to put in JSON.
    return more
      ? { kind: "text", bytes }
      : { kind: "integer", value: BigInt(character?.codePointAt(0) ?? 0), type: "char32_t" };
  }

  private quotedName(): string | undefined {
    return this.match(/`[^`]+`/y)?.slice(1, -1);
  }

  /** Outside a type, `<` starts template arguments only if `::` follows their end. */
  private name(isOfType: boolean): string | undefined {
    const start = this.skipSpace();
    this.match(/::/y);
    while (this.match(NAME_PART)) {
      const end = this.endOfArguments();
      if (end !== undefined && (isOfType || this.text.startsWith("::", end))) this.at = end;
      if (!this.text.startsWith("::", this.at)) return this.text.slice(start, this.at);
      this.at += 2;
    }
    this.at = start;
    return undefined;
  }

  private endOfArguments(): number | undefined {
    if (this.text[this.at] !== "<") return undefined;
    for (let [at, depth, brackets] = [this.at, 0, 0]; at < this.text.length && brackets >= 0; at++) {
      const character = this.text[at] ?? "";
      if (!/[\w\s<>:,*&()[\];{}#+'-]/.test(character) || this.text.startsWith("&& ", at)) break;
      if (character === "(" || character === ")") brackets += character === "(" ? 1 : -1;
      else if (character === "<") depth++;
      else if (character === ">" && this.text[at - 1] !== "-" && --depth === 0) return at + 1;
    }
    return undefined;
  }

  /** `isCertain` is false if the text could also be a value. */
  private typeName(): { type: TypeName; isCertain: boolean } | undefined {
    const words: string[] = [];
    let isCertain = false;
    const skipQualifiers = (): void => {
      while (this.match(QUALIFIER)) isCertain = true;
    };
    const stars = (): number => {
      let count = 0;
      for (skipQualifiers(); this.match(/\*/y); skipQualifiers()) count++;
      return count;
    };
    for (skipQualifiers(); ; skipQualifiers()) {
      const word = this.match(BASE_WORD);
      if (!word) break;
      words.push(word);
    }
    const tag = words.length > 0 ? undefined : this.match(TAG);
    const name = words.join(" ") || (this.quotedName() ?? this.name(true));
    if (!name) return undefined;
    const pointers = stars();
    const outerPointers = this.match(/\(\s*\*+\s*\)/y)?.match(/\*/g)?.length;
    const lengths: number[] = [];
    for (let length = this.match(/\[\s*\d+\s*\]/y); length; length = this.match(/\[\s*\d+\s*\]/y)) {
      lengths.push(Number(length.slice(1, -1)));
    }
    const isReference = this.match(/&/y) !== undefined;
    isCertain ||= words.length > 0 || tag !== undefined || pointers > 0 || isReference || outerPointers !== undefined;
    return { type: { name: tag ? `${tag} ${name}` : name, pointers, lengths, outerPointers, isReference }, isCertain };
  }

  private enclosedType(isMeant: (name: string) => boolean): TypeName | undefined {
    const start = this.at;
    const found = this.take("(") && this.typeName();
    if (found && this.take(")") && (found.isCertain || isMeant(found.type.name))) return found.type;
    this.at = start;
    return undefined;
  }

  private nested<Result>(parse: () => Result): Result {
    if (++this.depth > MOST_NESTING) throw this.refuse(`it is nested more than ${MOST_NESTING} deep`);
    const result = parse();
    this.depth--;
    return result;
  }

  private skipSpace(): number {
    SPACE.lastIndex = this.at;
    SPACE.test(this.text);
    this.at = SPACE.lastIndex;
    return this.at;
  }

  private match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.skipSpace();
    const found = pattern.exec(this.text)?.[0];
    this.at += found?.length ?? 0;
    return found;
  }

  /** Empty at the end. */
  private peek(): string {
    const start = this.skipSpace();
    const token = this.match(IDENTIFIER) ?? this.match(/\w+/y) ?? this.match(PUNCTUATION) ?? "";
    this.at = start;
    return token;
  }

  private take(token: string): boolean {
    if (this.peek() !== token) return false;
    this.at += token.length;
    return true;
  }

  private expect(token: string): void {
    if (this.take(token)) return;
    throw this.peek() === "" ? this.refuse(`a "${token}" is missing`) : this.unexpected();
  }

  private unexpected(): ToolError {
    const token = this.peek();
    if (token === "") return this.refuse("it ends too soon");
    const why = `${quoted(token)} is out of place`;
    return token === "=" ? this.refuse(why, "Write == to compare. An expression changes nothing") : this.refuse(why);
  }

  private call(): ToolError {
    const next = 'Name the members themselves. Text is compared with ==, as in name == "x", and containers have size()';
    return this.refuse("it calls a function, and the target's code is never run", next);
  }

  private refuse(why: string, next = SYNTAX): ToolError {
    return new ToolError("invalid_argument", `${quoted(this.text)} cannot be read: ${why}`, next);
  }
}

export const parseExpression = (text: string, isType: IsType = () => false): Expression =>
  new Parser(text, isType).whole();

export function parseTypeName(text: string): TypeName {
  // Rust's names, such as `&str` and `(i32, u8)`, follow no grammar of C's.
  return new Parser(text, () => true).wholeType() ?? { name: text.trim(), pointers: 0 };
}

/** An expression, and all that are inside it. */
export function partsOf(expression: Expression): Expression[] {
  const inner = (["test", "left", "right", "operand", "index", "from", "to"] as const).flatMap(
    (key) => (expression as Partial<Record<typeof key, Expression>>)[key] ?? [],
  );
  return [expression, ...inner.flatMap(partsOf)];
}
