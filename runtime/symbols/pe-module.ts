// Windows programs and libraries, read from a target's memory when first needed.

import { win32 } from "node:path";
import type { FunctionEntry } from "../arch/windows-unwind";
import { PeExports } from "../formats/pe/exports";
import { PeFunctions } from "../formats/pe/functions";
import { apiSetHost, importNames, isApiSet } from "../formats/pe/imports";
import { type Pe, parseCodeView, parsePe, type RvaRange, readCodeView, readDebugId } from "../formats/pe/pe";
import type { AddressSpace, Span } from "../memory/address-space";
import { type ByteSource, keepingPages, memorySource } from "../memory/stored-files";
import { quoted, ToolError } from "../support/errors";
import type { CodeMap, Definition, FunctionBounds, LoadedModule, NamedSpan, SymbolOffset } from "./symbols";

const MOST_PARTS = 1024;
/** Go's linker starts the code with this. */
const GO_MARK = Buffer.from("\xff Go build ID:", "latin1");
const GO_DATA_MARK = Buffer.from("\xff Go buildinf:", "latin1");
const GO_SEARCH_BYTES = 65_536;

/** The functions of a loaded PE image, from its function table and its exports. */
export class PeCodeMap implements CodeMap {
  readonly spans: readonly Span[];
  readonly functions: PeFunctions;
  private hasGo: boolean | undefined;

  constructor(
    readonly base: bigint,
    private readonly pe: Pe,
    private readonly exports: PeExports,
  ) {
    this.functions = new PeFunctions(pe);
    const code = pe.sections.filter(({ isCode }) => isCode).sort((a, b) => a.start - b.start);
    this.spans = code.map((section) => this.spanOf(section));
  }

  functionAt(address: bigint): FunctionBounds | undefined {
    const rva = Number(address - this.base);
    const entry = this.functions.entryAt(rva);
    if (!entry) return this.leafAt(rva);
    const start = Math.max(entry.start, this.exports.startAtOrBefore(rva) ?? 0);
    const kind = start > entry.start ? "inner" : this.functions.startsAsCalled(entry) ? "function" : "fragment";
    return { ...this.spanOf({ start, end: this.endOf(entry) }), names: this.exports.namesAt(start), kind };
  }

  startsAt(address: bigint): boolean {
    const rva = Number(address - this.base);
    return this.functions.entryAt(rva)?.start === rva || this.exports.startAtOrBefore(rva) === rva;
  }

  // Go's functions have entries in the function table too, so its C cannot be told apart.
  ownerAt(): "go" | undefined {
    this.hasGo ??= this.pe.sections.some(({ name, start }) => {
      const mark = name === ".text" ? GO_MARK : name === ".data" ? GO_DATA_MARK : undefined;
      return mark && Buffer.from(this.pe.image(start, GO_SEARCH_BYTES)).includes(mark);
    });
    return this.hasGo ? "go" : undefined;
  }

  /** The export that an address is known to be part of. Exports have no size, so only the function table can tell. */
  exportHolding(rva: number): number | undefined {
    const nearest = this.exports.startAtOrBefore(rva);
    if (nearest === rva || nearest === undefined) return nearest;
    const entry = this.functions.entryAt(rva);
    if (!entry) return undefined;
    return nearest >= entry.start || this.functions.functionStartOf(entry) === nearest ? nearest : undefined;
  }

  /** A function that leaves the stack alone needs no entry. Its end is a bound: unnamed leaves may lie before it. */
  private leafAt(start: number): FunctionBounds | undefined {
    const section = this.pe.sections.find((found) => found.isCode && found.start <= start && start < found.end);
    const names = this.exports.namesAt(start);
    if (!section || names.length === 0) return undefined;
    const next = [this.exports.startAfter(start), this.functions.startAfter(start)];
    const end = Math.min(...next.map((found) => found ?? Infinity), section.end);
    return { ...this.spanOf({ start, end }), names, kind: "function" };
  }

  /** Code runs on from one entry into those that are chained to it. */
  private endOf(entry: FunctionEntry): number {
    let { end } = entry;
    for (let parts = 0; parts < MOST_PARTS; parts++) {
      const next = this.functions.entryAt(end);
      if (!next || this.functions.functionStartOf(next) !== entry.start) break;
      end = next.end;
    }
    return end;
  }

  private spanOf({ start, end }: RvaRange): Span {
    return { start: this.base + BigInt(start), end: this.base + BigInt(end) };
  }
}

const LONGEST_FORWARDING = 32;
const API_SET_MAP_BYTES = 2 ** 24;

export interface PeImage {
  readonly base: bigint;
  readonly size: number;
  readonly path: string;
  readonly role: "program" | "library";
  /** If it is known without reading the image. */
  readonly buildId?: string;
  readonly isUnlisted?: boolean;
  /** Its own file, by RVA, for the tables that a dump lacks. */
  readonly file?: ByteSource;
}

interface Process {
  readonly space: AddressSpace;
  readonly modules: readonly PeModule[];
  apiSets(): ByteSource | undefined;
}

interface Tables {
  readonly pe: Pe;
  readonly exports: PeExports;
  readonly code: PeCodeMap;
}

export class PeModule implements LoadedModule {
  readonly name: string;
  readonly base: bigint;
  readonly size: number;
  readonly path: string;
  readonly role: PeImage["role"];
  readonly isUnlisted: boolean | undefined;
  private readonly source: ByteSource;
  private loaded: { readonly tables?: Tables } | undefined;
  private imports: ((rva: number) => string | undefined) | undefined;
  private failure: string | undefined;

