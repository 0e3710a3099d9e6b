// Reads the rows that analyses need, and keeps one plugin's failure from the others.
import { limits } from "../../../generated/limits";
import type { ResultCheckReport, ResultPluginSource } from "../../../generated/types";
import type { Call } from "../../contract";
import { asToolError, ToolError } from "../../support/errors";
import { pacer } from "../../support/pacing";
import { eachRow } from "../../support/spill-file";
import type { Os } from "../../targets/image/image";
import type { EngineName } from "../engine";
import type { Forensics } from "../forensics";
import { doubtEmptyAnswer } from "../plugin-backend";
import type { ImageSession } from "../sessions/session";
import { assess, checksFor, type Reading, type Readings, sourcesOf, type Topic } from "./checks/checks";
import { type Finding, worstFirst } from "./checks/finding";
import { mergeSharedLibraries, type SuspectProcess, suspectProcesses } from "./checks/grouping";
import { emptyTables, ROW_SHAPES, type Source, type Tables } from "./checks/rows";
import { mayHoldHistory, NEVER_EMPTY, needsClock, routesOfSource } from "./sources";

interface ImageContext {
  readonly forensics: Forensics;
  readonly target: ImageSession;
  readonly call: Call;
}

export interface EngineChoice {
  readonly engine: EngineName | "auto";
  readonly allow_fallback: boolean;
}

interface Gathered {
  readonly tables: Tables;
  readonly readings: Readings;
  /** That of the first source that could not be read at all. */
  readonly failure?: ToolError;
}

async function read(
  { forensics, target, call }: ImageContext,
  { engine, allow_fallback }: EngineChoice,
  source: Source,
  os: Os,
  seconds: number,
): Promise<Reading & { rows: object[] }> {
  const choice = { engine, allowFallback: allow_fallback, seconds };
  const result = await forensics.runRoutes(target, routesOfSource(source, os), choice, call);
  const gaps = new Set(result.gaps);
  const rows = [];
  try {
    const pause = pacer(call.signal);
    for (const row of eachRow(result.rows)) {
      await pause();
      if (rows.length === limits.triage_rows) {
        gaps.add(`Only the first ${limits.triage_rows} rows were examined (the limit triage_rows).`);
        break;
      }
      const parsed = ROW_SHAPES[source].safeParse(row);
      if (parsed.success) rows.push(parsed.data);
      else gaps.add(`Some rows have no readable ${parsed.error.issues[0]?.path.join(".")}.`);
    }
  } finally {
    result.rows.release();
  }
  if (rows.length === 0 && NEVER_EMPTY.includes(source)) {
    const what = [`${result.plugin} found no process, so it could not read this image.`, ...gaps].join(" ");
    throw new ToolError("malformed", what, "Check the image and its symbols with memory_analyze_image");
  }
  for (const warning of result.warnings) call.warn(warning);
  const { plugin, engineVersion: engine_version, fallbackReason: fallback_reason } = result;
  const provenance = { engine: result.engine, engine_version, plugin, fallback_reason };
  return {
    rows,
    provenance,
    problem: [...gaps].join(" ") || undefined,
    damage: result.engine === "builtin" ? [...gaps] : undefined,
  };
}

/** A slow plugin must leave time for the rest, and must not hold up what the builtin engine finds in a moment. */
function secondsFor({ pslist }: Readings, deadline: number): number {
  const share = Math.max(0, deadline - performance.now()) / 2000;
  return pslist?.provenance?.engine === "builtin" ? Math.min(share, limits.triage_fallback_seconds) : share;
}

