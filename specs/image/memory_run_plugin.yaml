name: memory_run_plugin
toolset: image
summary: Run a forensics plugin on a memory image, on the fastest engine that is right for it.
description: >-
  The short names pslist, psscan, pstree, cmdline, envars, netscan, lsof, lsmod, dmesg, malfind, maps, dlllist and cmdscan
  give the same columns on every system and engine. Linux also has host, credentials, containers, mounts and more. Any Volatility plugin runs by full or partial name, with Volatility's columns and options.
  Extracted files come back as artifacts. Credentials and secrets need allow_sensitive.
effect: read
timeout: 400s
target: [image]
optional_gates: [sensitive]
input:
  plugin: { type: text, min: 1, max: 200, doc: "Such as pslist, filescan or linux.proc.Maps, in any letter case." }
  params:
    {
      type: map,
      of: any,
      optional: true,
      max: 64,
      doc: 'Typed parameters, such as {"pid": 4}; see memory_describe_plugin.',
    }
  args:
    {
      type: list,
      of: { type: text, max: 64KiB },
      optional: true,
      max: 1024,
      doc: 'The same as command-line words, such as ["--pid", "4"].',
    }
  engine:
    { type: enum, values: [auto, builtin, rust, vol3], default: auto, doc: "rust is memoxide; vol3 is Volatility 3." }
  allow_fallback: { type: bool, default: true, doc: Let another engine answer if the first cannot. }
output:
  engine: { type: text, doc: The engine that gave the rows. }
  engine_version: { type: text, optional: true, doc: Its version. }
  plugin: { type: text, doc: That engine's canonical name for what ran. }
  cached: { type: bool, doc: Whether an earlier run gave the rows. }
  fallback_reason: { type: text, optional: true, doc: Why an engine before this one was passed over. }
  artifacts:
    type: list
    optional: true
    doc: Files that the plugin extracted.
    of:
      type: record
      fields:
        name: { type: text, doc: The plugin's name for it. }
        uri: { type: text, doc: For memory_read_artifact. }
        size: { type: integer, doc: Bytes. }
        sha256: { type: text, doc: Of its content. }
rows: {}
backend: { kind: handler }
examples:
  - doc: List the processes.
    call: { image_path: $linux_image, plugin: pslist }
    expect: { rows: [{ pid: 2, name: kthreadd }] }
