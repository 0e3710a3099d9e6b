// Signs of a rootkit: processes that a list lacks, and changes to the Linux kernel itself.
import type { Finding } from "./finding";
import { startOf } from "./process-tree";
import { factsOf, hasExited, type Process, type Tables } from "./rows";

const WINDOWS_SYSTEM_PID = 4;
// The clock is often set while the machine boots.
const CLOCK_SLACK_MS = 60_000;
const PID_LIMIT = { linux: 2 ** 22, windows: 2 ** 26, mac: 99_999 };

const identity = ({ pid, name, create_time }: Process): string => `${pid} ${create_time ?? name}`;

/** Pid 0 is the idle task, which no list holds. */
const isPlausible = ({ pid, name = "" }: Process, os: Tables["os"]): boolean =>
  pid > 0 && pid <= PID_LIMIT[os] && /^[^\p{Cc}\ufffd]+$/u.test(name);

/** Tools that copy the memory of a running machine, by the start of their names. */
const CAPTURE_TOOL = /^(winpmem|go-winpmem|dumpit|ftk imager|ramcapture|magnetram|mrcv\d|memoryze|surge-collect|avml)/i;

/** Running processes that a scan finds and the kernel's list lacks (it must be whole), or that an engine found astray. */
function absentProcesses({ os, pslist, psscan, clock }: Tables): Process[] {
  const listed = new Set(pslist.map(({ pid }) => pid));
  const ended = new Set(psscan.filter(hasExited).map(identity));
  const system = os === "windows" ? pslist.find(({ pid }) => pid === WINDOWS_SYSTEM_PID) : undefined;
  const boot = system ? startOf(system) - CLOCK_SLACK_MS : Number.NaN;
  const unlisted = psscan.filter(
    (found) =>
      found.found_in === undefined &&
      isPlausible(found, os) &&
      // Two living processes cannot share a pid, so this would be a copy, a thread or an earlier owner.
      !listed.has(found.pid) &&
      !ended.has(identity(found)) &&
      // Memory can outlast a reboot.
      !(startOf(found) < boot),
  );
  const tool = pslist.findLast((one) => CAPTURE_TOOL.test(one.name ?? "") && !hasExited(one));
  const times = [tool ? startOf(tool) : Number.NaN, ...clock.map(({ time }) => Date.parse(time))];
  const began = Math.min(...times.filter((time) => !Number.isNaN(time)));
  const scanned = new Map(unlisted.map((found) => [identity(found), found])).values();
  return [
    ...psscan.filter(({ missing_from, during_capture }) => missing_from ?? during_capture),
    ...scanned.map((found): Process => (startOf(found) >= began ? { ...found, during_capture: "came" } : found)),
  ];
}

export const unlistedProcesses = (tables: Tables): Process[] =>
  absentProcesses(tables).filter(({ during_capture }) => !during_capture);

const CHANGES = { came: "started", went: "exited", moved: "was given a new parent" };

function summaryOf({ found_in, missing_from, during_capture }: Process): string {
  if (during_capture) {
    return `Not every kernel structure lists it. It probably ${CHANGES[during_capture]} during the capture.`;
  }
  return missing_from
    ? `This process is in the kernel's ${found_in}, but not in its ${missing_from}.`
    : "A scan of memory finds this process and it has not exited, but the kernel's process list lacks it.";
}

/** A task that was freed may hold any bytes, and is then not worth a row. */
export const hiddenProcesses = (tables: Tables): Finding[] =>
  absentProcesses(tables)
    .filter((found) => !found.during_capture || isPlausible(found, tables.os))
    .map((found) => ({
      kind: "hidden_process",
      severity: found.during_capture ? "info" : "high",
      pid: found.pid,
      name: found.name,
      summary: summaryOf(found),
      evidence: { ...factsOf(found), found_in: found.found_in, missing_from: found.missing_from },
    }));

export const hiddenModules = ({ modules }: Tables): Finding[] =>
  modules
    .filter(({ missing_from }) => missing_from !== undefined)
    .map(({ name, virtual_address, found_in, missing_from }) => ({
      kind: "hidden_module",
      severity: "high",
      name,
      summary: `This module is in the kernel's ${found_in}, but not in its ${missing_from}.`,
      evidence: { virtual_address, found_in, missing_from },
    }));

export const hookedSystemCalls = ({ syscalls }: Tables): Finding[] =>
  syscalls
    .filter(({ in_kernel }) => !in_kernel)
    .map(({ table, number, handler, module }) => ({
      kind: "hooked_system_call",
      severity: "high",
      name: module,
      summary: `Entry ${number} of ${table} points ${module ? "into a module" : "outside the kernel's text"}.`,
      evidence: { table, number, handler, module },
    }));
