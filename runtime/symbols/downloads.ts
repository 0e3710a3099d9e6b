// Downloads debug files from debuginfod and symbol servers, into a cache that later calls read without the network.
import { closeSync, lstatSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { limits } from "../../generated/limits";
import { DraftFile } from "../../native/draft-file";
import type { Call } from "../contract";
import { type ByteSource, fileSource } from "../memory/stored-files";
import { attempt, messageOf, systemCode } from "../support/errors";
import { ensureFolder, homeFolder } from "../support/home";
import { paths, realPathWithin } from "../support/paths";

/** A file that a module lacks. */
export interface WantedFile {
  /** What a person would look for, with its id. */
  readonly name: string;
  /** Tells it from every other file, and names it in the cache. */
  readonly key: string;
  /** Tried in order. */
  readonly urls: readonly string[];
  /** Whether these bytes have the id that was asked for. */
  isRight(source: ByteSource, size: number): boolean;
}

const FOLDER = "debug-files";

const cacheFolder = (): string => join(homeFolder(), FOLDER);

/** Such a file may be read whatever --root says. */
export function isDownloaded(path: string): boolean {
  const folder = attempt(() => paths.real(cacheFolder()));
  return folder !== undefined && realPathWithin([folder], path) !== undefined;
}

/** Where the file lies once it has been downloaded. A dump chooses the key, so it must not lead out of the folder. */
export function cachedPath(key: string): string {
  const isPlain = /^[0-9a-z][0-9a-z_-]{0,127}\.[a-z]{1,12}$/.test(key);
  return join(cacheFolder(), isPlain ? key : Bun.SHA256.hash(key, "hex"));
}

/** The http and https addresses in a list, without final slashes. */
export const serversIn = (list: string | undefined): string[] =>
  (list ?? "")
    .split(/\s+/)
    .filter((word) => /^https?:\/\//i.test(word) && URL.canParse(word))
    .map((url) => url.replace(/\/+$/, ""));

/** Removes the oldest files, which can be downloaded again, until the rest fit the limit. */
function trimCache(folder: string): void {
  const files = readdirSync(folder).flatMap((name) => {
    const stats = attempt(() => lstatSync(join(folder, name)));
    return stats?.isFile() ? [{ path: join(folder, name), stats }] : [];
  });
  let total = 0;
  for (const { path, stats } of files.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)) {
    total += stats.size;
    if (total > limits.download_cache_bytes) attempt(() => rmSync(path));
  }
}

const tooLarge = (): Error => new Error(`it is over the download_bytes limit of ${limits.download_bytes}`);

/** One call's downloads, which share a time limit. What fails marks the call partial. */
export class Downloads {
  private readonly tried = new Set<string>();
  /** A server that does not answer is not waited for again. */
  private readonly silent = new Set<string>();
  private readonly deadline = AbortSignal.timeout(limits.download_time);

  constructor(private readonly call: Call) {
    call.passGate("network");
  }

  /** Whether this has put the file at `cachedPath(file.key)`. */
  async get(file: WantedFile): Promise<boolean> {
    if (this.tried.has(file.key)) return false;
    this.tried.add(file.key);
    const failures: string[] = [];
    for (const url of file.urls) {
      // The rest of an address may hold a password or a token.
      const { origin } = new URL(url);
      try {
        if (!this.silent.has(origin) && (await this.fetchFrom(url, file))) return true;
      } catch (error) {
        this.call.signal.throwIfAborted();
        failures.push(`from ${origin}: ${messageOf(error).replaceAll(url, origin).replace(/\.$/, "")}`);
      }
    }
    if (failures.length > 0) this.call.markPartial(`${file.name} could not be downloaded ${failures.join("; ")}.`);
    return false;
  }

  /** False if the server does not have it. `fetch` itself follows HTTP_PROXY, HTTPS_PROXY and NO_PROXY. */
  private async fetchFrom(url: string, file: WantedFile): Promise<boolean> {
    const controller = new AbortController();
    const giveUp = (): void => controller.abort(new Error("it sent nothing within the download_silence limit"));
    const silence = setTimeout(giveUp, limits.download_silence);
    let response: Response | undefined;
    try {
      response = await fetch(url, { signal: AbortSignal.any([this.call.signal, this.deadline, controller.signal]) });
      if (response.status === 404) return false;
      if (!response.ok) throw new Error(`it answered with status ${response.status}`);
      await this.store(response, file, () => silence.refresh());
      return true;
    } catch (error) {
      if (!response) this.silent.add(new URL(url).origin);
      throw this.deadline.aborted ? new Error("the call's download_time limit was reached") : error;
    } finally {
      clearTimeout(silence);
      controller.abort();
    }
  }

  private async store(response: Response, file: WantedFile, onData: () => void): Promise<void> {
    const total = Number(response.headers.get("content-length")) || undefined;
    if (total && total > limits.download_bytes) throw tooLarge();
    const folder = ensureFolder(FOLDER);
    using draft = new DraftFile(folder);
    try {
      let size = 0;
      for await (const part of response.body ?? []) {
        size += part.length;
        if (size > limits.download_bytes) throw tooLarge();
        writeFileSync(draft.fd, part);
        this.call.progress(size, total && Math.max(total, size), `Downloading ${file.name}`);
        onData();
      }
      if (!file.isRight(fileSource(draft.fd, size), size)) throw new Error("it sent another file, or a damaged one");
      // What lies there was of no use, or the file would not be wanted.
      rmSync(cachedPath(file.key), { force: true });
      attempt(
        () => draft.publish(cachedPath(file.key)),
        (error) => systemCode(error) === "EEXIST",
      );
    } finally {
      closeSync(draft.fd);
    }
    trimCache(folder);
  }
}
