name: find_crash
title: Find a crash
summary: Find why a program crashes or hangs, down to the guilty line.
arguments:
  command: { doc: A program to start and watch. }
  args: { with: command, doc: Its arguments. }
  pid: { doc: A running process that hangs or has stopped at a fault. }
  core_path: { doc: The absolute path of an ELF core or a minidump. }
one_of: [command, pid, core_path]
steps:
  - when: command
    text: Call `run` with the `command`, its `args` as a list, and `stop_at_entry`.
  - when: command
    text: >-
      Call `resume` with that `pid` until it stops at a fatal `signal`. If its `state` stays `running`, read its output
      with `child_io` and send any input that it waits for; if it seems to hang, go on to the next step. If it exits
      with `exit_code` 0, say that the crash did not happen. After any other code, its output may say why.
  - text: Call `crash_report`. Read `cause`, `explanation` and `own_frame`, and any `warnings`.
  - text: >-
      Confirm the cause. `backtrace` gives the whole stack, and `mem_read` or `mem_inspect` the values involved. A frame's
      `needs` names the file that `sysroot` lacks; ask before you set `allow_network` to download it. For a
      `deadlock`, work out which thread took which lock first.
  - text: >-
      Report the cause, the file and line, the evidence and a fix. Keep what you saw apart from what you infer: damaged
      memory may have been written long before the crash.
  - when: command
    text: If the program is still there, end it with `child_io` and the `signal` SIGKILL.
