// Follows each column and literal through the statement's bytecode (https://sqlite.org/opcode.html) to where it is used.
// SQLite has by then resolved every alias, subquery and USING, which the text alone would not tell.
import { withLastArgument } from "../support/sql-text";
import type { CellKind } from "./cells";

export interface Instruction {
  readonly addr: number;
  readonly opcode: string;
  readonly p1: number;
  readonly p2: number;
  readonly p3: number;
  readonly p4: string | null;
  readonly p5: number;
}

type TextKind = "time" | "octal";

/** From `address`, `strftime`, `||`, `substr` of a time, arithmetic, and `->>` or `json_each`. */
type DerivedKind = "hex" | "formatted" | "joined" | "clipped" | "computed" | "extracted";

/** Where a value may come from. */
export interface Origin {
  readonly kind: CellKind | TextKind | DerivedKind | "string" | "constant" | "unknown";
  /** A column's name, or a literal's value. */
  readonly text?: string;
  /** Of a hex literal or a 64-bit parameter: its value as given. */
  readonly bits?: bigint;
  readonly hasKernelAddress?: boolean;
  readonly hasUserAddress?: boolean;
  readonly hasNonCanonical?: boolean;
  /** Of a column of times: how many digits their fractions have. */
  readonly digits?: Set<number>;
  /** Of a column of text, while it has few. */
  readonly values?: Set<string>;
  /** Of a record. */
  readonly fields?: readonly Value[];
}

/** Empty for NULL. */
export type Value = readonly Origin[];

export interface Use {
  /** `merge` is for the parts of a compound SELECT, which may well differ in kind. `magnitude` and `negation` need the top bit. */
  readonly as: "equal" | "merge" | "order" | "pattern" | "text" | "sum" | "bits" | "magnitude" | "negation";
  readonly origin: Origin;
  /** What it is compared or combined with. */
  readonly other: Origin;
}

/** What the bytecode does not tell. */
export interface Sources {
  columnsAt(rootPage: number): Value[];
  string(text: string): Origin;
  readonly parsedAddress: Origin;
  /** Without ORDER BY, SQLite sorts only to bring equal rows together. */
  readonly isOrdered: boolean;
}

const UNKNOWN: Origin = { kind: "unknown" };
const COMPUTED: Origin = { kind: "computed" };
/** One address less another. */
export const DISTANCE: Origin = { kind: "computed" };
const TEXT_AFFINITY = 66;
const REAL_AFFINITY = 69;
const WRITES_P2 = /^(Blob|Variable|Rowid|NewRowid|Sequence|Count|Not|IsTrue|ZeroOrNull)$/;
const TAKES_TEXT =
  /^(hex|quote|length|lower|upper|substr(ing)?|instr|replace|[lr]?trim|(group_)?concat(_ws)?|string_agg|jsonb?_((group_)?(array|object)|quote|set|insert|replace))$/;
const TAKES_ANY_NUMBER = /^(concat(_ws)?|printf|format|jsonb?_(array|object|set|insert|replace))$/;
const END = "end of the arguments";
/** A value moves by one column at each step of a recursion. */
const RECURSIVE_PASSES = 4;
const GIVES_AN_ARGUMENT = /^(min|max|nullif|first_value|last_value|nth_value)$/;
/** The formats of strftime that sort among the times of rows. */
const SORTS_AS_TIME = /^(%F|%Y-%m-%d)(T%H:%M:%fZ)?$/;

const union = (one: Value = [], other: Value = []): Value => (one === other ? one : [...new Set([...one, ...other])]);
const addressesIn = (value: Value): Value => value.filter(({ kind }) => kind === "address");

const isAllKernel = (value: Value): boolean =>
  value.length > 0 && value.every((one) => one.hasKernelAddress && !one.hasUserAddress);
const isAllUser = (value: Value): boolean =>
  value.length > 0 && value.every((one) => one.kind === "constant" || (one.hasUserAddress && !one.hasKernelAddress));

const literalsIn = (value: Value): Value => value.filter(({ kind }) => kind === "string");
const constant = (value: bigint): Origin => ({ kind: "constant", text: String(value) });

const isMarked = (name: string, count: number): boolean =>
  TAKES_ANY_NUMBER.test(name) || (/^(min|max)$/.test(name) && count > 1);

