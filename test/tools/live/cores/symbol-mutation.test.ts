// Damaged Breakpad and Crashpad dumps, symbol files, PDBs and programs. MUTATIONS=1000 runs a longer campaign.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import * as fc from "fast-check";
import { testWith } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { shared, testWithShared } from "../../../support/shared";
import { buildMinidump, x86Crash } from "./minidump-builder";
import { saved } from "./support";

const RUNS = Number(process.env.MUTATIONS ?? 10);
const MOST_RESIDENT_KIB = 600 * 1024;
const BINARY = ["00000000", "01000000", "ffffffff", "ffffff7f", "00000080", "ffffffffffffffff"].map((hex) =>
  Buffer.from(hex, "hex"),
);
const TEXT = ["\n", " ", "ffffffffffffffffff", "-1", " 0 / ", " ^ ", " = ", "\nINLINE 4294967294 1 1 1 0 ffff\n"].map(
  (text) => Buffer.from(text),
);

let server = null;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

/** Overwrites bytes near `spots` in the file that `target[key]` names. */
async function survives(target, key, patches, spots) {
  const original = readFileSync(target[key]);
  const place = fc.tuple(fc.constantFrom(...spots(original)), fc.nat(patches === TEXT ? 120 : 400));
  const edits = fc.array(fc.tuple(place, fc.constantFrom(...patches)), { minLength: 1, maxLength: 6 });
  const length = fc.oneof({ weight: 5, arbitrary: fc.constant(original.length) }, fc.nat(original.length));
  const plans = await fc.sample(fc.tuple(edits, length), { seed: 15, numRuns: RUNS, unbiased: true });
  const path = saved("");
  const calls = { crash_report: {}, process_info: {}, maps: {}, modules: {}, disassemble: { address: "main" } };
  let answered = 0;
  for (const [run, [changes, kept]] of plans.entries()) {
    const bytes = Buffer.from(original);
    for (const [[spot, by], patch] of changes) patch.copy(bytes, Math.min(spot + by, bytes.length) & ~3);
    writeFileSync(path, bytes.subarray(0, kept));
    for (const [tool, input] of Object.entries(calls)) {
      const reply = await server.raw(tool, { ...target, [key]: path, ...input }, { timeout: 40_000 });
      if (reply.isError) expect(reply.content[0].text, `${tool} in run ${run}`).not.toMatch(/^(internal|timeout)/);
      else answered++;
    }
  }
  expect(answered).toBeGreaterThan(RUNS);
  const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))[1];
  expect(Number(peak)).toBeLessThan(MOST_RESIDENT_KIB);
}

const streams = (bytes) => [
  0,
  ...Array.from({ length: bytes.readUInt32LE(8) }, (_, at) => bytes.readUInt32LE(bytes.readUInt32LE(12) + 12 * at + 8)),
];
const every = (step) => (bytes) => Array.from({ length: bytes.length / step }, (_, at) => at * step);

for (const [name, records] of [
  ["linux-breakpad", ["PUBLIC 1c70", "STACK CFI INIT 1c70"]],
  ["macos-breakpad", ["FUNC dba0"]],
  ["windows-x86", ["FUNC 2910", "STACK WIN 4 2910", "STACK WIN 4 2c9e"]],
]) {
  testWithShared("dumps")(`mutations of ${name} and its symbols`, async () => {
    const target = { core_path: shared(`dumps/${name}/mini.dmp`), exe_path: shared(`dumps/${name}/crash.sym`) };
    await survives(target, "core_path", BINARY, streams);
    await survives(target, "exe_path", TEXT, (bytes) => records.map((record) => bytes.indexOf(record)));
  });
}

test("mutations of annotations and unloaded modules", async () => {
  const module = { base: 0x400000, size: 0x9000, path: "shop" };
  const threads = [{ tid: 1, registers: { rip: 0x401000, rsp: 0x500000 } }];
  const dump = buildMinidump({ system: "linux", threads, modules: [], unloaded: [module], annotations: { a: "b" } });
  await survives({ core_path: saved(dump) }, "core_path", BINARY, (bytes) => [bytes.length - 400]);
});

testWith("clang", "lld-link")("mutations of a PDB and of its program", async () => {
  const { dump, program, pdb } = await x86Crash();
  const core_path = saved(dump);
  await survives({ core_path, exe_path: pdb }, "exe_path", BINARY, every(4096));
  await survives({ core_path, exe_path: program }, "exe_path", BINARY, every(256));
});
