import { describe, expect, test } from "bun:test";
import { readdirSync, realpathSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { chunkChecksum } from "../../../../runtime/formats/machine/lime";
import { ToolError } from "../../../../runtime/support/errors";
import { openImage } from "../../../../runtime/targets/image/open";
import { describeAddressSpace } from "../../../support/conformance";
import { scratchFolder } from "../../../support/folders";
import {
  avml,
  crashDump,
  elf,
  lime,
  noise,
  open,
  PAGE,
  RANGES,
  saved,
  vmem,
  vmsn,
} from "../../../support/image-containers";
import { linuxImage } from "../../../support/images";
import { testWithShared } from "../../../support/shared";

const savedVmware = (state, memory = vmem()) => saved(memory, "a.vmem", dirname(saved(state, "a.vmsn")));

const CONTAINERS = [
  ["LiME", "lime", lime()],
  ["AVML", "avml", avml()],
  ["ELF", "elf", elf()],
  ["a full crash dump", "crashdump", crashDump()],
  ["a 32-bit crash dump", "crashdump", crashDump(RANGES, { wordSize: 4 })],
  ["a bitmap crash dump", "crashdump", crashDump(RANGES, { type: 5 })],
  ["VMware", "vmware", vmsn(), savedVmware],
];

function conforms(name, path, { start, bytes }) {
  describeAddressSpace(name, () => {
    const image = open(path());
    const known = { address: BigInt(start), bytes: new Uint8Array(bytes) };
    return { space: image.physical, known, close: () => image[Symbol.dispose]() };
  });
}

function expectRanges(image, ranges = RANGES) {
  const read = ({ start, end }) => [Number(start), Bun.hash(image.physical.read(start, Number(end - start)).bytes)];
  expect(image.physical.regions().map(read)).toEqual(ranges.map(({ start, bytes }) => [start, Bun.hash(bytes)]));
}

conforms("raw", () => saved(noise(5 * PAGE)), { start: 0, bytes: noise(5 * PAGE) });

describe.each(CONTAINERS.map(([name, format, bytes, save = saved]) => [name, format, bytes, save]))(
  "%s",
  (name, format, bytes, save) => {
    conforms(name, () => save(bytes), RANGES[1]);

    test("is known by content, and gives every range at its physical address", () => {
      using image = open(save(bytes));
      expect(image).toMatchObject({ format, gaps: [], warnings: [] });
      expectRanges(image);
    });

    test("cut in its data, keeps the rest and gives both sizes", () => {
      const whole = format === "vmware" ? vmem() : bytes;
      const cut = whole.subarray(0, -PAGE);
      using image = open(format === "vmware" ? savedVmware(bytes, cut) : saved(cut));
      const declared = whole.length - (format === "avml" ? 8 : 0);
      expect(image.gaps).toEqual([expect.stringContaining(`${cut.length} bytes, but declares at least ${declared}`)]);
      expect(image.physical.read(0x100000n, RANGES[1].bytes.length).fault).toBeUndefined();
      expect(image.physical.read(2n ** 32n, 2 * PAGE).fault.reason).toBe("not_captured");
    });

    test("cut in its header, is truncated and named", () => {
      expect(() => open(save(bytes.subarray(0, 20)))).toThrow(
        /^truncated: .*\((LiME|AVML|ELF|Windows|VMware).*holds 20 bytes.*\d+/,
      );
    });

    test("with damaged headers, opens or is refused, and reads end", () => {
      const places = [0, 0x80, 0xf80, 0x2000, 3 * PAGE, bytes.length - 300].filter(
        (at) => at >= 0 && at < bytes.length,
      );
      const edit = fc.tuple(
        fc.constantFrom(...places),
        fc.nat(299),
        fc.constantFrom(0, 1, 0x7f, 0x80, 0xff),
        fc.integer({ min: 1, max: 8 }),
      );
      const path = save(bytes);
      const survives = (edits) => {
        const copy = Buffer.from(bytes);
        for (const [place, by, value, count] of edits) copy.subarray(place + by, place + by + count).fill(value);
        writeFileSync(path.replace(".vmem", ".vmsn"), copy);
        try {
          using image = open(path);
          for (const { start, end } of image.physical?.regions().slice(0, 20) ?? []) {
            for (const address of [start, end - 1n])
              expect(image.physical.read(address, PAGE).bytes.length).toBeLessThanOrEqual(PAGE);
            expect([...image.physical.extents(start, end)].length).toBeLessThan(100);
          }
        } catch (error) {
          if (!(error instanceof ToolError)) throw error;
          expect(error.what).toContain(dirname(path));
        }
      };
      fc.assert(fc.property(fc.array(edit, { minLength: 1, maxLength: 4 }), survives), { seed: 4, numRuns: 300 });
    });
  },
);

testWithShared("linux-images/6.1")("QEMU's ELF core is a machine, not a process", () => {
  using image = open(linuxImage());
  expect(image.physical.regions().map(({ start, end }) => [start, end])).toEqual([
    [0n, 0x10000000n],
    [0xfffc0000n, 2n ** 32n],
  ]);
});

test("a vmcore's second copy of the kernel's text hides nothing", () => {
  const [, ram] = RANGES;
  using image = open(saved(elf([{ start: ram.start + PAGE, bytes: ram.bytes.subarray(PAGE, 2 * PAGE) }, ...RANGES])));
  expectRanges(image);
});

test("an AVML chunk that fails its checksum is a fault, and its neighbours are read", () => {
  // The CRC-32C of these digits is 0xe3069283.
  expect(chunkChecksum(Buffer.from("123456789"))).toBe(0xc78ab0e5);
  const bytes = avml();
  bytes[bytes.indexOf("packs well")] ^= 1;
  using image = open(saved(bytes));
  expect(image.physical.read(0x100000n, 8).fault).toMatchObject({ address: 0x100000n, reason: "not_captured" });
  expect(image.physical.read(0x110000n, 8).bytes.toHex()).toBe(noise(8, 2).toHex());
});

const padded = (magic) => Buffer.concat([Buffer.from(magic, "latin1"), Buffer.alloc(2 * PAGE)]);

test.each([
  ["bzip2", padded("BZh9"), /bzip2 -dc/],
  ["zip", padded("PK\x03\x04"), /zip.*unzip FILE/],
  ["an empty file", Buffer.alloc(0), /^truncated: .*\(empty\) holds 0 bytes.*4096/],
  ["a hibernation file", padded("HIBR"), /hibernation file.*Hibr2Bin/],
  ["a minidump", padded("MDMP"), /minidump of one process.*core_path/],
  ["a process core", elf(RANGES, "CORE", 6), /\(ELF\).*core of one process.*core_path/],
  ["kdump", padded("KDUMP   "), /^malformed: .*\(kdump\).*header is damaged/],
  ["a small crash dump", crashDump(RANGES, { type: 4 }), /crash dump.*type 4.*WinDbg/],
  ["a VMware snapshot", vmsn(), /VMware snapshot.*\.vmem/],
  ["a Windows program", padded("MZ"), /Windows executable/],
])("%s named x.raw says what it is and what to do", (_, bytes, message) => {
  expect(() => open(saved(bytes))).toThrow(message);
});

test("a program, a folder and a forbidden file are refused, and no descriptor stays open", () => {
  const descriptors = readdirSync("/proc/self/fd").length;
  expect(() => open("/bin/sh")).toThrow(/\(ELF\).*executable/);
  expect(() => open(scratchFolder())).toThrow(/a folder/);
  expect(() => openImage(savedVmware(vmsn()), (path) => realpathSync(path).endsWith(".vmem"))).toThrow(
    /^denied: .*a\.vmsn/,
  );
  open(saved(lime()))[Symbol.dispose]();
  expect(readdirSync("/proc/self/fd").length).toBeLessThanOrEqual(descriptors);
});

test("a .vmem without its .vmsn warns, and adding it changes the fingerprint", () => {
  const path = saved(vmem(), "a.vmem");
  using alone = open(path);
  expect(alone.warnings).toEqual([expect.stringContaining("a.vmsn")]);
  saved(vmsn(), "a.vmsn", dirname(path));
  using paired = open(path);
  expect(paired.warnings).toEqual([]);
  expect(paired.fingerprint).not.toBe(alone.fingerprint);
});

test("the fingerprint is the same through a link, and changes with one byte though size and mtime stay", async () => {
  const bytes = noise(256 * PAGE);
  const path = saved(bytes);
  utimesSync(path, 1000, 1000);
  symlinkSync(path, join(dirname(path), "link"));
  using before = open(path);
  using linked = open(join(dirname(path), "link"));
  expect(linked).toMatchObject({ path: before.path, fingerprint: before.fingerprint });
  // File times move in ticks of up to 10 ms.
  await Bun.sleep(20);
  bytes[5 * PAGE] ^= 1;
  writeFileSync(path, bytes);
  utimesSync(path, 1000, 1000);
  using after = open(path);
  expect(statSync(path).mtimeMs).toBe(1_000_000);
  expect(after.fingerprint).not.toBe(before.fingerprint);
});
