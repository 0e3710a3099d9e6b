// Cells on their way into SQLite and out again, such that a column leaves as it came.
import type { SQLInputValue, SQLOutputValue } from "node:sqlite";
import { addressText, addressToSql } from "./addresses";

export type Row = Readonly<Record<string, unknown>>;

/** `address` and `decimal` are 64-bit integers that travel as text. */
export type CellKind = "address" | "decimal" | "bool" | "number" | "text" | "json" | "mixed";

export interface Column {
  /** In SQL. */
  readonly name: string;
  /** In a row, if that differs. */
  readonly key?: string;
  readonly kind: CellKind;
}

export const DECLARED_TYPES: Readonly<Record<CellKind, string>> = {
  address: "INTEGER",
  decimal: "INTEGER",
  bool: "BOOLEAN",
  number: "NUMERIC",
  text: "TEXT",
  json: "TEXT",
  mixed: "",
};

const FIELD_KINDS: Readonly<Record<string, CellKind>> = {
  address: "address",
  u64: "address",
  bool: "bool",
  integer: "number",
  pid: "number",
  number: "number",
  list: "json",
  map: "json",
  record: "json",
  value: "mixed",
  any: "mixed",
};

/** By a spec's type. */
export const kindOfField = (type: string): CellKind => FIELD_KINDS[type] ?? "text";

const ADDRESS = /^0x(0|[1-9a-f][0-9a-f]{0,15})$/;
const DECIMAL = /^(0|-?[1-9]\d{0,18})$/;

function kindOfCell(cell: unknown): CellKind {
  if (typeof cell === "boolean") return "bool";
  if (typeof cell === "number") return "number";
  if (typeof cell !== "string") return "json";
  if (ADDRESS.test(cell)) return "address";
  return DECIMAL.test(cell) && BigInt.asIntN(64, BigInt(cell)) === BigInt(cell) ? "decimal" : "text";
}

function commonKind(one: CellKind, other: CellKind): CellKind {
  if (one === other) return one;
  const areAmong = (...kinds: CellKind[]): boolean => kinds.includes(one) && kinds.includes(other);
  if (areAmong("decimal", "number")) return "number";
  return areAmong("address", "decimal", "text") ? "text" : "mixed";
}

/** SQL ignores letter case, and a row holds each name once: a repeat becomes `name_2`. */
export function distinctNames(names: readonly string[]): string[] {
  const given = new Set(names.map((name) => name.toLowerCase()));
  const taken = new Set<string>();
  return names.map((name) => {
    const isFree = (one: string): boolean => !taken.has(one) && (one === name.toLowerCase() || !given.has(one));
    let free = name;
    for (let copy = 2; !isFree(free.toLowerCase()); copy++) free = `${name}_${copy}`;
    taken.add(free.toLowerCase());
    return free;
  });
}

/** Learns the columns of rows that no spec describes. */
export class ColumnSurvey {
  private readonly kinds = new Map<string, CellKind | undefined>();

  /** `declared` are columns that exist even if no row fills them. */
  constructor(declared: readonly string[] = []) {
    for (const key of declared) this.kinds.set(key, undefined);
  }

  add(row: Row): void {
    for (const [key, cell] of Object.entries(row)) {
      const known = this.kinds.get(key);
      const kind = cell === null || cell === undefined ? known : kindOfCell(cell);
      this.kinds.set(key, known && kind ? commonKind(known, kind) : kind);
    }
  }

  get columns(): Column[] {
    const names = distinctNames([...this.kinds.keys()].map((key) => key.replaceAll("\0", "")));
    return [...this.kinds].map(([key, kind = "mixed"], at) => ({ name: names[at] ?? key, key, kind }));
  }
}

export function toSql(cell: unknown, kind: CellKind): SQLInputValue {
  if (cell === null || cell === undefined) return null;
  if (typeof cell === "object") return JSON.stringify(cell);
  if (typeof cell === "number") return Number.isSafeInteger(cell) ? BigInt(cell) : cell;
  if (typeof cell === "boolean") return cell ? 1n : 0n;
  if (typeof cell === "bigint") return cell < 0n ? cell : addressToSql(cell);
  const text = String(cell);
  return kind === "address" && ADDRESS.test(text) ? addressToSql(BigInt(text)) : text;
}

function parsedIfJson(text: string): unknown {
  try {
    return /^[[{]/.test(text) ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

/** Only `isAddress` tells whether an integer leaves as an address, since a column may mix them with other numbers. */
export function fromSql(
  value: SQLOutputValue,
  kind: string | undefined,
  isAddress: (value: bigint) => boolean,
): unknown {
  if (value instanceof Uint8Array) return value.toHex();
  if (typeof value === "string") return kind === "json" ? parsedIfJson(value) : value;
  // In digits, a rounded number would pass for an exact one.
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : value;
  if (value === null) return null;
  if (isAddress(value)) return addressText(value);
  if (kind === "bool" && (value === 0n || value === 1n)) return value === 1n;
  return kind !== "decimal" && Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}
