// Saves a call's artifacts in the folder that --out names.
import { closeSync, ftruncateSync, mkdirSync, writeSync } from "node:fs";
import { join, parse } from "node:path";
import { DraftFile } from "../../native/draft-file";
import type { Artifact } from "../server/results";
import { messageOf, systemCode, ToolError } from "../support/errors";
import { applyAttributes } from "../support/file-attributes";
import { paths } from "../support/paths";
import { inert } from "./terminal";

const CHUNK_BYTES = 256 << 10;

function cannotSave(folder: string, error: unknown): ToolError {
  return new ToolError(
    "unavailable",
    `Artifacts cannot be saved in ${folder} (${messageOf(error)})`,
    "Give --out a writable folder with room",
  );
}

/** Called before the tool runs, so that a bad folder costs no work. */
export function prepareFolder(folder: string): void {
  try {
    const fault = paths.fault(folder);
    if (fault) throw new Error(`it ${fault}`);
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw cannotSave(folder, error);
  }
}

/** The name may come from a target, so it can neither leave the folder nor replace a file. */
function publishUnique(draft: DraftFile, folder: string, suggested: string): string {
  const plain =
    suggested
      .replace(/[^\w.+-]+/g, "_")
      .replace(/^[.-]+/, "")
      .slice(-200) || "artifact";
  const { name, ext } = parse(paths.fault(plain) ? `_${plain.replace(/\.$/, "_")}` : plain);
  for (let copy = 1; ; copy++) {
    const path = join(folder, copy === 1 ? name + ext : `${name}-${copy}${ext}`);
    try {
      draft.publish(path);
      return path;
    } catch (error) {
      if (systemCode(error) !== "EEXIST") throw error;
    }
  }
}

function copyInto(fd: number, { file }: Artifact): void {
  const zeroes = Buffer.alloc(CHUNK_BYTES);
  ftruncateSync(fd, file.size);
  for (let offset = 0; offset < file.size; offset += CHUNK_BYTES) {
    const bytes = file.read(offset, CHUNK_BYTES);
    // Zeroes are left as a hole, so that a sparse core stays sparse.
    if (zeroes.subarray(0, bytes.length).equals(bytes)) continue;
    for (let done = 0; done < bytes.length; ) done += writeSync(fd, bytes, done, bytes.length - done, offset + done);
  }
}

/** Returns the new file's path. */
export function saveArtifact(artifact: Artifact, folder: string): string {
  try {
    using draft = new DraftFile(folder);
    try {
      copyInto(draft.fd, artifact);
      if (artifact.attributes && !applyAttributes(draft.fd, artifact.attributes)) {
        process.stderr.write(`This folder's file system cannot keep the mode and times of ${inert(artifact.name)}.\n`);
      }
      return publishUnique(draft, folder, artifact.name);
    } finally {
      closeSync(draft.fd);
    }
  } catch (error) {
    throw cannotSave(folder, error);
  }
}