  constructor(
    private readonly image: PeImage,
    private readonly process: Process,
  ) {
    this.name = win32.basename(image.path);
    this.base = image.base;
    this.size = image.size;
    this.path = image.path;
    this.role = image.role;
    this.isUnlisted = image.isUnlisted;
    this.source = keepingPages((offset, length) => this.read(offset, length));
  }

  get buildId(): string | undefined {
    return this.image.buildId ?? (this.tables && readDebugId(this.tables.pe));
  }

  get pdbName(): string | undefined {
    return this.tables && parseCodeView(readCodeView(this.tables.pe))?.pdbName;
  }

  contains(address: bigint): boolean {
    return address >= this.base && address - this.base < this.size;
  }

  definitions(name: string): Definition[] {
    let [module, wanted]: [PeModule, string] = [this, name];
    const trail: string[] = [];
    const refuse = (why: string): Definition[] => {
      const what = `${this.name} forwards ${quoted(name)} to ${[...new Set(trail)].map(quoted).join(", then ")}, but ${why}`;
      const next = "Name the function in the library that holds it, once that is loaded (see modules)";
      return [{ isGlobal: true, refusal: new ToolError("not_found", what, next) }];
    };
    while (trail.length < LONGEST_FORWARDING) {
      const found = module.tables?.exports.find(wanted);
      if (!found && trail.length === 0) return [];
      if (!found) return refuse(`it is not found in ${module.name} (${module.symbolGap() ?? "no such export"})`);
      if ("rva" in found) return [{ address: module.base + BigInt(found.rva), isGlobal: true }];
      trail.push(found.forwarder);
      const dot = found.forwarder.lastIndexOf(".");
      const host = dot > 0 ? module.libraryNamed(found.forwarder.slice(0, dot)) : "that names no library";
      if (typeof host === "string") return refuse(host);
      [module, wanted] = [host, found.forwarder.slice(dot + 1)];
    }
    return refuse("the forwarders form a cycle");
  }

  symbolAt(address: bigint): SymbolOffset | undefined {
    const rva = Number(address - this.base);
    const start = this.tables?.code.exportHolding(rva);
    const name = start && this.tables?.exports.namesAt(start)[0];
    return name ? { name, offset: BigInt(rva - start) } : undefined;
  }

  importAt(address: bigint): string | undefined {
    this.imports ??= this.tables && importNames(this.tables.pe);
    return this.imports?.(Number(address - this.base));
  }

  codeMap(): PeCodeMap | undefined {
    return this.tables?.code;
  }

  sections(): NamedSpan[] {
    const { base } = this;
    const sections = this.tables?.pe.sections ?? [];
    return sections.map(({ name, start, end }) => ({ name, start: base + BigInt(start), end: base + BigInt(end) }));
  }

  symbolGap(): string | undefined {
    const gap = this.tables ? this.tables.exports.gap : "its PE header is damaged or not in memory";
    if (gap) return this.failure ?? gap;
    return this.role === "program"
      ? "only exports are known, and in a minidump the public names of a PDB in sysroot"
      : undefined;
  }

  private get tables(): Tables | undefined {
    if (!this.loaded) {
      const pe = parsePe(this.source, this.size);
      const exports = pe && new PeExports(pe, this.size);
      this.loaded = { tables: pe && exports && { pe, exports, code: new PeCodeMap(this.base, pe, exports) } };
    }
    return this.loaded.tables;
  }

  private read(offset: number, length: number): Uint8Array {
    if (offset < 0 || offset >= this.size || length <= 0) return new Uint8Array();
    try {
      const { bytes, fault } = this.process.space.read(
        this.base + BigInt(offset),
        Math.min(length, this.size - offset),
      );
      if (fault && this.image.file) return this.image.file(offset, length);
      if (fault?.reason === "not_captured") this.failure = "the dump lacks the memory that holds its exports";
      return bytes;
    } catch (error) {
      // The rows of a search are named as they are paged, when the target may have gone.
      if (!(error instanceof ToolError)) throw error;
      this.failure = error.what;
      return new Uint8Array();
    }
  }

  /** The library that this one's forwarder means, or why it is not known. */
  private libraryNamed(written: string): PeModule | string {
    const map = isApiSet(written) ? this.process.apiSets() : undefined;
    const host = (map && apiSetHost(map, written, this.name)) ?? written.toLowerCase();
    const file = host.includes(".") ? host : `${host}.dll`;
    // A 32-bit process has a 64-bit ntdll.dll as well as its own.
    const [only, other] = this.process.modules.filter(
      (module) =>
        module.name.toLowerCase() === file &&
        !module.isUnlisted &&
        (!module.tables || module.tables.pe.wordSize === this.tables?.pe.wordSize),
    );
    if (other) return `several libraries are named ${quoted(file)}`;
    return only ?? (isApiSet(file) ? "the library behind that API set is not known" : `${quoted(file)} is not loaded`);
  }
}

interface Peb {
  apiSetMap(): bigint | undefined;
}

function readApiSets(space: AddressSpace, peb: Peb | undefined): ByteSource | undefined {
  const address = peb?.apiSetMap();
  return address ? keepingPages(memorySource(space, address, API_SET_MAP_BYTES)) : undefined;
}

/** The modules of one process. Without `peb`, an export that is forwarded to an API set is refused. */
export function peModules(space: AddressSpace, images: readonly PeImage[], peb?: Peb): PeModule[] {
  const modules: PeModule[] = [];
  let map: ByteSource | undefined;
  const process = { space, modules, apiSets: () => (map ??= readApiSets(space, peb)) };
  for (const image of images) modules.push(new PeModule(image, process));
  return modules;
}
