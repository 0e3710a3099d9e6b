// pagewalk shell: one server for many command lines, typed or piped.

import { createInterface, type Interface } from "node:readline";
import type { Answer, Pipeline } from "../server/pipeline";
import { START_UP_FLAGS } from "../server/policy";
import { refreshSpecs } from "../specs/user-specs";
import { invalidArgument, quoted, systemCode, ToolError } from "../support/errors";
import { VERSION, writeOut } from "../support/self";
import { hasOpenQuote, shellSplit } from "../support/shell-words";
import { reportFailure } from "./command";
import {
  type CommandLine,
  findTool,
  type OutputOptions,
  parseCommandLine,
  specOf,
  type ToolCommand,
} from "./command-line";
import { completeLine, fromHome } from "./completion";
import { shellHelp, toolHelp } from "./help";
import { HISTORY_LINES, History, isPlainCall } from "./history";
import { runTool } from "./run-tool";

const PROMPT = "pagewalk> ";
const TYPED_TABLE_ROWS = 200;
const LEAVING = ["exit", "quit"];
/** A whole word, or the value in `--flag=$name` or `NAME=$name`. */
const VARIABLE = /^((?:[\w-]+=){0,2})\$(pid|next_cursor|[a-z_]+_id)$/;
/** No value that a tool gives can read as a flag. */
const ID = /^\w[\w:.-]*$/;
const OPERATOR = /^(\|\|?|&&?|;|<|2?>>?)$/;
const HANDLE = /^(next_cursor|\w+_id)$/;

class Shell {
  readonly variables = new Map<string, string>();
  /** The call in progress. */
  call: AbortController | undefined;
  hasEnded = false;

  constructor(
    private readonly pipeline: Pipeline,
    private readonly defaults: OutputOptions,
    private readonly history?: History,
  ) {}

  /** Returns the line's exit status. */
  async perform(text: string): Promise<number> {
    this.call = new AbortController();
    const { signal } = this.call;
    await refreshSpecs();
    const words = shellSplit(text);
    if (words[0]?.text === "pagewalk") words.shift();
    const named = findTool(words[0]?.text);
    try {
      if (hasOpenQuote(text)) throw invalidArgument("A quote is not closed", "Close it on the same line, or write \\'");
      const argv = words.map((word) => this.expand(text.slice(word.start, word.end), word.text));
      return await this.run(parseCommandLine(argv, ["help", ...LEAVING]), text, signal);
    } catch (error) {
      if (named) this.forget(named);
      throw error;
    } finally {
      this.call = undefined;
    }
  }

  private async run(line: CommandLine, text: string, signal: AbortSignal): Promise<number> {
    const { tool, words, values } = line;
    const say = (said: string): Promise<number> => writeOut(`${said}\n`).then(() => 0);
    const fixed = START_UP_FLAGS.find(({ flag }) => values.has(flag))?.flag;
    if (fixed) throw invalidArgument(`${fixed} cannot change in a session`, `Start it with pagewalk shell ${fixed}`);
    if (values.has("--version")) return say(`pagewalk ${VERSION}`);
    this.hasEnded = LEAVING.includes(words[0] ?? "");
    if (this.hasEnded) return 0;
    if (!tool || values.has("--help")) {
      const topic = tool ?? findTool(words[1]);
      return say(topic ? toolHelp(topic) : shellHelp(this.pipeline.state.settings.toolsets));
    }
    return runTool(this.pipeline, tool, line, {
      signal,
      defaults: this.defaults,
      tableRows: this.history ? TYPED_TABLE_ROWS : Infinity,
      onAdmitted: (input) => isPlainCall(tool, input) && this.history?.add(text),
      keep: (answer) => this.keep(answer),
    });
  }

  private expand(raw: string, word: string): string {
    if (OPERATOR.test(raw))
      throw invalidArgument(`This shell has no ${raw}`, "Use --filter or --out, or quote it if it is an argument");
    if (raw.startsWith("~/")) return fromHome(word);
    const [, before, name] = VARIABLE.exec(raw) ?? [];
    if (name === undefined) return word;
    const value = this.variables.get(name);
    if (value !== undefined) return before + value;
    throw invalidArgument(`${quoted(`$${name}`)} has no value`, `Make a call that gives a ${name}, or quote the word`);
  }

