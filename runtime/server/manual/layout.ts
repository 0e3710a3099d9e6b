// What surrounds every page: the header, the navigation and the page's outline.

import { VERSION } from "../../support/self";
import type { Group, Manual, ManualPage } from "./pages";
import { hrefFrom, type Rendered } from "./render";
import { INDEX_PAGE, NOT_FOUND_PAGE, SITE_TITLE } from "./uri";

const escaped = Bun.escapeHTML;
const icon = (shapes: string): string => `<svg viewBox="0 0 24 24" aria-hidden="true">${shapes}</svg>`;
const MENU_ICON = icon('<path d="M4 6h16M4 12h16M4 18h16"/>');
const THEME_ICON = icon('<circle cx="12" cy="12" r="8"/><path d="M12 4a8 8 0 0 1 0 16z" fill="currentColor"/>');

function groupHtml({ title, entries }: Group, current: string, isOpen: boolean): string {
  const links = entries.map(({ name, label }) => {
    const mark = name === current ? ' aria-current="page"' : "";
    return `<li><a href="${hrefFrom(current, `${name}.html`)}"${mark}>${escaped(label.replaceAll("`", ""))}</a></li>`;
  });
  const open = isOpen || entries.some(({ name }) => name === current) ? " open" : "";
  return `<details${open}><summary>${escaped(title)}</summary><ul>${links.join("")}</ul></details>`;
}

const navigation = (
  { guides, toolsets }: Manual,
  current: string,
): string => `<nav id="page-list" aria-label="Manual" tabindex="-1">
<p>Guides</p>
${guides.map((group, index) => groupHtml(group, current, index === 0 && current === INDEX_PAGE)).join("\n")}
<p>Tools</p>
${toolsets.map((group) => groupHtml(group, current, false)).join("\n")}
</nav>`;

function outline({ sections }: Rendered): string {
  const links = sections
    .filter(({ depth }) => depth === 2 || depth === 3)
    .map(
      ({ depth, anchor, heading }) => `<li class="depth-${depth}"><a href="#${anchor}">${escaped(heading)}</a></li>`,
    );
  if (links.length < 2) return "";
  return `<nav class="outline" aria-label="On this page"><p>On this page</p><ul>${links.join("")}</ul></nav>`;
}

export function layout(manual: Manual, { name, title }: ManualPage, rendered: Rendered): string {
  const href = (path: string): string => hrefFrom(name, path);
  const isHome = name === INDEX_PAGE;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${isHome ? "" : `${escaped(title)} · `}${SITE_TITLE}</title>
<link rel="icon" href="${href("assets/icon.svg")}">
<link rel="stylesheet" href="${href("assets/site.css")}">
<script src="${href("assets/site.js")}"></script>
</head>
<body>
<a class="skip" href="#main-content">Skip to content</a>
<header>
<button id="menu-button" type="button" aria-label="Pages" aria-controls="page-list" aria-expanded="false">${MENU_ICON}</button>
<a class="brand" href="${href("index.html")}"><img src="${href("assets/icon.svg")}" alt="" width="24" height="24">pagewalk</a>
<span class="version">${VERSION}</span>
<div class="search" role="search">
<input id="search-box" type="text" placeholder="Search" aria-label="Search the manual" aria-keyshortcuts="/" role="combobox" aria-autocomplete="list" aria-controls="search-hits" aria-expanded="false" autocomplete="off" autocapitalize="off" spellcheck="false">
<kbd aria-hidden="true">/</kbd>
<div id="search-panel" hidden><p id="search-status" role="status"></p><div id="search-hits" role="listbox" aria-label="Results"></div></div>
</div>
<button id="theme-button" type="button" aria-label="Dark theme" title="Dark theme">${THEME_ICON}</button>
</header>
<div class="columns">
${navigation(manual, name)}
<main id="main-content" tabindex="-1"${isHome || name === NOT_FOUND_PAGE ? ' class="home"' : ""}>
${rendered.html}</main>
${outline(rendered)}
</div>
</body>
</html>
`;
}
