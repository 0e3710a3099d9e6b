import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListToolsResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { scratchFolder } from "../support/folders";
import { binary, startServer } from "../support/server";
import { medians, timed } from "./measure";
import { ms } from "./report";

/** Compiled as pagewalk is, so that only the code differs. */
async function compilePeer() {
  const outfile = join(scratchFolder(), "one-tool-server");
  await Bun.build({
    entrypoints: [join(import.meta.dir, "one-tool-server.ts")],
    compile: { outfile, autoloadDotenv: false, autoloadBunfig: false },
    format: "esm",
    bytecode: true,
  });
  return outfile;
}

const startToList = (command) => async () => {
  const client = new Client({ name: "pagewalk-bench", version: "0" });
  const env = { PAGEWALK_HOME: scratchFolder("home") };
  const time = await timed(async () => {
    await client.connect(new StdioClientTransport({ command, cwd: dirname(command), env }));
    // `listTools` would add the time that the client takes to compile every output schema.
    const { tools } = await client.request({ method: "tools/list" }, ListToolsResultSchema);
    assert(tools.length > 0);
  });
  await client.close();
  return time;
};

/** The SDK's client closes the server's input, and waits for it to exit. */
async function closeToExit() {
  const server = await startServer();
  const { pid } = await server.call("run", { command: "sh", args: ["-c", "trap '' TERM HUP; echo ready; sleep 60"] });
  await server.call("child_io", { pid, wait_for: "ready" });
  await server.call("attach", { pid });
  return timed(server.close);
}

export default async function (report) {
  const { own, peer } = await medians({ own: startToList(binary()), peer: startToList(await compilePeer()) }, 21);
  const { exit } = await medians({ exit: closeToExit }, 3);
  report.heading("Start to `tools/list`");
  report.table(
    ["Server", "Time"],
    [
      ["pagewalk", ms(own)],
      ["A one-tool SDK server, compiled the same way", ms(peer)],
    ],
  );
  report.targets([
    { name: "pagewalk against the one-tool server", value: own / peer, atMost: 2 },
    // Clients wait 2 s before they send a signal.
    { name: "Exit, with a stopped program that ignores SIGTERM", value: exit, atMost: 2000, format: ms },
  ]);
}
