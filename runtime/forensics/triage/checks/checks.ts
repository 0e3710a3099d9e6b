// The table of checks, and how far each one's answer can be trusted.
import type { ResultCheckReport, ResultPluginSource } from "../../../../generated/types";
import type { Os } from "../../../targets/image/image";
import { grantedAccess, rogueAccounts } from "./access";
import { suspiciousCommandLines, suspiciousHistory } from "./commands";
import type { Finding } from "./finding";
import { hiddenModules, hiddenProcesses, hookedSystemCalls } from "./hidden";
import { injectedCode, suspiciousConnections } from "./injected";
import { bpfPrograms, kernelHooks, sniffers, unsignedModules } from "./kernel-hooks";
import { preloadedLibraries, strayLibraries } from "./libraries";
import { fakeKernelThreads, filelessPrograms, lookalikeNames, wrongPaths } from "./masquerading";
import { duplicateSingletons, wrongParents } from "./parents";
import { cronEntries, startupEntries } from "./persistence";
import { deletedScripts, serviceShells, socketShells, temporaryPrograms, temporarySockets } from "./programs";
import type { Source, Tables } from "./rows";

export type Topic = "processes" | "code" | "network" | "commands" | "kernel" | "files";

export interface Check {
  readonly name: string;
  readonly topic: Topic;
  /** All, unless given. */
  readonly systems?: readonly Os[];
  /** It cannot run without these. */
  readonly needs: readonly Source[];
  /** Without these it runs, but is partial. */
  readonly uses?: readonly Source[];
  /** These can only excuse a finding, so the check is whole without them. */
  readonly consults?: readonly Source[];
  /** What it cannot find even when it ran in full. Each goes into every answer, so only what a responder must look for elsewhere. */
  readonly blindSpot?: string;
  readonly find: (tables: Tables) => Finding[];
}

/** A scan is judged by what a list lacks, so it means nothing beside a list that was cut. The builtin engine compares by itself. */
const COMPARED_WITH: Readonly<Partial<Record<Source, Source>>> = { psscan: "pslist" };

export const CHECKS: readonly Check[] = [
  {
    name: "hidden_processes",
    topic: "processes",
    needs: ["pslist", "psscan"],
    consults: ["clock"],
    blindSpot: "Processes that have exited, or that were taken out of every structure that is compared.",
    find: hiddenProcesses,
  },
  { name: "parents", topic: "processes", needs: ["pslist"], find: wrongParents },
  { name: "singletons", topic: "processes", systems: ["windows"], needs: ["pslist"], find: duplicateSingletons },
  { name: "lookalike_names", topic: "processes", needs: ["pslist"], find: lookalikeNames },
  {
    name: "program_paths",
    topic: "processes",
    systems: ["windows", "linux"],
    needs: ["executables"],
    find: wrongPaths,
  },
  {
    name: "kernel_threads",
    topic: "processes",
    systems: ["linux"],
    needs: ["pslist"],
    uses: ["executables", "cmdline"],
    find: fakeKernelThreads,
  },
  { name: "fileless_programs", topic: "processes", systems: ["linux"], needs: ["executables"], find: filelessPrograms },
  {
    name: "temporary_programs",
    topic: "processes",
    systems: ["linux"],
    needs: ["executables"],
    uses: ["scripts"],
    consults: ["pslist", "namespaces"],
    find: temporaryPrograms,
  },
  {
    name: "deleted_scripts",
    topic: "processes",
    systems: ["linux"],
    needs: ["scripts"],
    blindSpot:
      "The deleted script of an interpreter that rewrote its arguments, or whose name has left the kernel's cache.",
    find: deletedScripts,
  },
  {
    name: "service_shells",
    topic: "processes",
    systems: ["linux"],
    needs: ["scripts", "credentials"],
    consults: ["pslist", "accounts", "namespaces", "cmdline", "host"],
    find: serviceShells,
  },
  {
    name: "injected_code",
    topic: "code",
    needs: ["malfind"],
    uses: ["netscan"],
    blindSpot: "Code with no header inside a JIT host, which is rated low, and pages that were swapped out.",
    find: injectedCode,
  },
  {
    name: "preloaded_libraries",
    topic: "code",
    systems: ["linux"],
    needs: ["library_origins"],
    consults: ["host"],
    blindSpot:
      "A program or library that was replaced on disk before it was loaded: no file is compared with its package.",
    find: preloadedLibraries,
  },
  {
    name: "stray_libraries",
    topic: "code",
    systems: ["linux"],
    needs: ["library_origins"],
    consults: ["executables"],
    find: strayLibraries,
  },
  {
    name: "connections",
    topic: "network",
    needs: ["netscan"],
    uses: ["pslist", "psscan", "malfind"],
    consults: ["clock"],
    blindSpot: "An ordinary program that talks to a bad address: none is looked up.",
    find: suspiciousConnections,
  },
  {
    name: "socket_shells",
    topic: "network",
    systems: ["linux"],
    needs: ["scripts", "netscan"],
    consults: ["pslist", "namespaces"],
    uses: ["cmdline"],
    find: socketShells,
  },
  {
    name: "temporary_sockets",
    topic: "network",
    systems: ["linux"],
    needs: ["executables", "netscan"],
    uses: ["scripts"],
    consults: ["pslist"],
    find: temporarySockets,
  },
  { name: "command_lines", topic: "commands", needs: ["cmdline"], find: suspiciousCommandLines },
  {
    name: "command_history",
    topic: "commands",
    needs: ["history"],
    blindSpot: "The history of shells that have exited, and of any but bash and the Windows console.",
    find: suspiciousHistory,
  },
  {
    name: "accounts",
    topic: "files",
    systems: ["linux"],
    needs: ["accounts"],
    blindSpot: "Accounts outside the host's /etc/passwd, and passwords.",
    find: rogueAccounts,
  },
  {
    name: "cron",
    topic: "files",
    systems: ["linux"],
    needs: ["cron"],
    uses: ["host"],
    blindSpot: "Files that are only on disk, and containers' own crontabs, keys and start-up files.",
    find: cronEntries,
  },
  {
    name: "access",
    topic: "files",
    systems: ["linux"],
    needs: ["persistence"],
    uses: ["host", "accounts"],
    find: grantedAccess,
  },
  {
    name: "startup",
    topic: "files",
    systems: ["linux"],
    needs: ["persistence"],
    uses: ["host"],
    blindSpot: "A new unit, start-up line or person's SSH key that looks like administration, which is rated low.",
    find: startupEntries,
  },
  { name: "hidden_modules", topic: "kernel", systems: ["linux"], needs: ["modules"], find: hiddenModules },
  { name: "system_calls", topic: "kernel", systems: ["linux"], needs: ["syscalls"], find: hookedSystemCalls },
  { name: "packet_sockets", topic: "network", systems: ["linux"], needs: ["raw_sockets"], find: sniffers },
  { name: "ebpf_programs", topic: "kernel", systems: ["linux"], needs: ["bpf_programs"], find: bpfPrograms },
  {
    name: "kernel_hooks",
    topic: "kernel",
    systems: ["linux"],
    needs: ["kernel_hooks", "lsmod"],
    blindSpot: "Patched kernel code, and function pointers that were replaced outside the system-call tables.",
    find: kernelHooks,
  },
  {
    name: "unsigned_modules",
    topic: "kernel",
    systems: ["linux"],
    needs: ["lsmod"],
    uses: ["kernel_hooks", "syscalls", "host"],
    find: unsignedModules,
  },
];

