// The files that an ELF module lacks, and where debuginfod servers keep them.
import { parseElf, readNamedSections, SHT_NOBITS } from "../formats/elf/elf";
import type { ByteSource } from "../memory/stored-files";
import { serversIn, type WantedFile } from "./downloads";
import { buildIdIn, debuginfodKey, hasDwarf, type ModuleFiles, sharedFileId } from "./elf-files";
import type { Module } from "./symbols";

/** A server may end an answer early without saying so. */
function isWhole(source: ByteSource, size: number): boolean {
  const sections = readNamedSections(source);
  if (sections.length === 0 && parseElf(source)?.sectionTable.count !== 0) return false;
  return sections.every((section) => section.type === SHT_NOBITS || section.offset + section.size <= size);
}

const wanted = (name: string, buildId: string, kind: "debuginfo" | "executable"): WantedFile => ({
  name: `${name} (build id ${buildId})`,
  key: debuginfodKey(buildId, kind),
  urls: serversIn(process.env.DEBUGINFOD_URLS).map((server) => `${server}/buildid/${buildId}/${kind}`),
  isRight: (source, size) => buildIdIn(source) === buildId && isWhole(source, size),
});

/** The one that would name its functions comes first. `lacksCode` if the module's own file is needed too. */
export function missingElfFiles({ name, buildId }: Module, files: ModuleFiles, lacksCode = false): WantedFile[] {
  // No server knows a file by Go's own id, which has slashes.
  if (!buildId || buildId.includes("/") || name === "[vdso]") return [];
  const owner = [files.debugFile, files.file].find((file) => file && hasDwarf(file.source));
  const sharedId = owner && !files.sharedDebugFile ? sharedFileId(owner) : undefined;
  return [
    ...(owner ? [] : [wanted(`${name}.debug`, buildId, "debuginfo")]),
    ...(lacksCode ? [wanted(name, buildId, "executable")] : []),
    ...(sharedId ? [wanted(`${name}'s dwz file`, sharedId, "debuginfo")] : []),
  ];
}
