// The unwind records of arm64 Windows, after Microsoft's "ARM64 exception handling". Each step undoes one instruction of
// a prologue or does one of an epilogue, so a function can be left from anywhere without reading its code.
import type { ByteSource } from "../../memory/stored-files";
import { type FunctionEntry, type PeCaller, type PeFrame, type WindowsUnwinding, wholeView } from "../windows-unwind";

const [X19, X28, FP, LR, SP, PC] = [19, 28, 29, 30, 31, 32];
const [FULL, PACKED, PACKED_FRAGMENT] = [0, 1, 2];
/** Of a CONTEXT. */
const [REGISTERS_AT, UNWOUND_TO_CALL] = [8, 0x20000000n];

type Step =
  /** Loads general registers from the stack pointer plus `offset`, and then frees some bytes. */
  | { readonly kind: "load"; readonly registers: readonly number[]; readonly offset: number; readonly frees: number }
  | { readonly kind: "from_frame"; readonly offset: number }
  /** The pair after that of the next step. */
  | { readonly kind: "next_pair" }
  /** As many bytes as the processor's vectors take. */
  | { readonly kind: "free_vectors" }
  /** The steps after it are of a prologue in another fragment. */
  | { readonly kind: "end_scope" }
  | { readonly kind: (typeof MARKS)[number] };

/** These stand for no instruction. */
const MARKS = ["machine_frame", "context", "past_call"] as const;

interface UnwindRecord {
  /** Last first. */
  readonly prologue: readonly Step[];
  /** The one that may hold the instruction with this index, and the index of its own first. */
  epilogueFor(index: number): { readonly start: number; readonly steps: readonly Step[] } | undefined;
}

const bits = (word: number, from: number, count: number): number => (word >>> from) & (2 ** count - 1);
const load = (registers: readonly number[], offset: number): Step => ({ kind: "load", registers, offset, frees: 0 });
const pop = (registers: readonly number[], frees: number): Step => ({ kind: "load", registers, offset: 0, frees });
const free = (bytes: number): Step => pop([], bytes);
const NOTHING = free(0);
const pairAt = (first: number): number[] => [first, first + 1];

function lengthOf(steps: readonly Step[]): number {
  const end = steps.findIndex(({ kind }) => kind === "end_scope");
  return (end < 0 ? steps : steps.slice(0, end)).filter(({ kind }) => !MARKS.some((mark) => mark === kind)).length;
}

/** `save_any_reg`. Only general registers are followed. */
function anyRegister(code: number): Step | undefined {
  const [offset, type, first] = [bits(code, 0, 6), bits(code, 6, 2), bits(code, 8, 5)];
  const [isPop, isPair] = [bits(code, 13, 1), bits(code, 14, 1)];
  if (bits(code, 15, 1)) return undefined;
  if (type === 3) return NOTHING;
  const registers = type > 0 ? [] : isPair ? pairAt(first) : [first];
  return isPop ? pop(registers, (offset + 1) * 16) : load(registers, offset * (isPair || type === 2 ? 16 : 8));
}

const x = (code: number, from: number, count: number): number => X19 + bits(code, from, count);
const at = (code: number): number => bits(code, 0, 6) * 8;
const near = (code: number): number => bits(code, 0, 5) * 8;

/** In order: the last first byte of each kind of code, its length, and its step. */
const CODES: readonly (readonly [number, number, ((code: number) => Step | undefined)?])[] = [
  [0x1f, 1, (code) => free(code * 16)], // alloc_s
  [0x3f, 1, (code) => pop(pairAt(X19), near(code))], // save_r19r20_x
  [0x7f, 1, (code) => load([FP, LR], at(code))], // save_fplr
  [0xbf, 1, (code) => pop([FP, LR], at(code) + 8)], // save_fplr_x
  [0xc7, 2, (code) => free(bits(code, 0, 11) * 16)], // alloc_m
  [0xcb, 2, (code) => load(pairAt(x(code, 6, 4)), at(code))], // save_regp
  [0xcf, 2, (code) => pop(pairAt(x(code, 6, 4)), at(code) + 8)], // save_regp_x
  [0xd3, 2, (code) => load([x(code, 6, 4)], at(code))], // save_reg
  [0xd5, 2, (code) => pop([x(code, 5, 4)], near(code) + 8)], // save_reg_x
  [0xd7, 2, (code) => load([X19 + 2 * bits(code, 6, 3), LR], at(code))], // save_lrpair
  [0xd9, 2, () => NOTHING], // save_fregp
  [0xdb, 2, (code) => free(at(code) + 8)], // save_fregp_x
  [0xdd, 2, () => NOTHING], // save_freg
  [0xde, 2, (code) => free(near(code) + 8)], // save_freg_x
  [0xdf, 2, () => ({ kind: "free_vectors" })], // alloc_z
  [0xe0, 4, (code) => free(bits(code, 0, 24) * 16)], // alloc_l
  [0xe1, 1, () => ({ kind: "from_frame", offset: 0 })], // set_fp
  [0xe2, 2, (code) => ({ kind: "from_frame", offset: bits(code, 0, 8) * 8 })], // add_fp
  [0xe3, 1, () => NOTHING], // nop
  [0xe5, 1, () => ({ kind: "end_scope" })], // end_c
  [0xe6, 1, () => ({ kind: "next_pair" })], // save_next
  [0xe7, 3, anyRegister],
  [0xe8, 1], // The kernel's trap frame
  [0xe9, 1, () => ({ kind: "machine_frame" })],
  [0xea, 1, () => ({ kind: "context" })],
  [0xeb, 1], // The context of emulated x64 code
  [0xec, 1, () => ({ kind: "past_call" })],
  [0xfb, 1], // Reserved
  [0xfc, 1, () => NOTHING], // pac_sign_lr
];
const END = 0xe4;

