// The unwind records of x64 Windows, after Microsoft's "x64 exception handling". A caller is found by undoing a prologue.
import type { AddressSpace } from "../../memory/address-space";
import type { ByteSource } from "../../memory/stored-files";
import { type FunctionEntry, type PeFrame, type WindowsUnwinding, wholeView } from "../windows-unwind";

/** DWARF's numbers. */
const [RSP, RIP] = [7, 16];
const ENTRY_BYTES = 12;
const IS_CHAINED = 4;
const LONGEST_CHAIN = 32;
const EPILOGUE_BYTES = 40;

/** One step of a prologue, which has happened once `after` bytes of it have run. Registers go by x86 number. */
type UnwindStep = { readonly after: number } & (
  | { readonly kind: "push"; readonly register: number }
  | { readonly kind: "allocate"; readonly size: number }
  | { readonly kind: "set_frame" }
  | { readonly kind: "save"; readonly register: number; readonly offset: number }
  | { readonly kind: "save_vector" }
  | { readonly kind: "machine_frame"; readonly hasErrorCode: boolean }
);

interface UnwindRecord {
  readonly prologueBytes: number;
  readonly frame?: { readonly register: number; readonly offset: number };
  /** Last first. */
  readonly steps: readonly UnwindStep[];
  /** The part of the same function whose prologue ran before this part. */
  readonly parent?: FunctionEntry;
}

/** By operation: how many 16-bit slots follow its own. 6 describes an epilogue. */
const OPERANDS = [0, 1, 0, 0, 1, 2, 0, undefined, 1, 2, 0];

function parseSteps(codes: DataView): UnwindStep[] | undefined {
  const steps: UnwindStep[] = [];
  for (let at = 0; at < codes.byteLength; ) {
    const after = codes.getUint8(at);
    const [operation, info] = [codes.getUint8(at + 1) & 15, codes.getUint8(at + 1) >> 4];
    const slots = operation === 1 && info === 1 ? 2 : OPERANDS[operation];
    if (slots === undefined || at + 2 + slots * 2 > codes.byteLength) return undefined;
    const operand = slots === 2 ? codes.getUint32(at + 2, true) : slots && codes.getUint16(at + 2, true) * 8;
    if (operation === 0) steps.push({ after, kind: "push", register: info });
    else if (operation <= 2) steps.push({ after, kind: "allocate", size: slots ? operand : info * 8 + 8 });
    else if (operation === 3) steps.push({ after, kind: "set_frame" });
    else if (operation <= 5) steps.push({ after, kind: "save", register: info, offset: operand });
    else if (operation === 10) steps.push({ after, kind: "machine_frame", hasErrorCode: info === 1 });
    else if (operation !== 6) steps.push({ after, kind: "save_vector" });
    at += 2 + slots * 2;
  }
  return steps;
}

function entryStoredAt(image: ByteSource, rva: number): FunctionEntry | undefined {
  const view = wholeView(image, rva, ENTRY_BYTES);
  return view && { start: view.getUint32(0, true), end: view.getUint32(4, true), unwindData: view.getUint32(8, true) };
}

function recordOf(image: ByteSource, { unwindData: unwindAt }: FunctionEntry): UnwindRecord | undefined {
  // An odd address is that of another entry, whose record applies.
  if (unwindAt % 2 === 1) {
    const parent = entryStoredAt(image, unwindAt - 1);
    return parent && { prologueBytes: 0, steps: [], parent };
  }
  const header = wholeView(image, unwindAt, 4);
  if (!header || ![1, 2].includes(header.getUint8(0) & 7)) return undefined;
  const [slots, frame] = [header.getUint8(2), header.getUint8(3)];
  const codes = wholeView(image, unwindAt + 4, slots * 2);
  const steps = codes && parseSteps(codes);
  const isChained = ((header.getUint8(0) >> 3) & IS_CHAINED) !== 0;
  const parent = isChained ? entryStoredAt(image, unwindAt + 4 + (slots + (slots % 2)) * 2) : undefined;
  if (!steps || (isChained && !parent)) return undefined;
  return {
    prologueBytes: header.getUint8(1),
    frame: frame & 15 ? { register: frame & 15, offset: (frame >> 4) * 16 } : undefined,
    steps,
    parent,
  };
}

/** The records of an entry and then of its parents, and the entry at which their function starts. */
function chainOf(
  image: ByteSource,
  entry: FunctionEntry,
): { records: UnwindRecord[]; root: FunctionEntry } | undefined {
  const records: UnwindRecord[] = [];
  for (let root = entry; records.length < LONGEST_CHAIN; ) {
    const record = recordOf(image, root);
    if (!record) break;
    records.push(record);
    if (!record.parent) return { records, root };
    root = record.parent;
  }
  return undefined;
}

