// The oracles are the interpreter's own account of its threads, and pystack.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { closeSync, copyFileSync, openSync, readFileSync, readSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { kernelCore, startDumpable, testWithKernelCores } from "../../../support/cores";
import { eventually, fixture, startProcess } from "../../../support/fixtures";
import { root, scratchFolder } from "../../../support/folders";
import { testWith } from "../../../support/needs";
import { condaPython, pystackOf } from "../../../support/pythons";
import { startServer } from "../../../support/server";
import { threadsOf } from "../observe";
import { parked } from "./support";

let server;
beforeAll(async () => {
  server = await startServer(["--max-reply", "1000000"]);
});
afterAll(() => server.close());

const DEBIAN = "/usr/bin/python3";
const SHAPES = join(root, "test/fixtures/stacks/scripts.py");
const FAILURES = join(root, "test/fixtures/crash/scripts.py");
const PYTHONS = {
  "Debian's": () => DEBIAN,
  "Debian's debug build": () => "/usr/bin/python3-dbg",
  ...Object.fromEntries(["3.10", "3.12", "3.13", "3.14", "3.14t", "3.15"].map((one) => [one, () => condaPython(one)])),
};

const lineOf = (mark) =>
  readFileSync(FAILURES, "utf8")
    .split("\n")
    .findIndex((line) => line.endsWith(`# ${mark}`)) + 1;
const scriptOf = ({ frames }) =>
  frames.filter(({ language }) => language === "python").map((frame) => [frame.function, frame.file, frame.line]);
const scriptsByTid = ({ rows }) =>
  Object.fromEntries(rows.flatMap((row) => row.tids.map((tid) => [tid, scriptOf(row)])));
const backtrace = (target) => server.callAll("backtrace", { ...target, max_frames: 4096 });
const rowOf = (rows, tid) => rows.find(({ tids }) => tids.includes(Number(tid)));
const callOf = (tid) => readFileSync(`/proc/${tid}/syscall`, "utf8").split(" ");
const inFutex = (tid) => callOf(tid)[0] === "202";
/** A wait for the GIL has a timeout, and a wait for a lock has none. */
function waitsOnLock(tid) {
  const [number, , , , timeout] = callOf(tid);
  return number === "202" && timeout === "0x0";
}
const userTicksOf = (pid) => Number(readFileSync(`/proc/${pid}/task/${pid}/stat`, "utf8").split(" ")[13]);

async function shapes(python, ...args) {
  const program = startDumpable([python, SHAPES, ...args]);
  return { ...program, ...JSON.parse(await program.readLine()) };
}

/** Each role's tid, once its thread has gone on to block. */
async function hang(python, how) {
  const program = startDumpable([python, FAILURES, how], { stderr: "ignore" });
  const lines = [await program.readLine(), await program.readLine()].map((line) => line.split(" "));
  const tids = Object.fromEntries(lines.map(([role, tid]) => [role, Number(tid)]));
  await eventually(() => waitsOnLock(tids.second) && (how === "gil" ? inFutex : waitsOnLock)(tids.first));
  return { ...program, ...tids };
}

function expectCycle(answer, { first, second }) {
  expect(answer.cause).toBe("deadlock");
  expect(answer.deadlock.toSorted()).toEqual([first, second].toSorted());
  expect([first, second].map((tid) => rowOf(answer.threads, tid).owner_tid)).toEqual([second, first]);
}

for (const [name, python] of Object.entries(PYTHONS))
  describe(name, () => {
    testWithKernelCores("script frames are those of Python and pystack, live and in a core", async () => {
      await using program = await shapes(python());
      const live = await backtrace({ pid: program.pid });
      expect(live.complete).toBe(true);
      expect(scriptsByTid(live)).toMatchObject(program.stacks);
      // pystack leaves out the frames whose names are not ASCII.
      const isAscii = (frame) => /^[ -~]*$/.test(frame.join());
      const ascii = Object.entries(scriptsByTid(live)).map(([tid, frames]) => [tid, frames.filter(isAscii)]);
      expect(Object.fromEntries(ascii)).toEqual(pystackOf(program.pid));

      for (const { frames } of live.rows)
        for (const [at, frame] of frames.entries())
          if (frame.language && !frames[at - 1].language) expect(frames[at - 1].function).toMatch(/^_PyEval_EvalFrame/);
      const { frames } = live.rows.find((row) => scriptOf(row).some(([name]) => name === "through_c"));
      const [callee, caller] = ["<lambda>", "through_c"].map((name) =>
        frames.findIndex((one) => one.function === name),
      );
      expect(caller - callee).toBeGreaterThan(2);

      expect(scriptsByTid(await backtrace({ core_path: await program.dump() }))).toEqual(scriptsByTid(live));
    });

    for (const kind of ["lock", "rlock"])
      test(`a deadlock on two ${kind}s`, async () => {
        await using program = await hang(python(), kind);
        const answer = await server.call("crash_report", { pid: program.pid });
        expectCycle(answer, program);
        for (const tid of answer.deadlock)
          expect(rowOf(answer.threads, tid).at).toBe(`transfer at ${FAILURES}:${lineOf("transfer")}`);
      });

    test("the thread that runs holds the GIL, unless there is none", async () => {
      const spin = "import threading\nthreading.Thread(target=threading.Event().wait).start()\nprint()\nwhile 1: pass";
      await using program = startProcess([python(), "-uc", spin]);
      await program.readLine();
      await eventually(() => waitsOnLock(threadsOf(program.pid)[1]));
      const ticks = userTicksOf(program.pid);
      await eventually(() => userTicksOf(program.pid) > ticks + 1);
      const { rows } = await backtrace({ pid: program.pid });
      expect(rows.filter((row) => row.holds_gil).map(({ tids }) => tids)).toEqual(
        name === "3.14t" ? [] : [[program.pid]],
      );
      expect(scriptOf(rowOf(rows, program.pid))).toEqual([["<module>", "<string>", 4]]);
    });

    test("a subinterpreter's frames are on the thread that runs them, and not on the one that made it", async () => {
      await using program = await parked([python(), FAILURES, "subinterpreter"]);
      const [main, other] = (await backtrace({ pid: program.pid })).rows.map((row) =>
        scriptOf(row).map(([name]) => name),
      );
      expect(other.slice(0, 4)).toEqual(["inner", "<module>", "outer", "run"]);
      expect(main).not.toContain("inner");
    });
  });

