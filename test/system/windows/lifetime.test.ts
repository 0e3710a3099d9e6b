import { expect } from "bun:test";
import { linkSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../../support/fixtures";
import { root, scratchFolder } from "../../support/folders";
import { startServer } from "../../support/server";
import { signalDescendant } from "../../support/signals";
import {
  endWindowsProcess,
  testWithWine,
  windowsBinary,
  windowsBunRun,
  windowsPath,
  windowsTasks,
  winePrefix,
} from "../../support/wine";
import { homeWith, pluginSource } from "../../tools/script/homes";

const ENDINGS = {
  "closed input": (server) => server.close(),
  // Wine turns this signal into the console's event. The client's own child is only the way into the box.
  "Ctrl-C": ({ pid }) => signalDescendant(Number(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8")), "SIGINT"),
  TerminateProcess: (_, pid) => endWindowsProcess(pid),
};

for (const [index, [ending, end]] of Object.entries(ENDINGS).entries())
  testWithWine(`after ${ending} no busy helper process is left, nor a temporary file`, async () => {
    // Under a name of its own, so that its processes can be told from other tests'.
    const name = `ending${index}.exe`;
    const program = join(scratchFolder(), name);
    linkSync(windowsBinary(), program);
    const functions =
      "parent: () => process.ppid, offer: ({ artifact }) => artifact('a', Uint8Array.of(1)), loops() { for (;;); }";
    const { home } = homeWith({ "plugins/trial.js": pluginSource("trial", functions), "a.raw": "a".repeat(1 << 20) });
    const env = { PAGEWALK_HOME: windowsPath(home) };
    await using server = await startServer([], { program, prefix: await winePrefix(), env });
    const { result: pid } = await server.call("lua", { script: "trial.offer() return trial.parent()" });
    server.raw("lua", { script: "trial.loops()" }).catch(() => {});
    server
      .raw("mem_search", { image_path: windowsPath(join(home, "a.raw")), regex: "a*a*a*a+(?!a|$)" })
      .catch(() => {});
    const running = async () => (await windowsTasks(`IMAGENAME eq ${name}`)).length;
    // The server, Lua, the plugins and the matcher.
    await eventually(async () => (await running()) >= 4);
    await end(server, pid);
    await eventually(async () => (await running()) === 0);
    expect(readdirSync(join(home, "tmp"))).toEqual([]);
    expect(readFileSync(join(home, "logs", readdirSync(join(home, "logs"))[0]), "utf8")).toContain('"tool":"lua"');
  });

testWithWine("a command gets whole words, is ended with what it started, and is never a batch file", async () => {
  windowsBinary();
  const folder = scratchFolder();
  const pidFile = join(folder, "pid");
  writeFileSync(join(folder, "run.bat"), "@echo %1\r\n");
  const { stdout } = await windowsBunRun([
    windowsPath(join(root, "test/fixtures/windows/commands.ts")),
    windowsPath(pidFile),
    windowsPath(join(folder, "run.bat")),
  ]);
  const { words, aborted, batch } = JSON.parse(stdout);
  expect(words).toMatchObject({ stdout: '["a b","\\"&c\\\\"]\n', exit_code: 3 });
  expect(aborted).toBe("enough");
  expect(await windowsTasks(`PID eq ${readFileSync(pidFile, "utf8")}`)).toEqual([]);
  expect(batch).toContain("is a script");
});
