// What differs between processors, as one value. Every target has an `arch`, and a page size of its own.
//
// To add an architecture, for cores and minidumps:
// 1. Make a folder beside x86/ that exports an `Arch`, and add it to ARCHES. Dumps are matched to it by `elfMachine`
//    and `minidump.processor`, and a core's AT_PAGESZ chooses among its `pageSizes`.
// 2. Take `coreRegisters` from the kernel's `user_regs_struct`, `dwarf` from the psABI, and `systemCalls` from the
//    kernel's table. Add the notes that hold its vector registers to formats/elf/core-notes.ts, unless NT_PRFPREG does.
// 3. Write `decode` and `newListing` over a disassembler that loads on first use, and `unwinding` for code without
//    unwind information and for the tables of Windows.
// 4. Check what is guarded by `pointerSize` in crash/ and symbols/: it knows the layouts of glibc's locks and of C++
//    exceptions that x86-64 and arm64 share.
// 5. Add its registers to the pattern in the architecture test, which also lists what is written for x86 alone.
// Machine images also need its page tables, and live processes a tracer and a native library. Hooks stay x86-only.
import type { AddressSpace, Fault, Span } from "../memory/address-space";
import { ARM64, ARM64_BREAKPAD } from "./arm64/arm64";
import type { WindowsUnwinding } from "./windows-unwind";
import { I386, X86_64 } from "./x86/x86";

/** A thread's registers, by name. Those that are not known are left out. */
export type RegisterValues = Readonly<Record<string, bigint>>;

export interface Arch {
  readonly name: string;
  readonly pointerSize: 4 | 8;
  /** Of the half of a 64-bit address space that programs use, unless they ask for more. */
  readonly addressBits: number;
  /** Those that a kernel may be built for, the usual one first. */
  readonly pageSizes: readonly [bigint, ...bigint[]];

  readonly pc: string;
  readonly sp: string;
  readonly framePointer: string;
  /** Where a call leaves its return address, if not on the stack. Such a function may have no frame. */
  readonly linkRegister?: string;
  readonly returnValue: string;
  /** The register that leads to the C library's thread descriptor and to thread-locals, if one does. */
  readonly threadPointer?: string;
  /** Those that a function keeps for its caller, on Linux. */
  readonly calleeSaved: readonly string[];
  /** The names by DWARF number, and the numbers of those that unwinding needs. */
  readonly dwarf: { readonly names: readonly string[] } & Readonly<Record<"pc" | "sp" | "framePointer", number>>;
  /** Matches the registers that say nothing about a crash, such as segments. */
  readonly systemRegisters: RegExp;
  /** Decodes a thread's saved vector state. `usual` matches those worth showing unless all are asked for. */
  readonly vectors: {
    readonly usual: RegExp;
    read(area: Uint8Array): RegisterValues;
    /** The register with a DWARF number: its names, the widest first. */
    named(number: number): readonly string[];
  };

  /** An address without the bits that the processor ignores. Absent if there are none. */
  untagged?(address: bigint): bigint;

  /** Where return addresses may be signed in their unused bits. */
  readonly signatures?: {
    /** Holds those bits, if the dump records them. */
    readonly maskRegister: string;
    /** What an address may have been before it was signed, the likeliest first. */
    candidates(address: bigint, mask: bigint | undefined): bigint[];
  };
  /** The format of a `long double` of more than 8 bytes. */
  readonly longDouble: "extended" | "quad";

  readonly elfMachine: number;
  /** The psABI's numbers of COPY, GLOB_DAT, JUMP_SLOT and IRELATIVE. */
  readonly relocations: Readonly<Record<"copy" | "globalData" | "jumpSlot" | "indirect", number>>;
  /** On which side of the thread pointer thread-locals lie. The thread descriptor is on the other. */
  readonly threadLocals: "above" | "below";
  /** The members of `user_regs_struct`, a word each, as ptrace and NT_PRSTATUS give them. */
  readonly coreRegisters: readonly string[];
  /** By the type of a core's note, the further registers that it holds, a word each. */
  readonly coreNotes?: Readonly<Record<number, readonly string[]>>;
  /** How much of its word one of those fills. */
  bitsOf(register: string): number;
  readonly minidump: { readonly processor: number; readonly context: ContextLayout };

  /** Linux's. Absent where arguments go on the stack. */
  readonly convention?: CallingConvention;
  readonly systemCalls: SystemCallAbi;
  readonly signalFrame?: SignalFrame;
  readonly threadDescriptor?: ThreadDescriptor;

