// The messages that libc, libstdc++, Rust, sanitizers and assertions leave in memory when they end a program.

import { type AddressSpace, regionAt } from "../memory/address-space";
import { quoted, ToolError } from "../support/errors";
import { readUnsigned } from "../symbols/symbols";
import type { Target } from "../targets/target";
import { lastPanicIn } from "./analysis/abort";
import type { LastWords, Output, StackFrame } from "./analysis/evidence";
import { isAborting, isInSanitizer, isPanicking, isTerminating } from "./analysis/evidence";

const MESSAGE_BYTES = 1024;
const REPORT_BYTES = 64 * 1024;
const SANITIZER_STACK_BYTES = 4096;
const ASSERTION_FRAMES = 10;
/** Those of redis and its forks, and of PostgreSQL. */
const REPORTS_ASSERTION = /^(_(server|redis)(Assert(WithInfo)?|Panic)|ExceptionalCondition)$/;
/** "GNUCC++\0", which begins the unwinder's part of an exception's header. */
const GNU_CXX_CLASS = 0x474e5543432b2b00n;
/** From that word, by the Itanium C++ ABI on 64-bit systems. */
const HEADER = { references: -96n, type: -80n, object: 32n };
const HOLDS_MESSAGE =
  /^std::(runtime_error|logic_error|system_error|invalid_argument|out_of_range|(domain|length|range|overflow|underflow)_error)$/;

function textAt(space: AddressSpace, address: bigint | undefined, bytes = MESSAGE_BYTES): string | undefined {
  if (!address) return undefined;
  const [text] = Buffer.from(space.read(address, bytes).bytes).toString().split("\0");
  return text?.trim() || undefined;
}

