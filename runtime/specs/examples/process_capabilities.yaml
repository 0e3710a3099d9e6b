name: process_capabilities
toolset: image
summary: List the capability sets of a Linux image's processes by name, as Volatility reads them.
effect: read
timeout: 10m
target: [image]
input:
  pid: { type: pid, optional: true, doc: Only this process. }
rows:
  pid: { type: pid, doc: Process id. }
  name: { type: text, doc: Its name. }
  euid: { type: integer, doc: Effective user id. }
  effective: { type: text, doc: What it may do now. }
  bounding: { type: text, doc: The most that it or its children can gain. }
backend:
  kind: plugin
  linux:
    vol3:
      plugin: linux.capabilities
      options: { pids: $pid }
      columns: { pid: Pid, name: Name, euid: EUID, effective: cap_effective, bounding: cap_bounding }
examples:
  - call: { image_path: $linux_image, pid: 1 }
    expect: { rows: [{ pid: 1, euid: 0, effective: all }] }
