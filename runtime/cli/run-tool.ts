// The CLI front end: one call, run to its end.
import { closeSync, createReadStream, ftruncateSync, mkdirSync, writeSync } from "node:fs";
import { join, parse } from "node:path";
import { limits } from "../../generated/limits";
import { DraftFile } from "../../native/draft-file";
import type { Progress } from "../server/jobs";
import type { Answer, Delivery, Pipeline } from "../server/pipeline";
import type { Artifact } from "../server/results";
import { messageOf, quoted, systemCode, ToolError } from "../support/errors";
import { applyAttributes } from "../support/file-attributes";
import { checkPath, paths } from "../support/paths";
import { writeOut } from "../support/self";
import { eachRow } from "../support/spill-file";
import { decodeText } from "../support/text-file";
import { type CommandLine, type ToolCommand, toolInput } from "./command-line";
import { asJson, asText, inert, shownRows } from "./render";

const CHUNK_BYTES = 256 << 10;

function cannotSave(folder: string, error: unknown): ToolError {
  return new ToolError(
    "unavailable",
    `Artifacts cannot be saved in ${folder} (${messageOf(error)})`,
    "Give --out a writable folder with room",
  );
}

/** Called before the tool runs, so that a bad folder costs no work. */
function prepareFolder(folder: string): void {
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

// `pagewalk lua FILE`: the script comes from a file or from standard input.

const refusal = (what: string, next: string): ToolError => new ToolError("invalid_argument", what, next);

async function readScript(path: string): Promise<string> {
  const source = path === "-" ? "Standard input" : quoted(path);
  checkPath(path);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > limits.request_bytes) break;
      chunks.push(chunk);
    }
  } catch (error) {
    const what = `${source} cannot be read (${systemCode(error) ?? messageOf(error)})`;
    throw refusal(what, "Name a Lua file, or give the script's text with --script");
  }
  if (size > limits.request_bytes)
    throw refusal(`${source} is over the request_bytes limit of ${limits.request_bytes}`, "Shorten the script");
  const text = decodeText(Buffer.concat(chunks));
  if (typeof text !== "string") throw refusal(`${source} ${text.what}`, "Save the script's source as UTF-8");
  if (text === "") throw refusal(`${source} is empty`, "Name a Lua file, or give the script's text with --script");
  return text;
}

/** The same command line, with the text of a named or piped script as `--script`. */
async function withScriptFile(tool: ToolCommand, line: CommandLine): Promise<CommandLine> {
  const [, path = process.stdin.isTTY ? undefined : "-", ...rest] = line.words;
  if (tool.name !== "lua" || line.values.has("--script") || path === undefined) return line;
  const values = new Map(line.values).set("--script", [await readScript(path)]);
  return { ...line, words: [tool.name, ...rest], values };
}

const WRITE_CHARACTERS = 64 * 1024;
const CLEAR_LINE = "\r\x1b[K";

const tell = (text: string): Promise<void> => writeOut(`${inert(text)}\n`, process.stderr);

function showProgress({ done, total, message = "" }: Progress): void {
  const amount = total ? `${Math.floor((100 * done) / total)}%` : String(done);
  if (process.stderr.isTTY) process.stderr.write(`${CLEAR_LINE}${amount} ${inert(message)}`);
}

/** A triage gives only its first page of findings, and no later command could follow the cursor. */
function withAllFindings(answer: Answer, { state }: Pipeline): Answer {
  const { next_cursor, ...fields } = answer.fields;
  if (next_cursor === undefined || !fields.findings) return answer;
  const all = eachRow(state.results.get(String(fields.result_id)).rows);
  return { ...answer, fields: { ...fields, findings: [...all.take(Number(answer.input.limit ?? Infinity))] } };
}

const print =
  (json: boolean, pipeline: Pipeline): Delivery<void> =>
  async (given) => {
    const answer = withAllFindings(given, pipeline);
    if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE);
    const hash = new Bun.SHA256();
    let pending = "";
    const flush = async (): Promise<void> => {
      hash.update(pending);
      await writeOut(pending);
      pending = "";
    };
    for (const piece of json ? asJson(answer) : asText(answer)) {
      pending += piece;
      if (pending.length >= WRITE_CHARACTERS) await flush();
    }
    await flush();
    const [shown, total] = [shownRows(answer), answer.rows?.length ?? 0];
    if (!json && shown < total) await tell(`These are the first ${shown} of ${total} rows.`);
    if (!json && !answer.complete) await tell("The answer is partial.");
    for (const warning of json ? [] : (answer.warnings ?? [])) await tell(`warning: ${warning}`);
    return { value: undefined, sha256: hash.digest("hex") };
  };

export async function runTool(pipeline: Pipeline, tool: ToolCommand, line: CommandLine): Promise<void> {
  const folder = line.values.get("--out")?.at(-1);
  const admitted = pipeline.admit(tool.name, toolInput(tool, await withScriptFile(tool, line)), "cli");
  if (folder !== undefined) prepareFolder(folder);
  const supervision = { signal: new AbortController().signal, onProgress: showProgress };
  await admitted.run(supervision, print(line.values.get("--json")?.at(-1) === "true", pipeline));
  for (const artifact of pipeline.state.artifacts.list()) {
    if (folder !== undefined) await tell(`Saved ${saveArtifact(artifact, folder)}`);
    else if (!artifact.path) await tell(`${artifact.name} was not saved; --out DIR saves it.`);
  }
}
