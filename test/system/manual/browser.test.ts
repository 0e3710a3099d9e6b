import { afterAll, expect } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { CLIENTS } from "../../../runtime/cli/clients";
import { testWith } from "../../support/needs";
import { binary, cli } from "../../support/server";
import { filesIn, launchBrowser, serveManual, writeManual } from "./support";

const test = testWith("chromium");
const PHONE = { viewport: { width: 360, height: 740 } };

const DESKTOP = { viewport: { width: 1280, height: 800 } };

let started;
afterAll(async () => {
  const [browser, site] = (await started) ?? [];
  await Promise.all([browser?.close(), site?.[Symbol.asyncDispose]()]);
});

/** A new visitor. On leaving, no request may have left the site and no error may have been logged. */
async function visit(path, { fromFiles = false, ...options } = {}) {
  started ??= (async () => [await launchBrowser(), await serveManual(), await writeManual()])();
  const [browser, site, folder] = await started;
  const base = fromFiles ? `${pathToFileURL(folder).href}/` : site.url;
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  const page = await context.newPage();
  const faults = [];
  context.on("request", (request) => request.url().startsWith(base) || faults.push(request.url()));
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  await page.goto(base + path);
  async function leave() {
    await context.close();
    expect(faults).toEqual([]);
  }
  return { page, base, folder, faults, [Symbol.asyncDispose]: leave };
}

const focused = (page) => page.evaluate(() => document.activeElement.id || document.activeElement.className);

for (const fromFiles of [false, true]) {
  const where = fromFiles ? "from files" : "served";

  test(`search works by keyboard and mouse, ${where}`, async () => {
    await using visitor = await visit("tools/run.html", { fromFiles });
    const { page, base } = visitor;
    const chosen = page.getByRole("option", { selected: true });
    async function search(query) {
      await page.keyboard.press("/");
      await page.keyboard.type(query);
      await page.getByRole("status").waitFor();
    }
    await search("mem_search");
    expect(await chosen.locator("strong").textContent()).toBe("mem_search");
    for (const key of ["ArrowDown", "ArrowDown", "ArrowUp"]) await page.keyboard.press(key);
    expect(await chosen.getAttribute("id")).toBe("search-hit-1");
    await page.keyboard.press("ArrowUp");
    await page.keyboard.press("Enter");
    await page.waitForURL(`${base}tools/mem_search.html`);

    await search("zzqx/<b>(");
    expect(await page.getByRole("combobox").inputValue()).toBe("zzqx/<b>(");
    expect(await page.getByRole("status").textContent()).toBe("Nothing matches.");
    await page.keyboard.press("Escape");
    expect([await page.getByRole("status").isVisible(), await focused(page)]).toEqual([false, ""]);

    await search("deadlcok");
    await page.getByRole("option").filter({ hasText: "›" }).first().click();
    await page.waitForURL(/\.html#/);
    expect(await page.locator(":target").count()).toBe(1);
    expect(await page.locator("main").textContent()).toMatch(/deadlock/i);
  });

  test(`a button copies its block, ${where}`, async () => {
    await using visitor = await visit("tools/run.html", { fromFiles });
    const { page } = visitor;
    await page.getByRole("button", { name: "Copy" }).last().press("Enter");
    await page.getByRole("button", { name: "Copied" }).waitFor();
    const spec = await Bun.file(`${import.meta.dir}/../../../specs/live/run.yaml`).text();
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(spec.trimEnd());
  });

  test(`the theme follows the system until it is toggled, and is remembered, ${where}`, async () => {
    await using visitor = await visit("index.html", { fromFiles, colorScheme: "dark" });
    const { page, base } = visitor;
    const isLight = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor === "rgb(255, 255, 255)");
    expect(await isLight()).toBe(false);
    await page.emulateMedia({ colorScheme: "light" });
    expect(await isLight()).toBe(true);
    await page.getByRole("button", { name: "Dark theme" }).click();
    await page.goto(`${base}tools/run.html`);
    expect(await isLight()).toBe(false);
    await page.getByRole("button", { name: "Dark theme", pressed: true }).click();
    expect(await isLight()).toBe(true);
  });
}