export const checksFor = (os: Os, topic?: Topic): Check[] =>
  CHECKS.filter((check) => (check.systems?.includes(os) ?? true) && (topic ?? check.topic) === check.topic);

export const sourcesOf = ({ needs, uses = [], consults = [] }: Check): Source[] => [...needs, ...uses, ...consults];

// Runs a check on what could be read, and says how far its answer can be trusted.

/** How the reading of one source went. It failed if it has no provenance, and was whole if it has no problem. */
export interface Reading {
  readonly provenance?: ResultPluginSource;
  readonly problem?: string;
  /** The parts of that problem, where the builtin engine met damage that other sources may share. */
  readonly damage?: readonly string[];
}

export type Readings = Readonly<Partial<Record<Source, Reading>>>;

/** One broken list touches nearly every check of a live capture. `told` names the check whose reason has each sentence. */
function reasonFor(
  check: string,
  sources: readonly Source[],
  readings: Readings,
  told: Map<string, string>,
): string | undefined {
  const others = new Set<string>();
  const problems = sources.flatMap((source) => {
    const { problem, damage } = readings[source] ?? { problem: "it was not read" };
    if (!damage) return problem === undefined ? [] : `${source}: ${problem}`;
    const fresh = damage.filter((sentence) => !told.has(sentence));
    for (const sentence of damage) others.add(told.getOrInsert(sentence, check));
    return fresh.length > 0 ? `${source}: ${fresh.join(" ")}` : [];
  });
  others.delete(check);
  if (others.size > 0) problems.push(`See ${[...others].join(", ")}.`);
  return problems.join(" ") || undefined;
}

export function assess(
  check: Check,
  tables: Tables,
  readings: Readings,
  told: Map<string, string> = new Map(),
): { report: ResultCheckReport; findings: Finding[] } {
  const isUsable = (source: Source): boolean => {
    const list = readings[source]?.provenance?.engine === "builtin" ? undefined : COMPARED_WITH[source];
    const hasWholeList = !list || (readings[list]?.provenance !== undefined && readings[list].problem === undefined);
    return hasWholeList && readings[source]?.provenance !== undefined;
  };
  const wanted = sourcesOf(check).filter((source) => !check.consults?.includes(source));
  const reason = reasonFor(check.name, wanted, readings, told);
  const sources = wanted.flatMap((source) => readings[source]?.provenance ?? []);
  if (!check.needs.every(isUsable)) {
    return { report: { check: check.name, status: "not_run", reason, sources }, findings: [] };
  }
  const withheld = Object.fromEntries(wanted.filter((source) => !isUsable(source)).map((source) => [source, []]));
  return {
    report: { check: check.name, status: reason ? "partial" : "run", reason, sources },
    findings: check.find({ ...tables, ...withheld }),
  };
}
