// An ELF core as a target.

import { limits } from "../../../generated/limits";
import { ARCHES, type Arch } from "../../arch/arch";
import { type ElfCore, parseElfCore } from "../../formats/elf/core";
import { type CoreNotes, type CoreThread, type FileMapping, readCoreNotes } from "../../formats/elf/core-notes";
import { AT_EXECFN, AT_PAGESZ, ET_CORE, ET_DYN, ET_EXEC, parseElf } from "../../formats/elf/elf";
import { type ElfSymbols, symbolsOfImage } from "../../formats/elf/symbols";
import { truncatedError } from "../../formats/records";
import { type AddressSpace, byStart, later, regionAt } from "../../memory/address-space";
import { SegmentedSpace } from "../../memory/segmented-space";
import type { StoredFile } from "../../memory/stored-files";
import { bufferOf, decodePointer, viewOf } from "../../memory/values";
import { splitArguments } from "../../support/secrets/redaction";
import type { SymbolCache } from "../../symbols/elf-files";
import { type ElfLoad, findElfLoads } from "../../symbols/elf-loads";
import { type ElfModule, elfModules } from "../../symbols/elf-module";
import { ModuleSymbols } from "../../symbols/module-symbols";
import { splitTitle, toVariable } from "../linux-facts";
import { signalName } from "../signals";
import type { Crash, ProcessFacts } from "../target";
import {
  architectureError,
  type Dump,
  type DumpSource,
  machineImageError,
  notACoreError,
  programError,
  systemError,
} from "./dump";
import { type CapturedLayout, capturedLayout, completeLayout } from "./elf-layout";
import { type CoreMemory, startOf } from "./headers";
import { recoverMappings } from "./link-map";
import { Originals } from "./originals";

const FAULTS = ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"];
const DUMPING = [...FAULTS, "SIGABRT", "SIGQUIT", "SIGTRAP", "SIGSYS", "SIGXCPU", "SIGXFSZ"];
const SI_KERNEL = 0x80;
/** SI_USER, SI_QUEUE and SI_TKILL. */
const SENT_CODES = [0, -1, -6];

/** The kernel and gdb both write the signalled thread first. gdb also records the signals by which it stops a process. */
export function crashOf(thread: CoreThread | undefined, wordSize: 4 | 8, isByGdb: boolean): Crash | undefined {
  if (!thread) return undefined;
  const { tid, siginfo } = thread;
  const signal = signalName(thread.signal);
  if (!DUMPING.includes(signal) || (isByGdb && signal === "SIGTRAP")) return undefined;
  if (!siginfo || viewOf(siginfo).getInt32(0, true) !== thread.signal) return { tid, signal };
  const signalCode = viewOf(siginfo).getInt32(8, true);
  const details = siginfo.subarray(8 + wordSize, 8 + 2 * wordSize);
  if (SENT_CODES.includes(signalCode)) {
    // A sender in another pid namespace shows as 0.
    const sender = viewOf(details).getInt32(0, true);
    return { tid, signal, signalCode, senderPid: sender > 0 ? sender : undefined };
  }
  const hasAddress = FAULTS.includes(signal) && signalCode > 0 && signalCode !== SI_KERNEL;
  return { tid, signal, signalCode, faultAddress: hasAddress ? decodePointer(details, wordSize) : undefined };
}

// At exec the kernel lays out, upwards: argc, argv, envp, auxv, the arguments' text, the environment's, and AT_EXECFN.

type Startup = Pick<ProcessFacts, "args" | "environment">;

