// The entry that adds this server to an MCP client's settings.

import { type FlagValues, parseSettings, START_UP_FLAGS } from "../server/policy";
import { didYouMean, quoted, ToolError } from "../support/errors";
import { homeFolder } from "../support/home";
import { byPlatform } from "../support/platform";
import type { CommandOptions, CommandReport } from "./command";

interface Entry {
  readonly command: string;
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

interface Client {
  readonly file: string;
  format(entry: Entry, asJson: boolean): string;
}

const json = (value: unknown): string => JSON.stringify(value, null, 2);
const commonFormat = (entry: Entry): string => json({ mcpServers: { pagewalk: entry } });

function codexFormat(entry: Entry, asJson: boolean): string {
  if (asJson) return json({ mcp_servers: { pagewalk: entry } });
  const { env, ...launch } = entry;
  // A JSON string, or a list of them, is valid TOML too.
  const table = (name: string, fields: object): string =>
    [`[${name}]`, ...Object.entries(fields).map(([key, value]) => `${key} = ${JSON.stringify(value)}`)].join("\n");
  return [table("mcp_servers.pagewalk", launch), ...(env ? [table("mcp_servers.pagewalk.env", env)] : [])].join("\n\n");
}

const CLIENTS: ReadonlyMap<string, Client> = new Map(
  Object.entries({
    "claude-code": { file: ".mcp.json in your project", format: commonFormat },
    "claude-desktop": {
      file: `${byPlatform({ linux: "~/.config/Claude/", windows: "%APPDATA%\\Claude\\" })}claude_desktop_config.json`,
      format: commonFormat,
    },
    codex: { file: "~/.codex/config.toml", format: codexFormat },
    cursor: { file: "~/.cursor/mcp.json", format: commonFormat },
    gemini: { file: "~/.gemini/settings.json", format: commonFormat },
    pi: { file: "~/.pi/agent/mcp.json", format: commonFormat },
    vscode: {
      file: ".vscode/mcp.json in your project",
      format: (entry: Entry) => json({ servers: { pagewalk: { type: "stdio", ...entry } } }),
    },
    windsurf: { file: "~/.codeium/windsurf/mcp_config.json", format: commonFormat },
  }),
);
const NAMES = [...CLIENTS.keys()];

const ANY_CLIENT: Client = {
  file: `your client's mcp.json, or name the client: ${NAMES.join(", ")}`,
  format: commonFormat,
};

function chosenClient([name, extra]: readonly string[]): Client {
  const choose = `Name one of ${NAMES.join(", ")}`;
  if (extra !== undefined) throw new ToolError("invalid_argument", `${quoted(extra)} follows no flag`, choose);
  if (name === undefined) return ANY_CLIENT;
  const client = CLIENTS.get(name.toLowerCase());
  if (client) return client;
  throw new ToolError("invalid_argument", `${quoted(name)} is not a known client${didYouMean(name, NAMES)}`, choose);
}

/** The start-up flags as given, checked now rather than in the client's log. Folders become absolute paths. */
function startUpArguments(values: FlagValues): string[] {
  const { roots, caseFolder } = parseSettings(values);
  const resolved: Record<string, readonly string[]> = { "--root": roots, "--case": caseFolder ? [caseFolder] : [] };
  return START_UP_FLAGS.flatMap(({ flag, label }) => {
    const given = resolved[flag] ?? values.get(flag) ?? [];
    if (label) return given.flatMap((value) => [flag, value]);
    return given.includes("true") ? [flag] : [];
  });
}

export function config({ operands, values, json: asJson }: CommandOptions): CommandReport {
  const client = chosenClient(operands);
  const entry: Entry = {
    // npm's launcher names itself, since the binary that it builds is replaced at each upgrade.
    command: process.env.PAGEWALK_LAUNCHER || process.execPath,
    args: startUpArguments(values),
    // Clients pass on little of their own environment.
    ...(process.env.PAGEWALK_HOME ? { env: { PAGEWALK_HOME: homeFolder() } } : {}),
  };
  console.error(`Merge this into ${client.file}.`);
  return { text: client.format(entry, asJson), ok: true };
}
