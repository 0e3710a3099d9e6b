import { closeSync, openSync } from "node:fs";
import { type Handle, libdw, type Operation, readOperations, Slot } from "./libdw";
import { Entry, keyOf } from "./libdw-entry";

const ELF_C_READ_MMAP = 8;
const DWARF_C_READ = 0;
/** libdw's mark for "looked for and not found". Without it, it would open whatever path the file names. */
const NO_SHARED_FILE = -1;
/** x86-64 numbers its general registers and the return address 0 to 16; i386 uses fewer, and arm64 0 to 31. */
const [REGISTERS, MOST_REGISTERS] = [17, 32];

/** Each is a path, or the bytes themselves. */
export interface DwarfSources {
  readonly file?: string | Uint8Array;
  readonly debugFile?: string;
  readonly sharedDebugFile?: string;
}

/** How to get from the registers at one instruction to the caller's. */
export interface UnwindRule {
  readonly frameAddress: readonly Operation[];
  /** By DWARF number, where each register was saved; empty if it was not. */
  readonly saved: readonly (readonly Operation[])[];
  readonly returnRegister: number;
  /** The return address is still in that register, as in a leaf. If it is neither there nor saved, there is no caller. */
  readonly keepsReturnRegister?: boolean;
  readonly isSignalFrame: boolean;
}

const [first, second] = [new Slot(), new Slot()];
/** .debug_info, the shared file's .debug_info, and DWARF 4's .debug_types. */
const SECTIONS = 3;
const probe = new Uint32Array(8);
const spareOperations = new BigUint64Array(3 * 4);

function ruleOf(frame: Handle): UnwindRule {
  const returnRegister = libdw().dwarf_frame_info(frame, null, null, first.out);
  const isSignalFrame = first.number !== 0;
  const operations = (status: number): Operation[] =>
    status === 0 ? readOperations(first.pointer, second.number) : [];
  // libdw gives a null list for a register that is unchanged, and an empty one for one that is undefined.
  const status = libdw().dwarf_frame_register(frame, returnRegister, spareOperations, first.out, second.out);
  return {
    returnRegister,
    keepsReturnRegister: status === 0 && !first.pointer,
    isSignalFrame,
    frameAddress: operations(libdw().dwarf_frame_cfa(frame, first.out, second.out)),
    saved: Array.from({ length: returnRegister < REGISTERS ? REGISTERS : MOST_REGISTERS }, (_, register) =>
      operations(libdw().dwarf_frame_register(frame, register, spareOperations, first.out, second.out)),
    ),
  };
}

/** One module's unwind tables and debug information, by linked address. */
export class DwarfFile implements Disposable {
  private readonly cleanUp = new DisposableStack();
  private readonly elf: Handle;
  private readonly debugFd: number | undefined;
  private readonly sharedElf: Handle;
  private readonly exceptionTables: Handle;
  private inflated: Uint8Array | undefined;
  private opened: Handle | undefined;
  private shared: Handle = null;

  constructor(sources: DwarfSources) {
    this.elf = this.openElf(sources.file);
    this.debugFd = sources.debugFile === undefined ? undefined : this.openFile(sources.debugFile);
    this.sharedElf = this.openElf(sources.sharedDebugFile);
    this.exceptionTables = this.cleanUp.adopt(libdw().dwarf_getcfi_elf(this.elf), libdw().dwarf_cfi_end);
  }

  /** `inflate` may give the debug file's bytes with its sections inflated. Otherwise libdw inflates them on first use. */
  async inflateWith(inflate: (fd: number) => Promise<Uint8Array | undefined>): Promise<void> {
    const inflated = this.debugFd === undefined ? undefined : await inflate(this.debugFd);
    if (this.opened === undefined) this.inflated = inflated;
  }

