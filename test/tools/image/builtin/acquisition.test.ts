// Images as acquisition tools write them, which is seldom as their formats are described.
import { afterAll, expect } from "bun:test";
import { appendFileSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { findKernelImage } from "../../../../runtime/kernel/open-kernel";
import { CHOSEN_CAPTURES, capture } from "../../../support/captures";
import { engineEnv, testWithEngines as test } from "../../../support/engines";
import { avml, fakeCall, lime, noise, open, PAGE, saved } from "../../../support/image-containers";
import { linuxImage, linuxTruth } from "../../../support/images";
import { startServer } from "../../../support/server";
import { TRUTH_CHECKS } from "./truth-checks";

const MIB = 1 << 20;
const BLOCK_BYTES = 16 * MIB;
const ZEROES = Buffer.alloc(BLOCK_BYTES);
/** System RAM in /proc/iomem, on QEMU's PC with 256 MiB. */
const RAM = [
  [PAGE, 0x9fc00],
  [MIB, 0xffe0000],
];
/** Where AVML stops in a range, by the source that it reads. */
const AVML_ENDS = { "/proc/kcore": (end) => end - 1, "/dev/crash": (end) => end - 1 - ((end - 1) % PAGE) };

const server = await startServer(["--toolsets", "image,triage,live"], { env: engineEnv() });
afterAll(() => server.close());

/** A file of the pieces that `encode` makes of each range. Hold it with `using`. */
function written(ranges, encode, source = linuxImage()) {
  using image = open(source);
  const path = saved("", "memory.bin");
  for (const [start, end] of ranges) {
    const { bytes } = image.physical.read(BigInt(start), end - start);
    appendFileSync(path, encode({ start, bytes: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length) }));
  }
  return { path, [Symbol.dispose]: () => rmSync(dirname(path), { recursive: true }) };
}

function byAvml(ram, stop, container, source = linuxImage()) {
  const blocks = ram.flatMap(([start, end]) =>
    Array.from({ length: Math.ceil((stop(end) - start) / BLOCK_BYTES) }, (_, index) => [
      start + index * BLOCK_BYTES,
      Math.min(start + (index + 1) * BLOCK_BYTES, stop(end)),
    ]),
  );
  const encode = (block) => (block.bytes.equals(ZEROES.subarray(0, block.bytes.length)) ? "" : container([block]));
  return written(blocks, encode, source);
}

const byLime = () => written(RAM, (range) => lime([range]));

async function expectTruth(image_path, truth = linuxTruth()) {
  async function ask(tool, input = {}) {
    const reply = await server.callAll(tool, { image_path, ...input });
    expect(reply.complete === false ? reply.warnings : "complete").toBe("complete");
    return reply;
  }
  const rows = async (plugin) => (await ask("memory_run_plugin", { plugin, engine: "builtin", limit: 1000 })).rows;
  for (const fact of ["processes, in every container", "sockets", "triage flags exactly the planted processes"])
    await TRUTH_CHECKS[fact]({ truth, ask, rows, containers: [image_path] });
}

async function expectVolatilityToAgree(image_path) {
  const pids = async (engine) => {
    const { rows, complete } = await server.callAll("memory_run_plugin", { image_path, plugin: "pslist", engine });
    return { complete, pids: rows.map(({ pid }) => pid) };
  };
  expect(await pids("vol3")).toEqual(await pids("builtin"));
}

/** RAM with one more range, which ends with the table through which the kernel reaches all physical memory. */
async function ramEndingInTable() {
  using image = open(linuxImage());
  const { physical, root, directMap } = await findKernelImage(image, fakeCall());
  const entry = physical.read(root + 8n * ((directMap.start >> 39n) & 511n), 8).bytes;
  const end = Number(Buffer.from(entry).readBigUInt64LE() & 0xf_ffff_ffff_f000n) + PAGE;
  return [RAM[0], [MIB, end], [end, RAM[1][1]]];
}

for (const [source, stop] of Object.entries(AVML_ENDS)) {
  test(`AVML from ${source} cuts a page table, and both engines still read everything`, async () => {
    using image = byAvml(await ramEndingInTable(), stop, lime);
    await expectTruth(image.path);
    await expectVolatilityToAgree(image.path);
  });

  if (CHOSEN_CAPTURES.includes("busy"))
    test(`AVML from ${source} of a busy machine with 1 GiB pages`, async () => {
      const { elf, truth } = capture("busy");
      const ram = truth.kernel.ram.map(({ start, last }) => [Number(start), Number(last) + 1]);
      using image = byAvml(ram, stop, lime, elf);
      await expectTruth(image.path, truth);
    }, 900_000);
}

