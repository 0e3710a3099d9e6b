// Processes, by each structure that the kernel keeps them in.

import type { TypedObject } from "../memory/object";
import type { Pause } from "../support/pacing";
import { LAST_MARKER, listEntries } from "./containers";
import {
  type Change,
  CrossView,
  capturingProcess,
  changeByOrder,
  neighbours,
  type Sighting,
  unlessStale,
  wasTakenOff,
} from "./cross-view";
import type { LinuxKernel, OnGap } from "./kernel";
import { orGap } from "./kernel";
import { EXIT_DEAD, forEachThread, pidTable, stateMember, taskList, timekeeper } from "./tasks";

// Macros of linux/sched.h, which BTF does not carry.
const TASK_NEW = 0x800;
const PF_EXITING = 0x4;
/** The clock is read in whole seconds, and as of the last tick. */
const CLOCK_SLACK_SECONDS = 2n;

const [TASK_LIST, PID_TABLE, CHILDREN] = ["task list", "pid table", "lists of children"];

/** A child hangs from the thread that forked it. */
function* childrenOf(task: TypedObject, onGap: OnGap): Generator<TypedObject> {
  for (const thread of forEachThread(task, onGap)) {
    yield* listEntries(thread.member("children"), "task_struct", "sibling", onGap);
  }
}

/** `copy_process` and `release_task` change the structures one after another. A zombie is still in all of them. */
const isInPassage = (task: TypedObject): boolean =>
  task.number("exit_state") === EXIT_DEAD || task.number(stateMember(task)) === TASK_NEW;

/** Whether a task that was copied after its release is no process any more. */
const isFreed = (task: TypedObject): boolean =>
  unlessStale(
    () =>
      task.integer("group_leader") !== task.address ||
      task.number("usage") <= 0 ||
      !task.follow("signal") ||
      !neighbours(task.member("thread_node")).having.length,
  ) ?? true;

/** Whether any part of a process shows its end. Hiding one leaves these alone, since it could not run without them. */
function hasEnded(task: TypedObject): boolean {
  if (isFreed(task)) return true;
  const ended = unlessStale(() => {
    const pid = task.follow("thread_pid");
    return (
      task.follow("signal")?.number("live") === 0 ||
      ((task.number("flags") & PF_EXITING) !== 0 && task.follow("signal")?.number("nr_threads") === 1) ||
      task.follow("mm")?.number("mm_users") === 0 ||
      task.follow("files")?.number("count") === 0 ||
      (pid !== undefined &&
        (pid.number("count") <= 0 || pid.member("numbers").item(0).number("nr") !== task.number("pid")))
    );
  });
  return ended ?? true;
}

/** The processes in the pid table whose tasks are not among `listed`. */
export function* unlistedProcesses(
  kernel: LinuxKernel,
  listed: ReadonlySet<bigint>,
  onGap: OnGap,
): Generator<TypedObject> {
  const tasks = orGap("The pid table", onGap, () => [...pidTable(kernel, onGap)]) ?? [];
  for (const task of tasks) {
    if (task && !listed.has(task.address) && !hasEnded(task) && !isInPassage(task)) yield task;
  }
}

const startOf = (task: TypedObject): bigint => task.integer("start_time");

/** The kernel's monotonic clock, as it stood when its page was copied. */
const clockOf = (kernel: LinuxKernel): bigint =>
  (timekeeper(kernel).integer("ktime_sec") + CLOCK_SLACK_SECONDS) * 1_000_000_000n;

/** The address of the slot for a pid, or of the last one on the way to it. */
function pidSlot(kernel: LinuxKernel, pid: number): bigint {
  let slot = kernel.global("init_pid_ns", "pid_namespace").member("idr.idr_rt.xa_head");
  for (let shift = Infinity; (slot.integer() & 3n) === 2n && slot.integer() > LAST_MARKER; ) {
    const node = kernel.object("xa_node", slot.integer() - 2n);
    if (node.number("shift") >= shift) break;
    shift = node.number("shift");
    slot = node.member("slots").item(Math.floor(pid / 2 ** shift) % node.member("slots").length);
  }
  return slot.address;
}

/** The task list is in order of start, so even a broken one lacks a process if two linked ones enclose its start. */
function enclosedStarts(listed: readonly TypedObject[]): (start: bigint) => boolean {
  const spans = listed.flatMap((task, index) => {
    const next = listed[index + 1];
    const isLinked = next && unlessStale(() => task.integer("tasks.next") === next.member("tasks").address);
    return isLinked && !isFreed(task) && !isFreed(next) ? [{ from: startOf(task), to: startOf(next) }] : [];
  });
  return (start) => spans.some(({ from, to }) => from < start && start < to);
}

interface Capture {
  /** What started later, in monotonic time, started during the capture. */
  readonly began: bigint;
  readonly isSmeared: boolean;
}

