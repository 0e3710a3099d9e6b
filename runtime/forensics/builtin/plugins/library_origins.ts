import { cachedLines, folderOf, hostRoot, type Location, PathWalker } from "../../../kernel/dentries";
import { dentryPath } from "../../../kernel/files";
import { fileTime } from "../../../kernel/inodes";
import { orGap, required } from "../../../kernel/kernel";
import { environmentOf, mappingsOf } from "../../../kernel/process-memory";
import type { TypedObject } from "../../../memory/object";
import { baseName, DELETED, isPackagePath, isTemporaryPath, linkedPath } from "../../triage/checks/paths";
import { runtimeAmong } from "../../triage/checks/region-content";
import { type Library, librariesAmong } from "../libraries";
import { isFromPackage, wasUpgraded } from "../origins";
import { builtinPlugin, type PluginContext, perProcess, type RowOf } from "../plugin";

type Row = RowOf<"library_origins">;

interface Preload {
  readonly by: string;
  readonly entry: string;
  /** The file that the entry leads to, if that is cached. */
  readonly file?: { readonly path: string; readonly inode: TypedObject };
}

const PRELOAD_FILE = "/etc/ld.so.preload";
/** Of one process or file. More than any program uses, and each costs a lookup. */
const MOST_PRELOADS = 256;

const fileFacts = (path: string, inode: TypedObject): Row => ({
  uid: inode.number("i_uid"),
  from_package: isPackagePath(path) && isFromPackage(inode),
  change_time: fileTime(inode, "c"),
});

/** An entry may be a bare name or hold `$LIB`, and is often a link to the same name with a longer version. */
function namesLibrary({ entry, file }: Preload, { path }: Library): boolean {
  if (file?.path === linkedPath(path)) return true;
  const [name, wanted] = [baseName(path), baseName(entry)];
  return name === wanted || name.startsWith(`${wanted}.`);
}

class Preloads {
  readonly walker: PathWalker;
  /** By the address of a root folder, since a container has a file of its own. */
  private readonly listed = new Map<bigint, Preload[]>();

  constructor(private readonly context: PluginContext<object>) {
    this.walker = new PathWalker(context.onGap);
  }

  inFile(root: Location): Preload[] {
    const { kernel, onGap } = this.context;
    return this.listed.getOrInsertComputed(root.dentry.address, () => {
      const inode = orGap(PRELOAD_FILE, onGap, () => this.walker.inode(root, PRELOAD_FILE));
      const lines = (inode && orGap(PRELOAD_FILE, onGap, () => cachedLines(kernel, inode, PRELOAD_FILE, onGap))) ?? [];
      return this.parse(root, PRELOAD_FILE, lines.map((line) => line.split("#", 1)[0]).join(" "));
    });
  }

  inEnvironment(root: Location, task: TypedObject): Preload[] {
    const variables = environmentOf(this.context.kernel, task, this.context.onGap) ?? [];
    return ["LD_PRELOAD", "LD_AUDIT"].flatMap((name) => {
      const values = variables.flatMap((one) => (one.startsWith(`${name}=`) ? one.slice(name.length + 1) : []));
      return this.parse(root, name, values.join(" "));
    });
  }

  private parse(root: Location, by: string, list: string): Preload[] {
    const { onGap } = this.context;
    const entries = [...new Set(list.match(/[^\s:]+/g))];
    if (entries.length > MOST_PRELOADS) onGap(`Only the first ${MOST_PRELOADS} entries of ${by} were read.`);
    return entries.slice(0, MOST_PRELOADS).map((entry) => {
      const file = orGap(`An entry of ${by}`, onGap, () => {
        const found = entry.startsWith("/") ? this.walker.find(root, entry) : "uncached";
        if (typeof found === "string") return undefined;
        return { path: dentryPath(found.dentry, found.mount), inode: required(found.dentry, "d_inode") };
      });
      return { by, entry, file };
    });
  }
}

const unloadedRow = ({ by, entry, file }: Preload): Row => ({
  path: file?.path ?? entry,
  preloaded_by: by,
  ...(file && fileFacts(file.path, file.inode)),
});

/** A JIT maps a deleted file or a memfd in one piece; a loader maps each segment. */
const isUnusual = ({ path, hasCode, mappings }: Library): boolean =>
  hasCode && mappings > 1 && (path.endsWith(DELETED) || isTemporaryPath(path));

export const plugin = builtinPlugin("library_origins", function* (context) {
  const { kernel, onGap } = context;
  const preloads = new Preloads(context);
  const loaded = new Set<Preload>();
  yield* perProcess({ ...context, params: {} }, function* (task, owner) {
    const mappings = mappingsOf(kernel, task, onGap);
    const root = mappings.length > 0 ? folderOf(task, "root", onGap) : undefined;
    if (!root) return;
    const own = preloads.inEnvironment(root, task);
    const wanted = [...own, ...preloads.inFile(root)];
    const runtime = runtimeAmong(new Set(mappings.map(({ path }) => path)));
    for (const library of librariesAmong(mappings, task, onGap)) {
      const matches = wanted.filter((preload) => namesLibrary(preload, library));
      for (const preload of matches) loaded.add(preload);
      const { path, file, start: base } = library;
      if (!file || (matches.length === 0 && !isUnusual(library))) continue;
      const facts = orGap(`The file of a library of pid ${owner.pid}`, onGap, () => ({
        ...fileFacts(path, required(file, "f_inode")),
        upgraded: path.endsWith(DELETED) ? wasUpgraded(kernel, file, path, preloads.walker) : undefined,
      }));
      yield { ...owner, path, base, preloaded_by: matches.at(-1)?.by, ...facts, runtime };
    }
    for (const preload of own) if (!loaded.has(preload)) yield { ...owner, ...unloadedRow(preload) };
  });
  const root = hostRoot(kernel, onGap);
  for (const preload of root ? preloads.inFile(root) : []) {
    if (!loaded.has(preload)) yield orGap(PRELOAD_FILE, onGap, () => unloadedRow(preload));
  }
});
