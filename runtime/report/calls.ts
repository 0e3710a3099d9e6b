// The calls that a report is made of. Each passes the pipeline, and so its gates, its redaction and the case.
import { limits } from "../../generated/limits";
import type { Call } from "../contract";
import type { InnerCalls } from "../server/pipeline";
import type { Arguments } from "../server/policy";
import type { ServerState } from "../server/state";
import { asToolError, ToolError } from "../support/errors";
import { pacer } from "../support/pacing";
import { eachRow } from "../support/spill-file";

/** A handler's result as it leaves the pipeline. */
export type Wire<Value> = Value extends bigint
  ? string
  : Value extends object
    ? { readonly [Key in keyof Value]: Wire<Value[Key]> }
    : Value;

export interface Reply<Fields, Row = never> {
  readonly fields: Fields;
  readonly rows: readonly Row[];
  readonly complete: boolean;
  readonly warnings: readonly string[];
}

export type Outcome<Fields = unknown, Row = unknown> = Reply<Fields, Row> | ToolError;

export const replyOf = <Fields, Row>(outcome: Outcome<Fields, Row> | undefined): Reply<Fields, Row> | undefined =>
  outcome instanceof ToolError ? undefined : outcome;

export interface ReportContext extends ServerState {
  readonly call: Call;
  readonly inner: InnerCalls;
}

export const showsSecrets = ({ call }: ReportContext): boolean => call.gateState("sensitive") === "open";

/** `report` is always on and an inner call skips this check, so it would otherwise get round --toolsets. */
export function whyOff(toolset: string, { settings }: ReportContext): ToolError | undefined {
  if (settings.toolsets.includes(toolset)) return undefined;
  const next = `Start pagewalk with ${toolset} among its --toolsets, or with --toolsets all`;
  return new ToolError("denied", `This needs the ${toolset} toolset, which is off`, next);
}

/** A failure is returned, for its section to tell. */
export async function ask<Fields, Row = never>(
  tool: string,
  input: Arguments,
  { inner, call }: ReportContext,
): Promise<Outcome<Wire<Fields>, Wire<Row>>> {
  try {
    const { fields, rows: stored, complete, warnings = [] } = await inner.call(tool, input, call);
    using resources = new DisposableStack();
    resources.defer(() => stored?.release());
    const rows: unknown[] = [];
    const pause = pacer(call.signal);
    for (const row of stored ? eachRow(stored).take(limits.triage_rows) : []) {
      rows.push(row);
      await pause();
    }
    const unread = (stored?.length ?? 0) - rows.length;
    return {
      fields: fields as Wire<Fields>,
      rows: rows as Wire<Row>[],
      complete: complete && unread === 0,
      warnings: unread > 0 ? [...warnings, `The last ${unread} rows are over the triage_rows limit.`] : warnings,
    };
  } catch (error) {
    call.signal.throwIfAborted();
    return asToolError(error);
  }
}
