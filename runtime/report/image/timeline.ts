// An image's events in one list, which the reader can narrow by kind.
import { limits } from "../../../generated/limits";
import type { MemoryBuildTimelineRow as Event } from "../../../generated/tools/memory_build_timeline";
import type { ResultFinding } from "../../../generated/types";
import { type Content, code, type Html, html, inWords, leftOut, note, numeral } from "../html";
import { type Flagged, flagOf } from "./findings";

/** Each is also a class, by which style.css hides the events whose box is not checked. */
const KINDS = ["findings", "processes", "commands", "files", "sockets", "kernel", "machine"] as const;
type Kind = (typeof KINDS)[number];

/** There are many, and most are routine. */
const HIDDEN_AT_FIRST: readonly Kind[] = ["files", "kernel"];

const KIND_BY_SOURCE: Readonly<Record<string, Kind>> = {
  triage: "findings",
  pslist: "processes",
  cmdscan: "commands",
  cached_files: "files",
  netscan: "sockets",
  host: "machine",
};

const VERBS: Readonly<Record<string, string>> = {
  "triage time": "File changed",
  "pslist create_time": "Started",
  "pslist exit_time": "Exited",
  "cmdscan time": "Typed",
  "cached_files modify_time": "Written",
  "cached_files change_time": "Inode changed",
  "netscan create_time": "Socket made",
  "dmesg timestamp": "Kernel log",
  "host boot_time": "Boot",
  "host capture_time": "Capture",
  "host packages_changed": "Packages changed",
};

/** When the file behind a finding changed. A command that was found is in the timeline already. */
export const eventsOfFindings = (findings: readonly ResultFinding[]): Event[] =>
  findings.flatMap(({ kind, pid, name, evidence: { time, path } }) =>
    time && path
      ? { time, source: "triage", field: "time", pid, name, detail: `${path} (${kind.replaceAll("_", " ")})` }
      : [],
  );

/** Writing a file changes its inode too, which is no second event. */
function withoutEchoes(events: readonly Event[]): Event[] {
  const keyOf = ({ time, detail }: Event): string => `${time} ${detail}`;
  const written = new Set(events.filter(({ field }) => field === "modify_time").map(keyOf));
  return events.filter(
    (event) => event.field !== "access_time" && !(event.field === "change_time" && written.has(keyOf(event))),
  );
}

function eventHtml({ time, source, field, pid, name, detail }: Event, kind: Kind, flagged: Flagged): Html {
  const process = pid !== undefined && html`<strong>${name}</strong> <span class="quiet">${pid}</span>`;
  return html`<li class="${kind}"><time>${time.replace("T", " ").replace("Z", "")}</time><span>${VERBS[`${source} ${field}`] ?? inWords(field)}</span><div>${process || code(name)}${kind !== "commands" && flagOf(pid, flagged)} ${kind !== "machine" && code(detail)}</div></li>\n`;
}

export function timelineHtml(
  events: readonly Event[],
  kernelThreads: ReadonlySet<number | undefined>,
  flagged: Flagged,
): Content {
  const kindOf = ({ source, pid }: Event): Kind =>
    source === "pslist" && kernelThreads.has(pid) ? "kernel" : (KIND_BY_SOURCE[source] ?? "kernel");
  const ordered = withoutEchoes(events).sort((a, b) => (a.time < b.time ? -1 : Number(a.time > b.time)));
  const byKind = Map.groupBy(ordered, kindOf);
  const kinds = KINDS.flatMap((kind) => {
    const all = byKind.get(kind) ?? [];
    const byWorth = all.toSorted((a, b) => Number(flagged.has(a.pid)) - Number(flagged.has(b.pid)));
    return all.length > 0 ? { kind, total: all.length, kept: byWorth.slice(-limits.report_rows) } : [];
  });
  if (kinds.length === 0) return note("No event with a time was found.");
  const shown = new Set(kinds.flatMap(({ kept }) => kept));
  const boxes = kinds.map(
    ({ kind, kept }) =>
      html`<label><input type="checkbox" id="show-${kind}"${!HIDDEN_AT_FIRST.includes(kind) && html` checked`}> ${inWords(kind)} <span class="quiet">${numeral(kept.length)}</span></label>`,
  );
  const rest = "Kept are those of processes with findings, then the latest. memory_build_timeline gives the others.";
  return [
    note("In UTC, by the machine's own clock. A long path or command shows only its start."),
    kinds.map(({ kind, kept, total }) => leftOut(kept.length, total, `events of the kind "${kind}"`, rest)),
    html`<fieldset><legend>Show</legend>${boxes}</fieldset>`,
    html`<ol class="events">${ordered.filter((event) => shown.has(event)).map((event) => eventHtml(event, kindOf(event), flagged))}</ol>`,
  ];
}
