import { LRUCache } from "lru-cache";
import { limits } from "../../../generated/limits";
import type { Call } from "../../contract";
import { identify } from "../../formats/identify";
import { type ByteSource, changedError, StoredFiles } from "../../memory/stored-files";
import { quoted, ToolError } from "../../support/errors";
import { isDownloaded } from "../../symbols/downloads";
import { SymbolCache } from "../../symbols/elf-files";
import { Sysroot } from "../../symbols/sysroot";
import type { CoreTarget } from "../target";
import { unpack, unpackedCopy } from "../unpacked";
import type { CorePaths, Dump, DumpSource } from "./dump";
import { machineImageError, notACoreError } from "./dump";
import { readElfDump } from "./elf-dump";
import { withInferences } from "./inferred";
import { readMinidump } from "./minidump/dump";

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

interface Opened {
  readonly target: CoreTarget;
  readonly files: StoredFiles;
  /** Keeps a compressed file's unpacked copy. */
  readonly copy?: Disposable;
}

/** Opens cores and minidumps, and keeps the last few for as long as their files stay the same. */
export class Cores {
  private readonly opened = new LRUCache<string, Opened>({
    max: limits.open_cores,
    ttl: limits.idle_lifetime,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: ({ copy }) => copy?.[Symbol.dispose](),
  });
  private readonly symbolCache = new SymbolCache();

  /** `permits` has the last word on every file, those that a core names included. */
  constructor(private readonly permits: (path: string) => boolean) {}

  /** A compressed dump can be opened only while this is held, or while it is open already. */
  unpack(path: string, call: Call): Promise<Disposable | undefined> {
    const wants = (head: ByteSource): boolean => ["elf", "minidump"].includes(identify(head).kind);
    return unpack(path, this.permits, { limit: "unpacked_core_bytes", wants }, call);
  }

  open(paths: CorePaths): CoreTarget {
    const key = JSON.stringify([paths.core, paths.exe, paths.sysroot]);
    const known = this.opened.get(key);
    if (known?.files.isCurrent) return known.target;
    const opened = this.read(paths);
    this.opened.set(key, opened);
    return opened.target;
  }

  private read(paths: CorePaths): Opened {
    const files = new StoredFiles((path) => this.permits(path) || isDownloaded(path));
    using _hold = files.hold();
    const stored = files.open(paths.core);
    const copy = unpackedCopy(stored);
    const sysroot = new Sysroot(paths.sysroot, files);
    const dump = withInferences(
      readDump({ paths, files, sysroot, file: copy?.file ?? stored, symbolCache: this.symbolCache }),
    );
    const verify = (): void => {
      if (!files.isUnchanged(paths.core)) throw changedError(paths.core);
    };
    const target: CoreTarget = {
      ...dump,
      kind: "core",
      damage: [...(copy?.gaps ?? []), ...dump.damage],
      // A module's files are looked for when it is first needed.
      get notices(): string[] {
        return [...dump.notices, ...sysroot.notices];
      },
      verify,
      reopen: () => {
        verify();
        return this.open(paths);
      },
      hold() {
        const holds = new DisposableStack();
        holds.use(files.hold());
        holds.use(copy?.hold());
        return holds;
      },
    };
    return { target, files, copy: copy?.hold() };
  }
}