/** `__abort_msg` points to a 4-byte size, and then the text. */
function libcMessage({ space, symbols, pointerSize }: Target): string | undefined {
  try {
    const libc = symbols.modules().find(({ name }) => /^libc[.-]/.test(name));
    const record = readUnsigned(space, symbols.resolve(libc ? `${libc.path}!__abort_msg` : "__abort_msg"), pointerSize);
    return record ? textAt(space, record + 4n) : undefined;
  } catch (error) {
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}

/** Plain and nested names only; any other stays mangled. */
function typeName(mangled: string): string {
  const names = /^N?St/.test(mangled) ? ["std"] : [];
  let rest = mangled.replace(/^N?(St)?/, "");
  for (let length = /^\d+/.exec(rest)?.[0]; length; length = /^\d+/.exec(rest)?.[0]) {
    names.push(rest.slice(length.length, length.length + Number(length)));
    rest = rest.slice(length.length + Number(length));
  }
  return rest === (mangled.startsWith("N") ? "E" : "") ? names.join("::") : `type ${mangled}`;
}

/** The frames from the throw to abort have saved pointers to the exception. It is believed only if it is the only one. */
function uncaughtException({ space, pointerSize }: Target, stackPointer: bigint): string | undefined {
  if (pointerSize !== 8) return undefined;
  const word = (address: bigint | undefined, offset = 0n): bigint | undefined =>
    address ? readUnsigned(space, address + offset, 8) : undefined;
  const stack = Buffer.from(space.read(stackPointer, 1024).bytes);
  const found = new Set<bigint>();
  for (let at = 0; at + 8 <= stack.length; at += 8) {
    for (const offset of [0n, -HEADER.object, -HEADER.type]) {
      const header = stack.readBigUInt64LE(at) + offset;
      if (!regionAt(space.regions(), header) || word(header) !== GNU_CXX_CLASS) continue;
      // Freeing an earlier exception has put the allocator's link here.
      const references = readUnsigned(space, header + HEADER.references, 4);
      if (references && references < 256n) found.add(header);
    }
  }
  const [header] = found;
  const mangled = found.size === 1 ? textAt(space, word(word(header, HEADER.type), 8n)) : undefined;
  if (!mangled) return undefined;
  const type = typeName(mangled);
  const what = HOLDS_MESSAGE.test(type) ? textAt(space, word(header, HEADER.object + 8n)) : undefined;
  return what ? `${type}: ${what}` : type;
}

/** The small frame of Rust's panic handler holds the message as a pointer and a length. Again, only one is believed. */
function panicInMemory({ space, pointerSize }: Target, frames: readonly StackFrame[]): string | undefined {
  const start = frames.find((frame) =>
    /(panic_handler|begin_panic)(<.*>)?::\{+closure/.test(frame.function ?? ""),
  )?.stackPointer;
  const end = start && frames.find(({ stackPointer = 0n }) => stackPointer > start)?.stackPointer;
  if (pointerSize !== 8 || !start || !end || end - start > 256n) return undefined;
  const word = (address: bigint): bigint => readUnsigned(space, address, 8) ?? 0n;
  const found = new Set<string>();
  for (let at = start; at + 16n <= end; at += 8n) {
    // In some versions a String's capacity comes between the two.
    const [second, third] = [word(at + 8n), word(at + 16n)];
    const length = third > 0n && third < second ? third : second;
    if (length === 0n || length > MESSAGE_BYTES) continue;
    const { bytes, fault } = space.read(word(at), Number(length));
    const text = Buffer.from(bytes).toString();
    if (!fault && !/(?![\n\t])[\p{Cc}\ufffd]/u.test(text)) found.add(text);
  }
  return found.size === 1 ? [...found][0] : undefined;
}

/** AddressSanitizer ends the program while it holds a copy of its report, in pages of their own. */
function sanitizerReport({ space, pageSize }: Target, stackPointer: bigint): string | undefined {
  const stack = Buffer.from(space.read(stackPointer, SANITIZER_STACK_BYTES).bytes);
  for (let at = 0; at + 8 <= stack.length; at += 8) {
    const pointer = stack.readBigUInt64LE(at);
    if (pointer % pageSize !== 0n || !regionAt(space.regions(), pointer)) continue;
    if (/ERROR: \w+Sanitizer: /.test(textAt(space, pointer) ?? "")) return textAt(space, pointer, REPORT_BYTES);
  }
  return undefined;
}

/** The function that reports the failure may have left the stack by a tail call, but the call to it is still there. */
function failedAssertion({ arch, space, symbols }: Target, frames: readonly StackFrame[]): LastWords["assertion"] {
  for (const caller of frames.slice(1, ASSERTION_FRAMES).reverse()) {
    const callee = arch.unwinding.calleeBefore(space, caller.address);
    const symbol = callee === undefined ? undefined : symbols.describe(BigInt.asUintN(64, callee)).symbol;
    if (symbol?.offset !== 0n || !REPORTS_ASSERTION.test(symbol.name)) continue;
    // An assertion's condition and file.
    const strings = (arch.addressesPassed?.(space, caller.address) ?? []).flatMap((one) => textAt(space, one) ?? []);
    const innermost = frames.find(({ address }) => address === caller.address) ?? caller;
    return { caller: innermost, text: `${symbol.name}(${strings.length < 2 ? "…" : strings.map(quoted).join(", ")})` };
  }
  return undefined;
}

export function lastWordsOf(
  target: Target,
  frames: readonly StackFrame[],
  stackPointer: bigint | undefined,
  output: Output | undefined,
): LastWords {
  if (stackPointer === undefined) return {};
  if (isPanicking(frames))
    return { panic: (panicInMemory(target, frames) ?? lastPanicIn(output?.stderr ?? ""))?.slice(0, MESSAGE_BYTES) };
  if (isInSanitizer(frames)) return { output, sanitizer: sanitizerReport(target, stackPointer) };
  return {
    output,
    libc: libcMessage(target),
    exception: isTerminating(frames) ? uncaughtException(target, stackPointer) : undefined,
    assertion: isAborting(frames) ? failedAssertion(target, frames) : undefined,
  };
}
