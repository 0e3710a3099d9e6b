// Adds the tools of the user's specs to the manual.
import { toolPage } from "../../specs/reference";
import type { UserTool } from "../../specs/user-specs";
import type { Group, Manual, ManualPage } from "./pages";
import { INDEX_PAGE, MANUAL_PREFIX } from "./uri";

const TITLE = "Your tools";
const INTRO = `Made from [your specs](${MANUAL_PREFIX}specs).`;

function pageOf({ model, text }: UserTool): ManualPage {
  const { name, summary, file } = model;
  const longestRun = Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length));
  const fence = "`".repeat(longestRun + 1);
  const reference = toolPage(model).replace(/^<!--.*-->\s*/, "");
  const markdown = `${reference}\n## Spec\n\n\`${file}\`\n\n${fence}yaml\n${text.trimEnd()}\n${fence}\n`;
  return { name: `tools/${name}`, title: name, summary: summary.replace(/\s+/g, " "), markdown };
}

export function withUserTools(manual: Manual, tools: readonly UserTool[]): Manual {
  const added = tools.map(pageOf);
  const entries = added.map(({ name, title: label, summary }) => ({ name, label, summary }));
  const group: Group = { title: TITLE, intro: INTRO, entries };
  const links = entries.map(({ name, label, summary }) => `- [${label}](${MANUAL_PREFIX}${name}) ${summary}`);
  const section = `\n## ${TITLE}\n\n${INTRO}\n\n${links.join("\n")}\n`;
  const pages = manual.pages.map((page) =>
    page.name === INDEX_PAGE ? { ...page, markdown: page.markdown + section } : page,
  );
  return { ...manual, pages: [...pages, ...added], toolsets: [group, ...manual.toolsets] };
}
