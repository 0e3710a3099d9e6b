// Finds CPython in a module, and tells its version.
import { regionsWithin } from "../../memory/address-space";
import { unlessRefused } from "../../support/errors";
import { addressOf, type Module } from "../../symbols/symbols";
import type { Target } from "../../targets/target";
import { COOKIE, FIXED_LAYOUTS, KNOWN_VERSIONS, type Layout, publishedLayout, THREAD } from "./layout";
import { ifReadable, type PythonMemory } from "./memory";

/** `_PyRuntime` and how to read it, or else why that cannot be done, as a clause. */
export type Found = { readonly runtime: number; readonly layout: Layout } | { readonly refusal: string };

const NAMED = /^(?:lib)?python(\d)\.?(\d+)[a-z_]*(?:\.so|\.dll$|$)/i;
const RELEASE_CANDIDATE = 0xc;
/** `_PyRuntime` lies within this much of the start of a writable mapping. */
const SEARCHED_BYTES = 8 << 20;

export const isNamedAsPython = ({ name }: Module): boolean => NAMED.test(name);

const unknown = (version: string): Found => ({
  refusal: `its version${version && `, ${version},`} is not known (pagewalk reads CPython ${KNOWN_VERSIONS})`,
});

/** Only in the right layout does the first thread lead back to its interpreter. */
function fits(memory: PythonMemory, runtime: number, layout: Layout): boolean {
  const interpreter = memory.word(runtime + layout.runtime.interpreters);
  return memory.word(memory.word(interpreter + layout.interpreter.threads) + THREAD.interpreter) === interpreter;
}

function byVersion(memory: PythonMemory, runtime: number, hex: number): Found {
  const [major, minor, level] = [hex >>> 24, (hex >> 16) & 0xff, (hex >> 4) & 0xf];
  // The structures may change until the first release candidate.
  if (major !== 3 || level < RELEASE_CANDIDATE)
    return unknown(`${major}.${minor}${major === 3 ? " alpha or beta" : ""}`);
  const layout =
    FIXED_LAYOUTS.find((one) => one.minor === minor) ?? ifReadable(() => publishedLayout(memory, runtime, minor));
  return layout ? { runtime, layout } : unknown(`3.${minor}`);
}

/** Up to 3.12, the flags near the start of `_PyRuntime` once it is initialized. From 3.11 another flag precedes them. */
const INITIALIZED = Buffer.from(Int32Array.of(0, 1, 1, 1).buffer);
const MOST_CANDIDATES = 256;

/** For a core whose interpreter's file is not at hand, so that only its name tells the version. */
function searchData({ space }: Target, memory: PythonMemory, { base, size }: Module, minor: number): Found | undefined {
  const layout = FIXED_LAYOUTS.find((one) => one.minor === minor);
  const mark = layout ? INITIALIZED : Buffer.from(COOKIE);
  for (const { region, from, to } of regionsWithin(space.regions(), base, base + BigInt(size))) {
    if (!region.perms.includes("w")) continue;
    const data = Buffer.from(space.read(from, Math.min(Number(to - from), SEARCHED_BYTES)).bytes);
    let at = data.indexOf(mark);
    for (let tried = 0; at >= 0 && tried < MOST_CANDIDATES; tried++, at = data.indexOf(mark, at + 1)) {
      const runtime = Number(from) + at - (layout && minor > 10 ? 4 : 0);
      if (!layout) return ifReadable(() => byVersion(memory, runtime, memory.int(runtime + COOKIE.length)));
      if (ifReadable(() => fits(memory, runtime, layout))) return { runtime, layout };
    }
  }
  return undefined;
}

/** Undefined if the module holds no interpreter. */
export function findPython(target: Target, memory: PythonMemory, module: Module): Found | undefined {
  const { symbols } = target;
  const symbol = (name: string): bigint | undefined => addressOf(symbols, `${module.path}!${name}`);
  const section = unlessRefused(() => symbols.section(".PyRuntime", module.path))?.[0]?.start;
  const [, major, minor] = NAMED.exec(module.name) ?? [];
  const named = major ? `${major}.${minor}` : "";
  const address = section ?? symbol("_PyRuntime");
  const isSupported = target.pointerSize === 8 && !/\.dll$/i.test(module.name);
  const hasCode = symbol("PyEval_EvalCode") !== undefined;
  if (address === undefined && !hasCode) {
    // A program of that name may only start the library.
    const isLauncher = symbols.modules().some((other) => other !== module && isNamedAsPython(other));
    if (!named || (isLauncher && module === symbols.program())) return undefined;
    const found = isSupported && major === "3" ? searchData(target, memory, module, Number(minor)) : undefined;
    return found ?? { refusal: "its symbols are not at hand (for a core, give its file as exe_path or under sysroot)" };
  }
  if (!isSupported) return { refusal: "only 64-bit interpreters for Linux are read" };
  if (address === undefined) return unknown(named);

  const runtime = Number(address);
  const isPublished = ifReadable(() => memory.bytes(runtime, COOKIE.length).toString("latin1")) === COOKIE;
  const version = isPublished ? address + BigInt(COOKIE.length) : symbol("Py_Version");
  if (version !== undefined) {
    const hex = ifReadable(() => memory.int(Number(version)));
    return hex === undefined ? { refusal: "its version cannot be read" } : byVersion(memory, runtime, hex);
  }
  // Py_NewRef came with 3.10, as did the section, and Py_Version with 3.11.
  if (section === undefined && symbol("Py_NewRef") === undefined) return unknown(named);
  const [layout, another] = hasCode
    ? FIXED_LAYOUTS.slice(0, 1)
    : FIXED_LAYOUTS.filter((one) => ifReadable(() => fits(memory, runtime, one)));
  return layout && !another ? { runtime, layout } : unknown(named);
}
