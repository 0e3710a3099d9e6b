import type { ByteSource } from "../../memory/stored-files";
import { bufferOf, viewOf } from "../../memory/values";
import { countLeading } from "../../support/collections";
import { textOf, wordAt } from "../records";
import {
  type Elf,
  ElfDamage,
  readSections,
  readTable,
  type Section,
  SHN_LORESERVE,
  SHN_XINDEX,
  SHT_SYMTAB,
} from "./elf";

const HIDDEN_VERSION = 0x8000;
/** By STT_ value. Sections and source files are left out. */
const KINDS: Readonly<Record<number, ElfSymbol["kind"]>> = {
  0: "label",
  1: "object",
  2: "function",
  6: "tls",
  10: "ifunc",
};
const VERSION_MARK = "@".charCodeAt(0);
const MAPPING_MARK = "$".charCodeAt(0);
const LONGEST_NAME = 4096;
const MOST_MATCHES = 4096;
/** How many symbols that end before an address are passed in search of one that encloses it. */
const NESTING = 16;

export const symbolSize = (wordSize: number): number => (wordSize === 8 ? 24 : 16);

export interface ElfSymbol {
  /** Without its version. */
  readonly name: string;
  readonly version?: string;
  /** False for `name@OLD`, which only old programs link to. */
  readonly isDefault: boolean;
  readonly value: number;
  readonly size: number;
  readonly kind: "label" | "object" | "function" | "tls" | "ifunc";
  readonly isGlobal: boolean;
}

export interface Versions {
  /** One 16-bit entry per symbol. */
  readonly indexes: DataView;
  /** Offsets of the versions' names, by index. */
  readonly names: ReadonlyMap<number, number>;
}

/** A .symtab or .dynsym, searched in its raw form: making an object of each of node's symbols would take far longer. */
export class ElfSymbolTable {
  private readonly view: DataView;
  private readonly strings: Buffer;
  private readonly stride: number;
  private readonly count: number;
  private byValue: Uint32Array | undefined;

  constructor(
    private readonly wordSize: 4 | 8,
    entries: Uint8Array,
    strings: Uint8Array,
    private readonly versions?: Versions,
    private readonly sections?: readonly Section[],
  ) {
    this.view = viewOf(entries);
    this.strings = bufferOf(strings);
    this.stride = symbolSize(wordSize);
    this.count = Math.floor(entries.length / this.stride);
  }

  get byteLength(): number {
    return this.view.byteLength + this.strings.length + this.count * Uint32Array.BYTES_PER_ELEMENT;
  }

  /** Every version of a name. */
  named(name: string): ElfSymbol[] {
    return this.indexesOf(name).flatMap((index) => this.at(index) ?? []);
  }

  /** Also of symbols that another file defines. */
  indexesOf(name: string): number[] {
    const wanted = Buffer.from(name);
    const found: number[] = [];
    for (let index = 0; index < this.count && found.length < MOST_MATCHES; index++)
      if (this.isNamed(index, wanted)) found.push(index);
    return found;
  }

  /** Those named `name`, a dot and more. */
  suffixed(name: string): ElfSymbol[] {
    const { strings } = this;
    const starts = new Set<number>();
    for (let at = strings.indexOf(`${name}.`); at >= 0; at = strings.indexOf(`${name}.`, at + 1)) starts.add(at);
    return this.startingAt(starts);
  }

  /** The C++ and Rust symbols whose mangled names hold all of `words`. */
  mangledWith(words: readonly string[]): ElfSymbol[] {
    const { strings } = this;
    const [longest = "", ...others] = words.toSorted((a, b) => b.length - a.length);
    const starts = new Set<number>();
    for (let at = longest ? strings.indexOf(longest) : -1; at >= 0; ) {
      const start = strings.lastIndexOf(0, at) + 1;
      const text = this.text(start);
      if (/^_[ZR]/.test(text) && others.every((word) => text.includes(word))) starts.add(start);
      const end = strings.indexOf(0, at);
      at = end < 0 ? end : strings.indexOf(longest, end);
    }
    return this.startingAt(starts);
  }

  private startingAt(starts: ReadonlySet<number>): ElfSymbol[] {
    const found: ElfSymbol[] = [];
    for (let index = 0; index < this.count && starts.size > 0; index++) {
      const symbol = starts.has(this.view.getUint32(index * this.stride, true)) ? this.at(index) : undefined;
      if (symbol) found.push(symbol);
    }
    return found;
  }

