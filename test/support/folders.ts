import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

export const root = resolve(import.meta.dir, "../..");

export const scratchRoot = mkdtempSync(join(process.env.PAGEWALK_TEST_SCRATCH ?? tmpdir(), "pagewalk-test-"));
chmodSync(scratchRoot, 0o755);

/** A new empty folder, removed when the run ends. Other users may enter it, for tests that drop root. */
export function scratchFolder(label = "dir") {
  const folder = mkdtempSync(join(scratchRoot, `${label}-`));
  chmodSync(folder, 0o755);
  return folder;
}

export const removeScratch = () => rmSync(scratchRoot, { recursive: true, force: true });
process.on("exit", removeScratch);
