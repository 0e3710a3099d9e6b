// One statement in a database that exists only in memory.
import { constants, DatabaseSync, type SQLInputValue, type SQLOutputValue, type StatementSync } from "node:sqlite";
import { limits } from "../../generated/limits";
import { parseInteger } from "../contract";
import { didYouMean, firstFew, invalidArgument, messageOf, quoted, ToolError } from "../support/errors";
import {
  inexactInteger,
  namesIn,
  quotedAddresses,
  quotedName,
  tokensOf,
  withAddressesUnquoted,
} from "../support/sql-text";
import {
  addressText,
  type CellKind,
  type Column,
  DECLARED_TYPES,
  distinctNames,
  fromSql,
  type Row,
  toSql,
} from "./cells";
import type { Statement, TableShape } from "./protocol";
import { FULL_TIME, isShortTime, withTimesInFull } from "./times";

const { SQLITE_OK, SQLITE_DENY, SQLITE_SELECT, SQLITE_RECURSIVE, SQLITE_READ, SQLITE_FUNCTION, SQLITE_PRAGMA } =
  constants;
const HARMLESS_PRAGMAS = ["table_info", "table_xinfo", "table_list"];
const UNSAFE_FUNCTIONS = ["load_extension", "fts3_tokenizer"];
const ORDERING_WORDS = ["<", ">", "between", "order", "min", "max"];
const TIME_FUNCTIONS = ["datetime", "strftime", "unixepoch", "julianday", "timediff"];
const NAMED = 40;
const NEAR = 1n << 26n;

const KINDS_BY_TYPE = new Map(Object.entries(DECLARED_TYPES).map(([kind, type]) => [type, kind as CellKind]));

const notReadOnly = (): ToolError => invalidArgument("The SQL may only read", "Give one SELECT");

interface Table extends TableShape {
  insert?: StatementSync;
  /** The columns that the statement reads. Undefined if it does not read the table. */
  read?: Set<Column>;
  rows: number;
  /** The columns with a value in some row. */
  readonly filled: Set<Column>;
}

export class QueryDatabase {
  private readonly database = new DatabaseSync(":memory:");
  private readonly tables = new Map<string, Table>();
  /** The `'0x…'` of the statement that no text cell holds, and so can only mean an address. */
  private readonly addresses: Set<string>;
  private readonly mentioned: readonly string[];
  /** For each column that is read, where its addresses in the kernel's half lie. */
  private readonly kernelRanges = new Map<Column, { low: bigint; high: bigint }>();
  private readsUserAddresses = false;
  /** For each column that is read and has text, whether all of that is times. */
  private readonly holdsTimes = new Map<Column, boolean>();
  /** And whether all of it is four octal digits. */
  private readonly octal = new Map<Column, boolean>();

  constructor(
    private readonly statement: Statement,
    shapes: readonly TableShape[],
  ) {
    const { database } = this;
    // Sorting would otherwise spill to a temporary file.
    database.exec("PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF");
    database.limits.attach = 0;
    const asAddress = (value: SQLOutputValue): SQLInputValue =>
      typeof value === "bigint" ? addressText(value) : value;
    const inOrder = (value: SQLOutputValue): SQLInputValue =>
      typeof value === "bigint" ? value ^ -(2n ** 63n) : value;
    database.function("address", { deterministic: true, useBigIntArguments: true }, asAddress);
    database.function("unsigned_order", { deterministic: true, useBigIntArguments: true }, inOrder);
    for (const shape of shapes) {
      const columns = shape.columns.map(({ name, kind }) => `${quotedName(name)} ${DECLARED_TYPES[kind]}`);
      database.exec(`CREATE TABLE ${quotedName(shape.name)} (${columns.join(", ")})`);
      this.tables.set(shape.name.toLowerCase(), { ...shape, rows: 0, filled: new Set() });
    }
    this.mentioned = quotedAddresses(statement.sql);
    this.addresses = new Set(this.mentioned);
  }

  /** Checks the statement, and names the tables that must be filled. */
  tablesRead(): string[] {
    const { sql } = this.statement;
    const [first] = tokensOf(sql);
    if (first === undefined)
      throw invalidArgument("The SQL is empty", "Give one SELECT, or leave sql out to list the tables");
    if (!/^(select|with|values|pragma)$/i.test(first) && this.prepare(sql)) throw notReadOnly();
    const { sourceSQL } = this.prepare(sql);
    if (tokensOf(sql.slice(sourceSQL.length)).some((token) => token !== ";"))
      throw invalidArgument("The SQL holds more than one statement", "Give one SELECT; WITH names its steps");
    const inexact = inexactInteger(sql);
    if (inexact)
      throw invalidArgument(
        `SQLite would round ${quoted(inexact)}`,
        "Write an address as 0x…, and any other such number in quotes",
      );
    this.database.setAuthorizer(null);
    // The authorizer hears nothing of a table whose only use is in USING or NATURAL JOIN.
    const named = this.database.prepare("SELECT lower(name) AS name FROM sqlite_schema WHERE rootpage = ?");
    for (const { opcode, p2 = null } of this.database.prepare(`EXPLAIN ${sourceSQL}`).all()) {
      const table = opcode === "OpenRead" ? this.tables.get(String(named.get(p2)?.name)) : undefined;
      if (table) table.read ??= new Set();
    }
    this.database.exec("BEGIN");
    return [...this.tables.values()].filter(({ read }) => read).map(({ name }) => name);
  }

