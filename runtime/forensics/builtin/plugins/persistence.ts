import { hostAccounts } from "../../../kernel/accounts";
import { cachedLines, hostRoot, type Location, PathWalker } from "../../../kernel/dentries";
import { dentryPath, inodeType } from "../../../kernel/files";
import { type OnGap, orGap, required } from "../../../kernel/kernel";
import { HIDDEN } from "../../../support/secrets/redaction";
import { isCredentialPath } from "../../secrets";
import { ageOf } from "../../triage/checks/ages";
import { isPackagePath } from "../../triage/checks/paths";
import { hostTimes } from "../host-times";
import { datesOf } from "../origins";
import { builtinPlugin, type PluginContext, type RowOf } from "../plugin";
import { UNIT_FOLDERS } from "../services";

interface Kind {
  /** `~` is each home, and a name that starts with `*` is any with that ending. */
  readonly files: readonly string[];
  /** Without it, every line but comments is listed. */
  readonly lines?: RegExp;
  readonly shown?: (line: string) => string;
}

const list = (text: string): string[] => text.trim().split(/\s+/);
const USER_UNIT_FOLDERS = ["/etc/systemd/user", "~/.config/systemd/user", "~/.local/share/systemd/user"];
const PUBLIC_KEY = /(?<=(?:^|\s)(?:ssh|ecdsa|sk)-[\w@.-]{1,60}\s)AAAA[\w+/=]+/;

/** As ssh-keygen -l and sshd's log show it. */
const fingerprint = (key: string): string =>
  `SHA256:${Bun.SHA256.hash(Buffer.from(key, "base64"), "base64").replace(/=$/, "")}`;

const KINDS: Readonly<Record<string, Kind>> = {
  sudoers: { files: list("/etc/sudoers /etc/sudoers.d/* /etc/doas.conf") },
  group: {
    files: ["/etc/group"],
    lines: /^(root|sudo|wheel|admin):[^:]*:[^:]*:./,
    shown: (line) => line.replace(/^(\w+):[^:]{3,}/, `$1:${HIDDEN}`),
  },
  ssh_key: {
    files: list("~/.ssh/authorized_keys ~/.ssh/authorized_keys2"),
    lines: PUBLIC_KEY,
    shown: (line) => line.replace(PUBLIC_KEY, fingerprint),
  },
  unit: {
    files: [...UNIT_FOLDERS, ...USER_UNIT_FOLDERS].flatMap((folder) =>
      list("*.service *.timer *.socket *.path *.d/*.conf").map((name) => `${folder}/${name}`),
    ),
    lines: /^(Exec[A-Za-z]+|On(Calendar|\w+Sec)|Listen\w+|Path\w+)\s*=\s*\S|^Environment\s*=.*\bLD_(PRELOAD|AUDIT)=/,
    // Its other variables may be secrets.
    shown: (line) =>
      line.startsWith("Environment") ? `Environment=${line.match(/\bLD_(PRELOAD|AUDIT)=[^\s"']*/g)?.join(" ")}` : line,
  },
  startup: {
    files: list(`/etc/profile /etc/profile.d/* /etc/bash.bashrc /etc/bashrc /etc/zsh/* /etc/environment /etc/rc.local
      /etc/rc.d/rc.local /etc/init.d/* /etc/update-motd.d/* /etc/ssh/sshrc /etc/systemd/system-generators/*
      ~/.profile ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.bashrc ~/.bash_aliases ~/.zshrc ~/.zshenv ~/.ssh/rc`),
  },
  pam: { files: ["/etc/pam.d/*"] },
};

