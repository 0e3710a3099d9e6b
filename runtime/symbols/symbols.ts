// Modules, and what they say of their symbols and functions, whatever their file format.

import { toHex } from "../contract";
import type { BreakpadSymbols } from "../formats/breakpad-symbols";
import type { AddressSpace, Span } from "../memory/address-space";
import { littleEndian } from "../memory/values";
import { quoted, ToolError, unlessRefused } from "../support/errors";
import type { SymbolFile } from "./symbol-file";

export interface FunctionBounds extends Span {
  /** Every alias, as the file spells it. None in a stripped module. */
  readonly names: readonly string[];
  /**
   * How it is entered. A `fragment` is not called: a cold part, a thread's first code, a signal's return. An `inner`
   * entry shares another function's unwind rules. A `resolver` chooses the implementation of an indirect function.
   */
  readonly kind: "function" | "fragment" | "inner" | "resolver";
}

/** Where the dynamic linker looks for a function's address, and where it stores it. */
export interface Linkage {
  /** Words of the symbol table, each of which gives the address when `bias` is added. */
  readonly exports: readonly bigint[];
  readonly bias: bigint;
  readonly slots: readonly bigint[];
}

export interface CodeMap {
  /** The module's executable parts. */
  readonly spans: readonly Span[];
  /** From symbols, or else from unwind tables. */
  functionAt(address: bigint): FunctionBounds | undefined;
  /** Whether any symbol or unwind entry starts here. */
  startsAt(address: bigint): boolean;
  /** Whose code this is, if it keeps to other rules than C's. */
  ownerAt(address: bigint): "go" | "kernel" | undefined;
  /** In ELF, the address of .eh_frame_hdr. */
  readonly unwindIndex?: bigint;
  linkageOf?(name: string): Linkage;
  /** The runtime that compiled code into this module, if that walks the code's frames with tables of its own. */
  runtime?(): string | undefined;
}

export interface Module {
  /** The file's base name. */
  readonly name: string;
  readonly base: bigint;
  readonly size: number;
  readonly path: string;
  /** In hex, if the file has one. */
  readonly buildId?: string;
  /** Mapped as an image, but missing from the Windows loader's list. */
  readonly isUnlisted?: boolean;
}

export interface NamedSpan extends Span {
  readonly name: string;
}

/** The symbol that holds an address, and how far into it the address lies. */
export interface SymbolOffset {
  readonly name: string;
  readonly offset: bigint;
}

/** What is known of an address. */
export interface Place {
  readonly module?: string;
  /** From the module's base. */
  readonly offset?: bigint;
  readonly symbol?: SymbolOffset;
  /** The module lay here until it was unloaded. */
  readonly isUnloaded?: boolean;
}

/** `name` or `name+0x10`, to be shown. A name may itself hold a `+`, so code reads the `Place`. */
export const symbolText = ({ symbol }: Place): string | undefined =>
  symbol && (symbol.offset === 0n ? symbol.name : `${symbol.name}+${toHex(symbol.offset)}`);

/** `name+0x10`, or else `module+0x1d2a0`. */
export const placeText = (place: Place): string | undefined =>
  symbolText(place) ?? (place.module && `${place.module}+${toHex(place.offset ?? 0n)}`);