  /** The innermost symbol that holds `value`, with its aliases. */
  enclosing(value: number): ElfSymbol[] {
    this.byValue ??= this.sortByValue();
    const order = this.byValue;
    const after = countLeading(order.length, (index) => this.value(order[index] ?? 0) <= value);
    const holding = [...order.subarray(Math.max(0, after - NESTING), after)]
      .filter((index) => value < this.value(index) + Math.max(this.size(index), 1))
      .flatMap((index) => this.at(index) ?? []);
    return holding.filter((symbol) => symbol.value === holding.at(-1)?.value);
  }

  /** Undefined for an entry that defines nothing in memory. */
  at(index: number): ElfSymbol | undefined {
    const kind = index < this.count ? this.kind(index) : undefined;
    if (!kind) return undefined;
    // A .symtab spells a version in the name; a .dynsym has a table of them.
    const text = this.text(this.view.getUint32(index * this.stride, true));
    const [, name = "", marks, spelled] = /^([^@]*)(?:(@@?)(.*))?$/s.exec(text) ?? [];
    const entry = this.versions?.indexes.getUint16(index * 2, true) ?? 0;
    const versionAt = this.versions?.names.get(entry & ~HIDDEN_VERSION);
    if (name === "") return undefined;
    return {
      name,
      version: versionAt === undefined ? spelled : this.text(versionAt),
      isDefault: marks !== "@" && (entry & HIDDEN_VERSION) === 0,
      value: this.value(index),
      size: this.size(index),
      kind,
      isGlobal: this.view.getUint8(this.infoAt(index)) >> 4 !== 0,
    };
  }

  /** Also of a symbol that another file defines. */
  nameAt(index: number): string | undefined {
    return index < this.count ? this.text(this.view.getUint32(index * this.stride, true)) : undefined;
  }

  private isNamed(index: number, name: Uint8Array): boolean {
    const start = this.view.getUint32(index * this.stride, true);
    for (let at = 0; at < name.length; at++) if (this.strings[start + at] !== name[at]) return false;
    const next = this.strings[start + name.length];
    return next === 0 || next === VERSION_MARK;
  }

  private sortByValue(): Uint32Array {
    const values = new Float64Array(this.count);
    const indexes = new Uint32Array(this.count);
    let length = 0;
    for (let index = 0; index < this.count; index++) {
      const kind = this.kind(index);
      values[index] = this.value(index);
      if (kind && kind !== "tls") indexes[length++] = index;
    }
    return indexes.subarray(0, length).sort((a, b) => (values[a] ?? 0) - (values[b] ?? 0));
  }

  private kind(index: number): ElfSymbol["kind"] | undefined {
    const section = this.view.getUint16(this.infoAt(index) + 2, true);
    // Undefined and absolute symbols lie nowhere in this file.
    if (section === 0 || (section >= SHN_LORESERVE && section !== SHN_XINDEX)) return undefined;
    // Nor do those of a section that is never loaded, such as glibc's link warnings, whose values are all near 0.
    if (this.sections?.[section]?.isLoaded === false) return undefined;
    const kind = KINDS[this.view.getUint8(this.infoAt(index)) & 0xf];
    // On arm64 the labels $x and $d only mark where code and data begin.
    const isMark = kind === "label" && this.strings[this.view.getUint32(index * this.stride, true)] === MAPPING_MARK;
    return isMark ? undefined : kind;
  }

  private infoAt(index: number): number {
    return index * this.stride + (this.wordSize === 8 ? 4 : 12);
  }

  private value(index: number): number {
    return wordAt(this.view, index * this.stride + this.wordSize, this.wordSize);
  }

  private size(index: number): number {
    return wordAt(this.view, index * this.stride + 2 * this.wordSize, this.wordSize);
  }

  private text(offset: number): string {
    return textOf(this.strings.subarray(offset, offset + LONGEST_NAME));
  }
}

/** The file's .symtab, unless it was stripped. */
export function readFullTable(elf: Elf, file: ByteSource): ElfSymbolTable | undefined {
  const sections = readSections(elf, file);
  const table = sections.find(({ type }) => type === SHT_SYMTAB);
  if (!table) return undefined;
  const names = sections[table.link];
  if (!names) throw new ElfDamage("the symbol table has no names");
  const entries = readTable(file, table.offset, table.size);
  return new ElfSymbolTable(elf.wordSize, entries, readTable(file, names.offset, names.size), undefined, sections);
}
