import { expect } from "bun:test";
import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { limits } from "../../../../generated/limits";
import { engineEnv, testWithEngines } from "../../../support/engines";
import { root, scratchFolder } from "../../../support/folders";
import { startServer } from "../../../support/server";
import { signalDescendant } from "../../../support/signals";
import { windowsImage } from "../../../support/windows-image";
import { Isf } from "../../../support/windows-image/isf";
import { editedImage, eventually, isAlive, memoxidesOf, ONLY_RUST, runPlugin } from "./support";

const start = () => startServer(["--toolsets", "all"], { env: engineEnv() });
const copy = (name) => editedImage(() => undefined, name);

testWithEngines("any file name works, and the processes kept are bounded", async () => {
  await using server = await start();
  for (const name of ["a+b.raw", "100%25 real%.raw", "naïve #1?.raw", "two\nlines", "-x"])
    expect((await runPlugin(server, copy(name), "pslist", ONLY_RUST)).rows[0]).toMatchObject({ pid: 4 });
  expect(await eventually(() => memoxidesOf(server).length === limits.memoxide_processes)).toBe(true);
});

testWithEngines("gzipped symbols are unpacked; ones that memoxide cannot parse are refused", async () => {
  await using server = await start();
  const { json } = new Isf(19041);
  const withSymbols = (name, bytes) => {
    const symbols_path = join(scratchFolder("symbols"), name);
    writeFileSync(symbols_path, bytes);
    return { image_path: copy(), plugin: "pslist", symbols_path, ...ONLY_RUST };
  };
  const packed = withSymbols("kernel.json.gz", Bun.gzipSync(JSON.stringify(json), { level: 1 }));
  expect((await server.call("memory_run_plugin", packed)).engine).toBe("rust");
  // Most parsers take the last of two equal keys.
  const doubled = `{"enums":{},${JSON.stringify(json).slice(1)}`;
  const refusal = await server.fail("memory_run_plugin", withSymbols("kernel.json", doubled));
  expect(refusal).toContain("memoxide cannot parse the symbol file");
});

testWithEngines("search, rsds and readraw neither repeat, cut nor pad in silence", async () => {
  await using server = await start();
  const [chunk, size] = [16 << 20, 17 << 20];
  const path = copy();
  const bytes = Buffer.concat([readFileSync(path)], size);
  const places = Array.from({ length: 30 }, (_, index) => chunk - 50 + index * 16);
  for (const place of places) bytes.write("needle", place);
  writeFileSync(path, bytes);
  const run = (plugin, params) => runPlugin(server, path, plugin, { params });
  const all = await run("search", { pattern: "needle" });
  expect([all.complete, all.rows.map((row) => Number(row.physical_address))]).toEqual([true, places]);
  const some = await run("search", { pattern: "6e 65 65 64 6c 65", encoding: "hex", limit: 2 });
  expect([some.complete, some.rows.length]).toEqual([false, 2]);
  expect((await run("rsds")).rows.map(({ guid }) => guid)).toContain(windowsImage("clean").facts.kernel.guid);
  expect((await run("readraw", { offset: places[0] })).rows[0].hex_dump).toContain("needle");
  expect(await run("readraw", { offset: size - 4 })).toMatchObject({ complete: false, rows: [{ length: 4 }] });
  await expect(run("readraw", { offset: size })).rejects.toThrow("invalid_argument");
  await expect(run("search", { pattern: "x", chunk_size: 0 })).rejects.toThrow("invalid_argument");
});

/** Starts a scan of many seconds, and stops memoxide at work on it, so that it never finishes. */
async function midScan(server, options) {
  const path = copy();
  truncateSync(path, 256 << 20);
  await runPlugin(server, path, "pslist", ONLY_RUST);
  const [pid] = memoxidesOf(server);
  const ticks = () => Number(readFileSync(`/proc/${pid}/stat`, "utf8").split(" ")[13]);
  const before = ticks();
  const outcome = runPlugin(server, path, "cmdscan", ONLY_RUST, options).then(() => "finished", String);
  expect(await eventually(() => ticks() > before + 3)).toBe(true);
  signalDescendant(pid, "SIGSTOP");
  return { path, pid, outcome };
}

testWithEngines("cancelling ends the process, and the next call gets another", async () => {
  await using server = await start();
  const cancel = new AbortController();
  const { path, pid } = await midScan(server, { signal: cancel.signal });
  cancel.abort();
  expect(await eventually(() => !isAlive(pid))).toBe(true);
  expect((await runPlugin(server, path, "cmdline", ONLY_RUST)).engine).toBe("rust");
});

testWithEngines("a crash is reported, and memoxide is restarted", async () => {
  await using server = await start();
  const { path, pid, outcome } = await midScan(server);
  signalDescendant(pid, "SIGKILL");
  expect(await outcome).toContain("memoxide ended with SIGKILL");
  expect((await runPlugin(server, path, "cmdline", ONLY_RUST)).engine).toBe("rust");
});

testWithEngines("memoxide runs under a filter, and does not outlive a server killed mid-scan", async () => {
  await using server = await start();
  const { pid } = await midScan(server);
  const filters = (of) => Number(/Seccomp_filters:\s*(\d+)/.exec(readFileSync(`/proc/${of}/status`, "utf8"))[1]);
  expect(filters(pid)).toBe(filters(server.pid) + 1);
  process.kill(server.pid, "SIGKILL");
  expect(await eventually(() => !isAlive(pid))).toBe(true);
});

testWithEngines("a program run offline cannot make a socket", () => {
  const script = `(await import("${root}/native/linux/offline-exec")).execOffline(Bun.which("python3"))`;
  const stdin = Buffer.from("import socket; socket.socket()");
  expect(Bun.spawnSync([process.execPath, "-e", script], { stdin }).stderr.toString()).toContain("PermissionError");
});
