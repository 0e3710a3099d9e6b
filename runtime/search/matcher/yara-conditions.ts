// Evaluates the common forms of a YARA condition, since a call of YARA-X takes milliseconds however small the region.
// Any other form is UNKNOWN, which leaves the region to YARA-X unless the rest of the condition decides.
import { Unread } from "./yara-strings";

export const UNKNOWN = Symbol("unknown");
/** `undefined` is YARA's own: the value of a read past the end, for one. */
type Value<Known> = Known | undefined | typeof UNKNOWN;
export type Truth = Value<boolean>;

export interface StringMatch {
  readonly offset: number;
  readonly length: number;
}

/** What a condition can ask about a region. */
export interface Facts {
  readonly size: number | typeof UNKNOWN;
  /** By the string's index in its rule. */
  matches(string: number): readonly StringMatch[] | typeof UNKNOWN;
  bytes(offset: number, length: number): Value<Buffer>;
  rule(index: number): Truth;
  formatTerm(index: number): Truth;
  /** How many more turns loops may take. Digesting bytes takes turns too. */
  turns: number;
}

export type Condition = (facts: Facts) => Truth;
type Integer = (facts: Facts) => Value<number>;
export type Tokens = readonly string[];

/** What a condition can name, and where it notes what it uses. */
export interface Scope {
  readonly strings: readonly string[];
  readonly rules: ReadonlyMap<string, number>;
  /** By string, the offset that `at` gives it, or NaN if that is not one number. */
  readonly anchors: Map<number, number>;
  /** Terms that ask only a module for an executable format, and so have one value wherever there is no executable. */
  readonly formatTerms: string[];
}

const DEEPEST = 64;
const UNITS: Readonly<Record<string, number>> = { KB: 1 << 10, MB: 1 << 20 };
const FORMAT_WORDS = new Set(
  "pe elf dotnet for any all none in and or not defined true false matches contains icontains startswith istartswith endswith iendswith iequals".split(
    " ",
  ),
);
type Comparison = (a: number, b: number) => boolean;
const COMPARISONS = new Map<string, Comparison>([
  ["==", (a, b) => a === b],
  ["!=", (a, b) => a !== b],
  ["<", (a, b) => a < b],
  ["<=", (a, b) => a <= b],
  [">", (a, b) => a > b],
  [">=", (a, b) => a >= b],
]);
type Operation = (a: number, b: number) => number | undefined;
const shift = (by: number): number => (by >= 0 && by < 53 ? 2 ** by : Number.NaN);
/** From the loosest to the tightest. */
const OPERATORS: readonly Readonly<Record<string, Operation>>[] = [
  { "|": (a, b) => Number(BigInt(a) | BigInt(b)) },
  { "^": (a, b) => Number(BigInt(a) ^ BigInt(b)) },
  { "&": (a, b) => Number(BigInt(a) & BigInt(b)) },
  { "<<": (a, b) => a * shift(b), ">>": (a, b) => Math.floor(a / shift(b)) },
  { "+": (a, b) => a + b, "-": (a, b) => a - b },
  { "*": (a, b) => a * b, "\\": (a, b) => (b ? (a - (a % b)) / b : undefined), "%": (a, b) => (b ? a % b : undefined) },
];

const nesting = (token: string): number =>
  token === "(" || token === "[" ? 1 : token === ")" || token === "]" ? -1 : 0;

/** The places outside brackets that hold such a token. */
function placesOf(tokens: Tokens, wanted: (token: string, at: number) => boolean): number[] {
  const places: number[] = [];
  let depth = 0;
  for (const [at, token] of tokens.entries()) {
    depth += nesting(token);
    if (depth === 0 && wanted(token, at)) places.push(at);
  }
  return places;
}

function split(tokens: Tokens, separator: string): Tokens[] {
  const ends = [...placesOf(tokens, (token) => token === separator), tokens.length];
  return ends.map((end, index) => tokens.slice((ends[index - 1] ?? -1) + 1, end));
}

