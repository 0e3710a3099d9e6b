// Which guides a tool's page links to.

/** By guide, the tools that it teaches. */
const TAUGHT: Readonly<Record<string, readonly string[]>> = {
  processes: ["run", "child_io", "children", "processes", "process_info", "attach", "detach"],
  searching: ["mem_search", "mem_refine", "memory_yara_scan"],
  crashes: ["crash_report", "report"],
  stacks: ["backtrace"],
  variables: ["variables"],
  debugging: ["attach", "detach", "breakpoint"],
  expressions: ["variables", "breakpoint"],
  cores: ["core_dump", "crash_report"],
  leaks: ["heap", "heap_profile", "valgrind_run", "valgrind_status"],
  hooks: ["hook_add", "hook_read", "hook_remove"],
  triage: ["memory_full_triage"],
  investigating: ["memory_query", "memory_build_timeline"],
  engines: ["memory_export_symbols"],
  "linux-images": ["memory_extract_files", "memory_list_dumpable_files", "memory_dump_process_memory"],
};

/** By toolset, the guide for the rest of its tools. */
const GENERAL: Readonly<Record<string, string>> = {
  core: "calling",
  live: "memory",
  debug: "debugging",
  image: "images",
  script: "lua",
  triage: "triage",
  instrument: "calls",
};

export function guidesFor(tool: string, toolset: string): string[] {
  const teaching = Object.entries(TAUGHT).flatMap(([guide, tools]) => (tools.includes(tool) ? guide : []));
  return teaching.length > 0 ? teaching : [GENERAL[toolset] ?? "calling"];
}
