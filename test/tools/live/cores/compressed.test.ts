// Cores and images as they are stored. MUTATIONS=1000 runs a longer campaign.
import { afterAll, beforeAll, expect } from "bun:test";
import { readdirSync, readFileSync, readlinkSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { hasKernelCores, kernelCore } from "../../../support/cores";
import { engineEnv, testWithEngines } from "../../../support/engines";
import { eventually } from "../../../support/fixtures";
import { scratchFolder } from "../../../support/folders";
import { linuxImage } from "../../../support/images";
import { testAsRoot } from "../../../support/needs";
import { cli, startServer } from "../../../support/server";
import { shared, testWithShared } from "../../../support/shared";
import { parcel, stripToMiniDebugInfo, testWithCoresAnd, withoutFileNote } from "./parcel";
import { saved } from "./support";

const RUNS = Number(process.env.MUTATIONS ?? 25);
const MIB = 2 ** 20;
const FORMATS = ["zstd", "lz4", "xz", "gzip"];
const test = testWithCoresAnd(...FORMATS);
let [server, core] = [null, ""];
beforeAll(async () => {
  server = await startServer();
  if (hasKernelCores) core = kernelCore([parcel()]);
});
afterAll(() => server.close());

const packed = (command, bytes) => Bun.spawnSync([...command.split(" "), "-c"], { stdin: bytes }).stdout;

/** The server's open files that have no name, under its home folder. */
function copiesOf({ pid, home }) {
  const paths = readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`);
  return paths.filter(
    (path) => statSync(path, { throwIfNoEntry: false })?.nlink === 0 && readlinkSync(path).startsWith(home),
  );
}

const filesUnder = (folder) =>
  readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).size > 100_000);

test("each format, in one frame or several, unpacks to the same bytes and gives the same report", async () => {
  const bytes = readFileSync(core);
  const expected = await server.call("crash_report", { core_path: core });
  const files = [
    ...[...FORMATS, "lz4 -BD -B4 -BX --no-frame-crc", "xz --block-size=50000", "pzstd"].map((command) =>
      packed(command, bytes),
    ),
    ...FORMATS.map((format) =>
      Buffer.concat([bytes.subarray(0, 100_001), bytes.subarray(100_001)].map((part) => packed(format, part))),
    ),
  ];
  for (const file of files) {
    const before = copiesOf(server).map((path) => statSync(path).ino);
    expect(await server.call("crash_report", { core_path: saved(file) })).toEqual(expected);
    const [copy] = copiesOf(server).filter((path) => !before.includes(statSync(path).ino));
    expect(readFileSync(copy).equals(bytes)).toBe(true);
  }
  expect(copiesOf(server)).toHaveLength(4);
});

test("it is unpacked once, with progress, privately, as holes, and a kill leaves nothing", async () => {
  await using own = await startServer();
  const zeroes = packed("zstd", Buffer.alloc(64 * MIB));
  const core_path = saved(Buffer.concat([packed("zstd", readFileSync(core)), ...Array(32).fill(zeroes)]));
  const messages = [];
  const onprogress = ({ message }) => messages.push(message);
  await Promise.all([own.call("maps", { core_path }, { onprogress }), own.call("modules", { core_path })]);
  await own.call("backtrace", { core_path, sysroot: scratchFolder() });
  expect(messages).toContain("Unpacking dump");
  const [copy, ...others] = copiesOf(own).map((path) => statSync(path));
  expect([others, copy.mode & 0o777, copy.size]).toEqual([[], 0o600, statSync(core).size + 2048 * MIB]);
  expect(copy.blocks * 512).toBeLessThan(8 * MIB);

  const pending = own.call("maps", {
    core_path: saved(Buffer.concat([readFileSync(core_path), ...Array(500).fill(zeroes)])),
  });
  await eventually(() => copiesOf(own).length === 2);
  process.kill(own.pid, "SIGKILL");
  await expect(pending).rejects.toThrow();
  expect(filesUnder(own.home)).toEqual([]);
});

test("a cut file gives a partial answer, and a wrong checksum none", async () => {
  const bytes = Buffer.concat([
    readFileSync(core),
    crypto.getRandomValues(Buffer.alloc(60_000)),
    Buffer.alloc(200_000, "filler"),
  ]);
  for (const command of ["zstd", "lz4 -B4", "xz", "gzip"]) {
    const file = packed(command, bytes);
    const cut = await server.call("maps", { core_path: saved(file.subarray(0, -40)) });
    expect([cut.complete, cut.warnings[0]]).toEqual([false, expect.stringContaining("is cut short")]);
    file[file.length - 20_000] ^= 1;
    expect(await server.fail("maps", { core_path: saved(file) })).toMatch(/^malformed: .*cannot be unpacked/);
  }
});

test("a sound file in a variant that is not read is not called damaged", async () => {
  for (const command of ["xz -C sha256", "xz --x86 --lzma2", "lz4 -l"]) {
    const core_path = saved(packed(command, readFileSync(core)));
    expect(await server.fail("maps", { core_path })).toMatch(/^unsupported: .*Unpack it first: (xz|lz4) -dc/);
  }
});

testAsRoot("a full disk is named, with a way round it", async () => {
  const home = scratchFolder("small");
  const prefix = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=1m none "$PAGEWALK_HOME" && exec "$@"', "sh"];
  const path = saved(Bun.zstdCompressSync(Buffer.alloc(4 * MIB, "\x7fELF")));
  const { stderr } = await cli(["maps", "--core-path", path], { prefix, env: { PAGEWALK_HOME: home } });
  expect(stderr).toMatch(/unavailable: .*too little free space.*PAGEWALK_HOME.*zstd -dc/);
});

testWithShared("windows/minidumps")("a minidump may be compressed too", async () => {
  const plain = shared("windows/minidumps/test.dmp");
  const { rows } = await server.call("modules", { core_path: saved(Bun.gzipSync(readFileSync(plain))) });
  expect(rows).toEqual((await server.call("modules", { core_path: plain })).rows);
});

testWithEngines(
  "a compressed image is read by the builtin engine and by Volatility, until its session is closed",
  async () => {
    await using own = await startServer([], { env: engineEnv() });
    const image_path = join(scratchFolder(), "memory.zst");
    await Bun.$`zstd -q -1 ${linuxImage()} -o ${image_path}`;
    const pids = async (input) =>
      (await own.callAll("memory_run_plugin", { plugin: "pslist", ...input })).rows.map(({ pid }) => pid).sort();
    const expected = await pids({ image_path: linuxImage() });
    for (const engine of ["builtin", "vol3"]) expect(await pids({ image_path, engine })).toEqual(expected);
    const isImage = (path) => statSync(path).size === statSync(linuxImage()).size;
    expect(copiesOf(own).filter(isImage)).toHaveLength(1);
    await own.call("memory_close_session", { image_path });
    expect(copiesOf(own).filter(isImage)).toEqual([]);
  },
);

/** Seeded edits within `[start, end)` of a file. Each result must be an answer or a refusal that names its cause. */
async function mutate(original, [start, end], inputOf) {
  const edit = fc.tuple(fc.oneof(fc.nat(63), fc.nat(end - start - 1)), fc.oneof(fc.constantFrom(0, 255), fc.nat(255)));
  const answers = [];
  for (const edits of await fc.sample(fc.array(edit, { minLength: 1, maxLength: 6 }), {
    seed: 15,
    numRuns: RUNS,
    unbiased: true,
  })) {
    const bytes = Buffer.from(original);
    for (const [at, value] of edits) bytes[start + at] = value;
    const reply = await server.raw("backtrace", inputOf(bytes));
    if (reply.isError) expect(reply.content[0].text).toMatch(/^(malformed|truncated|unsupported):/);
    else answers.push(reply.structuredContent);
  }
  expect(Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))[1])).toBeLessThan(600 * 1024);
  return answers;
}

test("damaged compressed data gives an error, a partial answer or the true one", async () => {
  const { rows } = await server.call("backtrace", { core_path: core });
  const path = saved("");
  const write = (bytes) => {
    writeFileSync(path, bytes);
    return { core_path: path };
  };
  for (const format of FORMATS) {
    const file = packed(format, readFileSync(core));
    for (const answer of await mutate(file, [0, file.length], write))
      if (answer.complete) expect(answer.rows).toEqual(rows);
  }
  // With no checksum, the damage reaches the block decoder and the core's reader.
  const unchecked = packed("lz4 -BD -B4 --no-frame-crc", readFileSync(core));
  await mutate(unchecked, [7, unchecked.length], write);
});

test("a damaged link map, stand-in file or .gnu_debugdata is survived", async () => {
  const exe = parcel();
  await stripToMiniDebugInfo(exe);
  const core_path = withoutFileNote(kernelCore([exe, "noheaders"]));
  const [dump, program] = [readFileSync(core_path), readFileSync(exe)];
  const name = dump.indexOf("/libc.so.6\0");
  const section = program.indexOf("\xfd7zXZ", 0, "latin1");
  const withProgram = (bytes) => ({ core_path, exe_path: saved(bytes) });
  const answers = [
    ...(await mutate(dump, [name - 256, name + 256], (bytes) => ({ core_path: saved(bytes) }))),
    ...(await mutate(program, [0, 800], withProgram)),
    ...(await mutate(program, [section, section + 600], withProgram)),
  ];
  expect(answers).toHaveLength(3 * RUNS);
});
