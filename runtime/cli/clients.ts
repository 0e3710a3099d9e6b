// Where each MCP client keeps its servers, and in what form. `pagewalk config` and the manual both print from here.

export interface Entry {
  readonly command: string;
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

export interface Client {
  readonly title: string;
  readonly file: string;
  /** Where it lies on Windows, if not at the same place in the home folder. */
  readonly windowsFile?: string;
  settings(entry: Entry): object;
}

export const commonSettings = (entry: Entry): object => ({ mcpServers: { pagewalk: entry } });

export const CLIENTS: ReadonlyMap<string, Client> = new Map(
  Object.entries<Client>({
    "claude-code": { title: "Claude Code", file: ".mcp.json", settings: commonSettings },
    "claude-desktop": {
      title: "Claude Desktop",
      file: "~/.config/Claude/claude_desktop_config.json",
      windowsFile: "%APPDATA%\\Claude\\claude_desktop_config.json",
      settings: commonSettings,
    },
    codex: {
      title: "Codex",
      file: "~/.codex/config.toml",
      settings: (entry) => ({ mcp_servers: { pagewalk: entry } }),
    },
    cursor: { title: "Cursor", file: "~/.cursor/mcp.json", settings: commonSettings },
    gemini: { title: "Gemini CLI", file: "~/.gemini/settings.json", settings: commonSettings },
    opencode: {
      title: "opencode",
      file: "~/.config/opencode/opencode.json",
      // Version 1's form, which version 2 reads too.
      settings: ({ command, args, env }) => ({
        mcp: { pagewalk: { type: "local", command: [command, ...args], environment: env } },
      }),
    },
    pi: { title: "pi", file: "~/.pi/agent/mcp.json", settings: commonSettings },
    vscode: {
      title: "VS Code",
      file: ".vscode/mcp.json",
      settings: (entry) => ({ servers: { pagewalk: { type: "stdio", ...entry } } }),
    },
    windsurf: { title: "Windsurf", file: "~/.codeium/windsurf/mcp_config.json", settings: commonSettings },
    zed: {
      title: "Zed",
      file: "~/.config/zed/settings.json",
      windowsFile: "%APPDATA%\\Zed\\settings.json",
      settings: (entry) => ({ context_servers: { pagewalk: entry } }),
    },
  }),
);

/** To follow the file's name. */
export const whereIs = ({ file }: Client): string => (file.startsWith(".") ? " in your project" : "");

export const languageOf = ({ file }: Client): "toml" | "json" => (file.endsWith(".toml") ? "toml" : "json");

export const settingsText = (client: Client, entry: Entry, language = languageOf(client)): string =>
  language === "toml"
    ? (Bun.TOML.stringify(client.settings(entry)) ?? "").trim()
    : JSON.stringify(client.settings(entry), null, 2);
