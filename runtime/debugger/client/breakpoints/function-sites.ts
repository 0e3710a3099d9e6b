// Every place where a function starts to run: its own code, its clones and its inlined copies, in all modules.

import { decodeInstructions } from "../../../arch/arch";
import { parseInteger, toHex } from "../../../contract";
import { startOf } from "../../../debuginfo/go/breakpoints";
import type { Instance, Start } from "../../../debuginfo/protocol";
import { demangle } from "../../../formats/demangle";
import { functionsNamed, inlinedCopies } from "../../../formats/go/search";
import { unlessDamaged } from "../../../formats/go/tables";
import { firstFew, quoted, ToolError } from "../../../support/errors";
import { ElfModule } from "../../../symbols/elf-module";
import { hasOffset, splitAtModule } from "../../../symbols/module-symbols";
import type { Site } from "../../protocol/control";
import type { Lookup } from "./placement";

/** How far after an inlined call's start its first instruction, and a loop back to that, are looked for. */
const NEARBY_INSTRUCTIONS = 64;
const PADDING_NOPS = 4;
const SHOWN = 3;

export interface FunctionSites {
  readonly sites: readonly Site[];
  /** Why there may be more. */
  readonly gap?: string;
}

const isLoader = ({ name }: ElfModule): boolean => /^ld[-.]/.test(name);
const isCLibrary = ({ name }: ElfModule): boolean => /^libc[-.]/.test(name);

async function bestStart(instance: Instance, bias: bigint, { target }: Lookup): Promise<Site> {
  const siteAt = (start: Start): Site => ({
    kind: instance.kind,
    address: BigInt(start.address) + bias,
    arguments: start.arguments,
  });
  const marked = siteAt(instance);
  const [aligned, first] = [instance.aligned, instance.firstInstruction].map((start) => start && siteAt(start));
  if (!aligned && !first) return marked;
  const { instructions } = await decodeInstructions(target, marked.address, first ? NEARBY_INSTRUCTIONS : PADDING_NOPS);
  // The padding before a loop counts as the first code in it, but runs only once.
  if (aligned && aligned.address === instructions.find(({ mnemonic }) => mnemonic !== "nop")?.address) return aligned;
  // A stop before its first instruction would be shown, and stepped from, as one in the caller.
  const runsAsOften = ({ address: start }: Site): boolean =>
    instructions.some(({ address }) => address === start) &&
    instructions.every(
      ({ address, flow, branchTarget = 0n }) =>
        (address >= start || flow === "next") && (branchTarget <= marked.address || branchTarget > start),
    );
  return first && runsAsOften(first) ? first : marked;
}

/** Undefined unless the module has Go code of this name. */
async function goSitesIn(module: ElfModule, name: string, { target }: Lookup): Promise<FunctionSites | undefined> {
  const { tables, bias = 0n } = (name.includes(".") && module.go()) || {};
  if (!tables) return undefined;
  const sites = new Map<number, Site["kind"]>();
  let gap: string | undefined;
  const copies = unlessDamaged(
    () => {
      for (const code of functionsNamed(tables, name)) sites.set(tables.prologueEnd(code), "function");
      return inlinedCopies(tables, name);
    },
    (why) => {
      gap = `Go's tables in ${module.name} are damaged (${why}), so copies of ${name} may be missed.`;
    },
  );
  for (const copy of copies ?? []) sites.getOrInsert(await startOf(target, bias, copy), "inlined");
  const placed = [...sites].map(([address, kind]) => ({ address: BigInt(address) + bias, kind }));
  return placed.length > 0 ? { sites: placed, gap } : undefined;
}

