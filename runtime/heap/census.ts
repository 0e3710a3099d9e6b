// Marks a captured heap, and names its groups of blocks and the ways to them.
import { ANY_SLOT, type Block, type Group, type Hits } from "../../native/heap/heap";
import type { Call } from "../contract";
import { nameThreads } from "../debugger/protocol/disturbances";
import type { DebugInfo, Frame } from "../debuginfo/debug-info";
import { isReadFailure } from "../debuginfo/session";
import type { DebugProgram } from "../debuginfo/variables/program";
import { pacer } from "../support/pacing";
import { ElfModule } from "../symbols/elf-module";
import { type Capture, within } from "./capture";
import { allocatorCode, wordsAt } from "./glibc";
import { findHolders, isRuntime, RootNames } from "./holders";
import { type ClassName, classOf, kindOfShape, labelOfShape } from "./labels";
import { type Typing, typeHeap, variablesOf } from "./typing";

/** Of a chain, the steps that are shown after its root. */
const SHOWN_STEPS = 6;

export interface NamedGroup extends Group, Pick<Typing, "via"> {
  readonly label: string;
  /** Groups of one kind share a row. */
  readonly kindName: string;
  /** The key of the root that it is reached from. */
  readonly holder: string;
  /** The hit at which the way to it starts. */
  readonly hit?: number;
  /** The group that the root points to. */
  readonly root: number;
  /** The highest of the groups of its kind that lead straight to it, itself included. */
  readonly first: number;
}

export interface CensusContext {
  readonly debugInfo: DebugInfo;
  readonly call: Call;
}

const STACK_GLANCE_WORDS = 1 << 13;

/** With one thread there is no lock to show that malloc has called out, or that a signal has interrupted it. */
async function interruptedMalloc({ target, threads }: Capture, names: RootNames): Promise<string | undefined> {
  const [thread, second] = threads;
  const { arch } = target;
  if (!thread || second) return undefined;
  const code = allocatorCode(target);
  if (!code) {
    const isRunning = BigInt.asIntN(64, thread.registers[arch.systemCalls.number] ?? -1n) < 0n;
    return isRunning ? "The program was running, and has no symbols to tell whether inside malloc" : undefined;
  }
  const copy = thread.snapshot?.stack;
  const words = copy
    ? new BigUint64Array(copy.slice(0, copy.length & -8).buffer)
    : wordsAt(target, (thread.registers[arch.sp] ?? 0n) & -8n, STACK_GLANCE_WORDS);
  if (!words.some((word) => within(code, word))) return undefined;
  const frames = await names.framesOf(thread);
  // That span also takes in some of libc's other functions.
  const isMalloc = ({ address, function: name }: Frame): boolean =>
    within(code, address) && !/pthread|sem_|thrd_|cnd_|mtx_|futex|aio_|timer_|mq_/.test(name ?? "");
  return frames.some(isMalloc) ? "The program was caught inside malloc or free" : undefined;
}

/** A thread that was left asleep has unknown registers. That is no loss if libc has saved them all on its stack. */
async function unknownRegisters({ target, threads }: Capture, names: RootNames): Promise<string[]> {
  const { calleeSaved, dwarf } = target.arch;
  const asleep = threads.filter(({ isAsleep }) => isAsleep);
  const stacks = await names.stacksOf(asleep);
  const tids = asleep.flatMap(({ tid }) => {
    const own = stacks.get(tid)?.find(({ module }) => !isRuntime(module))?.physical;
    const areSaved =
      own && !own.isGuessed && calleeSaved.every((name) => own.registers[dwarf.names.indexOf(name)] !== undefined);
    return areSaved ? [] : tid;
  });
  const remedy = target.kind === "live" ? "attach first" : "attach before core_dump";
  const why = `${nameThreads(tids)}: left asleep, so a register that is not known may hold a block; ${remedy} to read them all`;
  return tids.length > 0 ? [why] : [];
}

/** MINSIGSTKSZ. */
const LEAST_SIGNAL_STACK_BYTES = 2048;

