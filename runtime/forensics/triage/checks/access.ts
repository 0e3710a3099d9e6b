// Who may get in, and become root, by the cached files: accounts, sudoers and SSH keys.
import { ageOf } from "./ages";
import type { Finding } from "./finding";
import { type Entry, fileFinding, filesOf, ifNew } from "./persistence";
import { isSystemUid, NO_LOGIN, type Reason, type Tables } from "./rows";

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

/** Who, and after the hosts and the accounts to run as, the commands. */
const SUDO_RULE = /^(?!Defaults|\w+_Alias)([^\s,]+(?:,\s?[^\s,]+){0,99})\s+[^=]{1,255}=\s*(?:\([^)]{0,255}\))?(.*)$/s;
const ANY_COMMAND = /(?:^|[:,])\s{0,9}(ALL|(\/usr)?\/bin\/((ba|da|z)?sh|su))\s{0,9}(,|#|$)/;

/** Those to whom a line of sudoers or /etc/group gives all of root's rights. */
function grantees({ kind, entry = "" }: Entry): string[] {
  if (kind === "group") return entry.split(":")[3]?.split(",") ?? [];
  const [, who = "", commands = ""] = SUDO_RULE.exec(entry) ?? [];
  // SUSE's default lets all run anything with root's own password.
  const isGranted = ANY_COMMAND.test(commands) && (who !== "ALL" || commands.includes("NOPASSWD"));
  return isGranted ? who.split(/,\s?/) : [];
}

export function grantedAccess({ persistence, accounts, host: [host] }: Tables): Finding[] {
  const named = new Map(accounts.flatMap((account) => [account.user, `#${account.uid}`].map((key) => [key, account])));
  const isBarred = (user: string): boolean => named.get(user)?.uid !== 0 && NO_LOGIN.test(named.get(user)?.shell ?? "");
  const isService = (user = ""): boolean => isSystemUid(named.get(user)?.uid ?? 0);

  function sudoReasons(line: Entry): Reason[] {
    const users = grantees(line);
    // /etc/group changes with every new account.
    const isNew = line.kind === "sudoers" && ageOf(line, host) === "new";
    if (users.includes("ALL")) return [[isNew ? "high" : "medium", "gives root's rights to every account"]];
    if (users.some(isBarred))
      return [[isNew ? "high" : "medium", "gives root's rights to an account that may not log in"]];
    return users.some(isService) ? [["low", "gives root's rights to a service's account"]] : [];
  }

  /** People add their own keys, and Git servers keep adding ones that can run one command. */
  function keyReasons([first, ...rest]: readonly [Entry, ...Entry[]]): Reason[] {
    const isPrivileged = first.user === "root" || named.get(first.user ?? "")?.uid === 0 || isService(first.user);
    const isConfined = [first, ...rest].every(({ entry = "" }) => /(^|,)command="/.test(entry));
    return ifNew(first, host, isPrivileged && !isConfined ? "medium" : "low");
  }

  return [
    ...filesOf(persistence, "sudoers").flatMap((lines) =>
      fileFinding("sudo_rule", "A file of sudo's rules", lines, sudoReasons, ifNew(lines[0], host, "medium")),
    ),
    ...filesOf(persistence, "group").flatMap((lines) => fileFinding("sudo_rule", "A group", lines, sudoReasons, [])),
    ...filesOf(persistence, "ssh_key").flatMap((lines) =>
      fileFinding("ssh_key", "A file of authorized SSH keys", lines, () => [], keyReasons(lines)),
    ),
  ];
}
