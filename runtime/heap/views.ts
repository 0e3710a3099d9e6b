// The answers of the heap tool.
import { ANY_SLOT, type Block, MAX_FINDINGS } from "../../native/heap/heap";
import { type Call, toHex } from "../contract";
import type { HaltContext } from "../debugger/client/halt";
import { regionAt } from "../memory/address-space";
import { invalidArgument, quoted } from "../support/errors";
import { PeModule } from "../symbols/pe-module";
import { otherAllocators } from "./allocators";
import { blockAt, type Capture, type Process } from "./capture";
import { Census, type CensusContext, type NamedGroup, singular } from "./census";
import { findGlibc, HEADER } from "./glibc";
import { holdAndCapture } from "./hold";
import { accountFor, describeResident, FREE_STATES, type Resident, sizeText, sumOf } from "./resident";
import { loadSnapshot, type Snapshot, saveSnapshot, type Tally } from "./snapshots";

export interface HeapQuestion {
  readonly view: "usage" | "leaks" | "damage";
  readonly since?: string;
  readonly address?: bigint;
}

interface Row {
  readonly label: string;
  readonly count: number;
  readonly bytes: number;
  readonly address?: bigint;
  readonly leak?: "direct" | "indirect" | "possible";
  readonly held_by?: string;
  readonly block_before?: bigint;
}

interface Answer {
  readonly summary: string;
  readonly rows: readonly Row[];
  readonly leaked_blocks?: number;
  readonly leaked_bytes?: number;
  readonly resident?: Resident;
  readonly state?: "used" | "free" | "allocator" | "unknown" | "outside";
  readonly referrers?: readonly string[];
  readonly snapshot_id?: string;
}

export interface HeapReport extends Answer {
  readonly allocator: string;
  readonly not_examined?: readonly string[];
  readonly used_blocks?: number;
  readonly used_bytes?: number;
  readonly free_bytes?: number;
  readonly overhead_bytes?: number;
  readonly held_ms?: number;
}

const SHOWN_REFERRERS = 8;
/** More than the zeroed variables of an ordinary program. */
const NOTABLE_BYTES = 1 << 20;
const SIGNAL_STACK = "perhaps the kernel, as a signal stack (sigaltstack)";
const counted = (count: number, noun: string): string => `${count} ${noun}${Math.abs(count) === 1 ? "" : "s"}`;
const sum = (items: readonly Pick<Row, "count" | "bytes">[], field: "count" | "bytes"): number =>
  items.reduce((total, item) => total + item[field], 0);
const leakOf = ({ kind }: NamedGroup): Tally["leak"] => (kind === "direct" || kind === "indirect" ? kind : undefined);

/** A tally, and the group that best stands for it. */
interface Entry extends Tally {
  readonly group?: NamedGroup;
}

/** Joins entries by their key. The largest of each gives its name and its group. */
function merged(entries: readonly Entry[], keyOf: (entry: Entry) => string): Entry[] {
  return Array.from(Map.groupBy(entries, keyOf).values(), (parts) => {
    const largest = parts.reduce((most, part) => (part.bytes > most.bytes ? part : most));
    return { ...largest, count: sum(parts, "count"), bytes: sum(parts, "bytes") };
  });
}

const byHolder = ({ kind, holder, leak }: Tally): string => `${kind}\n${holder}\n${leak}`;

function entriesOf(census: Census): Entry[] {
  const entries = census.groups
    .filter(({ count }) => count > 0)
    .map((group): Entry => {
      const { kindName: kind, label, holder, count, bytes } = group;
      return { kind, label, holder, count, bytes, leak: leakOf(group), group: census.firstOfKind(group) };
    });
  return merged(entries, byHolder);
}

function differences(now: readonly Entry[], before: readonly Tally[]): Entry[] {
  const earlier = new Map(before.map((tally) => [byHolder(tally), tally]));
  const changed = now.map((entry) => {
    const { count = 0, bytes = 0 } = earlier.get(byHolder(entry)) ?? {};
    earlier.delete(byHolder(entry));
    return { ...entry, count: entry.count - count, bytes: entry.bytes - bytes };
  });
  return [...changed, ...earlier.values().map((tally) => ({ ...tally, count: -tally.count, bytes: -tally.bytes }))];
}

