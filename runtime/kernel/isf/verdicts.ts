// Which kernel a symbol file is for. Each version of a file is read once, and the verdict kept under the home folder.
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { once } from "../../contract";
import { versionOf } from "../../memory/stored-files";
import { systemCode } from "../../support/errors";
import { startRole } from "../../support/helper-process";
import { ensureFolder, homeFolder } from "../../support/home";
import { VERSION } from "../../support/self";
import { writeWholeSync } from "../../support/whole-file";
import type { KernelSign } from "../../targets/image/image";

export type Verdict = { readonly kernel: KernelSign } | { readonly damage: string };

const FOLDER = "symbol-index";

const verdictShape = once(() =>
  z.union([
    z.object({ kernel: z.object({ os: z.enum(["linux", "mac"]), banner: z.string() }) }),
    z.object({ kernel: z.object({ os: z.literal("windows"), pdbName: z.string(), guid: z.string(), age: z.int() }) }),
    z.object({ damage: z.string() }),
  ]),
);

/** One entry for each path, so that a file which changes replaces its own. */
const entryName = (path: string): string => `${Bun.CryptoHasher.hash("sha256", path, "hex").slice(0, 32)}.json`;

function identityOf(path: string): string | undefined {
  try {
    const stats = statSync(path, { bigint: true });
    return stats.isFile() ? `${VERSION}:${versionOf(stats)}` : undefined;
  } catch {
    return undefined;
  }
}

function knownVerdict(path: string): Verdict | undefined {
  try {
    const entry = JSON.parse(readFileSync(join(homeFolder(), FOLDER, entryName(path)), "utf8"));
    return entry.identity === identityOf(path) ? verdictShape().parse(entry.verdict) : undefined;
  } catch {
    return undefined;
  }
}

function remember(path: string, identity: string, verdict: Verdict): void {
  try {
    const entry = join(ensureFolder(FOLDER), entryName(path));
    writeWholeSync(entry, (draft) => writeFileSync(draft, JSON.stringify({ identity, verdict })));
  } catch (error) {
    // A home folder that cannot be written only costs time.
    if (!systemCode(error)) throw error;
  }
}

/** Unpacks and checks the whole file, unless this version of it has been. */
export async function verdictOn(path: string, signal: AbortSignal): Promise<Verdict> {
  const known = knownVerdict(path);
  if (known) return known;
  const identity = identityOf(path);
  if (!identity) return { damage: "it is not a regular file" };
  signal.throwIfAborted();
  using reader = startRole<never, Verdict>("symbol-reader", { args: [path], signal });
  const verdict = await reader.receive();
  // Waiting for its end keeps the memory of two readers from adding up.
  const death = await reader.death();
  signal.throwIfAborted();
  if (!verdict) return { damage: `its reader ${death}` };
  if (identityOf(path) !== identity) return { damage: "it changed while it was read" };
  remember(path, identity, verdict);
  return verdict;
}
