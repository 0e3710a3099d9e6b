// Finds what the names in a breakpoint mean in a process as it is now.

import { limits } from "../../../../generated/limits";
import { decodeInstructions } from "../../../arch/arch";
import { SIGACTION_REGISTERS, X86_64 } from "../../../arch/x86/x86";
import { type Call, parseInteger, toHex } from "../../../contract";
import type { DebugInfo } from "../../../debuginfo/debug-info";
import { ARGUMENTS, namesIn, parseScript } from "../../../debuginfo/expression/script";
import { unlessDamaged } from "../../../formats/go/tables";
import { quoted, ToolError } from "../../../support/errors";
import { pacer } from "../../../support/pacing";
import { ElfModule } from "../../../symbols/elf-module";
import type { LiveTarget } from "../../../targets/target";
import {
  type ActionSetter,
  type BreakpointSpec,
  type Placement,
  refuseUnpatchable,
  type Site,
} from "../../protocol/control";
import { type Bound, bindScript, type Located } from "./binding";
import { type FunctionSites, findFunctionSites } from "./function-sites";

// A trap inside an instruction is never hit: it changes what the instruction does.

const BATCH = 256;

/** In a stripped module the unwind tables still tell where functions start. */
function unnamedFunction({ symbols }: LiveTarget, address: bigint): { name: string; offset: bigint } | undefined {
  const start = symbols.codeMapAt(address)?.functionAt(address)?.start;
  return start === undefined ? undefined : { name: `the function at ${toHex(start)}`, offset: address - start };
}

/** Throws if decoding from the start of the enclosing function shows that no instruction starts at the address. */
async function refuseMidInstruction(target: LiveTarget, address: bigint, call: Call): Promise<void> {
  const warnUnchecked = (why: string): void =>
    call.warn(`${toHex(address)} may be inside an instruction, which a breakpoint would corrupt: ${why}.`);
  const holder = target.symbols.describe(address).symbol ?? unnamedFunction(target, address);
  if (!holder) return warnUnchecked("no symbol or unwind table says where its function starts");
  const { name, offset } = holder;
  if (offset > limits.instruction_check_bytes)
    return warnUnchecked(`it is past instruction_check_bytes (${limits.instruction_check_bytes}) into ${name}`);

  const pace = pacer(call.signal);
  for (let next = address - offset; next < address; await pace()) {
    const { instructions } = await decodeInstructions(target, next, Math.min(BATCH, Number(address - next)));
    if (instructions.length === 0) return warnUnchecked(`${name} cannot be read`);
    for (const { address: start, length, flow, branchTarget, text } of instructions) {
      // Code may jump into an instruction, as glibc does to skip a lock prefix.
      if (start === address || branchTarget === address) return;
      if (flow === "invalid") return warnUnchecked(`${name} has bytes before it that are not code`);
      next = start + BigInt(length);
      if (next <= address) continue;
      throw new ToolError(
        "invalid_argument",
        `${toHex(address)} is inside the instruction "${text}" of ${name}, which a breakpoint would corrupt`,
        `Use ${toHex(start)}, or ${toHex(next)} for the next one`,
      );
    }
  }
}

const FILE_AND_LINE = /^(.*[^:]):(\d{1,9})$/s;

/** The dynamic linkers of glibc and musl call this before and after they change the list of modules. */
const LOADER_HOOK = "_dl_debug_state";

export interface Lookup {
  readonly target: LiveTarget;
  readonly debugInfo: DebugInfo;
  readonly call: Call;
}

/** What `find` gives, or the error that says that no loaded module has the name. */
function orMissing(find: () => bigint): bigint | ToolError {
  try {
    return find();
  } catch (error) {
    if (error instanceof ToolError && error.code === "not_found") return error;
    throw error;
  }
}

export const isFixedAddress = (location: string): boolean => parseInteger(location.split(/[+-]/)[0]) !== undefined;

export const requestedLine = (location: string): number | undefined => {
  const line = FILE_AND_LINE.exec(location)?.[2];
  return line === undefined ? undefined : Number(line);
};

/** The addresses, or why there are none yet. */
async function locate(
  { location, kind, pinned }: BreakpointSpec,
  { target, debugInfo, call }: Lookup,
): Promise<Located | string> {
  if (pinned !== undefined) return { addresses: [pinned], sites: [] };
  const [, file, line] = FILE_AND_LINE.exec(location) ?? [];
  if (file === undefined) {
    const address = orMissing(() => target.symbols.resolve(location));
    return address instanceof ToolError ? address.what : { addresses: [address], sites: [] };
  }
  if (kind !== "exec") {
    throw new ToolError(
      "invalid_argument",
      "A watchpoint watches data, not a line",
      "Give a variable's symbol or address",
    );
  }
  const found = await debugInfo.addressesOfLine(target, file, Number(line), call);
  if (found) return { addresses: found.addresses, sites: [], source: found };
  return `No loaded module has line information for ${quoted(file)} (it takes -g)`;
}

