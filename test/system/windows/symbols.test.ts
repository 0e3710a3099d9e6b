// A program crashes under Wine and writes a small minidump of itself, which is read with its own files.
import { afterAll, beforeAll, expect } from "bun:test";
import { copyFileSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { root, scratchFolder } from "../../support/folders";
import { startServer } from "../../support/server";
import { hasWine, testWithWine, windowsFixture, windowsPath, winePrefix } from "../../support/wine";

const SOURCE = join(root, "test/fixtures/windows/self-dump.c");
const lines = readFileSync(SOURCE, "utf8").split("\n");
const EXPECTED = ["grams", "weigh", "ship", "main"].map((name) => [
  name,
  "self-dump.c",
  lines.findIndex((line) => line.endsWith(`// ${name}`)) + 1,
]);

async function dumpOf(program) {
  const path = join(scratchFolder("dump"), "crash.dmp");
  const argv = [...(await winePrefix()), program, windowsPath(path)];
  expect(await Bun.spawn(argv, { stdout: "ignore", stderr: "ignore" }).exited).toBe(0);
  return path;
}

let [server, program, pdb, core_path] = [];
beforeAll(async () => {
  if (!hasWine) return;
  const folder = scratchFolder("build");
  [program, pdb] = [join(folder, "shop.exe"), join(folder, "shop.pdb")];
  const libgcc = dirname(await Bun.$`x86_64-w64-mingw32-gcc -print-libgcc-file-name`.text());
  await Bun.$`clang --target=x86_64-w64-mingw32 -O2 -g -gcodeview -fuse-ld=lld -Wl,--pdb=${pdb} -L${libgcc} ${SOURCE} -ldbghelp -o ${program}`;
  [server, core_path] = await Promise.all([startServer(), dumpOf(program)]);
}, 120_000);
afterAll(() => server?.close());

const topOf = ({ frames }) =>
  frames.slice(0, 4).map((frame) => [frame.function, basename(frame.file ?? ""), frame.line]);

testWithWine("clang and lld: lines come from the PDB, and callers from the program's file", async () => {
  const sysroot = scratchFolder("symbols");
  copyFileSync(program, join(sysroot, "a"));
  copyFileSync(pdb, join(sysroot, "b"));
  for (const files of [{ sysroot }, { exe_path: program }]) {
    const report = await server.call("crash_report", { core_path, ...files });
    expect(report).toMatchObject({ cause: "null_dereference", source: expect.stringContaining("parcel[3]") });
    expect(topOf(report)).toEqual(EXPECTED);
    expect(report.frames.slice(0, 4).filter(({ guessed }) => guessed)).toEqual([]);
  }
  expect((await server.call("disassemble", { core_path, sysroot, address: "shop!ship", count: 2 })).rows).toHaveLength(
    2,
  );
});

testWithWine("the program and its PDB come from a symbol server", async () => {
  await using mock = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch({ url }) {
      const name = /\/(shop\.(exe|pdb))\/[\dA-F]{8}\w+\/\1$/.exec(url)?.[1];
      return name ? new Response(Bun.file(join(dirname(program), name))) : new Response("", { status: 404 });
    },
  });
  await using online = await startServer([], { env: { PAGEWALK_SYMBOL_SERVERS: String(mock.url) } });
  expect(topOf(await online.call("crash_report", { core_path, allow_network: true }))).toEqual(EXPECTED);
});

testWithWine("MinGW's gcc: lines come from the DWARF in the program", async () => {
  const exe_path = windowsFixture("windows/self-dump.c", ["-O1", "-g", "-ldbghelp"]);
  expect(topOf(await server.call("crash_report", { core_path: await dumpOf(exe_path), exe_path }))).toEqual(EXPECTED);
});
