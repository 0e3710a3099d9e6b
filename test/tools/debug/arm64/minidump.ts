// Threads of an arm64 process as a minidump, in each of the two contexts. The offsets are those of winnt.h's
// ARM64_NT_CONTEXT and of Breakpad's MDRawContextARM64_Old.

function record(size, fields) {
  const bytes = Buffer.alloc(size);
  for (const [at, value] of Object.entries(fields)) {
    if (typeof value === "bigint") bytes.writeBigUInt64LE(BigInt.asUintN(64, value), Number(at));
    else if (typeof value === "number") bytes.writeUInt32LE(value, Number(at));
    else bytes.set(value, Number(at));
  }
  return bytes;
}

export const CONTEXTS = {
  windows: { processor: 12, platform: 2, size: 912, flags: 0x400007, cpsr: 4, v0: 272, fpcr: 784, fpsr: 788 },
  breakpad: { processor: 0x8003, platform: 2, size: 796, flags: 0x80000006, cpsr: 272, fpsr: 276, fpcr: 280, v0: 284 },
};

function contextOf(layout, registers) {
  const general = [...Array.from({ length: 31 }, (_, number) => `x${number}`), "sp", "pc"];
  const fields = { 0: layout.flags };
  for (const [index, name] of general.entries()) fields[8 + 8 * index] = BigInt(registers[name]);
  for (const name of ["cpsr", "fpsr", "fpcr"]) fields[layout[name]] = Number(registers[name] ?? 0);
  for (let index = 0; index < 64; index++)
    fields[layout.v0 + 8 * index] = BigInt(registers[`v${index >> 1}`] ?? 0) >> BigInt(64 * (index & 1));
  return record(layout.size, fields);
}

/** It holds stacks and no code, as most do. The first thread has faulted on a write to address 0. */
export function minidumpOf(layout, { modules, ...first }, others = []) {
  const parts = [];
  let size = 128;
  function add(bytes) {
    parts.push(bytes);
    size += bytes.length;
    return size - bytes.length;
  }
  const string = (text) => add(record(6 + 2 * text.length, { 0: 2 * text.length, 4: Buffer.from(text, "utf16le") }));
  const { tid, registers } = first;
  const threads = [first, ...others].map((thread) => ({
    tid: thread.tid,
    context: add(contextOf(layout, thread.registers)),
    memory: record(16, { 0: BigInt(thread.registers.sp), 8: thread.stack.length, 12: add(thread.stack) }),
  }));
  const [{ context, memory }] = threads;
  const list = (entries) => Buffer.concat([record(4, { 0: entries.length }), ...entries]);
  const listed = modules.map(({ base, size, name, timestamp = 0 }) =>
    record(108, { 0: BigInt(base), 8: size, 16: timestamp, 20: string(name) }),
  );
  const streams = {
    7: record(56, { 0: layout.processor, 20: layout.platform }),
    3: list(threads.map((one) => record(48, { 0: one.tid, 24: one.memory, 40: layout.size, 44: one.context }))),
    4: list(listed),
    5: record(20, { 0: 1, 4: memory }),
    6: record(168, { 0: tid, 8: 0xc0000005, 24: BigInt(registers.pc), 32: 2, 40: 1n, 160: layout.size, 164: context }),
  };
  const directory = Object.entries(streams).map(([type, bytes]) =>
    record(12, { 0: Number(type), 4: bytes.length, 8: add(bytes) }),
  );
  const header = { 0: Buffer.from("MDMP"), 4: 0xa793, 8: directory.length, 12: 32, 32: Buffer.concat(directory) };
  return Buffer.concat([record(128, header), ...parts]);
}