  /** After a failure, later lines must not act on what an earlier call gave. */
  private forget(command: ToolCommand): void {
    const { name, output, row } = specOf(command);
    const takes = (argument: string): boolean => command.flags.some((flag) => flag.argument === argument);
    for (const field of Object.keys(output.shape))
      if (HANDLE.test(field) && !takes(field)) this.variables.delete(field);
    if (row) this.variables.delete("result_id");
    if (givesPid(name)) this.variables.delete("pid");
  }

  private keep(given: Answer): Answer {
    const { tool, input, rows, complete, resultId } = given;
    const columns = Object.keys(tool.row?.shape ?? {});
    const id = rows && this.pipeline.state.results.add({ rows, complete, columns }, resultId);
    if (givesPid(tool.name)) this.variables.set("pid", String(given.fields.pid ?? input.pid));
    for (const [name, value] of Object.entries({ ...given.fields, ...(id && { result_id: id }) }))
      if (HANDLE.test(name) && value !== undefined && ID.test(String(value))) this.variables.set(name, String(value));
    return id ? { ...given, fields: { ...given.fields, result_id: id } } : given;
  }
}

/** Other tools' pids may be an image's, a thread's or the server's own. */
const givesPid = (name: string): boolean => name === "run" || name === "attach";

/** The terminal stays raw during a call, so Ctrl-C arrives as a key and signals no helper or target. */
function openPrompt(shell: Shell, history: History): Interface {
  const reader = createInterface({
    input: process.stdin,
    output: process.stdout.isTTY ? process.stdout : process.stderr,
    terminal: true,
    prompt: PROMPT,
    history: history.load(),
    historySize: HISTORY_LINES,
    removeHistoryDuplicates: true,
    completer: (line: string) => completeLine(line, [...shell.variables.keys()]),
  });
  reader.on("SIGCONT", () => (shell.call ? reader.resume() : reader.prompt(true)));
  return reader;
}

/** Piped lines go on after a failure, and the status is that of the last one that failed. */
export async function runShell(pipeline: Pipeline, defaults: OutputOptions, ending: AbortSignal): Promise<number> {
  const history = process.stdin.isTTY ? new History() : undefined;
  const shell = new Shell(pipeline, defaults, history);
  const reader = history ? openPrompt(shell, history) : createInterface({ input: process.stdin, crlfDelay: Infinity });
  let isOpen = true;
  // Lines that were typed ahead of a Ctrl-C are dropped with the call.
  let [received, dropped] = [0, 0];
  reader.on("line", () => received++);
  reader.on("close", () => {
    isOpen = false;
  });
  ending.addEventListener("abort", () => reader.close());
  const interrupt = (): void => {
    dropped = received;
    if (shell.call) shell.call.abort(new ToolError("cancelled", "Ctrl-C ended the call", "The session goes on"));
    else if (isOpen) for (const name of ["e", "u"]) reader.write(null, { ctrl: true, name });
  };
  const lines = reader[Symbol.asyncIterator]();
  if (history) {
    reader.on("SIGINT", interrupt);
    process.on("SIGINT", interrupt);
    await writeOut(`pagewalk ${VERSION}. Type help for the tools, Tab to complete, Ctrl-D to leave.\n`, process.stderr);
    reader.prompt();
  }
  let [status, number] = [0, 0];
  for await (const text of lines) {
    if (ending.aborted) break;
    try {
      if (++number > dropped && !/^\s*(#|$)/.test(text)) status = (await shell.perform(text)) || status;
    } catch (error) {
      if (systemCode(error) === "EPIPE") break;
      if (!ending.aborted) status = await reportFailure(error);
    }
    if (shell.hasEnded) break;
    if (history && isOpen && number === received) reader.prompt(true);
  }
  if (history && !shell.hasEnded) await writeOut("\n", process.stderr).catch(() => {});
  return history ? 0 : status;
}
