// All the symbols of one ELF file, wherever it is loaded.

import { ARCHES } from "../../arch/arch";
import type { ByteSource } from "../../memory/stored-files";
import { viewOf } from "../../memory/values";
import { entriesOf, wordAt } from "../records";
import {
  type Elf,
  ElfDamage,
  type NamedSection,
  PT_DYNAMIC,
  PT_LOAD,
  parseElf,
  readNamedSections,
  readTable,
  SHT_NOBITS,
} from "./elf";
import { miniDebugInfo } from "./mini-debug-info";
import { type ElfSymbol, ElfSymbolTable, readFullTable, symbolSize, type Versions } from "./symbol-table";

// What the dynamic linker sees. It needs no section headers, so it can be read from a file or from memory.

const DT = {
  NULL: 0,
  PLTRELSZ: 2,
  HASH: 4,
  STRTAB: 5,
  SYMTAB: 6,
  RELA: 7,
  RELASZ: 8,
  STRSZ: 10,
  REL: 17,
  RELSZ: 18,
  JMPREL: 23,
  GNU_HASH: 0x6ffffef5,
  VERSYM: 0x6ffffff0,
  VERDEF: 0x6ffffffc,
};
const DYNAMIC_BYTES = 65_536;
const LONGEST_CHAIN_BYTES = 65_536;
const MOST_VERSIONS = 1024;

export interface DynamicSymbols {
  readonly table: ElfSymbolTable;
  /** The linked address of that table. */
  readonly tableAt: number;
  /** Variables of libraries that the linker moved into this program. */
  readonly copies: readonly ElfSymbol[];
  /** By the value of an indirect function, a slot in which the dynamic linker stores the implementation it chose. */
  readonly ifuncSlots: ReadonlyMap<number, number>;
  /** By the address of a GOT slot, the index of the symbol that it is for. */
  readonly importSlots: ReadonlyMap<number, number>;
}

type Tags = ReadonlyMap<number, number>;

function countSymbols(tags: Tags, image: ByteSource, wordSize: number): number {
  const hash = tags.get(DT.HASH);
  if (hash !== undefined) return viewOf(readTable(image, hash, 8)).getUint32(4, true);
  const gnuHash = tags.get(DT.GNU_HASH);
  if (gnuHash === undefined) throw new ElfDamage("the dynamic symbols have no hash table");
  // A GNU hash table states no count: the last symbol ends the chain of the highest bucket.
  const header = viewOf(readTable(image, gnuHash, 16));
  const firstHashed = header.getUint32(4, true);
  const bucketsAt = gnuHash + 16 + header.getUint32(8, true) * wordSize;
  const buckets = viewOf(readTable(image, bucketsAt, header.getUint32(0, true) * 4));
  let last = 0;
  for (let at = 0; at < buckets.byteLength; at += 4) last = Math.max(last, buckets.getUint32(at, true));
  // With nothing exported, GNU ld's table tells nothing of the imports. It puts their names right after them.
  const room = (tags.get(DT.STRTAB) ?? 0) - (tags.get(DT.SYMTAB) ?? 0);
  if (last < firstHashed) return firstHashed === 1 && room > 0 ? Math.floor(room / symbolSize(wordSize)) : firstHashed;
  const chain = image(bucketsAt + buckets.byteLength + (last - firstHashed) * 4, LONGEST_CHAIN_BYTES);
  const end = chain.findIndex((byte, at) => at % 4 === 0 && (byte & 1) === 1);
  if (end < 0) throw new ElfDamage("a hash chain has no end");
  return last + end / 4 + 1;
}

function readVersions(tags: Tags, image: ByteSource, count: number): Versions | undefined {
  const indexesAt = tags.get(DT.VERSYM);
  if (indexesAt === undefined) return undefined;
  const names = new Map<number, number>();
  for (let at = tags.get(DT.VERDEF), seen = 0; at !== undefined && seen < MOST_VERSIONS; seen++) {
    const definition = viewOf(readTable(image, at, 20));
    const name = viewOf(readTable(image, at + definition.getUint32(12, true), 4)).getUint32(0, true);
    names.set(definition.getUint16(4, true), name);
    const next = definition.getUint32(16, true);
    at = next === 0 ? undefined : at + next;
  }
  return { indexes: viewOf(readTable(image, indexesAt, count * 2)), names };
}

function readRelocations(
  tags: Tags,
  image: ByteSource,
  { wordSize, machine }: Elf,
  table: ElfSymbolTable,
): DynamicSymbols {
  const types = ARCHES.find(({ elfMachine }) => elfMachine === machine)?.relocations;
  const copies: ElfSymbol[] = [];
  const ifuncSlots = new Map<number, number>();
  const importSlots = new Map<number, number>();
  const wide = wordSize === 8;
  const stride = wide ? 24 : 8;
  const main = wide ? ([DT.RELA, DT.RELASZ] as const) : ([DT.REL, DT.RELSZ] as const);
  for (const [addressTag, sizeTag] of [main, [DT.JMPREL, DT.PLTRELSZ] as const]) {
    const view = viewOf(readTable(image, tags.get(addressTag) ?? 0, tags.get(sizeTag) ?? 0));
    for (let at = 0; at + stride <= view.byteLength; at += stride) {
      const info = view.getUint32(at + wordSize, true);
      const type = wide ? info : info & 0xff;
      if (wide && type === types?.indirect) ifuncSlots.set(wordAt(view, at + 16, 8), wordAt(view, at, 8));
      const symbol = wide ? view.getUint32(at + 12, true) : info >>> 8;
      if (type === types?.globalData || type === types?.jumpSlot) importSlots.set(wordAt(view, at, wordSize), symbol);
      const copy = type === types?.copy && table.at(symbol);
      if (copy) copies.push(copy);
    }
  }
  return { table, tableAt: tags.get(DT.SYMTAB) ?? 0, copies, ifuncSlots, importSlots };
}

