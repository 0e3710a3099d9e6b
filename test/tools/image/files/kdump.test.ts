// The kdump-compressed format. Its sound files come from makedumpfile, but for the compressions that Debian's lacks.
import { afterAll, describe, expect, test } from "bun:test";
import { copyFileSync, statSync, truncateSync } from "node:fs";
import * as fc from "fast-check";
import { indexFlattened, unflattened } from "../../../../runtime/formats/machine/flattened";
import { unpackLzo } from "../../../../runtime/formats/machine/lzo";
import { PHYSICAL_END } from "../../../../runtime/formats/machine/physical-layout";
import { ToolError } from "../../../../runtime/support/errors";
import { engineEnv, missingEngines } from "../../../support/engines";
import { scratchFolder } from "../../../support/folders";
import { open, PAGE, RANGES, saved } from "../../../support/image-containers";
import { linuxImage, linuxTruth } from "../../../support/images";
import { COMPRESSIONS, flattened, kdump, lzoPages, makedumpfile, vmcore } from "../../../support/kdump";
import { testIf } from "../../../support/needs";
import { startServer } from "../../../support/server";

const SEEDED = { seed: 1, numRuns: 200 };

/** Holds every byte that an image gives to those of `read`, and counts the pages of each kind. */
function pagesAgreeingWith(image, read) {
  const pages = { bytes: 0, zeroes: 0, missing: 0 };
  for (const extent of image.physical.extents(0n, PHYSICAL_END)) {
    const isPlain = extent.kind === "file";
    pages[isPlain ? "bytes" : extent.kind] += extent.length / PAGE;
    if (extent.kind === "missing") continue;
    const { bytes = Buffer.alloc(extent.length) } = isPlain
      ? image.physical.read(extent.address, extent.length)
      : extent;
    if (Buffer.compare(bytes, read(extent.address, extent.length))) throw new Error(`Wrong at ${extent.address}`);
  }
  return pages;
}

function inRanges(address, length) {
  const { start, bytes } = RANGES.findLast((range) => range.start <= address);
  return bytes.subarray(Number(address) - start).subarray(0, length);
}

const inHalves = (bytes) => {
  const half = bytes.length >> 1;
  return flattened([
    [0, bytes.subarray(0, PAGE)],
    [half, bytes.subarray(half)],
    [PAGE, bytes.subarray(PAGE, half)],
  ]);
};

