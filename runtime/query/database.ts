// One statement in a database that exists only in memory.
import { constants, DatabaseSync, type SQLInputValue, type SQLOutputValue, type StatementSync } from "node:sqlite";
import { limits } from "../../generated/limits";
import { parseInteger } from "../contract";
import { didYouMean, firstFew, invalidArgument, messageOf, quoted, ToolError } from "../support/errors";
import { inexactInteger, namesIn, oddSpaceIn, quotedName, tokensOf } from "../support/sql-text";
import { addressToSql, isKernelAddress, isNonCanonical } from "./addresses";
import { type Column, DECLARED_TYPES, distinctNames, fromSql, type Row, toSql } from "./cells";
import { adapted, faultOf, missedValue, negationFault } from "./comparisons";
import { DataFlow, DISTANCE, type Instruction, type Origin, type Use, type Value, withEndsMarked } from "./data-flow";
import { addFunctions } from "./functions";
import { HEX, Literals } from "./literals";
import type { Statement, TableShape } from "./protocol";
import { fractionDigits, isTime, MILLISECOND_DIGITS, withDigits } from "./times";

const { SQLITE_OK, SQLITE_DENY, SQLITE_SELECT, SQLITE_RECURSIVE, SQLITE_READ, SQLITE_FUNCTION, SQLITE_PRAGMA } =
  constants;
const HARMLESS_PRAGMAS = ["table_info", "table_xinfo", "table_list"];
const UNSAFE_FUNCTIONS = ["load_extension", "fts3_tokenizer"];
const NAMED = 40;
/** Columns whose values are words of ours, which a statement has to guess. */
const ENUMERATED = /^(state|protocol|family|type|kind|severity|level|source|field|outcome|attach_type)$/;
const MOST_WARNINGS = 5;

const notReadOnly = (): ToolError => invalidArgument("The SQL may only read", "Give one SELECT");

interface Table extends TableShape {
  insert?: StatementSync;
  /** The columns that the statement reads. Undefined if it does not read the table. */
  read?: Set<Column>;
  rows: number;
  /** What the columns with a value in some row hold. */
  readonly filled: Map<Column, { -readonly [Key in keyof Origin]: Origin[Key] }>;
}

function kindOfText(text: string, { name }: Column): Origin["kind"] {
  if (isTime(text)) return "time";
  return name === "mode" && /^[0-7]{4}$/.test(text) ? "octal" : "text";
}

function refuseFaults(uses: readonly Use[]): void {
  for (const use of uses) {
    const fault = faultOf(use);
    if (fault) throw fault;
  }
}

export class QueryDatabase {
  private readonly database = new DatabaseSync(":memory:");
  private readonly tables = new Map<string, Table>();
  /** Those of the cells and hex literals, which tells them from negative numbers. */
  private readonly nonCanonical = new Set<bigint>();
  private hasKernelAddress = false;
  /** The integers in other columns that could be taken for such values. */
  private readonly plain = new Set<bigint>();
  /** What `parse_address` has given, which is known only as the statement runs. */
  private readonly parsed = {
    kind: "address" as const,
    text: "parse_address(…)",
    hasKernelAddress: false,
    hasNonCanonical: false,
  };
  private usesOfParsed: readonly Use[] = [];
  private readonly missed = new Set<string>();
  private timeDigits = MILLISECOND_DIGITS;

  constructor(
    private readonly statement: Statement,
    shapes: readonly TableShape[],
  ) {
    const { database } = this;
    // Sorting would otherwise spill to a temporary file.
    database.exec("PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF");
    database.limits.attach = 0;
    addFunctions(
      database,
      { isHighValue: (value) => this.isHighValue(value), noteParsed: (value) => this.noteParsed(value) },
      () => this.timeDigits,
    );
    for (const shape of shapes) {
      const columns = shape.columns.map(({ name, kind }) => `${quotedName(name)} ${DECLARED_TYPES[kind]}`);
      database.exec(`CREATE TABLE ${quotedName(shape.name)} (${columns.join(", ")})`);
      this.tables.set(shape.name.toLowerCase(), { ...shape, rows: 0, filled: new Map() });
    }
  }

  /** Checks the statement, and names the tables that must be filled. */
  tablesRead(): string[] {
    const { sql } = this.statement;
    const space = oddSpaceIn(sql);
    if (space) throw invalidArgument(`The SQL has ${space} outside quotes`, "Type a plain space in its place");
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
    // The authorizer hears nothing of a table whose only use is in USING or NATURAL JOIN.
    for (const { opcode, p2 } of this.bytecodeOf(sourceSQL)) {
      const table = opcode === "OpenRead" ? this.tableAt(p2) : undefined;
      if (table) table.read ??= new Set();
    }
    this.database.exec("BEGIN");
    return [...this.tables.values()].filter(({ read }) => read).map(({ name }) => name);
  }

