// --fail-on: whether an answer holds findings, is clean, or cannot say.
import type { Tool } from "../contract";
import { SEVERITIES, type Severity } from "../forensics/triage/checks/finding";
import type { Answer } from "../server/pipeline";
import type { Arguments } from "../server/policy";
import type { WireRow } from "../server/results";
import { invalidArgument } from "../support/errors";
import { recordsOf } from "./formats";

const [FOUND, INCONCLUSIVE] = [3, 4];
/** What valgrind lists that is no fault of the program. */
const HARMLESS_KINDS: readonly unknown[] = ["HeapPeak", "Interrupted", "Leak_StillReachable"];

export interface Verdict {
  readonly status: number;
  readonly message: string;
}

/** The worst comes first. One that is not ours cannot be ruled out, and so comes before that. */
const rankOf = (severity: unknown): number => SEVERITIES.indexOf(String(severity).toLowerCase() as Severity);

function findingTest(tool: Tool, input: Arguments, level: string): (record: WireRow) => boolean {
  const refuse = (why: string, next: string): never => {
    throw invalidArgument(`--fail-on ${level} does not go with ${tool.name}, ${why}`, next);
  };
  if (tool.row?.shape.severity || tool.output.shape.severities) {
    return ({ severity }) => severity !== undefined && (level === "any" || rankOf(severity) <= rankOf(level));
  }
  if (tool.name !== "crash_report" && !tool.row) refuse("which lists nothing", "Leave it out");
  if (level !== "any") refuse("whose answer has no severities", "Use --fail-on any");
  if (tool.name === "crash_report") return ({ cause }) => cause !== "not_crashed";
  if (tool.name.startsWith("valgrind_")) return ({ kind }) => !HARMLESS_KINDS.includes(kind);
  if (tool.name === "heap" && input.view === "usage" && input.since === undefined)
    refuse("when it shows usage", "Add --view leaks or --view damage");
  if (tool.name === "heap" && input.since !== undefined) return ({ bytes }) => Number(bytes) > 0;
  return () => true;
}

function whyInconclusive({ complete, fields }: Answer): string | undefined {
  const { checks, not_examined, timed_out } = fields;
  if (!complete) return "the answer is partial";
  if (Array.isArray(checks) && checks.some(({ status }) => status !== "run")) return "not every check was run";
  if (Array.isArray(not_examined) && not_examined.length > 0) return "not every allocator was examined";
  return timed_out ? "the program was ended early" : undefined;
}

/** Throws before the call runs if its answer could never fail. The judge gives nothing for a clean answer. */
export function judgeFor(tool: Tool, input: Arguments, level: string): (answer: Answer) => Verdict | undefined {
  const isFinding = findingTest(tool, input, level);
  return (answer) => {
    const count = recordsOf(answer).reduce((sum, record) => sum + Number(isFinding(record)), 0);
    if (count > 0) return { status: FOUND, message: `--fail-on ${level}: ${count} found.` };
    const why = whyInconclusive(answer);
    return why ? { status: INCONCLUSIVE, message: `--fail-on ${level}: none found, but ${why}.` } : undefined;
  };
}
