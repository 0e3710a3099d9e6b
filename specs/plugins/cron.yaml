name: cron
summary: The entries of a Linux host's crontabs, cron folders, anacrontab and at queue, from the page cache.
rows:
  path: { type: text, doc: The file. }
  line: { type: integer, doc: The line in it. }
  schedule: { type: text, doc: "Five fields, anacron's days, or a word such as @daily; @once for a job of at." }
  user: { type: text, doc: Who runs it. }
  command: { type: text, doc: What is run. Absent if the file's text is not in memory., redact: options }
  change_time: { type: text, doc: "When the file last changed. Unlike its modification time, touch cannot set this." }
  from_package: { type: bool, doc: "It is root's and dated in whole seconds, as a package's files are." }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: cron }
mac: { unsupported: It reads Linux's own structures. }
