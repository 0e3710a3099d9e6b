// Gives groups of blocks their types, by following typed pointers from variables and from classes.
import {
  ANY_INTERIOR,
  ANY_SLOT,
  type Claim,
  type Claimant,
  type Group,
  type Hits,
  type Slot,
  SPARE_CAPACITY,
} from "../../native/heap/heap";
import type { Frame } from "../debuginfo/debug-info";
import { type ModuleFacts, NotLoaded } from "../debuginfo/variables/facts";
import type { DebugProgram } from "../debuginfo/variables/program";
import { type Variable, variableAt } from "../debuginfo/variables/scope";
import { regionAt } from "../memory/address-space";
import type { Type } from "../memory/types";
import { littleEndian } from "../memory/values";
import { ToolError } from "../support/errors";
import type { ThreadState } from "../targets/target";
import type { Capture } from "./capture";
import { claimIn, claimOf } from "./claims";
import { HEADER } from "./glibc";
import { frameHolding, isRuntime, type RootNames } from "./holders";
import type { ClassName } from "./labels";
import {
  type Contents,
  holdsNoPointer,
  isSameType,
  labelOfPointee,
  nodeOf,
  type Pointer,
  pointerAt,
  pointerIn,
} from "./pointers";

/** Of a thread's innermost frames in the program, those whose variables are compared with a register. */
const SEARCHED_FRAMES = 8;
/** A control block's vtable and its two counts. */
const CONTROL_WORDS = 2;
/** Each gives types to more blocks, and so may show more stale pointers. */
const MOST_MARKINGS = 12;
/** Of the further roots that point to typed blocks, those whose variables are looked up. A thread's cost an unwinding. */
const MOST_RIVALS = { global: 4096, thread: 256 };

/** Of the roots that share a group, those that are checked to have its type. */
const MOST_SAMPLED = 1024;

export interface Typing {
  readonly label?: string;
  readonly contents?: Contents;
  /** Its blocks are those of `std::vector`s. */
  readonly hasLength?: boolean;
  readonly isQueue?: boolean;
  /** What points to it: a variable, or a member of its parent. */
  readonly via?: string;
}

interface Subject {
  readonly capture: Capture;
  readonly hits: Hits;
  readonly names: RootNames;
  readonly debug: DebugProgram;
}