test("the first Tab shows a link that skips to the text", async () => {
  await using visitor = await visit("tools/valgrind_run.html");
  const { page } = visitor;
  await page.keyboard.press("Tab");
  expect(await focused(page)).toBe("skip");
  expect((await page.locator(".skip").boundingBox()).y).toBeGreaterThan(0);
  expect(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle)).toBe("solid");
  await page.keyboard.press("Enter");
  expect(await focused(page)).toBe("main-content");
});

test("every text colour has a contrast of 4.5 on every background, in both themes", async () => {
  await using visitor = await visit("index.html");
  async function luminance(name) {
    const colour = await visitor.page.evaluate((name) => {
      document.body.style.color = `var(--${name})`;
      return getComputedStyle(document.body).color;
    }, name);
    const [red, green, blue] = colour.match(/\d+/g).map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  }
  for (const colorScheme of ["light", "dark"]) {
    await visitor.page.emulateMedia({ colorScheme });
    for (const ink of ["text", "quiet", "accent"]) {
      for (const ground of ["page", "panel", "tint"]) {
        const ratio = (await luminance(ink)) / (await luminance(ground));
        expect(Math.max(ratio, 1 / ratio), `${ink} on ${ground}`).toBeGreaterThan(4.5);
      }
    }
  }
});

test("on a phone the menu leads to the pages", async () => {
  await using visitor = await visit("tools/run.html", PHONE);
  const { page, base } = visitor;
  const menu = page.getByRole("navigation", { name: "Manual" });
  expect(await menu.isVisible()).toBe(false);
  await page.getByRole("button", { name: "Pages" }).click();
  await menu.getByRole("link", { name: "maps", exact: true }).click();
  await page.waitForURL(`${base}tools/maps.html`);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});

test("the open menu takes the keyboard, and Escape gives it back", async () => {
  await using visitor = await visit("tools/run.html", PHONE);
  const { page } = visitor;
  for (const key of ["Tab", "Tab", "Enter", "Tab", "Tab"]) await page.keyboard.press(key);
  expect(await page.locator("#page-list :focus").isVisible()).toBe(true);
  await page.keyboard.press("Escape");
  expect([await focused(page), await page.locator("#page-list").isVisible()]).toEqual(["menu-button", false]);
});

test("a search finds the guide, through slips, other words and whole questions", async () => {
  await using visitor = await visit("index.html");
  const { page } = visitor;
  for (const [query, guide] of [
    ["crahs", "crashes"],
    ["laek", "leaks"],
    ["segfault", "crashes"],
    ["--read-only", "security"],
    ["how do I find a leak", "leaks"],
    ["why does my program hang?", "crashes"],
    ["memory leaks", "leaks"],
    ["brekpoint", "debugging"],
    ["--only-children", "security"],
    ["vs code", "clients"],
    ["use after free", "leaks"],
  ]) {
    await page.getByRole("combobox").fill(query);
    await page.getByRole("status").waitFor();
    const hits = await page.getByRole("option").evaluateAll((links) => links.map(({ pathname }) => pathname));
    expect(hits.slice(0, 3).join(" "), query).toContain(`/${guide}.html`);
  }
});

test("a console block copies its commands alone, each whole", async () => {
  await using visitor = await visit("crashes.html");
  const { page, base } = visitor;
  async function copyFirst() {
    await page.locator(".code:has(kbd) button").first().press("Enter");
    await page.getByRole("button", { name: "Copied" }).waitFor();
    return page.evaluate(() => navigator.clipboard.readText());
  }
  expect(await copyFirst()).toMatch(/^ulimit -c unlimited; .*\npagewalk crash_report .*core$/);
  await page.goto(`${base}investigating.html`);
  expect(await copyFirst()).toMatch(/^pagewalk memory_query .*"\n +SELECT [^"]+"$/);
});

