import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { collectManual } from "../../../codegen/manual/collect";
import { CONTRIBUTOR_PAGES } from "../../../codegen/manual/links";
import { siteAssets } from "../../../codegen/manual/site";
import { tools } from "../../../generated/registry";
import { siteOf } from "../../../runtime/server/manual/site-files";
import { root } from "../../support/folders";
import { projectCopy } from "../../support/project-copy";
import { filesIn, writeManual } from "./support";

function valuesOf(html, selector, attribute) {
  const values = [];
  new HTMLRewriter().on(selector, { element: (tag) => void values.push(tag.getAttribute(attribute)) }).transform(html);
  return values;
}

test("no link or anchor is broken, and nothing is loaded from elsewhere", async () => {
  expect(collectManual(root).problems).toEqual([]);
  const folder = await writeManual();
  const files = new Map(
    filesIn(folder).map((file) => [pathToFileURL(join(folder, file)).href, readFileSync(join(folder, file), "utf8")]),
  );
  const pages = [...files].filter(([url]) => url.endsWith(".html"));
  const ids = new Map(pages.map(([url, html]) => [url, valuesOf(html, "[id]", "id")]));
  const links = pages.flatMap(([url, html]) =>
    [
      ...valuesOf(html, "a", "href").filter((href) => !/^https?:/.test(href)),
      ...valuesOf(html, "link", "href"),
      ...valuesOf(html, "[src]", "src"),
    ].map((href) => ({ url, href })),
  );
  const broken = links.filter(({ url, href }) => {
    const [target, anchor] = new URL(href, url).href.split("#");
    return !files.has(target) || (anchor && !ids.get(target).includes(decodeURIComponent(anchor)));
  });
  expect(links.length).toBeGreaterThan(10_000);
  expect(broken).toEqual([]);
  expect([...ids].filter(([, own]) => new Set(own).size < own.length)).toEqual([]);
});

test("the home page lists every guide, and every tool under its toolset; a tool's page is whole", async () => {
  const folder = await writeManual();
  const read = (file) => readFileSync(join(folder, file), "utf8");
  const home = read("index.html").split("<main")[1];
  const unlisted = filesIn(join(root, "docs"), "*.md").filter(
    (page) => !home.includes(`href="${page.slice(0, -3)}.html"`),
  );
  expect(unlisted.map((page) => `docs/${page}`).sort()).toEqual(CONTRIBUTOR_PAGES);
  for (const { name, toolset } of tools) {
    expect(home.split("<h3").find((part) => part.includes(`>${toolset}</h3>`))).toContain(`href="tools/${name}.html"`);
    const page = read(`tools/${name}.html`);
    expect(valuesOf(page, "h2", "id")).toEqual(expect.arrayContaining(["arguments", "result", "examples", "spec"]));
    expect(page, name).toMatch(/<p>Guide: <a href="\.\.\/[a-z-]+\.html">/);
    for (const fact of ["Gates", "Timeout", "Backend", "Platforms"]) expect(page).toContain(`<dt>${fact}</dt>`);
    expect(page).toContain(Bun.escapeHTML(readFileSync(join(root, `specs/${toolset}/${name}.yaml`), "utf8").trimEnd()));
  }
});

test("README.md orders and groups the guides, and one that it leaves out is still found", async () => {
  const table = (name) => `| Page | Topic |\n|---|---|\n| [${name}](docs/${name}.md) | About ${name} |\n`;
  const manual = collectManual(
    projectCopy([], {
      "README.md": `# x\n\nIt is.\n\n### First\n\n${table("b")}\n### Second\n\n${table("a")}| **Third** | |\n| [c](docs/c.md) | C |\n`,
      "docs/a.md": "\ufeff# Café\r\n\r\n[b](b.md#b), [code](../main.ts), [gone](gone.md), `f[1](x)`, <script>\r\n",
      "docs/b.md": "# B\n\n```\n[not](a-link.md)\n```\n",
      "docs/c.md": "# C\n",
      "docs/d.md": "# D\n",
      "main.ts": "",
    }),
  );
  expect(manual.guides.map(({ title, entries }) => `${title}: ${entries.map(({ name }) => name)}`)).toEqual([
    "First: b",
    "Second: a",
    "Third: c",
    "More: d",
    "Project: project/readme",
  ]);
  expect(manual.problems).toEqual(["docs/a.md: the link to gone.md is broken"]);
  expect(siteOf(manual, await siteAssets()).get("a.html")).toContain(
    '<h1 id="café">Café</h1>\n<p><a href="b.html#b">b</a>, code (<code>main.ts</code> in the source), gone, <code>f[1](x)</code>, &lt;script&gt;</p>',
  );
});
