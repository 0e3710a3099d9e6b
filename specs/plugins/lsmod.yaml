name: lsmod
summary: Modules on the kernel's list.
rows:
  name: { type: text, doc: Module name. }
  base: { type: address, doc: Where it is loaded. Absent on macOS. }
  size: { type: integer, doc: Bytes that it takes. }
  path:
    {
      type: text,
      doc: "Its file. builtin: only of an out-of-tree module that is installed in updates, extra or the like.",
    }
  virtual_address: { type: address, doc: The kernel's object for it. }
  taints: { type: text, doc: "builtin: such as OOT_MODULE or UNSIGNED_MODULE." }
  signed: { type: bool, doc: "builtin: its signature was verified. Absent if the kernel checks none." }
  state: { type: text, doc: "builtin: Live, Loading or Unloading." }
  parameters: { type: text, doc: "builtin: the names of those that it takes." }
  change_time: { type: text, doc: "builtin: when that file last changed, or else depmod's index, which lists it." }
windows:
  vol3:
    plugin: windows.modules.Modules
    columns: { name: Name, base: Base, size: Size, path: Path, virtual_address: Offset }
linux:
  builtin: { plugin: lsmod }
  vol3:
    { plugin: linux.lsmod.Lsmod, columns: { name: Module Name, base: Base, size: Code Size, virtual_address: Offset } }
mac:
  vol3: { plugin: mac.lsmod.Lsmod, columns: { name: Name, size: Size, virtual_address: Offset } }