  /** Matches the text of what a linker's stub runs before its jump. */
  readonly stubSetup: RegExp;
  loadDecoder(): Promise<unknown>;
  decode(code: Code, address: bigint, count: number, syntax: Syntax): Promise<Decoded>;
  /** Where an operand lies. Nothing if a register that it needs is not known. */
  effectiveAddress(operand: MemoryOperand, registers: RegisterValues): bigint | undefined;
  /**
   * The constant addresses that the direct call before `returnAddress` is given, in order. None if other code shares
   * the end of what loads them, as several assertions may.
   */
  addressesPassed?(space: AddressSpace, returnAddress: bigint): bigint[];
  readonly unwinding: Unwinding;
  newListing(code: Code): Promise<Listing>;
}

export const ARCHES: readonly Arch[] = [X86_64, I386, ARM64, ARM64_BREAKPAD];

export const threadPointerOf = ({ threadPointer }: Arch, registers: RegisterValues): bigint | undefined =>
  threadPointer === undefined ? undefined : registers[threadPointer];

/** What a process of this machine runs, by the size of its pointers. */
export const hostArch = (pointerSize: 4 | 8): Arch => (pointerSize === 8 ? X86_64 : I386);

/** Of every live process. */
export const HOST_PAGE_SIZE: bigint = X86_64.pageSizes[0];

/** The same on every architecture that Windows runs on. */
export const WINDOWS_PAGE_SIZE = 4096n;

/** Every page of every architecture is a multiple of this, so memory within one such block is all there or all absent. */
export const MIN_PAGE_SIZE = 4096n;

/** A thread's CONTEXT, after winnt.h. */
export interface ContextLayout {
  readonly flagsAt: number;
  /** Registers that lie together: the flag that says they were saved, their offset and size, and their names. */
  readonly groups: readonly (readonly [flag: number, at: number, size: 2 | 4 | 8, names: string])[];
  /** They follow the general registers. */
  readonly vectors: { readonly flag: number; readonly at: number; readonly bytes: number };
}

/** Where a function finds its arguments. Calls and hooks are written against this, and not against a system. */
export interface CallingConvention {
  readonly name: "system_v" | "microsoft" | "aapcs64";
  readonly integerRegisters: readonly string[];
  /** How many floating-point registers carry arguments. */
  readonly floatRegisters: number;
  /** Whether the nth argument takes the nth register of its kind, leaving the other kind's unused. */
  readonly isPositional: boolean;
  /** Bytes above the return address that belong to the callee; stack arguments follow them. */
  readonly shadowBytes: number;
  /** Bytes below the stack pointer that a function may use without moving it. */
  readonly redZoneBytes: number;
}

/** How a thread calls Linux. */
export interface SystemCallAbi {
  /** The register that keeps the number of the call in progress, or -1. */
  readonly number: string;
  readonly arguments: readonly string[];
  readonly result: string;
  /** Of the calls that can block. */
  readonly names: ReadonlyMap<number, string>;
  /** They tell glibc's callers apart where there are no symbols, by the hex of the code before the pc. */
  readonly glibcCode?: {
    /** The function `syscall`, through which programs make futex calls of their own. */
    readonly anyCall: RegExp;
    /** An exclusive or with 0x80, which turns a mutex's kind into the futex's private flag. */
    readonly privateFlag: RegExp;
  };
  /**
   * Where the kernel records no call in progress: adds `number` and the first of `arguments`, worked out from the code
   * at the pc. The number is then -1 unless the thread is blocked.
   */
  recover?(space: AddressSpace, registers: RegisterValues, isEmulated?: boolean): RegisterValues;
}

export type WordReader = (address: bigint) => bigint | undefined;

/** glibc's `struct pthread`. */
export interface ThreadDescriptor {
  readonly tidOffset: bigint;
  /** The word at one offset holds the address of another, by which a descriptor is found in memory. */
  readonly selfPointer: { readonly at: bigint; readonly to: bigint };
  isAt(word: WordReader, address: bigint): boolean;
  /** That of the thread with this thread pointer. Nothing under another C library. */
  of(word: WordReader, threadPointer: bigint): bigint | undefined;
  threadPointerOf(word: WordReader, descriptor: bigint): bigint | undefined;
}

export const SIGNAL_FRAME = "<signal handler called>";

/** What Linux puts on the stack for a handler: a context, where the stack pointer is once the handler returns. */
export interface SignalFrame {
  /** Where `siginfo_t` is, from the context. */
  readonly siginfoOffset: bigint;
  /** Those of the interrupted code. They do not say which system call it was in. */
  registersAt(space: AddressSpace, context: bigint): RegisterValues | undefined;
  /** Before a handler runs, the kernel fails the blocked call or moves the thread back to repeat it. This undoes that. */
  asBlocked(space: AddressSpace, registers: RegisterValues): RegisterValues | undefined;
  followsSystemCall(space: AddressSpace, registers: RegisterValues): boolean;
  /** Whether handlers return to this address, where that code has no unwind information to say so. */
  isTrampoline?(space: AddressSpace, address: bigint, context: bigint): boolean;
}

