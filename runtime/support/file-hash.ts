import { open } from "node:fs/promises";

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
