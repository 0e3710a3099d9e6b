// A running Linux process as a target.

import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { readProcess } from "../../../../native/linux/process-memory";
import { type Arch, HOST_PAGE_SIZE, hostArch } from "../../../arch/arch";
import { regionAt, type Span } from "../../../memory/address-space";
import { ToolError } from "../../../support/errors";
import { shellQuote } from "../../../support/shell-words";
import { type ModuleFiles, NO_FILES, SymbolCache } from "../../../symbols/elf-files";
import { ModuleSymbols } from "../../../symbols/module-symbols";
import type { Module, Symbols } from "../../../symbols/symbols";
import { splitTitle, stateName, toVariable } from "../../linux-facts";
import type { LiveTarget, ProcessFacts, ProcessIdentity, Watch, Written } from "../../target";
import type { Patches } from "../patches";
import type { ListedProcess, LiveSystem } from "../system";
import { readLayoutMark } from "./layout-mark";
import { liveModules, openLiveFiles, pointerSizeOf } from "./mapped-files";
import { smapsEntries } from "./mappings";
import {
  epollData,
  hidesProcesses,
  listPids,
  listThreads,
  livingThread,
  readProcLink,
  readStat,
  readStatus,
  readWords,
} from "./procfs";
import { LiveSpace, watchMemory } from "./space";
import { explainDenial, findTask, type Task, verifyTask } from "./task";
import { writeMemory } from "./write";

function readArgs(tid: number): string[] | undefined {
  const words = readWords(tid, "cmdline");
  const isPath = (word: string): boolean =>
    existsSync(word.startsWith("/") ? `/proc/${tid}/root${word}` : `/proc/${tid}/cwd/${word}`);
  return words && splitTitle(words, isPath);
}

/** Without the end of a title that has run on into it: cut from its option, a secret there would not be known. */
function readEnvironment(tid: number): string[] | undefined {
  const entries = readWords(tid, "environ");
  const [title, ...more] = readWords(tid, "cmdline") ?? [];
  const first = entries?.[0] ?? "";
  // /proc gives only a page of a title, which may be padded further.
  return more.length === 0 && title?.trimEnd().endsWith(first.trimEnd()) ? entries?.slice(1) : entries;
}

function readFacts({ pid, tid }: Task): ProcessFacts {
  const stat = readStat(pid, tid);
  const status = readStatus(pid, tid) ?? {};
  const number = (line: string, unit = 1): number | undefined =>
    status[line] === undefined ? undefined : Number.parseInt(status[line], 10) * unit;
  const environment = readEnvironment(tid);
  const denial = environment || stat?.isKernelThread ? undefined : explainDenial(pid, "read");
  return {
    pid,
    ppid: stat?.ppid,
    name: readStat(pid)?.name,
    state: stat && stateName(stat.state),
    uid: number("Uid"),
    args: readArgs(tid),
    environment: environment?.filter((entry) => entry !== "").map(toVariable),
    exe: readProcLink(`${tid}/exe`),
    cwd: readProcLink(`${tid}/cwd`),
    threads: listThreads(pid).flatMap((thread) => {
      const own = readStat(pid, thread);
      return own ? [{ tid: thread, name: own.name, state: stateName(own.state) }] : [];
    }),
    tracerPid: number("TracerPid"),
    virtualBytes: number("VmSize", 1024),
    residentBytes: number("VmRSS", 1024),
    swappedBytes: number("VmSwap", 1024),
    gaps: denial ? [`The environment, exe and cwd are missing. ${denial.what}. ${denial.next}.`] : [],
  };
}

class ProcessTarget implements LiveTarget {
  readonly kind = "live";
  readonly pageSize = HOST_PAGE_SIZE;
  readonly pid: number;
  readonly startTime: string;
  readonly space: LiveSpace;
  readonly symbols: Symbols;
  private readonly task: Task;
  private readonly layoutMark: string | undefined;
  private knownPointerSize: 4 | 8 | undefined;

  constructor(
    identity: ProcessIdentity,
    private readonly cache: SymbolCache,
    private readonly patches: Patches,
    private readonly pagesIn = false,
  ) {
    this.pid = identity.pid;
    this.startTime = identity.startTime;
    this.task = findTask(identity);
    this.layoutMark = readLayoutMark(this.task.tid);
    this.space = new LiveSpace(this.task, patches, pagesIn);
    this.symbols = new ModuleSymbols(() => liveModules(this.task, this.space, cache));
  }

  get arch(): Arch {
    return hostArch(this.pointerSize);
  }