test("a forked child's threads", async () => {
  await using program = await shapes(DEBIAN, "fork");
  try {
    const scripts = scriptsByTid(await backtrace({ pid: program.pid }));
    expect(scripts).toMatchObject(program.stacks);
    expect(scripts[program.pid].map(([name]) => name)).toEqual(["main", "<module>"]);
  } finally {
    process.kill(program.pid, "SIGKILL");
  }
});

test("only equal script stacks share a row, and a frame's index is the same for variables", async () => {
  await using program = await shapes("/usr/bin/python3-dbg");
  const { pid } = program;
  const { rows } = await backtrace({ pid });
  const calling = (name) => rows.filter((row) => scriptOf(row)[1][0] === name);
  expect([calling("left"), calling("right")]).toMatchObject([[{ count: 2 }], [{ count: 1 }]]);

  const [{ tid, frames }] = calling("right");
  const script = frames.findLastIndex(({ language }) => language);
  const shorter = await server.call("backtrace", { pid, tid, max_frames: script });
  expect(shorter.rows[0].frames).toEqual(frames.slice(0, script));
  const { at } = await server.call("variables", { pid, tid, frame: script + 1 });
  expect(at).toStartWith(`${frames[script + 1].function} at `);
  expect(await server.fail("variables", { pid, tid, frame: script })).toMatch(/^unsupported: .*Python script/);
});

test("200,000 frames of recursion", async () => {
  await using program = await parked([condaPython("3.14"), FAILURES, "deep"]);
  const { rows, warnings } = await server.call("backtrace", { pid: program.pid });
  expect(rows[0].frames.at(-1)).toMatchObject({ function: "down", language: "python" });
  expect(rows[0].frames.filter(({ guessed }) => guessed)).toEqual([]);
  expect(warnings).toEqual([expect.stringContaining("more than 64 frames")]);
});

test("an event loop that is left asleep, and wakes often, gives its frames", async () => {
  const loop = "import asyncio\nasync def tick():\n print()\n while 1: await asyncio.sleep(.02)\nasyncio.run(tick())";
  await using program = await parked([DEBIAN, "-uc", loop]);
  for (let look = 0; look < 5; look++) {
    const { rows, complete } = await backtrace({ pid: program.pid });
    if (complete) expect(scriptOf(rows[0]).map(([name]) => name)).toContain("run_forever");
    else expect(rows[0].frames.filter(({ language, guessed }) => language && !guessed)).toEqual([]);
  }
});

for (const version of ["3.10", "3.12", "3.14"])
  testWithKernelCores(
    `a core of ${version} gives its script frames though the interpreter's file is gone`,
    async () => {
      const copy = join(scratchFolder("python"), `python${version}`);
      copyFileSync(condaPython(version), copy);
      const env = { ...process.env, PYTHONHOME: join(condaPython(version), "../..") };
      const core_path = kernelCore([copy, "-c", "import os\ndef quit(): os.abort()\nquit()"], { env });
      rmSync(copy);
      expect(scriptOf((await backtrace({ core_path })).rows[0]).map(([name]) => name)).toEqual(["quit", "<module>"]);
    },
  );

test("a version that is not known says so", async () => {
  await using program = await parked([condaPython("3.14"), "-uc", "print(); input()"]);
  const { pid } = program;
  await server.call("mem_write", { pid, address: "_PyRuntime+10", hex: "63", allow_write: true });
  const answer = await backtrace({ pid });
  expect(answer).toMatchObject({ complete: false, warnings: [expect.stringContaining("3.99, is not known")] });
  expect(scriptOf(answer.rows[0])).toEqual([]);
});

