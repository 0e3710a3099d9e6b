// The SQL role. A statement cannot be interrupted, so it runs in a process that can be killed.
import { limits } from "../../generated/limits";
import { ToolError } from "../support/errors";
import { ServerLink } from "../support/helper-process";
import type { Row } from "./cells";
import { QueryDatabase } from "./database";
import { OUT_OF_MEMORY, type Reply, type Request } from "./protocol";

const BATCH_CHARACTERS = 256 * 1024;

const server = new ServerLink<Request, Reply>();

/** This SQLite keeps no count of its memory, so a second thread watches the process. */
function watchMemory(): void {
  const source = `setInterval(() => {
    if (process.memoryUsage.rss() < ${limits.query_bytes}) return;
    require("node:fs").writeSync(2, "${OUT_OF_MEMORY}\\n");
    process.kill(process.pid, "SIGKILL");
  }, 10);`;
  new Worker(URL.createObjectURL(new Blob([source])), { ref: false });
}

function sendRows(database: QueryDatabase): void {
  let rows: Row[] = [];
  let characters = 0;
  for (const row of database.rows()) {
    rows.push(row);
    characters += JSON.stringify(row).length;
    if (characters < BATCH_CHARACTERS) continue;
    server.send({ kind: "rows", rows });
    [rows, characters] = [[], 0];
  }
  server.send({ kind: "rows", rows });
  server.send({ kind: "done", warnings: database.warnings() });
}

export async function runSql(): Promise<void> {
  watchMemory();
  try {
    const start = server.receive();
    if (start.kind !== "start") throw new Error("The SQL process's first request must be start");
    const database = new QueryDatabase(start.statement, start.tables);
    server.send({ kind: "reads", tables: database.tablesRead() });
    for (let request = server.receive(); request.kind === "rows"; request = server.receive()) {
      database.fill(request.table, request.rows);
      server.send({ kind: "ready" });
    }
    sendRows(database);
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    server.send({ kind: "refused", code: error.code, what: error.what, next: error.next });
  }
}