  fill(name: string, rows: readonly Row[]): void {
    const table = this.tables.get(name.toLowerCase());
    if (!table?.read) throw new Error(`${name} was not asked for`);
    const { columns } = table;
    table.insert ??= this.database.prepare(`INSERT INTO ${quotedName(name)} VALUES (${columns.map(() => "?").join()})`);
    for (const row of rows) {
      const values = columns.map((column) => {
        const key = column.key ?? column.name;
        const value = Object.hasOwn(row, key) ? toSql(row[key], column.kind) : null;
        if (value !== null) this.note(value, column, table);
        return value;
      });
      table.insert.run(...values);
    }
    table.rows += rows.length;
  }

  *rows(): Generator<Row> {
    const { parameters = {} } = this.statement;
    this.alignTimes();
    this.database.exec("COMMIT; PRAGMA query_only = ON");
    const names = distinctNames(
      this.prepare(this.statement.sql)
        .columns()
        .map(({ name }) => name),
    );
    const bound = Object.entries(parameters).map(([name, value]) => [name, toSql(value, "mixed")]);
    const { sql, results } = this.analysed();
    this.database.limits.length = limits.query_cell_bytes;
    const statement = this.prepare(sql);
    statement.setReadBigInts(true);
    statement.setReturnArrays(true);
    statement.setAllowUnknownNamedParameters(true);
    const outputs = names.map((name, at) => ({ name, convert: this.converterOf(results[at] ?? []) }));
    try {
      for (const row of statement.iterate(Object.fromEntries(bound))) {
        const values = Object.values(row);
        yield Object.fromEntries(outputs.map(({ name, convert }, at) => [name, convert(values[at] ?? null)]));
      }
    } catch (error) {
      throw this.explained(error);
    }
  }

  /** Where the answer may not mean what it seems to. */
  warnings(): string[] {
    const words = namesIn(this.statement.sql);
    const empty = [...this.tables.values()].flatMap(({ name, read = [], rows, filled }) =>
      [...read]
        .filter((one) => rows > 0 && !filled.has(one) && words.has(one.name.toLowerCase()))
        .map((one) => `${name}.${one.name}`),
    );
    const missed = [...this.missed].slice(0, MOST_WARNINGS);
    return empty.length > 0 ? [`No row has a value in ${firstFew(empty, NAMED)}.`, ...missed] : missed;
  }

