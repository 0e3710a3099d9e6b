// Findings that are told together: those of one process, and one library's in many.
import { limits } from "../../../../generated/limits";
import type { Finding, Severity } from "./finding";

export interface SuspectProcess {
  readonly pid: number;
  readonly name?: string;
  readonly severity: Severity;
  readonly kinds: string[];
  readonly summary: string;
}

const MOST_SENTENCES = 6;
const MOST_APART = 15;
const MOST_PIDS = 50;

/** The processes with several findings of medium severity or above. `findings` and the answer are worst first. */
export function suspectProcesses(findings: readonly Finding[]): SuspectProcess[] {
  const grave = findings.filter(({ severity }) => severity !== "low" && severity !== "info");
  return [...Map.groupBy(grave, ({ pid }) => pid)]
    .flatMap(([pid, own]) => {
      const [worst] = own;
      if (pid === undefined || !worst || own.length < 2) return [];
      const sentences = [...new Set(own.map(({ summary }) => summary))];
      const rest = sentences.length > MOST_SENTENCES ? [`And ${sentences.length - MOST_SENTENCES} more.`] : [];
      const summary = [...sentences.slice(0, MOST_SENTENCES), ...rest].join(" ");
      return {
        pid,
        name: worst.name,
        severity: worst.severity,
        kinds: [...new Set(own.map(({ kind }) => kind))],
        summary,
      };
    })
    .slice(0, limits.triage_processes);
}

/** A library that is in every process would push all other findings off the first page. */
export function mergeSharedLibraries(findings: readonly Finding[]): Finding[] {
  const keyOf = (finding: Finding): unknown =>
    finding.kind.endsWith("_library") ? `${finding.kind} ${finding.summary} ${finding.evidence.path}` : finding;
  return [...Map.groupBy(findings, keyOf).values()].flatMap((group) => {
    const [first] = group;
    if (!first || group.length <= MOST_APART) return group;
    const { kind, severity, summary, evidence } = first;
    const pids = group.slice(0, MOST_PIDS).map(({ pid }) => pid);
    return {
      kind,
      severity,
      summary: `In each of ${group.length} processes: ${summary}`,
      evidence: { path: evidence.path, time: evidence.time, pids: pids.join(",") },
    };
  });
}
