// Writes small minidumps as Breakpad, Crashpad and Windows lay them out.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root, scratchFolder } from "../../../support/folders";
import { struct } from "./synthetic-minidump";

const PLATFORMS = { windows: 2, macos: 0x8101, linux: 0x8201, solaris: 0x8202 };
const CRASHPAD_INFO = 0x43500001;
const X64_REGISTERS = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 rip".split(" ");

export const words = (...values) => Buffer.from(BigUint64Array.from(values, BigInt).buffer);

export const elfRecord = (buildId) => Buffer.concat([Buffer.from("LEpB"), Buffer.from(buildId, "hex")]);

/** A thread is `{ tid, registers, stack }`, with the stack's bytes from its stack pointer up. The first has `exception`. */
export function buildMinidump({ system, threads, modules, unloaded = [], exception, annotations, streams = {} }) {
  const parts = [];
  let size = 512;
  function add(bytes) {
    parts.push(bytes);
    size += bytes.length;
    return size - bytes.length;
  }
  const located = (bytes) => struct(8, { 0: bytes.length, 4: add(bytes) });
  const counted = (bytes, count = bytes.length) => Buffer.concat([struct(4, { 0: count }), bytes]);
  const list = (entries) => counted(Buffer.concat(entries), entries.length);
  const name = (text) => add(counted(Buffer.from(text, "utf16le")));
  const text = (value) => add(counted(Buffer.from(value)));
  const is32 = "eip" in threads[0].registers;
  const context = ({ registers }) =>
    located(
      is32
        ? struct(716, { 0: 0x10007, 180: registers.ebp ?? 0, 184: registers.eip, 196: registers.esp })
        : struct(1232, { 48: 0x100007, 120: words(...X64_REGISTERS.map((register) => registers[register] ?? 0)) }),
    );
  const place = ({ base, size, path, timestamp = 0 }) => ({ 0: BigInt(base), 8: size, 16: timestamp, 20: name(path) });
  const { code, flags = 0, address = 0, parameters = [] } = exception ?? {};
  const pairs = (values) =>
    Object.entries(values).map(([key, value]) => struct(12, { 0: text(key), 4: 1, 8: text(value) }));
  const all = {
    7: struct(56, { 0: is32 ? 0 : 9, 20: PLATFORMS[system] }),
    3: list(
      threads.map((thread) => {
        const { tid, registers, stack = Buffer.alloc(64) } = thread;
        return struct(48, {
          0: tid,
          24: BigInt(registers.rsp ?? registers.esp),
          32: located(stack),
          40: context(thread),
        });
      }),
    ),
    4: list(modules.map((module) => struct(108, { ...place(module), 76: located(module.record ?? Buffer.alloc(0)) }))),
    14: Buffer.concat([
      struct(12, { 0: 12, 4: 24, 8: unloaded.length }),
      ...unloaded.map((one) => struct(24, place(one))),
    ]),
    ...(exception && {
      6: struct(168, {
        0: threads[0].tid,
        8: code,
        12: flags >>> 0,
        24: BigInt(address),
        32: parameters.length,
        40: words(...parameters),
        160: context(threads[0]),
      }),
    }),
    ...(annotations && {
      [CRASHPAD_INFO]: struct(52, {
        0: 1,
        36: located(list([struct(8, { 0: text("product"), 4: text("shop") })])),
        44: located(list([struct(12, { 4: located(struct(28, { 0: 1, 20: located(list(pairs(annotations))) })) })])),
      }),
    }),
    ...streams,
  };
  const directory = Object.entries(all).map(([type, bytes]) => struct(12, { 0: Number(type), 4: located(bytes) }));
  const header = { 0: Buffer.from("MDMP"), 4: 0xa793, 8: directory.length, 12: 32, 32: Buffer.concat(directory) };
  return Buffer.concat([struct(512, header), ...parts]);
}

/** A 32-bit program from clang and lld, which Wine's 64-bit build cannot run, and the dump that its fault would leave. */
export async function x86Crash() {
  const folder = scratchFolder("build");
  const [program, pdb] = [join(folder, "shop.exe"), join(folder, "shop.pdb")];
  const shell = new Bun.$.Shell().cwd(folder);
  await shell`clang --target=i686-pc-windows-msvc -O2 -g -gcodeview -c ${root}/test/fixtures/windows/no-frames.c -o shop.obj`;
  await shell`lld-link /debug /entry:main /subsystem:console /nodefaultlib /safeseh:no shop.obj`;
  const listing = await shell`llvm-objdump -d shop.exe`.text();
  const after = (pattern) => Number(`0x${new RegExp(`${pattern}.*\\n +(\\w+):`).exec(listing)[1]}`);
  const image = readFileSync(program);
  const header = image.subarray(image.readUInt32LE(60));
  const module = {
    base: 0x400000,
    size: header.readUInt32LE(80),
    timestamp: header.readUInt32LE(8),
    path: "C:\\shop.exe",
    record: image.subarray(image.indexOf("RSDS")).subarray(0, 200),
  };
  const registers = { eip: after("movl\\s+\\$2,"), esp: 0x500000 };
  const threads = [{ tid: 7, registers, stack: struct(64, { 40: after("calll") }) }];
  const exception = { code: 0xc0000005, parameters: [0, 0] };
  return { program, pdb, dump: buildMinidump({ system: "windows", threads, modules: [module], exception }) };
}