export async function gather(
  context: ImageContext,
  choice: EngineChoice,
  os: Os,
  wanted: readonly Source[],
): Promise<Gathered> {
  const sources = [...new Set(wanted)];
  const readings: Partial<Record<Source, Reading>> = {};
  let tables = emptyTables(os);
  let failure: ToolError | undefined;
  const deadline = performance.now() + limits.triage_seconds * 1000;
  for (const [index, source] of sources.entries()) {
    const { call } = context;
    call.progress(index, sources.length, `Reading ${source}`);
    if (source === "clock" && !needsClock(tables)) continue;
    if (source === "history" && readings.pslist && !readings.pslist.problem && !mayHoldHistory(tables)) {
      readings.history = readings.pslist;
      continue;
    }
    try {
      const { rows, ...reading } = await read(context, choice, source, os, secondsFor(readings, deadline));
      tables = { ...tables, [source]: rows };
      readings[source] = reading;
    } catch (thrown) {
      call.signal.throwIfAborted();
      const error = asToolError(thrown);
      failure ??= error;
      readings[source] = { problem: error.message };
    }
  }
  // Tables from two versions of a file must not be compared.
  context.target.verify();
  return { tables, readings, failure };
}

/** For a tool that lists rows: it fails if no source can be read, and is partial unless all are whole. */
export async function gatherForListing(
  context: ImageContext,
  choice: EngineChoice,
  wanted: readonly Source[],
): Promise<{ tables: Tables; sources: ResultPluginSource[]; isWhole: boolean }> {
  const os = await context.forensics.osOf(context.target, context.call);
  const { tables, readings, failure } = await gather(context, choice, os, wanted);
  const sources = Object.values(readings).flatMap(({ provenance }) => provenance ?? []);
  if (failure && sources.length === 0) throw failure;
  const flawed = Object.entries(readings).filter(([, { problem }]) => problem !== undefined);
  for (const [source, { problem }] of flawed) context.call.markPartial(`${source}: ${problem}`);
  return { tables, sources, isWhole: flawed.length === 0 };
}

export interface Triage {
  readonly os: Os;
  readonly findings: readonly Finding[];
  readonly processes: readonly SuspectProcess[];
  readonly checks: readonly ResultCheckReport[];
  /** What the checks that could not run would have looked at, and what those that ran cannot find. */
  readonly not_seen: readonly string[];
}

/** Runs the checks of one topic, or all. The call is partial unless every one ran in full. */
export async function runChecks(
  context: ImageContext,
  choice: EngineChoice,
  only: { topic?: Topic; pid?: number } = {},
): Promise<Triage> {
  const os = await context.forensics.osOf(context.target, context.call);
  const wanted = checksFor(os, only.topic);
  const { tables, readings, failure } = await gather(context, choice, os, wanted.flatMap(sourcesOf));
  const pause = pacer(context.call.signal);
  const outcomes = [];
  const told = new Map<string, string>();
  for (const check of wanted) {
    outcomes.push(assess(check, tables, readings, told));
    await pause();
  }
  const checks = outcomes.map(({ report }) => report);
  if (checks.every(({ status }) => status === "not_run")) {
    throw failure ?? new ToolError("malformed", `No check could run: ${checks[0]?.reason}`, "Try another engine");
  }
  for (const [status, label] of [
    ["not_run", "Not run"],
    ["partial", "Run only in part"],
  ]) {
    const names = checks.filter((report) => report.status === status).map(({ check }) => check);
    if (names.length > 0) context.call.markPartial(`${label}: ${names.join(", ")}. The reasons are in checks.`);
  }
  const findings = outcomes.flatMap((outcome) => outcome.findings).filter(({ pid }) => (only.pid ?? pid) === pid);
  if (only.pid !== undefined && findings.length === 0) {
    await doubtEmptyAnswer(only.pid, context.target, context.forensics, context.call);
  }
  const sorted = worstFirst(findings);
  const skipped = checks.filter(({ status }) => status === "not_run").map(({ check }) => check);
  const not_seen = [
    ...(skipped.length > 0 ? [`All that these checks look for, since they could not run: ${skipped.join(", ")}.`] : []),
    ...wanted.flatMap(({ name, blindSpot }) => (blindSpot && !skipped.includes(name) ? blindSpot : [])),
  ];
  return { os, findings: mergeSharedLibraries(sorted), processes: suspectProcesses(sorted), checks, not_seen };
}
