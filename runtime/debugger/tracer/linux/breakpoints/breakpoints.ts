// The breakpoints of one process: their conditions, counts and logs.

import { limits } from "../../../../../generated/limits";
import { littleEndian } from "../../../../memory/values";
import { ToolError } from "../../../../support/errors";
import type { BreakpointSpec, BreakpointState, LogRecord, Placement, Site, Stop } from "../../../protocol/control";
import { positionOf } from "../registers";
import { unpatchableError } from "../stopping";
import { DebugRegisters } from "./debug-registers";
import { BoundScript, type Change, type Hit } from "./scripts";
import type { Traps } from "./traps";

/** The newest records of a process's logging breakpoints, numbered from 1. */
export class HitLog {
  logged = 0;
  private readonly ring: LogRecord[] = [];

  get dropped(): number {
    return this.logged - this.ring.length;
  }

  add(id: number, tid: number, content: Pick<LogRecord, "pid" | "message" | "args">): void {
    const time = performance.timeOrigin + performance.now();
    this.ring[this.logged % limits.log_records] = { number: ++this.logged, id, tid, time, ...content };
  }

  /** Without `from`, the newest. */
  read(count: number, from = this.logged - count + 1): LogRecord[] {
    const first = Math.max(from - 1, this.dropped);
    const length = Math.max(0, Math.min(count, this.logged - first));
    return Array.from({ length }, (_, at) => this.ring[(first + at) % limits.log_records] ?? []).flat();
  }
}

interface Breakpoint {
  readonly id: number;
  readonly spec: BreakpointSpec;
  script: BoundScript;
  /** By thread, the registers with which it began a prologue that it is still in. */
  prologues: Map<number, Readonly<Record<string, bigint>>>;
  hits: number;
  /** Shared with its copies in followed children. */
  readonly total: { hits: number };
  /** The inlined copies and clones among its addresses. */
  displacedSteps?: ReadonlyMap<bigint, Site>;
  inGo?: ReadonlySet<bigint>;
  /** Kept if it has a `part`: by thread, the stack pointer and return address at the last start of a first half. */
  entered?: Map<number, Entered>;
  problem?: string;
  /** A watchpoint's address, and what was last seen there. */
  watched?: bigint;
  value?: bigint;
}

interface Entered {
  readonly pc: bigint;
  readonly sp: bigint;
  readonly returnAddress: bigint;
}

/** The first half of a split function is a few tests and a call of the second. */
const FIRST_HALF_BYTES = 256n;

/** The breakpoints and watchpoints that a caller has set in one process. */
export class Breakpoints {
  readonly debugRegisters: DebugRegisters;
  /** Processes whose forks are followed share one, so that an id means the same in all. */
  private ledger = { log: new HitLog(), nextId: 1 };
  /** Set if the log is shared. */
  private pid: number | undefined;
  private readonly byId = new Map<number, Breakpoint>();

  constructor(
    private readonly traps: Traps,
    onDebugRegistersUsed: () => void,
  ) {
    this.debugRegisters = new DebugRegisters(onDebugRegistersUsed);
  }

  get log(): HitLog {
    return this.ledger.log;
  }

  share(other: Breakpoints, pid: number): void {
    this.ledger = other.ledger;
    this.pid = pid;
  }

  /** Copies another process's breakpoint. Returns whether it now has the addresses that it has there. */
  inherit(from: Breakpoints, id: number, withAddresses: boolean): boolean {
    const original = from.byId.get(id);
    if (!original) return false;
    const copy = { ...original, watched: undefined, prologues: new Map(), entered: original.entered && new Map() };
    this.byId.set(id, copy);
    if (!withAddresses) {
      this.place(id, { addresses: [], symbols: new Map() });
      return false;
    }
    const { kind, addresses, problem } = from.stateOf(original);
    if (kind !== "exec") this.place(id, { addresses, problem });
    else if (this.traps.sharer !== undefined) return this.debugRegisters.setCode(id, addresses);
    else this.traps.set(id, addresses);
    return this.stateOf(copy).addresses.length === addresses.length;
  }

  get ids(): number[] {
    return [...this.byId.keys()];
  }

  list(): BreakpointState[] {
    return [...this.byId.values()].map((breakpoint) => this.stateOf(breakpoint));
  }

  add(spec: BreakpointSpec, placement: Placement): BreakpointState {
    if (this.byId.size >= limits.breakpoints) {
      const what = `The process has ${limits.breakpoints} breakpoints, which is the limit breakpoints`;
      throw new ToolError("limit_exceeded", what, "Remove one");
    }
    const breakpoint = {
      id: this.ledger.nextId,
      spec,
      script: new BoundScript(spec),
      prologues: new Map(),
      hits: 0,
      total: { hits: 0 },
    };
    this.settle(breakpoint, placement);
    this.byId.set(this.ledger.nextId++, breakpoint);
    return this.stateOf(breakpoint);
  }