async function sitesIn(module: ElfModule, name: string, lookup: Lookup): Promise<FunctionSites> {
  const { target, debugInfo, call } = lookup;
  const inGo = await goSitesIn(module, name, lookup);
  if (inGo) return inGo;
  const symbols = module.functionsNamed(name);
  const described = await debugInfo.instancesOf(target, module, demangle(name) ?? name, call);
  const sites = new Map<bigint, Site>();
  for (const instance of described?.instances ?? []) {
    const site = await bestStart(instance, described?.bias ?? 0n, lookup);
    if (site.kind !== "inlined" || !sites.has(site.address)) sites.set(site.address, site);
  }
  const isDescribed = sites.size > 0;
  for (const { address, kind } of symbols) {
    const known = sites.get(address);
    // Each call of a second half comes from a first half, which the debug information has shown.
    if (kind === "part" && isDescribed && known?.kind !== "inlined") sites.delete(address);
    else if (kind === "other") sites.delete(address);
    else if (kind !== "function" || known?.kind !== "clone") sites.set(address, { ...known, address, kind });
  }
  const isOwn = module.role === "program" || symbols.some(({ isGlobal }) => !isGlobal);
  const isBlind = sites.size > 0 && isOwn && !described?.isWhole;
  const lack = described ? "has split debug information" : "has no debug information (-g)";
  const gap = isBlind ? `${module.name} ${lack}, so any inlined copies of ${name} are missed.` : undefined;
  return { sites: [...sites.values()], gap };
}

/** No sites if the expression is not the name of a function. */
export async function findFunctionSites(expression: string, lookup: Lookup): Promise<FunctionSites> {
  const { symbols } = lookup.target;
  const [moduleName, name] = splitAtModule(expression);
  if (name === "" || hasOffset(expression) || parseInteger(expression) !== undefined) return { sites: [] };
  const all = moduleName === undefined ? symbols.modules() : [symbols.module(moduleName)];
  const modules = all.filter((module) => module instanceof ElfModule);
  // The system's own code has private namesakes of many functions, which count only if nothing else has the name.
  const rank = (module: ElfModule): number => {
    if (module.role === "kernel" || isLoader(module)) return 2;
    return isCLibrary(module) && !module.definitions(name).some(({ isGlobal }) => isGlobal) ? 1 : 0;
  };
  const ranked = Map.groupBy(modules, rank);
  for (const group of [0, 1, 2].map((level) => ranked.get(level) ?? [])) {
    const found: FunctionSites[] = [];
    for (const module of group) found.push(await sitesIn(module, name, lookup));
    const sites = found.flatMap((one) => one.sites);
    if (sites.length > 0) return { sites, gap: found.find(({ gap }) => gap)?.gap };
    const unbound = group.flatMap((module) => module.definitions(name)).find(({ refusal }) => refusal);
    if (unbound?.refusal) throw unbound.refusal;
  }
  return { sites: [] };
}

const counted = (count: number, one: string, many: string): string[] =>
  count === 0 ? [] : [`${count} ${count === 1 ? one : many}`];

/** Such as "2 inlined copies and 1 clone". */
export function describeSites(sites: readonly Site[]): string {
  const count = (...kinds: Site["kind"][]): number => sites.filter(({ kind }) => kinds.includes(kind)).length;
  return [
    ...counted(count("inlined"), "inlined copy", "inlined copies"),
    ...counted(count("clone", "part"), "clone", "clones"),
    ...counted(count("function"), "other definition", "other definitions"),
  ].join(" and ");
}

/** The one address that a hook takes, and which calls of the function go elsewhere. */
export async function resolveForHook(location: string, lookup: Lookup): Promise<{ address: bigint; unseen?: string }> {
  const { target, call } = lookup;
  const { sites, gap } = await findFunctionSites(location, lookup);
  const breakpoint = "A breakpoint with log sees every call";
  let address: bigint;
  try {
    address = target.symbols.resolve(location);
  } catch (error) {
    if (!(error instanceof ToolError) || error.code !== "not_found" || sites.length === 0) throw error;
    const clones = sites.filter(({ kind }) => kind !== "inlined").map((site) => toHex(site.address));
    const other = clones.length > 0 ? `. Or hook ${firstFew(clones, SHOWN)}, whose arguments may differ` : "";
    throw new ToolError("not_found", `${quoted(location)} exists only as ${describeSites(sites)}`, breakpoint + other);
  }
  if (gap) call.markPartial(gap);
  // The linker sends every caller of an exported name to one definition.
  const home = target.symbols.describe(address).module;
  const isElsewhere = (site: Site): boolean =>
    site.address !== address && (site.kind !== "function" || target.symbols.describe(site.address).module === home);
  const others = sites.filter(isElsewhere);
  if (others.length === 0) return { address };
  const unseen = `The hook on ${location} misses the calls that run in ${describeSites(others)}. ${breakpoint}.`;
  call.markPartial(unseen);
  return { address, unseen };
}
