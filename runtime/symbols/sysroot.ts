// Searches a dump's `sysroot` for files by their ids, whatever their names.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { limits } from "../../generated/limits";
import { descriptorPath } from "../../native/descriptor-path";
import type { ByteSource, StoredFiles } from "../memory/stored-files";
import { attempt, quoted } from "../support/errors";
import { paths } from "../support/paths";
import { openFirst } from "./elf-files";

/** A file's id, or undefined if it is of another format. It sees every file, so it should read little. */
export type IdReader = (source: ByteSource) => string | undefined;

/** Reading a file of the running kernel may block or act. */
const isOfKernel = (path: string): boolean =>
  /^\/(proc|sys|dev(?!\/shm))(\/|$)/.test(attempt(() => paths.real(path)) ?? "/proc");

export class Sysroot {
  readonly notices: string[] = [];
  private listed: string[] | undefined;
  private readonly indexes = new Map<IdReader, Map<string | undefined, string[]>>();

  constructor(
    private readonly folder: string | undefined,
    private readonly files: StoredFiles,
  ) {}

  /** The files that have this id, nearest first. The folder is read once for each `idOf`. */
  find(id: string, idOf: IdReader): readonly string[] {
    this.listed ??= this.list();
    const index = this.indexes.get(idOf) ?? Map.groupBy(this.listed, (path) => this.idAt(path, idOf));
    this.indexes.set(idOf, index);
    return index.get(id) ?? [];
  }

  private idAt(path: string, idOf: IdReader): string | undefined {
    using file = openFirst([path], ({ fd }) => this.files.permits(descriptorPath(fd)));
    return file && attempt(() => idOf(file.source));
  }

  /** Breadth first, so that in a whole system's root the limit spares what was put at the top. */
  private list(): string[] {
    const found: string[] = [];
    const folders = this.folder === undefined ? [] : [this.folder];
    for (const folder of folders) {
      if (isOfKernel(folder)) continue;
      this.files.watch(folder);
      for (const entry of attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
        if (found.length + folders.length > limits.sysroot_entries) {
          this.notices.push(
            `${quoted(this.folder ?? "")} holds more names than the sysroot_entries limit, so only its upper levels were searched by id.`,
          );
          return found;
        }
        const path = join(folder, entry.name);
        if (entry.isDirectory()) folders.push(path);
        else if (entry.isFile() || (entry.isSymbolicLink() && !isOfKernel(path))) found.push(path);
      }
    }
    return found;
  }
}