/** What unwinding learns from instructions, where unwind information or a register that it needs is missing. */
export interface Unwinding {
  /** Whether a call ends at the address. Undefined if the code cannot be read. */
  followsCall(space: AddressSpace, address: bigint): boolean | undefined;
  /** The function that is called just before the address, if the instruction itself tells which. */
  calleeBefore(space: AddressSpace, address: bigint): bigint | undefined;
  /** Where that call leads, if it is to a stub that jumps through the global offset table. */
  importedBefore?(space: AddressSpace, address: bigint): bigint | undefined;
  /** In a function that keeps a frame pointer, at the instruction that holds `address`. */
  frameSizeAt(code: Code, bounds: Span | undefined, address: bigint): Promise<FrameSize>;
  /** What every frame pointer is a multiple of. */
  readonly frameAlignment: bigint;
  /** Where Windows has unwind tables. */
  readonly windows?: WindowsUnwinding;
}

export interface FrameSize {
  /** The frame pointer less the stack pointer. */
  readonly bytes: bigint;
  /** If not, it is at least that: the function also uses `alloca`, or aligns its stack. */
  readonly isExact: boolean;
}

export type Syntax = "intel" | "att";

/** Memory that an instruction touches, implicitly too, as `push` and `movsb` do. */
export interface MemoryOperand {
  readonly access: "read" | "write" | "read_write";
  readonly segment?: string;
  readonly base?: string;
  readonly index?: string;
  /** Set if only the low 32 bits of the index count. */
  readonly indexExtension?: "signed" | "unsigned";
  readonly scale: number;
  /** The whole address, if the operand is relative to the pc. */
  readonly displacement: bigint;
  /** In bytes; 0 if it varies. */
  readonly size: number;
}

export interface Instruction {
  readonly address: bigint;
  readonly bytes: Uint8Array;
  readonly length: number;
  /** Such as `mov`, without prefixes. */
  readonly mnemonic: string;
  readonly text: string;
  /** `trap` always raises an exception. */
  readonly flow:
    | "next"
    | "jump"
    | "indirect_jump"
    | "conditional_jump"
    | "return"
    | "call"
    | "indirect_call"
    | "interrupt"
    | "transaction"
    | "trap"
    | "invalid";
  /** Where a direct jump or call goes. */
  readonly branchTarget?: bigint;
  /** The address of an operand that is relative to the pc, or absolute. `lea` has one too, and so has what completes an `adrp`. */
  readonly dataAddress?: bigint;
  readonly memory: readonly MemoryOperand[];
}

/** A value, in terms of the whole registers and the memory as they are before an instruction. */
export type Formula =
  | { readonly kind: "register"; readonly name: string }
  | { readonly kind: "load"; readonly address: Formula; readonly size: number }
  | {
      readonly kind: "sum";
      readonly constant: bigint;
      readonly parts: readonly (readonly [Formula, factor: bigint])[];
    };

/** What an instruction does to data. A call's own effect leaves out what its callee does. */
export interface Effect {
  /** The general registers that it changes, each with its new value unless that is no `Formula`. */
  readonly results: ReadonlyMap<string, Formula | undefined>;
  readonly accesses: readonly {
    readonly address: Formula;
    readonly size: number;
    readonly isWrite: boolean;
    readonly stored?: Formula;
  }[];
  /** Its divisor, or where an indirect jump or call goes. */
  readonly operand?: Formula;
}

export interface Branch extends Pick<Instruction, "address" | "length" | "flow"> {
  readonly target?: bigint;
  readonly isPadding: boolean;
}

/** The instructions of a function. Only their flow is decoded at once. */
export interface Listing extends Disposable {
  readonly branches: readonly Branch[];
  add(part: Span): void;
  /** Where its indirect jumps may go, and perhaps more. */
  caseTargets(): bigint[];
  effectAt(address: bigint): Effect;
}

export interface Code {
  readonly space: AddressSpace;
  readonly arch: Arch;
}

export interface Decoded {
  readonly instructions: Instruction[];
  /** Why there are fewer than were asked for. */
  readonly fault?: Fault;
}

export const decodeInstructions = (
  code: Code,
  address: bigint,
  count: number,
  syntax: Syntax = "intel",
): Promise<Decoded> => code.arch.decode(code, address, count, syntax);
