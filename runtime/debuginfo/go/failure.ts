// What a Go program said as it died, from its memory.
import { limits } from "../../../generated/limits";
import { GoDamage } from "../../formats/go/tables";
import type { GoRuntime, Goroutine } from "./runtime";
import { KIND, wordIn } from "./types";

const MOST_PANICS = 8;
const MOST_FRAME_BYTES = 256;

/** By the time that a panic is fatal, the runtime has replaced an error or a Stringer with its text. */
function spellValue({ memory, types }: GoRuntime, type: number, data: number): string {
  if (type === 0) return "nil";
  const [kind, name] = [types.kindOf(type), types.nameOf(type)];
  const isNamed = name.includes(".");
  if (kind === KIND.string) {
    const text = memory.string(data, limits.go_message_bytes);
    return isNamed ? `${name}(${JSON.stringify(text)})` : text;
  }
  if (kind < KIND.bool || kind > KIND.float64) return `(${name}) 0x${data.toString(16)}`;
  const size = Math.min(types.sizeOf(type), 8);
  const bytes = Buffer.concat([memory.all(data, size)], 8);
  let value: bigint | number | boolean = bytes.readBigUInt64LE();
  if (kind === KIND.bool) value = value !== 0n;
  else if (kind <= KIND.int64) value = BigInt.asIntN(8 * size, value);
  else if (kind > KIND.uintptr) value = kind === KIND.float32 ? bytes.readFloatLE() : bytes.readDoubleLE();
  return isNamed ? `${name}(${value})` : `${value}`;
}

/** The first panic first: a deferred call may have raised another. */
export function panicsOf(runtime: GoRuntime, { address }: Goroutine): string {
  const { memory, g, types } = runtime;
  const layout = types.pointee(g.member("_panic").type);
  const lines: string[] = [];
  let panic = memory.word(address + g.offset("_panic"));
  for (let seen = 0; panic && seen < MOST_PANICS; seen++, panic = memory.word(panic + layout.offset("link"))) {
    const has = (flag: string): boolean => memory.all(panic + layout.offset(flag), 1).readUInt8() !== 0;
    if (has("goexit")) continue;
    const value = panic + layout.offset("arg");
    const text = spellValue(runtime, memory.word(value), memory.word(value + 8));
    const line = `panic: ${text}${has("recovered") ? " [recovered]" : ""}`;
    // From Go 1.25 a value that is raised again is turned into text only once.
    if (layout.has("repanicked") && has("repanicked") && lines.length > 0) lines[0] = `${line} [repanicked]`;
    else lines.unshift(line);
  }
  if (lines.length === 0) throw new GoDamage("the goroutine records no panic");
  return lines.join("\n");
}

/** `throw` and `fatal` print through a closure in their frame: its code, perhaps a panic, and then the text. */
export function fatalErrorIn(runtime: GoRuntime, name: string, start: number, end: number): string {
  const { memory } = runtime;
  const frame = memory.all(start, Math.min(Math.max(end - start, 0), MOST_FRAME_BYTES));
  for (let at = 0; at + 24 <= frame.length; at += 8) {
    if (runtime.codeAt(wordIn(frame, at))?.name !== `${name}.func1`) continue;
    for (const text of [at + 8, at + 16].filter((one) => one + 16 <= frame.length)) {
      const length = wordIn(frame, text + 8);
      if (wordIn(frame, text) && length > 0 && length <= limits.go_message_bytes)
        return `fatal error: ${memory.string(start + text, length)}`;
    }
  }
  throw new GoDamage(`it is not in the frame of ${name}`);
}

/** The fault that the signal handler has turned into a call of `sigpanic`. */
export function faultOf({ memory, g }: GoRuntime, { address }: Goroutine): { signal: number; address: bigint } {
  return {
    signal: memory.all(address + g.offset("sig"), 4).readUInt32LE(),
    address: memory.all(address + g.offset("sigcode1"), 8).readBigUInt64LE(),
  };
}
