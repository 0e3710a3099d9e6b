// A synthetic minidump with full memory, laid out as dbghelp lays one out. The real ones to hand hold only stacks.

const utf16 = (text) => Buffer.from(text, "utf16le");

/** `fields` maps offsets to 32-bit numbers, 64-bit bigints or bytes. */
export function struct(size, fields) {
  const bytes = Buffer.alloc(size);
  for (const [at, value] of Object.entries(fields)) {
    if (typeof value === "bigint") bytes.writeBigUInt64LE(value, Number(at));
    else if (typeof value === "number") bytes.writeUInt32LE(value, Number(at));
    else bytes.set(value, Number(at));
  }
  return bytes;
}

/** One page at 0x10000: the TEB, the PEB, the process's parameters and their text. */
function processPage(bits) {
  const line = utf16('"C:\\My Apps\\app.exe" --token=hunter2 "two words" a\\"b');
  const text = {
    2048: line,
    2560: utf16("C:\\work\\"),
    3072: utf16("=C:=C:\\work\0Path=C:\\bin\0\0"),
    4088: Buffer.from("the end."),
  };
  const pointers =
    bits === 64
      ? { 96: 0x10100, 288: 0x10200, 568: 16, 576: 0x10a00, 624: line.length, 632: 0x10800, 640: 0x10c00 }
      : { 48: 0x10100, 272: 0x10200, 548: 16, 552: 0x10a00, 576: line.length, 580: 0x10800, 584: 0x10c00 };
  return struct(4096, { ...text, ...pointers });
}

export function syntheticMinidump(
  bits = 64,
  architecture = bits === 64 ? 9 : 0,
  module = "C:\\My Apps\\App.exe",
  faults = false,
) {
  const parts = [];
  let size = 256;
  function add(bytes) {
    parts.push(bytes);
    size += bytes.length;
    return size - bytes.length;
  }
  const string = (text) => add(struct(4 + 2 * text.length, { 0: 2 * text.length, 4: utf16(text) }));
  const context = add(
    bits === 64 ? struct(1232, { 48: 0x10000f, 248: 0x400010n }) : struct(716, { 0: 0x1003f, 184: 0x400010 }),
  );
  const region = (base, state, protection) => struct(48, { 0: base, 24: 4096n, 32: state, 36: protection });
  const regions = [
    region(0x10000n, 0x1000, 4),
    region(0x11000n, 0x10000, 1),
    region(0x20000n, 0x1000, 0x104),
    region(0x30000n, 0x1000, 2),
    region(0x400000n, 0x1000, 0x20),
  ];
  const streams = {
    7: struct(56, { 0: architecture, 20: 2 }),
    3: struct(52, { 0: 1, 4: 7, 20: 0x10000n, 44: bits === 64 ? 1232 : 716, 48: context }),
    4: struct(112, { 0: 1, 4: 0x400000n, 12: 4096, 24: string(module) }),
    ...(faults && {
      6: struct(168, {
        0: 7,
        8: 0xc0000005,
        24: 0x400010n,
        32: 2,
        48: 0x18n,
        160: bits === 64 ? 1232 : 716,
        164: context,
      }),
    }),
    24: struct(16, { 0: 1, 4: 7, 8: string("worker") }),
    16: Buffer.concat([struct(16, { 0: 16, 4: 48, 8: regions.length }), ...regions]),
    9: struct(48, {
      0: 2n,
      8: add(Buffer.concat([processPage(bits), Buffer.alloc(4096, 0x90)])),
      16: 0x10000n,
      24: 4096n,
      32: 0x400000n,
      40: 4096n,
    }),
  };
  const directory = Object.entries(streams).map(([type, bytes]) =>
    struct(12, { 0: Number(type), 4: bytes.length, 8: add(bytes) }),
  );
  const header = struct(256, {
    0: Buffer.from("MDMP"),
    4: 0xa793,
    8: directory.length,
    12: 32,
    32: Buffer.concat(directory),
  });
  return Buffer.concat([header, ...parts]);
}