function changeOf(
  kernel: LinuxKernel,
  { object: task, foundIn, missingFrom }: Sighting,
  capture: Capture,
): Change | undefined {
  if (isFreed(task)) return "went";
  if (startOf(task) > capture.began) return "came";
  if (hasEnded(task)) return "went";
  const links = [task.member("tasks"), task.member("sibling")];
  if (links.some(wasTakenOff)) return undefined;
  // An exit takes a process out of every structure, so one absence alone needs some other sign of a live capture.
  if (!capture.isSmeared && missingFrom.length < 2) return undefined;
  const parts = ["signal", "thread_pid", "mm", "files"].flatMap((member) => task.follow(member)?.address ?? []);
  const [having, lacking] = [[task.address, ...parts], [] as bigint[]];
  const [onList, amongChildren] = links.map(neighbours);
  for (const [view, sides] of [
    [TASK_LIST, onList],
    [CHILDREN, amongChildren],
  ] as const) {
    if (missingFrom.includes(view)) lacking.push(...(sides?.lacking ?? []));
    else if (foundIn.includes(view)) having.push(...(sides?.having ?? []));
  }
  const slot = pidSlot(kernel, task.number("tgid"));
  if (missingFrom.includes(PID_TABLE)) lacking.push(slot);
  else if (foundIn.includes(PID_TABLE)) having.push(slot);
  return changeByOrder(kernel, having, lacking);
}

/**
 * The newest entries of a list come and go while LiME or AVML runs, so its end seldom closes. That leaves nothing out if
 * the pid table is whole, and the list still has every process that was there before the capture and has not ended.
 */
function viewsBrokenByCapture(kernel: LinuxKernel, views: CrossView): string[] {
  const taker = views.isBroken && views.isWhole(PID_TABLE) ? capturingProcess(kernel) : undefined;
  if (!taker) return [];
  const isLasting = ({ object: task }: Sighting): boolean =>
    !hasEnded(task) && (unlessStale(() => !isInPassage(task) && startOf(task) <= startOf(taker)) ?? true);
  const lasting = [...views.sightings().filter(isLasting)];
  return [TASK_LIST, CHILDREN].filter((view) => lasting.every(({ foundIn }) => foundIn.includes(view)));
}

export async function* taskSightings(kernel: LinuxKernel, onGap: OnGap, pause: Pause): AsyncGenerator<Sighting> {
  const views = new CrossView(pause);
  const idle = kernel.global("init_task", "task_struct");
  const addChildren = (task: TypedObject): Promise<void> => views.walk(CHILDREN, (onGap) => childrenOf(task, onGap));
  await views.walk(TASK_LIST, (onGap) => taskList(kernel, onGap));
  const listed = Array.from(views.sightings(), ({ object }) => object);
  const isEnclosed = views.isBroken ? enclosedStarts(listed) : undefined;
  await views.walk(PID_TABLE, (onGap) => pidTable(kernel, onGap));
  await addChildren(idle);
  for (const { object } of views.sightings()) if (!isFreed(object)) await addChildren(object);

  for (const gap of views.gapsOutside(viewsBrokenByCapture(kernel, views))) onGap(gap);

  let capture: Capture | undefined;
  const describeCapture = (): Capture => {
    const [taker, clock] = [capturingProcess(kernel), clockOf(kernel)];
    const hasLateStart = listed.some((task) => !isFreed(task) && startOf(task) > clock);
    // A table that was copied early lacks the newest process.
    const newest = views.sightings().find(({ object }) => object === listed.at(-1));
    const isSmeared =
      taker !== undefined || hasLateStart || views.isBroken || !!newest?.missingFrom.includes(PID_TABLE);
    return { began: taker ? startOf(taker) : clock, isSmeared };
  };
  const judged = (seen: Sighting): Sighting => {
    const { object: task, foundIn } = seen;
    const isOffBrokenList = isEnclosed && !foundIn.includes(TASK_LIST) && !isFreed(task) && isEnclosed(startOf(task));
    const sighting = isOffBrokenList ? { ...seen, missingFrom: [TASK_LIST, ...seen.missingFrom] } : seen;
    const { missingFrom } = sighting;
    if (missingFrom.length === 0) return sighting;
    if (unlessStale(() => isInPassage(task))) return { ...sighting, missingFrom: [] };
    capture ??= describeCapture();
    // An orphan moves to another parent's list, and the two may be copied on either side of the move.
    const mayHaveMoved = capture.isSmeared && missingFrom.join() === CHILDREN && !wasTakenOff(task.member("sibling"));
    const change = changeOf(kernel, sighting, capture) ?? (mayHaveMoved ? "moved" : undefined);
    return change ? { ...sighting, missingFrom: [], change } : sighting;
  };
  for (const sighting of views.sightings()) {
    yield orGap("A task's state", onGap, () => judged(sighting)) ?? sighting;
    await pause();
  }
}
