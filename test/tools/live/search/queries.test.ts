import { afterAll, beforeAll, expect, test } from "bun:test";
import { startServer } from "../../../support/server";
import { PAGE, startArena } from "./arena";

let server = null;
let arena = null;
beforeAll(async () => {
  server = await startServer();
  arena = startArena();
});
afterAll(async () => {
  await server.close();
  await arena[Symbol.asyncDispose]();
});

const search = (memory, query) => server.callAll("mem_search", { ...memory.scope, ...query });

test("a value is found in a whole process, named, and complete despite [vvar] and guard pages", async () => {
  await arena.map(PAGE);
  const result = await server.callAll("mem_search", { pid: arena.pid, type: "i32", value: "0x5ca1ab1e" });
  expect(result.rows).toContainEqual(expect.objectContaining({ module: "arena", symbol: "score", value: 0x5ca1ab1e }));
  expect(result.complete).toBe(true);
  expect(result.bytes_skipped).toBeGreaterThanOrEqual(3 * PAGE);
});

test("module, named region and perms confine a search", async () => {
  const count = async (scope) => (await server.call("mem_search", { pid: arena.pid, ...scope })).total;
  const score = { type: "i32", value: 0x5ca1ab1e };
  expect(await count({ ...score, module: "arena", perms: "rw" })).toBe(1);
  expect(await count({ ...score, module: "libc" })).toBe(0);
  expect(await count({ pattern: "7f454c46", module: "arena", perms: "r--", alignment: PAGE })).toBe(1);
  expect(await count({ pattern: "7f454c46", module: "arena", perms: "w" })).toBe(0);
  const { rows } = await server.call("mem_search", { pid: arena.pid, text: "/arena", module: "[stack]" });
  expect(rows[0].region).toBe("[stack]");
});

test("a section confines a search, and an unknown one lists the others", async () => {
  const score = { pid: arena.pid, type: "i32", value: 0x5ca1ab1e };
  expect((await server.call("mem_search", { ...score, section: ".data" })).rows).toMatchObject([{ symbol: "score" }]);
  expect((await server.call("mem_search", { ...score, section: ".bss" })).total).toBe(0);
  const banner = { pid: arena.pid, text: "GNU C Library", module: "libc" };
  expect((await server.call("mem_search", { ...banner, section: ".rodata" })).total).toBeGreaterThan(0);
  expect((await server.call("mem_search", { ...banner, section: ".text" })).total).toBe(0);
  expect(await server.fail("mem_search", { ...banner, section: ".tbss" })).toMatch(/sections are .*\.text.*\.bss/);
  expect(await server.fail("mem_search", { ...score, module: "vdso", section: ".text" })).toContain("are not known");
});

test("hex in any spelling, wildcards, and several patterns", async () => {
  const memory = await arena.map(PAGE);
  await memory.poke(5, Uint8Array.fromHex("deadbeef00de11be4f"));
  for (const pattern of ["DE AD be ef", "deadbeef", "0xde,0xad", "\\xde\\xad"])
    expect(memory.offsets(await search(memory, { pattern }))).toEqual([5]);
  for (const pattern of ["de ?? be ?f", "de ? b? ?F"])
    expect((await search(memory, { pattern })).rows.map((row) => row.hex)).toEqual(["deadbeef", "de11be4f"]);
  const several = await search(memory, { patterns: ["be 4?", "de ad"] });
  expect(memory.offsets(several)).toEqual([5, 12]);
  expect(several.rows.map((row) => row.pattern_index)).toEqual([1, 0]);
});

