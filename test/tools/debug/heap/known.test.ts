// Heaps whose contents are known, on several releases of glibc. The oracles are the fixtures, mallinfo and valgrind.
import { afterAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gcore, startDumpable, testWithKernelCores } from "../../../support/cores";
import { eventually, fixture, startProcess } from "../../../support/fixtures";
import { condaSysroot, debianGlibc, onGlibc } from "../../../support/glibcs";
import { testAsRoot, testWith } from "../../../support/needs";
import { cli, startServer } from "../../../support/server";

const server = await startServer();
afterAll(() => server.close());
const heap = (input) => server.callAll("heap", input);
const known = (...flags) => fixture("heap/known.c", ["-w", ...flags]);

/** By size, since typed blocks have other labels in a stripped program. */
function countsOf({ rows }) {
  const counts = {};
  for (const { count, bytes, leak } of rows) {
    const key = [bytes > 7 << 20 ? "huge" : bytes / count, leak].filter(Boolean).join(" ");
    counts[key] = (counts[key] ?? 0) + count;
  }
  return counts;
}
const LEAKS = { "huge direct": 1, "200 direct": 100, "216 indirect": 100, "232 direct": 1, "232 indirect": 1 };
const USED = { 104: 3000, 88: 1000, 136: 1000, 264: 3, 424: 4, 312: 1, 440: 1, 344: 1, 360: 1, 376: 1 };

async function expectKnown(target, info) {
  const usage = await heap(target);
  expect(usage).toMatchObject({ allocator: "glibc", complete: true });
  expect(countsOf(usage)).toMatchObject(USED);
  for (const freed of [152, 2008, 408]) expect(countsOf(usage)[freed]).toBeUndefined();
  expect(usage.rows.reduce((sum, { count }) => sum + count, 0)).toBe(usage.used_blocks);
  // Left out are each arena's own header, and the padding before an aligned block.
  const unaccounted = info.system + info.mapped - usage.used_bytes - usage.free_bytes - usage.overhead_bytes;
  expect(unaccounted).toBeWithin(0, 4096 + 5 * 2400);
  const leaks = await heap({ ...target, view: "leaks" });
  expect(countsOf(leaks)).toEqual(LEAKS);
  expect(leaks).toMatchObject({ complete: true, leaked_blocks: 203 });
  expect(await heap({ ...target, view: "damage" })).toMatchObject({ complete: true, rows: [] });
}

function onOldest() {
  const root = condaSysroot("2.28");
  const libraries = join(root, "lib64");
  return [
    known(
      `--sysroot=${root}`,
      `-B${root}/usr/lib64`,
      `-L${root}/usr/lib64`,
      `-Wl,-rpath,${libraries},-I,${libraries}/ld-linux-x86-64.so.2`,
    ),
  ];
}

const BUILDS = [
  ["this machine's glibc", test, () => [known()]],
  ["a static program without symbols", test, () => [known("-static", "-s", "-O2")]],
  ["glibc 2.28", testWith("micromamba"), onOldest],
  ["Debian 13's glibc", testWith("apt-get"), () => onGlibc(debianGlibc("trixie"), [known()])],
  ["Debian unstable's glibc", testWith("apt-get"), () => onGlibc(debianGlibc("sid"), [known()])],
];
for (const [name, testIt, argv] of BUILDS) {
  testIt(`counts and leaks are exact, live and from a core: ${name}`, async () => {
    await using program = startProcess(argv());
    const info = JSON.parse(await program.readLine());
    await expectKnown({ pid: program.pid }, info);
    await expectKnown({ core_path: (await server.call("core_dump", { pid: program.pid })).path }, info);
  });
}

testAsRoot("so they are in a container, where thread ids are small and libc's path leads elsewhere", async () => {
  const hide = 'mount --bind "$1" /usr/lib/x86_64-linux-gnu && exec "$0"';
  const inside = ["sh", "-c", hide, known(), debianGlibc("trixie")];
  await using container = startProcess(["unshare", "--mount", "--pid", "--kill-child", ...inside]);
  const info = JSON.parse(await container.readLine());
  const pid = Number(readFileSync(`/proc/${container.pid}/task/${container.pid}/children`, "utf8"));
  await expectKnown({ pid }, info);
  await expectKnown({ core_path: (await server.call("core_dump", { pid })).path }, info);
});