function parseSteps(codes: Buffer, from: number): Step[] | undefined {
  const steps: Step[] = [];
  for (let next = from; next < codes.length; ) {
    const first = codes.readUInt8(next);
    if (first === END) return steps;
    const [, length = 0, toStep] = CODES.find(([last]) => first <= last) ?? [];
    const step = next + length <= codes.length ? toStep?.(codes.readUIntBE(next, length)) : undefined;
    if (!step || (step.kind === "load" && step.registers.some((register) => register > LR))) return undefined;
    steps.push(step);
    next += length;
  }
  return steps.at(-1)?.kind === "end_scope" ? steps : undefined;
}

/** An epilogue's return follows its steps. */
const atEnd = ({ start, end }: FunctionEntry, steps: readonly Step[]): ReturnType<UnwindRecord["epilogueFor"]> => ({
  start: (end - start) / 4 - lengthOf(steps) - 1,
  steps,
});

function fullRecord(image: ByteSource, entry: FunctionEntry): UnwindRecord | undefined {
  const header = wholeView(image, entry.unwindData, 4)?.getUint32(0, true);
  if (header === undefined || bits(header, 18, 2) !== 0) return undefined;
  const isLong = header >>> 22 === 0;
  const counts = isLong ? wholeView(image, entry.unwindData + 4, 4)?.getUint32(0, true) : undefined;
  const epilogues = isLong ? bits(counts ?? 0, 0, 16) : bits(header, 22, 5);
  const words = isLong ? bits(counts ?? 0, 16, 8) : bits(header, 27, 5);
  // With just one epilogue, at the end, the count is instead the index of its codes.
  const hasOne = bits(header, 21, 1) === 1;
  const scopesAt = entry.unwindData + (isLong ? 8 : 4);
  const scopes = wholeView(image, scopesAt, hasOne ? 0 : epilogues * 4);
  const codes = Buffer.from(image(scopesAt + (scopes?.byteLength ?? 0), words * 4));
  const prologue = scopes && parseSteps(codes, 0);
  if (!prologue) return undefined;
  return {
    prologue,
    epilogueFor(index) {
      let scope: number | undefined;
      for (let next = 0; next < scopes.byteLength && bits(scopes.getUint32(next, true), 0, 18) <= index; next += 4)
        scope = scopes.getUint32(next, true);
      const first = hasOne ? epilogues : scope === undefined ? undefined : bits(scope, 22, 10);
      const steps = first === undefined ? undefined : parseSteps(codes, first);
      return steps && (hasOne ? atEnd(entry, steps) : { start: bits(scope ?? 0, 0, 18), steps });
    },
  };
}

const [UNCHAINED_WITH_LR, SIGNED_CHAIN] = [1, 2];
const [HOME_BYTES, LONGEST_POP, LONGEST_SUB] = [64, 512, 4080];

/** The record of a function with the usual prologue, whose sizes fit in the entry. */
function packedRecord(entry: FunctionEntry): UnwindRecord | undefined {
  const word = entry.unwindData;
  const floats = bits(word, 13, 3) && bits(word, 13, 3) + 1;
  const [integers, homesArguments, chain] = [bits(word, 16, 4), bits(word, 20, 1), bits(word, 21, 2)];
  const saved = Array.from({ length: integers }, (_, index) => X19 + index);
  if (chain === UNCHAINED_WITH_LR) saved.push(LR);
  const savedBytes = Math.ceil((8 * (saved.length + floats) + HOME_BYTES * homesArguments) / 16) * 16;
  const localBytes = bits(word, 23, 9) * 16 - savedBytes;
  if (X19 + integers - 1 > X28 || localBytes < 0) return undefined;

  // All in the order of the prologue. Its first store also makes room for the others.
  const onlyInPrologue = new Set<Step>();
  const once = (step: Step): Step => onlyInPrologue.add(step) && step;
  const stores = [
    ...Array.from({ length: Math.ceil(saved.length / 2) }, (_, pair) =>
      load(saved.slice(2 * pair, 2 * pair + 2), 16 * pair),
    ),
    ...Array.from({ length: Math.ceil(floats / 2) }, () => NOTHING),
    ...Array.from({ length: 4 * homesArguments }, () => once(free(0))),
  ];
  // No code stands for a store of x19 and lr that moves the stack pointer.
  if (integers === 1 && chain === UNCHAINED_WITH_LR) stores.unshift(free(savedBytes));
  else if (stores.length > 0) stores[0] = pop(saved.slice(0, 2), savedBytes);
  const subs = [Math.min(localBytes, LONGEST_SUB), localBytes - LONGEST_SUB].filter((size) => size > 0).map(free);
  const record = localBytes <= LONGEST_POP ? [pop([FP, LR], localBytes)] : [...subs, load([FP, LR], 0)];
  const locals = chain >= SIGNED_CHAIN ? [...record, once({ kind: "from_frame", offset: 0 })] : subs;
  const prologue = [...(chain === SIGNED_CHAIN ? [NOTHING] : []), ...stores, ...locals].reverse();

  if (bits(word, 0, 2) === PACKED_FRAGMENT)
    return { prologue: [{ kind: "end_scope" }, ...prologue], epilogueFor: () => undefined };
  return {
    prologue,
    epilogueFor: () =>
      atEnd(
        entry,
        prologue.filter((step) => !onlyInPrologue.has(step)),
      ),
  };
}

