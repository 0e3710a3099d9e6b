// Strings, bytes and code objects, and what a frame's place in its code means.
import { limits } from "../../../generated/limits";
import type { Layout } from "./layout";
import { damaged, ifReadable, type PythonMemory } from "./memory";
import { handlerDepth, lineInLocations, lineInPairs } from "./tables";

export interface ScriptPlace {
  /** The address of its bytecode instruction. */
  readonly instruction: number;
  readonly function: string;
  readonly file: string;
  readonly line?: number;
}

/** In characters. A longer name is cut. */
const LONGEST_NAME = 1024;
const LAST_CODE_POINT = 0x10ffff;
/** In a type, after its header. */
const [TYPE_NAME, TYPE_FLAGS] = [8, 152];
const [IS_BYTES, IS_STRING] = [1 << 27, 1 << 28];
const OWNED_BY_GENERATOR = 1;
/** Of a 3.10 frame: its stack of values, and its blocks, each of which records the depth at its start. */
const FRAME_310 = { values: 64, blockCount: 104, blocks: 112, blockBytes: 12, blockDepth: 8 };
const BYTECODE_310 = 48;
const MOST_KEPT_VALUES = 128;

export class PythonObjects {
  private readonly places = new Map<string, ScriptPlace>();

  constructor(
    readonly memory: PythonMemory,
    readonly layout: Layout,
  ) {}

  /** For memory that may have changed. */
  forget(): void {
    this.memory.forget();
    this.places.clear();
  }

  isInstance(object: number, typeName: string): boolean {
    const { memory, layout } = this;
    const name = ifReadable(() => memory.word(this.typeOf(object) + layout.header + TYPE_NAME));
    return name !== undefined && memory.isText(name, typeName);
  }

  /** Undefined for a frame that tracebacks leave out: one that has not begun, or the interpreter's own trampoline. */
  placeOf(frame: number): ScriptPlace | undefined {
    const { memory, layout } = this;
    const code = memory.reference(frame + layout.frame.code);
    const instruction = this.instructionOf(frame, code);
    const { firstTraceable } = layout.code;
    const { owner } = layout.frame;
    const isEarly = firstTraceable !== undefined && instruction < memory.int(code + firstTraceable);
    const key = `${code} ${instruction}`;
    const place = this.places.get(key) ?? this.readPlace(code, instruction, isEarly);
    this.places.set(key, place);
    return isEarly && owner !== undefined && memory.byte(frame + owner) !== OWNED_BY_GENERATOR ? undefined : place;
  }

  /** What the frame keeps on its stack for the blocks that it is in. Values above these may be stale. */
  keptValues(frame: number): number[] {
    const { memory, layout } = this;
    let [start, depth] = [0, 0];
    if (layout.frame.locals === undefined) {
      const { values, blockCount, blocks, blockBytes, blockDepth } = FRAME_310;
      const count = memory.int(frame + blockCount);
      start = memory.word(frame + values);
      depth = count > 0 ? memory.int(frame + blocks + (count - 1) * blockBytes + blockDepth) : 0;
    } else {
      const code = memory.reference(frame + layout.frame.code);
      const [exceptionTable, localCount] = [layout.header + 24, layout.code.firstLine + 4];
      start = frame + layout.frame.locals + 8 * memory.int(code + localCount);
      depth = handlerDepth(this.bytes(memory.word(code + exceptionTable)), this.instructionOf(frame, code));
    }
    return Array.from({ length: Math.min(depth, MOST_KEPT_VALUES) }, (_, at) => memory.reference(start + 8 * at));
  }

  private typeOf(object: number): number {
    return this.memory.word(object + this.layout.header - 8);
  }

  private hasFlag(object: number, flag: number): boolean {
    return (this.memory.int(this.typeOf(object) + this.layout.header + TYPE_FLAGS) & flag) !== 0;
  }

  /** -1 before the first. */
  private instructionOf(frame: number, code: number): number {
    const { memory, layout } = this;
    const { bytecode, copies } = layout.code;
    const { instruction: field, copyIndex } = layout.frame;
    let instruction = memory.int(frame + field);
    if (bytecode !== undefined) {
      const copy = copyIndex === undefined ? 0 : memory.int(frame + copyIndex);
      // The array of copies starts with its size.
      const start = copy && copies ? memory.word(memory.word(code + copies) + 8 + 8 * copy) : code + bytecode;
      instruction = (memory.word(frame + field) - start) / 2;
    }
    if (!Number.isInteger(instruction) || instruction < -1) throw damaged("frame", frame);
    return instruction;
  }

  private readPlace(code: number, instruction: number, isEarly: boolean): ScriptPlace {
    const { memory, layout } = this;
    const firstLine = memory.int(code + layout.code.firstLine);
    const table = this.bytes(memory.word(code + layout.code.lineTable));
    const lineIn = layout.code.bytecode === undefined ? lineInPairs : lineInLocations;
    // A program may replace a function's table with an empty one.
    const line = isEarly ? firstLine : table.length === 0 ? null : lineIn(table, firstLine, instruction);
    if (line === undefined) throw damaged("code", code);
    const { bytecode } = layout.code;
    const start = bytecode === undefined ? this.contentOf(memory.word(code + BYTECODE_310)) : code + bytecode;
    if (!Number.isSafeInteger(start)) throw damaged("code", code);
    return {
      instruction: start + 2 * Math.max(instruction, 0),
      function: this.string(memory.word(code + layout.code.name)),
      file: this.string(memory.word(code + layout.code.file)),
      line: line !== null && line > 0 ? line : undefined,
    };
  }

  private bytes(object: number): Buffer {
    const length = this.memory.word(object + this.layout.header);
    if (!this.hasFlag(object, IS_BYTES) || length > limits.python_table_bytes) throw damaged("table", object);
    return this.memory.bytes(this.contentOf(object), length);
  }

  /** Of a bytes object. It follows the length and a hash. */
  private contentOf(object: number): number {
    return object + this.layout.header + 16;
  }

  private string(object: number): string {
    const { memory, layout } = this;
    const { asciiBytes, compactBytes, kindBit } = layout.string;
    const length = memory.word(object + layout.header);
    const state = memory.int(object + layout.header + 16) >> kindBit;
    const [width, isCompact, isAscii] = [state & 7, state & 8, state & 16];
    if (!this.hasFlag(object, IS_STRING) || ![1, 2, 4].includes(width)) throw damaged("string", object);
    const data = isCompact ? object + (isAscii ? asciiBytes : compactBytes) : memory.word(object + compactBytes);
    const shown = Math.min(length, LONGEST_NAME);
    const bytes = memory.bytes(data, shown * width);
    const points = Array.from({ length: shown }, (_, at) => bytes.readUIntLE(at * width, width));
    const isEnded = memory.byte(data + length * width) === 0;
    if (!isEnded || points.some((point) => point > LAST_CODE_POINT)) throw damaged("string", object);
    // A file name that is not UTF-8 holds lone surrogates.
    return `${String.fromCodePoint(...points).toWellFormed()}${length > shown ? "…" : ""}`;
  }
}
