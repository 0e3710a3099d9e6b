// What calls leave behind: results, kept for paging in bounded memory, and files, served under opaque URIs.

import { limits } from "../../generated/limits";
import type { MemoryGetResultPageOutput } from "../../generated/tools/memory_get_result_page";
import type { LazyRows, Rows } from "../contract";
import { ExpiringStore } from "../support/collections";
import { quoted, ToolError } from "../support/errors";
import type { FileAttributes } from "../support/file-attributes";
import { pacer } from "../support/pacing";
import { eachRow, SpillFile, StoredRows } from "../support/spill-file";

/** A row as it leaves: plain JSON. */
export type WireRow = Record<string, unknown>;
export type RowSet = LazyRows<WireRow>;

const isLazy = <Row>(rows: Rows<Row>): rows is LazyRows<Row> => "release" in rows;

export function releaseRows(rows: Rows<unknown> | undefined): void {
  if (rows && isLazy(rows)) rows.release();
}

function holdsText(cell: unknown, text: string): boolean {
  if (typeof cell === "object" && cell !== null) return Object.values(cell).some((inner) => holdsText(inner, text));
  return cell !== undefined && cell !== null && String(cell).toLowerCase().includes(text);
}

/** Takes over a handler's rows. Lazy rows stay lazy unless they must be filtered. */
export async function collectRows(
  rows: Rows<unknown>,
  toWire: (row: unknown) => WireRow,
  filter: string | undefined,
  signal: AbortSignal,
): Promise<RowSet> {
  if (isLazy(rows) && !filter) {
    return {
      length: rows.length,
      slice: (start, end) => rows.slice(start, end).map(toWire),
      release: () => rows.release(),
    };
  }
  const stored = new StoredRows();
  const wanted = filter?.toLowerCase();
  const pause = pacer(signal);
  try {
    for await (const row of isLazy(rows) ? eachRow(rows) : rows) {
      const wire = toWire(row);
      if (!wanted || holdsText(wire, wanted)) stored.add(wire);
      await pause();
    }
    return stored;
  } catch (error) {
    stored.release();
    throw error;
  } finally {
    releaseRows(rows);
  }
}

// Keeps results for paging.

export interface StoredResult {
  readonly rows: RowSet;
  /** Repeated on every page, so that none passes for a whole answer. */
  readonly complete: boolean;
  /** Those that its tool declares. */
  readonly columns?: readonly string[];
}

// Room for the page's own fields, and for a job's fields around them.
const ENVELOPE_CHARACTERS = 400;

/** A cursor is a result's id and the index of a row. */
const resultIdOf = (cursor: string): string => cursor.replace(/:\d+$/, "");

export class Results {
  private readonly store: ExpiringStore<StoredResult>;

  constructor(
    private readonly maxReply: number,
    lifetimeMs?: number,
    /** Finds a result that outlasts this store. */
    private readonly kept?: (id: string) => StoredResult | undefined,
  ) {
    this.store = new ExpiringStore({
      noun: "result",
      capacity: limits.stored_results,
      lifetimeMs,
      remedy: "Repeat the call that made it",
      release: ({ rows }) => rows.release(),
    });
  }

  get size(): number {
    return this.store.size;
  }

  add(result: StoredResult, id?: string): string {
    return this.store.add(result, id);
  }

  get(cursor: string): StoredResult {
    const id = resultIdOf(cursor);
    return (this.store.has(id) ? undefined : this.kept?.(id)) ?? this.store.get(id);
  }

  /** For a call that reads a result over time. Each slice asks again, and so notices a release meanwhile. */
  borrow(id: string): StoredResult {
    const stored = this.get(id);
    const slice: RowSet["slice"] = (start, end) => this.get(id).rows.slice(start, end);
    return { ...stored, rows: { length: stored.rows.length, slice, release() {} } };
  }

  release(cursor: string): boolean {
    return this.store.delete(resultIdOf(cursor));
  }

  /** At least one row, and no more than fit in a reply beside `taken` other characters. */
  page(cursor: string, limit: number | undefined, taken = 0): MemoryGetResultPageOutput {
    const id = resultIdOf(cursor);
    const all = this.get(id).rows;
    const start = Number(cursor.slice(id.length + 1));
    if (start > all.length) {
      throw new ToolError(
        "invalid_argument",
        `The cursor ${quoted(cursor)} lies past the last row`,
        "Use a next_cursor",
      );
    }
    let room = Math.min(limit ? Infinity : limits.page_characters, this.maxReply - taken - ENVELOPE_CHARACTERS);
    const rows: WireRow[] = [];
    for (const row of eachRow(all, start)) {
      room -= JSON.stringify(row).length + 1;
      if (room < 0 && rows.length > 0) break;
      if (rows.push(row) === limit || room < 0) break;
    }
    const end = start + rows.length;
    return { rows, total: all.length, result_id: id, ...(end < all.length && { next_cursor: `${id}:${end}` }) };
  }
}

// Files that calls produce, served under opaque URIs.

export const ARTIFACT_PREFIX = "memforensics://artifact/";

export interface Artifact {
  readonly uri: string;
  /** A suggestion, which may come from a target and so cannot be trusted as a path. */
  readonly name: string;
  readonly mimeType: string;
  readonly sha256: string;
  readonly file: SpillFile;
  /** Set if the file has a name, and so outlives the artifact. */
  readonly path?: string;
  /** Of a file that was extracted from a target. */
  readonly attributes?: FileAttributes;
}

export class Artifacts {
  private readonly store = new ExpiringStore<Artifact>({
    noun: "artifact",
    capacity: limits.stored_artifacts,
    remedy: "Repeat the call that made it",
    release: ({ file }) => file.close(),
  });

  get size(): number {
    return this.store.size;
  }

  /** Takes over the file. */
  add(content: Omit<Artifact, "uri">): Artifact {
    const artifact = { ...content, uri: ARTIFACT_PREFIX + crypto.getRandomValues(new Uint8Array(16)).toHex() };
    this.store.add(artifact, artifact.uri);
    return artifact;
  }

  addBytes(name: string, mimeType: string, bytes: Uint8Array): Artifact {
    const file = SpillFile.holding(bytes);
    return this.add({ name, mimeType, file, sha256: Bun.SHA256.hash(bytes, "hex") });
  }

  has(uri: string): boolean {
    return this.store.has(uri);
  }

  get(uri: string): Artifact {
    return this.store.get(uri);
  }

  list(): Artifact[] {
    return this.store.values();
  }

  release(uri: string): boolean {
    return this.store.delete(uri);
  }
}
