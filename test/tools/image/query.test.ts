import { afterAll, expect } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { startProcess } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { serverImage, serverTruth } from "../../support/images";
import { testIf } from "../../support/needs";
import { cli, startServer } from "../../support/server";
import { shared } from "../../support/shared";

const test = testIf(existsSync(shared("linux-images/server")), "../shared/linux-images");

let started: ReturnType<typeof startServer> | undefined;
const server = () => (started ??= startServer(["--toolsets", "all"]));
afterAll(async () => (await started)?.close());

const onImage = (input) => ({ image_path: serverImage("planted"), ...input });
const ask = async (sql, more = {}) => (await server()).callAll("memory_query", onImage({ sql, ...more }));
const refusal = async (sql) => (await server()).fail("memory_query", onImage({ sql }));
const plugin = async (name, more = {}) =>
  (await server()).callAll("memory_run_plugin", onImage({ plugin: name, ...more }));
const withoutNulls = (row) => Object.fromEntries(Object.entries(row).filter(([, cell]) => cell !== null));

/** Stores any rows, by way of a tool that passes them through. */
async function stored(rows) {
  const { result_id } = await (await server()).call("memory_diff_results", { before: [], after: rows });
  const sql = "SELECT j.value AS cell FROM d, json_each(d.after) j";
  return { results: { d: result_id }, sql };
}

test("every table that is listed gives the rows of its plugin, unchanged", async () => {
  const { rows: tables } = await (await server()).callAll("memory_query", onImage({}));
  expect(tables.find(({ table }) => table === "netscan").columns).toContain("local_port");
  // Only Volatility scans.
  for (const { table } of tables.filter((one) => one.table !== "psscan"))
    expect({ table, rows: (await ask(`SELECT * FROM ${table}`)).rows.map(withoutNulls) }).toEqual({
      table,
      rows: (await plugin(table)).rows,
    });
});

test("a join of processes with sockets finds the listeners that the guest reported", async () => {
  const { rows, complete } = await ask(`
    SELECT DISTINCT p.pid, n.local_port FROM pslist p JOIN netscan n ON n.pid = p.pid
    WHERE n.protocol = 'tcp' AND n.state = 'LISTEN' AND n.namespace = (SELECT namespace FROM netscan WHERE pid = 1)`);
  const reported = serverTruth("planted")
    .commands["ss -anp"].split("\n")
    .filter((line) => /^tcp +LISTEN/.test(line))
    .flatMap((line) => [...line.matchAll(/pid=(\d+)/g)].map(([, pid]) => `${pid}:${/:(\d+) /.exec(line)[1]}`));
  expect(reported.length).toBeGreaterThan(4);
  expect({ complete, listeners: new Set(rows.map((row) => `${row.pid}:${row.local_port}`)) }).toEqual({
    complete: true,
    listeners: new Set(reported),
  });
});

test("64-bit values stay exact, however an address is written", async () => {
  const { rows: processes } = await plugin("pslist");
  const [{ pid, virtual_address }] = processes;
  for (const literal of [virtual_address, `'${virtual_address}'`, `'${virtual_address.toUpperCase()}'`])
    expect((await ask(`SELECT pid FROM pslist WHERE virtual_address = ${literal}`)).rows).toEqual([{ pid }]);
  const highest = processes
    .map((row) => row.virtual_address)
    .sort()
    .at(-1);
  expect(
    (await ask("SELECT max(virtual_address) AS top, address(max(virtual_address) + 1) AS next FROM pslist")).rows,
  ).toEqual([{ top: highest, next: `0x${(BigInt(highest) + 1n).toString(16)}` }]);
  const [region] = (await plugin("maps", { params: { pid } })).rows;
  expect(
    (await ask(`SELECT "end" - start AS size FROM maps WHERE pid = ${pid} AND start = ${region.start}`)).rows,
  ).toEqual([{ size: Number(BigInt(region.end) - BigInt(region.start)) }]);
  expect((await ask("SELECT 9007199254740993 AS a, -9223372036854775808 AS a, 2e20 AS b")).rows).toEqual([
    { a: "9007199254740993", a_2: "-9223372036854775808", b: "2e+20" },
  ]);
  expect(await refusal("SELECT 18446744073709551615")).toContain("would round");
});