test("text in each encoding, with and without case", async () => {
  const memory = await arena.map(PAGE);
  await memory.poke(0, "Key[1] kEY[1] key{1] café");
  await memory.poke(101, Uint8Array.from(Buffer.from("Key[1]", "utf16le")));
  const texts = async (query) => (await search(memory, query)).rows.map((row) => row.text);
  expect(await texts({ text: "Key[1]", encoding: "ascii" })).toEqual(["Key[1]"]);
  expect(await texts({ text: "key[1]", ignore_case: true })).toEqual(["Key[1]", "kEY[1]"]);
  expect(await texts({ text: "KEY[1]", ignore_case: true, encoding: "utf-16le" })).toEqual(["Key[1]"]);
  expect(await texts({ text: "café" })).toEqual(["café"]);
  expect(await texts({ regex: "key\\[\\d", ignore_case: true })).toEqual(["Key[1", "kEY[1"]);
  expect((await search(memory, { regex: "caf\\xc3." })).rows).toMatchObject([{ hex: "636166c3a9", length: 5 }]);
});

test("values: alignment, 64 bits exactly, both zeroes and every NaN", async () => {
  const memory = await arena.map(PAGE);
  await memory.order("fill", 0, PAGE, "x");
  await memory.poke(8, BigUint64Array.of(0xffff800012345679n));
  await memory.poke(33, BigUint64Array.of(0xffff800012345679n));
  const wide = { type: "u64", value: "0xffff800012345679" };
  expect((await search(memory, wide)).rows).toMatchObject([{ value: "18446603336526616185" }]);
  expect(memory.offsets(await search(memory, { ...wide, alignment: 1 }))).toEqual([8, 33]);
  await memory.order("fill", 0, PAGE, "x");
  await memory.poke(0, Uint32Array.of(0, 0x80000000, 0x7fc00000, 0xff800001, 0x7f800000, 0x3dcccccd));
  const floats = async (value) => memory.offsets(await search(memory, { type: "f32", value }));
  expect(await Promise.all([0, "NaN", "Infinity", 0.1].map(floats))).toEqual([[0, 4], [8, 12], [16], [20]]);
});

test("a float matches to the digits given, unless exact is set", async () => {
  const memory = await arena.map(PAGE);
  await memory.order("fill", 0, PAGE, "x");
  await memory.poke(0, Float32Array.of(87.086667, 87.09, 87.084, 87.096, -87.086667, 87.4, 1e-45));
  await memory.poke(64, Float64Array.of(87.086667, 1.26e-7));
  const find = async (type, value, more) => memory.offsets(await search(memory, { type, value, ...more }));
  expect(await find("f32", 87.09)).toEqual([0, 4]);
  expect(await find("f32", "87.090")).toEqual([4]);
  expect(await find("f32", 87.09, { exact: true })).toEqual([4]);
  expect(await find("f32", -87.09)).toEqual([16]);
  expect(await find("f32", 87)).toEqual([0, 4, 8, 12, 20]);
  expect(await find("f32", 0)).toEqual([]);
  expect(await find("f64", 1.3e-7)).toEqual([72]);
  expect((await search(memory, { type: "f64", value: 87.09 })).rows).toMatchObject([{ value: 87.086667 }]);

  const { search_id } = await search(memory, { type: "f32", min: -100, max: 100 });
  const refine = async (more) => memory.offsets(await server.call("mem_refine", { search_id, ...more }));
  expect(await refine({ test: "equals", value: 87.09 })).toEqual([0, 4]);
  expect(await refine({ test: "equals", value: 87.09, exact: true })).toEqual([4]);
  expect(await refine({ test: "between", min: 87.095 })).toEqual([12, 20]);
  expect(await server.fail("mem_refine", { search_id, test: "between" })).toMatch(/^invalid_argument/);
  for (const bad of [{ min: 2, max: 1 }, { min: 1, value: 1 }, { max: "NaN" }, { type: "u8", max: 256 }])
    expect(await server.fail("mem_search", { ...memory.scope, type: "f32", ...bad })).toMatch(/^invalid_argument/);
});

