import { expect } from "bun:test";
import { scratchFolder } from "../../support/folders";
import { linuxImage, linuxTruth } from "../../support/images";
import { startWindowsServer, testWithWine, windowsPath } from "../../support/wine";

testWithWine("SQL runs within its memory, and a case outlasts the server", async () => {
  const flags = ["--case", windowsPath(scratchFolder("case"))];
  const image_path = windowsPath(linuxImage());
  await using first = await startWindowsServer(flags);
  const { rows } = await first.call("memory_query", { image_path, sql: "SELECT name FROM pslist WHERE pid = 2" });
  expect(rows).toEqual([{ name: linuxTruth().processes.find(({ pid }) => pid === 2).comm }]);
  const sql =
    "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT randomblob(100000) r FROM c ORDER BY r";
  expect(await first.fail("memory_query", { sql })).toContain("query_bytes limit");
  await using second = await startWindowsServer(flags);
  expect(await second.call("memory_run_plugin", { image_path, plugin: "pslist" })).toMatchObject({ cached: true });
});
