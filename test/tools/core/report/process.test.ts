import { Database } from "bun:sqlite";
import { afterAll, beforeAll, expect } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gdbCore } from "../../../support/cores";
import { eventually, fixture, startProcess } from "../../../support/fixtures";
import { root, scratchFolder } from "../../../support/folders";
import { testWith } from "../../../support/needs";
import { cli, startServer } from "../../../support/server";
import { shared, testWithShared } from "../../../support/shared";
import { launchBrowser } from "../../../system/manual/support";
import { FORGETFUL, LOST_AT_A_STOP, startBlocking, switchesOf, unobserved } from "../../../system/undisturbed/support";
import { DESKTOP, expectSound, PHONE, saveReport, visit } from "./support";

const test = testWith("chromium", "gdb", "c++", "python3");
const HOSTILE = '"><b>\u202e\x1b<img src=x onerror=alert(1)>';
const SHOWN = '"><b>\\u202e\\u001b<img src=x onerror=alert(1)>';
const SECRET = "correct-horse-battery";

let browser;
let server;
let core;
const crashed = () => (core ??= gdbCore([fixture("crash/hostile.cpp"), HOSTILE, `--password=${SECRET}`]));
beforeAll(async () => {
  [browser, server] = await Promise.all([Bun.which("chromium") && launchBrowser(), startServer()]);
});
afterAll(() => Promise.all([browser?.close(), server?.close()]));

test("a core's report gives the cause, the address space and the heap, with hostile text as text", async () => {
  const report = await saveReport(server, { core_path: crashed() });
  expect(report.summary).toEndWith("In price (hostile.cpp:22). The culprit is order.customer.");
  for (const screen of [DESKTOP, PHONE]) {
    await using visitor = await visit(browser, report, screen);
    const { page, text, texts } = visitor;
    expect(await text("#cause h3")).toBe("Null dereference");
    expect(await text(".source")).toContain('order.customer->discount; // </pre><script>document.title = "run"');
    expect(await text("#cause table")).toMatch(/customer = 0x0.*<img src=x onerror=alert\(1\)>/s);
    expect(await text("header")).toContain(SHOWN);
    expect(await text(".space .hole")).toContain("fault 0x8");
    expect(await texts(".space strong")).toEqual(expect.arrayContaining(["[stack]", `memfd:${SHOWN} (deleted)`]));
    expect(await text("#heap h3 ~ table")).toContain("Receipt");

    const { rows, used_bytes } = await server.callAll("heap", { core_path: crashed() });
    const share = await page.$eval(".treemap", (map) => {
      const area = (element) => element.getBoundingClientRect().width * element.getBoundingClientRect().height;
      const tile = [...map.children].find((one) => one.textContent.startsWith("Customer: "));
      return area(tile.querySelector("rect")) / area(map);
    });
    expect(share).toBeCloseTo(rows.find(({ label }) => label === "Customer").bytes / used_bytes, 2);
    await expectSound(page);
  }
});

for (const [language, argv] of [
  ["C", () => [fixture("crash/locks.c"), "mutex"]],
  ["Python", () => ["python3", join(root, "test/fixtures/crash/locks.py")]],
])
  test(`a live deadlock in ${language} is drawn as a cycle, and the process is let go`, async () => {
    await using target = startProcess(argv());
    const tids = [await target.readLine(), await target.readLine()].map((line) => line.split(" ")[1]);
    await eventually(async () => (await server.call("crash_report", { pid: target.pid })).cause === "deadlock");
    await using visitor = await visit(browser, await saveReport(server, { pid: target.pid }), PHONE);
    expect((await visitor.texts(".cycle p")).sort()).toEqual(
      [tids, tids.toReversed()].map(([one, other]) => `Thread ${one} waits for thread ${other}`).sort(),
    );
    expect(await visitor.text("#stack-0")).toContain(language === "C" ? "locks.c:" : "locks.py:12");
    await expectSound(visitor.page);
    expect(readFileSync(`/proc/${target.pid}/status`, "utf8")).toMatch(/State:\tS.*TracerPid:\t0\n/s);
  });

