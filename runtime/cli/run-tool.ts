// The CLI front end: one call, run to its end and printed.
import { setImmediate } from "node:timers/promises";
import type { Progress } from "../server/jobs";
import type { Answer, Pipeline } from "../server/pipeline";
import { operandPlan, operandUsage } from "../specs/operand-plan";
import { invalidArgument, systemCode, ToolError } from "../support/errors";
import { writeOut } from "../support/self";
import { eachRow } from "../support/spill-file";
import { prepareFolder, saveArtifact } from "./artifacts";
import {
  type CommandLine,
  type Format,
  type OutputOptions,
  outputOptions,
  specOf,
  type ToolCommand,
} from "./command-line";
import { judgeFor, type Verdict } from "./fail-on";
import { asCsv, asJson, asJsonLines } from "./formats";
import { asText } from "./render";
import { inert, Screen, tell } from "./terminal";
import { toolInput } from "./tool-input";

const WRITE_CHARACTERS = 64 * 1024;
const CLEAR_LINE = "\r\x1b[K";
// These name things in a server, which a command takes with it when it ends. A case keeps its results.
const HANDLES = ["result_id", "search_id", "session_id", "next_cursor", "uri"];

/** What a shell adds to a call. */
export interface Session {
  readonly signal: AbortSignal;
  readonly defaults: OutputOptions;
  /** How many rows a table has without --limit. */
  readonly tableRows: number;
  onAdmitted(input: object): void;
  /** Takes over the rows, and returns the answer with their id. */
  keep(answer: Answer): Answer;
}

function showProgress({ done, total, message = "" }: Progress): void {
  if (!process.stderr.isTTY) return;
  const amount = total ? `${Math.floor((100 * done) / total)}%` : String(done);
  const screen = Screen.of(process.stderr);
  process.stderr.write(CLEAR_LINE + screen.cut(`${amount} ${inert(message)}`, screen.columns - 1));
}

function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE);
}

/** A triage gives only its first page of findings, and no later command could follow the cursor. */
function withFindings(answer: Answer, { state }: Pipeline, count: number): Answer {
  const { next_cursor, ...fields } = answer.fields;
  if (next_cursor === undefined || !fields.findings) return answer;
  const all = eachRow(state.results.get(String(fields.result_id)).rows);
  return { ...answer, fields: { ...fields, findings: [...all.take(count)] } };
}

function withoutHandles(answer: Answer): Answer {
  const fields = Object.fromEntries(Object.entries(answer.fields).filter(([name]) => !HANDLES.includes(name)));
  return withKeptId({ ...answer, fields });
}

const withKeptId = (answer: Answer): Answer =>
  answer.resultId ? { ...answer, fields: { ...answer.fields, result_id: answer.resultId } } : answer;

/** Returns the hash of what was written, and whether it was all read. */
async function write(pieces: Iterable<string>, signal?: AbortSignal): Promise<[string, boolean]> {
  const hash = new Bun.SHA256();
  let pending = "";
  const flush = async (): Promise<void> => {
    hash.update(pending);
    await writeOut(pending);
    pending = "";
  };
  try {
    for (const piece of pieces) {
      pending += piece;
      if (pending.length < WRITE_CHARACTERS) continue;
      await flush();
      // Writing to a terminal never waits, so Ctrl-C would not be seen.
      await setImmediate();
      signal?.throwIfAborted();
    }
    await flush();
  } catch (error) {
    // The reader of a pipe, such as `head`, has seen enough. The exit status must still tell of findings.
    if (signal || systemCode(error) !== "EPIPE") throw error;
    return [hash.digest("hex"), false];
  }
  return [hash.digest("hex"), true];
}

