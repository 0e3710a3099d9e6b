// What a machine runs by itself, by the cached files: cron entries, systemd units, start-up scripts and PAM rules.
import { ageOf, type DatedFile, type HostTimes } from "./ages";
import { judgeCommand } from "./commands";
import { bySeverity, type Finding, type Severity } from "./finding";
import { baseName, isHiddenPath, isScratchPath, isTemporaryPath } from "./paths";
import type { Reason, Tables } from "./rows";

export type Entry = Tables["persistence"][number];
type Lines = readonly [Entry, ...Entry[]];

/** The program of each command in a line, or the script that it gives an interpreter. Not a redirection or other argument. */
const PROGRAM =
  /(?:^|[;|(`\n]|(?<![<>])&|\b(?:then|do|else)\s)\s{0,9}(?:(?:[\w/]{0,20}(?:nohup|setsid|exec|env|sudo|nice|sh|python[\d.]{0,5}|perl|php|ruby|node)|source|\.|[A-Za-z_]\w{0,39}=\S{0,255})\s{1,9}(?:-\w{1,9}\s{1,9}){0,3}){0,4}(\/[^\s;&|<>)`]{1,255})/g;
/** A pattern of `case`, and the terminals that scripts compare with. */
const NO_PROGRAM = /[*?[]|^\/dev\/(null|console|tty|pts)/;
const FROM_FOLDER = /\bcd\s{1,9}(\/[^\s;&|]{1,255})\s{0,9}(?:;|&&)\s{0,9}(?:\w{1,9}\s{1,9})?\.(\/[^\s;&|]{1,255})/g;
const ASSIGNMENT = /(?<=\w)=(?:"(?:\\.|[^"\\]){0,255}"|'[^']{0,255}'|\\.|[^\s"'\\;&|]){1,255}/g;
const PRELOAD = /\bLD_(?:PRELOAD|AUDIT)=(\S{1,255})/;
/** Tools keep programs in the hidden folders of a home, but not in those of the system. */
const isConcealed = (path: string): boolean =>
  /^\/(etc|usr|s?bin|lib\w*|boot)\//.test(path) && isHiddenPath(path.replace(/\/\.(\.|bin|venv)?(?=\/)/g, ""));

function programsIn(plain: string): string[] {
  // Services leave these in /run, for scripts to read.
  const isSettings = (path: string): boolean =>
    /^\/run\/\w[^/]*$/.test(path) && [".", "source"].some((word) => plain.includes(`${word} ${path}`));
  return [
    ...plain.matchAll(PROGRAM).map(([, program = ""]) => program),
    ...plain.matchAll(FROM_FOLDER).map(([, folder, name]) => `${folder}${name}`),
  ].filter((program) => !NO_PROGRAM.test(program) && !isSettings(program));
}

function commandReasons(command: string): Reason[] {
  const verdict = judgeCommand(command);
  const reasons: Reason[] = verdict ? [[verdict.severity, verdict.reason]] : [];
  const plain = command.replace(/["']/g, "");
  // A quoted value may be one word before the program, or hold a command of its own.
  const unspaced = command.replace(ASSIGNMENT, (word) => word.replace(/[\s;&|]/g, "_")).replace(/["']/g, "");
  const programs = [...new Set([plain, unspaced])].flatMap(programsIn);
  const preload = PRELOAD.exec(plain)?.[1];
  if (programs.some(isTemporaryPath)) reasons.push(["high", "runs a program from a temporary folder"]);
  else if (programs.some(isConcealed)) reasons.push(["medium", "runs a program that is hidden among the system's"]);
  if (preload && (isScratchPath(preload) || baseName(preload).startsWith(".")))
    reasons.push(["high", "preloads a temporary or hidden library"]);
  return reasons;
}

/** A reason against a file that was written in the last days, and not by a package. */
export function ifNew(file: DatedFile, host: HostTimes | undefined, severity: Severity): Reason[] {
  return ageOf(file, host) === "new" ? [[severity, "was written in the last days"]] : [];
}

const worstOf = (reasons: readonly Reason[]): { severity: Severity } | undefined =>
  reasons.map(([severity]) => ({ severity })).sort(bySeverity)[0];

export function cronEntries({ cron, host: [host] }: Tables): Finding[] {
  return cron.flatMap((entry) => {
    const { path, schedule, user, command = "", change_time } = entry;
    const [reasons, age] = [commandReasons(command), ageOf(entry, host)];
    if (age !== "old") {
      reasons.push([
        age === "new" ? "medium" : "low",
        `is in a file that ${age === "installed" ? "a package seems to have written" : "was written"} since the machine started`,
      ]);
    }
    const worst = worstOf(reasons);
    if (!worst) return [];
    return {
      kind: "cron_entry",
      severity: worst.severity,
      summary: `A cron entry ${reasons.map(([, why]) => why).join("; ")}.`,
      evidence: { path, schedule, user, command_line: command || undefined, time: change_time },
    };
  });
}

/** The lines of each file of one kind. */
export const filesOf = (entries: readonly Entry[], kind: string): Lines[] =>
  [
    ...Map.groupBy(
      entries.filter((entry) => entry.kind === kind),
      ({ path }) => path,
    ).values(),
  ].flatMap(([first, ...rest]) => (first ? [[first, ...rest] as const] : []));

/** One finding for a file. It shows the worst line, or else the last, since that is where one is added. */
export function fileFinding(
  kind: Finding["kind"],
  subject: string,
  lines: Lines,
  judge: (line: Entry) => Reason[],
  ofFile: readonly Reason[],
): Finding[] {
  const judged = lines.flatMap((line) => judge(line).map(([severity, why]) => ({ line, severity, why })));
  const reasons = [...judged.sort(bySeverity).map(({ severity, why }): Reason => [severity, why]), ...ofFile];
  const worst = worstOf(reasons);
  if (!worst) return [];
  const { path, user, entry, change_time } = judged[0]?.line ?? lines.at(-1) ?? lines[0];
  const summary = `${subject} ${[...new Set(reasons.map(([, why]) => why))].join("; ")}.`;
  return [
    { kind, severity: worst.severity, summary, evidence: { path, user, command_line: entry, time: change_time } },
  ];
}

/** After its name, and the signs that tell systemd how to run it. */
const unitCommand = (entry = ""): string =>
  /^(Exec|Environment)/.test(entry) ? entry.replace(/^\w+\s*=\s*[-@:+!|]*/, "") : "";

function pamReasons({ entry = "", path }: Entry): Reason[] {
  // Display managers and the like have services that ask for no password.
  const isLogin = /\/(sshd|sudo|sudo-i|su|su-l|login|common-auth|system-auth|password-auth)$/.test(path);
  if (isLogin && /^-?auth\s+(sufficient|\[success=done[^\]]{0,99}\])\s+\S{0,99}pam_permit\.so/.test(entry))
    return [["high", "accepts any password"]];
  const isExec = /\bpam_exec\.so\b/.test(entry);
  const files = entry.split(/\s/).filter((word) => isExec || word.endsWith(".so"));
  if (files.some((file) => isTemporaryPath(file) || isConcealed(file)))
    return [["high", "runs a temporary or hidden file"]];
  return isExec && /\bexpose_authtok\b/.test(entry) ? [["medium", "gives passwords to a program"]] : [];
}

/** Deployments write these files all the time, so one that is merely new is low. */
export function startupEntries({ persistence, host: [host] }: Tables): Finding[] {
  /** People's own scripts clear their history and run installers, so that counts only in a new file. */
  const scriptReasons = (line: Entry): Reason[] =>
    commandReasons(line.entry ?? "").map(([severity, why]) => [
      severity === "medium" && ageOf(line, host) !== "new" ? "low" : severity,
      why,
    ]);
  const check = (from: string, kind: Finding["kind"], subject: string, judge: (line: Entry) => Reason[]): Finding[] =>
    filesOf(persistence, from).flatMap((lines) => {
      // systemd-run and container runtimes make services there, which run once and are gone at the next boot.
      const isPassing = /^\/run\/.*(?<!\.timer)$/.test(lines[0].path);
      return fileFinding(kind, subject, lines, judge, isPassing ? [] : ifNew(lines[0], host, "low"));
    });
  return [
    ...check("unit", "systemd_unit", "A systemd unit", ({ entry }) => commandReasons(unitCommand(entry))),
    ...check("startup", "startup_script", "A start-up script", scriptReasons),
    ...check("pam", "pam_rule", "A file of PAM's rules", pamReasons),
  ];
}
