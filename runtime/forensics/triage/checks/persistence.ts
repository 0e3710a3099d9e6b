// Ways back in that cached files show: accounts and cron entries.
import { judgeCommand } from "./commands";
import { bySeverity, type Finding } from "./finding";
import { isTemporaryPath } from "./paths";
import { isRecent, type Reason, type Tables } from "./rows";

type Account = Tables["accounts"][number];

function rootReason({ user, uid, gid, password }: Account, all: readonly Account[]): Reason | undefined {
  if (uid === 0 && user !== "root") return ["high", "An account besides root has user id 0."];
  if (uid === 0 && password === "inline" && all.some((one) => one.password === "shadow"))
    return ["medium", "Root's password is in this file, which overrides /etc/shadow."];
  // Red Hat gives that group to a few system accounts.
  return gid === 0 && uid >= 1000 ? ["medium", "A person's account has root's group as its own."] : undefined;
}

export const rogueAccounts = ({ accounts }: Tables): Finding[] =>
  accounts.flatMap((account): Finding[] => {
    const { user, uid, password, file_changed } = account;
    const evidence = { path: "/etc/passwd", user, uid, time: file_changed };
    const root = rootReason(account, accounts);
    if (root) return [{ kind: "root_account", severity: root[0], name: user, summary: root[1], evidence }];
    if (password !== "empty") return [];
    const summary = "This account needs no password.";
    return [{ kind: "open_account", severity: uid === 0 ? "high" : "medium", name: user, summary, evidence }];
  });

/** The program of each command in a line, or the script that it gives an interpreter. Not a redirection or other argument. */
const PROGRAM =
  /(?:^|[;&|(`])\s{0,9}(?:(?:[\w/]{0,20}(?:nohup|setsid|exec|sh|python[\d.]{0,5}|perl|php)|-\w{1,9})\s{1,9}){0,4}["']?(\/[^\s;&|]{1,255})/g;

export function cronEntries({ cron, host }: Tables): Finding[] {
  const boot = Date.parse(host[0]?.boot_time ?? "");
  return cron.flatMap(({ path, schedule, user, command = "", change_time, from_package }) => {
    const changed = Date.parse(change_time ?? "");
    const verdict = judgeCommand(command);
    const reasons: Reason[] = verdict ? [[verdict.severity, verdict.reason]] : [];
    if (command.matchAll(PROGRAM).some(([, program = ""]) => isTemporaryPath(program))) {
      reasons.push(["high", "runs a program from a temporary folder"]);
    }
    if (changed > boot) {
      // touch can date a file as a package would, but an installation ends by writing the package database.
      const isInstalled = from_package && changed <= Date.parse(host[0]?.packages_changed ?? "");
      const isNew = !isInstalled && isRecent(change_time, host);
      reasons.push([
        isNew ? "medium" : "low",
        `is in a file that ${isInstalled ? "a package seems to have written" : "was written"} since the machine started`,
      ]);
    }
    const [worst] = reasons.map(([severity]) => ({ severity })).sort(bySeverity);
    if (!worst) return [];
    return {
      kind: "cron_entry",
      severity: worst.severity,
      summary: `A cron entry ${reasons.map(([, why]) => why).join("; ")}.`,
      evidence: { path, schedule, user, command_line: command || undefined, time: change_time },
    };
  });
}
