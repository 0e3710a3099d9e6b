// Minidumps from Breakpad and Crashpad, and the files that name and unwind their frames.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { copyFileSync, existsSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { findLlvm } from "../../../../runtime/symbols/llvm";
import { fixture } from "../../../support/fixtures";
import { scratchFolder } from "../../../support/folders";
import { testWith } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { shared, testWithShared } from "../../../support/shared";
import { buildMinidump, elfRecord, words, x86Crash } from "./minidump-builder";
import { coreOf, openCore, saved } from "./support";

const withDumps = testWithShared("dumps");
let server = null;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

const publicDump = (name) => ({ core_path: shared(`dumps/${name}/mini.dmp`), sysroot: shared(`dumps/${name}`) });
const spell = ({ function: name, module, offset, file, line }) =>
  name ? `${name}${file ? ` ${file.split(/[\\/]/).at(-1)}:${line}` : ""}` : `${module}+${offset}`;
const stacks = async (target) =>
  (await server.callAll("backtrace", target)).rows.map(({ frames }) => frames.map(spell));

withDumps("Breakpad on Linux: the crash, the stack, and the copies of /proc", async () => {
  const target = publicDump("linux-breakpad");
  expect(await server.call("crash_report", target)).toMatchObject({
    cause: "null_dereference",
    signal: "SIGSEGV",
    fault_address: "0x45",
    tid: 1304,
    own_frame: { function: "main", address: "0x401d72" },
  });
  expect(await stacks(target)).toEqual([["main", "libc-2.23.so+0x20830", "_start"]]);
  expect((await server.call("maps", target)).total).toBe(35);
  expect((await server.call("modules", target)).rows[0].build_id).toBe("f1c3bcc0279865fe3058404b2831d9e64135386c");
  expect(await server.call("process_info", target)).toMatchObject({ pid: 1304, name: "crash", args: ["./crash"] });
  const { rows } = await server.call("disassemble", { ...target, address: "crash!main+0x102", count: 1 });
  expect(rows[0].address).toBe("0x401d72");
});

withDumps("Breakpad on macOS", async () => {
  const target = publicDump("macos-breakpad");
  expect(await server.call("crash_report", target)).toMatchObject({
    cause: "null_dereference",
    explanation: expect.stringContaining("EXC_BAD_ACCESS / KERN_INVALID_ADDRESS"),
    fault_address: "0x45",
    tid: 775,
  });
  expect(await stacks(target)).toEqual([["main main.cpp:21", "libdyld.dylib+0x5235"]]);
});

withDumps("x86 Windows unwinds by STACK WIN, and without it names the file that it needs", async () => {
  const target = publicDump("windows-x86");
  const start = ["kernel32.dll+0x162c4", "ntdll.dll+0x60f79", "ntdll.dll+0x60f44"];
  expect(await stacks(target)).toEqual([
    ["main main.cpp:35", "__scrt_common_main_seh exe_common.inl:283", ...start],
    ["ntdll.dll+0x7016c", ...start],
    ["ntdll.dll+0x6f3dc"],
  ]);
  const [{ frames }] = (await server.call("backtrace", { core_path: target.core_path })).rows;
  expect(frames[0].needs).toBe("crash.pdb (id 3249D99D0C4049318610F4E4FB0B69361)");
  expect(frames.length).toBeLessThanOrEqual(5);
});

withDumps(
  "x64 Windows without its files gives the fault and the thread's start, and says what is missing",
  async () => {
    const target = { core_path: shared("dumps/windows-x64/write_av_non_canonical.dmp") };
    const report = await server.call("crash_report", target);
    expect(report).toMatchObject({ cause: "non_canonical_address", fault_address: "0xfefefefefefefefe", tid: 4488 });
    expect(report.frames.map(spell)).toEqual(["crash.exe+0x1331", "kernel32.dll+0x17034", "ntdll.dll+0x526a1"]);
    expect(String(report.warnings)).toContain("frames between it and the thread's start are missing");
  },
);

