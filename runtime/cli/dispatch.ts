// Decides what a command line asks for, and does it.

import { constants } from "node:os";
import { toolsets } from "../../generated/toolsets";
import { startRuntime } from "../binding";
import { parseSettings, type Settings } from "../server/policy";
import { messageOf, quoted, systemCode, ToolError } from "../support/errors";
import { ENDING_SIGNALS } from "../support/platform";
import { VERSION, writeOut } from "../support/self";
import { type CommandOptions, type CommandReport, type OwnCommand, reportFailure } from "./command";
import { type CommandLine, findTool, outputOptions, parseCommandLine, specOf, usageError } from "./command-line";
import { parseWithSpecs } from "./spec-flags";
import { inert } from "./terminal";

interface Command {
  readonly doc: string;
  /** The word that follows its name, if it takes one. */
  readonly operand?: string;
  /** The shell has none, since it uses the tools. */
  run?(options: CommandOptions): Promise<CommandReport>;
}

export const COMMANDS: Readonly<Record<string, Command>> = {
  shell: { doc: "Run tools one after another in a lasting session, with history and completion." },
  completion: {
    doc: "Print the completion script for a shell.",
    operand: "bash|zsh|fish",
    run: async (options) => (await import("./completion-scripts")).completion(options, ownCommands()),
  },
  setup: {
    doc: "Install the forensics engines, Volatility and memoxide, with pip.",
    run: async (options) => (await import("./setup")).setup(options),
  },
  config: {
    doc: "Print the entry that adds this server to an MCP client's settings, with any start-up flags.",
    operand: "[CLIENT]",
    run: async (options) => (await import("./config")).config(options),
  },
  doctor: {
    doc: "Check what works on this machine, and how to mend the rest.",
    run: async (options) => (await import("./doctor/doctor")).doctor(options),
  },
  docs: {
    doc: "Serve the manual to a browser on this machine, or write it as files.",
    run: async (options) => (await import("./docs")).docs(options),
  },
  "install-plugin": {
    doc: "Copy a bundled plugin, such as netcap, to the plugins folder.",
    operand: "NAME",
    run: async (options) => (await import("./setup")).installPlugin(options),
  },
  "check-specs": {
    doc: "Check the YAML specs in a folder, or all of yours, and run their examples.",
    operand: "[DIR]",
    run: async (options) => (await import("./specs")).checkSpecs(options),
  },
  "install-spec": {
    doc: "Copy an example to the specs folder: listeners, memory_by_file, needed_libraries or process_capabilities.",
    operand: "NAME",
    run: async (options) => (await import("./specs")).installSpec(options),
  },
  paths: {
    doc: "Show the folders that pagewalk uses.",
    run: async (options) => (await import("./setup")).paths(options),
  },
};

const ownCommands = (): OwnCommand[] =>
  Object.entries(COMMANDS).map(([name, { doc, operand }]) => ({ name, doc, operand }));

async function help({ words, tool }: CommandLine): Promise<string> {
  const { commandHelp, generalHelp, toolHelp } = await import("./help");
  const name = words[0] === "help" ? words[1] : words[0];
  const commands = ownCommands();
  const command = commands.find((known) => known.name === name);
  if (command) return commandHelp(command);
  const topic = tool ?? findTool(name);
  return topic ? toolHelp(topic) : generalHelp(commands);
}

/** A person who names a triage tool wants it. The toolset is optional only to keep an agent's list short. */
function settingsOf({ words, tool, values }: CommandLine): Settings {
  const settings = parseSettings(values);
  const wantsTriage = tool ? specOf(tool).toolset === "triage" : words[0] === "shell";
  if (!wantsTriage || values.has("--toolsets")) return settings;
  return {
    ...settings,
    toolsets: Object.keys(toolsets).filter((name) => name === "triage" || settings.toolsets.includes(name)),
  };
}

/** Serves MCP, or runs one tool or the shell. However that ends, the targets are let go first. */
async function useTools(line: CommandLine): Promise<number> {
  const { pipeline, shutdown } = startRuntime(settingsOf(line));
  const isShell = line.words[0] === "shell";
  // At the shell's prompt, Ctrl-C ends only a call.
  const signals = ENDING_SIGNALS.filter((name) => name !== "SIGINT" || !(isShell && process.stdin.isTTY));
  const signalled = new Promise<number>((resolve) => {
    for (const name of signals) process.on(name, () => resolve(128 + constants.signals[name]));
  });
  const { tool } = line;
  if (!tool && !isShell && process.stdin.isTTY)
    console.error("pagewalk is serving MCP on stdio. For the CLI, see pagewalk --help.");
  const ending = new AbortController();
  let refresh: Promise<void> | undefined;
  const onConnected = (): void => {
    refresh ??= import("../forensics/install/checkouts").then((module) => module.refreshInBackground(ending.signal));
  };
  async function work(): Promise<number> {
    if (tool) return (await import("./run-tool")).runTool(pipeline, tool, line);
    if (isShell) return (await import("./shell")).runShell(pipeline, outputOptions(line), ending.signal);
    await (await import("../server/mcp/serve")).serveMcp(pipeline, onConnected);
    return 0;
  }
  try {
    return await Promise.race([work(), signalled]);
  } finally {
    ending.abort();
    await Promise.all([shutdown(), refresh]);
  }
}

async function perform(line: CommandLine): Promise<number> {
  const isSet = (flag: string): boolean => line.values.get(flag)?.at(-1) === "true";
  const [first = "", ...operands] = line.words;
  const say = async (text: string, ok = true): Promise<number> => writeOut(`${text}\n`).then(() => (ok ? 0 : 1));
  if (isSet("--version")) return say(`pagewalk ${VERSION}`);
  if (isSet("--help") || first === "help") return say(await help(line));
  const command = COMMANDS[first];
  if (command && !command.operand && operands[0] !== undefined)
    throw new ToolError("invalid_argument", `${quoted(operands[0])} follows no flag`, `See pagewalk ${first} --help`);
  const { format, failOn } = outputOptions(line);
  if (!line.tool && failOn) throw usageError("--fail-on goes only with a tool", undefined);
  if (command?.run && format !== "table" && format !== "json")
    throw usageError(`${first} has no rows to print as ${format}`, undefined);
  const report = await command?.run?.({
    json: format === "json",
    force: isSet("--force"),
    operands,
    values: line.values,
  });
  return report ? say(report.text, report.ok) : useTools(line);
}

/** Returns the exit status. */
export async function dispatch(argv: readonly string[]): Promise<number> {
  // Each write reports its own failure, and no stray fault may take the targets down with the server.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  for (const event of ["uncaughtException", "unhandledRejection"]) {
    process.on(event, (error) => console.error(`pagewalk: internal: ${inert(messageOf(error))}`));
  }
  try {
    return await perform(await parseWithSpecs(argv, () => parseCommandLine(argv, ["help", ...Object.keys(COMMANDS)])));
  } catch (thrown) {
    // The reader of a pipe, such as `head`, has seen enough.
    return systemCode(thrown) === "EPIPE" ? 0 : reportFailure(thrown);
  }
}
