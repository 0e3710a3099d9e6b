name: needed_libraries
summary: List the shared libraries that an ELF file asks for, and where it looks for them.
description: It only reads the file, where ldd may run it.
effect: exec
timeout: 10s
platforms: [linux]
input:
  path: { type: path, doc: A program or library. }
rows:
  kind: { type: enum, values: [NEEDED, RUNPATH, RPATH], doc: "NEEDED is a library; the others are folders." }
  name: { type: text, doc: The library or the folders. }
backend:
  kind: command
  argv: [readelf, --dynamic, --wide, $path]
  parse: lines
  match: '\((?<kind>NEEDED|RUNPATH|RPATH)\).*?\[(?<name>.*)\]'
examples:
  - call: { path: /bin/sh }
    expect: { rows: [{ kind: NEEDED, name: libc.so.6 }] }
  - doc: A file that is not ELF.
    call: { path: $spec }
    fails: command_failed
