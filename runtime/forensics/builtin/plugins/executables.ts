import { PathWalker } from "../../../kernel/dentries";
import { descriptorsOf, filePath } from "../../../kernel/files";
import { orGap, required } from "../../../kernel/kernel";
import { memoryOf } from "../../../kernel/tasks";
import type { TypedObject } from "../../../memory/object";
import { DELETED } from "../../triage/checks/paths";
import { isOpenInSharedFolder, wasUpgraded } from "../origins";
import { builtinPlugin, type PluginContext, perProcess } from "../plugin";

const MEMORY_FILE = /^\/(proc\/kcore|dev\/(crash|mem|fmem|pmem))$/;
/** An acquisition tool opens little else. */
const FIRST_DESCRIPTORS = 16;

/** This can only excuse a process, so what cannot be read is no gap. */
function readsMemory({ kernel }: PluginContext, task: TypedObject): true | undefined {
  const ignore = (): void => {};
  const isMemory = (file: TypedObject): boolean =>
    /^(kcore|crash|[fp]?mem)$/.test(required(file, "f_path.dentry").text("d_name.name")) &&
    MEMORY_FILE.test(filePath(kernel, file));
  const first = descriptorsOf(kernel, task, ignore).take(FIRST_DESCRIPTORS);
  return orGap("", ignore, () => first.some(({ file }) => isMemory(file))) || undefined;
}

export const plugin = builtinPlugin("executables", (context) => {
  const { kernel, onGap } = context;
  const walker = new PathWalker(onGap);
  return perProcess(context, (task, owner) => {
    const file = memoryOf(task, onGap)?.follow("exe_file");
    if (!file) return [];
    const path = filePath(kernel, file);
    const upgraded =
      path.endsWith(DELETED) && !path.startsWith("/memfd:")
        ? (orGap(`The folder of pid ${owner.pid}'s program`, onGap, () => wasUpgraded(kernel, file, path, walker)) ??
          false)
        : undefined;
    const shared_folder = orGap(`The folder of pid ${owner.pid}'s program`, onGap, () =>
      isOpenInSharedFolder(file, path),
    );
    return [{ ...owner, path, upgraded, shared_folder, reads_memory: readsMemory(context, task) }];
  });
});