/** To sudo, these are an include and a user id. */
const COMMENT = /^(#(?!include|\d+\s+\S+\s*=)|;|$)/;
const ignore: OnGap = () => {};

const OPEN_VALUE = /^(?:[a-z]{1,9} (?:-\w+ )?)?\w+=(?:(")[^"]*|(')[^']*)$/;
const HERE_DOCUMENT = /(?<!<)<<-? ?["'\\]?(\w+)/;
const WRITTEN_FILE = /(?:>|\btee(?: -a)? ) ?["']?([^\s"'<>]{1,255})/g;
/** A line of a key or other data, whose start may have left the cache. */
const BASE64 = /^(?=.*[A-Z])(?=.*\d)(?!\/[a-z]+\/)[A-Za-z\d+/]{60,}=*$/;
/** More lines than the longest key has. */
const MOST_JOINED = 256;

/** The index of the last line of what starts at `first`. Redaction knows a key or a quoted value only as a whole. */
function lastLineOf(lines: readonly string[], first: number): number {
  const text = lines[first]?.trim() ?? "";
  const [, double, single] = OPEN_VALUE.exec(text) ?? [];
  const closing = text.lastIndexOf("-----BEGIN ") > text.lastIndexOf("-----END ") ? "-----END " : (double ?? single);
  let at = first;
  if (closing) at += 1 + lines.slice(at + 1, at + MOST_JOINED).findIndex((line) => line.includes(closing));
  while (at < lines.length - 1 && lines[at]?.trimEnd().endsWith("\\")) at++;
  return at;
}

/** Each with the number of its first line. What a here-document writes to a file of credentials is left out. */
function* logicalLines(lines: readonly string[]): Generator<{ line: number; text: string }> {
  for (let at = 0; at < lines.length; at++) {
    const first = at;
    if ([COMMENT, BASE64].some((pattern) => pattern.test(lines[first]?.trim() ?? ""))) continue;
    at = lastLineOf(lines, first);
    const parts = lines.slice(first, at + 1).map((line) => line.replaceAll("\t", " ").trimEnd());
    const text = parts
      .join("\n")
      .replace(/( ?)\\\n( *)/g, (_, before, after) => (before || after ? " " : ""))
      .trim();
    yield { line: first + 1, text };
    const end = HERE_DOCUMENT.exec(text)?.[1];
    if (end && text.matchAll(WRITTEN_FILE).some(([, path = ""]) => isCredentialPath(path)))
      while (at < lines.length && lines[at]?.trim() !== end) at++;
  }
}

/** The cached paths that fit a pattern. */
function matching(walker: PathWalker, root: Location, start: string, pattern: string): string[] {
  const within = (folder: string, name: string): string[] =>
    name.startsWith("*") ? walker.list(root, folder).filter((one) => one.endsWith(name.slice(1))) : [name];
  return pattern
    .split("/")
    .slice(1)
    .reduce((folders, name) => folders.flatMap((at) => within(at, name).map((one) => `${at}/${one}`)), [start]);
}

/** To their accounts. Those of a directory service are only in /home. */
function homesOf({ kernel, onGap }: PluginContext<object>, walker: PathWalker, root: Location): Map<string, string> {
  const homes = new Map([["/root", "root"]]);
  for (const { home, user } of hostAccounts(kernel, onGap)?.accounts ?? [])
    homes.getOrInsert(home.replace(/\/$/, ""), user);
  for (const name of orGap("/home", onGap, () => walker.list(root, "/home")) ?? [])
    homes.getOrInsert(`/home/${name}`, name);
  return homes;
}

export const plugin = builtinPlugin("persistence", function* (context) {
  const { kernel, onGap } = context;
  const root = hostRoot(kernel, onGap);
  if (!root) return;
  const [walker, seen] = [new PathWalker(onGap), new Set<bigint>()];
  const homes = [...homesOf(context, walker, root)].filter(([home]) =>
    orGap(home, onGap, () => walker.inode(root, home)),
  );
  const rowsOf = (kind: string, { lines, shown }: Kind, path: string, user?: string): RowOf<"persistence">[] => {
    const found = walker.find(root, path);
    if (typeof found === "string") return [];
    const inode = required(found.dentry, "d_inode");
    if (inodeType(inode) !== "REG" || seen.has(inode.address)) return [];
    const dates = datesOf(inode);
    const isNew = ageOf(dates, hostTimes(kernel)) === "new";
    if (isPackagePath(path) && dates.from_package && !isNew) return [];
    seen.add(inode.address);
    // A link may lead to a file whose contents need the sensitive gate.
    if (isCredentialPath(dentryPath(found.dentry, found.mount))) return [{ kind, path, user, ...dates }];
    // The text of most old files has left the cache, as that of a file with no cached name has.
    const entries = logicalLines(cachedLines(kernel, inode, path, isNew ? onGap : ignore))
      .filter(({ text }) => lines?.test(text) ?? true)
      .map(({ line, text }) => ({ line, entry: shown?.(text) ?? text }))
      .toArray();
    return (entries.length > 0 ? entries : [{}]).map((entry) => ({ kind, path, user, ...entry, ...dates }));
  };
  for (const [name, kind] of Object.entries(KINDS)) {
    for (const pattern of kind.files) {
      for (const [start, user] of pattern.startsWith("~") ? homes : [["", undefined] as const]) {
        yield undefined;
        for (const path of orGap(pattern, onGap, () => matching(walker, root, start, pattern)) ?? [])
          yield* orGap(path, onGap, () => rowsOf(name, kind, path, user)) ?? [];
      }
    }
  }
});
