import { toolsets } from "../../generated/toolsets";
import { type Flag, START_UP_FLAGS } from "../server/policy";
import { operandUsage } from "../specs/operand-plan";
import { currentCommands, currentTools } from "../specs/tool-list";
import { PLATFORM } from "../support/platform";
import type { OwnCommand } from "./command";
import { COMMAND_FLAGS, fileFlagOf, OUTPUT_FLAGS, specOf, type ToolCommand } from "./command-line";
import { Screen } from "./terminal";

type Entry = readonly [name: string, doc: string];

const wrapped = (line: string, indent = ""): string[] => Screen.of(process.stdout).wrap(line, indent);

function section(title: string, entries: readonly Entry[]): string[] {
  if (entries.length === 0) return [];
  const width = Math.max(...entries.map(([name]) => name.length));
  return [
    "",
    title,
    ...entries.flatMap(([name, doc]) => wrapped(`  ${name.padEnd(width)}  ${doc}`, " ".repeat(width + 4))),
  ];
}

const isOffByDefault = (toolset: string, enabled: string): boolean => enabled === "optional" && toolset !== "triage";

const flagEntry = ({ flag, label, doc }: Flag): Entry => [label ? `${flag} ${label}` : flag, doc];

const usageOf = ({ name, operand }: OwnCommand): string => `pagewalk ${name}${operand ? ` ${operand}` : ""}`;

export function commandHelp(command: OwnCommand): string {
  const json = { flag: "--json", doc: "Print the result as JSON." };
  const shell = OUTPUT_FLAGS.filter(({ flag }) => flag === "--format" || flag === "--out");
  const special: Readonly<Record<string, readonly Flag[]>> = {
    config: START_UP_FLAGS,
    shell: [...START_UP_FLAGS, ...shell],
    completion: [],
  };
  const flags = special[command.name] ?? [...(COMMAND_FLAGS[command.name] ?? []), json];
  return [...wrapped(`${usageOf(command)}: ${command.doc}`), ...section("Flags", flags.map(flagEntry))].join("\n");
}

/** The shell passes the toolsets that it has. */
function toolSections(shellToolsets?: readonly string[]): string[] {
  return Object.entries(toolsets).flatMap(([toolset, { enabled }]) => {
    const entries = currentTools()
      .filter((tool) => tool.toolset === toolset && tool.platforms.includes(PLATFORM))
      .map(
        ({ name, needsSession }): Entry => [
          needsSession && !shellToolsets ? `${name} *` : name,
          currentCommands().find((command) => command.name === name)?.summary ?? "",
        ],
      );
    const isOff = shellToolsets ? !shellToolsets.includes(toolset) : isOffByDefault(toolset, enabled);
    return section(`Tools: ${toolset}${isOff ? " (off unless --toolsets names it)" : ""}`, entries);
  });
}

export const shellHelp = (enabled: readonly string[]): string =>
  [
    "Type a tool and its arguments, as after pagewalk on a command line.",
    ...toolSections(enabled),
    ...section("The shell", [
      ["help TOOL", "List a tool's arguments."],
      ["$pid", "The process of the last run or attach."],
      ["$NAME_id", "The last search_id, result_id, snapshot_id or other id that a call gave."],
      ["Ctrl-C", "Cancel the call."],
      ["exit, Ctrl-D", "Leave. Programs that run started are ended, and the others let go."],
    ]),
  ].join("\n");

export function generalHelp(ownCommands: readonly OwnCommand[]): string {
  return [
    "pagewalk looks inside memory, over MCP or from the command line.",
    ...section("Usage", [
      ["pagewalk [FLAGS]", "Serve MCP on stdio."],
      ["pagewalk TOOL [TARGET] [ARGUMENT…]", "Run one tool. pagewalk TOOL --help lists its arguments."],
      ["pagewalk lua FILE", "Run a Lua script from a file, or from standard input with -."],
      ...ownCommands.map((command): Entry => [usageOf(command), command.doc]),
    ]),
    ...section("Flags", [...START_UP_FLAGS, ...OUTPUT_FLAGS].map(flagEntry)),
    ...toolSections(),
    "",
    "* Needs a lasting session: pagewalk shell, a script for pagewalk lua, or MCP.",
  ].join("\n");
}

/** What a command line needs besides the tool's own arguments. */
function usageNotes(name: string): string[] {
  const tool = currentTools().find((known) => known.name === name);
  const isOff = Object.entries(toolsets).some(
    ([set, { enabled }]) => set === tool?.toolset && isOffByDefault(set, enabled),
  );
  return [
    name === "lua" && "Give the script as pagewalk lua FILE, on standard input, or with --script.",
    isOff && `Its toolset is off by default: add --toolsets ${tool?.toolset}, or --toolsets all.`,
    tool?.needsSession &&
      `It needs a lasting session: pagewalk shell, tools.${name}{…} in a script for pagewalk lua, or MCP.`,
  ].flatMap((note) => (note ? ["", ...wrapped(note)] : []));
}

// The CLI has no pages.
const LIMIT_DOC = "Print only this many rows.";
const FILE_NOTE = "Add -file to the flag of a text, list or map to read it from a file, or from - (standard input).";

export function toolHelp(command: ToolCommand): string {
  const { name, description, flags } = command;
  const entries = flags.map(({ flag, type, label, required, doc }): Entry => {
    const choices = label.includes(",") ? ` Takes: ${label}.` : "";
    const value = type === "bool" ? "" : ` ${(choices ? type : label).toUpperCase()}`;
    const meaning = flag === "--limit" && specOf(command).row ? LIMIT_DOC : doc;
    return [flag + value, `${required ? "Required. " : ""}${meaning}${choices}`];
  });
  const takesFiles = flags.some((flag) => fileFlagOf(flag, command));
  const output = OUTPUT_FLAGS.filter(
    ({ flag }) => !["--help", "--version", ...flags.map((own) => own.flag)].includes(flag),
  );
  const hasCollections = flags.some(({ type }) => type === "list" || type === "map");
  return [
    ...wrapped(`pagewalk ${name}: ${description}`),
    "",
    ["Usage: pagewalk", name, "[FLAGS]", operandUsage(command, specOf(command))].join(" ").trimEnd(),
    ...usageNotes(name),
    ...section("Arguments", entries),
    ...(hasCollections ? ["", "Give a list or map as JSON, or repeat its flag (NAME=VALUE for a map)."] : []),
    ...(takesFiles ? ["", ...wrapped(FILE_NOTE)] : []),
    ...section("Output", output.map(flagEntry)),
  ].join("\n");
}
