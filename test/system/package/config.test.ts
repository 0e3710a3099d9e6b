import { expect, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { description, version } from "../../../package.json";
import registryEntry from "../../../server.json";
import { scratchFolder } from "../../support/folders";
import { binary, cli, startServer } from "../../support/server";
import { hostPath, testWithWine, windowsBinary, windowsCli } from "../../support/wine";

const config = (args, options = {}) => cli(["config", ...args], { env: { PAGEWALK_HOME: undefined }, ...options });

test.each([
  ["claude-code", ".mcp.json"],
  ["claude-desktop", "claude_desktop_config.json"],
  ["cursor", ".cursor/mcp.json"],
  ["gemini", ".gemini/settings.json"],
  ["pi", ".pi/agent/mcp.json"],
  ["windsurf", "mcp_config.json"],
])("%s gets the entry on stdout, and its file on stderr", async (client, file) => {
  const { stdout, stderr, exitCode } = await config([client]);
  expect(JSON.parse(stdout)).toEqual({ mcpServers: { pagewalk: { command: binary(), args: [] } } });
  expect(stderr).toContain(file);
  expect(exitCode).toBe(0);
});

test("VS Code and Codex get their own formats", async () => {
  const entry = { command: binary(), args: [] };
  expect(JSON.parse((await config(["vscode"])).stdout)).toEqual({ servers: { pagewalk: { type: "stdio", ...entry } } });
  const env = { PAGEWALK_HOME: '/a "b"\\é' };
  const { stdout } = await config(["codex", "--read-only"], { env });
  expect(Bun.TOML.parse(stdout)).toEqual({ mcp_servers: { pagewalk: { ...entry, args: ["--read-only"], env } } });
  expect(JSON.parse((await config(["codex", "--json"])).stdout)).toEqual({ mcp_servers: { pagewalk: entry } });
});

test("opencode takes one list of words, and Zed its own key", async () => {
  const env = { PAGEWALK_HOME: "/a b" };
  const entryFor = async (client) => JSON.parse((await config([client, "--read-only"], { env })).stdout);
  expect(await entryFor("opencode")).toEqual({
    mcp: { pagewalk: { type: "local", command: [binary(), "--read-only"], environment: env } },
  });
  expect(await entryFor("zed")).toEqual({
    context_servers: { pagewalk: { command: binary(), args: ["--read-only"], env } },
  });
});

test("server.json agrees with package.json, within the registry's bounds", () => {
  expect(registryEntry).toMatchObject({ version, description, name: expect.stringMatching(/^[a-z\d.-]+\/pagewalk$/i) });
  expect(description.length).toBeLessThanOrEqual(100);
});

test("the entry has real paths and the start-up flags, and starts a server that obeys them", async () => {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, "cases"));
  symlinkSync(binary(), join(cwd, "link"));
  const flags = ["--read-only", "--root=cases", "--only-children=false", "--json", "--deny", "network"];
  const { stdout } = await config(flags, { program: join(cwd, "link") });
  const { command, args } = JSON.parse(stdout).mcpServers.pagewalk;
  expect([command, ...args]).toEqual([binary(), "--deny", "network", "--read-only", "--root", join(cwd, "cases")]);
  await using server = await startServer(args, { program: command });
  expect(await server.fail("run", { command: "true" })).toContain("--read-only");
});

test.each([
  [["curser"], "cursor"],
  [["cursor", "codex"], "follows no flag"],
  [["cursor", "--deny", "everything"], "--deny does not take"],
])("config %j is refused", async (args, message) => {
  expect(await config(args)).toEqual({ stdout: "", stderr: expect.stringContaining(message), exitCode: 2 });
});

testWithWine("on Windows the entry holds a Windows path", async () => {
  const { command } = Bun.TOML.parse((await windowsCli(["config", "codex"])).stdout).mcp_servers.pagewalk;
  expect(command).toMatch(/^Z:\\[^/]+$/i);
  expect(hostPath(command)).toBe(windowsBinary());
});
