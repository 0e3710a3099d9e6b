// What the unwind tables of a PE image tell on each architecture that has them.
import type { AddressSpace } from "../memory/address-space";
import type { ByteSource } from "../memory/stored-files";
import { viewOf } from "../memory/values";
import type { WordReader } from "./arch";

/** Of the function table (.pdata). It spans relative virtual addresses, by which `image` also reads. */
export interface FunctionEntry {
  readonly start: number;
  readonly end: number;
  /** Where its record is, or on arm64 perhaps the record itself. */
  readonly unwindData: number;
}

/** A frame in the code of an entry. */
export interface PeFrame {
  readonly space: AddressSpace;
  readonly word: WordReader;
  /** By DWARF number. */
  readonly registers: readonly (bigint | undefined)[];
  /** Of the pc, from the entry's start. */
  readonly offset: number;
  /** It stands at an instruction, and not after a call. */
  readonly wasInterrupted: boolean;
  isTailCall(target: bigint): boolean;
}

export interface PeCaller extends Pick<PeFrame, "registers" | "wasInterrupted"> {
  /** It was found by the frame pointer, so its callee's stack pointer did not matter. */
  readonly isByFramePointer?: boolean;
}

export interface WindowsUnwinding {
  /** In the image's file header. */
  readonly machine: number;
  readonly entryBytes: number;
  entryStoredAt(image: ByteSource, rva: number): FunctionEntry | undefined;
  /** Where the function starts that an entry is part of, if the tables say. */
  functionStartOf(image: ByteSource, entry: FunctionEntry): number | undefined;
  startsAsCalled(image: ByteSource, entry: FunctionEntry): boolean;
  /** Nothing if the record is damaged, of an unknown kind, or not at hand. */
  callerOf(image: ByteSource, entry: FunctionEntry, frame: PeFrame): PeCaller | undefined;
}

export function wholeView(image: ByteSource, rva: number, length: number): DataView | undefined {
  const bytes = image(rva, length);
  return bytes.length === length ? viewOf(bytes) : undefined;
}