testWithShared("windows/minidumps")("a minidump's report says why it has no picture of the heap", async () => {
  const report = await saveReport(server, { core_path: shared("windows/minidumps/test.dmp") });
  expect(report.complete).toBe(false);
  expect(report.markup).toContain("0xc0000005");
  expect(report.markup).toMatch(/<section id="heap".*Windows heap, which is not examined.*<section id="not-checked"/s);
  expect(report.markup).not.toContain('class="treemap"');
});

test("the command saves the page in the working folder, replaces no file, and records its calls in a case", async () => {
  const [cwd, kept] = [scratchFolder("cwd"), scratchFolder("case")];
  const run = (...flags) => cli(["report", crashed(), ...flags], { cwd });
  const replies = [await run("--case", kept), await run("--allow-sensitive")];
  const [plain, sensitive] = replies.map(({ stderr }) => /^Saved (.*)$/m.exec(stderr)[1]);
  expect(readdirSync(cwd)).toHaveLength(2);
  expect(readFileSync(plain, "utf8")).not.toContain(SECRET);
  expect(readFileSync(sensitive, "utf8")).toContain(SECRET);
  using database = new Database(join(kept, "case.sqlite"), { readonly: true });
  expect(database.query("SELECT tool FROM calls").values().flat()).toEqual(
    expect.arrayContaining(["crash_report", "backtrace", "heap", "maps", "report"]),
  );
});

test("each start-up flag refuses what it refuses of the tools within", async () => {
  await using target = startProcess([fixture("crash/locks.c"), "mutex"]);
  await target.readLine();
  const cwd = scratchFolder("cwd");
  for (const [words, flag] of [
    [["--pid", target.pid, "--toolsets", "live,image"], "--toolsets"],
    [["--pid", target.pid, "--toolsets", "live", "--allow-network"], "--toolsets"],
    [["--pid", target.pid, "--only-children"], "--only-children"],
    [["--core-path", crashed(), "--toolsets", "image"], "--toolsets"],
    [["--core-path", crashed(), "--root", cwd], "--root"],
    [["--core-path", crashed(), "--deny", "sensitive", "--allow-sensitive"], "--deny sensitive"],
    [["--core-path", crashed(), "--deny", "network", "--allow-network"], "--deny network"],
  ])
    expect((await cli(["report", ...words], { cwd })).stderr).toMatch(new RegExp(`^denied: .*${flag}`));
  expect(readdirSync(cwd)).toEqual([]);

  await using readOnly = await startServer(["--read-only"]);
  const unpaused = await saveReport(readOnly, { pid: target.pid });
  expect(unpaused.warnings.map((warning) => /^(\w+): .*--read-only/.exec(warning)?.[1])).toEqual([
    "Cause",
    "Threads",
    "Heap",
  ]);
  expect(unpaused.markup.match(/This section could not be made/g)).toHaveLength(3);
  expect(unpaused.markup).toContain("[stack]");

  await using debugOnly = await startServer(["--toolsets", "debug"]);
  const unmapped = await saveReport(debugOnly, { core_path: crashed() });
  expect(unmapped.warnings.join()).toContain("Address space, Provenance: This needs the live toolset");
  expect(unmapped.markup).not.toContain("[stack]");
});

for (const mode of [FORGETFUL[0], LOST_AT_A_STOP[0]])
  test(`a call that a stop would disturb ends as if nobody had looked: ${mode}`, async () => {
    await using target = await startBlocking(mode);
    const switches = switchesOf(target.pid);
    expect((await saveReport(server, { pid: target.pid })).markup).toContain("<code>block</code>");
    expect(switchesOf(target.pid)).toBe(switches);
    expect(await target.release()).toEqual(await unobserved(mode));
  });
