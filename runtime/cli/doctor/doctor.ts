// `pagewalk doctor`. To add a check, add it to CHECKS.
import { closeSync, existsSync, openSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scanCapabilities } from "../../../native/scan/scan";
import { locateMemoxide, locateVolatility } from "../../forensics/install/locate";
import { isPinnedMemoxide } from "../../forensics/install/memoxide";
import { environmentFault } from "../../forensics/install/python";
import { envFile, pathSetting, volatilitySettings } from "../../forensics/install/settings";
import { pluginFolder } from "../../script/plugins/folder";
import { specsFolder, userSpecs } from "../../specs/user-specs";
import { asToolError, messageOf, ToolError } from "../../support/errors";
import { ensureFolder, homeFolder } from "../../support/home";
import { byPlatform } from "../../support/platform";
import { findLlvm, INSTALL_LLVM } from "../../symbols/llvm";
import { type CommandOptions, type CommandReport, failedOutcome, type Outcome, renderOutcomes } from "../command";
import { type Check, confirm, type Finding, Subject } from "./subject";
import { linuxDoctor, windowsDoctor } from "./system-checks";

const MARKER = "pagewalk doctor was here";

const system = byPlatform({ linux: linuxDoctor, windows: windowsDoctor });

function checkHome(): Finding {
  try {
    const probe = join(ensureFolder(), `doctor-${crypto.randomUUID()}`);
    const fd = openSync(probe, "wx");
    try {
      writeFileSync(fd, "probe");
    } finally {
      closeSync(fd);
      rmSync(probe);
    }
    return { detail: `${homeFolder()} is writable` };
  } catch (error) {
    const what = `${homeFolder()} cannot be written (${messageOf(error)})`;
    throw new ToolError("unavailable", what, "Set PAGEWALK_HOME to a writable folder with room");
  }
}

function checkNative(): Finding {
  const { avx2, threads } = scanCapabilities();
  const code = avx2 ? "AVX2" : "portable code, as this CPU lacks AVX2";
  return { detail: `loaded; searches use ${threads} ${threads === 1 ? "thread" : "threads"} and ${code}` };
}

async function checkRead(subject: Subject): Promise<Finding> {
  const { magic } = system.header;
  const { hex } = await subject.call("mem_read", { address: await subject.programBase(), length: magic.length / 2 });
  confirm(hex === magic, `A program's header read as ${hex}`);
  return { detail: "read a child's memory" };
}

async function checkWrite(subject: Subject): Promise<Finding> {
  const address = `${await subject.programBase()}+${system.header.spareByte}`;
  await subject.call("mem_write", { address, hex: "2a", force: true });
  const { hex } = await subject.call("mem_read", { address, length: 1 });
  confirm(hex === "2a", `A byte written as 2a read back as ${hex}`);
  return { detail: "patched a child's read-only page" };
}

function checkSettings(): Finding {
  volatilitySettings();
  const root = pathSetting("MEMOXIDE_SYMBOLS_ROOT");
  if (root && !existsSync(root)) {
    return { detail: `MEMOXIDE_SYMBOLS_ROOT is ${root}, which does not exist`, remedy: "Correct or unset it" };
  }
  return { detail: existsSync(envFile()) ? `read ${envFile()}` : `there is no ${envFile()}, and none is needed` };
}

async function checkVolatility(): Promise<Finding> {
  const { python, pythonPath, detail, passedOver } = await locateVolatility();
  const fault = pythonPath ? undefined : await environmentFault(python);
  if (fault) return { detail: `${detail} does not load: ${fault}`, remedy: "Run `pagewalk setup`" };
  return passedOver.length > 0
    ? { detail, remedy: "Correct the VOLATILITY3_ settings, or run `pagewalk setup`" }
    : { detail };
}

function checkMemoxide(): Finding {
  const { path, version, detail } = locateMemoxide();
  if (!version || isPinnedMemoxide(path)) return { detail };
  return { detail: `${path} no longer has its pinned SHA-256`, remedy: "Run `pagewalk setup`" };
}

