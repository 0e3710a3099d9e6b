// The report on a machine's image.
import { basename } from "node:path";
import type { MemoryAnalyzeImageOutput } from "../../../generated/tools/memory_analyze_image";
import type { MemoryBuildTimelineRow } from "../../../generated/tools/memory_build_timeline";
import type { MemoryFullTriageOutput } from "../../../generated/tools/memory_full_triage";
import type { ResultFinding, ResultPluginSource } from "../../../generated/types";
import { DATED } from "../../query/image-timeline";
import { ToolError } from "../../support/errors";
import { eachRow } from "../../support/spill-file";
import type { Os } from "../../targets/image/image";
import { ask, type Outcome, type ReportContext, replyOf, showsSecrets } from "../calls";
import { code, type Facts, facts, html, list, note, numeral } from "../html";
import { provenanceSection, type Report } from "../page";
import { checksHtml, findingsHtml, flaggedBy, summarize } from "./findings";
import { connectionsHtml, drawTree, type RowOf } from "./processes";
import { eventsOfFindings, timelineHtml } from "./timeline";

type Plugin = "pslist" | "cmdline" | "netscan" | "host" | "credentials" | "containers";

const FILES = "cached_files";

/** Triage's reply holds one page of them. */
function allFindings({ result_id }: MemoryFullTriageOutput, { results }: ReportContext): ResultFinding[] {
  const findings = [...eachRow(results.get(result_id).rows)] as ResultFinding[];
  results.release(result_id);
  return findings;
}

function provenanceOf(image: MemoryAnalyzeImageOutput | undefined, sources: readonly ResultPluginSource[]): Facts {
  const engines = sources.map(({ engine, engine_version = "" }) => `${engine} ${engine_version}`.trim());
  return {
    "Its SHA-256": code(image?.sha256),
    Format: image && `${image.format}, ${numeral(image.size)} bytes`,
    Kernel: code(image?.kernel),
    "Other kernels seen": list(image?.other_kernels?.map(code) ?? []),
    Symbols: image?.symbols_built ? "Built from the image itself" : code(image?.symbols_path),
    Engines: [...new Set(engines)].join(", "),
  };
}

export async function reportOnImage(image_path: string, os: Os, context: ReportContext): Promise<Report> {
  const input = { image_path, allow_sensitive: showsSecrets(context) };
  const run = <Name extends Plugin>(plugin: Name): Promise<Outcome<ResultPluginSource, RowOf<Name>>> =>
    ask("memory_run_plugin", { ...input, plugin }, context) as Promise<Outcome<ResultPluginSource, RowOf<Name>>>;
  const eventsOf = (plugins: readonly string[], since?: string): Promise<Outcome<unknown, MemoryBuildTimelineRow>> =>
    ask<unknown, MemoryBuildTimelineRow>("memory_build_timeline", { ...input, plugins, since }, context);

  const mayDownload = context.call.gateState("network") === "open";
  const download = mayDownload
    ? await ask("memory_analyze_image", { image_path, allow_network: true }, context)
    : undefined;
  const triage = await ask<MemoryFullTriageOutput>("memory_full_triage", input, context);
  const judged = replyOf(triage)?.fields;
  const findings = judged ? allFindings(judged, context) : [];
  const pslist = await run("pslist");
  if (pslist instanceof ToolError && !judged?.checks.some(({ status }) => status !== "not_run")) throw pslist;
  const cmdline = await run("cmdline");
  const netscan = await run("netscan");
  const [host, credentials, containers] =
    os === "linux" ? [await run("host"), await run("credentials"), await run("containers")] : [];
  const machine = replyOf(host)?.rows[0];
  // Apart, since a timeline keeps its earliest events, and files would crowd out the rest.
  const activity = await eventsOf(DATED[os].filter((plugin) => plugin !== FILES));
  const files = DATED[os].includes(FILES) ? await eventsOf([FILES], machine?.boot_time) : undefined;
  const analysis = await ask<MemoryAnalyzeImageOutput>("memory_analyze_image", { image_path, hash: true }, context);

  const details = new Map<number | undefined, object>();
  for (const rows of [replyOf(cmdline)?.rows, replyOf(credentials)?.rows, replyOf(containers)?.rows])
    for (const row of rows ?? []) details.set(row.pid, { ...details.get(row.pid), ...row });
  const flagged = flaggedBy(findings);
  const processes = replyOf(pslist)?.rows;
  const tree = processes && drawTree(processes, os, details, flagged);
  const sockets = replyOf(netscan)?.rows;
  const timelines = [activity, files].flatMap((outcome) => replyOf(outcome) ?? []);
  const kernelThreads = new Set(processes?.filter(({ kernel_thread }) => kernel_thread).map(({ pid }) => pid));
  const sources = [
    ...(judged?.checks.flatMap((check) => check.sources) ?? []),
    ...[pslist, cmdline, netscan].flatMap((outcome) => replyOf<ResultPluginSource, unknown>(outcome)?.fields ?? []),
  ];
  const image = replyOf(analysis)?.fields;

  return {
    kind: "Memory image",
    subject: machine?.hostname || basename(image_path),
    summary: judged ? summarize(findings, judged.checks) : "Triage could not be run, so nothing is ruled out.",
    overview: facts(
      {
        Image: code(basename(image_path)),
        System: [{ linux: "Linux", windows: "Windows", mac: "macOS" }[os], " ", machine?.release],
        Booted: machine?.boot_time,
        Captured: machine?.capture_time,
        Taint: machine?.taints,
      },
      "inline",
    ),
    sections: [
      {
        id: "findings",
        title: "Findings",
        outcomes: [triage],
        body: judged && findingsHtml(findings, tree?.pids ?? new Set(), details),
      },
      { id: "processes", title: "Processes", outcomes: [pslist, cmdline, credentials, containers], body: tree?.body },
      {
        id: "connections",
        title: "Connections",
        outcomes: [netscan],
        body: sockets && connectionsHtml(sockets, flagged),
      },
      {
        id: "timeline",
        title: "Timeline",
        outcomes: [activity, files],
        body: timelines.length > 0 && [
          timelineHtml(
            [...timelines.flatMap(({ rows }) => rows), ...eventsOfFindings(findings)],
            kernelThreads,
            flagged,
          ),
          files &&
            note(
              "Files are those in the kernel's cache. Their access times, and times before the boot, are not shown.",
            ),
        ],
      },
    ],
    notChecked: judged ? checksHtml(judged.checks, judged.not_seen) : html`<p>No check was run.</p>`,
    provenance: provenanceSection(
      { File: code(image_path), ...provenanceOf(image, sources) },
      [download, analysis, host],
      context,
    ),
  };
}
