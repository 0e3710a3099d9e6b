import { expect } from "bun:test";
import { tools } from "../../../generated/registry";
import { startWindowsServer, testWithWine } from "../../support/wine";

const NEED_LINUX = ["attach", "breakpoint", "detach", "heap_profile", "resume", "valgrind_run", "valgrind_status"];

testWithWine("the default tools on Windows are these", async () => {
  await using server = await startWindowsServer();
  expect(server.tools.map(({ name }) => name).sort()).toEqual(
    `backtrace child_io children core_dump crash_report disassemble maps mem_chain mem_inspect mem_read mem_refine mem_search mem_write
    memory_cancel_job memory_get_job memory_get_result_page memory_get_status memory_read_artifact
    memory_release_result modules process_info processes registers run lua scripts heap variables report
    memory_analyze_image memory_close_session memory_describe_plugin memory_export_symbols memory_full_triage memory_list_plugins
    memory_list_sessions memory_query memory_run_plugin`
      .split(/\s+/)
      .sort(),
  );
});

testWithWine("with every toolset, only the ptrace and valgrind tools are absent", async () => {
  await using server = await startWindowsServer(["--toolsets", "all"]);
  const offered = new Set(server.tools.map(({ name }) => name));
  expect(tools.flatMap(({ name }) => (offered.has(name) ? [] : name)).sort()).toEqual(NEED_LINUX);
  for (const name of NEED_LINUX) expect(await server.fail(name)).toContain("does not run on windows");
});