describe("crash_report", () => {
  testWithKernelCores("gives the script's line that led to a native crash", async () => {
    const answer = await server.call("crash_report", { core_path: kernelCore([DEBIAN, FAILURES, "null"]) });
    expect(answer).toMatchObject({
      cause: "null_dereference",
      own_frame: { language: "python", function: "null", file: FAILURES, line: lineOf("null") },
      source: "ctypes.string_at(8)  # null",
    });
    expect(answer.frames).toContainEqual(answer.own_frame);
  });

  const LINKS = {
    libpython: ["-lpython3.11"],
    "a static interpreter": ["-no-pie", "-l:libpython3.11.a", "-lm", "-lz", "-lexpat"],
    "a static interpreter, stripped": ["-s", "-no-pie", "-l:libpython3.11.a", "-lm", "-lz", "-lexpat"],
  };
  for (const [name, flags] of Object.entries(LINKS))
    testWithKernelCores(`in a program that embeds ${name}`, async () => {
      const program = fixture("stacks/embedded.c", ["-I/usr/include/python3.11", ...flags]);
      const core_path = kernelCore([program, "def ship():\n  poke()\nship()"]);
      const answer = await server.call("crash_report", { core_path });
      expect(scriptOf(answer)[0]).toEqual(["ship", "<string>", 2]);
      expect(answer.own_frame.function).toBe(flags.includes("-s") ? "ship" : "poke");
      if (!flags.includes("-s")) expect(answer.explanation).toEndWith("The script's line is ship at <string>:2.");
    });

  test("finds a cycle of the GIL and a mutex", async () => {
    await using program = await hang(DEBIAN, "gil");
    // The wait for the GIL wakes every 5 ms.
    const answer = await eventually(async () => {
      const one = await server.call("crash_report", { pid: program.pid });
      return one.deadlock && one;
    });
    expectCycle(answer, program);
    expect(rowOf(answer.threads, program.first).waits_on).toStartWith("Python's GIL");
  });

  test("does not take a with block for the owner while a condition variable has let go", async () => {
    await using program = await hang(DEBIAN, "no_cycle");
    const answer = await server.call("crash_report", { pid: program.pid });
    expect(answer).toMatchObject({ cause: "not_crashed", complete: false });
    expect(rowOf(answer.threads, program.second).owner_tid).toBeUndefined();
  });
});

for (const version of ["3.10", "3.14t"])
  testWith("micromamba")(`damage to the structures of ${version} gives a marked answer, never a failure`, async () => {
    await using program = await shapes(condaPython(version));
    const { pid } = program;
    program.child.kill("SIGSTOP");
    const memory = openSync(`/proc/${pid}/mem`, "r+");
    const read = (address, length) => {
      const bytes = Buffer.alloc(length);
      readSync(memory, bytes, 0, length, address);
      return bytes;
    };
    const wordAt = (address) => Number(read(address, 8).readBigUInt64LE());
    const runtime = Number((await server.call("mem_read", { pid, address: "_PyRuntime", length: 1 })).address);
    // From the runtime to its interpreter, and from there to the threads, their frames and their code.
    const published = (entry) => wordAt(runtime + entry);
    const [interpreters, threads, frame, previous, code] =
      version === "3.10" ? [32, 8, 24, 24, 32] : [40, 72, 208, 256, 264].map(published);
    const links = [runtime + interpreters, wordAt(runtime + interpreters) + threads];
    const others = [runtime + 8, runtime + 256, runtime + 384];
    for (let state = wordAt(links[1]); state; state = wordAt(state + 8)) {
      const top = wordAt(state + frame);
      const object = wordAt(top + code) - (wordAt(top + code) % 4);
      links.push(state + 8, state + 16, state + frame, top + previous, top + code);
      others.push(state + 48, top + 56, top + 96, ...[104, 112, 120, 128, 136, 152].map((at) => object + at));
    }

    let seed = 15;
    const pick = (items) => {
      seed = (seed * 48_271) % 2_147_483_647;
      return items[seed % items.length];
    };
    let marked = 0;
    for (let round = 0; round < 24; round++) {
      const address = pick(round % 2 ? links : others);
      const before = read(address, 8);
      const value = pick([
        1n,
        2n ** 63n,
        2n ** 64n - 8n,
        BigInt(address - 8),
        BigInt(address - 24),
        BigInt(pick(links)),
      ]);
      writeSync(memory, new BigUint64Array([value]), 0, 8, address);
      const answer = await (round % 8 ? backtrace({ pid }) : server.call("crash_report", { pid }));
      writeSync(memory, before, 0, 8, address);
      if (!answer.rows) expect(answer.cause).toBe("not_crashed");
      else if (answer.complete) expect(scriptsByTid(answer)).toMatchObject(program.stacks);
      else marked++;
    }
    closeSync(memory);
    expect(marked).toBeGreaterThan(8);
  });