function setsSignalStacks({ target }: Capture): boolean {
  return target.symbols
    .modules()
    .some(
      (module) =>
        module instanceof ElfModule &&
        ((module.role === "program" && module.definitions("sigaltstack").length > 0) ||
          Boolean(module.codeMap().linkageOf?.("sigaltstack").slots.length)),
    );
}

export class Census implements Disposable {
  private members: ReadonlyMap<string, string> | undefined;
  private hasSignalStacks: boolean | undefined;

  private constructor(
    readonly capture: Capture,
    readonly groups: readonly NamedGroup[],
    /** Why some blocks are not judged, as clauses. */
    readonly unsettled: readonly string[],
    /** Why a pointer to what seems leaked may have been missed. */
    readonly blindSpots: readonly string[],
    readonly hasLostTypes: boolean,
    private readonly hits: Hits,
    private readonly names: RootNames,
    private readonly debug: DebugProgram,
  ) {}

  /** With `onlyLeaks`, the blocks that are reached are in no group. */
  static async take(capture: Capture, onlyLeaks: boolean, context: CensusContext): Promise<Census> {
    const { kernel, target, areas } = capture;
    const pause = pacer(context.call.signal);
    let hasLostTypes = false;
    // Lacking debug information makes no count less whole. Losing it for one call moves blocks to other rows.
    function report(message: string): void {
      hasLostTypes ||= isReadFailure(message);
      context.call[isReadFailure(message) ? "markPartial" : "warn"](message);
    }
    const quiet: Call = Object.create(context.call, { markPartial: { value: report } });
    const names = new RootNames(capture, context.debugInfo, quiet);
    using owner = new DisposableStack();
    const debug = owner.use(context.debugInfo.program(target, quiet));
    const hits = kernel.hits();
    const { holders, numbers } = onlyLeaks ? { holders: [] } : await findHolders(capture, hits, pause);
    const interrupted = capture.unsettled.length === 0 && (await interruptedMalloc(capture, names));
    const unsettled = interrupted ? [{ why: interrupted, arena: undefined }] : capture.unsettled;
    const doubted = areas.flatMap((area, index) =>
      unsettled.some(({ arena }) => arena === undefined || arena === (area.arena ?? 0n)) ? index : [],
    );
    const groups: NamedGroup[] = [];
    const classes = new Map<bigint, ClassName | undefined>([[0n, undefined]]);
    const subject = { capture, hits, names, debug };
    const { groups: marked, typings } = await typeHeap(subject, await kernel.mark(numbers, doubted), async (all) => {
      for (const { shape } of all) {
        classes.getOrInsertComputed(shape.table, (table) => classOf(target, table));
        await pause();
      }
      return ({ shape }) => classes.get(shape.table);
    });
    for (const [index, group] of marked.entries()) {
      const { kind, shape, slot, source } = group;
      const parent = group.parent === undefined ? undefined : groups[group.parent];
      const holder = kind === "root" ? holders[slot] : undefined;
      const { label: typed, via } = typings.get(index) ?? {};
      const named = classes.get(shape.table)?.name;
      const kindName = named ?? typed ?? kindOfShape(shape);
      groups.push({
        ...group,
        label: named ?? typed ?? labelOfShape(shape),
        kindName,
        holder: holder?.key ?? parent?.holder ?? "",
        hit: holder ? source : parent?.hit,
        root: parent?.root ?? index,
        first: kind === "block" && parent?.kindName === kindName ? parent.first : index,
        via,
      });
      await pause();
    }
    const hasLeaks = groups.some(({ kind }) => kind === "direct");
    const blindSpots = [
      ...capture.blindSpots,
      ...(target.kind === "core" && target.damage.length > 0 ? ["The core is damaged"] : []),
      ...(hasLeaks ? await unknownRegisters(capture, names) : []),
    ];
    owner.move();
    return new Census(
      capture,
      groups,
      unsettled.map(({ why }) => why),
      blindSpots,
      hasLostTypes,
      hits,
      names,
      debug,
    );
  }

