// This program: its version, its standard output, and the roles that it re-executes itself in.
import { join } from "node:path";
import { version } from "../../package.json";
import { byPlatform } from "./platform";

/** Jobs that the binary does in a second copy of itself. `runtime/main.ts` dispatches on them. */
export type Role =
  | "tracer"
  | "dump-writer"
  | "lua"
  | "matcher"
  | "sql"
  | "debug-reader"
  | "symbol-reader"
  | "memoxide"
  | "plugins"
  | "plugin-thread";

export const ROLE_FLAG = "--internal-role";

const isCompiled = (): boolean => /^(\/\$bunfs\/|B:[\\/]~BUN)/.test(Bun.main);

/** The command line that re-executes this program in a role, as a child of this process. */
export function selfCommand(role: Role): string[] {
  const args = [ROLE_FLAG, role, String(process.pid)];
  if (!isCompiled()) return [process.execPath, "--no-install", join(import.meta.dir, "../main.ts"), ...args];
  // This link still leads to the running binary after an upgrade has replaced the file.
  return [byPlatform({ linux: `/proc/${process.pid}/exe`, windows: process.execPath }), ...args];
}

export const VERSION: string = version;

declare const SOURCE_DIGEST: string | undefined;

/** Tells apart builds of one version. A run from the sources is a build of its own. */
export const BUILD_ID: string = typeof SOURCE_DIGEST === "string" ? SOURCE_DIGEST : `${process.pid} ${Date.now()}`;

/** Resolves once the text has left. An unawaited write to a pipe can be cut short at exit. */
export function writeOut(text: string, stream: NodeJS.WriteStream = process.stdout): Promise<void> {
  return new Promise((resolve, reject) => {
    stream.write(text, (error) => (error ? reject(error) : resolve()));
  });
}
