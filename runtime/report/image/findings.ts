// Triage's findings, with those of one process together, and the checks behind them.
import { limits } from "../../../generated/limits";
import type { ResultCheckReport, ResultFinding, ResultSeverity } from "../../../generated/types";
import { SEVERITIES } from "../../forensics/triage/checks/finding";
import { type Content, code, facts, folded, type Html, html, inWords, leftOut, list, plural, table } from "../html";

const badge = (severity: ResultSeverity): Html => html`<span class="badge ${severity}">${severity}</span>`;

/** By pid, what other plugins say of a process. */
export type Details = ReadonlyMap<number | undefined, { command_line?: string; user?: string; container_id?: string }>;

/** By pid, the worst severity among the findings that the page shows. */
export type Flagged = ReadonlyMap<number | undefined, ResultSeverity>;

export function flaggedBy(findings: readonly ResultFinding[]): Flagged {
  const flagged = new Map<number, ResultSeverity>();
  for (const { pid, severity } of findings.slice(0, limits.report_findings))
    if (pid !== undefined) flagged.getOrInsert(pid, severity);
  return flagged;
}

/** Leads to a process's findings, if it has any. */
export function flagOf(pid: number | undefined, flagged: Flagged): Content {
  const severity = flagged.get(pid);
  return severity && html` <a class="badge ${severity}" href="#findings-${pid}" title="Its findings">${severity}</a>`;
}

export function summarize(findings: readonly ResultFinding[], checks: readonly ResultCheckReport[]): string {
  const counts = Map.groupBy(findings, ({ severity }) => severity);
  const each = SEVERITIES.flatMap((level) => (counts.has(level) ? `${counts.get(level)?.length} ${level}` : []));
  const found = findings.length > 0 ? `${plural(findings.length, "finding")}: ${each.join(", ")}.` : "No findings.";
  return `${found} ${checks.filter(({ status }) => status === "run").length} of ${plural(checks.length, "check")} ran in full.`;
}

function findingHtml({ kind, severity, summary, evidence }: ResultFinding): Html {
  const pairs = Object.entries(evidence).map(([name, value]) => [name.replaceAll("_", " "), code(value)]);
  const title = inWords(kind).replace("Ebpf", "eBPF");
  return html`<div class="finding"><p>${badge(severity)} <strong>${title}.</strong> ${summary}</p>${facts(Object.fromEntries(pairs), "inline")}</div>`;
}

/** `findings` are worst first. `inTree` has the pids that can be linked to. */
export function findingsHtml(
  findings: readonly ResultFinding[],
  inTree: ReadonlySet<number>,
  details: Details,
): Content {
  if (findings.length === 0)
    return html`<p>The checks that ran found nothing. That does not show the machine to be clean: read <a href="#not-checked">what was not checked</a>.</p>`;
  const shown = findings.slice(0, limits.report_findings);
  const groups = Map.groupBy(shown, ({ pid, kind, name }) => pid ?? (name ? `${kind} ${name}` : undefined));
  const cards = groups.values().map((group) => {
    const [{ pid, name, severity } = {}] = group;
    const body = group.map(findingHtml);
    if (pid === undefined)
      return html`<article class="${severity}"><h3>${name ? code(name) : "The machine"}</h3>${body}</article>\n`;
    const { user, command_line } = details.get(pid) ?? {};
    const place = inTree.has(pid) ? html`<a href="#process-${pid}">pid ${pid}</a>` : `pid ${pid}`;
    return html`<article class="${severity}" id="findings-${pid}"><h3>${code(name)} <span class="quiet">${place}</span> ${user && html`<span class="quiet">${user}</span>`} ${command_line && command_line !== name && html`<span class="quiet">${code(command_line)}</span>`}</h3>${body}</article>\n`;
  });
  return [
    html`<p class="note">Worst first. Each is a lead to confirm.</p>`,
    leftOut(shown.length, findings.length, "findings", "memory_full_triage gives all."),
    [...cards],
  ];
}

export function checksHtml(checks: readonly ResultCheckReport[], notSeen: readonly string[]): Content {
  const lacking = checks.filter(({ status }) => status !== "run");
  const run = checks.filter(({ status }) => status === "run");
  const name = ({ check }: ResultCheckReport): Content => code(check);
  return [
    lacking.length > 0 && html`<h3>Checks that did not run in full</h3>`,
    table(lacking, { Check: name, Status: ({ status }) => inWords(status), Why: ({ reason }) => reason }),
    notSeen.length > 0 && html`<h3>What the checks cannot find</h3>${list(notSeen)}`,
    run.length > 0 &&
      folded(
        `${plural(run.length, "check")} that ran in full`,
        table(run, {
          Check: name,
          Sources: ({ sources }) => sources.map(({ plugin, engine }) => `${plugin} (${engine})`).join(", "),
        }),
      ),
  ];
}