  /** The kernel tells only the thread itself where its signal stack is. Each thread has one at most. */
  mayBeSignalStacks(group: NamedGroup | undefined, count: number): boolean {
    if (group?.kind !== "direct" || group.shape.table !== 0n || count > this.capture.threads.length) return false;
    if (group.bytes < group.count * LEAST_SIGNAL_STACK_BYTES) return false;
    this.hasSignalStacks ??= setsSignalStacks(this.capture);
    return this.hasSignalStacks;
  }

  /** Where the list or tree that a group is part of begins. */
  firstOfKind(group: NamedGroup): NamedGroup {
    return this.groups[group.first] ?? group;
  }

  /** The way to a group's first block, less the steps along lists and trees. */
  async heldBy(group: NamedGroup): Promise<string | undefined> {
    if (group.kind === "indirect")
      return `a leaked ${singular(this.groups[this.capture.kernel.block(group.source).group])}`;
    if (group.hit === undefined) return undefined;
    const steps: string[] = [];
    let at: NamedGroup | undefined = group;
    for (; at?.kind === "block" && steps.length < SHOWN_STEPS; at = this.groups[at.parent ?? -1]) {
      if (this.firstOfKind(at) === at) steps.unshift(this.stepInto(at));
    }
    const root = this.groups[group.root]?.via ?? (await this.names.nameOf(this.hits.address(group.hit)));
    return [root, ...(at?.kind === "root" ? [] : ["…"]), ...steps].join(" → ");
  }

  /** The way to one block. A step that repeats, as along a list, is counted. */
  async chainTo(block: Block): Promise<string | undefined> {
    const { hit, length, runs } = this.capture.kernel.chain(block, SHOWN_STEPS);
    if (hit === undefined) return undefined;
    const skipped = runs.reduce((rest, { count }) => rest - count, length);
    const steps: { text: string; count: number }[] = [];
    for (const { group, count } of runs) {
      const [text, last] = [this.stepInto(this.groups[group]), steps.at(-1)];
      if (last?.text === text) last.count += count;
      else steps.push({ text, count });
    }
    const shown = steps.map(({ text, count }) => (count > 1 ? `${text} (×${count})` : text));
    return [...(await this.rootNames([hit])), ...(skipped > 0 ? [`… (${skipped} blocks)`] : []), ...shown].join(" → ");
  }

  /** The roots that point to a block: how many, and the names of the first few. */
  async rootsOf(block: Block, most: number): Promise<{ total: number; names: string[] }> {
    const found: number[] = [];
    for (let index = 0; index < this.hits.length; index++)
      if (this.hits.block(index) === block.number) found.push(index);
    return { total: found.length, names: await this.rootNames(found.slice(0, most)) };
  }

  /** A block, and the place in it that `slot` means. */
  placeIn(number: number | undefined, slot: number): string {
    const group = this.groups[number ?? -1];
    this.members ??= new Map(
      this.groups.flatMap(({ kind, parent, slot, via }) =>
        kind === "block" && via !== undefined ? [[`${parent} ${slot}`, via]] : [],
      ),
    );
    const offset = slot === ANY_SLOT || slot === 0 ? "" : ` +${8 * slot}`;
    return singular(group) + (this.members.get(`${number} ${slot}`) ?? offset);
  }

  [Symbol.dispose](): void {
    this.debug[Symbol.dispose]();
  }

  private stepInto(group: NamedGroup | undefined): string {
    return group?.kind === "block" ? this.placeIn(group.parent, group.slot) : "…";
  }

  private async rootNames(wanted: readonly number[]): Promise<string[]> {
    const { capture, hits, names, debug } = this;
    const variables = await variablesOf({ capture, hits, names, debug }, wanted);
    const found: string[] = [];
    for (const hit of wanted) found.push(variables.get(hit)?.path ?? (await names.nameOf(hits.address(hit))));
    return found;
  }
}

export const singular = (group: NamedGroup | undefined): string =>
  group?.kindName.replace(/-byte blocks$/, "-byte block") ?? "block";