  fill(name: string, rows: readonly Row[]): void {
    const table = this.tables.get(name.toLowerCase());
    if (!table?.read) throw new Error(`${name} was not asked for`);
    const { columns, read } = table;
    table.insert ??= this.database.prepare(`INSERT INTO ${quotedName(name)} VALUES (${columns.map(() => "?").join()})`);
    for (const row of rows) {
      const values = columns.map((column) => {
        const key = column.key ?? column.name;
        const value = Object.hasOwn(row, key) ? toSql(row[key], column.kind) : null;
        if (value !== null) table.filled.add(column);
        if (read.has(column)) this.note(value, column);
        return value;
      });
      table.insert.run(...values);
    }
    table.rows += rows.length;
  }

  *rows(): Generator<Row> {
    const { parameters = {} } = this.statement;
    this.refuseVainComparisons();
    const sql = withTimesInFull(this.statement.sql, this.timeColumns);
    this.database.exec("COMMIT; PRAGMA query_only = ON");
    this.database.limits.length = limits.query_cell_bytes;
    const statement = this.prepare(this.readsAddresses ? withAddressesUnquoted(sql, this.addresses) : sql);
    statement.setReadBigInts(true);
    statement.setReturnArrays(true);
    statement.setAllowUnknownNamedParameters(true);
    const columns = statement.columns();
    const names = distinctNames(columns.map(({ name }) => name));
    const kinds = columns.map(({ type }) => KINDS_BY_TYPE.get(type ?? "computed"));
    const ranges = [...this.kernelRanges.values()];
    // As a negative number, the result of `max(base)` or `base + size` would be of no use.
    const isAddress = (value: bigint): boolean =>
      value < -NEAR && ranges.some(({ low, high }) => value > low - NEAR && value < high + NEAR);
    const bound = Object.entries(parameters).map(([name, value]) => [name, toSql(value, "mixed")]);
    try {
      for (const row of statement.iterate(Object.fromEntries(bound))) {
        const values = Object.values(row);
        yield Object.fromEntries(names.map((name, at) => [name, fromSql(values[at] ?? null, kinds[at], isAddress)]));
      }
    } catch (error) {
      throw this.explained(error);
    }
  }

  /** Where the answer may not mean what it seems to. */
  warnings(): string[] {
    const { sql } = this.statement;
    const words = namesIn(sql);
    const empty = [...this.tables.values()].flatMap(({ name, read = [], rows, filled }) =>
      [...read]
        .filter((one) => rows > 0 && !filled.has(one) && words.has(one.name.toLowerCase()))
        .map((one) => `${name}.${one.name}`),
    );
    const warnings = empty.length > 0 ? [`No row has a value in ${firstFew(empty, NAMED)}.`] : [];
    const tokens = tokensOf(sql);
    const isReshaped = withTimesInFull(sql, this.timeColumns) !== sql || TIME_FUNCTIONS.some((name) => words.has(name));
    const time = this.timeColumns.size > 0 && !isReshaped ? tokens.find(isShortTime) : undefined;
    if (time) warnings.push(`${quoted(time)} was compared as text. Write it as the rows do: 2024-05-01T12:00:00.000Z.`);
    if (!this.readsAddresses) return warnings;
    const halves = new Set<"kernel" | "user">();
    if (this.kernelRanges.size > 0) halves.add("kernel");
    if (this.readsUserAddresses) halves.add("user");
    for (const literal of [...this.addresses, ...tokens.filter((token) => /^0x/i.test(token))])
      halves.add((parseInteger(literal) ?? 0n) >= 2n ** 63n ? "kernel" : "user");
    if (halves.size > 1 && ORDERING_WORDS.some((word) => words.has(word)) && !words.has("unsigned_order"))
      warnings.push(
        "Kernel addresses are negative in SQL. To order them with user addresses, compare unsigned_order(x).",
      );
    const isText = (token: string): boolean => /^'0x/i.test(token) && !this.addresses.has(token.slice(1, -1));
    const text = words.has("address") ? undefined : tokens.find(isText);
    if (text) warnings.push(`${quoted(text)} was taken as text, which no address equals. Match it against address(x).`);
    return warnings;
  }

