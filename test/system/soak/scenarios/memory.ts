// Reading, searching and writing. `live` gives a scenario the lane's target; `changes` says that it alters it.
import { deepEqual, equal, match, ok } from "node:assert/strict";

const blockHex = (secret, from, length) => Uint8Array.from({ length }, (_, at) => (secret + from + at) % 256).toHex();
const symbols = ({ rows }) => rows.map(({ symbol }) => symbol);
const SUM = `local sum, at = 0, read_pointer("head")
  while at ~= 0 do sum, at = sum + read_i64(at), read_pointer(at + 8) end
  return sum`;

/** Each is true of a live target and of its core. */
const READS = {
  async bytes({ call, random }, where, secret) {
    const [from, length] = [random.below(30000), 1 + random.below(2000)];
    equal((await call("mem_read", { ...where, address: `block+${from}`, length })).hex, blockHex(secret, from, length));
    deepEqual((await call("mem_read", { ...where, address: "secret", type: "i64" })).values, [String(secret)]);
    deepEqual((await call("mem_read", { ...where, address: "title", type: "cstring" })).values, [`soak-${secret}-end`]);
  },
  async pointers({ call, random }, where, secret) {
    const hops = random.below(50);
    const offsets = [...Array(hops).fill("8"), "0"];
    equal((await call("mem_chain", { ...where, address: "head", offsets, type: "i64" })).value, String(secret + hops));
    equal(
      BigInt((await call("mem_inspect", { ...where, address: "secret", length: 8 })).rows[0].value),
      BigInt(secret),
    );
  },
  async facts({ call }, where, secret) {
    equal((await call("process_info", where)).args[1], String(secret));
    ok((await call("modules", where)).rows.some(({ name }) => name === "libc.so.6"));
    equal((await call("disassemble", { ...where, address: "step", count: 3 })).rows[0].text, "push rbp");
  },
  async pages({ call, random }, where, secret) {
    let page = await call("mem_inspect", { ...where, address: "block", length: 512, limit: 10 + random.below(30) });
    const rows = [...page.rows];
    while (page.next_cursor) {
      page = await call("memory_get_result_page", { cursor: page.next_cursor, limit: 20 });
      rows.push(...page.rows);
    }
    const words = rows.map(({ value }) => BigInt(value));
    equal(new Uint8Array(new BigUint64Array(words).buffer).toHex(), blockHex(secret, 0, 512));
  },
  async artifact({ call, random }, where, secret) {
    const [{ uri }] = (await call("mem_read", { ...where, address: "block", length: 32768 })).overflow;
    const offset = random.below(30000);
    const { base64 } = await call("memory_read_artifact", { uri, offset, length: 100 });
    equal(Uint8Array.fromBase64(base64).toHex(), blockHex(secret, offset, 100));
    if (random.chance(0.5)) await call("memory_release_result", { uri });
  },
};

const QUERIES = {
  text: { weight: 20, query: (secret) => ({ text: `soak-${secret}-end` }) },
  pattern: { weight: 20, query: (secret) => ({ pattern: `?? ${Buffer.from(`oak-${secret}`).toHex()}` }) },
  regex: { weight: 5, helpers: ["matcher"], query: (secret) => ({ regex: `so[a-z]{2}-${secret}` }) },
  yara: {
    weight: 3,
    helpers: ["matcher"],
    query: (secret) => ({ yara: `rule a { strings: $a = "soak-${secret}" condition: $a }` }),
  },
};

const onBoth = (name, { weight, helpers }, check) => [
  { name, weight, helpers, live: true, play: (lane) => check(lane, { pid: lane.pid }, lane.secret) },
  {
    name: `${name} in a core`,
    weight: weight / 5,
    helpers,
    play: (lane) => check(lane, { core_path: lane.core.core_path }, lane.core.secret),
  },
];

