// arm64 dumps. A real kernel writes the cores, in one emulated machine, and gdb-multiarch and objdump are the oracles.
import { afterAll, expect } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { arm64Program, emulatorCore, kernelCores, SYSROOT, testOnArm64 as test } from "../../../support/arm64";
import { root, scratchFolder } from "../../../support/folders";
import { startServer } from "../../../support/server";
import { compareWithGdb } from "../variables/compare";
import { CONTEXTS, minidumpOf } from "./minidump";

const server = await startServer();
afterAll(() => server.close());

const SIGNED = "-mbranch-protection=standard";
const [SIGQUIT, SIGABRT] = [3, 6];
const own = (...flags) => arm64Program("arm64.c", "-O2", SIGNED, ...flags);
const CAUSES = {
  null_write: "null_dereference",
  null_call: "bad_jump",
  thread_overflow: "stack_overflow",
  assert: "assertion_failure",
  double_free: "heap_corruption",
  read_only: "read_only_write",
  non_canonical: "non_canonical_address",
  illegal: "trap",
};
const LOCKS = ["plain", "rw", "stdio", "pi"];
const CULPRITS = ["chain", "bad_index", "length", "stream", "callback", "corrupt_call", "number"];

function makeCores() {
  const faults = arm64Program("crash/faults.c", SIGNED);
  const locks = arm64Program("crash/locks.c", "-O2", SIGNED);
  const library = (...flags) => arm64Program("variables/library.c", "-shared", "-fPIC", ...flags);
  const files = [library(), library("-Dtouch=touch_loaded", "-Din_library=in_loaded", "-Dshared_count=other")];
  const each = (names, job) => Object.fromEntries(names.map((name) => [name, job(name)]));
  const jobs = {
    ...each(Object.keys(CAUSES), (name) => ({ argv: [faults, name] })),
    ...each(LOCKS, (name) => ({ argv: [locks, name], signal: SIGABRT })),
    ...each(CULPRITS, (name) => ({ argv: [arm64Program("culprit/bad.c", "-O2", SIGNED), name] })),
    ...each(["leaf", "handled", "forge", "tag", "asserts"], (name) => ({ argv: [own(), name] })),
    waits: { argv: [faults, "waits"], signal: SIGQUIT },
    stripped: { argv: [arm64Program("crash/faults.c", "-static", "-s"), "deadlock"], signal: SIGQUIT },
    interrupted: { argv: [locks, "self", "abort"], signal: SIGABRT },
    bare: { argv: [own("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"), "handled"] },
    kinds: { argv: [arm64Program("variables/kinds.c", "-O2", SIGNED)] },
    loader: { argv: [arm64Program("variables/loader.c", files[0]), files[1]], files, signal: SIGQUIT },
    heap: { argv: [arm64Program("heap/known.c")], signal: SIGQUIT },
  };
  return { jobs, cores: kernelCores(jobs) };
}

let made;
function caseOf(name) {
  made ??= makeCores();
  return { core_path: made.cores[name], program: made.jobs[name].argv[0] };
}
const ask = (tool, name, input = {}) => server.callAll(tool, { core_path: caseOf(name).core_path, ...input });
const report = (name) => server.call("crash_report", { core_path: caseOf(name).core_path });
const framesIn = async (target) =>
  (await server.call("backtrace", { ...target, max_frames: 40 })).rows[0].frames.filter(({ inlined }) => !inlined);
const namesIn = (frames) => frames.flatMap((frame) => frame.function ?? []);
const textOf = async (target, expression) => (await server.call("variables", { ...target, expression })).rows[0].text;

const GDB = ["gdb-multiarch", "-iex", `set solib-search-path ${SYSROOT}/lib`, "-iex", "set backtrace past-main on"];
function gdb({ program, core_path }, ...commands) {
  const script = commands.flatMap((command) => ["-ex", command]);
  return Bun.spawnSync([...GDB, "-nx", "-batch", ...script, program, core_path]).stdout.toString();
}

const PRINT_STACKS = `for thread in gdb.selected_inferior().threads():
  thread.switch(); frame = gdb.newest_frame(); found = []
  while frame and len(found) < 40:
    if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME): found.append(hex(frame.pc()))
    frame = frame.older()
  print("STACK", thread.ptid[1], *found)`;