const cells = ({ rows }) => rows.map(Object.values);
const hex = (value) => `0x${value.toString(16)}`;
const ascending = (one, other) => (one < other ? -1 : 1);

test("user and kernel addresses order, add and mask together", async () => {
  const { rows: modules } = await plugin("lsmod");
  const { rows: regions } = await plugin("maps");
  const all = [...new Set([...regions.map(({ start }) => start), ...modules.map(({ base }) => base)])]
    .map(BigInt)
    .sort(ascending);
  const [base, low] = [all.at(-1), all[0]];
  const inside = hex(base + 5n);
  for (const [sql, expected] of [
    ["SELECT x FROM a ORDER BY 1", all.map((one) => [hex(one)])],
    [`SELECT x FROM a INTERSECT SELECT '${hex(base)}'`, [[hex(base)]]],
    ["SELECT min(x), max(x) FROM a", [[hex(low), hex(base)]]],
    ["SELECT count(*) FROM a WHERE x < 0xffff_8000_0000_0000", [[all.length - modules.length]]],
    ["SELECT count(*) FROM a WHERE x > '0x00007fffffffffff'", [[modules.length]]],
    ["SELECT count(*) FROM a WHERE x BETWEEN 0 AND 0xffffffffffffffff", [[all.length]]],
    [`SELECT base FROM lsmod WHERE '${inside}' BETWEEN base AND base + size - 1`, [[hex(base)]]],
    [`SELECT x FROM a WHERE x BETWEEN '${hex(base - 1n)}' AND '${hex(base - 1n)}' + 1`, [[hex(base)]]],
    [
      `SELECT x FROM a JOIN (VALUES ('${hex(low)}'), ('${hex(base)}'), ('0x1')) ON column1 = x ORDER BY x`,
      [[hex(low)], [hex(base)]],
    ],
    [`SELECT x FROM a WHERE x IN ('0x1', '${hex(base)}', '0x2')`, [[hex(base)]]],
    [
      "SELECT (max(x) + 5) & ~0xfff, (max(x) + 5) % 4096, printf('%x', max(x)) FROM a",
      [[hex(base), 5, base.toString(16)]],
    ],
    ["SELECT (max(x) - 0xffffffffc0000000) / 4096 FROM a", [[Number((base - 0xffffffffc0000000n) / 4096n)]]],
    [`SELECT x FROM a WHERE x = parse_address(json_array('${hex(base)}') ->> 0)`, [[hex(base)]]],
    [
      "SELECT count(*) FROM maps WHERE end - start > '0x100000'",
      [[regions.filter(({ start, end }) => BigInt(end) - BigInt(start) > 0x100000n).length]],
    ],
  ]) {
    const answer = await ask(`WITH a(x) AS (SELECT start FROM maps UNION SELECT base FROM lsmod) ${sql}`);
    expect({ sql, cells: cells(answer), warnings: answer.warnings }).toEqual({ sql, cells: expected });
  }
});

test("64-bit values that are no addresses stay exact, and are never put in a wrong order", async () => {
  const { call, fail } = await server();
  const values = ["0x10", "0x7fffffffffffffff", "0xdead000000000100", "0xffff888000000000"];
  const made = await call("memory_query", { sql: `VALUES ${values.map((value) => `('${value}')`).toReversed()}` });
  const query = (rest) => ({ sql: `SELECT column1 AS v FROM t ${rest}`, results: { t: made.result_id } });
  expect(cells(await call("memory_query", query("ORDER BY printf('%016x', v)"))).flat()).toEqual(values);
  for (const value of values)
    expect(cells(await call("memory_query", query(`WHERE v = ${value} AND v = '${value}'`)))).toEqual([[value]]);
  for (const rest of ["ORDER BY 1", "ORDER BY v LIMIT 1", "WHERE v > 5", "WHERE v & 0x8000000000000000"])
    expect(await fail("memory_query", query(rest))).toContain("printf('%016x', x)");
});

