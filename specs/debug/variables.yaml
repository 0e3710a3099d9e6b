name: variables
toolset: debug
summary: Show a frame's arguments and locals, or the value of an expression, in C, C++ or Rust.
description: Needs debug information. It never runs the target's code. A running process is paused briefly.
effect: control
base_effect: read
timeout: 60s
target: [live, core]
optional_gates: [sensitive, network]
input:
  tid: { type: pid, optional: true, doc: "The thread; by default the crashed or current one." }
  frame:
    {
      type: integer,
      optional: true,
      max: 4095,
      doc: "Index into backtrace's frames; by default the program's own innermost.",
    }
  expression:
    {
      type: text,
      optional: true,
      min: 1,
      max: 1000,
      doc: 'As in C: p->next->id, *p, a[2..5], m["key"], (T *)0x1234, sizeof(T), n * 2 > 5.',
    }
  depth:
    {
      type: integer,
      default: 3,
      max: 16,
      doc: "Levels of members and elements. From 3, each also follows one more pointer.",
    }
output:
  tid: { type: integer, optional: true, doc: The thread. }
  frame: { type: integer, optional: true, doc: The frame's index. }
  at: { type: text, optional: true, doc: Its function and line. }
rows:
  name: { type: text, doc: The variable or expression. }
  type: { type: text, doc: Its type. }
  text: { type: text, optional: true, doc: "The value, members and elements included." }
  address: { type: address, optional: true, doc: "Where it is, if in memory." }
  missing: { type: text, optional: true, doc: Why there is no value. }
  note: { type: text, optional: true, doc: Why the value may mislead. }
backend:
  kind: handler
examples:
  - doc: Read a global variable.
    call: { pid: $program, expression: gold }
    expect: { rows: [{ name: gold, text: "1234567" }] }
