name: memory_full_triage
toolset: image
summary: Look for signs of intrusion in a memory image, and list them worst first.
description: >-
  Checks processes, code, libraries, connections, commands, accounts, persistence and the kernel.
  Findings are leads to confirm. Read checks and not_seen before you call an image clean.
effect: read
timeout: 30m
target: [image]
input:
  engine: { type: enum, values: [auto, builtin, rust, vol3], default: auto, doc: Engine to try first. }
  allow_fallback: { type: bool, default: true, doc: Let another engine do what that one cannot. }
  limit: { type: integer, default: 50, min: 1, max: 10000, doc: Most findings in this reply. }
output:
  os: { type: text, doc: "windows, linux or mac." }
  cached: { type: bool, optional: true, doc: "With --case: an earlier run gave this answer." }
  processes_with_several_findings:
    type: list
    optional: true
    doc: Those of medium severity or above, told together. Other suspects are only in findings.
    of:
      type: record
      fields:
        pid: { type: integer, doc: The process. }
        name: { type: text, optional: true, doc: Its name. }
        severity: { type: severity, doc: Of its worst finding. }
        kinds: { type: list, of: text, doc: Of its findings. }
        summary: { type: text, doc: All that speaks against it. }
  findings: { type: list, of: finding, doc: Worst first. }
  total: { type: integer, doc: Findings in all. }
  severities: { type: map, of: integer, doc: How many there are of each severity. }
  result_id: { type: text, doc: "Names all the findings, for the evidence tools." }
  next_cursor: { type: text, optional: true, doc: "For memory_get_result_page, when there are more findings." }
  checks: { type: list, of: check_report, doc: Every check that applies to this system. }
  not_seen: { type: list, of: text, doc: What these checks cannot find. }
backend:
  kind: handler
examples:
  - doc: Triage a Windows image.
    call: { image_path: $windows_image }
    expect: { findings: [{ kind: hidden_process }] }
