// Runs Windows programs under Wine 10. One sealed box serves a whole run, so they all see each other and nothing else.
import { copyFileSync, existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, extname, join, parse } from "node:path";
import { windowsBun } from "../../codegen/build/windows-bun";
import { startProcess } from "./fixtures";
import { root, scratchFolder, scratchRoot } from "./folders";
import { exclusively } from "./lock";
import { testIf } from "./needs";
import { cli, startServer } from "./server";
import { shared } from "./shared";

const WINE_ROOT = process.env.PAGEWALK_WINE_ROOT ?? "/var/tmp/pagewalk-wine10";
const COMPILERS = { ".c": "x86_64-w64-mingw32-gcc", ".cpp": "x86_64-w64-mingw32-g++" };
const WINE_SETTINGS = [
  "WINEPREFIX=/prefix",
  "WINEDEBUG=-all",
  "WINEDLLOVERRIDES=mscoree,mshtml=;winemenubuilder.exe,winedbg.exe=d",
  "LANG=C.UTF-8",
];

export const hasWine = process.getuid() === 0 && existsSync(join(WINE_ROOT, "ready")) && !!Bun.which(COMPILERS[".c"]);
export const testWithWine = testIf(
  hasWine,
  "root, mingw-w64 and the Wine 10 that test/support/wine-root/make-root installs",
);

/** How a Windows program names a file of this machine. It sees the checkout, ../shared and the scratch folders. */
export const windowsPath = (path) => `Z:${path.replaceAll("/", "\\")}`;
export const hostPath = (path) => path.replace(/^z:/i, "").replaceAll("\\", "/");

/** One of Wine's own 64-bit libraries, as a path of this machine. */
export const wineLibrary = (name) => join(WINE_ROOT, "usr/lib/x86_64-linux-gnu/wine/x86_64-windows", name);

// Under Wine, Bun finds no package beyond a mount point, so the checkout is also a drive of its own.
const DRIVES =
  'cd /prefix && mount -t tmpfs tmpfs dosdevices && ln -s ../drive_c dosdevices/c: && ln -s / dosdevices/z: && ln -s "$1" dosdevices/w:';

let boxPid;

async function openBox() {
  const folders = [root, scratchRoot, shared(""), join(root, "test/.cache")].filter(existsSync);
  const visible = new Set([...folders, ...folders.map((folder) => realpathSync(folder))]);
  // The box lasts until its stdin closes, however this run ends. Its services start now, so they hold no test's pipes.
  const start = "/usr/lib/wine/wineserver --persistent && /usr/lib/wine/wine64 cmd /c exit; echo ready; read _";
  const argv = [
    join(root, "test/support/wine-root/box"),
    WINE_ROOT,
    ...visible,
    "--",
    "sh",
    "-c",
    `${DRIVES} && ${start}`,
    "sh",
    root,
  ];
  const box = startProcess(argv);
  box.child.unref();
  await box.readLine();
  process.on("exit", () => box.child.kill("SIGKILL"));
  return readFileSync(`/proc/${box.pid}/task/${box.pid}/children`, "utf8").trim();
}

/** The argv that runs a Windows program. Signals do not pass through it: close stdin, or end it by its Windows pid. */
export async function winePrefix(cwd = scratchRoot) {
  boxPid ??= openBox();
  const enter = [Bun.which("nsenter"), "--target", await boxPid, "--mount", "--net", "--pid", "--root", "--wd"];
  return [...enter, "/usr/bin/env", "-u", "TMPDIR", "-C", cwd, ...WINE_SETTINGS, "/usr/lib/wine/wine64"];
}

let copy = "";

/** The compiled pagewalk.exe, rebuilt if a source has changed, and copied alone to an empty folder. */
export function windowsBinary() {
  if (copy) return copy;
  const build = exclusively(join(root, "dist/pagewalk.exe"), () =>
    Bun.spawnSync([process.execPath, join(root, "codegen/build/main.ts"), "windows"]),
  );
  if (!build.success) throw new Error(`pagewalk.exe did not build:\n${build.stderr}`);
  copy = join(scratchFolder("bin"), "pagewalk.exe");
  copyFileSync(join(root, "dist/pagewalk.exe"), copy);
  return copy;
}

async function launcher({ env = {}, home = scratchFolder("home"), cwd }) {
  const program = windowsBinary();
  const prefix = await winePrefix(cwd ?? dirname(program));
  return { home, options: { program, prefix, env: { PAGEWALK_HOME: windowsPath(home), ...env } } };
}

/** As `startServer`. `home` is a path of this machine, given and returned. */
export async function startWindowsServer(flags = [], settings = {}) {
  const { home, options } = await launcher(settings);
  return { ...(await startServer(flags, options)), home };
}

// Wine's conhost.exe can outlive a helper that is killed as it starts, and would hold a pipe open for ever.
const toEnd = (args, options) => cli(args, { ...options, stderrFile: join(scratchFolder("stderr"), "stderr") });

export const windowsCli = async (args, settings = {}) => toEnd(args, (await launcher(settings)).options);

const built = new Map();

/** Compiles a file of test/fixtures with mingw-w64 once per run, and returns its path on this machine. */
export function windowsFixture(file, flags = [], compiler = COMPILERS[extname(file)]) {
  const key = [compiler, file, ...flags].join(" ");
  if (!built.has(key)) {
    const program = join(scratchFolder("fixture"), `${parse(file).name}.${flags.includes("-shared") ? "dll" : "exe"}`);
    const compile = Bun.spawnSync([compiler, "-static", join(root, "test/fixtures", file), "-o", program, ...flags]);
    if (!compile.success) throw new Error(`${file} did not compile:\n${compile.stderr}`);
    built.set(key, program);
  }
  return built.get(key);
}

/**
 * Starts a Windows process that pagewalk did not start. It must first print its pid on a line, which becomes `pid`.
 * Hold it with `await using`, which ends it by that pid.
 */
export async function startWindowsProcess(argv, { cwd, ...options } = {}) {
  const started = startProcess([...(await winePrefix(cwd)), ...argv], options);
  const readLine = async () => (await started.readLine()).replace(/\r$/, "");
  const pid = Number(await readLine());
  async function end() {
    if (started.child.exitCode === null) await endWindowsProcess(pid);
    await started.child.exited;
  }
  return { ...started, pid, readLine, [Symbol.asyncDispose]: end };
}

export async function endWindowsProcess(pid) {
  const argv = [...(await winePrefix()), "taskkill", "/f", "/pid", String(pid)];
  await Bun.spawn(argv, { stdout: "ignore", stderr: "ignore" }).exited;
}

/** Runs Bun for Windows in the checkout, for tests of source that calls Windows. */
export async function windowsBunRun(args, env = {}) {
  const options = { program: windowsBun(root), prefix: await winePrefix(root) };
  return toEnd(args, { ...options, env: { PAGEWALK_HOME: windowsPath(scratchFolder("home")), ...env } });
}

/** The box's processes that pass a filter of tasklist's, such as `PID eq 40`, as lines of CSV. */
export async function windowsTasks(filter) {
  const { stdout } = Bun.spawn([...(await winePrefix()), "tasklist", "/fo", "csv", "/nh", "/fi", filter]);
  return (await stdout.text()).split("\r\n").filter((line) => line.startsWith('"'));
}
