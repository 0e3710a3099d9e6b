// Cores that lack header pages, a list of files or symbols.
import { afterAll, beforeAll, expect } from "bun:test";
import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { kernelCore } from "../../../support/cores";
import { root, scratchFolder } from "../../../support/folders";
import { startServer } from "../../../support/server";
import { shared, testWithShared } from "../../../support/shared";
import { framesOf, parcel, stripToMiniDebugInfo, TOP, testWithCoresAnd, topOf, withoutFileNote } from "./parcel";
import { saved } from "./support";

const LOADER = "/lib64/ld-linux-x86-64.so.2";
const source = (name) => join(root, "test/fixtures/stacks", name);
let server = null;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

async function gdbAddresses(exe, core) {
  const script = ["set backtrace past-main on", "set print frame-info location-and-address", "bt"].flatMap((line) => [
    "-ex",
    line,
  ]);
  const text = await Bun.$`gdb -nx -batch -iex ${"set debuginfod enabled off"} ${script} ${exe} ${core}`.quiet().text();
  return [...new Set([...text.matchAll(/^#\d+ +0x0*([0-9a-f]+)/gm)].map(([, digits]) => `0x${digits}`))];
}

for (const flags of [[], ["-no-pie"], ["-static"]]) {
  testWithCoresAnd("gdb")(`with no header pages, no NT_FILE or neither, the stack is gdb's (${flags})`, async () => {
    const exe = parcel(flags);
    const [whole, headless] = [kernelCore([exe]), kernelCore([exe, "noheaders"])];
    for (const [original, core_path] of [
      [headless, headless],
      [whole, withoutFileNote(whole)],
      [headless, withoutFileNote(headless)],
    ]) {
      const answer = await server.call("backtrace", { core_path });
      expect(answer.complete).toBe(true);
      expect(topOf(answer)).toEqual(TOP);
      expect(framesOf(answer).map(({ address }) => address)).toEqual(await gdbAddresses(exe, original));
      expect(/lacks build ids/.test(answer.warnings.join())).toBe(original === headless);
    }
  });
}

testWithCoresAnd()(
  "with no build id to go by, another build is still refused, and the module keeps its place",
  async () => {
    const exe = parcel();
    const core = kernelCore([exe, "noheaders"]);
    const [{ offset }] = framesOf(await server.call("backtrace", { core_path: core }));
    for (const flags of [["-DSHIFTED"], ["-O1"]]) {
      copyFileSync(parcel(flags), exe);
      const answer = await server.call("backtrace", { core_path: core, exe_path: exe });
      expect(framesOf(answer)[0]).toEqual({ address: expect.any(String), module: "parcel", offset });
      expect(answer).toMatchObject({
        complete: false,
        warnings: expect.arrayContaining([expect.stringMatching(/does not fit/)]),
      });
      const unlisted = await server.call("backtrace", { core_path: withoutFileNote(core), exe_path: exe });
      expect([unlisted.complete, framesOf(unlisted)[0].function]).toEqual([false, undefined]);
    }
    expect(topOf(await server.call("backtrace", { core_path: core, exe_path: parcel() }))).toEqual(TOP);
  },
);

testWithCoresAnd()("a file that is newer than a core without build ids is used only if it is given", async () => {
  const exe = parcel();
  const core = kernelCore([exe, "noheaders"]);
  const unlisted = withoutFileNote(core);
  const later = Date.now() / 1000 + 60;
  utimesSync(exe, later, later);
  for (const core_path of [core, unlisted]) {
    const answer = await server.call("backtrace", { core_path });
    expect(framesOf(answer)[0].function).toBeUndefined();
    expect(String(answer.warnings)).toMatch(core_path === core ? /written after the dump.*exe_path/ : /exe_path/);
    expect(topOf(await server.call("backtrace", { core_path, exe_path: exe }))).toEqual(TOP);
  }
});

testWithCoresAnd()("a finished call of an imported function leaves no frame", async () => {
  const exe = join(scratchFolder(), "stale");
  await Bun.$`gcc -O1 -o ${exe} ${source("stale.c")}`;
  const core_path = kernelCore([exe]);
  const addresses = async () => framesOf(await server.call("backtrace", { core_path })).map(({ address }) => address);
  const truth = await addresses();
  rmSync(exe);
  expect(truth).toEqual(expect.arrayContaining(await addresses()));
});

testWithCoresAnd()("with no names or unwind information, a stack ends whole at the entry point", async () => {
  const exe = join(scratchFolder(), "bare");
  await Bun.$`gcc -m32 -nostdlib -static -fno-pie -fno-asynchronous-unwind-tables -s -o ${exe} ${source("bare.c")}`;
  const answer = await server.call("backtrace", { core_path: kernelCore([exe]) });
  expect([framesOf(answer).length, answer.rows[0].cut]).toEqual([3, undefined]);
});

testWithCoresAnd("musl-gcc")("a signal's frame is known by its code where it has no unwind information", async () => {
  const exe = join(scratchFolder(), "handled");
  await Bun.$`musl-gcc -g -static -Wl,--build-id -o ${exe} ${source("handled.c")}`;
  const frames = framesOf(await server.call("backtrace", { core_path: kernelCore([exe]) }));
  expect(frames.slice(0, 4).map((frame) => [frame.function, frame.guessed])).toEqual(
    ["give_up", "<signal handler called>", "divide", "main"].map((name) => [name, undefined]),
  );
});

testWithCoresAnd()("exe_path is the program that ld.so started", async () => {
  const exe = parcel();
  const cores = [kernelCore([LOADER, exe]), kernelCore([LOADER, exe, "noheaders"])];
  renameSync(exe, `${exe}.moved`);
  for (const core_path of cores) {
    const target = { core_path, exe_path: `${exe}.moved` };
    const answer = await server.call("backtrace", target);
    expect(topOf(answer)).toEqual(TOP);
    expect(String(answer.warnings)).not.toMatch(/another build|not used/);
    expect((await server.call("process_info", target)).exe).toBe(exe);
  }
});

testWithCoresAnd()("a module whose recorded path is relative is still a module", async () => {
  const exe = parcel();
  const core = readFileSync(kernelCore([exe]), "latin1").replaceAll(exe, `x${exe.slice(1)}`);
  const core_path = saved(Buffer.from(core, "latin1"));
  expect(topOf(await server.call("backtrace", { core_path, exe_path: exe }))).toEqual(TOP);
});

testWithCoresAnd("xz")(".gnu_debugdata names a stripped program's functions", async () => {
  const exe = parcel();
  await stripToMiniDebugInfo(exe);
  const core_path = kernelCore([exe]);
  expect(topOf(await server.call("backtrace", { core_path }))).toEqual(TOP);
  expect((await server.call("mem_read", { core_path, address: "weigh", length: 1 })).complete).toBe(true);
});

for (const [tool, split] of [
  ["objcopy", (exe, debug) => Bun.$`objcopy --only-keep-debug ${exe} ${debug} && strip ${exe}`],
  ["eu-strip", (exe, debug) => Bun.$`eu-strip -f ${debug} ${exe}`],
]) {
  testWithCoresAnd(tool)(
    `a stripped program says what it needs, which exe_path or sysroot may give (${tool})`,
    async () => {
      const [exe, sysroot, debug] = [parcel(), scratchFolder(), join(scratchFolder(), "kept")];
      await split(exe, debug);
      const core_path = kernelCore([exe]);
      const [, id] = /Build ID: (\w+)/.exec(await Bun.$`readelf -n ${exe}`.text());
      const bare = await server.call("backtrace", { core_path, sysroot });
      expect(framesOf(bare)[0].needs).toBe(`parcel.debug (build id ${id})`);
      expect(bare.warnings).toEqual([expect.stringMatching(/stripped.*sysroot/)]);

      mkdirSync(join(sysroot, "deep"));
      copyFileSync(debug, join(sysroot, "deep/any name"));
      copyFileSync(parcel(["-DSHIFTED"]), join(sysroot, "parcel.debug"));
      const { hex } = await server.call("mem_read", { core_path, address: framesOf(bare)[0].address, length: 8 });
      for (const given of [{ sysroot }, { exe_path: debug }]) {
        const answer = await server.call("backtrace", { core_path, ...given });
        expect([topOf(answer), framesOf(answer)[0].line, answer.warnings]).toEqual([TOP, 18, undefined]);
        expect(await server.call("mem_read", { core_path, address: "weigh", length: 1, ...given })).toMatchObject({
          complete: true,
        });
        expect(
          await server.call("mem_read", { core_path, address: framesOf(bare)[0].address, length: 8, ...given }),
        ).toMatchObject({ hex });
      }
      copyFileSync(exe, join(sysroot, "renamed"));
      rmSync(exe);
      const found = await server.call("backtrace", { core_path, sysroot });
      expect([topOf(found), found.warnings]).toEqual([TOP, undefined]);
    },
  );
}

testWithCoresAnd()("with no build id, a debug file is known by the checksum in the program's link to it", async () => {
  const [exe, sysroot] = [parcel(["-Wl,--build-id=none"]), scratchFolder()];
  const debug = join(sysroot, "parcel.dbg");
  await Bun.$`objcopy --only-keep-debug ${exe} ${debug} && objcopy --strip-all --add-gnu-debuglink=${debug} ${exe}`;
  const core_path = kernelCore([exe]);
  expect(topOf(await server.call("backtrace", { core_path, exe_path: exe, sysroot }))).toEqual(TOP);
});

testWithShared("dumps/gcore-registers")("an old gcore gives the threads and registers that gdb shows", async () => {
  const core_path = shared("dumps/gcore-registers/linux-x86_64.core");
  const expected = await Bun.file(shared("dumps/gcore-registers/expected.txt")).text();
  const { rows } = await server.call("backtrace", { core_path });
  const stacks = [...expected.matchAll(/\(LWP (\d+)\):\n#0 +0x0*(\w+)/g)].map(([, tid, pc]) => [
    Number(tid),
    [`0x${pc}`],
  ]);
  expect(rows.map(({ tid, frames }) => [tid, frames.map(({ address }) => address)]).sort()).toEqual(stacks.sort());
  const shown = Object.fromEntries(
    [...expected.matchAll(/([a-z]\w+) {2,}(0x\w+) /g)].map(([, name, value]) => [name, value]),
  );
  expect(Object.keys(shown)).toHaveLength(24);
  expect((await server.call("registers", { core_path, tid: 5669 })).registers).toMatchObject(shown);
});