const APP = {
  base: 0x400000,
  size: 0x9000,
  path: "/opt/shop",
  record: elfRecord("00112233445566778899aabbccddeeff00"),
};
const APP_ID = "33221100554477668899AABBCCDDEEFF0";
const thread = (rip, ...stack) => [{ tid: 22, registers: { rip, rsp: 0x500008 }, stack: words(...stack, 0, 0) }];
const dumpWith = (system, exception, more = {}) => ({
  core_path: saved(buildMinidump({ system, exception, threads: thread(0x401014), modules: [APP], ...more })),
});

test.each([
  ["windows", { code: 0xc0000409, parameters: [2] }, "buffer_overflow", "stack cookie"],
  ["windows", { code: 0xc0000409, parameters: [3] }, "heap_corruption", "list is corrupt"],
  ["windows", { code: 0xc0000409, parameters: [7] }, "abort", "called abort"],
  ["windows", { code: 0xc0000409, parameters: [999] }, "abort", "fast-fail code 999"],
  ["windows", { code: 0xe0434352, parameters: [0x80004003] }, "uncaught_exception", ".NET exception"],
  ["windows", { code: 0x517a7ed }, "not_crashed", "without a crash"],
  ["linux", { code: 0xffffffff }, "not_crashed", "without a crash"],
  ["linux", { code: 11, flags: 1, address: 0x18 }, "null_dereference", "0x18"],
  ["linux", { code: 11, flags: 0, parameters: [777, 0] }, "signal_sent", "Process 777"],
  ["linux", { code: 6, flags: -6 }, "abort", "SIGABRT"],
  ["linux", { code: 8, flags: 3 }, "division_by_zero", "floating-point"],
  ["macos", { code: 0x43507378 }, "not_crashed", "without a crash"],
  ["macos", { code: 5, flags: 0x10002 }, "abort", "EXC_SOFTWARE"],
  ["macos", { code: 0, parameters: [10, 6 << 24, 0] }, "abort", "EXC_CRASH"],
  ["macos", { code: 2, flags: 1 }, "illegal_instruction", "EXC_BAD_INSTRUCTION"],
  ["macos", { code: 0x43506e78 }, "uncaught_exception", "Objective-C"],
])("on %s, %j is %s", async (system, exception, cause, text) => {
  const report = await server.call("crash_report", dumpWith(system, exception));
  expect(report).toMatchObject({ cause, explanation: expect.stringContaining(text) });
});

withDumps("the other public dumps of Windows", async () => {
  const plain = (name) => ({ core_path: shared(`dumps/windows-plain/${name}.dmp`) });
  expect((await server.call("crash_report", plain("thread_name_list"))).fault_address).toBe("0xf1004");
  expect((await server.call("crash_report", plain("tiny-exe-with-cet-xsave"))).cause).toBe("not_crashed");
  const all = await stacks({ core_path: shared("windows/minidumps/invalid-parameter.dmp") });
  expect(all[0][0]).toBe("CrashTest.exe+0x7a9a3");
  for (const frames of all) expect(frames.slice(1)).toEqual(["kernel32.dll+0x13034", "ntdll.dll+0x71461"]);
});

test("another platform is refused", async () => {
  expect(await server.fail("maps", dumpWith("solaris"))).toMatch(/^unsupported: .*platform 0x8202/);
});

test("a jump into an unloaded module names it", async () => {
  const unloaded = [{ base: 0x10000000, size: 0x8000, path: "coupon.dll" }];
  const exception = { code: 0xc0000005, parameters: [8, 0x10001230] };
  const target = dumpWith("windows", exception, { unloaded, threads: thread(0x10001230, 0x401555) });
  expect(await server.call("crash_report", target)).toMatchObject({
    cause: "bad_jump",
    explanation: expect.stringContaining("coupon.dll+0x1230, which was unloaded"),
    frames: [{ module: "coupon.dll", offset: "0x1230", unloaded: true }, { offset: "0x1555" }],
  });
  expect((await server.call("modules", target)).rows[1]).toMatchObject({ name: "coupon.dll", unloaded: true });
});

