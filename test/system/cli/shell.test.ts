// pagewalk shell and the completion scripts, in a real terminal.
import { expect, test } from "bun:test";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually, fixture, startProcess } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { testWith } from "../../support/needs";
import { binary, cli } from "../../support/server";
import { inTerminal } from "../../support/terminal";

const tracerOf = (pid) => Number(/TracerPid:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);

async function startGame() {
  const game = startProcess([fixture("game.c")]);
  await game.readLine();
  return game;
}

async function startShell(options) {
  const terminal = inTerminal([binary(), "shell"], options);
  await terminal.sees(/pagewalk> ?$/);
  async function enter(keys) {
    const before = terminal.text().split("pagewalk>").length;
    terminal.type(`${keys}\r`);
    await eventually(() => terminal.text().split("pagewalk>").length > before, 60_000);
    return terminal.text().split("pagewalk>").at(-2);
  }
  return { ...terminal, enter };
}

test("piped lines share a session, go on after a failure, and leave no history", async () => {
  const PAGEWALK_HOME = scratchFolder("home");
  const input = `# The program is ended with the shell.
    run ${fixture("game.c")}
    child_io $pid --wait-for ready
    mem_search $pid --type i32 --value 1234567
    mem_write $pid gold --type i32 --value 77
    maps $pid --read-only
    lua -
    run true > out
    maps $pid --filter 'open
    mem_refine $search_id changed --format jsonl`;
  const { stdout, stderr, exitCode } = await cli(["shell"], { input, env: { PAGEWALK_HOME } });
  expect(JSON.parse(stdout.trimEnd().split("\n").at(-1))).toMatchObject({ symbol: "gold", value: 77 });
  expect(stderr).toMatch(/cannot change in a session.*holds its commands.*has no >.*quote is not closed/s);
  expect(exitCode).toBe(2);
  expect(existsSync(`/proc/${/^pid: (\d+)/.exec(stdout)[1]}`)).toBe(false);
  expect(existsSync(join(PAGEWALK_HOME, "shell-history"))).toBe(false);
});

test("a failed run leaves no $pid, and start-up flags hold", async () => {
  const input = `run ${fixture("game.c")}\nrun /absent\nmem_write $pid gold --hex 00\n`;
  expect((await cli(["shell"], { input })).stderr).toContain('"$pid" has no value');
  expect((await cli(["shell", "--read-only"], { input })).stderr).toMatch(/^denied: .*--read-only/);
});

test("Ctrl-C cancels a call or a line, and the session goes on", async () => {
  await using game = await startGame();
  await using shell = await startShell();
  await shell.enter(`attach ${game.pid}`);
  expect(await shell.enter("breakpoint $pid --address printf --allow-write")).toContain("id: 1");
  shell.type("resume $pid --wait-seconds 40\rdetach $pid\r");
  await shell.sees(/detach \$pid/);
  await eventually(() => /State:\s+S/.test(readFileSync(`/proc/${game.pid}/status`, "utf8")));
  shell.type("\x03");
  await shell.sees(/cancelled.*pagewalk> ?$/s);
  shell.type("half a line\x03");
  await game.writeLine();
  expect(await shell.enter("resume $pid")).toContain("reason: breakpoint");
  expect(await shell.enter("backtrace $pid")).toMatch(/#1 +0x\w+ main/);
  expect(shell.overflowed()).toBe(false);
});

test.each([
  ["exit", ({ type }) => type("exit\r")],
  ["Ctrl-D", ({ type }) => type("\x04")],
  ["SIGTERM", ({ child }) => child.kill("SIGTERM")],
  ["SIGKILL", ({ child }) => child.kill("SIGKILL")],
  ["a closed terminal", ({ child }) => child.terminal.close()],
])("%s lets the target go, without its breakpoints", async (_, end) => {
  await using game = await startGame();
  await using shell = await startShell();
  await shell.enter(`attach ${game.pid}`);
  expect(await shell.enter("breakpoint $pid --address printf --allow-write")).toContain("id: 1");
  expect(tracerOf(game.pid)).not.toBe(0);
  end(shell);
  await shell.child.exited;
  await eventually(() => tracerOf(game.pid) === 0);
  await game.writeLine();
  expect(await game.readLine()).toBe("gold 1234567");
});

test("Tab completes, and the history lasts, is private and holds no free text", async () => {
  await using game = await startGame();
  const env = { PAGEWALK_HOME: scratchFolder("home") };
  {
    await using shell = await startShell({ env });
    for (const [keys, line] of [
      ["mem_rea", /> mem_read ?$/],
      [`${game.pid} gold --ty`, /--type ?$/],
      ["i32 --form", /--format ?$/],
      ["c", /csv ?$/],
    ]) {
      // A tab that comes along with other keys is taken for pasted text.
      shell.type(keys);
      await shell.sees(new RegExp(`${keys}$`));
      shell.type("\t");
      await shell.sees(line);
    }
    expect(await shell.enter("")).toContain("1234567");
    for (const line of [`mem_search ${game.pid} --text hunter2`, "run true hunter2", "hunter2"])
      await shell.enter(line);
  }
  const file = join(env.PAGEWALK_HOME, "shell-history");
  expect(readFileSync(file, "utf8").trim()).toBe(`mem_read ${game.pid} gold --type i32 --format csv`);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  await using shell = await startShell({ env });
  expect(await shell.enter("\x1b[A")).toContain("1234567");
});

const SHELLS = {
  bash: [["--norc"], "source ./script"],
  zsh: [["-f"], "autoload compinit; compinit -uD; source ./script"],
  fish: [["--no-config"], "set fish_autosuggestion_enabled 0; source script"],
};

for (const [name, [flags, load]] of Object.entries(SHELLS))
  testWith(name)(`${name} completes tools, flags, values, plugins and files`, async () => {
    const cwd = scratchFolder();
    writeFileSync(join(cwd, "script"), (await cli(["completion", name])).stdout);
    writeFileSync(join(cwd, "my core"), "");
    await using terminal = inTerminal([name, ...flags], { cwd, columns: 120, env: { HOME: scratchFolder() } });
    terminal.type(`${load}; echo lo''aded\r`);
    await terminal.sees(/loaded\n/);
    for (const [typed, completed] of [
      ["crash_r", "crash_report"],
      ["--root / crash_r", "--root / crash_report"],
      ["crash_report my", "crash_report my\\ core"],
      ["heap --vi", "heap --view"],
      ["heap --view le", "heap --view leaks"],
      ["heap --view=da", "heap --view=damage"],
      ["maps --format c", "maps --format csv"],
      ["memory_run_plugin x psl", "memory_run_plugin x pslist"],
      ["completion z", "completion zsh"],
    ]) {
      terminal.type(`\x15pagewalk ${typed}\t`);
      expect(await terminal.sees(new RegExp(`pagewalk ${RegExp.escape(completed)} ?$`))).toBeTruthy();
    }
  });