testWithKernelCores("the kernel's core and gdb's give the same", async () => {
  await using program = startDumpable([known()]);
  const info = JSON.parse(await program.readLine());
  await expectKnown({ core_path: gcore(program.pid) }, info);
  await expectKnown({ core_path: await program.dump() }, info);
});

test("reading adds no page, and maps gives what is resident", async () => {
  await using program = startProcess([known()]);
  await program.readLine();
  const { pid } = program;
  await server.call("backtrace", { pid });
  const resident = () => 1024 * Number(/^Rss: *(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))[1]);
  const before = resident();
  const usage = await heap({ pid });
  expect((await heap({ pid, view: "leaks" })).held_ms).toBeGreaterThan(0);
  expect(resident()).toBe(before);
  expect(Object.values(usage.resident).reduce((sum, bytes) => sum + bytes)).toBe(before);
  expect(usage.summary).toContain("is blocks in use");
  const { rows } = await server.callAll("maps", { pid });
  expect(rows.reduce((sum, row) => sum + row.resident_bytes, 0)).toBe(before);
  await program.writeLine("fragment");
  await program.readLine();
  expect((await heap({ pid })).summary).toContain("fragmentation");
});

test("a sleeping thread's register and the kernel hold blocks, and a core without them says so", async () => {
  await using program = startProcess([known(), "sleeper"]);
  await program.readLine();
  const { path } = await server.call("core_dump", { pid: program.pid });
  const unsure = await heap({ core_path: path, view: "leaks" });
  expect(unsure.complete).toBe(false);
  expect(new Set(unsure.rows.map(({ leak }) => leak))).toEqual(new Set(["possible"]));
  await program.writeLine("epoll");
  await program.readLine();
  const leaks = await heap({ pid: program.pid, view: "leaks" });
  expect(countsOf(leaks)).toEqual(LEAKS);
  expect(leaks.complete).toBe(true);
});

test("where a core lacks a root, leaks are only possible", async () => {
  await using program = startProcess([known()]);
  await program.readLine();
  await program.writeLine("undump");
  await program.readLine();
  const { path } = await server.call("core_dump", { pid: program.pid });
  const leaks = await heap({ core_path: path, view: "leaks" });
  expect(leaks.complete).toBe(false);
  expect(leaks.rows.filter(({ leak }) => leak !== "possible")).toEqual([]);
  expect(countsOf(leaks)["344 possible"]).toBe(1);
});

test("a call that is cancelled lets the process go, and the next is answered", async () => {
  await using program = startProcess([fixture("heap/many.c", ["-O2"]), "4000000"]);
  await program.readLine();
  const status = () => readFileSync(`/proc/${program.pid}/status`, "utf8");
  const cancel = new AbortController();
  // Calls repeat, since a brief stop may fall between two looks.
  const reply = (async () => {
    for (;;) await server.call("heap", { pid: program.pid }, { signal: cancel.signal });
  })().catch((error) => error);
  await eventually(() => /^State:\s+t/m.test(status()));
  cancel.abort();
  expect(await reply).toBeInstanceOf(Error);
  await eventually(() => /^State:\s+S.*^TracerPid:\s+0/ms.test(status()));
  expect((await heap({ pid: program.pid, view: "damage" })).used_blocks).toBe(4_000_002);
});

for (const [command, added] of [
  ["break", 5000],
  ["wall", 20_000],
]) {
  test(`a main heap in several parts is followed: ${command}`, async () => {
    await using program = startProcess([known()]);
    await program.readLine();
    const { used_blocks } = await heap({ pid: program.pid });
    await program.writeLine(command);
    await program.readLine();
    const leaks = await heap({ pid: program.pid, view: "leaks" });
    expect(leaks).toMatchObject({ complete: true, used_blocks: used_blocks + 2 * added });
    expect(countsOf(leaks)).toEqual(LEAKS);
  });
}