/** The bytecode does not show how many arguments a function has that takes any number. */
export const withEndsMarked = (sql: string): string => withLastArgument(sql, `'${END}'`, isMarked);

export class DataFlow {
  readonly uses: Use[] = [];
  /** For each column of the answer. */
  readonly results: Value[] = [];
  private readonly registers = new Map<number, Value>();
  private readonly cursors = new Map<number, Value[]>();
  /** The register that holds each pseudo-cursor's record. */
  private readonly records = new Map<number, number>();
  private readonly sortKeys = new Map<number, number>();
  /** The registers of the branches that meet at an address. */
  private readonly joins = new Map<number, Map<number, Value>>();
  private readonly coroutineEnds: number[] = [];

  constructor(
    private readonly program: readonly Instruction[],
    private readonly sources: Sources,
  ) {
    // The first instruction jumps to the end, where constants are computed.
    const constants = program[0]?.p2 ?? 0;
    const instructions = [...program.slice(constants), ...program.slice(1, constants)];
    // A recursion reads its queue before the step that fills it.
    for (let left = program.some(({ opcode }) => opcode === "RowData") ? RECURSIVE_PASSES : 1; left > 0; left--) {
      this.uses.length = this.results.length = 0;
      this.registers.clear();
      for (const instruction of instructions) {
        for (const [at, value] of this.joins.get(instruction.addr) ?? []) this.set(at, union(this.get(at), value));
        this.step(instruction);
      }
      this.joins.clear();
    }
  }

  private step({ addr, opcode, p1, p2, p3, p4, p5 }: Instruction): unknown {
    switch (opcode) {
      case "Integer":
        return this.set(p2, [constant(BigInt(p1))]);
      case "Int64":
        return this.set(p2, [constant((BigInt(p3) << 32n) | BigInt(p1 >>> 0))]);
      case "Real":
        return this.set(p2, [{ kind: "constant" }]);
      case "String8":
        return this.set(p2, [this.sources.string(p4 ?? "")]);
      case "Null":
        return this.range(p2, Math.max(p3 - p2, 0) + 1).map((_, at) => this.set(p2 + at, []));
      case "SCopy":
      case "Copy":
      case "Move":
        return this.range(p1, opcode === "Move" ? p3 : p3 + 1).map((value, at) => this.set(p2 + at, value));
      case "Goto":
      case "NotNull":
        return this.branchTo(p2);
      case "InitCoroutine":
        return this.coroutineEnds.push(p2);
      case "Yield":
        return this.branchTo(this.coroutineEnds.findLast((end) => end > addr) ?? 0);
      case "OpenRead":
        return this.cursors.set(p1, this.sources.columnsAt(p2));
      case "OpenDup":
        return this.cursors.set(p1, this.fields(p2));
      case "OpenPseudo":
        return this.records.set(p1, p2);
      case "OpenEphemeral":
      case "SorterOpen":
        return this.sortKeys.set(p1, Number(/\d+/.exec(p4 ?? "")?.[0] ?? 0));
      case "Column":
        return this.set(p3, this.fields(p1)[p2] ?? [UNKNOWN]);
      case "VColumn":
        return this.set(p3, [{ kind: "extracted" }]);
      case "MakeRecord":
        return this.set(p3, [{ kind: "unknown", fields: this.range(p1, p2) }]);
      case "RowData":
      case "SorterData":
        return this.set(p2, [{ kind: "unknown", fields: this.fields(p1) }]);
      case "Insert":
      case "IdxInsert":
      case "SorterInsert":
        return this.get(p2).map(({ fields = [] }) => mergeInto(this.fields(p1), fields));
      case "ResultRow":
        return mergeInto(this.results, this.range(p1, p2));
      case "Sort":
      case "SorterSort": {
        if (!this.sources.isOrdered) return;
        // GROUP BY sorts too, and then compares each key with the last.
        const next = this.program.slice(addr + 1).find((one) => !/^(SorterData|Column)$/.test(one.opcode));
        const keys = next?.opcode === "Compare" ? [] : this.fields(p1).slice(0, this.sortKeys.get(p1));
        return this.use("order", keys.flat());
      }
      case "SeekGE":
      case "SeekLE":
      case "Found":
      case "NotFound":
        return this.range(p3, Number(p4)).map((key, at) => this.pair("equal", key, this.fields(p1)[at] ?? []));
      case "Compare":
        return this.range(p1, p3).map((value, at) => this.pair("merge", value, this.get(p2 + at)));
      case "Eq":
      case "Ne":
        return this.pair("equal", this.get(p1), this.get(p3));
      case "Lt":
      case "Le":
      case "Gt":
      case "Ge":
        return this.pair("order", this.get(p1), this.get(p3));
      case "Cast": {
        const isText = p2 <= TEXT_AFFINITY;
        this.use(isText ? "text" : "sum", this.get(p1));
        if (!isText) this.use("sum", [COMPUTED], literalsIn(this.get(p1)));
        if (p2 === REAL_AFFINITY) this.use("magnitude", this.get(p1));
        const kept = this.get(p1).map((one) => (one.kind === (isText ? "time" : "address") ? one : UNKNOWN));
        return this.set(p1, kept);
      }
      case "Function":
      case "PureFunc":
      case "AggStep": {
        const [, name = "", declared] = /^(.*)\((-?\d+)\)$/.exec(p4 ?? "") ?? [];
        const count = opcode === "AggStep" ? p5 : this.argumentCount(name, Number(declared), p2);
        return this.set(p3, this.call(name, this.range(p2, count)));
      }
      case "BitNot":
        return this.set(p2, this.negated(this.get(p1)));
      case "AggValue":
        return this.set(p3, this.get(p1));
      default:
        if (WRITES_P2.test(opcode)) return this.set(p2, [UNKNOWN]);
        if (!/^(Add|Subtract|Multiply|Divide|Remainder|Bit(And|Or)|Shift\w+|Concat|And|Or)$/.test(opcode)) return;
        return this.set(p3, this.operate(opcode, this.get(p2), this.get(p1)));
    }
  }

