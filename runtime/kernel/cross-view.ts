// Compares the kernel structures that should each list the same objects.

import type { TypedObject } from "../memory/object";
import { attempt } from "../support/errors";
import type { Pause } from "../support/pacing";
import { descriptorsOf } from "./files";
import { isDamage, type LinuxKernel, type OnGap, orGap } from "./kernel";
import { listedModules } from "./modules";
import { forEachProcess, isOnCpu } from "./tasks";

// A capture of a running machine copies pages in the order of their physical addresses, each at a different time.

/** What an object did while memory was being copied. */
export type Change = "came" | "went" | "moved";

const MEMORY_DEVICE = /^(kcore|crash|mem|fmem|pmem)$/;
const ignore: OnGap = () => {};

/** Undefined if it leads into memory that was freed and reused, which in a changing image is no gap. */
export const unlessStale = <Value>(read: () => Value): Value | undefined => attempt(read, isDamage);

/**
 * The process that took the capture, unless the machine was stopped for it. It was on a CPU when it copied its own task,
 * and it either has a memory device open or is loading a module, as LiME does all its work then.
 */
export function capturingProcess(kernel: LinuxKernel): TypedObject | undefined {
  const isComing = (module: TypedObject): boolean => module.integer("state") === kernel.constant("MODULE_STATE_COMING");
  const isLoading = unlessStale(() => [...listedModules(kernel, ignore)].some(isComing));
  const readsMemory = (task: TypedObject): boolean =>
    descriptorsOf(kernel, task, ignore).some(({ file }) =>
      MEMORY_DEVICE.test(unlessStale(() => file.follow("f_path.dentry")?.text("d_name.name")) ?? ""),
    );
  const isCapturing = (task: TypedObject): boolean => isOnCpu(task) && (isLoading || readsMemory(task));
  // With several CPUs an older process may be running too.
  return [...forEachProcess(kernel, ignore)].findLast((task) => unlessStale(() => isCapturing(task)));
}

/** `list_del` poisons a link and `list_del_init` points it at itself, so it had left its list when it was copied. */
export function wasTakenOff(link: TypedObject): boolean {
  const previous = link.integer("prev");
  return previous === link.address || previous >> 48n === 0xdeadn;
}

/** The addresses of the pointers in a link's neighbours, by whether they lead back to it. */
export function neighbours(link: TypedObject): { having: bigint[]; lacking: bigint[] } {
  const sides = { having: [] as bigint[], lacking: [] as bigint[] };
  for (const [forth, back] of [
    ["prev", "next"],
    ["next", "prev"],
  ] as const) {
    const pointer = link.follow(forth)?.member(back);
    if (pointer)
      sides[unlessStale(() => pointer.integer()) === link.address ? "having" : "lacking"].push(pointer.address);
  }
  return sides;
}

/** The change that one moment of the capture would explain: all that shows an object lies on one side of it. */
export function changeByOrder(kernel: LinuxKernel, having: bigint[], lacking: bigint[]): Change | undefined {
  const pages = (addresses: bigint[]): number[] =>
    addresses
      .flatMap((address) => kernel.translate(address) ?? [])
      .map((physical) => Number(physical / kernel.pageSize));
  const [shown, absent] = [pages(having), pages(lacking)];
  if (Math.max(...shown) < Math.min(...absent)) return "went";
  return Math.max(...absent) < Math.min(...shown) ? "came" : undefined;
}

export interface Sighting {
  readonly object: TypedObject;
  readonly foundIn: readonly string[];
  /** Only views that were read whole, since a broken one hides nothing. */
  readonly missingFrom: readonly string[];
  /** In place of `missingFrom`, if the capture itself explains the absence. */
  readonly change?: Change;
}

export class CrossView {
  private readonly objects = new Map<bigint, { object: TypedObject; foundIn: Set<string> }>();
  private readonly gaps = new Map<string, Set<string>>();

  constructor(private readonly pause: Pause) {}

  /** Adds what a walk yields to a view, which may take several walks. */
  async walk(view: string, entries: (onGap: OnGap) => Iterable<TypedObject | undefined>): Promise<void> {
    const gaps = this.gaps.getOrInsert(view, new Set());
    const onGap: OnGap = (message) => void gaps.add(message);
    const what = `The ${view}`;
    const walker = orGap(what, onGap, () => entries(onGap)[Symbol.iterator]());
    for (;;) {
      const step = orGap(what, onGap, () => walker?.next());
      if (!step || step.done) return;
      await this.pause();
      if (!step.value) continue;
      this.objects.getOrInsert(step.value.address, { object: step.value, foundIn: new Set() }).foundIn.add(view);
    }
  }

  get isBroken(): boolean {
    return this.gaps.keys().some((view) => !this.isWhole(view));
  }

  isWhole(view: string): boolean {
    return this.gaps.get(view)?.size === 0;
  }

  /** What the walks could not read, but for those of the `excused` views. */
  gapsOutside(excused: readonly string[]): string[] {
    return [...this.gaps].flatMap(([view, gaps]) => (excused.includes(view) ? [] : [...gaps]));
  }

  /** Includes objects that are added meanwhile. */
  *sightings(): Generator<Sighting> {
    for (const { object, foundIn } of this.objects.values()) {
      const missingFrom = [...this.gaps.keys()].filter((view) => this.isWhole(view) && !foundIn.has(view));
      yield { object, foundIn: [...foundIn], missingFrom };
    }
  }
}

export const sightingCells = ({
  foundIn,
  missingFrom,
  change,
}: Sighting): { found_in: string; missing_from?: string; during_capture: Sighting["change"] } => ({
  found_in: foundIn.join(" and "),
  missing_from: missingFrom.join(" and ") || undefined,
  during_capture: change,
});