function readStartup({ auxv }: CoreNotes, space: AddressSpace, wordSize: 4 | 8, exe?: string): Startup | undefined {
  const end = auxv.get(AT_EXECFN) ?? 0n;
  const stack = regionAt(space.regions(), end);
  const [firstPair] = auxv;
  if (!stack || !firstPair) return undefined;
  const lowest = (end - BigInt(limits.core_argument_bytes)) & -8n;
  const start = later(lowest, stack.start);
  const { bytes, fault } = space.read(start, Number(end - start));
  if (fault) return undefined;
  const memory = bufferOf(bytes);
  const word = (at: number): bigint => decodePointer(memory.subarray(at, at + wordSize), wordSize);
  const needle = wordSize === 8 ? BigUint64Array.from(firstPair) : Uint32Array.from(firstPair, Number);
  const auxvAt = memory.lastIndexOf(new Uint8Array(needle.buffer));
  // Below auxv lie only pointers and nulls, down to argc.
  let argcAt = auxvAt - wordSize;
  while (argcAt >= 0 && (word(argcAt) === 0n || word(argcAt) * BigInt(wordSize) >= auxvAt - argcAt)) argcAt -= wordSize;
  if (argcAt < 0) return undefined;
  const argc = Number(word(argcAt));
  // getopt reorders argv, and setenv redirects envp, so the text is read as /proc reads it.
  const places = Array.from({ length: argc }, (_, index) => Number(word(argcAt + (index + 1) * wordSize) - start));
  const textAt = places.reduce((least, place) => (place > auxvAt && place < least ? place : least), memory.length);
  if (textAt === memory.length) return undefined;
  const strings = memory.toString("utf8", textAt, memory.length - 1).split("\0");
  const environment = strings.slice(argc).filter((entry) => entry.includes("="));
  return { args: splitTitle(strings.slice(0, argc), (word) => word === exe), environment: environment.map(toVariable) };
}

function coreFacts(notes: CoreNotes, space: AddressSpace, wordSize: 4 | 8, exe: string | undefined): ProcessFacts {
  const { process, threads } = notes;
  const startup = readStartup(notes, space, wordSize, exe);
  const gap =
    "The environment is missing, and args is a guess from the first 79 bytes of the command line: the core lacks the top of the stack.";
  return {
    pid: process && process.pid > 0 ? process.pid : undefined,
    ppid: process?.ppid,
    uid: process?.uid,
    name: process?.name,
    ...(startup ?? { args: process && splitArguments(process.commandLine.trim()) }),
    exe,
    threads: threads.map(({ tid }) => ({ tid })),
    pointerSize: wordSize,
    gaps: startup ? [] : [gap],
  };
}

function readSymbols({ region, elf, image, buildId }: ElfLoad, originals: Originals, cache: SymbolCache): ElfSymbols {
  if (region.path === "[vdso]") return { ...symbolsOfImage(elf, image), gap: undefined };
  const original = originals.behind(region);
  using files = originals.openModuleFiles({ base: region.start, path: region.path, buildId });
  const { file, debugFile } = files;
  if (file) return cache.symbolsOf(file, debugFile);
  return {
    ...symbolsOfImage(elf, image, debugFile?.source),
    gap: original?.problem ?? "its file has changed or is unknown",
  };
}

function coreModules(space: AddressSpace, pageSize: bigint, originals: Originals, cache: SymbolCache): ElfModule[] {
  const outlines = originals.outlines().flatMap((outline): ElfLoad[] => {
    const region = regionAt(space.regions(), startOf(outline));
    const { address = 0n, memorySize = 0 } = outline.segments.at(-1) ?? {};
    return region ? [{ ...outline, region, size: Number(address) + memorySize, image: () => new Uint8Array() }] : [];
  });
  const loads = [...findElfLoads(space, pageSize, () => undefined), ...outlines]
    .sort((a, b) => byStart(a.region, b.region))
    .slice(0, limits.core_modules);
  const program = loads.find(({ region }) => originals.program && originals.behind(region) === originals.program);
  return elfModules(space, loads, program, (load) => readSymbols(load, originals, cache));
}

const HEADER_BYTES = 64;
const MACHINES: Readonly<Record<number, string>> = {
  8: "MIPS",
  20: "PowerPC",
  21: "PowerPC64",
  22: "s390",
  40: "ARM",
  62: "x32",
  183: "AArch64",
  243: "RISC-V",
  258: "LoongArch",
};
const IMAGE_NOTES = ["QEMU", "VMCOREINFO", "VBCORE", "Xen"];

const OS_ABI_AT = 7;
const OS_ABIS: Readonly<Record<number, string>> = {
  2: "NetBSD",
  4: "GNU Hurd",
  6: "Solaris",
  9: "FreeBSD",
  12: "OpenBSD",
};
/** NT_PSTATUS, NT_PSINFO, NT_LWPSTATUS and NT_LWPSINFO, which have the same owner as Linux's notes. */
const SOLARIS_NOTES = [10, 13, 16, 17];

