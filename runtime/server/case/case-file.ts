// The one SQLite file of a case. docs/investigating.md describes the format.
import { closeSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import type { DatabaseSync, SQLInputValue, SQLOutputValue } from "node:sqlite";
import { limits } from "../../../generated/limits";
import { messageOf, quoted, ToolError } from "../../support/errors";
import { eachRow } from "../../support/spill-file";
import type { RowSet, WireRow } from "../results";

const FILE_NAME = "case.sqlite";
const FORMAT_VERSION = 1;
/** "pgwk" */
const APPLICATION_ID = 0x7067776b;
/** How long one transaction keeps other servers, and this one's other calls, waiting. */
const TRANSACTION_MS = 50;
/** Longer than the first waits of SQLite's busy handler, so that another server gets its turn. */
const BETWEEN_TRANSACTIONS_MS = 20;

const SCHEMA = `
  CREATE TABLE images (
    path TEXT NOT NULL, fingerprint TEXT NOT NULL, size INTEGER NOT NULL, sha256 TEXT NOT NULL, hashed_at TEXT NOT NULL,
    PRIMARY KEY (path, fingerprint)
  );
  CREATE TABLE calls (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, version TEXT NOT NULL, front TEXT NOT NULL, tool TEXT NOT NULL,
    arguments TEXT NOT NULL, sensitive INTEGER NOT NULL, image_sha256 TEXT, outcome TEXT NOT NULL, reply TEXT NOT NULL,
    result_id TEXT, columns TEXT, row_count INTEGER, reuse_key TEXT
  );
  CREATE INDEX calls_by_result ON calls (result_id);
  CREATE INDEX calls_by_key ON calls (reuse_key);
  CREATE TABLE rows (call_id INTEGER NOT NULL REFERENCES calls, number INTEGER NOT NULL, row TEXT NOT NULL);
  CREATE UNIQUE INDEX rows_by_call ON rows (call_id, number);
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${FORMAT_VERSION};`;

export interface HashedImage {
  readonly path: string;
  readonly fingerprint: string;
  readonly size: number;
  readonly sha256: string;
}

export type Digest = Pick<HashedImage, "size" | "sha256">;

export interface CallRecord {
  readonly time: string;
  readonly version: string;
  readonly front: string;
  readonly tool: string;
  /** JSON */
  readonly arguments: string;
  readonly sensitive: number;
  readonly image_sha256: string | null;
  readonly outcome: "ok" | "partial" | "error";
  /** JSON: all but the rows. */
  readonly reply: string;
  readonly result_id: string | null;
  /** JSON: the names that the tool declares. */
  readonly columns: string | null;
  readonly reuse_key: string | null;
}

export interface StoredCall extends CallRecord {
  readonly id: number;
  /** Null until every row is in. */
  readonly row_count: number | null;
}

export class CaseFile {
  readonly path: string;
  private readonly database: DatabaseSync;

  constructor(folder: string) {
    this.path = join(folder, FILE_NAME);
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      // SQLite would let others read it.
      closeSync(openSync(this.path, "a", 0o600));
      const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
      this.database = new DatabaseSync(this.path, { timeout: limits.case_wait });
      // A case may come from someone else. The default journal stays, since a write-ahead log is a second file.
      this.database.exec("PRAGMA trusted_schema = OFF");
      this.transaction(() => this.checkFormat());
    } catch (error) {
      if (error instanceof ToolError) throw error;
      const what = `The case ${quoted(this.path)} cannot be opened (${messageOf(error)})`;
      throw new ToolError("unavailable", what, "Give --case a writable folder with room, new or with a case in it");
    }
  }

  hashOf({ path, fingerprint }: Pick<HashedImage, "path" | "fingerprint">): Digest | undefined {
    const found = this.one("SELECT sha256, size FROM images WHERE path = ? AND fingerprint = ?", path, fingerprint);
    return found && { sha256: String(found.sha256), size: Number(found.size) };
  }

  /** What the case knew of other files at this path. */
  earlierHashes(path: string): string[] {
    return this.database
      .prepare("SELECT DISTINCT sha256 FROM images WHERE path = ?")
      .all(path)
      .map(({ sha256 }) => String(sha256));
  }

  addImage({ path, fingerprint, size, sha256 }: HashedImage): void {
    const insert = this.database.prepare("INSERT OR IGNORE INTO images VALUES (?, ?, ?, ?, ?)");
    insert.run(path, fingerprint, size, sha256, new Date().toISOString());
  }

  /** Many rows take several transactions. Until the last, the call's outcome is `unfinished`. */
  async addCall(record: CallRecord, rows: RowSet | undefined): Promise<void> {
    const { database } = this;
    const names = Object.keys(record);
    const start = database.prepare(
      `INSERT INTO calls (${names.join()}) VALUES (${names.map((name) => `:${name}`).join()})`,
    );
    const insert = database.prepare("INSERT INTO rows VALUES (?, ?, ?)");
    const finish = database.prepare("UPDATE calls SET outcome = ?, row_count = ? WHERE id = ?");
    const remaining = rows && eachRow(rows);
    let id: number | bigint | undefined;
    let count = 0;
    const writeSome = (): boolean => {
      id ??= start.run({ ...record, outcome: "unfinished" }).lastInsertRowid;
      for (const end = performance.now() + TRANSACTION_MS; performance.now() < end; ) {
        const row = remaining?.next().value;
        if (!row) return finish.run(record.outcome, count, id).changes > 0;
        insert.run(id, count++, JSON.stringify(row));
      }
      return false;
    };
    while (!this.transaction(writeSome)) await Bun.sleep(BETWEEN_TRANSACTIONS_MS);
  }

  /** The latest finished call with this value. */
  find(column: "result_id" | "reuse_key", value: string): StoredCall | undefined {
    const sql = `SELECT * FROM calls WHERE ${column} = ? AND row_count IS NOT NULL ORDER BY id DESC LIMIT 1`;
    return this.one(sql, value) as StoredCall | undefined;
  }

  /** A reused answer has the result of the call that it came from. */
  calls(): Omit<StoredCall, "reply">[] {
    const sql = `
      SELECT c.id, c.time, c.front, c.tool, c.arguments, c.image_sha256, c.outcome, held.result_id, held.row_count,
        c.sensitive OR held.sensitive AS sensitive
      FROM calls c LEFT JOIN calls held ON held.id = (
        SELECT max(id) FROM calls
        WHERE result_id = coalesce(c.result_id, iif(json_valid(c.reply), c.reply ->> 'result_id')) AND row_count NOTNULL
      ) ORDER BY c.id`;
    return this.database.prepare(sql).all() as unknown as StoredCall[];
  }

  rowsOf({ id, row_count }: StoredCall): RowSet {
    const length = row_count ?? 0;
    const select = this.database.prepare(
      "SELECT row FROM rows WHERE call_id = ? AND number >= ? AND number < ? ORDER BY number",
    );
    const slice = (start: number, end: number): WireRow[] => {
      try {
        const rows = select.all(id, start, end);
        if (rows.length < Math.min(end, length) - start) throw new Error("some are missing");
        return rows.map(({ row }) => JSON.parse(String(row)));
      } catch (error) {
        const what = `The rows of call ${id} in ${quoted(this.path)} cannot be read (${messageOf(error)})`;
        throw new ToolError("malformed", what, "Restore the file, or give --case another folder");
      }
    };
    return { length, slice, release() {} };
  }

  private one(sql: string, ...values: SQLInputValue[]): Record<string, SQLOutputValue> | undefined {
    return this.database.prepare(sql).get(...values);
  }

  private checkFormat(): void {
    const [id, version] = ["application_id", "user_version"].map((name) => Number(this.one(`PRAGMA ${name}`)?.[name]));
    if (id === 0 && !this.one("SELECT 1 FROM sqlite_schema")) {
      this.database.exec(SCHEMA);
      return;
    }
    if (id !== APPLICATION_ID)
      throw new ToolError("malformed", `${quoted(this.path)} is no case of pagewalk's`, "Give --case another folder");
    if (version === FORMAT_VERSION) return;
    const what = `The case ${quoted(this.path)} has format ${version}, and this pagewalk reads ${FORMAT_VERSION}`;
    throw new ToolError("unsupported", what, "Upgrade pagewalk, or give --case another folder");
  }

  private transaction<Value>(work: () => Value): Value {
    this.database.exec("BEGIN IMMEDIATE");
    try {
      const value = work();
      this.database.exec("COMMIT");
      return value;
    } finally {
      if (this.database.isTransaction) this.database.exec("ROLLBACK");
    }
  }
}
