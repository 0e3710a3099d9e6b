// The commands that install things, and say where they are.

import { join } from "node:path";
import { refreshCheckout, repositoryName } from "../forensics/install/checkouts";
import { locateMemoxide, locateVolatility, NO_MEMOXIDE } from "../forensics/install/locate";
import { installMemoxide } from "../forensics/install/memoxide";
import { installVolatility } from "../forensics/install/python";
import { envFile, pathSetting, volatilitySettings } from "../forensics/install/settings";
import { system } from "../forensics/install/system";
import { pluginFolder } from "../script/plugins/folder";
import { didYouMean, quoted, ToolError } from "../support/errors";
import { homeFolder } from "../support/home";
import { ENDING_SIGNALS } from "../support/platform";
import { type CommandOptions, type CommandReport, failedOutcome, type Outcome, renderOutcomes } from "./command";

interface Part {
  readonly name: string;
  /** Why it cannot be had here, which is no failure. */
  readonly absence?: string;
  /** Returns whether there was anything to do. */
  install(signal: AbortSignal): Promise<boolean>;
  describe(): Promise<string>;
}

type PartOutcome = Outcome<"installed" | "present" | "skipped" | "failed">;

function parts(): Part[] {
  const { repository } = volatilitySettings();
  // The environment comes first even when a checkout is used, since it holds that checkout's dependencies.
  const list: Part[] = [
    { name: "volatility", install: installVolatility, describe: async () => (await locateVolatility()).detail },
    {
      name: "memoxide",
      absence:
        system.hasMemoxide || pathSetting("MEMOXIDE_BIN") ? undefined : `${NO_MEMOXIDE}; Volatility does its work`,
      install: async (signal) => !pathSetting("MEMOXIDE_BIN") && installMemoxide(signal),
      describe: async () => locateMemoxide().detail,
    },
  ];
  if (!repository) return list;
  const install = (signal: AbortSignal): Promise<boolean> => refreshCheckout(repository, signal);
  return [...list, { name: "checkout", install, describe: async () => repositoryName(repository) }];
}

/** Installs every part that it can, whatever becomes of the others. */
export async function setup({ json }: CommandOptions): Promise<CommandReport> {
  const interruption = new AbortController();
  for (const name of ENDING_SIGNALS) process.on(name, () => interruption.abort());
  const attempts: [Part, Promise<boolean>][] = [];
  for (const part of parts()) {
    if (process.stderr.isTTY) console.error(`Setting up ${part.name}…`);
    const attempt = part.absence ? Promise.resolve(false) : part.install(interruption.signal);
    attempts.push([part, attempt]);
    await Promise.allSettled([attempt]);
  }
  // Which Volatility is in use is known only once the checkout is there.
  const engines: PartOutcome[] = [];
  for (const [{ name, absence, describe }, attempt] of attempts) {
    try {
      if (absence) engines.push({ name, status: "skipped", detail: absence });
      else engines.push({ name, status: (await attempt) ? "installed" : "present", detail: await describe() });
    } catch (thrown) {
      engines.push(failedOutcome(name, thrown));
    }
  }
  const ok = engines.every(({ status }) => status !== "failed");
  return { ok, text: json ? JSON.stringify({ ok, engines }) : renderOutcomes(engines) };
}

/** Each plugin's source, by name. The build defines it. */
declare const BUNDLED_PLUGINS: Readonly<Record<string, string>>;

export async function installPlugin({ json, force, operands }: CommandOptions): Promise<CommandReport> {
  const sources = new Map(Object.entries(BUNDLED_PLUGINS));
  const next = `The bundled plugins are: ${[...sources.keys()].join(", ")}`;
  const [name] = operands;
  if (name === undefined || operands.length > 1)
    throw new ToolError("invalid_argument", "install-plugin takes one plugin's name", next);
  const source = sources.get(name);
  if (source === undefined)
    throw new ToolError("not_found", `No bundled plugin is ${quoted(name)}${didYouMean(name, sources.keys())}`, next);
  const path = await pluginFolder().save(`${name}.js`, Buffer.from(source), { overwrite: force });
  return { ok: true, text: json ? JSON.stringify({ name, path }) : `Installed ${path}. The next script can use it.` };
}

const FOLDERS = [
  "logs",
  "tmp",
  "cores",
  "engines",
  "symbols",
  "symbol-index",
  "cache",
  "scripts",
  "specs",
  "plugins",
  "plugin-data",
];

export function paths({ json }: CommandOptions): CommandReport {
  const home = homeFolder();
  const folders = { home, ...Object.fromEntries(FOLDERS.map((name) => [name, join(home, name)])), settings: envFile() };
  const lines = Object.entries(folders).map(([name, path]) => `${name.padEnd(12)} ${path}`);
  return { text: json ? JSON.stringify(folders) : lines.join("\n"), ok: true };
}