  /** SQLite would answer these without complaint, and wrongly. */
  private refuseVainComparisons(): void {
    const read = [...this.tables.values()].flatMap(({ read = [] }) => [...read]);
    const tokens = tokensOf(this.statement.sql);
    for (const [at, token] of tokens.entries()) {
      const name = [...namesIn(token)].at(-1);
      const columns = read.filter((column) => column.name.toLowerCase() === name);
      const following = tokens.slice(at + 1, at + 4).join(" ");
      if (columns.length === 0) continue;
      if (columns.every(({ kind }) => kind === "bool") && /^([=!<] [=>]|=|is( not)?) '(true|false)'/i.test(following))
        throw invalidArgument(`${quoted(token)} is 1, 0 or NULL, and never text`, "Write true or false without quotes");
      const isOctal = name === "mode" && columns.every((column) => this.octal.get(column));
      if (isOctal && /^(&|([=!<] [=>]|=) (?![1-7]\d{3}\b)\d)/.test(following))
        throw invalidArgument(
          `${quoted(token)} is text: four octal digits`,
          "Write mode = '0644', or mode GLOB '[4-7]*' for setuid",
        );
    }
  }

  private get readsAddresses(): boolean {
    return [...this.tables.values()].some(({ read }) => read?.values().some(({ kind }) => kind === "address"));
  }

  private get timeColumns(): Set<string> {
    return new Set([...this.holdsTimes].flatMap(([{ name }, isTime]) => (isTime ? name.toLowerCase() : [])));
  }

  private note(value: SQLInputValue, column: Column): void {
    if (typeof value === "string" && this.octal.get(column) !== false) this.octal.set(column, /^[0-7]{4}$/.test(value));
    if (typeof value === "string" && this.holdsTimes.get(column) !== false)
      this.holdsTimes.set(column, FULL_TIME.test(value));
    if (typeof value === "string" && this.mentioned.length > 0) this.addresses.delete(value);
    if (column.kind !== "address" || typeof value !== "bigint") return;
    if (value > 0n) this.readsUserAddresses = true;
    if (value >= 0n) return;
    const range = this.kernelRanges.getOrInsert(column, { low: value, high: value });
    if (value < range.low) range.low = value;
    if (value > range.high) range.high = value;
  }

  private prepare(sql: string): StatementSync {
    this.database.setAuthorizer((action, first, second) =>
      this.permits(action, first, second) ? SQLITE_OK : SQLITE_DENY,
    );
    try {
      return this.database.prepare(sql);
    } catch (error) {
      throw this.explained(error);
    }
  }

  private permits(action: number, first: string | null, second: string | null): boolean {
    if (action === SQLITE_FUNCTION) return !UNSAFE_FUNCTIONS.includes(second ?? "");
    if (action === SQLITE_PRAGMA) return HARMLESS_PRAGMAS.includes(first?.toLowerCase() ?? "");
    if (action !== SQLITE_READ) return action === SQLITE_SELECT || action === SQLITE_RECURSIVE;
    const table = this.tables.get(first?.toLowerCase() ?? "");
    if (!table) return true;
    table.read ??= new Set();
    const column = table.columns.find(({ name }) => name === second);
    if (column) table.read.add(column);
    return true;
  }

  private explained(error: unknown): ToolError {
    const message = messageOf(error).slice(0, 300);
    if (/not authorized|authorization denied|readonly database/.test(message)) return notReadOnly();
    if (/too big/.test(message))
      return new ToolError(
        "limit_exceeded",
        `A value passed the query_cell_bytes limit of ${limits.query_cell_bytes}`,
        "Select less",
      );
    const [, noun, typed = ""] = /^no such (table|column): (?:.*\.)?(.*)/s.exec(message) ?? [];
    const all = [...this.tables.values()];
    if (noun === "table") {
      const names = all.map(({ name }) => name);
      const known = names.length > 0 ? `The tables are ${firstFew(names, 2 * NAMED)}. ` : "";
      const more = "image_path makes tables of its short plugins, and results of any tool's rows";
      return invalidArgument(`There is no table ${quoted(typed)}${didYouMean(typed, names)}`, known + more);
    }
    if (noun !== "column")
      return invalidArgument(
        `SQLite says: ${message}`,
        "Correct the SQL; a column named like a keyword needs double quotes",
      );
    const words = namesIn(this.statement.sql);
    const named = all.filter(({ name }) => words.has(name.toLowerCase()));
    const columns = ({ columns }: Table): string[] => columns.map(({ name }) => name);
    const lists = named.map((table) => `${table.name} has ${firstFew(columns(table), NAMED)}`);
    const what = `There is no column ${quoted(typed)}${didYouMean(typed, named.flatMap(columns))}`;
    return invalidArgument(what, [...lists, "text goes in single quotes"].join("; "));
  }
}