test("YARA gives each string, a row for a rule without any, and takes a BOM and CRLF", async () => {
  const memory = await arena.map(PAGE);
  await memory.poke(10, "alpha beta");
  const yara = [
    '\uFEFFimport "console"',
    "// strings: in a comment",
    'rule bare { meta: note = "strings: condition:" condition: filesize == 4096 and console.log("noise") }',
    'private rule hidden { strings: $h = "alpha" condition: $h }',
    'rule both { strings: $b = /be"?ta/ $a = "alpha" $p = "pha" private condition: hidden and all of them }',
    'rule absent { strings: $a = "alpha" $g = "gamma" condition: $a and $g }',
  ].join("\r\n");
  const result = await search(memory, { yara });
  expect(result.complete).toBe(true);
  expect(memory.offsets(result)).toEqual([0, 10, 16]);
  expect(result.rows).toMatchObject([{ rule: "bare" }, { rule: "both", string: "$a" }, { string: "$b", text: "beta" }]);
});

test.each([{ pattern: "61" }, { patterns: ["61"] }, { type: "u8", value: 97 }, { regex: "a" }])(
  "%j stops at max_matches only if there are more, and is then not refined",
  async (query) => {
    const memory = await arena.map(PAGE);
    await memory.poke(0, "aaaaa");
    expect(await search(memory, { ...query, max_matches: 5 })).toMatchObject({ total: 5, complete: true });
    const cut = await search(memory, { ...query, max_matches: 4 });
    expect(memory.offsets(cut)).toEqual([0, 1, 2, 3]);
    expect(cut).toMatchObject({ complete: false, warnings: [expect.stringContaining("max_matches (4)")] });
    expect(await server.fail("mem_refine", { search_id: cut.search_id, test: "changed" })).toMatch(
      /^invalid_state: .*(higher max_matches|Search by type)/,
    );
  },
);

test.each([
  [{}, "No query"],
  [{ text: "a", regex: "a" }, "text and regex were given together"],
  [{ value: 1 }, "No query"],
  [{ pattern: "00", encoding: "ascii" }, "encoding does not apply"],
  [{ pattern: "abc" }, "not hex"],
  [{ pattern: "?? ??" }, "only wildcards"],
  [{ pattern: "00".repeat(4097) }, "pattern_bytes limit of 4096"],
  [{ patterns: ["00", "zz"] }, "patterns[1]"],
  [{ patterns: Array(10_001).fill("00") }, "limit of 10000"],
  [{ text: "" }, "empty"],
  [{ text: "é", encoding: "ascii" }, "outside ASCII"],
  [{ text: "é", ignore_case: true }, "A to Z"],
  [{ type: "u8", value: 256 }, "out of range"],
  [{ type: "u8", alignment: 3 }, "power of two"],
  [{ regex: "a)(b" }, "does not compile"],
  [{ regex: "\\p{L}{9}" }, "plain letters"],
  [{ regex: "\\pL{9}" }, "plain letters"],
  [{ regex: "[:alpha:]+" }, "plain letters"],
  [{ regex: `${"(".repeat(2000)}a${")*".repeat(2000)}b` }, "regex_nesting"],
  [{ texts: ["a", ""] }, "texts[1]"],
  [{ regex: "a*" }, "empty text"],
  [{ regex: "é" }, "\\xNN"],
  [{ yara: "rule a {\r\n condition:\r\n $b }" }, "at line 3"],
  [{ yara: "// no rule" }, "no rule"],
  [{ text: "a", perms: "q" }, "permissions"],
  [{ text: "a", start: "0x2000", end: "0x1000" }, "not below"],
  [{ text: "a", end: "0x1000" }, "No readable memory"],
])("bad query %# is refused with its cause", async (query, cause) => {
  expect(await server.fail("mem_search", { pid: arena.pid, ...query })).toContain(cause);
});

test.each(["utf-8", "utf-16le"])("10,000 texts are found in %s, in either case", async (encoding) => {
  const memory = await arena.map(PAGE);
  await memory.poke(101, new Uint8Array(Buffer.from("Host-9999.Example host-7.example", encoding)));
  const texts = Array.from({ length: 10_000 }, (_, i) => `host-${i}.example`);
  const found = async (ignore_case) =>
    (await search(memory, { texts, encoding, ignore_case })).rows.map((row) => row.pattern_index);
  expect([await found(false), await found(true)]).toEqual([[7], [9999, 7]]);
});