describe("written by hand", () => {
  for (const [name, compression] of Object.entries(COMPRESSIONS))
    test(`${name} is read, also flattened, across pages and up to a hole`, () => {
      for (const bytes of [kdump(compression), inHalves(kdump(compression))]) {
        using image = open(saved(bytes));
        expect(image).toMatchObject({ format: "kdump", gaps: [], omitted: undefined });
        expect(pagesAgreeingWith(image, inRanges)).toEqual({ bytes: 40, zeroes: 0, missing: 0 });
        const { start, bytes: whole } = RANGES[1];
        const read = image.physical.read(BigInt(start + 5), whole.length);
        expect(Buffer.compare(read.bytes, whole.subarray(5))).toBe(0);
        expect(read.fault).toEqual({ address: BigInt(start + whole.length), reason: "unmapped" });
      }
    });

  test("a page that was left out ends a read, and is never zeroes", () => {
    using image = open(saved(kdump(COMPRESSIONS.zlib, RANGES, (page) => page % 3 !== 2)));
    expect(pagesAgreeingWith(image, inRanges)).toEqual({ bytes: 26, zeroes: 0, missing: 14 });
    const { bytes, fault } = image.physical.read(BigInt(2 * PAGE - 8), 16);
    expect(bytes.length).toBe(8);
    const detail = "dump level 9 leaves out process memory";
    expect(fault).toEqual({ address: BigInt(2 * PAGE), reason: "not_captured", detail });
  });

  test("work that reads such a page is told, and work beside it is not", async () => {
    using image = open(saved(kdump(COMPRESSIONS.zlib, RANGES, (page) => page !== 2)));
    const missesOf = async (page) => {
      const misses = [];
      await image.watchMisses(
        (why) => misses.push(why),
        async () => {
          await Bun.sleep(1);
          image.physical.read(BigInt(page * PAGE), 8);
        },
      );
      return misses;
    };
    expect(await Promise.all([1, 2, 3].map(missesOf))).toEqual([[], ["dump level 9 leaves out process memory"], []]);
  });

  test("a page that unpacks to more than a page is damaged", () => {
    for (const { flag, pack } of Object.values(COMPRESSIONS)) {
      using image = open(saved(kdump({ flag, pack: () => pack(Buffer.alloc(16 * PAGE)) })));
      expect(pagesAgreeingWith(image, inRanges).missing).toBe(40);
    }
  });

  test("of pieces that overlap, the last counts, and what none gives is not read", () => {
    const piece = fc.tuple(fc.nat(60), fc.uint8Array({ minLength: 1, maxLength: 20 }));
    const property = fc.property(fc.array(piece, { minLength: 1 }), fc.nat(80), (pieces, from) => {
      const model = [];
      for (const [offset, bytes] of pieces) for (const [index, byte] of bytes.entries()) model[offset + index] = byte;
      const expected = [];
      while (model[from + expected.length] !== undefined) expected.push(model[from + expected.length]);
      const file = flattened(pieces);
      const stored = (offset, length) => file.subarray(offset, offset + length);
      const source = unflattened(stored, indexFlattened(stored, file.length));
      expect([...source(from, 100)]).toEqual(expected);
    });
    fc.assert(property, SEEDED);
  });

  const small = RANGES.slice(0, 2);
  const samples = Object.values(COMPRESSIONS).map((compression) => kdump(compression, small));
  const folder = scratchFolder("damaged");

  /** Undefined if the file is refused. */
  function opened(bytes) {
    try {
      return open(saved(bytes, "x.raw", folder));
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
    }
  }

  test("a file cut anywhere is refused or partial, and what it gives is right", () => {
    const files = fc.constantFrom(...samples, ...samples.map(inHalves));
    const property = fc.property(files, fc.nat(), (whole, seed) => {
      using image = opened(whole.subarray(0, 16 + (seed % (whole.length - 16))));
      if (!image) return;
      expect(image.gaps).toEqual([expect.stringContaining("cut short")]);
      pagesAgreeingWith(image, inRanges);
    });
    fc.assert(property, SEEDED);
  });

  test("seeded damage to any structure is refused or read, and nothing else", () => {
    // The header, the sub-header or first piece, both bitmaps, the descriptors, and the first packed pages.
    const places = [8, 424, PAGE, PAGE + 64, 2 * PAGE, 3 * PAGE, 4 * PAGE, 7 * PAGE + 900];
    const change = fc.tuple(fc.constantFrom(...places), fc.nat(63), fc.constantFrom(0, 1, 0x7f, 0x80, 0xff));
    const files = fc.constantFrom(...samples, ...samples.map(inHalves));
    let read = 0;
    const property = fc.property(files, fc.array(change, { minLength: 1 }), (whole, changes) => {
      const bytes = Buffer.from(whole);
      for (const [place, within, value] of changes) bytes[place + within] = value;
      using image = opened(bytes);
      for (const { address, length, kind } of image?.physical.extents(0n, PHYSICAL_END) ?? []) {
        expect(image.physical.read(address, Math.min(length, PAGE)).fault !== undefined).toBe(kind === "missing");
        read++;
      }
    });
    fc.assert(property, SEEDED);
    expect(read).toBeGreaterThan(1000);
  });
});

