import type { MemoryFullTriageHandler } from "../../../generated/tools/memory_full_triage";
import { SEVERITIES } from "../../forensics/triage/checks/finding";
import { runChecks } from "../../forensics/triage/gather";
import { redactFor } from "../../support/secrets/redaction";
import { heldRows } from "../../support/spill-file";
import type { Host } from "../host";

const COMMAND_LINES = [{ path: ["evidence", "command_line"] }];
// For the counts and the warnings.
const OTHER_FIELDS_CHARACTERS = 2000;

export const handler: MemoryFullTriageHandler<Host> = async ({ limit, allow_sensitive, ...choice }, context) => {
  const { os, findings, processes, checks, not_seen } = await runChecks(context, choice);
  // The pipeline redacts this reply, but not what is stored for later pages and other tools.
  const stored = findings.map((finding) =>
    redactFor(context.call, { ...finding }, allow_sensitive ? [] : COMMAND_LINES),
  );
  const id = context.results.add({
    rows: heldRows(stored),
    complete: checks.every(({ status }) => status === "run"),
  });
  const { rows, ...paging } = context.results.page(
    id,
    limit,
    JSON.stringify([processes, checks, not_seen]).length + OTHER_FIELDS_CHARACTERS,
  );
  const severities = Object.fromEntries(
    SEVERITIES.map((level) => [level, findings.filter(({ severity }) => severity === level).length]),
  );
  return {
    os,
    processes_with_several_findings: processes.length > 0 ? processes : undefined,
    findings: findings.slice(0, rows.length),
    severities,
    checks,
    not_seen,
    ...paging,
  };
};
