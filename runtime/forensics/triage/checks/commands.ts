import type { MemoryGetCommandHistoryRow } from "../../../../generated/tools/memory_get_command_history";
import { bySeverity, type Finding, type Severity } from "./finding";
import type { Command, Tables } from "./rows";

/** Every pattern must match. None has an unbounded gap, so a hostile command line costs linear time. */
type Rule = readonly [severity: Severity, what: string, ...patterns: RegExp[]];

const POWERSHELL = /\b(powershell|pwsh)\b/i;

const RULES: readonly Rule[] = [
  ["high", "dumps credentials", /\b(sekurlsa|lsadump)::|\bmimikatz\b/i],
  ["high", "dumps credentials", /\bcomsvcs(\.dll)?\b/i, /minidump|#24\b/i],
  ["high", "dumps credentials", /\bprocdump/i, /\blsass\b/i],
  ["high", "dumps credentials", /\breg(\.exe)?"? {1,9}save {1,9}"?(hklm|hkey_local_machine)\\(sam|security)\b/i],
  ["high", "destroys backups", /\b(vssadmin|wbadmin|shadowcopy)\b/i, /\bdelete\b/i],
  ["high", "runs what it downloads", /\b(iex|invoke-expression)\b/i, /downloadstring|\b(iwr|irm|invoke-webrequest)\b/i],
  ["high", "runs what it downloads", /\b(mshta|regsvr32)\b/i, /https?:\/\//i],
  ["high", "gives a shell to the network", /\/dev\/(tcp|udp)\//, /\b(ba|z|k|da)?sh -i\b|0>&1|0<&/],
  [
    "high",
    "gives a shell to the network",
    /\b(nc|nc64|ncat|netcat)(\.exe)?\s[^|;&]{0,200}(?<=\s)(-[lvnp]{0,4}[ec]|--exec)\s'?\S{0,40}(sh|cmd)\b/,
  ],
  ["high", "gives a shell to the network", /\bsocat\b/, /\b(exec|system):\S{0,40}sh\b/i, /\b(tcp|openssl)/i],
  ["high", "gives a shell to the network", /\bsocket\b/, /\bconnect\b/, /\bdup2\b|\bpty\.spawn\b/],
  [
    "high",
    "gives a shell to the network",
    /\b(mkfifo|mknod)\s/,
    /\b(ba|z|k|da)?sh( -i)?\s{0,9}(2>&1\s{0,9})?[|<]/,
    /\b(nc|ncat|netcat|telnet|s_client)\s/,
  ],
  ["high", "gives a shell to the network", /\b(fsockopen|TCPSocket|sockaddr_in|Socket::INET)\b/, /\bsh -i\b/],
  ["high", "adds an account with root's rights", /\buser(add|mod)\s[^|;&]{0,200}(?<=\s)(-o?u ?|--uid[ =])0\b/],
  [
    "high",
    "makes a shell setuid",
    /\bchmod\s{1,9}([ua]?\+x?s|[46][0-7]{3})\s{1,9}\S{0,200}\b(ba|da|z)?sh(?<!\.sh)(\s|;|$)/,
  ],
  ["high", "turns off defences", /\bset-mppreference\b/i, /-disable\w{1,40}[ :]{1,9}(\$true|1)\b/i],
  ["medium", "turns off defences", /\badd-mppreference\b.{1,200}-exclusion|\bsetenforce 0|\bspctl --master-disable/i],
  ["medium", "runs encoded PowerShell", POWERSHELL, /\s[-/]e(c|n[a-z]{0,12})?\s{1,9}["']?[a-z0-9+/]{16}/i],
  ["medium", "runs what it downloads", /\b(curl|wget)\s[^|]{1,500}\|\s{0,9}(sudo )?(\/bin\/)?(ba|z|da)?sh\b/],
  [
    "medium",
    "runs what it downloads",
    /\b(curl|wget)\s[^|]{1,500}\|\s{0,9}(sudo )?(python[\d.]{0,5}|perl)( -)?\s{0,9}($|[;&)])/,
  ],
  ["medium", "runs what it downloads", /\b(ba|z|da)?sh\s{1,9}(-c\s{1,9}["']?\$|<)\((curl|wget)\s/],
  ["medium", "runs decoded text", /\bbase64 (-d|-D|--decode)\s{0,9}\|\s{0,9}(\/bin\/)?(ba|z|da)?sh\b/],
  ["medium", "downloads with a system tool", /\b(certutil|bitsadmin)\b/i, /[-/](urlcache|transfer)\b/i],
  ["medium", "erases logs or history", /\bwevtutil(\.exe)?"? cl\b|\bclear-eventlog\b/i],
  ["medium", "erases logs or history", /\bhistory -c\b|\bunset HISTFILE\b|\bHISTFILE=\/dev\/null|\bHISTSIZE=0\b/],
  ["medium", "adds an account or a group member", /\bnet1?(\.exe)?"? {1,9}(user|localgroup)\b/i, /\s\/add\b/i],
  ["medium", "preloads a library everywhere", />\s{0,9}\/etc\/ld\.so\.preload/],
  ["low", "sets a program to start by itself", /\bschtasks(\.exe)?"? \/create\b|\\currentversion\\run(once)?\b/i],
  ["low", "hides its window", POWERSHELL, /\s-w[a-z]{0,10} hidden\b/i],
];

/** The worst severity among the rules that a command matches, and what they say it does. */
export function judgeCommand(command: string): { severity: Severity; reason: string } | undefined {
  const matches = RULES.filter(([, , ...patterns]) => patterns.every((pattern) => pattern.test(command)))
    .map(([severity, what]) => ({ severity, what }))
    .sort(bySeverity);
  const reason = [...new Set(matches.map(({ what }) => what))].join("; ");
  return matches[0] && { severity: matches[0].severity, reason };
}

function findingsIn(commands: readonly Command[], what: string): Finding[] {
  return commands.flatMap(({ pid, name, command_line, time, from_file }) => {
    const verdict = judgeCommand(command_line ?? "");
    if (!verdict) return [];
    const summary = `${from_file ? "A command that it read from the history file" : what} ${verdict.reason}.`;
    return {
      kind: "suspicious_command",
      severity: verdict.severity,
      pid,
      name,
      summary,
      evidence: { command_line, time },
    };
  });
}

export const suspiciousCommandLines = ({ cmdline }: Tables): Finding[] => findingsIn(cmdline, "Its command line");

const asCommands = (history: Tables["history"]): Command[] =>
  history.map(({ command, ...rest }) => ({ ...rest, command_line: command }));

export const suspiciousHistory = ({ history }: Tables): Finding[] =>
  findingsIn(asCommands(history), "A command in its history");

/** One process's commands in order; or those of all, the suspicious ones first. */
export function listCommands({ history, cmdline }: Tables, pid?: number): MemoryGetCommandHistoryRow[] {
  const judged = (
    commands: readonly Command[],
    source: MemoryGetCommandHistoryRow["source"],
  ): MemoryGetCommandHistoryRow[] =>
    commands.flatMap(({ command_line, ...rest }) =>
      command_line ? { ...rest, source, command_line, ...judgeCommand(command_line) } : [],
    );
  const all = [...judged(asCommands(history), "history"), ...judged(cmdline, "command_line")];
  if (pid !== undefined) return all.filter((command) => command.pid === pid);
  return all.sort((left, right) =>
    bySeverity({ severity: left.severity ?? "info" }, { severity: right.severity ?? "info" }),
  );
}
