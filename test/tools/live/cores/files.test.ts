import { afterAll, beforeAll, expect, test } from "bun:test";
import { copyFileSync, mkdirSync, readFileSync, readSync, rmSync, symlinkSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { limits } from "../../../../generated/limits";
import { Cores } from "../../../../runtime/targets/core/cores";
import { eventually, fixture } from "../../../support/fixtures";
import { scratchFolder } from "../../../support/folders";
import { testWith } from "../../../support/needs";
import { cli, startServer } from "../../../support/server";
import { coreOf, saved, WRITERS } from "./support";

const withGdb = testWith("gdb");
const MOTTO = { address: "motto", type: "cstring" };
let server = null;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

/** A core of a copy of the fixture, which the test may replace or remove. */
async function coreOfCopy(flags = []) {
  const exe = join(scratchFolder("program"), "dumped");
  copyFileSync(fixture("dumped.c", flags), exe);
  return { exe, core_path: await coreOf([exe]) };
}

test("a call names exactly one target", async () => {
  expect(await server.fail("maps", {})).toMatch(/^invalid_argument: .*pid, core_path and image_path/);
  expect(await server.fail("maps", { pid: server.pid, core_path: saved("") })).toContain("only one target");
  expect(await server.fail("maps", { pid: server.pid, sysroot: scratchFolder() })).toContain("go with core_path");
});

test("what is not a core is named for what it is", async () => {
  const fifo = join(scratchFolder(), "core");
  Bun.spawnSync(["mkfifo", fifo]);
  const cases = [
    [saved(""), /^truncated: .* is empty/],
    [saved("\x7fELF"), /^truncated: .* holds 4 bytes, but declares at least 64/],
    [saved(Bun.gzipSync("core")), /^malformed: .*no known format/],
    [saved(Bun.zstdCompressSync(Bun.gzipSync("core"))), /^unsupported: .*gzip -dc/],
    [saved(Buffer.from("fd377a585a00", "hex")), /^truncated: .*xz data ends early/],
    [saved(Buffer.from("04224d18", "hex")), /^truncated: .*lz4 data ends early/],
    [saved("BZh91AY&SY"), /^unsupported: .*bzip2 -dc/],
    [saved("EMiL\x01\0\0\0"), /^unsupported: .*whole machine \(LiME\)/],
    [saved("some text"), /^malformed: .*no known format/],
    [fixture("game.c"), /^malformed: .*ELF executable.*ulimit -c unlimited/],
    [scratchFolder(), /^invalid_argument: .* is a folder/],
    [fifo, /^invalid_argument: .* is a FIFO/],
    [`/proc/${server.pid}/status`, /^invalid_argument: .*running kernel/],
    [`${fifo}.absent`, /^not_found: /],
  ];
  for (const [core_path, error] of cases) expect(await server.fail("maps", { core_path })).toMatch(error);
});

withGdb("an ELF image of a machine, and a core of another architecture, are refused", async () => {
  const bytes = readFileSync(await coreOf([fixture("game.c")]));
  bytes.writeUInt16LE(243, 18);
  expect(await server.fail("maps", { core_path: saved(bytes) })).toMatch(/^unsupported: .*RISC-V/);
  bytes.write("QEMU", bytes.lastIndexOf("CORE\0"));
  expect(await server.fail("maps", { core_path: saved(bytes) })).toMatch(/^unsupported: .*whole machine/);
});

WRITERS.kernel.test("a cut core gives both sizes, and what it still holds", async () => {
  const core_path = await coreOf([fixture("game.c")], "kernel");
  const { length } = readFileSync(core_path);
  expect((await server.call("maps", { core_path })).complete).toBe(true);
  truncateSync(core_path, length - 100_000);
  const read = await server.call("mem_read", { core_path, address: "gold", type: "i32" });
  expect(read).toMatchObject({ values: [1234567], complete: false });
  expect(read.warnings[0]).toContain(`holds ${length - 100_000} bytes, but declares at least ${length}`);
  expect((await server.call("process_info", { core_path })).environment).toBeUndefined();
  truncateSync(core_path, 200);
  expect(await server.fail("maps", { core_path })).toMatch(/^truncated: .* holds 200 bytes/);
});

withGdb("another build never stands in for the program; exe_path and sysroot find the right one", async () => {
  const { exe, core_path } = await coreOfCopy();
  const { address } = await server.call("mem_read", { core_path, ...MOTTO });
  copyFileSync(fixture("dumped.c", ['-DMOTTO="other build"']), exe);
  expect(await server.fail("mem_read", { core_path, ...MOTTO })).toMatch(/^not_found: .*is another build/);
  expect(await server.fail("mem_read", { core_path, address })).toMatch(
    /left out of the dump .*dumped" is another build/,
  );
  expect((await server.call("modules", { core_path })).warnings[0]).toContain(exe);

  rmSync(exe);
  const sysroot = scratchFolder("sysroot");
  mkdirSync(join(sysroot, dirname(exe)), { recursive: true });
  copyFileSync(fixture("dumped.c"), join(sysroot, exe));
  for (const where of [{ exe_path: fixture("dumped.c") }, { sysroot }, { sysroot: dirname(fixture("dumped.c")) }]) {
    const { values, warnings } = await server.call("mem_read", { core_path, ...where, ...MOTTO });
    expect({ values, warnings }).toEqual({ values: ["first build"], warnings: undefined });
  }
  expect(await server.fail("maps", { core_path, exe_path: exe })).toStartWith("not_found");
});

withGdb("a debug file has the build id but not the code, and is not taken for the program", async () => {
  const { exe, core_path } = await coreOfCopy();
  Bun.spawnSync(["objcopy", "--only-keep-debug", exe]);
  expect((await server.call("modules", { core_path })).warnings[0]).toContain("holds debug information but no code");
});

withGdb("a program without a build id is used only on the caller's word", async () => {
  const { exe, core_path } = await coreOfCopy(["-Wl,--build-id=none"]);
  expect(await server.fail("mem_read", { core_path, ...MOTTO })).toContain("has no build id");
  const read = await server.call("mem_read", { core_path, exe_path: exe, ...MOTTO });
  expect(read).toMatchObject({ values: ["first build"], warnings: [expect.stringContaining("no build id")] });
});

withGdb("--root holds for the core, for exe_path and sysroot, and for the files that a core names", async () => {
  const { exe, core_path } = await coreOfCopy();
  const { address } = await server.call("mem_read", { core_path, ...MOTTO });
  const root = dirname(core_path);
  const outside = saved(readFileSync(core_path));
  symlinkSync(outside, join(root, "link"));
  symlinkSync(exe, join(root, "dumped"));
  await using confined = await startServer(["--root", root]);
  for (const input of [
    { core_path: outside },
    { core_path: join(root, "link") },
    { core_path, exe_path: exe },
    { core_path, sysroot: dirname(exe) },
  ]) {
    expect(await confined.fail("maps", input)).toMatch(/^denied: .*--root/);
  }
  expect(await confined.fail("mem_read", { core_path, sysroot: root, address })).toContain("not a file inside --root");
  expect(JSON.stringify(await confined.call("backtrace", { core_path }))).not.toContain("dumped.c");

  const read = (path, ...flags) =>
    cli(["mem_read", "--root", root, ...flags, "--core-path", path, "--address", address, "--type", "cstring"]);
  expect((await read(outside)).stderr).toContain("denied");
  expect((await read(core_path)).stderr).toContain("not a file inside --root");
  expect((await read(core_path, "--root", dirname(exe))).stdout).toContain("first build");
});

withGdb("a search cannot be refined once its core is replaced, and no descriptor outlasts the calls", async () => {
  const core_path = await coreOf([fixture("game.c")]);
  const { search_id } = await server.call("mem_search", { core_path, type: "i32", value: 1234567 });
  await server.call("mem_refine", { search_id, test: "unchanged" });
  const descriptors = () => Bun.spawnSync(["ls", "-l", `/proc/${server.pid}/fd`]).stdout.toString();
  await eventually(() => !/\/(core|game)$/m.test(descriptors()));
  copyFileSync(await coreOf([fixture("dumped.c")]), core_path);
  expect(await server.fail("mem_refine", { search_id, test: "unchanged" })).toStartWith("target_gone");
  expect((await server.call("process_info", { core_path })).name).toBe("dumped");
});

withGdb("a held core keeps its descriptor though it falls out of the cache", async () => {
  const core = await coreOf([fixture("game.c")]);
  const cores = new Cores(() => true);
  const target = cores.open({ core });
  expect(cores.open({ core })).toBe(target);
  using _hold = target.hold();
  const { base } = target.symbols.module("game");
  const [{ fd, offset }] = target.space.extents(base, base + 4n);
  for (let count = 0; count < limits.open_cores; count++) cores.open({ core, sysroot: scratchFolder() });
  expect(cores.open({ core })).not.toBe(target);
  target.hold()[Symbol.dispose]();
  const magic = Buffer.alloc(4);
  readSync(fd, magic, 0, 4, offset);
  expect(magic.toString()).toBe("\x7fELF");
});

withGdb("a program whose path looks like a title with options keeps it as one argument", async () => {
  const exe = join(scratchFolder("program"), "dumped - Copy");
  copyFileSync(fixture("dumped.c"), exe);
  expect((await server.call("process_info", { core_path: await coreOf([exe]) })).args).toEqual([exe]);
});
