// Programs that are not what, or where, their names say.
import type { Finding } from "./finding";
import { isPackagePath } from "./paths";
import { byPid, factsOf, stemOf, type Tables, words } from "./rows";

const SYSTEM32 = "smss csrss wininit winlogon services lsass lsaiso svchost spoolsv conhost dllhost taskhost taskhostw";
const SYSTEM_NAMES = {
  windows: words(`${SYSTEM32} rundll32 userinit explorer`),
  linux: words("systemd kthreadd sshd cron crond rsyslogd dbus-daemon agetty auditd kauditd"),
  mac: words("launchd kernel_task windowserver loginwindow securityd"),
};
/** Real programs that are one letter from a system name. */
const NEAR_MISSES = words(
  "service system rsyslog syslogd ksyslogd getty mgetty fgetty ngetty audit launch security explore",
);
const SHORTEST_TYPO_TARGET = 5;
const LOOKS_LIKE: Readonly<Record<string, string>> = { 0: "o", 1: "l", i: "l", 3: "e", 5: "s", rn: "m", vv: "w" };

const shapeOf = (name: string): string => name.trim().replace(/rn|vv|[0135i]/g, (part) => LOOKS_LIKE[part] ?? part);

/** One letter added, dropped or changed, or two neighbours swapped. */
function isOneSlipFrom(left: string, right: string): boolean {
  let at = 0;
  while (at < left.length && left[at] === right[at]) at++;
  const agree = (inLeft: number, inRight: number): boolean => left.slice(at + inLeft) === right.slice(at + inRight);
  const swapped = left[at] === right[at + 1] && left[at + 1] === right[at];
  return agree(1, 0) || agree(0, 1) || agree(1, 1) || (swapped && agree(2, 2));
}

export function lookalikeNames({ os, pslist }: Tables): Finding[] {
  const known = SYSTEM_NAMES[os];
  const models = Array.from(known, (model) => ({ model, shape: shapeOf(model) }));
  return pslist.flatMap((listed) => {
    const stem = stemOf(listed.name);
    if (known.has(stem) || NEAR_MISSES.has(stem)) return [];
    const own = shapeOf(stem);
    const match = models.find(
      ({ model, shape }) => shape === own || (model.length >= SHORTEST_TYPO_TARGET && isOneSlipFrom(stem, model)),
    );
    if (!match) return [];
    return {
      kind: "lookalike_name",
      severity: "medium",
      pid: listed.pid,
      name: listed.name,
      summary: `Its name is nearly that of the system's ${match.model}.`,
      evidence: factsOf(listed),
    };
  });
}

const WINDOWS_FOLDER = /^(?:(?:\\\?\?\\|\\\\\?\\)?[a-z]:|\\device\\[^\\]+)?\\(?:windows|winnt)\\|^[\\%]systemroot%?\\/;
const SCRATCH_FOLDER = /^\/(tmp|var\/tmp|dev|run\/shm|run\/user|var\/www)\//;

function isWrongWindowsPath(stem: string, path: string): boolean {
  const lower = path.toLowerCase();
  // A bare name says nothing of the folder.
  if (!lower.includes("\\")) return false;
  // System files are hard links into the component store, and a file may be named by either link.
  if (WINDOWS_FOLDER.test(lower) && lower.replace(WINDOWS_FOLDER, "").startsWith("winsxs\\")) return false;
  const home = stem === "explorer" ? /^(syswow64\\)?[^\\]+$/ : /^(system32|syswow64)\\[^\\]+$/;
  return !WINDOWS_FOLDER.test(lower) || !home.test(lower.replace(WINDOWS_FOLDER, ""));
}

export function wrongPaths({ os, executables }: Tables): Finding[] {
  return executables.flatMap(({ pid, name, path }) => {
    const stem = stemOf(name);
    if (!path || !SYSTEM_NAMES[os].has(stem)) return [];
    if (!(os === "windows" ? isWrongWindowsPath(stem, path) : SCRATCH_FOLDER.test(path))) return [];
    const summary = "It has the name of a system program, but runs from another folder.";
    return { kind: "wrong_path", severity: "high", pid, name, summary, evidence: { path } };
  });
}

const KTHREADD_PID = 2;
const KERNEL_THREAD =
  /^((migration|cpuhp|jbd2|irq)\/|kworker|ksoftirqd|kthreadd|kswapd|kcompactd|khugepaged|kdevtmpfs|(kauditd|kblockd|ksmd|rcu_(sched|preempt|gp|bh))$)/;
