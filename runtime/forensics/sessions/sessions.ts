// The images that are open.
import { type Dirent, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { limits } from "../../../generated/limits";
import type { Call } from "../../contract";
import { quoted, systemCode, ToolError } from "../../support/errors";
import { checkPath, paths, realPathWithin } from "../../support/paths";
import type { ImageFile } from "../../targets/image/image";
import { openImage, unpackImage } from "../../targets/image/open";
import { symbolFolders } from "../install/locate";
import { ImageSession, type SessionOwner, type SessionSettings } from "./session";

// Volatility walks a folder of symbols by itself, so the links in one are judged before any engine is given it.

function entriesIn(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    // It is a file, or the engines cannot list it either.
    if (systemCode(error)) return [];
    throw error;
  }
}

/** Throws unless all that lies under `path` resolves inside the roots. No roots means anywhere. */
function refuseLinksOutOf(roots: readonly string[], path: string): void {
  if (roots.length === 0) return;
  const folders = new Set([path]);
  let count = 0;
  for (const folder of folders) {
    for (const entry of entriesIn(folder)) {
      if (++count > limits.symbol_folder_entries) {
        const what = `${quoted(path)} holds more names than the symbol_folder_entries limit, too many to check against --root`;
        throw new ToolError("limit_exceeded", what, "Give the symbol file itself, or a smaller folder");
      }
      if (entry.isFile()) continue;
      const inner = join(folder, entry.name);
      const real = realPathWithin(roots, inner);
      if (real === undefined) {
        const what = `${quoted(inner)}, in symbols_path, does not resolve to a path inside the folders given by --root`;
        throw new ToolError("denied", what, "Remove that link, or give the symbol file itself");
      }
      folders.add(real);
    }
  }
}

/** The open images, each for as long as its file stays the same. */
export class Sessions implements SessionOwner {
  /** By resolved path. */
  private readonly opened = new LRUCache<string, ImageSession>({
    max: limits.image_sessions,
    disposeAfter: (session) => session.release(),
  });

  constructor(
    private readonly permits: (path: string) => boolean,
    private readonly roots: readonly string[],
    readonly forget: (key: string) => void,
  ) {}

  /** A compressed image can be opened only while this, or a session of it, is held. */
  unpack(path: string, call: Call): Promise<Disposable | undefined> {
    return unpackImage(path, this.permits, call);
  }

  /** Settings that are given replace the session's; the others stay. */
  open(path: string, given: SessionSettings, call: Call): ImageSession {
    if (given.symbolsPath) this.checkSymbolsPath(given.symbolsPath);
    const image = openImage(path, this.permits);
    const known = this.opened.peek(image.path);
    const isSameFile = known?.image.fingerprint === image.fingerprint;
    if (known && !isSameFile) {
      call.warn("The image has changed, so its session began anew; of its settings only symbols_path was kept.");
    }
    // Symbols are checked against the image, but nothing would show that an address had gone stale.
    const kept = isSameFile ? known.settings : { symbolsPath: known?.settings.symbolsPath };
    const settings = { ...kept, ...Object.fromEntries(Object.entries(given).filter(([, one]) => one !== undefined)) };
    const isUnchanged = isSameFile && Bun.deepEquals(settings, known.settings);
    const session = isUnchanged ? known : new ImageSession(image, settings, this);
    this.opened.set(image.path, session);
    if (isUnchanged) image[Symbol.dispose]();
    return session;
  }

  isCurrent({ path, fingerprint }: ImageFile): boolean {
    try {
      using now = openImage(path, this.permits);
      return now.fingerprint === fingerprint;
    } catch {
      return false;
    }
  }

  list(): ImageSession[] {
    return [...this.opened.values()].reverse();
  }

  /** Calls that are using the session finish first. */
  close(session: ImageSession): void {
    this.opened.delete(session.image.path);
  }

  /** The operator's symbol folders are searched anyway, so a path in them needs no --root. */
  private checkSymbolsPath(path: string): void {
    checkPath(path);
    const isSearched = symbolFolders().some((folder) => paths.contains(folder, path));
    if (!isSearched && !this.permits(path)) {
      const what = `The symbols_path ${quoted(path)} does not resolve to a path inside the folders given by --root`;
      throw new ToolError("denied", what, "Put the symbols under one of them, or in `symbols` in the home folder");
    }
    if (!isSearched) refuseLinksOutOf(this.roots, path);
    if (existsSync(path)) return;
    const what = `The symbols_path ${quoted(path)} does not exist`;
    throw new ToolError("not_found", what, "Give an ISF file, or a folder that holds some");
  }
}