function recordOf(image: ByteSource, entry: FunctionEntry): UnwindRecord | undefined {
  const form = bits(entry.unwindData, 0, 2);
  if (form === FULL) return fullRecord(image, entry);
  return form === PACKED || form === PACKED_FRAGMENT ? packedRecord(entry) : undefined;
}

/** What is left to do before the instruction with this index. */
function stepsAt({ prologue, epilogueFor }: UnwindRecord, index: number): readonly Step[] {
  if (index < lengthOf(prologue)) return prologue.slice(lengthOf(prologue) - index);
  const { start = Infinity, steps = [] } = epilogueFor(index) ?? {};
  return start <= index && index - start <= lengthOf(steps) ? steps.slice(index - start) : prologue;
}

function follow(steps: readonly Step[], frame: PeFrame): PeCaller {
  const registers = [...frame.registers];
  const plus = (base: bigint | undefined, bytes: number): bigint | undefined => base && base + BigInt(bytes);
  const wordAt = (offset: number): bigint | undefined => {
    const address = plus(registers[SP], offset);
    return address && frame.word(address);
  };
  let [pairs, wasInterrupted, isByFramePointer] = [0, false, false];
  for (const step of steps) {
    if (step.kind === "next_pair") pairs++;
    else if (step.kind === "load") {
      const last = step.registers.at(-1) ?? X28;
      // Past x28 the pairs go on with floating-point registers.
      const more = Array.from({ length: Math.min(2 * pairs, X28 - last) }, (_, index) => last + 1 + index);
      for (const [index, register] of [...step.registers, ...more].entries())
        registers[register] = wordAt(step.offset + 8 * index);
      registers[SP] = plus(registers[SP], step.frees);
      pairs = 0;
    } else if (step.kind === "from_frame") {
      registers[SP] = plus(registers[FP], -step.offset);
      isByFramePointer = true;
    } else if (step.kind === "free_vectors") registers[SP] = undefined;
    else if (step.kind === "past_call") wasInterrupted = true;
    else if (step.kind === "machine_frame")
      return { registers: registers.with(SP, wordAt(0)).with(PC, wordAt(8)), wasInterrupted: true };
    else if (step.kind === "context")
      return {
        registers: registers.map((_, number) => wordAt(REGISTERS_AT + 8 * number)),
        wasInterrupted: ((wordAt(0) ?? 0n) & UNWOUND_TO_CALL) === 0n,
      };
  }
  return { registers: registers.with(PC, registers[LR]), wasInterrupted, isByFramePointer };
}

function startsAsCalled(image: ByteSource, entry: FunctionEntry): boolean {
  const record = recordOf(image, entry);
  return record !== undefined && stepsAt(record, 0).length === 0;
}

export const windowsUnwinding: WindowsUnwinding = {
  machine: 0xaa64,
  entryBytes: 8,
  entryStoredAt(image, rva) {
    const view = wholeView(image, rva, 8);
    if (!view) return undefined;
    const [start, unwindData] = [view.getUint32(0, true), view.getUint32(4, true)];
    if (bits(unwindData, 0, 2) !== FULL) return { start, end: start + 4 * bits(unwindData, 2, 11), unwindData };
    const header = wholeView(image, unwindData, 4);
    return header && { start, end: start + 4 * bits(header.getUint32(0, true), 0, 18), unwindData };
  },
  // A fragment does not name its function.
  functionStartOf: (image, entry) => (startsAsCalled(image, entry) ? entry.start : undefined),
  startsAsCalled,
  callerOf(image, entry, frame) {
    const record = recordOf(image, entry);
    // A call in a prologue or an epilogue, as for a stack cookie, counts as not yet made.
    const index = Math.floor(frame.offset / 4) - (frame.wasInterrupted ? 0 : 1);
    return record && follow(stepsAt(record, index), frame);
  },
};
