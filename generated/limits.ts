// Generated from specs/limits/ by `bun run generate`. Do not edit.
export const limits = {
  /** 256. Breakpoints and watchpoints in one process. */
  breakpoints: 256,
  /** 1024. Addresses of one breakpoint, such as the inlined copies of a line. */
  breakpoint_locations: 1024,
  /** 65536. How far into a function a breakpoint is checked to be at the start of an instruction. */
  instruction_check_bytes: 65536,
  /** 10000. Records kept from the logging breakpoints of one process. The oldest is dropped. */
  log_records: 10000,
  /** 200. Bytes that str() reads for a log message. */
  log_string_bytes: 200,
  /** 8. Frames reported with a stop. */
  stop_frames: 8,
  /** 512. Processes traced at once under one follow_forks. Further children run free. */
  followed_processes: 512,
  /** 32. Attached processes whose exit status and breakpoint log are kept after they exit. */
  exited_tracees: 32,
  /** 8. Changed variables that a step shows. */
  step_variables: 8,
  /** 16. Symbol files built from Linux images that are kept in the home folder. */
  built_symbol_files: 16,
  /** 1MiB. Text and buffers among the arguments of one call_function. */
  call_buffer_bytes: 1048576,
  /** 8MiB. The stack on which call_function runs a function. */
  call_stack_bytes: 8388608,
  /** 32. Programs started by run that are running at once. */
  running_children: 32,
  /** 32. Exited programs whose status and output are kept. The first to exit goes first. */
  exited_children: 32,
  /** 2MiB. Unread output kept from each stream of a program. The oldest is dropped. */
  child_output_bytes: 2097152,
  /** 1MiB. Input waiting for a program to read it. */
  child_input_bytes: 1048576,
  /** 120. Width of the terminal of a program run with tty. */
  tty_columns: 120,
  /** 40. Its height. */
  tty_rows: 40,
  /** 24000. Output in one child_io reply, as characters of JSON. */
  child_reply_characters: 24000,
  /** 10s. Time for a program to load and reach its entry point. */
  start_wait: 10000,
  /** 2s. Time for the threads of a process to stop. */
  stop_wait: 2000,
  /** 4ms. Added to stop_wait for each thread. */
  stop_wait_per_thread: 4,
  /** 1MiB. Copied of the stack of a thread that is not stopped. Frames beyond it are guessed. */
  sleeping_stack_bytes: 1048576,
  /** 256MiB. All such copies of one process. */
  sleeping_stacks_bytes: 268435456,
  /** 4. Cores and minidumps whose headers are kept between calls. The least recently used goes first. */
  open_cores: 4,
  /** 262144. Memory ranges in one core or minidump. */
  core_segments: 262144,
  /** 32768. Threads read from one core or minidump. */
  core_threads: 32768,
  /** 2048. Programs and libraries recognised in one core or minidump. */
  core_modules: 2048,
  /** 128MiB. Notes read from one ELF core: registers, auxv and the list of files. */
  core_note_bytes: 134217728,
  /** 8MiB. How much of a dumped process's memory is read for its arguments and environment. */
  core_argument_bytes: 8388608,
  /** 32GiB. Size of all files from core_dump in the home folder. Past it, core_dump refuses. */
  kept_core_bytes: 34359738368,
  /** 16MiB. Untouched memory that a core holds as holes, if it has less data than that. The rest takes no room in the file. */
  core_hole_bytes: 16777216,
  /** 64MiB. Largest mapping of a data file that core_dump copies whole. */
  core_data_file_bytes: 67108864,
  /** 2GiB. Largest deleted or replaced program or library that core_dump copies into a core. */
  core_module_bytes: 2147483648,
  /** 128. Frames of the crashed thread that crash_report examines. */
  crash_frames: 128,
  /** 48. Frames of each thread that crash_report examines when nothing has crashed. */
  waiting_frames: 48,
  /** 40. Groups of waiting threads in one crash_report. Deadlocked threads come first. */
  waiting_groups: 40,
  /** 4GiB. One debug file from a debuginfod or symbol server. */
  download_bytes: 4294967296,
  /** 10m. All the downloads of one call, which do not count towards its own deadline. */
  download_time: 600000,
  /** 20s. How long a server may send nothing. */
  download_silence: 20000,
  /** 16GiB. Downloaded debug files that are kept. The oldest go first. */
  download_cache_bytes: 17179869184,
  /** 30000. Files and folders of a sysroot that are searched by id, from the top down. */
  sysroot_entries: 30000,
  /** 256MiB. A module's .gnu_debugdata section, unpacked. */
  mini_debug_info_bytes: 268435456,
  /** 200. Levels of nesting in a result given to an evidence tool. */
  evidence_depth: 200,
  /** 65536. The start of one cell that is searched for indicators. */
  evidence_text_characters: 65536,
  /** 100000. Events in one timeline. The earliest are kept. */
  timeline_events: 100000,
  /** 100000. Distinct indicators in one result. */
  indicators: 100000,
  /** 16MiB. Their text together. */
  indicator_bytes: 16777216,
  /** 100000. Rows on each side of a diff. */
  diff_rows: 100000,
  /** 500000. Goroutines that are read of one process, ended ones included. */
  goroutines: 500000,
  /** 4000000. Frames of all goroutines in one call. Later goroutines are left out. */
  goroutine_frames: 4000000,
  /** 256MiB. Global variables of a Go program that are searched for its list of goroutines. */
  go_variable_bytes: 268435456,
  /** 1000000. Entries in one table of one Go function. */
  go_table_runs: 1000000,
  /** 4096. Text of one Go panic or fatal error. */
  go_message_bytes: 4096,
  /** 500000000. Chunks in one heap, free ones included. Reading takes about 25 bytes for each. */
  heap_blocks: 500000000,
  /** 1000000000. Pointers into one heap. Reading takes 5 bytes for each. */
  heap_pointers: 1000000000,
  /** 4096. Arenas of one heap. */
  heap_arenas: 4096,
  /** 30. How often `heap` stops a process in search of a moment when no thread is inside malloc. */
  heap_stops: 30,
  /** 64. Snapshots kept in the home folder for `since`. The oldest goes first. */
  heap_snapshots: 64,
  /** 2GiB. The largest heap that `crash_report` examines. */
  crash_heap_bytes: 2147483648,
  /** 256. Hooks in one process, counting removed ones with unread rows. */
  hooks: 256,
  /** 256. Bytes kept of a hook's second buffer. */
  hook_second_bytes: 256,
  /** 32MiB. Bytes of rows that one call takes from rings. The rest stay unread. */
  hook_read_bytes: 33554432,
  /** 1MiB. How far up each stack signal frames are sought when a hook is added or removed. */
  hook_stack_bytes: 1048576,
  /** 32. Processes whose hooks can still be read after they exit. */
  exited_hooked: 32,
  /** 200. Bytes of a string argument that a hook's row shows. */
  hook_text_bytes: 200,
  /** 262144. Ranges of physical memory in one image. */
  image_ranges: 262144,
  /** 8MiB. Unpacked memory kept for each AVML image. */
  avml_cache_bytes: 8388608,
  /** 262144. Chunks of 64 KiB that are followed to find what a cut or damaged AVML image still holds. */
  avml_recovery_chunks: 262144,
  /** 64MiB. Each of the two bitmaps of pages in a kdump file; enough for 2 TiB. */
  kdump_bitmap_bytes: 67108864,
  /** 8MiB. Unpacked memory kept for each kdump file. */
  kdump_cache_bytes: 8388608,
  /** 2097152. Pieces in a flattened dump; enough for about 30 GiB from QEMU. */
  flattened_pieces: 2097152,
  /** 32MiB. The bitmap of pages in a Windows crash dump; enough for 1 TiB. */
  crash_dump_bitmap_bytes: 33554432,
  /** 100000. Places in an image that are examined for a kernel's banner or PDB record. */
  kernel_sign_matches: 100000,
  /** 32. Different kernels reported for one image. */
  kernel_signs: 32,
  /** 100000. Names listed while looking for a symbol file. */
  symbol_folder_entries: 100000,
  /** 256MiB. One symbol file (ISF), unpacked. */
  symbol_file_bytes: 268435456,
  /** 2000000. Runs of mapped pages, of up to 64 KiB each, indexed to tell who owns physical memory. */
  owner_index_runs: 2000000,
  /** 32. Mappings of one shared page that a search's row lists. */
  listed_page_owners: 32,
  /** 256. Page tables kept for each address space inside an image. */
  page_table_cache: 256,
  /** 131072. Entries followed in page tables that one walk has already passed, as looped tables cause. */
  page_table_repeats: 131072,
  /** 262144. Ranges listed for an address space that has only its page tables. */
  page_table_regions: 262144,
  /** 1024. Places in an image that are examined for a Linux kernel's VMCOREINFO. */
  vmcoreinfo_matches: 1024,
  /** 8. Different copies of VMCOREINFO whose symbol tables are decoded. */
  vmcoreinfo_kernels: 8,
  /** 1000000. Symbols in a Linux kernel's own table. */
  kallsyms_symbols: 1000000,
  /** 16MiB. The packed names in a Linux kernel's own symbol table. */
  kallsyms_name_bytes: 16777216,
  /** 128MiB. Kernel memory searched for symbol tables that VMCOREINFO does not name. */
  kallsyms_search_bytes: 134217728,
  /** 32. Places that are tried for each symbol table that VMCOREINFO does not name. */
  kallsyms_guesses: 32,
  /** 32MiB. The types (BTF) of a Linux kernel inside an image. */
  kernel_btf_bytes: 33554432,
  /** 4096. Entries of a kernel's map of physical addresses that are read to find its RAM. */
  iomem_resources: 4096,
  /** 1048576. Places of one Linux descriptor table that are read in an image. */
  linux_descriptors: 1048576,
  /** 16777216. Buckets of one Linux socket table; a larger table counts as damaged. */
  linux_socket_buckets: 16777216,
  /** 1048576. The newest records of a Linux kernel log that are read. */
  linux_log_records: 1048576,
  /** 2GiB. Bytes of files that the builtin engine extracts in one call. */
  linux_extracted_bytes: 2147483648,
  /** 16MiB. A cached /etc/passwd, crontab or other file of settings that is read from a Linux image. */
  linux_text_file_bytes: 16777216,
  /** 500000. Entries of one list or tree in a Linux image. Past it the answer is partial. */
  kernel_walk_entries: 500000,
  /** 2MiB. The arguments, or the environment, of one process in a Linux image. */
  image_argument_bytes: 2097152,
  /** 30000. Mappings of a Linux image's processes that are kept once read. */
  image_cached_mappings: 30000,
  /** 1024. Supplementary groups of one process in a Linux image that are listed. */
  linux_groups: 1024,
  /** 8. Scripts running at once, those that scripts started included. */
  lua_scripts: 8,
  /** 256MiB. What one script may hold in Lua values. */
  lua_memory_bytes: 268435456,
  /** 1MiB. What one script may print. The rest is dropped. */
  lua_output_bytes: 1048576,
  /** 16MiB. A script's result, or one call's arguments. Each value counts 16 besides its text. */
  lua_value_bytes: 16777216,
  /** 64. Tables within tables in such a value. */
  lua_value_depth: 64,
  /** 64MiB. The rows that one tool gives to a script, as JSON. */
  lua_rows_bytes: 67108864,
  /** 65536. Pids whose start time is kept, to notice reuse. The least recently used goes first. */
  remembered_pids: 65536,
  /** 256MiB. Size of one ELF table of symbols or names. A larger one is not loaded. */
  symbol_table_bytes: 268435456,
  /** 64MiB. Symbol tables kept between calls. The one last used is always kept. */
  symbol_cache_bytes: 67108864,
  /** 65536. Values in one typed read, counting every field and array item. */
  typed_values: 65536,
  /** 16MiB. Memory that one typed read may span. */
  typed_read_bytes: 16777216,
  /** 64KiB. How far a cstring or utf16 is read in search of its end, unless length says. */
  string_bytes: 65536,
  /** 16384. Entries followed in a Windows loader's list. Further images count as unlisted. */
  loader_entries: 16384,
  /** 4. Images that memoxide holds open. The one least recently used makes way. */
  memoxide_processes: 4,
  /** 600. Time after which an unused memoxide process is ended. */
  memoxide_idle_seconds: 600,
  /** 20000. Results of one memoxide scan. */
  memoxide_rows: 20000,
  /** 32MiB. Size of one reply from memoxide. */
  memoxide_reply_bytes: 33554432,
  /** 32MiB. Largest symbol file, unpacked, that is given to memoxide. */
  memoxide_symbol_bytes: 33554432,
  /** 1GiB. One Breakpad symbol file, or what LLVM prints of one PDB. */
  breakpad_file_bytes: 1073741824,
  /** 4194304. Functions, unwind entries and names that are read from one Breakpad symbol file. */
  breakpad_file_records: 4194304,
  /** 1024. Crashpad annotations read from one minidump. */
  minidump_annotations: 1024,
  /** 200. Name of a saved script, of its program or of a plugin's file, in UTF-8. */
  file_name_bytes: 200,
  /** 32. Plugins that are loaded. */
  plugins: 32,
  /** 256. Functions of one plugin. */
  plugin_functions: 256,
  /** 5. Time for one plugin to load. */
  plugin_load_seconds: 5,
  /** 3. Time for a plugin's function to return after its script has ended. Then the plugin is stopped. */
  plugin_overdue_seconds: 3,
  /** 4GiB. Memory of the process in which all plugins run. */
  plugin_memory_bytes: 4294967296,
  /** 1GiB. One file that a plugin saves or loads. */
  plugin_file_bytes: 1073741824,
  /** 64. Nesting of a value that a plugin returns. */
  plugin_value_depth: 64,
  /** 1000000. Frames of all Python threads that are followed in one call. */
  python_frames: 1000000,
  /** 8192. Innermost frames of one Python thread that get names and lines. */
  python_named_frames: 8192,
  /** 100000. Thread states of all interpreters in one process. */
  python_threads: 100000,
  /** 16MiB. Largest line table or exception table of one Python function. */
  python_table_bytes: 16777216,
  /** 30s. For one SQL statement to run, once its tables are filled. */
  query_time: 30000,
  /** 512MiB. Memory of the process that runs it, its tables included. */
  query_bytes: 536870912,
  /** 16MiB. One value that it makes. */
  query_cell_bytes: 16777216,
  /** 1000000. Rows in its answer. The first are kept. */
  query_rows: 1000000,
  /** 256MiB. Their text together. */
  query_answer_bytes: 268435456,
  /** 2000000. Rows of one call that go into a case. */
  case_rows: 2000000,
  /** 10s. For another server to finish a write to the same case. */
  case_wait: 10000,
  /** 1000. Rows of one table in a report, and its events of each kind. */
  report_rows: 1000,
  /** 1000. Findings in a report, worst first. */
  report_findings: 1000,
  /** 3000. Processes in a report's tree. Those with findings are kept first. */
  report_processes: 3000,
  /** 100. Different stacks in a report. */
  report_stacks: 100,
  /** 1000. One text in a report. */
  report_text_characters: 1000,
  /** 4MiB. The file of a saved script. */
  saved_script_bytes: 4194304,
  /** 4096. Length of one pattern or text to search for. */
  pattern_bytes: 4096,
  /** 100000. max_matches of a search by pattern, text, regex or YARA that gives none. */
  default_matches: 100000,
  /** 16000000. max_matches of a search by type and value that gives none. */
  default_value_matches: 16000000,
  /** 256. Bytes of a match that its row shows. */
  match_preview_bytes: 256,
  /** 64. Searches kept for mem_refine. The least recently used goes first. */
  stored_searches: 64,
  /** 128KiB. Size above which a search's matches or snapshot move to disk. */
  search_memory_bytes: 131072,
  /** 8. Regex and YARA searches running at once. */
  matchers: 8,
  /** 64. Depth of groups within groups in a regex. */
  regex_nesting: 64,
  /** 64KiB. Longest regex match that is found wherever it lies. */
  regex_match_bytes: 65536,
  /** 64. Depth of brackets in a YARA rule. */
  yara_nesting: 64,
  /** 8. Depth of calls within calls in a YARA condition, as in uint32(uint32(0)). */
  yara_call_nesting: 8,
  /** 64MiB. Largest region that YARA rules see whole. A larger one is split. */
  yara_region_bytes: 67108864,
  /** 4096. Longest match of a regular expression that YARA-X is sure to follow. */
  yara_match_bytes: 4096,
  /** 10000. Matches of one YARA string in one region. */
  yara_string_matches: 10000,
  /** 4MiB. Size of one MCP request. */
  request_bytes: 4194304,
  /** 256. Calls running at once, jobs included. */
  concurrent_calls: 256,
  /** 8000. Size of a page of rows when the call gives no limit. */
  page_characters: 8000,
  /** 256. Results kept for paging. The least recently used goes first. */
  stored_results: 256,
  /** 256. Artifacts kept. The least recently used goes first. */
  stored_artifacts: 256,
  /** 256. Finished jobs kept. The least recently used goes first. */
  stored_jobs: 256,
  /** 30m. Time without use after which a cursor, result, artifact, search or finished job expires. */
  idle_lifetime: 1800000,
  /** 45s. Time after which a running MCP call becomes a job. */
  job_after: 45000,
  /** 32GiB. Disk space for large results, artifacts, candidates and snapshots together. */
  spill_bytes: 34359738368,
  /** 8MiB. Output kept from each stream of a command tool. */
  command_output_bytes: 8388608,
  /** 4MiB. Size of an artifact read whole as an MCP resource. memory_read_artifact reads any size in parts. */
  resource_bytes: 4194304,
  /** 20. Warnings in one result. The rest are counted. */
  warnings: 20,
  /** 8. Images kept open. The least recently used goes first. */
  image_sessions: 8,
  /** 1GiB. Rows kept for repeated plugin runs, mostly on disk. The least recently used go first. */
  plugin_cache_bytes: 1073741824,
  /** 256. Plugin runs kept for repeats. */
  plugin_cache_entries: 256,
  /** 200. Files kept as artifacts from one plugin run. More make the answer partial. */
  extracted_files: 200,
  /** 64KiB. The `.env` file in the home folder. */
  env_file_bytes: 65536,
  /** 600s. One run of pip, Git or Python while an engine is installed or refreshed. */
  install_step_time: 600000,
  /** 128MiB. With less free than this, a failed installation is put down to the disk. */
  install_room_bytes: 134217728,
  /** 200000. Tags that one KDBG or RSDS scan examines. The scan stops there and says so. */
  signature_matches: 200000,
  /** 256KiB. Size of one spec of the user's. */
  spec_bytes: 262144,
  /** 2000. Keys, items and brackets in one spec of the user's. */
  spec_entries: 2000,
  /** 256. Specs of the user's that are loaded. */
  user_specs: 256,
  /** 500ms. Time between a server's looks at the folders of specs. */
  spec_poll: 500,
  /** 4GiB. Memory that the process which reads debug information may allocate. */
  debug_reader_bytes: 4294967296,
  /** 20. Time for one question about a file's debug information. After that the file is done without. */
  debug_reader_seconds: 20,
  /** 128. Modules whose debug information is kept open. */
  debug_reader_files: 128,
  /** 8MiB. Memory of a module that is searched for unwind tables when its file is missing. */
  module_image_bytes: 8388608,
  /** 2048. Stack words searched for a return address where unwind information is missing. */
  stack_scan_words: 2048,
  /** 16MiB. Largest source file from which a line is shown. */
  source_file_bytes: 16777216,
  /** 200000. Frames of all threads in one call. Later threads get only their first. */
  stack_frames: 200000,
  /** 1000. Time to look for a C++ or Rust name in one module. */
  demangle_ms: 1000,
  /** 600. Text of one variable among a frame's, at the default depth. It doubles with each further level. */
  variable_characters: 600,
  /** 200. Text of one variable in a backtrace. */
  backtrace_variable_characters: 200,
  /** 8000. Text of one expression's value, and the most for any variable. */
  expression_characters: 8000,
  /** 20000. Variables of all frames in one backtrace. Later frames get none. */
  backtrace_variables: 20000,
  /** 250000. Items of a linked or hashed container that an expression walks to find one. */
  container_steps: 250000,
  /** 256KiB. Largest function in which a crash's culprit is looked for. */
  culprit_function_bytes: 262144,
  /** 2000. Instructions of one function that are followed back from a fault. */
  culprit_instructions: 2000,
  /** 24. Variables of the guilty frame that a crash report shows. */
  crash_variables: 24,
  /** 100000. Rows of one plugin that an analysis reads. Past it the analysis is partial. */
  triage_rows: 100000,
  /** 20. Processes whose findings triage also tells together, worst first. */
  triage_processes: 20,
  /** 256KiB. The start of an executable region that is examined for what it holds. */
  triage_region_bytes: 262144,
  /** 1500. Time for the plugins of one analysis. Each that runs outside pagewalk may take half of what is left. */
  triage_seconds: 1500,
  /** 120. Time for each Volatility plugin of an analysis whose process list came from the builtin engine. */
  triage_fallback_seconds: 120,
  /** 64GiB. A zstd, lz4, xz or gzip core or minidump, unpacked. Zeroes take no disk space. */
  unpacked_core_bytes: 68719476736,
  /** 256GiB. A machine's image that is compressed likewise. */
  unpacked_image_bytes: 274877906944,
  /** 4. Runs of valgrind at once. */
  valgrind_runs: 4,
  /** 32MiB. What valgrind writes in one run. A run that passes it is ended. */
  valgrind_report_bytes: 33554432,
  /** 256. Processes that report in one run of valgrind. A run that passes it is ended. */
  valgrind_reports: 256,
  /** 8KiB. The end of stdout, of stderr and of valgrind's log that a result holds. */
  valgrind_output_bytes: 8192,
  /** 4s. Time between SIGTERM and SIGKILL, in which valgrind writes its leak check. */
  valgrind_grace: 4000,
  /** 3. Images for which Volatility is kept warm. Further ones take an idle worker's place or wait. */
  volatility_workers: 3,
  /** 900. How long an unused Volatility worker is kept. */
  volatility_idle_seconds: 900,
  /** 2048. A Volatility worker that has grown past this is ended after its plugin. */
  volatility_worker_mib: 2048,
  /** 60. How long Volatility may take to list its plugins. */
  volatility_start_seconds: 60,
  /** 20. Warnings, and gaps, passed on from the log of one Volatility plugin. The rest are counted. */
  volatility_remarks: 20,
  /** 268435456. Size of a downloaded PDB. */
  pdb_bytes: 268435456,
  /** 128MiB. A file of YARA rules. */
  yara_file_bytes: 134217728,
};
