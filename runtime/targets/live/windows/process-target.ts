// A running Windows process as a target.

import { RIGHTS } from "../../../../native/windows/process-handle";
import {
  describeThread,
  processText,
  type SystemProcess,
  type SystemThread,
  systemProcesses,
} from "../../../../native/windows/process-list";
import { closeReader } from "../../../../native/windows/process-memory";
import { type Arch, HOST_PAGE_SIZE, hostArch } from "../../../arch/arch";
import { regionAt, type Span } from "../../../memory/address-space";
import { ToolError, unlessRefused } from "../../../support/errors";
import { type ModuleFiles, NO_FILES } from "../../../symbols/elf-files";
import { ModuleSymbols } from "../../../symbols/module-symbols";
import type { Symbols } from "../../../symbols/symbols";
import { Peb, splitCommandLine } from "../../peb";
import type { LiveTarget, ProcessFacts, ProcessIdentity, Watch, Written } from "../../target";
import type { Patches } from "../patches";
import { exitedError } from "../refusals";
import type { ListedProcess, LiveSystem } from "../system";
import { findProcess, openProcess, verifyProcess, watchProcess } from "./open";
import { dosPaths, readPrefix, WindowsSpace, windowsModules } from "./space";
import { writeMemory } from "./write";

const TERMINATED = 4;
const WAITING = 5;
const SUSPENDED = [5, 12];
const DEBUG_PORT = 7;

function threadState({ state, waitReason }: SystemThread): string {
  if (state === WAITING) return SUSPENDED.includes(waitReason) ? "stopped" : "sleeping";
  return state === TERMINATED ? "zombie" : "running";
}

/** That of its most active thread. */
function processState({ threads, residentBytes }: SystemProcess): string {
  const states = threads.map(threadState);
  // The Secure System process has no threads that this kernel can see.
  if (states.length === 0 && residentBytes > 1 << 20) return "unknown";
  return ["running", "sleeping", "stopped"].find((state) => states.includes(state)) ?? "zombie";
}

/** A 32-bit process has one of each size, and its program uses the smaller. */
function pebOf(identity: ProcessIdentity, space = new WindowsSpace(identity)): Peb {
  using process = openProcess(identity, 0);
  const { peb, peb32 } = process.basics();
  return peb32 ? new Peb(space, peb32, 4) : new Peb(space, peb, 8);
}

/** Empty if the process has none, has gone or is closed to us. Its memory is opened only if Windows will not say. */
function commandLineOf(identity: ProcessIdentity): string {
  try {
    using process = openProcess(identity, 0);
    return processText(process, "commandLine") ?? pebOf(identity).commandLine() ?? "";
  } catch (error) {
    if (error instanceof ToolError) return "";
    throw error;
  }
}

function unlessDenied<Found>(read: () => Found, onDenial: (error: ToolError) => void): Found | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ToolError) || error.code !== "denied") throw error;
    onDenial(error);
    return undefined;
  }
}

/** What even a protected process tells. */
function outerFacts(identity: ProcessIdentity): Pick<ProcessFacts, "exe" | "args" | "pointerSize"> {
  using process = openProcess(identity, 0);
  const [file, line] = [processText(process, "imageFile"), processText(process, "commandLine")];
  return {
    exe: file ? dosPaths()(file) : undefined,
    args: line ? splitCommandLine(line) : undefined,
    pointerSize: process.basics().is32Bit ? 4 : 8,
  };
}

function innerFacts(identity: ProcessIdentity, peb: Peb): Partial<ProcessFacts> {
  using process = openProcess(identity, RIGHTS.query | RIGHTS.read);
  const hasDebugger = Boolean(process.information(DEBUG_PORT, 8)?.getBigUint64(0, true));
  const { missing, ...parameters } = peb.parameters();
  const gap = `The process's PEB does not lead to its ${missing.join(", ")}: it is starting, or has overwritten them.`;
  // A process can clear its own flag, but not the kernel's.
  return { ...parameters, beingDebugged: hasDebugger || peb.isBeingDebugged(), gaps: missing.length > 0 ? [gap] : [] };
}

