name: library_origins
short: false
summary: Linux libraries that were preloaded, were deleted, or lie in a temporary folder.
rows:
  pid: { type: pid, doc: The process. Absent for an entry of ld.so.preload that none has loaded. }
  name: { type: text, doc: Its name. }
  path: { type: text, doc: The library's file. }
  base: { type: address, doc: "Where it is loaded, if it is." }
  preloaded_by: { type: text, doc: "LD_PRELOAD, LD_AUDIT or /etc/ld.so.preload." }
  upgraded: { type: bool, doc: "Of a deleted file: another took its place, or it came from a package." }
  uid: { type: integer, doc: The file's owner. }
  from_package: { type: bool, doc: "It is root's, in a package's folder and dated in whole seconds." }
  change_time: { type: text, doc: When the file last changed. }
  runtime: { type: text, doc: A file of a JIT compiler that the process has loaded. }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: library_origins }
mac: { unsupported: It reads Linux's own structures. }