test("avml --compress is triaged, and Volatility reads it, with a block that does not shrink", async () => {
  using image = byAvml(RAM, AVML_ENDS["/proc/kcore"], avml);
  appendFileSync(image.path, avml([{ start: 2 ** 32, bytes: noise(MIB) }]));
  await expectTruth(image.path);
  await expectVolatilityToAgree(image.path);
});

test("the blocks of zeroes that AVML leaves out are read as zeroes", async () => {
  const block = (index) => ({ start: MIB + index * BLOCK_BYTES, bytes: Buffer.alloc(BLOCK_BYTES, 1) });
  const image_path = saved(lime([block(0), block(2)]));
  const read = await server.call("mem_read", { image_path, address: MIB + BLOCK_BYTES - 1, type: "u8", count: 3 });
  expect(read.values).toEqual([1, 0, 0]);
});

for (const [name, rest] of Object.entries({ zeroes: Buffer.alloc(MIB), "old contents": noise(MIB) }))
  test(`LiME on a disk, where ${name} follow it, reads as it does alone`, async () => {
    using image = byLime();
    appendFileSync(image.path, rest);
    await expectTruth(image.path);
    await expectVolatilityToAgree(image.path);
  });

test("a LiME header that is damaged is still called so", async () => {
  const ranges = [MIB, 4 * MIB].map((start) => ({ start, bytes: noise(PAGE) }));
  const bytes = lime(ranges).fill(0, 32 + PAGE, 36 + PAGE);
  const found = await server.call("mem_search", { image_path: saved(bytes), text: "absent" });
  expect(found).toMatchObject({
    complete: false,
    warnings: expect.arrayContaining([expect.stringMatching(/damaged/)]),
  });
});

test("a raw image that was cut short is partial", async () => {
  using image = written([[0, RAM[1][1]]], ({ bytes }) => bytes);
  truncateSync(image.path, 250 * MIB);
  const { complete, warnings } = await server.call("memory_run_plugin", { image_path: image.path, plugin: "lsmod" });
  expect(complete).toBe(false);
  expect(warnings.join()).toContain("cut short: it ends at 0xfa00000");
});

test("LiME's format=raw is refused for its missing padding, with a command that restores it", async () => {
  for (const end of [RAM[1][1], 256 * MIB]) {
    using image = written([RAM[0], [MIB, end]], ({ bytes }) => bytes);
    const refusal = await server.fail("memory_run_plugin", { image_path: image.path, plugin: "pslist" });
    expect(refusal).toContain("padding between the ranges of RAM is missing");
    expect(refusal).not.toMatch(/dwarf2json|damaged|Linux version/);
    const command = /for part in .* done/.exec(refusal)[0].replace("FILE", image.path);
    expect(Bun.spawnSync(["sh", "-c", command], { cwd: dirname(image.path) }).success).toBe(true);
    await expectTruth(join(dirname(image.path), "padded.raw"));
  }
});

/** The 6.1 image with a name in its BTF replaced. A longer one takes its room from the name that follows. */
function withRenamedMember(from, to) {
  const bytes = readFileSync(linuxImage());
  const name = `\0${from}\0`;
  for (let at = bytes.indexOf(name); at >= 0; at = bytes.indexOf(name, at + 1)) bytes.write(`${to}\0`, at + 1);
  const path = saved(bytes);
  return { path, [Symbol.dispose]: () => rmSync(path) };
}

test("start_boottime under its name before Linux 5.5 gives the same processes", async () => {
  using image = withRenamedMember("start_boottime", "real_start_time");
  const pslist = (image_path) => server.callAll("memory_run_plugin", { image_path, plugin: "pslist" });
  const { rows } = await pslist(linuxImage());
  expect(await pslist(image.path)).toMatchObject({ engine: "builtin", complete: true, rows });
});

test("a member under an unknown name is told of beforehand", async () => {
  using image = withRenamedMember("start_boottime", "start_sometime");
  const { engines } = await server.call("memory_analyze_image", { image_path: image.path });
  expect(engines.find(({ name }) => name === "builtin")).toMatchObject({
    usable: false,
    reason: expect.stringContaining("start_boottime"),
  });
  using other = withRenamedMember("skc_dport", "skc_xport");
  const { warnings } = await server.call("memory_analyze_image", { image_path: other.path });
  expect(warnings).toContainEqual(expect.stringMatching(/cannot run netscan.*skc_dport/));
});
