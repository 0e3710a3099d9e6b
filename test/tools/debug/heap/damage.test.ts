// Damaged heaps, and heaps that are caught at work.
import { afterAll, expect, test } from "bun:test";
import { fixture, startProcess } from "../../../support/fixtures";
import { startServer } from "../../../support/server";

const server = await startServer();
afterAll(() => server.close());
const heap = (input) => server.callAll("heap", input);
const abuse = () => fixture("heap/abuse.c", ["-w"]);

for (const [mode, words, blames] of [
  ["overrun_large", "impossible size 0x4141414141414141", "first"],
  ["off_by_one_large", "says that a free block", "first"],
  ["top", "top chunk", "second"],
  ["stale_write", "bad link 0x4242424242424242", "first"],
  ["stale_write_large", "bad link 0x4242424242424242", "first"],
]) {
  test(`damage is found, with the block before: ${mode}`, async () => {
    await using program = startProcess([abuse(), mode, "wait"]);
    const [first, second] = (await program.readLine()).split(" ");
    const { rows } = await heap({ pid: program.pid, view: "damage" });
    expect(rows).toMatchObject([{ label: expect.stringContaining(words), block_before: { first, second }[blames] }]);
    expect(await heap({ pid: program.pid, view: "leaks" })).toMatchObject({ complete: false, rows: [] });
  });
}

for (const [mode, words] of [
  ["overrun_large", /impossible size.*overrun of the 2008-byte block/],
  ["top", /top chunk.*overrun of the 40-byte block/],
  ["twice", /the freed 40-byte block/],
  ["twice_large", /the freed 2008-byte block/],
  ["stale_read", /the freed 40-byte block.*use after free/],
]) {
  test(`crash_report tells what the heap shows: ${mode}`, async () => {
    const { pid } = await server.call("run", { command: abuse(), args: [mode], stop_at_entry: true });
    await server.call("resume", { pid });
    expect((await server.call("crash_report", { pid })).explanation).toMatch(words);
  });
}

test("seeded damage to headers and links never gives a false leak", async () => {
  await using program = startProcess([abuse(), "mixed"]);
  const [low, high] = (await program.readLine()).split(" ").map(BigInt);
  const { pid } = program;
  const read = async (address, count) =>
    (await server.call("mem_read", { pid, address: `0x${address.toString(16)}`, type: "u64", count })).values.map(
      BigInt,
    );
  const write = (address, value) =>
    server.call("mem_write", {
      pid,
      address: `0x${address.toString(16)}`,
      type: "u64",
      value: String(value),
      allow_write: true,
    });
  expect(await heap({ pid, view: "leaks" })).toMatchObject({ complete: true, rows: [] });
  const kept = (await server.call("mem_read", { pid, address: "blocks", type: "pointer", count: 1000 })).values
    .map(BigInt)
    .filter(Boolean);
  let [seed, noticed] = [1n, 0];
  function random() {
    seed = BigInt.asUintN(64, seed * 6364136223846793005n + 1442695040888963407n);
    return seed >> 16n;
  }
  for (let round = 0; round < 40; round++) {
    const block = kept[Number(random() % BigInt(kept.length))];
    const [size] = await read(block - 8n, 1);
    // This header, or the header or links of the next chunk, which is free half the time.
    const address = [block - 8n, ...[-8n, 0n, 8n].map((at) => block + (size & -8n) + at)][round % 4];
    const [old] = await read(address, 1);
    await write(
      address,
      [random(), 0n, old ^ (1n << (random() % 12n)), low + ((random() % (high - low)) & -16n), old + 16n][round % 5],
    );
    const { rows, complete } = await heap({ pid, view: "leaks" });
    expect({ round, rows }).toEqual({ round, rows: [] });
    if (!complete) noticed++;
    await write(address, old);
  }
  expect(noticed).toBeGreaterThan(20);
});

for (const mode of ["busy", "busy_threads"]) {
  test(`a heap that is caught at work gives no false leak: ${mode}`, async () => {
    await using program = startProcess([fixture("heap/abuse.c", ["-w", "-O2"]), mode]);
    await program.readLine();
    const { pid } = program;
    expect((await heap({ pid, view: "leaks" })).rows).toEqual([]);
    const warnings = [];
    // Where a stop lands is chance, so it goes on until one has been inside malloc.
    for (let round = 0; round < (warnings.join().includes("inside malloc") ? 15 : 200); round++) {
      await server.call("attach", { pid });
      const leaks = await heap({ pid, view: "leaks" });
      expect(leaks.rows).toEqual([]);
      warnings.push(...(leaks.warnings ?? []));
      await server.call("detach", { pid });
      await Bun.sleep(5);
    }
    expect(warnings.join()).toContain("inside malloc");
  });
}
