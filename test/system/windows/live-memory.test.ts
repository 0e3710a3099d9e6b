import { expect } from "bun:test";
import { testWithWine, windowsBinary, windowsBunRun, windowsPath } from "../../support/wine";
import { hex, layoutProgram, PAGE, sharedServer, startLayout } from "./layout";

const server = sharedServer(["--toolsets", "all"]);
const [READ_ONLY, NO_ACCESS, GUARDED] = [0x2, 0x1, 0x104];
const addresses = ({ rows }) => rows.map(({ address }) => BigInt(address));

testWithWine("the space conforms, as tested by Bun for Windows", async () => {
  // This builds the DLL.
  windowsBinary();
  const args = [
    "--config=test/system/windows/bunfig.toml",
    "test",
    "--timeout=50000",
    "./test/system/windows/live-space.inside.ts",
  ];
  const { stderr, exitCode } = await windowsBunRun(args, { LAYOUT: windowsPath(layoutProgram()) });
  if (exitCode !== 0) console.error(stderr);
  expect(stderr).toMatch(/ 11 pass\s+0 fail/);
  expect(exitCode).toBe(0);
});

testWithWine("reads, chains and inspection", async () => {
  const { call } = await server();
  await using program = await startLayout();
  const { pid, at } = program;
  const read = (address, length) => call("mem_read", { pid, address: hex(address), length });
  expect(await read(at.pages + 2n * PAGE - 2n, 8)).toMatchObject({ hex: "6161", stop_reason: "unmapped" });
  const name = await call("mem_chain", { pid, address: "player", offsets: [16, 0], type: "cstring" });
  expect(name.value).toBe("Ada of Windows");
  const { rows } = await call("mem_inspect", { pid, address: name.steps[0].pointer, length: 24 });
  expect(rows[2]).toMatchObject({ string: "Ada of Windows", perms: "r--p" });
});

testWithWine("no read, search or write uses up a guard page", async () => {
  const { call, fail } = await server();
  await using program = await startLayout();
  const { pid, at } = program;
  const edge = hex(at.mixed + PAGE - 1n);
  expect(await call("mem_read", { pid, address: edge, length: 2 })).toMatchObject({
    hex: "6d",
    stop_reason: "unreadable",
  });
  expect(await fail("mem_read", { pid, address: hex(at.mixed + PAGE) })).toContain("guard page");
  expect(await fail("mem_write", { pid, address: edge, hex: "0000", force: true, allow_write: true })).toContain(
    "guard",
  );
  const scope = { pid, start: hex(at.mixed), end: hex(at.mixed + 5n * PAGE) };
  const yara = 'rule found { strings: $a = "in-mixed-pages" condition: $a }';
  for (const query of [{ text: "in-mixed-pages" }, { regex: "in-mi.ed-pages" }, { yara }]) {
    const found = await call("mem_search", { ...scope, ...query });
    expect(addresses(found)).toEqual([0n, 2n, 3n].map((page) => at.mixed + page * PAGE + 16n));
    expect(found.bytes_skipped).toBe(2 * 4096);
  }
  expect(await program.ask("protection 1")).toBe(GUARDED);
});

testWithWine("whole-process searches, and refining one", async () => {
  const { call, callAll } = await server();
  await using program = await startLayout();
  const { pid, at } = program;
  const wide = await call("mem_search", { pid, text: "WIDE-needle", encoding: "utf-16le", ignore_case: true });
  expect(wide.complete).toBe(true);
  expect(addresses(wide)).toContain(at.mixed + 64n);
  const patterns = await call("mem_search", { pid, patterns: ["b8 2a 00 ?? 00", "57b81400"], module: "layout" });
  expect(patterns.rows.map(({ symbol }) => symbol)).toContain("gold");
  const first = await callAll("mem_search", { pid, type: "i32", value: 1357911 });
  expect(addresses(first)).toContain(at.gold);
  await program.ask("spend");
  expect(addresses(await call("mem_refine", { search_id: first.search_id, test: "equals", value: 1357900 }))).toEqual([
    at.gold,
  ]);
});

