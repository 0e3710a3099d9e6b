// The manual as the files of a web site. They are rendered here, since the user's tools are in every page's navigation.
import { refreshSpecs, type UserSpecs, userSpecs } from "../../specs/user-specs";
import { layout } from "./layout";
import { currentManual, type Manual, type ManualPage } from "./pages";
import type { Passage } from "./passage";
import { type Rendered, render } from "./render";
import { INDEX_PAGE, INDEX_URI, MANUAL_PREFIX, NOT_FOUND_PAGE } from "./uri";

/** Text by path, with `/` between folders. */
export type SiteFiles = ReadonlyMap<string, string>;

export interface SiteAssets {
  /** The script that searches `PASSAGES`. */
  readonly search: string;
  readonly files: readonly (readonly [path: string, text: string])[];
}

/** Defined by the build. */
declare const SITE_ASSETS: SiteAssets;

/** A guide is found by its sections, and a tool as a whole. The index and the specs only repeat other text. */
function passagesOf({ name, title }: ManualPage, { sections }: Rendered): Passage[] {
  const path = `${name}.html`;
  if ([INDEX_PAGE, NOT_FOUND_PAGE, "reference/tools"].includes(name)) return [];
  if (name.startsWith("tools/")) {
    const texts = sections.filter(({ anchor }) => anchor !== "spec" && anchor !== "examples").map(({ text }) => text);
    return [{ path, title, heading: "", text: texts.join(" ") }];
  }
  return sections.map(({ depth, anchor, heading, text }) =>
    depth === 1 ? { path, title, heading: "", text } : { path: `${path}#${anchor}`, title, heading, text },
  );
}

function notFoundPage({ guides }: Manual): ManualPage {
  const title = "No such page";
  const links = guides[0]?.entries.map(
    ({ name, label, summary }) => `- [${label}](${MANUAL_PREFIX}${name}) ${summary}`,
  );
  const advice = `Search the manual from the box above, see [every page](${INDEX_URI}), or begin with one of these.`;
  return { name: NOT_FOUND_PAGE, title, summary: "", markdown: [`# ${title}`, advice, ...(links ?? [])].join("\n") };
}

export function siteOf(manual: Manual, { search, files }: SiteAssets): SiteFiles {
  const pages = [...manual.pages, notFoundPage(manual)].map((page) => [page, render(page)] as const);
  const passages = pages.flatMap(([page, rendered]) => passagesOf(page, rendered));
  return new Map([
    ...pages.map(([page, rendered]) => [`${page.name}.html`, layout(manual, page, rendered)] as const),
    ["assets/search.js", `((PASSAGES) => {\n${search}\n})(${JSON.stringify(passages)});\n`],
    ...files,
  ]);
}

let latest: { readonly specs: UserSpecs; readonly site: Promise<SiteFiles> } | undefined;

/** It is rendered again only when the user's specs have changed. */
export async function currentSite(): Promise<SiteFiles> {
  await refreshSpecs();
  const specs = userSpecs();
  if (latest?.specs !== specs) latest = { specs, site: currentManual().then((manual) => siteOf(manual, SITE_ASSETS)) };
  return latest.site;
}