test("since names what grew and who holds it, from one core to a later one", async () => {
  await using program = startProcess([fixture("heap/sessions.cpp")]);
  await program.readLine();
  const dump = async () => ({ core_path: (await server.call("core_dump", { pid: program.pid })).path });
  const { snapshot_id, rows } = await heap(await dump());
  expect(rows).toContainEqual(expect.objectContaining({ label: "net::Peer", count: 70 }));
  const ofLeaks = (await heap({ pid: program.pid, view: "leaks" })).snapshot_id;
  expect(await server.fail("heap", { pid: program.pid, since: ofLeaks })).toContain("view leaks");
  await program.writeLine();
  await program.readLine();
  expect((await heap({ pid: program.pid, view: "leaks", since: ofLeaks })).rows).toMatchObject([{ count: 10 }]);
  for (const target of [await dump(), { pid: program.pid }]) {
    const grown = await heap({ ...target, since: snapshot_id });
    expect(grown.rows.map(({ count }) => count)).toEqual([1000, 1000, 1000, 1000, 10]);
    expect(grown.rows.find(({ label }) => label === "Session").held_by).toStartWith("sessions");
    const leaked = await heap({ ...target, since: snapshot_id, view: "leaks" });
    expect(leaked.rows).toMatchObject([{ label: "net::Request", count: 10, leak: "direct" }]);
  }
  const command = await cli(["heap", "--pid", program.pid, "--since", snapshot_id], {
    env: { PAGEWALK_HOME: server.home },
  });
  expect(command.stdout).toMatch(/^Session +1000 /m);
  await using other = startProcess([known()]);
  await other.readLine();
  expect(await server.fail("heap", { pid: other.pid, since: snapshot_id })).toContain("another process");
  expect(await server.fail("heap", { pid: other.pid, since: "../x" })).toStartWith("not_found");
});

test("blocks are named by the typed pointers that lead to them", async () => {
  await using program = startProcess([known()]);
  await using other = startProcess([fixture("heap/sessions.cpp")]);
  await Promise.all([program.readLine(), other.readLine()]);
  const rows = [...(await heap({ pid: program.pid })).rows, ...(await heap({ pid: other.pid })).rows];
  for (const [label, count, held_by] of [
    ["entry", 1000, "cache.newest"],
    ["136-byte text", 1000, "cache.newest → entry.key"],
    ["264-byte blocks of zeroes", 3, expect.stringMatching(/^on_stack in worker \(thread \d+\)$/)],
    ["int[]", 1000, "sessions → 56-byte std::map node.second → Session.history"],
  ])
    expect(rows).toContainEqual(expect.objectContaining({ label, count, held_by }));
});

test("a stale pointer gives a block neither its label nor its holder", async () => {
  await using program = startProcess([fixture("heap/stale.cpp")]);
  await program.readLine();
  const { rows } = await heap({ pid: program.pid });
  const labelled = (pattern) => rows.filter(({ label }) => pattern.test(label));
  expect(labelled(/^72-byte std::list node$/)).toMatchObject([{ count: 500, held_by: "orders" }]);
  expect(labelled(/std::map node/)).toMatchObject([{ count: 1, held_by: "by_id" }]);
  expect(labelled(/std::forward_list node/)).toMatchObject([{ count: 20, held_by: "singly" }]);
  expect(labelled(/^Item$/)).toMatchObject([{ count: 3 + 40 + 20 }]);
  expect(labelled(/^Outer$/)).toMatchObject([{ count: 1, held_by: "outer" }]);
  // Inner is of Middle's size, and is reached from the same slot.
  for (const { count } of labelled(/^(Middle|Inner)$/)) expect(count).toBe(1);
});

/** The counts of the labels that name a type, and the rows. */
async function typesIn(source) {
  await using program = startProcess([fixture(source)]);
  await program.readLine();
  const { rows } = await heap({ pid: program.pid });
  const typed = rows.filter(({ label }) => !/^\d+-byte (blocks|text)/.test(label));
  return { rows, counts: Object.fromEntries(typed.map(({ label, count }) => [label, count])) };
}

