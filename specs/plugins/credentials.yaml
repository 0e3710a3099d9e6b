name: credentials
summary: The user, groups, capabilities, login and terminal of each Linux process.
input:
  pid: { type: pid, optional: true, doc: Only this process. }
rows:
  pid: { type: pid, doc: Process id. }
  name: { type: text, doc: Its name. }
  user: { type: text, doc: "The real user's name in the host's /etc/passwd, if that is cached." }
  effective_user: { type: text, doc: The effective user's. }
  uid: { type: integer, doc: Real user id. }
  euid: { type: integer, doc: Effective user id. }
  suid: { type: integer, doc: Saved user id. }
  fsuid: { type: integer, doc: User id for files. }
  gid: { type: integer, doc: Real group id. }
  egid: { type: integer, doc: Effective group id. }
  sgid: { type: integer, doc: Saved group id. }
  fsgid: { type: integer, doc: Group id for files. }
  groups: { type: text, doc: "Supplementary group ids, with commas." }
  login_uid: { type: integer, doc: "Who logged in; sudo and su keep it. Absent if nobody did." }
  login_user: { type: text, doc: That user's name. }
  terminal: { type: text, doc: "The controlling terminal, such as pts/1." }
  capabilities: { type: text, doc: "The effective ones by name, or all." }
  cap_effective: { type: u64, doc: As CapEff in /proc/pid/status. }
  cap_permitted: { type: u64, doc: As CapPrm. }
  cap_inheritable: { type: u64, doc: As CapInh. }
  cap_bounding: { type: u64, doc: As CapBnd. }
  cap_ambient: { type: u64, doc: As CapAmb. }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: credentials, options: { pid: $pid } }
mac: { unsupported: It reads Linux's own structures. }
