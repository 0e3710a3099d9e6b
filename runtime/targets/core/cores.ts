import { LRUCache } from "lru-cache";
import { limits } from "../../../generated/limits";
import { identify } from "../../formats/identify";
import { changedError, StoredFiles } from "../../memory/stored-files";
import { quoted, ToolError } from "../../support/errors";
import { isDownloaded } from "../../symbols/downloads";
import { SymbolCache } from "../../symbols/elf-files";
import { Sysroot } from "../../symbols/sysroot";
import type { CoreTarget } from "../target";
import type { CorePaths, Dump, DumpSource } from "./dump";
import { machineImageError, notACoreError } from "./dump";
import { readElfDump } from "./elf-dump";
import { readMinidump } from "./minidump";

function readDump(source: DumpSource): Dump {
  const { path } = source.file;
  const container = identify(source.file.source);
  switch (container.kind) {
    case "elf":
      return readElfDump(source);
    case "minidump":
      return readMinidump(source);
    case "empty":
      throw new ToolError(
        "truncated",
        `${quoted(path)} is empty: it holds 0 bytes, and a header takes at least 32`,
        "Check ulimit -c and the disk space where it was written",
      );
    case "compressed":
      throw new ToolError(
        "unsupported",
        `${quoted(path)} is compressed with ${container.name}`,
        `Unpack it first: ${container.unpack} < FILE > core`,
      );
    case "image":
      throw machineImageError(path, container.name);
    case "other":
      throw notACoreError(path, container.name);
    default:
      throw notACoreError(path, "of no known format (a raw image of a machine has none)");
  }
}

/** Opens cores and minidumps, and keeps the last few for as long as their files stay the same. */
export class Cores {
  private readonly opened = new LRUCache<string, { readonly target: CoreTarget; readonly files: StoredFiles }>({
    max: limits.open_cores,
  });
  private readonly symbolCache = new SymbolCache();

  /** `permits` has the last word on every file, those that a core names included. */
  constructor(private readonly permits: (path: string) => boolean) {}

  open(paths: CorePaths): CoreTarget {
    const key = JSON.stringify([paths.core, paths.exe, paths.sysroot]);
    const known = this.opened.get(key);
    if (known?.files.isCurrent) return known.target;
    this.opened.delete(key);
    const files = new StoredFiles((path) => this.permits(path) || isDownloaded(path));
    const target = this.read(paths, files);
    this.opened.set(key, { target, files });
    return target;
  }

  private read(paths: CorePaths, files: StoredFiles): CoreTarget {
    using _hold = files.hold();
    const sysroot = new Sysroot(paths.sysroot, files);
    const dump = readDump({ paths, files, sysroot, file: files.open(paths.core), symbolCache: this.symbolCache });
    const verify = (): void => {
      if (!files.isUnchanged(paths.core)) throw changedError(paths.core);
    };
    const reopen = (): CoreTarget => {
      verify();
      return this.open(paths);
    };
    return {
      ...dump,
      // A module's files are looked for when it is first needed.
      get notices(): string[] {
        return [...dump.notices, ...sysroot.notices];
      },
      kind: "core",
      verify,
      reopen,
      hold: () => files.hold(),
    };
  }
}