async function sitesOf({ location, kind }: BreakpointSpec, lookup: Lookup): Promise<readonly Site[]> {
  if (kind !== "exec" || requestedLine(location) !== undefined) return [];
  const { sites, gap } = await findFunctionSites(location, lookup).catch((error): FunctionSites => {
    if (error instanceof ToolError && error.code === "not_found") return { sites: [] };
    throw error;
  });
  if (gap) lookup.call.markPartial(gap);
  return sites;
}

/** For an address in Go code. */
function passesInRegisters({ symbols }: LiveTarget, address: bigint): boolean {
  const module = symbols.modules().find((one) => one instanceof ElfModule && one.contains(address));
  const { tables, bias = 0n } = (module instanceof ElfModule && module.go()) || {};
  const code = unlessDamaged(() => tables?.functionAt(Number(address - bias)));
  return code !== undefined && unlessDamaged(() => tables?.is(code, "assembly")) === false;
}

/** A location that no loaded module has gives no addresses, and a `problem`. */
export async function findPlacement(spec: BreakpointSpec, lookup: Lookup): Promise<Placement & Partial<Bound>> {
  const { target } = lookup;
  // Bad syntax is refused even if the breakpoint is to be pending.
  const script = parseScript(spec);
  const sites = await sitesOf(spec, lookup);
  const located =
    sites.length > 0 ? { addresses: sites.map(({ address }) => address), sites } : await locate(spec, lookup);
  if (typeof located === "string") return { addresses: [], symbols: new Map(), problem: located };
  const { addresses } = located;
  if (addresses.length > limits.breakpoint_locations) {
    const what = `${quoted(spec.location)} has ${addresses.length} addresses, and breakpoint_locations is ${limits.breakpoint_locations}`;
    const hasOwnCode = sites.some(({ kind }) => kind === "function");
    const other = hasOwnCode ? `, or at ${spec.location}+0 for the calls that were not inlined` : "";
    throw new ToolError("limit_exceeded", what, `Break in a caller${other}`);
  }
  if (spec.kind === "exec") {
    refuseUnpatchable(target.space.regions(), addresses);
    const isFromCompiler = sites.length > 0 || requestedLine(spec.location) !== undefined;
    for (const address of isFromCompiler ? [] : addresses) await refuseMidInstruction(target, address, lookup.call);
  }
  const bound = await bindScript(spec, located, lookup);
  const inGo = new Set(
    bound.addresses.filter((address) => target.symbols.codeMapAt(address)?.ownerAt(address) === "go"),
  );
  const usesArguments = script.log === "arguments" || ARGUMENTS.some((name) => namesIn(script).reserved.has(name));
  if (usesArguments && inGo.values().some((address) => !passesInRegisters(target, address)))
    lookup.call.markPartial(
      "Go's assembly, and Go before 1.17, take arguments on the stack: arg1 to arg6 may not be them.",
    );
  return { ...bound, sites, inGo, problem: bound.failure?.what };
}

/** Those of the C library and of Go's runtime. */
export function findActionSetters({ symbols, arch }: LiveTarget): ActionSetter[] {
  const modules = arch === X86_64 ? symbols.modules() : [];
  const program = modules.find((module) => module instanceof ElfModule && module.role === "program");
  const library = modules.find(({ name }) => /^(libc[-.]|ld-musl)/.test(name)) ?? program;
  const find = (module: typeof program, name: string): bigint | undefined => {
    const address = module && orMissing(() => symbols.resolve(`${module.path}!${name}`));
    return address instanceof ToolError ? undefined : address;
  };
  return [
    { address: find(library, "__libc_sigaction") ?? find(library, "sigaction"), ...SIGACTION_REGISTERS.c },
    { address: find(program, "runtime.sysSigaction"), ...SIGACTION_REGISTERS.go },
  ].flatMap(({ address, ...registers }) => (address === undefined ? [] : [{ address, ...registers }]));
}

/** Nothing in a program that has no dynamic linker, or whose linker hides the name. */
export function findLoaderHook({ symbols }: LiveTarget): bigint | undefined {
  const linker = symbols.modules().find(({ name }) => /^ld[-.]/.test(name));
  const address = orMissing(() => symbols.resolve(linker ? `${linker.path}!${LOADER_HOOK}` : LOADER_HOOK));
  return address instanceof ToolError ? undefined : address;
}