test("every thread's stack has gdb's frames, through signed returns, leaves and signal handlers", async () => {
  for (const name of ["leaf", "handled", "null_call", "assert", "thread_overflow", "waits", "interrupted", "loader"]) {
    const stacks = gdb(caseOf(name), `python exec(${JSON.stringify(PRINT_STACKS)})`).match(/^STACK .*/gm);
    for (const [, tid, ...expected] of stacks.map((line) => line.split(" "))) {
      const frames = await framesIn({ core_path: caseOf(name).core_path, tid: Number(tid) });
      expect(
        frames.map(({ address }) => address),
        name,
      ).toEqual(expected);
    }
  }
});

test("code without unwind information is followed by its frame records, through a handler and a leaf", async () => {
  const frames = await framesIn({ core_path: caseOf("bare").core_path });
  expect(namesIn(frames)).toEqual(["raise", "abort", "give_up", "<signal handler called>", "leaf", "middle"]);
  expect(frames).toHaveLength((await framesIn({ core_path: caseOf("handled").core_path })).length);
  expect(frames.at(-1).guessed).toBe(true);
});

test("crashes get their causes", async () => {
  const expected = { ...CAUSES, handled: "null_dereference", forge: "bad_jump", tag: "read_only_write" };
  const found = {};
  for (const name of Object.keys(expected)) found[name] = (await report(name)).cause;
  expect(found).toEqual(expected);
  expect((await report("forge")).explanation).toMatch(/pointer authentication failed/i);
  expect((await report("assert")).message).toContain("zero == 1");
  expect((await report("asserts")).message).toBe('_serverAssert("1 == 2", "debug.c")');
});

test("culprits in optimised code are those that the fixture allows", async () => {
  const source = readFileSync(join(root, "test/fixtures/culprit/bad.c"), "utf8");
  for (const name of CULPRITS) {
    const allowed = new RegExp(`// ${name}: (.*)`).exec(source)[1].split(" | ");
    expect(allowed, name).toContain((await report(name)).culprit);
  }
});

test("deadlocks and waits are read, though the kernel records no system call", async () => {
  for (const name of [...LOCKS, "stripped"]) expect((await report(name)).deadlock, name).toHaveLength(2);
  expect((await report("interrupted")).deadlock).toHaveLength(1);
  const calls = (await report("waits")).threads.map(({ system_call }) => system_call);
  expect(calls.sort()).toEqual(["clock_nanosleep", "futex", "futex", "futex", "ppoll", "read"]);
});

test("registers are gdb's", async () => {
  const { registers } = await server.call("registers", { core_path: caseOf("leaf").core_path, include: "all" });
  const names = Object.keys(registers);
  const commands = names.map((name) => `p/x $${name}${name[0] === "v" ? ".q.u[0]" : ""}`);
  expect(Object.values(registers)).toEqual(gdb(caseOf("leaf"), ...commands).match(/(?<=^\$\d+ = ).*/gm));
  expect(names).toEqual(expect.arrayContaining(["x30", "cpsr", "tpidr", "pauth_cmask", "v31", "fpsr"]));
});

test("variables are gdb's", async () => {
  const { equal, wrong, withheld } = await compareWithGdb(server, caseOf("kinds"), GDB);
  expect(wrong).toEqual([]);
  expect(Object.keys(withheld).filter((why) => !why.endsWith("the callee did not save"))).toEqual([]);
  expect(equal).toBeGreaterThanOrEqual(30);
});

test("floats, thread-locals and tagged pointers have the program's values", async () => {
  const leaf = { core_path: caseOf("leaf").core_path };
  const texts = await Array.fromAsync(["price", "rate", "own", "tagged->id"], (one) => textOf(leaf, one));
  expect(texts).toEqual(["2.5", "0.25", "8", "42"]);
  expect(await textOf(leaf, "third")).toMatch(/^0\.3{30}/);
  expect(await textOf(leaf, "tagged->name")).toMatch(/^0x2b\w{14} "tagged text"$/);
  const { rows } = await server.call("mem_inspect", {
    ...leaf,
    address: await textOf(leaf, "(long) tagged"),
    length: 16,
  });
  expect(rows[1].string).toBe("tagged text");
  const loader = { core_path: caseOf("loader").core_path };
  expect([await textOf(loader, "in_library"), await textOf(loader, "in_loaded")]).toEqual(["22", "33"]);
});

test("the heap has the fixture's leaks and no others, and no damage", async () => {
  expect(await ask("heap", "heap")).toMatchObject({ allocator: "glibc", complete: true });
  expect(await ask("heap", "heap", { view: "leaks" })).toMatchObject({ leaked_blocks: 203 });
  expect(await ask("heap", "heap", { view: "damage" })).toMatchObject({ complete: true, rows: [] });
});

