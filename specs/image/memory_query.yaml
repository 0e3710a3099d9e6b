name: memory_query
toolset: image
summary: Ask in read-only SQLite SQL, where each short plugin and any earlier result is a table.
description: Without sql, it lists the tables and columns. Addresses are integers, shown in hex; address(x) is their text. Lists are JSON.
effect: read
timeout: 400s
target: [image, none]
optional_gates: [sensitive]
input:
  sql: { type: text, optional: true, max: 64KiB, doc: One SELECT. }
  results: { type: map, of: { type: text, max: 200 }, optional: true, max: 64, doc: Table name to result_id. }
rows: {}
backend: { kind: handler }
examples:
  - doc: The children of each process.
    call:
      image_path: $linux_image
      sql: SELECT p.name, count(*) AS children FROM pslist p JOIN pslist c ON c.ppid = p.pid GROUP BY p.pid
    expect: { rows: [{ name: kthreadd }] }
