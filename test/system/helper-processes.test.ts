import { expect, test } from "bun:test";
import { constants, readFileSync, writeSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { HelperProcess } from "../../runtime/support/helper-process";
import { eventually } from "../support/fixtures";
import { root, scratchFolder } from "../support/folders";
import { startServer } from "../support/server";
import { signalDescendant } from "../support/signals";
import { descendants, exists } from "./soak/census";

const running = (script) => new HelperProcess([process.execPath, "-e", script]);
const helperOf = (server, wanted) => eventually(() => descendants(server.pid).find(({ role }) => role === wanted)?.pid);
const environmentOf = (pid) => readFileSync(`/proc/${pid}/environ`, "utf8").split("\0");

test("helpers that hold a target's memory have DO_NOT_TRACK, and the programs of run do not", async () => {
  await using server = await startServer();
  const { pid } = await server.call("run", { command: "/bin/cat" });
  await server.call("lua", { script: "sleep(3600)", timeout_seconds: 3600, background: true });
  const endless = "rule endless { condition: for all i in (0..filesize * 0xffffffff) : (uint8(i % filesize) >= 0) }";
  await server.call("mem_search", { pid, yara: endless, background: true });
  for (const role of ["tracer", "lua", "matcher"])
    expect(environmentOf(await helperOf(server, role))).toContain("DO_NOT_TRACK=1");
  expect(environmentOf(pid)).not.toContain("DO_NOT_TRACK=1");
});

test("a signal that ends a script's process is named, and memory is not blamed", async () => {
  await using server = await startServer();
  const failure = server.fail("lua", { script: "sleep(50)" });
  signalDescendant(await helperOf(server, "lua"), "SIGTERM");
  expect(await failure).toStartWith("unavailable: script: Its process ended with SIGTERM.");
  expect(await failure).not.toContain("memory");
});

test("the symbol reader does not outlive its parent", async () => {
  // Its answer goes to a pipe that is full, so that it would never end by itself.
  const path = join(scratchFolder(), "pipe");
  await Bun.$`mkfifo ${path}`;
  await using pipe = await open(path, constants.O_RDWR | constants.O_NONBLOCK);
  writeSync(pipe.fd, Buffer.alloc(4 << 20));
  using parent = running(`const { startRole } = await import("${root}/runtime/support/helper-process");
    const stdio = ["ignore", require("fs").openSync("${path}", "w"), "ignore"];
    await startRole("symbol-reader", { args: ["${path}.json"], stdio }).death()`);
  const pid = await eventually(() => descendants(parent.child.pid)[0]?.pid);
  await parent.kill();
  const hasEnded = () => !exists(pid) || /^State:\sZ/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
  expect(await eventually(() => Promise.try(hasEnded).catch(() => true))).toBe(true);
});

test("a death is reported with the exit code and the last line on stderr", async () => {
  const helper = running(`process.stderr.write("first\\nlast\\n"); process.exitCode = 3`);
  expect(await helper.receive()).toBeUndefined();
  expect(await helper.death()).toBe('ended with exit code 3 after printing "last"');
});

test("lines of JSON are gathered across chunks, and a bad or overlong one is an error", async () => {
  const read = async (text, options = {}) => {
    using helper = running(`await Bun.write(Bun.stdout, ${text})`);
    return (await Array.fromAsync(helper.jsonLines(options))).flat();
  };
  const long = `'noise\\n{"a":"' + "é".repeat(3e5) + '"}\\r\\n\\n{"a":2}\\n{"a"'`;
  expect(await read(long, { opening: '{"a"' })).toEqual([{ a: "é".repeat(3e5) }, { a: 2 }]);
  for (const bad of [`'{}\\nnoise\\n'`, `'{"a":1\\n'`]) await expect(read(bad)).rejects.toThrow(SyntaxError);
  await expect(read(`"1".repeat(99)`, { limit: 9, overLimit: "too long" })).rejects.toThrow("too long");
});
