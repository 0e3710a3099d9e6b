type: record
fields:
  ppid: { type: integer, optional: true, doc: Parent's id. }
  parent_name: { type: text, optional: true, doc: Parent's name. }
  other_pid: { type: integer, optional: true, doc: The older process of the same name. }
  pids: { type: text, optional: true, doc: "The first processes, where many share a finding." }
  uid: { type: integer, optional: true, doc: The account. }
  user: { type: text, optional: true, doc: Its name. }
  schedule: { type: text, optional: true, doc: When cron runs it. }
  create_time: { type: text, optional: true, doc: When the process started. }
  virtual_address: { type: text, optional: true, doc: Of the kernel's process or module object. }
  physical_address: { type: text, optional: true, doc: Of the kernel's process object. }
  found_in: { type: text, optional: true, doc: The kernel structures that list it. }
  missing_from: { type: text, optional: true, doc: Those that should and do not. }
  table: { type: text, optional: true, doc: The system-call table. }
  number: { type: integer, optional: true, doc: The system call. }
  handler: { type: text, optional: true, doc: Where its entry points. }
  module: { type: text, optional: true, doc: The kernel module that holds the handler. }
  taints: { type: text, optional: true, doc: The module's. }
  target: { type: text, optional: true, doc: What is hooked or listened to. }
  program_ids: { type: text, optional: true, doc: Of the eBPF programs. }
  programs: { type: text, optional: true, doc: Their names. }
  pinned: { type: text, optional: true, doc: Their files in bpffs. }
  path: { type: text, optional: true, doc: The program or mapped file. }
  command_line: { type: text, optional: true, redact: options, doc: "The command, or the line of a file." }
  time: { type: text, optional: true, doc: "When the command was entered, or the file changed." }
  start: { type: text, optional: true, doc: Start of the region. }
  end: { type: text, optional: true, doc: End of the region. }
  perms: { type: text, optional: true, doc: Its permissions. }
  header: { type: text, optional: true, doc: "PE, ELF or Mach-O, if it starts with such a header." }
  protocol: { type: text, optional: true, doc: Of the socket. }
  local_address: { type: text, optional: true, doc: This machine's end. }
  local_port: { type: integer, optional: true, doc: Its port. }
  remote_address: { type: text, optional: true, doc: The other end. }
  remote_port: { type: integer, optional: true, doc: Its port. }
  state: { type: text, optional: true, doc: Of the socket. }