async function rowsOf(
  census: Census,
  entries: readonly Entry[],
  isOfLeaks: boolean,
  isCertain: boolean,
): Promise<Row[]> {
  const chosen = isOfLeaks
    ? merged(
        entries.filter(({ leak }) => leak),
        ({ kind, leak }) => `${kind}\n${leak}`,
      )
    : merged(entries, ({ kind }) => kind);
  const rows: Row[] = [];
  for (const { label, count, bytes, leak, group } of chosen.sort((a, b) => b.bytes - a.bytes || b.count - a.count)) {
    if (count === 0 && bytes === 0) continue;
    const address = group && census.capture.kernel.block(group.sample).chunk + HEADER;
    const unreached = isCertain ? "nothing (see view leaks)" : "nothing that could be read";
    if (count > 0 && census.mayBeSignalStacks(group, count)) {
      rows.push({ label, count, bytes, address, held_by: SIGNAL_STACK, leak: isOfLeaks ? "possible" : undefined });
      continue;
    }
    const held_by = group && (leak && !isOfLeaks ? unreached : await census.heldBy(group));
    rows.push({ label, count, bytes, address, held_by, leak: isOfLeaks ? (isCertain ? leak : "possible") : undefined });
  }
  return rows;
}

const describeRow = ({ label, count, bytes, held_by }: Row): string =>
  `${label} (${counted(count, "block")}, ${sizeText(bytes)})${held_by ? `, held by ${held_by}` : ""}`;

/** The same for a process and its cores, and different for its children and its next run. */
const processOf = ({ target, glibc }: Capture): string =>
  `${target.kind === "live" ? target.pid : target.facts().pid} ${toHex(glibc.state.start)}`;

function describeGrowth(before: Snapshot, now: Snapshot, [first]: readonly Row[]): string {
  const signed = (value: number, text: string): string => (value >= 0 ? `+${text}` : text);
  const size = (field: "usedBytes" | "freeBytes" | "otherBytes"): string =>
    signed(now[field] - before[field], sizeText(now[field] - before[field]));
  const blocks = now.usedBlocks - before.usedBlocks;
  const most = first && first.bytes > 0 ? `What grew most: ${describeRow(first)}.` : "No kind of block grew.";
  return `Since the snapshot: ${size("usedBytes")} in use (${signed(blocks, counted(blocks, "block"))}), ${size("freeBytes")} free, ${size("otherBytes")} outside malloc. ${most}`;
}

function describeLeaks(rows: readonly Row[], isNew: boolean, isJudged: boolean): string {
  const [first] = rows;
  const when = isNew ? " since the snapshot" : "";
  if (!first || first.count <= 0)
    return isJudged
      ? `No block of glibc's malloc has leaked${when}.`
      : "No leak was found, but not every block could be judged.";
  const direct = rows.filter(({ leak }) => leak === "direct");
  const total = (some: readonly Row[]): string =>
    `${counted(sum(some, "count"), "block")} (${sizeText(sum(some, "bytes"))})`;
  const { sure = [], possible = [] } = Object.groupBy(rows, ({ leak }) => (leak === "possible" ? leak : "sure"));
  if (!sure[0]) return `${total(rows)} may have leaked${when}: no pointer was found in what could be read.`;
  const more = possible.length > 0 ? ` Another ${total(possible)} may have.` : "";
  return `${total(sure)} leaked${when}, ${sum(direct, "count")} directly. Most: ${describeRow(direct[0] ?? sure[0])}.${more}`;
}

