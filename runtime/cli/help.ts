import { toolsets } from "../../generated/toolsets";
import { type Flag, START_UP_FLAGS } from "../server/policy";
import { currentCommands, currentTools } from "../specs/tool-list";
import { PLATFORM } from "../support/platform";
import { COMMAND_FLAGS, OUTPUT_FLAGS, type ToolCommand } from "./command-line";

type Entry = readonly [name: string, doc: string];

function section(title: string, entries: readonly Entry[]): string[] {
  if (entries.length === 0) return [];
  const width = Math.max(...entries.map(([name]) => name.length));
  return ["", title, ...entries.map(([name, doc]) => `  ${name.padEnd(width)}  ${doc}`)];
}

const flagEntry = ({ flag, label, doc }: Flag): Entry => [label ? `${flag} ${label}` : flag, doc];

/** A command that is not a tool. */
interface OwnCommand {
  readonly name: string;
  readonly doc: string;
  readonly operand?: string;
}

const usageOf = ({ name, operand }: OwnCommand): string => `pagewalk ${name}${operand ? ` ${operand}` : ""}`;

export function commandHelp(command: OwnCommand): string {
  const json = { flag: "--json", doc: "Print the result as JSON." };
  const flags = command.name === "config" ? START_UP_FLAGS : [...(COMMAND_FLAGS[command.name] ?? []), json];
  return [`${usageOf(command)}: ${command.doc}`, ...section("Flags", flags.map(flagEntry))].join("\n");
}

export function generalHelp(ownCommands: readonly OwnCommand[]): string {
  const toolSections = Object.entries(toolsets).flatMap(([toolset, { enabled }]) => {
    const entries = currentTools()
      .filter((tool) => tool.toolset === toolset && tool.platforms.includes(PLATFORM))
      .map(
        ({ name, needsSession }): Entry => [
          needsSession ? `${name} *` : name,
          currentCommands().find((command) => command.name === name)?.summary ?? "",
        ],
      );
    return section(`Tools: ${toolset}${enabled === "optional" ? " (off unless --toolsets names it)" : ""}`, entries);
  });
  return [
    "pagewalk looks inside memory, over MCP or from the command line.",
    ...section("Usage", [
      ["pagewalk [FLAGS]", "Serve MCP on stdio."],
      ["pagewalk TOOL [--ARGUMENT VALUE…]", "Run one tool. pagewalk TOOL --help lists its arguments."],
      ["pagewalk lua FILE", "Run a Lua script from a file, or from standard input with -."],
      ...ownCommands.map((command): Entry => [usageOf(command), command.doc]),
    ]),
    ...section("Flags", [...START_UP_FLAGS, ...OUTPUT_FLAGS].map(flagEntry)),
    ...toolSections,
    "",
    "* Needs a lasting session, such as an MCP client's, or a script for pagewalk lua.",
  ].join("\n");
}

/** What a command line needs besides the tool's own arguments. */
function usageNotes(name: string): string[] {
  const tool = currentTools().find((known) => known.name === name);
  const isOff = Object.entries(toolsets).some(([set, { enabled }]) => set === tool?.toolset && enabled === "optional");
  return [
    name === "lua" && "Give the script as pagewalk lua FILE, on standard input, or with --script.",
    isOff && `Its toolset is off by default: add --toolsets ${tool?.toolset}, or --toolsets all.`,
    tool?.needsSession && `It needs a lasting session: call tools.${name}{…} in a script for pagewalk lua, or use MCP.`,
  ].flatMap((note) => (note ? ["", note] : []));
}

export function toolHelp({ name, description, flags }: ToolCommand): string {
  const entries = flags.map(({ flag, type, label, required, doc }): Entry => {
    const choices = label.includes(",") ? ` Takes: ${label}.` : "";
    const value = type === "bool" ? "" : ` ${(choices ? type : label).toUpperCase()}`;
    return [flag + value, `${required ? "Required. " : ""}${doc}${choices}`];
  });
  const hasCollections = flags.some(({ type }) => type === "list" || type === "map");
  return [
    `pagewalk ${name}: ${description}`,
    ...usageNotes(name),
    ...section("Arguments", entries),
    ...(hasCollections ? ["", "Give a list or map as JSON, or repeat its flag (NAME=VALUE for a map)."] : []),
    ...section("Output", OUTPUT_FLAGS.slice(0, 2).map(flagEntry)),
  ].join("\n");
}
