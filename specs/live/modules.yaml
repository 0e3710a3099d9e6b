name: modules
toolset: live
summary: List the program and libraries loaded in a process.
description: A name works in any address, as module!symbol or module+0x10.
effect: read
timeout: 30s
target: [live, core, image_memory]
rows:
  name: { type: text, doc: The file's base name. }
  base: { type: address, doc: Where it is loaded. }
  size: { type: integer, doc: "Bytes from base to its end, .bss included." }
  path: { type: text, doc: The file as the process sees it. }
  build_id: { type: text, optional: true, doc: Identifies the build. }
  unlisted: { type: bool, optional: true, doc: "Windows: mapped as an image, but not in the loader's list." }
  unloaded: { type: bool, optional: true, doc: In a minidump; it lay here earlier. }
backend:
  kind: handler
examples:
  - call: { pid: $program, filter: libc }
    expect: { rows: [{ name: libc.so.6 }] }
  - doc: The modules of a Windows minidump.
    call: { core_path: $minidump, filter: test_app }
    expect: { rows: [{ name: test_app.exe, base: "0x400000" }] }
