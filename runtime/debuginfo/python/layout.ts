// Where each 64-bit CPython keeps what is read of it. The numbers are `offsetof` over that version's headers.
// To add a version, give it an entry in `PUBLISHED`, and check the offsets that `publishedLayout` derives.
import type { PythonMemory } from "./memory";

export interface Layout {
  readonly minor: number;
  readonly isFreeThreaded: boolean;
  /** The size of `PyObject`, which ends with its type. */
  readonly header: number;
  /** `gil`: up to 3.11 the one GIL lies in the runtime; later each interpreter points to its own. */
  readonly runtime: { readonly interpreters: number; readonly gil?: number };
  readonly interpreter: { readonly next: number; readonly threads: number; readonly gil?: number };
  readonly thread: {
    readonly threadId: number;
    readonly nativeId?: number;
    readonly frame?: number;
    readonly cframe?: number;
  };
  /** Up to 3.12, each call of the evaluation loop keeps one of these on the C stack. `root`, in the thread state, ends them. */
  readonly cframe?: { readonly root: number; readonly previous: number; readonly frame?: number };
  readonly frame: {
    readonly previous: number;
    readonly code: number;
    /** In 3.10 an index, and later a pointer. */
    readonly instruction: number;
    readonly owner?: number;
    readonly locals?: number;
    /** Which thread's copy of the bytecode it runs. */
    readonly copyIndex?: number;
  };
  readonly code: {
    readonly file: number;
    readonly name: number;
    readonly firstLine: number;
    readonly lineTable: number;
    readonly bytecode?: number;
    readonly firstTraceable?: number;
    readonly copies?: number;
  };
  readonly string: { readonly asciiBytes: number; readonly compactBytes: number; readonly kindBit: number };
}

/** The same in every version. */
export const THREAD = { next: 8, interpreter: 16 };

const COMMON = { isFreeThreaded: false, header: 16 };

/** A minor version's binary interface is frozen, for debug builds too. */
export const FIXED_LAYOUTS: readonly Layout[] = [
  {
    ...COMMON,
    minor: 10,
    runtime: { interpreters: 32, gil: 352 },
    interpreter: { next: 0, threads: 8 },
    thread: { threadId: 176, frame: 24, cframe: 48 },
    cframe: { root: 264, previous: 8 },
    frame: { previous: 24, code: 32, instruction: 96 },
    code: { file: 104, name: 112, firstLine: 40, lineTable: 120 },
    string: { asciiBytes: 48, compactBytes: 72, kindBit: 2 },
  },
  {
    ...COMMON,
    minor: 11,
    runtime: { interpreters: 40, gil: 360 },
    interpreter: { next: 0, threads: 16 },
    thread: { threadId: 152, nativeId: 160, cframe: 56 },
    cframe: { root: 336, previous: 16, frame: 8 },
    frame: { previous: 48, code: 32, instruction: 56, owner: 69, locals: 72 },
    code: { file: 112, name: 120, firstLine: 72, lineTable: 136, bytecode: 184, firstTraceable: 168 },
    string: { asciiBytes: 48, compactBytes: 72, kindBit: 2 },
  },
  {
    ...COMMON,
    minor: 12,
    runtime: { interpreters: 40 },
    interpreter: { next: 0, threads: 72, gil: 384 },
    thread: { threadId: 136, nativeId: 144, cframe: 56 },
    cframe: { root: 272, previous: 8, frame: 0 },
    frame: { previous: 8, code: 0, instruction: 56, owner: 70, locals: 72 },
    code: { file: 112, name: 120, firstLine: 68, lineTable: 136, bytecode: 192, firstTraceable: 176 },
    string: { asciiBytes: 40, compactBytes: 56, kindBit: 2 },
  },
];

/** From 3.13, `_PyRuntime` starts with `_Py_DebugOffsets`: this cookie, the version, and a table of offsets. */
export const COOKIE = "xdebugpy";

/** Where that table's groups of entries start, since it grows with each version. */
interface Table {
  readonly gil: number;
  readonly currentFrame: number;
  readonly frame: number;
  readonly code: number;
  readonly objectSize: number;
  readonly asciiBytes: number;
  /** It is not in the table, so this is its distance from the line table. */
  readonly firstTraceable: number;
}

const PUBLISHED: Readonly<Record<number, Table>> = {
  13: { gil: 112, currentFrame: 184, frame: 232, code: 280, objectSize: 352, asciiBytes: 560, firstTraceable: 48 },
  14: { gil: 120, currentFrame: 208, frame: 256, code: 320, objectSize: 400, asciiBytes: 640, firstTraceable: 56 },
  15: { gil: 120, currentFrame: 208, frame: 320, code: 384, objectSize: 464, asciiBytes: 736, firstTraceable: 56 },
};

export const KNOWN_VERSIONS = `3.10 to 3.${Math.max(...Object.keys(PUBLISHED).map(Number))}`;

/** Larger than any offset within the interpreter's structures. */
const LARGEST_OFFSET = 1 << 20;

/** Undefined for a version that is not known, or a table that is damaged. */
export function publishedLayout(memory: PythonMemory, runtime: number, minor: number): Layout | undefined {
  const table = PUBLISHED[minor];
  if (!table) return undefined;
  let isSound = true;
  const at = (offset: number): number => {
    const value = memory.word(runtime + offset);
    isSound &&= value < LARGEST_OFFSET;
    return value;
  };
  const { frame, code } = table;
  const isFreeThreaded = at(16) === 1;
  const hasCopies = isFreeThreaded && minor >= 14;
  const threadIds = table.currentFrame + (minor >= 15 ? 32 : 8);
  const layout: Layout = {
    minor,
    isFreeThreaded,
    header: at(table.objectSize),
    runtime: { interpreters: at(40) },
    interpreter: { next: at(64), threads: at(72), gil: at(table.gil) },
    thread: { frame: at(table.currentFrame), threadId: at(threadIds), nativeId: at(threadIds + 8) },
    frame: {
      previous: at(frame),
      code: at(frame + 8),
      instruction: at(frame + 16),
      locals: at(frame + 24),
      owner: at(frame + 32),
      copyIndex: hasCopies ? at(frame + 48) : undefined,
    },
    code: {
      file: at(code),
      name: at(code + 8),
      lineTable: at(code + 24),
      firstLine: at(code + 32),
      bytecode: at(code + 64),
      firstTraceable: at(code + 24) + table.firstTraceable,
      copies: hasCopies ? at(code + 72) : undefined,
    },
    string: { asciiBytes: at(table.asciiBytes), compactBytes: at(table.asciiBytes) + 16, kindBit: hasCopies ? 8 : 2 },
  };
  return isSound ? layout : undefined;
}