/** From a register's encoding in 64-bit code. Only the first eight differ. */
const dwarfNumberOf = (encoding: number): number => [0, 2, 1, 3, 7, 6, 4, 5][encoding] ?? encoding;

/** The encodings of the registers that remain to be popped, if the code here is an x64 Windows epilogue that has freed its frame. */
function remainingPops(
  space: AddressSpace,
  address: bigint,
  isTailCall: (target: bigint) => boolean,
): number[] | undefined {
  const code = Buffer.from(space.read(address, EPILOGUE_BYTES).bytes);
  const pops: number[] = [];
  for (let at = 0; at + 6 <= code.length; ) {
    const rex = (code.readUInt8(at) & 0xf0) === 0x40 ? code.readUInt8(at++) : 0;
    const [opcode, next] = [code.readUInt8(at++), code.readUInt8(at)];
    if ((opcode & 0xf8) === 0x58) {
      pops.push((opcode & 7) + (rex & 1) * 8);
      continue;
    }
    if (opcode === 0xc3 || opcode === 0xc2 || (opcode === 0xf3 && next === 0xc3)) return pops;
    // REX.W marks an indirect jump as a tail call, unlike that of a switch.
    if (opcode === 0xff) return next === 0x25 || (rex & 8 && (next & 0x38) === 0x20) ? pops : undefined;
    if (opcode !== 0xe9 && opcode !== 0xeb) return undefined;
    const width = opcode === 0xe9 ? 4 : 1;
    return isTailCall(address + BigInt(at + width + code.readIntLE(at, width))) ? pops : undefined;
  }
  return undefined;
}

class Undoing {
  readonly registers: (bigint | undefined)[];
  wasInterrupted = false;

  constructor(private readonly frame: PeFrame) {
    this.registers = [...frame.registers];
  }

  pop(register: number): void {
    this.registers[register] = this.wordAt(this.sp, 0);
    this.release(8);
  }

  /** `progress` is how far into the record's code the thread has come. */
  undo({ steps, frame, prologueBytes }: UnwindRecord, progress: number): void {
    const isDone = ({ after }: { after: number }): boolean => progress >= prologueBytes || after <= progress;
    const hasFrame = frame && steps.every((step) => step.kind !== "set_frame" || isDone(step));
    const pointer = hasFrame ? this.registers[dwarfNumberOf(frame.register)] : this.sp;
    const base = pointer && pointer - BigInt(hasFrame ? frame.offset : 0);
    for (const step of steps.filter(isDone)) {
      if (step.kind === "push") this.pop(dwarfNumberOf(step.register));
      else if (step.kind === "allocate") this.release(step.size);
      else if (step.kind === "set_frame") this.registers[RSP] = base;
      else if (step.kind === "save") this.registers[dwarfNumberOf(step.register)] = this.wordAt(base, step.offset);
      else if (step.kind === "machine_frame") {
        this.release(step.hasErrorCode ? 8 : 0);
        this.registers[RIP] = this.wordAt(this.sp, 0);
        this.registers[RSP] = this.wordAt(this.sp, 24);
        this.wasInterrupted = true;
      }
    }
  }

  private get sp(): bigint | undefined {
    return this.registers[RSP];
  }

  private release(bytes: number): void {
    this.registers[RSP] = this.sp && this.sp + BigInt(bytes);
  }

  private wordAt(base: bigint | undefined, offset: number): bigint | undefined {
    return base === undefined ? undefined : this.frame.word(base + BigInt(offset));
  }
}

export const windowsUnwinding: WindowsUnwinding = {
  machine: 0x8664,
  entryBytes: ENTRY_BYTES,
  entryStoredAt,
  functionStartOf: (image, entry) => chainOf(image, entry)?.root.start,
  // GCC does not chain a cold part: it describes a frame that exists before the first instruction.
  startsAsCalled(image, entry) {
    const [record, parent] = chainOf(image, entry)?.records ?? [];
    return !!record && !parent && record.steps.every(({ after, kind }) => after > 0 && kind !== "machine_frame");
  },
  callerOf(image, entry, frame) {
    const { space, offset, wasInterrupted, isTailCall } = frame;
    const pc = frame.registers[RIP] ?? 0n;
    const records = chainOf(image, entry)?.records;
    // Only the code tells an epilogue.
    if (!records || (wasInterrupted && space.read(pc, 1).fault)) return undefined;
    const mayBeLeaving = wasInterrupted && offset >= (records[0]?.prologueBytes ?? 0);
    const pops = mayBeLeaving ? remainingPops(space, pc, isTailCall) : undefined;
    const caller = new Undoing(frame);
    if (pops) for (const register of pops) caller.pop(dwarfNumberOf(register));
    else for (const [index, record] of records.entries()) caller.undo(record, index === 0 ? offset : Infinity);
    if (!caller.wasInterrupted) caller.pop(RIP);
    return caller;
  },
};
