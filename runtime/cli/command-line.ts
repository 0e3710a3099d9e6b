// Splits the command line into a command and its flags.
import { resolve } from "node:path";
import { type Flag, type FlagValues, START_UP_FLAGS } from "../server/policy";
import type { ToolCommand, ToolFlag } from "../specs/entries";
import { currentCommands } from "../specs/tool-list";
import { attempt, didYouMean, quoted, ToolError } from "../support/errors";

export type { ToolCommand };

export const OUTPUT_FLAGS: readonly Flag[] = [
  { flag: "--json", doc: "Print the result object, with all its rows." },
  { flag: "--out", label: "DIR", doc: "Save artifacts in this folder." },
  { flag: "--help", doc: "Show help, for a tool or command if one is named." },
  { flag: "--version", doc: "Show the version." },
];

/** The flags of commands that are not tools. */
export const COMMAND_FLAGS: Readonly<Record<string, readonly Flag[]>> = {
  docs: [
    { flag: "--port", label: "N", doc: "Serve on this port." },
    { flag: "--out", label: "DIR", doc: "Write it to this folder as static files." },
    { flag: "--force", doc: "With --out, replace the pages of a manual that is there." },
  ],
  "install-plugin": [{ flag: "--force", doc: "Replace a copy that is there." }],
};

export const SHORT_FLAGS: Readonly<Record<string, string>> = { "-h": "--help", "-V": "--version", "-v": "--version" };

export interface CommandLine {
  /** The words that are not flags: a command or tool, and any operands. */
  readonly words: readonly string[];
  readonly tool?: ToolCommand;
  readonly values: FlagValues;
}

export const findTool = (name: string | undefined): ToolCommand | undefined =>
  currentCommands().find((command) => command.name === name?.replaceAll("-", "_"));

const usageError = (what: string, tool: ToolCommand | undefined): ToolError =>
  new ToolError("invalid_argument", what, `See pagewalk ${tool ? `${tool.name} ` : ""}--help`);

function knownFlags(tool: ToolCommand | undefined): Flag[] {
  const own = tool?.flags.map(({ flag, type, label, doc }) => ({
    flag,
    doc,
    label: type === "bool" ? undefined : label,
  }));
  return [...START_UP_FLAGS, ...OUTPUT_FLAGS, ...(own ?? [])];
}

/** `ownCommands` are the first words that are known besides tools. */
export function parseCommandLine(argv: readonly string[], ownCommands: readonly string[]): CommandLine {
  const words: string[] = [];
  const values = new Map<string, string[]>();
  const rest = [...argv];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (!word.startsWith("-") || word === "-") {
      if (words.push(word) === 1 && !findTool(word) && !ownCommands.includes(word))
        throw unknownCommand(word, ownCommands);
      continue;
    }
    const tool = findTool(words[0]);
    const [, typed = word, attached] = /^([^=]*)=(.*)$/s.exec(word) ?? [];
    const name = SHORT_FLAGS[typed] ?? typed.replaceAll("_", "-");
    const known = [...knownFlags(tool), ...(COMMAND_FLAGS[words[0] ?? ""] ?? [])];
    const flag = known.find((candidate) => candidate.flag === name);
    if (!flag && words.length === 0 && findTool(rest.find(findTool))?.flags.some((own) => own.flag === name))
      throw usageError(`${name} must come after the tool's name`, undefined);
    if (!flag)
      throw usageError(
        `${quoted(typed)} is not a flag${didYouMean(
          name,
          known.map(({ flag }) => flag),
        )}`,
        tool,
      );
    const takesNext = flag.label !== undefined || rest[0] === "true" || rest[0] === "false";
    const value = attached ?? (takesNext ? rest.shift() : "true");
    if (value === undefined) throw usageError(`${name} needs a value`, tool);
    if (!flag.label && value !== "true" && value !== "false")
      throw usageError(`${name} takes only true or false`, tool);
    values.set(name, [...(values.get(name) ?? []), value]);
  }
  return { words, tool: findTool(words[0]), values };
}

function unknownCommand(word: string, others: readonly string[]): ToolError {
  const hint = didYouMean(word, [...others, ...currentCommands().map(({ name }) => name)]);
  return usageError(`${quoted(word)} is not a tool or command${hint}`, undefined);
}

function isJson(text: string, opener: string): boolean {
  return attempt(() => text.trimStart().startsWith(opener) && JSON.parse(text) !== undefined) ?? false;
}

function argumentValue({ flag, type, label }: ToolFlag, given: readonly string[], tool: ToolCommand): unknown {
  const [first = ""] = given;
  if (type === "list") {
    if (given.length === 1 && isJson(first, "[")) return first;
    return /^list of (offset|integer|pid|u64|\()/.test(label) ? given.flatMap((value) => value.split(",")) : given;
  }
  if (type === "map" && !(given.length === 1 && isJson(first, "{"))) {
    const pairs = given.map((pair) => /^([^=]+)=(.*)$/s.exec(pair)?.slice(1));
    if (pairs.includes(undefined)) throw usageError(`${flag} takes NAME=VALUE, repeated, or one JSON object`, tool);
    return Object.fromEntries(pairs.filter((pair) => pair !== undefined));
  }
  if (given.length > 1) throw usageError(`${flag} is given more than once`, tool);
  // A URL is left for the pipeline to refuse.
  return type === "path" && !first.includes("://") ? resolve(first) : first;
}

/** The tool's arguments, as an MCP client would send them. */
export function toolInput(tool: ToolCommand, { words, values }: CommandLine): Record<string, unknown> {
  if (words[1] !== undefined) {
    const flags = tool.flags.map(({ flag }) => flag).join(", ") || "no arguments";
    throw usageError(`${quoted(words[1])} follows no flag; ${tool.name} takes ${flags}`, tool);
  }
  return Object.fromEntries(
    tool.flags.flatMap((flag) => {
      const given = values.get(flag.flag);
      return given ? [[flag.argument, argumentValue(flag, given, tool)]] : [];
    }),
  );
}