test("Crashpad's annotations are shown, but not their secrets", async () => {
  const target = dumpWith("linux", undefined, { annotations: { channel: "beta", api_token: "hunter2" } });
  const { annotations } = await server.call("process_info", target);
  expect(annotations).toMatchObject([{ name: "product", value: "shop" }, { value: "beta" }, { name: "api_token" }]);
  expect(annotations[2].value).not.toContain("hunter2");
});

const SYMBOLS = `MODULE Linux x86_64 ${APP_ID} shop
FILE 1 /src/shop.cc
FILE 2 /src/parcel.h
INLINE_ORIGIN 0 Parcel::grams() const
INLINE_ORIGIN 1 net(int)
FUNC m 1000 40 0 shop::weigh(Parcel const*)
INLINE 0 12 1 0 1010 10
INLINE 1 5 2 1 1002 2 1014 4
1000 10 11 1
1010 10 31 2
FUNC 1100 40 0 main
1100 40 20 1
PUBLIC 1200 0 _start
STACK CFI INIT 1000 40 .cfa: $rsp 8 + .ra: .cfa -8 + ^
STACK CFI 1004 .cfa: $rsp 24 +
STACK CFI 1030 .cfa: $rsp 8 +
STACK CFI INIT 1100 40 .cfa: $rsp 8 + .ra: .cfa -8 + ^
STACK CFI INIT 1200 20 .cfa: $rsp 8 + .ra: .undef
`;
const SEGV = { code: 11, flags: 1 };
const NAMED = ["net parcel.h:31", "Parcel::grams parcel.h:5", "shop::weigh shop.cc:12", "main shop.cc:20", "_start"];
const shopDump = () => dumpWith("linux", SEGV, { threads: thread(0x401014, 0x401130, 0x401100, 0x401120, 0x401210) });

test("a symbol file is found by its id, and gives inlined calls", async () => {
  const target = shopDump();
  const sysroot = dirname(saved(SYMBOLS.replace(APP_ID, APP_ID.replace("3", "4")), "shop.sym"));
  expect(await stacks({ ...target, sysroot })).toEqual([["shop+0x1014"]]);
  const other = await server.call("backtrace", { ...target, exe_path: join(sysroot, "shop.sym") });
  expect(String(other.warnings)).toContain("exe_path was not used");
  writeFileSync(join(sysroot, "anything"), SYMBOLS.replaceAll("\n", "\r\n"));
  expect(await stacks({ ...target, sysroot })).toEqual([NAMED]);
  const cut = await server.call("backtrace", { ...target, exe_path: saved(SYMBOLS.slice(0, -9)) });
  expect(cut).toMatchObject({
    complete: false,
    warnings: expect.arrayContaining([expect.stringMatching(/cut short/)]),
  });
});

test("the first form of inlined calls is read, and a stack is whole at the caller of __libc_start_main", async () => {
  const old = SYMBOLS.replace(/^INLINE_ORIGIN \d+/gm, "$& 1")
    .replace(/^(INLINE \d+ \d+) \d+/gm, "$1")
    .replace(" 0 main", " 0 __libc_start_main")
    .replace(/^.* 1200 .*\n/gm, "");
  const { rows } = await server.call("backtrace", { ...shopDump(), exe_path: saved(old) });
  const names = ["net", "Parcel::grams", "shop::weigh", "__libc_start_main", undefined];
  expect([rows[0].frames.map((frame) => frame.function), rows[0].cut]).toEqual([names, undefined]);
});

