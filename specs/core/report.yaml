name: report
toolset: core
summary: Write one self-contained HTML page on a process, a core or an image, for a person to read.
description: A running process is paused as by crash_report, backtrace and heap.
effect: control
base_effect: read
timeout: 60m
target: [live, core, image]
optional_gates: [sensitive, network]
output:
  summary: { type: text, doc: What the page concludes. }
  uri: { type: text, doc: "The page, as an artifact." }
  size: { type: integer, doc: In bytes. }
  sha256: { type: text, doc: Hash of the page. }
backend:
  kind: handler
examples:
  - call: { core_path: $core }
    expect: { summary: The program raised SIGABRT. }
