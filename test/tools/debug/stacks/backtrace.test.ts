import { afterAll, beforeAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { fixture } from "../../../support/fixtures";
import { testWith } from "../../../support/needs";
import { cli, startServer } from "../../../support/server";
import { gdbStacks, label, names, parked } from "./support";

let server: Awaited<ReturnType<typeof startServer>>;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

async function expectAsGdb({ pid }) {
  const { rows, complete } = await server.callAll("backtrace", { pid, max_frames: 200 });
  const ours = rows.flatMap(({ tids, frames }) =>
    tids.map((tid) => [tid, frames.filter(({ language }) => !language).map(label)]),
  );
  expect(Object.fromEntries(ours)).toEqual(Object.fromEntries(gdbStacks(pid)));
  expect(complete).not.toBe(false);
  return rows;
}

for (const level of [0, 2]) {
  testWith("gdb")(`C at -O${level} agrees with gdb, and equal stacks share a row`, async () => {
    await using program = await parked([fixture("stacks/waits.c", [`-O${level}`])], 4);
    const [main, workers] = await expectAsGdb(program);
    expect([main.tid, main.count, workers.count]).toEqual([program.pid, 1, 3]);
    expect(workers.frames.find((frame) => frame.inlined).function).toBe("inlined");
  });

  testWith("gdb", "c++")(`C++ at -O${level} agrees with gdb`, async () => {
    await using program = await parked([fixture("stacks/shapes.cpp", [`-O${level}`])], 2);
    expect(names((await expectAsGdb(program))[0])).toContain("geo::Shape::draw");
  });

  testWith("gdb", "rustc")(`Rust at opt-level ${level} agrees with gdb`, async () => {
    await using program = await parked([fixture("stacks/parked.rs", [`-Copt-level=${level}`])], 2);
    expect(names((await expectAsGdb(program))[0])).toContain("parked::garage::park");
  });
}

testWith("gdb", "python3")("python3 agrees with gdb", async () => {
  await using program = await parked(["python3", "-uc", "import time; print(); sorted([600], key=time.sleep)"]);
  expect((await expectAsGdb(program))[0].frames.length).toBeGreaterThan(10);
});

testWith("gdb")("a stack passes through a signal frame and the vdso", async () => {
  await using program = await parked([fixture("stacks/waits.c", ["-O2"]), "vdso"]);
  const [{ frames }] = await expectAsGdb(program);
  expect(frames.map((frame) => frame.module)).toContain("[vdso]");
});

test("a call through a null pointer still has callers", async () => {
  await using program = await parked([fixture("stacks/waits.c", ["-O2"]), "null"]);
  const [{ frames }] = (await server.call("backtrace", { pid: program.pid })).rows;
  expect(frames.slice(3, 7)).toMatchObject([
    { function: "<signal handler called>" },
    { address: "0x0" },
    { function: "fault", guessed: true },
    { function: "main" },
  ]);
});

test("32-bit code without frame pointers", async () => {
  const flags = ["-m32", "-O2", "-nostdlib", "-static", "-fomit-frame-pointer"];
  await using program = await parked([fixture("stacks/calls32.c", flags)]);
  const [row] = (await server.call("backtrace", { pid: program.pid })).rows;
  expect(names(row).slice(0, 3)).toEqual(["inner", "outer", "_start"]);
  expect(row.frames[1]).toMatchObject({ line: 13 });
  expect(row.frames[1].guessed).toBeUndefined();
});

test("a deep recursion is cut, and says so", async () => {
  await using program = await parked([fixture("stacks/waits.c", ["-O2"]), "deep"]);
  const result = await server.call("backtrace", { pid: program.pid, max_frames: 100 });
  expect(result).toMatchObject({ complete: false, rows: [{ cut: "it has more than 100 frames" }] });
  expect(result.rows[0].frames).toHaveLength(100);
});

test("tid picks a thread, and the process runs on", async () => {
  await using program = await parked([fixture("stacks/waits.c", ["-O2"])], 4);
  const { pid } = program;
  const tid = (await server.call("backtrace", { pid })).rows[1].tids[1];
  expect((await server.call("backtrace", { pid, tid })).rows).toMatchObject([{ tid, tids: [tid] }]);
  expect(await server.fail("backtrace", { pid, tid: server.pid })).toStartWith("not_found");
  expect(readFileSync(`/proc/${pid}/status`, "utf8")).toContain("TracerPid:\t0");
});

test("without libdw, symbols come from frame pointers, with advice", async () => {
  const env = { PAGEWALK_LIBDW: "/nonexistent/libdw.so.1" };
  await using bare = await startServer([], { env });
  await using program = await parked([fixture("stacks/waits.c", ["-O0"]), "deep"]);
  const { rows, warnings, complete } = await bare.call("backtrace", { pid: program.pid });
  expect(complete).toBe(false);
  expect(warnings.join()).toContain("apt install libdw1");
  expect(rows[0].frames[0]).toMatchObject({ module: "libc.so.6", function: "pause" });
  expect(rows[0].frames[3]).toMatchObject({ module: "waits", function: "recurse", guessed: true });
  expect((await cli(["doctor"], { env })).stdout).toMatch(/^warn\w* +stacks .*libdw is missing/m);
});

testWith("node")("node's stack passes through its JavaScript frames", async () => {
  const script = "console.log(); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)";
  await using program = await parked(["node", "-e", script]);
  const [main] = (await server.callAll("backtrace", { pid: program.pid })).rows;
  expect(names(main)).toContain("node::Start");
  expect(main.frames.some((frame) => frame.guessed)).toBe(true);
});
