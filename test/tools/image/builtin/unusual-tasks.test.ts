// States that the captures lack, written into a copy of one.
import { afterAll, expect } from "bun:test";
import { closeSync, copyFileSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { openLinuxKernel } from "../../../../runtime/kernel/open-kernel";
import { findTask } from "../../../../runtime/kernel/tasks";
import { openImage } from "../../../../runtime/targets/image/open";
import { scratchFolder } from "../../../support/folders";
import { linuxImage, linuxTruth } from "../../../support/images";
import { startServer } from "../../../support/server";
import { testWithShared } from "../../../support/shared";

const test = testWithShared("linux-images");
const server = await startServer();
afterAll(() => server.close());
const call = { signal: new AbortController().signal, progress() {}, warn() {} };
const playing = (role) => linuxTruth().processes.find((one) => one.role === role);
const EXIT_ZOMBIE = 0x20n;
const TASK_DEAD = 0x80n;

/** Runs plugins on a copy in which `edit` has set some members. */
async function edited(edit) {
  using image = openImage(linuxImage(), () => true);
  const kernel = await openLinuxKernel(image, call);
  const image_path = join(scratchFolder(), "edited.elf");
  copyFileSync(image.path, image_path);
  const fd = openSync(image_path, "r+");
  const set = ({ address, size }, value) => {
    const [{ offset }] = kernel.space.extents(address, address + BigInt(size));
    writeSync(fd, Buffer.from(new BigUint64Array([value]).buffer), 0, size, offset);
  };
  edit({ kernel, set, task: (role) => findTask(kernel, playing(role).pid) });
  closeSync(fd);
  return (plugin, role) =>
    server.callAll("memory_run_plugin", { image_path, plugin, params: role && { pid: playing(role).pid } });
}

test("a zombie has no memory, a process outlives its main thread, and an unlinked one is read by pid", async () => {
  const run = await edited(({ set, task }) => {
    for (const dead of [task("heap"), task("threads")]) {
      set(dead.member("mm"), 0n);
      set(dead.member("__state"), TASK_DEAD);
      set(dead.member("exit_state"), EXIT_ZOMBIE);
    }
    const [before, after] = ["prev", "next"].map((link) => task("rwx").follow(`tasks.${link}`));
    set(before.member("next"), after.address);
    set(after.member("prev"), before.address);
  });
  expect(await run("pslist", "heap")).toMatchObject({ complete: true, rows: [{ state: "Z" }] });
  expect(await run("cmdline", "heap")).toMatchObject({ complete: true, rows: [{ args: [] }] });
  expect(await run("maps", "heap")).toMatchObject({ complete: true, total: 0 });
  const { cmdline, maps, exe } = playing("threads");
  expect(await run("cmdline", "threads")).toMatchObject({ complete: true, rows: [{ args: cmdline }] });
  expect(await run("maps", "threads")).toMatchObject({ complete: true, total: maps.length });
  expect((await run("executables", "threads")).rows).toMatchObject([{ path: exe }]);
  expect((await run("pslist", "rwx")).total).toBe(0);
  expect(await run("cmdline", "rwx")).toMatchObject({
    complete: true,
    rows: [{ args: playing("rwx").cmdline }],
    warnings: [expect.stringContaining("may have been hidden")],
  });
  expect(await run("maps", "rwx")).toMatchObject({ complete: true, total: playing("rwx").maps.length });
  expect(await run("malfind")).toMatchObject({ complete: true, rows: [{ pid: playing("rwx").pid }] });
});

test("a list that does not close after its newest process lacks nothing", async () => {
  const { processes } = linuxTruth();
  const run = await edited(({ kernel, set, task }) => {
    const newest = kernel.global("init_task", "task_struct").follow("tasks.prev");
    set(newest.member("next"), task("server").member("tasks").address);
  });
  const { complete, rows } = await run("pslist");
  expect([complete, rows.map(({ pid }) => pid)]).toEqual([true, processes.map(({ pid }) => pid)]);
});

test("a broken list, absent arguments and a lost tree are gaps that cost nothing else", async () => {
  const run = await edited(({ set, task }) => {
    set(task("server").member("tasks.next"), 0xdead000000000100n);
    const mm = task("files").follow("mm");
    const untouched = mm.integer("start_stack") - 0x18000n;
    set(mm.member("arg_start"), untouched);
    set(mm.member("arg_end"), untouched + 40n);
    set(task("heap").follow("mm").member("mm_mt.ma_root"), 0xffff00000000001en);
  });
  const listing = await run("pslist");
  expect(listing).toMatchObject({ complete: false, warnings: [expect.stringContaining("both ends")] });
  expect(listing.rows.map(({ pid }) => pid)).toEqual(linuxTruth().processes.map(({ pid }) => pid));

  const { pid, comm } = playing("files");
  const absent = await run("cmdline", "files");
  expect([absent.complete, absent.rows]).toEqual([false, [{ pid, name: comm }]]);
  expect(absent.warnings.join()).toContain("swapped out");

  const maps = await run("maps");
  const others = linuxTruth().processes.filter(({ role }) => role !== "heap");
  expect(maps).toMatchObject({ complete: false, total: others.flatMap((one) => one.maps ?? []).length });
  expect(maps.warnings.join()).toContain(`mappings in pid ${playing("heap").pid}; 0 were read`);
});
