// The page around a report's sections, with what they lack and where they came from.
import { ToolError } from "../support/errors";
import { VERSION } from "../support/self";
import { type Outcome, type ReportContext, showsSecrets } from "./calls";
import { type Content, code, type Facts, facts, Html, html, list } from "./html";
import style from "./style.css" with { type: "text" };

export interface Section {
  readonly id: string;
  readonly title: string;
  /** What it was made from. Their failures and warnings are told with it. */
  readonly outcomes: readonly (Outcome | undefined)[];
  readonly body: Content;
}

export interface Report {
  /** Such as `Memory image`. */
  readonly kind: string;
  readonly subject: string;
  readonly summary: string;
  readonly overview: Content;
  readonly sections: readonly Section[];
  /** What lies outside the report even when every section is whole. */
  readonly notChecked: Content;
  readonly provenance: Section;
}

// The page has no script, and its pictures are inline SVG.
const POLICY = [
  "default-src 'none'",
  `style-src 'sha256-${Bun.SHA256.hash(style, "base64")}'`,
  "base-uri 'none'",
  "form-action 'none'",
].join("; ");

interface Gap {
  readonly reason: string;
  readonly sections: readonly Section[];
}

/** Those of whole answers, which so do not say why another answer is partial. */
const warningsIn = ({ sections, provenance }: Report): Set<string> =>
  new Set(
    [...sections, provenance].flatMap(({ outcomes }) =>
      outcomes.flatMap((outcome) => (outcome instanceof ToolError || !outcome?.complete ? [] : outcome.warnings)),
    ),
  );

/** Why sections are missing or partial. */
export function gapsIn(report: Report): Gap[] {
  const general = warningsIn(report);
  function reasonsOf(outcome: Outcome | undefined): readonly string[] {
    if (outcome instanceof ToolError) return [`${outcome.what}. ${outcome.next}.`];
    if (!outcome || outcome.complete) return [];
    const own = outcome.warnings.filter((warning) => !general.has(warning));
    return own.length > 0 ? own : [outcome.warnings[0] ?? "The answer is partial."];
  }
  const gaps = new Map<string, Section[]>();
  for (const section of [...report.sections, report.provenance])
    for (const reason of new Set(section.outcomes.flatMap(reasonsOf))) gaps.getOrInsert(reason, []).push(section);
  return [...gaps].map(([reason, sections]) => ({ reason, sections }));
}

const linkTo = ({ id, title }: Section): Html => html`<a href="#${id}">${title}</a>`;

const linksTo = (sections: readonly Section[]): Content =>
  sections.map((section, at) => [at > 0 && ", ", linkTo(section)]);

function sectionHtml(section: Section, all: readonly Gap[]): Html {
  const { id, title, body } = section;
  const gaps = all.filter(({ sections }) => sections.includes(section)).map(({ reason }) => reason);
  const notice = html`<div class="gap"><strong>${body ? "This section is partial." : "This section could not be made."}</strong>${list(gaps)}</div>`;
  return html`<section id="${id}" aria-labelledby="${id}-title"><h2 id="${id}-title">${title}</h2>${gaps.length > 0 && notice}${body}</section>\n`;
}

function notCheckedSection(report: Report, all: readonly Gap[]): Section {
  const gaps = all.map(({ sections, reason }) => html`${linksTo(sections)}: ${reason}`);
  const warnings = [...warningsIn(report)];
  const body = [
    gaps.length > 0 && html`<h3>Missing from this report</h3>${list(gaps)}`,
    report.notChecked,
    warnings.length > 0 && html`<h3>Warnings</h3>${list(warnings)}`,
  ];
  return { id: "not-checked", title: "Not checked", outcomes: [], body };
}

export function provenanceSection(known: Facts, outcomes: Section["outcomes"], context: ReportContext): Section {
  const body = facts({
    ...known,
    "Written by": `pagewalk ${VERSION}`,
    "Written at": new Date().toISOString(),
    Case: code(context.case?.path),
    Secrets: showsSecrets(context)
      ? "Shown, as allow_sensitive asked."
      : "Redacted where they were recognised. Others may remain.",
  });
  return { id: "provenance", title: "Provenance", outcomes, body };
}

export function pageOf(report: Report): string {
  const { kind, subject, summary, overview, provenance } = report;
  const gaps = gapsIn(report);
  const sections = [...report.sections, notCheckedSection(report, gaps), provenance];
  const lacking = sections.filter((section) => gaps.some((gap) => gap.sections.includes(section)));

  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${new Html(POLICY)}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${subject} · pagewalk report</title>
<style>${new Html(style)}</style>
</head>
<body>
<header>
<p class="kind">pagewalk report · ${kind}</p>
<h1>${subject}</h1>
<p class="summary">${summary}</p>
${overview}
${lacking.length > 0 && html`<p class="gap"><strong>This report is partial.</strong> See ${linksTo(lacking)}.</p>`}
</header>
<nav aria-label="Sections">${sections.map(linkTo)}</nav>
<main>
${sections.map((section) => sectionHtml(section, gaps))}</main>
</body>
</html>
`.markup;
}
