import type { Arch, RegisterValues } from "../arch/arch";
import type { Call } from "../contract";
import type { AddressSpace, Span } from "../memory/address-space";
import type { DataModel } from "../memory/types";
import type { WantedFile } from "../symbols/downloads";
import type { ModuleFiles } from "../symbols/elf-files";
import type { Module, Symbols } from "../symbols/symbols";

/** What a target records of its process. Whatever it does not record is left out. */
export interface ProcessFacts {
  readonly pid?: number;
  readonly ppid?: number;
  readonly name?: string;
  readonly state?: string;
  readonly uid?: number;
  readonly args?: readonly string[];
  readonly environment?: readonly { readonly name: string; readonly value: string }[];
  /** What the program told its crash reporter. */
  readonly annotations?: readonly { readonly name: string; readonly value: string }[];
  readonly exe?: string;
  readonly cwd?: string;
  readonly threads: readonly { readonly tid: number; readonly name?: string; readonly state?: string }[];
  readonly tracerPid?: number;
  readonly beingDebugged?: boolean;
  readonly pointerSize?: number;
  readonly virtualBytes?: number;
  readonly residentBytes?: number;
  readonly swappedBytes?: number;
  /** Facts that exist but could not be read, each a sentence that says why. */
  readonly gaps: readonly string[];
}

/** What every reading tool needs. One is opened per call, so what it caches is no older than the call. */
export interface Target extends DataModel {
  readonly arch: Arch;
  readonly pageSize: bigint;
  readonly space: AddressSpace;
  readonly symbols: Symbols;
  facts(): ProcessFacts;
  /** The files behind one of `symbols.modules()`; see `moduleFiles`. `NO_FILES` if it is not ELF. */
  openModuleFiles(module: Module): ModuleFiles;
  /** The files that a module lacks, first the one that would name its functions. By default, an ELF module's debug files. */
  missingFiles?(module: Module): readonly WantedFile[];
  /** Throws `target_gone` unless this is still the process or file that was opened. Call it after reading. */
  verify(): void;
  /** The same target as it is now, for state that outlives a call. Throws `target_gone`. */
  reopen(): Target;
  /** The same target, but reading even the pages that this adds to a process. Offered where that differs. */
  pagingIn?(): Target;
  /** The bytes of each region that are in RAM, by its start, where the target knows. */
  residentBytes?(): Promise<ReadonlyMap<bigint, number>>;
  /** Offered where `verify` costs too much to follow each of many small reads. */
  watch?(): Watch | undefined;
  /** The live region at an address, if it is data that reads the same without this server: no code, and no patch. */
  plainDataAt?(address: bigint): (Span & ProcessIdentity) | undefined;
}

export interface Watch extends Disposable {
  /** True while the memory that was opened exists. Otherwise `verify` says what became of it. */
  isIntact(): boolean;
  /** A brief memory of which pages exist, where reading any other would add it to the process. */
  existingPages?(): { cover(address: bigint, length: number): boolean };
}

/** A pid alone may be reused, so a process is its pid and start time. */
export interface ProcessIdentity {
  readonly pid: number;
  /** Field 22 of /proc/pid/stat, or on Windows the creation time. */
  readonly startTime: string;
}

export interface Written {
  readonly previous: Uint8Array;
  readonly warnings: readonly string[];
}

export interface LiveTarget extends Target, ProcessIdentity {
  readonly kind: "live";
  /** What every answer about this process should warn of. */
  caveat?(): string | undefined;
  pagingIn?(): LiveTarget;
  /** Values, often pointers, that the process has given the kernel to hand back later. */
  heldByKernel?(): bigint[];
  /** Writes every byte or throws. `force` also writes private pages that are not writable, such as code. */
  write(address: bigint, bytes: Uint8Array, options: { readonly force: boolean }): Written;
}

export interface ThreadState {
  readonly tid: number;
  readonly name?: string;
  /** The general registers, as the target's `arch` names them. Empty if they are not known. */
  readonly registers: RegisterValues;
  /** Set if it was left asleep in the kernel. It then lacks the registers that a system call does not take. */
  readonly isAsleep?: boolean;
  /** Such a thread may wake at any time, so this keeps its stack, from the stack pointer up. */
  readonly snapshot?: { readonly stack: Uint8Array; readonly isWhole: boolean; readonly contextSwitches: number };
}

/** The signal or exception that stopped a process. */
export interface Crash {
  readonly tid: number;
  /** Such as `SIGSEGV`. */
  readonly signal?: string;
  /** `si_code`. */
  readonly signalCode?: number;
  /** Who sent the signal, if a process did. */
  readonly senderPid?: number;
  /** Such as 0xc0000005. */
  readonly exceptionCode?: number;
  readonly exceptionParameters?: readonly bigint[];
  /** Such as `EXC_BAD_ACCESS / KERN_INVALID_ADDRESS`. `signal` is then what Linux has for it. */
  readonly machException?: string;
  /** The memory that could not be accessed, if the fault records it. */
  readonly faultAddress?: bigint;
  /** Such as `coupon.dll+0x1230`, if a module that has been unloaded lay at that address. */
  readonly unloadedPlace?: string;
  readonly access?: "read" | "write" | "execute";
}

/** What a process was doing at one instant. A crashed thread has its registers as they were at the fault. */
export interface Halt {
  readonly threads: readonly ThreadState[];
  readonly crash?: Crash;
  /** The thread that asked for a dump without having crashed. */
  readonly requestedBy?: number;
}

/** A target that is read from files. */
export interface StoredTarget extends Target {
  /** How the file is cut or corrupt, in sentences. Any of them makes every answer partial. */
  readonly damage: readonly string[];
  /** Warnings for every answer, such as a library that was not found. */
  readonly notices: readonly string[];
  /** Keeps the descriptors in its extents open. Every call holds its target while it runs. */
  hold(): Disposable;
}

/** An ELF core or a minidump. */
export interface CoreTarget extends StoredTarget {
  readonly kind: "core";
  readonly format: "elf" | "minidump";
  /** For a minidump: whether it lists every region. */
  readonly knowsLayout?: boolean;
  /** gdb leaves mappings out with no record that they were there. */
  readonly isByGdb?: boolean;
  readonly halt: Halt;
  /** By the base of a module, the path of its file, where no id proves that to be the one that was loaded. */
  readonly unproven: ReadonlyMap<bigint, string>;
  /** What `arch.vectors` reads, if the file has it. */
  vectorState(tid: number): Uint8Array | undefined;
}

export interface Mapper {
  readonly pid: number;
  readonly virtual_address: bigint;
}

/** Whose a byte of physical memory is. */
export interface Ownership extends Partial<Mapper> {
  readonly owner: "process" | "kernel" | "unknown";
  readonly symbol?: string;
  readonly shared_by?: readonly Mapper[];
  readonly mappings?: number;
}

/** What a search needs of a target. */
export interface Searchable {
  readonly pointerSize: 4 | 8;
  readonly space: AddressSpace;
  readonly symbols: Symbols;
  /** Why this target may lack bytes that it maps, as a clause, if not for a live process's or a core's reasons. */
  readonly absence?: string;
  /** For physical memory: a way to tell whose a byte is. Undefined, with a warning, if that cannot be known. */
  owners?(call: Call): Promise<((address: bigint) => Ownership) | undefined>;
  verify(): void;
  reopen(): Searchable;
}