  private operate(opcode: string, left: Value, right: Value): Value {
    if (opcode === "Concat") {
      this.use("text", union(left, right));
      return [{ kind: "joined" }];
    }
    this.pair(/^(Bit|Shift)/.test(opcode) ? "bits" : "sum", left, right);
    this.use("sum", [COMPUTED], literalsIn(union(left, right)));
    const [base = "", shift = ""] = [left, right].map(([one, more]) =>
      one?.kind === "constant" && !more ? one.text : "",
    );
    if (opcode === "ShiftLeft" && /^\d+$/.test(base) && /^\d\d?$/.test(shift))
      return [constant(BigInt.asIntN(64, BigInt(base) << BigInt(shift)))];
    if (opcode === "Multiply") this.use("magnitude", union(left, right));
    const isMask = right.every(({ text }) => Number.isInteger(Math.log2(Number(text))));
    if (opcode === "Divide" || opcode === "ShiftRight" || (opcode === "Remainder" && !isMask))
      this.use("magnitude", left);
    if (opcode === "BitAnd") this.excuseMasks(left, right);
    if (opcode === "Subtract" && addressesIn(right).length > 0) {
      if (isAllKernel(left) && isAllUser(right)) return left;
      const isMinus = left.length === 1 && left[0]?.kind === "constant" && left[0].text === "0";
      return isMinus || (isAllUser(left) && isAllKernel(right)) ? this.negated(right, "computed") : [DISTANCE];
    }
    const addresses = addressesIn(union(left, right));
    const isLowMask = [...left, ...right].some(({ kind, text }) => kind === "constant" && Number(text) >= 0);
    const isAddress = opcode === "BitAnd" ? !isLowMask : /^(Add|Subtract|BitOr)$/.test(opcode);
    return isAddress && addresses.length > 0 ? addresses : [COMPUTED];
  }

  private negated(value: Value, kind: Origin["kind"] = "unknown"): Value {
    const result = [{ kind }];
    this.use("negation", addressesIn(value), result);
    return result;
  }

  /** The wrong top bit of `~mask` is lost in `x & ~mask`. */
  private excuseMasks(left: Value, right: Value): void {
    const isLow = (value: Value): boolean =>
      value.every(({ kind, text }) => kind === "address" || (kind === "constant" && Number(text) >= 0));
    const masks = isLow(left) ? right : isLow(right) ? left : [];
    for (const [at, use] of this.uses.entries())
      if (use.as === "negation" && masks.includes(use.other)) this.uses[at] = { ...use, as: "merge" };
  }