test("disassembly has objdump's instructions, and names stubs and data", async () => {
  const listing = Bun.spawnSync(["aarch64-linux-gnu-objdump", "--disassemble=main", own()]).stdout.toString();
  const expected = [...listing.matchAll(/^ +\w+:\t\w{8} \t(\S+).*?(<\w+@plt>)?$/gm)];
  const { rows } = await ask("disassemble", "leaf", { address: "main", count: expected.length });
  const ours = rows.map(({ text }) => [text.split(" ")[0], /<\w+@plt>/.exec(text)?.[0]]);
  expect(ours).toEqual(expected.map(([, mnemonic, stub]) => [mnemonic, stub]));
  expect(rows.some(({ text }) => /^(add|str) .* # 0x\w+ <tagged>$/.test(text))).toBe(true);
});

for (const pageSize of [4096, 16384, 65536]) {
  test(`qemu-user's core with pages of ${pageSize} bytes, which has no signature mask, signal details or thread pointers`, async () => {
    const core_path = emulatorCore([own(), "leaf"], ["-p", String(pageSize)]);
    const target = { core_path, exe_path: own(), sysroot: SYSROOT };
    const { cause, culprit, frames } = await server.call("crash_report", target);
    expect([cause, culprit]).toEqual(["null_dereference", "nowhere"]);
    const places = (all) => all.map(({ function: name, module, offset }) => [name, module, offset]);
    expect(places(frames)).toEqual(places((await report("leaf")).frames));
    expect(await textOf(target, "own")).toBe("8");
    // With larger pages, QEMU leaves out the mapping that holds the first thread's descriptor.
    const counts = pageSize === 4096 ? { complete: true, used_blocks: 3 } : {};
    expect(await server.call("heap", { ...target, view: "damage" })).toMatchObject({ ...counts, rows: [] });
  });
}

async function leafThread() {
  const target = { core_path: caseOf("leaf").core_path };
  const { tid, registers } = await server.call("registers", { ...target, include: "all" });
  const { hex } = await server.call("mem_read", { ...target, address: registers.sp, length: 1024 });
  const { tpidr, pauth_cmask, pauth_dmask, ...held } = registers;
  const { rows: modules } = await ask("modules", "leaf");
  return { tid, registers: { ...held, fpsr: "0x11", fpcr: "0x400000" }, stack: Buffer.from(hex, "hex"), modules };
}

function saved(bytes) {
  const path = join(scratchFolder("dump"), "dump");
  writeFileSync(path, bytes);
  return path;
}

for (const [name, layout] of Object.entries(CONTEXTS)) {
  test(`a synthetic minidump of a core's thread, with the ${name} context, has its registers and frames`, async () => {
    const thread = await leafThread();
    const core_path = saved(minidumpOf(layout, thread));
    expect((await server.call("registers", { core_path, include: "all" })).registers).toEqual(thread.registers);
    const { cause, frames } = await server.call("crash_report", { core_path });
    expect(cause).toBe("null_dereference");
    const addresses = (all) => all.map(({ address }) => address);
    expect(addresses(frames)).toEqual(addresses((await report("leaf")).frames));
  });
}

test("seeded mutations of registers, notes and stacks give answers or clear errors", async () => {
  const core = readFileSync(caseOf("handled").core_path);
  const notes = core.indexOf("CORE\0");
  const signalFrame = core.lastIndexOf(Buffer.from("01805046", "hex"));
  const thread = await leafThread();
  const subjects = [
    [core, notes, notes + 6000],
    [core, signalFrame - 1500, signalFrame + 100],
    ...Object.values(CONTEXTS).map((layout) => [minidumpOf(layout, thread), 128, 1400]),
  ];
  let seed = 64;
  const random = (below) => {
    seed = (seed * 48271) % 0x7fffffff;
    return seed % below;
  };
  const core_path = saved("");
  for (let round = 0; round < Number(process.env.MUTATIONS ?? 40); round++) {
    const [original, start, end] = subjects[round % subjects.length];
    const bytes = Buffer.from(original);
    for (let count = 1 + random(40); count > 0; count--) {
      const at = start + random(end - start);
      if (random(2)) bytes[at] = random(256);
      else bytes.fill(random(2) * 255, at, at + 8);
    }
    writeFileSync(core_path, bytes);
    for (const tool of ["crash_report", "backtrace", "variables", "heap"]) {
      const outcome = await server.call(tool, { core_path }).then(() => "", String);
      expect(outcome, `round ${round}, ${tool}`).not.toMatch(/internal|timeout|closed/i);
    }
  }
});
