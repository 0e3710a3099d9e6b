import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { limits } from "../../../../generated/limits";
import { eventually } from "../../../support/fixtures";
import { startServer } from "../../../support/server";
import { signalDescendant } from "../../../support/signals";
import { hex, MIB, PAGE, startArena } from "./arena";

const ENDLESS = [
  { regex: "(a*)a*a*a*a*\\1b" },
  { yara: "rule spin { condition: for all i in (0..filesize * 0xffffffff) : (uint8(i % filesize) != 1) }" },
];

function procFile(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

const matchersOf = ({ pid }) =>
  procFile(pid, `task/${pid}/children`)
    .split(" ")
    .filter((child) => child && procFile(child, "cmdline").includes("matcher"));
const statOf = (pid) => procFile(pid, "stat").split(") ")[1]?.split(" ") ?? ["Z"];
const hasEnded = (pid) => statOf(pid)[0] === "Z";
/** Waits for a matcher that has used more processor time than starting takes. */
const busyMatcher = (server) => eventually(() => matchersOf(server).find((pid) => Number(statOf(pid)[11]) > 60));

async function manyLetters(arena, size = MIB) {
  const memory = await arena.map(size);
  await memory.order("fill", 0, size - 2, "a");
  await memory.poke(size - 2, "xb");
  return memory;
}

test.each(ENDLESS)("endless query %# is ended by cancellation, while other calls answer", async (query) => {
  await using server = await startServer();
  await using arena = startArena();
  const { scope } = await manyLetters(arena);
  const cancel = new AbortController();
  const stuck = server.call("mem_search", { ...scope, ...query }, { signal: cancel.signal }).catch(() => "cancelled");
  const matcher = await busyMatcher(server);
  expect((await server.call("mem_search", { ...scope, regex: "xb" })).total).toBe(1);
  cancel.abort();
  expect(await stuck).toBe("cancelled");
  await eventually(() => hasEnded(matcher));
});

test("a busy matcher dies with a server that is killed", async () => {
  await using server = await startServer();
  await using arena = startArena();
  await server.call("mem_search", { ...(await manyLetters(arena)).scope, ...ENDLESS[1], background: true });
  const matcher = await busyMatcher(server);
  process.kill(server.pid, "SIGKILL");
  expect(await eventually(() => hasEnded(matcher))).toBe(true);
});

test("a matcher that is killed gives an error, never an empty result", async () => {
  await using server = await startServer();
  await using arena = startArena();
  const failure = server.fail("mem_search", { ...(await manyLetters(arena)).scope, ...ENDLESS[1] });
  signalDescendant(Number(await busyMatcher(server)), "SIGKILL");
  expect(await failure).toMatch(/^unavailable: .*SIGKILL/);
});

test("one matcher more than the limit is refused, until one is cancelled", async () => {
  await using server = await startServer();
  await using arena = startArena();
  const { scope } = await manyLetters(arena);
  const jobs = [];
  while (jobs.length < limits.matchers)
    jobs.push(await server.call("mem_search", { ...scope, ...ENDLESS[0], background: true }));
  expect(await server.fail("mem_search", { ...scope, regex: "xb" })).toMatch(/^limit_exceeded: .*matchers limit/);
  for (const { job_id } of jobs) await server.call("memory_cancel_job", { job_id });
  await eventually(() => matchersOf(server).length === 0);
  expect((await server.call("mem_search", { ...scope, regex: "xb" })).total).toBe(1);
});

test("each way in which an engine can miss a match makes the answer partial", async () => {
  await using server = await startServer();
  await using arena = startArena();
  async function partial(memory, query, cause) {
    const result = await server.call("mem_search", { ...memory.scope, ...query });
    expect(result).toMatchObject({ complete: false, warnings: [expect.stringContaining(cause)] });
    return result;
  }
  const small = await arena.map(PAGE);
  await small.poke(0, `${"a".repeat(60)}xcb`);
  await partial(small, { regex: "(a+)+\\1b|c", end: hex(small.base + 63) }, "gave up");
  await partial(await manyLetters(arena, 5 * MIB), { regex: "a+" }, "regex_match_bytes");

  const letters = await manyLetters(arena, 8 * PAGE);
  const counting = (condition) => ({ yara: `rule r { strings: $a = "aaaa" condition: ${condition} }` });
  expect((await partial(letters, counting("$a"), "yara_string_matches")).total).toBe(limits.yara_string_matches);
  expect((await partial(letters, counting("#a > 20000"), "yara_string_matches")).total).toBe(0);

  const large = await arena.map(limits.yara_region_bytes + MIB);
  const places = [limits.yara_region_bytes - PAGE, limits.yara_region_bytes - 2];
  for (const at of places) await large.poke(at, "aaaa");
  expect(large.offsets(await partial(large, counting("$a"), "yara_region_bytes"))).toEqual(places);
});

test("a regex that could outrun a window is partial only where memory is split", async () => {
  await using server = await startServer();
  await using arena = startArena();
  const memory = await arena.map(5 * MIB);
  await memory.poke(3 * MIB, "BEGIN\\A");
  await memory.poke(4.5 * MIB, "END");
  const search = (query) => server.call("mem_search", { ...memory.scope, ...query });
  expect(await search({ regex: "BEGIN.*?END" })).toMatchObject({
    complete: false,
    warnings: [expect.stringContaining("regex_match_bytes")],
  });
  expect(await search({ regex: "BEGIN.*?END", start: hex(memory.base + 2 * MIB) })).toMatchObject({
    total: 1,
    complete: true,
  });
  for (const regex of ["BE[A-Z]+", "BE.{0,4096}?N", "BE[*+G]\\+?I", "N\\\\A"])
    expect(await search({ regex })).toMatchObject({ total: 1, complete: true });
});

const rule = (string, condition = "$a") => `rule r { strings: $a = ${string} condition: ${condition} }`;
const wide = (text) => new Uint8Array(Buffer.from(text, "utf16le"));

test("a long YARA match is found whole, or the answer names the limit", async () => {
  await using server = await startServer();
  await using arena = startArena();
  const strings = [
    "/BEGINx+END!/",
    "/begin[w-y]{1,9000}end!/ nocase",
    "/BEGIN(xx|y)*?END!/",
    "/BEGIN.*END!/s",
    "/nothing|BEGIN[^\\n]+/",
    "/BEGIN(x{1,100}){1,100}END!/",
    "/BEGINx+END!/ wide",
    "{ 42 45 47 49 4e [-] 45 4e 44 21 }",
    "{ 42 45 47 49 4e [0-9000] 21 }",
    "{ 42 45 47 49 4e [6000] 45 4e 44 21 }",
  ];
  for (const isSplit of [false, true]) {
    for (const string of strings) {
      const memory = await arena.map(8 * PAGE);
      const text = `BEGIN${"x".repeat(6000)}END!`;
      const encode = string.endsWith("wide") ? wide : (plain) => plain;
      const width = string.endsWith("wide") ? 2 : 1;
      for (let at = 0; at < text.length; at += 1000)
        await memory.poke(100 + at * width, encode(text.slice(at, at + 1000)));
      if (isSplit) await memory.order("freeze", 0, PAGE);
      const { rows, complete, warnings } = await server.call("mem_search", { ...memory.scope, yara: rule(string) });
      const isWhole = rows.some(({ length }) => length >= text.length * width);
      const isOwnedUp = !complete && warnings.join().includes("yara_match_bytes");
      expect([string, isSplit, isWhole || isOwnedUp]).toEqual([string, isSplit, true]);
    }
  }
});

test("an unbounded YARA repeat is complete where no match can be long", async () => {
  await using server = await startServer();
  await using arena = startArena();
  const memory = await arena.map(8 * PAGE);
  await memory.poke(100, "BEGINxxxEND!");
  for (const [string, total] of [
    ["/BEGINx+END!/", 1],
    ["/BEGIN\\w+!/", 1],
    ["/absent.*END/s", 0],
  ])
    expect(await server.call("mem_search", { ...memory.scope, yara: rule(string) })).toMatchObject({
      total,
      complete: true,
    });
});

test("a YARA string that spans two regions makes the answer partial if a condition could not count it", async () => {
  await using server = await startServer();
  await using arena = startArena();
  const memory = await arena.map(2 * PAGE);
  await memory.poke(PAGE - 3, "needle");
  await memory.order("freeze", 0, PAGE);
  const { complete, warnings } = await server.call("mem_search", {
    ...memory.scope,
    yara: rule('"needle"', "#a == 1"),
  });
  expect([complete, warnings.join()]).toEqual([false, expect.stringContaining(hex(memory.base + PAGE - 3))]);
});

test("bounded repeats that add up to more than a window's overlap are partial too", async () => {
  await using server = await startServer();
  await using arena = startArena();
  const memory = await arena.map(5 * MIB);
  await memory.poke(MIB - 5, "BEGIN");
  for (let at = 0; at < 20_000; at += 200) await memory.poke(MIB + at, `${"x".repeat(199)}-`);
  for (const regex of ["BEGIN.{0,60000}-.{0,60000}END", "BEGIN(x{1,999}-){1,999}END"]) {
    const { complete, warnings } = await server.call("mem_search", { ...memory.scope, regex });
    expect([complete, warnings.join()]).toEqual([false, expect.stringContaining("regex_match_bytes")]);
  }
});

test("a YARA rule that its parser would drop, or take minutes on, is refused", async () => {
  await using server = await startServer();
  await using arena = startArena();
  const memory = await arena.map(PAGE);
  await memory.poke(9, "needle");
  const nested = (opening, core, depth) => `${opening.repeat(depth)}${core}${")".repeat(depth)}`;
  const query = (condition) => ({ ...memory.scope, yara: rule('"needle"', condition) });
  expect((await server.call("mem_search", query(nested("(", "$a", limits.yara_nesting)))).total).toBe(1);
  for (const [condition, limit] of [
    [nested("(", "$a", 2000), "yara_nesting"],
    [`${"not ".repeat(9000)}$a`, "yara_nesting"],
    [`$a or ${nested("uint8(", "0", 30)}`, "yara_call_nesting"],
  ])
    expect(await server.fail("mem_search", query(condition))).toMatch(new RegExp(`^limit_exceeded: .*${limit}`));
});

test("a regex without a factor finds the same on several matchers, and leaves none behind", async () => {
  await using server = await startServer();
  await using arena = startArena();
  const memory = await arena.map(40 * MIB);
  await memory.order("fill", 0, 40 * MIB, "a");
  const places = Array.from({ length: 10 }, (_, i) => (i + 1) * (4 * MIB - 128 * 1024) + 64 * 1024 - 2);
  for (const at of places) await memory.poke(at, "bbbb");
  const result = await server.call("mem_search", { ...memory.scope, regex: "(?!a)(.)\\1{3}" });
  expect([memory.offsets(result), result.complete]).toEqual([places, true]);
  await eventually(() => matchersOf(server).length === 0);
});
