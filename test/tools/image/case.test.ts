import { Database } from "bun:sqlite";
import { expect } from "bun:test";
import { copyFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { open as openImage, vmsn } from "../../support/image-containers";
import { linuxImage, serverImage } from "../../support/images";
import { testIf } from "../../support/needs";
import { cli, startServer } from "../../support/server";
import { shared } from "../../support/shared";
import { smallDisk } from "../../system/homes/disk";

const test = testIf(existsSync(shared("linux-images")) && process.getuid() === 0, "../shared/linux-images and root");

const newCase = () => join(scratchFolder(), "case");
const open = (folder, flags = [], options = {}) =>
  startServer(["--toolsets", "all", "--case", folder, ...flags], options);
const run = (plugin, more = {}) => ({ image_path: linuxImage(), plugin, ...more });
const manyRows = (count) => ({
  sql: `WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c LIMIT ${count}) SELECT x, hex(randomblob(40)) AS noise FROM c`,
});

function read(folder, sql) {
  using database = new Database(join(folder, "case.sqlite"));
  database.run("PRAGMA busy_timeout = 10000");
  return database.query(sql).all();
}

test("a later run reuses the answers and the results, wherever the image has moved", async () => {
  const folder = newCase();
  const first = await (async () => {
    await using server = await open(folder);
    await server.fail("memory_run_plugin", run("pslist", { params: { nonsense: 1 } }));
    return [
      await server.callAll("memory_run_plugin", run("pslist")),
      await server.call("memory_full_triage", { image_path: linuxImage() }),
    ];
  })();
  const sha256 = Bun.spawnSync(["sha256sum", linuxImage()]).stdout.toString().slice(0, 64);
  expect(
    read(folder, "SELECT tool, outcome, image_sha256, row_count, arguments ->> 'plugin' AS plugin FROM calls"),
  ).toEqual([
    { tool: "memory_run_plugin", outcome: "error", image_sha256: sha256, row_count: 0, plugin: "pslist" },
    { tool: "memory_run_plugin", outcome: "ok", image_sha256: sha256, row_count: first[0].total, plugin: "pslist" },
    { tool: "memory_full_triage", outcome: "ok", image_sha256: sha256, row_count: first[1].total, plugin: null },
  ]);
  expect([readdirSync(folder), statSync(join(folder, "case.sqlite")).mode & 0o777]).toEqual([["case.sqlite"], 0o600]);

  const moved = join(scratchFolder(), "moved.elf");
  copyFileSync(linuxImage(), moved);
  await using server = await open(folder);
  expect(await server.callAll("memory_run_plugin", run("pslist", { image_path: moved }))).toEqual({
    ...first[0],
    cached: true,
  });
  expect(await server.call("memory_full_triage", { image_path: moved })).toEqual({ ...first[1], cached: true });
  const { rows } = await server.call("memory_query", {
    sql: "SELECT result_id FROM case_calls WHERE tool LIKE '%triage' AND rows",
  });
  const findings = await server.call("memory_query", { sql: "SELECT kind FROM f", results: { f: rows[0].result_id } });
  expect(findings.rows).toEqual(first[1].findings.map(({ kind }) => ({ kind })));

  copyFileSync(linuxImage("5.10"), moved);
  const other = await server.callAll("memory_run_plugin", run("pslist", { image_path: moved }));
  expect([other.cached, other.warnings.join()]).toEqual([false, expect.stringContaining("SHA-256 differs")]);
  expect(other.rows).not.toEqual(first[0].rows);
});

test("a command prints the id of its result, which the next command opens, also when the answer was reused", async () => {
  const flags = ["--case", newCase()];
  const pslist = ["memory_run_plugin", linuxImage(), "pslist", ...flags];
  const { result_id, total } = JSON.parse((await cli([...pslist, "--json"])).stdout);
  expect((await cli(pslist)).stdout).toContain(`result_id: ${result_id}`);
  const sql = "SELECT result_id, rows, (SELECT count(*) FROM p) AS n FROM case_calls WHERE front = 'cli'";
  const { stdout } = await cli(["memory_query", "--sql", sql, "--results", `p=${result_id}`, "--json", ...flags]);
  expect(JSON.parse(stdout).rows).toEqual(Array(2).fill({ result_id, rows: total, n: total }));
});

test("the hash that the case holds is not computed again", async () => {
  const folder = newCase();
  await using server = await open(folder);
  const hashed = async () =>
    (await server.call("memory_analyze_image", { image_path: linuxImage(), hash: true })).sha256;
  expect(await hashed()).toBe(Bun.spawnSync(["sha256sum", linuxImage()]).stdout.toString().slice(0, 64));
  read(folder, "UPDATE images SET sha256 = hex(zeroblob(32))");
  expect(await hashed()).toBe("0".repeat(64));
});

test("an answer from a .vmem alone is not reused once its .vmsn is there", async () => {
  const evidence = scratchFolder();
  const image_path = join(evidence, "a.vmem");
  using image = openImage(linuxImage());
  const ram = image.physical.regions().filter(({ start }) => start < 2n ** 31n);
  const bytes = Buffer.alloc(Number(ram.at(-1).end));
  for (const { start, end } of ram) bytes.set(image.physical.read(start, Number(end - start)).bytes, Number(start));
  writeFileSync(image_path, bytes);
  await using server = await open(newCase());
  expect((await server.call("memory_run_plugin", run("pslist", { image_path }))).warnings.join()).toContain("a.vmsn");
  writeFileSync(join(evidence, "a.vmsn"), vmsn([{ start: 0, bytes }]));
  const anew = await server.call("memory_run_plugin", run("pslist", { image_path }));
  expect([anew.cached, anew.warnings.join()]).toEqual([false, expect.not.stringContaining("a.vmsn")]);
});

test("without the flag nothing of the evidence is kept, and with it no secret that the caller did not see", async () => {
  const [home, folder] = [scratchFolder("home"), newCase()];
  const history = ["memory_query", "--image-path", serverImage("clean"), "--sql", "SELECT command FROM cmdscan"];
  const holds = (where, text) => Bun.spawnSync(["grep", "-rqa", text, where]).success;
  expect((await cli(history, { env: { PAGEWALK_HOME: home } })).stdout).toContain("notes.txt");
  expect(holds(home, "notes.txt")).toBe(false);
  await cli([...history, "--case", folder]);
  expect([holds(folder, "notes.txt"), holds(folder, "not-a-real-secret")]).toEqual([true, false]);

  expect((await cli([...history, "--case", folder, "--allow-sensitive"])).stdout).toContain("not-a-real-secret");
  expect((await cli([...history, "--case", folder])).stdout).not.toContain("not-a-real-secret");
  const [{ result_id }] = read(folder, "SELECT result_id FROM calls WHERE sensitive");
  await using denying = await open(folder, ["--deny", "sensitive"]);
  expect(JSON.stringify(await denying.call("memory_query", { sql: "SELECT * FROM case_calls" }))).not.toContain(
    result_id,
  );
  expect(await denying.fail("memory_get_result_page", { cursor: result_id })).toContain("--deny sensitive");
});

test("two servers write one case at once, and read each other's results", async () => {
  const folder = newCase();
  await using stack = new AsyncDisposableStack();
  const servers = (await Promise.all([open(folder), open(folder)])).map((server) => stack.use(server));
  const sizes = [40_000, 3, 2000, 1];
  const answers = await Promise.all(
    servers.flatMap((server) => sizes.map((size) => server.call("memory_query", manyRows(size)))),
  );
  expect(answers.flatMap(({ warnings = [] }) => warnings)).toEqual([]);
  const counted = read(
    folder,
    "SELECT count(*) AS n FROM calls JOIN rows ON call_id = id WHERE outcome = 'ok' GROUP BY id ORDER BY n",
  );
  expect(counted.map(({ n }) => n)).toEqual([...sizes, ...sizes].sort((one, other) => one - other));
  expect((await servers[1].call("memory_get_result_page", { cursor: answers[1].result_id })).rows).toEqual(
    answers[1].rows,
  );
});

test("a kill during a write loses nothing that was in the case, and leaves no half answer", async () => {
  const folder = newCase();
  await using killed = await open(folder);
  const earlier = await killed.callAll("memory_query", manyRows(500));
  await killed.call("memory_query", { ...manyRows(300_000), background: true });
  await eventually(() => statSync(join(folder, "case.sqlite")).size > 8 << 20, 60_000);
  process.kill(killed.pid, "SIGKILL");
  await using server = await open(folder);
  expect((await server.callAll("memory_get_result_page", { cursor: earlier.result_id })).rows).toEqual(earlier.rows);
  expect((await server.call("memory_query", { sql: "SELECT outcome, result_id FROM case_calls" })).rows).toEqual([
    { outcome: "ok", result_id: earlier.result_id },
    { outcome: "unfinished", result_id: null },
  ]);
  expect(read(folder, "PRAGMA integrity_check")).toEqual([{ integrity_check: "ok" }]);
});

test("on a full disk the answer still comes, says that it was not kept, and the case stays whole", async () => {
  await using disk = await smallDisk("size=4m");
  await using server = await open(join(disk.folder, "case"), [], { prefix: disk.user.prefix });
  const earlier = await server.callAll("memory_query", manyRows(500));
  for (const spare of [0, 64 << 10]) {
    disk.fill(spare);
    expect(await server.call("memory_query", manyRows(5000))).toMatchObject({
      total: 5000,
      warnings: [expect.stringContaining("not in the case")],
    });
    await using reader = await open(join(disk.folder, "case"), [], { prefix: disk.user.prefix });
    expect((await reader.callAll("memory_get_result_page", { cursor: earlier.result_id })).rows).toEqual(earlier.rows);
    disk.free();
  }
  expect((await server.call("memory_query", manyRows(5000))).warnings).toBeUndefined();
  const copy = scratchFolder();
  copyFileSync(disk.seen("case/case.sqlite"), join(copy, "case.sqlite"));
  expect(read(copy, "PRAGMA integrity_check")).toEqual([{ integrity_check: "ok" }]);
});

test("another file, or a later format, is refused and left as it is", async () => {
  const ask = (folder) => cli(["memory_query", "--sql", "SELECT 1", "--case", folder]);
  const [later, foreign, text] = [newCase(), scratchFolder(), scratchFolder()];
  await ask(later);
  read(later, "PRAGMA user_version = 2");
  read(foreign, "CREATE TABLE notes (text)");
  writeFileSync(join(text, "case.sqlite"), "These are somebody's notes, and no database.");
  for (const [folder, cause] of [
    [later, "has format 2"],
    [foreign, "no case of pagewalk's"],
    [text, "not a database"],
  ]) {
    const before = readFileSync(join(folder, "case.sqlite"));
    expect(await ask(folder)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(cause) });
    expect(readFileSync(join(folder, "case.sqlite"))).toEqual(before);
  }
});
