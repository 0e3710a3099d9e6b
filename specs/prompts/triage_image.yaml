name: triage_image
title: Triage a memory image
summary: Look for signs of intrusion in a machine's memory image.
arguments:
  image_path: { doc: The absolute path of the image. }
  symbols_path: { optional: true, doc: "A symbol file or a folder of them, if the image needs one." }
steps:
  - text: >-
      Call `memory_analyze_image` with the `image_path` and any `symbols_path`, to learn the system and which `engines`
      can read it. Ask before you set `allow_network`.
  - text: Call `memory_full_triage` with the `image_path`. If it returns a `job_id`, wait with `memory_get_job`.
  - text: Read `checks` before `findings`. A check that did not run in full says nothing of what it looks for, and `not_seen` lists what none can find.
  - text: >-
      Findings are leads. Confirm the worst with `memory_run_plugin`, such as pslist, cmdline, netscan or malfind with a
      `filter`; `memory_list_plugins` names the others, and `memory_query` joins their rows in SQL.
  - text: >-
      Report what is confirmed, what is only suspected and what could not be checked, each with its `pid` and
      `evidence`. Do not call an image clean while a check is missing. If a person needs a page to hand over, call `report`.