export const memory = [
  ...Object.entries(READS).flatMap(([name, check]) => onBoth(name, { weight: 40 }, check)),
  ...Object.entries(QUERIES).flatMap(([name, kind]) =>
    onBoth(`search by ${name}`, kind, async ({ call, finish, random }, where, secret) => {
      const background = random.chance(0.3);
      const reply = await call("mem_search", { ...where, ...kind.query(secret), module: "soak", background });
      deepEqual(symbols(background ? await finish(reply.job_id) : reply), ["title"]);
    }),
  ),
  ...onBoth("lua", { weight: 3, helpers: ["lua"] }, async ({ call }, where, secret) => {
    equal(Number((await call("lua", { ...where, script: SUM, timeout_seconds: 110 })).result), secret * 100 + 4950);
  }),
  ...onBoth("backtrace", { weight: 5, helpers: ["debug-reader"] }, async ({ call }, where) => {
    const names = (await call("backtrace", where)).rows.flatMap(({ frames }) => frames.map((frame) => frame.function));
    ok(names.includes("main"));
  }),
  ...onBoth("variables", { weight: 5, helpers: ["debug-reader"] }, async ({ call, random }, where, secret) => {
    const hops = random.below(20);
    const { rows } = await call("variables", { ...where, expression: `head${"->next".repeat(hops)}->value` });
    equal(rows[0].text, String(secret + hops));
  }),
  ...onBoth("heap", { weight: 1, helpers: ["debug-reader"] }, async ({ call }, where) => {
    const { rows } = await call("heap", where);
    deepEqual(
      rows.filter(({ label }) => label === "node").map(({ count, held_by }) => [count, held_by]),
      [[100, "head"]],
    );
  }),
  {
    name: "query",
    weight: 1,
    helpers: ["sql"],
    async play({ call, core: { core_path } }) {
      const { result_id } = await call("mem_inspect", { core_path, address: "block", length: 512, limit: 1 });
      const sql = "SELECT count(*) AS words, count(DISTINCT value) AS kinds FROM words";
      deepEqual((await call("memory_query", { sql, results: { words: result_id } })).rows, [{ words: 64, kinds: 32 }]);
    },
  },
  {
    name: "report",
    weight: 0.2,
    helpers: ["debug-reader"],
    async play({ call, minidump: core_path }) {
      match((await call("report", { core_path })).summary, /^A write at 0x45: .* In test_app\.exe\+0x429e\.$/);
    },
  },
  {
    name: "write and refine",
    weight: 20,
    live: true,
    changes: true,
    async play({ call, random, pid }) {
      const value = 2 ** 44 + random.below(2 ** 40);
      const write = { pid, address: "slot", type: "i64", allow_write: true };
      await call("mem_write", { ...write, value });
      const scope = random.chance(0.3) ? { start: "secret", end: "block+32768" } : { value, perms: "rw" };
      const { search_id } = await call("mem_search", { pid, type: "i64", ...scope });
      const { previous } = await call("mem_write", { ...write, value: value + 1 });
      equal(Buffer.from(previous, "hex").readBigInt64LE(), BigInt(value));
      deepEqual(symbols(await call("mem_refine", { search_id, test: "increased" })), ["slot"]);
    },
  },
  {
    name: "cancelled job",
    weight: 0.5,
    helpers: ["matcher"],
    async play({ call, core }) {
      const yara = "rule slow { condition: for all i in (0..20000000) : (uint8(i % 8) != 1000) }";
      const { job_id } = await call("mem_search", {
        core_path: core.core_path,
        start: "title",
        end: "title+64",
        yara,
        background: true,
      });
      ok((await call("memory_cancel_job", { job_id, wait_seconds: 30 })).state !== "running");
    },
  },
  {
    name: "minidump",
    weight: 10,
    async play({ call, minidump: core_path }) {
      equal((await call("modules", { core_path })).total, 13);
      equal((await call("registers", { core_path })).registers.eip, "0x40429e");
      equal((await call("crash_report", { core_path })).fault_address, "0x45");
    },
  },
];
