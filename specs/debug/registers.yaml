name: registers
toolset: debug
summary: Read or set the general, SSE and AVX registers of a thread.
description: A thread that a stop would disturb shows only some, until you attach. Changing rip abandons a system call in progress.
effect: write
base_effect: read
timeout: 20s
target: [live, core]
input:
  tid:
    { type: pid, optional: true, doc: "Thread id. Default is the one that crashed or last stopped, else the main one." }
  include:
    type: enum
    values: [general, vector, all]
    default: vector
    doc: "vector adds xmm, ymm and mxcsr to the general registers; all also adds x87 and AVX-512."
  set: { type: map, of: address, max: 256, optional: true, doc: "New values by register name, as integers or symbols." }
output:
  tid: { type: pid, doc: The thread. }
  registers:
    type: map
    of: u64
    doc: "Values after any change: rip, rsp, … (eip, esp, … in 32-bit code). A vector is one integer, with lane 0 lowest."
backend:
  kind: handler
examples:
  - call: { pid: $program }
    expect: { tid: $program, registers: { cs: "0x33" } }
  - doc: Set registers of an attached process.
    call: { pid: $attached_program, set: { r11: "0x2a", xmm7: "0x3ff0000000000000" }, allow_write: true }
    expect: { registers: { r11: "0x2a", xmm7: "0x3ff0000000000000" } }