async function print(answer: Answer, format: Format, session?: Session): Promise<string> {
  const { rows, input, fields, complete, warnings = [] } = answer;
  const count = Number(input.limit ?? (session && format === "table" ? session.tableRows : Infinity));
  const screen = Screen.of(process.stdout);
  const forms = {
    table: () => asText(session ? answer : withoutHandles(answer), count, screen),
    json: () => asJson(withKeptId(answer), count),
    jsonl: () => asJsonLines(answer, count),
    csv: () => asCsv(answer, count),
  };
  const [hash, wasRead] = await write(await forms[format](), session?.signal);
  if (format === "json" || !wasRead) return hash;
  const total = rows?.length ?? (fields.findings ? Number(fields.total) : 0);
  const errors = Screen.of(process.stderr);
  const notes = [
    count < total && `These are the first ${count} of ${total} rows${input.limit ? "" : "; --limit shows more"}.`,
    screen.hasCut && "Cells with … are cut to fit. A pipe or --format gets them whole.",
    !complete && errors.paint("yellow", "The answer is partial."),
    ...warnings.map((warning) => `${errors.paint("yellow", "warning:")} ${inert(warning)}`),
  ];
  const lines = notes.flatMap((note) => (note ? errors.wrap(note, "  ") : []));
  if (lines.length > 0) await writeOut(`${lines.join("\n")}\n`, process.stderr).catch(() => {});
  return hash;
}

/** The pipeline's next step lists arguments as an MCP client names them. A person who left one out needs the usage. */
function withUsage(error: unknown, command: ToolCommand, input: object): unknown {
  if (!(error instanceof ToolError) || error.code !== "invalid_argument") return error;
  const tool = specOf(command);
  const { keys } = operandPlan(command, tool);
  const lacksTarget = keys.length > 0 && !tool.targets.includes("none") && !keys.some((key) => key in input);
  if (!lacksTarget && command.flags.every(({ required, argument }) => !required || argument in input)) return error;
  const usage = `${command.name} [FLAGS] ${operandUsage(command, tool)}`.trimEnd();
  return invalidArgument(error.what, `Write ${usage}; ${command.name} --help lists the flags`);
}

/** Returns the exit status. */
export async function runTool(
  pipeline: Pipeline,
  command: ToolCommand,
  line: CommandLine,
  session?: Session,
): Promise<number> {
  // A report is nothing but its file.
  const unasked = command.name === "report" ? process.cwd() : undefined;
  const { format, failOn, folder = unasked } = outputOptions(line, session?.defaults);
  const { settings, artifacts } = pipeline.state;
  const { input, gaps } = await toolInput(command, specOf(command), line, settings, !session);
  let admitted: ReturnType<Pipeline["admit"]>;
  try {
    admitted = pipeline.admit(command.name, input, session ? "shell" : "cli");
  } catch (error) {
    throw withUsage(error, command, input);
  }
  session?.onAdmitted(input);
  const judge = failOn === undefined ? undefined : judgeFor(admitted.tool, admitted.input, failOn);
  if (folder !== undefined) prepareFolder(folder);
  const earlier = new Set(artifacts.list());
  const supervision = { signal: session?.signal ?? new AbortController().signal, onProgress: showProgress };
  const deliver = async (given: Answer): Promise<{ value: Verdict | undefined; sha256: string }> => {
    clearProgress();
    const marked =
      gaps.length > 0 ? { ...given, complete: false, warnings: [...gaps, ...(given.warnings ?? [])] } : given;
    const answer = session?.keep(marked) ?? marked;
    const value = judge?.(withFindings(answer, pipeline, Infinity));
    const shown = withFindings(answer, pipeline, Number(answer.input.limit ?? Infinity));
    return { value, sha256: await print(shown, format, session) };
  };
  const verdict = await admitted.run(supervision, deliver).finally(clearProgress);
  for (const artifact of artifacts.list().filter((one) => !earlier.has(one))) {
    if (folder !== undefined) await tell(`Saved ${saveArtifact(artifact, folder)}`);
    else if (!artifact.path) await tell(`${artifact.name} was not saved; --out DIR saves it.`);
  }
  if (verdict) await tell(verdict.message);
  return verdict?.status ?? 0;
}
