// The entry that adds this server to an MCP client's settings.

import { type FlagValues, parseSettings, START_UP_FLAGS } from "../server/policy";
import { didYouMean, quoted, ToolError } from "../support/errors";
import { homeFolder } from "../support/home";
import { byPlatform } from "../support/platform";
import { CLIENTS, type Client, commonSettings, type Entry, settingsText, whereIs } from "./clients";
import type { CommandOptions, CommandReport } from "./command";

const NAMES = [...CLIENTS.keys()];

const ANY_CLIENT: Client = {
  title: "Any client",
  file: `your client's mcp.json, or name the client: ${NAMES.join(", ")}`,
  settings: commonSettings,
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
  const { roots, caseFolder, specFolders } = parseSettings(values);
  const resolved: Record<string, readonly string[]> = {
    "--root": roots,
    "--specs": specFolders,
    "--case": caseFolder ? [caseFolder] : [],
  };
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
  const file = byPlatform({ linux: client.file, windows: client.windowsFile ?? client.file });
  console.error(`Merge this into ${file}${whereIs(client)}.`);
  return { text: settingsText(client, entry, asJson ? "json" : undefined), ok: true };
}
