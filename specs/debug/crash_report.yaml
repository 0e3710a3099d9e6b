name: crash_report
toolset: debug
summary: Explain why a process crashed or hangs, down to the guilty line and variable.
description: >-
  To catch a crash, run with stop_at_entry (or attach), then resume. If nothing has crashed, or a watchdog sent
  the signal, it tells what each thread waits on and finds deadlocks; a running process is stopped briefly.
effect: control
base_effect: read
timeout: 44s
target: [live, core]
optional_gates: [sensitive, network]
output:
  cause:
    type: enum
    values:
      - null_dereference
      - stack_overflow
      - bad_jump
      - read_only_write
      - non_canonical_address
      - invalid_access
      - bus_error
      - division_by_zero
      - arithmetic_error
      - illegal_instruction
      - trap
      - assertion_failure
      - heap_corruption
      - buffer_overflow
      - invalid_parameter
      - uncaught_exception
      - rust_panic
      - go_panic
      - go_fatal_error
      - abort
      - signal_sent
      - deadlock
      - not_crashed
      - unknown
    doc: The likely cause. not_crashed may still be a hang.
  culprit: { type: text, optional: true, doc: "The source expression that held the bad value, if that is certain." }
  explanation: { type: text, doc: The cause in a sentence. }
  message: { type: text, optional: true, doc: "What the program said of its failure: assert, panic or exception text." }
  signature: { type: text, optional: true, doc: "Equal for the same bug in other runs and builds." }
  own_frame: { type: frame, optional: true, doc: The innermost frame outside system libraries and language runtimes. }
  source: { type: text, optional: true, doc: "Text of own_frame's line." }
  variables: { type: list, of: variable, optional: true, doc: "own_frame's arguments and locals." }
  signal: { type: text, optional: true, doc: Such as SIGSEGV. }
  exception_code: { type: u64, optional: true, doc: In a Windows minidump. }
  tid: { type: pid, optional: true, doc: The thread that crashed. }
  goroutine: { type: integer, optional: true, doc: The goroutine that crashed. }
  fault_address: { type: address, optional: true, doc: The memory that could not be accessed. }
  frames: { type: list, of: frame, optional: true, doc: The top of that thread's stack. }
  more_frames: { type: bool, optional: true, doc: The stack goes on; see backtrace. }
  code: { type: list, of: text, optional: true, doc: "Instructions, the first being the one at which it stopped." }
  registers: { type: map, of: u64, optional: true, doc: That thread's general registers at a fault. }
  deadlock:
    { type: list, of: pid, optional: true, doc: "Threads that each wait for the next, and the last for the first." }
  threads:
    type: list
    optional: true
    doc: Without a fault, the threads grouped by what they wait on.
    of:
      type: record
      fields:
        tids: { type: list, of: pid, optional: true, doc: Threads in this state. }
        goroutines: { type: list, of: integer, optional: true, doc: Or the first goroutines. }
        count: { type: integer, optional: true, doc: Of more than are listed. }
        waits_on: { type: text, doc: "Such as a mutex, a descriptor or a sleep." }
        system_call: { type: text, optional: true, doc: The call in progress. }
        owner_tid: { type: pid, optional: true, doc: "The thread that holds the lock, or is being joined." }
        at: { type: text, optional: true, doc: Function and line in the program's own code. }
backend:
  kind: handler
examples:
  - doc: Why did it crash?
    call: { core_path: $core }
    expect: { signal: SIGABRT }
  - doc: What is it waiting for?
    call: { pid: $program }
    expect: { cause: not_crashed }