/** As ps shows a kernel thread: one word, which starts in lower case. */
const BRACKETED_WORD = /^\[(?!celery)[a-z][\w/:.+-]*\]$/;
/** Other kernel threads, such as nfsd and watchdogd, share their names with real programs. */
const KERNEL_STYLE = /^(k[a-z]{4}|[a-z]+[_/])/;
const LONGEST_NAME = 15;

/** Programs also put titles in brackets, as `[celeryd: w1]` and `[lxc monitor] c1`, so brackets alone prove nothing. */
function imitatesKernelThread(title: string, isReal: (name: string) => boolean): boolean {
  const [word = ""] = title.split(" ", 1);
  if (!title.startsWith("[")) return /^k\w+\/u?\d/.test(word) && KERNEL_THREAD.test(word);
  const inner = title.slice(1).split("]", 1)[0] ?? "";
  return BRACKETED_WORD.test(word) || KERNEL_THREAD.test(inner) || isReal(inner);
}

const withoutNumbers = (name = ""): string => name.replace(/\d+/g, "").slice(0, LONGEST_NAME - 1);

/** A real kernel thread is a child of kthreadd and runs no program file. */
export function fakeKernelThreads({ pslist, executables, cmdline }: Tables): Finding[] {
  const programs = byPid(executables);
  const commands = byPid(cmdline);
  const real = pslist.filter(({ pid, ppid }) => ppid === KTHREADD_PID && !programs.get(pid)?.path);
  const realNames = new Set(real.map(({ name }) => withoutNumbers(name)));
  const isReal = (name: string): boolean => realNames.has(withoutNumbers(name));
  return pslist.flatMap((listed) => {
    const { pid, ppid, name = "", kernel_thread } = listed;
    const path = programs.get(pid)?.path;
    const command_line = commands.get(pid)?.command_line;
    const hasUserParent = !kernel_thread && ppid !== undefined && ppid !== 0 && ppid !== KTHREADD_PID;
    // The kernel cuts a name, and its closing bracket with it.
    const uncut = name.length === LONGEST_NAME && !/[\]:]/.test(name) ? `${name}]` : name;
    const isAlike =
      KERNEL_THREAD.test(name) || (KERNEL_STYLE.test(name) && isReal(name)) || imitatesKernelThread(uncut, isReal);
    const byName = isAlike && (path !== undefined || hasUserParent);
    // Like ps, an engine may put brackets round the name of a zombie, which has no program file.
    const title = (command_line ?? "").replace(/^'(\[[^']*)'/, "$1").trimEnd();
    const byArguments = path !== undefined && imitatesKernelThread(title, isReal);
    if (!byName && !byArguments) return [];
    return {
      kind: "fake_kernel_thread",
      severity: "high",
      pid,
      name,
      summary: `It looks like a kernel thread, but ${path ? "runs a program file" : "is no child of kthreadd"}.`,
      evidence: { ...factsOf(listed), path, command_line },
    };
  });
}

/** So that a container cannot overwrite them, these run a sealed copy of themselves until they start its program. */
const RUNTIME_COPY = /^\/?memfd:((runc|crun)_cloned:\/proc\/self\/exe|lxc-attach|liblxc)( \(deleted\))?$/;
/** A program run through a descriptor is first named after that. */
const RUNTIME_NAME = /^(runc(:\[\d:[A-Z]+\])?|crun|lxc-[\w-]+|exe|\d+|memfd:.*)$/;

/** Linux programs that have left no file to examine. */
export function filelessPrograms({ executables }: Tables): Finding[] {
  return executables.flatMap(({ pid, name, path = "", upgraded }): Finding[] => {
    const found = (kind: Finding["kind"], severity: Finding["severity"], summary: string): Finding[] => [
      { kind, severity, summary, pid, name, evidence: { path } },
    ];
    if (RUNTIME_COPY.test(path) && RUNTIME_NAME.test(name ?? "")) {
      return found("memfd_executable", "low", "It runs from a memfd, as a container runtime's copy of itself does.");
    }
    if (/^\/?memfd:/.test(path)) {
      return found("memfd_executable", "high", "It runs from a memfd, a file that exists only in memory.");
    }
    if (!path.endsWith(" (deleted)")) return [];
    return (upgraded ?? isPackagePath(path))
      ? found("deleted_executable", "low", "Its program file was replaced or removed, probably by an upgrade.")
      : found("deleted_executable", "medium", "Its program file was deleted after it started.");
  });
}