test("a time compares by its value, however it is written", async () => {
  const times = (await plugin("pslist")).rows.map(({ create_time }) => create_time).sort();
  const second = times.at(-5).slice(0, 19);
  const later = times.filter((time) => time >= second).length;
  const spaced = second.replace("T", " ");
  for (const condition of [
    `create_time >= '${second}Z'`,
    `p."create_time">='${spaced}'`,
    `'${spaced}' <= p.create_time`,
    `create_time >= datetime('${spaced}', '+0 hours')`,
    `create_time BETWEEN '${second}+00:00' AND datetime('${spaced}', '+1 hour') AND pid > 0`,
    `datetime(create_time) >= '${spaced}'`,
    `create_time >= '${spaced}' AND coalesce(create_time, 'unknown') <> 'unknown'`,
    `substr(create_time, 1, 19) >= '${spaced}'`,
    `pid IN (SELECT pid FROM (SELECT pid, create_time AS t FROM pslist) WHERE t >= (SELECT datetime('${spaced}')))`,
    `create_time >= (SELECT max(column1) FROM (VALUES ('${spaced}'), ('2001-01-01 00:00')))`,
  ]) {
    const { rows, warnings } = await ask(`SELECT count(*) AS n FROM pslist p WHERE ${condition}`);
    expect({ condition, rows, warnings }).toEqual({ condition, rows: [{ n: later }] });
  }
  // Commands have whole seconds, and processes milliseconds.
  const typed = (await plugin("cmdscan")).rows.flatMap(({ time }) => time ?? []);
  const last = typed.toSorted().at(-1);
  expect(cells(await ask(`SELECT time FROM cmdscan WHERE time = datetime('${last}')`)).flat()).toEqual(
    typed.filter((time) => time === last),
  );
  const both = await ask(
    "SELECT time FROM cmdscan WHERE time NOTNULL UNION ALL SELECT create_time FROM pslist ORDER BY 1",
  );
  expect(cells(both).flat().map(Date.parse)).toEqual([...typed, ...times].map(Date.parse).sort(ascending));
});

test("a use that could only give a wrong answer is refused, with one that works", async () => {
  for (const [rest, advice] of [
    ["WHERE a LIKE '0xffff%'", "address(x)"],
    ["GROUP BY pid HAVING group_concat(a)", "address(x)"],
    ["WHERE json_object('pid', pid, 'at', a)", "address(x)"],
    ["ORDER BY address(a)", "address itself"],
    ["WHERE a >> 48 = 0xffff", "mask"],
    ["WHERE a >= 0x8000000000000000", "0xff00000000000000"],
    ["WHERE a % 192", "mask"],
    ["WHERE a = 'ffff8880'", "in hex"],
    ["WHERE a IN (SELECT name FROM pslist)", "parse_address"],
    ["WHERE a = name", "parse_address"],
    ["WHERE t > 1700000000", "unixepoch"],
    ["WHERE t > unixepoch() - 60", "unixepoch"],
    ["WHERE t - t > 5", "unixepoch"],
    ["WHERE t > date(t) || ' 05:00'", "datetime"],
    ["WHERE t > 'yesterday'", "2024-05-01"],
    ["WHERE t > strftime('%Y-%m-%d %H:%M', 'now')", "datetime"],
    ["WHERE strftime('%s', t) > 1700000000", "CAST"],
  ])
    expect(
      await refusal(
        `WITH p AS MATERIALIZED (SELECT pid, name, virtual_address AS a, create_time AS t FROM pslist) SELECT pid FROM p ${rest}`,
      ),
    ).toContain(advice);
  for (const condition of ["mode & 2048", "mode = 644", "mode <> 0644"])
    expect(await refusal(`SELECT path FROM cached_files WHERE ${condition}`)).toContain("octal");
  const { rows } = await ask("SELECT path FROM cached_files WHERE mode GLOB '[4-7]*' AND mode = 4755");
  expect(rows).toContainEqual({ path: "/usr/bin/sudo" });
  const threads = await ask("SELECT pid FROM pslist WHERE kernel_thread = 'true' AND name REGEXP '^kthrea.+d$'");
  expect(threads.rows).toEqual([{ pid: 2 }]);
  expect((await ask("SELECT pid FROM netscan WHERE state = 'listening'")).warnings.join()).toContain('"LISTEN"');
});

