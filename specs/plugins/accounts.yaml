name: accounts
summary: The accounts in a Linux host's /etc/passwd, from the page cache.
rows:
  user: { type: text, doc: The account's name. }
  uid: { type: integer, doc: Its user id. }
  gid: { type: integer, doc: Its group id. }
  home: { type: text, doc: Its folder. }
  shell: { type: text, doc: Its login shell. }
  password: { type: text, doc: "shadow, locked, empty, or inline for a hash in this file. The hash is never given." }
  file_changed: { type: text, doc: When the file last changed. }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: accounts }
mac: { unsupported: It reads Linux's own structures. }
