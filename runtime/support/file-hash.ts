import { open } from "node:fs/promises";
import type { Call } from "../contract";

const CHUNK_BYTES = 1 << 20;

/** Reads a file of any size through one buffer. */
export async function hashFile(
  path: string,
  signal: AbortSignal,
  onChunk: (bytes: Uint8Array) => void,
): Promise<string> {
  await using file = await open(path, "r");
  const hasher = new Bun.SHA256();
  const buffer = new Uint8Array(CHUNK_BYTES);
  for (;;) {
    signal.throwIfAborted();
    const { bytesRead } = await file.read(buffer, 0, buffer.length, null);
    if (bytesRead === 0) return hasher.digest("hex");
    hasher.update(buffer.subarray(0, bytesRead));
    onChunk(buffer.subarray(0, bytesRead));
  }
}

/** Reports its progress to the call, against `total` if that is known. */
export async function hashWithProgress(
  path: string,
  call: Call,
  message: string,
  total?: number,
): Promise<{ sha256: string; size: number }> {
  let size = 0;
  const sha256 = await hashFile(path, call.signal, ({ length }) => {
    size += length;
    call.progress(size, total, message);
  });
  return { sha256, size };
}
