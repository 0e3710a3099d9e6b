// Runs the script of a `lua` spec.
import { type Call, isRecord, type LuaBackend, type Tool } from "../contract";
import { runLua } from "../script/lua/run-lua";
import type { Scripting } from "../script/scripting";
import type { Arguments } from "../server/policy";
import { ToolError } from "../support/errors";
import { listOf, type Producer, typedRecord, typedRows } from "./typed-result";

const SHOWN_OUTPUT_CHARACTERS = 2000;

export async function runLuaTool(
  { timeoutMs }: Tool,
  { script, file, line, output, row }: LuaBackend,
  input: Arguments,
  { call, scripting }: { call: Call; scripting: Scripting },
): Promise<object> {
  using scope = await scripting.openScope(call, input);
  // With these empty lines, an error names the line of the spec. The call's own deadline comes first.
  const order = { script: "\n".repeat(line - 1) + script, name: file, args: input, timeout: timeoutMs / 1000 + 1 };
  const returned = await runLua(order, scope);
  if (!output && !row) return returned;
  if (returned.output)
    call.warn(`The script printed: ${returned.output.trim().slice(-SHOWN_OUTPUT_CHARACTERS).toWellFormed()}`);
  const { result } = returned;
  const producer: Producer = { noun: `The script of ${file}`, code: "script_error" };
  const fields = output && typedRecord(result, output, "", producer);
  if (!row) return { ...fields };
  const rows = listOf(isRecord(result) && "rows" in result ? result.rows : output ? undefined : result);
  if (rows) return { ...fields, rows: typedRows(rows, row, producer) };
  const next = `End it with return ${output ? "{ rows = rows, … }" : "rows"}, where rows is a list of tables`;
  throw new ToolError("script_error", `${producer.noun} returned no rows`, next);
}
