name: executables
summary: The program file of each Linux process, marked if it was deleted.
input:
  pid: { type: pid, optional: true, doc: Only this process. }
rows:
  pid: { type: pid, doc: Process id. }
  name: { type: text, doc: Its name. }
  path: { type: text, doc: As /proc/pid/exe shows it. Kernel threads and zombies have no row. }
  upgraded: { type: bool, doc: "Of a deleted file: another took its place, or it came from a package." }
  shared_folder: { type: bool, doc: It lies under a folder to which every account can write. }
  reads_memory: { type: bool, doc: "It has /proc/kcore or the like open, as an acquisition tool has." }
windows: { unsupported: The pstree plugin gives each program's path there. }
linux:
  builtin: { plugin: executables, options: { pid: $pid } }
mac: { unsupported: The maps plugin shows each program's file there. }
