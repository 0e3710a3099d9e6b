name: persistence
summary: A Linux host's sudoers, SSH keys, systemd units, start-up scripts and PAM rules, from the page cache.
rows:
  kind: { type: text, doc: "sudoers, group, ssh_key, unit, startup or pam." }
  path: { type: text, doc: The file. }
  line: { type: integer, doc: The line in it. }
  user: { type: text, doc: The account in whose home it lies. }
  entry:
    type: text
    doc: The line, with an SSH key as its fingerprint. Absent if the file has none in memory.
    redact: options
  change_time: { type: text, doc: "When the file last changed. Unlike its modification time, touch cannot set this." }
  from_package: { type: bool, doc: "It is root's and dated in whole seconds, as a package's files are." }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: persistence }
mac: { unsupported: It reads Linux's own structures. }
