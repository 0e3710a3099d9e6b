import type { MemoryQueryHandler } from "../../../generated/tools/memory_query";
import { runQuery } from "../../query/query";
import { tablesFor } from "../../query/tables";
import type { Host } from "../host";

export const handler: MemoryQueryHandler<Host> = async ({ sql, results, allow_sensitive }, context) => {
  const { call } = context;
  if (allow_sensitive) call.passGate("sensitive");
  const tables = tablesFor(context, results);
  if (sql !== undefined) return { rows: await runQuery({ sql }, tables, call) };
  return {
    rows: (await tables).map(({ name, summary, columns }) => ({
      table: name,
      summary,
      columns: columns.map((column) => column.name),
    })),
  };
};
