// Gathers the manual's pages from docs/, generated/docs/ and the project's own files, and writes their index.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Group, Manual, ManualPage } from "../../runtime/server/manual/pages";
import { INDEX_PAGE, MANUAL_PREFIX } from "../../runtime/server/manual/uri";
import { decodeText } from "../../runtime/support/text-file";
import { groupsIn } from "./groups";
import { guidesFor } from "./guides";
import { CONTRIBUTOR_PAGES, pageName, relink } from "./links";

const GENERATED_NOTE = /^<!-- Generated from (\S+) .*-->\s*/;
const EXAMPLES_NOTE =
  "Each is shown as a command and as a call's arguments, which the tests run. A word that starts with `$` stands for something of your own, such as a process.";
const START = `[Install](${MANUAL_PREFIX}install) it, then [set up your client](${MANUAL_PREFIX}reference/clients) or use it from a shell:

\`\`\`sh
pagewalk doctor
pagewalk config claude-code
pagewalk crash_report core
\`\`\`

Below are the [guides](#guides) and the [tools](#tools). The [README](${MANUAL_PREFIX}project/readme) gives an overview.`;
/** Where the pages go that README.md does not list, by the start of their names. */
const OTHER_GROUPS = { "reference/": "Reference", "project/": "Project", "": "More" };

const fenced = (language: string, text: string): string => `\`\`\`\`${language}\n${text.trimEnd()}\n\`\`\`\`\n`;

function readPage(root: string, file: string, name: string, problems: string[]): ManualPage {
  function read(path: string): string {
    const text = decodeText(readFileSync(join(root, path)));
    if (typeof text === "string") return text;
    problems.push(`${path}: ${text.what}; save it as UTF-8`);
    return "";
  }
  const text = file.endsWith(".md") ? read(file) : `# ${file}\n\n${fenced("text", read(file))}`;
  let markdown = relink(root, file, text.replace(GENERATED_NOTE, ""), problems);
  const spec = GENERATED_NOTE.exec(text)?.[1];
  if (spec && name.startsWith("tools/")) {
    markdown = markdown.replace(/^## Examples$/m, (heading) => `${heading}\n\n${EXAMPLES_NOTE}`);
    markdown += `\n## Spec\n\n\`${spec}\`\n\n${fenced("yaml", read(spec))}`;
  }
  return { name, title: /^# (.+)/m.exec(markdown)?.[1] ?? name, summary: "", markdown };
}

function withUnlisted(listed: readonly Group[], unlisted: readonly ManualPage[]): Group[] {
  const groups = [...listed];
  for (const { name, title: label } of unlisted) {
    const title = Object.entries(OTHER_GROUPS).find(([prefix]) => name.startsWith(prefix))?.[1] ?? "";
    if (!groups.some((group) => group.title === title)) groups.push({ title, intro: "", entries: [] });
    const entry = { name, label: name === "project/readme" ? "README" : label, summary: "" };
    groups.find((group) => group.title === title)?.entries.push(entry);
  }
  return groups;
}

/** The links go before the table of the tool's facts. */
function withGuides(page: ManualPage, pages: readonly ManualPage[], toolsets: readonly Group[]): ManualPage {
  const toolset = toolsets.find(({ entries }) => entries.some(({ name }) => name === page.name));
  if (!toolset) return page;
  const links = guidesFor(page.title, toolset.title)
    .flatMap((guide) => pages.filter(({ name }) => name === guide))
    .map(({ name, title }) => `[${title}](${MANUAL_PREFIX}${name})`);
  return { ...page, markdown: page.markdown.replace(/^(?=\| Toolset )/m, `Guide: ${links.join(" · ")}\n\n`) };
}

function indexPage(readme: string, guides: readonly Group[], toolsets: readonly Group[]): ManualPage {
  const section = ({ title, intro, entries }: Group): string[] => [
    `### ${title}`,
    intro,
    entries.map(({ name, label, summary }) => `- [${label}](${MANUAL_PREFIX}${name}) ${summary}`.trimEnd()).join("\n"),
  ];
  const blocks = [
    "# pagewalk",
    // Its first sentence alone, so that a phone's first screen has room for how to start.
    /^\w.*?\.(?=\s)/ms.exec(readme)?.[0],
    START,
    "## Guides",
    ...guides.flatMap(section),
    "## Tools",
    ...toolsets.flatMap(section),
  ];
  const markdown = `${blocks.filter(Boolean).join("\n\n")}\n`;
  return { name: INDEX_PAGE, title: "pagewalk", summary: "Every guide and tool in the manual.", markdown };
}

export function collectManual(root: string): Manual & { readonly problems: readonly string[] } {
  const problems: string[] = [];
  const pages = ["docs/**/*.md", "generated/docs/**/*.md", "*"]
    .flatMap((pattern) => [...new Bun.Glob(pattern).scanSync(root)].sort())
    .flatMap((file) => {
      const name = pageName(file);
      // Read only for its broken links.
      if (CONTRIBUTOR_PAGES.includes(file)) readPage(root, file, file, problems);
      if (name === INDEX_PAGE) problems.push(`${file}: is left out, since the manual's own index has this name`);
      return name && name !== INDEX_PAGE ? readPage(root, file, name, problems) : [];
    });
  const textOf = (wanted: string): string => pages.find(({ name }) => name === wanted)?.markdown ?? "";
  const readme = textOf("project/readme");
  const listed = groupsIn(readme);
  const toolsets = groupsIn(textOf("reference/tools"));
  const entries = [...listed, ...toolsets].flatMap((group) => group.entries);
  const summaries = new Map(entries.map(({ name, summary }) => [name, summary]));
  const unlisted = pages.filter(({ name }) => !summaries.has(name));
  const guides = withUnlisted(listed, unlisted);
  const summarised = pages.map((page) => ({
    ...withGuides(page, pages, toolsets),
    summary: summaries.get(page.name) ?? "",
  }));
  return { pages: [indexPage(readme, guides, toolsets), ...summarised], guides, toolsets, problems };
}
