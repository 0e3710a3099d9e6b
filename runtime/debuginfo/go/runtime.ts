// The Go runtime of a process: its code, and its records of goroutines (`g`) and threads (`m`).
import { limits } from "../../../generated/limits";
import { GoDamage, type GoFunction, type GoTables, type Range, unlessDamaged } from "../../formats/go/tables";
import { ElfModule } from "../../symbols/elf-module";
import type { Module } from "../../symbols/symbols";
import type { Target } from "../../targets/target";
import { GoMemory, type GoStruct, GoTypes, wordIn } from "./types";

/** Where a goroutine stands. `link` is the link register, on a processor that has one. */
export interface GoContext {
  readonly pc: number;
  readonly sp: number;
  readonly link?: number;
}

export interface Goroutine {
  readonly address: number;
  readonly id: number;
  readonly stack: Range;
  readonly status: number;
  readonly waitReason: number;
  /** Its `m`, or 0. */
  readonly thread: number;
  /** Where it last left its stack. The stack pointer is 0 while it runs there. */
  readonly saved: GoContext;
  /** Where it began a system call or a call of C, if it is in one. */
  readonly inCall?: GoContext;
  /** Just after the `go` statement that made it. */
  readonly creator: number;
  readonly entry: number;
}

/** What the tables say of one instruction. */
export interface GoCode {
  readonly function: GoFunction;
  readonly name: string;
  readonly frameSize: number | undefined;
}

export const holds = ({ start, end }: Range, address: number): boolean => address >= start && address < end;

/** Idle, dead, and kept for threads that C has started. */
const UNUSED = [0, 6, 11];
const BEING_SCANNED = 0x1000;
const SCAN_BYTES = 1 << 20;
const MOST_G_BYTES = 4096;
const MOST_REASON_BYTES = 64;
/** The first reasons after the empty one, in every version. */
const FIRST_REASONS = ["GC assist marking", "IO wait"];

export class GoRuntime {
  readonly memory: GoMemory;
  readonly types: GoTypes;
  /** How many goroutines were past the limit, or could not be read. */
  leftOut = 0;
  private readonly code = new Map<number, GoCode | undefined>();
  private readonly reasons = new Map<number, string>();
  private reader: ((address: number) => Goroutine) | undefined;
  private gType: GoStruct | undefined;
  private all: Goroutine[] | GoDamage | undefined;
  private systemStacks: (readonly [Range, Goroutine])[] | undefined;
  private reasonTable: number | undefined;

  constructor(
    readonly target: Target,
    readonly tables: GoTables,
    readonly bias: number,
  ) {
    this.memory = new GoMemory(target.space);
    this.types = new GoTypes(this.memory, tables.layout, bias);
  }

  get g(): GoStruct {
    this.gType ??= this.types.find("runtime.g");
    return this.gType;
  }

  codeAt(address: number): GoCode | undefined {
    return this.code.getOrInsertComputed(address, () => {
      const { tables, bias } = this;
      const found = tables.functionAt(address - bias);
      return (
        found && { function: found, name: tables.nameOf(found), frameSize: tables.frameSizeAt(found, address - bias) }
      );
    });
  }

  goroutineAt(address: number): Goroutine {
    this.reader ??= this.newReader();
    return this.reader(address);
  }

  /** A goroutine's saved context points back at it. That of a thread's system stack need not. */
  isGoroutine(address: number): boolean {
    const { offset, type } = this.g.member("sched");
    return address > 0 && this.memory.peek(address + offset + this.types.struct(type).offset("g")) === address;
  }

  /** Those that have not ended. */
  goroutines(): Goroutine[] {
    this.all ??=
      unlessDamaged(
        () => this.readGoroutines(),
        (why) => {
          this.all = new GoDamage(why);
        },
      ) ?? this.all;
    if (!Array.isArray(this.all)) throw this.all;
    return this.all;
  }

  /** The record of the system stack of the thread that runs a goroutine. */
  systemOf({ thread }: Goroutine): Goroutine {
    const m = this.types.pointee(this.g.member("m").type);
    return this.goroutineAt(this.memory.word(thread + m.offset("g0")));
  }

  /** The goroutine for which a thread works, if the thread is on its system stack at `sp`. */
  servedAt(sp: number): Goroutine | undefined {
    this.systemStacks ??= this.goroutines().flatMap((one) => {
      const system = one.thread ? unlessDamaged(() => this.systemOf(one)) : undefined;
      return system ? [[system.stack, one] as const] : [];
    });
    return this.systemStacks.find(([stack]) => holds(stack, sp))?.[1];
  }

  /** In the runtime's own words, which change with its version. */
  waitReason(number: number): string {
    return this.reasons.getOrInsertComputed(number, () => {
      this.reasonTable ??= this.findReasons();
      const at = this.reasonTable + 16 * number;
      return (this.reasonTable && unlessDamaged(() => this.memory.string(at, MOST_REASON_BYTES))) || "waiting";
    });
  }