  private alignTimes(): void {
    const columns = [...this.tables.values()].flatMap(({ name, filled }) =>
      [...filled].flatMap(([column, { kind, digits = [] }]) =>
        kind === "time" ? { name, column, digits: [...digits] } : [],
      ),
    );
    const typed = tokensOf(this.statement.sql).filter((token) => /^'\d{4}-.{15}\.\d{1,9}\D/.test(token));
    this.timeDigits = Math.max(
      this.timeDigits,
      ...columns.flatMap(({ digits }) => digits),
      ...typed.map(fractionDigits),
    );
    for (const { name, column, digits } of columns) {
      const cell = quotedName(column.name);
      if (digits.some((count) => count !== this.timeDigits))
        this.database.exec(`UPDATE ${quotedName(name)} SET ${cell} = full_time(${cell})`);
    }
  }

  /** The statement with its literals in the form of the cells, and where each column of its answer comes from. */
  private analysed(): { sql: string; results: readonly Value[] } {
    const literals = new Literals(this.statement);
    const { uses, results } = new DataFlow(this.bytecodeOf(withEndsMarked(literals.marked)), {
      columnsAt: (page) => {
        const { columns = [], filled } = this.tableAt(page) ?? {};
        return columns.map((column) => [filled?.get(column) ?? []].flat());
      },
      string: (text) => literals.originOf(text),
      parsedAddress: this.parsed,
      isOrdered: namesIn(this.statement.sql).has("order"),
    });
    refuseFaults(uses);
    this.usesOfParsed = uses.filter(({ origin }) => origin === this.parsed);
    // Where a literal meets addresses and other numbers, the addresses have the last word.
    for (const use of [...uses, ...uses.filter(({ origin }) => origin.kind === "address")]) {
      const replacement = adapted(use, this.timeDigits);
      if (replacement) literals.replacements.set(use.other, replacement);
      const missed = missedValue(use);
      if (missed) this.missed.add(missed);
    }
    for (const [{ bits, text = "" }, sql] of literals.replacements) {
      const value = HEX.test(sql) ? BigInt.asIntN(64, BigInt(sql)) : undefined;
      if (value !== undefined && value === addressToSql(bits ?? BigInt(text))) this.noteAddress(value);
    }
    return { sql: literals.rewritten, results };
  }

  /** So that a column leaves as it came. */
  private converterOf(origins: Value): (value: SQLOutputValue) => unknown {
    const kinds = new Set(origins.map(({ kind }) => kind));
    const [kind] = kinds.size === 1 ? kinds : [];
    const digits = Math.max(...origins.flatMap(({ digits = [] }) => [...digits]), 0);
    const areAmong = (...some: Origin["kind"][]): boolean => kinds.isSubsetOf(new Set(some));
    const constants = new Set(
      origins.flatMap((one) => (one.kind === "constant" && !one.hasNonCanonical ? [one.text] : [])),
    );
    const isPlain = areAmong("number", "decimal", "constant") && !origins.some((one) => one.hasNonCanonical);
    const hasAddressesOnly = kinds.has("address") && areAmong("address", "constant", "string");
    const hasNumbers = kinds.has("number") || kinds.has("decimal");
    const isDistance = origins.includes(DISTANCE) && origins.every(({ kind }) => kind !== "address");
    const isAddress = (value: bigint): boolean => {
      // Where a column holds both kinds, only the size of a difference tells that they met.
      if (isDistance && this.hasKernelAddress && value < -(1n << 62n)) throw negationFault("What is subtracted");
      if (isPlain || constants.has(String(value))) return false;
      if (!this.isHighValue(value)) return hasAddressesOnly && value >= 0n;
      if (!hasNumbers || !this.plain.has(value)) return true;
      if (areAmong("number", "decimal", "constant", "string", "text")) return false;
      throw invalidArgument(`${value} is in a column that holds addresses too`, "Put address(…) around those");
    };
    return (value) =>
      kind === "time" && typeof value === "string" && isTime(value)
        ? withDigits(value, digits)
        : fromSql(value, kind, isAddress);
  }

  private note(value: SQLInputValue, column: Column, { filled }: Table): void {
    const known = filled.get(column);
    const isOpen = column.kind === "text" && known?.kind !== "text";
    const kind = isOpen ? kindOfText(String(value), column) : column.kind;
    const origin =
      known ??
      filled.getOrInsert(column, {
        kind,
        text: column.name,
        values: kind === "text" && ENUMERATED.test(column.name) ? new Set() : undefined,
      });
    if ((origin.values?.add(String(value)).size ?? 0) > NAMED) origin.values = undefined;
    if (origin.kind !== kind) origin.kind = "text";
    if (kind === "time") origin.digits = (origin.digits ?? new Set<number>()).add(fractionDigits(String(value)));
    if (kind === "number" || kind === "decimal") {
      const integer = typeof value === "bigint" ? value : parseInteger(value);
      if (integer !== undefined && (isKernelAddress(integer) || isNonCanonical(integer))) this.plain.add(integer);
    }
    if (kind !== "address" || typeof value !== "bigint") return;
    origin.hasKernelAddress ||= isKernelAddress(value);
    origin.hasUserAddress ||= value > 0n && !isKernelAddress(value);
    origin.hasNonCanonical ||= isNonCanonical(value);
    this.noteAddress(value);
  }

  private noteParsed(value: bigint): void {
    this.noteAddress(value);
    const flag = isKernelAddress(value) ? "hasKernelAddress" : isNonCanonical(value) && "hasNonCanonical";
    if (!flag || this.parsed[flag]) return;
    this.parsed[flag] = true;
    refuseFaults(this.usesOfParsed);
  }

  private noteAddress(value: bigint): void {
    this.hasKernelAddress ||= isKernelAddress(value);
    if (isNonCanonical(value)) this.nonCanonical.add(value);
  }

  /** Whether an integer stands for a 64-bit value that SQLite's own do not reach. */
  private isHighValue(value: bigint): boolean {
    return isKernelAddress(value) ? this.hasKernelAddress : this.nonCanonical.has(value);
  }

  private bytecodeOf(sql: string): Instruction[] {
    this.database.setAuthorizer(null);
    try {
      return this.database.prepare(`EXPLAIN ${sql}`).all() as unknown as Instruction[];
    } catch (error) {
      throw this.explained(error);
    }
  }

  private tableAt(rootPage: number): Table | undefined {
    const found = this.database
      .prepare("SELECT lower(name) AS name FROM sqlite_schema WHERE rootpage = ?")
      .get(rootPage);
    return this.tables.get(String(found?.name));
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
    if (error instanceof ToolError) return error;
    const message = messageOf(error).slice(0, 300);
    if (/not authorized|authorization denied|readonly database/.test(message)) return notReadOnly();
    if (message.startsWith("error parsing regexp"))
      return invalidArgument(`REGEXP: ${message}`, "Use RE2's syntax, which has no lookaround or backreferences");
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