test("a dangling pointer's type stands against neither a block's contents nor another pointer", async () => {
  const { rows, counts } = await typesIn("heap/dangling.c");
  // Nothing tells which pointer to the Car, the Twin or the Boat is the true one. Apples and pears share a group.
  expect(counts).toEqual({ Owner: 1, Node: 50, Small: 1, Table: 1, Wheel: 2, Some: 9, Plum: 40 });
  expect(rows).toContainEqual(expect.objectContaining({ label: "40-byte text", held_by: "owner → Owner.text" }));
  expect(rows).toContainEqual(expect.objectContaining({ label: "56-byte blocks", held_by: "owner → Owner.numbers" }));
});

test("a vtable, a container, a smart pointer and a derived class outweigh another pointer", async () => {
  const { rows, counts } = await typesIn("heap/dangling.cpp");
  expect(counts).toEqual({
    ...{ Owner: 1, Point: 1, Widget: 1, Matrix: 1, Queue: 1, Derived: 1, Part: 1, "int[]": 1 },
    ...{ "72-byte std::list node": 40, "40-byte std::list node": 3 },
  });
  for (const { label, held_by } of rows) if (label in counts) expect(held_by).toStartWith("owner");
});

test("a stripped program's classes are named by their type_info", async () => {
  await using program = startProcess([fixture("heap/sessions.cpp", ["-s"])]);
  await program.readLine();
  expect((await heap({ pid: program.pid })).rows).toContainEqual(
    expect.objectContaining({ label: "Session", count: 1000 }),
  );
});

test("address gives the block, its state, what points to it and the chain", async () => {
  await using program = startProcess([known()]);
  await program.readLine();
  const { pid } = program;
  const pointerAt = async (address) => (await server.call("mem_read", { pid, address, type: "pointer" })).values[0];
  let entry = await pointerAt("cache+8");
  for (let i = 0; i < 5; i++) entry = await pointerAt(entry);
  const key = await pointerAt(`${entry}+8`);
  const inner = await heap({ pid, address: `${key}+20` });
  expect(inner).toMatchObject({
    state: "used",
    rows: [{ address: key, bytes: 136 }],
    referrers: [expect.stringContaining(entry)],
  });
  expect(inner.rows[0].held_by).toMatch(/^cache.* \(×5\) → /);
  expect(await heap({ pid, address: await pointerAt("dangling") })).toMatchObject({
    state: "free",
    referrers: ["dangling"],
  });
  const aligned = await pointerAt("aligned");
  expect((await heap({ pid, address: aligned })).rows).toMatchObject([{ address: aligned, held_by: "aligned" }]);
  expect((await heap({ pid, address: "cache" })).state).toBe("outside");
});

/** valgrind judges the same moment, since the program is ended where it waits. */
async function valgrindLeaks(argv) {
  await using program = startProcess(["valgrind", "--leak-check=summary", ...argv], { stderr: "pipe" });
  await program.readLine();
  program.child.kill("SIGTERM");
  const report = await program.child.stderr.text();
  const blocks = (kind) => Number(new RegExp(`${kind} lost: .* in ([\\d,]+) blocks`).exec(report)[1].replace(",", ""));
  return { direct: blocks("definitely"), indirect: blocks("indirectly") };
}

for (const [file, expected] of [
  ["sessions.cpp", { direct: 10, indirect: 0 }],
  ["orders.rs", { direct: 31, indirect: 1 }],
]) {
  testWith("valgrind", "rustc")(`leaks agree with valgrind: ${file}`, async () => {
    const argv = [fixture(`heap/${file}`)];
    await using program = startProcess(argv);
    await program.readLine();
    const { path } = await server.call("core_dump", { pid: program.pid });
    expect(await valgrindLeaks(argv)).toEqual(expected);
    for (const target of [{ pid: program.pid }, { core_path: path }]) {
      const { rows, complete } = await heap({ ...target, view: "leaks" });
      const count = (kind) => rows.reduce((sum, row) => sum + (row.leak === kind ? row.count : 0), 0);
      expect({ complete, direct: count("direct"), indirect: count("indirect") }).toEqual({
        complete: true,
        ...expected,
      });
      expect(countsOf(await heap(target))).toMatchObject(file.endsWith("rs") ? { 168: 2000 } : { 264: 1000 });
    }
  });
}