  unwindRule(address: number): UnwindRule | undefined {
    const find = (tables: Handle): Handle =>
      libdw().dwarf_cfi_addrframe(tables, address, first.out) === 0 ? first.pointer : null;
    const frame = find(this.exceptionTables) ?? find(libdw().dwarf_getcfi(this.dwarf));
    if (!frame) return undefined;
    const rule = ruleOf(frame);
    libdw().free(frame);
    return rule;
  }

  /** Knows only the units in .debug_aranges, which clang does not write. */
  indexedUnitAt(address: number): Entry | undefined {
    return Entry.filledBy((unit) => libdw().dwarf_addrdie(this.dwarf, address, unit) !== null);
  }

  entryAt(offset: number): Entry | undefined {
    return Entry.filledBy((entry) => libdw().dwarf_offdie(this.dwarf, offset, entry) !== null);
  }

  /** Unlike `key` it outlasts this process, and unlike `offset` it tells the sections apart. Never 0. */
  idOf(entry: Entry): number {
    const { offset, key } = entry;
    for (let section = 0; section < SECTIONS; section++) {
      if (this.fill(section, offset, probe) && keyOf(probe) === key) return offset * SECTIONS + section;
    }
    throw new Error("an entry lies outside the file");
  }

  /** A faster `idOf`, for the entries of one unit. */
  idsNear(known: Entry): (entry: Entry) => number {
    const [id, key] = [this.idOf(known), known.key];
    return (entry) => id + (entry.key - key) * SECTIONS;
  }

  entryWithId(id: number): Entry | undefined {
    return Entry.filledBy((entry) => this.fill(id % SECTIONS, Math.floor(id / SECTIONS), entry));
  }

  /** Its own, or those of the file that it shares with other modules. */
  *units(owner: "own" | "shared" = "own"): Generator<Entry> {
    const own = this.dwarf;
    const dwarf = owner === "own" ? own : this.shared;
    for (const cursor = new Slot(); ; ) {
      const unit = Entry.filledBy(
        (entry) => libdw().dwarf_get_units(dwarf, cursor.pointer, cursor.words, null, null, entry, null) === 0,
      );
      if (!unit) return;
      yield unit;
    }
  }

  [Symbol.dispose](): void {
    this.cleanUp.dispose();
  }

  private fill(section: number, offset: number, entry: Uint32Array): boolean {
    const { dwarf_offdie, dwarf_offdie_types } = libdw();
    const own = this.dwarf;
    return (
      (section === 2 ? dwarf_offdie_types : dwarf_offdie)(section === 1 ? this.shared : own, offset, entry) !== null
    );
  }

  // Opening inflates every compressed section, which unwinding by .eh_frame does not need.
  private get dwarf(): Handle {
    if (this.opened !== undefined) return this.opened;
    const shared = this.openDwarf(this.sharedElf);
    this.shared = shared;
    if (shared) libdw().dwarf_setalt(shared, NO_SHARED_FILE);
    const debugElf = this.openElf(this.inflated ?? this.debugFd);
    this.opened = this.openDwarf(debugElf) ?? this.openDwarf(this.elf);
    if (this.opened) libdw().dwarf_setalt(this.opened, shared ?? NO_SHARED_FILE);
    return this.opened;
  }

  private openDwarf(elf: Handle): Handle {
    return elf && this.cleanUp.adopt(libdw().dwarf_begin_elf(elf, DWARF_C_READ, null), libdw().dwarf_end);
  }

  private openFile(path: string): number {
    return this.cleanUp.adopt(openSync(path, "r"), closeSync);
  }

  private openElf(source: string | number | Uint8Array | undefined): Handle {
    if (source === undefined) return null;
    if (source instanceof Uint8Array) {
      // The closure keeps the bytes from being collected while libelf points at them.
      this.cleanUp.defer(() => void source.fill(0));
      return this.cleanUp.adopt(libdw().elf_memory(source, source.length), libdw().elf_end);
    }
    const fd = typeof source === "string" ? this.openFile(source) : source;
    return this.cleanUp.adopt(libdw().elf_begin(fd, ELF_C_READ_MMAP, null), libdw().elf_end);
  }
}
