// Unpacks compressed cores and images. A copy has no name, so it is private and goes however the server ends.
import { closeSync, ftruncateSync, readSync, writeSync } from "node:fs";
import { basename } from "node:path";
import { limits } from "../../generated/limits";
import type { Call } from "../contract";
import { DECODERS } from "../formats/compression/decoders";
import { CutShort, PART_BYTES } from "../formats/compression/stream";
import { identify } from "../formats/identify";
import {
  type ByteSource,
  changedError,
  fileSource,
  type StoredFile,
  StoredFiles,
  versionOf,
} from "../memory/stored-files";
import { bufferOf } from "../memory/values";
import { messageOf, quoted, ToolError } from "../support/errors";
import { freeBytes, homeFolder } from "../support/home";
import { KeyedMutex, pacer } from "../support/pacing";
import { openTemporary } from "../support/spill-file";

const HOLE_BYTES = 65_536;
const ZEROES = Buffer.alloc(HOLE_BYTES);
const HEAD_BYTES = 8192;
/** The share of the free space that is left to other programs. */
const SPARED = 0.05;

export interface Purpose {
  readonly limit: "unpacked_core_bytes" | "unpacked_image_bytes";
  /** Whether a file that starts so is worth unpacking. If not, its start is enough to say why it is refused. */
  wants(head: ByteSource): boolean;
}

/** By the version of the compressed file. */
const copies = new Map<string, UnpackedCopy>();
const mutex = new KeyedMutex();

/** It lasts while anything holds it. */
export class UnpackedCopy {
  /** What every answer must say if the compressed file is cut short. */
  readonly gaps: string[] = [];
  private readonly fd = openTemporary();
  private size = 0;
  private room = freeBytes(homeFolder()) * (1 - SPARED);
  private holders = 0;

  constructor(
    private readonly packed: StoredFile,
    private readonly format: string,
  ) {}

  /** Stands for the compressed file, whose path and version it keeps. */
  get file(): StoredFile {
    const { size, packed } = this;
    const descriptor = (): number => {
      if (this.holders > 0) return this.fd;
      throw droppedError(packed.path);
    };
    return { ...packed, size, descriptor, source: (offset, length) => fileSource(descriptor(), size)(offset, length) };
  }

  hold(): Disposable {
    const hold = new DisposableStack();
    this.holders++;
    hold.defer(() => {
      if (--this.holders > 0) return;
      this.holders = -Infinity;
      if (copyOf(this.packed) === this) copies.delete(versionOf(this.packed.stats));
      closeSync(this.fd);
    });
    return hold;
  }

  async fill({ limit, wants }: Purpose, call: Call): Promise<void> {
    const { packed, format } = this;
    const pause = pacer(call.signal);
    let reached = 0;
    // Each decoder is done with one part before it reads the next.
    const input = new Uint8Array(PART_BYTES);
    const source: ByteSource = (offset, length) => {
      reached = offset;
      if (length !== PART_BYTES || offset < 0) return packed.source(offset, length);
      return input.subarray(0, readSync(packed.descriptor(), input, 0, length, offset));
    };
    try {
      for await (const part of DECODERS[format]?.(source, packed.size) ?? []) {
        const hasHead = this.size >= HEAD_BYTES;
        if (this.size + part.length > limits[limit]) {
          const what = `${quoted(packed.path)} unpacks to more than the ${limit} limit of ${limits[limit]}`;
          throw new ToolError("limit_exceeded", what, `Unpack it yourself: ${format} -dc < FILE > unpacked`);
        }
        this.append(bufferOf(part));
        if (!hasHead && this.size >= HEAD_BYTES && !wants(this.file.source)) {
          this.gaps.push(`Only the start of ${quoted(packed.path)} was unpacked.`);
          break;
        }
        const paused = pause();
        if (paused) call.progress(Math.min(reached, packed.size), packed.size, `Unpacking ${basename(packed.path)}`);
        await paused;
      }
    } catch (error) {
      call.signal.throwIfAborted();
      if (error instanceof ToolError) throw error;
      const next = `Copy it again, or see how far ${format} -dc < FILE > unpacked gets`;
      if (!(error instanceof CutShort))
        throw new ToolError(
          "malformed",
          `${quoted(packed.path)} cannot be unpacked as ${format}: ${messageOf(error)}`,
          next,
        );
      const what = `${quoted(packed.path)} is cut short: its ${format} data ends early, after ${this.size} unpacked bytes.`;
      if (this.size < HEAD_BYTES) throw new ToolError("truncated", what, next);
      this.gaps.push(what);
    }
  }

  /** Zeroes are left as holes, since they are most of many dumps. */
  private append(part: Buffer): void {
    try {
      let isHole = false;
      // Larger writes take large folios of the page cache, which cost a virtual machine several times as much.
      for (let at = 0; at < part.length; at += HOLE_BYTES) {
        const piece = part.subarray(at, at + HOLE_BYTES);
        isHole = ZEROES.equals(piece);
        if (!isHole) this.write(piece, this.size + at);
      }
      this.size += part.length;
      if (isHole) ftruncateSync(this.fd, this.size);
    } catch (error) {
      const what = `${quoted(this.packed.path)} cannot be unpacked under ${homeFolder()} (${messageOf(error)}); nothing was left there`;
      const next = `Free disk space, set PAGEWALK_HOME to a larger disk, or unpack it elsewhere: ${this.format} -dc < FILE > unpacked`;
      throw new ToolError("unavailable", what, next);
    }
  }

  private write(bytes: Buffer, offset: number): void {
    this.room -= bytes.length;
    if (this.room < 0) throw new Error("the disk has too little free space");
    for (let done = 0; done < bytes.length; )
      done += writeSync(this.fd, bytes, done, bytes.length - done, offset + done);
  }
}

const droppedError = (path: string): ToolError =>
  new ToolError("target_gone", `The unpacked copy of ${quoted(path)} has been dropped`, "Start again with that path");

const copyOf = (file: StoredFile): UnpackedCopy | undefined => copies.get(versionOf(file.stats));

function formatOf(file: StoredFile): string | undefined {
  const container = identify(file.source);
  return container.kind === "compressed" && container.name in DECODERS ? container.name : undefined;
}

/** Undefined unless the file is compressed. Then `unpack` must have come first. */
export function unpackedCopy(file: StoredFile): UnpackedCopy | undefined {
  const copy = copyOf(file);
  if (!copy && formatOf(file)) throw droppedError(file.path);
  return copy;
}

/** Unpacks a file if it is compressed and has no copy yet, and holds the copy. The call's deadline waits meanwhile. */
export async function unpack(
  path: string,
  permits: (path: string) => boolean,
  purpose: Purpose,
  call: Call,
): Promise<Disposable | undefined> {
  const files = new StoredFiles(permits);
  using _open = files.hold();
  const file = files.open(path);
  const format = formatOf(file);
  if (!format) return undefined;
  using _pause = call.pauseDeadline();
  return await mutex.take(versionOf(file.stats), call.signal, async () => {
    const known = copyOf(file);
    if (known) return known.hold();
    const copy = new UnpackedCopy(file, format);
    using _filling = copy.hold();
    await copy.fill(purpose, call);
    if (!files.isUnchanged(path)) throw changedError(path);
    copies.set(versionOf(file.stats), copy);
    return copy.hold();
  });
}
