import { expect } from "bun:test";
import { existsSync } from "node:fs";
import { listedModules, moduleRanges } from "../../../../runtime/kernel/modules";
import { findTask } from "../../../../runtime/kernel/tasks";
import { childrenOf } from "../../../bench/measure";
import { engineEnv, testWithEngines } from "../../../support/engines";
import { LINUX_SYMBOLS, linuxImage, linuxTruth } from "../../../support/images";
import { testIf } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { noGap, patchableCopy } from "./patched-image";

const testWithImages = testIf(existsSync(LINUX_SYMBOLS), "../shared/linux-images");
const EXIT_DEAD = 0x10n;
const TASK_NEW = 0x800n;
const GETDENTS64 = 217;

const grave = ({ findings }) => findings.filter(({ severity }) => !["low", "info"].includes(severity));
const PLANTED = ["deleted_executable", "injected_code", "memfd_executable"];
const added = (triage) => grave(triage).filter(({ kind }) => !PLANTED.includes(kind));

for (const version of ["6.1", "5.10"]) {
  const pidOf = (role) => linuxTruth(version).processes.find((process) => process.role === role).pid;

  testWithImages(`${version}: with no engine installed, triage flags exactly the planted processes`, async () => {
    await using server = await startServer();
    const triage = await server.call("memory_full_triage", { image_path: linuxImage(version) });
    expect(triage.checks.filter(({ status }) => status !== "run")).toEqual([]);
    expect(triage.complete).toBe(true);
    expect(
      grave(triage)
        .map(({ kind, pid }) => `${kind} ${pid}`)
        .sort(),
    ).toEqual([
      `deleted_executable ${pidOf("unlinked")}`,
      `injected_code ${pidOf("rwx")}`,
      `memfd_executable ${pidOf("memfd")}`,
    ]);
  });

  testWithImages(`${version}: triage finds what a rootkit changes, and not what the kernel does`, async () => {
    await using server = await startServer();
    using copy = await patchableCopy(linuxImage(version));
    const { kernel } = copy;
    const after = async (change) => {
      change();
      const triage = await server.call("memory_full_triage", { image_path: copy.path });
      copy.restore();
      return triage;
    };
    const [heap, files, client] = ["heap", "files", "client"].map((role) => findTask(kernel, pidOf(role)));
    const [first, module] = listedModules(kernel, noGap);
    const name = module.text("name");
    const handler = moduleRanges(module)[0].start + 16n;
    const entry = (table, number) => kernel.symbols.named(table)[0].address + BigInt(8 * number);

    const rootkit = await after(() => {
      copy.unlink(heap.member("tasks"));
      copy.unlink(client.member("sibling"));
      copy.unlink(module.member("list"));
      copy.setWord(entry("sys_call_table", GETDENTS64), handler);
      copy.setWord(entry("sys_call_table", 0), heap.address);
    });
    expect(rootkit.complete).toBe(true);
    expect(added(rootkit)).toMatchObject([
      { kind: "hidden_module", name, evidence: { found_in: "module_kset and mod_tree", missing_from: "module list" } },
      { kind: "hooked_system_call", evidence: { number: 0, handler: `0x${heap.address.toString(16)}` } },
      { kind: "hooked_system_call", evidence: { table: "sys_call_table", number: GETDENTS64, module: name } },
      { kind: "hidden_process", pid: pidOf("client"), evidence: { missing_from: "lists of children" } },
      { kind: "hidden_process", pid: pidOf("heap"), name: heap.text("comm"), evidence: { missing_from: "task list" } },
    ]);

    const passing = await after(() => {
      copy.unlink(client.member("tasks"));
      copy.set(client.member("exit_state"), EXIT_DEAD);
      copy.unlink(files.member("sibling"));
      copy.set(files.member(files.has("__state") ? "__state" : "state"), TASK_NEW);
      copy.unlink(first.member("mkobj.kobj.entry"));
      copy.set(first.member("state"), kernel.constant("MODULE_STATE_GOING"));
    });
    expect(added(passing)).toEqual([]);

    const broken = await after(() => copy.set(client.member("tasks.next"), 0xdead000000000100n));
    expect(added(broken)).toEqual([]);
    expect(broken.complete).toBe(false);
    const [firstCut, nextCut] = broken.checks.filter(({ status }) => status === "partial");
    expect([firstCut.reason, nextCut.reason]).toEqual([expect.stringContaining("is broken"), `See ${firstCut.check}.`]);
  });
}

testWithEngines("triage of a Linux image starts no other engine, though they are installed", async () => {
  await using server = await startServer([], { env: engineEnv() });
  const { checks } = await server.call("memory_full_triage", { image_path: linuxImage() });
  expect(new Set(checks.flatMap(({ sources }) => sources.map(({ engine }) => engine)))).toEqual(new Set(["builtin"]));
  expect(childrenOf(server.pid)).toEqual([]);
});

testWithImages("a pid that is not in the image does not pass for a clean process", async () => {
  await using server = await startServer(["--toolsets", "all"]);
  const ask = (tool, pid) => server.call(tool, { image_path: linuxImage(), pid });
  for (const tool of [
    "memory_find_injected_code",
    "memory_find_c2_connections",
    "memory_hunt_process_anomalies",
    "memory_get_command_history",
  ]) {
    const { rows, complete, warnings } = await ask(tool, 99999);
    expect({ rows, complete }).toEqual({ rows: [], complete: false });
    expect(warnings).toContainEqual(expect.stringContaining("has pid 99999"));
  }
  expect(await ask("memory_find_injected_code", 1)).toMatchObject({ rows: [], complete: true });
});