async function tally(
  census: Census,
  view: HeapQuestion["view"],
  before: Snapshot | undefined,
  others: readonly string[],
  call: Call,
): Promise<Answer> {
  const { capture, unsettled } = census;
  const { target, totals } = capture;
  const { resident, protectedBytes } = await accountFor(target, capture);
  const hidden = protectedBytes > 0 ? [`${protectedBytes} bytes are protected against reading`] : [];
  const blindSpots = [...census.blindSpots, ...hidden];
  const entries = entriesOf(census);
  const now: Snapshot = {
    process: processOf(capture),
    hasOnlyLeaks: view === "leaks",
    isExact: capture.gaps.length === 0 && unsettled.length === 0 && !census.hasLostTypes,
    usedBlocks: totals.of.used.count,
    usedBytes: totals.usableBytes,
    freeBytes: sumOf(totals, FREE_STATES, "bytes"),
    otherBytes: resident.other,
    tallies: entries.map(({ group: _, ...rest }) => rest),
  };
  if (before && !before.isExact) call.markPartial("The snapshot was partial, so the differences may be wrong.");
  const rows = await rowsOf(
    census,
    before ? differences(entries, before.tallies) : entries,
    view === "leaks",
    blindSpots.length === 0,
  );
  const snapshot_id = saveSnapshot(now, call);
  if (view === "leaks") {
    for (const why of unsettled) if (!capture.gaps.some((gap) => gap.startsWith(why))) call.markPartial(`${why}.`);
    if (unsettled.length > 0) call.markPartial("The blocks concerned are not judged, so leaks may be missing.");
    if (rows.length > 0) for (const why of blindSpots) call.markPartial(`${why}. These blocks may yet be in use.`);
    if (rows.length > 0) for (const caveat of capture.caveats) call.warn(caveat);
    const leaked = entries.filter(({ leak }) => leak);
    // An allocator that is linked into a stripped program has no name to be known by.
    const isMostlyOutside = resident.other > Math.max(NOTABLE_BYTES, resident.blocks + resident.free);
    const rest = isMostlyOutside
      ? ` More memory (${sizeText(resident.other)}) lies outside glibc's malloc, perhaps in another allocator, and was not checked for leaks.`
      : "";
    const summary = describeLeaks(rows, before !== undefined, unsettled.length === 0) + rest;
    return { summary, rows, snapshot_id, leaked_blocks: sum(leaked, "count"), leaked_bytes: sum(leaked, "bytes") };
  }
  if (before) return { summary: describeGrowth(before, now, rows), rows, snapshot_id };
  const most = rows[0] ? ` Most of the heap in use: ${describeRow(rows[0])}.` : "";
  return { summary: describeResident(resident, target.kind === "live", others) + most, resident, rows, snapshot_id };
}

function damageOf({ damage, gaps }: Capture, call: Call): Answer {
  if (damage.length >= MAX_FINDINGS) call.markPartial(`Only the first ${MAX_FINDINGS} bad headers are listed.`);
  const rows = damage.map(({ what, address, size, before }) => ({
    label: what,
    count: 1,
    bytes: size,
    address,
    block_before: before,
  }));
  const doubt =
    gaps.length > 0 ? " This may be no more than the work of a malloc in progress, or of missing pages." : "";
  const sound =
    gaps.length > 0
      ? "No damage was found in what could be checked."
      : "Every chunk header and free list of glibc's malloc is sound. Writes inside a block leave no trace.";
  return { summary: damage[0] ? `${damage[0].what}.${doubt}` : sound, rows };
}

const FREE_PLACES: Partial<Record<Block["state"], string>> = {
  cached: "in a thread's cache",
  fast: "in a fast bin",
  binned: "perhaps joined with its neighbours",
  free: "on no free list",
  top: "at the top of the heap, freed or never handed out",
};

async function describeAddress(census: Census, pointer: bigint, call: Call): Promise<Answer> {
  const { capture, groups } = census;
  const address = capture.target.arch.untagged?.(pointer) ?? pointer;
  const block = blockAt(capture, address);
  if (!block) {
    const region = regionAt(capture.target.space.regions(), address);
    const where = region
      ? `it lies in ${region.path || "other memory"}`
      : "nothing is mapped there, as when a large block has been freed";
    return { summary: `${toHex(address)} is in no block of glibc's malloc: ${where}.`, state: "outside", rows: [] };
  }
  const start = block.chunk + HEADER;
  const place = `${toHex(address)} is ${address === start ? "the start of" : address < start ? "in the header of" : `${address - start} bytes into`}`;
  if (block.state === "unknown") {
    call.markPartial("The chunk headers there could not be followed; see view damage.");
    return {
      summary: `${toHex(address)} is in a part of the heap that is damaged, or is not malloc's.`,
      state: "unknown",
      rows: [],
    };
  }
  if (block.state === "overhead")
    return { summary: `${place} one of malloc's own tables.`, state: "allocator", rows: [] };
  const roots = await census.rootsOf(block, SHOWN_REFERRERS);
  const blocks = capture.kernel.referrers(block, SHOWN_REFERRERS);
  const inBlocks = blocks.first.map(
    ({ block: from, slot }) =>
      `${census.placeIn(from.group, slot)} ${slot === ANY_SLOT ? "at" : "of"} ${toHex(from.chunk + HEADER)}`,
  );
  const more = roots.total + blocks.total - roots.names.length - inBlocks.length;
  const referrers = [...new Set(roots.names), ...inBlocks, ...(more > 0 ? [`and ${more} more`] : [])];
  const row = { count: 1, bytes: block.size, address: start };
  if (block.state !== "used") {
    const summary = `${place} a free block of ${block.size} bytes, ${FREE_PLACES[block.state]}.`;
    return { summary, state: "free", referrers, rows: [{ label: "free", ...row }] };
  }
  const group = groups[block.group];
  const isStack = census.mayBeSignalStacks(group, group?.count ?? 0);
  const held_by = isStack ? SIGNAL_STACK : await census.chainTo(block);
  const found = group && leakOf(group);
  const leak = found && (isStack || census.blindSpots.length > 0) ? "possible" : found;
  if (leak) for (const caveat of capture.caveats) call.warn(caveat);
  const doubts = leak ? census.blindSpots : held_by ? [] : census.unsettled;
  for (const why of doubts) call.markPartial(`${why}.`);
  const fate = held_by
    ? `held by ${held_by}`
    : doubts.length > 0
      ? "to which no chain from a root was found"
      : "which has leaked";
  const summary = `${place} a block in use (${singular(group)}), ${fate}.`;
  return { summary, state: "used", referrers, rows: [{ label: group?.label ?? "block", ...row, held_by, leak }] };
}

