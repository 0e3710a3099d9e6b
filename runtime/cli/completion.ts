// What may follow each command, from the specs. The shell and the completion scripts both use it.
import { readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { pluginDefinitions } from "../../generated/plugins";
import { toolsets } from "../../generated/toolsets";
import { DENIABLE, type Flag } from "../server/policy";
import { operandPlan } from "../specs/operand-plan";
import { currentCommands } from "../specs/tool-list";
import { attempt } from "../support/errors";
import { PLATFORM } from "../support/platform";
import { shellSplit } from "../support/shell-words";
import {
  FAIL_LEVELS,
  FORMATS,
  fileFlagOf,
  OUTPUT_FLAGS,
  specOf,
  type ToolCommand,
  type ToolFlag,
} from "./command-line";
import { inert } from "./terminal";

export interface Choices {
  readonly words: readonly string[];
  readonly takesFiles: boolean;
}

export interface FlagChoices {
  readonly flag: string;
  readonly doc: string;
  /** A switch has none. */
  readonly value?: Choices;
}

export interface CommandChoices {
  readonly name: string;
  readonly doc: string;
  readonly flags: readonly FlagChoices[];
  readonly operands: Choices;
}

const GLOBAL_WORDS: Readonly<Record<string, readonly string[]>> = {
  "--format": FORMATS,
  "--fail-on": FAIL_LEVELS,
  "--deny": DENIABLE,
  "--toolsets": [...Object.keys(toolsets), "all"],
};

export const flagChoices = ({ flag, label, doc }: Flag): FlagChoices => ({
  flag,
  doc,
  value: label ? { words: GLOBAL_WORDS[flag] ?? [], takesFiles: label === "DIR" } : undefined,
});

function valueChoices({ argument, type, label }: ToolFlag): Choices {
  const plugins = argument === "plugin" ? pluginDefinitions.filter(({ isShort }) => isShort) : [];
  const values = type === "enum" ? label : /^list of \((.*)\)$/.exec(label)?.[1];
  const words = values?.split(", ") ?? plugins.map(({ name }) => name);
  // A user's spec may have any text as a value, and bash expands the words that it completes from.
  return {
    words: words.filter((word) => /^[\w.+-]+$/.test(word)),
    takesFiles: type === "path" || argument === "command",
  };
}

/** Offering every argument's file flag would leave each of them ambiguous. */
const OFTEN_LARGE = /^(sql|script|yara|input|results|before|after|fields)$/;

function choicesOf(command: ToolCommand): CommandChoices {
  const { keys, slots } = operandPlan(command, specOf(command));
  const operands = slots.map(valueChoices);
  const own = command.flags.map((one) => ({
    flag: one.flag,
    doc: one.doc,
    value: one.type === "bool" ? undefined : valueChoices(one),
  }));
  const files = command.flags.flatMap((one) => {
    const flag = OFTEN_LARGE.test(one.argument) && fileFlagOf(one, command);
    return flag ? [{ flag, doc: `Read ${one.flag} from a file.`, value: { words: [], takesFiles: true } }] : [];
  });
  return {
    name: command.name,
    doc: command.summary,
    flags: [...own, ...files],
    operands: {
      words: operands.flatMap(({ words }) => words),
      takesFiles: keys.some((key) => key !== "pid") || operands.some(({ takesFiles }) => takesFiles),
    },
  };
}

export const toolChoices = (): CommandChoices[] =>
  currentCommands()
    .filter((command) => specOf(command).platforms.includes(PLATFORM))
    .map(choicesOf);

export const fromHome = (path: string): string => path.replace(/^~(?=\/)/, homedir);

function filesFrom(typed: string): string[] {
  const folder = /^.*[\\/]/s.exec(typed)?.[0] ?? "";
  const start = typed.slice(folder.length);
  return (attempt(() => readdirSync(fromHome(folder) || ".")) ?? [])
    .filter((name) => name.startsWith(start) && name === inert(name) && (start !== "" || !name.startsWith(".")))
    .map((name) => {
      const isFolder = attempt(() => statSync(join(fromHome(folder), name)).isDirectory());
      // A name must not read as a flag, a variable or a comment.
      return `${folder || (/^[-$#]/.test(name) ? "./" : "")}${name}${isFolder ? "/" : ""}`;
    });
}

/** For readline: the words that may replace the last one, and that word. */
export function completeLine(line: string, variables: readonly string[]): [string[], string] {
  const words = shellSplit(line);
  const last = words.at(-1)?.end === line.length ? words.pop() : undefined;
  const [typed, raw] = [last?.text ?? "", line.slice(last?.start ?? line.length)];
  const tools = toolChoices();
  const [first, previous] = [words[0]?.text, words.at(-1)?.text];
  const tool = tools.find(({ name }) => name === first);
  const flags = tool ? [...tool.flags, ...OUTPUT_FLAGS.map(flagChoices)] : [];
  const choices = flags.find(({ flag }) => flag === previous)?.value ?? tool?.operands;
  let candidates = [...(choices?.words ?? []), ...(choices?.takesFiles ? filesFrom(typed) : [])];
  if (typed.startsWith("-")) candidates = flags.map(({ flag }) => flag);
  if (typed.startsWith("$")) candidates = variables.map((name) => `$${name}`);
  if (first === undefined || first === "help") candidates = [...tools.map(({ name }) => name), "help", "exit"];
  const found = [...new Set(candidates)]
    .map((word) => word.replace(/['" ]/g, "\\$&"))
    .filter((word) => word.startsWith(raw));
  return [found.length === 1 ? found.map((word) => (word.endsWith("/") ? word : `${word} `)) : found.sort(), raw];
}
