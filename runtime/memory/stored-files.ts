// The files behind a stored target. Descriptors are opened on use and closed when idle, so nothing has to own them.
import { type BigIntStats, closeSync, constants, fstatSync, openSync, readSync, statSync } from "node:fs";
import { descriptorPath } from "../../native/descriptor-path";
import { attempt, quoted, systemCode, ToolError } from "../support/errors";
import { checkPath, paths } from "../support/paths";
import type { AddressSpace } from "./address-space";

/** Reads a range of a file or of memory. The result is short where the bytes end. */
export type ByteSource = (offset: number, length: number) => Uint8Array;

const NOTHING = new Uint8Array();

export function fileSource(fd: number, size: number): ByteSource {
  return (offset, length) => {
    if (!Number.isSafeInteger(offset) || offset < 0 || offset >= size) return NOTHING;
    const bytes = new Uint8Array(Math.min(length, size - offset));
    return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, offset));
  };
}

/** The `size` bytes of memory from `base`. */
export function memorySource(space: AddressSpace, base: bigint, size: number): ByteSource {
  return (offset, length) =>
    Number.isSafeInteger(offset) && offset >= 0 && offset < size
      ? space.read(base + BigInt(offset), Math.min(length, size - offset)).bytes
      : NOTHING;
}

const [BLOCK_BYTES, KEPT_BLOCKS] = [4096, 256];

/** Keeps the pages that small reads touch, for tables that are searched where they lie. */
export function keepingPages(source: ByteSource): ByteSource {
  const pages = new Map<number, Uint8Array>();
  return (offset, length) => {
    const within = offset % BLOCK_BYTES;
    if (within + length > BLOCK_BYTES) return source(offset, length);
    const page = pages.get(offset - within) ?? source(offset - within, BLOCK_BYTES);
    if (pages.size >= KEPT_BLOCKS) pages.clear();
    pages.set(offset - within, page);
    // A minidump may hold part of a page.
    return within + length <= page.length ? page.subarray(within, within + length) : source(offset, length);
  };
}

const IDLE_MS = 500;
const FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY | constants.O_NOFOLLOW;

export interface StoredFile {
  readonly path: string;
  readonly stats: BigIntStats;
  readonly size: number;
  readonly source: ByteSource;
  /** Valid until the event loop turns, or for as long as the files are held. Throws `target_gone`. */
  descriptor(): number;
}

export const versionOf = (stats: BigIntStats): string => [stats.dev, stats.ino, stats.size, stats.ctimeNs].join(":");

function versionAt(path: string): string | undefined {
  return attempt(() => versionOf(statSync(path, { bigint: true })));
}

export const changedError = (path: string): ToolError =>
  new ToolError(
    "target_gone",
    `${quoted(path)} has changed or gone since it was opened`,
    "Start again with the file as it is now",
  );

function openingError(path: string, error: unknown): ToolError {
  if (error instanceof ToolError) return error;
  const code = systemCode(error);
  if (code === "EACCES" || code === "EPERM")
    return new ToolError("denied", `${quoted(path)} may not be read`, "Check its permissions");
  if (code === "EBUSY")
    return new ToolError(
      "unavailable",
      `${quoted(path)} is locked by another program`,
      "Close it there, or use a copy",
    );
  if (code === "ENOENT") return new ToolError("not_found", `${quoted(path)} does not exist`, "Check the path");
  return new ToolError("unavailable", `${quoted(path)} cannot be opened (${code ?? "not a path"})`, "Check the path");
}

/** Opening a FIFO or a device may block or act, and /proc/kcore is this machine's own memory. */
function irregularity(realPath: string, stats: BigIntStats): string | undefined {
  if (stats.isDirectory()) return "a folder";
  if (stats.isFIFO()) return "a FIFO";
  if (!stats.isFile()) return "a device or a socket";
  return /^\/(proc|sys)\//.test(realPath) ? "an interface of the running kernel" : undefined;
}

export class StoredFiles {
  /** What lay at each path that was tried, found or not. */
  private readonly versions = new Map<string, string | undefined>();
  private readonly descriptors = new Map<string, number>();
  private holds = 0;
  private timer: Timer | undefined;

  constructor(readonly permits: (path: string) => boolean) {}

  /** Throws unless this is a regular file that the operator lets be read. */
  open(path: string): StoredFile {
    try {
      checkPath(path);
      if (!this.permits(path))
        throw new ToolError("denied", `${quoted(path)} is not a file inside --root`, "Copy it there");
      this.watch(path);
      const realPath = paths.real(path);
      const stats = statSync(realPath, { bigint: true });
      const kind = irregularity(realPath, stats);
      if (kind) throw new ToolError("invalid_argument", `${quoted(path)} is ${kind}`, "Give the path of a saved file");
      const size = Number(stats.size);
      const descriptor = (): number => this.descriptorOf(realPath, versionOf(stats));
      descriptor();
      return {
        path,
        stats,
        size,
        descriptor,
        source: (offset, length) => fileSource(descriptor(), size)(offset, length),
      };
    } catch (error) {
      throw openingError(path, error);
    }
  }

  /** Makes a change to a file or folder, or its appearing, count for `isCurrent`. */
  watch(path: string): void {
    if (!this.versions.has(path)) this.versions.set(path, versionAt(path));
  }

  /** Whether a path still leads to what it did. */
  isUnchanged(path: string): boolean {
    return versionAt(path) === this.versions.get(path);
  }

  /** Whether opening the target again would find the same files. */
  get isCurrent(): boolean {
    return this.versions.keys().every((path) => this.isUnchanged(path));
  }

  hold(): Disposable {
    this.holds++;
    return {
      [Symbol.dispose]: (): void => {
        this.holds--;
        this.closeUnlessHeld();
      },
    };
  }

  private closeUnlessHeld(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.holds > 0) return;
    for (const fd of this.descriptors.values()) closeSync(fd);
    this.descriptors.clear();
  }

  private descriptorOf(realPath: string, version: string): number {
    const known = this.descriptors.get(version);
    if (known !== undefined) return known;
    if (versionAt(realPath) !== version) throw changedError(realPath);
    const fd = openSync(realPath, FLAGS);
    try {
      // A folder on the way may have been swapped for a link since the path was checked.
      if (versionOf(fstatSync(fd, { bigint: true })) !== version || !this.permits(descriptorPath(fd)))
        throw changedError(realPath);
    } catch (error) {
      closeSync(fd);
      throw error;
    }
    this.descriptors.set(version, fd);
    this.timer ??= setTimeout(() => this.closeUnlessHeld(), IDLE_MS).unref();
    return fd;
  }
}