test("the home page leads to each client's entry, as `config` prints it", async () => {
  await using visitor = await visit("index.html");
  const { page } = visitor;
  await page.getByRole("link", { name: "set up your client" }).press("Enter");
  await page.getByRole("heading", { name: "VS Code" }).waitFor();
  const printed = [...CLIENTS.keys()].map(async (name) => {
    const { stdout } = await cli(["config", name], { env: { PAGEWALK_HOME: undefined } });
    return stdout.trim().replace(binary(), "/path/to/pagewalk");
  });
  expect(await page.locator("pre").allTextContents()).toEqual(await Promise.all(printed));
});

for (const [device, options] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
  test(`the home page opens with how to start, on a ${device}`, async () => {
    await using visitor = await visit("index.html", options);
    const main = visitor.page.getByRole("main");
    const links = ["Install", "set up your client"].map((name) => main.getByRole("link", { name, exact: true }));
    for (const step of [...links, main.locator("pre")]) {
      const { y, height } = await step.first().boundingBox();
      expect(y + height).toBeLessThan(options.viewport.height);
    }
  });

  test(`searching leaves the article where it is, and a link's target clears the header, on a ${device}`, async () => {
    await using visitor = await visit("leaks.html", options);
    const { page, base } = visitor;
    await page.evaluate(() => scrollTo(0, 2000));
    await page.keyboard.press("/");
    await page.keyboard.type("heap");
    await page.getByRole("status").waitFor();
    for (const key of ["ArrowUp", "ArrowDown", "Escape"]) await page.keyboard.press(key);
    expect(await page.evaluate(() => scrollY)).toBe(2000);
    await page.goto(`${base}security.html#secrets`);
    const { height } = await page.getByRole("banner").boundingBox();
    expect((await page.locator(":target").boundingBox()).y).toBeGreaterThan(height);
  });

  test(`nothing but a program's output scrolls sideways, on a ${device}`, async () => {
    await using visitor = await visit("tools/run.html", options);
    const { page, folder } = visitor;
    // Each page's text goes into this one, since loading them all takes too long.
    const pages = filesIn(folder, "**/*.html").map((file) => [file, readFileSync(join(folder, file), "utf8")]);
    const tooWide = await page.evaluate(
      (texts) =>
        texts.flatMap(([file, html]) => {
          document.querySelector("main").outerHTML = /<main.*<\/main>/s.exec(html)[0];
          const blocks = file.startsWith("tools/") ? "pre" : ".code:not(.output) pre";
          const boxes = [...document.querySelectorAll(`html, .table, .facts dd, ${blocks}`)];
          return boxes.some(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth) ? file : [];
        }),
      pages,
    );
    expect(tooWide).toEqual([]);
  });

  test(`a tool's page has its example in both forms, and leads to its guide, on a ${device}`, async () => {
    await using visitor = await visit("tools/mem_read.html", options);
    const { page, base } = visitor;
    expect((await page.locator("pre").allTextContents()).slice(0, 2)).toEqual([
      "$ pagewalk mem_read $program gold --type i32",
      '{"pid":"$program","address":"gold","type":"i32"}',
    ]);
    await page.getByRole("main").getByRole("link", { name: "Read and change memory" }).press("Enter");
    await page.waitForURL(`${base}memory.html`);
  });

  test(`a wrong address gets a page with links and search, on a ${device}`, async () => {
    await using visitor = await visit("install", options);
    const { page, base, faults } = visitor;
    await page.getByRole("main").getByRole("link", { name: "Install" }).press("Enter");
    await page.waitForURL(`${base}install.html`);
    expect((await page.goto(`${base}tools/deep/er`)).status()).toBe(404);
    await page.keyboard.press("/");
    await page.keyboard.type("mem_read");
    await page.keyboard.press("Enter");
    await page.waitForURL(`${base}tools/mem_read.html`);
    expect(faults.splice(0)).toEqual([expect.stringContaining("404"), expect.stringContaining("404")]);
  });
}