testWithWine("mem_write changes data, and with force code, whose protection comes back", async () => {
  const { call, fail } = await server();
  await using program = await startLayout();
  const { pid, at } = program;
  const write = { pid, allow_write: true };
  expect((await call("mem_write", { ...write, address: "gold", type: "i32", value: 7 })).previous).toBe("57b81400");
  expect(await program.ask("gold")).toBe(7);

  const patch = { ...write, address: "answer", hex: "b809000000c3" };
  expect(await fail("mem_write", patch)).toMatch(/^denied: .* r-xp .*force/);
  expect(await program.ask("answer")).toBe(42);
  await call("mem_write", { ...patch, force: true });
  expect(await program.ask("answer")).toBe(9);
  expect((await call("maps", { pid, filter: "layout.exe" })).rows.map(({ perms }) => perms)).not.toContain("rwxp");

  const across = { ...write, address: hex(at.mixed + 4n * PAGE - 1n), hex: "0102", force: true };
  expect((await call("mem_write", across)).previous).toBe("6d6d");
  expect((await call("mem_write", across)).previous).toBe("0102");
  expect([await program.ask("protection 3"), await program.ask("protection 4")]).toEqual([READ_ONLY, NO_ACCESS]);
});

testWithWine("mem_write writes all or nothing, and minds shared memory", async () => {
  const { call, fail } = await server();
  await using program = await startLayout();
  const { pid, at } = program;
  const input = (address, force = false) => ({ pid, address: hex(address), hex: "0102", force, allow_write: true });
  for (const address of [at.pages + 2n * PAGE - 1n, at.mixed + 3n * PAGE - 1n]) {
    expect(await fail("mem_write", input(address))).toContain("nothing was written");
    expect((await call("mem_read", { pid, address: hex(address), length: 1 })).hex).not.toBe("01");
  }
  expect(await fail("mem_write", input(at.reserved, true))).toContain("not committed");
  expect(await fail("mem_write", input(2n ** 64n - 1n, true))).toContain("Nothing is mapped");
  expect(await fail("mem_write", input(at.ownFile, true))).toContain("not even force");
  expect((await call("mem_write", input(at.shared))).warnings.join()).toContain("This memory is shared");
  expect((await call("mem_write", input(at.ownCopy))).warnings).toBeUndefined();
  expect((await call("mem_read", { pid, address: hex(at.ownFile), length: 2 })).hex).toBe("4d5a");
});

testWithWine("a script's many small reads are right, and stop at a guard page", async () => {
  const { call } = await server();
  await using program = await startLayout();
  const { pid, at } = program;
  const script = `
    local sum = 0
    for address = ${at.mixed + 128n}, ${at.mixed + PAGE - 1n} do sum = sum + read_u8(address) end
    local _, failure = pcall(read_u16, ${at.mixed + PAGE - 1n})
    return sum, failure.code`;
  expect((await call("lua", { pid, script })).result).toEqual([(4096 - 128) * 0x6d, "unmapped"]);
  expect(await program.ask("protection 1")).toBe(GUARDED);
});

testWithWine("hundreds of calls, good and bad, leave no handle open", async () => {
  const { call, raw } = await server();
  await using program = await startLayout();
  const { pid, at } = program;
  const own = await call("memory_get_status");
  const gold = hex(at.gold);
  const calls = [
    ...["processes", "process_info", "maps", "modules"].map((tool) => [tool, {}]),
    ...[gold, "0", hex(at.mixed + PAGE)].flatMap((address) => [
      ["mem_read", { address }],
      ["mem_write", { address, hex: "01", allow_write: true }],
    ]),
    ["mem_search", { text: "aaab", start: hex(at.pages), end: hex(at.pages + PAGE) }],
    ["maps", { pid: Number(at.tid) }],
  ];
  async function handlesAfter(rounds) {
    for (let round = 0; round < rounds; round++) for (const [tool, input] of calls) await raw(tool, { pid, ...input });
    return program.ask(`handles ${own.pid}`);
  }
  const before = await handlesAfter(3);
  expect(before).toBeGreaterThan(10);
  // One leak in any call would add 30. The runtime opens and closes a few of its own.
  expect((await handlesAfter(30)) - before).toBeLessThan(15);
});