function checkPdb(): Finding {
  const paths = (["llvm-symbolizer", "llvm-pdbutil"] as const).map((tool) => [tool, findLlvm(tool)] as const);
  for (const [tool, path] of paths) {
    if (!path || !Bun.spawnSync([path, "--version"], { timeout: 10_000 }).success)
      return { detail: `${tool} is missing or does not start, so PDB files cannot be read`, remedy: INSTALL_LLVM };
  }
  return { detail: `PDB files are read by ${paths.map(([, path]) => path).join(" and ")}` };
}

async function checkPlugins(subject: Subject): Promise<Finding> {
  const plugins = await subject.plugins();
  const errors = plugins.flatMap(({ error }) => error ?? []);
  if (errors.length > 0) return { detail: errors.join("; "), remedy: `Mend or remove it in ${pluginFolder().folder}` };
  return { detail: plugins.length > 0 ? `loaded ${plugins.map(({ file }) => file).join(", ")}` : "none is installed" };
}

function checkSpecs(): Finding {
  const { files, tools } = userSpecs();
  const problems = files.flatMap((file) => file.problems);
  if (problems.length > 0) return { detail: problems.join("; "), remedy: "Mend or remove it; the other tools work" };
  const names = tools.map(({ model }) => model.name);
  return { detail: names.length > 0 ? `loaded ${names.join(", ")}` : `none is in ${specsFolder()}` };
}

/** Only images need an engine, so the lack of one is a warning. */
const engineCheck = (name: string, check: () => Finding | Promise<Finding>): Check => ({
  name,
  needs: "settings",
  async run() {
    try {
      return await check();
    } catch (thrown) {
      const { what, next } = asToolError(thrown);
      return { detail: what, remedy: next };
    }
  },
});

const searchCheck = (name: string, query: Record<string, string>): Check => ({
  name,
  needs: "read",
  async run(subject) {
    const { rows } = await subject.call("mem_search", query);
    confirm(rows.length > 0, "Text that is in a child's memory was not found");
    return { detail: "found known text in a child" };
  },
});

export const CHECKS: readonly Check[] = [
  { name: "home", run: checkHome },
  { name: "native", run: checkNative },
  ...system.permissionChecks,
  {
    name: "run",
    needs: "native",
    run: (subject) => subject.start(system.child(MARKER)).then(() => ({ detail: "started a child" })),
  },
  { name: "read", needs: "run", run: checkRead },
  { name: "write", needs: "read", run: checkWrite },
  ...system.toolChecks,
  searchCheck("search", { text: MARKER }),
  searchCheck("yara", { yara: `rule doctor { strings: $marker = "${MARKER}" condition: $marker }` }),
  { name: "pdb", run: checkPdb },
  { name: "plugins", needs: "home", run: checkPlugins },
  { name: "specs", run: checkSpecs },
  { name: "settings", run: checkSettings },
  engineCheck("volatility", checkVolatility),
  engineCheck("memoxide", checkMemoxide),
];

type CheckOutcome = Outcome<"ok" | "warning" | "failed" | "skipped">;

const works = ({ status }: CheckOutcome): boolean => status === "ok" || status === "warning";

async function perform(
  { name, needs, run }: Check,
  subject: Subject,
  earlier: readonly CheckOutcome[],
): Promise<CheckOutcome> {
  if (earlier.some((outcome) => outcome.name === needs && !works(outcome))) {
    return { name, status: "skipped", detail: `not tried, since it needs ${needs}` };
  }
  try {
    const finding = await run(subject);
    return { name, status: finding.remedy ? "warning" : "ok", ...finding };
  } catch (thrown) {
    return failedOutcome(name, thrown);
  }
}

/** Tries each capability for real, and says how to mend what fails. */
export async function doctor(options: CommandOptions): Promise<CommandReport> {
  await using subject = new Subject();
  const checks: CheckOutcome[] = [];
  for (const check of CHECKS) checks.push(await perform(check, subject, checks));
  const ok = checks.every(works);
  return { ok, text: options.json ? JSON.stringify({ ok, checks }) : renderOutcomes(checks) };
}
