import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { buildNative } from "../../codegen/build/native";
import { root, scratchFolder } from "./folders";
import { LINUX_SYMBOLS, WINDOWS_SYMBOLS } from "./images";
import { exclusively } from "./lock";
import { testIf } from "./needs";

const installation = join(root, "test/.cache/engines-home");

/** This machine's environment, which holds pip's settings, without any that choose an engine. */
export const installerEnv = () =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(VOLATILITY3_|MEMOXIDE_|PAGEWALK_)/.test(name)));

function install() {
  buildNative(root, "linux");
  const { success, stdout, stderr } = Bun.spawnSync([process.execPath, join(root, "runtime/main.ts"), "setup"], {
    env: { ...installerEnv(), PAGEWALK_HOME: installation },
  });
  if (success) return undefined;
  console.error(`pagewalk setup failed:\n${stdout}${stderr}`);
  return "the engines, which `pagewalk setup` could not install";
}

/** What a test of images lacks on this machine, if anything. */
export const missingEngines =
  exclusively(installation, install) ?? (existsSync(LINUX_SYMBOLS) ? undefined : "../shared/linux-images");

export const testWithEngines = testIf(!missingEngines, missingEngines);

/** The environment for a server with a new home folder, both engines, and symbols for the shared images. */
export function engineEnv() {
  const home = scratchFolder("home");
  symlinkSync(join(installation, "engines"), join(home, "engines"));
  mkdirSync(join(home, "symbols/linux"), { recursive: true });
  symlinkSync(LINUX_SYMBOLS, join(home, "symbols/linux/6.1.json.xz"));
  return { PAGEWALK_HOME: home, MEMOXIDE_SYMBOLS_ROOT: WINDOWS_SYMBOLS };
}