function readFacts(identity: ProcessIdentity, peb: () => Peb): ProcessFacts {
  const { pid, startTime } = identity;
  const listed = systemProcesses().find((one) => one.pid === pid && String(one.createdAt) === startTime);
  if (!listed) throw exitedError(pid);
  const denials = new Set<string>();
  const noteDenial = ({ what, next }: ToolError): unknown =>
    denials.add(`What only the process's memory tells is missing. ${what}. ${next}.`);
  const outer = unlessDenied(() => outerFacts(identity), noteDenial);
  const inner = outer && unlessDenied(() => innerFacts(identity, peb()), noteDenial);
  return {
    pid,
    ppid: listed.ppid,
    name: listed.name,
    state: processState(listed),
    ...outer,
    ...inner,
    args: inner?.args ?? outer?.args,
    threads: listed.threads.map((thread) => {
      const described = describeThread(thread.tid);
      return { tid: thread.tid, name: described?.pid === pid ? described.name : undefined, state: threadState(thread) };
    }),
    virtualBytes: listed.virtualBytes,
    residentBytes: listed.residentBytes,
    gaps: [...denials, ...(inner?.gaps ?? [])],
  };
}

const UNTESTED_32_BIT =
  "This is a 32-bit process, and pagewalk's support for those is untested: confirm what matters with another tool.";

/** Holds no handle: each step opens the process with the rights that it needs. */
class WindowsTarget implements LiveTarget {
  readonly kind = "live";
  readonly pageSize = HOST_PAGE_SIZE;
  readonly pid: number;
  readonly startTime: string;
  /** Unlike Linux, 32-bit Windows aligns 64-bit fields to 8 bytes. */
  readonly wideAlignment = 8;
  readonly space: WindowsSpace;
  readonly symbols: Symbols;
  private knownPeb: Peb | undefined;

  constructor(
    identity: ProcessIdentity,
    private readonly patches: Patches,
  ) {
    this.pid = identity.pid;
    this.startTime = identity.startTime;
    verifyProcess(identity);
    closeReader();
    this.space = new WindowsSpace(this);
    this.symbols = new ModuleSymbols(
      () => {
        const modules = windowsModules(this.space, this.peb());
        this.verify();
        return modules;
      },
      { ignoresCase: true },
    );
  }

  get arch(): Arch {
    return hostArch(this.pointerSize);
  }

  get pointerSize(): 4 | 8 {
    return this.peb().wordSize;
  }

  caveat(): string | undefined {
    // Some tools still answer for a process that cannot be opened.
    return unlessRefused(() => (this.pointerSize === 4 ? UNTESTED_32_BIT : undefined));
  }

  facts(): ProcessFacts {
    return readFacts(this, () => this.peb());
  }

  openModuleFiles(): ModuleFiles {
    return NO_FILES;
  }

  write(address: bigint, bytes: Uint8Array, { force }: { readonly force: boolean }): Written {
    return this.patches.writeUnder(this, address, bytes, (patched) => writeMemory(this, address, patched, force));
  }

  verify(): void {
    verifyProcess(this);
  }

  watch(): Watch | undefined {
    return watchProcess(this);
  }

  plainDataAt(address: bigint): (Span & ProcessIdentity) | undefined {
    const region = regionAt(this.space.regions(), address);
    if (!region || !/^r.-/.test(region.perms)) return undefined;
    return { start: region.start, end: region.end, pid: this.pid, startTime: this.startTime };
  }

  reopen(): LiveTarget {
    return new WindowsTarget(this, this.patches);
  }

  private peb(): Peb {
    this.knownPeb ??= pebOf(this, this.space);
    return this.knownPeb;
  }
}

function list(only?: number): ListedProcess[] {
  const all = systemProcesses().sort((a, b) => a.pid - b.pid);
  const wanted = all.filter(({ pid }) => only === undefined || pid === only);
  return wanted.map((process) => {
    const { pid, ppid, name, createdAt } = process;
    const identity = { pid, startTime: String(createdAt) };
    return {
      ...identity,
      ppid,
      name,
      // A process keeps its creator's pid after that has passed to another.
      isChildOf: (parent) => parent === ppid && !all.some((one) => one.pid === ppid && one.createdAt > createdAt),
      state: () => processState(process),
      commandLine: () => commandLineOf(identity),
    };
  });
}

export const windowsSystem: LiveSystem = {
  find: findProcess,
  processOf: (id) => (id % 4 === 0 && describeThread(id)?.pid) || id,
  list,
  listingGap: () => undefined,
  opener: (patches) => (identity) => new WindowsTarget(identity, patches),
  read(identity, address, into) {
    const count = readPrefix(identity, address, into);
    verifyProcess(identity);
    return count;
  },
  patch: (identity, address, bytes) => void writeMemory(identity, address, bytes, true),
  watch: watchProcess,
};
