name: memory_build_timeline
toolset: triage
summary: Put an image's events, or the timestamps in earlier results, in order.
description: Reads ISO 8601 times, and Unix times in fields such as timestamp. A date like 01/02/2024 is reported, never guessed.
effect: read
timeout: 400s
target: [image, none]
input:
  results:
    type: list
    of: { type: map, of: any }
    optional: true
    doc: "Rows, findings or whole results. An item {result_id} stands for all of that result."
  result_id: { type: text, optional: true, max: 200, doc: "An earlier result, read whole on the server." }
  plugins:
    {
      type: list,
      of: text,
      optional: true,
      min: 1,
      max: 32,
      doc: "Of the image, only these, such as pslist and cmdscan.",
    }
  since: { type: text, optional: true, max: 64, doc: "Earliest time wanted, such as 2024-05-01T00:00:00Z." }
  until: { type: text, optional: true, max: 64, doc: Latest time wanted. }
  boot_time: { type: text, optional: true, max: 64, doc: For kernel log lines that have no timestamp. }
at_least_one_of:
  results: [image_path, results, result_id]
output:
  rows_read: { type: integer, doc: "Rows examined, nested ones included." }
rows:
  time: { type: text, doc: "ISO 8601, in UTC." }
  field: { type: text, doc: The field that held it. }
  source: { type: text, doc: "The plugin, result_id or argument that gave the row." }
  pid: { type: pid, optional: true, doc: The row's process. }
  name: { type: text, optional: true, doc: The row's name. }
  detail: { type: text, optional: true, redact: options, doc: "The start of its summary, command, path or text." }
  zone_assumed: { type: bool, optional: true, doc: "The time named no zone, and was read as UTC." }
backend: { kind: handler }
examples:
  - doc: When each process started.
    call: { image_path: $linux_image, plugins: [pslist] }
    expect: { rows: [{ field: create_time, source: pslist, name: kthreadd }] }
  - call: { results: [{ name: cmd.exe, create_time: "2024-05-01T12:00:00+02:00" }] }
    expect: { rows: [{ time: "2024-05-01T10:00:00.000Z", field: create_time, name: cmd.exe }] }
