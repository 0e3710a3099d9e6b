name: memory_by_file
summary: Add up a process's memory by the file that it maps, largest first.
effect: read
timeout: 30s
target: [live, core]
input:
  min_bytes: { type: integer, default: 0, doc: Leave out files that map less. }
rows:
  path: { type: text, doc: "A file, a name such as [heap], or [anonymous]." }
  regions: { type: integer, doc: How many regions map it. }
  bytes: { type: integer, doc: Their size. }
  resident_bytes: { type: integer, optional: true, doc: "In RAM, for a live Linux process." }
backend:
  kind: lua
  script: |
    local by_path = {}
    for _, region in ipairs(tools.maps{}.rows) do
      local path = region.path ~= "" and region.path or "[anonymous]"
      local row = by_path[path] or { path = path, regions = 0, bytes = 0 }
      by_path[path] = row
      row.regions = row.regions + 1
      row.bytes = row.bytes + region.size
      if region.resident_bytes then row.resident_bytes = (row.resident_bytes or 0) + region.resident_bytes end
    end
    local rows = {}
    for _, row in pairs(by_path) do
      if row.bytes >= args.min_bytes then rows[#rows + 1] = row end
    end
    table.sort(rows, function(a, b) return a.bytes > b.bytes or (a.bytes == b.bytes and a.path < b.path) end)
    return rows
examples:
  - call: { pid: $program }
    expect: { rows: [{ path: "[stack]", regions: 1 }] }