  get pointerSize(): 4 | 8 {
    this.knownPointerSize ??= pointerSizeOf(this.task, this.space);
    return this.knownPointerSize;
  }

  get wideAlignment(): 4 | 8 {
    return this.pointerSize;
  }

  facts(): ProcessFacts {
    const facts = readFacts(this.task);
    // Whoever may not follow the exe link may not learn the pointer size either.
    return facts.exe === undefined ? facts : { ...facts, pointerSize: this.pointerSize };
  }

  openModuleFiles({ base, buildId }: Module): ModuleFiles {
    const mapping = regionAt(this.space.regions(), base);
    return mapping ? openLiveFiles(this.task, mapping, buildId) : NO_FILES;
  }

  write(address: bigint, bytes: Uint8Array, { force }: { readonly force: boolean }): Written {
    return this.patches.writeUnder(this, address, bytes, (patched) => writeMemory(this.task, address, patched, force));
  }

  verify(): void {
    const mark = readLayoutMark(this.task.tid);
    verifyTask(this.task);
    if (this.differsFrom(mark)) throw this.replaced("Repeat the call to look at the new program");
  }

  // smaps takes 30 ms for each GiB that is resident, so it is read off the event loop.
  async residentBytes(): Promise<Map<bigint, number>> {
    const smaps = await readFile(`/proc/${this.task.tid}/smaps`, "utf8").catch(() => "");
    // An exit cuts the file short, with no error.
    this.verify();
    const entries = smapsEntries(smaps).flatMap((entry) => {
      const [, start, kib] = /^([0-9a-f]+)-.*?\nRss: +(\d+)/s.exec(entry) ?? [];
      return start ? [[BigInt(`0x${start}`), Number(kib) * 1024] as const] : [];
    });
    return new Map(entries);
  }

  heldByKernel(): bigint[] {
    return epollData(this.task.tid);
  }

  watch(): Watch | undefined {
    return watchMemory(this.task);
  }

  plainDataAt(address: bigint): (Span & ProcessIdentity) | undefined {
    const region = regionAt(this.space.regions(), address);
    if (!region || !/^r.-/.test(region.perms)) return undefined;
    const { start, end } = region;
    const [patch] = this.patches.within(this.task, start, end);
    return patch === undefined ? { start, end, pid: this.pid, startTime: this.startTime } : undefined;
  }

  pagingIn(): LiveTarget {
    return this.reopen(true);
  }

  reopen(pagesIn: boolean = this.pagesIn): LiveTarget {
    const now = new ProcessTarget(this, this.cache, this.patches, pagesIn);
    if (this.differsFrom(now.layoutMark)) throw this.replaced("Search the new program afresh");
    return now;
  }

  // A mark that cannot be read proves nothing, and reading the memory will name the cause.
  private differsFrom(mark: string | undefined): boolean {
    return Boolean(mark && this.layoutMark) && mark !== this.layoutMark;
  }

  private replaced(next: string): ToolError {
    return new ToolError("target_gone", `Process ${this.pid} has called exec, which replaced all its memory`, next);
  }
}

function* list(only?: number): Generator<ListedProcess> {
  for (const pid of only === undefined ? listPids() : [only]) {
    const stat = readStat(pid);
    if (!stat) continue;
    const tid = livingThread(pid, stat) ?? pid;
    yield {
      pid,
      startTime: stat.startTime,
      ppid: stat.ppid,
      name: stat.name,
      isChildOf: (parent) => parent === stat.ppid,
      state: () => stateName(tid === pid ? stat.state : (readStat(pid, tid) ?? stat).state),
      commandLine: () => shellQuote(readArgs(tid) ?? []),
    };
  }
}

export const linuxSystem: LiveSystem = {
  find(pid) {
    const stat = readStat(pid);
    return (
      stat && { pid, startTime: stat.startTime, ppid: stat.ppid, hasExited: livingThread(pid, stat) === undefined }
    );
  },
  // /proc answers to a thread's id too, though it lists only processes.
  // Tgid is 0 while a process is being reaped.
  processOf: (id) => Number(readStatus(id)?.Tgid) || id,
  list,
  listingGap: () =>
    hidesProcesses()
      ? "/proc is mounted with hidepid, so other users' processes are not listed. Root sees them all."
      : undefined,
  opener(patches) {
    const cache = new SymbolCache();
    return (identity) => new ProcessTarget(identity, cache, patches);
  },
  read: (identity, address, into) => Math.max(0, readProcess(findTask(identity).tid, address, into)),
  patch: (identity, address, bytes) => void writeMemory(findTask(identity), address, bytes, true),
  watch: (identity) => watchMemory({ ...identity, tid: identity.pid }),
};