test("an address in the later part of a union is no negative number", async () => {
  const [{ virtual_address }] = (await plugin("pslist")).rows;
  const { rows } = await ask(
    "SELECT pid FROM pslist WHERE pid = 1 UNION ALL SELECT virtual_address FROM pslist WHERE pid = 1",
  );
  expect(rows).toEqual([{ pid: 1 }, { pid: virtual_address }]);
});

test("any tool's result is a table, also without an image, and also with no rows", async () => {
  await using child = startProcess(["cat"]);
  const { call, callAll } = await server();
  await child.writeLine();
  await child.readLine();
  const maps = await callAll("maps", { pid: child.pid });
  const none = await call("maps", { pid: child.pid, filter: "no such mapping" });
  const results = { m: maps.result_id, nothing_here: none.result_id };
  const { rows } = await callAll("memory_query", {
    sql: "SELECT * FROM m WHERE start NOT IN (SELECT start FROM nothing_here)",
    results,
  });
  expect(rows.map(withoutNulls)).toEqual(maps.rows);
  const { result_id, findings } = await call("memory_full_triage", onImage({}));
  const joined = await ask("SELECT f.kind FROM f JOIN pslist USING (pid) WHERE severity = 'high'", {
    results: { f: result_id },
  });
  expect(joined.rows.map(({ kind }) => kind)).toContain(
    findings.find((one) => one.pid && one.severity === "high").kind,
  );
});

test("hostile names stay text", async () => {
  const names = [
    "'); DROP TABLE d; --",
    "\"; ATTACH 'x' AS y; --",
    "a\0b",
    "0x10",
    "007",
    "[1]",
    "=1+1",
    "\u202e\u{1f4a5}",
  ];
  const { results, sql } = await stored(names.map((name) => ({ [name]: name })));
  const { call } = await server();
  const cells = await call("memory_query", { sql, results });
  expect(cells.rows.map(({ cell }) => cell).sort()).toEqual(names.toSorted());
  const again = await call("memory_query", {
    sql: "SELECT cell FROM t WHERE cell = '0x10'",
    results: { t: cells.result_id },
  });
  expect(again.rows).toEqual([{ cell: "0x10" }]);
  const named = await call("memory_query", {
    sql: `SELECT 1 AS "a"" TEXT); --", 2 AS __proto__, 3 AS "A"" TEXT); --"`,
  });
  expect((await call("memory_query", { sql: "SELECT * FROM t", results: { t: named.result_id } })).rows).toEqual(
    named.rows,
  );
  expect(await (await server()).fail("memory_query", { sql, results: { 'a"; --': cells.result_id } })).toContain(
    "cannot name a table",
  );
});

test("nothing but one SELECT runs, and no file is touched", async () => {
  const folder = scratchFolder();
  const path = join(folder, "out.db");
  for (const sql of [
    `ATTACH '${path}' AS out`,
    `VACUUM INTO '${path}'`,
    `SELECT load_extension('${path}')`,
    "PRAGMA temp_store = FILE",
    "DELETE FROM pslist",
    "WITH x AS (SELECT 1) INSERT INTO pslist (pid) SELECT * FROM x",
    "CREATE TEMP TABLE t AS SELECT 1",
  ])
    expect(await refusal(sql)).toContain("may only read");
  expect(await refusal("SELECT 1; SELECT 2")).toContain("more than one statement");
  expect((await ask("-- a note\nSELECT ';' AS a; /* the end */")).rows).toEqual([{ a: ";" }]);
  expect(readdirSync(folder)).toEqual([]);
});

