// Which files of the repository are pages, and links between those files as links between pages.
import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { MANUAL_PREFIX } from "../../runtime/server/manual/uri";

/** A page's name is its URI's end, on which clients rely. The first rule that matches decides. */
const NAMING: readonly (readonly [file: RegExp, name: string])[] = [
  [/^docs\/(.+)\.md$/, "$1"],
  [/^generated\/docs\/README\.md$/, "reference/tools"],
  [/^generated\/docs\/(tools\/.+)\.md$/, "$1"],
  [/^generated\/docs\/(.+)\.md$/, "reference/$1"],
  [/^(README|SECURITY|CHANGELOG|LICENSE|NOTICE)(\.md)?$/, "project/$1"],
];

/** These need a clone to be of use, so the binary leaves them out. */
export const CONTRIBUTOR_PAGES = ["architecture", "coverage", "internals", "performance", "testing"].map(
  (name) => `docs/${name}.md`,
);

export function pageName(file: string): string | undefined {
  if (CONTRIBUTOR_PAGES.includes(file)) return undefined;
  const rule = NAMING.find(([pattern]) => pattern.test(file));
  return rule && file.replace(...rule).toLowerCase();
}

// Code comes first, so that what only looks like a link inside it is passed over.
const CODE_OR_LINK = /^ *(`{3,})[\s\S]*?^ *\1|(`+)[^`][\s\S]*?\2|!?\[((?:`[^`]*`|[^[\]`])*)\]\(([^\s)]+)\)/gm;
const HAS_SCHEME = /^[a-z][a-z+.-]*:/i;

/** A link to a file that is not a page becomes its path, since the reader may have only the binary. */
export function relink(root: string, file: string, markdown: string, problems: string[]): string {
  return markdown.replace(CODE_OR_LINK, (whole, _fence, _ticks, label: string, href: string | undefined) => {
    if (href === undefined || HAS_SCHEME.test(href)) return whole;
    const [path = "", anchor] = href.split("#");
    const target = path === "" ? file : posix.join(posix.dirname(file), path);
    if (!existsSync(join(root, target))) {
      problems.push(`${file}: the link to ${href} is broken`);
      return label;
    }
    // The binary holds no pictures.
    if (whole.startsWith("!")) return "";
    const name = pageName(target);
    if (name) return `[${label}](${MANUAL_PREFIX}${name}${anchor ? `#${anchor}` : ""})`;
    return label.includes(target) ? label : `${label} (\`${target}\` in the source)`;
  });
}
