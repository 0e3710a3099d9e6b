// The user's spec files: where they are, and when they change. Nothing heavy is loaded while there are none.
import { readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { join, parse } from "node:path";
import { limits } from "../../generated/limits";
import { toolsets } from "../../generated/toolsets";
import type { Tool } from "../contract";
import { attempt, firstFew, messageOf, systemCode, ToolError } from "../support/errors";
import { homeFolder } from "../support/home";
import type { Listing, ToolCommand } from "./entries";
import type { ToolModel } from "./model";

export interface UserTool {
  readonly model: ToolModel;
  readonly tool: Tool;
  readonly listing: Listing;
  readonly command: ToolCommand;
  /** The spec as written. */
  readonly text: string;
}

export interface SpecFile {
  readonly file: string;
  /** Each reads `file:line: reason`. A file that has any gives no tool. */
  readonly problems: readonly string[];
  readonly tool?: UserTool;
}

export interface UserSpecs {
  readonly files: readonly SpecFile[];
  readonly tools: readonly UserTool[];
}

export interface FoundFile {
  readonly file: string;
  /** Changes when the file does. */
  readonly stamp?: string;
  /** Why it is not read. */
  readonly refusal?: string;
}

export const specsFolder = (): string => join(homeFolder(), "specs");

function refusalOf(stats: Stats): string | undefined {
  if (!stats.isFile()) return "is not a plain file";
  return stats.size > limits.spec_bytes ? `is over the spec_bytes limit of ${limits.spec_bytes}` : undefined;
}

const unreadable = (file: string, error: unknown): FoundFile => ({
  file,
  refusal: `cannot be read (${systemCode(error) ?? messageOf(error)})`,
});

function examine(file: string): FoundFile {
  try {
    const stats = statSync(file);
    return { file, stamp: [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join(), refusal: refusalOf(stats) };
  } catch (error) {
    return unreadable(file, error);
  }
}

/** A folder may also be laid out as specs/ is, with one for each toolset. Editors keep their own files under a dot. */
function filesIn(folder: string, isTop: boolean): FoundFile[] {
  try {
    if (!statSync(folder, { throwIfNoEntry: false })) return [];
    return readdirSync(folder)
      .sort()
      .flatMap((name) => {
        if (isTop && Object.hasOwn(toolsets, name)) return filesIn(join(folder, name), false);
        return /^[^.].*\.ya?ml$/i.test(name) ? [examine(join(folder, name))] : [];
      });
  } catch (error) {
    // Such as a program that is named as a toolset is, or a home folder that is a file.
    return systemCode(error) === "ENOTDIR" ? [] : [unreadable(folder, error)];
  }
}

let folders: readonly string[] = [];
let current: UserSpecs = { files: [], tools: [] };
let loaded = { stamp: "[]", done: Promise.resolve() };
const listeners = new Set<() => void>();

export const userSpecs = (): UserSpecs => current;

/** These come before the home folder's, so their tools win. */
export function useSpecFolders(given: readonly string[]): Promise<void> {
  const real = (folder: string): string => attempt(() => realpathSync(folder)) ?? folder;
  const all = [...given, specsFolder()];
  folders = given.length === 0 ? all : all.filter((one, at) => all.map(real).indexOf(real(one)) === at);
  return refreshSpecs();
}

async function load(found: readonly FoundFile[]): Promise<void> {
  const files = found.length === 0 ? [] : (await import("./user-loader")).loadUserSpecs(found);
  const digests = (): string => current.tools.map(({ tool }) => tool.userDigest).join();
  const before = digests();
  current = { files, tools: files.flatMap(({ tool }) => tool ?? []) };
  if (digests() !== before) for (const listener of listeners) listener();
}

/** Loads the specs again if any file has changed. A call that is running keeps the tool that it began with. */
export function refreshSpecs(): Promise<void> {
  const found = folders.flatMap((folder) => filesIn(folder, true));
  const stamp = JSON.stringify(found);
  if (stamp !== loaded.stamp) loaded = { stamp, done: loaded.done.then(() => load(found)) };
  return loaded.done;
}

/** It polls: a watcher misses a folder that is made later, a link's target, and network file systems. */
export function watchSpecs(onToolsChanged: () => void): Disposable {
  listeners.add(onToolsChanged);
  const timer = setInterval(refreshSpecs, limits.spec_poll).unref();
  return {
    [Symbol.dispose](): void {
      clearInterval(timer);
      listeners.delete(onToolsChanged);
    },
  };
}

/** For a name that is no tool: throws the reason, if a spec of that name did not load. */
export function refuseBrokenSpec(name: string): void {
  const broken = current.files.find(({ file, tool }) => !tool && parse(file).name === name);
  if (!broken || current.tools.some(({ tool }) => tool.name === name)) return;
  const what = `The spec of ${name} did not load: ${firstFew(broken.problems, 5, "; ")}`;
  throw new ToolError("not_found", what, "Mend it; pagewalk check-specs checks it");
}
