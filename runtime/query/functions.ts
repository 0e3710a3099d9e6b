// The SQL functions that we add, and those of SQLite's that must know how cells are stored.
import { DatabaseSync, type SQLInputValue, type SQLOutputValue, type StatementSync } from "node:sqlite";
import { LRUCache } from "lru-cache";
import { limits } from "../../generated/limits";
import { parseInteger } from "../contract";
import { LinearRegex } from "../support/linear-regex";
import { addressText, addressToSql } from "./addresses";
import { parsedTime, withDigits } from "./times";

interface Addresses {
  isHighValue(value: bigint): boolean;
  noteParsed(value: bigint): void;
}

export function addFunctions(database: DatabaseSync, addresses: Addresses, timeDigits: () => number): void {
  // A function that is replaced can be called only on another connection.
  const plain = new DatabaseSync(":memory:", { readBigInts: true });
  plain.limits.length = limits.query_cell_bytes;
  const statements = new Map<string, StatementSync>();
  const original = (name: string, values: SQLInputValue[]): SQLOutputValue => {
    const sql = `SELECT ${name}(${values.map(() => "?").join()}) AS value`;
    return statements.getOrInsertComputed(sql, () => plain.prepare(sql)).get(...values)?.value ?? null;
  };
  const options = { deterministic: true, useBigIntArguments: true };
  database.function("address", options, (value) => (typeof value === "bigint" ? addressText(value) : value));
  database.function("parse_address", options, (value) => {
    if (typeof value !== "string") return value;
    const integer = parseInteger(value);
    if (integer === undefined || integer !== BigInt.asUintN(64, integer)) return null;
    const address = addressToSql(integer);
    addresses.noteParsed(address);
    return address;
  });
  database.function("full_time", options, (value) => value && withDigits(String(value), timeDigits()));
  const patterns = new LRUCache<string, LinearRegex>({ max: 1000, memoMethod: (source) => new LinearRegex(source) });
  database.function("regexp", options, (pattern, text) => {
    if (pattern === null || text === null) return null;
    return BigInt(patterns.memo(String(pattern)).exec(String(text)) !== null);
  });
  const withAllBits = (value: SQLOutputValue): SQLInputValue =>
    typeof value === "bigint" && addresses.isHighValue(value) ? BigInt.asIntN(64, BigInt(addressText(value))) : value;
  for (const name of ["printf", "format"])
    database.function(name, { ...options, varargs: true }, (...values) => original(name, values.map(withAllBits)));
  // Times compare as text, so these give the form of the rows. A local time is no time in UTC.
  for (const name of ["datetime", "current_timestamp"])
    database.function(name, { ...options, varargs: true }, (...values) => {
      const time = original("datetime", values);
      const isLocal = values.some((value) => /^localtime$/i.test(String(value)));
      return typeof time === "string" && !isLocal ? (parsedTime(time, timeDigits()) ?? time) : time;
    });
}
