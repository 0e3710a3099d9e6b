// An installation is a link to a build. A build is finished before it is linked and never changes afterwards,
// so an interrupted or concurrent installation cannot leave half of one in use.
import { addAbortListener } from "node:events";
import {
  accessSync,
  constants,
  type DisposableTempDir,
  mkdirSync,
  mkdtempDisposableSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { limits } from "../../../generated/limits";
import { type ProcessGroup, startGroup } from "../../../native/process-group";
import { asToolError, attempt, messageOf, systemCode, ToolError } from "../../support/errors";
import { freeBytes } from "../../support/home";
import { system } from "./system";

const BUILD = /\.build-(\d+)-\w{6}$/;
const USER = /^\.used-by-(\d+)$/;

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) === "EPERM";
  }
}

export function currentBuild(link: string): string | undefined {
  return attempt(() => system.readLink(link));
}

/** Keeps a build from being swept while this process lives. */
export function holdBuild(build: string): void {
  // A read-only installation is still usable.
  attempt(() => writeFileSync(join(build, `.used-by-${process.pid}`), ""));
}

/** Removes the builds that are not linked, and whose maker and users have ended. */
export function sweepBuilds(link: string): void {
  for (const name of readdirSync(dirname(link))) {
    const maker = name.startsWith(`${basename(link)}.`) && BUILD.exec(name)?.[1];
    if (!maker || isAlive(Number(maker)) || basename(currentBuild(link) ?? "") === name) continue;
    const build = join(dirname(link), name);
    try {
      const users = readdirSync(build).flatMap((entry) => USER.exec(entry)?.[1] ?? []);
      if (!users.map(Number).some(isAlive)) rmSync(build, { recursive: true, force: true });
    } catch {
      // Another sweep is at it, or the next will be.
    }
  }
}

/** For a build that holds programs or libraries. */
export function refuseNoexec(build: string): void {
  const probe = join(build, ".probe");
  writeFileSync(probe, "", { mode: 0o700 });
  try {
    accessSync(probe, constants.X_OK);
  } catch {
    const what = `${dirname(build)} is on a file system mounted noexec, from which no engine can run`;
    throw new ToolError("unavailable", what, "Set PAGEWALK_HOME to a folder on another one");
  } finally {
    rmSync(probe);
  }
}

/** Has `make` fill a new folder, then points the link at it in one step. */
export async function replaceBuild(link: string, make: (folder: string) => Promise<void>): Promise<void> {
  let build: DisposableTempDir | undefined;
  try {
    mkdirSync(dirname(link), { recursive: true, mode: 0o700 });
    build = mkdtempDisposableSync(`${link}.build-${process.pid}-`);
    await make(build.path);
    await system.writeLink(link, build.path);
  } catch (error) {
    build?.remove();
    const free = freeBytes(dirname(link));
    // Python and Git do not always say that they ran out of room.
    const isCramped = free < limits.install_room_bytes && asToolError(error).code !== "cancelled";
    if (error instanceof ToolError && !isCramped) throw error;
    const room = isCramped ? `, and its disk has only ${Math.floor(free / 2 ** 20)} MiB free` : "";
    const what = `${link} cannot be written${room} (${asToolError(error).what})`;
    throw new ToolError("unavailable", what, "Make room there, or set PAGEWALK_HOME to a writable folder");
  }
  sweepBuilds(link);
}

interface StepResult {
  readonly ok: boolean;
  readonly stdout: string;
  /** The end of what it said on stderr, on one line. */
  readonly complaint: string;
}

interface StepOptions {
  readonly signal?: AbortSignal;
  readonly env?: Readonly<Record<string, string | undefined>>;
}

const COMPLAINT_CHARACTERS = 700;

/** The address of an index or repository may hold a password or token. */
export const withoutCredentials = (text: string): string => text.replace(/:\/\/[^/\s]*@/g, "://");

/** Runs Python, pip or Git to its end. Aborting ends it and all that it started, and throws. */
export async function runStep(argv: string[], { signal, env }: StepOptions = {}): Promise<StepResult> {
  const throwIfAborted = (): void => {
    if (signal?.aborted) throw new ToolError("cancelled", "The installation was interrupted", "Run `pagewalk setup`");
  };
  throwIfAborted();
  let started: ProcessGroup;
  try {
    started = startGroup(argv, { env: { ...process.env, ...env } });
  } catch (error) {
    return { ok: false, stdout: "", complaint: messageOf(error) };
  }
  using group = started;
  const { child, end } = group;
  const deadline = AbortSignal.timeout(limits.install_step_time);
  using _ = addAbortListener(signal ? AbortSignal.any([signal, deadline]) : deadline, end);
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  throwIfAborted();
  const said = deadline.aborted ? "it passed install_step_time" : stderr.trim() || stdout.trim() || `exit code ${code}`;
  const complaint = withoutCredentials(said).replace(/\s+/g, " ").slice(-COMPLAINT_CHARACTERS);
  return { ok: code === 0, stdout: stdout.trim(), complaint };
}

// What `pagewalk setup` installs.

export const VOLATILITY_VERSION = "2.28.2";

/** Volatility, its one dependency, and the extras without which plugins vanish, within the ranges that it declares. */
export const PYTHON_PACKAGES: Readonly<Record<string, string>> = {
  volatility3: VOLATILITY_VERSION,
  pefile: "2024.8.26",
  "yara-python": "4.5.4",
  pycryptodome: "3.24.1",
  capstone: "5.0.9",
};

/** The wheel in which memoxide's maker ships it. */
export const MEMOXIDE = {
  package: "mem-forensics-mcp",
  version: "1.2.1",
  wheelSha256: "6ed3aecddd1535d560d45f7bee968633da820cc6bcb40f2fb836c5b5d09f244b",
  member: "engines/memoxide/x86_64/memoxide",
  sha256: "b8fbd485fd1dc5d4faf772ffb6214b53b2baf833b5fffee7c17748a8436fafa1",
} as const;
