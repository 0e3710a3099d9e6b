name: backtrace
toolset: debug
summary: Show the call stack of every thread and goroutine, with function names and source lines.
description: Threads with identical stacks share a row; the crashed or main thread comes first. A running process is paused briefly, with its system calls undisturbed.
effect: control
base_effect: read
timeout: 60s
target: [live, core]
optional_gates: [sensitive, network]
input:
  tid: { type: pid, optional: true, doc: Only this thread. }
  max_frames: { type: integer, default: 64, min: 1, max: 4096, doc: Frames for each thread. }
  locals: { type: bool, default: false, doc: "Add each frame's variables, briefly." }
rows:
  tid: { type: integer, optional: true, doc: The first thread with this stack. }
  name: { type: text, optional: true, doc: That thread's name. }
  count: { type: integer, doc: Threads or goroutines with this stack. }
  tids: { type: list, of: integer, optional: true, doc: The threads. }
  goroutines: { type: list, of: integer, optional: true, doc: The goroutines. }
  waits_on: { type: text, optional: true, doc: Their state. }
  created_by: { type: text, optional: true, doc: Their go statement. }
  holds_gil: { type: bool, optional: true, doc: "It holds Python's global interpreter lock." }
  frames: { type: list, of: frame, doc: Innermost first. }
  cut: { type: text, optional: true, doc: Why the stack ends early. }
backend:
  kind: handler
examples:
  - call: { pid: $program }
    expect: { rows: [{ count: 1 }] }
