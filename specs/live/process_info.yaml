name: process_info
toolset: live
summary: Show a process's arguments, environment, threads, tracer and memory use.
effect: read
timeout: 30s
target: [live, core, image_memory]
output:
  pid: { type: pid, optional: true, doc: Process id. }
  ppid: { type: integer, optional: true, doc: "Parent's id, or 0." }
  name: { type: text, optional: true, doc: Process name. }
  state: { type: text, optional: true, doc: "Such as running, sleeping, stopped or traced." }
  uid: { type: integer, optional: true, doc: Real user id. }
  args: { type: list, of: text, optional: true, redact: options, doc: "The command line, program first." }
  environment:
    type: list
    optional: true
    doc: On Linux as the program was started; setenv does not show here.
    of:
      type: record
      fields:
        name: { type: text, doc: Variable name. }
        value: { type: text, redact: environment, redact_by: name, doc: Variable value. }
  annotations:
    type: list
    optional: true
    doc: What the program told Crashpad.
    of:
      type: record
      fields:
        name: { type: text, doc: Its key. }
        value: { type: text, redact: environment, redact_by: name, doc: Its text. }
  exe: { type: text, optional: true, doc: The program's file. }
  cwd: { type: text, optional: true, doc: Working folder. }
  threads:
    type: list
    doc: Every thread.
    of:
      type: record
      fields:
        tid: { type: pid, doc: Thread id. }
        name: { type: text, optional: true, doc: Thread name. }
        state: { type: text, optional: true, doc: Thread state. }
  tracer_pid: { type: integer, optional: true, doc: "The debugger attached to it, or 0." }
  being_debugged: { type: bool, optional: true, doc: "Windows: a debugger is attached, or the PEB says so." }
  pointer_size: { type: integer, optional: true, doc: 4 or 8 bytes. }
  virtual_bytes: { type: integer, optional: true, doc: Address space mapped. }
  resident_bytes: { type: integer, optional: true, doc: Memory in RAM. }
  swapped_bytes: { type: integer, optional: true, doc: Memory in swap. }
backend:
  kind: handler
examples:
  - call: { pid: $program }
    expect: { pointer_size: 8 }