const isBracketed = (tokens: Tokens, opening = "("): boolean =>
  tokens[0] === opening && placesOf(tokens, () => true)[0] === tokens.length - 1;

function inside(tokens: Tokens, opening = "("): Tokens {
  if (!isBracketed(tokens, opening)) throw new Unread();
  return tokens.slice(1, -1);
}

function numberOf([token = "", ...rest]: Tokens): number {
  const [, digits, unit = ""] = /^(0x[\da-fA-F]+|0o[0-7]+|\d+)(KB|MB)?$/.exec(token) ?? [];
  return rest.length > 0 ? Number.NaN : Number(digits) * (UNITS[unit] ?? 1);
}

const exact = (value: number | undefined): Value<number> =>
  value === undefined || Number.isSafeInteger(value) ? value : UNKNOWN;

function both<Result>(left: Integer, right: Integer, combine: (a: number, b: number, facts: Facts) => Value<Result>) {
  return (facts: Facts): Value<Result> => {
    const a = left(facts);
    const b = right(facts);
    if (a === UNKNOWN || b === UNKNOWN) return UNKNOWN;
    return a === undefined || b === undefined ? undefined : combine(a, b, facts);
  };
}

/** How many of the matches start below `offset`. */
function rank(matches: readonly StringMatch[], offset: number): number {
  let [low, high] = [0, matches.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((matches[middle]?.offset ?? 0) < offset) low = middle + 1;
    else high = middle;
  }
  return low;
}

const isPositive =
  (count: Integer): Condition =>
  (facts) => {
    const value = count(facts);
    return typeof value === "number" ? value !== 0 : value;
  };

function isFormatTerm(tokens: Tokens): boolean {
  const variables = new Set(tokens.filter((_, at) => tokens[at + 1] === "in" && tokens[at - 2] === "for"));
  const isAllowed = (token: string, at: number): boolean =>
    tokens[at - 1] === "."
      ? token !== "calculate_checksum"
      : token === "!=" || !/^[$#@!a-zA-Z_]/.test(token) || FORMAT_WORDS.has(token) || variables.has(token);
  return tokens.some((token) => /^(pe|elf|dotnet)$/.test(token)) && tokens.every(isAllowed);
}

/** Digests and entropy run in the server, so those of much more than a mebibyte are left to YARA-X. */
const BYTES_PER_TURN = 16;
/** Another library's logarithm may round the other way. */
const ROUNDING = 1e-9;

function entropyOf(bytes: Buffer): number {
  const counts = new Uint32Array(256);
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    counts[byte] = (counts[byte] ?? 0) + 1;
  }
  return counts.reduce(
    (sum, count) => (count ? sum - (count / bytes.length) * Math.log2(count / bytes.length) : sum),
    0,
  );
}

/** A loop's variable. */
interface Cell {
  value: number;
}

class Reader {
  /** The string of a `for … of` is named `$`. */
  private variables: ReadonlyMap<string, Cell> = new Map();

  constructor(private readonly scope: Scope) {}

