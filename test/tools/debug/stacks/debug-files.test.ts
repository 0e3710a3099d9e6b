import { afterAll, beforeAll, expect, test } from "bun:test";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually, fixture } from "../../../support/fixtures";
import { scratchFolder } from "../../../support/folders";
import { testWith } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { signalDescendant } from "../../../support/signals";
import { label, parked, run } from "./support";

const debugPath = scratchFolder("debug");
let server: Awaited<ReturnType<typeof startServer>>;
beforeAll(async () => {
  server = await startServer([], { env: { PAGEWALK_DEBUG_PATH: debugPath } });
});
afterAll(() => server.close());

const WITH_LINES = ["park waits.c:16", "inlined waits.c:21", "worker waits.c:32"];

function copyOf(flags = []) {
  const path = join(scratchFolder("program"), "waits");
  copyFileSync(fixture("stacks/waits.c", ["-O2", ...flags]), path);
  return path;
}

async function workerFrames(path, asked = server) {
  await using program = await parked([path], 4);
  const { rows } = await asked.call("backtrace", { pid: program.pid });
  return rows[1].frames.filter((frame) => frame.module === "waits").map(label);
}

testWith("objcopy")("a debug file is found by build id, once it is installed", async () => {
  const path = copyOf(["-Wl,--build-id=0xabcdef0123456789"]);
  run("objcopy", "--only-keep-debug", "--compress-debug-sections", path, `${path}.kept`);
  run("objcopy", "--strip-all", path);
  expect(await workerFrames(path)).toEqual(["?? ", "?? "]);
  mkdirSync(join(debugPath, ".build-id/ab"), { recursive: true });
  copyFileSync(`${path}.kept`, join(debugPath, ".build-id/ab/cdef0123456789.debug"));
  expect(await workerFrames(path)).toEqual(WITH_LINES);
});

for (const buildId of ["sha1", "none"]) {
  testWith("objcopy")(`a debuglink is followed, but not to another build (build id ${buildId})`, async () => {
    const path = copyOf([`-Wl,--build-id=${buildId}`]);
    run("objcopy", "--only-keep-debug", path, `${path}.debug`);
    run("objcopy", "--strip-all", `--add-gnu-debuglink=${path}.debug`, path);
    expect(await workerFrames(path)).toEqual(WITH_LINES);
    run("objcopy", "--only-keep-debug", fixture("stacks/waits.c", ["-O0"]), `${path}.debug`);
    expect(await workerFrames(path)).toEqual(["?? ", "?? "]);
  });
}

testWith("dwz")("dwz's shared file is read, and a FIFO in its place is not", async () => {
  const path = copyOf();
  run("dwz", "-m", `${path}.shared`, "-M", "waits.shared", path, copyOf());
  expect(await workerFrames(path)).toEqual(WITH_LINES);
  run("rm", `${path}.shared`);
  run("mkfifo", `${path}.shared`);
  expect(await workerFrames(path)).toContain("worker waits.c:32");
});

for (const flag of ["-fno-asynchronous-unwind-tables", "-gdwarf-4", "-no-pie", "-static"]) {
  test(`a program built with ${flag}`, async () => {
    expect(await workerFrames(copyOf([flag]))).toEqual(expect.arrayContaining(WITH_LINES));
  });
}

testWith("objcopy")("a program without .debug_aranges, as clang builds it", async () => {
  const path = copyOf();
  run("objcopy", "--remove-section=.debug_aranges", path);
  expect(await workerFrames(path)).toEqual(WITH_LINES);
});

testWith("readelf")("damaged debug information never costs the stack's addresses", async () => {
  const sections = Bun.spawnSync(["readelf", "-SW", copyOf()]).stdout.toString();
  const spans = [...sections.matchAll(/\.debug_\w+ +PROGBITS +\w+ (\w+) (\w+)/g)];
  let seed = 1;
  const random = (below) => {
    seed = (seed * 48271) % 0x7fffffff;
    return seed % below;
  };
  for (let round = 0; round < 24; round++) {
    const path = copyOf();
    const bytes = readFileSync(path);
    const [, start, size] = spans[round % spans.length];
    for (let hit = 0; hit < 12; hit++) bytes[Number(`0x${start}`) + random(Number(`0x${size}`))] = random(256);
    writeFileSync(path, bytes);
    expect((await workerFrames(path)).length).toBeGreaterThanOrEqual(2);
  }
});

function readerOf({ pid }) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim().split(" ");
  return Number(children.find((child) => readFileSync(`/proc/${child}/cmdline`, "utf8").includes("debug-reader")));
}

async function hasEnded(pid) {
  const status = await Bun.file(`/proc/${pid}/stat`)
    .text()
    .catch(() => "");
  return !/\) [^Z] /.test(status);
}

test("the reader is confined, is replaced when it dies, and dies with the server", async () => {
  await using own = await startServer();
  await workerFrames(copyOf(), own);
  const first = readerOf(own);
  expect(readFileSync(`/proc/${first}/limits`, "utf8")).toMatch(/Max data size +\d+/);
  signalDescendant(first, "SIGKILL");
  await eventually(() => hasEnded(first));
  expect(await workerFrames(copyOf(), own)).toEqual(WITH_LINES);
  const second = readerOf(own);
  signalDescendant(second, "SIGSTOP");
  process.kill(own.pid, "SIGKILL");
  await eventually(() => hasEnded(second));
});

testWith("objcopy")("a compressed debug file gives the same lines", async () => {
  const path = copyOf();
  run("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", path, `${path}.debug`);
  run("objcopy", "--strip-debug", `--add-gnu-debuglink=${path}.debug`, path);
  expect(await workerFrames(path)).toEqual(WITH_LINES);
});
