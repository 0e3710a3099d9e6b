import { join, resolve } from "node:path";
import { serveSite, writeSite } from "../server/manual/site";
import { currentSite } from "../server/manual/site-files";
import { quoted, ToolError } from "../support/errors";
import { ENDING_SIGNALS } from "../support/platform";
import { writeOut } from "../support/self";
import type { CommandOptions, CommandReport } from "./command";

const usageError = (what: string): ToolError =>
  new ToolError("invalid_argument", what, "Use pagewalk docs [--port N] or pagewalk docs --out DIR [--force]");

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65535) return Number(text);
  throw usageError(`--port takes a number from 0 to 65535, not ${quoted(text)}`);
}

async function serveUntilSignalled(port: number | undefined, json: boolean): Promise<void> {
  const signalled = new Promise((resolve) => {
    for (const name of ENDING_SIGNALS) process.on(name, resolve);
  });
  const server = serveSite(currentSite, port);
  const url = `http://${server.hostname}:${server.port}/`;
  await writeOut(`${json ? JSON.stringify({ url }) : `The manual is at ${url} until you press Ctrl-C.`}\n`);
  await signalled;
  await server.stop(true);
}

export async function docs({ json, force, values }: CommandOptions): Promise<CommandReport> {
  const [port, out] = ["--port", "--out"].map((flag) => values.get(flag)?.at(-1));
  if (out === undefined) {
    if (force) throw usageError("--force goes only with --out");
    await serveUntilSignalled(port === undefined ? undefined : parsePort(port), json);
    return { ok: true, text: "" };
  }
  if (port !== undefined) throw usageError("--port and --out do not go together");
  if (out === "") throw usageError("--out needs a folder");
  await writeSite(await currentSite(), resolve(out), force);
  const index = join(resolve(out), "index.html");
  return { ok: true, text: json ? JSON.stringify({ index }) : `Wrote the manual. Open ${index} in a browser.` };
}
