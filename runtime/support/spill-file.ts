// Files that hold what is too large for memory, and the rows that are kept in them.
import { closeSync, ftruncateSync, openSync, readSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { limits } from "../../generated/limits";
import type { LazyRows } from "../contract";
import { messageOf, ToolError } from "./errors";
import { ensureFolder, homeFolder } from "./home";

let bytesInUse = 0;

export const spillBytesInUse = (): number => bytesInUse;

function openUnlinked(folder: string): number {
  const path = join(folder, `pagewalk-${crypto.randomUUID()}`);
  const fd = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return fd;
}

function noRoom(error: unknown): ToolError {
  const next = `Free disk space under ${homeFolder()}, or set PAGEWALK_HOME to a writable folder`;
  return new ToolError("unavailable", `A temporary file could not be written (${messageOf(error)})`, next);
}

/** A private file with no name. The caller closes it. */
export function openTemporary(): number {
  try {
    return openUnlinked(ensureFolder("tmp"));
  } catch (homeError) {
    try {
      return openUnlinked(tmpdir());
    } catch {
      throw noRoom(homeError);
    }
  }
}

/** An append-only temporary file. By default it has no name, so nothing is left behind however the server ends. */
export class SpillFile {
  size = 0;
  private closed = false;

  /** Takes over `fd`, for a new empty file that must have a name. */
  constructor(readonly fd: number = openTemporary()) {}

  static holding(bytes: Uint8Array): SpillFile {
    const file = new SpillFile();
    try {
      file.append(bytes);
    } catch (error) {
      file.close();
      throw error;
    }
    return file;
  }

  /** Throws as `reserve` would, and claims nothing. */
  checkRoom(length: number): void {
    this.assertOpen();
    if (bytesInUse + length > limits.spill_bytes) {
      throw new ToolError(
        "limit_exceeded",
        `Stored results would pass the spill_bytes limit of ${limits.spill_bytes}`,
        "Narrow the request, or free earlier results with memory_release_result",
      );
    }
  }

  /** Claims the next `length` bytes against the quota, for a caller that writes to `fd` itself. Returns their offset. */
  reserve(length: number): number {
    this.checkRoom(length);
    bytesInUse += length;
    this.size += length;
    return this.size - length;
  }

  /** Returns the offset at which the bytes now lie. */
  append(bytes: Uint8Array): number {
    const offset = this.reserve(bytes.length);
    try {
      for (let done = 0; done < bytes.length; )
        done += writeSync(this.fd, bytes, done, bytes.length - done, offset + done);
    } catch (error) {
      throw noRoom(error);
    }
    return offset;
  }

  read(offset: number, length: number): Uint8Array {
    this.assertOpen();
    const bytes = new Uint8Array(Math.max(0, Math.min(length, this.size - offset)));
    for (let done = 0; done < bytes.length; ) {
      const got = readSync(this.fd, bytes, done, bytes.length - done, offset + done);
      if (got === 0) break; // A reserved tail that was never written is a hole of zeroes.
      done += got;
    }
    return bytes;
  }

  clear(): void {
    ftruncateSync(this.fd, 0);
    bytesInUse -= this.size;
    this.size = 0;
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    bytesInUse -= this.size;
    closeSync(this.fd);
  }

  // The descriptor's number may by now belong to another file.
  private assertOpen(): void {
    if (this.closed) throw new ToolError("not_found", "The stored data was released while in use", "Repeat the call");
  }
}

type JsonRow = Record<string, unknown>;

const BLOCK_CHARACTERS = 64 * 1024;
const BATCH_ROWS = 512;

interface Block {
  readonly firstRow: number;
  readonly rows: number;
  readonly offset: number;
  readonly bytes: number;
}

/** JSON lines: full blocks in a spill file, and the last in memory. Its maker is its first holder. */
export class StoredRows implements LazyRows<JsonRow> {
  length = 0;
  /** The room that the rows take, on disk and in memory together. */
  bytes = 0;
  private holders = 1;
  private readonly blocks: Block[] = [];
  private tail: string[] = [];
  private tailCharacters = 0;
  private file?: SpillFile;

  add(row: JsonRow): void {
    const line = JSON.stringify(row);
    this.tail.push(line);
    this.tailCharacters += line.length;
    this.bytes += line.length;
    this.length++;
    if (this.tailCharacters < BLOCK_CHARACTERS) return;
    this.file ??= new SpillFile();
    const bytes = Buffer.from(this.tail.join("\n"));
    const rows = this.tail.length;
    this.blocks.push({ firstRow: this.length - rows, rows, offset: this.file.append(bytes), bytes: bytes.length });
    this.tail = [];
    this.tailCharacters = 0;
  }

  slice(start: number, end: number): JsonRow[] {
    const within = (lines: string[], firstRow: number): string[] =>
      lines.slice(Math.max(0, start - firstRow), Math.max(0, end - firstRow));
    const stored = this.blocks
      .filter(({ firstRow, rows }) => firstRow < end && firstRow + rows > start)
      .flatMap(({ firstRow, offset, bytes }) =>
        within(new TextDecoder().decode(this.file?.read(offset, bytes)).split("\n"), firstRow),
      );
    return [...stored, ...within(this.tail, this.length - this.tail.length)].map((line) => JSON.parse(line));
  }

  /** The same rows, kept until this view too is released. */
  share(): LazyRows<JsonRow> {
    this.holders++;
    let isHeld = true;
    const release = (): void => {
      if (isHeld) this.release();
      isHeld = false;
    };
    return { length: this.length, slice: (start, end) => this.slice(start, end), release };
  }

  release(): void {
    if (--this.holders === 0) this.file?.close();
  }
}

/** Reads rows in batches that start small, since one row may be a megabyte. */
export function* eachRow<Row>(rows: Omit<LazyRows<Row>, "release">, start = 0): Generator<Row> {
  for (let at = start, batch = 1; at < rows.length; ) {
    const began = performance.now();
    const slice = rows.slice(at, Math.min(rows.length, at + batch));
    at += batch;
    if (performance.now() - began < 4) batch = Math.min(BATCH_ROWS, batch * 4);
    yield* slice;
  }
}

/** Takes over the rows, and converts each as it is asked for. */
export const mapRows = <From, To>(rows: LazyRows<From>, convert: (row: From) => To): LazyRows<To> => ({
  length: rows.length,
  slice: (start, end) => rows.slice(start, end).map((row) => convert(row)),
  release: () => rows.release(),
});

/** Rows that are all in memory. Unlike closures made in a handler, these keep none of its session alive. */
export const heldRows = <Row>(rows: readonly Row[]): LazyRows<Row> => ({
  length: rows.length,
  slice: (start, end) => rows.slice(start, end),
  release() {},
});
