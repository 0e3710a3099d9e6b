import { cachedLines, hostRoot, PathWalker } from "../../../kernel/dentries";
import { inodeType } from "../../../kernel/files";
import { orGap } from "../../../kernel/kernel";
import type { TypedObject } from "../../../memory/object";
import { baseName } from "../../triage/checks/paths";
import { datesOf } from "../origins";
import { builtinPlugin, type PluginContext, type RowOf } from "../plugin";

type Row = RowOf<"cron">;

/** Each file there is named after its user: Debian's, Red Hat's, SUSE's and Alpine's. */
const USER_FOLDERS = ["/var/spool/cron/crontabs", "/var/spool/cron", "/var/spool/cron/tabs", "/etc/crontabs"];
/** Each file in their folders is a program. */
const PERIODS = ["15min", "hourly", "daily", "weekly", "monthly", "yearly"];
/** Debian's, Red Hat's and SUSE's. Each job there is a script, named by its queue, number and time. */
const AT_FOLDERS = ["/var/spool/cron/atjobs", "/var/spool/at", "/var/spool/atjobs"];
const AT_JOB = /\/[a-zA-Z=][0-9a-f]{13}$/;
const ANACRONTAB = "/etc/anacrontab";
/** A period, a delay, the job's name and its command. */
const ANACRON_ENTRY = /^(@\w+|\d+)\s+\d+\s+\S+\s+(\S.*)$/s;
const ENTRY = /^-?(@\w+|[\d*~]\S*(?:\s+\S+){4})\s+(\S.*)$/s;

/** Without a `user`, each line names its own. */
function entriesIn(
  { kernel, onGap }: PluginContext<object>,
  inode: TypedObject,
  path: string,
  user?: string,
  entry: RegExp = ENTRY,
): Row[] {
  let isWhole = true;
  const lines = cachedLines(kernel, inode, path, (gap) => {
    isWhole = false;
    onGap(gap);
  });
  const rows = lines.flatMap((text, index) => {
    const [, when, rest = ""] = entry.exec(text.trim()) ?? [];
    if (!when) return [];
    const [named = ""] = user ? [] : rest.split(/\s/, 1);
    const command = rest.slice(named.length).trim();
    return { line: index + 1, schedule: when.replace(/\s+/g, " "), user: user ?? named, command };
  });
  return rows.length > 0 || isWhole ? rows : [{ user }];
}

export const plugin = builtinPlugin("cron", function* (context) {
  const { kernel, onGap } = context;
  const root = hostRoot(kernel, onGap);
  if (!root) return;
  const walker = new PathWalker(onGap);
  const seen = new Set<bigint>();
  const filesIn = (folder: string): string[] =>
    (orGap(folder, onGap, () => walker.list(root, folder)) ?? [])
      .filter((name) => name !== ".placeholder")
      .map((name) => `${folder}/${name}`);
  const rowsOf = (path: string, entries: (inode: TypedObject) => Row[]): Row[] =>
    orGap(path, onGap, () => {
      const inode = walker.inode(root, path);
      if (!inode || inodeType(inode) !== "REG" || seen.has(inode.address)) return [];
      seen.add(inode.address);
      const facts = datesOf(inode);
      return entries(inode).map((entry) => ({ path, ...entry, ...facts }));
    }) ?? [];
  for (const path of ["/etc/crontab", ...filesIn("/etc/cron.d")]) {
    yield* rowsOf(path, (inode) => entriesIn(context, inode, path));
  }
  for (const path of USER_FOLDERS.flatMap(filesIn)) {
    yield* rowsOf(path, (inode) => entriesIn(context, inode, path, baseName(path)));
  }
  yield* rowsOf(ANACRONTAB, (inode) => entriesIn(context, inode, ANACRONTAB, "root", ANACRON_ENTRY));
  for (const path of AT_FOLDERS.flatMap(filesIn).filter((one) => AT_JOB.test(one))) {
    yield* rowsOf(path, () => [{ schedule: "@once", command: path }]);
  }
  for (const period of PERIODS) {
    for (const path of [`/etc/cron.${period}`, `/etc/periodic/${period}`].flatMap(filesIn)) {
      yield* rowsOf(path, () => [{ schedule: `@${period}`, user: "root", command: path }]);
    }
  }
});