  place(id: number, placement: Placement): void {
    const breakpoint = this.byId.get(id);
    if (!breakpoint) return;
    try {
      this.settle(breakpoint, placement);
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
      breakpoint.problem = error.what;
    }
  }

  remove(id: number): void {
    this.traps.set(id, []);
    this.debugRegisters.set(id, undefined);
    this.byId.delete(id);
    if (this.byId.size === 0) for (const owner of ["loader", "sigaction"] as const) this.traps.set(owner, []);
  }

  /** Exec has replaced the memory, and cleared the debug registers. */
  unplaceAll(): void {
    for (const id of this.ids) {
      this.debugRegisters.set(id, undefined);
      this.place(id, { addresses: [], symbols: new Map() });
    }
  }

  /** Writes by the kernel or by mem_write set off no watchpoint, so the values are read afresh before a run. */
  readWatchedValues(): void {
    for (const breakpoint of this.byId.values()) breakpoint.value = this.valueOf(breakpoint);
  }

  /** Counts a hit, and returns the stop that it calls for, if any. */
  onHit(id: number, hit: Hit): Stop | undefined {
    const breakpoint = this.byId.get(id);
    if (!breakpoint) return undefined;
    const { script, prologues } = breakpoint;
    const { pc } = positionOf(hit.registers);
    if (script.bodies.has(pc)) return void prologues.set(hit.tid, hit.registers.all());
    const place = script.placeAt(pc);
    const atEntry = prologues.get(hit.tid);
    if (place.entry !== undefined && !prologues.delete(hit.tid)) return undefined;
    const site = breakpoint.displacedSteps?.get(pc);
    if (breakpoint.entered && this.continuesCall(breakpoint.entered, site, hit)) return undefined;
    breakpoint.hits = ++breakpoint.total.hits;
    const change: Change = { oldValue: breakpoint.value, newValue: this.valueOf(breakpoint) };
    breakpoint.value = change.newValue;
    const { hits, inGo } = breakpoint;
    const verdict = script.judge(place, {
      ...hit,
      traps: this.traps,
      hits,
      change,
      site,
      atEntry,
      isGo: inGo?.has(pc),
    });
    if (!verdict) return undefined;
    if ("content" in verdict) return void this.log.add(id, hit.tid, { pid: this.pid, ...verdict.content });
    const reason = breakpoint.spec.kind === "exec" ? "breakpoint" : "watchpoint";
    return { reason, tid: hit.tid, breakpoint: id, problem: verdict.problem, ...change };
  }

  /** Whether this is the second half of a call whose first half was counted, and which jumped here or called. */
  private continuesCall(entered: Map<number, Entered>, site: Site | undefined, { tid, registers }: Hit): boolean {
    const { pc, sp } = positionOf(registers);
    const returnAddress = littleEndian(this.traps.read(sp, registers.arch.pointerSize));
    const first = entered.get(tid);
    entered.delete(tid);
    if (site?.kind !== "part") entered.set(tid, { pc, sp, returnAddress });
    if (site?.kind !== "part" || !first) return false;
    if (sp === first.sp) return returnAddress === first.returnAddress;
    return sp < first.sp && returnAddress > first.pc && returnAddress < first.pc + FIRST_HALF_BYTES;
  }

  private settle(breakpoint: Breakpoint, { addresses, sites = [], inGo, symbols, bindings, problem }: Placement): void {
    const { id, spec } = breakpoint;
    if (symbols) breakpoint.script = new BoundScript(spec, symbols, bindings);
    breakpoint.problem = problem;
    if (!addresses) return;
    if (spec.kind === "exec") {
      breakpoint.inGo = inGo;
      const displacedSteps = sites.filter(({ kind }) => kind !== "function");
      breakpoint.displacedSteps =
        displacedSteps.length > 0 ? new Map(displacedSteps.map((site) => [site.address, site])) : undefined;
      breakpoint.entered = displacedSteps.some(({ kind }) => kind === "part") ? new Map() : undefined;
      const [failed] = this.traps.set(id, addresses);
      if (failed === undefined) return;
      this.traps.set(id, []);
      throw unpatchableError(failed);
    }
    const [address] = addresses;
    if (address === breakpoint.watched) return;
    this.debugRegisters.set(id, address === undefined ? undefined : { address, size: spec.size, kind: spec.kind });
    breakpoint.watched = address;
    breakpoint.value = this.valueOf(breakpoint);
  }

  private valueOf({ watched, spec }: Breakpoint): bigint | undefined {
    const bytes = watched === undefined ? undefined : this.traps.read(watched, spec.size);
    return bytes?.length === spec.size ? littleEndian(bytes) : undefined;
  }

  private stateOf({ id, spec, total: { hits }, problem, watched }: Breakpoint): BreakpointState {
    return { ...spec, id, hits, problem, addresses: watched === undefined ? this.traps.addressesOf(id) : [watched] };
  }
}