  private newReader(): (address: number) => Goroutine {
    const { g, memory } = this;
    const sched = g.member("sched");
    const context = this.types.struct(sched.type);
    const at = {
      stack: g.offset("stack"),
      id: g.offset("goid"),
      status: g.offset("atomicstatus"),
      reason: g.offset("waitreason"),
      thread: g.offset("m"),
      pc: sched.offset + context.offset("pc"),
      sp: sched.offset + context.offset("sp"),
      link: sched.offset + context.offset("lr"),
      callPc: g.offset("syscallpc"),
      callSp: g.offset("syscallsp"),
      creator: g.offset("gopc"),
      entry: g.offset("startpc"),
    };
    const size = Math.max(...Object.values(at)) + 16;
    if (size > MOST_G_BYTES || Object.values(at).some((offset) => offset < 0))
      throw new GoDamage("the record of a goroutine is not described");
    return (address) => {
      const bytes = memory.all(address, size);
      const word = (offset: number): number => wordIn(bytes, offset);
      return {
        address,
        id: word(at.id),
        stack: { start: word(at.stack), end: word(at.stack + 8) },
        status: bytes.readUInt32LE(at.status) & ~BEING_SCANNED,
        waitReason: bytes.readUInt8(at.reason),
        thread: word(at.thread),
        saved: { pc: word(at.pc), sp: word(at.sp), link: word(at.link) },
        inCall: word(at.callSp) ? { pc: word(at.callPc), sp: word(at.callSp) } : undefined,
        creator: word(at.creator),
        entry: word(at.entry),
      };
    };
  }

  /** Calls `visit` at each word of a module's variables, with at least `ahead` bytes from there. */
  private scan(
    { start, end }: Range,
    ahead: number,
    visit: (bytes: Buffer, at: number, address: number) => void,
  ): void {
    for (let from = start; from < Math.min(end, start + limits.go_variable_bytes); from += SCAN_BYTES) {
      const length = Math.min(SCAN_BYTES, end - from);
      const bytes = this.memory.some(this.bias + from, length + ahead);
      for (let at = 0; at < length && at + ahead <= bytes.length; at += 8) visit(bytes, at, this.bias + from + at);
    }
  }

  /** `allgs` has no name once stripped. It is the longest slice of goroutines: the collector keeps an older copy. */
  private readGoroutines(): Goroutine[] {
    let [list, count] = [0, 0];
    this.scan(this.tables.layout.bss, 24, (bytes, at) => {
      const length = wordIn(bytes, at + 8);
      if (length <= count || length >= 2 ** 32) return;
      const [pointer, capacity] = [wordIn(bytes, at), wordIn(bytes, at + 16)];
      const isSlice = capacity >= length && capacity < 2 ** 32 && pointer > 2 ** 32;
      if (
        isSlice &&
        this.isGoroutine(this.memory.peek(pointer)) &&
        this.isGoroutine(this.memory.peek(pointer + 8 * length - 8))
      )
        [list, count] = [pointer, length];
    });
    if (count === 0) throw new GoDamage("no list of them was found, as before the runtime has started");
    const taken = Math.min(count, limits.goroutines);
    const pointers = this.memory.all(list, 8 * taken);
    this.leftOut = count - taken;
    const found: Goroutine[] = [];
    for (let at = 0; at < pointers.length; at += 8) {
      const one = unlessDamaged(() => this.goroutineAt(wordIn(pointers, at)));
      if (!one) this.leftOut++;
      else if (!UNUSED.includes(one.status)) found.push(one);
    }
    return found;
  }

  private findReasons(): number {
    let table = 0;
    this.scan(this.tables.layout.data, 48, (bytes, at, address) => {
      const isHere = FIRST_REASONS.every(
        (reason, index) =>
          wordIn(bytes, at + 24 + 16 * index) === reason.length &&
          this.memory.some(wordIn(bytes, at + 16 + 16 * index), reason.length).toString() === reason,
      );
      if (isHere) table ||= address;
    });
    return table;
  }
}

/** The Go in one target's modules. What cannot be read of it is reported once. */
export class GoRuntimes {
  private readonly byModule = new Map<Module, GoRuntime | undefined>();
  private readonly reported = new Set<string>();

  constructor(
    private readonly target: Target,
    private readonly markPartial: (warning: string) => void,
  ) {}

  of(module: Module | undefined): GoRuntime | undefined {
    if (!(module instanceof ElfModule)) return undefined;
    return this.byModule.getOrInsertComputed(module, () => {
      const { tables, bias, problem } = module.go() ?? {};
      if (problem) this.report(`${module.name} shows no goroutines, and its frames may be wrong, since ${problem}.`);
      return tables && new GoRuntime(this.target, tables, Number(bias));
    });
  }

  all(): GoRuntime[] {
    return this.target.symbols.modules().flatMap((module) => this.of(module) ?? []);
  }

  /** `loss` says what the answer lacks if the runtime's records are damaged. */
  attempt<Value>(loss: string, read: () => Value): Value | undefined {
    return unlessDamaged(read, (why) => this.report(`${loss}: ${why}.`, loss));
  }

  private report(warning: string, key = warning): void {
    if (!this.reported.has(key)) this.markPartial(warning);
    this.reported.add(key);
  }
}
