// xz files, after the .xz file format. The decoder stops after one stream, and a file may hold several.
import { XzReadableStream } from "xz-decompress";
import type { ByteSource } from "../../memory/stored-files";
import { bufferOf } from "../../memory/values";
import { ToolError } from "../../support/errors";
import { CutShort, partsOf } from "./stream";

const [HEADER_BYTES, FOOTER_BYTES] = [12, 12];
const UNSUPPORTED_OPTIONS = 6;
const LONGEST_INDEX = 16 << 20;
const LONGEST_PADDING = 65_536;

/** Where the stream that ends at `end` starts, by its index. Undefined if no stream ends there. */
function streamStart(source: ByteSource, end: number): number | undefined {
  const tail = source(Math.max(0, end - LONGEST_PADDING), Math.min(end, LONGEST_PADDING));
  const footerAt = end - tail.length + tail.findLastIndex(Boolean) + 1 - FOOTER_BYTES;
  const footer = bufferOf(source(footerAt, FOOTER_BYTES));
  if (footer.toString("latin1", 10) !== "YZ") return undefined;
  const indexBytes = (footer.readUInt32LE(4) + 1) * 4;
  const index = source(footerAt - indexBytes, Math.min(indexBytes, LONGEST_INDEX));
  let at = 1;
  function number(): number {
    let value = 0;
    for (let scale = 1, byte = 0x80; byte & 0x80; scale *= 128) {
      byte = index[at++] ?? 0;
      value += (byte & 0x7f) * scale;
    }
    return value;
  }
  let start = footerAt - indexBytes - HEADER_BYTES;
  // Each record is a block's stored size, less its padding, and then its decoded size.
  for (let records = number(); records > 0 && at < index.length; records--, number())
    start -= Math.ceil(number() / 4) * 4;
  return start >= 0 ? start : undefined;
}

async function* decodeStream(source: ByteSource, start: number, end: number): AsyncGenerator<Uint8Array> {
  const parts = partsOf(source, start, end);
  // The decoder asks for input while it still has output, and fails when it can do nothing with none.
  let isSpent = false;
  function pull(controller: ReadableStreamDefaultController<Uint8Array>): void {
    const { value } = parts.next();
    isSpent = value === undefined;
    controller.enqueue(value ?? new Uint8Array());
  }
  try {
    yield* new XzReadableStream(new ReadableStream({ pull }, { highWaterMark: 0 }));
  } catch (error) {
    if (String(error).endsWith(`error code ${UNSUPPORTED_OPTIONS}`))
      throw new ToolError(
        "unsupported",
        "This xz file uses a filter or a SHA-256 check, which are not read",
        "Unpack it first: xz -dc < FILE > unpacked",
      );
    throw isSpent ? new CutShort() : error;
  }
}

export async function* decodeXz(source: ByteSource, size: number): AsyncGenerator<Uint8Array> {
  const bounds = [size];
  for (let start = streamStart(source, size); start; start = streamStart(source, start)) bounds.push(start);
  const isWhole = streamStart(source, bounds.at(-1) ?? size) === 0;
  let start = 0;
  for (const end of isWhole ? bounds.reverse() : [size]) {
    yield* decodeStream(source, start, end);
    start = end;
  }
  if (!isWhole) throw new CutShort();
}