async function startNeighbours(mode, ...flags) {
  const program = startProcess([fixture("heap/neighbours.c", ["-w", "-O0", ...flags]), mode]);
  await program.readLine();
  await eventually(() => /^State:\tS/m.test(readFileSync(`/proc/${program.pid}/status`, "utf8")));
  return program;
}

for (const [name, mode, flags] of [
  ["another copy of glibc", "copy", []],
  ["the malloc in", "own", ["-DOWN_MALLOC"]],
]) {
  test(`a second malloc is named, though glibc's is in use: ${mode}`, async () => {
    await using program = await startNeighbours(mode, ...flags);
    const usage = await heap({ pid: program.pid });
    expect(usage).toMatchObject({ complete: false, not_examined: [expect.stringContaining(name)] });
    expect(countsOf(usage)[5000]).toBe(1);
  });
}

test("a pointer to the next mapping does not hide the leak of a large block", async () => {
  await using program = await startNeighbours("mapping");
  expect(await heap({ pid: program.pid, view: "leaks" })).toMatchObject({ leaked_blocks: 1 });
});

test("a block that only epoll holds is no leak, and a core says that it cannot tell", async () => {
  await using program = await startNeighbours("epoll");
  expect((await heap({ pid: program.pid, view: "leaks" })).rows).toEqual([]);
  const { path } = await server.call("core_dump", { pid: program.pid });
  expect((await heap({ core_path: path, view: "leaks" })).warnings).toContainEqual(expect.stringContaining("epoll"));
});

test("memory of an allocator that has no name is not passed off as free of leaks", async () => {
  await using program = await startNeighbours("pool");
  expect((await heap({ pid: program.pid, view: "leaks" })).summary).toMatch(/8\.\d MiB.* not checked for leaks/);
});

testWith("gdb")("doubt: gdb's core is said to lack memory that may hold a block", async () => {
  await using program = await startNeighbours("undumped");
  expect((await heap({ pid: program.pid, view: "leaks" })).rows).toEqual([]);
  const core_path = gcore(program.pid);
  const leaks = await heap({ core_path, view: "leaks" });
  for (const { warnings } of [leaks, await heap({ core_path, address: leaks.rows[0].address })])
    expect(warnings).toContainEqual(expect.stringContaining("MADV_DONTDUMP"));
});

test("doubt: a signal stack is only a possible leak, beside a sure one", async () => {
  await using program = await startNeighbours("stack", "-DSIGNAL_STACK");
  const leaks = await heap({ pid: program.pid, view: "leaks" });
  expect(countsOf(leaks)).toEqual({ "65544 possible": 1, "1000 direct": 1 });
  expect(leaks.summary).toStartWith("1 block (1000 bytes) leaked");
  expect((await heap({ pid: program.pid, address: leaks.rows[0].address })).summary).toContain("sigaltstack");
});

test("doubt: data that looks like a mapped block is no leak, nor is what it holds", async () => {
  await using program = await startNeighbours("lookalike");
  expect(await heap({ pid: program.pid, view: "leaks" })).toMatchObject({ complete: true, used_blocks: 3, rows: [] });
  // Of the true block's size, it cannot be told from that.
  await using twin = await startNeighbours("twin");
  expect(await heap({ pid: twin.pid, view: "leaks" })).toMatchObject({ complete: false, rows: [] });
});

test("label: a hash table's nodes have the size of their blocks", async () => {
  await using program = startProcess([fixture("heap/names.cpp", ["-w"])]);
  await program.readLine();
  const { rows } = await heap({ pid: program.pid });
  const { label, bytes, count } = rows.find((row) => row.label.includes("unordered_map"));
  expect([label, bytes / count]).toEqual(["88-byte std::unordered_map node", 88]);
});

test("label: Bun's heap is not taken for V8's", async () => {
  await using program = startProcess([process.execPath, "-e", "console.log(); setInterval(() => {}, 1e6)"]);
  await program.readLine();
  expect((await heap({ pid: program.pid })).not_examined).toEqual(["Bun's heap (JavaScriptCore, mimalloc)"]);
});