  private call(name: string, values: readonly Value[]): Value {
    const [first = [], second = []] = values;
    const all = values.flat();
    const format = first[0]?.text ?? "";
    if (/^(like|glob|regexp)$/.test(name)) this.pair("pattern", first, second);
    if (name === "nullif") this.pair("equal", first, second);
    if (name === "min" || name === "max") this.pair("order", first, values.length > 1 ? second : [UNKNOWN]);
    if (/^(sum|total|avg|round|abs)$/.test(name)) this.use("sum", first);
    if (/^(sum|total|avg|round)$/.test(name)) this.use("magnitude", first);
    const isPrintf = name === "printf" || name === "format";
    if (isPrintf && !/%[-#,.\dl]*[xXpu]/.test(format)) this.use("magnitude", all);
    if (TAKES_TEXT.test(name)) this.use("text", all);
    if (GIVES_AN_ARGUMENT.test(name)) return name.startsWith("m") ? all : first;
    if (name === "datetime" || name === "current_timestamp") return [{ kind: "time", text: `${name}(…)` }];
    if (name === "strftime") return [{ kind: SORTS_AS_TIME.test(format) ? "unknown" : "formatted" }];
    if (/^(unixepoch|julianday|sum|total|avg|abs)$/.test(name)) return [COMPUTED];
    if (/^substr(ing)?$/.test(name) && first[0]?.kind === "time" && second[0]?.text === "1")
      return [{ kind: "clipped" }];
    if (name === "->>" || name === "json_extract") return [{ kind: "extracted" }];
    if (name === "parse_address") return [this.sources.parsedAddress];
    const isHex = isPrintf && /^(0x)?%#?l*x$/i.test(format);
    return [name === "address" || isHex ? { kind: "hex" } : UNKNOWN];
  }

  private use(as: Use["as"], value: Value, others: Value = [UNKNOWN]): void {
    for (const origin of value) for (const other of others) this.uses.push({ as, origin, other });
  }

  private pair(as: Use["as"], one: Value, other: Value): void {
    // Two long lists of literals would otherwise make millions of pairs.
    const isColumn = ({ kind }: Origin): boolean => kind !== "string" && kind !== "constant";
    for (const [side, facing] of [
      [one, other],
      [other, one],
    ] as const) {
      // As in `coalesce(x, -1) = -1`, which asks for the default.
      const defaults = new Set(
        side.flatMap(({ kind, text }) => (kind === "constant" && text?.startsWith("-") ? text : [])),
      );
      this.use(
        as,
        side.filter(isColumn),
        as === "equal" ? facing.filter(({ text = "" }) => !defaults.has(text)) : facing,
      );
      this.use("merge", addressesIn(side).slice(0, 1), literalsIn(side));
    }
  }

  private argumentCount(name: string, declared: number, first: number): number {
    if (declared >= 0) return declared;
    // Of a function that has no mark, only the first argument matters.
    if (!isMarked(name, 2)) return 1;
    let count = 0;
    while (this.registers.has(first + count) && this.get(first + count)[0]?.text !== END) count++;
    return this.registers.has(first + count) ? count : 0;
  }

  private branchTo(address: number): void {
    const join = this.joins.getOrInsert(address, new Map());
    for (const [at, value] of this.registers) join.set(at, union(join.get(at) ?? value, value));
  }

  private fields(cursor: number): Value[] {
    const record = this.records.get(cursor);
    if (record === undefined) return this.cursors.getOrInsert(cursor, []);
    const merged: Value[] = [];
    for (const { fields = [] } of this.get(record)) mergeInto(merged, fields);
    return merged;
  }

  private get(register: number): Value {
    return this.registers.get(register) ?? [];
  }

  private set(register: number, value: Value): void {
    this.registers.set(register, value);
  }

  private range(first: number, count: number): Value[] {
    return Array.from({ length: count }, (_, at) => this.get(first + at));
  }
}

function mergeInto(target: Value[], values: readonly Value[]): void {
  for (const [at, value] of values.entries()) target[at] = union(target[at], value);
}
