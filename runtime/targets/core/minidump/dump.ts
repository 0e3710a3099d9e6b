// A minidump as a target: Windows's own, or one that Breakpad or Crashpad wrote on Windows, Linux or macOS.

import { ARCHES, type Arch, MIN_PAGE_SIZE } from "../../../arch/arch";
import { type Location, locationAt, Minidump, registersIn, type System, vectorsIn } from "../../../formats/minidump";
import { wordAt } from "../../../formats/records";
import { quoted, ToolError } from "../../../support/errors";
import { placeText } from "../../../symbols/symbols";
import { type Peb, pebOfThreads, readPebFacts } from "../../peb";
import type { ProcessFacts, ThreadState } from "../../target";
import { architectureError, type Dump, type DumpSource } from "../dump";
import { crashIn, EXCEPTION_BYTES } from "./exception";
import { annotationFacts, procFacts } from "./facts";
import { MinidumpFiles } from "./files";
import { listedModules, unloadedModules } from "./modules";
import { capturedMemory, minidumpSpace } from "./space";
import { MinidumpSymbols } from "./symbols";

const ARCHITECTURES: Readonly<Record<number, string>> = {
  1: "MIPS",
  3: "PowerPC",
  5: "ARM",
  6: "Itanium",
  12: "ARM64",
  32771: "ARM64",
};
/** Breakpad and Crashpad number other systems from here. */
const FIRST_FOREIGN_PLATFORM = 0x8000;
/** With iOS and Android, whose kernels are those of macOS and Linux. */
const PLATFORMS: Readonly<Record<number, System>> = { 33025: "macos", 33026: "macos", 33281: "linux", 33283: "linux" };

const WOW64_NOTICE =
  "This is a 64-bit dump of a 32-bit process. Pointers are read as 8 bytes though the program's have 4, and registers, stacks and the environment may be those of the WOW64 layer.";

function machineOf(dump: Minidump, path: string): { arch: Arch; system: System } {
  const system = dump.head("system", 24);
  if (!system) throw dump.lacks("system information");
  const architecture = system.getUint16(0, true);
  const arch = ARCHES.find(({ minidump }) => minidump.processor === architecture);
  if (!arch) throw architectureError(path, ARCHITECTURES[architecture] ?? `processor type ${architecture}`);
  const platform = system.getUint32(20, true);
  const known = platform < FIRST_FOREIGN_PLATFORM ? "windows" : PLATFORMS[platform];
  if (known) return { arch, system: known };
  throw new ToolError(
    "unsupported",
    `${quoted(path)} was written on platform 0x${platform.toString(16)}, and only the minidumps of Windows, Linux and macOS are read`,
    "Use minidump-stackwalk",
  );
}

function threadsIn(dump: Minidump, contexts: ReadonlyMap<number, Location>, { minidump }: Arch): ThreadState[] {
  const names = new Map(
    dump.list("threadNames", 12, "core_threads").map((entry) => [entry.getInt32(0, true), wordAt(entry, 4, 8)]),
  );
  if (contexts.size === 0 || contexts.keys().some((tid) => tid <= 0)) dump.noteFlaw("threads are missing");
  return [...contexts]
    .filter(([tid]) => tid > 0)
    .map(([tid, location]) => {
      const context = dump.record(location, minidump.context.vectors.at);
      const nameAt = names.get(tid);
      return {
        tid,
        name: (nameAt && dump.string(nameAt)) || undefined,
        registers: context ? registersIn(context, minidump.context) : {},
      };
    });
}

export function readMinidump(source: DumpSource): Dump {
  const { file } = source;
  const dump = new Minidump(file.source, file.size);
  const { arch, system } = machineOf(dump, file.path);
  const wordSize = arch.pointerSize;
  const pageSize = MIN_PAGE_SIZE;
  const modules = listedModules(dump, system);
  const program = modules.find(({ role }) => role === "program");
  const entries = dump.list("threads", 48, "core_threads");
  const captured = capturedMemory(dump, file, entries);
  const files = new MinidumpFiles(source, system, wordSize, modules, captured);
  const contexts = new Map(entries.map((entry) => [entry.getInt32(0, true), locationAt(entry, 40)]));
  const exception = dump.head("exception", EXCEPTION_BYTES);
  const crash = exception && crashIn(exception, system, wordSize, !arch.linkRegister);
  const tid = exception?.getInt32(0, true) ?? 0;
  const context = exception && locationAt(exception, 160);
  // The list of threads has this one as it was later, inside the handler that wrote the dump.
  if (context && (crash || (contexts.has(tid) && context.size > 0))) contexts.set(tid, context);
  const threads = threadsIn(dump, contexts, arch);
  const { space, notices, knowsLayout } = minidumpSpace(dump, captured, { modules, files, threads: entries, pageSize });
  const isWow64 = wordSize === 8 && modules.some(({ path }) => /\\wow64cpu\.dll$/i.test(path));
  const misc = dump.head("misc", 12);
  const pid = misc && misc.getUint32(4, true) & 1 ? misc.getInt32(8, true) : 0;
  const tebs = entries.map((entry) => entry.getBigUint64(16, true));
  const peb = (): Peb => pebOfThreads(space, tebs, wordSize);
  const unloaded = unloadedModules(dump, system);
  const cache = source.symbolCache;
  const symbols = new MinidumpSymbols({ system, space, pageSize, listed: modules, unloaded, files, cache, peb });
  const unloadedPlace =
    crash?.faultAddress === undefined ? undefined : placeText(symbols.unloadedAt(crash.faultAddress));

  function facts(): ProcessFacts {
    const recorded = system === "windows" ? readPebFacts(peb()) : procFacts(dump, program?.path);
    const { annotations, gaps } = annotationFacts(dump);
    return {
      pid: pid > 0 ? pid : undefined,
      name: program?.name,
      exe: program?.path,
      threads: threads.map(({ tid, name }) => ({ tid, name })),
      pointerSize: wordSize,
      ...recorded,
      annotations,
      gaps: [...recorded.gaps, ...gaps],
    };
  }
  return {
    format: "minidump",
    knowsLayout,
    arch,
    pageSize,
    pointerSize: wordSize,
    // Unlike the i386 System V ABI, Windows aligns 64-bit members to eight bytes.
    wideAlignment: system === "windows" ? 8 : wordSize,
    space,
    symbols,
    halt: {
      threads,
      crash: crash && { ...crash, unloadedPlace },
      requestedBy: !crash && contexts.has(tid) ? tid : undefined,
    },
    damage: dump.damage,
    notices: [...notices, ...files.notices, ...(isWow64 ? [WOW64_NOTICE] : [])],
    unproven: files.unproven,
    openModuleFiles: (module) => files.openModuleFiles(module),
    missingFiles: (module) => files.missingFiles(module),
    facts,
    vectorState(tid) {
      const location = contexts.get(tid);
      return location && vectorsIn(dump, location, arch.minidump.context);
    },
  };
}
