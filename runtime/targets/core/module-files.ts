// The debug files of an ELF module, in a core or a minidump.
import { descriptorPath } from "../../../native/descriptor-path";
import { cachedPath } from "../../symbols/downloads";
import { buildIdIn, debuginfodKey, type ModuleFiles, moduleFiles, type OpenFile } from "../../symbols/elf-files";
import type { DumpSource } from "./dump";

/** Takes over `file`. A debug file outside --root is left out. */
export function dumpModuleFiles(
  { files, paths, sysroot }: DumpSource,
  file: OpenFile | undefined,
  identity: { readonly path: string; readonly buildId: string | undefined },
): ModuleFiles {
  const found = moduleFiles(file, identity, paths.sysroot ? [paths.sysroot, ""] : [""], (id) => {
    files.watch(cachedPath(debuginfodKey(id, "debuginfo")));
    return [...(paths.exe ? [paths.exe] : []), ...sysroot.find(id, buildIdIn)];
  });
  const permitted = (opened?: OpenFile): OpenFile | undefined =>
    opened && files.permits(descriptorPath(opened.fd)) ? opened : undefined;
  return { ...found, debugFile: permitted(found.debugFile), sharedDebugFile: permitted(found.sharedDebugFile) };
}