/** `image` reads by the addresses that the file was linked at. Undefined for a static program. */
function readDynamicSymbols(elf: Elf, image: ByteSource): DynamicSymbols | undefined {
  const { segments, wordSize } = elf;
  const segment = segments.find(({ type }) => type === PT_DYNAMIC);
  if (!segment) return undefined;
  const tags = new Map<number, number>();
  const entries = readTable(image, Number(segment.address), Math.min(segment.fileSize, DYNAMIC_BYTES));
  for (const entry of entriesOf(entries, 2 * wordSize)) {
    if (wordAt(entry, 0, wordSize) === DT.NULL) break;
    tags.set(wordAt(entry, 0, wordSize), wordAt(entry, wordSize, wordSize));
  }
  const [symbolsAt, namesAt] = [tags.get(DT.SYMTAB), tags.get(DT.STRTAB)];
  if (symbolsAt === undefined || namesAt === undefined) throw new ElfDamage("the dynamic section names no symbols");
  const count = countSymbols(tags, image, wordSize);
  const table = new ElfSymbolTable(
    wordSize,
    readTable(image, symbolsAt, count * symbolSize(wordSize)),
    readTable(image, namesAt, tags.get(DT.STRSZ) ?? 0),
    readVersions(tags, image, count),
  );
  return readRelocations(tags, image, elf, table);
}

export interface ElfSymbols {
  readonly full?: ElfSymbolTable;
  readonly dynamic?: DynamicSymbols;
  /** Those that take room in memory. Their table is not loaded, so only a file tells them. */
  readonly sections?: readonly NamedSection[];
  /** Why some symbols are missing. Stripping is no such reason. */
  readonly gap?: string;
}

/** Reads a file by linked address. */
function fileImage({ segments }: Elf, file: ByteSource): ByteSource {
  const loads = segments.filter(({ type }) => type === PT_LOAD);
  return (address, length) => {
    const segment = loads.findLast((load) => load.address <= address);
    return segment ? file(segment.offset + address - Number(segment.address), length) : new Uint8Array();
  };
}

/** Keeps what one table gives though another is damaged. */
function collect(parts: { [Part in "full" | "dynamic"]?: () => ElfSymbols[Part] }, knownGap?: string): ElfSymbols {
  let gap = knownGap;
  function attempt<Table>(read: (() => Table) | undefined): Table | undefined {
    try {
      return read?.();
    } catch (error) {
      if (!(error instanceof ElfDamage)) throw error;
      gap = knownGap ? `${knownGap}, and ${error.message}` : error.message;
      return undefined;
    }
  }
  return { full: attempt(parts.full), dynamic: attempt(parts.dynamic), gap };
}

function fullTableOf(file: ByteSource | undefined): ElfSymbolTable | undefined {
  const elf = file && parseElf(file);
  return elf && readFullTable(elf, file);
}

const takesRoom = ({ name, isLoaded, isPerThread, type }: NamedSection): boolean =>
  name !== "" && isLoaded && !(isPerThread && type === SHT_NOBITS);

/** A separate debug file has the .symtab that was stripped from `file`. */
export function symbolsOfFile(file: ByteSource, debugFile?: ByteSource): ElfSymbols {
  const elf = parseElf(file);
  if (!elf) return { gap: "its file is not ELF" };
  const tables = collect({
    full: () => readFullTable(elf, file) ?? fullTableOf(debugFile) ?? fullTableOf(miniDebugInfo(file)),
    dynamic: () => readDynamicSymbols(elf, fileImage(elf, file)),
  });
  return { ...tables, sections: readNamedSections(file).filter(takesRoom) };
}

/** The last resort. `image` reads memory by linked address. */
export function symbolsOfImage(elf: Elf, image: ByteSource, debugFile?: ByteSource): ElfSymbols {
  const gap = debugFile ? undefined : "only exports are known, since the mapped file cannot be opened";
  return collect({ full: () => fullTableOf(debugFile), dynamic: () => readDynamicSymbols(elf, image) }, gap);
}

export const tablesOf = ({ full, dynamic }: ElfSymbols): ElfSymbolTable[] =>
  [dynamic?.table, full].filter((table) => table !== undefined);

/** `name` means its default version; `name@VERSION` means that one. */
export function findSymbols(symbols: ElfSymbols, spelled: string): ElfSymbol[] {
  const [name = "", version] = spelled.split(/@@?/);
  const all = name === "" || name.includes("\0") ? [] : tablesOf(symbols).flatMap((table) => table.named(name));
  if (version !== undefined) return all.filter((symbol) => symbol.version === version);
  return all.some((symbol) => symbol.isDefault) ? all.filter((symbol) => symbol.isDefault) : all;
}

/** Of several names for one place, the one a programmer knows: `malloc` rather than `__GI___libc_malloc`. */
const obscurity = ({ name, size, isGlobal, isDefault }: ElfSymbol): number =>
  (size === 0 ? 8000 : 0) + (isDefault ? 0 : 4000) + (isGlobal ? 0 : 2000) + name.search(/[^_]/) * 100 + name.length;

export function symbolHolding(symbols: ElfSymbols, value: number): ElfSymbol | undefined {
  const candidates = tablesOf(symbols).flatMap((table) => table.enclosing(value));
  return candidates.sort((a, b) => b.value - a.value || obscurity(a) - obscurity(b))[0];
}