async function unexamined(target: Process, others: readonly string[], call: Call): Promise<HeapReport> {
  const [allocator = "unknown"] = others;
  const what =
    others.length > 0
      ? `The program allocates from ${others.join(" and ")}, which is not examined`
      : "No heap of 64-bit glibc was found, so nothing is examined";
  call.markPartial(`${what}: nothing is known of its blocks, leaks or damage. maps shows which regions grow.`);
  const { resident } = await accountFor(target);
  const summary = `${what}. ${describeResident(resident, target.kind === "live", others)}`;
  return { summary, allocator, not_examined: others.length > 0 ? others : undefined, resident, rows: [] };
}

export async function examineHeap(
  target: Process,
  { view, since, address }: HeapQuestion,
  context: HaltContext & CensusContext,
): Promise<HeapReport> {
  const { call } = context;
  if (view === "damage" && (since !== undefined || address !== undefined))
    throw invalidArgument("View damage takes neither since nor address", "Leave out one of them");
  const before = since === undefined ? undefined : loadSnapshot(since);
  if (before?.hasOnlyLeaks && view !== "leaks")
    throw invalidArgument(
      "That snapshot is of view leaks, and has no other blocks",
      "Give view leaks, or the snapshot_id of view usage",
    );
  // A process whose heap cannot be read is not stopped.
  const glibc = target.symbols.modules().some((module) => module instanceof PeModule) ? undefined : findGlibc(target);
  const isUsed =
    Boolean(glibc?.mapped?.count) || Boolean(glibc?.arenas.some(({ areas, damage }) => areas.length > 0 || damage));
  const others = otherAllocators(target, !isUsed);
  if (glibc?.hasOtherCopy) others.push("the malloc of another copy of glibc");
  if (!glibc || (!isUsed && others.length > 0)) return unexamined(target, others, call);
  const wants = { wantsRoots: view !== "damage", needsRegisters: view === "leaks" || address !== undefined };
  const { capture: captured, heldMs } = await holdAndCapture(target, wants, context);
  using capture = captured;
  if (!capture) return unexamined(target, others, call);
  if (before && before.process !== processOf(capture))
    throw invalidArgument(
      `The snapshot ${quoted(since ?? "")} is of another process`,
      "Call heap on this one without since, and give that snapshot_id next time",
    );
  for (const gap of capture.gaps) call.markPartial(gap);
  if (others.length > 0) call.markPartial(`Not examined, and counted as other memory: ${others.join(" and ")}.`);
  if (view === "usage" && capture.damage.length > 0 && capture.gaps.length === 0)
    call.markPartial("The heap is damaged, so the counts may be wrong; see view damage.");
  using census =
    view === "damage" ? undefined : await Census.take(capture, view === "leaks" && address === undefined, context);
  const answer = !census
    ? damageOf(capture, call)
    : address === undefined
      ? await tally(census, view, before, others, call)
      : await describeAddress(census, address, call);
  // Names are read from the process after it has been let go.
  if (census) capture.target.verify();
  const { totals } = capture;
  const { summary, ...rest } = answer;
  return {
    summary,
    allocator: "glibc",
    not_examined: others.length > 0 ? others : undefined,
    used_blocks: totals.of.used.count,
    used_bytes: totals.usableBytes,
    free_bytes: sumOf(totals, FREE_STATES, "bytes"),
    overhead_bytes: sumOf(totals, ["used", "overhead"], "bytes") - totals.usableBytes,
    held_ms: target.kind === "live" ? Math.ceil(heldMs) : undefined,
    ...rest,
  };
}
