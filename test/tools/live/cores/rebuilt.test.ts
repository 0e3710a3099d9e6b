// Files without build ids, and rebuilds of them that have the same first page.
import { afterAll, beforeAll, expect } from "bun:test";
import { readFileSync, utimesSync } from "node:fs";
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

async function expectUsed(target, doubt) {
  const answer = await server.call("backtrace", target);
  expect(topOf(answer)).toEqual(TOP);
  expect(String(answer.warnings)).toMatch(/no build id.*A rebuild may fit too/);
  if (doubt) expect(String(answer.warnings)).toMatch(doubt);
  else expect(String(answer.warnings)).not.toMatch(/another build/);
}

async function expectPartial(target, why) {
  const answer = await server.call("backtrace", target);
  expect(answer.complete).toBe(false);
  expect(String(answer.warnings)).toMatch(why);
  return answer;
}

testWithCoresAnd()("a rebuild is refused for the core's tables or constants, and doubted for its stack", async () => {
  const exe = await build();
  const core_path = kernelCore([exe]);
  for (const [macro, expectResult, why] of [
    ["-DSWAPPED", expectPartial, /calls another function than the stack shows/],
    ["-DMOVED", expectPartial, /has no call before the return address/],
    ["-DTABLE", expectRefused, /does not fit the core's memory/],
    ["-DTEXT", expectRefused, /does not fit the core's memory/],
  ]) {
    const exe_path = await build(macro);
    expect(firstPage(exe_path)).toEqual(firstPage(exe));
    await expectResult({ core_path, exe_path }, why);
  }
  await expectUsed({ core_path, exe_path: await build() });
});

testWithCoresAnd()("the right file is used for an overwritten stack", async () => {
  const exe_path = await build();
  const answer = await expectPartial({ core_path: kernelCore([exe_path, "overrun"]), exe_path }, /is overwritten/);
  expect(topOf(answer)).toEqual(["weigh", "ship", "overrun"]);
});

testWithCoresAnd("gdb")("code and tables that a core holds may differ by patches, but not mostly", async () => {
  const exe_path = await build();
  const patches = ["set *(char (*)[80])open_hours = *(char (*)[80])ship", "set *(long *)&hours = (long)closed_hours"];
  for (const patch of patches) {
    const core_path = await gdbCore([exe_path], ["run", patch]);
    await expectUsed({ core_path, exe_path }, /differs from the dump at 0x/);
    if (patch === patches[0])
      await expectRefused({ core_path, exe_path: await build("-DCODE") }, /does not fit the core's memory/);
  }
});

testWithCoresAnd()("the right file is used though the loader wrote to its constants", async () => {
  const exe_path = await build("-DTEXT_RELOCATIONS", "-pie", "-Wl,-z,notext");
  await expectUsed({ core_path: kernelCore([exe_path]), exe_path });
});

testWithCoresAnd("strip")("the file that ran, or the one that is given, may be stripped", async () => {
  const exe = await build();
  const stripped = `${exe}-stripped`;
  await Bun.$`strip -o ${stripped} ${exe}`;
  await expectUsed({ core_path: kernelCore([stripped]), exe_path: exe });
  const answer = await server.call("backtrace", { core_path: kernelCore([exe]), exe_path: stripped });
  expect(String(answer.warnings)).toMatch(/no build id.*-stripped/);
});

testWithCoresAnd("go", "strip")("strip moves the section table and the end of a Go program's data", async () => {
  const exe = join(scratchFolder("program"), "shop");
  await Bun.write(`${exe}.go`, "package main\nfunc main() { var p *int; println(*p) }\n");
  await Bun.$`go build -ldflags "-B none" -o ${exe} ${exe}.go && strip -o ${exe}-stripped ${exe}`;
  const core_path = kernelCore([exe], { env: { ...process.env, GOTRACEBACK: "crash" } });
  const answer = await server.call("backtrace", { core_path, exe_path: `${exe}-stripped` });
  expect(JSON.stringify(answer)).toContain("main.main");
  expect(String(answer.warnings)).not.toMatch(/another build/);
});

testWithCoresAnd()("a given file that was written in place after the core is used, and doubted", async () => {
  const exe = await build();
  const core_path = kernelCore([exe]);
  const later = Date.now() / 1000 + 60;
  utimesSync(exe, later, later);
  for (const given of [{ exe_path: exe }, { sysroot: join(exe, "..") }])
    await expectUsed({ core_path, ...given }, /written after the dump/);
});

testWithCoresAnd("objcopy")("a rebuild with the id that Breakpad makes from the code is doubted", async () => {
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
  await expectUsed({ core_path, exe_path: exe }, /written after the dump/);
  await expectPartial({ core_path, exe_path: await build("-DSWAPPED") }, /calls another function/);
  await expectUsed({ core_path, exe_path: await build() });
});
