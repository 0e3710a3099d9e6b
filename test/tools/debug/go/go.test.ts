// Go programs, against what their own runtime prints.
import { afterAll, beforeAll, describe, expect } from "bun:test";
import { closeSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { basename, join } from "node:path";
import * as fc from "fast-check";
import { emulatorCore, testOnArm64 } from "../../../support/arm64";
import { hasKernelCores, startDumpable } from "../../../support/cores";
import { eventually, GO_TIMEOUT_MS, startProcess } from "../../../support/fixtures";
import { scratchFolder } from "../../../support/folders";
import { DEBIAN_GO, goProgram, lineOf, NEWEST_GO, parseTraceback, STRIPPED, spell } from "../../../support/go";
import { testIf } from "../../../support/needs";
import { startServer } from "../../../support/server";

const test = (name, body) =>
  testIf(Bun.which(DEBIAN_GO()) && hasKernelCores, "golang-go, and kernel cores")(name, body, GO_TIMEOUT_MS);
const env = { GOTRACEBACK: "crash", GOMAXPROCS: "2" };

let server;
beforeAll(async () => {
  server = await startServer(["--toolsets", "all"]);
}, GO_TIMEOUT_MS);
afterAll(() => server.close());

async function crash(program, mode) {
  await using started = startDumpable([program, mode], { env, stderr: "pipe" });
  const printed = await started.child.stderr.text();
  await started.child.exited;
  return { core_path: await started.dump(), printed };
}

const namesOf = ({ frames }) => frames.map((frame) => frame.function);
const rowOf = (rows, id) => rows.find(({ goroutines }) => goroutines?.includes(id));
const rowIn = (rows, name) => rows.find((row) => namesOf(row).includes(name));

for (const [title, go, flags] of [
  ["Debian's Go", DEBIAN_GO, []],
  ["the newest Go, stripped and position-independent", NEWEST_GO, [STRIPPED, "-buildmode=pie"]],
]) {
  describe(title, () => {
    const service = () => goProgram(go, "service", flags);
    const at = (mark) => `service.go:${lineOf("service", mark)}`;

    test("every goroutine is as its traceback has it, live and in a core", async () => {
      await using program = startDumpable([service(), "wait", "50"], { env, stderr: "ignore" });
      const truth = parseTraceback(JSON.parse(await program.readLine()));
      truth.delete(1);
      const { pid } = program;
      const live = await eventually(async () => {
        const answer = await server.callAll("backtrace", { pid });
        return rowOf(answer.rows, 1)?.waits_on === "syscall" && rowIn(answer.rows, "io.ReadAll") && answer;
      });
      const { threads } = await server.call("crash_report", { pid });
      const { path } = await server.call("core_dump", { pid });
      for (const { rows, complete } of [live, await server.callAll("backtrace", { core_path: path })]) {
        expect(complete).toBe(true);
        expect(truth.size).toBeGreaterThanOrEqual(54);
        for (const [id, { state, frames, createdBy }] of truth) {
          const row = rowOf(rows, id);
          // runtime.Stack leaves out the runtime's own frames, and wrappers.
          const shown = row.frames.map(spell).filter((frame) => frames.includes(frame));
          expect([row.waits_on.split(" on 0x")[0], shown, row.created_by]).toEqual([state, frames, createdBy]);
          expect(namesOf(row).at(-1)).toBe("runtime.goexit");
        }
        expect(rowIn(rows, "main.take")).toMatchObject({
          count: 50,
          waits_on: expect.stringMatching(/^chan receive on 0x/),
        });
        expect(rows.flatMap(({ goroutines }) => goroutines ?? []).filter((id) => id === 1)).toEqual([1]);
      }
      const locks = threads.slice(0, 2).map(({ waits_on, at }) => `${waits_on} ${at}`);
      for (const lock of locks) expect(lock).toEndWith(at("lock"));
      expect(new Set(locks).size).toBe(2);
      if (flags.length === 0) expect(locks.join()).toMatch(/\(main\.ledger\).*\(main\.accounts\)/);

      // A watchdog's signal makes the runtime print every frame, and is not taken for the program's own abort.
      const report = await server.call("crash_report", { core_path: await program.dump("SIGABRT") });
      expect(report).toMatchObject({ cause: "signal_sent", signal: "SIGABRT" });
      expect(report.threads[0].at).toEndWith(at("lock"));
    });

    for (const [mode, cause, message] of [
      ["nil", "null_dereference", "panic: runtime error: invalid memory address or nil pointer dereference"],
      ["index", "go_panic", "panic: runtime error: index out of range [2] with length 1"],
      ["divide", "division_by_zero", "panic: runtime error: integer divide by zero"],
      ["value", "go_panic", "panic: main.code(-7)"],
      ["twice", "go_panic", "panic: no commit\npanic: no rollback"],
      ["map", "go_fatal_error", "fatal error: concurrent map writes"],
      ["unlock", "go_fatal_error", "fatal error: sync: unlock of unlocked mutex"],
      ["overflow", "stack_overflow", "fatal error: stack overflow"],
    ]) {
      test(`${mode}: the core gives the message and the frames that were printed`, async () => {
        const { core_path, printed } = await crash(service(), mode);
        const report = await server.call("crash_report", { core_path });
        expect([report.cause, report.message.split("\nin ")[0], report.warnings]).toEqual([cause, message, undefined]);
        for (const line of message.split("\n")) expect(printed).toContain(line);
        const isOwn = (frame) => frame.startsWith("main.");
        const truth = parseTraceback(printed);
        const own = truth.get(report.goroutine).frames.filter(isOwn);
        expect(spell(report.own_frame)).toBe(own[0]);
        const { rows } = await server.callAll("backtrace", { core_path });
        const frames = rowOf(rows, report.goroutine).frames.map(spell);
        expect(frames.filter(isOwn).slice(0, 20)).toEqual(own.slice(0, 20));
        // The collector's goroutines are parked, so theirs are the same to the last frame.
        const [id, parked] = [...truth].find(([, { state }]) => state === "GC sweep wait");
        expect(rowOf(rows, id).frames.map(spell)).toEqual(parked.frames);
      });
    }

    test("the runtime's own deadlock names the goroutine's wait, and the id is Go's", async () => {
      const { core_path } = await crash(service(), "asleep");
      const { cause, threads } = await server.call("crash_report", { core_path });
      expect([cause, threads[0].goroutines, basename(threads[0].at)]).toEqual(["deadlock", [1], at("take")]);
      const { rows } = await server.call("modules", { core_path });
      const ids = [`${Bun.spawnSync([go(), "tool", "buildid", service()]).stdout}`.trim()];
      ids.push(/Build ID: (\w+)/.exec(`${Bun.spawnSync(["readelf", "-n", service()]).stdout}`)?.[1]);
      expect(ids).toContain(rows.find(({ name }) => name === "service").build_id);
    });

    test("a stack leads from C to Go to C to Go, and a fault in C is blamed on C", async () => {
      const bridge = goProgram(
        go,
        "bridge",
        flags.filter((flag) => flag !== STRIPPED),
      );
      await using program = startProcess([bridge, "wait"]);
      await program.readLine();
      const { rows, complete } = await server.callAll("backtrace", { pid: program.pid });
      const names = namesOf(rowOf(rows, 1)).filter((name) =>
        /^(inner|outer|main\.[a-z]\w+|runtime\.goexit)$/.test(name),
      );
      expect([names, complete]).toEqual([["inner", "main.callBack", "outer", "main.main", "runtime.goexit"], true]);
      const call = (address) => server.call("call_function", { pid: program.pid, address, allow_write: true });
      await expect(call("main.main")).rejects.toThrow(/unsupported.*Go code/);
      await expect(call("callBack")).rejects.toThrow(/new_thread/);
      for (const [mode, cause] of [
        ["fault", "null_dereference"],
        ["abort", "abort"],
      ]) {
        const report = await server.call("crash_report", { core_path: (await crash(bridge, mode)).core_path });
        expect([report.cause, report.own_frame.line]).toEqual([cause, lineOf("bridge", mode)]);
      }
    });

    test("steps stay in their goroutine while its stack moves, and logs have Go's arguments", async () => {
      await using program = startProcess([service(), "work"], { env });
      await program.readLine();
      const { pid } = program;
      const breakpoint = (input) => server.call("breakpoint", { pid, allow_write: true, ...input });
      const resume = (mode) => server.call("resume", { pid, mode, wait_seconds: 30, pass_faults: true });
      async function stopAt(address) {
        const { id } = await breakpoint({ action: "add", address });
        const stop = await resume("continue");
        await breakpoint({ action: "remove", id });
        return stop;
      }
      async function standing({ tid, frames }) {
        const { rows } = await server.callAll("backtrace", { pid, tid });
        const { registers } = await server.call("registers", { pid, tid });
        return { goroutines: rows[0].goroutines, line: frames[0].line, sp: registers.rsp };
      }
      for (let round = 0; round < 4; round++) {
        const before = await standing(await stopAt(at("grow")));
        const after = [await standing(await resume("next")), await standing(await resume("next"))];
        expect(after.map(({ goroutines, line }) => [goroutines, line])).toEqual(
          ["sleep", "add"].map((mark) => [before.goroutines, lineOf("service", mark)]),
        );
        expect(after[0].sp).not.toBe(before.sp);
      }
      await stopAt(at("grow"));
      expect((await resume("step")).frames[0].function).toBe("main.descend");
      expect((await resume("finish")).frames[0].function).toBe("main.work");
      // The call panics, and the step ends where the function recovers.
      await stopAt(at("survive"));
      const { reason, frames } = await resume("next");
      expect(`${reason} ${frames[0].function}`).toMatch(/^step main\.(survive|main)$/);
      await stopAt(at("far"));
      const far = await resume("next");
      expect(`${far.reason} ${far.frames?.[0].function}`).toMatch(/^step main\.(outer|main)$/);

      const { id } = await breakpoint({ action: "add", address: "main.work", log: "true" });
      await server.call("resume", { pid, wait_seconds: 0, pass_faults: true });
      const records = await eventually(async () => {
        const { records } = await breakpoint({ action: "list" });
        return records?.length > 8 && records;
      });
      for (const { args } of records) expect([Math.floor(Number(args[0]) / 10), Number(args[1])]).toEqual([10, 200]);
      await breakpoint({ action: "remove", id });
      await server.call("detach", { pid });
      expect(program.child.exitCode).toBeNull();
    });
  });
}

test("a breakpoint finds an inlined copy in a stripped program", async () => {
  const command = goProgram(DEBIAN_GO, "service", [STRIPPED]);
  const { pid } = await server.call("run", { command, args: ["wait", "1"], stop_at_entry: true });
  await server.call("breakpoint", { pid, action: "add", address: "sync.(*WaitGroup).Done", allow_write: true });
  const { frames } = await server.call("resume", { pid, wait_seconds: 30 });
  expect(frames.slice(0, 2).map((frame) => frame.function)).toEqual(["sync.(*WaitGroup).Done", "main.lockBoth"]);
  await server.call("child_io", { pid, signal: "SIGKILL", wait_seconds: 0 });
});

/** A core of a copy of the program, which the test may then change. */
async function crashOfCopy(flags = [STRIPPED]) {
  const program = join(scratchFolder("go"), "service");
  const bytes = readFileSync(goProgram(DEBIAN_GO, "service", flags));
  writeFileSync(program, bytes, { mode: 0o755 });
  const sections = `${Bun.spawnSync(["readelf", "-SW", program]).stdout}`;
  const section = (name) =>
    new RegExp(`${name} +\\w+ +\\w+ (\\w+) (\\w+)`)
      .exec(sections)
      .slice(1)
      .map((hex) => Number.parseInt(hex, 16));
  return { program, bytes, section, ...(await crash(program, "nil")) };
}

test("a version whose tables are not known says so, and its stacks pass signals and end where Go starts them", async () => {
  const { program, bytes, section, core_path } = await crashOfCopy([]);
  writeFileSync(program, bytes.fill(0xf2, section(".gopclntab")[0], section(".gopclntab")[0] + 1));
  const { complete, warnings, rows } = await server.callAll("backtrace", { core_path });
  expect([complete, warnings.join()]).toEqual([
    false,
    expect.stringMatching(/no goroutines.*go1\.\d+.*1\.18 to 1\.26/),
  ]);
  expect(namesOf(rows[0])).toContain("<signal handler called>");
  expect([namesOf(rows[0]).at(-1), rows[0].cut]).toEqual([
    expect.stringMatching(/^runtime\.(goexit|mcall|clone)/),
    undefined,
  ]);
});

test("seeded damage to the tables, the types or the goroutines gives an answer or a clear error", async () => {
  const { program, bytes, section, core_path } = await crashOfCopy();
  const core = readFileSync(core_path);
  const used = [];
  // Most of the core is zeroes, and its first pages are its own headers.
  const words = new Uint32Array(core.buffer, core.byteOffset, core.length >> 2);
  for (let index = 0x1000; index < words.length; index++) if (words[index] !== 0) used.push(4 * index);
  const inSection = (name) => {
    const [start, size] = section(name);
    return { path: program, original: bytes, place: (number) => start + (number % size) };
  };
  const inCore = { path: core_path, original: core, place: (number) => used[number % used.length] + (number & 3) };
  const targets = [inSection(".gopclntab"), inSection(".rodata"), inCore];
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 2000, maxLength: 2000 });
  const plans = fc.sample(edits, { seed: 15, numRuns: Number(process.env.MUTATIONS ?? 18), unbiased: true });
  let partial = 0;
  for (const [round, plan] of (await plans).entries()) {
    const { path, original, place } = targets[round % targets.length];
    const chosen = plan.slice(0, plan.length >> (round % 4)).map(([number, byte]) => [place(number), byte]);
    const patch = (byteOf) => {
      const fd = openSync(path, "r+");
      for (const [at, byte] of chosen) writeSync(fd, Uint8Array.of(byteOf(at, byte)), 0, 1, at);
      closeSync(fd);
    };
    patch((_, byte) => byte);
    for (const tool of ["backtrace", "crash_report"]) {
      const answer = await server.call(tool, { core_path }).catch((error) => {
        expect(error.message).toMatch(/^(malformed|unsupported)/);
      });
      if (!answer?.complete) partial++;
    }
    patch((at) => original[at]);
  }
  expect(partial).toBeGreaterThan(0);
});

testOnArm64(
  "an arm64 core gives its panic, through the signal that caused it",
  async () => {
    const exe_path = goProgram(DEBIAN_GO, "service", [STRIPPED], { GOARCH: "arm64", CGO_ENABLED: "0" });
    const core_path = emulatorCore([exe_path, "nil"], ["-E", "GOTRACEBACK=crash"]);
    const report = await server.call("crash_report", { core_path, exe_path });
    expect([report.cause, report.message]).toEqual(["null_dereference", expect.stringContaining("nil pointer")]);
    expect(namesOf(report).slice(-4)).toEqual(["main.bill", "main.main", "runtime.main", "runtime.goexit"]);
  },
  GO_TIMEOUT_MS,
);