test("a symbol server is asked only with allow_network, checked, and not asked twice", async () => {
  const asked = [];
  let body = SYMBOLS.replace(APP_ID, APP_ID.replace("3", "4"));
  await using mock = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch(request) {
      asked.push(new URL(request.url).pathname);
      return new Response(body);
    },
  });
  await using online = await startServer([], { env: { _NT_SYMBOL_PATH: `srv*C:\\cache*${mock.url}store` } });
  const target = shopDump();
  const top = async (more) => (await online.call("backtrace", { ...target, ...more })).rows[0].frames.map(spell);
  expect([await top(), asked]).toEqual([["shop+0x1014"], []]);
  expect(await top({ allow_network: true })).toEqual(["shop+0x1014"]);
  body = SYMBOLS;
  expect(await top({ allow_network: true })).toEqual(NAMED);
  expect([await top(), await top({ allow_network: true })]).toEqual([NAMED, NAMED]);
  expect(asked).toEqual(Array(2).fill(`/store/shop/${APP_ID}/shop.sym`));
});

testWith("gdb")("with its ELF files, a minidump that holds only stacks gives the frames of the core", async () => {
  const program = fixture("stacks/waits.c", ["-O2"]);
  const core_path = await coreOf([program]);
  const { halt, space, symbols } = openCore(core_path);
  const modules = symbols.modules().map(({ base, size, path, buildId }) => ({
    base,
    size,
    path: path === program ? "/elsewhere/waits" : path,
    record: elfRecord(buildId),
  }));
  const threads = halt.threads.map((one) => ({ ...one, stack: space.read(one.registers.rsp, 16384).bytes }));
  const sysroot = scratchFolder();
  copyFileSync(program, join(sysroot, "renamed"));
  const expected = await stacks({ core_path });
  expect(expected[0].join()).toContain("main waits.c:");
  expect(await stacks({ core_path: saved(buildMinidump({ system: "linux", threads, modules })), sysroot })).toEqual(
    expected,
  );
});

testWith("clang", "lld-link")("an x86 PDB alone gives lines, and unwinds code without frame pointers", async () => {
  const { dump, pdb } = await x86Crash();
  const target = { core_path: saved(dump), exe_path: pdb };
  const [{ frames }] = (await server.call("backtrace", target)).rows;
  expect(frames.map(spell)).toEqual(["weigh no-frames.c:7", "main no-frames.c:11"]);
  expect(frames[1].guessed).toBeUndefined();

  await using bare = await startServer([], { env: { PAGEWALK_LLVM: scratchFolder() } });
  const { complete, warnings } = await bare.call("backtrace", target);
  expect([complete, String(warnings)]).toEqual([false, expect.stringContaining("apt install llvm")]);
});

testWith("clang", "lld-link")("a PDB's names serve any tool, and the server answers while they are read", async () => {
  const { dump, pdb } = await x86Crash();
  const target = () => ({ core_path: saved(dump), exe_path: pdb });
  const script = 'return string.format("0x%x", resolve("main"))';
  const { result } = await server.call("lua", { ...target(), script });
  expect(result).toMatch(/^0x40/);

  const llvm = scratchFolder("llvm");
  symlinkSync(findLlvm("llvm-symbolizer"), join(llvm, "llvm-symbolizer"));
  const held = `: >${llvm}/started; until [ -e ${llvm}/go ]; do /bin/sleep 0.02; done`;
  writeFileSync(join(llvm, "llvm-pdbutil"), `#!/bin/sh\n${held}; exec ${findLlvm("llvm-pdbutil")} "$@"`, {
    mode: 0o755,
  });
  await using slow = await startServer([], { env: { PAGEWALK_LLVM: llvm } });
  const waiting = slow.fail("mem_read", { ...target(), address: "main" });
  while (!existsSync(join(llvm, "started"))) await Bun.sleep(10);
  expect((await slow.call("modules", target())).rows).not.toBeEmpty();
  writeFileSync(join(llvm, "go"), "");
  expect(await waiting).toContain(`${result} was left out`);
});
