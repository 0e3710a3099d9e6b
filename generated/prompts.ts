// Generated from specs/prompts/ by `bun run generate`. Do not edit.
import type { Workflow } from "../runtime/contract";

export const prompts: readonly Workflow[] = [
  {
    "name": "find_crash",
    "title": "Find a crash",
    "summary": "Find why a program crashes or hangs, down to the guilty line.",
    "arguments": [
      {
        "name": "command",
        "doc": "A program to start and watch.",
        "required": false
      },
      {
        "name": "args",
        "doc": "Its arguments.",
        "required": false,
        "with": "command"
      },
      {
        "name": "pid",
        "doc": "A running process that hangs or has stopped at a fault.",
        "required": false
      },
      {
        "name": "core_path",
        "doc": "The absolute path of an ELF core or a minidump.",
        "required": false
      }
    ],
    "oneOf": [
      "command",
      "pid",
      "core_path"
    ],
    "steps": [
      {
        "text": "Call `run` with the `command`, its `args` as a list, and `stop_at_entry`.",
        "when": "command",
        "tools": [
          "run"
        ]
      },
      {
        "text": "Call `resume` with that `pid` until it stops at a fatal `signal`. If its `state` stays `running`, read its output with `child_io` and send any input that it waits for; if it seems to hang, go on to the next step. If it exits with `exit_code` 0, say that the crash did not happen. After any other code, its output may say why.",
        "when": "command",
        "tools": [
          "resume",
          "child_io"
        ]
      },
      {
        "text": "Call `crash_report`. Read `cause`, `explanation` and `own_frame`, and any `warnings`.",
        "tools": [
          "crash_report"
        ]
      },
      {
        "text": "Confirm the cause. `backtrace` gives the whole stack, and `mem_read` or `mem_inspect` the values involved. A frame's `needs` names the file that `sysroot` lacks; ask before you set `allow_network` to download it. For a `deadlock`, work out which thread took which lock first.",
        "tools": [
          "backtrace",
          "mem_read",
          "mem_inspect"
        ]
      },
      {
        "text": "Report the cause, the file and line, the evidence and a fix. Keep what you saw apart from what you infer: damaged memory may have been written long before the crash.",
        "tools": []
      },
      {
        "text": "If the program is still there, end it with `child_io` and the `signal` SIGKILL.",
        "when": "command",
        "tools": [
          "child_io"
        ]
      }
    ]
  },
  {
    "name": "find_leak",
    "title": "Find a leak",
    "summary": "Find why a program's memory grows, down to the variable that holds it.",
    "arguments": [
      {
        "name": "pid",
        "doc": "A running process that grows.",
        "required": false
      },
      {
        "name": "core_path",
        "doc": "The absolute path of its core.",
        "required": false
      },
      {
        "name": "command",
        "doc": "A program to run under valgrind, best built with -g and linked dynamically.",
        "required": false
      },
      {
        "name": "args",
        "doc": "Its arguments.",
        "required": false,
        "with": "command"
      },
      {
        "name": "cwd",
        "doc": "The absolute path of its working folder.",
        "required": false,
        "with": "command"
      }
    ],
    "oneOf": [
      "pid",
      "core_path",
      "command"
    ],
    "steps": [
      {
        "text": "Call `heap` with the `pid`, and read `summary`. If free memory dominates, that is fragmentation. If memory outside malloc does, compare `resident_bytes` in `maps` over time.",
        "when": "pid",
        "tools": [
          "heap",
          "maps"
        ]
      },
      {
        "text": "Let the program work, then call `heap` with that `snapshot_id` as `since`. The first rows are what grew, and `held_by` starts with the variable that keeps them.",
        "when": "pid",
        "tools": [
          "heap"
        ]
      },
      {
        "text": "Call `heap` with the `core_path`, and read `summary`. `held_by` starts with the variable that keeps a row's blocks. If there is a later core, call `heap` on it with this `snapshot_id` as `since`.",
        "when": "core_path",
        "tools": [
          "heap"
        ]
      },
      {
        "text": "If nothing holds what grew, call `heap` with `view` set to `leaks`, and take the `direct` ones first. The instrument toolset's heap_profile shows the code that allocates them.",
        "when": "pid",
        "tools": [
          "heap"
        ]
      },
      {
        "text": "Call `heap` with `view` set to `leaks`, and take the `direct` ones first.",
        "when": "core_path",
        "tools": [
          "heap"
        ]
      },
      {
        "text": "Call `valgrind_run` with the `command`, its `args` as a list, and any `cwd`. For a program that never ends, set `timeout_seconds`: leaks are checked when it is ended.",
        "when": "command",
        "tools": [
          "valgrind_run"
        ]
      },
      {
        "text": "Call `valgrind_status` with the `job_id` for as long as `state` is `running`.",
        "when": "command",
        "tools": [
          "valgrind_status"
        ]
      },
      {
        "text": "Read `leak_summary` and the `rows`. Take definite leaks first, since indirect ones follow from them, and find the first frame of the program's own code in their `stacks`. If nothing is lost but memory grows, start it with `run` and use `heap`.",
        "when": "command",
        "tools": [
          "run",
          "heap"
        ]
      },
      {
        "text": "Report what grows or leaks, its size, what holds or allocates it, and where it should be freed. If `complete` is false, no rows does not mean no leaks: read the `warnings`.",
        "tools": []
      }
    ]
  },
  {
    "name": "triage_image",
    "title": "Triage a memory image",
    "summary": "Look for signs of intrusion in a machine's memory image.",
    "arguments": [
      {
        "name": "image_path",
        "doc": "The absolute path of the image.",
        "required": true
      },
      {
        "name": "symbols_path",
        "doc": "A symbol file or a folder of them, if the image needs one.",
        "required": false
      }
    ],
    "oneOf": [],
    "steps": [
      {
        "text": "Call `memory_analyze_image` with the `image_path` and any `symbols_path`, to learn the system and which `engines` can read it. Ask before you set `allow_network`.",
        "tools": [
          "memory_analyze_image"
        ]
      },
      {
        "text": "Call `memory_full_triage` with the `image_path`. If it returns a `job_id`, wait with `memory_get_job`.",
        "tools": [
          "memory_full_triage",
          "memory_get_job"
        ]
      },
      {
        "text": "Read `checks` before `findings`. A check that did not run in full says nothing of what it looks for, and `not_seen` lists what none can find.",
        "tools": []
      },
      {
        "text": "Findings are leads. Confirm the worst with `memory_run_plugin`, such as pslist, cmdline, netscan or malfind with a `filter`; `memory_list_plugins` names the others, and `memory_query` joins their rows in SQL.",
        "tools": [
          "memory_run_plugin",
          "memory_list_plugins",
          "memory_query"
        ]
      },
      {
        "text": "Report what is confirmed, what is only suspected and what could not be checked, each with its `pid` and `evidence`. Do not call an image clean while a check is missing. If a person needs a page to hand over, call `report`.",
        "tools": [
          "report"
        ]
      }
    ]
  }
];