/** Debug information that is damaged or absent costs only a label. */
function unlessDamaged<Value>(find: () => Value): Value | undefined {
  try {
    return find();
  } catch (error) {
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}

function factsAt(debug: DebugProgram, address: bigint): ModuleFacts | undefined {
  const module = debug.session.moduleAt(address);
  return module && !isRuntime(module.name) ? debug.factsOf(module) : undefined;
}

function pointerOf(variable: Variable, address: bigint): Pointer | undefined {
  const object = variable.object();
  const offset = Number(address - object.address);
  const pointer =
    !object.contents && offset >= 0 && offset < object.type.size ? pointerIn(object.type, offset) : undefined;
  return pointer && { ...pointer, path: variable.name + pointer.path };
}

function inGlobal({ debug }: Subject, address: bigint): Pointer | undefined {
  const facts = factsAt(debug, address);
  const name = facts && debug.target.symbols.describe(address).symbol?.name;
  if (!facts || !name) return undefined;
  const machine = debug.machineFor(facts, undefined);
  return facts
    .get("variable", { name: name.replace(/\[abi:\w+\]|::h[0-9a-f]{16}$|\.\w+(\.\d+)?$/g, "") })
    .map((record) =>
      pointerOf(
        variableAt(record, facts, machine, (object) => object),
        address,
      ),
    )
    .find(Boolean);
}

/** A variable that is kept in a register, or saved by a callee, is known by its value. */
function inThread(
  { debug, capture, hits }: Subject,
  hit: number,
  thread: ThreadState,
  frames: readonly Frame[],
): Pointer | undefined {
  const address = hits.address(hit);
  const start = capture.kernel.block(hits.block(hit)).chunk + HEADER;
  const holding = frameHolding(frames, address)?.physical;
  const own = frames.flatMap((frame, index) =>
    frame.physical && factsAt(debug, frame.physical.instruction) ? { frame, index } : [],
  );
  for (const { frame, index } of own.filter(
    ({ frame }, rank) => frame.physical === holding || rank < SEARCHED_FRAMES,
  )) {
    for (const variable of debug.scope(thread, frames, index).variables()) {
      const pointer = unlessDamaged((): Pointer | undefined => {
        const object = variable.object();
        if (!object.contents) return frame.physical === holding ? pointerOf(variable, address) : undefined;
        const isIt = object.type.kind === "pointer" && littleEndian(object.read(0, object.type.size)) === start;
        return isIt ? { path: variable.name, target: object.type.target() } : undefined;
      });
      if (pointer) return { ...pointer, path: `${pointer.path} in ${frame.function} (thread ${thread.tid})` };
    }
  }
  return undefined;
}

/** The variables that hold these hits' pointers, where debug information has them. */
export async function variablesOf(
  subject: Subject,
  wanted: readonly number[],
): Promise<Map<number, Pointer | undefined>> {
  const { capture, hits, names, debug } = subject;
  const found = new Map<number, Pointer | undefined>();
  if (wanted.length === 0 || !capture.target.symbols.modules().some(({ base }) => factsAt(debug, base))) return found;
  const rootOf = (hit: number): Capture["roots"][number] | undefined => regionAt(capture.roots, hits.address(hit));
  const stacks = await names.stacksOf(wanted.flatMap((hit) => rootOf(hit)?.thread ?? []));
  await debug.settle(() =>
    fill(found, wanted, (hit) => {
      const { kind, thread } = rootOf(hit) ?? {};
      if (kind === "global") return inGlobal(subject, hits.address(hit));
      return thread && inThread(subject, hit, thread, stacks.get(thread.tid) ?? []);
    }),
  );
  return found;
}

/** Keeps what is finished, so that each round of `settle` does only the rest. */
function fill<Value>(
  done: Map<number, Value | undefined>,
  keys: Iterable<number>,
  find: (key: number) => Value | undefined,
  isReady = (_key: number): boolean => true,
): void {
  for (const key of keys) {
    try {
      if (!done.has(key) && isReady(key))
        done.set(
          key,
          unlessDamaged(() => find(key)),
        );
    } catch (error) {
      if (!(error instanceof NotLoaded)) throw error;
    }
  }
}

function typeOfClass({ debug }: Subject, table: bigint, { name, isShared }: ClassName): Type | undefined {
  const facts = factsAt(debug, table);
  const [id, other] = facts?.get("type", { name: `struct ::${name}` }) ?? [];
  const type = id === undefined || other !== undefined ? undefined : facts?.type(id);
  return type && isShared ? nodeOf(name, CONTROL_WORDS, type) : type;
}

type Typings = ReadonlyMap<number, Typing | undefined>;
type ClassOf = (group: Group) => ClassName | undefined;

const offsetOf = ({ slot }: Slot): number | undefined => (slot === ANY_SLOT ? undefined : 8 * slot);

function pointerFrom(typings: Typings, slot: Slot): Pointer | undefined {
  const contents = typings.get(slot.group)?.contents;
  return contents && pointerAt(contents, offsetOf(slot));
}

/** By group. Those in `mixed` get no type from a pointer. */
async function typeGroups(
  subject: Subject,
  groups: readonly Group[],
  variables: ReadonlyMap<number, Pointer | undefined>,
  classOf: ClassOf,
  mixed: ReadonlySet<number>,
): Promise<Typings> {
  const parents = new Set([
    ...groups.map(({ parent }) => parent),
    ...subject.capture.kernel.folds().map(({ group }) => group),
  ]);
  const typings = new Map<number, Typing | undefined>();
  function find(index: number): Typing | undefined {
    const group = groups[index];
    if (!group) return undefined;
    const { kind, parent = -1, slot, source, shape, isInterior } = group;
    const pointer =
      kind === "root"
        ? variables.get(source)
        : kind === "block"
          ? pointerFrom(typings, { group: parent, slot })
          : undefined;
    const known = isInterior || mixed.has(index) ? undefined : pointer;
    const [via, hasLength] = [pointer?.path, known?.hasLength];
    const named = classOf(group);
    if (named) {
      const type = parents.has(index) ? typeOfClass(subject, shape.table, named) : undefined;
      return { via, hasLength, contents: type && { type, isArray: known?.isToArray === true } };
    }
    const label = known && labelOfPointee(known, shape.size);
    if (!known || !label) return { via, hasLength, isQueue: pointer?.isToQueue };
    return { via, hasLength, label, contents: { type: known.target, isArray: label.endsWith("[]") } };
  }
  const isReady = (index: number): boolean =>
    groups[index]?.kind !== "block" || typings.has(groups[index].parent ?? -1);
  await subject.debug.settle(() => fill(typings, groups.keys(), find, isReady));
  return typings;
}

/** The slots by which blocks may have been reached, though their types have no pointer there. */
function staleSlots({ capture }: Subject, groups: readonly Group[], typings: Typings): Slot[] {
  const followed = groups.flatMap(({ kind, parent = -1, slot }) => (kind === "block" ? { group: parent, slot } : []));
  const unused = [...followed, ...capture.kernel.folds()].filter(({ group, slot }) => {
    if (typings.get(group)?.isQueue) return true;
    const contents = slot === ANY_SLOT ? undefined : typings.get(group)?.contents;
    return contents && unlessDamaged(() => holdsNoPointer(contents, 8 * slot, groups[group]?.shape.size ?? 0));
  });
  // Short strings in an array overwrite the low bytes of old pointers, which then point into any block.
  const garbled = groups.flatMap(({ kind, parent = -1, slot, isInterior }) =>
    kind === "block" && slot === ANY_SLOT && isInterior && typings.get(parent)?.contents
      ? { group: parent, slot: ANY_INTERIOR }
      : [],
  );
  return [...unused, ...garbled];
}

const spareSlots = (typings: Typings): Slot[] =>
  [...typings].flatMap(([group, typing]) => (typing?.hasLength ? { group, slot: SPARE_CAPACITY } : []));

/** A way into a group besides its first. */
interface Way {
  readonly into: number;
  pointer(): Pointer | undefined;
}

/** The heap kernel groups by size and slot, so a group may have taken in blocks of another type. */
function mixedGroups(ways: readonly Way[], typings: Typings): number[] {
  return ways.flatMap((way) => {
    const { label, contents } = typings.get(way.into) ?? {};
    if (!label || !contents) return [];
    const isAlike = unlessDamaged(() => {
      const pointer = way.pointer();
      return pointer && isSameType(pointer.target, contents.type);
    });
    return isAlike ? [] : way.into;
  });
}

/** Many pointers in a row share a holder, and so a group, though they may be a struct's members of several types. */
function sharedRoots(
  { capture: { kernel }, hits }: Subject,
  groups: readonly Group[],
  typings: Typings,
): Map<number, number> {
  const sources = new Set(groups.flatMap(({ kind, source }) => (kind === "root" ? source : [])));
  const further = kernel.hitsToStarts("followed").filter((hit) => !sources.has(hit));
  const stride = Math.ceil(further.length / MOST_SAMPLED);
  return new Map(
    further
      .filter((_, at) => at % stride === 0)
      .map((hit) => [hit, kernel.block(hits.block(hit)).group] as const)
      .filter(([, group]) => typings.get(group)?.label),
  );
}

/** The roots that point to a block which another pointer gave its label. */
function rivalHits({ capture, hits }: Subject, typings: Typings): number[] {
  const rivals = { global: [] as number[], thread: [] as number[] };
  for (const hit of capture.kernel.hitsToStarts("unfollowed")) {
    const root = regionAt(capture.roots, hits.address(hit));
    const kind = root?.thread ? "thread" : root?.kind === "global" ? "global" : undefined;
    if (!kind || rivals[kind].length >= MOST_RIVALS[kind]) continue;
    if (typings.get(capture.kernel.block(hits.block(hit)).group)?.label) rivals[kind].push(hit);
  }
  return [...rivals.global, ...rivals.thread];
}

/** What every typed pointer to a block's start says of it. */
async function claimsOf(
  subject: Subject,
  groups: readonly Group[],
  typings: Typings,
  variables: ReadonlyMap<number, Pointer | undefined>,
): Promise<(readonly [Claimant, Claim])[]> {
  const hasTypes = typings.values().some((typing) => typing?.contents);
  const slots = hasTypes ? await subject.capture.kernel.usedSlots() : [];
  const claimants: Claimant[] = [
    ...variables.keys().map((hit) => ({ hit })),
    ...groups.flatMap(({ kind }, group) => (kind === "root" ? { group } : [])),
    ...slots.filter(({ group }) => typings.get(group)?.contents),
  ];
  function find(by: Claimant | undefined): Claim | undefined {
    if (!by || "hit" in by) return by && claimOf(variables.get(by.hit));
    if (!("slot" in by)) return claimOf(variables.get(groups[by.group]?.source ?? -1));
    const contents = typings.get(by.group)?.contents;
    return contents && claimIn(contents, offsetOf(by));
  }
  const claims = new Map<number, Claim | undefined>();
  await subject.debug.settle(() => fill(claims, claimants.keys(), (index) => find(claimants[index])));
  return claimants.flatMap((by, index) => {
    const claim = claims.get(index);
    return claim ? [[by, claim] as const] : [];
  });
}

/**
 * Types the groups that marking gave. Marking knows no types, so it may have come to a block by a stale or dangling
 * pointer, and from there to half a list. It is then done again, with such pointers last. `prepare` sees each
 * marking first.
 */
export async function typeHeap(
  subject: Subject,
  marked: readonly Group[],
  prepare: (groups: readonly Group[]) => Promise<ClassOf>,
): Promise<{ groups: readonly Group[]; typings: Typings }> {
  const { capture, debug } = subject;
  const variables = new Map<number, Pointer | undefined>();
  async function lookUp(hits: readonly number[]): Promise<void> {
    const wanted = hits.filter((hit) => !variables.has(hit));
    for (const [hit, pointer] of await variablesOf(subject, wanted)) variables.set(hit, pointer);
  }
  for (let [groups, marking] = [marked, 1]; ; marking++) {
    const classOf = await prepare(groups);
    await lookUp(groups.flatMap(({ kind, source }) => (kind === "root" ? source : [])));
    const assumed = await typeGroups(subject, groups, variables, classOf, new Set());
    const shared = sharedRoots(subject, groups, assumed);
    await lookUp([...shared.keys()]);
    const ways: Way[] = [
      ...capture.kernel.folds().map((fold) => ({ into: fold.into, pointer: () => pointerFrom(assumed, fold) })),
      ...Array.from(shared, ([hit, into]) => ({ into, pointer: () => variables.get(hit) })),
    ];
    const mixed = new Set(await debug.settle(() => mixedGroups(ways, assumed)));
    const typings = mixed.size > 0 ? await typeGroups(subject, groups, variables, classOf, mixed) : assumed;
    async function checkClaims(): Promise<Group[] | undefined> {
      await lookUp(rivalHits(subject, typings));
      return capture.kernel.checkClaims(await claimsOf(subject, groups, typings, variables));
    }
    // Spare capacity and dangling pointers are first, since they give wrong types, by which true pointers would seem stale.
    const again =
      marking < MOST_MARKINGS &&
      ((await capture.kernel.markAgain(spareSlots(assumed))) ??
        (await checkClaims()) ??
        (await capture.kernel.markAgain(await debug.settle(() => staleSlots(subject, groups, assumed)))));
    if (!again) return { groups, typings };
    groups = again;
  }
}