describe("written by makedumpfile", () => {
  const test = testIf(!missingEngines && Bun.which("makedumpfile"), missingEngines ?? "makedumpfile");
  const made = new Map();
  const once = (key, make) => made.get(key) ?? made.set(key, make()).get(key);
  const dumps = (options) => once(options, () => makedumpfile(once("vmcore", vmcore), ...options.split(" ")));
  const [WHOLE, KERNEL_ONLY] = ["-l -d 1", "-c -F -d 31"];
  const call = async (tool, options, input) => {
    const server = await once("server", () => startServer([], { env: engineEnv() }));
    return server.callAll(tool, { image_path: options ? dumps(options)[0] : linuxImage(), ...input });
  };
  afterAll(async () => (await made.get("server"))?.close());

  function compared(path) {
    using original = open(linuxImage());
    using image = open(path);
    const pages = pagesAgreeingWith(image, (address, length) => original.physical.read(address, length).bytes);
    return { held: pages.bytes + pages.zeroes, missing: pages.missing, gaps: image.gaps };
  }

  test("LZO gives every byte of the original", () => {
    expect(compared(dumps(WHOLE)[0])).toEqual({ held: 65536, missing: 0, gaps: [] });
  });

  test("flattened zlib gives the pages that its level keeps, and the parts of a split dump share them", () => {
    const { held, missing, gaps } = compared(dumps(KERNEL_ONLY)[0]);
    expect({ all: held + missing, gaps }).toEqual({ all: 65536, gaps: [] });
    expect(missing).toBeGreaterThan(held);
    const parts = dumps("-l -d 31 --split --splitblock-size 1024").map(compared);
    expect(parts[0].held + parts[1].held).toBe(held);
    for (const part of parts) {
      expect(part.held).toBeGreaterThan(0);
      expect(part.gaps).toEqual([expect.stringContaining("makedumpfile --reassemble")]);
    }
  });

  test("a file that is cut, or that met makedumpfile's limit of size, is partial", () => {
    const cut = saved("");
    copyFileSync(dumps(KERNEL_ONLY)[0], cut);
    truncateSync(cut, statSync(cut).size >> 1);
    expect(compared(cut).gaps).toEqual([expect.stringContaining("cut short")]);
    const limited = `${cut}.limited`;
    Bun.spawnSync(["makedumpfile", "-l", "-d", "1", "-L", "8M", once("vmcore", vmcore), limited]);
    const { held, gaps } = compared(limited);
    expect(held).toBeGreaterThan(0);
    expect(gaps).toEqual([expect.stringContaining("never finished")]);
  });

  test("seeded damage to LZO gives an error or one page", () => {
    const pages = fc.constantFrom(...lzoPages(dumps(WHOLE)[0], 200));
    let refused = 0;
    const property = fc.property(pages, fc.nat(), fc.nat(255), (page, place, value) => {
      const bytes = Buffer.from(page);
      bytes[place % bytes.length] = value;
      try {
        return unpackLzo(bytes, PAGE).length === PAGE;
      } catch (error) {
        refused++;
        return error.message === "The LZO stream is damaged";
      }
    });
    fc.assert(property, { ...SEEDED, numRuns: 5000 });
    expect(refused).toBeGreaterThan(0);
  });

  test("with only the kernel's pages, answers are whole or name the dump level", async () => {
    for (const plugin of ["pslist", "lsof", "netscan", "lsmod", "dmesg"]) {
      const { rows } = await call("memory_run_plugin", undefined, { plugin });
      expect(await call("memory_run_plugin", KERNEL_ONLY, { plugin })).toMatchObject({ rows, complete: true });
    }
    const partial = { complete: false, warnings: expect.arrayContaining([expect.stringContaining("dump level 31")]) };
    for (const plugin of ["cmdline", "envars", "malfind"])
      expect(await call("memory_run_plugin", KERNEL_ONLY, { plugin })).toMatchObject(partial);
    const [{ text, pid, virtual }] = linuxTruth().markers;
    expect(await call("mem_search", KERNEL_ONLY, { text })).toMatchObject(partial);
    expect(await call("mem_search", KERNEL_ONLY, { text, pid })).toMatchObject({ rows: [], complete: false });
    await expect(call("mem_read", KERNEL_ONLY, { pid, address: virtual })).rejects.toThrow(/dump level 31/);
  });

  test("so are those from makedumpfile's ELF", async () => {
    const options = "-E -d 31";
    const { held, missing, gaps } = compared(dumps(options)[0]);
    expect({ all: held + missing, lacksSome: missing > 0, gaps }).toEqual({ all: 65536, lacksSome: true, gaps: [] });
    expect(await call("memory_run_plugin", options, { plugin: "pslist" })).toMatchObject({ complete: true });
    const searched = await call("mem_search", options, { text: linuxTruth().markers[0].text });
    expect(searched).toMatchObject({ complete: false, warnings: [expect.stringContaining("dump level")] });
  });

  test("flattened ELF gives what the plain one does, and is partial or refused if it is cut", async () => {
    const options = "-E -F -d 31";
    const [path] = dumps(options);
    expect(compared(path)).toEqual(compared(dumps("-E -d 31")[0]));
    const search = { text: "Linux version" };
    const { rows } = await call("mem_search", "-E -d 31", search);
    expect([rows.length > 0, (await call("mem_search", options, search)).rows]).toEqual([true, rows]);
    const cut = saved("");
    copyFileSync(path, cut);
    truncateSync(cut, statSync(cut).size - 100);
    expect(compared(cut).gaps).toEqual([expect.stringContaining("cut short")]);
    truncateSync(cut, statSync(cut).size >> 1);
    expect(() => compared(cut)).toThrow(/cut short.*list of segments/);
  });

  test("Volatility is given the image, and memoxide is not", async () => {
    const pids = ({ rows }) => rows.map(({ pid }) => pid);
    const expected = pids(await call("memory_run_plugin", undefined, { plugin: "pslist" }));
    const listed = await call("memory_run_plugin", KERNEL_ONLY, { plugin: "pslist", engine: "vol3" });
    expect(pids(listed)).toEqual(expected);
    expect(listed).toMatchObject({ complete: false, warnings: [expect.stringContaining("dump level 31")] });
    const byMemoxide = call("memory_run_plugin", WHOLE, { plugin: "pslist", engine: "rust", allow_fallback: false });
    await expect(byMemoxide).rejects.toThrow(/memoxide|rust/);
  });
});
