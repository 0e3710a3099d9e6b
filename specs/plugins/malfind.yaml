name: malfind
summary: Executable regions that may hold injected code.
input:
  pid: { type: pid, optional: true, doc: Only this process. }
rows:
  pid: { type: pid, doc: Owning process. }
  name: { type: text, doc: Its name. }
  start: { type: address, doc: First byte. }
  end: { type: address, doc: One past the last byte. }
  perms: { type: text, doc: "Such as r-x; builtin adds p (private) or s (shared). On Windows, as first allocated." }
  protection: { type: text, doc: "Windows: the PAGE_ constant, which tells copy-on-write apart." }
  private: { type: bool, doc: "Windows: backed by no file or section." }
  path: { type: text, doc: "The mapped file, or a label such as [heap]." }
  hex: { type: text, doc: "The first bytes, in hex; absent if they were not resident." }
  content:
    type: text
    doc: "builtin, if recognised: empty, trampolines, regex_code, stack, or program (a header lies inside or just below)."
  runtime: { type: text, doc: "builtin: a file of a JIT compiler that the process has loaded." }
windows:
  rust:
    plugin: malfind
    columns:
      pid: pid
      name: process_name
      start: vad_start
      end: { from: vad_end, add: 1 }
      perms:
        from: protection
        match: ^PAGE_(EXECUTE(_READ|_READWRITE|_WRITECOPY)?)\b
        values: { EXECUTE: --x, EXECUTE_READ: r-x, EXECUTE_READWRITE: rwx, EXECUTE_WRITECOPY: rwx }
      protection: protection
      private: private_memory
      hex: hex_preview
  vol3:
    plugin: windows.malware.malfind.Malfind
    columns:
      pid: PID
      name: Process
      start: Start VPN
      end: { from: End VPN, add: 1 }
      perms:
        from: Protection
        match: ^(\w+)
        values:
          PAGE_NOACCESS: "---"
          PAGE_READONLY: r--
          PAGE_READWRITE: rw-
          PAGE_WRITECOPY: rw-
          PAGE_EXECUTE: --x
          PAGE_EXECUTE_READ: r-x
          PAGE_EXECUTE_READWRITE: rwx
          PAGE_EXECUTE_WRITECOPY: rwx
      protection: Protection
      private: PrivateMemory
      hex: Hexdump
linux:
  builtin: { plugin: malfind, options: { pid: $pid } }
  vol3:
    plugin: linux.malware.malfind.Malfind
    columns:
      pid: PID
      name: Process
      start: Start
      end: End
      perms: Protection
      path: { from: Path, match: "^ ?(.*?)(, dirty page address.*)?$", values: { Anonymous Mapping: "" } }
      hex: Hexdump
mac:
  vol3:
    plugin: mac.malfind.Malfind
    columns: { pid: PID, name: Process, start: Start, end: End, perms: Protection, hex: Hexdump }
