// Address expressions, over modules of any file format.
import { parseInteger, toHex } from "../contract";
import { firstFew, quoted, ToolError } from "../support/errors";
import type { CodeMap, Definition, LoadedModule, Module, NamedSpan, Place, Symbols } from "./symbols";

interface Match extends Definition {
  readonly module: LoadedModule;
}

const WITH_OFFSET = /^(.+)([+-])\s*(0x[0-9a-f]+|\d+)$/is;
const SHOWN = 8;
const SECTIONS_SHOWN = 96;

export const hasOffset = (expression: string): boolean => WITH_OFFSET.test(expression.trim());

/** The two sides of `module!name`. The `!` of an operator does not count. */
export function splitAtModule(text: string): [module: string | undefined, name: string] {
  const bang = text.replace(/\boperator ?!/g, (found) => "o".repeat(found.length)).lastIndexOf("!");
  return [bang < 0 ? undefined : text.slice(0, bang), text.slice(bang + 1)];
}

const listed = (items: readonly string[]): string => firstFew(items, SHOWN);

/** `libc` stands for libc.so.6 or libc-2.31.so, `python3` for python3.11, and `vdso` for [vdso]. */
const isShortName = (short: string, name: string): boolean =>
  name === `[${short}]` || (name.startsWith(short) && /^(\.|-\d|-linux)/.test(name.slice(short.length)));

/** A second mapping of a library, which the loader does not list, is not what its name means. */
function preferListed<Item>(items: Item[], moduleOf: (item: Item) => Module): Item[] {
  const listedOnes = items.filter((item) => !moduleOf(item).isUnlisted);
  return listedOnes.length > 0 ? listedOnes : items;
}

export function pick(name: string, matches: readonly Match[]): bigint | undefined {
  const placed = matches.flatMap(({ address, ...match }) => (address === undefined ? [] : { ...match, address }));
  const distinct = [...new Map(placed.map((match) => [match.address, match])).values()];
  const only = distinct[0] ?? matches[0];
  if (distinct.length > 1) {
    const places = distinct.map(
      ({ module, address, signature }) => `${signature ? `${signature} at ` : ""}${toHex(address)} in ${module.name}`,
    );
    const what = `The symbol ${quoted(name)} is ambiguous: ${listed(places)}`;
    throw new ToolError(
      "invalid_argument",
      what,
      distinct.some(({ signature }) => signature)
        ? "Give one of those names in full, or its address"
        : "Give module!symbol, or one of those addresses",
    );
  }
  if (only?.refusal) throw only.refusal;
  return only?.address;
}

const matchesIn = (modules: readonly LoadedModule[], name: string): Match[] =>
  modules.flatMap((module) => module.definitions(name).map((definition) => ({ ...definition, module })));

const demangledIn: typeof matchesIn = (modules, name) =>
  modules.flatMap(
    (module) => module.demangledDefinitions?.(name).map((definition) => ({ ...definition, module })) ?? [],
  );

function noSuchSymbol(what: string, searched: readonly LoadedModule[]): ToolError {
  const gaps = searched.flatMap((module) => module.symbolGap()?.concat(` (${module.name})`) ?? []);
  return new ToolError(
    "not_found",
    gaps.length > 0 ? `${what}, but not all could be searched: ${listed(gaps)}` : what,
    "Write hex with 0x, and C++ and Rust names with their whole path. A stripped file names only its exports: use module+offset (see modules)",
  );
}

export class ModuleSymbols implements Symbols {
  private loaded: readonly LoadedModule[] | undefined;
  private hasGone = false;

  constructor(
    private readonly load: () => readonly LoadedModule[],
    private readonly naming = { ignoresCase: false },
  ) {}

  modules(): readonly LoadedModule[] {
    this.loaded ??= this.load();
    return this.loaded;
  }

  module(name: string): LoadedModule {
    const found = this.findModule(name);
    if (found) return found;
    const names = this.modules().map((module) => module.name);
    const near = names.filter((known) => known.toLowerCase().includes(name.toLowerCase()));
    const hint = near.length > 0 ? `Did you mean ${listed(near)}?` : `The modules are ${listed(names) || "none"}`;
    throw new ToolError("not_found", `No module is named ${quoted(name)}`, hint);
  }

