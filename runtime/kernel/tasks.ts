// Processes and threads, each a `task_struct`.

import type { TypedObject } from "../memory/object";
import { listEntries, xarrayEntries } from "./containers";
import type { LinuxKernel, OnGap } from "./kernel";
import { orGap } from "./kernel";

const PF_KTHREAD = 0x0020_0000n;

/** The leader of each thread group on the task list. As in /proc, the idle task is not among them. */
export function taskList(kernel: LinuxKernel, onGap: OnGap): Generator<TypedObject> {
  return listEntries(kernel.global("init_task", "task_struct").member("tasks"), "task_struct", "tasks", onGap);
}

/** Only a thread group's leader is attached to its pid as PIDTYPE_TGID. */
export function* pidTable(kernel: LinuxKernel, onGap: OnGap): Generator<TypedObject | undefined> {
  const type = Number(kernel.constant("PIDTYPE_TGID") ?? 1n);
  const link = kernel.object("task_struct", 0n).member("pid_links").item(type).address;
  const root = kernel.global("init_pid_ns", "pid_namespace").member("idr.idr_rt");
  for (const { address } of xarrayEntries(kernel, root, onGap)) {
    const first = kernel.object("pid", address).member("tasks").item(type).integer("first");
    yield first === 0n ? undefined : kernel.object("task_struct", BigInt.asUintN(64, first - link));
  }
}

/** A macro of linux/sched.h, which BTF does not carry. */
export const EXIT_DEAD = 0x10;

export const stateMember = (task: TypedObject): string => (task.has("__state") ? "__state" : "state");

/** The process that takes a capture was so when it copied its own task. */
export const isOnCpu = (task: TypedObject): boolean =>
  !isKernelThread(task) && (task.has("on_cpu") ? task.number("on_cpu") !== 0 : task.number(stateMember(task)) === 0);

/** The rest of a broken task list, by the pid table. Undefined unless that is whole, and the break is at the newest end. */
function pastTheBreak(kernel: LinuxKernel, listed: readonly TypedObject[]): TypedObject[] | undefined {
  let isWhole = true;
  const onGap: OnGap = () => {
    isWhole = false;
  };
  const addresses = new Set(listed.map(({ address }) => address));
  const startOf = (task: TypedObject): bigint => task.integer("start_time");
  return orGap("The pid table", onGap, () => {
    const tasks = [...pidTable(kernel, onGap)].flatMap((task) => task ?? []);
    const rest = tasks.filter((task) => !addresses.has(task.address) && task.number("exit_state") !== EXIT_DEAD);
    const taker = rest.length > 0 ? listed.findLast(isOnCpu) : undefined;
    const cameLater = (task: TypedObject): boolean => taker !== undefined && startOf(task) > startOf(taker);
    return isWhole && tasks.length > 0 && rest.every(cameLater) ? rest : undefined;
  });
}

/**
 * The task list. LiME and AVML copy its head and its newest task at different times, so its end seldom closes. That is
 * no gap if the pid table, from which /proc lists processes, has only such others as started during the capture.
 */
export function* forEachProcess(kernel: LinuxKernel, onGap: OnGap): Generator<TypedObject> {
  const listed: TypedObject[] = [];
  let rest: TypedObject[] | undefined;
  const onBreak: OnGap = (gap) => {
    rest = pastTheBreak(kernel, listed);
    if (!rest) onGap(gap);
  };
  for (const task of taskList(kernel, onBreak)) {
    if (rest) break;
    listed.push(task);
    yield task;
  }
  yield* rest ?? [];
}

/** Every thread of a process, the leader first, even if it has exited. */
export function forEachThread(task: TypedObject, onGap: OnGap): Iterable<TypedObject> {
  const signal = task.follow("signal");
  if (signal) return listEntries(signal.member("thread_head"), "task_struct", "thread_node", onGap);
  onGap(`The threads of pid ${task.number("tgid")} cannot be listed, since its signal_struct is gone.`);
  return [task];
}

/** The process with this pid: on the task list, or else in the pid table, where one that was unlinked remains. */
export function findTask(kernel: LinuxKernel, pid: number, onGap: OnGap = () => {}): TypedObject | undefined {
  const gaps: string[] = [];
  const note: OnGap = (gap) => gaps.length < 2 && gaps.push(gap);
  const hasPid = (task: TypedObject): boolean => orGap("A task", note, () => task.number("tgid")) === pid;
  for (const task of forEachProcess(kernel, note)) if (hasPid(task)) return task;
  const table = kernel.global("init_pid_ns", "pid_namespace").member("idr.idr_rt");
  for (const { index, address } of xarrayEntries(kernel, table, note)) {
    if (index !== pid) continue;
    const link = orGap(`Pid ${pid}`, note, () => kernel.object("pid", address).member("tasks").item(0).follow("first"));
    const task = link?.containerOf("task_struct", "pid_links");
    if (task && hasPid(task)) return task;
  }
  for (const gap of gaps) onGap(gap);
  return undefined;
}

export const isKernelThread = (task: TypedObject): boolean => (task.integer("flags") & PF_KTHREAD) !== 0n;

/** A process's `mm_struct`. A leader that has exited has dropped its own, and a kernel thread only borrows one. */
export function memoryOf(task: TypedObject, onGap: OnGap): TypedObject | undefined {
  if (isKernelThread(task)) return undefined;
  const own = task.follow("mm");
  if (own) return own;
  for (const thread of forEachThread(task, onGap)) {
    const shared = thread.follow("mm");
    if (shared) return shared;
  }
  return undefined;
}

const STATE_LETTERS = "RSDTtXZP";
const TASK_REPORT = 0x7f;
const TASK_IDLE = 0x402;
/** TASK_RTLOCK_WAIT and TASK_FROZEN, both reported as uninterruptible. */
const TASK_HELD = 0x1000 | 0x8000;

/** The letter that /proc/pid/stat shows (`task_state_index`). */
export function taskState(task: TypedObject): string {
  const state = task.number(task.has("__state") ? "__state" : "state");
  if ((state & TASK_IDLE) === TASK_IDLE) return "I";
  if (state & TASK_HELD) return "D";
  return STATE_LETTERS.charAt(32 - Math.clz32((state | task.number("exit_state")) & TASK_REPORT));
}

export function timekeeper(kernel: LinuxKernel): TypedObject {
  // Before `struct tk_data`, the type of tk_core has no name, but the kernel keeps a copy beside it.
  if (!kernel.hasType("tk_data")) return kernel.global("shadow_timekeeper", "timekeeper");
  // With auxiliary clocks there is an array of them, the core one first.
  const name = kernel.symbols.named("timekeeper_data").length > 0 ? "timekeeper_data" : "tk_core";
  return kernel.global(name, "tk_data").member("timekeeper");
}

/** Nanoseconds since 1970 (`getboottime64`). /proc/stat shows its whole seconds. */
export function bootTime(kernel: LinuxKernel): bigint {
  const keeper = timekeeper(kernel);
  return keeper.integer("offs_real") - keeper.integer("offs_boot");
}

/** When a task started, in ISO 8601. */
export function startTime(task: TypedObject, boot: bigint): string {
  // It was renamed in Linux 5.5.
  const sinceBoot = task.integer(task.has("real_start_time") ? "real_start_time" : "start_boottime");
  return new Date(Number((boot + sinceBoot) / 1_000_000n)).toISOString();
}
