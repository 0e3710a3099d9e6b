name: mounts
summary: The mounts of each Linux mount namespace that has a process.
input:
  pid: { type: pid, optional: true, doc: Only the namespace of this process. }
rows:
  namespace: { type: integer, doc: As /proc/pid/ns/mnt numbers it. }
  pid: { type: pid, doc: Its first process. }
  id: { type: integer, doc: As in /proc/pid/mountinfo. }
  parent_id: { type: integer, doc: The mount that it lies on. }
  path: { type: text, doc: Where it is mounted. }
  type: { type: text, doc: The filesystem. }
  source: { type: text, doc: The device or name that was mounted. }
  root: { type: text, doc: The folder of the filesystem that shows there. }
  device: { type: text, doc: "major:minor." }
  options: { type: text, doc: "The mount's own, such as ro,nosuid." }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: mounts, options: { pid: $pid } }
mac: { unsupported: It reads Linux's own structures. }
