import { posix } from "node:path";
import { folderOf, PathWalker } from "../../../kernel/dentries";
import { dentryPath, descriptorsOf, filePath, inodeType } from "../../../kernel/files";
import { orGap, required } from "../../../kernel/kernel";
import { argumentsOf, environmentOf } from "../../../kernel/process-memory";
import { bootTime, memoryOf, startTime } from "../../../kernel/tasks";
import type { TypedObject } from "../../../memory/object";
import { baseName, DELETED, isPackagePath, linkedPath } from "../../triage/checks/paths";
import { type Invocation, invocationOf } from "../interpreters";
import { datesOf, inSharedFolder, isOpenInSharedFolder, mayHaveInstalledSince, wasUpgraded } from "../origins";
import { builtinPlugin, type PluginContext, perProcess, type RowOf } from "../plugin";
import { unitChanged } from "../services";

type Script = Pick<
  RowOf<"scripts">,
  "script" | "deleted" | "upgraded" | "shared_folder" | "change_time" | "from_package"
>;

const DESCRIPTOR = /^\/(?:dev|proc\/self)\/fd\/(\d+)$/;
/** A shell moves its script to a descriptor from here up, out of the way of redirections. */
const FIRST_PRIVATE_DESCRIPTOR = 10;

/** A shell keeps its script open, so that is known for certain. */
function openScript(
  { kernel, onGap }: PluginContext,
  task: TypedObject,
  { script = "", shell }: Invocation,
  walker: PathWalker,
): Script | undefined {
  const given = DESCRIPTOR.exec(script)?.[1];
  if (!shell && given === undefined) return undefined;
  for (const { fd, file } of descriptorsOf(kernel, task, onGap)) {
    if (given === undefined ? fd < FIRST_PRIVATE_DESCRIPTOR : fd !== Number(given)) continue;
    if (inodeType(required(file, "f_inode")) !== "REG") continue;
    const path = filePath(kernel, file);
    if (given === undefined && baseName(path) !== baseName(script)) continue;
    const deleted = path.endsWith(DELETED);
    return {
      script: linkedPath(path),
      deleted,
      upgraded: deleted ? wasUpgraded(kernel, file, path, walker) : undefined,
      shared_folder: isOpenInSharedFolder(file, path),
      ...datesOf(required(file, "f_inode")),
    };
  }
  return undefined;
}

/** Other interpreters close theirs, so it is looked up by name. */
function namedScript(
  { kernel, onGap }: PluginContext,
  task: TypedObject,
  { script = "", interpreter }: Invocation,
  walker: PathWalker,
): Script {
  const [root, working] = [folderOf(task, "root", onGap), folderOf(task, "pwd", onGap)];
  if (!root || !working) return { script };
  const isRelative = !script.startsWith("/");
  const folder = linkedPath(dentryPath(working.dentry, working.mount));
  const path = isRelative ? posix.join(folder, script) : posix.normalize(script);
  const found = walker.find(root, path);
  if (typeof found !== "string")
    return {
      script: path,
      deleted: false,
      shared_folder: inSharedFolder(found.dentry, required(found.mount, "mnt.mnt_root"), path),
      ...datesOf(required(found.dentry, "d_inode")),
    };
  // It may have changed its folder or its root since it started, and Node adds the extension itself.
  const isPlaced = !isRelative || environmentOf(kernel, task, onGap)?.includes(`PWD=${folder}`);
  if (!isPlaced) return { script };
  const isConfined = dentryPath(root.dentry, root.mount) !== "/";
  const isWholeName = !interpreter.startsWith("node") || /\.[cm]?[jt]s$/.test(script);
  const isGone = found === "absent" && isWholeName && !isConfined;
  if (!isGone) return { script: path };
  const upgraded =
    isPackagePath(path) && mayHaveInstalledSince(kernel, startTime(task, bootTime(kernel)), root, walker);
  return { script: path, deleted: true, upgraded };
}

export const plugin = builtinPlugin("scripts", (context) => {
  const { kernel, onGap } = context;
  const walker = new PathWalker(onGap);
  return perProcess(context, function* (task, owner) {
    const program = memoryOf(task, onGap)?.follow("exe_file");
    const invocation = program && invocationOf(filePath(kernel, program), () => argumentsOf(kernel, task, onGap));
    if (!invocation) return;
    const find = (): Script =>
      openScript(context, task, invocation, walker) ?? namedScript(context, task, invocation, walker);
    const script = invocation.script ? orGap(`The script of pid ${owner.pid}`, onGap, find) : undefined;
    const unit_changed =
      invocation.shell && invocation.runs !== "input"
        ? orGap(`The unit of pid ${owner.pid}`, onGap, () => unitChanged(kernel, task, walker, onGap))
        : undefined;
    yield { ...owner, ...invocation, ...script, unit_changed };
  });
});
