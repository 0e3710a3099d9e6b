name: memory_get_status
toolset: core
summary: Show the server's version, toolsets, policy, engines, plugins and the user's specs.
effect: read
timeout: 30s
output:
  version: { type: text, doc: Version of pagewalk. }
  platform: { type: text, doc: "The system it runs on: linux or windows." }
  pid: { type: pid, doc: The server's own process. }
  home: { type: path, doc: Where all state lives. }
  toolsets: { type: list, of: text, doc: The toolsets that are on. }
  policy:
    type: record
    doc: The operator's start-up flags.
    fields:
      deny: { type: list, of: text, doc: Refused gates and effects. }
      read_only: { type: bool, doc: Only reading is allowed. }
      only_children: { type: bool, doc: Only processes that this server started may be touched. }
      roots: { type: list, of: path, doc: Images and cores must lie inside one of these. Empty means anywhere. }
      max_reply: { type: integer, doc: Characters in one reply's text. }
  engines:
    type: list
    doc: Forensics engines.
    of:
      type: record
      fields:
        name: { type: text, doc: The engine. }
        available: { type: bool, doc: Whether it can be used now. }
        version: { type: text, optional: true, doc: Its version. }
        detail: { type: text, optional: true, doc: "Where it comes from, or why it cannot be used." }
  plugins:
    type: list
    doc: The plugins that add Lua functions, in file-name order.
    of:
      type: record
      fields:
        file: { type: text, doc: Its file in the home folder's plugins. }
        loaded: { type: bool, doc: Whether scripts can call it. }
        name: { type: text, optional: true, doc: Its table in Lua. }
        functions: { type: list, of: text, optional: true, doc: The functions in that table. }
        error: { type: text, optional: true, doc: "Why it is not loaded, or what last went wrong with it." }
  specs:
    type: list
    doc: The user's spec files.
    of:
      type: record
      fields:
        file: { type: path, doc: Where it is. }
        loaded: { type: bool, doc: Whether it gave a tool. }
        name: { type: text, optional: true, doc: That tool. }
        error: { type: text, optional: true, doc: "Why not, as file:line: reason, one a line." }
  held:
    type: record
    doc: What the server holds for later calls.
    fields:
      results: { type: integer, doc: Results kept for paging. }
      artifacts: { type: integer, doc: Artifacts. }
      running_jobs: { type: list, of: text, doc: Ids of the jobs that are running. }
      spill_bytes: { type: integer, doc: Disk space in use. }
backend: { kind: handler }
examples:
  - call: {}
    expect: { policy: { read_only: false } }