export interface Symbols {
  /** Sorted by base. */
  modules(): readonly Module[];
  /** The executable itself. */
  program(): Module | undefined;
  /** By name, short name (`libc`) or path. Throws `not_found`, naming near misses. */
  module(name: string): Module;
  /** Where a module, by default the program, has its sections of this name. Throws `not_found`, naming the others. */
  section(name: string, module?: string): readonly Span[];
  /** Resolves `0x10`, `16`, `symbol`, `module!symbol` or `module`, each with an optional `+offset`. Throws. */
  resolve(expression: string): bigint;
  /** Still answers after the target has gone, with whatever it had loaded by then. */
  describe(address: bigint): Place;
  /** The symbol whose address the dynamic linker stores in this slot. */
  importAt(address: bigint): string | undefined;
  /** The program's copy of the library's variable at this address, if the dynamic linker has made one. */
  copyOf(address: bigint): bigint | undefined;
  /** The functions of the module that holds an address, if its format tells them. */
  codeMapAt(address: bigint): CodeMap | undefined;
  /** In a minidump: a module's Breakpad symbols or PDB. */
  symbolFileOf?(module: Module): SymbolFile | undefined;
  /** In a minidump: the names and unwind records of that file, unless they have yet to be read. */
  tableOf?(module: Module): BreakpadSymbols | undefined;
  /** The function that it gives reads the tables that have been missed since, and says whether there were any. */
  watchTables?(): (signal: AbortSignal) => Promise<boolean>;
  /** In a minidump: the modules that were loaded once. */
  unloadedModules?(): readonly Module[];
}

// What `ModuleSymbols` needs of a module, whatever its file format.

export interface Definition {
  /** Absent, with a `refusal`, if the name leads nowhere. */
  readonly address?: bigint;
  readonly isGlobal: boolean;
  /** What tells it from other overloads. */
  readonly signature?: string;
  /** Set when the symbol's value is not the address that its name suggests. */
  readonly refusal?: ToolError;
}

/** The name of an indirect function whose implementation is not known yet. Calling `resolver` gives it. */
export class UnboundFunction extends ToolError {
  constructor(
    name: string,
    readonly resolver: bigint,
  ) {
    super(
      "unsupported",
      `${quoted(name)} is an indirect function (IFUNC), and no module has yet recorded which implementation was chosen`,
      `Let the program call it once, or call its resolver at ${toHex(resolver)}, which returns the address`,
    );
  }
}

/** The name of a variable of which each thread has its own, at `offset` in its block for `module`. */
export class ThreadLocalSymbol extends ToolError {
  constructor(
    name: string,
    readonly module: Module,
    readonly bias: bigint,
    readonly offset: bigint,
  ) {
    super(
      "unsupported",
      `${quoted(name)} is thread-local: each thread has its own, at offset ${toHex(offset)} of its block for ${module.name}`,
      "Call variables with it as the expression, and a tid",
    );
  }
}

export interface LoadedModule extends Module {
  /** Code that the kernel maps in, such as the vdso, repeats the names of libc but is not what they link to. */
  readonly role: "program" | "library" | "kernel";
  contains(address: bigint): boolean;
  definitions(name: string): readonly Definition[];
  /** By C++ or Rust name. This is slower, so it is tried only when no symbol has the very name. */
  demangledDefinitions?(name: string): readonly Definition[];
  symbolAt(address: bigint): SymbolOffset | undefined;
  importAt?(address: bigint): string | undefined;
  copyOf?(address: bigint): bigint | undefined;
  codeMap?(): CodeMap | undefined;
  /** Those that are loaded. None if its table of sections cannot be read. */
  sections?(): readonly NamedSpan[];
  /** Why some of its symbols could not be searched, if so. */
  symbolGap(): string | undefined;
}

// Looks at a target where finding nothing is an ordinary answer.

export function readUnsigned(space: AddressSpace, address: bigint, size: number): bigint | undefined {
  const { bytes, fault } = space.read(address, size);
  return fault ? undefined : littleEndian(bytes);
}

export function addressOf(symbols: Symbols, expression: string): bigint | undefined {
  return unlessRefused(() => symbols.resolve(expression));
}

/** Runs `look` again if it has not found a name only because the table of a PDB had yet to be read. */
export async function withTables<Value>(
  symbols: Symbols,
  signal: AbortSignal,
  look: () => Value | Promise<Value>,
): Promise<Value> {
  for (;;) {
    const readMissed = symbols.watchTables?.();
    try {
      return await look();
    } catch (error) {
      if (!(error instanceof ToolError && error.code === "not_found" && (await readMissed?.(signal)))) throw error;
    }
  }
}