  condition(tokens: Tokens, depth: number): Condition {
    for (const [operator, decisive] of [
      ["or", true],
      ["and", false],
    ] as const) {
      const parts = split(tokens, operator);
      if (parts.length === 1) continue;
      const operands = parts.map((part) => this.condition(part, depth + 1));
      // The compiler may fold a constant away together with the operator, which would have made undefined false.
      const mayFold = parts.some((part) =>
        part.every((token) => /^([^$#@!a-zA-Z_]|!=|(true|false|not|and|or)$)/.test(token)),
      );
      return (facts) => {
        let result: Truth = !decisive;
        for (const operand of operands) {
          const value = operand(facts);
          if (value === UNKNOWN || (value === undefined && mayFold)) result = UNKNOWN;
          else if ((value ?? false) === decisive) return decisive;
        }
        return result;
      };
    }
    try {
      return this.term(tokens, depth + 1);
    } catch (error) {
      if (!(error instanceof Unread)) throw error;
      if (tokens.includes("at")) for (const string of this.scope.strings.keys()) this.anchor(string, Number.NaN);
      if (!isFormatTerm(tokens)) return () => UNKNOWN;
      const index = this.scope.formatTerms.push(tokens.join(" ")) - 1;
      return (facts) => facts.formatTerm(index);
    }
  }

  private term(tokens: Tokens, depth: number): Condition {
    if (depth > DEEPEST) throw new Unread();
    const [first = "", ...rest] = tokens;
    if (isBracketed(tokens)) return this.condition(inside(tokens), depth);
    if (first === "not") {
      const operand = this.condition(rest, depth);
      return (facts) => {
        const value = operand(facts);
        return typeof value === "boolean" ? !value : value;
      };
    }
    if (first === "for") return this.loop(rest, depth);
    if (first.startsWith("$")) {
      const string = this.string(first);
      if (rest[0] === "at" && first !== "$") this.anchor(string.value, numberOf(rest.slice(1)));
      return isPositive(this.count(string, rest, depth));
    }
    const [of] = placesOf(tokens, (token) => token === "of");
    if (of !== undefined) return this.of(tokens.slice(0, of), tokens.slice(of + 1), depth);
    const [place, another] = placesOf(tokens, (token) => COMPARISONS.has(token));
    const compare = COMPARISONS.get(tokens[place ?? -1] ?? "");
    if (place !== undefined && compare && another === undefined) {
      const [left, right] = [tokens.slice(0, place), tokens.slice(place + 1)];
      if (first === "hash" && /^[=!]=$/.test(tokens[place] ?? "")) return this.digest(left, compare, right, depth);
      if (first === "math") return this.entropy(left, compare, right, depth);
      return both(this.integer(left, depth), this.integer(right, depth), compare);
    }
    if (rest.length > 0 || this.variables.has(first)) return isPositive(this.integer(tokens, depth));
    if (first === "true" || first === "false") return () => first === "true";
    const rule = this.scope.rules.get(first);
    return rule === undefined ? isPositive(this.integer(tokens, depth)) : (facts) => facts.rule(rule);
  }

  /** As in `hash.md5(0, filesize) == "…"`. */
  private digest(call: Tokens, compare: Comparison, other: Tokens, depth: number): Condition {
    const algorithm = call[2];
    const digits = /^"(\w*)"$/.exec(other.join(" "))?.[1];
    if (digits === undefined || (algorithm !== "md5" && algorithm !== "sha1" && algorithm !== "sha256"))
      throw new Unread();
    return this.ofBytes(call, depth, (bytes) =>
      compare(Number(Bun.CryptoHasher.hash(algorithm, bytes, "hex") === digits), 1),
    );
  }

  /** As in `math.entropy(0, filesize) > 7.5`. */
  private entropy(call: Tokens, compare: Comparison, other: Tokens, depth: number): Condition {
    if (call[2] !== "entropy" || !/^\d+(\.\d+)?$/.test(other.join(" "))) throw new Unread();
    const bound = Number(other[0]);
    return this.ofBytes(call, depth, (bytes) => {
      const entropy = entropyOf(bytes);
      return Math.abs(entropy - bound) < ROUNDING ? UNKNOWN : compare(entropy, bound);
    });
  }

  /** A module's function of an offset and a length. What it makes of a range outside the region is left to YARA-X. */
  private ofBytes(call: Tokens, depth: number, test: (bytes: Buffer) => Truth): Condition {
    const [offset, length, ...more] = split(inside(call.slice(3)), ",");
    if (!offset || !length || more.length > 0) throw new Unread();
    return both(this.integer(offset, depth), this.integer(length, depth), (offset, length, facts): Truth => {
      if (length <= 0 || length > facts.turns * BYTES_PER_TURN) return UNKNOWN;
      facts.turns -= length / BYTES_PER_TURN;
      const bytes = facts.bytes(offset, length);
      return bytes === undefined || bytes === UNKNOWN ? UNKNOWN : test(bytes);
    });
  }

  private anchor(string: number, offset: number): void {
    const { anchors } = this.scope;
    anchors.set(string, (anchors.get(string) ?? offset) === offset ? offset : Number.NaN);
  }

  private string(token: string): Cell {
    const cell =
      token.length === 1 ? this.variables.get("$") : { value: this.scope.strings.indexOf(`$${token.slice(1)}`) };
    if (!cell || cell.value < 0) throw new Unread();
    return cell;
  }

  private stringSet(tokens: Tokens): number[] {
    const patterns = tokens.join("") === "them" ? ["$*"] : split(inside(tokens), ",").map((item) => item.join(""));
    const { strings } = this.scope;
    const set = patterns.flatMap((pattern) => {
      if (!/^\$(\w+|\w*\*)$/.test(pattern)) throw new Unread();
      if (!pattern.endsWith("*")) return [this.string(pattern).value];
      return [...strings.keys()].filter((index) => strings[index]?.startsWith(pattern.slice(0, -1)));
    });
    if (set.length === 0 || new Set(set).size < set.length) throw new Unread();
    return set;
  }

  private range(tokens: Tokens, depth: number): [Integer, Integer] {
    const [low, high, ...more] = split(inside(tokens), "..");
    if (!low || !high || more.length > 0) throw new Unread();
    return [this.integer(low, depth), this.integer(high, depth)];
  }

  /** How many matches a string has: anywhere, `at` an offset or `in` a range. */
  private count(string: Cell, [keyword, ...place]: Tokens, depth: number): Integer {
    const between = (low: number, high: number, facts: Facts): Value<number> => {
      const matches = facts.matches(string.value);
      return matches === UNKNOWN ? UNKNOWN : Math.max(0, rank(matches, high + 1) - rank(matches, low));
    };
    if (keyword === undefined) return (facts) => between(0, Infinity, facts);
    if (keyword === "in") return both(...this.range(place, depth), between);
    if (keyword !== "at") throw new Unread();
    return both(
      this.integer(place, depth),
      () => 0,
      (offset, _, facts) => between(offset, offset, facts),
    );
  }

  /** Whether `test` holds for enough of `total` items. */
  private quantifier(tokens: Tokens): (total: number, test: (index: number) => Truth) => Truth {
    const word = tokens.join("");
    const amount = word === "any" || word === "none" ? 1 : numberOf(word.endsWith("%") ? tokens.slice(0, -1) : tokens);
    if (word !== "all" && !(amount > 0)) throw new Unread();
    return (total, test) => {
      const wanted = word === "all" ? total : word.endsWith("%") ? Math.ceil((total * amount) / 100) : amount;
      let [sure, possible] = [0, total];
      for (let index = 0; index < total && sure < wanted && possible >= wanted; index++) {
        const value = test(index);
        if (value === true) sure++;
        else if (value !== UNKNOWN) possible--;
      }
      if (sure < wanted && possible >= wanted) return UNKNOWN;
      return sure >= wanted !== (word === "none");
    };
  }

  private of(quantity: Tokens, tokens: Tokens, depth: number): Condition {
    const [end = tokens.length] = placesOf(tokens, (token) => token === "at" || token === "in");
    const enough = this.quantifier(quantity);
    const set = this.stringSet(tokens.slice(0, end));
    if (tokens[end] === "at") for (const string of set) this.anchor(string, numberOf(tokens.slice(end + 1)));
    const cell = { value: 0 };
    const isThere = isPositive(this.count(cell, tokens.slice(end), depth));
    return (facts) =>
      enough(set.length, (index) => {
        cell.value = set[index] ?? 0;
        return isThere(facts) ?? UNKNOWN;
      });
  }

  private loop(tokens: Tokens, depth: number): Condition {
    const [head = [], body = []] = split(tokens, ":");
    const [place = 0] = placesOf(head, (token) => token === "of" || token === "in");
    const isOverStrings = head[place] === "of";
    const enough = this.quantifier(head.slice(0, isOverStrings ? place : place - 1));
    const set = isOverStrings ? this.stringSet(head.slice(place + 1)) : undefined;
    const [low, high] = set ? [() => 0, () => set.length - 1] : this.range(head.slice(place + 1), depth);
    const cell = { value: 0 };
    const outer = this.variables;
    const statement = inside(body);
    this.variables = new Map(outer).set(set ? "$" : (head[place - 1] ?? ""), cell);
    const holds = this.condition(statement, depth);
    this.variables = outer;
    const run = both(low, high, (first, last, facts): Truth => {
      if (last < first) return false;
      if (last - first >= facts.turns) return UNKNOWN;
      facts.turns -= last - first + 1;
      return enough(last - first + 1, (index) => {
        cell.value = set?.[index] ?? first + index;
        return holds(facts);
      });
    });
    return (facts) => run(facts) ?? UNKNOWN;
  }

  private integer(tokens: Tokens, depth: number): Integer {
    if (depth > DEEPEST) throw new Unread();
    const followsOperand = (at: number): boolean => /^[\w$#@!)\]]/.test(tokens[at - 1] ?? "");
    for (const level of tokens.length > 2 ? OPERATORS : []) {
      const place = placesOf(tokens, (token, at) => Object.hasOwn(level, token) && followsOperand(at)).at(-1);
      const operate = level[tokens[place ?? -1] ?? ""];
      if (place === undefined || !operate) continue;
      const [left, right] = [tokens.slice(0, place), tokens.slice(place + 1)];
      return both(this.integer(left, depth + 1), this.integer(right, depth + 1), (a, b) => exact(operate(a, b)));
    }
    return this.operand(tokens, depth + 1);
  }

  private operand(tokens: Tokens, depth: number): Integer {
    const [first = "", ...rest] = tokens;
    const of = (argument: Integer, apply: (value: number, facts: Facts) => Value<number>): Integer =>
      both(
        argument,
        () => 0,
        (value, _, facts) => apply(value, facts),
      );
    if (first === "(") return this.integer(inside(tokens), depth);
    if (first === "-" || first === "~")
      return of(this.integer(rest, depth), (value) => exact(first === "-" ? -value : -value - 1));
    if (first.startsWith("#") && rest[0] !== "at") return this.count(this.string(first), rest, depth);
    if (/^[@!]\w*$/.test(first)) {
      const string = this.string(first);
      return of(rest.length > 0 ? this.integer(inside(rest, "["), depth) : () => 1, (index, facts) => {
        const matches = facts.matches(string.value);
        return matches === UNKNOWN ? UNKNOWN : matches[index - 1]?.[first.startsWith("@") ? "offset" : "length"];
      });
    }
    const [, unsigned, bits, isBig] = /^(u?)int(8|16|32)(be)?$/.exec(first) ?? [];
    if (bits) {
      const read = `read${unsigned ? "U" : ""}Int${isBig ? "BE" : "LE"}` as const;
      return of(this.integer(inside(rest), depth), (offset, facts) => {
        const bytes = facts.bytes(offset, Number(bits) / 8);
        return bytes === UNKNOWN ? UNKNOWN : bytes?.[read](0, bytes.length);
      });
    }
    const variable = this.variables.get(first);
    if (variable && rest.length === 0) return () => variable.value;
    if (first === "filesize" && rest.length === 0) return (facts) => facts.size;
    const value = numberOf(tokens);
    if (!Number.isSafeInteger(value)) throw new Unread();
    return () => value;
  }
}

export const readCondition = (tokens: Tokens, scope: Scope): Condition => new Reader(scope).condition(tokens, 0);
