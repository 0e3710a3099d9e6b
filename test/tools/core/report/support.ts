import { expect } from "bun:test";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { scratchFolder } from "../../../support/folders";

export const DESKTOP = { viewport: { width: 1280, height: 800 } };
export const PHONE = { viewport: { width: 360, height: 740 } };

/** Calls `report`, and saves the page. */
export async function saveReport(server, input) {
  const answer = await server.call("report", input, { timeout: 170_000 });
  const [{ text, blob, mimeType }] = (await server.client.readResource({ uri: answer.uri })).contents;
  const bytes = text === undefined ? Buffer.from(blob, "base64") : Buffer.from(text);
  expect([mimeType, Bun.SHA256.hash(bytes, "hex")]).toEqual(["text/html", answer.sha256]);
  const path = join(scratchFolder("report"), "report.html");
  await Bun.write(path, bytes);
  return { ...answer, path, markup: bytes.toString() };
}

/** On leaving, the page may have asked for nothing and logged nothing. */
export async function visit(browser, { path }, options = DESKTOP) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  const url = pathToFileURL(path).href;
  const faults = [];
  context.on("request", (request) => request.url() === url || faults.push(request.url()));
  page.on("console", (message) => faults.push(message.text()));
  await page.goto(url);
  return {
    page,
    faults,
    text: (selector) => page.locator(selector).first().textContent(),
    texts: (selector) => page.locator(selector).allTextContents(),
    async [Symbol.asyncDispose]() {
      await context.close();
      expect(faults).toEqual([]);
    },
  };
}

/** Nothing active or invisible has got in, every link leads somewhere, and nothing sticks out at the side. */
export async function expectSound(page) {
  const seen = await page.evaluate(() => {
    for (const details of document.querySelectorAll("details")) details.open = true;
    const all = [...document.querySelectorAll("*")];
    const ids = all.flatMap(({ id }) => id || []);
    return {
      active: document.querySelectorAll("script, img, iframe, link, object, form, b, [style], [src]").length,
      handlers: all.flatMap((element) => element.getAttributeNames()).filter((name) => name.startsWith("on")),
      invisible: document.documentElement.outerHTML.match(/(?!\n)[\p{Cc}\p{Cf}]/gu),
      broken: [...document.links].map((link) => link.getAttribute("href")).filter((to) => !ids.includes(to.slice(1))),
      repeated: ids.length - new Set(ids).size,
      overhang: document.documentElement.scrollWidth - innerWidth,
    };
  });
  expect(seen).toEqual({ active: 0, handlers: [], invisible: null, broken: [], repeated: 0, overhang: 0 });
}