test("a mistake names what there is, and a table that cannot be filled is no empty one", async () => {
  expect(await refusal("SELECT * FROM plist")).toContain("did you mean pslist?");
  expect(await refusal("SELECT nme FROM pslist")).toMatch(/did you mean name\?.*pslist has pid, ppid/);
  expect(await refusal("SELECT count(*) FROM psscan")).toContain("psscan could not be read");
  expect((await ask("SELECT pid FROM pslist WHERE session = 1")).warnings).toEqual([
    "No row has a value in pslist.session.",
  ]);
});

test("memory is bounded, and an endless statement can be cancelled", async () => {
  const endless = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c)";
  const { call, fail } = await server();
  expect(await fail("memory_query", { sql: `${endless} SELECT randomblob(100000) AS r FROM c ORDER BY r` })).toContain(
    "query_bytes limit",
  );
  expect(await fail("memory_query", { sql: "SELECT zeroblob(900000000)" })).toContain("query_cell_bytes");
  const { job_id } = await call("memory_query", { sql: `${endless} SELECT count(*) FROM c`, background: true });
  expect((await call("memory_query", { sql: "SELECT 1 AS one" })).rows).toEqual([{ one: 1 }]);
  expect(await call("memory_cancel_job", { job_id })).toMatchObject({ state: "cancelled" });
});

test("a secret can be neither read nor guessed without the gate", async () => {
  const sql = "SELECT count(*) AS n FROM cmdscan WHERE command LIKE '%not-a-real-secret%'";
  expect((await ask(sql)).rows).toEqual([{ n: 0 }]);
  expect((await ask(sql, { allow_sensitive: true })).rows).toEqual([{ n: 1 }]);
  const args = ["memory_query", "--image-path", serverImage("planted"), "--sql", sql];
  expect((await cli([...args, "--allow-sensitive", "--deny", "sensitive"])).stderr).toContain("--deny sensitive");
  expect((await cli([...args, "--root", scratchFolder()])).stderr).toContain("--root");
});

test("an image's timeline has its processes and commands in the order that the guest reported", async () => {
  const { rows, complete } = await (await server()).callAll("memory_build_timeline", onImage({}));
  const truth = serverTruth("planted");
  const times = rows.map(({ time }) => Date.parse(time));
  expect({ complete, times }).toEqual({ complete: true, times: times.toSorted((one, other) => one - other) });
  const boot = Number(/\d+/.exec(truth.commands["grep btime /proc/stat"])[0]);
  for (const pid of Object.values(truth.planted).filter(Number.isInteger)) {
    const ticks = Number(
      truth.processes
        .find((one) => one.pid === pid)
        .stat.split(") ")
        .at(-1)
        .split(" ")[19],
    );
    const { time } = rows.find((row) => row.source === "pslist" && row.pid === pid);
    expect(Math.abs(Date.parse(time) / 1000 - boot - ticks / 100)).toBeLessThan(1.1);
  }
  const commands = rows.filter(({ source }) => source === "cmdscan").map(({ detail }) => detail);
  expect(commands.filter((command) => truth.typed.intruder.includes(command))).toEqual(truth.typed.intruder);
  expect(rows.map(({ source }) => source)).toContainValues(["host", "dmesg", "cached_files"]);
  const programs = new Map((await plugin("bpf_programs")).rows.map(({ id, load_time }) => [id, load_time]));
  const loads = rows.filter(({ source }) => source === "bpf_programs");
  expect(loads.map(({ time }) => time)).toEqual([...programs.values()].sort());
  expect(loads.at(-1).detail).toMatch(/^raw_tracepoint program .* on sched_process_exec$/);
});
