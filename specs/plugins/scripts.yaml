name: scripts
summary: What each Linux shell and interpreter runs, and whether its script still exists.
input:
  pid: { type: pid, optional: true, doc: Only this process. }
rows:
  pid: { type: pid, doc: Process id. }
  name: { type: text, doc: Its name. }
  interpreter: { type: text, doc: "By its program's file, such as bash or python." }
  shell: { type: bool, doc: It is a shell. }
  runs:
    { type: text, doc: "script, module, command (given as an argument) or input. Absent if it rewrote its arguments." }
  interactive: { type: bool, doc: It was started with -i. }
  script: { type: text, doc: The script's path. }
  deleted: { type: bool, doc: Whether the script is gone. Absent if the kernel's cache does not say. }
  upgraded: { type: bool, doc: "Of a deleted script: another took its place, or it came from a package." }
  shared_folder: { type: bool, doc: The script lies under a folder to which every account can write. }
  change_time: { type: text, doc: When the script last changed. }
  from_package: { type: bool, doc: "It is root's and dated in whole seconds, as a package's files are." }
  unit_changed:
    {
      type: text,
      doc: "Of a shell's command or script: when its systemd service was defined, unless a package did that.",
    }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: scripts, options: { pid: $pid } }
mac: { unsupported: It reads Linux's own structures. }
