// Splits the command line into a command and its flags.
import { lstatSync } from "node:fs";
import type { Tool } from "../contract";
import { type Flag, type FlagValues, START_UP_FLAGS } from "../server/policy";
import type { ToolCommand, ToolFlag } from "../specs/entries";
import { currentCommands, currentTools } from "../specs/tool-list";
import { refuseBrokenSpec } from "../specs/user-specs";
import { attempt, didYouMean, invalidArgument, quoted, ToolError } from "../support/errors";

export type { ToolCommand, ToolFlag };

export const FORMATS = ["table", "json", "jsonl", "csv"] as const;
export type Format = (typeof FORMATS)[number];
export const FAIL_LEVELS = ["any", "info", "low", "medium", "high", "critical"] as const;

export const OUTPUT_FLAGS: readonly Flag[] = [
  { flag: "--format", label: "FORMAT", doc: `One of ${FORMATS.join(", ")}. Default: table.` },
  { flag: "--json", doc: "Print the result object, with all its rows." },
  {
    flag: "--fail-on",
    label: "LEVEL",
    doc: "any, or the least severity. Exit with 3 on such findings, and with 4 if a partial answer has none.",
  },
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
  "check-specs": [{ flag: "--set", label: "NAME=VALUE", doc: "What $NAME stands for in examples. Repeatable." }],
  "install-spec": [{ flag: "--force", doc: "Replace a copy that is there." }],
  "install-plugin": [{ flag: "--force", doc: "Replace a copy that is there." }],
};

export const SHORT_FLAGS: Readonly<Record<string, string>> = { "-h": "--help", "-V": "--version", "-v": "--version" };

export interface CommandLine {
  /** The words that are not flags: a command or tool, and any operands. */
  readonly words: readonly string[];
  /** The index of the first of them that came after `--`. */
  readonly literalFrom: number;
  readonly tool?: ToolCommand;
  readonly values: FlagValues;
}

export const findTool = (name: string | undefined): ToolCommand | undefined =>
  currentCommands().find((command) => command.name === name?.replaceAll("-", "_"));

export function specOf({ name }: ToolCommand): Tool {
  const tool = currentTools().find((known) => known.name === name);
  if (!tool) throw new Error(`${name} has a command but no tool`);
  return tool;
}

export const usageError = (what: string, tool: ToolCommand | undefined): ToolError =>
  new ToolError("invalid_argument", what, `See pagewalk ${tool ? `${tool.name} ` : ""}--help`);

/** The flag that reads a text, list or map from a file, unless the tool has one of that name. */
export function fileFlagOf({ flag, type }: ToolFlag, { flags }: ToolCommand): string | undefined {
  const name = `${flag}-file`;
  const canBeLarge = ["text", "bytes", "list", "map", "record", "any"].includes(type);
  return canBeLarge && !flags.some((own) => own.flag === name) ? name : undefined;
}

function knownFlags(tool: ToolCommand | undefined): Flag[] {
  const own = tool?.flags.map(({ flag, type, label, doc }) => ({
    flag,
    doc,
    label: type === "bool" ? undefined : label,
  }));
  const files = tool?.flags
    .flatMap((one) => fileFlagOf(one, tool) ?? [])
    .map((flag) => ({ flag, label: "FILE", doc: "" }));
  return [...(own ?? []), ...START_UP_FLAGS, ...OUTPUT_FLAGS, ...(files ?? [])];
}

/** `ownCommands` are the first words that are known besides tools. */
export function parseCommandLine(argv: readonly string[], ownCommands: readonly string[]): CommandLine {
  const words: string[] = [];
  const values = new Map<string, string[]>();
  const flagWords: string[] = [];
  let literalFrom = Infinity;
  const rest = [...argv];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === "--" && literalFrom === Infinity) {
      literalFrom = words.length;
      continue;
    }
    if (words.length >= literalFrom || !/^-\D/.test(word)) {
      if (words.push(word) === 1 && !findTool(word) && !ownCommands.includes(word))
        throw unknownCommand(word, ownCommands);
      continue;
    }
    flagWords.push(word);
    const tool = findTool(words[0]);
    const [, typed = word, attached] = /^([^=]*)=(.*)$/s.exec(word) ?? [];
    const name = SHORT_FLAGS[typed] ?? typed.replaceAll("_", "-");
    const known = [...knownFlags(tool), ...(COMMAND_FLAGS[words[0] ?? ""] ?? [])];
    const flag = known.find((candidate) => candidate.flag === name);
    if (!flag && words.length === 0 && findTool(rest.find(findTool))?.flags.some((own) => own.flag === name))
      throw usageError(`${name} must come after the tool's name`, undefined);
    if (!flag && words.length > 1 && tool?.flags.some(({ argument }) => argument === "command"))
      throw invalidArgument(
        `${quoted(typed)} is not a flag of ${tool.name}`,
        "If it is the program's, put -- before the program",
      );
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
  const tool = findTool(words[0]);
  if (tool) refuseFilesAsFlags(tool, flagWords, values);
  return { words, literalFrom, tool, values };
}

export const exists = (path: string): boolean => attempt(() => lstatSync(path)) !== undefined;

const FILE_TARGETS = ["--core-path", "--image-path"];

/** `pagewalk TOOL *` must not obey a file that is named like a flag. A target given by its flag leaves no doubt. */
function refuseFilesAsFlags({ flags }: ToolCommand, flagWords: readonly string[], values: FlagValues): void {
  if (!flags.some(({ flag }) => FILE_TARGETS.includes(flag))) return;
  const files = flagWords.filter(exists);
  const isNamed = (flag: string): boolean =>
    values.has(flag) && !files.some((file) => file.replaceAll("_", "-").startsWith(flag));
  if (files[0] === undefined || ["--pid", ...FILE_TARGETS].some(isNamed)) return;
  throw invalidArgument(
    `${quoted(files[0])} is both a flag and a file here`,
    "Put -- before the names of files, or name the target with its flag",
  );
}

function unknownCommand(word: string, others: readonly string[]): ToolError {
  refuseBrokenSpec(word.replaceAll("-", "_"));
  const hint = didYouMean(word, [...others, ...currentCommands().map(({ name }) => name)]);
  return usageError(`${quoted(word)} is not a tool or command${hint}`, undefined);
}

export interface OutputOptions {
  readonly format: Format;
  readonly failOn?: string;
  readonly folder?: string;
}

/** `defaults` are the shell's own. A tool that has an argument of the same name keeps its flag. */
export function outputOptions({ tool, values }: CommandLine, defaults?: OutputOptions): OutputOptions {
  function choice<Word extends string>(flag: string, known: readonly Word[]): Word | undefined {
    const given = tool?.flags.some((own) => own.flag === flag) ? undefined : values.get(flag)?.at(-1);
    const word = known.find((one) => one === given);
    if (given === undefined || word) return word;
    throw invalidArgument(`${flag} does not take ${quoted(given)}`, `Choose from ${known.join(", ")}`);
  }
  const isJson = values.get("--json")?.at(-1) === "true";
  const format = choice("--format", FORMATS) ?? (isJson ? "json" : (defaults?.format ?? "table"));
  if (isJson && format !== "json") throw usageError(`--json and --format ${format} do not go together`, tool);
  return { format, failOn: choice("--fail-on", FAIL_LEVELS), folder: values.get("--out")?.at(-1) ?? defaults?.folder };
}
