// From a file and line to addresses, and to the line's text.

import { readlinkSync, realpathSync } from "node:fs";
import { limits } from "../../generated/limits";
import { openFirst } from "../symbols/elf-files";
import { goPlaceAt } from "./go/places";
import type { LinkedPlace, SourceScope } from "./protocol";
import type { DebugInfoSession, OpenModule } from "./session";

/** What is known of an instruction. `function`, `file` and `line` are those of the innermost scope. */
export interface SourcePlace extends SourceScope {
  /** How many inlined calls hold it. */
  readonly inlineDepth: number;
  /** Innermost first; each later one has the line of the call that was inlined. Never empty. */
  readonly scopes: readonly SourceScope[];
  /** Its row of the line table. `end` is exclusive. */
  readonly range?: { readonly start: bigint; readonly end: bigint };
  /** Whether a statement starts at this very address. */
  readonly isStatement: boolean;
  readonly lastRow?: LinkedPlace["lastRow"];
  /** Of the function that is not inlined. */
  readonly entry?: bigint;
  readonly prologueEnd?: bigint;
}

const UNKNOWN: LinkedPlace = { scopes: [{}] };

function toPlace({ target }: DebugInfoSession, address: bigint, linked: LinkedPlace, bias: bigint): SourcePlace {
  const loaded = (value: number | undefined): bigint | undefined =>
    value === undefined ? value : BigInt(value) + bias;
  const { row } = linked;
  let { scopes } = linked;
  let entry = loaded(linked.entry);
  if (scopes.at(-1)?.function === undefined) {
    const symbol = target.symbols.describe(address).symbol;
    scopes = scopes.with(-1, { ...scopes.at(-1), function: symbol?.name });
    if (symbol) entry ??= address - symbol.offset;
  }
  const range = row && { start: BigInt(row.start) + bias, end: BigInt(row.end) + bias };
  return {
    ...scopes[0],
    inlineDepth: scopes.length - 1,
    scopes,
    range,
    lastRow: linked.lastRow,
    isStatement: row?.isStatement === true && range?.start === address,
    entry,
    prologueEnd: loaded(linked.prologueEnd),
  };
}

/**
 * Asks once per module, and returns a function that gives the place of any of `addresses`.
 * Go's own tables name its frames as its tracebacks do, but only DWARF marks statements, which `needsRows` asks for.
 */
export async function findPlaces(
  session: DebugInfoSession,
  addresses: readonly bigint[],
  { needsRows = true } = {},
): Promise<(address: bigint) => SourcePlace> {
  const places = new Map<bigint, SourcePlace>();
  const rest = new Set(addresses);
  for (const [module, group] of Map.groupBy(rest, (address) => session.moduleAt(address))) {
    const go = session.go.of(module);
    if (!go || (needsRows && module && session.open(module)?.hasDebugInfo())) continue;
    for (const address of group) {
      const linked = session.go.attempt("Names and lines of Go code are missing", () => goPlaceAt(go, address));
      if (linked && rest.delete(address)) places.set(address, toPlace(session, address, linked, BigInt(go.bias)));
    }
  }
  const byModule = Map.groupBy(rest, (address): OpenModule | undefined => {
    const module = session.moduleAt(address);
    return module && session.open(module);
  });
  for (const [module, group] of byModule) {
    if (!module) continue;
    const linked = await session.ask(
      module,
      "places",
      group.map((address) => Number(address - module.bias)),
    );
    for (const [index, address] of group.entries()) {
      places.set(address, toPlace(session, address, linked?.[index] ?? UNKNOWN, module.bias));
    }
  }
  const { symbols } = session.target;
  const lineless = symbols.symbolFileOf ? [...new Set(addresses)].filter((address) => !places.get(address)?.line) : [];
  for (const [module, group] of Map.groupBy(lineless, (address) => session.moduleAt(address))) {
    const file = module && symbols.symbolFileOf?.(module);
    const found = await file?.scopesAt(
      group.map((address) => Number(address - (module?.base ?? 0n))),
      session.call,
    );
    for (const [index, address] of group.entries()) {
      const scopes = found?.[index];
      if (scopes?.length) places.set(address, toPlace(session, address, { scopes }, 0n));
    }
  }
  return (address) => places.get(address) ?? toPlace(session, address, UNKNOWN, 0n);
}

const SHOWN_CHARACTERS = 240;
/** C++'s standard headers have no extension. */
const SOURCE_PATH = /\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|inc|inl|ipp|tcc|rs|s|asm|zig|go|py|pyx)$|^\/usr\/include\//i;

/**
 * One line of a source file, trimmed. The path comes from debug information, whose author could name a key or a
 * device, so only a regular file whose real name is that of source code is opened.
 */
export function sourceLine(file: string, line: number): string | undefined {
  if (!file.startsWith("/") || line < 1) return undefined;
  try {
    const path = realpathSync(file);
    if (!SOURCE_PATH.test(path)) return undefined;
    using opened = openFirst([path], ({ fd }) => readlinkSync(`/proc/self/fd/${fd}`) === path);
    if (!opened || opened.stats.size > limits.source_file_bytes) return undefined;
    const bytes = opened.source(0, limits.source_file_bytes);
    const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    let start = 0;
    for (let passed = 1; passed < line; passed++) {
      start = text.indexOf(0x0a, start) + 1;
      if (start === 0) return undefined;
    }
    const [found = ""] = text.toString("utf8", start, start + 4 * SHOWN_CHARACTERS).split("\n", 1);
    return start < text.length ? found.trim().slice(0, SHOWN_CHARACTERS) : undefined;
  } catch {
    return undefined; // The source is often not on this machine.
  }
}