/** Other systems use the same numbers for notes with other layouts. */
function foreignSystem({ notes }: ElfCore, abi: number): string | undefined {
  for (const { owner, type } of notes) {
    const [named] = /^(NetBSD|FreeBSD|OpenBSD|DragonFly|QNX|Haiku)/.exec(owner) ?? [];
    if (named) return named;
    if (owner === "win32") return "Cygwin";
    if (owner === "CORE" && SOLARIS_NOTES.includes(type)) return "Solaris";
  }
  return OS_ABIS[abi];
}

/** Throws, saying what the file is, unless it is the core of a process, on a known architecture. */
function parseProcessCore({ path, source, size }: StoredFile): ElfCore & { readonly arch: Arch } {
  if (size < HEADER_BYTES) throw truncatedError(size, HEADER_BYTES);
  const elf = parseElf(source);
  if (!elf) throw architectureError(path, "a big-endian machine");
  if (elf.type === ET_EXEC || elf.type === ET_DYN) throw programError(path);
  if (elf.type !== ET_CORE) throw notACoreError(path, "an ELF file of another type");
  const core = parseElfCore(elf, source, size);
  const imageNote = core.notes.find(({ owner }) => IMAGE_NOTES.includes(owner));
  if (imageNote) throw machineImageError(path, `ELF with a ${imageNote.owner} note`);
  const system = foreignSystem(core, source(OS_ABI_AT, 1)[0] ?? 0);
  if (system) throw systemError(path, system);
  const arch = ARCHES.find(({ elfMachine, pointerSize }) => elfMachine === elf.machine && pointerSize === elf.wordSize);
  if (!arch) throw architectureError(path, MACHINES[elf.machine] ?? `ELF machine ${elf.machine}`);
  if (core.loads.length === 0) throw notACoreError(path, "an ELF file that describes no memory");
  return { ...core, arch };
}

export function readElfDump(source: DumpSource): Dump {
  const core = parseProcessCore(source.file);
  const { arch } = core;
  const wordSize = arch.pointerSize;
  const notes = readCoreNotes(core.notes, arch);
  const pageSize = arch.pageSizes.find((size) => size === notes.auxv.get(AT_PAGESZ)) ?? arch.pageSizes[0];
  const layOut = (files: readonly FileMapping[]): CapturedLayout & CoreMemory => ({
    ...capturedLayout(core.loads, files, source.file, pageSize),
    auxv: notes.auxv,
    machine: arch.elfMachine,
    wordSize,
  });
  const mapped = notes.files
    ? { files: notes.files, damage: [], notices: [] }
    : recoverMappings(source, layOut([]), notes.process?.commandLine);
  const captured = layOut(mapped.files);
  const originals = new Originals(source, captured, core.moduleFiles);
  const { regions, runs } = completeLayout(captured, originals, notes.auxv);
  const space = new SegmentedSpace(regions, runs);
  const isByGdb = core.notes.some(({ owner }) => owner === "GDB");
  const crash = crashOf(notes.threads[0], wordSize, isByGdb);
  return {
    format: "elf",
    isByGdb,
    arch,
    pageSize,
    pointerSize: wordSize,
    wideAlignment: wordSize,
    space,
    symbols: new ModuleSymbols(() => coreModules(space, pageSize, originals, source.symbolCache)),
    halt: { threads: notes.threads.map(({ tid, registers, isAsleep }) => ({ tid, registers, isAsleep })), crash },
    damage: [...core.damage, ...notes.damage, ...mapped.damage, ...captured.damage, ...originals.damage],
    notices: [...mapped.notices, ...originals.notices],
    unproven: originals.unproven,
    openModuleFiles: (module) => originals.openModuleFiles(module),
    missingFiles: (module) => originals.missingFiles(module),
    facts: () => coreFacts(notes, space, wordSize, originals.program?.path),
    vectorState: (tid) => notes.threads.find((thread) => thread.tid === tid)?.vectorState,
  };
}
