import { afterAll, beforeAll, expect } from "bun:test";
import { findTask } from "../../../../runtime/kernel/tasks";
import { engineEnv, missingEngines } from "../../../support/engines";
import { linuxImage, linuxTruth, serverImage, serverTruth } from "../../../support/images";
import { testIf } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { windowsImage } from "../../../support/windows-image";
import { launchBrowser } from "../../../system/manual/support";
import { patchableCopy } from "../../image/builtin/patched-image";
import { expectSound, PHONE, saveReport, visit } from "./support";

const isReady = Bun.which("chromium") && !missingEngines;
const test = testIf(isReady, missingEngines ?? "chromium");

let browser;
let server;
let planted;
beforeAll(async () => {
  if (!isReady) return;
  [browser, server] = await Promise.all([launchBrowser(), startServer()]);
  planted = await saveReport(server, { image_path: serverImage("planted") });
});
afterAll(() => Promise.all([browser?.close(), server?.close()]));

test("the server's report holds triage's findings, the guest's tree, sockets and commands, and the hash", async () => {
  const [image_path, truth] = [serverImage("planted"), serverTruth("planted")];
  const { findings, not_seen } = await server.call("memory_full_triage", { image_path, limit: 1000 });
  await using visitor = await visit(browser, planted);
  const { page, text, texts } = visitor;
  expect(planted.complete).toBe(true);
  expect(await text(".summary")).toStartWith(`${findings.length} findings: `);
  expect(await page.locator(".finding").count()).toBe(findings.length);
  for (const { pid, summary, evidence } of findings) {
    const card = await text(pid === undefined ? "#findings" : `#findings-${pid}`);
    for (const fact of [summary, ...Object.values(evidence)]) expect(card).toContain(String(fact));
  }

  const parents = await page.$$eval(".tree div[id]", (lines) =>
    lines.map((line) => [line.id, line.parentElement.parentElement.closest("li:has(> div)")?.firstElementChild.id]),
  );
  const drawn = new Map(parents);
  const lasting = truth.processes.filter(({ pid, status }) => drawn.has(`process-${pid}`) && status.PPid !== "0");
  expect(lasting.length).toBeGreaterThan(truth.processes.length - 5);
  for (const { pid, status } of lasting) expect(drawn.get(`process-${pid}`)).toBe(`process-${status.PPid}`);

  const listener = truth.planted["listener run from /tmp"];
  expect((await texts("#connections tr")).filter((row) => row.includes(`agent ${listener}`)).join()).toContain(":8081");
  const sockets = await texts("#connections tr");
  expect(sockets.findLastIndex((row) => row.includes("LISTEN"))).toBeLessThan(
    sockets.findIndex((row) => row.includes("TIME_WAIT")),
  );
  const typed = await texts(".events .commands code");
  expect(typed.filter((command) => truth.typed.intruder.includes(command))).toEqual(truth.typed.intruder);
  const times = await texts(".events time");
  expect(times).toEqual(times.toSorted());
  for (const blindSpot of not_seen) expect(await text("#not-checked")).toContain(blindSpot);
  const [sha256] = (await Bun.$`sha256sum ${image_path}`.text()).split(" ");
  for (const fact of [sha256, "Linux version 6.1", "builtin"]) expect(await text("#provenance")).toContain(fact);
  await expectSound(page);
  expect(planted.markup).toContain("DB_PASSWORD");
  expect(planted.markup).not.toContain("not-a-real-secret");
});

test("the keyboard reaches a section, a process, its findings, a filter and a folded list", async () => {
  await using visitor = await visit(browser, planted);
  const { page } = visitor;
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const target = () => page.evaluate(() => document.querySelector(":target").id);
  await press("Tab", "Enter", "Tab", "Enter");
  const pid = (await target()).replace("process-", "");
  await press("Tab", "Enter");
  expect(await target()).toBe(`findings-${pid}`);

  await page.locator('nav a[href="#timeline"]').press("Enter");
  const [finding, file] = [".events .findings", ".events .files"].map((selector) => page.locator(selector).first());
  expect([await finding.isVisible(), await file.isVisible()]).toEqual([true, false]);
  await press("Tab", "Space", "Tab", "Tab", "Tab", "Space");
  expect([await finding.isVisible(), await file.isVisible()]).toEqual([false, true]);

  await page.locator('nav a[href="#not-checked"]').press("Enter");
  await press("Tab", "Enter");
  expect(await page.locator("#not-checked details table").isVisible()).toBe(true);
});

test("it fits a phone, follows a dark theme, and prints unfolded in black on white", async () => {
  await using visitor = await visit(browser, planted, { ...PHONE, colorScheme: "dark" });
  const { page } = visitor;
  const state = () =>
    page.evaluate(() => ({
      isDark: Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128,
      isUnfolded: document.querySelector(".tree details ul").checkVisibility(),
    }));
  expect(await state()).toEqual({ isDark: true, isUnfolded: false });
  await page.emulateMedia({ media: "print" });
  expect(await state()).toEqual({ isDark: false, isUnfolded: true });
  await page.emulateMedia({ media: "screen" });
  await expectSound(page);
});

test("its policy stops a script and a request even if one got in", async () => {
  const path = `${planted.path}.altered.html`;
  const intruder = `<script>document.title = "run"</script><img src="data:image/svg+xml,<svg/>">`;
  await Bun.write(path, planted.markup.replace("<main>", `<main>${intruder}`));
  await using visitor = await visit(browser, { path });
  expect(await visitor.page.title()).not.toBe("run");
  expect(visitor.faults.splice(0).filter((fault) => fault.includes("Content Security Policy"))).toHaveLength(2);
});

test("hostile names of processes stay text", async () => {
  const names = ["<script>x=1//", '"><img src=x>', "</strong><b>&lt", "a\u202egpj.exe", "\x1b[2J\r\n\u200b"];
  const shown = [...names.slice(0, 3), "a\\u202egpj.exe", "\\u001b[2J\\u000d\\u000a\\u200b"];
  using copy = await patchableCopy(linuxImage());
  const pids = linuxTruth().processes.flatMap(({ pid, role }) => (role ? pid : []));
  for (const [at, name] of names.entries())
    copy.writeFile(copy.offsetOf(findTask(copy.kernel, pids[at]).member("comm").address), Buffer.from(`${name}\0`));
  await using visitor = await visit(browser, await saveReport(server, { image_path: copy.path }), PHONE);
  for (const [at, name] of shown.entries()) expect(await visitor.text(`#process-${pids[at]} strong`)).toBe(name);
  expect(await visitor.texts(".events strong")).toEqual(expect.arrayContaining(shown));
  await expectSound(visitor.page);
});

test("a Windows image, synthetic, is reported through the engines", async () => {
  await using withEngines = await startServer([], { env: engineEnv() });
  const { path: image_path } = windowsImage("planted");
  await using visitor = await visit(browser, await saveReport(withEngines, { image_path }));
  expect(await visitor.text("#findings")).toContain("Hidden process");
  expect(await visitor.text("#process-4 + ul")).toContain("smss.exe");
  expect(await visitor.text("#connections")).toContain("ESTABLISHED");
  expect(await visitor.text(".events")).toContain("lsass.exe");
  expect(await visitor.text("#provenance")).toMatch(/ntkrnlmp\.pdb.*vol3 \d/);
  await expectSound(visitor.page);
  expect(await server.fail("report", { image_path })).toContain("pagewalk setup");
});
