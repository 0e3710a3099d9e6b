// What Linux and gdb record of a process in a core's notes, after the structures in linux/elfcore.h.

import { limits } from "../../../generated/limits";
import type { Arch } from "../../arch/arch";
import type { Span } from "../../memory/address-space";
import { decodePointer, viewOf } from "../../memory/values";
import { textOf } from "../records";
import {
  type Note,
  NT_AUXV,
  NT_FILE,
  NT_PRFPREG,
  NT_PRPSINFO,
  NT_PRSTATUS,
  NT_PRXFPREG,
  NT_SIGINFO,
  NT_X86_XSTATE,
  readAuxv,
} from "./elf";

const FXSAVE_BYTES = 512;
const PATH_MAX = 4096;

/**
 * pagewalk's own note, in 32-bit words: how many threads are left out, how many ran while memory was copied, and for
 * each that was not stopped its tid and a mask of those `coreRegisters` that are known.
 */
export const THREADS_NOTE = { owner: "PAGEWALK", type: 0x54485244 } as const;

export interface CoreThread {
  readonly tid: number;
  /** `pr_cursig`. */
  readonly signal: number;
  registers: Readonly<Record<string, bigint>>;
  isAsleep?: boolean;
  vectorState?: Uint8Array;
  siginfo?: Uint8Array;
}

export interface CoreProcess {
  readonly pid: number;
  readonly ppid: number;
  readonly uid: number;
  readonly name: string;
  /** Cut to 79 bytes. */
  readonly commandLine: string;
}

export interface FileMapping extends Span {
  readonly offset: bigint;
  readonly path: string;
}

export interface CoreNotes {
  readonly threads: CoreThread[];
  /** In the order written. */
  auxv: Map<bigint, bigint>;
  readonly damage: Set<string>;
  process?: CoreProcess;
  files?: FileMapping[];
}

const wordIn = (bytes: Uint8Array, index: number, wordSize: 4 | 8): bigint =>
  decodePointer(bytes.subarray(index * wordSize, (index + 1) * wordSize), wordSize);

function readThread(bytes: Uint8Array, arch: Arch): CoreThread | undefined {
  const { coreRegisters: names, pointerSize: wordSize } = arch;
  const saved = bytes.subarray(32 + 10 * wordSize);
  if (saved.length < names.length * wordSize) return undefined;
  const tid = viewOf(bytes).getInt32(16 + 2 * wordSize, true);
  // gdb writes only a register's own bytes, and leaves junk in the rest of its word.
  const registers = Object.fromEntries(
    names.map((name, index) => [name, BigInt.asUintN(arch.bitsOf(name), wordIn(saved, index, wordSize))]),
  );
  return tid > 0 ? { tid, signal: viewOf(bytes).getUint16(12, true), registers } : undefined;
}

function addRegisters(thread: CoreThread, names: readonly string[], bytes: Uint8Array, wordSize: 4 | 8): void {
  const held = names.slice(0, bytes.length / wordSize).map((name, index) => [name, wordIn(bytes, index, wordSize)]);
  thread.registers = { ...thread.registers, ...Object.fromEntries(held) };
}

function readProcess(bytes: Uint8Array, wordSize: 4 | 8): CoreProcess | undefined {
  // The ids before the pid differ in width, so places are counted from the end.
  const name = bytes.length - 96;
  if (name < 28) return undefined;
  const view = viewOf(bytes);
  return {
    pid: view.getInt32(name - 16, true),
    ppid: view.getUint32(name - 12, true),
    uid: name === 28 ? view.getUint16(8, true) : view.getUint32(2 * wordSize, true),
    name: textOf(bytes.subarray(name, name + 16)),
    commandLine: textOf(bytes.subarray(name + 16)),
  };
}

function readFiles(bytes: Uint8Array, wordSize: 4 | 8): FileMapping[] | undefined {
  if (bytes.length < 2 * wordSize) return undefined;
  const word = (index: number): bigint => wordIn(bytes, index, wordSize);
  const count = Number(word(0));
  let at = (2 + 3 * count) * wordSize;
  if (at > bytes.length || count > limits.core_segments) return undefined;
  const files: FileMapping[] = [];
  for (let index = 2; files.length < count; index += 3) {
    const end = bytes.indexOf(0, at);
    if (end < 0 || end - at > 2 * PATH_MAX) return undefined;
    const offset = BigInt.asUintN(64, word(index + 2) * word(1));
    files.push({ start: word(index), end: word(index + 1), offset, path: textOf(bytes.subarray(at, end)) });
    at = end + 1;
  }
  return files;
}

function applyThreadsNote(bytes: Uint8Array, { threads, damage }: CoreNotes, arch: Arch): void {
  const word = (index: number): number => Number(wordIn(bytes, index, 4));
  if (bytes.length < 8) return;
  if (word(0) > 0) damage.add(`The core lacks threads that did not stop in time (${word(0)}).`);
  if (word(1) > 0) damage.add("Threads ran while this core was written, so its memory is not all of one instant.");
  const byTid = new Map(threads.map((thread) => [thread.tid, thread]));
  for (let index = 2; 4 * (index + 2) <= bytes.length; index += 2) {
    const thread = byTid.get(word(index));
    if (!thread) continue;
    const known = arch.coreRegisters.filter((_, at) => (word(index + 1) >> at) & 1);
    thread.registers = Object.fromEntries(known.map((name) => [name, thread.registers[name] ?? 0n]));
    thread.isAsleep = true;
  }
}

export function readCoreNotes(notes: readonly Note[], arch: Arch): CoreNotes {
  const wordSize = arch.pointerSize;
  const found: CoreNotes = { threads: [], auxv: new Map(), damage: new Set() };
  // A thread's other notes follow its NT_PRSTATUS.
  let thread: CoreThread | undefined;
  for (const { owner, type, bytes } of notes) {
    if (owner !== "CORE" && owner !== "LINUX") continue;
    if (type === NT_PRSTATUS) {
      thread = found.threads.length < limits.core_threads ? readThread(bytes, arch) : undefined;
      if (thread) found.threads.push(thread);
      else found.damage.add("Some threads are left out: they are damaged, or over the core_threads limit.");
    } else if (type === NT_PRPSINFO) found.process ??= readProcess(bytes, wordSize);
    else if (type === NT_FILE) found.files ??= readFiles(bytes, wordSize);
    else if (type === NT_AUXV && found.auxv.size === 0) found.auxv = readAuxv(bytes, wordSize);
    else if (thread && type === NT_SIGINFO && bytes.length >= 32) thread.siginfo = bytes;
    else if (thread && arch.coreNotes?.[type]) addRegisters(thread, arch.coreNotes[type], bytes, wordSize);
    else if (thread && bytes.length >= FXSAVE_BYTES) {
      if (type === NT_X86_XSTATE) thread.vectorState = bytes;
      else if (type === NT_PRFPREG || type === NT_PRXFPREG) thread.vectorState ??= bytes;
    }
  }
  const own = notes.find(({ owner, type }) => owner === THREADS_NOTE.owner && type === THREADS_NOTE.type);
  if (own) applyThreadsNote(own.bytes, found, arch);
  if (found.threads.length === 0) found.damage.add("The core records no threads.");
  return found;
}
