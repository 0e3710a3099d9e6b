// Processes that are in the wrong place in the tree.

import type { Finding } from "./finding";
import { parentFinder, startOf } from "./process-tree";
import { factsOf, hasExited, type Process, SCRIPT_HOSTS, SHELLS, stemOf, type Tables, words } from "./rows";

const WINDOWS_PARENTS = new Map(
  Object.entries({
    smss: ["system", "smss"],
    csrss: ["smss"],
    wininit: ["smss"],
    winlogon: ["smss"],
    // Before Vista, winlogon did the work of wininit.
    services: ["wininit", "winlogon"],
    lsass: ["wininit", "winlogon"],
    lsaiso: ["wininit"],
    lsm: ["wininit"],
    svchost: ["services", "svchost", "msmpeng", "mrt"],
    spoolsv: ["services"],
    // The task scheduler has services.exe start those that run for a session.
    taskhostw: ["svchost", "services"],
    wmiprvse: ["svchost"],
    userinit: ["winlogon"],
  }),
);

/** Their parent exits during boot, and its pid may be reused within the same second. */
const ORPHANED_AT_ONCE = words("csrss wininit winlogon");
const SINGLETONS = words("system wininit services lsass lsaiso lsm");
const DOCUMENT_READERS = words("winword excel powerpnt outlook onenote mspub acrord32 eqnedt32");
const SERVERS = words("w3wp sqlservr httpd apache2 nginx php-fpm php-cgi mysqld mariadbd redis-server");

function wrongParent(child: Process, parent: Process): Finding | undefined {
  const stem = stemOf(child.name);
  const expected = WINDOWS_PARENTS.get(stem);
  if (!expected || !parent.name || expected.includes(stemOf(parent.name))) return undefined;
  // A process is cloned to take a snapshot of it, as error reporting does. The clone has no thread.
  if (stem === stemOf(parent.name) && hasExited(child)) return undefined;
  if (ORPHANED_AT_ONCE.has(stem) && !(startOf(parent) < startOf(child))) return undefined;
  return {
    kind: "wrong_parent",
    severity: "high",
    pid: child.pid,
    name: child.name,
    summary: `Its parent is ${parent.name}, but Windows starts it from ${expected.join(" or ")}.`,
    evidence: { ...factsOf(child), parent_name: parent.name },
  };
}

function suspiciousChild(child: Process, parent: Process): Finding | undefined {
  const stem = stemOf(child.name);
  const parentStem = stemOf(parent.name).replace(/(?<=^php-fpm)[\d.]+$/, "");
  const isReader = DOCUMENT_READERS.has(parentStem);
  if (!(SHELLS.has(stem) || SCRIPT_HOSTS.has(stem)) || !(isReader || SERVERS.has(parentStem))) return undefined;
  return {
    kind: "suspicious_child",
    severity: isReader ? "high" : "medium",
    pid: child.pid,
    name: child.name,
    summary: `A shell or script host was started by ${parent.name}, ${isReader ? "which opens documents" : "a server"}.`,
    evidence: { ...factsOf(child), parent_name: parent.name },
  };
}

/** A missing parent is no finding: many processes outlive theirs. */
export function wrongParents({ os, pslist }: Tables): Finding[] {
  const parentOf = parentFinder(pslist, os);
  return pslist.flatMap((child) => {
    const parent = parentOf(child);
    if (!parent) return [];
    return (os === "windows" ? wrongParent(child, parent) : undefined) ?? suspiciousChild(child, parent) ?? [];
  });
}

/** A Windows container has a session of its own, in which its own wininit starts its own services and lsass. */
function containerSessions(running: readonly Process[]): Set<number | undefined> {
  const starts = (init: Process, stem: string): boolean =>
    running.some(({ name, ppid, session }) => stemOf(name) === stem && ppid === init.pid && session === init.session);
  const inits = running.filter(({ name, session }) => stemOf(name) === "wininit" && session);
  return new Set(
    inits.filter((init) => starts(init, "services") && starts(init, "lsass")).map(({ session }) => session),
  );
}

/** The oldest of each name is taken for the real one. */
export function duplicateSingletons({ pslist }: Tables): Finding[] {
  const running = pslist.filter((listed) => SINGLETONS.has(stemOf(listed.name)) && !hasExited(listed));
  const containers = containerSessions(running);
  const keyOf = ({ name, session }: Process): string => `${stemOf(name)} ${containers.has(session) ? session : ""}`;
  return [...Map.groupBy(running, keyOf).values()].flatMap((group) => {
    const [first, ...others] = group.toSorted((left, right) => startOf(left) - startOf(right));
    return others
      .filter(({ pid }) => pid !== first?.pid)
      .map((other) => ({
        kind: "duplicate_singleton",
        severity: "high",
        pid: other.pid,
        name: other.name,
        summary: `Windows runs only one ${other.name}, and pid ${first?.pid} came first.`,
        evidence: { ...factsOf(other), other_pid: first?.pid },
      }));
  });
}
