import { expect, test } from "bun:test";
import {
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { limits } from "../../../../generated/limits";
import { eventually, fixture, startProcess } from "../../../support/fixtures";
import { scratchFolder } from "../../../support/folders";
import { testWith } from "../../../support/needs";
import { binary, cli, startServer } from "../../../support/server";
import { settled } from "../observe";
import { gdb, gdbStacks } from "./gdb";

const status = (pid, name) =>
  new RegExp(`^${name}:\\s*(\\S+)`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1];
const isFree = (pid) => status(pid, "TracerPid") === "0" && /[RS]/.test(status(pid, "State"));
const coresOf = ({ home }) => (existsSync(join(home, "cores")) ? readdirSync(join(home, "cores")) : []);

async function startMappings(...args) {
  const program = startProcess([fixture("crash/mappings.c"), ...args]);
  await program.readLine();
  await settled(program.pid);
  return program;
}

testWith("gdb")("gdb finds threads, registers, libraries and each kind of memory in the core", async () => {
  await using server = await startServer();
  await using program = await startMappings();
  const { pid } = program;
  const pageTables = status(pid, "VmPTE");
  const { path, size, sha256, thread_count, complete } = await server.call("core_dump", { pid });
  expect({ thread_count, complete, isFree: isFree(pid) }).toEqual({ thread_count: 2, complete: true, isFree: true });
  expect(Number(status(pid, "VmPTE")) - pageTables).toBeLessThan(32);
  const bytes = readFileSync(path);
  expect([bytes.length, Bun.SHA256.hash(bytes, "hex")]).toEqual([size, sha256]);
  expect(bytes.includes("MARK-withheld")).toBe(false);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(size).toBeLessThan(24 << 20);
  expect(statSync(path).blocks * 512).toBeLessThan(4 << 20);

  const executable = fixture("crash/mappings.c");
  const prints = ["sparse", "vast", "in_memfd", "in_deleted", "shared"].map((name) => `p ${name}`);
  const infos = ["info sharedlibrary", "info auxv", "info proc mappings", "info symbol __vdso_time"];
  const text = await gdb([executable, path], [...prints, ...infos, "p/x $ymm7.v4_int64", "p vast[1L << 39] + 42"]);
  for (const mark of ["sparse", "vast", "memfd", "deleted", "shared"]) expect(text).toContain(`"MARK-${mark}"`);
  expect(text).toContain("{0x1111, 0x2222, 0x3333, 0x4444}");
  expect(text).toMatch(/Yes .*libc\.so\.6[\s\S]*AT_ENTRY[\s\S]*memfd:scratch[\s\S]*system-supplied DSO[\s\S]*= 42/);
  const stacks = await gdbStacks([executable, path]);
  expect([...stacks.values()].flat()).toHaveLength(2);
  expect(stacks).toEqual(await gdbStacks(["-p", pid]));
});

testWith("gdb")("a 32-bit process gets a 32-bit core", async () => {
  await using server = await startServer();
  const executable = fixture("pause32.c", ["-m32", "-nostdlib", "-static"]);
  await using program = startProcess([executable]);
  await eventually(() => status(program.pid, "Name") === "pause32" && status(program.pid, "State") === "S");
  const { path } = await server.call("core_dump", { pid: program.pid });
  expect(await gdb([executable, path], ["p/x $esi", "bt"])).toMatch(/= 0x12345678\n#0 .*_start/);
});

test("--out saves the core, still sparse", async () => {
  await using program = await startMappings();
  const out = scratchFolder();
  const { stdout, exitCode } = await cli(["core_dump", "--pid", program.pid, "--out", out, "--json"]);
  expect(exitCode).toBe(0);
  const saved = join(out, readdirSync(out)[0]);
  expect(Bun.SHA256.hash(readFileSync(saved), "hex")).toBe(JSON.parse(stdout).sha256);
  expect(statSync(saved).blocks * 512).toBeLessThan(8 << 20);
});

test("--read-only dumps only a process that is already stopped", async () => {
  await using server = await startServer(["--read-only"]);
  await using program = await startMappings();
  expect(await server.fail("core_dump", { pid: program.pid })).toMatch(/^denied: .*--read-only/);
  expect(coresOf(server)).toEqual([]);
  program.child.kill("SIGSTOP");
  await eventually(() => status(program.pid, "State") === "T");
  expect((await server.call("core_dump", { pid: program.pid })).thread_count).toBe(2);
  await eventually(() => status(program.pid, "State") === "T");
});

test("a core outside --root says that it cannot be opened", async () => {
  await using server = await startServer(["--root", scratchFolder()]);
  const { pid } = await server.call("run", { command: "sleep", args: ["100"] });
  const { path, warnings } = await server.call("core_dump", { pid });
  expect(warnings.join()).toContain(`--root ${join(server.home, "cores")}`);
  expect(await server.fail("maps", { core_path: path })).toStartWith("denied: ");
});

test("no core is deleted unasked; a full store refuses until room is made", async () => {
  await using server = await startServer();
  await using program = await startMappings();
  const { pid } = program;
  const paths = [];
  while (paths.length < 9) paths.push((await server.call("core_dump", { pid })).path);
  truncateSync(paths[3], limits.kept_core_bytes);
  const refusal = await server.fail("core_dump", { pid });
  expect(refusal).toMatch(/^limit_exceeded: .*kept_core_bytes.*delete_cores/);
  const fromShell = await cli(["core_dump", "--pid", pid], { env: { PAGEWALK_HOME: server.home } });
  expect(fromShell.stderr).toContain(`The cores in ${join(server.home, "cores")} take`);
  expect(coresOf(server).toSorted()).toEqual(paths.map((path) => basename(path)).toSorted());

  const [core] = /core-\d+-\w+/.exec(refusal);
  await using reader = await startServer(["--read-only"], { env: { PAGEWALK_HOME: server.home } });
  expect(await reader.fail("core_dump", { pid, delete_cores: [core] })).toStartWith("denied: ");
  const other = join(scratchFolder(), core);
  writeFileSync(other, "mine");
  expect(await server.fail("core_dump", { pid, delete_cores: [paths[0], other] })).toStartWith("invalid_argument: ");
  expect((await server.call("core_dump", { pid, delete_cores: [core] })).complete).toBe(true);
  expect(paths.filter((path) => !existsSync(path))).toEqual([paths[3]]);
});

/** So much that the dump is still going on when a test gets to end it. */
const LONG_DUMP_MIB = "2048";

const isWritingIn = (pid, folder) =>
  readdirSync(`/proc/${pid}/fd`).some((fd) => {
    try {
      return (
        readlinkSync(`/proc/${pid}/fd/${fd}`).startsWith(`${folder}/`) && statSync(`/proc/${pid}/fd/${fd}`).size > 0
      );
    } catch {
      return false;
    }
  });

test.each(["SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"])("%s during a dump leaves no file", async (signal) => {
  await using program = await startMappings(LONG_DUMP_MIB);
  const home = scratchFolder("home");
  await using dump = startProcess([binary(), "core_dump", "--pid", String(program.pid)], {
    env: { PAGEWALK_HOME: home },
  });
  await eventually(() => isWritingIn(dump.pid, join(home, "cores")), 60_000);
  dump.child.kill(signal);
  await dump.child.exited;
  expect(coresOf({ home })).toEqual([]);
  await eventually(() => isFree(program.pid));
});

testWith("gdb")("the core of a sparse process is as large as what is resident", async () => {
  await using server = await startServer();
  const executable = fixture("crash/sparse.c");
  await using program = startProcess([executable]);
  const base = BigInt(await program.readLine());
  const { path: core_path, size, complete } = await server.call("core_dump", { pid: program.pid });
  expect({ complete, isSmall: size < 48 << 20 }).toEqual({ complete: true, isSmall: true });
  const scope = { start: String(base), end: String(base + (40n << 30n)) };
  const found = await server.call("mem_search", { core_path, text: "NEEDLE", ...scope });
  expect([found.total, found.complete, found.bytes_scanned]).toEqual([2560, true, 40 * 2 ** 30]);
  const text = await gdb([executable, core_path], ["p base + (39L << 30)", "p base[(39L << 30) + 8192] + 42"]);
  expect(text).toMatch(/"NEEDLE"\n.*= 42/);
});

const DISGUISES = {
  replaced: ['cp "$0" p; ./p', (folder) => renameSync(join(folder, "other"), join(folder, "p"))],
  deleted: ['cp "$0" p; ./p', (folder) => rmSync(join(folder, "p"))],
  "named in Latin-1": [`p=$(printf 'caf\\351'); cp "$0" "$p"; ./"$p"`, () => {}],
};

test.each(Object.keys(DISGUISES))("the core of a program that is %s has its symbols and lines", async (how) => {
  const [script, disguise] = DISGUISES[how];
  const cwd = scratchFolder();
  copyFileSync("/bin/true", join(cwd, "other"));
  await using program = startProcess(["sh", "-c", script.replace("./", "exec ./"), fixture("crash/sparse.c")], { cwd });
  const base = await program.readLine();
  await eventually(() => status(program.pid, "State") === "S");
  disguise(cwd);
  await using server = await startServer();
  const { path: core_path } = await server.call("core_dump", { pid: program.pid });
  const read = await server.call("mem_read", { core_path, address: "base", type: "pointer" });
  expect([read.values, read.warnings]).toEqual([[base], undefined]);
  const { frames } = (await server.call("backtrace", { core_path })).rows[0];
  expect(frames.find((frame) => frame.function === "main").file).toEndWith("sparse.c");
});

test("cancelling leaves no file, and the process running", async () => {
  await using server = await startServer();
  await using program = await startMappings(LONG_DUMP_MIB);
  const { job_id } = await server.call("core_dump", { pid: program.pid, background: true });
  await eventually(async () => (await server.call("memory_get_job", { job_id, wait_seconds: 0 })).progress);
  expect((await server.call("memory_cancel_job", { job_id })).state).toBe("cancelled");
  await eventually(() => isFree(program.pid) && coresOf(server).length === 0);
});

const IN_NAMESPACE = ["unshare", "--mount", ...(process.getuid() === 0 ? [] : ["--map-root-user"])];

testWith("unshare", "mount")("a full disk is named, and the process runs again", async () => {
  const home = scratchFolder("home");
  const prefix = [...IN_NAMESPACE, "sh", "-c", 'mount -t tmpfs -o size=128k none "$PAGEWALK_HOME" && exec "$0"'];
  await using server = await startServer([], { prefix, env: { PAGEWALK_HOME: home } });
  const { pid } = await server.call("run", { command: fixture("crash/mappings.c"), args: ["4"] });
  await server.call("child_io", { pid, wait_for: "ready" });
  expect(await server.fail("core_dump", { pid })).toMatch(/^unavailable: .*ENOSPC.*Free disk space/);
  expect(isFree(pid)).toBe(true);
  expect(readdirSync(`/proc/${server.pid}/root${home}/cores`)).toEqual([]);
});

testWith("python3")("a stopped python3 and its core give the same reads, searches and backtraces", async () => {
  await using server = await startServer();
  const script =
    "import threading, time; threading.Thread(target=time.sleep, args=[99]).start(); print('ready', flush=True)";
  await using program = startProcess(["/usr/bin/python3", "-c", script], { env: { LANG: "C.UTF-8" } });
  const { pid } = program;
  await program.readLine();
  await server.call("attach", { pid });
  const { path } = await server.call("core_dump", { pid });
  async function expectSame(tool, input, part) {
    const [live, dumped] = await Promise.all(
      [{ pid }, { core_path: path }].map((target) => server.callAll(tool, { ...target, ...input })),
    );
    expect(part(live).length).toBeGreaterThan(0);
    expect(part(dumped)).toEqual(part(live));
  }
  const addresses = ({ rows }) => rows.map(({ address }) => address);
  await expectSame("backtrace", {}, ({ rows }) => rows.map(({ tid, frames }) => ({ tid, frames })));
  await expectSame("mem_search", { text: "threading" }, addresses);
  await expectSame("mem_search", { text: "UTF-8" }, addresses);
  for (const { start, perms, path: name } of (await server.callAll("maps", { pid })).rows) {
    if (perms[0] === "r" && !name.startsWith("[vvar"))
      await expectSame("mem_read", { address: start, length: 4096 }, ({ hex }) => hex);
  }
});

test("a core holds the original bytes under a breakpoint", async () => {
  await using server = await startServer();
  const { pid } = await server.call("run", { command: fixture("crash/mappings.c"), stop_at_entry: true });
  const code = async (target) => (await server.call("mem_read", { ...target, address: "marked", length: 64 })).hex;
  const original = await code({ pid });
  await server.call("breakpoint", { pid, action: "add", address: "marked" });
  await server.call("resume", { pid });
  const core_path = (await server.call("core_dump", { pid })).path;
  expect(await code({ core_path })).toBe(original);
  expect((await server.call("crash_report", { core_path })).cause).toBe("not_crashed");
});
