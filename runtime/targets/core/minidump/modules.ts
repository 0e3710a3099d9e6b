// The modules that a minidump lists, and the ids by which their files are known.
import { posix, win32 } from "node:path";
import { breakpadIdOf } from "../../../formats/breakpad-symbols";
import { locationAt, type Minidump, type System } from "../../../formats/minidump";
import { CODE_VIEW_BYTES, debugId, parseCodeView } from "../../../formats/pe/pe";
import { codeIdOf } from "../../../formats/pe/pe-file";
import { byStart, later, type Span } from "../../../memory/address-space";
import { soundSpans } from "../../../memory/segmented-space";
import { bufferOf, viewOf } from "../../../memory/values";
import { withoutDeletedMark } from "../../../symbols/elf-files";
import type { LoadedModule, Module } from "../../../symbols/symbols";

const [MODULE_BYTES, UNLOADED_BYTES] = [108, 24];
/** Breakpad's kind of CodeView record, which holds an ELF build id. */
const ELF_RECORD = "LEpB";
const LONGEST_BUILD_ID = 64;

export interface ListedModule extends Module, Span {
  readonly role: Exclude<LoadedModule["role"], "kernel">;
  /** What its PDB or Breakpad symbols go by, in lower case. */
  readonly debugId?: string;
  readonly pdbName?: string;
  /** What a PE file goes by. */
  readonly codeId: string;
}

function placeOf(dump: Minidump, entry: DataView, system: System): Module & Span {
  const [base, size] = [entry.getBigUint64(0, true), entry.getUint32(8, true)];
  const path = dump.string(entry.getUint32(20, true));
  const name = system === "windows" ? win32.basename(path) : withoutDeletedMark(posix.basename(path));
  return { name, path, base, size, start: base, end: base + BigInt(size) };
}

function idsIn(record: Buffer, system: System): Pick<ListedModule, "buildId" | "debugId" | "pdbName"> {
  const isElf = record.toString("latin1", 0, 4) === ELF_RECORD;
  // A writer that could not read the file leaves zeroes.
  if (!record.subarray(4, isElf ? undefined : 20).some(Boolean)) return {};
  if (isElf) {
    const buildId = record.toString("hex", 4, 4 + LONGEST_BUILD_ID);
    return { buildId, debugId: breakpadIdOf(buildId) };
  }
  const id = record.length >= 24 ? debugId(viewOf(record)) : undefined;
  if (system === "windows") return { buildId: id, debugId: id, pdbName: parseCodeView(record)?.pdbName };
  // On macOS the GUID is the Mach-O UUID. On Linux it is only the start of a build id.
  return { buildId: system === "macos" ? id?.slice(0, 32) : undefined, debugId: id };
}

/** Sorted. Early versions of Breakpad list each mapping of a file as a module. */
export function listedModules(dump: Minidump, system: System): ListedModule[] {
  const listed = dump.list("modules", MODULE_BYTES, "core_modules").map((entry, index): ListedModule => {
    const place = placeOf(dump, entry, system);
    return {
      ...place,
      ...idsIn(bufferOf(dump.bytes(locationAt(entry, 76), CODE_VIEW_BYTES)), system),
      codeId: codeIdOf(entry.getUint32(16, true), place.size),
      role: index === 0 ? "program" : "library",
    };
  });
  const joined: ListedModule[] = [];
  for (const module of listed.toSorted(byStart)) {
    const last = joined.at(-1);
    if (system !== "linux" || last?.path !== module.path || module.start - last.end > 2n ** 22n) joined.push(module);
    else {
      const end = later(last.end, module.end);
      joined.splice(-1, 1, { ...last, end, size: Number(end - last.start) });
    }
  }
  const modules = soundSpans(joined);
  if (modules.length < joined.length || joined.length === 0) dump.noteFlaw("modules are missing or overlap");
  return modules;
}

/** Those that Windows remembers to have unloaded. They may overlap each other, and what was loaded since. */
export function unloadedModules(dump: Minidump, system: System): Module[] {
  const head = dump.head("unloadedModules", 12);
  if (!head) return [];
  const [start = 0, entrySize = 0, count = 0] = [0, 4, 8].map((at) => head.getUint32(at, true));
  const entries =
    entrySize < UNLOADED_BYTES || entrySize > MODULE_BYTES
      ? []
      : dump.entries("unloadedModules", { start, entrySize, count }, "core_modules");
  const places = entries.map((entry) => placeOf(dump, entry, system));
  return [...new Map(places.map((place) => [`${place.base} ${place.path}`, place])).values()];
}