  section(name: string, moduleName?: string): NamedSpan[] {
    const module =
      moduleName === undefined ? this.modules().find(({ role }) => role === "program") : this.module(moduleName);
    if (!module) throw new ToolError("not_found", "The target's program is not known", "Give module with section");
    const sections = module.sections?.() ?? [];
    const found = sections.filter((section) => section.name === name);
    if (found.length > 0) return found;
    if (sections.length === 0) {
      const what = `The sections of ${module.name} are not known: its table of them is missing or cannot be read`;
      throw new ToolError("not_found", what, 'Leave out section, and narrow the search with perms, such as "r-x"');
    }
    const names = [...new Set(sections.map((section) => section.name))].slice(0, SECTIONS_SHOWN);
    throw new ToolError(
      "not_found",
      `${module.name} has no loaded section ${quoted(name)}`,
      `Its sections are ${names.join(", ")}`,
    );
  }

  resolve(expression: string): bigint {
    const text = expression.trim();
    const [, base = text, sign, offset = "0"] = WITH_OFFSET.exec(text) ?? [];
    const number = parseInteger(base);
    // A file's own name may end in what looks like an offset.
    const whole = number === undefined && sign ? this.findModule(text)?.base : undefined;
    const address = whole ?? (number ?? this.resolveName(base.trim())) + BigInt(offset) * (sign === "-" ? -1n : 1n);
    if (address === BigInt.asUintN(64, address)) return address;
    throw new ToolError("invalid_argument", `The address ${quoted(text)} is out of range`, "Give 0 to 2^64-1");
  }

  describe(address: bigint): Place {
    const module = this.moduleAt(address);
    if (!module) return {};
    const place = { module: module.name, offset: address - module.base };
    const symbol = module.symbolAt(address);
    return symbol ? { ...place, symbol } : place;
  }

  program(): Module | undefined {
    return this.modules().find(({ role }) => role === "program");
  }

  copyOf(address: bigint): bigint | undefined {
    return this.moduleAt(address)?.copyOf?.(address);
  }

  importAt(address: bigint): string | undefined {
    return this.moduleAt(address)?.importAt?.(address);
  }

  codeMapAt(address: bigint): CodeMap | undefined {
    return this.moduleAt(address)?.codeMap?.();
  }

  private moduleAt(address: bigint): LoadedModule | undefined {
    return this.modulesIfAny().find((candidate) => candidate.contains(address));
  }

  private modulesIfAny(): readonly LoadedModule[] {
    try {
      return this.hasGone ? [] : this.modules();
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
      this.hasGone = true;
      return [];
    }
  }

  private findModule(name: string): LoadedModule | undefined {
    const fold = (text: string): string => (this.naming.ignoresCase ? text.toLowerCase() : text);
    const wanted = fold(name);
    const exact = this.modules().filter((module) => fold(module.name) === wanted || fold(module.path) === wanted);
    const named = exact.length > 0 ? exact : this.modules().filter((module) => isShortName(wanted, fold(module.name)));
    const found = preferListed(named, (module) => module);
    if (found.length <= 1) return found[0];
    const what = `The module ${quoted(name)} is ambiguous: ${listed(found.map((m) => `${m.path} at ${toHex(m.base)}`))}`;
    throw new ToolError("invalid_argument", what, "Give its whole path, or an address");
  }

  protected resolveName(text: string): bigint {
    const [moduleName, name] = splitAtModule(text);
    if (moduleName === undefined) return this.resolveBareName(text);
    const module = this.module(moduleName);
    const address =
      name === "" ? module.base : (pick(name, matchesIn([module], name)) ?? pick(name, demangledIn([module], name)));
    if (address !== undefined) return address;
    throw noSuchSymbol(`${module.name} has no symbol ${quoted(name)}`, [module]);
  }

  private resolveBareName(name: string): bigint {
    const matches = this.bestMatches(name, matchesIn);
    const module = this.findModule(name);
    const [symbol] = matches;
    if (module && symbol) {
      const next = `Write ${symbol.module.name}!${name} for the symbol, or ${name}! for the module's base`;
      throw new ToolError("invalid_argument", `${quoted(name)} is ambiguous: it names a symbol and a module`, next);
    }
    const address = module?.base ?? pick(name, matches) ?? pick(name, this.bestMatches(name, demangledIn));
    if (address !== undefined) return address;
    throw noSuchSymbol(`No symbol or module is named ${quoted(name)}`, this.modules());
  }

  /** As for the dynamic linker, the program's own definition comes before any library's. */
  private bestMatches(name: string, find: typeof matchesIn): Match[] {
    for (const role of ["program", "library", "kernel"]) {
      const modules = this.modules().filter((module) => module.role === role);
      const matches = preferListed(find(modules, name), (match) => match.module);
      const exporters = new Set(matches.filter((match) => match.isGlobal).map((match) => match.module));
      if (matches.length > 0) return matches.filter((match) => exporters.size === 0 || exporters.has(match.module));
    }
    return [];
  }
}
