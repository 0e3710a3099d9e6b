// Files without build ids, and rebuilds of them that have the same first page.
import { afterAll, beforeAll, expect } from "bun:test";
import { copyFileSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { gdbCore, kernelCore } from "../../../support/cores";
import { root, scratchFolder } from "../../../support/folders";
import { startServer } from "../../../support/server";
import { buildMinidump, elfRecord } from "./minidump-builder";
import { framesOf, TOP, testWithCoresAnd, topOf } from "./parcel";
import { openCore, saved } from "./support";

let server = null;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

async function build(...flags) {
  const exe = join(scratchFolder("program"), "shop");
  // The table would otherwise be in the first page, with the relocations.
  const options = ["-Wl,--build-id=none", "-fPIE", "-no-pie", ...flags];
  await Bun.$`gcc ${options} -o ${exe} ${join(root, "test/fixtures/crash/rebuilt.c")}`;
  return exe;
}

const firstPage = (path) => readFileSync(path).subarray(0, 4096);

async function expectRefused(target, why) {
  const answer = await server.call("backtrace", target);
  expect(framesOf(answer)[0].function).toBeUndefined();
  expect(String(answer.warnings)).toMatch(why);
}

async function expectUsed(target) {
  const answer = await server.call("backtrace", target);
  expect(topOf(answer)).toEqual(TOP);
  expect(String(answer.warnings)).toMatch(/no build id.*A rebuild may fit too/);
}

testWithCoresAnd()("a rebuild is refused for the core's stack, tables or constants", async () => {
  const exe = await build();
  const core_path = kernelCore([exe]);
  for (const [macro, why] of [
    ["-DSWAPPED", /calls another function than the stack shows/],
    ["-DMOVED", /has no call before the return address/],
    ["-DTABLE", /does not fit the core's memory/],
    ["-DTEXT", /does not fit the core's memory/],
  ]) {
    const exe_path = await build(macro);
    expect(firstPage(exe_path)).toEqual(firstPage(exe));
    await expectRefused({ core_path, exe_path }, why);
    expect(await server.fail("mem_read", { core_path, exe_path, address: "motto" })).toMatch(why);
  }
  await expectUsed({ core_path, exe_path: await build() });
});

testWithCoresAnd("gdb")("code that a core holds may differ by a patch, but no more", async () => {
  const core_path = await gdbCore([await build()], ["run", "set *(long *)open_hours = -1"]);
  await expectUsed({ core_path, exe_path: await build() });
  await expectRefused({ core_path, exe_path: await build("-DCODE") }, /does not fit the core's memory/);
});

testWithCoresAnd()("a rebuild in place is refused, though nothing in the core tells it apart", async () => {
  const exe = await build();
  const core_path = kernelCore([exe]);
  await expectUsed({ core_path, exe_path: exe });
  copyFileSync(await build("-DCODE"), exe);
  const later = Date.now() / 1000 + 60;
  utimesSync(exe, later, later);
  for (const given of [{ exe_path: exe }, { sysroot: join(exe, "..") }])
    await expectRefused({ core_path, ...given }, /written after the dump.*give a copy/);
});

testWithCoresAnd("objcopy")("a rebuild with the id that Breakpad makes from the code is refused", async () => {
  const exe = await build();
  const { halt, space, symbols } = openCore(kernelCore([exe]));
  await Bun.$`objcopy -O binary --only-section=.text ${exe} ${exe}.text`;
  const id = Buffer.alloc(16);
  for (const [at, byte] of firstPage(`${exe}.text`).entries()) id[at % 16] ^= byte;
  const modules = symbols
    .modules()
    .map(({ base, size, path, buildId = id.toHex() }) => ({ base, size, path, record: elfRecord(buildId) }));
  const threads = halt.threads.map((one) => ({ ...one, stack: space.read(one.registers.rsp, 1024).bytes }));
  const core_path = saved(buildMinidump({ system: "linux", threads, modules }));
  await expectUsed({ core_path });
  const later = Date.now() / 1000 + 60;
  utimesSync(exe, later, later);
  await expectRefused({ core_path }, /written after the dump/);
  await expectRefused({ core_path, exe_path: await build("-DSWAPPED") }, /calls another function/);
  await expectUsed({ core_path, exe_path: await build() });
});
