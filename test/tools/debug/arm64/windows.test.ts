// The unwind tables of arm64 Windows. A PE's code runs under qemu, and the calls that it makes are the oracle.
// The minidumps are synthetic: each instruction of that run becomes a thread.
import { afterAll, expect } from "bun:test";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { eventually } from "../../../support/fixtures";
import { root, scratchFolder } from "../../../support/folders";
import { testWith } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { saved } from "../../live/cores/support";
import { CONTEXTS, minidumpOf } from "./minidump";

const server = await startServer();
afterAll(() => server.close());

const test = testWith("clang", "lld-link", "ld.lld", "qemu-aarch64", "gdb-multiarch");
const SOURCES = join(root, "test/fixtures/windows/arm64");
const [BASE, PAGE] = [0x400000, 4096];
const hex = (value) => `0x${value.toString(16)}`;

/** Moves a step's stack to a place of its own. */
function asThread({ registers, stack, callers }, index) {
  const [sp, bytes] = [BigInt(registers.sp), Buffer.from(stack, "hex")];
  const moved = (value) => (value >= sp && value <= sp + BigInt(bytes.length) ? value + (BigInt(index) << 20n) : value);
  for (let at = 0; at < bytes.length; at += 8) bytes.writeBigUInt64LE(moved(bytes.readBigUInt64LE(at)), at);
  const own = Object.entries(registers).map(([name, value]) => [name, moved(BigInt(value))]);
  return { tid: index + 1, registers: Object.fromEntries(own), stack: bytes, truth: [registers.pc, ...callers] };
}

async function trace(flags) {
  const cwd = scratchFolder("build");
  const shell = new Bun.$.Shell().cwd(cwd);
  await shell`clang --target=aarch64-pc-windows-msvc -march=armv8.3-a -w -Xclang -debug-info-kind=limited -gcodeview ${flags} -c ${SOURCES}/frames.c ${SOURCES}/by-hand.s`;
  await shell`lld-link /debug /entry:main /subsystem:console /nodefaultlib /filealign:${PAGE} /out:shop.exe frames.o by-hand.o`;
  const image = readFileSync(join(cwd, "shop.exe"));
  const header = image.subarray(image.readUInt32LE(60));
  // The file's code lies as it is loaded, so a Linux program can hold it.
  const starter = `.incbin "shop.exe"\n.org ${header.readUInt32LE(80)}\n.globl _start\n_start: bl .text + ${header.readUInt32LE(40)}\nnop\n`;
  writeFileSync(join(cwd, "start.s"), starter);
  await shell`clang --target=aarch64-linux-gnu -c start.s && ld.lld -Ttext=${hex(BASE)} start.o -o start`;
  await using _qemu = Bun.spawn(["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-g", "socket", "start"], {
    cwd,
    stderr: "ignore",
  });
  await eventually(() => existsSync(join(cwd, "socket")));
  await shell`TRACE=trace.json gdb-multiarch -nx -batch start -ex ${"target remote socket"} -x ${SOURCES}/trace.py`.quiet();
  const threads = JSON.parse(readFileSync(join(cwd, "trace.json"), "utf8"))
    .slice(1)
    .map(asThread);
  const modules = [
    { base: BASE, size: header.readUInt32LE(80), timestamp: header.readUInt32LE(8), name: "C:\\shop.exe" },
    { base: Number(threads[0].truth[1]) - 4, size: PAGE, name: "C:\\starter.dll" },
  ];
  const dumpOf = ([first, ...others]) => saved(minidumpOf(CONTEXTS.windows, { ...first, modules }, others));
  return { threads, dumpOf, cwd, image };
}

const traces = {};
const traced = (flags) => (traces[flags] ??= trace(flags.split(" ")));

async function stacksOf(target) {
  const { rows } = await server.callAll("backtrace", target);
  return new Map(rows.flatMap(({ tids, frames }) => tids.map((tid) => [tid, frames])));
}

for (const flags of ["-O2 -fomit-frame-pointer", "-O1 -fno-omit-frame-pointer"]) {
  test(`at every instruction the stack is the true one (${flags})`, async () => {
    const { threads, dumpOf, cwd } = await traced(flags);
    expect(threads.length).toBeGreaterThan(150);
    const stacks = await stacksOf({ core_path: dumpOf(threads), exe_path: join(cwd, "shop.exe") });
    for (const { tid, truth } of threads) {
      const exact = stacks.get(tid).filter(({ guessed, inlined }) => !guessed && !inlined);
      expect(exact.map(({ address }) => address)).toEqual(truth);
    }
  });
}

test("the PDB names the frames, and the tables take over from a frame record", async () => {
  const { threads, dumpOf, cwd } = await traced("-O2 -fomit-frame-pointer");
  const thread = threads.find(({ truth }) => truth.length === 5);
  const names = async (one) =>
    (await stacksOf({ core_path: dumpOf([one]), sysroot: cwd })).get(one.tid).map((frame) => frame.function);
  expect((await names(thread)).slice(0, 4)).toEqual(["leaf", "only_link", "one_saved", "main"]);

  // The leaf is now in a DLL that is not at hand, and keeps 48 bytes above its record.
  const { sp, x29, x30 } = thread.registers;
  const record = Buffer.from(BigUint64Array.of(x29, x30, 0n, 0n, 0n, 0n, 0n, 0n).buffer);
  const registers = { ...thread.registers, pc: BigInt(thread.truth.at(-1)) + 64n, sp: sp - 64n, x29: sp - 64n };
  const inLibrary = { ...thread, registers, stack: Buffer.concat([record, thread.stack]) };
  expect((await names(inLibrary)).slice(0, 4)).toEqual([undefined, "only_link", "one_saved", "main"]);
});

test("seeded mutations of the tables give stacks", async () => {
  const { threads, dumpOf, image } = await traced("-O2 -fomit-frame-pointer");
  const core_path = dumpOf(threads.filter((_, index) => index % 8 === 0));
  const startOf = (section) => image.readUInt32LE(image.indexOf(section) + 20);
  const within = (section) => fc.nat(image.readUInt32LE(image.indexOf(section) + 8)).map((at) => startOf(section) + at);
  const edits = fc.array(fc.tuple(fc.oneof(within(".pdata"), within(".rdata")), fc.nat(255)), {
    minLength: 4,
    maxLength: 60,
    size: "max",
  });
  const numRuns = Number(process.env.MUTATIONS ?? 25);
  for (const changes of await fc.sample(edits, { seed: 15, numRuns, unbiased: true })) {
    const bytes = Buffer.from(image);
    for (const [at, byte] of changes) bytes[at] = byte;
    const stacks = await stacksOf({ core_path, exe_path: saved(bytes) });
    expect(stacks.size).toBe(Math.ceil(threads.length / 8));
  }
});
