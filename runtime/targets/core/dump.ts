// What every kind of dump provides, and why a file is not one.

import type { StoredFile, StoredFiles } from "../../memory/stored-files";
import { quoted, ToolError } from "../../support/errors";
import type { SymbolCache } from "../../symbols/elf-files";
import type { Sysroot } from "../../symbols/sysroot";
import type { CoreTarget } from "../target";

export interface CorePaths {
  readonly core: string;
  /** Where the program is now. */
  readonly exe?: string;
  /** Stands for `/` of the machine that wrote the core, or holds its libraries side by side. */
  readonly sysroot?: string;
}

/** What reading a dump of either format starts from. */
export interface DumpSource {
  readonly paths: CorePaths;
  readonly file: StoredFile;
  readonly files: StoredFiles;
  readonly symbolCache: SymbolCache;
  readonly sysroot: Sysroot;
}

/** The part of a target that depends on the file's format. */
export type Dump = Omit<CoreTarget, "kind" | "verify" | "reopen" | "hold">;

const NEXT = "Give as core_path the ELF core or minidump of one process";

export const notACoreError = (path: string, what: string): ToolError =>
  new ToolError("malformed", `${quoted(path)} is not a core or a minidump: it is ${what}`, NEXT);

export const programError = (path: string): ToolError =>
  new ToolError(
    "malformed",
    `${quoted(path)} is not a core or a minidump: it is an ELF executable or library`,
    `${NEXT}. To get a core, run the program after ulimit -c unlimited; or start it with run and stop_at_entry (in pagewalk shell), resume it, and give its pid`,
  );

export const machineImageError = (path: string, container: string): ToolError =>
  new ToolError("unsupported", `${quoted(path)} is an image of a whole machine (${container})`, NEXT);

export const architectureError = (path: string, architecture: string): ToolError =>
  new ToolError(
    "unsupported",
    `${quoted(path)} was written on ${architecture}, and only x86, x86-64 and arm64 are read`,
    "Use a debugger for that architecture",
  );

export const systemError = (path: string, system: string): ToolError =>
  new ToolError(
    "unsupported",
    `${quoted(path)} was written on ${system}, and only the ELF cores of Linux are read`,
    "Use that system's debugger, or lldb",
  );
